"""The index of a soul's knowledge and skills: searched by words and by meaning, and kept up with the working files."""

import atexit
import json
import os
import re
import sqlite3
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from harness.base import notices
from harness.base.errors import SoulError, UnreadableError
from harness.base.files import read_text
from harness.base.locks import locked
from harness.base.project import Project
from harness.base.text import fold, has_conflict_markers, one_line, printable, shorten
from harness.formats import skill_keys
from harness.formats.entry import Entry, EntryKind, Scope, Withdrawal, is_concept_path, is_skill_path
from harness.formats.interface import parse_entry
from harness.formats.remedy import Remedy
from harness.search.database import (
    MANUAL,
    UNSETTLED,
    Database,
    Progress,
    Survey,
    changed_between,
    database_path,
    delete_database,
    file_stamps,
    overall_stamp,
    stamp_of,
    survey,
)
from harness.search.embedding import load_embedder, unavailable_reason
from harness.search.library import Library
from harness.search.ranking import Likeness, Query, parse_query
from harness.search.reader import FEW_SPARE, SPARE, ByMeaning, Reader
from harness.search.reader import Hit as Hit
from harness.search.shelf import Shelf, text_hash
from harness.search.words import is_latin, terms
from harness.soul.soul import BRANCH, Soul

if TYPE_CHECKING:
    from harness.search.vectors import Matrix


T = TypeVar("T")

# A search first embeds up to this many new entries. With more, words serve until the vectors are ready.
SMALL_BACKLOG = 64
_BACKLOG_SECONDS = 2
# Nobody waits on a harvest, and a missed neighbour becomes a duplicate.
_HARVEST_BACKLOG = 500
_NEWEST_FIRST = "ORDER BY written DESC, id DESC LIMIT ?"

# The hash of what was embedded, and the vectors of its passages and word pieces.
_Vector = tuple[str, bytes, bytes]

# Entries in one transaction, and in memory at once.
_BATCH, _GROUP = 1000, 40
_LONGEST_BODY = 200_000
_EMBEDDED_BODY = 4000
# What is longer is never given whole unasked.
_LONGEST_TEXT = 20_000
_LINK_TARGET = re.compile(r"\]\([^()\s]*\.md(?:#[^()\s]*)?\)")
_WITHHELD = {"status": Withdrawal.RETIRED}

_stopping = threading.Event()
_threads: dict[Path, threading.Thread] = {}


