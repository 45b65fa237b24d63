"""A hook may not complain to its host, so its failures are written here."""

from pathlib import Path

from harness.base import clock
from harness.base.files import KIB, append_line
from harness.base.secrets import redact
from harness.base.text import one_line
from harness.base.workspace import Workspace

_LARGEST = 256 * KIB


def log_path(workspace: Workspace) -> Path:
    return workspace.cache_dir / "hooks.log"


def record_failure(workspace: Workspace, hook: str, problem: str) -> None:
    path = log_path(workspace)
    workspace.create()
    path.parent.mkdir(exist_ok=True)
    if path.exists() and path.stat().st_size > _LARGEST:
        path.replace(path.with_suffix(".log.old"))
    append_line(path, f"{clock.stamp()} {hook}: {one_line(redact(problem), 2000)}")


def recent_failure(workspace: Workspace, days: int = 3) -> str:
    """The last failure as one line, or nothing where it is older than that."""
    try:
        line = log_path(workspace).read_text(errors="replace").rstrip().rpartition("\n")[2]
    except OSError:
        return ""
    moment = clock.parse_time(line.partition(" ")[0])
    return line if moment and (clock.now() - moment).days < days else ""
