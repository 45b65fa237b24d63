"""Telling whether a soul's files have changed, without reading them."""

import hashlib
import marshal
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from harness.soul.soul import Soul

# The stamp of a file that is so new that another edit might not change its time. It is read again at every look.
UNSETTLED = "unsettled"


def overall_stamp(root: Path) -> str:
    """One value for all files. Every search pays for this walk, so it does nothing that it need not."""
    now = time.time_ns()
    digest = hashlib.sha1(usedforsecurity=False)
    with suppress(OSError):
        # An index that reflects soul.yaml was built from a soul whose format this release reads.
        digest.update(b"%d" % (root / "soul.yaml").stat().st_ctime_ns)
    folders = [f"{root}/knowledge", f"{root}/skills"]
    while folders:
        folder = folders.pop()
        try:
            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        except OSError:
            continue
        try:
            names, times = [], []
            for item in os.scandir(descriptor):
                if item.is_dir(follow_symlinks=False):
                    folders.append(f"{folder}/{item.name}")
                else:
                    names.append(item.name)
                    times.append(item.stat(follow_symlinks=False).st_ctime_ns)
        except OSError:
            return UNSETTLED
        finally:
            os.close(descriptor)
        if times and _is_recent(max(times), now):
            return UNSETTLED
        digest.update(marshal.dumps((folder, names, times), 2))
    return digest.hexdigest()


def file_stamps(soul: "Soul") -> dict[str, str]:
    """By path. The change time, unlike the modification time, cannot be set back by a copy or an editor."""
    now = time.time_ns()
    stamps = {}
    for path, item in soul.entry_files():
        with suppress(OSError):
            facts = item.stat(follow_symlinks=False)
            recent = _is_recent(facts.st_ctime_ns, now)
            stamps[path] = UNSETTLED if recent else f"{facts.st_ctime_ns} {facts.st_size}"
    return stamps


def _is_recent(changed: int, now: int) -> bool:
    """Within one tick of the file system's clock, which may count whole seconds."""
    return abs(now - changed) < (20_000_000 if changed % 1_000_000_000 else 2_000_000_000)