class Index:
    """Fresh at its first use and after each commit. `refresh` also sees edits by hand. Threads may share one.

    A skill that only a person may invoke is found only `with_manual`, and by a harvest. With `linked`, which
    is for whatever serves an agent, searches and listings take in the souls that this one is linked to.
    """

    def __init__(self, soul: Soul, progress: Progress | None = None, *, linked: bool = False) -> None:
        self.soul = soul
        self.path = database_path(soul.workspace, soul.name)
        self.in_memory = False
        self._progress = progress
        self._follows_links = linked
        self._linked: dict[str, Index] = {}
        self._lock = threading.RLock()
        self._database: Database | None = None
        self._reader: Reader | None = None
        self._matrix: Matrix | None = None
        self._seen_head, self._seen_version = b"", (0, 0)

    def __enter__(self) -> "Index":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            if self._database:
                self._database.sql.close()
            self._database = self._reader = None
            for index in self._linked.values():
                index.close()

    def refresh(self) -> None:
        for index in self._members().values():
            with index._lock:
                index._reader = None
                index._using(lambda reader: None)

    def rebuild(self) -> None:
        self.close()
        delete_database(self.path)
        self.refresh()

    def mend(self) -> None:
        """Brings it up to date, and looks for damage that only some queries would meet."""
        for index in self._members().values():
            if index._using(lambda reader: reader.database.value("PRAGMA quick_check(1)")) != "ok":
                index.rebuild()

    def search(
        self, query: str, project: Project | None, k: int = 5, *, lexical: bool = False, with_manual: bool = False
    ) -> list[Hit]:
        """The best active entries that apply to the project. Any text is a valid query."""
        return self._search(parse_query(query), project, k, lexical, with_manual=with_manual)

    def closest(self, query: str, project: Project | None, k: int) -> list[Hit]:
        """A quicker search, for a caller that wants only very close matches. Only words look at single sentences."""
        return self._search(parse_query(query), project, k, lexical=False, is_quick=True)

    def neighbours(self, text: str, project: Project | None, k: int = 5) -> list[Hit]:
        """The entries that a note may repeat, refine or contradict. A note is one claim, so it is matched whole."""
        if 0 < self.backlog() <= _HARVEST_BACKLOG:
            self.embed()
        return self._search(parse_query(text)._replace(clauses={}), project, k, lexical=False, with_manual=True)

    def same_wording(self, text: str, project: Project | None) -> list[str]:
        hits = self._listed(project, "wording = ? ORDER BY path", text_hash(fold(text)), with_manual=True)
        return [hit.path for hit in hits]

    def of_kind(
        self, kind: EntryKind, project: Project | None, limit: int = -1, *, with_manual: bool = False
    ) -> list[Hit]:
        """Newest first, and the soul's own before any linked one's."""
        hits = self._listed(project, f"kind = ? {_NEWEST_FIRST}", kind, limit, with_manual=with_manual)
        return hits if limit < 0 else hits[:limit]

    def rules(self, project: Project | None) -> list[Hit]:
        """Pinned entries, then preferences, each newest first."""
        pinned = self._listed(project, "instr(perishable, '\"pinned\": true') ORDER BY written DESC, path")
        return [*pinned, *(hit for hit in self.of_kind(EntryKind.PREFERENCE, project) if not hit.is_pinned)]

    def newest(self, project: Project | None, limit: int) -> list[Hit]:
        """Lessons, decisions and state."""
        hits = self._listed(project, f"kind NOT IN ('skill', 'preference') {_NEWEST_FIRST}", limit)
        return sorted(hits, key=lambda hit: hit.written, reverse=True)[:limit]

    def everything(self, project: Project | None, *, with_manual: bool = False) -> list[Hit]:
        return self._listed(project, f"true {_NEWEST_FIRST}", -1, with_manual=with_manual)

    def perishable(self) -> list[Hit]:
        """Every project's entries with anchors or a `stale_after`."""
        return self._using(lambda reader: reader.select("perishable != '' ORDER BY path"))

    def remedies(self) -> dict[str, Remedy]:
        """Of every project's active entries that store one, by path."""
        hits = self._library().select("remedy != ''")
        return {hit.path: remedy for hit in hits if (remedy := Remedy.from_dict(hit.fields["remedy"]))}

    def titles(self) -> dict[str, str]:
        """Of every project's active entries, by path, oldest first."""
        query = "SELECT path, title FROM entries WHERE active ORDER BY written, id"
        rows = self._using(lambda reader: reader.database.sql.execute(query).fetchall())
        return {os.fsdecode(path): title for path, title in rows}

    def inventory(self) -> tuple[list[tuple[Hit, str]], int]:
        """Every project's active entries by path, with their files' hashes; and how many are withdrawn."""
        return self._using(Reader.inventory)

    def counts(self, project: Project | None = None) -> dict[str, int]:
        """Active entries by section: those that apply to the project, or with None those of every project."""
        return self._library().counts(project)

    def on_shelf(self, action: Callable[[Shelf], T]) -> T:
        return action(Shelf(self._library(), self.soul.workspace, self.soul.name))

    def reading(self, action: Callable[[Database], T]) -> T:
        """For a pass over the whole of the soul's own index."""
        return self._using(lambda reader: action(reader.database))

    def is_outdated(self) -> bool:
        """Whether the files or the database have changed, in a way that a search would not notice."""
        return any(index._using(index._is_behind) for index in self._members().values())

    def backlog(self) -> int:
        """How many entries have no vector yet."""
        return sum(index._using(_backlog) for index in self._members().values())

    def embed(self, seconds: float | None = None) -> int:
        """Gives entries their vectors, if the model is there, for about this long. Returns how many got theirs."""
        return sum(index._embed_own(seconds) for index in self._members().values())

    def _embed_own(self, seconds: float | None) -> int:
        return self._using(lambda reader: self._embed(reader.database, seconds, self._progress))

    def _is_behind(self, reader: Reader) -> bool:
        is_current = reader.database.reflects(overall_stamp(self.soul.path))
        return not is_current or _version(reader.database) != self._seen_version

    def _members(self) -> "dict[str, Index]":
        """As the links are now, so that a server that lives for days sees one come or go."""
        members = {"": self}
        for soul in self.soul.linked() if self._follows_links else ():
            members[soul.name] = self._linked.setdefault(soul.name, Index(soul, self._progress))
        return members

    def _library(self) -> Library:
        return Library({name: index._using for name, index in self._members().items()})

    def _using(self, action: Callable[[Reader], T]) -> T:
        """A cache that fails is built again, and if it fails again, it is kept in memory."""
        with self._lock:
            for last_on_disk in (False, True):
                try:
                    return action(self._fresh())
                except (sqlite3.DatabaseError, OSError, ValueError):
                    if self.in_memory:
                        raise
                    self.close()
                    if not last_on_disk:
                        delete_database(self.path)
            self.in_memory = True
            return action(self._fresh())

    def _fresh(self) -> Reader:
        self._database = self._database or Database(None if self.in_memory else self.path)
        head = b""
        with suppress(OSError):
            head = (self.soul.path / ".git" / BRANCH).read_bytes()
        if self._reader is None or head != self._seen_head:
            synchronise(self._database, self.soul, self._progress)
            self._seen_head, self._reader, self._matrix = head, Reader(self._database), None
            self._seen_version = _version(self._database)
            for problem in self._database.problems():
                notices.warn(f"{problem} It is left out of searches; see `soul check`.")
        return self._reader

    def _listed(
        self, project: Project | None, condition: str, *parameters: object, with_manual: bool = False
    ) -> list[Hit]:
        return self._library().listed(project, condition, *parameters, with_manual=with_manual)

    def _search(
        self,
        query: Query,
        project: Project | None,
        k: int,
        lexical: bool,
        is_quick: bool = False,
        with_manual: bool = False,
    ) -> list[Hit]:
        embedded, spare = (query._replace(clauses={}), FEW_SPARE) if is_quick else (query, SPARE)
        # Scores by words and by meaning do not compare, so all souls are searched in one way.
        by_words = lexical or not is_latin(query.text) or self.backlog() > SMALL_BACKLOG

        def by_meaning(name: str) -> ByMeaning | None:
            return None if by_words else partial(self._linked.get(name, self)._like, embedded)

        return self._library().search(query, project, k, spare, by_meaning, with_manual=with_manual)

    def _embed(self, database: Database, seconds: float | None, progress: Progress | None) -> int:
        if not database.value("SELECT 1 FROM backlog") or not (embedder := load_embedder()):
            return 0
        from harness.search.vectors import embed_backlog

        self._matrix = None
        return embed_backlog(database, embedder, seconds, progress)

    def _like(
        self, query: Query, database: Database, among: list[int], hidden: set[int], nearest: int
    ) -> dict[int, Likeness]:
        if not (embedder := load_embedder()):
            _say_once(database, unavailable_reason())
            return {}
        from harness.search.vectors import Matrix

        self._embed(database, _BACKLOG_SECONDS, None)
        self._matrix = self._matrix or Matrix(database)
        return self._matrix.compare(embedder, query, among, hidden, nearest)


