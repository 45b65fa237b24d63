"""Accepting a proposal of `soul tend`, whose entries may each have changed since it was made."""

from dataclasses import replace

from harness.base.errors import ConflictError
from harness.formats.entry import Entry
from harness.formats.three_way import with_gains
from harness.harvester.authorship import retired
from harness.soul.message import Message
from harness.soul.proposals import Proposal, entry_in
from harness.store.ledger import Contents, Ledger


def rebuild_tending(ledger: Ledger, proposal: Proposal, keep: str = "") -> tuple[Contents, Message]:
    """The change as it would be made today. Raises ConflictError where it rests on what no longer holds."""
    message, heir = proposal.message, proposal.path
    inputs = _inputs(ledger, proposal)
    if keep and keep != heir:
        return _settled_for(ledger, message, keep, [now for _, now in inputs])
    if message.is_refiling:
        return ledger.replay_move(proposal.changes, message.get("Replaces"), heir), message
    # A link needs no mending in a file that has gone.
    files = ledger.replay(each for each in proposal.changes if not each.before or ledger.tx.read_bytes(each.path))
    if message.passes_on and (content := files.get(heir) or ledger.tx.read_bytes(heir)):
        entry = proposed = entry_in(heir, content)
        for seen, now in inputs:
            entry = with_gains(entry, seen, now)
        if entry != proposed:
            files[heir] = ledger.render(entry, content)
    return files, message


def _inputs(ledger: Ledger, proposal: Proposal) -> list[tuple[Entry, Entry]]:
    """Each entry that it is about: as it was seen, and as it is now."""
    found = []
    with ledger.soul.git.objects() as objects:
        for path in [*([] if proposal.adds_entry else [proposal.path]), *proposal.message.all("Replaces")]:
            seen, now = entry_in(path, objects.blob(f"{proposal.sha}^:{path}")), ledger.entry(path)
            if now is None or _substance(now) != _substance(seen):
                raise ConflictError(f"{path} has changed since {proposal.id} was made.")
            found.append((seen, now))
    return found


def _substance(entry: Entry) -> tuple[object, ...]:
    return entry.digest, entry.active, entry.kind, entry.scope, entry.project


def _settled_for(ledger: Ledger, message: Message, keep: str, entries: list[Entry]) -> tuple[Contents, Message]:
    """The other way round than was proposed."""
    kept = next(entry for entry in entries if entry.path == keep)
    others = {entry.path: retired(entry) for entry in entries if entry is not kept}
    files: Contents = {keep: ledger.render(kept.changed(supersedes=[*kept.items("supersedes"), *others]))}
    files |= {path: ledger.render(gone) if gone else None for path, gone in others.items()}
    message = replace(message, reason=f"A person chose {keep}. The proposal had said: {message.reason}", replaced="")
    return files, message.without("Entry", "Kind", "Replaces").adding(Kind=kept.kind, Entry=keep, Replaces=others)
