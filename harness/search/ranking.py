"""Scoring the candidates of a search."""

from collections import Counter
from collections.abc import Mapping
from math import log
from typing import NamedTuple


class Statistics(NamedTuple):
    entries: int
    mean_length: float
    # For each term of the query, how many entries hold it.
    holders: Mapping[str, int]


class Score(NamedTuple):
    value: float
    relevant: bool
    matched: tuple[str, ...]
    meaning: float | None


def rank(
    query: list[str], candidates: Mapping[int, list[list[str]]], cosines: Mapping[int, float], statistics: Statistics
) -> dict[int, Score]:
    weights = {
        term: log(1 + (statistics.entries + 20) / (statistics.holders.get(term, 0) + 0.5)) for term in set(query)
    }
    total = sum(weights.values()) or 1.0
    scores = {}
    for number, columns in candidates.items():
        title, summary, body = map(Counter, columns)
        norm = 0.25 + 0.75 * len(columns[2]) / max(statistics.mean_length, 1)
        counts = {term: 2 * title[term] + summary[term] + body[term] / norm for term in weights}
        words = sum(weights[term] * count / (count + 1.2) for term, count in counts.items()) / total
        meaning = cosines.get(number)
        value = words if meaning is None else (words + meaning) / 2
        matched = tuple(term for term, count in counts.items() if count)
        if matched or (meaning or 0) > 0.2:
            scores[number] = Score(value, value > 0.15, matched, meaning)
    return scores
