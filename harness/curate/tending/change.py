"""One change that tending asks for, whether a judge or code found it."""

import hashlib
from collections import Counter
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import cached_property
from itertools import combinations

from harness.base.text import fold
from harness.formats.entry import Entry
from harness.formats.links import without_targets


class TendAction(StrEnum):
    # Twins or fragments of one scope become one entry.
    MERGE = auto()
    # Of entries that contradict each other, one stands and the others are superseded.
    SETTLE = auto()
    # Related lessons become a new skill.
    SKILL = auto()
    # One entry goes to another section.
    MOVE = auto()
    # What several projects learned separately becomes one global entry.
    WIDEN = auto()
    RETIRE = auto()
    # Advice: one lesson should become a test, a lint rule or a line of AGENTS.md.
    ENFORCE = auto()


@dataclass(frozen=True)
class Change:
    action: TendAction
    # As they were read. Where one has changed since, nothing is proposed.
    entries: tuple[Entry, ...]
    # For the person who decides, with the figures.
    reason: str
    # The path of the entry that stands after a merge, a widening or a settling. Empty is the first.
    keep: str = ""
    # New wording, for a merge, a widening or a skill. Empty keeps that of the entry that stands.
    title: str = ""
    description: str = ""
    body: str = ""
    # Where a move goes: one folder under knowledge/.
    section: str = ""
    # Of a settling: the words of the entry that loses, where the rest of it stays.
    passage: str = ""
    # Of a settling that may go either way: `keep` is only the way that is put to the person first.
    is_unsure: bool = False
    # Pairs of an old sentence and the new one that, on the judge's word, says the same.
    vouched: tuple[tuple[str, str], ...] = ()
    # Empty where code found it.
    judge: str = ""

    @property
    def paths(self) -> list[str]:
        return [entry.path for entry in self.entries]

    @property
    def kept(self) -> Entry:
        return next((entry for entry in self.entries if entry.path == self.keep), self.entries[0])

    @property
    def others(self) -> list[Entry]:
        kept = self.kept
        return [entry for entry in self.entries if entry is not kept]

    @property
    def key(self) -> str:
        return self.keys[0]

    @cached_property
    def keys(self) -> list[str]:
        """The same in every clone, however a judge words the change, and wherever the entries are filed.

        Each pair has one too, so that two entries that a person kept apart do not come back with a third.
        """
        claims = Counter(map(_claim, self.entries))
        pairs = [*combinations(sorted(claims), 2), *((claim, claim) for claim in claims if claims[claim] > 1)]
        # A person who turns down one way has said nothing of the other.
        way = fold(self.passage) if self.is_unsure else self.section
        texts = ("\0".join([self.action, way, *group]) for group in (sorted(claims.elements()), *pairs))
        return list(dict.fromkeys(map(_hash, texts)))


def _claim(entry: Entry) -> str:
    owner = entry.machine or (entry.project and (entry.project.remote or entry.project.root)) or ""
    return f"{owner}\n{fold(without_targets(entry.claim))}"


def version_of(entry: Entry) -> str:
    """Of all that a change rests on. A new source or a mended link leaves it as it is."""
    wording = (entry.path, entry.title, entry.text("description"), without_targets(entry.body))
    standing = (entry.active, entry.kind, entry.scope, entry.project, entry.pinned, entry.remedy and entry.remedy.key)
    return _hash(repr((wording, standing)))


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
