"""Which items of a group may be accepted with one yes."""

from collections.abc import Sequence
from itertools import combinations

from harness.base.text import fold
from harness.language.sameness import restates
from harness.language.topics import lead_in
from harness.review.item import Item, ItemType
from harness.review.urgency import alarms

# The one reason for waiting that says nothing against the proposal.
_ROUTINE = "the soul is in gated review"
_REVERSALS = ("value_changed", "negation_flipped", "opposites", "swapped")
_DIFFERENCES = (*_REVERSALS, "name_changed", "negation_differs", "word_replaced")


def is_alarming(item: Item) -> bool:
    """Whether it may be a planted order, a weakened check or a conflict."""
    return item.type == ItemType.PROPOSAL and bool(alarms(item.flag))


def set_apart(group: Sequence[Item]) -> dict[str, str]:
    """By id, why an item has to be accepted by itself. The items need their details. All may be rejected together."""
    own = {item.id: reason for item in group if (reason := _needs_own_look(item))}
    return _repeats(group) | contradictions(group) | own


def contradictions(group: Sequence[Item]) -> dict[str, str]:
    apart: dict[str, str] = {}
    # What has been overtaken is known to differ from what followed it.
    claims = [item for item in group if not (item.type == ItemType.COMMIT and item.flag)]
    for one, other in combinations(claims, 2):
        if _may_contradict(one, other):
            apart.setdefault(one.id, f"it may contradict {other.id}")
            apart.setdefault(other.id, f"it may contradict {one.id}")
    return apart


def _repeats(group: Sequence[Item]) -> dict[str, str]:
    """A note is promoted as written, so one that repeats another item would make a twin."""
    return {
        note.id: f"it repeats {other.id}"
        for other, note in combinations(sorted(group, key=lambda item: item.type == ItemType.HELD), 2)
        if note.type == ItemType.HELD
        and (fold(_claim(other)) == fold(_claim(note)) or restates(_claim(other), _claim(note)))
    }


def _claim(item: Item) -> str:
    return "".join(item.notes[:1]) if item.type == ItemType.HELD else item.claim


def _needs_own_look(item: Item) -> str:
    from harness.harvester.trust import reads_as_order

    if item.type == ItemType.PROPOSAL:
        return "; ".join(reason for reason in item.flag.split("; ") if reason != _ROUTINE)
    if item.type == ItemType.HELD:
        order = "it gives the agent an order" if reads_as_order(_claim(item)) else ""
        return item.flag or order or ("the gate refused it" if item.reason.startswith("Held by the gate") else "")
    return f"it is doubted: {item.flag}" if item.type == ItemType.DOUBTFUL else ""


def _may_contradict(one: Item, other: Item) -> bool:
    """By their claims, or by their titles, since a long claim hides a short disagreement."""
    if one.path == other.path and one.type == other.type == ItemType.COMMIT:
        return False  # The later was made from the earlier.
    claims = [_claim(one), _claim(other)]
    return all(claims) and (_differ(claims) or _differ([one.statement, other.statement]))


def _differ(texts: list[str]) -> bool:
    """Whether they say much the same but for a value, a name or a "not". A false alarm costs one more key."""
    from harness.judges.embedded.comparison import pair_features

    heading = lead_in(texts)
    first, second = (text.removeprefix(heading) for text in texts)
    found = pair_features(first, second, None)
    least, most = sorted((found["old_covered"], found["new_covered"]))
    differs = least >= 0.5 and any(found[name] for name in _DIFFERENCES)
    reverses = most >= 0.6 and any(found[name] for name in _REVERSALS)
    return (differs or reverses) and not (restates(first, second) or restates(second, first))
