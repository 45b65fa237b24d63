"""One change that tending asks for. A judge and code both make them; the gate checks each, and it becomes a proposal."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum, auto

from harness.base.text import fold
from harness.formats.entry import Entry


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
    # The path of the entry that stands after a merge, a widening or a settling. Empty is the first, except in a
    # settling, where it leaves the choice to the person.
    keep: str = ""
    # New wording, for a merge, a widening or a skill. Empty keeps that of the entry that stands.
    title: str = ""
    description: str = ""
    body: str = ""
    # Where a move goes: one folder under knowledge/.
    section: str = ""

    @property
    def paths(self) -> list[str]:
        return [entry.path for entry in self.entries]

    @property
    def kept(self) -> Entry:
        return next((entry for entry in self.entries if entry.path == self.keep), self.entries[0])

    @property
    def key(self) -> str:
        return key_of(self.action, self.entries, self.section)


def key_of(action: TendAction, entries: Iterable[Entry], section: str = "") -> str:
    """The same in every clone, however a judge words the change, and wherever the entries are filed."""
    claims = sorted(fold(entry.claim) for entry in entries)
    return hashlib.sha256("\0".join([action, section, *claims]).encode(errors="replace")).hexdigest()[:16]
