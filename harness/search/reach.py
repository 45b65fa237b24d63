"""Where entries are served, read from the index as it stands. For a caller that has just used `Index`."""

import json
import os
import sqlite3
from collections.abc import Iterable
from contextlib import closing
from typing import Any

from harness.base.project import Project
from harness.search.database import MANUAL, Database, database_path
from harness.soul.soul import Soul


def owners(soul: Soul, paths: Iterable[str]) -> dict[str, Project | None]:
    """By path, the project or machine of each that is indexed, in use or not. None is everywhere."""
    names = [os.fsencode(path) for path in paths]
    scopes: dict[bytes, str] = {}
    # Older SQLite takes no more than 999 parameters.
    for some in (names[start : start + 900] for start in range(0, len(names), 900)):
        scopes |= dict(_rows(soul, f"path, scope FROM entries WHERE path IN ({','.join('?' * len(some))})", some))
    projects = {scope: _owner(scope) for scope in set(scopes.values())}
    return {os.fsdecode(path): projects[scope] for path, scope in scopes.items()}


def in_every_prompt(soul: Soul) -> dict[str, Project | None]:
    """The preferences and pinned entries of every project, each with its owner."""
    # In two parts, so that each is answered from an index.
    active = "path, scope FROM entries WHERE active AND"
    query = f"{active} kind = 'preference' UNION ALL SELECT {active} perishable != '' AND instr(perishable, ?)"
    return {os.fsdecode(path): _owner(scope) for path, scope in _rows(soul, query, ['"pinned": true'])}


def _owner(scope: str) -> Project | None:
    return Project.from_dict(json.loads(scope.removeprefix(MANUAL) or "{}"))


def _rows(soul: Soul, query: str, parameters: Iterable[object] = ()) -> list[Any]:
    """No rows where the cache cannot be kept on disk."""
    try:
        with closing(Database(database_path(soul.workspace, soul.name), only_reads=True).sql) as sql:
            return sql.execute(f"SELECT {query}", tuple(parameters)).fetchall()
    except sqlite3.DatabaseError:
        return []
