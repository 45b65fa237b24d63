"""What there is to harvest. An idle harvest ends here, so this stays light."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

from harness.base import clock
from harness.base.errors import NewerFormatError, NotFoundError, UnreadableError
from harness.harvester.report import Result, receipt_for
from harness.instance.capture import Origin
from harness.instance.failure_log import transcript_sizes
from harness.instance.instance import Instance, InstanceKind
from harness.instance.notes import Note, instances_of, read_note, read_notes
from harness.instance.packed import unpack
from harness.instance.receipts import (
    REREAD,
    NoteStatus,
    Receipt,
    held_notes,
    read_receipt,
    tallies,
    was_dropped,
    write_receipt,
)
from harness.instance.roster import with_records
from harness.soul import history
from harness.soul.message import CommitOutcome
from harness.soul.soul import Soul


@dataclass
class Backlog:
    notes: list[Note] = field(default_factory=list)
    # The receipt that each had when it was taken up. If that changes, another harvest has judged it.
    receipts: dict[str, Receipt | None] = field(default_factory=dict)
    unreadable: list[str] = field(default_factory=list)
    # Instances that captured nothing, and whose transcripts no judge has read.
    silent: list[Instance] = field(default_factory=list)
    # Instances whose transcripts have grown since they were searched for remedies.
    unmined: list[Instance] = field(default_factory=list)
    settled: set[str] = field(default_factory=set)
    # Notes whose commits a person took out of history.
    returning: set[str] = field(default_factory=set)

    def add(self, note: Note, receipt: Receipt | None = None) -> None:
        if note.id not in self.receipts:
            self.notes.append(note)
            self.receipts[note.id] = receipt

    def is_still_ours(self, note: Note) -> bool:
        return read_receipt(note) == self.receipts[note.id]

    def is_open(self, note: Note) -> bool:
        """False once another harvest, or another note's confirmation, has settled it."""
        if not self.is_still_ours(note):
            self.settled.add(note.id)
        return note.id not in self.settled


def find_backlog(
    soul: Soul, instances: Sequence[Instance] | None, *, reads_transcripts: bool = False, rejudge: bool = False
) -> Backlog:
    backlog = Backlog()
    chosen = Instance.all(soul.workspace) if instances is None else list(instances)
    if reads_transcripts and instances is None:
        with_records(chosen)
    looks = zip(chosen, tallies(chosen), transcript_sizes(chosen), strict=True)
    for instance, (notes, names), (size, has_grown) in looks:
        may_be_unread = reads_transcripts and size > 0
        try:
            if not (names or may_be_unread or has_grown) or instance.soul != soul.name:
                continue
        except (UnreadableError, NewerFormatError) as error:
            backlog.unreadable.append(str(error))
            continue
        if may_be_unread and _is_unread(instance, size, notes):
            backlog.silent.append(instance)
        if has_grown and (instance.kind == InstanceKind.CHAT or not instance.is_live):
            with suppress(OSError):  # The search names the fault.
                unpack(instance.path)
            backlog.unmined.append(instance)
        for name in names:
            try:
                backlog.add(read_note(instance, name))
            except FileNotFoundError:
                continue
            except UnreadableError as error:
                backlog.unreadable.append(str(error))
    if rejudge:
        add_judged_before(backlog, soul, instances, dropped=True)
    return backlog


