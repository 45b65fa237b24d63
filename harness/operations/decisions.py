"""A person's decisions on what the soul has learned."""

from harness.base.errors import NotFoundError, SoulError
from harness.operations.workspace import writer
from harness.review import decision, reversal
from harness.review.decision import Decided, Decision, DecisionAction, later_version
from harness.review.inbox import ItemType, inbox
from harness.review.reversal import BuiltUponError, Reversal
from harness.soul.soul import Soul

# What front ends need of the writers' own modules.
__all__ = ["BuiltUponError", "Decided", "Decision", "DecisionAction", "later_version"]

accept = writer(decision.accept)
reject = writer(decision.reject)
revert = writer(reversal.revert)
revert_all = writer(reversal.revert_all)
revert_as_seen = writer(decision.revert)
undo = writer(reversal.undo_all)


@writer
def revert_instance(
    soul: Soul, name: str, reason: str, *, with_later: bool
) -> tuple[list[Decision], list[Reversal], list[SoulError]]:
    """Rejects the instance's proposals and reverts its commits. Last come the refusals."""
    instance_id = reversal.instance_in_history(soul, name)
    proposed = [
        item for item in inbox(soul, None) if item.type == ItemType.PROPOSAL and item.instances == [instance_id]
    ]
    decisions, refused = decision.reject(soul, proposed, reason) if proposed else ([], [])
    reversals, refusals = reversal.revert_instance(soul, instance_id, reason, with_later=with_later)
    if not (reversals or refusals or decisions or refused):
        raise NotFoundError(f"Nothing in the soul {soul.name} came from {instance_id}.", "See `soul log`.")
    return decisions, reversals, [*refused, *refusals]
