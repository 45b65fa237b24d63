"""transcript.jsonl: append-only, streamed, and never holding the system prompt.

Each line has `at`, `role` and `text`. An assistant's adds `calls`, `usage` and `native`; a tool's adds `call_id`,
`name` and `failed`. A line with `summary` stands for everything before it but the last `kept` messages.
"""

import hashlib
import json
import mmap
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from harness.base import clock
from harness.base.files import MIB, append_line, json_object
from harness.instance.packed import open_plain, packed_form, size_and_time, unpack

# Parts a failed tool's own output from the lesson that is shown beside it.
HINT_MARK = "\n\n[End of the tool's output]\n"
# These answer in the harness's words or the soul's, which are no evidence for a note.
MEMORY_TOOLS = ("update_state", "capture", "recall", "read_knowledge", "load_skill", "feedback")
# These pass on what another instance said, which is no evidence either.
_HEARSAY_TOOLS = ("search_history", "delegate")
# What a harness's line is `about` where it holds the output of a chat's `!command`, or an `@file`.
_PERSONS_COMMAND, _PERSONS_FILE = "command", "file"
_NO_EVIDENCE = (*MEMORY_TOOLS, *_HEARSAY_TOOLS)
# Starts the name of another program's tool. The rest of the name is that program's choice, and means nothing to us.
_FOREIGN = "mcp__"

# We write no line near this size. One that is longer is passed over, and never held in memory.
_LONGEST_LINE = 16 * MIB
_BLOCK = MIB // 4

_OPEN_CALLS = 200
_PATHS = ("path", "file_path", "filePath", "notebook_path", "file", "url")
_SHELLS = re.compile(
    rf"(?i)(?!{_FOREIGN})(?:\w+__)?(?:bash|run_command|exec_command|(?:local_|run_)?shell(?:_command)?)"
)
# A helper agent may have edited anything.
_EDITORS = re.compile(r"(?i)edit|patch|^write(?:_file)?$|^(?:task|agent|spawn_agent|delegate)$")
# The command was not allowed, was stopped, or has not ended. No way around a refusal is ever learned.
_NO_ENDING = re.compile(
    r"(?im)^(?:refused: |the user (?:refused|doesn't want)|permission (?:to use|for this)|<tool_use_error>|aborted"
    r"|\[request interrupted|command (?:is )?running in (?:the )?background|process running with session|\S*hook\b"
    r"|pretooluse|(?:exec )?command rejected|this command requires approval)"
)


class Source(NamedTuple):
    """A call, less what it read or wrote."""

    tool: str
    # The command, or the path.
    subject: str = ""
    is_command: bool = False


class Line(NamedTuple):
    """What was said, for a reader that wants evidence and not a conversation to continue."""

    offset: int
    # user is only ever a person's own words. The others: assistant, tool (its output), harness.
    role: str
    text: str
    failed: bool = False
    # An assistant's calls, or the one that a tool answers.
    sources: tuple[Source, ...] = ()
    # Of a harness's line: words from elsewhere, which prove nothing, but may carry an order or a secret.
    is_hearsay: bool = False


class Transcript:
    """One that is packed away reads the same."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @property
    def size(self) -> int:
        return size_and_time(self.path)[0]

    def append(self, record: dict[str, Any]) -> None:
        if packed_form(self.path).exists():
            unpack(self.path.parent)
        append_line(self.path, json.dumps({"at": clock.stamp(), **record}))

    def records(self, start: int = 0) -> Iterator[tuple[int, dict[str, Any]]]:
        """Each whole record at or after byte `start`, with its offset."""
        if not self.size:
            return
        with open_plain(self.path) as file:
            offset = file.seek(start)
            while line := file.readline(_LONGEST_LINE):
                if record := json_object(line):
                    yield offset, record
                offset += len(line)

    def records_backwards(self) -> Iterator[tuple[int, dict[str, Any]]]:
        """The newest first, so that resuming reads only the end of a long file."""
        if not self.size:
            return
        with open_plain(self.path) as file:
            end = self.size
            for start in _line_starts_backwards(file, end):
                file.seek(start)
                if end - start <= _LONGEST_LINE and (record := json_object(file.read(end - start))):
                    yield start, record
                end = start

    def lines(self, start: int = 0) -> Iterator[Line]:
        """The harvest reads evidence through this. An assistant's line includes the calls that it made."""
        asked: dict[str, Source] = {}
        for offset, record in self.records(start):
            sources: tuple[Source, ...] = ()
            role, text, calls = str(record.get("role")), record.get("text"), record.get("calls")
            if not isinstance(text, str):
                continue
            if _is_hearsay(record):
                yield Line(offset, "harness", text, is_hearsay=True)
                continue
            if role == "tool":
                role, text = "harness" if record.get("name") in MEMORY_TOOLS else role, _own_output(record)
                source = asked.pop(str(record.get("call_id")), None)
                sources = (source,) if source else (_source(record),) if record.get("name") else ()
            elif isinstance(calls, list):
                text = "\n".join(filter(None, [text, *(_spell_call(call) for call in calls)]))
                made = [call for call in calls if isinstance(call, dict) and call.get("name") not in _NO_EVIDENCE]
                sources = tuple(map(_source, made))
                asked = dict([*asked.items()][-_OPEN_CALLS:])
                asked.update(zip((str(call.get("id")) for call in made), sources, strict=True))
            yield Line(offset, role, text, bool(record.get("failed")), sources)

    def lines_with(self, word: str) -> Iterator[Line]:
        """Found in the file's bytes, so that only these are parsed."""
        if not self.size:
            return
        with open_plain(self.path) as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            done = 0
            while (place := content.find(json.dumps(word)[1:-1].encode(), done)) >= 0:
                yield from islice(self.lines(content.rfind(b"\n", 0, place) + 1), 1)
                done = content.find(b"\n", place) + 1 or len(content)


