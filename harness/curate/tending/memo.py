"""A cache of what a judge has said of a soul's neighbourhoods, so that none is paid for twice."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence

from pydantic import BaseModel, ValidationError

from harness.base.files import read_json_or_nothing, write_atomic
from harness.curate.tending.change import Change, version_of
from harness.curate.tending.findings import Finding, changes_of
from harness.curate.tending.neighbourhoods import in_force
from harness.curate.tending.report import Tending
from harness.formats.entry import Entry
from harness.soul.soul import Soul


class _Found(BaseModel):
    finding: Finding
    # Of its entries, by path.
    versions: dict[str, str]


class _Stored(BaseModel):
    # Of the soul's files, when the judge had read every neighbourhood.
    stamp: str = ""
    judged: dict[str, list[_Found]] = {}


def name_of(neighbourhood: Iterable[Entry]) -> str:
    return hashlib.sha256(" ".join(sorted(map(version_of, neighbourhood))).encode()).hexdigest()[:16]


class Memo:
    def __init__(self, soul: Soul, report: Tending) -> None:
        self._soul, self._report = soul, report
        name = hashlib.sha256(report.judge.encode(errors="replace")).hexdigest()[:12]
        self._path = soul.workspace.cache_dir / "tending" / soul.name / f"{name}.json"
        try:
            self._stored = _Stored.model_validate(read_json_or_nothing(self._path))
        except ValidationError:
            self._stored = _Stored()

    @property
    def stamp(self) -> str:
        return self._stored.stamp

    def unread(self, neighbourhoods: Iterable[Sequence[Entry]]) -> list[Sequence[Entry]]:
        """It forgets those that no longer exist. One whose finding reached into another that changed is read again."""
        earlier, self._stored, unread = self._stored.judged, _Stored(), []
        for entries in neighbourhoods:
            found = earlier.get(name := name_of(entries))
            if found is None or any(self._entries(each) is None for each in found):
                unread.append(entries)
            else:
                self._stored.judged[name] = found
        return unread

    def record(self, neighbourhood: Sequence[Entry], findings: Sequence[Finding], known: Mapping[str, Entry]) -> None:
        self._stored.judged[name_of(neighbourhood)] = [
            _Found(finding=each, versions={path: version_of(known[path]) for path in each.entries}) for each in findings
        ]

    def save(self, stamp: str = "") -> None:
        self._stored.stamp = stamp
        if not self._report.dry_run:
            write_atomic(self._path, self._stored.model_dump_json(exclude_defaults=True), durable=False)

    def changes(self) -> Iterator[Change]:
        for found in (each for findings in self._stored.judged.values() for each in findings):
            if entries := self._entries(found):
                yield from changes_of(found.finding, entries, self._report.judge)
            else:
                changed = " or ".join(found.versions)
                self._report.fail(f"{changed} changed while it was being tended. Tend again.", fault=False)

    def _entries(self, found: _Found) -> dict[str, Entry] | None:
        """None where one has changed."""
        entries = {entry.path: entry for entry in in_force(self._soul, found.versions)}
        return entries if {path: version_of(entry) for path, entry in entries.items()} == found.versions else None
