"""An entry's keys, read as people spell them and written back as they were spelled."""

from collections.abc import Mapping
from typing import Any

from harness.base.spelling import plain_key
from harness.formats.entry import Entry, withdraws

KNOWN = frozenset(
    """
    type name title description tags cues category status scope pinned project stale_after as_of timestamp anchors
    remedy related supersedes sources generated verified metadata
    """.split()  # noqa: SIM905
)
_INNER = {"metadata": KNOWN - {"metadata"}, "project": frozenset(("remote", "root", "path"))}


def read_entry(path: str, fields: Mapping[str, Any], body: str, problem: str) -> Entry:
    """Keys that are not ours stay as they are."""
    clashes: list[str] = []
    plain = _plain(fields, KNOWN, clashes)
    clash = f"{path} gives `{clashes[0]}` twice, in two spellings." if clashes else ""
    return Entry(path, plain, body, problem or clash)


def as_spelled(fields: Mapping[str, Any], old: Mapping[str, Any], known: frozenset[str] = KNOWN) -> dict[str, Any]:
    """`fields`, under the keys that `old` has for them."""
    spellings = {name: key for key in old if (name := plain_key(key)) in known}
    spelled = {}
    for name, value in fields.items():
        key = spellings.get(name, name)
        is_nested = name in _INNER and isinstance(value, dict) and isinstance(old.get(key), dict)
        spelled[key] = as_spelled(value, old[key], _INNER[name]) if is_nested else value
    return spelled


def _plain(fields: Mapping[str, Any], known: frozenset[str], clashes: list[str]) -> dict[str, Any]:
    plain: dict[str, Any] = {}
    for key, value in fields.items():
        name = plain_key(key) if plain_key(key) in known else key
        if name in _INNER and name in known and isinstance(value, dict):
            value = _plain(value, _INNER[name], clashes)
        if name in plain and plain[name] != value:
            clashes.append(name)
        # Of two answers, the one that takes an entry out of use stands.
        if name not in plain or (name == "status" and withdraws(value)):
            plain[name] = value
    return plain
