"""Accepting a proposal of `soul tend`, whose entries may each have changed since it was made."""

from dataclasses import replace

from harness.formats.entry import Entry
from harness.formats.links import relinked
from harness.formats.three_way import with_gains
from harness.harvester.authorship import retired
from harness.harvester.reshaping import with_pin
from harness.soul.history import FileChange
from harness.soul.message import Message
from harness.soul.proposals import Proposal, entry_in
from harness.store.ledger import Contents, Ledger
from harness.store.tending_inputs import inputs as inputs_of


def rebuild_tending(ledger: Ledger, proposal: Proposal, keep: str = "") -> tuple[Contents, Message]:
    """The change as it would be made today. Raises ConflictError where it rests on what no longer holds."""
    message, heir = proposal.message, proposal.path
    with ledger.soul.git.objects() as objects:
        inputs = inputs_of(ledger, objects, proposal, keep)
    if keep and keep != heir:
        return _settled_for(ledger, message, keep, [now for _, now in inputs])
    own = [_past_mends(ledger, each) for each in proposal.changes if each.path in (heir, *message.all("Replaces"))]
    files = ledger.replay_move(own, message.get("Replaces"), heir) if message.is_refiling else ledger.replay(own)
    files |= _mended(ledger, proposal, files)
    if message.is_refiling:
        return files, message
    if message.passes_on and (content := files.get(heir) or ledger.tx.read_bytes(heir)):
        entry = proposed = entry_in(heir, content)
        for seen, now in inputs:
            entry = with_gains(entry, seen, now)
        if any(seen.pinned for seen, _ in inputs):
            entry = with_pin(entry, any(now.pinned for _, now in inputs))
        if entry != proposed:
            files[heir] = ledger.render(entry, content)
    return files, message


def _past_mends(ledger: Ledger, change: FileChange) -> FileChange:
    """As if made after the links in its file were mended, which is then no conflict."""
    seen, now = entry_in(change.path, change.before), ledger.entry(change.path)
    if not change.before or now is None or now.body == seen.body:
        return change
    return replace(change, before=ledger.render(seen.changed(now.body, generated=now.generated), change.before))


def _mended(ledger: Ledger, proposal: Proposal, files: Contents) -> Contents:
    """Links are mended afresh, since other tendings may have changed the same lines, or taken their entries away."""
    heir, mended = proposal.path, Contents()
    heirs = ledger.timeline.heirs()
    heirs = {old: new for old, new in heirs.items() if not ((entry := ledger.entry(old)) and entry.active)}
    moves = heirs | dict.fromkeys(proposal.message.all("Replaces"), heir)
    moves |= {heir: ""} if heir in files and files[heir] is None else {}
    for path in {heirs.get(each.path, each.path) for each in proposal.changes}:
        content = files.get(path, ledger.tx.read_bytes(path))
        if content and (entry := entry_in(path, content)).active and (new := relinked(entry, moves)) != entry:
            mended[path] = ledger.render(new, content)
    return mended


def _settled_for(ledger: Ledger, message: Message, keep: str, entries: list[Entry]) -> tuple[Contents, Message]:
    """The other way round than was proposed."""
    kept = next(entry for entry in entries if entry.path == keep)
    others = {entry.path: retired(entry) for entry in entries if entry is not kept}
    kept = with_pin(kept, any(entry.pinned for entry in entries))
    files: Contents = {keep: ledger.render(kept.changed(supersedes=[*kept.items("supersedes"), *others]))}
    files |= {path: ledger.render(gone) if gone else None for path, gone in others.items()}
    message = replace(message, reason=f"A person chose {keep}. The proposal had said: {message.reason}", replaced="")
    return files, message.without("Entry", "Kind", "Replaces").adding(Kind=kept.kind, Entry=keep, Replaces=others)
