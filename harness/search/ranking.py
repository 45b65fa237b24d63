"""A query, its candidates' scores, and which of those are good enough to be given unasked.

The word score is BM25F divided by the most that the query could earn. So it runs from 0 to 1 in a soul of any size,
can be averaged with a cosine, and can be held against a threshold, which ranks and raw BM25 cannot.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from math import inf, log
from typing import NamedTuple

from harness.search.words import terms

_LONGEST = 20_000
_MOST_CLAUSES = 24
_CLAUSE_END = re.compile(r"[.!?;:]\s|[\n。！？；]| (?:and then|then|and) ")
_NAME = re.compile(r"[A-Za-z]\w*(?:[./]\w{2,}|_\w|[a-z][A-Z]\w|-?\d{3})[\w./]*|\bE[A-Z]{5,}\b", re.ASCII)

# Of the title, the summary and the cues, beside the body.
_HEAD_WEIGHT = 2.0
# Both are high for BM25, or a long entry that mentions everything once would beat the one that is about it.
_SATURATION = 3.0
_LENGTH_EFFECT = 0.95
# The shares of words, cosine and cover in the order of results; and of words, beside the cosine, in the threshold.
_SHARES = (0.35, 0.25, 0.4)
_WORDS_SHARE = 0.48
# The cover that any two texts have.
_CHANCE_COVER = 0.2
# Rarity is reckoned as if there were this many more entries, so a word that a soul's only entry holds still counts.
_UNSEEN_ENTRIES = 50
# A match with one sentence of a text counts for a little less than a match with all of it.
CLAUSE_WEIGHT = 0.85
_SHORTEST_CLAUSE = 3

# What the word score and the fused score must reach in the smallest soul, and in a large one.
_WORDS_NEEDED = (0.016, 0.21)
_FUSED_NEEDED = (0.13, 0.28)
_SMALL_SOUL, _LARGE_SOUL = 40, 50_000  # In terms.
# Cues are in everyday words, which chance matches more often.
_CUED_BAR = 1.15
_TITLE_NEEDED = 0.4
_FAR_WORSE, _NEARLY_AS_GOOD = 0.5, 0.8
_FEW_HOLDERS = 5

# Words of any task. A small soul cannot tell that they are common.
_EVERYDAY_WORDS = """
add always ask back bad case change check come create done end file find first fix get give go good help keep know last
like look make need never new next now old one only out over own put right run same say see set show something start
still take tell thing think time try two up update use want way well without work write
"""
_EVERYDAY = frozenset(terms(_EVERYDAY_WORDS))
_EVERYDAY_WEIGHT = 0.6


class Query(NamedTuple):
    text: str
    terms: list[str]
    # The sentences of a text that has several, with their terms. A lesson may bear on only one of them.
    clauses: dict[str, list[str]]
    # The terms that stand for whole identifiers, error codes and file names.
    names: frozenset[str]


def parse_query(text: str) -> Query:
    text = _ends(text.strip(), _LONGEST)
    clauses = {clause.strip(): terms(clause) for clause in _CLAUSE_END.split(text)}
    telling = [clause for clause, found in clauses.items() if len(found) >= 2]
    if len(telling) > _MOST_CLAUSES:
        telling = telling[: _MOST_CLAUSES // 2] + telling[-_MOST_CLAUSES // 2 :]
    words = (word for word in text.split() if len(word) < 200)
    names = frozenset(term for word in words for name in _NAME.findall(word) for term in terms(name)[-1:])
    return Query(text, terms(text), {clause: clauses[clause] for clause in telling if len(telling) > 1}, names)


def _ends(text: str, limit: int) -> str:
    """People put the request before a long paste or after it."""
    return text if len(text) <= limit else f"{text[: limit // 2]}\n{text[-limit // 2 :]}"


class Statistics(NamedTuple):
    entries: int
    # Terms in all bodies together.
    volume: int
    # For each term of the query, how many entries hold it.
    holders: Mapping[str, int]


class Likeness(NamedTuple):
    cosine: float
    # How well the entry covers the query's word pieces, each taken by itself.
    cover: float


class Candidate(NamedTuple):
    title: list[str]
    summary: list[str]
    body: list[str]
    likeness: Likeness | None
    cues: Sequence[str] = ()


class Score(NamedTuple):
    value: float
    relevant: bool
    matched: tuple[str, ...]
    meaning: float | None
    weight: float


def rank(query: Query, candidates: Mapping[int, Candidate], statistics: Statistics) -> dict[int, Score]:
    """Leaves out a candidate that has nothing in common with the query."""
    scorer = _Scorer(query, statistics)
    scores = {number: scorer.score(candidate) for number, candidate in candidates.items()}
    best = max((score.value for score in scores.values() if score.relevant), default=inf)

    def is_relevant(score: Score) -> bool:
        """Once something answers, what is nearly as good comes with it, and what is far worse does not."""
        stands_up = score.value >= _FAR_WORSE * scorer.size * best or scorer.has_name(score.matched)
        return score.value >= _NEARLY_AS_GOOD * best or (score.relevant and stands_up)

    return {
        number: score._replace(relevant=is_relevant(score))
        for number, score in scores.items()
        if score.matched or (score.meaning or 0) >= 0.2
    }


class _Scorer:
    def __init__(self, query: Query, statistics: Statistics) -> None:
        self._statistics = statistics
        self._mean_length = max(statistics.volume / statistics.entries, 1)
        self._weights = {term: self._weight(term) for term in query.terms}
        self._names = {name for name in query.names if statistics.holders.get(name, 0) <= _FEW_HOLDERS}
        # The more text a soul holds, the better a match that mere chance finds in it, and the more is asked.
        self.size = min(1.0, log(max(statistics.volume / _SMALL_SOUL, 1)) / log(_LARGE_SOUL / _SMALL_SOUL))
        # Each way to read the query: its terms, and what a perfect match would earn.
        self._readings = [(set(self._weights), sum(self._weights.values()) or 1.0)]
        for clause in map(set, query.clauses.values()):
            most = max(sum(map(self._weight, clause)), _SHORTEST_CLAUSE * self._weight(""))
            self._readings.append((clause, most / CLAUSE_WEIGHT))

    def score(self, candidate: Candidate) -> Score:
        earned = self._earned(candidate)
        shares = [sum(earned[term] for term in asked & earned.keys()) / most for asked, most in self._readings]
        words = max(shares)
        meaning = candidate.likeness.cosine if candidate.likeness else None
        telling = earned.keys() - _EVERYDAY
        in_title = telling.intersection(candidate.title)
        bar = _CUED_BAR if candidate.cues else 1
        relevant = (
            (bool(telling) and words >= bar * self._needed(_WORDS_NEEDED))
            or (
                meaning is not None
                and _WORDS_SHARE * words + (1 - _WORDS_SHARE) * meaning >= bar * self._needed(_FUSED_NEEDED)
            )
            or (len(in_title) >= 2 and len(in_title) >= _TITLE_NEEDED * len(set(candidate.title) - _EVERYDAY))
            or self.has_name(earned)
        )
        # The whole text settles the order among entries that match one of its sentences equally well.
        value = 0.8 * words + 0.2 * shares[0]
        if candidate.likeness:
            parts = (value, candidate.likeness.cosine, candidate.likeness.cover - _CHANCE_COVER)
            value = sum(share * max(part, 0) for share, part in zip(_SHARES, parts, strict=True))
        matched = tuple(sorted(earned, key=lambda term: -earned[term]))
        return Score(value, relevant, matched, meaning, sum(earned[term] for term in telling) / self._weight(""))

    def has_name(self, matched: Iterable[str]) -> bool:
        return not self._names.isdisjoint(matched)

    def _earned(self, candidate: Candidate) -> dict[str, float]:
        dilution = 1 - _LENGTH_EFFECT + _LENGTH_EFFECT * len(candidate.body) / self._mean_length
        counts: dict[str, float] = {}
        head = [*candidate.title, *candidate.summary, *candidate.cues]
        for field, weight in ((head, _HEAD_WEIGHT), (candidate.body, 1 / dilution)):
            for term, number in Counter(filter(self._weights.__contains__, field)).items():
                counts[term] = counts.get(term, 0) + weight * number
        return {term: self._weights[term] * count / (count + _SATURATION) for term, count in counts.items()}

    def _weight(self, term: str) -> float:
        entries, holders = self._statistics.entries + _UNSEEN_ENTRIES, self._statistics.holders.get(term, 0)
        rarity: float = log(1 + entries / (holders + 0.5)) ** 0.8
        return rarity * (_EVERYDAY_WEIGHT if term in _EVERYDAY else 1)

    def _needed(self, bounds: tuple[float, float]) -> float:
        return bounds[0] + (bounds[1] - bounds[0]) * self.size
