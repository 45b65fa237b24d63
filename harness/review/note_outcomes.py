"""What became of each note, in the words that a person filters by. It agrees with `soul why`."""

from collections.abc import Sequence
from enum import StrEnum, auto

from harness.instance.notes import Note
from harness.instance.receipts import Receipt
from harness.judges.actions import Action
from harness.soul.soul import Soul


class NoteOutcome(StrEnum):
    PENDING = auto()
    HELD = auto()
    DROPPED = auto()
    PROMOTED = auto()
    MERGED = auto()
    SUPERSEDED = auto()  # It superseded an entry.
    RETIRED = auto()  # It retired one.
    PROPOSED = auto()
    REJECTED = auto()
    REVERTED = auto()
    SENT = auto()
    GONE = auto()


_JUDGED: dict[str, NoteOutcome] = {
    Action.HOLD: NoteOutcome.HELD,
    Action.DROP: NoteOutcome.DROPPED,
    Action.PROMOTE: NoteOutcome.PROMOTED,
    Action.MERGE: NoteOutcome.MERGED,
    Action.SUPERSEDE: NoteOutcome.SUPERSEDED,
    Action.RETIRE: NoteOutcome.RETIRED,
    "sent": NoteOutcome.SENT,
}
_NEVER_COMMITTED = (NoteOutcome.PENDING, NoteOutcome.HELD, NoteOutcome.DROPPED)
_LATER = (NoteOutcome.PROPOSED, NoteOutcome.REJECTED, NoteOutcome.REVERTED, NoteOutcome.GONE)


def outcomes_of(judged: Sequence[tuple[Note, Receipt]]) -> list[list[NoteOutcome]]:
    """Of one soul's notes. One with several claims may have several. History is read only where it has a say."""
    found = {note.id: _as_judged(receipt) for note, receipt in judged}
    unsure = [
        (note, receipt)
        for note, receipt in judged
        if str(receipt.get("judge")).startswith("human:") or not set(found[note.id]).issubset(_NEVER_COMMITTED)
    ]
    if unsure and (first := unsure[0][0].instance).soul in first.workspace.soul_names():
        from harness.review.explanation import statuses

        for name, status in statuses(Soul(first.workspace, first.soul), unsure).items():
            if status.value in _LATER:
                parts = [] if len(found[name]) == 1 else [each for each in found[name] if each in _NEVER_COMMITTED]
                found[name] = [NoteOutcome(status), *parts]
    return [found[note.id] for note, _ in judged]


def _as_judged(receipt: Receipt) -> list[NoteOutcome]:
    outcomes = (_JUDGED.get(str(each.get("outcome")), NoteOutcome.DROPPED) for each in receipt["verdicts"])
    return list(dict.fromkeys(outcomes)) or [NoteOutcome.DROPPED if receipt.get("judge") else NoteOutcome.PENDING]
