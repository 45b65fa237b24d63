"""Which items of a group may be accepted with one yes."""

from collections.abc import Sequence
from itertools import combinations

from harness.review.item import Item, ItemType
from harness.review.urgency import alarms

# The one reason for waiting that says nothing against the proposal.
_ROUTINE = "the soul is in gated review"
_DIFFERENCES = ("value_changed", "name_changed", "negation_differs", "negation_flipped", "opposites", "swapped")


def is_alarming(item: Item) -> bool:
    """Whether it may be a planted order, a weakened check or a conflict."""
    return item.type == ItemType.PROPOSAL and bool(alarms(item.flag))


def set_apart(group: Sequence[Item]) -> dict[str, str]:
    """By id, why an item has to be accepted by itself. The items need their details. All may be rejected together."""
    apart = {item.id: reason for item in group if (reason := _needs_own_look(item))}
    # What has been overtaken is known to differ from what followed it.
    claims = [item for item in group if not (item.type == ItemType.COMMIT and item.flag)]
    for one, other in combinations(claims, 2):
        if _may_contradict(one, other):
            apart.setdefault(one.id, f"it may contradict {other.id}")
            apart.setdefault(other.id, f"it may contradict {one.id}")
    return apart


def _needs_own_look(item: Item) -> str:
    if item.type == ItemType.PROPOSAL:
        return "; ".join(reason for reason in item.flag.split("; ") if reason != _ROUTINE)
    if item.type == ItemType.HELD:
        return item.flag or "a held note has not passed the gate"
    return f"it is doubted: {item.flag}" if item.type == ItemType.DOUBTFUL else ""


def _may_contradict(one: Item, other: Item) -> bool:
    """In doubt they may, which costs a person one more key."""
    from harness.judges.embedded.comparison import pair_features
    from harness.language.sameness import restates

    first, second = (item.claim or "\n".join(item.notes[:1]) for item in (one, other))
    is_one_story = one.path == other.path and one.type == other.type == ItemType.COMMIT
    if is_one_story or not (first and second) or first == second:
        return False
    found = pair_features(first, second, None)
    covered = sorted((found["old_covered"], found["new_covered"]))
    differs = covered[1] >= 0.5 and any(found[name] for name in _DIFFERENCES)
    is_denied = covered[1] >= 0.3 and found["negation_flipped"] and found["same_subject"]
    return bool(differs or is_denied or found["word_replaced"]) and not (
        restates(first, second) or restates(second, first)
    )
