"""Keeping the index up with the working files: which of them have to be read again."""

import os
import sqlite3
from pathlib import Path

from harness.formats.entry import is_concept_path
from harness.search.database import (
    UNSETTLED,
    Database,
    Progress,
    Survey,
    changed_between,
    file_stamps,
    stamp_of,
    survey,
)
from harness.search.rows import update_rows
from harness.soul.soul import Soul

# Entries in one transaction, and in memory at once.
_BATCH, _GROUP = 1000, 40

# By a soul's folder. A server's index follows each decision, and comparing every row takes long in a large soul.
_surveys: dict[Path, tuple[Survey, str]] = {}


def synchronise(database: Database, soul: Soul, progress: Progress | None) -> None:
    """Reads only the files that changed."""
    seen = survey(soul.path)
    state = stamp_of(seen)
    if not database.reflects(state) and not (seen and _catch_up(database, soul, seen, state)):
        _compare_all(database, soul, state, progress)
    if seen:
        _surveys[soul.path] = seen, state


def _catch_up(database: Database, soul: Soul, seen: Survey, state: str) -> bool:
    """From this process's last survey, if the index reflects that and only a few concepts have changed."""
    if soul.path not in _surveys:
        return False
    earlier, earlier_state = _surveys[soul.path]
    changed = changed_between(earlier, seen)
    if len(changed) > _GROUP or not all(path.startswith("knowledge/") for path in changed):
        return False
    paths = sorted(filter(is_concept_path, changed))
    stamps = file_stamps(soul, paths)
    with database.writing() as sql:
        if UNSETTLED in stamps.values() or not database.reflects(earlier_state):
            return False
        update_rows(sql, soul, paths, stamps)
        sql.execute("INSERT OR REPLACE INTO facts VALUES ('state', ?)", (state,))
    return True


def _compare_all(database: Database, soul: Soul, state: str, progress: Progress | None) -> None:
    stamps, known = file_stamps(soul), _stored(database.sql)
    changed = [path for path, stamp in stamps.items() if stamp != known.get(path) or stamp == UNSETTLED]
    paths = [*(known.keys() - stamps.keys()), *changed]
    for start in range(0, max(len(paths), 1), _BATCH):
        with database.writing() as sql:
            for first in range(start, min(start + _BATCH, len(paths)), _GROUP):
                update_rows(sql, soul, paths[first : first + _GROUP], stamps)
            # The rows are compared again, because another process may have written between the batches.
            settled = (
                start + _BATCH >= len(paths) and UNSETTLED not in (state, *stamps.values()) and _stored(sql) == stamps
            )
            sql.execute("INSERT OR REPLACE INTO facts VALUES ('state', ?)", (state if settled else "",))
        if progress and len(changed) > _BATCH:
            progress("Indexing words", min(start + _BATCH, len(paths)), len(paths))


def _stored(sql: sqlite3.Connection) -> dict[str, str]:
    return {os.fsdecode(path): stamp for path, stamp in sql.execute("SELECT path, stamp FROM entries")}
