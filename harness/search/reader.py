"""Queries on an index as it stands. It knows nothing of the files, so a quick search imports no parser."""

import json
import os
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple, TypeVar

from harness.base import clock
from harness.base.project import Project, is_served, machine_of
from harness.search.database import MANUAL, Database
from harness.search.ranking import Candidate, Likeness, Query, Score, Statistics

T = TypeVar("T")

# Given the index, the ids that words found, the ids to stay hidden, and how many more to find: the likeness of each.
ByMeaning = Callable[[Database, list[int], set[int], int], dict[int, Likeness]]

# How many more candidates than results are weighed. Few do where only a close match is wanted, as it is never far down.
SPARE, FEW_SPARE = 40, 8
_MOST_RESULTS = 1_000_000
_MOST_TERMS = 96
# For each spare candidate, how many mentions of the query's words may be read.
_MENTIONS_EACH = 125
_HIT_COLUMNS = "path, entries.title, description, kind, section, scope, perishable, remedy, written, wording"
_EACH = "(SELECT value FROM json_each(?))"
_IN_SCOPES = f"SELECT id FROM entries WHERE active AND scope IN {_EACH}"


class Hit(NamedTuple):
    path: str
    title: str
    description: str
    kind: str
    section: str
    # The entry's fields that say where it applies and when to doubt it, and its remedy.
    fields: dict[str, Any]
    # From 0 to 1.
    score: float = 0.0
    # Whether the match is good enough to be put in front of a model unasked.
    relevant: bool = False
    matched: tuple[str, ...] = ()
    # The cosine; None without vectors.
    meaning: float | None = None
    # What the shared words come to, however short the query. No single word reaches 1.
    weight: float = 0.0
    written: str = ""
    # The same for two entries that make one claim word for word.
    wording: str = ""
    # The linked soul that holds it, whose name also stands before the path.
    soul: str = ""
    # With a chosen model, in place of `meaning`: the likeness, as a multiple of what is relevant by itself.
    standing: float | None = None

    @property
    def is_pinned(self) -> bool:
        return "pinned" in self.fields

    @property
    def owner(self) -> Project | None:
        """The project or machine that it belongs to."""
        return Project.from_dict(self.fields.get("project"))

    def doubts(self, project: Project | None) -> list[str]:
        if "anchors" not in self.fields and "stale_after" not in self.fields:
            return []
        from harness.soul.anchors import doubts_in

        return doubts_in(self.fields, self.owner, project, clock.today())


class Found(NamedTuple):
    hit: Hit
    candidate: Candidate


