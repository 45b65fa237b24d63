"""Searching a soul's knowledge and skills, by words and, where there are vectors, by meaning."""

import json
import os
import sqlite3
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from itertools import accumulate
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from harness.base import notices
from harness.base.project import Project
from harness.base.text import fold
from harness.formats.entry import Entry
from harness.search.database import VERSION, Database, delete_database
from harness.search.indexing import Progress, synchronise, text_hash
from harness.search.query import Query, parse_query
from harness.search.ranking import Candidate, Score, Statistics, rank
from harness.search.words import is_latin
from harness.soul.soul import BRANCH, Soul

if TYPE_CHECKING:
    from harness.search.vectors import Matrix

T = TypeVar("T")

# A search first embeds up to this many new entries. With more, words serve until the vectors are ready.
SMALL_BACKLOG = 64
_BACKLOG_SECONDS = 2
# Nobody waits on a harvest, and a missed neighbour becomes a duplicate.
_HARVEST_BACKLOG = 500

_CANDIDATES = 40
_MOST_RESULTS = 1_000_000
_MOST_TERMS = 96
_MOST_MENTIONS = 12_000
_HIT_COLUMNS = "path, title, description, kind, section, scope, perishable"
_EACH = "(SELECT value FROM json_each(?))"
_IN_SCOPES = f"SELECT id FROM entries WHERE active AND scope IN {_EACH}"
_NEWEST_FIRST = "ORDER BY written DESC, id DESC LIMIT ?"


class Hit(NamedTuple):
    path: str
    title: str
    description: str
    kind: str
    section: str
    # As much of the entry as `anchors.doubts` needs.
    stub: Entry
    # From 0 to 1.
    score: float = 0.0
    # Whether the match is good enough to be put in front of a model unasked.
    relevant: bool = False
    matched: tuple[str, ...] = ()
    # The cosine; None without vectors.
    meaning: float | None = None


