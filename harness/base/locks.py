"""A lock that dies with its process. The kernel holds it, so there is never a stale one to clear."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.base.errors import SoulError


class BusyError(SoulError):
    """Another process holds the lock."""


@contextmanager
def locked(path: Path, what: str, wait: float = 120.0) -> Iterator[int]:
    """Yields the descriptor: a child process that inherits it keeps the lock until it, too, has ended."""
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    try:
        deadline = time.monotonic() + wait
        while not _try_lock(descriptor):
            if time.monotonic() >= deadline:
                raise BusyError(f"{what} is in use by another process.", "Try again when it has finished.")
            time.sleep(0.01)
        yield descriptor
    finally:
        os.close(descriptor)


def is_locked(path: Path) -> bool:
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except OSError:
        return False
    try:
        return not _try_lock(descriptor, fcntl.LOCK_SH)
    finally:
        os.close(descriptor)


def _try_lock(descriptor: int, mode: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
