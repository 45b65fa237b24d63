"""Keeping the index up with the working files: which of them have to be read again, and by whom.

One process at a time reads very many. If its caller cannot wait, it leaves the rest to a child, which ends when done.
"""

import os
import sqlite3
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from harness.base.locks import BusyError, is_locked, locked
from harness.base.workspace import Workspace
from harness.formats.entry import is_concept_path
from harness.search.database import (
    MEANWHILE,
    UNSETTLED,
    Database,
    Progress,
    Survey,
    changed_between,
    database_path,
    file_stamps,
    overall_stamp,
    stamp_of,
    survey,
)
from harness.search.rows import update_rows
from harness.search.seal import sealed_stamp
from harness.soul.soul import Soul

# Entries in one transaction, and in memory at once.
_BATCH, _GROUP = 1000, 40
# For a caller that does not wait.
_PATIENCE_SECONDS = 3
_STALLED_SECONDS = 120
_READING = "Indexing words"
# Lines by which an entry may be a standing rule.
_STANDING = r"^[^a-z]*(pinned|type[^a-z]+preference)"

# By a soul's folder. A server's index follows each decision, and comparing every row takes long in a large soul.
_surveys: dict[Path, tuple[Survey, str]] = {}


def synchronise(database: Database, soul: Soul, progress: Progress | None, *, waits: bool = True) -> int:
    """Reads only the files that changed. Returns how many are still to be read, which is 0 if it `waits`."""
    while True:
        if unread := _follow_builder(database, progress, waits):
            return unread
        if (sealed := sealed_stamp(soul.workspace, soul.name)) and database.reflects(sealed):
            return 0
        seen = survey(soul.path)
        state = stamp_of(seen)
        if not database.reflects(state) and not (seen and _catch_up(database, soul, seen, state)):
            if (left := _compare_all(database, soul, state, progress, waits)) is None:
                continue
            unread = left
        if seen:
            _surveys[soul.path] = seen, state
        return unread


def is_being_built(database: Database) -> bool:
    return bool(database.path and is_locked(_tally(database.path)))


def _tally(path: Path) -> Path:
    """Locked by whoever reads very many files. It holds how many are done, and how many there are."""
    return path.with_suffix(".building")


def _follow_builder(database: Database, progress: Progress | None, waits: bool) -> int:
    """Even who does not wait stays for the first batch, which has the standing rules."""
    done, total, moved = 0, 0, time.monotonic()
    while database.path and is_being_built(database):
        with suppress(OSError, ValueError):
            before, (done, total) = done, map(int, _tally(database.path).read_bytes().split())
            moved = moved if done == before else time.monotonic()
        if not waits and (done or time.monotonic() - moved > _PATIENCE_SECONDS):
            total = max(total, done + 1)
            if progress:
                progress(MEANWHILE, done, total)
            return total - done
        if time.monotonic() - moved > _STALLED_SECONDS:
            raise BusyError("Another process is building the search index, and has stalled.", "Resume it or end it.")
        if progress and done < total:
            progress(_READING, done, total)
        time.sleep(0.05)
    if progress and total:
        progress(_READING, total, total)
    return 0


def _catch_up(database: Database, soul: Soul, seen: Survey, state: str) -> bool:
    """From this process's last survey, if the index reflects that and no more than a batch of concepts has changed."""
    if soul.path not in _surveys:
        return False
    earlier, earlier_state = _surveys[soul.path]
    changed = changed_between(earlier, seen)
    if len(changed) > _BATCH or not all(path.startswith("knowledge/") for path in changed):
        return False
    paths = sorted(filter(is_concept_path, changed))
    stamps = file_stamps(soul, paths)
    with database.writing() as sql:
        if UNSETTLED in stamps.values() or not database.reflects(earlier_state):
            return False
        _update(sql, soul, paths, stamps)
        sql.execute("INSERT OR REPLACE INTO facts VALUES ('state', ?)", (state,))
    return True


