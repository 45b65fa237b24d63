"""A file as numbered lines, and what the model knows of a file from those that it was given.

That is worked out from the conversation and kept nowhere else. So it holds in a later turn and after a resume, and it
leaves out what a summary has replaced, and a read whose result the model has not yet been sent.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import count, zip_longest
from pathlib import Path
from typing import TextIO

from harness.agent.file_text import as_shown, legible
from harness.instance.transcript import HINT_MARK
from harness.loop.agent import ToolError
from harness.providers.messages import Message, ToolCall

NUMBER = re.compile(r"(?m)^ *\d+\t")
_ROW = re.compile(r"(?m)^(\d+)\t(.*)$")
_MORE = re.compile(r"\n\[Lines? \d+ .*Read on with offset \d+(?: and column \d+)?\.\]\Z")
_ENDS_BEFORE = re.compile(r"\(the file ends before line (\d+)\)")
# As a chat hands over an `@file`.
_ATTACHED = re.compile(r"<harness>\n(?:.+\n)+\n(.+)\n(1\t(?s:.*))\n</harness>\Z")
# Room for the line that says where to read on.
_FOOTER = 100
# No text that can be read holds it.
_UNSEEN = "\0"


def page(file: Path, path: str, first: int, column: int, most: int, room: int) -> str:
    """At most `room` characters. A line that is longer than that comes in parts."""
    room = max(room - _FOOTER, _FOOTER)
    rows: list[str] = []
    with open(file, encoding="utf-8-sig", errors="surrogateescape") as stream:
        _skip(stream, first - 1, column - 1)
        for number in count(first):
            if not (line := stream.readline(room + 1)):
                break
            if "\0" in line:
                raise ToolError(f"{path} is not UTF-8 text.")
            row = f"{number}\t{legible(line)}"
            if len(row) > room and not rows:
                following = column + room - len(f"{number}\t")
                return f"{row[:room]}\n\n[Line {number} goes on. Read on with offset {number} and column {following}.]"
            if (room := room - len(row)) < 0 or 0 < most == len(rows):
                return f"{''.join(rows)}\n[Lines {first} to {number - 1}. Read on with offset {number}.]"
            rows.append(row)
    return "".join(rows) or ("(empty file)" if first == column == 1 else f"(the file ends before line {first})")


def _skip(stream: TextIO, lines: int, characters: int) -> None:
    """A piece at a time, since one line may be larger than the memory."""
    while lines and (piece := stream.readline(1 << 16)):
        lines -= piece.endswith("\n")
    while characters and (piece := stream.readline(min(characters, 1 << 16))):
        if piece.endswith("\n"):
            raise ToolError("The line ends before that column.")
        characters -= len(piece)


def require_seen(path: str, exact: str, messages: Sequence[Message], is_this_file: Callable[[str], bool]) -> None:
    """Raises unless the model has seen every line of the file as it is now."""
    known = [_UNSEEN]
    for call, result in _calls_on(messages, is_this_file):
        known = _after(known, call, result)
    if known == [_UNSEEN]:
        raise ToolError(
            f"You have not read {path}, or only before a summary, and replacing it could lose someone's work.",
            "Read it with read_file, and write it once you have seen the result. Or change a part with edit_file.",
        )
    pairs = zip_longest(known, _lines(exact))
    for number, (seen, actual) in enumerate(pairs, start=1):
        if seen is not None and _UNSEEN in seen:
            if actual is not None:
                raise ToolError(
                    f"You have read only part of {path}, and replacing it would lose the rest.",
                    f"Read on with offset {number}, or change a part with edit_file.",
                )
        elif (seen or "") != (actual or ""):
            raise ToolError(
                f"{path} has changed since you read it, first at line {number}. A person or a command changed it.",
                "Read it again, and keep that change in what you write. Or change a part with edit_file.",
            )


def _calls_on(messages: Sequence[Message], is_this_file: Callable[[str], bool]) -> Iterator[tuple[ToolCall, str]]:
    asked: dict[str, ToolCall] = {}
    for message in messages:
        if message.role == "user" and (attached := _ATTACHED.match(message.text)) and is_this_file(attached[1]):
            yield ToolCall("", "read_file", {}), attached[2].partition(HINT_MARK)[0]
        for result in message.results:
            call = asked.get(result.call_id)
            if call and not result.is_error and is_this_file(str(call.arguments.get("path"))):
                yield call, result.text.partition(HINT_MARK)[0]
        asked |= {call.id: call for call in message.calls if call.name in ("read_file", "write_file", "edit_file")}


def _after(known: list[str], call: ToolCall, result: str) -> list[str]:
    """An edit changes what the model knows only as the model meant it, so it brings no other change into view."""
    if call.name == "write_file":
        return _lines(str(call.arguments.get("content")))
    if call.name == "edit_file":
        old, new = (as_shown(str(call.arguments.get(name))) for name in ("old_text", "new_text"))
        return _lines(("\n".join(known) + "\n").replace(old, new))
    if result == "(empty file)":
        return []
    if ended := _ENDS_BEFORE.fullmatch(result):
        return known[: int(ended[1]) - 1] or known
    if not (rows := _ROW.findall(result)):
        return known
    first, lines, more = int(rows[0][0]), [line for _, line in rows], _MORE.search(result)
    known = known + [_UNSEEN] * (first + len(lines) - len(known))
    if (skipped := int(float(call.arguments.get("column") or 1)) - 1) > 0:
        lines[0] = known[first - 1][:skipped].ljust(skipped, _UNSEEN) + lines[0]
    if more and "column" in more[0]:
        lines[-1] += _UNSEEN
    return known[: first - 1] + lines + (known[first - 1 + len(lines) :] if more else [])


def _lines(text: str) -> list[str]:
    """Whether the last line has an end does not show in a read."""
    return as_shown(text).removesuffix("\n").split("\n") if text else []