def _backlog(reader: Reader) -> int:
    return int(reader.database.value("SELECT count(*) FROM backlog"))


def _say_once(database: Database, reason: str) -> None:
    """Once for each soul, and never to someone who switched vectors off."""
    if "SOUL_EMBEDDINGS" not in reason and not database.value("SELECT 1 FROM facts WHERE name = 'told'"):
        notices.warn(f"Search goes by words alone, because {reason}.")
        with database.writing() as sql:
            sql.execute("INSERT OR REPLACE INTO facts VALUES ('told', '')")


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
        _update(sql, soul, paths, stamps)
        sql.execute("INSERT OR REPLACE INTO facts VALUES ('state', ?)", (state,))
    return True


def _compare_all(database: Database, soul: Soul, state: str, progress: Progress | None) -> None:
    stamps, known = file_stamps(soul), _stored(database.sql)
    changed = [path for path, stamp in stamps.items() if stamp != known.get(path) or stamp == UNSETTLED]
    paths = [*(known.keys() - stamps.keys()), *changed]
    for start in range(0, max(len(paths), 1), _BATCH):
        with database.writing() as sql:
            for first in range(start, min(start + _BATCH, len(paths)), _GROUP):
                _update(sql, soul, paths[first : first + _GROUP], stamps)
            # The rows are compared again, because another process may have written between the batches.
            settled = (
                start + _BATCH >= len(paths) and UNSETTLED not in (state, *stamps.values()) and _stored(sql) == stamps
            )
            sql.execute("INSERT OR REPLACE INTO facts VALUES ('state', ?)", (state if settled else "",))
        if progress and len(changed) > _BATCH:
            progress("Indexing words", min(start + _BATCH, len(paths)), len(paths))


