"""The index of a soul's knowledge and skills: searched by words and by meaning, and kept up with the working files."""

import atexit
import os
import sqlite3
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from harness.base import notices
from harness.base.embedding_choice import Choice, chosen
from harness.base.errors import SoulError
from harness.base.locks import locked
from harness.base.project import Project
from harness.base.text import fold
from harness.formats.entry import EntryKind
from harness.formats.remedy import Remedy
from harness.search.database import SMALL_BACKLOG as SMALL_BACKLOG
from harness.search.database import (
    UNENCODED,
    Database,
    Progress,
    database_path,
    delete_database,
    overall_stamp,
)
from harness.search.embedding import built_in_failure, load_embedder
from harness.search.indexing import is_being_built, synchronise
from harness.search.library import Library
from harness.search.lookout import Asked, Question
from harness.search.ranking import Likeness, Query, parse_query
from harness.search.reader import FEW_SPARE, SPARE, ByMeaning, Reader
from harness.search.reader import Hit as Hit
from harness.search.shelf import Shelf, text_hash
from harness.search.words import is_latin
from harness.soul.soul import BRANCH, Soul

if TYPE_CHECKING:
    from harness.search.chosen_search import ChosenSearch
    from harness.search.vectors import Matrix, Sieve


T = TypeVar("T")

_BACKLOG_SECONDS = 2
# Nobody waits on a harvest, and a missed neighbour becomes a duplicate.
_HARVEST_BACKLOG = 500
_NEWEST_FIRST = "ORDER BY written DESC, id DESC LIMIT ?"

_stopping = threading.Event()
_threads: dict[Path, threading.Thread] = {}
# The souls whose vectors this process has undertaken to make.
_kept_up: set[Path] = set()


