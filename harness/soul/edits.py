"""What commits did to files, going by their trees and not by their messages. Neither can change, so it is cached."""

from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from harness.base.files import read_json_or_nothing, write_json
from harness.formats.entry import is_entry_path
from harness.formats.interface import parse_entry
from harness.formats.listings import is_generated
from harness.soul.soul import Soul

# Fewer are read again about as quickly as a cache is written.
_WORTH_KEEPING = 40


class Edit(NamedTuple):
    """A file's blobs. Each is empty where there is no such file."""

    before: str
    after: str


class Version(NamedTuple):
    # The digest of an entry in use, or the blob of any other file. Empty for what is gone or retired.
    wording: str = ""
    # As a harvest wrote it, and accepted by nobody.
    is_unreviewed: bool = False
    kind: str = ""
    notes: tuple[str, ...] = ()
    supersedes: tuple[str, ...] = ()


@lru_cache(maxsize=8)
def _kept(file: Path) -> tuple[dict[str, dict[str, Edit]], dict[str, Version]]:
    """Read once in a process, which then adds to it."""
    kept = read_json_or_nothing(file)
    try:
        return (
            {sha: {path: Edit(*edit) for path, edit in files.items()} for sha, files in kept["commits"].items()},
            {blob: Version(*version) for blob, version in kept["versions"].items()},
        )
    except (KeyError, TypeError, AttributeError):
        return {}, {}


class Edits:
    def __init__(self, soul: Soul) -> None:
        self._soul = soul
        self._file = soul.workspace.cache_dir / "history" / f"{soul.name}.json"
        self._commits, self._versions = _kept(self._file)
        self._fresh = 0

    def read_commits(self, shas: Iterable[str]) -> None:
        new = [sha for sha in shas if sha not in self._commits]
        diffs = self._soul.git.commit_diffs(new, merges=False) if new else {}
        for sha in new:
            files = ((path, change) for path, change in diffs.get(sha, {}).items() if not is_generated(path))
            self._commits[sha] = {path: Edit(_blob(each.before), _blob(each.after)) for path, each in files}
        self._fresh += len(new)

    def read_versions(self, edits: Iterable[tuple[str, Edit]]) -> None:
        blobs = ((blob, path) for path, edit in edits if is_entry_path(path) for blob in edit)
        new = {blob: path for blob, path in blobs if blob and blob not in self._versions}
        if not new:
            return
        with self._soul.git.objects() as objects:
            for blob, path in new.items():
                entry = parse_entry(path, (objects.blob(blob) or b"").decode(errors="replace"))
                self._versions[blob] = Version(
                    entry.digest if entry.active else "",
                    entry.active and not entry.protected,
                    entry.kind,
                    tuple(entry.source_notes),
                    tuple(map(str, entry.items("supersedes"))),
                )
        self._fresh += len(new)

    def of(self, sha: str) -> dict[str, Edit]:
        """By path, generated files aside."""
        return self._commits[sha]

    def version(self, blob: str) -> Version:
        return self._versions.get(blob) or Version(blob)

    def save(self) -> None:
        if self._fresh >= _WORTH_KEEPING:
            with suppress(OSError):
                write_json(
                    self._file, {"commits": dict(self._commits), "versions": dict(self._versions)}, durable=False
                )


def _blob(name: str) -> str:
    return name if name.strip("0") else ""
