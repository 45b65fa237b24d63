"""The instances that have a certain file or folder, found without reading the others."""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from harness.base.workspace import Workspace
from harness.instance.instance import Instance
from harness.instance.notes import instances_of


def instances_with(workspace: Workspace, soul: str, part: str, latest: int | None = None) -> Iterator[Instance]:
    """In order of id, or the `latest` to have changed that part."""
    changed = {}
    with suppress(FileNotFoundError):
        for folder in os.scandir(workspace.instances_dir):
            if folder.is_dir(follow_symlinks=False) and not folder.name.startswith("."):
                with suppress(OSError):
                    changed[folder.name] = os.stat(f"{folder.path}/{part}").st_mtime_ns
    names = sorted(changed, key=changed.__getitem__, reverse=True) if latest else sorted(changed)
    return islice(instances_of(workspace, soul, (Instance(workspace, name) for name in names)), latest)
