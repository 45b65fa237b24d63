"""Telling whether a soul's files have changed, without reading them."""

import marshal
import os
import time
import zlib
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
    seen: list[object] = []
    with suppress(OSError):
        # An index that reflects soul.yaml was built from a soul whose format this release reads.
        seen.append((root / "soul.yaml").stat().st_ctime_ns)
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
        seen += (folder, names, times)
    packed = marshal.dumps(seen, 2)
    return f"{zlib.crc32(packed)} {zlib.adler32(packed)}"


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
