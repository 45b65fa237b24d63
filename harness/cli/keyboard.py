"""Asking the person at a terminal for one key, one line, or an edit."""

import os
import select
import shlex
import subprocess
import sys
import tempfile
import termios
import tty
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness.base.errors import SoulError
from harness.base.files import read_text
from harness.cli.output import say

_ESCAPE = b"\x1b"
_ARROWS = {b"C": "right", b"D": "left"}


def run_editor(file: Path) -> None:
    """$VISUAL, else $EDITOR, else vi."""
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    # Through the shell, as git does it: an editor's setting often holds arguments.
    if code := subprocess.run(["sh", "-c", f"{editor} {shlex.quote(str(file))}"], check=False).returncode:
        raise SoulError(f"The editor `{editor}` ended with {code}, so nothing was changed.", "Check $EDITOR.")


class Keyboard:
    """Keys are read one byte at a time and nothing is flushed, so what is typed ahead is kept."""

    def __init__(self) -> None:
        self._terminal = sys.stdin.fileno()
        self._usual: list[Any] = termios.tcgetattr(self._terminal)

    def __enter__(self) -> "Keyboard":
        tty.setcbreak(self._terminal, termios.TCSANOW)
        return self

    def __exit__(self, *exception: object) -> None:
        termios.tcsetattr(self._terminal, termios.TCSANOW, self._usual)

    def key(self) -> str:
        """A character, `left`, `right` or `escape`; empty at the end of input."""
        byte = self._byte()
        if byte != _ESCAPE:
            return "" if byte == b"\x04" else byte.decode("latin-1")
        if not select.select([self._terminal], [], [], 0.05)[0] or self._byte() not in (b"[", b"O"):
            return "escape"
        # The up arrow ends in `A`, which must not count as that key.
        while (byte := self._byte()) and not b"@" <= byte <= b"~":
            pass
        return _ARROWS.get(byte, "escape")

    def line(self, question: str) -> str | None:
        """None where the person backs out with Ctrl-C or Ctrl-D."""
        typed = b""
        try:
            with self._as_usual():
                # Asked only now: a Ctrl-D typed before the terminal reads lines again would be lost.
                say(question, end=" ")
                while (byte := self._byte()) not in (b"\n", b"\r"):
                    if not byte:
                        return None
                    typed += byte
        except KeyboardInterrupt:
            return None
        return typed.decode(errors="replace").strip()

    def edit(self, text: str) -> str:
        with tempfile.TemporaryDirectory(prefix="soul-review-") as folder, self._as_usual():
            file = Path(folder, "claim.md")
            file.write_text(text + "\n", encoding="utf-8", errors="replace")
            run_editor(file)
            return read_text(file) if file.exists() else ""

    @contextmanager
    def _as_usual(self) -> Iterator[None]:
        self.__exit__()
        try:
            yield
        finally:
            self.__enter__()

    def _byte(self) -> bytes:
        return os.read(self._terminal, 1)
