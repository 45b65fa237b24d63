"""An instance's own copy of a host's transcript, to which what is new there is appended.

How far each file has been read is kept in the instance's record, under `converted`.
"""

import hashlib
import json
import os
from dataclasses import dataclass, field
from typing import BinaryIO

from harness.base import clock
from harness.base.files import MIB, append_line
from harness.base.locks import locked
from harness.base.text import count
from harness.instance.instance import Instance
from harness.instance.packed import unpack
from harness.instance.transcript import MEMORY_TOOLS, Transcript
from harness.instance.wishes import Heard, note_wishes
from harness.intake.sessions import table, transcripts_of
from harness.intake.transcripts import opencode
from harness.intake.transcripts.host_files import (
    CONVERTERS,
    Source,
    line_number,
    read_lines,
    recognise,
    stored_sessions,
)
from harness.intake.transcripts.records import Record

# Of the host's file, between two saves of the position.
_STRETCH = 8 * MIB
_OPEN_CALLS = 200
_LINES_NAMED = 10


@dataclass
class Converted:
    messages: int = 0
    notes: int = 0
    unreadable_lines: int = 0
    # The numbers of the first few.
    unreadable_at: list[int] = field(default_factory=list)
    # A last line that is cut off, or still being written. It is read once it is whole.
    unfinished_line: int | None = None

    @property
    def left_out(self) -> str:
        """For a person. Empty where nothing was."""
        more = self.unreadable_lines - len(self.unreadable_at)
        numbers = ", ".join(map(str, self.unreadable_at)) + (f" and {more:,} more" if more else "")
        skipped = f"Skipped {count(self.unreadable_lines, 'unreadable line')}, broken or over 8 MiB: line {numbers}."
        unfinished = f"Line {self.unfinished_line} is unfinished, and is left for the next reading."
        return " ".join([*([skipped] if numbers else []), *([unfinished] if self.unfinished_line else [])])


def catch_up(instance: Instance) -> None:
    """Reads on in the transcripts of all the instance's sessions."""
    sources = list(filter(None, map(recognise, transcripts_of(instance))))
    for host, _, name in (key.partition(":") for key in table(Instance(instance.workspace, instance.id), "sessions")):
        if host == "opencode":
            sources += [source for database in opencode.databases() for source in stored_sessions(database, name)]
    for source in sources:
        if (converted := convert(source, instance)).unreadable_lines:
            instance.log(f"{source.path}: {converted.left_out}")


def convert(source: Source, instance: Instance, heard: Heard | None = None) -> Converted:
    """Many conversions in a row can share one `heard`."""
    heard = heard or Heard(instance.workspace, instance.soul)
    with locked(instance.path / ".converting.lock", f"The instance {instance.id}"), source.open() as file:
        return _Conversion(source, Instance(instance.workspace, instance.id), file, heard).run()


class _Conversion:
    def __init__(self, source: Source, instance: Instance, file: BinaryIO, heard: Heard) -> None:
        self._source, self._instance, self._file, self._heard = source, instance, file, heard
        self._converted = Converted()
        self._lines: list[str] = []
        saved = table(instance, "converted").get(source.fingerprint, {})
        # A file that no longer ends as it did has been rewritten, and is read again.
        is_same = isinstance(saved.get("offset"), int) and saved.get("ending") == self._ending(saved["offset"])
        self._saved_at: int = saved["offset"] if is_same else 0
        # The names of the calls that have no result yet, by id.
        self._calls: dict[str, str] = saved.get("calls", {}) if is_same else {}
        # The converter's own. It outlasts a rewriting, so that a converter can tell what it has had before.
        self._memory: Record = saved.get("memory", {})

    def run(self) -> Converted:
        converter, offset = CONVERTERS[self._source.session.host], self._saved_at
        for line, offset in read_lines(self._file, self._saved_at):
            self._converted.unreadable_lines += line is None
            if line is None and self._converted.unreadable_lines <= _LINES_NAMED:
                self._converted.unreadable_at.append(line_number(self._file, offset))
            for record in converter(line, self._memory) if line else ():
                self._add(record, str(line and line.get("timestamp"))[:40])
            if offset - self._saved_at >= _STRETCH:
                self._save(offset)
        if offset > self._saved_at:
            self._save(offset)
        if os.pread(self._file.fileno(), 1024, offset).strip():
            self._converted.unfinished_line = line_number(self._file, self._file.tell())
        return self._converted

    def _add(self, record: Record, time: str) -> None:
        source = self._source
        if record["role"] == "user" and source.delegated:
            return
        if record["role"] == "user" and source.session.host == "codex":
            # Its messages have no ids, so an order counts once for a session and its forks.
            record |= {"id": source.forked_from[:200] or source.session.id, "headless": source.headless}
        for call in record.get("calls", ()):
            self._calls[call["id"]] = call["name"]
            if len(self._calls) > _OPEN_CALLS:
                del self._calls[next(iter(self._calls))]
        if record["role"] == "tool":
            record["name"] = self._calls.pop(record["call_id"], "")
            record["failed"] &= record["name"] not in MEMORY_TOOLS
        at = clock.stamp(clock.parse_time(time))
        self._lines.append(json.dumps({"at": at, **record}))
        self._converted.messages += 1

    def _save(self, offset: int) -> None:
        """The position goes last: after a crash a stretch is read twice, and none is lost."""
        if self._lines:
            unpack(self._instance.path)
            start = Transcript(self._instance.transcript_path).size
            append_line(self._instance.transcript_path, "\n".join(self._lines))
            self._converted.notes += note_wishes(self._instance, start, heard=self._heard)
        position = {"offset": offset, "ending": self._ending(offset), "calls": self._calls, "memory": self._memory}
        converted = table(self._instance, "converted") | {self._source.fingerprint: position}
        self._instance.update(converted=converted, always_read=True)
        self._lines, self._saved_at = [], offset

    def _ending(self, offset: int) -> str:
        start = max(0, offset - 1024)
        return hashlib.sha256(os.pread(self._file.fileno(), max(0, offset - start), start)).hexdigest()[:16]
