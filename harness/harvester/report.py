"""What a harvest did."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from harness.base import clock
from harness.base.files import read_json_or_nothing, write_json
from harness.instance.notes import Note
from harness.instance.receipts import NoteStatus, Receipt
from harness.judges.actions import Action
from harness.providers.messages import Usage
from harness.soul.soul import Soul

_NOT_IN_RECEIPT = ("note", "instance", "text", "claim", "seen_once")


@dataclass(frozen=True)
class Result:
    """One verdict, as it was carried out."""

    note: str
    outcome: str
    reason: str
    kind: str | None = None
    path: str | None = None
    commit: str | None = None
    proposed: bool = False
    proposal: str | None = None
    instance: str = ""
    # The note, with secrets removed, and what it became.
    text: str = ""
    title: str = ""
    claim: str = ""
    # Held, but only until it is seen again: a remedy's first sighting waits for no person.
    seen_once: bool = False


def receipt_for(note: Note, judge: str, results: Sequence[Result]) -> Receipt:
    own = [vars(result) for result in results if result.note == note.id]
    return {
        "note": note.id,
        "digest": note.digest,
        "note_changed": note.changed,
        "status": NoteStatus.HELD if any(result["outcome"] == Action.HOLD for result in own) else NoteStatus.DONE,
        "judge": judge,
        "at": clock.stamp(),
        "verdicts": [{key: value for key, value in result.items() if key not in _NOT_IN_RECEIPT} for result in own],
    }


@dataclass
class Report:
    soul: str
    judge: str
    dry_run: bool = False
    verdicts: list[Result] = field(default_factory=list)
    # Notes that this harvest took up and left for the next.
    pending: int = 0
    usage: Usage = field(default_factory=Usage)
    errors: list[str] = field(default_factory=list)
    # True where an error was a fault, and not merely work put off, as at the token cap.
    failed: bool = False

    def fail(self, error: object, *, fault: bool = True) -> None:
        self.failed |= fault
        if (text := str(error).replace("\n", " ")) not in self.errors:
            self.errors.append(text)

    @property
    def tokens(self) -> int:
        return tokens_of(self.usage)

    @property
    def is_idle(self) -> bool:
        return not (self.verdicts or self.pending or self.errors or self.usage.requests)

    @property
    def exit_code(self) -> int:
        if not self.errors and not self.pending:
            return 0
        return 1 if self.failed and not self.verdicts else 3

    def as_dict(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if key != "failed"}


def tokens_of(usage: Usage) -> int:
    return usage.input_tokens + usage.output_tokens


def has_room(token_room: int | None, spent: int, each: float, in_flight: int) -> bool:
    """Whether the cap allows one more request, where one is expected to cost `each`."""
    return token_room is None or (token_room > 0 and spent + each * (in_flight + 1) <= token_room)


def save_last_harvest(soul: Soul, report: Report) -> None:
    """For `soul status`: cron throws output away, so a failure has to show somewhere."""
    summary = {"at": clock.stamp(), "judge": report.judge, "verdicts": len(report.verdicts), "pending": report.pending}
    # A full disk has been reported by whatever it stopped.
    with suppress(OSError):
        write_json(_path(soul), summary | {"errors": report.errors, "exit_code": report.exit_code}, durable=False)


def last_harvest(soul: Soul) -> dict[str, Any] | None:
    return read_json_or_nothing(_path(soul)) or None


def _path(soul: Soul) -> Path:
    return soul.workspace.cache_dir / "last-harvest" / f"{soul.name}.json"


def combined(reports: Sequence[Report]) -> Report:
    """Several souls' harvests as one."""
    return Report(
        ", ".join(dict.fromkeys(report.soul for report in reports)),
        ", ".join(dict.fromkeys(report.judge for report in reports)),
        any(report.dry_run for report in reports),
        [result for report in reports for result in report.verdicts],
        sum(report.pending for report in reports),
        sum((report.usage for report in reports), Usage()),
        [error for report in reports for error in report.errors],
        any(report.failed for report in reports),
    )
