"""What became of each note. A receipt is a file beside the note, whose own text no harvest touches."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import timedelta
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

from harness.base import clock
from harness.base.errors import UnreadableError
from harness.base.files import read_json_or_nothing, write_json
from harness.instance.instance import Instance
from harness.instance.notes import Note, note_files, read_note, read_notes
from harness.instance.roster import remembered

# The judge in the receipt of a fragment that has been read again as part of a whole note.
REREAD = "reread"

# A held note that nothing has confirmed for this long leaves the inbox.
LAPSE_DAYS = 30

# note, digest, note_changed, status, judge, at, and verdicts: [{outcome, kind, reason, path, commit, proposed, ...}]
Receipt = dict[str, Any]


class NoteStatus(StrEnum):
    PENDING = "pending"
    DONE = "done"
    HELD = "held"


_JUDGED = (NoteStatus.DONE, NoteStatus.HELD)
_HELD_FOLDER = f"verdicts/{NoteStatus.HELD}"


class Tally(NamedTuple):
    notes: int
    # The names of the files.
    pending: list[str]


class Held(NamedTuple):
    instance: Instance
    file_name: str
    has_lapsed: bool
    is_sighting: bool

    def read(self) -> Iterator[tuple[Note, Receipt]]:
        """Nothing, if it has changed meanwhile."""
        return _read_held(self.instance, [self.file_name])


def read_receipt(note: Note) -> Receipt | None:
    """None where the note is pending."""
    for status in _JUDGED:
        receipt = read_json_or_nothing(_path(note.instance, status, note.path.name))
        if receipt.get("digest") == note.digest and isinstance(receipt.get("verdicts"), list):
            return receipt | {"status": status}
    return None


def status_of(note: Note) -> NoteStatus:
    receipt = read_receipt(note)
    return NoteStatus(receipt["status"]) if receipt else NoteStatus.PENDING


def was_dropped(receipt: Receipt | None) -> bool:
    """By a judge. What a person dropped is not to be brought up again."""
    if not receipt or str(receipt.get("judge")).startswith("human:"):
        return False
    return all(verdict.get("outcome") == "drop" for verdict in receipt["verdicts"])


def write_receipt(instance: Instance, file_name: str, receipt: Receipt | None) -> None:
    """None makes the note pending again. Not synced: a lost receipt is rebuilt from the commit's trailers."""
    if receipt:
        write_json(_path(instance, receipt["status"], file_name), receipt, durable=False)
        _date(_path(instance, receipt["status"], file_name), receipt.get("note_changed", 0))
    for status in _JUDGED:
        if not receipt or status != receipt["status"]:
            _path(instance, status, file_name).unlink(missing_ok=True)


def pending_files(instance: Instance) -> list[str]:
    """A note that is as its receipt remembers it is not opened, which is what makes an idle harvest free."""
    return _pending(instance, note_files(instance))


def tallies(instances: Sequence[Instance]) -> list[Tally]:
    """For each instance. This is the quick way to ask many."""
    return [Tally(*each) for each in remembered("notes", instances, _tally)]


def held_files(instances: Sequence[Instance]) -> Iterator[Held]:
    for instance, found in zip(instances, remembered("held", instances, _held), strict=True):
        for name, since, is_sighting in found:
            yield Held(instance, name, _is_long_ago(since), is_sighting)


def _tally(instance: Instance) -> tuple[tuple[int, list[str]], list[str] | None]:
    """Each note is watched, since an edit in place leaves its folder as it was."""
    files = note_files(instance)
    pending = _pending(instance, files)
    if pending or not (files or os.access(instance.notes_dir, os.R_OK)):
        return (len(files), pending), None
    receipts = (folder for status in _JUDGED if (instance.path / (folder := f"verdicts/{status}")).exists())
    return (len(files), []), ["notes", *receipts, *(f"notes/{file.name}" for file in files)]


def _held(instance: Instance) -> tuple[list[tuple[str, float | None, bool]], list[str]]:
    names = _held_names(instance)
    found = [(note.path.name, _held_since(its), "remedy" in its) for note, its in _read_held(instance, names)]
    return found, [_HELD_FOLDER, *(each for name in names for each in (f"notes/{name}", f"{_HELD_FOLDER}/{name}.json"))]


def _pending(instance: Instance, files: list[os.DirEntry[str]]) -> list[str]:
    judged = {item.name: item for status in _JUDGED for item in _list(instance, status)} if files else {}
    return [item.name for item in files if not _is_settled(instance, item, judged.get(f"{item.name}.json"))]


def has_lapsed(receipt: Receipt) -> bool:
    return _is_long_ago(_held_since(receipt))


def _held_since(receipt: Receipt) -> float | None:
    """Counted from the verdict, or from a later note that agreed and was held too. The note's own date may be old."""
    times = [time for key in ("at", "confirmed") if (time := clock.parse_time(str(receipt.get(key))))]
    return max(times).timestamp() if times else None


def _is_long_ago(since: float | None) -> bool:
    return since is not None and clock.now().timestamp() - since >= timedelta(days=LAPSE_DAYS).total_seconds()


def held_notes(
    instance: Instance, *, sightings: bool = False, lapsed: bool | None = None
) -> Iterator[tuple[Note, Receipt]]:
    """Those held for a person, or with `sightings` the remedies that wait only to be seen again.

    `lapsed` keeps to those that have left the inbox, or to those that have not.
    """
    for note, receipt in _read_held(instance, _held_names(instance)):
        if ("remedy" in receipt) == sightings and lapsed in (None, has_lapsed(receipt)):
            yield note, receipt


def _held_names(instance: Instance) -> list[str]:
    return sorted(file.name.removesuffix(".json") for file in _list(instance, NoteStatus.HELD))


def _read_held(instance: Instance, names: list[str]) -> Iterator[tuple[Note, Receipt]]:
    for note in read_notes(instance, names):
        if (receipt := read_receipt(note)) and receipt["status"] == NoteStatus.HELD:
            yield note, receipt


def _is_settled(instance: Instance, note_file: os.DirEntry[str], receipt_file: os.DirEntry[str] | None) -> bool:
    if receipt_file is None:
        return False
    try:
        receipt = receipt_file.stat()
        if receipt.st_size and note_file.stat(follow_symlinks=False).st_ctime_ns == receipt.st_mtime_ns:
            return True
        note = read_note(instance, note_file.name)
    except (FileNotFoundError, UnreadableError):
        return False
    if read_receipt(note) is None:
        return False
    _date(Path(receipt_file), note.changed)  # It was only touched or copied.
    return True


def _date(receipt: Path, note_changed: int) -> None:
    """A receipt's own time is set to its note's, so that one listing shows whether the note has changed since."""
    with suppress(OSError):
        os.utime(receipt, ns=(note_changed, note_changed))


def _path(instance: Instance, status: str, file_name: str) -> Path:
    return instance.path / "verdicts" / status / f"{file_name}.json"


def _list(instance: Instance, status: str) -> list[os.DirEntry[str]]:
    try:
        return [item for item in os.scandir(f"{instance.path}/verdicts/{status}") if item.name.endswith(".json")]
    except OSError:
        return []