def _compare_all(database: Database, soul: Soul, state: str, progress: Progress | None, waits: bool) -> int | None:
    """How many files are left to a child. None where another process has just begun."""
    stamps, paths = _differences(database, soul)
    if len(paths) <= _BATCH or not database.path:
        for done in _batches(database, soul, state, stamps, paths):
            if progress and len(paths) > _BATCH:
                progress(_READING, done, len(paths))
        return 0
    has_begun = False
    try:
        with locked(_tally(database.path), "The search index", wait=0.1) as tally:
            has_begun = True
            _count(tally, 0, len(paths))
            paths, start = _most_needed_first(soul, paths, stamps), time.monotonic()
            for done in _batches(database, soul, state, stamps, paths):
                _count(tally, done, len(paths))
                left = len(paths) - done
                is_long = left > _BATCH and (time.monotonic() - start) / done * left > _PATIENCE_SECONDS
                is_handed_over = is_long and not waits and _hand_over(soul, tally, done)
                if progress:
                    progress(MEANWHILE if is_handed_over else _READING, done, len(paths))
                if is_handed_over:
                    return left
    except BusyError:
        if has_begun:
            raise
        return None
    return 0


def _differences(database: Database, soul: Soul) -> tuple[dict[str, str], list[str]]:
    """Every file's stamp, and the paths to read. Those of which the index may say what is no longer true come first."""
    stamps, known = file_stamps(soul), _stored(database.sql)
    changed = [path for path, stamp in stamps.items() if stamp != known.get(path) or stamp == UNSETTLED]
    return stamps, [*(known.keys() - stamps.keys()), *sorted(changed, key=lambda path: path not in known)]


def _most_needed_first(soul: Soul, paths: list[str], stamps: dict[str, str]) -> list[str]:
    """What is gone, then standing rules and skills, which belong in every prompt."""
    found = soul.git.run("grep", "--no-index", "-lziE", _STANDING, "--", "knowledge", check=False).stdout
    standing = set(map(os.fsdecode, found.split(b"\0")))
    return sorted(paths, key=lambda path: (path in stamps, path not in standing, not path.startswith("skills/")))


def _batches(database: Database, soul: Soul, state: str, stamps: dict[str, str], paths: list[str]) -> Iterator[int]:
    """After each, how many paths are done."""
    for start in range(0, max(len(paths), 1), _BATCH):
        end = min(start + _BATCH, len(paths))
        with database.writing() as sql:
            _update(sql, soul, paths[start:end], stamps)
            # The rows are compared again, because another process may have written between the batches.
            settled = end == len(paths) and UNSETTLED not in (state, *stamps.values()) and _stored(sql) == stamps
            sql.execute("INSERT OR REPLACE INTO facts VALUES ('state', ?)", (state if settled else "",))
        yield end


def _update(sql: sqlite3.Connection, soul: Soul, paths: list[str], stamps: dict[str, str]) -> None:
    for first in range(0, len(paths), _GROUP):
        update_rows(sql, soul, paths[first : first + _GROUP], stamps)


def _count(tally: int, done: int, total: int) -> None:
    os.pwrite(tally, f"{done:12} {total:12}".encode(), 0)


def _hand_over(soul: Soul, tally: int, done: int) -> bool:
    """The child inherits the lock, and none of the pipes on which a host would wait."""
    command = [sys.executable, "-P", "-m", __name__, str(soul.workspace.root), soul.name, str(tally), str(done)]
    nowhere = subprocess.DEVNULL
    try:
        child = subprocess.Popen(
            command, stdin=nowhere, stdout=nowhere, stderr=nowhere, pass_fds=[tally], start_new_session=True
        )
    except OSError:
        return False
    threading.Thread(target=child.wait, daemon=True).start()
    return True


def _finish(soul: Soul, tally: int, before: int) -> None:
    """Should it fail, the next search takes the work up."""
    path = database_path(soul.workspace, soul.name)
    database = Database(path)
    with closing(database.sql):
        state, inode = overall_stamp(soul.path), path.stat().st_ino
        stamps, paths = _differences(database, soul)
        for done in _batches(database, soul, state, stamps, _most_needed_first(soul, paths, stamps)):
            _count(tally, before + done, before + len(paths))
            if path.stat().st_ino != inode:  # `soul reindex` or a purge has started again.
                return


def _stored(sql: sqlite3.Connection) -> dict[str, str]:
    return {os.fsdecode(path): stamp for path, stamp in sql.execute("SELECT path, stamp FROM entries")}


if __name__ == "__main__":
    _finish(Soul(Workspace(Path(sys.argv[1])), sys.argv[2]), int(sys.argv[3]), int(sys.argv[4]))
