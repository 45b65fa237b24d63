"""What a workspace takes on disk, by part."""

import os
from collections import Counter
from contextlib import suppress
from enum import StrEnum

from harness.base.workspace import Workspace
from harness.instance import snapshots_store


class Part(StrEnum):
    SOULS = "souls"
    INSTANCES = "instances"
    SNAPSHOTS = "snapshots"
    CACHES = "caches"
    MEMORY_DB = "memory.db"


def disk_use(workspace: Workspace) -> dict[Part, int]:
    """In bytes, as `du` counts: whole blocks, a hard link once, and no symlink followed."""
    sizes: Counter[Part] = Counter()
    linked: set[int] = set()
    folders = [(str(workspace.souls_dir), Part.SOULS, 0), (str(workspace.cache_dir), Part.CACHES, 0)]
    folders.append((str(workspace.instances_dir), Part.INSTANCES, 0))
    while folders:
        folder, part, depth = folders.pop()
        with suppress(OSError), os.scandir(folder) as items:
            for item in items:
                is_snapshots = item.name == snapshots_store.FOLDER and (part, depth) == (Part.INSTANCES, 1)
                own = Part.SNAPSHOTS if is_snapshots else part
                try:
                    facts = item.stat(follow_symlinks=False)
                except FileNotFoundError:
                    continue
                if item.is_dir(follow_symlinks=False):
                    folders.append((item.path, own, depth + 1))
                elif facts.st_nlink > 1:
                    if facts.st_ino in linked:
                        continue
                    linked.add(facts.st_ino)
                sizes[own] += facts.st_blocks * 512
    for file in workspace.root.glob("memory.db*"):
        with suppress(OSError):
            sizes[Part.MEMORY_DB] += file.lstat().st_blocks * 512
    return {part: sizes[part] for part in Part}
