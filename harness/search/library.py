"""A soul's index and those of its linked souls, read as one. Each soul keeps its own, whoever else reads it."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, closing
from functools import partial
from typing import Protocol, TypeVar

from harness.base.project import Project
from harness.base.workspace import Workspace
from harness.formats.memory_lines import PATH
from harness.search.database import Database, database_path
from harness.search.memory_cache import KIND, LINES
from harness.search.ranking import Query, Statistics, rank
from harness.search.reader import SPARE, ByMeaning, Found, Hit, Reader, scored
from harness.soul import links

T = TypeVar("T")


class Member(Protocol):
    """Runs an action on one soul's index, and may mend that index where the action fails."""

    def __call__(self, action: Callable[[Reader], T], /) -> T: ...


class Library:
    def __init__(self, members: Mapping[str, Member]) -> None:
        """By the soul's name, nearest first. The reader's own comes first, and has the empty name.

        For a search alone, the lines of each one's memory.md may follow.
        """
        self.members = members

    def search(
        self,
        query: Query,
        project: Project | None,
        k: int,
        spare: int = SPARE,
        by_meaning: Callable[[str], ByMeaning | None] = lambda name: None,
        *,
        with_manual: bool = False,
    ) -> list[Hit]:
        """Rarity is reckoned over all of the souls, so an entry scores as it would if one soul held them all."""
        if not query.terms or k < 1:
            return []
        found, statistics = self.gather(query, project, k, spare, by_meaning, with_manual)
        if not found:
            return []
        scores = rank(query, dict(enumerate(each.candidate for each in found)), statistics)
        return best_of([scored(found[number].hit, score) for number, score in scores.items()], k)

    def gather(
        self,
        query: Query,
        project: Project | None,
        k: int,
        spare: int,
        by_meaning: Callable[[str], ByMeaning | None],
        with_manual: bool,
    ) -> tuple[list[Found], Statistics]:
        found: list[Found] = []
        entries, volume, holders = 0, 0, Counter[str]()
        for name, using in self.members.items():
            ask = partial(Reader.candidates, query=query, project=project, wanted=k, spare=spare)
            own, statistics = using(partial(ask, by_meaning=by_meaning(name), with_manual=with_manual))
            if name.endswith(LINES):
                held = {each.hit.wording for each in found}
            else:
                held = self._held_nearer(name, project) if own else set()
            found += [Found(_of(name, hit), words) for hit, words in own if hit.wording not in held]
            entries, volume = entries + statistics.entries, volume + statistics.volume
            holders.update(statistics.holders)
        return found, Statistics(entries, volume, holders)

    def listed(
        self, project: Project | None, condition: str, *parameters: object, with_manual: bool = False
    ) -> list[Hit]:
        """Soul after soul."""
        found: list[Hit] = []
        for name, using in self.members.items():
            hits = using(lambda reader: reader.listed(project, condition, *parameters, with_manual=with_manual))
            held = self._held_nearer(name, project) if hits else set()
            found += [_of(name, hit) for hit in hits if hit.wording not in held]
        return found

    def select(self, condition: str) -> list[Hit]:
        """Among the active entries of every project."""
        members = self.members.items()
        return [_of(name, hit) for name, using in members for hit in using(lambda reader: reader.select(condition))]

    def counts(self, project: Project | None) -> dict[str, int]:
        totals: Counter[str] = Counter()
        for name, using in self.members.items():
            totals.update(using(lambda reader: reader.counts(project)))
            if held := self._held_nearer(name, project):
                wordings = using(lambda reader: reader.wordings(project))
                totals -= Counter(wordings[wording] for wording in held & wordings.keys())
        return dict(sorted(totals.items()))

    def holds(self, terms: list[str]) -> bool:
        return any(using(lambda reader: reader.holders(terms)) for using in self.members.values())

    def _held_nearer(self, name: str, project: Project | None) -> set[str]:
        """A claim is served once, by the nearest soul in which it applies."""
        held: set[str] = set()
        for nearer, using in self.members.items():
            if nearer == name:
                break
            held.update(using(lambda reader: reader.wordings(project)))
        return held


def best_of(hits: list[Hit], k: int) -> list[Hit]:
    """Among equals the soul's own comes first, and then the newer."""
    return sorted(hits, key=lambda hit: (hit.score, not hit.soul, hit.written))[::-1][:k]


def _of(soul_name: str, hit: Hit) -> Hit:
    if soul_name.endswith(LINES):
        soul_name, hit = soul_name.removesuffix(LINES), hit._replace(path=PATH, kind=KIND, section="")
    return hit._replace(path=links.linked_name(soul_name, hit.path), soul=soul_name) if soul_name else hit


def as_it_stands(stack: ExitStack, workspace: Workspace, soul_name: str, linked: Iterable[str]) -> dict[str, Reader]:
    """The readers for a `Library`. Waits for no lock: a missing or busy index raises `sqlite3.DatabaseError`."""
    readers = {}
    for name in ("", *linked):
        database = Database(database_path(workspace, name or soul_name), only_reads=True)
        stack.enter_context(closing(database.sql))
        readers[name] = Reader(database)
    return readers