def description_of(entry: Entry) -> str:
    return skill_keys.summary(entry, 1100) if entry.is_skill else shorten(entry.description, 1100)


def full_text(entry: Entry) -> str:
    """Without its title, and with its description where the body does not say the same."""
    body = entry.body.removeprefix(f"# {entry.title}").strip("\n")
    description = "" if fold(entry.description.rstrip("…")) in fold(body) else entry.description
    return f"{description}\n\n{body}".strip()


def _version(database: Database) -> tuple[int, int]:
    """It changes when another connection has written, or the file has been replaced."""
    return database.value("PRAGMA data_version"), database.path.stat().st_ino if database.path else 0


def _stored(sql: sqlite3.Connection) -> dict[str, str]:
    return {os.fsdecode(path): stamp for path, stamp in sql.execute("SELECT path, stamp FROM entries")}


def _update(sql: sqlite3.Connection, soul: Soul, paths: list[str], stamps: dict[str, str]) -> None:
    """Each step is taken for all of the files before the next, which is markedly faster than a file at a time."""
    # A path with no stamp is gone, or has become a symlink.
    texts = [_read(soul, path) if path in stamps else None for path in paths]
    edited = []
    for path, text in zip(paths, texts, strict=True):
        content_hash = text_hash(text) if isinstance(text, str) else ""
        old = sql.execute("SELECT id, content_hash FROM entries WHERE path = ?", (os.fsencode(path),)).fetchone()
        # A file beside a skill's own can change who may invoke it.
        if old and content_hash and old[1] == content_hash and not is_skill_path(path):
            sql.execute("UPDATE entries SET stamp = ? WHERE id = ?", (stamps[path], old[0]))
            continue
        vector = _remove(sql, old[0]) if old else None
        if text is not None:
            edited.append((_parse(path, text), stamps[path], content_hash, vector))
    for each in edited:
        _insert(sql, soul, *each)


def _read(soul: Soul, path: str) -> str | UnreadableError | None:
    try:
        return read_text(soul.path / path)
    except FileNotFoundError:
        return None
    except UnreadableError as error:
        return error


def _parse(path: str, text: str | UnreadableError) -> Entry:
    if isinstance(text, UnreadableError):
        return Entry(path, _WITHHELD, problem=text.message)
    if has_conflict_markers(text):
        return Entry(path, _WITHHELD, problem=f"{path} holds the markers of a merge conflict.")
    try:
        return parse_entry(path, text)
    except UnreadableError as error:
        return _parse(path, error)


def _remove(sql: sqlite3.Connection, number: int) -> _Vector | None:
    """Returns the entry's vectors, which its next version may keep."""
    vector: _Vector | None = sql.execute(
        "SELECT text_hash, passages, pieces FROM vectors WHERE id = ?", (number,)
    ).fetchone()
    for table in ("entries", "words", "texts", "backlog", "vectors"):
        sql.execute(f"DELETE FROM {table} WHERE rowid = ?", (number,))
    return vector


