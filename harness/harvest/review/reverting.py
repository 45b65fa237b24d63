"""Taking a commit back: the inverse change to its entries, made on today's soul."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from harness.base.errors import ConflictError, NotFoundError, SoulError
from harness.formats.listings import is_generated
from harness.harvest.ledger import Ledger, open_ledger
from harness.harvest.report import Result, receipt_for
from harness.harvest.review.rejecting import rejection_file
from harness.harvest.transaction import UncommittedEditsError
from harness.instance.notes import find_note
from harness.soul import history
from harness.soul.history import Commit, FileChange, Timeline
from harness.soul.message import Message
from harness.soul.proposals import changed_entry
from harness.soul.soul import BRANCH, Soul


class BuiltUponError(ConflictError):
    def __init__(self, commit: Commit, later: Sequence[Commit]) -> None:
        names = "".join(f"\n  {each.short} {each.subject}" for each in later[:20])
        super().__init__(
            f"{commit.short} cannot be taken back alone, because later changes build on it:{names}",
            f"Revert those first, or all at once with `soul revert {commit.short} --with-later`.",
        )
        self.later = later


@dataclass(frozen=True)
class Reversal:
    reverted: Commit
    commit: str
    # Later commits to the same entries, such as more sources. They went with it, or still stand on what is left.
    later: Sequence[Commit] = field(default=())

    def as_dict(self) -> dict[str, Any]:
        later = [{"commit": each.sha, "subject": each.subject} for each in self.later]
        facts = {"reverted": self.reverted.sha, "subject": self.reverted.subject, "path": self.reverted.path or None}
        return {"commit": self.commit, **facts, "later": later}


def revert(soul: Soul, revision: str, reason: str = "", *, with_later: bool = False) -> list[Reversal]:
    """Reverting a promotion rejects its claim. Reverting a rejection or an acceptance undoes it."""
    with open_ledger(soul) as ledger:
        reverter = Reverter(ledger)
        commit = history.commit(soul, revision)
        later = reverter.built_on(commit, transitively=True) if with_later else []
        # The later ones are only in the way: nobody has said that their claims are wrong.
        reversals = [reverter.revert(each, f"It builds on {commit.short}.", rejects=False) for each in later]
        return [*reversals, reverter.revert(commit, reason)]


def undo(soul: Soul, decision: str) -> Reversal:
    """Takes back the commit that a decision made, and leaves its item waiting for review again."""
    with open_ledger(soul) as ledger:
        return Reverter(ledger).revert(history.commit(soul, decision), "The decision was undone.", rejects=False)


def revert_instance(soul: Soul, instance_id: str, reason: str = "") -> tuple[list[Reversal], list[SoulError]]:
    """Everything that came from one instance, newest first, and what could not be taken back."""
    reversals, refusals = [], list[SoulError]()
    with open_ledger(soul) as ledger:
        reverter = Reverter(ledger)
        own = [each for each in reverter.timeline.promotions() if instance_id in each.message.all("Instance")]
        for commit in own:
            try:
                reversals.append(reverter.revert(history.commit(soul, commit.sha), reason))
            except ConflictError as error:
                refusals.append(error)
    return reversals, refusals


class Reverter:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self.soul = ledger.soul
        self.timeline = Timeline(self.soul)
        self.person = self.soul.git.person()

    def revert(self, commit: Commit, reason: str, *, rejects: bool = True) -> Reversal:
        """Raises before anything is committed."""
        self._require_revertible(commit)
        changes, later = self._changes(commit), self.built_on(commit)
        try:
            files = self.ledger.replay(FileChange(change.path, change.after, change.before) for change in changes)
        except UncommittedEditsError:
            raise
        except ConflictError:
            if later:
                raise BuiltUponError(commit, later) from None
            raise
        is_promotion = commit.outcome in (*history.HARVEST_OUTCOMES, "teach")
        if rejects and is_promotion:
            claim = changed_entry(commit.path, changes)
            files |= rejection_file(commit.sha[:12], claim, commit.message, reason, self.person)
        gone = [each.sha for each in later if each.path in files and files[each.path] is None]
        trailers = [
            ("Judge", self.person.actor),
            ("Outcome", "revert"),
            ("Kind", commit.message.get("Kind")),
            ("Entry", commit.path),
            *(("Reverts", sha) for sha in (commit.sha, *gone)),
        ]
        sha = self.ledger.commit(files, Message(_subject(commit), reason, trailers=tuple(trailers)), self.person)
        self.timeline.reverted |= dict.fromkeys((commit.sha, *gone), sha)
        if commit.outcome == "reject" or not rejects:
            self._reopen(commit)
        return Reversal(commit, sha, later)

    def built_on(self, commit: Commit, *, transitively: bool = False) -> list[Commit]:
        """The standing commits since this one that touch its files, newest first."""
        paths = {change.path for change in self._changes(commit)}
        while paths:
            options = ("--full-history", "--no-merges", "--date-order")
            since = history.commits(self.soul, *options, revision=f"{commit.sha}..{BRANCH}", paths=tuple(paths))
            found = [each for each in since if each.sha not in self.timeline.reverted and each.outcome != "revert"]
            # A supersession leads on to the entry that replaced it.
            wider = {each.path for each in found if each.message.get("Replaces") in paths} - paths
            if not (transitively and wider):
                return found
            paths |= wider
        return []

    def _changes(self, commit: Commit) -> list[FileChange]:
        changes = history.file_changes(self.soul.git, [commit.sha])[commit.sha]
        return [change for change in changes if not is_generated(change.path)]

    def _require_revertible(self, commit: Commit) -> None:
        if undone := self.timeline.reverted.get(commit.sha):
            raise ConflictError(
                f"{commit.short} has been reverted already.", f"`soul revert {undone[:8]}` brings it back."
            )
        if not self.soul.git.is_ancestor(commit.sha, BRANCH):
            raise ConflictError(
                f"{commit.short} is not part of the soul.", "Turn a proposal down with `soul reject ID`."
            )
        if len(commit.parents) != 1:
            what = "a merge" if commit.parents else "the soul's first commit"
            raise ConflictError(f"{commit.short} is {what}, which cannot be reverted.", "Pick another from `soul log`.")

    def _reopen(self, decision: Commit) -> None:
        """Puts the proposal or the note that a person decided on back in the inbox."""
        if name := decision.message.get("Proposal"):
            if kept := self.soul.git.resolve(history.DECIDED + name):
                self.ledger.tx.move_ref(history.DECIDED + name, kept, None)
                self.ledger.tx.move_ref(history.PROPOSALS + name, None, kept)
        elif name := decision.message.get("Decided-Note"):
            try:
                note = find_note(self.soul.workspace, name)
            except NotFoundError:
                return  # It was captured on another machine.
            held = Result(note.id, "hold", "A person's decision on it was undone.")
            self.ledger.tx.write_receipt(note, receipt_for(note, "review", [held]))


def _subject(commit: Commit) -> str:
    label, _, rest = commit.subject.partition(": ")
    return (
        f"Restore: {rest}"
        if label == "Revert" and rest
        else f"Revert: {rest if label == 'Restore' else commit.subject}"
    )
