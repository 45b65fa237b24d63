"""Turning changes into proposals, under the lock: the most urgent first, and no more than the inbox has room for."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from harness.base.errors import ConflictError, UnreadableError
from harness.base.files import read_text
from harness.base.secrets import redact
from harness.curate.tending import gate
from harness.curate.tending.change import Change, TendAction, version_of
from harness.curate.tending.drafts import Draft, draft
from harness.curate.tending.report import Proposed, Refused, Tending, Withdrawn
from harness.formats.links import relinked, resolve, targets
from harness.soul.history import PROPOSALS, Timeline, ref_commits
from harness.soul.message import CANNOT_TELL, CommitOutcome, Message
from harness.soul.proposals import Proposal, proposals
from harness.soul.soul import Soul
from harness.store.ledger import Ledger, open_ledger
from harness.store.tending_inputs import inputs

_LABELS = {
    TendAction.SETTLE: "Settle",
    TendAction.MERGE: "Merge",
    TendAction.WIDEN: "Widen",
    TendAction.SKILL: "Make skill",
    TendAction.MOVE: "Move",
    TendAction.RETIRE: "Retire",
    TendAction.ENFORCE: "Enforce",
}
# An entry that a change rests on, and leaves as it is.
_CONCERNS = "Concerns"


class Inbox:
    """What a person has been asked already."""

    def __init__(self, waiting: Mapping[str, Proposal], timeline: Timeline, report: Tending, limit: int) -> None:
        self._limit = limit
        self._turned_down = timeline.turned_down()
        self._asked: set[str] = set()
        self._busy: set[str] = set()
        self.tendings = 0
        # A dry run leaves them where they are.
        withdrawn = {each.id for each in report.withdrawn if report.dry_run}
        for proposal in (each for each in waiting.values() if each.id not in withdrawn):
            message = proposal.message
            self._busy.update([proposal.path, *message.all("Replaces"), *message.all(_CONCERNS)])
            self._asked.update(message.all("Tended"))
            self.tendings += message.outcome == CommitOutcome.TEND

    @classmethod
    def of(cls, soul: Soul, report: Tending, limit: int) -> "Inbox":
        return cls(proposals(soul), Timeline(soul), report, limit)

    @property
    def is_full(self) -> bool:
        return 0 < self._limit <= self.tendings

    def knows(self, change: Change) -> bool:
        is_open = change.key in self._asked and self._busy.issuperset(change.paths)
        return is_open or not self._turned_down.isdisjoint(change.keys)

    def blocks(self, change: Change) -> bool:
        return not self._busy.isdisjoint(change.paths)

    def add(self, change: Change) -> None:
        self._busy.update(change.paths)
        self._asked.update(change.keys)
        self.tendings += 1

    def offer(self, change: Change) -> None:
        """Adds it, if it would be proposed."""
        if not (self.knows(change) or self.blocks(change)):
            self.add(change)


def withdraw_unfit(soul: Soul, report: Tending) -> None:
    """What could no longer be accepted makes way. Unlike a rejection, this bars no later proposal."""
    if not any(each.outcome == CommitOutcome.TEND for each in ref_commits(soul, PROPOSALS).values()):
        return
    withdrawn = []
    with open_ledger(soul, dry_run=report.dry_run) as ledger, soul.git.objects() as objects:
        for proposal in [each for each in ledger.proposals.values() if each.message.outcome == CommitOutcome.TEND]:
            try:
                inputs(ledger, objects, proposal)
            except (ConflictError, UnreadableError) as error:
                ledger.decide(proposal)
                withdrawn.append(Withdrawn(proposal.id, redact(proposal.message.subject), error.message))
    report.withdrawn += withdrawn


def propose(soul: Soul, changes: Iterable[Change], report: Tending, limit: int) -> None:
    inbox = Inbox.of(soul, report, limit)
    report.waiting = inbox.tendings
    new = [change for change in changes if not inbox.knows(change)]
    new.sort(key=lambda change: change.action != TendAction.SETTLE)
    new = [change for change in new if _has_place(change, inbox, report)]
    if not new:
        return
    made, referrers = [], _referrers(soul)
    with open_ledger(soul, dry_run=report.dry_run) as ledger:
        # Another tend, or a person, may have been quicker.
        inbox, writer = Inbox(ledger.proposals, ledger.timeline, report, limit), _Writer(ledger, referrers)
        for change in new:
            if inbox.knows(change) or not _has_place(change, inbox, report):
                continue
            try:
                change = writer.current(change)
                if problems := gate.problems(soul, change):
                    report.refused.append(Refused(change.action, change.paths, problems))
                else:
                    made.append(writer.propose(change))
                    inbox.add(change)
            except (ConflictError, UnreadableError) as error:
                report.fail(error, fault=False)
    report.proposals += made


def _has_place(change: Change, inbox: Inbox, report: Tending) -> bool:
    """Where it has none, the report says why."""
    if inbox.blocks(change):
        report.blocked += 1
    elif inbox.is_full:
        report.left[change.action] += 1
    return not (inbox.blocks(change) or inbox.is_full)


def _referrers(soul: Soul) -> dict[str, list[str]]:
    """By path, the entries that link to it."""
    found = defaultdict(list)
    for path, item in soul.entry_files():
        with suppress(FileNotFoundError, UnreadableError):
            for target in targets(text) if "](" in (text := read_text(Path(item.path))) else ():
                found[resolve(path, target)].append(path)
    return found


class _Writer:
    def __init__(self, ledger: Ledger, referrers: Mapping[str, Sequence[str]]) -> None:
        self._ledger = ledger
        self._referrers = referrers

    @cached_property
    def _heirs(self) -> dict[str, str]:
        return self._ledger.timeline.heirs()

    def current(self, change: Change) -> Change:
        """With its entries as they are committed now. Raises ConflictError where one no longer says the same."""
        entries = []
        for seen in change.entries:
            self._ledger.tx.require_clean(seen.path)
            entry = self._ledger.entry(seen.path)
            if entry is None or version_of(entry) != version_of(seen):
                raise ConflictError(f"{seen.path} changed while it was being tended.", "Tend again.")
            entries.append(entry)
        return replace(change, entries=tuple(entries))

    def propose(self, change: Change) -> Proposed:
        ledger = self._ledger
        made = draft(ledger, change, f"tender/{'-'.join(change.judge.split()) or 'code'}", self._heirs)
        # A moved entry keeps the layout and comments of its file.
        layout = ledger.tx.read_bytes(change.kept.path) if change.action == TendAction.MOVE else None
        files = {path: ledger.render(entry, layout) if entry else None for path, entry in made.entries.items()}
        for path in sorted({each for old in made.moves for each in self._referrers.get(old, ())} - files.keys()):
            entry = ledger.entry(path)
            if entry and entry.active and (mended := relinked(entry, made.moves)) != entry:
                files[path] = ledger.render(mended)
        message, subject = _message(change, made), made.subject
        proposal = ledger.propose(files, message)
        name = None if ledger.tx.dry_run else proposal.id
        outcome = (subject.path, subject.claim, message.default_choice)
        return Proposed(name, change.action, subject.title, message.reason, change.paths, *outcome)


def _message(change: Change, made: Draft) -> Message:
    subject = made.subject
    going = [entry for entry in change.entries if entry.path in made.entries and entry.path != subject.path]
    waits, reason = "tending only proposes", change.reason
    if change.action == TendAction.ENFORCE:
        waits = "it is advice: accept it once you have acted on it, or reject it"
    elif change.is_unsure and change.passage:
        waits = f"{CANNOT_TELL}: accept it if {change.keep} is, or reject it to be asked again"
    elif change.is_unsure:
        waits = f"{CANNOT_TELL}, so choose the entry to keep"
    if change.vouched:
        reason += " The judge vouches for some sentences as said in other words, which code cannot confirm."
    if change.action == TendAction.WIDEN and subject.pinned:
        reason += " It stays pinned, and so would be in the prompt of every project."
    if change.action in (TendAction.SETTLE, TendAction.RETIRE):
        reason += "".join(f" A person has pinned {entry.path}." for entry in change.entries if entry.pinned)
    replaced = change.passage or (going[0].claim if going and change.action == TendAction.SETTLE else "")
    return Message(f"{_LABELS[change.action]}: {subject.title}", reason, replaced=replaced).adding(
        Judge=change.judge or "code",
        Outcome=CommitOutcome.TEND,
        Tend=change.action,
        Kind=subject.kind,
        Entry=subject.path,
        Replaces=[entry.path for entry in going],
        Concerns=[path for path in change.paths if path not in made.entries],
        Choose=change.paths if change.is_unsure and not change.passage else [],
        Tended=change.keys,
        Waits=waits,
    )