def _insert(
    sql: sqlite3.Connection, soul: Soul, entry: Entry, stamp: str, content_hash: str, vector: _Vector | None
) -> None:
    title, description = shorten(entry.title, 300), description_of(entry)
    body = _LINK_TARGET.sub("]", entry.body[:_LONGEST_BODY])
    cited = " ".join(str(anchor.get("path")) for anchor in entry.anchors)
    fields = (title, f"{description} {' '.join(entry.tags)} {entry.name}", f"{body} {cited}")
    columns = [terms(field, characters=True) for field in fields]
    perishable = {key: entry.fields[key] for key in ("stale_after", "anchors") if entry.fields.get(key)}
    perishable |= {"pinned": True} if entry.pinned else {}
    project = entry.project
    scope = "" if entry.scope == Scope.GLOBAL else json.dumps(project.as_dict() if project else {})
    is_manual = entry.is_skill and skill_keys.is_manual(entry, (soul.path / entry.path).parent)
    row = (
        os.fsencode(entry.path),
        stamp,
        content_hash,
        entry.active,
        MANUAL + scope if is_manual else scope,
        one_line(entry.section),
        entry.kind,
        len(columns[2]),
        text_hash(fold(entry.claim)),
        one_line(str(entry.generated.get("at") or entry.text("timestamp"))),
        title,
        description,
        json.dumps(perishable) if perishable else "",
        one_line(entry.problem) if entry.fields is _WITHHELD else "",
        json.dumps(entry.remedy.as_dict()) if entry.remedy else "",
    )
    number = sql.execute(f"INSERT INTO entries VALUES (NULL{', ?' * len(row)})", row).lastrowid
    if not entry.active:
        return
    sql.execute(
        "INSERT INTO words (rowid, title, summary, body) VALUES (?, ?, ?, ?)", (number, *map(" ".join, columns))
    )
    sql.execute("INSERT INTO texts VALUES (?, ?)", (number, printable(full_text(entry)[:_LONGEST_TEXT])))
    embedded = json.dumps([title, description, body[:_EMBEDDED_BODY]])
    embedded_hash = text_hash(embedded)
    # A new source or status changes the file and not its meaning, so the vectors are kept.
    if vector and vector[0] == embedded_hash:
        sql.execute("INSERT INTO vectors VALUES (?, ?, ?, ?)", (number, *vector))
    else:
        sql.execute("INSERT INTO backlog VALUES (?, ?, ?)", (number, embedded_hash, embedded))


def embed_in_background(soul: Soul) -> None:
    """Returns at once. The work is saved as it goes and stops with the process; the next run takes it up."""
    if soul.path in _threads and _threads[soul.path].is_alive():
        return
    with Index(soul, linked=True) as index:
        if index.backlog() <= SMALL_BACKLOG:
            return
    _threads[soul.path] = threading.Thread(target=_work, args=(soul,), daemon=True)
    _threads[soul.path].start()


def _work(soul: Soul) -> None:
    # RuntimeError: no new threads start once the interpreter is closing.
    with (
        suppress(SoulError, OSError, RuntimeError),
        Index(soul, linked=True) as index,
        locked(index.path.with_suffix(".embedding"), "Embedding", wait=0),
    ):
        while not _stopping.is_set() and index.embed(seconds=0):
            pass


@atexit.register
def _stop() -> None:
    """A thread that is still inside the model's library at exit would abort the process."""
    _stopping.set()
    for thread in _threads.values():
        thread.join(timeout=5)


class Doubtful(NamedTuple):
    path: str
    title: str
    reasons: list[str]


def doubtful(soul: Soul, project: Project | None) -> list[Doubtful]:
    """Of every project's entries. Another project's files are looked at where that project was last seen."""
    with Index(soul) as index:
        hits = index.perishable()
    project = project.with_root() if project and hits else project
    places: dict[Project | None, Project | None] = {None: project}
    found = []
    for hit in hits:
        owner = hit.owner
        if owner and owner not in places:
            places[owner] = project if project and owner.matches(project) else _still_there(owner)
        if reasons := hit.doubts(places[owner]):
            found.append(Doubtful(hit.path, hit.title, reasons))
    return found


def _still_there(owner: Project) -> Project | None:
    found = Project.at(owner.path).with_root() if os.path.isdir(owner.path) else None
    return found if found and owner.matches(found) else None
