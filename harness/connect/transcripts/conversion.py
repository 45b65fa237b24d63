"""Appending what is new in a host's transcript to an instance's own.

How far each file has been read is kept in the instance's record, under `converted`.
"""

import hashlib
import json
import os
from dataclasses import dataclass
from typing import BinaryIO

from harness.base import clock, notices
from harness.base.files import MIB, append_line
from harness.base.locks import locked
from harness.base.text import fold
from harness.connect.sessions import table, transcripts_of
from harness.connect.transcripts.records import Record
from harness.connect.transcripts.source import CONVERTERS, Source, read_lines, recognise
from harness.connect.transcripts.standing_orders import standing_orders
from harness.instance.capture import capture
from harness.instance.instance import Instance
from harness.instance.notes import read_notes
from harness.instance.transcript import MEMORY_TOOLS, Transcript

MOST_NOTES = 500

# Of the host's file, between two saves of the position.
_STRETCH = 8 * MIB
_OPEN_CALLS = 200


@dataclass
class Reading:
    messages: int = 0
    notes: int = 0
    unreadable_lines: int = 0


def catch_up(instance: Instance) -> None:
    """Reads on in the transcripts of all the instance's sessions."""
    for source in filter(None, map(recognise, transcripts_of(instance))):
        convert(source, instance)


def convert(source: Source, instance: Instance) -> Reading:
    with locked(instance.path / ".converting.lock", f"The instance {instance.id}"), open(source.path, "rb") as file:
        return _Conversion(source, Instance(instance.workspace, instance.id), file).run()


class _Conversion:
    def __init__(self, source: Source, instance: Instance, file: BinaryIO) -> None:
        self._source, self._instance, self._file = source, instance, file
        self._reading = Reading()
        self._noted = {fold(note.text) for note in read_notes(instance)}
        self._size = Transcript(instance.transcript_path).size
        self._lines: list[str] = []
        self._orders: list[tuple[str, int, str]] = []
        saved = table(instance, "converted").get(source.fingerprint, {})
        # A file that no longer ends as it did has been rewritten, and is read again.
        is_same = isinstance(saved.get("offset"), int) and saved.get("ending") == self._ending(saved["offset"])
        self._saved_at: int = saved["offset"] if is_same else 0
        # The names of the calls that have no result yet, by id.
        self._calls: dict[str, str] = saved.get("calls", {}) if is_same else {}

    def run(self) -> Reading:
        converter, offset = CONVERTERS[self._source.session.host], self._saved_at
        for line, offset in read_lines(self._file, self._saved_at):
            self._reading.unreadable_lines += line is None
            for record in converter(line) if line else ():
                self._add(record, str(line and line.get("timestamp"))[:40])
            if offset - self._saved_at >= _STRETCH:
                self._save(offset)
        if offset > self._saved_at:
            self._save(offset)
        return self._reading

    def _add(self, record: Record, time: str) -> None:
        if record["role"] == "user" and self._source.delegated:
            return
        for call in record.get("calls", ()):
            self._calls[call["id"]] = call["name"]
            if len(self._calls) > _OPEN_CALLS:
                del self._calls[next(iter(self._calls))]
        if record["role"] == "tool":
            record["name"] = self._calls.pop(record["call_id"], "")
            record["failed"] &= record["name"] not in MEMORY_TOOLS
        at = clock.stamp(clock.parse_time(time))
        self._lines.append(json.dumps({"at": at, **record}))
        self._size += len(self._lines[-1]) + 1
        self._reading.messages += 1
        for order in standing_orders(record["text"]) if record["role"] == "user" else ():
            self._note(order, at[:10])

    def _note(self, order: str, date: str) -> None:
        text = order[0].upper() + order[1:]
        if fold(text) in self._noted:
            return
        if self._reading.notes >= MOST_NOTES:
            notices.warn(f"{self._source.path} has over {MOST_NOTES} standing instructions. The rest make no notes.")
            return
        self._noted.add(fold(text))
        self._orders.append((text, self._size, date))
        self._reading.notes += 1

    def _save(self, offset: int) -> None:
        """The position goes last: after a crash a stretch is read twice, and none is lost."""
        if self._lines:
            append_line(self._instance.transcript_path, "\n".join(self._lines))
        for text, place, date in self._orders:
            capture(self._instance, text, origin="transcript", durable=False, transcript_offset=place, date=date)
        position = {"offset": offset, "ending": self._ending(offset), "calls": self._calls}
        converted = table(self._instance, "converted") | {self._source.fingerprint: position}
        self._instance.update(converted=converted, always_read=True)
        self._lines, self._orders, self._saved_at = [], [], offset

    def _ending(self, offset: int) -> str:
        start = max(0, offset - 1024)
        return hashlib.sha256(os.pread(self._file.fileno(), max(0, offset - start), start)).hexdigest()[:16]
