"""Showing how a large indexing is going. Without click, since the quick `prompt` shows it too."""

import sys
import time

from harness.cli.aiming import aimed
from harness.cli.quick.plain import DIM, paint
from harness.search.database import MEANWHILE
from harness.search.embedding import can_search
from harness.search.index import SMALL_BACKLOG, Index
from harness.soul.soul import Soul

# Someone is waiting, so a backlog gets only this long, and none where that would hardly dent it.
_SECONDS = 5
_HOPELESS_BACKLOG = 1000
_BAR = 20

_last_shown = 0.0
_is_left_to_run = False


def show_indexing(doing: str, done: int, total: int) -> None:
    """A bar that rewrites itself in a terminal; in a log, a line every few seconds."""
    global _last_shown, _is_left_to_run
    live = sys.stderr.isatty()
    is_last = done >= total or (doing == MEANWHILE and not _is_left_to_run)
    if is_last or (doing != MEANWHILE and time.monotonic() - _last_shown >= (0.1 if live else 5)):
        _last_shown, _is_left_to_run = time.monotonic(), doing == MEANWHILE
        bar = f"[{'#' * (_BAR * done // total):{_BAR}}] " if live else ""
        _say(f"{doing}: {bar}{done:,} of {total:,} entries", end="\r" if live and not is_last else "\n")


def catch_up(soul: Soul) -> None:
    """Works on a large backlog of vectors for a moment, and says so where words have to serve meanwhile."""
    with Index(soul, show_indexing, linked=True) as index:
        if index.is_partial() or (backlog := index.backlog()) <= SMALL_BACKLOG or not can_search():
            return
        if backlog <= _HOPELESS_BACKLOG:
            backlog -= index.embed(_SECONDS)
    if backlog > SMALL_BACKLOG:
        _say(aimed(f"Going by words: {backlog:,} entries have no vectors yet. `soul reindex` makes them all."))


def _say(text: str, end: str = "\n") -> None:
    print(paint(text, DIM, sys.stderr), end=end, file=sys.stderr, flush=True)
