"""The index's SQLite file, and the stamps that tell whether a soul's files have changed since, without reading them.

The file is only a cache, so whatever is wrong with it is cured by starting again.
"""

import marshal
import os
import sqlite3
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from stat import S_ISREG
from typing import TYPE_CHECKING, Any

from harness.base.locks import locked
from harness.base.workspace import Workspace

if TYPE_CHECKING:
    from harness.soul.soul import Soul

# By folder: the names of its files, and when each last changed.
Survey = dict[str, tuple[list[str], list[int]]]

# Part of the file's name. Raise it when the tables, the terms or the embedded passages change.
VERSION = 11

# Stands before the scope of a skill that only a person may invoke, so that no query finds it unless it asks.
MANUAL = "!"

# Called with what is being done, how many entries are done, and how many there are.
Progress = Callable[[str, int, int], None]
# What is being done, where the answer does not wait for it.
MEANWHILE = "Indexing in the background"

_SCHEMA = """
BEGIN;
CREATE TABLE entries (
    id INTEGER PRIMARY KEY AUTOINCREMENT, path BLOB UNIQUE, stamp TEXT, content_hash TEXT, active INT, scope TEXT,
    section TEXT, kind TEXT, length INT, wording TEXT, written TEXT, title TEXT, description TEXT, perishable TEXT,
    problem TEXT, remedy TEXT
);
CREATE INDEX by_scope ON entries (scope, section, length) WHERE active;
CREATE INDEX by_kind ON entries (kind, written) WHERE active;
CREATE INDEX by_wording ON entries (wording) WHERE active;
CREATE INDEX with_problem ON entries (problem) WHERE problem != '';
CREATE INDEX perishing ON entries (path) WHERE perishable != '';
CREATE INDEX with_remedy ON entries (active) WHERE remedy != '';
CREATE VIRTUAL TABLE words USING fts5(title, summary, body, cues, tokenize = "ascii tokenchars '_'");
CREATE VIRTUAL TABLE vocabulary USING fts5vocab(words, row);
CREATE TABLE texts (id INTEGER PRIMARY KEY, text TEXT, cues TEXT);
CREATE TABLE backlog (id INTEGER PRIMARY KEY, text_hash TEXT, texts TEXT);
CREATE TABLE vectors (id INTEGER PRIMARY KEY, text_hash TEXT, passages BLOB, pieces BLOB);
CREATE TABLE models (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT, used REAL, fingerprint BLOB, yardstick BLOB);
CREATE TABLE model_vectors (model INT, id INT, text_hash TEXT, passages BLOB, PRIMARY KEY (model, id));
CREATE INDEX by_passages ON model_vectors (model, text_hash);
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT);
PRAGMA user_version = 1;
COMMIT;
"""

# `backlog` and `vectors` are the built-in model's alone. These entries have no vector from the chosen model given.
UNENCODED = "active AND id NOT IN (SELECT id FROM model_vectors WHERE model = {})"
# A search first embeds up to this many new entries. With more, words serve until the vectors are ready.
SMALL_BACKLOG = 64

# The stamp of a file that is so new that another edit might not change its time. It is read again at every look.
UNSETTLED = "unsettled"


class Database:
    """With no path, it lives in memory."""

    def __init__(self, path: Path | None, *, only_reads: bool = False) -> None:
        self.path = path
        if path and only_reads:
            self.sql = sqlite3.connect(f"{path.as_uri()}?mode=rw", timeout=0.05, isolation_level=None, uri=True)
            return
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
        self.sql = sqlite3.connect(path or ":memory:", timeout=30, isolation_level=None, check_same_thread=False)
        try:
            if not self.value("PRAGMA user_version"):
                with _alone(self.path):
                    if not self.value("PRAGMA user_version"):
                        self.sql.execute("PRAGMA journal_mode = WAL")
                        self.sql.executescript(_SCHEMA)
            self.sql.execute("PRAGMA synchronous = NORMAL")
        except BaseException:
            self.sql.close()
            raise

    def value(self, query: str, *parameters: object) -> Any:
        row = self.sql.execute(query, parameters).fetchone()
        return row[0] if row else None

    def state(self) -> str:
        """The overall stamp of the files that it reflects. Empty while it reflects none."""
        return str(self.value("SELECT value FROM facts WHERE name = 'state'") or "")

    def reflects(self, overall_stamp: str) -> bool:
        return bool(self.value("SELECT 1 FROM facts WHERE name = 'state' AND value = ?", overall_stamp))

    def problems(self) -> list[str]:
        """Why files were left out, for the first few."""
        return [problem for (problem,) in self.sql.execute("SELECT problem FROM entries WHERE problem != '' LIMIT 5")]

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        with _alone(self.path), self.sql:
            self.sql.execute("BEGIN IMMEDIATE")
            yield self.sql


