"""Printing without click. Stored text stays text."""

import os
import sys
from typing import TextIO

from harness.base.text import printable

BOLD, DIM, YELLOW = 1, 2, 33


def show(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, errors="replace").decode(encoding), flush=True)


def paint(text: str, code: int, stream: TextIO | None = None) -> str:
    coloured = (stream or sys.stdout).isatty() and not os.environ.get("NO_COLOR")
    return f"\x1b[{code}m{printable(text)}\x1b[0m" if coloured else printable(text)
