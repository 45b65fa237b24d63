"""Search with a chosen model: by words as ever, joined with that model's likeness.

`rank`, whose thresholds were fitted to the built-in model, gets only the words, and `Hit.meaning` stays None.
"""

from functools import partial
from math import log10
from typing import TYPE_CHECKING

from harness.base.embedding_choice import Choice
from harness.base.project import Project
from harness.search.chosen import model_for
from harness.search.database import SMALL_BACKLOG, Database, Progress
from harness.search.library import Library, best_of
from harness.search.ranking import Likeness, Query, rank
from harness.search.reader import Hit, scored

if TYPE_CHECKING:
    from harness.search.chosen_vectors import ChosenVectors
    from harness.search.embedding import Vectors
    from harness.search.encoder import Encoder

# The likeness that is relevant among one entry, and what each tenfold adds: chance finds more in a larger soul.
_NEEDED, _NEEDED_PER_TENFOLD = 0.6, 0.16
# The shares of that which a match by words needs, and below which an entry that shares no word is not listed.
_NEEDED_BESIDE_WORDS, _LISTED = 0.6, 0.3
_WORDS_SHARE = 0.5
# Once something answers, what has less than this share of its score, or of its likeness alone, is left out.
_FAR_WORSE = 0.6
_BACKLOG_SECONDS = 2


class _NotReadyError(Exception):
    """Too many of a soul's entries have no vector yet."""


class ChosenSearch:
    def __init__(self, library: Library, choice: Choice) -> None:
        self._library, self._name, self._model = library, choice.name, model_for(choice)

    def embed(self, seconds: float | None, progress: Progress | None) -> int:
        done = 0
        with self._model.trying():
            if encoder := self._model.encoder():
                for using in self._library.members.values():
                    done += using(lambda reader: self._vectors(reader.database, encoder).fill(seconds, progress))
        return done

    def search(self, query: Query, project: Project | None, k: int, spare: int, with_manual: bool) -> list[Hit] | None:
        """None where words have to serve."""
        if not query.terms or k < 1 or not self._library.counts(None):
            return None
        with self._model.trying():
            if encoder := self._model.encoder():
                like = partial(self._like, encoder, encoder.queries([query.text, *query.clauses]))
                try:
                    found, statistics = self._library.gather(query, project, k, spare, lambda _: like, with_manual)
                except _NotReadyError:
                    return None
                words = {number: each.candidate._replace(likeness=None) for number, each in enumerate(found)}
                scores = rank(query, words, statistics) if found else {}
                needed = _NEEDED + _NEEDED_PER_TENFOLD * log10(max(statistics.entries, 1))
                hits = [
                    _joined(scored(hit, scores[number]) if number in scores else hit, query, own.likeness, needed)
                    for number, (hit, own) in enumerate(found)
                ]
                return best_of(_sifted(hits, query), k)
        return None

    def _like(
        self, encoder: "Encoder", readings: "Vectors", database: Database, among: list[int], hidden: set[int], k: int
    ) -> dict[int, Likeness]:
        vectors = self._vectors(database, encoder)
        if (backlog := vectors.backlog()) > SMALL_BACKLOG:
            raise _NotReadyError
        if backlog:
            vectors.fill(_BACKLOG_SECONDS, None)
        return {number: Likeness(value, 0) for number, value in vectors.compare(readings, among, hidden, k).items()}

    def _vectors(self, database: Database, encoder: "Encoder") -> "ChosenVectors":
        from harness.search.chosen_vectors import ChosenVectors

        return ChosenVectors(database, self._name, encoder)


def _joined(hit: Hit, query: Query, likeness: Likeness | None, needed: float) -> Hit:
    if likeness is None:
        return hit
    standing = max(likeness.cosine, 0) / needed
    # Words alone do not do: only English has its stop words left out, so any two German texts share some.
    by_words = hit.relevant and (standing >= _NEEDED_BESIDE_WORDS or _has_name(hit, query))
    score = _WORDS_SHARE * hit.score + (1 - _WORDS_SHARE) * standing / (standing + 1)
    return hit._replace(score=score, relevant=by_words or standing >= 1, standing=standing)


def _sifted(hits: list[Hit], query: Query) -> list[Hit]:
    best_score = max((hit.score for hit in hits if hit.relevant), default=0)
    best_standing = max((hit.standing or 0 for hit in hits), default=0)

    def stands_up(hit: Hit) -> bool:
        is_near = hit.matched or (hit.standing or 0) >= _FAR_WORSE * best_standing
        return bool(is_near and hit.score >= _FAR_WORSE * best_score) or _has_name(hit, query)

    return [
        hit if stands_up(hit) else hit._replace(relevant=False)
        for hit in hits
        if hit.matched or (hit.standing or 0) >= _LISTED
    ]


def _has_name(hit: Hit, query: Query) -> bool:
    return not query.names.isdisjoint(hit.matched)
