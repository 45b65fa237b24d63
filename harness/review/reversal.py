"""Taking a commit back: the inverse change to its entries, made on today's soul."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from harness.base.errors import ConflictError, NotFoundError, SoulError, UsageError
from harness.formats.entry import is_entry_path
from harness.formats.listings import is_generated
from harness.harvester.report import Result, receipt_for
from harness.instance.cleaning import Cleaner
from harness.instance.notes import find_note
from harness.instance.receipts import read_receipt
from harness.judges.actions import Action
from harness.soul import history
from harness.soul.history import Commit, FileChange
from harness.soul.message import CommitOutcome, Message
from harness.soul.proposals import changed_entry, entry_in
from harness.soul.rejections import entry_rejection, rejection_file
from harness.soul.soul import BRANCH, Soul
from harness.store.ledger import Contents, Ledger, open_ledger

_CLAIMS = (*history.HARVEST_OUTCOMES, CommitOutcome.TEACH, CommitOutcome.TEND)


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
    later: Sequence[Commit]

    def as_dict(self) -> dict[str, Any]:
        later = [{"commit": each.sha, "subject": each.subject} for each in self.later]
        facts = {"reverted": self.reverted.sha, "subject": self.reverted.subject, "path": self.reverted.path or None}
        return {"commit": self.commit, **facts, "later": later}


def revert(soul: Soul, revision: str, reason: str = "", *, with_later: bool = False) -> list[Reversal]:
    """Reverting a promotion rejects its claim. Reverting a rejection or an acceptance undoes it."""
    return revert_all(soul, [revision], reason, with_later=with_later)


def revert_all(
    soul: Soul, revisions: Sequence[str], reason: str = "", *, with_later: bool = False, rejects: bool = True
) -> list[Reversal]:
    """All or none, newest first. Without `rejects` it is an undo, and says nothing against a claim."""
    reason = reason or ("" if rejects else "A person undid their decision.")
    with open_ledger(soul) as ledger:
        reverter, done = Reverter(ledger), list[Reversal]()
        age = {each.sha: number for number, each in enumerate(reverter.timeline.commits)}
        commits = {each.sha: each for each in (history.commit(soul, revision) for revision in revisions)}
        for commit in sorted(commits.values(), key=lambda each: age.get(each.sha, -1)):
            done += reverter.clear_way(commit) if with_later else ()
            done.append(reverter.revert(commit, reason, rejects=rejects))
        return done


def undo_all(soul: Soul, decisions: Sequence[str]) -> list[Reversal]:
    """Their items wait for review again, all or none."""
    return revert_all(soul, decisions, rejects=False)


def revert_instance(
    soul: Soul, instance_id: str, reason: str = "", *, with_later: bool = False
) -> tuple[list[Reversal], list[SoulError]]:
    """Everything that came from one instance, newest first, and what could not be taken back."""
    reversals, refusals = list[Reversal](), list[SoulError]()
    with open_ledger(soul) as ledger:
        reverter = Reverter(ledger)
        own = [each.sha for each in reverter.timeline.promotions() if instance_id in each.message.all("Instance")]
        for commit in history.commits_by_id(soul, own):
            try:
                reversals += reverter.clear_way(commit) if with_later else ()
                reversals.append(reverter.revert(commit, reason))
            except ConflictError as error:
                refusals.append(error)
    return reversals, refusals


def instance_in_history(soul: Soul, name: str) -> str:
    """The whole id for a start or an end of one, going by the trailers alone."""
    commits = [*history.brief_commits(soul), *history.ref_commits(soul, history.PROPOSALS).values()]
    known = {each for commit in commits for each in commit.message.all("Instance")}
    found = sorted(each for each in known if each.startswith(name) or each.endswith(name))
    if name not in known and len(found) > 1:
        raise UsageError(f"{name!r} fits {len(found)} instances, such as {', '.join(found[:5])}.", "Give more of it.")
    return found[0] if len(found) == 1 else name


class Reverter:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self.soul = ledger.soul
        self.timeline = ledger.timeline
        self._moves = self.timeline.moves
        self._touched: dict[str, set[str]] = {}

    def revert(self, commit: Commit, reason: str, *, rejects: bool = True) -> Reversal:
        """Raises before anything is committed."""
        self._require_revertible(commit)
        commit = self.timeline.mended(commit)
        changes, later = self._changes(commit), self.built_on(commit)
        path = self._moves.follow(commit.sha, commit.path)
        # Those who tended an entry have made it into something that is more than this commit's.
        if commit.outcome in _CLAIMS and any(
            each.outcome == CommitOutcome.TEND and path in (each.path, *each.replaces) and each.replaces
            for each in later
        ):
            raise BuiltUponError(commit, later)
        try:
            files = self._inverse(commit, changes, path)
        except ConflictError:
            if later:
                raise BuiltUponError(commit, later) from None
            raise
        self._restore_verified(files, changes)
        is_promotion = commit.outcome in (*history.HARVEST_OUTCOMES, CommitOutcome.TEACH)
        is_promotion |= commit.outcome == CommitOutcome.CONFLICT and any(
            each.path == path and each.after for each in changes
        )
        if rejects and is_promotion:
            claim, said, reason = Cleaner(self.ledger.soul.workspace).clean(
                (changed_entry(path, changes), commit.message, reason), *commit.message.all("Instance")
            )
            commit = replace(commit, message=said)
            files |= rejection_file(commit.sha[:12], claim, commit.message, reason, self.ledger.tx.person)
        elif rejects:
            files |= self._rejections_of_carried(commit, changes, reason)
        about: dict[str, str | list[str]] = {
            "Kind": commit.message.get("Kind"),
            "Entry": path,
            "Tend": commit.message.get("Tend"),
        }
        gone = [each.sha for each in later if files.get(self._moves.follow(each.sha, each.path), b"") is None]
        if commit.message.is_refiling and commit.replaces:
            # It is a move too, so what was done to the entry meanwhile still stands.
            about, gone = about | {"Entry": commit.replaces, "Replaces": path}, []
        if rejects and commit.outcome == CommitOutcome.TEND:
            about["Tended"] = commit.message.all("Tended")
        reverts = [commit.sha, *gone]
        reopens, closes = _reopened_by_reverting(commit, rejects=rejects), commit.message.get("Reopens")
        message = Message(_subject(commit), reason or f"A person took back commit {commit.short}, and gave no reason.")
        sha = self.ledger.commit_as_person(
            files, message, CommitOutcome.REVERT, **about, Reverts=reverts, Reopens=reopens, Closes=closes
        )
        self.timeline.reverted |= dict.fromkeys(reverts, sha)
        for restored in [each for each, by in self.timeline.reverted.items() if by == commit.sha]:
            del self.timeline.reverted[restored]
        if reopens:
            _reopen(self.ledger, reopens)
        if closes:
            _close(self.ledger, closes, path)
        return Reversal(commit, sha, later)

    def _inverse(self, commit: Commit, changes: Sequence[FileChange], path: str) -> Contents:
        inverse = [FileChange(change.path, change.after, change.before) for change in changes]
        if commit.message.is_refiling:
            return self.ledger.replay_move(inverse, path, commit.message.get("Replaces"))
        for change in inverse if commit.message.get("Tend") else ():
            now = self.ledger.entry(change.path)
            ends = now and now.active and not entry_in(change.path, change.after).active
            if now and ends and now.digest != entry_in(change.path, change.before).digest:
                raise ConflictError(f"{change.path} has been reworded since.", f"`soul log {change.path}` shows how.")
        return self.ledger.replay(inverse)

    def restore(self, sha: str) -> None:
        """Brings back a promotion that was taken back."""
        promotion = self.timeline.mended(history.commit(self.soul, sha))
        reversal, reason = history.commit(self.soul, self.timeline.reverted[sha]), "It was accepted after all."
        if len(reversal.parents) > 1:
            name = next(
                (each.id for each in self.ledger.proposals.values() if sha in each.message.all("Withholds")), ""
            )
            raise ConflictError(
                f"The merge {reversal.short} took {promotion.short} out of use, and a merge cannot be reverted.",
                f"`soul accept {name}` brings it back." if name else "`soul teach` adds the claim all the same.",
            )
        path, changes = self._moves.follow(sha, promotion.path), self._changes(reversal)
        own = [each for each in changes if each.path in (path, promotion.message.get("Replaces"))]
        if reversal.outcome or own == changes:
            self.revert(reversal, reason, rejects=False)
            return
        # Whatever else a person did in that commit stays.
        files = self.ledger.replay(FileChange(each.path, each.after, each.before) for each in own)
        message = Message(f"Restore: {promotion.subject}", reason)
        self.ledger.commit_as_person(files, message, CommitOutcome.REVERT, Entry=path, Restores=reversal.sha)
        del self.timeline.reverted[sha]

    def _rejections_of_carried(self, commit: Commit, changes: Sequence[FileChange], reason: str) -> Contents:
        """For the promotions that were squashed into the commit."""
        files: Contents = {}
        for step in self.timeline.handwork.carriers:
            if step.commit.sha == commit.sha and step.rewords and step.after.wording:
                files |= entry_rejection(changed_entry(step.path, changes), reason, self.ledger.tx.person)
        return files

    def clear_way(self, commit: Commit) -> list[Reversal]:
        """Takes back what builds on it. Those are only in the way: nobody has said that their claims are wrong."""
        self._require_revertible(commit)
        later = self.built_on(commit, transitively=True)
        return [
            self.revert(each, f"It builds on {commit.short}, which is taken back.", rejects=False) for each in later
        ]

    def built_on(self, commit: Commit, *, transitively: bool = False) -> list[Commit]:
        """The standing commits since this one that touch its files, newest first."""
        paths = {change.path for change in self._changes(commit)}
        since = set(self.soul.git.text("rev-list", f"{commit.sha}..{BRANCH}").split()) - self.timeline.reverted.keys()
        later = [each for each in self.timeline.commits if each.sha in since and each.parents]
        self._touched |= self._moves.touched([each for each in later if each.sha not in self._touched])
        found = []
        for each in reversed(later):
            is_change = each.outcome != CommitOutcome.REVERT and not each.is_move
            if is_change and not paths.isdisjoint(self._touched[each.sha]):
                found.append(each)
                # A supersession leads on to the entry that replaced it.
                if transitively and not paths.isdisjoint(each.replaces):
                    paths.add(each.path)
        return found[::-1]

    def _restore_verified(self, files: Contents, changes: Sequence[FileChange]) -> None:
        """Whoever accepted the wording that goes has not vouched for the wording that comes back."""
        for path, before in ((change.path, change.before) for change in changes if is_entry_path(change.path)):
            content, current = files.get(path), self.ledger.entry(path)
            if not (before and content and current) or content == before:
                continue
            old, new = (entry_in(path, side) for side in (before, content))
            if new.digest != current.digest:
                new = new.changed(verified=old.fields.get("verified") if new.digest == old.digest else None)
                files[path] = before if new == old else self.ledger.render(new, content)

    def _changes(self, commit: Commit) -> list[FileChange]:
        changes = history.file_changes(self.soul.git, [commit.sha])[commit.sha]
        own = (change for change in changes if not is_generated(change.path))
        return [replace(change, path=self._moves.follow(commit.sha, change.path)) for change in own]

    def _require_revertible(self, commit: Commit) -> None:
        if undone := self.timeline.reverted.get(commit.sha):
            raise ConflictError(
                f"{commit.short} has been reverted already.", f"`soul revert {undone[:8]}` brings it back."
            )
        if not self.soul.git.is_ancestor(commit.sha, BRANCH):
            raise ConflictError(
                f"{commit.short} is not part of the soul.", "Turn a proposal down with `soul reject ID`."
            )
        if len(commit.parents) != 1 or commit.is_move:
            what = "part of a sync" if commit.parents else "the soul's first commit"
            raise ConflictError(f"{commit.short} is {what}, which cannot be reverted.", "Pick another from `soul log`.")


def _subject(commit: Commit) -> str:
    label, _, rest = commit.subject.partition(": ")
    if label == "Revert" and rest:
        return f"Restore: {rest}"
    return f"Revert: {rest if label == 'Restore' else commit.subject}"


def _reopened_by_reverting(commit: Commit, *, rejects: bool) -> str:
    """The id of the proposal or note that waits again once this commit is taken back, if any."""
    message = commit.message
    if commit.outcome == CommitOutcome.REVERT:
        return message.get("Closes")
    # An acceptance that overruled a rejection gives way to that rejection.
    if message.get("Reverts"):
        return message.get("Decided-Note")
    if rejects and commit.outcome != CommitOutcome.REJECT:
        return ""
    return message.get("Proposal") or message.get("Decided-Note")


def _reopen(ledger: Ledger, name: str) -> None:
    if kept := ledger.soul.git.resolve(history.DECIDED + name):
        ledger.tx.move_ref(history.DECIDED + name, kept, None)
        ledger.tx.move_ref(history.PROPOSALS + name, None, kept)
    else:
        _write_verdict(ledger, Result(name, Action.HOLD, "A person's decision on it was undone."), undoing=True)


def _close(ledger: Ledger, name: str, path: str) -> None:
    """`path` is the entry that a note had been promoted to."""
    if proposal := ledger.proposals.get(name):
        ledger.decide(proposal)
    else:
        reason = "A person's decision on it was restored."
        _write_verdict(ledger, Result(name, Action.PROMOTE if path else Action.DROP, reason, path=path or None))


def _write_verdict(ledger: Ledger, result: Result, *, undoing: bool = False) -> None:
    """An undo gives the note back the receipt that it had before the decision, where that was kept."""
    # Notes and proposals stay on the machine that made them.
    with suppress(NotFoundError):
        note = find_note(ledger.soul.workspace, result.note)
        current = read_receipt(note) or {}
        if undoing and "earlier" in current:
            ledger.tx.write_receipt(note, current["earlier"])
        else:
            kept = {} if undoing else {"earlier": current or None}
            ledger.tx.write_receipt(
                note, receipt_for(note, "review" if undoing else ledger.tx.person.actor, [result]) | kept
            )
