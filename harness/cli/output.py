"""Printing. Everything passes through `printable`, so stored text stays text."""

import json
import os
import shutil
import sys
from collections.abc import Sequence

import click

from harness.base.text import one_line, printable
from harness.cli.aiming import aimed

OUTCOME_COLOURS = {
    "promote": "green",
    "merge": "cyan",
    "supersede": "magenta",
    "retire": "red",
    "hold": "yellow",
    "drop": "bright_black",
}
DIFF_COLOURS = {"+": "green", "-": "red"}


class Styled(str):
    """Text that is safe already, and whose colours are ours."""


def style(text: object, colour: str | None = None, *, bold: bool = False, dim: bool = False) -> Styled:
    return Styled(click.style(printable(str(text)), fg=colour, bold=bold or None, dim=dim or None))


def say(*parts: object, err: bool = False, end: str = "\n") -> None:
    """The parts joined by spaces, on stdout, or with `err` on stderr."""
    text = " ".join(part if isinstance(part, Styled) else printable(str(part)) for part in parts)
    click.echo(text + end, nl=False, err=err, color=False if os.environ.get("NO_COLOR") else None)


def warn(message: str) -> None:
    say(style("warning:", "yellow"), aimed(message), err=True)


def complain(error: object, *, err: bool = True) -> None:
    say(style("error:", "red"), aimed(str(error)), err=err)


def progress(message: str) -> None:
    say(style(message, dim=True), err=True)


def print_json(value: dict[str, object]) -> None:
    click.echo(json.dumps(value, indent=2, default=str))


def width() -> int:
    return max(60, shutil.get_terminal_size((120, 24)).columns)


def table(rows: Sequence[Sequence[object]], header: Sequence[str] = ()) -> None:
    """Aligned columns. In a terminal the last is cut to fit."""
    cells = [[cell if isinstance(cell, Styled) else one_line(str(cell)) for cell in row] for row in rows]
    if header and rows:
        cells.insert(0, [style(name, dim=True) for name in header])
    widths = [max(len(click.unstyle(cell)) for cell in column) for column in zip(*cells, strict=True)][:-1]
    room = max(20, width() - sum(widths) - 2 * len(widths)) if sys.stdout.isatty() else 200
    for *first, last in cells:
        padded = [cell + " " * (size - len(click.unstyle(cell))) for cell, size in zip(first, widths, strict=True)]
        say(Styled("  ".join([*padded, last if isinstance(last, Styled) else one_line(last, room)]).rstrip()))


def show_diff(diff: str) -> None:
    for line in diff.split("\n"):
        if line.startswith(("diff --git", "index ", "new file", "deleted file")):
            continue
        header = line.startswith(("+++", "---", "@@"))
        say(style(line, None if header else DIFF_COLOURS.get(line[:1]), dim=header))
