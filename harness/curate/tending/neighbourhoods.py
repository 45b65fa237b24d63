"""Small groups of related entries, for a judge to read together."""

from collections.abc import Iterator
from typing import NamedTuple

from harness.search.database import Progress
from harness.search.embedding import load_embedder
from harness.search.graph import Node, nearness
from harness.search.index import Index
from harness.search.shelf import text_hash
from harness.soul.soul import Soul

LARGEST = 8
# An entry is tied to its nearest from this closeness on, and to its next nearest from that.
_NEAREST, _NEAR = 0.12, 0.2
_TIES = 5
# A tie that the first groups cut gets a second group, if it is about as close as any that its entry has.
_ALMOST = 0.8

_Tie = tuple[float, int, int]


class Neighbourhood(NamedTuple):
    paths: tuple[str, ...]
    # The same for as long as its entries, their claims and their scopes are.
    key: str


def neighbourhoods(soul: Soul, progress: Progress | None = None) -> Iterator[Neighbourhood]:
    """The closest first, across all scopes and kinds. An entry is in two at most, and in none if nothing is near it."""
    with Index(soul, progress) as index:
        index.embed()
        nodes = index._using(lambda reader: nearness(reader.database, with_vectors=bool(load_embedder())))
    for rows in grouped(nodes):
        members = [nodes[row] for row in rows]
        key = text_hash("\n".join(f"{each.path} {each.version}" for each in members))
        yield Neighbourhood(tuple(each.path for each in members), key)


def grouped(nodes: list[Node]) -> list[list[int]]:
    ties = [
        (closeness, row, other)
        for row, node in enumerate(nodes)
        for rank, (other, closeness) in enumerate(node.near[:_TIES])
        if closeness >= (_NEAR if rank else _NEAREST)
    ]
    first = _joined(ties)
    home = {row: number for number, (_, rows) in enumerate(first) for row in rows}
    cut = [
        (closeness, row, other)
        for closeness, row, other in ties
        if home.get(row, -1) != home.get(other, -2) and closeness >= _ALMOST * nodes[row].near[0][1]
    ]
    return [rows for _, rows in sorted([*first, *_joined(cut)], key=lambda each: (-each[0], each[1]))]


def _joined(ties: list[_Tie]) -> list[tuple[float, list[int]]]:
    """Single linkage up to the largest size, closest ties first. Each group comes with its closest tie."""
    groups: dict[int, tuple[float, list[int]]] = {}
    for closeness, *ends in sorted(ties, key=lambda tie: (-tie[0], tie[1:])):
        one, other = (groups.get(int(row), (closeness, [int(row)])) for row in ends)
        if one is not other and len(one[1]) + len(other[1]) <= LARGEST:
            both = max(one[0], other[0]), sorted(one[1] + other[1])
            groups |= dict.fromkeys(both[1], both)
    return [group for row, group in groups.items() if row == group[1][0]]
