"""Filling in a large backlog of vectors while a run waits for its model."""

import atexit
import threading
from contextlib import suppress
from pathlib import Path

from harness.base.errors import SoulError
from harness.base.locks import locked
from harness.search.index import SMALL_BACKLOG, Index
from harness.soul.soul import Soul

_stopping = threading.Event()
_threads: dict[Path, threading.Thread] = {}


def embed_in_background(soul: Soul) -> None:
    """Returns at once. The work is saved as it goes and stops with the process; the next run takes it up."""
    if soul.path in _threads and _threads[soul.path].is_alive():
        return
    with Index(soul) as index:
        if index.backlog() <= SMALL_BACKLOG:
            return
    _threads[soul.path] = threading.Thread(target=_work, args=(soul,), daemon=True)
    _threads[soul.path].start()


def _work(soul: Soul) -> None:
    # RuntimeError: no new threads start once the interpreter is closing.
    with (
        suppress(SoulError, OSError, RuntimeError),
        Index(soul) as index,
        locked(index.path.with_suffix(".embedding"), "Embedding", wait=0),
    ):
        while not _stopping.is_set() and index.embed(seconds=0):
            pass


@atexit.register
def _stop() -> None:
    """A thread that is still inside the model's library at exit would abort the process."""
    _stopping.set()
    for thread in _threads.values():
        thread.join(timeout=5)