class LostNotes:
    """Notes that passed, and of which history no longer has a trace, as after `git reset --hard`."""

    def __init__(self, soul: Soul, timeline: history.Timeline | None = None) -> None:
        self._soul, self._timeline = soul, timeline

    def holds(self, note: Note, receipt: Receipt | None) -> bool:
        passed = passed_verdicts(receipt)
        return bool(passed) and note.id not in self._traced and not any(self._lives(note, each) for each in passed)

    @cached_property
    def _traced(self) -> set[str]:
        timeline = self._timeline or history.Timeline(self._soul)
        commits = [*timeline.commits, *history.ref_commits(self._soul, history.PROPOSALS).values()]
        return {
            *(note for commit in commits for note in commit.message.all("Note")),
            *(note for commit in timeline.standing() for note in commit.message.all("Rejected-Note")),
            *(note for step in timeline.handwork.carriers for note in step.after.notes),
        }

    def _lives(self, note: Note, verdict: dict[str, Any]) -> bool:
        """A squash may have kept the change, and lost the note's name."""
        try:
            entry = self._soul.entry(verdict.get("path") or "")
        except (NotFoundError, UnreadableError):
            return False
        if verdict["outcome"] == CommitOutcome.RETIRE:
            return not entry.active
        return note.id in entry.source_notes or not (verdict.get("commit") or verdict.get("proposal"))


def passed_verdicts(receipt: Receipt | None) -> list[dict[str, Any]]:
    return [each for each in (receipt or {}).get("verdicts", []) if each.get("outcome") in history.HARVEST_OUTCOMES]


def add_judged_before(
    backlog: Backlog, soul: Soul, instances: Sequence[Instance] | None, *, dropped: bool, held_by: str = ""
) -> None:
    """Held notes, and with `dropped` the dropped and the lost. A person's own verdict is not judged again."""
    lost = LostNotes(soul)
    for instance in instances_of(soul.workspace, soul.name, instances):
        judged = ((note, read_receipt(note)) for note in read_notes(instance)) if dropped else held_notes(instance)
        for note, receipt in judged:
            if dropped and lost.holds(note, receipt):
                backlog.add(note, receipt)
                backlog.returning.add(note.id)
            elif receipt and (receipt["status"] == NoteStatus.HELD or was_dropped(receipt)):
                judge = str(receipt.get("judge"))
                if not judge.startswith(("human:", REREAD)) and held_by in ("", judge):
                    backlog.add(note, receipt)


def restore_receipts(soul: Soul, backlog: Backlog, *, dry_run: bool) -> None:
    """Takes out the pending notes that the soul's trailers show to have been committed already."""
    pending = {note.id: note for note in backlog.notes if backlog.receipts[note.id] is None}
    if not pending:
        return
    earliest = min(map(_earliest_time, pending.values()))
    since = f"--since=@{max(int(earliest.timestamp() - timedelta(days=1).total_seconds()), 10**9)} +0000"
    waiting = history.ref_commits(soul, history.PROPOSALS)
    found: dict[str, list[tuple[str, Result]]] = {}
    for name, commit in [*(("", commit) for commit in history.commits(soul, since)), *waiting.items()]:
        message = commit.message
        for note in filter(None, map(pending.get, message.all("Note"))):
            if note.digest in message.all("Digest") and commit.outcome in history.HARVEST_OUTCOMES:
                result = Result(note.id, commit.outcome, message.reason, message.get("Kind"), commit.path)
                result = replace(result, proposed=True, proposal=name) if name else replace(result, commit=commit.sha)
                found.setdefault(note.id, []).append((message.get("Judge"), result))
    for note_id, judged in found.items() if not dry_run else ():
        note = pending[note_id]
        if read_receipt(note) is None:
            receipt = receipt_for(note, judged[0][0], [result for _, result in judged])
            write_receipt(note.instance, note.path.name, receipt)
    backlog.notes = [note for note in backlog.notes if note.id not in found]


def _earliest_time(note: Note) -> datetime:
    """A file that was dropped in by hand may be as old as its instance, whatever its own date says."""
    created = clock.parse_time(str(note.instance.record.get("created"))) if note.origin == Origin.HAND else None
    return min(note.captured, created or note.captured)


def _is_unread(instance: Instance, size: int, notes: int) -> bool:
    """`transcript_read` is how many bytes a judge has read; `always_read` marks a transcript that is all there is."""
    record = instance.record
    is_read = int(record.get("transcript_read") or 0) >= size
    if is_read or instance.kind == InstanceKind.CHAT:
        return False
    return bool(record.get("always_read") or not notes) and not instance.is_live
