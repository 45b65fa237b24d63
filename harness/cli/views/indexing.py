"""Showing how a large indexing is going."""

import sys
import time

from harness.cli.output import progress, say, style
from harness.search.index import SMALL_BACKLOG, Index
from harness.soul.soul import Soul

# Someone is waiting, so a backlog gets only this long, and none where that would hardly dent it.
_SECONDS = 5
_HOPELESS_BACKLOG = 1000

_last_shown = 0.0


def show_indexing(doing: str, done: int, total: int) -> None:
    """One line that rewrites itself in a terminal; in a log, a line every few seconds."""
    global _last_shown
    live = sys.stderr.isatty()
    if done >= total or time.monotonic() - _last_shown >= (0.1 if live else 5):
        _last_shown = time.monotonic()
        line = style(f"{doing}: {done:,} of {total:,} entries", dim=True)
        say(line, err=True, end="\r" if live and done < total else "\n")


def catch_up(soul: Soul) -> None:
    """Works on a large backlog of vectors for a moment, and says so where words have to serve meanwhile."""
    from harness.search.embedding import load_embedder

    with Index(soul, show_indexing, linked=True) as index:
        if (backlog := index.backlog()) <= SMALL_BACKLOG or not load_embedder():
            return
        if backlog <= _HOPELESS_BACKLOG:
            backlog -= index.embed(_SECONDS)
    if backlog > SMALL_BACKLOG:
        progress(f"Going by words: {backlog:,} entries have no vectors yet. `soul reindex` makes them all.")