class Index:
    """Fresh at its first use and after each commit. `refresh` also sees edits by hand. Threads may share one."""

    def __init__(self, soul: Soul, progress: Progress | None = None) -> None:
        self.soul = soul
        self.path = soul.workspace.cache_dir / "search" / f"{soul.name}.v{VERSION}.db"
        self._progress = progress
        self._lock = threading.RLock()
        self._database: Database | None = None
        self.in_memory = False
        self._seen_head: object = None
        self._matrix: Matrix | None = None
        self._groups: list[tuple[str, str, int, int]] | None = None
        self._rooted: dict[Project, Project] = {}

    def __enter__(self) -> "Index":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            if self._database:
                self._database.sql.close()
            self._database = self._seen_head = None

    def refresh(self) -> None:
        self._seen_head = None
        self._using(lambda database: None)

    def rebuild(self) -> None:
        self.close()
        delete_database(self.path)
        self.refresh()

    def search(self, query: str, project: Project | None, k: int = 5, *, lexical: bool = False) -> list[Hit]:
        """The best active entries that apply to the project. Any text is a valid query."""
        return self._using(lambda database: self._search(database, parse_query(query), project, k, lexical))

    def neighbours(self, text: str, project: Project | None, k: int = 5) -> list[Hit]:
        """The entries that a note may repeat, refine or contradict. A note is one claim, so it is matched whole."""
        query = parse_query(text)._replace(clauses={})
        if 0 < self.backlog() <= _HARVEST_BACKLOG:
            self.embed()
        return self._using(lambda database: self._search(database, query, project, k, lexical=False))

    def same_wording(self, text: str, project: Project | None) -> list[str]:
        return [hit.path for hit in self._listed(project, "wording = ? ORDER BY path", text_hash(fold(text)))]

    def of_kind(self, kind: str, project: Project | None, limit: int = -1) -> list[Hit]:
        """Newest first."""
        return self._listed(project, f"kind = ? {_NEWEST_FIRST}", kind, limit)

    def newest(self, project: Project | None, limit: int) -> list[Hit]:
        """Lessons, decisions and state."""
        return self._listed(project, f"kind NOT IN ('skill', 'preference') {_NEWEST_FIRST}", limit)

    def everything(self, project: Project | None) -> list[Hit]:
        return self._listed(project, f"true {_NEWEST_FIRST}", -1)

    def holds(self, wanted: list[str]) -> bool:
        """Whether any entry has one of these terms: far cheaper than a search."""
        query = f"SELECT 1 FROM vocabulary WHERE term IN {_EACH}"
        return bool(self._using(lambda database: database.value(query, json.dumps(wanted))))

    def perishable(self) -> list[Hit]:
        """Every project's entries with anchors or a `stale_after`."""
        rows = self._rows(f"SELECT {_HIT_COLUMNS} FROM entries WHERE active AND perishable != '' ORDER BY path")
        return [_hit(row) for row in rows]

    def titles(self) -> dict[str, str]:
        """Of every project's active entries, by path, oldest first."""
        rows = self._rows("SELECT path, title FROM entries WHERE active ORDER BY written, id")
        return {os.fsdecode(path): title for path, title in rows}

    def counts(self, project: Project | None = None) -> dict[str, int]:
        """Active entries by section: those that apply to the project, or with None those of every project."""

        def add_up(database: Database) -> dict[str, int]:
            foreign = self._foreign_scopes(database, project) if project else []
            totals: Counter[str] = Counter()
            for scope, section, number, _ in self._grouped(database):
                totals[section] += 0 if scope in foreign else number
            return dict(sorted((+totals).items()))

        return self._using(add_up)

    def backlog(self) -> int:
        """How many entries have no vector yet."""
        return int(self._rows("SELECT count(*) FROM backlog")[0][0])

    def embed(self, seconds: float | None = None) -> int:
        """Gives entries their vectors, if the model is there, for about this long. Returns how many got theirs."""
        return self._using(lambda database: self._embed(database, seconds, self._progress))

    def _using(self, action: Callable[[Database], T]) -> T:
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

    def _fresh(self) -> Database:
        self._database = self._database or Database(None if self.in_memory else self.path)
        head: object = "packed"
        with suppress(OSError):
            head = (self.soul.path / ".git" / BRANCH).read_bytes()
        if head != self._seen_head:
            synchronise(self._database, self.soul, self._progress)
            self._seen_head, self._matrix, self._groups = head, None, None
            for (problem,) in self._database.sql.execute("SELECT problem FROM entries WHERE problem != '' LIMIT 5"):
                notices.warn(f"{problem} It is left out of searches; see `soul check`.")
        return self._database

    def _rows(self, query: str) -> list[Any]:
        return self._using(lambda database: database.sql.execute(query).fetchall())

    def _grouped(self, database: Database) -> list[tuple[str, str, int, int]]:
        if self._groups is None:
            query = "SELECT scope, section, count(*), sum(length) FROM entries WHERE active GROUP BY scope, section"
            self._groups = database.sql.execute(query).fetchall()
        return self._groups

    def _own_scopes(self, database: Database, project: Project | None) -> list[str]:
        scopes = {scope for scope, *_ in self._grouped(database) if scope}
        if not scopes or project is None:
            return [""]
        if project not in self._rooted:
            self._rooted[project] = project.with_root()
        owners = ((scope, Project.from_dict(json.loads(scope))) for scope in scopes)
        return ["", *(scope for scope, owner in owners if owner and owner.matches(self._rooted[project]))]

    def _foreign_scopes(self, database: Database, project: Project | None) -> list[str]:
        return list({scope for scope, *_ in self._grouped(database)}.difference(self._own_scopes(database, project)))

    def _listed(self, project: Project | None, condition: str, *parameters: object) -> list[Hit]:
        def select(database: Database) -> list[Hit]:
            query = f"SELECT {_HIT_COLUMNS} FROM entries WHERE active AND +scope IN {_EACH} AND {condition}"
            scopes = json.dumps(self._own_scopes(database, project))
            return [_hit(row) for row in database.sql.execute(query, (scopes, *parameters))]

        return self._using(select)

    def _embed(self, database: Database, seconds: float | None, progress: Progress | None) -> int:
        from harness.search.embedding import load_embedder

        if not database.value("SELECT 1 FROM backlog") or not (embedder := load_embedder()):
            return 0
        from harness.search.vectors import embed_backlog

        self._matrix = None
        return embed_backlog(database, embedder, seconds, progress)

    def _cosines(self, database: Database, query: Query, among: list[int], foreign: str, k: int) -> dict[int, float]:
        from harness.search.embedding import load_embedder, unavailable_reason

        if not is_latin(query.text) or self.backlog() > SMALL_BACKLOG:
            return {}
        if not (embedder := load_embedder()):
            _say_once(database, unavailable_reason())
            return {}
        from harness.search.vectors import Matrix

        self._embed(database, _BACKLOG_SECONDS, None)
        self._matrix = self._matrix or Matrix(database)
        hidden = {number for (number,) in database.sql.execute(_IN_SCOPES, (foreign,))}
        return self._matrix.compare(embedder, query, among, hidden, k)

    def _search(self, database: Database, query: Query, project: Project | None, k: int, lexical: bool) -> list[Hit]:
        groups = self._grouped(database)
        if not groups or not query.terms or k < 1:
            return []
        sql, k = database.sql, min(k, _MOST_RESULTS)
        foreign = json.dumps(self._foreign_scopes(database, project))
        vocabulary = f"SELECT term, doc FROM vocabulary WHERE term IN {_EACH}"
        holders = dict(sql.execute(vocabulary, (json.dumps(query.terms),)))
        numbers = _by_words(sql, holders, foreign, _CANDIDATES + k)
        cosines = {} if lexical else self._cosines(database, query, numbers, foreign, _CANDIDATES // 2 + k)
        # Scope is checked again on the way out: another process may have indexed a new project's entry meanwhile.
        rows = sql.execute(
            "SELECT id, words.title, summary, body, written, path, entries.title, description, kind, section, scope,"
            f" perishable FROM entries JOIN words ON words.rowid = id WHERE id IN {_EACH} AND +scope IN {_EACH}",
            (json.dumps([*numbers, *cosines]), json.dumps(self._own_scopes(database, project))),
        ).fetchall()
        candidates = {
            number: Candidate(title.split(), summary.split(), body.split(), cosines.get(number))
            for number, title, summary, body, *_ in rows
        }
        statistics = Statistics(sum(group[2] for group in groups), sum(group[3] for group in groups), holders)
        scores = rank(query, candidates, statistics)
        # Among equals, the newer entry comes first.
        best = sorted((row for row in rows if row[0] in scores), key=lambda row: (scores[row[0]].value, row[4]))
        return [_hit(row[5:], scores[row[0]]) for row in reversed(best[-k:])]


def _by_words(sql: sqlite3.Connection, holders: dict[str, int], foreign: str, wanted: int) -> list[int]:
    """The candidates' ids. Common words cost the most and tell the least, so they are the first to be left out."""
    rarest = sorted(holders, key=holders.__getitem__)[:_MOST_TERMS]
    mentions = accumulate(holders[term] for term in rarest)
    asked = rarest[:3] + [term for term, total in zip(rarest, mentions, strict=True) if total <= _MOST_MENTIONS][3:]
    if not asked:
        return []
    found = sql.execute(
        f"SELECT rowid FROM words WHERE words MATCH ? AND +rowid NOT IN ({_IN_SCOPES})"
        " ORDER BY bm25(words, 2, 1, 1), rowid DESC LIMIT ?",
        (" OR ".join(f'"{term}"' for term in asked), foreign, wanted),
    )
    return [number for (number,) in found]


def _say_once(database: Database, reason: str) -> None:
    """Once for each soul, and never to someone who switched vectors off."""
    if "SOUL_EMBEDDINGS" not in reason and not database.value("SELECT 1 FROM facts WHERE name = 'told'"):
        notices.warn(f"Search goes by words alone, because {reason}.")
        with database.writing() as sql:
            sql.execute("INSERT OR REPLACE INTO facts VALUES ('told', '')")


def _hit(row: tuple[Any, ...], score: Score | tuple[()] = ()) -> Hit:
    path, title, description, kind, section, scope, perishable = row
    fields = json.loads(perishable or "{}") | ({"scope": "project", "project": json.loads(scope)} if scope else {})
    return Hit(os.fsdecode(path), title, description, kind, section, Entry(os.fsdecode(path), fields), *score)
