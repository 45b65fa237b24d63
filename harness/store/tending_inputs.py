"""The entries that a proposal of tending rests on, and whether it still fits them. Accepting and tending both ask."""

from harness.base.errors import ConflictError
from harness.base.git import ObjectReader
from harness.formats.entry import Entry
from harness.formats.links import without_targets
from harness.soul import history
from harness.soul.message import CommitOutcome
from harness.soul.proposals import Proposal, entry_in
from harness.soul.soul import BRANCH
from harness.store.ledger import Ledger


def inputs(ledger: Ledger, objects: ObjectReader, proposal: Proposal, keep: str = "") -> list[tuple[Entry, Entry]]:
    """Each entry that it changes: as it was seen, and as it is now. Raises ConflictError where it no longer fits.

    `keep` is a person's choice in a settling.
    """
    changed = [*([] if proposal.adds_entry else [proposal.path]), *proposal.message.all("Replaces")]
    found = {}
    for path in [*changed, *proposal.message.all("Concerns")]:
        seen, now = entry_in(path, objects.blob(f"{proposal.sha}^:{path}")), ledger.entry(path)
        if now is None or _substance(now) != _substance(seen):
            raise ConflictError(f"{path} has changed since {proposal.id} was made.")
        if now != seen and (decided := _overruled(ledger, proposal, keep, seen, now)):
            raise ConflictError(f"{path} has been {decided} since {proposal.id} was made.")
        found[path] = seen, now
    return [found[path] for path in changed]


def _substance(entry: Entry) -> tuple[object, ...]:
    wording = (entry.title, entry.text("description"), without_targets(entry.body))
    return (*wording, entry.active, entry.kind, entry.scope, entry.project)


def _overruled(ledger: Ledger, proposal: Proposal, keep: str, seen: Entry, now: Entry) -> str:
    """The later decision on an entry that accepting would go against, if any."""
    action, heir = proposal.message.get("Tend"), proposal.entry
    # Where only a passage is settled, the entry that is right is not changed at all.
    winner = keep or proposal.message.get("Concerns") or proposal.path
    loses = action == "retire" or (action == "settle" and now.path != winner)
    if now.pinned != seen.pinned:
        # A pin can be carried over only to an entry that is served in the same way, and in the same places.
        is_unlike = now.pinned and (heir.is_skill, heir.scope) != (now.is_skill, now.scope)
        if loses or (is_unlike and proposal.message.passes_on):
            return "pinned" if now.pinned else "unpinned"
    return "renewed" if loses and _is_renewed(ledger, proposal, seen, now) else ""


def _is_renewed(ledger: Ledger, proposal: Proposal, seen: Entry, now: Entry) -> bool:
    """To accept the commit that once brought it, as accept-all does, is not to say that it still holds."""
    if (now.text("stale_after"), now.anchors) != (seen.text("stale_after"), seen.anchors):
        return True
    since = history.commits(ledger.soul, revision=f"{proposal.sha}..{BRANCH}", paths=(now.path,))
    accepted = [each for each in since if each.outcome == CommitOutcome.ACCEPT and not each.message.get("Accepts")]
    return any(each.sha not in ledger.timeline.reverted for each in accepted)
