"""memory.db: conversations, sessions and learnings, for people to query. It is a cache of the files."""

import json
import os
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from harness.base import notices
from harness.base.locks import BusyError, locked
from harness.base.project import Project
from harness.base.workspace import Workspace
from harness.chat.mirroring import SCHEMA, VERSION, Mirror

T = TypeVar("T")

_LARGEST_LIMIT = 2**62


class Said(NamedTuple):
    session_id: str
    project_path: str
    role: str
    content: str
    timestamp: str


class MemoryDb:
    """The file is opened anew for each use, so it may be deleted at any time."""

    def __init__(self, workspace: Workspace) -> None:
        self.path = workspace.root / "memory.db"
        self._lock = workspace.cache_dir / "memory-db.lock"
        self._mirror = Mirror(workspace)

    def refresh(self, wait: float = 2.0) -> None:
        """Never fails: what cannot be stored now is stored by the next use."""
        try:
            self._on_disk(partial(self._update, hurried=True), wait)
        except (sqlite3.Error, OSError, BusyError) as error:
            if not _is_busy(error):
                notices.warn(f"{self.path} cannot be brought up to date: {error}. The transcripts keep everything.")

    def history(
        self, soul: str, project: Project, limit: int, words: Sequence[str] = (), *, hurried: bool = False
    ) -> list[Said]:
        """The project's last messages that hold all of `words`, oldest first. A limit of 0 is none."""

        def read(sql: sqlite3.Connection) -> list[Said]:
            self._update(sql, hurried=hurried)
            folded = [word.casefold() for word in words]
            sql.create_function("holds_words", 1, lambda text: all(word in str(text).casefold() for word in folded))
            sessions = sql.execute("SELECT session_id, project FROM sessions JOIN _transcripts USING (session_id)")
            own = [name for name, stored in sessions if Project(**{"path": ""} | json.loads(stored)).matches(project)]
            rows = sql.execute(
                "SELECT session_id, c.project_path, role, content, timestamp"
                " FROM conversations c JOIN sessions USING (session_id)"
                " WHERE soul = ? AND session_id IN (SELECT value FROM json_each(?)) AND holds_words(content)"
                " ORDER BY timestamp DESC, started_at DESC, id DESC LIMIT ?",
                (soul, json.dumps(own), min(limit, _LARGEST_LIMIT) or -1),
            )
            return [Said(*row) for row in rows][::-1]

        try:
            return self._on_disk(read, 2.0)
        except (sqlite3.Error, OSError, BusyError):
            # Read-only, full, or locked by somebody's own query: the files still have the answer.
            with closing(sqlite3.connect(":memory:", isolation_level=None)) as sql:
                return read(sql)

    def _on_disk(self, action: Callable[[sqlite3.Connection], T], wait: float) -> T:
        with locked(self._lock, "memory.db", wait):
            if self.path.exists():
                try:
                    return self._open(action, wait)
                except sqlite3.DatabaseError as error:
                    if _is_busy(error):
                        raise
            # A journal that was left behind would be replayed into the new file.
            for ending in ("-wal", "-shm", "-journal", ""):
                with suppress(FileNotFoundError):
                    Path(f"{self.path}{ending}").unlink()
            os.close(os.open(self.path, os.O_CREAT | os.O_WRONLY, 0o600))
            return self._open(action, wait)

    def _open(self, action: Callable[[sqlite3.Connection], T], wait: float) -> T:
        with closing(sqlite3.connect(self.path, timeout=wait, isolation_level=None)) as sql:
            # In this mode a person's open query holds up no chat.
            sql.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON;")
            return action(sql)

    def _update(self, sql: sqlite3.Connection, *, hurried: bool) -> None:
        if sql.execute("PRAGMA user_version").fetchone()[0] != VERSION:
            sql.executescript(SCHEMA)  # Over another version's tables this fails, and the file is built again.
        with sql:
            sql.execute("BEGIN IMMEDIATE")
            self._mirror.everything(sql, hurried=hurried)


def _is_busy(error: Exception) -> bool:
    name = getattr(error, "sqlite_errorname", "")
    return isinstance(error, BusyError) or name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED"))
