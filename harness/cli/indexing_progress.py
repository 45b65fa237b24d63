"""Showing how a large indexing is going."""

import sys
import time

from harness.cli.output import say, style

_last_shown = 0.0


def show_indexing(doing: str, done: int, total: int) -> None:
    """One line that rewrites itself in a terminal; in a log, a line every few seconds."""
    global _last_shown
    live = sys.stderr.isatty()
    if done >= total or time.monotonic() - _last_shown >= (0.1 if live else 5):
        _last_shown = time.monotonic()
        line = style(f"{doing}: {done:,} of {total:,} entries", dim=True)
        say(line, err=True, end="\r" if live and done < total else "\n")
