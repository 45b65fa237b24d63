"""Three-way merging of one entry, field by field. Reverts, accepted proposals and syncs all come through here."""

from dataclasses import replace
from difflib import SequenceMatcher
from typing import Any

from harness.base.errors import ConflictError
from harness.formats.entry import Entry, as_list

_SETS = ("sources", "tags", "verified", "anchors", "supersedes")
# Where both sides moved one of these dates, the later stands.
_DATES = ("as_of", "stale_after")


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
