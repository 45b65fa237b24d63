"""A search by words that opens no soul, for when the index is up to date. Opening one costs more than the search."""

import sqlite3
from contextlib import closing

from harness.base.project import Project
from harness.base.workspace import Workspace
from harness.search.database import Database, database_path
from harness.search.freshness import overall_stamp
from harness.search.query import parse_query
from harness.search.reader import Hit, Reader


def search_if_fresh(workspace: Workspace, soul_name: str, query: str, project: Project, k: int) -> list[Hit] | None:
    """None where anything is amiss, which `Index` can deal with."""
    path = database_path(workspace, soul_name)
    if not path.exists():
        return None
    try:
        database = Database(path)
        with closing(database.sql):
            if database.problems() or not database.reflects(overall_stamp(workspace.soul_path(soul_name))):
                return None
            return Reader(database).search(parse_query(query), project, k)
    except (sqlite3.DatabaseError, OSError, ValueError):
        return None
