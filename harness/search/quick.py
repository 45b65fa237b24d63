"""A `recall` by words that opens no soul, which costs more than the search."""

import sqlite3
from contextlib import ExitStack, closing

from harness.base.project import Project
from harness.base.workspace import Workspace
from harness.search.database import Database
from harness.search.library import Library, as_it_stands
from harness.search.memory_cache import LINES, lines_path, memory_of
from harness.search.ranking import parse_query
from harness.search.reader import Hit, Reader
from harness.search.seal import checking_seal, stamp_and_seal
from harness.soul import links


def search_if_fresh(workspace: Workspace, soul_name: str, query: str, project: Project, k: int) -> list[Hit] | None:
    """None where anything is amiss, which `Index` can deal with."""
    routes = [route for route in links.routes(workspace, soul_name) if not route.is_circle]
    if any(route.problem for route in routes):
        return None
    linked = [route.name for route in routes]
    with ExitStack() as stack:
        # A large soul's files are looked at during the search.
        seals = {name: stack.enter_context(checking_seal(workspace, name or soul_name)) for name in ("", *linked)}
        try:
            readers = as_it_stands(stack, workspace, soul_name, linked)
            # Before the search, since another process may bring an index up to date after it.
            states = {name: reader.database.state() for name, reader in readers.items()}
            if not all(states.values()) or any(reader.database.problems() for reader in readers.values()):
                return None
            for name in states:
                if text := memory_of(workspace.soul_path(name or soul_name)):
                    database = Database(lines_path(workspace, name or soul_name), only_reads=True)
                    stack.enter_context(closing(database.sql))
                    if not database.reflects(text):
                        return None
                    readers[name + LINES] = Reader(database)
            hits = Library({name: each.use for name, each in readers.items()}).search(parse_query(query), project, k)
        except (sqlite3.DatabaseError, OSError, ValueError):
            return None
        for name, state in states.items():
            if state != (seals[name]() or stamp_and_seal(workspace, name or soul_name)):
                return None
        return hits
