"""A person's yes or no to an item of the inbox. Each makes one commit, which `undo` takes back."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from harness.base import clock
from harness.base.errors import ConflictError, SoulError, UsageError
from harness.base.project import Project
from harness.base.secrets import redact
from harness.base.text import first_sentence
from harness.formats.entry import SECTION_FOR_KIND, Entry
from harness.harvest import drafting
from harness.harvest.judges.base import Case
from harness.harvest.ledger import Contents, Ledger, open_ledger
from harness.harvest.report import Result, receipt_for
from harness.harvest.review.inbox import Item
from harness.harvest.review.overlaps import rebuild, send_back
from harness.harvest.review.rejecting import rejection_file
from harness.harvest.review.reverting import Reverter
from harness.harvest.transaction import UncommittedEditsError
from harness.harvest.verdicts import Verdict
from harness.instance.notes import find_note
from harness.soul import history
from harness.soul.anchors import anchors_for
from harness.soul.history import FileChange
from harness.soul.message import Message
from harness.soul.proposals import changed_entry, proposals
from harness.soul.rejections import rejection_path
from harness.soul.soul import Soul


@dataclass(frozen=True)
class Decision:
    id: str
    # accepted, rejected, or rejudge: a proposal that no longer fits, whose notes are pending again.
    action: str
    title: str
    commit: str | None = None
    path: str | None = None
    # Later commits to the same entry, as "COMMIT subject".
    later: list[str] = field(default_factory=list)

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)


def accept(
    soul: Soul, items: Sequence[Item], project: Project | None = None, edited: str | None = None
) -> tuple[list[Decision], list[SoulError]]:
    """`edited` is the person's own wording of the claim. One item that cannot be accepted stops no other."""
    if edited is not None and not edited.strip():
        raise UsageError("The edited claim is empty.", "Reject the item instead.")
    with open_ledger(soul) as ledger:
        reviewer = _Reviewer(ledger, project, None if edited is None else redact(edited).strip("\n").rstrip())
        # In the order of their notes, so that the newest claim is the one left standing.
        order = {name: position for position, name in enumerate(ledger.proposals)}
        return reviewer.each(sorted(items, key=lambda item: order.get(item.id, -1)), accepting=True)


def reject(soul: Soul, items: Sequence[Item], reason: str = "") -> tuple[list[Decision], list[SoulError]]:
    with open_ledger(soul) as ledger:
        reviewer = _Reviewer(ledger, reason=reason)
        # Newest first, so that a commit is out of the way before the one that it builds on.
        order = {commit.sha: position for position, commit in enumerate(reviewer.reverter.timeline.commits)}
        return reviewer.each(sorted(items, key=lambda item: order.get(item.commit, -1)), accepting=False)