class Index:
    """Fresh at its first use and after each commit. `refresh` also sees edits by hand. Threads may share one.

    A skill that only a person may invoke is found only `with_manual`, and by a harvest. With `linked`, which
    is for whatever serves an agent, searches and listings take in the souls that this one is linked to. An agent is
    not kept waiting: unless it must be `whole`, such an index answers from its first part while a large one is built.
    """

    # How a lookout is asked for the same search.
    _asked = Asked.SEARCH

    def __init__(
        self, soul: Soul, progress: Progress | None = None, *, linked: bool = False, whole: bool = False
    ) -> None:
        self.soul = soul
        self.path = database_path(soul.workspace, soul.name)
        self.in_memory = False
        self._progress = progress
        self._follows_links = linked
        self._waits = whole or not linked
        self._unread = 0
        self._linked: dict[str, Index] = {}
        self._lock = threading.RLock()
        self._database: Database | None = None
        self._reader: Reader | None = None
        self._matrix: Matrix | Sieve | None = None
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
        # A process that has numpy has the model too, or is loading it.
        is_worth_asking = self._follows_links and not (lexical or with_manual or "numpy" in sys.modules)
        if is_worth_asking and not self.is_partial():
            hits = Question(self.soul.workspace, self.soul.name, self._asked, query, project, k=k).hits()
            if hits is not None:
                return hits
        return self._search(parse_query(query), project, k, lexical, chosen(), with_manual=with_manual)

    def closest(self, query: str, project: Project | None, k: int) -> list[Hit]:
        """A quicker search, for a caller that wants only very close matches. Only words look at single sentences."""
        return self._search(parse_query(query), project, k, lexical=False, choice=chosen(), is_quick=True)

    def neighbours(self, text: str, project: Project | None, k: int = 5) -> list[Hit]:
        """The entries that a note may repeat, refine or contradict. A note is one claim, so it is matched whole.

        Always by the built-in model, to which a harvest was fitted.
        """
        if 0 < self._built_in_backlog(_HARVEST_BACKLOG + 1) <= _HARVEST_BACKLOG:
            self.embed_built_in()
        query = parse_query(text)._replace(clauses={})
        return self._search(query, project, k, lexical=False, is_quick=True, with_manual=True)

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

    def is_partial(self) -> bool:
        """Whether some files are still to be read, by a process that this one does not wait for."""
        members = self._members().values()
        if any(index._using(index._is_left_unread) for index in members):
            self.refresh()
        return any(index._unread for index in members)

    def backlog(self) -> int:
        """How many entries have no vector yet from the model that searches use."""
        if (choice := chosen()).is_custom:
            return sum(index._using(partial(_unencoded, choice.name)) for index in self._members().values())
        return self._built_in_backlog()

    def _built_in_backlog(self, limit: int = -1) -> int:
        """Counting reads every text, so it can stop at a `limit` in each soul."""
        return sum(index._using(partial(_backlog, limit=limit)) for index in self._members().values())

    def embed(self, seconds: float | None = None) -> int:
        """Gives entries their vectors, if the model is there, for about this long. Returns how many got theirs.

        A chosen model goes first. The built-in one follows, since a harvest does not wait for a large backlog.
        """
        if (choice := chosen()).is_custom and self.backlog():
            done = self._by(choice).embed(seconds, self._progress)
            if seconds is None:
                self.embed_built_in()
            return done
        return self.embed_built_in(seconds)

    def embed_built_in(self, seconds: float | None = None) -> int:
        return sum(index._embed_own(seconds) for index in self._members().values())

    def _embed_own(self, seconds: float | None) -> int:
        return self._using(lambda reader: self._embed(reader.database, seconds, self._progress))

    def _is_left_unread(self, reader: Reader) -> bool:
        return self._unread > 0 and not is_being_built(reader.database)

    def _is_behind(self, reader: Reader) -> bool:
        is_current = reader.database.reflects(overall_stamp(self.soul.path))
        return not is_current or _version(reader.database) != self._seen_version

    def _members(self) -> "dict[str, Index]":
        """As the links are now, so that a server that lives for days sees one come or go."""
        members = {"": self}
        for soul in self.soul.linked() if self._follows_links else ():
            members[soul.name] = self._linked.setdefault(soul.name, Index(soul, self._progress))
            members[soul.name]._waits = self._waits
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
            self._unread = synchronise(self._database, self.soul, self._progress, waits=self._waits)
            self._seen_head, self._reader, self._matrix = head, Reader(self._database), None
            self._seen_version = _version(self._database)
            for problem in self._database.problems():
                notices.warn(f"{problem} It is left out of searches; see `soul check`.")
            if self._unread:
                notices.warn(
                    f"The search index of {self.soul.name} is being built in the background. "
                    "Until that is done, answers come from a part of its entries."
                )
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
        choice: Choice | None = None,
        is_quick: bool = False,
        with_manual: bool = False,
    ) -> list[Hit]:
        embedded, spare = (query._replace(clauses={}), FEW_SPARE) if is_quick else (query, SPARE)
        if choice and choice.is_custom and not lexical:
            if (hits := self._by(choice).search(query, project, k, spare, with_manual)) is not None:
                return hits
            if self.soul.path in _kept_up:  # The server may have come back, or have been given another model.
                embed_in_background(self.soul)
            lexical = True
        # Scores by words and by meaning do not compare, so all souls are searched in one way.
        by_words = lexical or not is_latin(query.text) or self._built_in_backlog(SMALL_BACKLOG + 1) > SMALL_BACKLOG

        def by_meaning(name: str) -> ByMeaning | None:
            return None if by_words else partial(self._linked.get(name, self)._like, embedded)

        return self._library().search(query, project, k, spare, by_meaning, with_manual=with_manual)

    def _by(self, choice: Choice) -> "ChosenSearch":
        from harness.search.chosen_search import ChosenSearch

        return ChosenSearch(self._library(), choice)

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
            _say_once(database, built_in_failure())
            return {}
        from harness.search.vectors import load_vectors

        self._embed(database, _BACKLOG_SECONDS, None)
        self._matrix = self._matrix or load_vectors(database)
        return self._matrix.compare(embedder, query, among, hidden, nearest)


def _backlog(reader: Reader, limit: int) -> int:
    return int(reader.database.value("SELECT count(*) FROM (SELECT 1 FROM backlog LIMIT ?)", limit))


def _unencoded(model_name: str, reader: Reader) -> int:
    latest = "(SELECT id FROM models WHERE name = ? ORDER BY used DESC LIMIT 1)"
    return int(reader.database.value(f"SELECT count(*) FROM entries WHERE {UNENCODED.format(latest)}", model_name))


def _say_once(database: Database, reason: str) -> None:
    """Once for each soul, and never to someone who switched vectors off."""
    if "SOUL_EMBEDDINGS" not in reason and not database.value("SELECT 1 FROM facts WHERE name = 'told'"):
        what = "The search for a note's neighbours" if chosen().is_custom else "Search"
        notices.warn(f"{what} goes by words alone, because {reason}.")
        with database.writing() as sql:
            sql.execute("INSERT OR REPLACE INTO facts VALUES ('told', '')")


def _version(database: Database) -> tuple[int, int]:
    """It changes when another connection has written, or the file has been replaced."""
    return database.value("PRAGMA data_version"), database.path.stat().st_ino if database.path else 0


def embed_in_background(soul: Soul) -> None:
    """Returns at once. The work is saved as it goes and stops with the process; the next run takes it up."""
    _kept_up.add(soul.path)
    if soul.path in _threads and _threads[soul.path].is_alive():
        return
    with Index(soul, linked=True) as index:
        if index.is_partial() or index.backlog() <= SMALL_BACKLOG:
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
