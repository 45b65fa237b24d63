"""Small groups of related entries, for a judge to read together."""

from collections.abc import Iterable, Iterator

from harness.base import notices
from harness.base.errors import NotFoundError, UnreadableError
from harness.formats.entry import Entry
from harness.search.embedding import load_embedder
from harness.search.graph import Node, nearness
from harness.search.index import Index
from harness.soul.soul import Soul

LARGEST = 8
# An entry is tied to its nearest from this closeness on, and to its next nearest from that.
_NEAREST, _NEAR = 0.12, 0.2
_TIES = 5
# A tie that the first groups cut gets a second group, if it is about as close as any that its entry has.
_ALMOST = 0.8

_Tie = tuple[float, int, int]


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
