"""A person's yes or no to items of the inbox. Each is committed, and can be undone."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from enum import StrEnum, auto
from typing import Any, NamedTuple

from harness.base import clock
from harness.base.errors import ConflictError, NotFoundError, SoulError, UnreadableError, UsageError
from harness.base.project import Project
from harness.base.secrets import redact
from harness.formats.entry import SECTION_FOR_KIND, Entry, EntryKind, Scope, Withdrawal
from harness.harvester import authorship
from harness.harvester.backlog import LostNotes
from harness.harvester.remedy_verdicts import fields_for, verdict_for
from harness.harvester.report import Result, receipt_for
from harness.harvester.reshaping import reshaped, reworded, with_pin
from harness.instance.capture import check_text
from harness.instance.cleaning import Cleaner
from harness.instance.notes import Note, find_note
from harness.instance.receipts import NoteStatus, Receipt, read_receipt
from harness.instance.remedies import screened_remedy
from harness.judges.actions import Action
from harness.judges.protocol import Case
from harness.judges.verdicts import Verdict
from harness.review.inbox import Item, ItemType
from harness.review.overlaps import rebuild, send_back
from harness.review.reversal import BuiltUponError, Reversal, Reverter
from harness.review.versions import Versions, fingerprint
from harness.soul import history
from harness.soul.anchors import anchors_for
from harness.soul.history import HARVEST_OUTCOMES
from harness.soul.message import CommitOutcome, Message
from harness.soul.proposals import Proposal, changed_entry, entry_in, proposals
from harness.soul.rejections import entry_rejection, note_rejection_name, rejection_file, rejection_path
from harness.soul.soul import Soul, path_in
from harness.store.ledger import Contents, Ledger, open_ledger


class DecisionAction(StrEnum):
    ACCEPTED = auto()
    REJECTED = auto()
    REJUDGE = auto()  # A proposal no longer fits, and is sent back.


@dataclass(frozen=True)
class Decision:
    id: str
    action: DecisionAction
    title: str
    commit: str | None = None
    path: str | None = None
    # Later commits to the same entry, as "COMMIT subject".
    later: list[str] = field(default_factory=list)
    # The commit of the rejection that this acceptance cancels.
    overrules: str | None = None
    # Where a reverted commit had to be brought back first, the commit that did so.
    restored_in: str | None = None
    # What becomes of a proposal that no longer fits, or how to have a settling the other way.
    advice: str | None = None

    @property
    def commits(self) -> list[str]:
        """All that an undo takes back, oldest first."""
        return [commit for commit in (self.restored_in, self.commit) if commit]

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)


Decided = tuple[list[Decision], list[SoulError]]


def _decided_already(item: Item) -> ConflictError:
    return ConflictError(f"{item.id} has been decided already.", "`soul log` shows how, and `soul revert` undoes that.")


def _nothing_to_amend(name: str) -> ConflictError:
    return ConflictError(
        f"{name} leaves no entry in use, so it has no wording to edit, and no kind or scope.", "Accept or reject it."
    )


def _other_way(proposal: Proposal, commit: str) -> str | None:
    """For a settling that neither the judge nor the person has chosen a side of."""
    if not (kept := proposal.message.default_choice):
        return None
    other = next((path for path in proposal.message.all("Choose") if path != kept), None)
    way = f"soul revert {commit[:8]}`, and the next tend proposes that"
    if other:
        way = f"soul revert --undo {commit[:8]} && soul accept {proposal.id} --keep {shlex.quote(other)}`"
    return f"It kept {kept} by default: the judge could not tell which is right. To have it the other way: `{way}."


def _unpromoted_note(ledger: Ledger, item: Item) -> Note:
    """Read afresh, since a harvest may have promoted it while the person was looking."""
    soul = ledger.soul
    note = find_note(soul.workspace, item.id)
    receipt = read_receipt(note)
    if ledger.timeline.rejection("Decided-Note", note.id):
        return note
    if receipt and receipt["status"] == NoteStatus.DONE and not LostNotes(soul, ledger.timeline).holds(note, receipt):
        for verdict in receipt["verdicts"]:
            if verdict.get("outcome") in HARVEST_OUTCOMES:
                became = verdict.get("proposal") or (verdict.get("commit") or "")[:8] or verdict.get("path")
                raise ConflictError(f"The note {note.id} has become {became}.", "Accept or reject that instead.")
    return note


def _receipt(note: Note, actor: str, result: Result) -> Receipt:
    """It keeps the receipt that it replaces, which an undo puts back."""
    return receipt_for(note, actor, [result]) | {"earlier": read_receipt(note)}


def _served_entry(ledger: Ledger, item: Item) -> Entry:
    ledger.tx.require_clean(item.path)
    entry = ledger.entry(item.path)
    if entry is None or not entry.active:
        raise _decided_already(item)
    return entry


def verified(entry: Entry, actor: str) -> Entry:
    others = [each for each in entry.items("verified") if not isinstance(each, dict) or each.get("by") != actor]
    return entry.changed(verified=[*others, {"by": actor, "at": clock.stamp()}])


class _Amendments(NamedTuple):
    """What the person changes as they accept."""

    wording: str | None
    kind: EntryKind | None
    scope: Scope | None
    keep: str

    @property
    def change_the_entry(self) -> bool:
        return bool(self.wording or self.kind or self.scope)


def accept(
    soul: Soul,
    items: Sequence[Item],
    project: Project | None = None,
    edited: str | None = None,
    *,
    kind: EntryKind | None = None,
    scope: Scope | None = None,
    keep: str = "",
) -> Decided:
    """One item that cannot be accepted stops no other.

    `edited` is the person's own wording of the claim, and `keep` their choice among entries that contradict each other.
    """
    if edited is not None:
        if not edited.strip():
            raise UsageError("The edited claim is empty.", "Reject the item instead.")
        edited = redact(check_text(edited)).replace("\r\n", "\n").strip("\n").rstrip()
    with open_ledger(soul) as ledger:
        # In the order of their notes, so that the newest claim is the one left standing.
        order = {name: position for position, name in enumerate(ledger.proposals)}
        items = sorted(items, key=lambda item: order.get(item.id, -1))
        amendments = _Amendments(edited, kind, scope, keep and path_in(soul, keep))
        return _each(ledger, items, _Accepter(ledger, items, project, amendments).accept)


def reject(soul: Soul, items: Sequence[Item], reason: str = "") -> Decided:
    with open_ledger(soul) as ledger:
        # Newest first, so that a commit is out of the way before the one that it builds on.
        order = {commit.sha: position for position, commit in enumerate(ledger.timeline.commits)}
        items = sorted(items, key=lambda item: order.get(item.commit, -1))
        return _each(ledger, items, _Rejecter(ledger, reason).reject)


def revert(soul: Soul, item: Item, reason: str, later: str | None = None) -> list[Reversal]:
    """Takes back a commit as it was seen. `later` takes what builds on it too, if that is still its `later_version`.

    An empty `later` takes whatever does.
    """
    with open_ledger(soul) as ledger:
        Versions(soul, ledger.timeline).require_unchanged(item)
        reverter, commit = Reverter(ledger), history.commit(soul, item.commit)
        if later and (now := reverter.built_on(commit, transitively=True)) and later_version(now) != later:
            raise BuiltUponError(commit, now)
        return [*(() if later is None else reverter.clear_way(commit)), _take_back(reverter, commit, reason)]


def later_version(later: Sequence[history.Commit]) -> str:
    return fingerprint(*(commit.sha for commit in later))


def _take_back(reverter: Reverter, commit: history.Commit, reason: str) -> Reversal:
    try:
        return reverter.revert(commit, reason)
    except BuiltUponError:
        # The person is asked about all that would go with it, and not only about what is directly in the way.
        raise BuiltUponError(commit, reverter.built_on(commit, transitively=True)) from None


def _each(ledger: Ledger, items: Sequence[Item], decide: Callable[[Item], Decision]) -> Decided:
    # Read before the first decision, so that none makes the next one stale.
    versions = Versions(ledger.soul, ledger.timeline)
    decisions, refusals = [], list[SoulError]()
    for item in {item.id: item for item in items}.values():
        try:
            versions.require_unchanged(item)
            decisions.append(decide(item))
        except (ConflictError, NotFoundError, UnreadableError) as error:
            refusals.append(error)
    return decisions, refusals


class _Accepter:
    def __init__(self, ledger: Ledger, items: Sequence[Item], project: Project | None, amendments: _Amendments) -> None:
        self.ledger = ledger
        self.soul = ledger.soul
        self.project = project
        self.amendments = amendments
        self.edited = edited = amendments.wording
        self.reverter = Reverter(ledger)
        self.timeline = ledger.timeline
        self.person = ledger.tx.person
        self._signature = {"Accepted-By": self.person.actor, "Edited-By": "" if edited is None else self.person.actor}
        commits = [item.commit for item in items if item.type == ItemType.COMMIT]
        self._changes = history.file_changes(self.soul.git, commits)

    def accept(self, item: Item) -> Decision:
        if self.amendments.change_the_entry and item.outcome == CommitOutcome.RETIRE:
            raise _nothing_to_amend(item.id)
        if keep := self.amendments.keep:
            choices = (
                history.commit(self.soul, item.commit).message.all("Choose") if item.type == ItemType.PROPOSAL else []
            )
            if keep not in choices:
                hint = f"Keep one of {', '.join(choices)}." if choices else "It offers no choice: accept or reject it."
                raise ConflictError(f"{keep} is not a choice of {item.id}.", hint)
        ways = {ItemType.PROPOSAL: self._proposal, ItemType.COMMIT: self._commit, ItemType.HELD: self._note}
        return ways.get(item.type, self._entry)(item)

    def _proposal(self, item: Item) -> Decision:
        if proposal := self.ledger.proposals.get(item.id):
            if proposal.sha != item.commit:
                raise ConflictError(f"Another note has just changed {item.id}.", f"See `soul show {item.id}` first.")
            try:
                files, message = rebuild(self.ledger, proposal, self.amendments.keep)
            except ConflictError as error:
                send_back(self.ledger, proposal)
                advice = "Its notes are pending again: run `soul harvest`."
                if item.outcome == CommitOutcome.TEND:
                    advice = f"{error.message} `soul tend` looks at it again."
                return Decision(item.id, DecisionAction.REJUDGE, item.title, path=item.path, advice=advice)
            decision = self._commit_proposal(proposal, files, message)
            self.ledger.decide(proposal)
            return decision
        rejection = self.timeline.rejection("Proposal", item.id)
        proposal = proposals(self.soul, history.DECIDED).get(item.id)
        if rejection is None or proposal is None:
            raise _decided_already(item)
        files, message = rebuild(self.ledger, proposal, self.amendments.keep)
        files[rejection_path(item.id)] = None
        decision = self._commit_proposal(proposal, files, message.adding(Reverts=rejection.sha))
        return replace(decision, overrules=rejection.sha)

    def _commit_proposal(self, proposal: Proposal, files: Contents, message: Message) -> Decision:
        path = message.get("Entry")
        content = files.get(path, self.ledger.tx.read_bytes(path))
        if content and (entry := entry_in(path, content)).active:
            label, was = message.subject.partition(": ")[0], entry
            entry = self._vouched_for(self._in_place_of(entry, message))
            if entry.kind != was.kind:
                label = authorship.NEW_LABELS[entry.kind] if label == authorship.NEW_LABELS[was.kind] else label
                is_new = message.outcome != CommitOutcome.TEND and self.ledger.tx.read_bytes(path) is None
                if is_new and was.section == SECTION_FOR_KIND[was.kind] != SECTION_FOR_KIND[entry.kind]:
                    del files[path]
                    path = self.ledger.free_path(SECTION_FOR_KIND[entry.kind], entry.title)
                message = message.without("Kind", "Entry").adding(Kind=entry.kind, Entry=path)
            files[path] = self.ledger.render(replace(entry, path=path), content)
            message = replace(message, subject=f"{label}: {entry.title}")
        elif self.amendments.change_the_entry:
            raise _nothing_to_amend(proposal.id)
        message = message.without("Waits", "Choose")
        message = message.adding(Proposal=proposal.id, Waited_Because=proposal.waits_because, **self._signature)
        sha = self.ledger.commit(files, message, self.person)
        self.timeline.commits.insert(0, history.Commit(sha, (), clock.stamp(), self.person.name, message))
        advice = None if self.amendments.keep else _other_way(proposal, sha)
        return Decision(proposal.id, DecisionAction.ACCEPTED, message.subject, sha, path, advice=advice)

    def _in_place_of(self, entry: Entry, message: Message) -> Entry:
        """A person may have pinned the entry that it supersedes, or given it another scope, while it waited."""
        old = self.ledger.entry(message.get("Replaces")) if message.outcome == CommitOutcome.SUPERSEDE else None
        if old is None:
            return entry
        if (old.scope, old.project) != (entry.scope, entry.project):
            entry = entry.changed(scope=old.scope.value, project=old.project and old.project.as_dict())
        return with_pin(entry, old.pinned)

    def _commit(self, item: Item) -> Decision:
        if item.outcome not in HARVEST_OUTCOMES:
            raise ConflictError(f"{item.id} is not a promotion, so there is nothing to accept.", "See `soul review`.")
        reversal = self.timeline.reverted.get(item.commit)
        is_amended = self.amendments.change_the_entry
        if reversal and is_amended:
            raise ConflictError(f"{item.id} has been reverted.", "Accept it as it was, then edit the entry.")
        restored_in = None
        if reversal:
            self.reverter.restore(item.commit)
            restored_in = self.ledger.tx.tip
        elif item.commit in self.timeline.accepted and not is_amended:
            raise _decided_already(item)
        made = changed_entry(item.path, self._changes[item.commit])
        entry = self.ledger.entry(item.path)
        # Where the wording has changed since, the person has seen this commit but not the entry as it stands.
        is_as_seen = entry is not None and entry.active and entry.digest == made.digest
        if is_amended and not is_as_seen:
            raise ConflictError(f"{item.path} has changed since that commit.", "Edit it from its latest commit.")
        files: Contents = {}
        if entry and is_as_seen:
            made = self._vouched_for(entry)
            files[item.path] = self.ledger.render(made)
        title = item.title if item.outcome == CommitOutcome.RETIRE else made.title
        decision = self._commit_acceptance(replace(item, title=title, kind=made.kind), files)
        return replace(decision, overrules=reversal, restored_in=restored_in)

    def _note(self, item: Item) -> Decision:
        """A person promotes a held or dropped note, as it stands or in their own words."""
        note = _unpromoted_note(self.ledger, item)
        body, kind = self.edited or item.notes[0], EntryKind(self.amendments.kind or item.kind or EntryKind.LESSON)
        if not body.strip():
            raise ConflictError(f"The note {note.id} is empty.", "Reject it, or accept it in your own words.")
        verdict = Verdict(note=note.id, outcome=Action.PROMOTE, reason="", kind=kind, body=body)
        if (remedy := screened_remedy(note)) and not self.edited:
            verdict = verdict_for(note.id, remedy, "").model_copy(update={"kind": kind})
        project = note.project.with_root() if note.project else None
        case = Case(note.id, note.instance.id, body, note.observed, project=project, scope=note.stamp("scope"))
        path = self.ledger.free_path(SECTION_FOR_KIND.get(kind, "skills"), authorship.title_of(verdict))
        author = authorship.Author(self.person.actor, case, [note.id])
        disputed = self.ledger.entry(note.stamp("about"))
        # A remark about one step is no reason to lose a whole skill.
        disputed = disputed if disputed and disputed.active and not disputed.is_skill else None
        entry = verified(authorship.new_entry(path, verdict, author, replacing=disputed), author.actor)
        entry = entry.changed(**fields_for(remedy)) if remedy else entry
        entry = reshaped(entry, scope=self.amendments.scope, project=project or self.project)
        trailers = {"Note": note.id, "Instance": note.instance.id, "Judge": author.actor}
        trailers |= {"Outcome": CommitOutcome.PROMOTE, "Kind": kind, "Entry": path}
        trailers |= {"Origin": note.origin, "Digest": note.digest, "Decided-Note": note.id}
        files: Contents = {path: self.ledger.render(entry)}
        reason, label = "A person promoted it.", authorship.NEW_LABELS[kind]
        if disputed:
            files[disputed.path] = self.ledger.render(disputed.changed(status=Withdrawal.DEPRECATED))
            trailers |= {"Outcome": CommitOutcome.SUPERSEDE, "Replaces": disputed.path}
            label = "Supersede"
        if rejection := self.timeline.rejection("Decided-Note", note.id):
            files[rejection_path(note_rejection_name(note.id))] = None
            trailers["Reverts"] = rejection.sha
        elif item.reason:
            reason += f" The judge had said: {item.reason}"
        subject = f"{label}: {entry.title}"
        message = Message(subject, reason, tuple(item.notes)).adding(**trailers, **self._signature)
        sha = self.ledger.commit(files, message, self.person)
        result = Result(note.id, trailers["Outcome"], reason, kind, path, sha, title=entry.title)
        self.ledger.tx.write_receipt(note, _receipt(note, self.person.actor, result))
        return Decision(item.id, DecisionAction.ACCEPTED, subject, sha, path, overrules=trailers.get("Reverts"))

    def _entry(self, item: Item) -> Decision:
        """It is still true: its dates and the files that it depends on are taken afresh."""
        entry = self._vouched_for(_served_entry(self.ledger, item))
        if entry.is_past_due(clock.today()):
            entry = entry.changed(stale_after=clock.midnight(clock.today() + authorship.STATE_LIFETIME))
        where = self.project if entry.applies_to(self.project) else entry.project
        if entry.anchors and where:
            named = [str(each.get("path")) for each in entry.anchors]
            entry = entry.changed(anchors=anchors_for(entry.body, named, where))
        files: Contents = {entry.path: self.ledger.render(entry)}
        return self._commit_acceptance(replace(item, title=entry.title, kind=entry.kind), files)

    def _vouched_for(self, entry: Entry) -> Entry:
        if self.edited is not None:
            entry = reworded(entry, self.edited, self.person.actor)
        # An entry that has a project keeps it, wherever the person happens to be.
        project = entry.project if entry.scope == Scope.PROJECT and entry.project else self.project
        entry = reshaped(entry, kind=self.amendments.kind, scope=self.amendments.scope, project=project)
        return verified(entry, self.person.actor)

    def _commit_acceptance(self, item: Item, files: Contents) -> Decision:
        label = "Accept" if self.edited is None else "Accept with edits"
        what = f"reviewed commit {item.commit[:8]}" if item.commit else "found that the entry still holds"
        reason = f"A person {what}{'' if self.edited is None else ', and reworded it'}."
        reason += "".join(
            f" Its {side} is now {value}."
            for side, value in (("kind", self.amendments.kind), ("scope", self.amendments.scope))
            if value
        )
        reason += " No harvest changes it now without asking." if files else ""
        trailers = {"Outcome": CommitOutcome.ACCEPT, "Kind": item.kind, "Entry": item.path, **self._signature}
        message = Message(f"{label}: {item.title}", reason).adding(**trailers, Accepts=item.commit)
        sha = self.ledger.commit(files, message, self.person)
        return Decision(item.id, DecisionAction.ACCEPTED, item.title, sha, item.path)


class _Rejecter:
    def __init__(self, ledger: Ledger, reason: str) -> None:
        self.ledger = ledger
        self.reason = reason
        self.cleaner = Cleaner(ledger.soul.workspace)
        self.reverter = Reverter(ledger)
        self.person = ledger.tx.person

    def reject(self, item: Item) -> Decision:
        ways = {ItemType.PROPOSAL: self._proposal, ItemType.COMMIT: self._commit, ItemType.HELD: self._note}
        return ways.get(item.type, self._entry)(item)

    def _proposal(self, item: Item) -> Decision:
        proposal = self.ledger.proposals.get(item.id)
        if proposal is None:
            raise _decided_already(item)
        claim, about, reason = self.cleaner.clean((proposal.entry, proposal.message, self.reason), *item.instances)
        # Of a tending only the change is unwanted, and its entries' claims stand.
        is_tending = about.outcome == CommitOutcome.TEND
        files = {} if is_tending else rejection_file(item.id, claim, about, reason, self.person)
        decision = self._commit_rejection(item, files, about, reason, Proposal=item.id, Tended=about.all("Tended"))
        self.ledger.decide(proposal)
        return decision

    def _commit(self, item: Item) -> Decision:
        if item.outcome in history.DECISIONS:
            raise ConflictError(f"{item.id} records a person's decision.", f"`soul revert {item.id}` undoes it.")
        reason = self.cleaner.clean(self.reason, *item.instances)
        reversal = _take_back(self.reverter, history.commit(self.ledger.soul, item.commit), reason)
        later = [f"{each.short} {each.subject}" for each in reversal.later]
        return Decision(item.id, DecisionAction.REJECTED, item.title, reversal.commit, item.path or None, later)

    def _note(self, item: Item) -> Decision:
        note = _unpromoted_note(self.ledger, item)
        if self.ledger.timeline.rejection("Decided-Note", note.id):
            raise _decided_already(item)
        project = note.project.with_root().as_dict() if note.project else None
        claim = Entry("knowledge/note.md").changed(item.notes[0][:4000], title=item.title, project=project)
        if remedy := screened_remedy(note):
            claim = claim.changed(title=remedy.title, remedy=remedy.as_dict())
        about = Message(item.title, notes=tuple(item.notes)).adding(Note=note.id)
        claim, about, reason = self.cleaner.clean((claim, about, self.reason), *item.instances)
        files = rejection_file(note_rejection_name(note.id), claim, about, reason, self.person)
        decision = self._commit_rejection(item, files, about, reason, Decided_Note=note.id)
        dropped = Result(note.id, Action.DROP, f"A person rejected it. {reason}".strip())
        self.ledger.tx.write_receipt(note, _receipt(note, self.person.actor, dropped))
        return decision

    def _entry(self, item: Item) -> Decision:
        entry = _served_entry(self.ledger, item)
        claim, reason = self.cleaner.clean((entry, self.reason))
        files, retired = entry_rejection(claim, reason, self.person), authorship.retired(entry)
        files[entry.path] = self.ledger.render(retired) if retired else None
        return self._commit_rejection(replace(item, kind=entry.kind), files, Message(claim.title), reason)

    def _commit_rejection(
        self, item: Item, files: Contents, about: Message, reason: str, **more: str | list[str]
    ) -> Decision:
        reason = reason or "A person turned it down, and gave no reason."
        message = Message(f"Reject: {about.subject}", reason, about.notes)
        trailers = {"Kind": item.kind, "Entry": item.path, **more, "Rejected-Note": about.all("Note")}
        sha = self.ledger.commit_as_person(files, message, CommitOutcome.REJECT, **trailers)
        return Decision(item.id, DecisionAction.REJECTED, item.title, sha, item.path or None)
