"""Entries that two clones added apart: one lesson learned twice, or two lessons that chose one path."""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from urllib.parse import quote

from harness.base.errors import UnreadableError
from harness.base.text import fold
from harness.curate.links import resolve, retarget, signed_like, targets
from harness.formats.entry import Entry, is_entry_path
from harness.judges.embedded.features import load_models
from harness.judges.embedded.relation import relate
from harness.language.sameness import verbatim
from harness.search.similarity import Pool
from harness.soul.history import FileChange
from harness.soul.proposals import entry_in

# What a harvest adds to a claim, which differs by machine and by day.
_APPENDED = re.compile(r"(?m)^(?:As of \d{4}-\d\d-\d\d\.|(?:Why|Steps): \[.*\]\(\S+\))$")
_SHARED_WORDS = 0.6


def read_entry(path: str, content: bytes | None) -> Entry | None:
    try:
        return entry_in(path, content) if content and is_entry_path(path) else None
    except UnreadableError:
        return None


class Arrivals:
    """The entries that the remote added or changed."""

    def __init__(self, changes: Mapping[str, FileChange]) -> None:
        found = (read_entry(path, change.after) for path, change in changes.items())
        self.entries = {entry.path: entry for entry in found if entry}
        self._by_wording: dict[str, list[Entry]] = {}
        self._successors: dict[str, Entry] = {}
        for entry in self.entries.values():
            self._by_wording.setdefault(verbatim(bare_claim(entry)), []).append(entry)
            if entry.active and changes[entry.path].before is None:
                self._successors |= dict.fromkeys(map(str, entry.items("supersedes")), entry)

    def twin_of(self, entry: Entry) -> Entry | None:
        """The one that says the same. In doubt there is none: a duplicate is cheaper than a lost lesson."""
        same = sorted(self._by_wording.get(verbatim(bare_claim(entry)), []), key=lambda other: other.path != entry.path)
        if twin := next((other for other in same if _may_join(entry, other)), None):
            return twin
        if entry.protected or entry.is_skill:
            return None
        matches = (match for match in self._pool.closest(bare_claim(entry), 3) if match.words >= _SHARED_WORDS)
        near = (self.entries[match.key] for match in matches)
        return next((other for other in near if _may_join(entry, other) and _restate(entry, other)), None)

    def rival_of(self, entry: Entry) -> Entry | None:
        """One that replaces the same entry, with another claim."""
        rivals = (self._successors.get(str(path)) for path in entry.items("supersedes") if entry.active)
        return next(filter(None, rivals), None)

    @cached_property
    def _pool(self) -> Pool:
        pool = Pool(lexical=True)
        for entry in self.entries.values():
            pool.add(entry.path, bare_claim(entry))
        return pool


def joined(kept: Entry, twin: Entry) -> Entry:
    """`kept`, with all that stands behind its twin."""
    unions = {
        key: [*kept.items(key), *new]
        for key in ("sources", "verified", "tags", "cues", "supersedes")
        if (new := [item for item in twin.items(key) if item not in kept.items(key)])
    }
    return kept.changed(None, **unions)


def after_moves(entry: Entry, moves: Mapping[str, str]) -> Entry:
    """The entry at its new path, with its links following those that moved."""
    path, body = moves.get(entry.path, entry.path), entry.body
    for target in targets(body):
        if moved := moves.get(resolve(entry.path, target)):
            body = retarget(body, target, quote(posixpath.relpath(moved, posixpath.dirname(path))))
    new = replace(entry, path=path, body=body)
    if new.is_skill and path != entry.path:
        new = new.changed(name=new.name)
    if any(str(old) in moves for old in entry.items("supersedes")):
        new = new.changed(supersedes=[moves.get(str(old), old) for old in entry.items("supersedes")])
    return signed_like(new, entry)


def bare_claim(entry: Entry) -> str:
    return _APPENDED.sub("", entry.claim).strip()


def _may_join(one: Entry, other: Entry) -> bool:
    same_scope = one.scope == other.scope and (one.machine or one.applies_to(other.project))
    # Remedies all read alike, so only their changes tell them apart.
    if one.machine != other.machine or len({each.remedy.key for each in (one, other) if each.remedy}) > 1:
        return False
    return bool(same_scope) and (one.is_skill, one.active) == (other.is_skill, other.active)


def _clauses(text: str) -> list[str]:
    return [verbatim(each) for each in re.split(r"(?<=[\w`)])[.;!]\s+", text)]


def _restate(one: Entry, other: Entry) -> bool:
    # Words alone, since the embedding model may need a download and the soul is locked.
    first, second, models = bare_claim(one), bare_claim(other), load_models(None)
    if fold(first) == fold(second):
        # Where one clause ends and the next begins changes nothing, but any other sign or capital may.
        return _clauses(first) == _clauses(second)
    return relate(first, second, models).relation == "duplicate" == relate(second, first, models).relation
