"""Which entries lie near each other, across the whole index. The work by words is bounded for each entry."""

import os
from array import array
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator
from math import hypot, sqrt
from operator import itemgetter
from typing import NamedTuple

from harness.search.database import Database
from harness.search.shelf import text_hash
from harness.search.words import is_latin

# An entry is known by this many of its weightiest terms.
_TERMS = 64
# What a term in the title or description counts for, in mentions.
_HEADING = 3
# For one entry: how many holders of a term are looked at, how many in all, and how many are then compared.
_HOLDERS, _MENTIONS, _COMPARED = 32, 256, 10
# The cosine of two entries that share no more than a field.
_UNRELATED = 0.25
# The share of meaning in a closeness, beside words.
_MEANING = 0.6

_ACTIVE = "FROM entries JOIN words ON words.rowid = id WHERE active ORDER BY path"

_Weights = dict[str, float]


class Node(NamedTuple):
    path: str
    # The same for as long as its path, claim and scope are.
    version: str
    # In terms.
    length: int
    # Positions of other nodes, each with a closeness of at most 1, closest first.
    near: list[tuple[int, float]]


def nearness(database: Database, *, with_vectors: bool) -> list[Node]:
    """Every active entry, by path."""
    sql = database.sql
    with sql:
        sql.execute("BEGIN")  # One view, whatever another process indexes meanwhile.
        rows = sql.execute(
            "SELECT id, path, wording || scope, length, title || description FROM entries WHERE active ORDER BY path"
        ).fetchall()
        weights = list(_weights(database, len(rows)))
        meanings = None
        if with_vectors:
            from harness.search.vectors import Meanings

            meanings = Meanings(database, [number if is_latin(heading) else None for number, *_, heading in rows])
    nodes = []
    for row, others in enumerate(_sharing_terms(weights)):
        own, cosines = weights[row], meanings.around(row, others, _COMPARED) if meanings else {}
        near = []
        for other in {*others, *cosines}:
            theirs = weights[other]
            closeness = sum([own[term] * theirs[term] for term in own.keys() & theirs.keys()])
            if other in cosines:
                meaning = max(0, cosines[other] - _UNRELATED) / (1 - _UNRELATED)
                closeness += _MEANING * (meaning - closeness)
            near.append((other, round(closeness, 6)))
        # Among equals the next by path comes first, so that a thousand alike do not all choose the same few.
        near.sort(key=lambda each: (-each[1], abs(each[0] - row), each[0]))
        _, path, content, length, _ = rows[row]
        nodes.append(Node(os.fsdecode(path), text_hash(f"{path.hex()} {content}"), length, near[:_COMPARED]))
    return nodes


def repeated(database: Database) -> list[list[str]]:
    """The paths of active entries whose claims are the same word for word."""
    again = "SELECT wording FROM entries WHERE active GROUP BY wording HAVING count(*) > 1"
    paths = defaultdict(list)
    for wording, path in database.sql.execute(
        f"SELECT wording, path FROM entries WHERE active AND wording IN ({again})"
    ):
        paths[wording].append(os.fsdecode(path))
    return sorted(map(sorted, paths.values()))


def _weights(database: Database, total: int) -> Iterator[_Weights]:
    """TF-IDF, of unit length, weightiest first. A small soul is weighed as a larger one, where few words are common."""
    steps = max(total, 256).bit_length() + 1
    rarity = {
        term: (term, steps - max(holders, 2).bit_length())
        for term, holders in database.sql.execute("SELECT term, doc FROM vocabulary")
    }
    for title, summary, body in database.sql.execute(f"SELECT words.title, summary, body {_ACTIVE}"):
        counts = Counter([*body.split(), *list(dict.fromkeys(f"{title} {summary}".split())) * _HEADING])
        weighed = [(known[0], known[1] * sqrt(count)) for term, count in counts.items() if (known := rarity.get(term))]
        kept = sorted(weighed, key=itemgetter(1), reverse=True)[:_TERMS]
        length = hypot(*map(itemgetter(1), kept))
        yield {term: weight / length for term, weight in kept}


def _sharing_terms(weights: list[_Weights]) -> Iterator[list[int]]:
    """For each entry, those that share the most of its rarer terms."""
    # Packed, since following a pointer for each mention takes most of the time in a large soul.
    holders: dict[str, tuple[array[int], array[float]]] = defaultdict(lambda: (array("I"), array("f")))
    for row, own in enumerate(weights):
        for term, weight in own.items():
            rows, shares = holders[term]
            rows.append(row)
            shares.append(weight)
    for row, own in enumerate(weights):
        shared: dict[int, float] = {}
        mentions = 0
        for term, weight in own.items():
            rows, shares = holders[term]
            if len(rows) > _HOLDERS:
                start = max(0, bisect_left(rows, row) - _HOLDERS // 2)
                rows, shares = rows[start : start + _HOLDERS], shares[start : start + _HOLDERS]
            for other, share in zip(rows, shares, strict=True):
                shared[other] = shared.get(other, 0.0) + weight * share
            if (mentions := mentions + len(rows)) > _MENTIONS:
                break
        shared.pop(row, None)
        yield sorted(shared, key=shared.__getitem__, reverse=True)[:_COMPARED]
