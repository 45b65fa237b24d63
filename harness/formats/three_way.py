"""Three-way merges, for reverts, accepted proposals and syncs.

An entry is merged field by field. memory.md is merged item by item, since two people often add a line at one place.
"""

import re
from dataclasses import replace
from difflib import SequenceMatcher
from typing import Any

from harness.base.errors import ConflictError
from harness.formats.entry import Entry, as_list

_SETS = ("sources", "tags", "cues", "verified", "anchors", "supersedes")
# Where both sides moved one of these dates, the later stands.
_DATES = ("as_of", "stale_after")

# A fenced block, or a line with the indented lines under it.
_ITEM = re.compile(r"(?ms)^```.*?^```[^\n]*\n|^[^\n]*\n(?:[ \t]+\S[^\n]*\n)*")
_HEADING = re.compile(r"#{1,6} ")
_ALIKE = 0.6


def merge_entries(base: Entry, ours: Entry, theirs: Entry) -> Entry:
    """`ours`, with the change from `base` to `theirs`. Raises ConflictError where both changed the same thing."""
    fields = {}
    for key in {**ours.fields, **theirs.fields}:
        value = _merge_field(ours.path, key, *(side.fields.get(key) for side in (base, ours, theirs)))
        if value is not None or ours.fields.get(key, "") is None:
            fields[key] = value
    merged = replace(ours, fields=fields, body=merge_lines(base.body, ours.body, theirs.body, ours.path))
    if all(side.generated.get("digest") == side.digest for side in (ours, theirs)):
        return merged.changed(generated=merged.generated | {"digest": merged.digest})
    return merged


def with_gains(heir: Entry, seen: Entry, now: Entry) -> Entry:
    """`heir` was made from `seen`, which has since become `now`. It takes over what that has gained."""
    gains: dict[str, Any] = {}
    for key in ("sources", "tags", "cues", "anchors"):
        if new := [item for item in now.items(key) if item not in seen.items(key) and item not in heir.items(key)]:
            gains[key] = [*heir.items(key), *new]
    for key in _DATES:
        if now.text(key) != seen.text(key) and "" < heir.text(key) < now.text(key):
            gains[key] = now.text(key)
    if now.pinned and not seen.pinned:
        gains["pinned"] = True
    return heir.changed(None, **gains)


def merge_lines(base: str, ours: str, theirs: str, name: str) -> str:
    """Unlike git's, this merges changes to adjacent lines, as to two steps of one skill."""
    if theirs in (base, ours) or ours == base:
        return theirs if ours == base else ours
    lines = base.split("\n")
    merged: list[str] = []
    done, last = 0, None
    for start, end, new in sorted(_hunks(lines, ours) | _hunks(lines, theirs)):
        if start < done or (start, end) == last:
            raise _conflict(name, "the same lines")
        merged += [*lines[done:start], *new]
        done, last = end, (start, end)
    return "\n".join([*merged, *lines[done:]])


def _hunks(lines: list[str], changed: str) -> set[tuple[int, int, tuple[str, ...]]]:
    new = changed.split("\n")
    steps = SequenceMatcher(None, lines, new, autojunk=False).get_opcodes()
    return {(start, end, tuple(new[low:high])) for tag, start, end, low, high in steps if tag != "equal"}


def _merge_field(path: str, key: str, base: Any, ours: Any, theirs: Any) -> Any:
    if theirs in (base, ours):
        return ours
    if ours == base:
        return theirs
    if key in _SETS:
        base, ours, theirs = as_list(base), as_list(ours), as_list(theirs)
        kept = [item for item in ours if item in theirs or item not in base]
        return [*kept, *(item for item in theirs if item not in base and item not in ours)] or None
    if key in _DATES:
        return max(str(ours or ""), str(theirs or ""))
    if key == "generated":
        return ours
    raise _conflict(path, f"its {key}")


def _conflict(path: str, what: str) -> ConflictError:
    return ConflictError(f"Two changes to {path} touch {what}.", "Choose between them, or edit the file by hand.")


def merge_memory(base: str, ours: str, theirs: str) -> tuple[str, str]:
    """Both sides' additions and removals, twice: where both reworded one item, with our wording and with theirs."""
    old, own, other = (_sections(text) for text in (base, ours, theirs))
    versions = ["", ""]
    for heading in {**own, **other}:
        items, rivals = _merge_items(*(side.get(heading, []) for side in (old, own, other)))
        was_removed = heading in old and not (heading in own and heading in other)
        if was_removed and not "".join(items).strip():
            continue
        for side, chosen in enumerate((items, [rivals.get(item, item) for item in items])):
            gap = "\n" if heading not in own and versions[side] and not versions[side].endswith("\n\n") else ""
            versions[side] += gap + heading.replace("\0", "") + "".join(chosen)
    return versions[0], versions[1]


def _sections(text: str) -> dict[str, list[str]]:
    sections: dict[str, list[str]] = {"": []}
    heading = ""
    for item in _ITEM.findall(text if text.endswith("\n") or not text else text + "\n"):
        if _HEADING.match(item):
            # A heading that repeats is told apart by its turn.
            heading = item
            while heading in sections:
                heading += "\0"
            sections[heading] = []
        else:
            sections[heading].append(item)
    return sections


def _merge_items(base: list[str], ours: list[str], theirs: list[str]) -> tuple[list[str], dict[str, str]]:
    if ours == base:
        return theirs, {}
    items = [item for item in ours if not item.strip() or item in theirs or item not in base]
    own_new = [item for item in ours if item.strip() and item not in base and item not in theirs]
    new = [item for item in theirs if item.strip() and item not in base and item not in ours]
    rivals = {}
    for gone in (item for item in base if item.strip() and item not in ours and item not in theirs):
        if (own := _rewording(gone, own_new)) and (other := _rewording(gone, new)):
            rivals[own] = other
            own_new.remove(own)
            new.remove(other)
    end = max((place + 1 for place, item in enumerate(items) if item.strip()), default=0)
    return [*items[:end], *new, *items[end:]], rivals


def _rewording(item: str, candidates: list[str]) -> str:
    likeness, closest = max(((SequenceMatcher(None, item, each).ratio(), each) for each in candidates), default=(0, ""))
    return closest if likeness >= _ALIKE else ""
