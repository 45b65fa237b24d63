"""memory.db: conversations, sessions and learnings, for people to query. It is a cache of the files."""

import json
import os
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from datetime import UTC
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from harness.base import clock, notices
from harness.base.errors import SoulError
from harness.base.files import MIB
from harness.base.locks import BusyError, locked
from harness.base.project import Project
from harness.base.secrets import redact
from harness.base.workspace import Workspace
from harness.formats.entry import EntryKind
from harness.instance.evidence import SecretsSeen
from harness.instance.failure_log import transcript_sizes
from harness.instance.instance import Instance, InstanceKind
from harness.instance.notes import instances_of
from harness.instance.roster import with_records
from harness.instance.transcript import Transcript
from harness.search.database import UNSETTLED, file_stamps
from harness.soul.soul import Soul

T = TypeVar("T")

_LARGEST_LIMIT = 2**62
# People query these, so a column is never renamed or removed. Names that start with `_` are ours.
VERSION = 1
SCHEMA = f"""
BEGIN;
CREATE TABLE conversations (
    id INTEGER PRIMARY KEY, session_id TEXT, project_path TEXT, role TEXT, content TEXT, timestamp TEXT
);
CREATE INDEX conversations_by_session ON conversations (session_id);
CREATE INDEX conversations_by_project ON conversations (project_path, timestamp);
CREATE TABLE sessions (
    session_id TEXT PRIMARY KEY, soul TEXT, kind TEXT, project_path TEXT, model TEXT, started_at TEXT,
    last_message_at TEXT, message_count INTEGER
);
CREATE TABLE learnings (
    category TEXT, learning TEXT, scope TEXT, project_path TEXT, kind TEXT, times_seen INTEGER, timestamp TEXT,
    soul TEXT, path TEXT, PRIMARY KEY (soul, path)
);
CREATE TABLE _transcripts (
    session_id TEXT PRIMARY KEY, project TEXT, size INTEGER, last_offset INTEGER, closing INTEGER
);
CREATE TABLE _entries (soul TEXT, path TEXT, stamp TEXT, PRIMARY KEY (soul, path));
PRAGMA user_version = {VERSION};
COMMIT;
"""

_RUNS = (InstanceKind.RUN, InstanceKind.SPAWN)
# Looking for secrets takes about a second for each MiB.
_READ_IN_A_HURRY = MIB // 2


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
        self._workspace = workspace
        self._secrets: dict[str, SecretsSeen] = {}

    def refresh(self, wait: float = 2.0) -> None:
        """Never fails: what cannot be stored now is stored by the next use."""
        try:
            self._on_disk(partial(self._update, needs=lambda instance: False), wait)
        except (sqlite3.Error, OSError, BusyError) as error:
            if not _is_busy(error):
                notices.warn(f"{self.path} cannot be brought up to date: {error}. The transcripts keep everything.")

    def rebuild(self) -> None:
        """In a new file, so that no byte of the old is left. One that does not exist is not made."""
        if self.path.exists():
            with locked(self._lock, "memory.db"):
                self._empty()
            self.refresh()

    def history(
        self, soul: str, project: Project, limit: int, words: Sequence[str] = (), *, hurried: bool = False
    ) -> list[Said]:
        """The project's last messages that hold all of `words`, oldest first. A limit of 0 is none."""

        def read(sql: sqlite3.Connection) -> list[Said]:
            self._update(sql, needs=lambda instance: not hurried and _is_of(instance, soul, project))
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
            self._empty()
            return self._open(action, wait)

    def _empty(self) -> None:
        # A journal that was left behind would be replayed into the new file.
        for ending in ("-wal", "-shm", "-journal", ""):
            Path(f"{self.path}{ending}").unlink(missing_ok=True)
        os.close(os.open(self.path, os.O_CREAT | os.O_WRONLY, 0o600))

    def _open(self, action: Callable[[sqlite3.Connection], T], wait: float) -> T:
        with closing(sqlite3.connect(self.path, timeout=wait, isolation_level=None)) as sql:
            # In this mode a person's open query holds up no chat.
            sql.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON;")
            return action(sql)

    def _update(self, sql: sqlite3.Connection, needs: Callable[[Instance], bool]) -> None:
        if sql.execute("PRAGMA user_version").fetchone()[0] != VERSION:
            sql.executescript(SCHEMA)  # Over another version's tables this fails, and the file is built again.
        with sql:
            sql.execute("BEGIN IMMEDIATE")
            self._mirror(sql, needs)

    def _mirror(self, sql: sqlite3.Connection, needs: Callable[[Instance], bool]) -> None:
        """Runs that would keep a person waiting are left for later, unless the caller `needs` them."""
        everyone = Instance.all(self._workspace)
        sizes = {each.id: size for each, (size, _) in zip(everyone, transcript_sizes(everyone), strict=True)}
        stored = dict(sql.execute("SELECT session_id, size FROM _transcripts"))
        for gone in stored.keys() - sizes.keys():
            _drop_session(sql, gone)
        changed = with_records([each for each in everyone if sizes[each.id] != stored.get(each.id, 0)])
        room = _READ_IN_A_HURRY
        for instance in sorted(instances_of(self._workspace, None, changed), key=_started):
            size = sizes[instance.id]
            if instance.is_switched_off:
                _drop_session(sql, instance.id)
            elif instance.kind == InstanceKind.CHAT or (instance.kind in _RUNS and (size <= room or needs(instance))):
                room -= 0 if instance.kind == InstanceKind.CHAT else size
                self._session(sql, instance)
        names = self._workspace.soul_names()
        for table in ("learnings", "_entries"):
            sql.execute(f"DELETE FROM {table} WHERE soul NOT IN (SELECT value FROM json_each(?))", (json.dumps(names),))
        for name in names:
            try:
                _learnings(sql, Soul(self._workspace, name))
            except SoulError as error:
                notices.warn(f"{error.message} The soul {name} is left out of memory.db.")

    def _session(self, sql: sqlite3.Connection, instance: Instance) -> None:
        transcript, project = Transcript(instance.transcript_path), instance.project
        size, where = transcript.size, json.dumps(project.as_dict() if project else {})
        known = sql.execute("SELECT * FROM _transcripts WHERE session_id = ?", (instance.id,)).fetchone()
        _, was_in, had_size, last, closing = known or (None, None, 0, -1, False)
        if size < had_size:
            self._secrets.pop(instance.id, None)
        try:
            secrets = self._secrets.setdefault(instance.id, SecretsSeen(transcript)).update()
        except OSError as error:
            notices.warn(f"{transcript.path} cannot be read: {error.strerror}. It is left out of memory.db.")
            return
        # A secret that has only now shown itself may stand in rows that were stored before.
        if was_in != where or size < had_size or any(offset > last for offset in secrets.values()):
            _drop_session(sql, instance.id)
            last, closing = -1, False
        path = _text(project.path) if project else None
        for offset, record in transcript.records(max(last, 0)):
            if offset <= last or offset >= size:
                continue
            last, role, text = offset, record.get("role"), record.get("text")
            # What the agent says to the harness's closing question is not said to the person.
            if role == "user" or (role == "harness" and "summary" not in record):
                closing = record.get("about") == "closing"
            if role in ("user", "assistant") and isinstance(text, str) and text.strip() and not closing:
                row = (instance.id, path, role, _text(redact(text, secrets)), _utc(record.get("at")))
                sql.execute("INSERT INTO conversations VALUES (NULL, ?, ?, ?, ?, ?)", row)
        sql.execute("REPLACE INTO _transcripts VALUES (?, ?, ?, ?, ?)", (instance.id, where, size, last, closing))
        model = _text(str(instance.record.get("model") or "")) or None
        sql.execute(
            "REPLACE INTO sessions SELECT ?, ?, ?, ?, ?, ?, max(timestamp), count(*) FROM conversations"
            " WHERE session_id = ?",
            (instance.id, instance.soul, instance.kind, path, model, _started(instance), instance.id),
        )


