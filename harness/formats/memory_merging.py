"""Three-way merging of memory.md, where two people often add a line at the same place."""

import re
from difflib import SequenceMatcher

# A fenced block, or a line with the indented lines under it.
_ITEM = re.compile(r"(?ms)^```.*?^```[^\n]*\n|^[^\n]*\n(?:[ \t]+\S[^\n]*\n)*")
_HEADING = re.compile(r"#{1,6} ")
_ALIKE = 0.6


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
