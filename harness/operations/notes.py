"""Paging through a soul's notes. Only as many are read as the caller takes."""

from collections.abc import Iterator
from itertools import islice

from harness.instance.notes import Note, instances_of, note_files, read_notes
from harness.instance.receipts import Receipt, held_notes, read_receipt
from harness.judges.actions import Action
from harness.review.note_outcomes import NoteOutcome, outcomes_of
from harness.soul.history import Timeline
from harness.soul.soul import Soul

__all__ = ["NoteOutcome", "newest_notes"]

# Notes whose outcomes are looked up in one reading of history.
_BATCH = 100
_COMMITTED = {
    NoteOutcome.PROMOTED: Action.PROMOTE,
    NoteOutcome.MERGED: Action.MERGE,
    NoteOutcome.SUPERSEDED: Action.SUPERSEDE,
    NoteOutcome.RETIRED: Action.RETIRE,
}


def newest_notes(soul: Soul, words: str, outcome: NoteOutcome | None, *, lapsed: bool = False) -> Iterator[Note]:
    """Those with all the words, in any case. With `lapsed`, only the held notes that have left the inbox."""
    files = [
        (name, instance)
        for instance in instances_of(soul.workspace, soul.name)
        for name in (
            (note.path.name for note, _ in held_notes(instance, lapsed=True))
            if lapsed
            else (file.name for file in note_files(instance))
        )
    ]
    files.sort(key=lambda file: file[0], reverse=True)  # A captured note's name starts with its time.
    wanted = words.casefold().split()
    notes = (note for name, instance in files for note in read_notes(instance, [name]))
    notes = (note for note in notes if all(word in note.text.casefold() for word in wanted))
    return _with_outcome(soul, notes, outcome) if outcome else notes


def _with_outcome(soul: Soul, notes: Iterator[Note], outcome: NoteOutcome) -> Iterator[Note]:
    standing = {commit.sha for commit in Timeline(soul).promotions()}

    def may_fit(receipt: Receipt) -> bool:
        """Where all its commits stand, the receipt is the whole story, and the note's history need not be read."""
        return not receipt["verdicts"] or any(
            each.get("commit") not in standing or each.get("outcome") == _COMMITTED.get(outcome)
            for each in receipt["verdicts"]
        )

    judged = ((note, read_receipt(note) or {"verdicts": []}) for note in notes)
    likely = (each for each in judged if may_fit(each[1]))
    while batch := list(islice(likely, _BATCH)):
        yield from (note for (note, _), its in zip(batch, outcomes_of(batch), strict=True) if outcome in its)