def _alone(path: Path | None) -> AbstractContextManager[object]:
    return locked(path.with_suffix(".lock"), "The search index") if path else nullcontext()


def database_path(workspace: Workspace, soul_name: str) -> Path:
    return workspace.cache_dir / "search" / f"{soul_name}.v{VERSION}.db"


def delete_database(path: Path) -> None:
    with suppress(OSError), _alone(path):
        for ending in ("-wal", "-shm", ""):
            Path(f"{path}{ending}").unlink(missing_ok=True)


def overall_stamp(root: Path) -> str:
    """One value for all files."""
    return stamp_of(survey(root))


def survey(root: Path, note: Callable[[str, os.stat_result], None] | None = None) -> Survey | None:
    """None while a file is unsettled. Every search pays for this walk, so it does nothing that it need not."""
    now = time.time_ns()
    seen: Survey = {}
    with suppress(OSError):
        # An index that reflects soul.yaml was built from a soul whose format this release reads.
        seen[""] = ["soul.yaml"], [(root / "soul.yaml").stat().st_ctime_ns]
    folders = ["knowledge", "skills"]
    while folders:
        folder = folders.pop()
        try:
            descriptor = os.open(f"{root}/{folder}", os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        except OSError:
            seen[folder] = [], []
            continue
        try:
            names, times = [], []
            for item in os.scandir(descriptor):
                if item.is_dir(follow_symlinks=False):
                    folders.append(f"{folder}/{item.name}")
                else:
                    names.append(item.name)
                    times.append((facts := item.stat(follow_symlinks=False)).st_ctime_ns)
                    if note:
                        note(f"{folder}/{item.name}", facts)
        except OSError:
            return None
        finally:
            os.close(descriptor)
        if times and is_recent(max(times), now):
            return None
        seen[folder] = names, times
    return seen


def changed_between(old: Survey, new: Survey) -> set[str]:
    """The paths that came, went or changed."""
    paths = set[str]()
    for folder in (each for each in {*old, *new} if old.get(each) != new.get(each)):
        before, after = (dict(zip(*side.get(folder, ()), strict=True)) for side in (old, new))
        names = [name for name, changed in after.items() if before.pop(name, None) != changed]
        paths.update(f"{folder}/{name}" for name in (*names, *before))
    return paths


def stamp_of(seen: Survey | None) -> str:
    if seen is None:
        return UNSETTLED
    packed = marshal.dumps(seen, 2)
    return f"{zlib.crc32(packed)} {zlib.adler32(packed)}"


def file_stamps(soul: "Soul", only: Iterable[str] | None = None) -> dict[str, str]:
    """By path. The change time, unlike the modification time, cannot be set back by a copy or an editor."""
    from harness.formats.skill_keys import CODEX_FILE

    now = time.time_ns()
    stamps = {}
    for path, item in soul.entry_files() if only is None else ((each, soul.path / each) for each in only):
        with suppress(OSError):
            files = [item.stat(follow_symlinks=False)]
            if not S_ISREG(files[0].st_mode):
                continue
            if path.startswith("skills/") and os.path.isfile(policy := Path(item).parent / CODEX_FILE):
                files.append(policy.stat())
            recent = any(is_recent(each.st_ctime_ns, now) for each in files)
            stamps[path] = UNSETTLED if recent else " ".join(f"{each.st_ctime_ns} {each.st_size}" for each in files)
    return stamps


def is_recent(changed: int, now: int) -> bool:
    """Within one tick of the file system's clock, which may count whole seconds."""
    return abs(now - changed) < (20_000_000 if changed % 1_000_000_000 else 2_000_000_000)