class _Reviewer:
    def __init__(
        self, ledger: Ledger, project: Project | None = None, edited: str | None = None, reason: str = ""
    ) -> None:
        self.ledger = ledger
        self.soul = ledger.soul
        self.project = project
        self.edited = edited
        self.reason = reason
        self.reverter = Reverter(ledger)
        self.person = self.reverter.person

    def each(self, items: Sequence[Item], *, accepting: bool) -> tuple[list[Decision], list[SoulError]]:
        actions = {
            "proposal": (self._reject_proposal, self._accept_proposal),
            "commit": (self._reject_commit, self._accept_commit),
            "held": (self._reject_note, self._accept_note),
            "doubtful": (self._reject_entry, self._accept_entry),
        }
        decisions, refusals = [], list[SoulError]()
        for item in {item.id: item for item in items}.values():
            try:
                decisions.append(actions[item.type][accepting](item))
            except ConflictError as error:
                refusals.append(error)
        return decisions, refusals

    def _accept_proposal(self, item: Item) -> Decision:
        proposal = self.ledger.proposals.get(item.id)
        was_rejected = proposal is None and self.ledger.tx.read_bytes(rejection_path(item.id)) is not None
        if was_rejected:
            proposal = proposals(self.soul, history.DECIDED).get(item.id)
        if proposal is None:
            raise _decided_already(item)
        try:
            files, message = rebuild(self.ledger, proposal, self.reverter.timeline)
        except UncommittedEditsError:
            raise
        except ConflictError:
            if was_rejected:
                raise
            send_back(self.ledger, proposal)
            return Decision(item.id, "rejudge", item.title, path=item.path)
        path = message.get("Entry")
        content = files.get(path, self.ledger.tx.read_bytes(path))
        if content and (entry := changed_entry(path, [FileChange(path, None, content)])).active:
            entry = self._vouched_for(entry)
            files[path] = self.ledger.render(entry, content)
            message = replace(message, subject=f"{message.subject.partition(': ')[0]}: {entry.title}")
        if was_rejected:
            files[rejection_path(item.id)] = None
        message = message.without("Waits").adding(("Proposal", item.id), ("Accepted-By", self.person.actor))
        sha = self.ledger.commit(files, message, self.person)
        self.reverter.timeline.commits.insert(0, history.Commit(sha, (), clock.stamp(), self.person.name, message))
        if not was_rejected:
            self.ledger.decide(proposal)
        return Decision(item.id, "accepted", message.subject, sha, path)

    def _reject_proposal(self, item: Item) -> Decision:
        proposal = self.ledger.proposals.get(item.id)
        if proposal is None:
            raise _decided_already(item)
        files = rejection_file(item.id, proposal.entry, proposal.message, self.reason, self.person)
        decision = self._commit_rejection(item, files, proposal.message, ("Proposal", item.id))
        self.ledger.decide(proposal)
        return decision

    def _accept_commit(self, item: Item) -> Decision:
        timeline = self.reverter.timeline
        if item.outcome not in history.HARVEST_OUTCOMES:
            raise ConflictError(f"{item.id} is not a promotion, so there is nothing to accept.", "See `soul review`.")
        if reversal := timeline.reverted.get(item.commit):
            self.reverter.revert(history.commit(self.soul, reversal), "It was accepted after all.", rejects=False)
        elif item.commit in timeline.accepted and self.edited is None:
            raise _decided_already(item)
        made = changed_entry(item.path, history.file_changes(self.soul.git, [item.commit])[item.commit])
        entry = self.ledger.entry(item.path)
        # Where the wording has changed since, the person has seen this commit but not the entry as it stands.
        is_as_seen = entry is not None and entry.active and entry.digest == made.digest
        if self.edited is not None and not is_as_seen:
            raise ConflictError(f"{item.path} has changed since that commit.", "Edit it from its latest commit.")
        files: Contents = {item.path: self.ledger.render(self._vouched_for(entry))} if entry and is_as_seen else {}
        return self._commit_acceptance(item, files, made.title, ("Accepts", item.commit))

    def _reject_commit(self, item: Item) -> Decision:
        reversal = self.reverter.revert(history.commit(self.soul, item.commit), self.reason)
        later = [f"{each.short} {each.subject}" for each in reversal.later]
        return Decision(item.id, "rejected", item.title, reversal.commit, item.path or None, later)

    def _accept_note(self, item: Item) -> Decision:
        """A person promotes a held or dropped note, as it stands or in their own words."""
        if item.outcome in history.HARVEST_OUTCOMES:
            raise ConflictError(f"The note {item.id} was promoted already.", f"`soul why {item.id}` shows the commit.")
        note = find_note(self.soul.workspace, item.id)
        body, kind = self.edited or item.notes[0], item.kind or "lesson"
        verdict = Verdict.model_validate(
            {"note": note.id, "outcome": "promote", "reason": "", "kind": kind, "body": body}
        )
        project = note.project.with_root() if note.project else None
        case = Case(note.id, note.instance.id, body, note.observed, project=project, scope=note.stamp("scope"))
        path = self.ledger.free_path(SECTION_FOR_KIND.get(kind, "skills"), drafting.title_of(verdict))
        entry = self._vouched_for(
            drafting.new_entry(path, verdict, drafting.Author(self.person.actor, case, [note.id]))
        )
        trailers = {"Note": note.id, "Instance": note.instance.id, "Judge": self.person.actor, "Outcome": "promote"}
        trailers |= {"Kind": kind, "Entry": path, "Decided-Note": note.id, "Accepted-By": self.person.actor}
        reason = "A person promoted it." + (f" The judge had said: {item.reason}" if item.reason else "")
        message = Message(
            f"{drafting.NEW_LABELS[kind]}: {entry.title}", reason, tuple(item.notes), (), tuple(trailers.items())
        )
        files: Contents = {path: self.ledger.render(entry)}
        if self.ledger.tx.read_bytes(rejected := rejection_path(_rejection_name(item))):
            files[rejected] = None
        sha = self.ledger.commit(files, message, self.person)
        result = Result(note.id, "promote", reason, kind, path, sha, title=entry.title)
        self.ledger.tx.write_receipt(note, receipt_for(note, self.person.actor, [result]))
        return Decision(item.id, "accepted", message.subject, sha, path)

    def _reject_note(self, item: Item) -> Decision:
        if item.outcome in history.HARVEST_OUTCOMES:
            raise ConflictError(
                f"The note {item.id} was promoted.", f"Reject its commit: `soul why {item.id}` shows it."
            )
        note = find_note(self.soul.workspace, item.id)
        project = note.project.with_root().as_dict() if note.project else None
        claim = Entry("knowledge/note.md").changed(item.notes[0][:4000], title=item.title, project=project)
        about = Message(item.title, notes=tuple(item.notes), trailers=(("Note", note.id),))
        files = rejection_file(_rejection_name(item), claim, about, self.reason, self.person)
        decision = self._commit_rejection(item, files, about, ("Decided-Note", note.id))
        dropped = Result(note.id, "drop", f"A person rejected it. {self.reason}".strip())
        self.ledger.tx.write_receipt(note, receipt_for(note, self.person.actor, [dropped]))
        return decision

    def _accept_entry(self, item: Item) -> Decision:
        """It is still true: its dates and the files that it depends on are taken afresh."""
        entry = self._vouched_for(self._live_entry(item))
        if entry.is_past_due(clock.today()):
            entry = entry.changed(stale_after=(clock.today() + drafting.STATE_LIFETIME).isoformat())
        where = self.project if entry.applies_to(self.project) else entry.project
        if entry.anchors and where:
            entry = entry.changed(
                anchors=anchors_for(entry.body, [str(each.get("path")) for each in entry.anchors], where)
            )
        return self._commit_acceptance(item, {entry.path: self.ledger.render(entry)}, entry.title)

    def _reject_entry(self, item: Item) -> Decision:
        entry = self._live_entry(item)
        retired = drafting.retired(entry)
        about = Message(entry.title)
        files = rejection_file(f"{entry.name}-{entry.digest[:6]}", entry, about, self.reason, self.person)
        files[entry.path] = self.ledger.render(retired) if retired else None
        return self._commit_rejection(item, files, about)

    def _live_entry(self, item: Item) -> Entry:
        self.ledger.tx.require_clean(item.path)
        entry = self.ledger.entry(item.path)
        if entry is None or not entry.active:
            raise _decided_already(item)
        return entry

    def _vouched_for(self, entry: Entry) -> Entry:
        if self.edited is not None and self.edited != entry.body:
            described = {} if entry.is_skill else {"description": first_sentence(self.edited)}
            title = entry.title if entry.is_skill else drafting.title_after_edit(entry, self.edited)
            entry = drafting.signed(entry.changed(self.edited, title=title, **described), self.person.actor)
        others = [
            each
            for each in entry.items("verified")
            if not isinstance(each, dict) or each.get("by") != self.person.actor
        ]
        return entry.changed(verified=[*others, {"by": self.person.actor, "at": clock.stamp()}])

    def _commit_acceptance(self, item: Item, files: Contents, title: str, *more: tuple[str, str]) -> Decision:
        trailers = (
            ("Outcome", "accept"),
            ("Kind", item.kind),
            ("Entry", item.path),
            ("Accepted-By", self.person.actor),
            *more,
        )
        label = "Accept" if self.edited is None else "Accept with edits"
        sha = self.ledger.commit(files, Message(f"{label}: {title}", trailers=trailers), self.person)
        return Decision(item.id, "accepted", item.title, sha, item.path)

    def _commit_rejection(self, item: Item, files: Contents, about: Message, *more: tuple[str, str]) -> Decision:
        trailers = [
            ("Judge", self.person.actor),
            ("Outcome", "reject"),
            ("Kind", item.kind),
            ("Entry", item.path),
            *more,
        ]
        trailers += [("Rejected-Note", note) for note in about.all("Note")]
        message = Message(f"Reject: {about.subject}", self.reason, about.notes, trailers=tuple(trailers))
        return Decision(
            item.id, "rejected", item.title, self.ledger.commit(files, message, self.person), item.path or None
        )


def _rejection_name(note: Item) -> str:
    return note.id.replace("/", "-")


def _decided_already(item: Item) -> ConflictError:
    return ConflictError(f"{item.id} has been decided already.", "`soul log` shows how, and `soul revert` undoes that.")
