"""What a call prints, shown on stderr as it comes: its first lines, where it has got to, and then its last lines."""

import os
import sys
import time
from collections import deque

from harness.agent.processes import undecorated
from harness.base.text import count, printable
from harness.cli import output
from harness.cli.output import say, style

_FIRST_LINES, _LAST_LINES = 10, 5
_LONGEST_LINE = 4000
# A log cannot be redrawn, so there a sign of life takes a line.
_SECONDS_BETWEEN_LOG_LINES = 5
_CLEAR, _NO_WRAP, _WRAP = "\r\x1b[K", "\x1b[?7l", "\x1b[?7h"


class CallOutput:
    def __init__(self, indent: str, whole: bool) -> None:
        self._indent, self._whole = indent, whole
        self._redraws = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._unfinished = ""
        self._first_left = _FIRST_LINES
        # The lines that came since one was last printed, and the last few of them.
        self._passed = 0
        self._last: deque[str] = deque(maxlen=_LAST_LINES)
        self._printed_at = time.monotonic()

    def add(self, text: str) -> None:
        *lines, self._unfinished = (self._unfinished + text).split("\n")
        if len(self._unfinished) > _LONGEST_LINE:
            lines += [self._unfinished] * self._whole
            self._unfinished = "" if self._whole else "…" + self._unfinished[-_LONGEST_LINE:]
        first = lines if self._whole else lines[: self._first_left]
        self._first_left -= len(first)
        self._passed += len(lines) - len(first)
        self._last.extend(lines[len(first) :][-_LAST_LINES:])
        self._print(first)
        if self._redraws:
            latest = self._row(self._unfinished or (self._last[-1] if self._last else ""))
            self._control(f"{_CLEAR}{_NO_WRAP}{latest.rstrip()}{_WRAP}")
        elif time.monotonic() - self._printed_at > _SECONDS_BETWEEN_LOG_LINES:
            self._catch_up(1)

    def end(self) -> None:
        if self._unfinished:
            self.add("\n")
        self._catch_up(_LAST_LINES)
        self._control(_CLEAR)

    def _catch_up(self, most: int) -> None:
        shown = [*self._last][-most:]
        skipped = self._passed - len(shown)
        self._print([f"… {count(skipped, 'more line')}"] * (skipped > 0) + shown)
        self._passed = 0
        self._last.clear()

    def _print(self, lines: list[str]) -> None:
        if lines:
            self._control(_CLEAR)
            rows = "\n".join(self._row(line).rstrip() for line in lines)
            say(rows if self._whole else style(rows, dim=True), err=True)
            self._printed_at = time.monotonic()

    def _row(self, line: str) -> str:
        """After a CR, a progress bar means only what follows."""
        text = printable(undecorated(line).rstrip("\r").rpartition("\r")[2]).expandtabs(4)
        room = output.width() - len(self._indent) - 2
        return self._indent + (text if self._whole or len(text) <= room else text[: room - 1] + "…")

    def _control(self, text: str) -> None:
        """Past `say`, which takes these out along with colours."""
        if self._redraws:
            sys.stderr.write(text)
            sys.stderr.flush()