class Reader:
    """It remembers what it has counted, so make a new one when the index changes."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self._sql = database.sql
        self._own: dict[Project | None, list[str]] = {}
        self._holders: dict[str, int] = {}
        self._wordings: dict[Project | None, dict[str, str]] = {}

    def use(self, action: "Callable[[Reader], T]") -> T:
        """As a member of a library, where nothing is to be mended."""
        return action(self)

    def candidates(
        self,
        query: Query,
        project: Project | None,
        wanted: int,
        spare: int,
        by_meaning: ByMeaning | None,
        with_manual: bool,
    ) -> tuple[list[Found], Statistics]:
        """What may answer the query, and what ranking has to know of the whole index."""
        if not self._groups:
            return [], Statistics(0, 0, {})
        k = min(wanted, _MOST_RESULTS)
        own = self._own_scopes(project, with_manual)
        foreign = json.dumps(list({scope for scope, *_ in self._groups}.difference(own)))
        holders = self.holders(query.terms)
        numbers = self._by_words(holders, foreign, spare + k, spare * _MENTIONS_EACH)
        likeness = {}
        if by_meaning:
            hidden = {number for (number,) in self._sql.execute(_IN_SCOPES, (foreign,))}
            likeness = by_meaning(self.database, numbers, hidden, spare + k)
        # Scope is checked again on the way out: another process may have indexed a new project's entry meanwhile.
        rows = self._sql.execute(
            f"SELECT id, words.title, summary, body, cues, {_HIT_COLUMNS} FROM entries"
            f" JOIN words ON words.rowid = id WHERE id IN {_EACH} AND +scope IN {_EACH}",
            (json.dumps([*numbers, *likeness]), json.dumps(own)),
        ).fetchall()
        found = [
            Found(
                _hit(row), Candidate(title.split(), summary.split(), body.split(), likeness.get(number), cues.split())
            )
            for number, title, summary, body, cues, *row in rows
        ]
        entries, volume = sum(group[2] for group in self._groups), sum(group[3] for group in self._groups)
        return found, Statistics(entries, volume, holders)

    def wordings(self, project: Project | None) -> dict[str, str]:
        """Of the entries that apply to the project, each with its section."""
        if project not in self._wordings:
            query = f"SELECT wording, section FROM entries WHERE active AND +scope IN {_EACH}"
            self._wordings[project] = dict(self._sql.execute(query, (json.dumps(self._own_scopes(project)),)))
        return self._wordings[project]

    def holders(self, terms: list[str]) -> dict[str, int]:
        """How many entries hold each term, for those that any does."""
        query = f"SELECT term, doc FROM vocabulary WHERE term IN {_EACH}"
        # Counting a common term reads all its mentions, and a harvest asks for the same ones note after note.
        self._holders.update(self._sql.execute(query, (json.dumps(list(set(terms) - self._holders.keys())),)))
        return {term: self._holders[term] for term in sorted(self._holders.keys() & terms)}

    def listed(
        self, project: Project | None, condition: str, *parameters: object, with_manual: bool = False
    ) -> list[Hit]:
        own = json.dumps(self._own_scopes(project, with_manual))
        return self.select(f"+scope IN {_EACH} AND {condition}", own, *parameters)

    def select(self, condition: str, *parameters: object) -> list[Hit]:
        """Among the active entries of every project."""
        rows = self._sql.execute(f"SELECT {_HIT_COLUMNS} FROM entries WHERE active AND {condition}", parameters)
        return [_hit(row) for row in rows]

    def inventory(self) -> tuple[list[tuple[Hit, str]], int]:
        rows = self._sql.execute(f"SELECT content_hash, {_HIT_COLUMNS} FROM entries WHERE active ORDER BY path")
        withdrawn = self.database.value("SELECT count(*) FROM entries WHERE NOT active AND problem = ''")
        return [(_hit(row[1:]), row[0]) for row in rows], withdrawn

    def counts(self, project: Project | None) -> dict[str, int]:
        totals: Counter[str] = Counter()
        for scope, section, number, _ in self._groups:
            if project is None or scope in self._own_scopes(project):
                totals[section] += number
        return dict(sorted(totals.items()))

    @cached_property
    def _groups(self) -> list[tuple[str, str, int, int]]:
        query = "SELECT scope, section, count(*), sum(length) FROM entries WHERE active GROUP BY scope, section"
        return self._sql.execute(query).fetchall()

    def _own_scopes(self, project: Project | None, with_manual: bool = False) -> list[str]:
        if project not in self._own:
            scopes = (scope.removeprefix(MANUAL) for scope, *_ in self._groups)
            owners = {scope: Project.from_dict(json.loads(scope)) for scope in scopes if scope}
            # Finding the root commit takes a git process, which a shared remote makes needless.
            remotes = {owner and owner.remote for owner in owners.values() if not machine_of(owner)}
            is_plain = not project or not remotes or (project.remote and remotes == {project.remote})
            rooted = project.with_root() if project and not (is_plain or project.root) else project
            self._own[project] = ["", *(scope for scope, owner in owners.items() if is_served(owner, rooted))]
        own = self._own[project]
        return [*own, *(MANUAL + scope for scope in own)] if with_manual else own

    def _by_words(self, holders: dict[str, int], foreign: str, wanted: int, mentions: int) -> list[int]:
        """The candidates' ids. Common words cost the most and tell the least, so they are the first to be left out."""
        rarest = sorted(holders, key=holders.__getitem__)[:_MOST_TERMS]
        affordable = sum(total <= mentions for total in accumulate(holders[term] for term in rarest))
        numbers: list[int] = []
        for asked in dict.fromkeys([tuple(rarest[: max(affordable, 3)]), tuple(rarest)]):
            if asked and len(numbers) < wanted:
                found = self._sql.execute(
                    f"SELECT rowid FROM words WHERE words MATCH ? AND +rowid NOT IN ({_IN_SCOPES})"
                    " ORDER BY bm25(words, 2, 2, 1, 2), rowid DESC LIMIT ?",
                    (" OR ".join(f'"{term}"' for term in asked), foreign, wanted),
                )
                numbers = [number for (number,) in found]
        return numbers


def _hit(row: Sequence[Any]) -> Hit:
    path, title, description, kind, section, scope, perishable, remedy, written, wording = row
    scope = scope.removeprefix(MANUAL)
    fields = json.loads(perishable or "{}") | ({"scope": "project", "project": json.loads(scope)} if scope else {})
    fields |= {"remedy": json.loads(remedy)} if remedy else {}
    return Hit(os.fsdecode(path), title, description, kind, section, fields, written=written, wording=wording)


def scored(hit: Hit, score: Score) -> Hit:
    value, relevant, matched, meaning, weight = score
    return hit._replace(score=value, relevant=relevant, matched=matched, meaning=meaning, weight=weight)
