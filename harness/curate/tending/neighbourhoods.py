"""Small groups of related entries, for a judge to read together."""

import heapq
from collections.abc import Callable, Iterable, Iterator
from itertools import combinations, product
from math import sqrt

from harness.base import notices
from harness.base.errors import NotFoundError, UnreadableError
from harness.formats.entry import Entry
from harness.search.embedding import load_embedder
from harness.search.graph import Node, nearness
from harness.search.index import Index
from harness.soul.soul import Soul

LARGEST = 10
# An entry is tied to its nearest from this closeness on, and to others from that.
_NEAREST, _NEAR = 0.07, 0.12
# How many of an entry's nearest are worth a second group.
_MENDED = 3
_SHARE = 0.4
# In terms: a short paragraph.
_SHORT = 40

_Group = tuple[int, ...]


def neighbourhoods(soul: Soul, index: Index) -> Iterator[list[Entry]]:
    """The closest first, across all scopes and kinds. An entry is in two at most, and in none if nothing is near it."""
    index.embed()
    nodes = index._using(lambda reader: nearness(reader.database, with_vectors=bool(load_embedder())))
    for rows in grouped(nodes):
        if len(entries := in_force(soul, (nodes[row].path for row in rows))) > 1:
            yield entries


def in_force(soul: Soul, paths: Iterable[str]) -> list[Entry]:
    """As their files stand now. Tending takes a while, and one may have gone meanwhile."""
    entries = []
    for path in paths:
        try:
            entries.append(soul.entry(path))
        except NotFoundError:
            continue
        except UnreadableError as error:
            notices.warn(error)
    return [entry for entry in entries if entry.active]


def grouped(nodes: list[Node]) -> list[_Group]:
    """The first groups follow the topics. The second mend the ties that those cut, each entry's nearest first."""
    ties: dict[tuple[int, int], tuple[int, float]] = {}
    for row, node in enumerate(nodes):
        for rank, (other, closeness) in enumerate(node.near):
            ends = min(row, other), max(row, other)
            if closeness >= (max(_NEAR, _SHARE * node.near[0][1]) if rank else _NEAREST):
                ties[ends] = min(ties.get(ends, (rank, closeness)), (rank, closeness))

    def within(group: _Group) -> list[float]:
        return [ties[ends][1] for ends in combinations(group, 2) if ends in ties]

    def pull(one: _Group, other: _Group) -> float:
        """Less than the sum of their ties, so that a chain does not outweigh a knot."""
        between = (topical.get((min(ends), max(ends)), 0) for ends in product(one, other))
        return sum(between) / sqrt(len(one) * len(other))

    # Fragments are short, and long entries on their topic must not crowd them out of one group.
    brevity = [min(1, _SHORT / max(node.length, 1)) for node in nodes]
    topical = {ends: closeness * min(brevity[row] for row in ends) for ends, (_, closeness) in ties.items()}
    first = _joined(topical, pull)
    home = {row: group for group in first for row in group}
    cut = {
        (one, other): closeness - rank
        for (one, other), (rank, closeness) in ties.items()
        if rank < _MENDED and other not in home.get(one, ())
    }
    return sorted({*first, *_joined(cut)}, key=lambda group: (-max(within(group)), group))


def _joined(ties: dict[tuple[int, int], float], pull: Callable[[_Group, _Group], float] | None = None) -> set[_Group]:
    """Strongest tie first, up to the largest size. With `pull`, a tie is weighed again once its ends have grown."""
    groups: dict[int, _Group] = {}
    queue: list[tuple[float, _Group, _Group]] = sorted((-tie, (one,), (other,)) for (one, other), tie in ties.items())
    while queue:
        _, was_one, was_other = heapq.heappop(queue)
        one, other = groups.get(was_one[0], was_one), groups.get(was_other[0], was_other)
        if one == other or len(one) + len(other) > LARGEST:
            continue
        if pull and (one, other) != (was_one, was_other):
            heapq.heappush(queue, (-pull(one, other), one, other))
        else:
            both = tuple(sorted(one + other))
            groups |= dict.fromkeys(both, both)
    return set(groups.values())
