"""What has been worked out from each instance's files, kept until one of those files changes.

A year of instances is then looked over with one `stat` for each file, and none is opened. The cache is disposable.
"""

import json
import os
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from harness.base.errors import NewerFormatError, UnreadableError
from harness.base.files import write_atomic
from harness.base.workspace import Workspace
from harness.instance.instance import RECORD, Instance

T = TypeVar("T")

# A second change within one tick of the disk's clock would not show, so nothing this fresh is kept.
_SETTLED_NS = 2 * 10**9
# Reading fewer instances than this costs less than writing the cache again.
_WORTH_SAVING = 20

# By file: its own stamp, and by instance [the sum of its sources' change times, the sources, the answer].
_loaded: dict[Path, tuple[int, dict[str, Any]]] = {}


def remembered(
    topic: str, instances: Sequence[Instance], work_out: Callable[[Instance], tuple[T, Iterable[str] | None]]
) -> list[T]:
    """An answer for each instance of one workspace. Callers share them, so they must change none.

    `work_out` gives the answer as JSON data, and the files and folders of the instance that it depends on, or None
    where it must not be kept. Give `topic` a new name whenever the answer takes another form.
    """
    if len(instances) < _WORTH_SAVING:
        return [work_out(each)[0] for each in instances]
    workspace = instances[0].workspace
    path = folder(workspace) / f"{topic}.json"
    rows, new, answers = _load(path), {}, []
    settled, stat = time.time_ns() - _SETTLED_NS, os.stat
    root = os.open(workspace.instances_dir, os.O_RDONLY)
    try:
        for instance in instances:
            try:
                stamp, sources, answer = rows[instance.id]
                is_known = stamp == sum([stat(source, dir_fd=root).st_ctime_ns for source in sources])
            except (KeyError, TypeError, ValueError, OSError):
                is_known = False
            if not is_known:
                answer, names = work_out(instance)
                with suppress(OSError):
                    times = dict(_changed(f"{instance.id}/{name}", root) for name in names or ())
                    if times and max(times.values()) < settled:
                        new[instance.id] = [sum(times.values()), list(times), answer]
            answers.append(answer)
        if len(new) >= _WORTH_SAVING:
            present = set(os.listdir(root))
            save(path, {name: row for name, row in (rows | new).items() if name in present})
    finally:
        os.close(root)
    return answers


def with_records(instances: list[Instance]) -> list[Instance]:
    """The same instances. One whose record cannot be read still fails when it is used."""
    for instance, record in zip(instances, remembered("records", instances, _record), strict=True):
        instance.known_record = record
    return instances


def folder(workspace: Workspace) -> Path:
    return workspace.cache_dir / "instances"


def save(path: Path, content: dict[str, Any]) -> None:
    """As private as the instances are, since it quotes them. A read-only workspace does without."""
    with suppress(OSError):
        for each in (path.parent.parent, path.parent):
            each.mkdir(mode=0o700, exist_ok=True)
        write_atomic(path, json.dumps(content, separators=(",", ":")), durable=False)


def forget(workspace: Workspace) -> None:
    for file in folder(workspace).glob("*"):
        file.unlink(missing_ok=True)


def _record(instance: Instance) -> tuple[dict[str, Any] | None, list[str] | None]:
    try:
        return instance.record, [RECORD]
    except (UnreadableError, NewerFormatError):
        return None, None


def _changed(source: str, root: int) -> tuple[str, int]:
    """A missing file is watched through its folder, which changes when it comes."""
    try:
        return source, os.stat(source, dir_fd=root).st_ctime_ns
    except FileNotFoundError:
        if "/" not in source:
            raise
        return _changed(source.rpartition("/")[0], root)


def _load(path: Path) -> dict[str, Any]:
    try:
        stamp = path.stat().st_ctime_ns
        if path not in _loaded or _loaded[path][0] != stamp:
            _loaded[path] = stamp, dict(json.loads(path.read_bytes()))
        return _loaded[path][1]
    except (OSError, TypeError, ValueError, RecursionError):
        return {}
