"""transcript.jsonl: append-only, streamed, and never holding the system prompt."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from harness.base import clock
from harness.base.files import append_line


class Line(NamedTuple):
    """What was said, for a reader that wants evidence and not a conversation to continue."""

    offset: int
    # user is only ever a person's own words. The others: assistant, tool (its output), harness.
    role: str
    text: str
    failed: bool = False


class Transcript:
    def __init__(self, path: Path) -> None:
        self.path = path

    @property
    def size(self) -> int:
        return self.path.stat().st_size if self.path.exists() else 0

    def append(self, record: dict[str, Any]) -> None:
        append_line(self.path, json.dumps({"at": clock.stamp(), **record}))

    def records(self, start: int = 0) -> Iterator[tuple[int, dict[str, Any]]]:
        """Each whole record at or after byte `start`, with its offset."""
        if not self.path.exists():
            return
        with open(self.path, "rb") as file:
            offset = file.seek(start)
            for line in file:
                try:
                    record = json.loads(line)
                except (ValueError, RecursionError):
                    record = None
                if isinstance(record, dict):
                    yield offset, record
                offset += len(line)

    def lines(self, start: int = 0) -> Iterator[Line]:
        """The harvest reads evidence through this. An assistant's line includes the calls that it made."""
        for offset, record in self.records(start):
            if isinstance(record.get("text"), str):
                yield Line(offset, str(record.get("role")), record["text"], bool(record.get("failed")))
