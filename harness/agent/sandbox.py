"""What a run must leave alone, which is the workspace and the user's settings, and how commands are kept from it.

Commands run under bubblewrap with the workspace read-only. What it cannot protect, it watches. This guards a soul, not
the machine: the rest of the disk and the network are as the user has them.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from harness.agent.surroundings import shell
from harness.base import notices
from harness.base.config import user_config_path
from harness.base.errors import ConfigError
from harness.base.files import real_path
from harness.base.text import one_line
from harness.instance.instance import Instance
from harness.loop.agent import ToolError
from harness.providers.registry import KEY_VARIABLES

# What decides how later runs behave.
_STEERING = ("souls", "agents", "skills", "harness.yaml", "default-soul")
_RECORDS = ("instances", ".cache", "memory.db")

# Its own /proc hides this process, whose environment holds the keys.
_APPARMOR_RESTRICTS = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_ISOLATION = "--dev-bind / / --proc /proc --unshare-pid --die-with-parent --cap-drop ALL".split()  # noqa: SIM905
# What `soul capture`, `soul recall` and an agent with only a shell write.
_OPEN_IN_INSTANCE = ("notes", "STATE.md", "log.md", "uses.jsonl")
# git rewrites these when it only reads.
_GIT_CHURN = ("objects", "logs", "index")

Snapshot = dict[str, tuple[int, int, int]]


class Boundary:
    def __init__(self, instance: Instance, project: Path) -> None:
        workspace = instance.workspace
        root, config = real_path(workspace.root), user_config_path()
        self.instance = instance
        self.project = real_path(project)
        self.outputs = real_path(instance.path) / "outputs"
        self.config_folder = real_path(config.parent)
        # Any of these may be a symlink to somewhere else.
        places = [*(root / name for name in _STEERING), *map(workspace.soul_path, workspace.soul_names()), config]
        self.steering = _outermost([real_path(place) for place in places])
        # Where the project is the workspace, or lies in it, only the workspace's own parts can be closed.
        own = [real_path(root / name) for name in _RECORDS] + ([] if self.project.is_relative_to(root) else [root])
        self.protected = _outermost([*self.steering, *own, self.config_folder])

    def readable(self, path: str) -> Path:
        resolved = self._resolve(path)
        own = (self.outputs.parent / "STATE.md", self.outputs.parent / "TASK.md")
        return resolved if resolved in own or resolved.is_relative_to(self.outputs) else self._in_project(path)

    def writable(self, path: str) -> Path:
        resolved = self._in_project(path)
        # A hook or a setting there runs commands, which an approval to edit does not cover.
        if ".git" in (part.lower() for part in resolved.relative_to(self.project).parts):
            raise ToolError(f"{path} is inside .git, which file tools do not change.")
        if file := next((each for each in resolved.parents if os.path.exists(each) and not each.is_dir()), None):
            raise ToolError(f"{path} cannot be written: {file.relative_to(self.project)} is a file, not a folder.")
        return resolved

    def _in_project(self, path: str) -> Path:
        resolved = self._resolve(path)
        # Without regard to case, as on a Mac's disk.
        folded = f"{resolved}/".casefold()
        if any(folded.startswith(f"{place}/".casefold()) for place in self.protected):
            raise ToolError(
                f"{path} belongs to the soul's workspace or settings, which file tools do not touch.",
                "Use recall, read_knowledge, capture and update_state.",
            )
        if not resolved.is_relative_to(self.project):
            raise ToolError(f"{path} is outside the project, {self.project}.")
        return resolved

    def _resolve(self, path: str) -> Path:
        if "\0" in path:
            raise ToolError("A path cannot hold a NUL character.")
        return real_path(self.project / os.path.expanduser(path))


def _outermost(paths: list[Path]) -> list[Path]:
    return sorted({path for path in paths if set(path.parents).isdisjoint(paths)})


def why_unavailable() -> str:
    """Empty where bubblewrap works."""
    program = shutil.which("bwrap")
    return _probe(program) if program else "bubblewrap is not installed"


@cache
def _probe(program: str) -> str:
    trial = [program, *_ISOLATION, "/bin/sh", "-c", ":"]
    try:
        tried = subprocess.run(trial, capture_output=True, stdin=subprocess.DEVNULL, timeout=20)
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"bubblewrap cannot start here ({error})"
    said = one_line(tried.stderr.decode(errors="replace"), 200) or f"exit {tried.returncode}"
    return f"bubblewrap cannot start here ({said})" if tried.returncode else ""


def how_to_get_one() -> str:
    if sys.platform != "linux":
        return "bubblewrap needs Linux."
    if not shutil.which("bwrap"):
        return "Install bubblewrap (`apt install bubblewrap`)."
    with suppress(OSError):
        if _APPARMOR_RESTRICTS.read_text().strip() == "1":
            return (
                "AppArmor keeps it from making user namespaces, as on Ubuntu 24.04. Give /usr/bin/bwrap a profile that "
                "allows `userns`, or run `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`."
            )
    return "Allow unprivileged user namespaces. In a container, its security profile has to allow them too."


class Sandbox:
    def __init__(self, boundary: Boundary, setting: str) -> None:
        self._boundary = boundary
        self.missing_because = "the sandbox setting is off" if setting == "off" else why_unavailable()
        if self.missing_because and setting == "require":
            raise ConfigError(
                f"A sandbox is required, but {self.missing_because}.",
                f"{how_to_get_one()} Or run `soul config sandbox auto`.",
            )
        self._remedy = f" {how_to_get_one()}" if self.missing_because and setting != "off" else ""
        self._watched: list[Path] = []
        self._before: Snapshot | None = None

    def prepare(self, command: str) -> list[str]:
        """The program and arguments that run this command line."""
        if self._before is None:
            # A mount cannot cover what does not exist yet.
            self._watched = [path for path in self._boundary.steering if self.missing_because or self._is_open(path)]
            self._before = _snapshot(self._watched)
        line = [shell(), "-c", command]
        if not self.missing_because:
            return ["bwrap", *_ISOLATION, *self._mounts(), "--chdir", str(self._boundary.project), *line]
        notices.warn(
            f"Commands run without a sandbox, because {self.missing_because}. "
            f"They could change the soul; any change will be reported.{self._remedy}"
        )
        return line

    def environment(self) -> dict[str, str]:
        keys = {os.environ[name] for name in KEY_VARIABLES if len(os.environ.get(name, "")) >= 12}
        kept = {name: value for name, value in os.environ.items() if name not in KEY_VARIABLES and value not in keys}
        if not shutil.which("soul"):
            kept["PATH"] = os.pathsep.join([kept.get("PATH", os.defpath), os.path.dirname(sys.executable)])
        instance = self._boundary.instance
        ours = {"SOUL_HOME": str(instance.workspace.root), "SOUL_INSTANCE": instance.id}
        return kept | ours | {"GIT_TERMINAL_PROMPT": "0", "GIT_EDITOR": "true", "PAGER": "cat", "PYTHONUNBUFFERED": "1"}

    def take_changes(self) -> list[str]:
        """The unprotected files that changed since the first command after the last call, whoever changed them."""
        before, self._before = self._before, None
        if before is None:
            return []
        after = _snapshot(self._watched)
        return sorted(path for path in before.keys() | after.keys() if before.get(path) != after.get(path))

    def _is_open(self, path: Path) -> bool:
        return path in self._boundary.protected and not path.exists()

    def _mounts(self) -> Iterator[str]:
        boundary = self._boundary
        folder = boundary.outputs.parent
        (folder / "uses.jsonl").touch()
        with suppress(OSError):  # Where we cannot make it, a command cannot either.
            boundary.config_folder.mkdir(parents=True, exist_ok=True)
        closed = [path for path in boundary.protected if path.exists()]
        # A mount point cannot be renamed, so nothing can be moved aside along with the folder that holds it.
        for parent in sorted({parent for path in closed for parent in path.parents[:-1]}):
            yield from ("--dev-bind", str(parent), str(parent))
        for path in closed:
            yield from ("--ro-bind", str(path), str(path))
        for path in (folder / name for name in _OPEN_IN_INSTANCE):
            if not path.is_symlink():
                yield from ("--bind-try", str(path), str(path))


def _snapshot(roots: list[Path]) -> Snapshot:
    found = {}
    for path in (file for root in roots for file in _files(str(root))):
        with suppress(OSError):
            facts = os.lstat(path)
            found[path] = (facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns)
    return found


def _files(root: str) -> Iterator[str]:
    if not os.path.isdir(root):
        yield root
    for folder, folders, files in os.walk(root):
        skipped = _GIT_CHURN if folder.endswith("/.git") else ()
        folders[:] = [name for name in folders if name not in skipped]
        yield from (f"{folder}/{name}" for name in files if name not in skipped)
