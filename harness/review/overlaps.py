"""A proposal that other changes have overtaken is rebuilt on top of them, or its notes are judged again."""

from contextlib import suppress
from dataclasses import replace

from harness.base.errors import ConflictError, NotFoundError
from harness.base.text import first_sentence, fold
from harness.formats.entry import Entry
from harness.harvester.authorship import retired
from harness.instance.notes import find_note
from harness.review.tendings import rebuild_tending
from harness.soul.history import FileChange
from harness.soul.message import CommitOutcome, Message
from harness.soul.proposals import Proposal, changed_entry
from harness.store.ledger import Contents, Ledger


def rebuild(ledger: Ledger, proposal: Proposal, keep: str = "") -> tuple[Contents, Message]:
    """The proposal's change, as it would be made on today's soul. Raises ConflictError where it cannot be."""
    changes, message = list(proposal.changes), proposal.message
    if message.outcome == CommitOutcome.TEND:
        return rebuild_tending(ledger, proposal, keep)
    is_new = proposal.adds_entry
    if is_new and (twin := ledger.entry(proposal.path)) and twin.active and twin.digest == proposal.entry.digest:
        # Several clones learned it, and one's proposal has been accepted.
        new = [each for each in proposal.entry.items("sources") if each not in twin.items("sources")]
        if (twin.scope, twin.project) == (proposal.entry.scope, proposal.entry.project):
            return {twin.path: ledger.render(twin.changed(sources=[*twin.items("sources"), *new]))}, message
    if is_new and ledger.tx.is_taken(proposal.path):
        moved = ledger.free_path(proposal.entry.section, proposal.entry.title)
        entry = replace(proposal.entry, path=moved)
        content = ledger.render(entry.changed(name=entry.name) if entry.is_skill else entry)
        changes = [replace(each, path=moved, after=content) if each.path == proposal.path else each for each in changes]
        message = message.without("Entry").adding(Entry=moved)
    files = _replay(ledger, changes)
    current = ledger.entry(proposal.path)
    # A conflict may be about putting a retired entry back in use.
    needs_it_in_use = not is_new and message.outcome not in (CommitOutcome.RETIRE, CommitOutcome.CONFLICT)
    if needs_it_in_use and current and not current.active:
        raise _overtaken(proposal)
    replaced = message.get("Replaces")
    target = replaced or (proposal.path if message.outcome == CommitOutcome.RETIRE else "")
    if target and not ((old := ledger.entry(target)) and old.active) and target in ledger.timeline.heirs():
        raise _overtaken(proposal)  # The claim that it ends lives on in another entry.
    # Two proposals may supersede one entry. The later claim then supersedes the earlier, so only one is ever served.
    while replaced and (old := ledger.entry(replaced)) and not old.active:
        promotions = ledger.timeline.promotions()
        successor = next((each for each in promotions if each.message.get("Replaces") == replaced), None)
        if successor is None:
            break
        if successor.captured > proposal.captured:
            raise _overtaken(proposal)
        replaced = successor.path
    if replaced != message.get("Replaces") and (old := ledger.entry(replaced)):
        path, gone = message.get("Entry"), retired(old)
        files[replaced] = ledger.render(gone) if gone else None
        files[path] = ledger.render(replace(proposal.entry, path=path).changed(supersedes=[replaced]), files[path])
        message = replace(message, replaced=old.claim).without("Replaces").adding(Replaces=replaced)
    return files, message


def _replay(ledger: Ledger, changes: list[FileChange]) -> Contents:
    """A description that is only the claim's first sentence cannot conflict: it follows the merged claim."""
    files: Contents = {}
    for change in changes:
        path, current = change.path, ledger.entry(change.path)
        is_overtaken = change.before and change.after and ledger.tx.read_bytes(path) != change.before
        proposed = changed_entry(path, [change]) if is_overtaken else None
        if current and proposed and _is_self_described(current) and _is_self_described(proposed):
            agreed = ledger.render(proposed.changed(description=current.description), change.after)
            content = ledger.merge_file(replace(change, after=agreed), ledger.tx.read_bytes(path))
            merged = changed_entry(path, [replace(change, after=content)])
            files[path] = ledger.render(merged.changed(description=first_sentence(merged.body)), content)
        else:
            files |= ledger.replay([change])
    return files


def _is_self_described(entry: Entry) -> bool:
    return fold(entry.text("description")) == fold(first_sentence(entry.body))


def send_back(ledger: Ledger, proposal: Proposal) -> None:
    """Makes its notes pending again, for the next harvest. A tending has none, and is left to the next `tend`."""
    notes = []
    for name in proposal.message.all("Note"):
        with suppress(NotFoundError):
            notes.append(find_note(ledger.soul.workspace, name))
    if not notes and proposal.message.outcome != CommitOutcome.TEND:
        raise ConflictError(
            f"{proposal.id} no longer fits the soul, and its notes are on another machine.",
            f"Reject it, and use `soul teach` for what is still true. `soul show {proposal.id}` shows it.",
        )
    for note in notes:
        ledger.tx.write_receipt(note, None)
    ledger.decide(proposal)


def _overtaken(proposal: Proposal) -> ConflictError:
    return ConflictError(f"A later change has overtaken {proposal.id}.", f"`soul log {proposal.path}` shows it.")