def spell_call(name: object, arguments: dict[str, Any]) -> str:
    """Values stand as they are, unescaped, so that a command can be quoted from it."""
    return f"{name}({', '.join(f'{key}: {value}' for key, value in arguments.items())})"


def _spell_call(call: Any) -> str:
    if not isinstance(call, dict) or not isinstance(call.get("arguments"), dict):
        return ""
    # A note's own text would otherwise pass for evidence of itself.
    return spell_call(call.get("name"), {} if call.get("name") in _NO_EVIDENCE else call["arguments"])


def is_foreign(record: dict[str, Any]) -> bool:
    """Whether all of a tool's result is another's words, so that nothing in it is the harness speaking."""
    name = str(record.get("name"))
    return name.startswith(_FOREIGN) or name in _HEARSAY_TOOLS


def _is_hearsay(record: dict[str, Any]) -> bool:
    return record.get("name") in _HEARSAY_TOOLS or record.get("about") in (_PERSONS_COMMAND, _PERSONS_FILE)


def _own_output(record: dict[str, Any]) -> str:
    text = str(record.get("text"))
    text = text if is_foreign(record) else text.partition(HINT_MARK)[0]
    # Without the numbers of its lines, so that a quote or a secret of several lines is still found.
    return re.sub(r"(?m)^\d+\t", "", text) if record.get("name") == "read_file" else text


def _source(call: dict[str, Any]) -> Source:
    name, arguments = re.sub(r"[^\w.-]", "_", str(call.get("name")))[:80], call.get("arguments")
    if command := _command(call):
        return Source(name, command, is_command=True)
    paths = (arguments.get(key) for key in _PATHS) if isinstance(arguments, dict) else ()
    return Source(name, next((path.partition("?")[0] for path in paths if isinstance(path, str)), ""))


def _line_starts_backwards(file: BinaryIO, end: int) -> Iterator[int]:
    while end > 0:
        start = file.seek(max(0, end - _BLOCK))
        block = file.read(end - start)
        place = len(block)
        while (place := block.rfind(b"\n", 0, place)) >= 0:
            yield start + place + 1
        end = start
    yield 0


class Call(NamedTuple):
    # Where the call itself is recorded.
    offset: int
    id: str
    at: str
    # Empty for an edit.
    command: str
    output: str
    failed: bool

    @property
    def mark(self) -> str:
        """The same in a fork of the session, which copies its lines. A host may date the copies afresh."""
        is_unique = len(set(self.id)) > 14
        facts = f"{self.id} {'' if is_unique else self.at} {self.command} {self.output}"
        return hashlib.sha256(facts.encode(errors="replace")).hexdigest()[:12]


def calls_in(transcript: Transcript, start: int = 0) -> Iterator[Call]:
    """In the order of their results."""
    waiting: dict[str, tuple[int, str]] = {}
    for offset, record in transcript.records(start):
        calls = record.get("calls")
        for call in calls if isinstance(calls, list) else ():
            if isinstance(call, dict) and (command := _command(call)) is not None:
                waiting[str(call.get("id"))] = (offset, command)
                if len(waiting) > _OPEN_CALLS:
                    del waiting[next(iter(waiting))]
        if record.get("about") == _PERSONS_COMMAND:
            # It shows no remedy, but like an edit it may be why the next try works.
            yield Call(offset, "", str(record.get("at")), "", "", False)
        elif record.get("role") == "tool" and (name := str(record.get("call_id"))) in waiting:
            place, command = waiting.pop(name)
            output, failed = _own_output(record), bool(record.get("failed"))
            if _is_hearsay(record):
                output, failed = "", False  # Even a child that failed may have changed something.
            if not _NO_ENDING.search(output[:200]) if command else not failed:
                yield Call(place, name, str(record.get("at")), command, output, failed)


def _command(call: dict[str, Any]) -> str | None:
    """Empty for an edit, and None for a call that neither runs nor changes anything."""
    name, arguments = str(call.get("name")), call.get("arguments")
    if _SHELLS.fullmatch(name) and isinstance(arguments, dict):
        return str(arguments.get("command") or arguments.get("cmd") or "") or None
    return "" if _EDITORS.search(name) else None
