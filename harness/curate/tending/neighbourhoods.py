"""Small groups of related entries, for a judge to read together."""

import heapq
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import combinations, product
from math import sqrt
from pathlib import Path

from pydantic import BaseModel, ValidationError

from harness.base import notices
from harness.base.errors import NotFoundError, UnreadableError
from harness.base.files import read_json_or_nothing, write_atomic
from harness.formats.entry import Entry
from harness.search.embedding import load_embedder
from harness.search.graph import Node, nearness
from harness.search.index import Index
from harness.soul.soul import Soul

LARGEST = 10
# An entry is tied to its nearest from this closeness on, and to others from that.
_NEAREST, _NEAR = 0.07, 0.12
# Nor is it tied to one that is less than this share as close as its nearest.
_SHARE = 0.4
# How many of an entry's nearest are worth a second group.
_MENDED = 3
# In terms: a short paragraph.
_SHORT = 40
# Once the groups hold each entry this often on average, they are all made afresh.
_MOST_OFTEN = 3

_Group = tuple[int, ...]


def neighbourhoods(soul: Soul, index: Index) -> Iterator[list[Entry]]:
    """The closest first, across all scopes and kinds. An entry that has nothing near it is in none."""
    index.embed_built_in()
    with_vectors = bool(load_embedder())
    nodes = index.reading(lambda database: nearness(database, with_vectors=with_vectors))
    cache = soul.workspace.cache_dir / "tending" / soul.name / f"groups-{'vectors' if with_vectors else 'words'}.json"
    for rows in _kept_up(nodes, cache):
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


class _Earlier(BaseModel):
    """By version, so that it holds no word of an entry."""

    seen: set[str] = set()
    groups: list[list[str]] = []


def _kept_up(nodes: list[Node], cache: Path) -> list[_Group]:
    """Earlier groups stand, and new entries get new ones. Made afresh, a quarter would change for one more entry."""
    try:
        earlier = _Earlier.model_validate(read_json_or_nothing(cache))
    except ValidationError:
        earlier = _Earlier()
    rows = {node.version: row for row, node in enumerate(nodes)}
    standing = (tuple(rows[version] for version in group if version in rows) for group in earlier.groups)
    added = _grouped(nodes, {row for version, row in rows.items() if version not in earlier.seen})
    groups = [group for group in dict.fromkeys([*added, *standing]) if len(group) > 1]
    if sum(map(len, groups)) > _MOST_OFTEN * len(nodes):
        groups = _grouped(nodes, set(rows.values()))
    now = _Earlier(seen=set(rows), groups=[[nodes[row].version for row in group] for group in groups])
    if now != earlier:
        with suppress(OSError):
            write_atomic(cache, now.model_dump_json(), durable=False)
    return groups


def _grouped(nodes: list[Node], new: set[int]) -> list[_Group]:
    """Around those that are `new`, with no entry in more than two.

    The first groups follow the topics. The second mend the ties that those cut, each entry's nearest first.
    """
    ties: dict[tuple[int, int], tuple[int, float]] = {}
    for row, node in enumerate(nodes):
        for rank, (other, closeness) in enumerate(node.near):
            ends = min(row, other), max(row, other)
            least = max(_NEAR, _SHARE * node.near[0][1]) if rank else _NEAREST
            if closeness >= least and not new.isdisjoint(ends):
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