def _is_of(instance: Instance, soul: str, project: Project) -> bool:
    return instance.soul == soul and instance.project is not None and instance.project.matches(project)


def _is_busy(error: Exception) -> bool:
    name = getattr(error, "sqlite_errorname", "")
    return isinstance(error, BusyError) or name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED"))


def _drop_session(sql: sqlite3.Connection, session_id: str) -> None:
    for table in ("conversations", "sessions", "_transcripts"):
        sql.execute(f"DELETE FROM {table} WHERE session_id = ?", (session_id,))


def _learnings(sql: sqlite3.Connection, soul: Soul) -> None:
    """Reads only the files that changed."""
    stamps = {path: stamp for path, stamp in file_stamps(soul).items() if path == _text(path)}
    known = dict(sql.execute("SELECT path, stamp FROM _entries WHERE soul = ?", (soul.name,)))
    changed = [path for path, stamp in stamps.items() if stamp != known.get(path) or stamp == UNSETTLED]
    for table in ("learnings", "_entries"):
        keys = ((soul.name, path) for path in [*changed, *(known.keys() - stamps.keys())])
        sql.executemany(f"DELETE FROM {table} WHERE soul = ? AND path = ?", keys)
    sql.executemany("INSERT INTO _entries VALUES (?, ?, ?)", ((soul.name, path, stamps[path]) for path in changed))
    sql.executemany("INSERT INTO learnings VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", _learning_rows(soul, changed))


def _learning_rows(soul: Soul, paths: list[str]) -> Iterator[tuple[object, ...]]:
    for path in sorted(paths):
        try:
            entry = soul.entry(path)
        except SoulError as error:
            notices.warn(error)
            continue
        if entry.active:
            yield (
                _text(entry.category) or ("preference" if entry.kind == EntryKind.PREFERENCE else "technical"),
                _text(redact(entry.claim)),
                entry.scope,
                _text(entry.project.path) if entry.project else None,
                entry.kind,
                max(1, len(entry.items("sources"))),
                _utc(entry.generated.get("at")),
                soul.name,
                path,
            )


def _started(instance: Instance) -> str:
    return _utc(instance.record.get("created"), "microseconds") or ""


def _utc(stamp: object, precision: str = "seconds") -> str | None:
    """One offset for all, so that times sort as text."""
    moment = clock.parse_time(str(stamp))
    return moment.astimezone(UTC).isoformat(timespec=precision) if moment else None


def _text(text: str) -> str:
    """SQLite refuses a lone surrogate."""
    return text.encode(errors="replace").decode()
