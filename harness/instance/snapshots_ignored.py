"""The names of ignored files. There is no copy of them, but a person must hear of one that a command deletes."""

import os
import re
from collections.abc import Collection
from contextlib import suppress
from itertools import islice
from pathlib import Path

from harness.instance.snapshots_scan import parents

# Whether each path is a folder.
Names = dict[str, bool]

_MOST_IN_A_FOLDER = 500
_MOST_IN_ALL = 5000
_CACHE = re.compile(r"(?:^|/)(?:__pycache__|\.[\w-]*cache|[^/]*\.py[co]|\.DS_Store)$")


def names_of(folder: Path, ignored: Collection[str]) -> Names:
    """Less caches. A large folder, such as one of dependencies, is known only as a whole."""
    names, room = Names(), _MOST_IN_ALL
    for path in sorted(ignored):
        if _CACHE.search(path) or not os.path.lexists(place := f"{folder}/{path}"):
            continue
        names[path] = os.path.isdir(place) and not os.path.islink(place)
        if names[path] and room > 0:
            inner = _inside(folder, path)
            names |= inner if len(inner) <= _MOST_IN_A_FOLDER else {}
            room -= len(inner)
    return names


def deleted(folder: Path, before: Names, after: Names, spared: Collection[str]) -> list[str]:
    """The outermost. Where an ignored folder has gained other files, it was built again, and has lost nothing."""
    rebuilt = {os.path.dirname(path) for path in after.keys() - before.keys()} & before.keys()
    missing = (path for path in before.keys() - after.keys() if path not in spared)
    gone = {path for path in missing if not os.path.lexists(f"{folder}/{path}")}
    return [path for path in gone if os.path.dirname(path) not in rebuilt and gone.isdisjoint(parents(path))]


def _inside(folder: Path, top: str) -> Names:
    names, waiting = Names(), [top]
    while waiting and len(names) <= _MOST_IN_A_FOLDER:
        path = waiting.pop()
        with suppress(OSError), os.scandir(f"{folder}/{path}") as items:
            for item in islice((each for each in items if not _CACHE.search(each.name)), _MOST_IN_A_FOLDER + 1):
                names[inner := f"{path}/{item.name}"] = item.is_dir(follow_symlinks=False)
                waiting += [inner] * names[inner]
    return names
