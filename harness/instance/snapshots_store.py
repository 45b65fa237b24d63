"""An instance's `snapshots/` folder: a private git object store, and its end.

Bytes go in and out through plumbing that is never told a file's name, so no filter or line-end rule can apply.
"""

import os
import shutil
import stat
import subprocess
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import NamedTuple

from harness.base import notices
from harness.base.files import read_text_or, write_atomic
from harness.base.git import Git, ObjectReader
from harness.base.workspace import Workspace
from harness.instance.instance import Instance

FOLDER = "snapshots"
DAY = 24 * 60 * 60
# Starts the `blob` of a file that was too large or unreadable. Its size and time follow, to tell when it changes.
NO_COPY = "~"
# The `blob` of an ignored file or folder that a command deleted.
IGNORED = f"{NO_COPY}ignored"

_GONE = "snapshots-removed.txt"
# Compressing would be most of the wait for a first snapshot.
_CONFIG = "[core]\nbare = true\ncompression = 0\nprotectNTFS = false\n[fastimport]\nunpackLimit = 0\n"
_NO_SETTINGS = {
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_COUNT": "0",
    "GIT_ATTR_NOSYSTEM": "1",
    "HOME": os.devnull,
    "XDG_CONFIG_HOME": os.devnull,
    "GIT_DIFF_OPTS": "",
}
PLAIN_PATHS = {f"GIT_{kind}_PATHSPECS": "0" for kind in ("LITERAL", "GLOB", "NOGLOB", "ICASE")}


class Version(NamedTuple):
    """What a path holds. `mode` is the whole of st_mode: 0 where there is nothing. A folder has no `blob`."""

    mode: int = 0
    blob: str = ""

    @property
    def is_folder(self) -> bool:
        return bool(self.mode) and not self.blob

    @property
    def is_link(self) -> bool:
        return self.mode >> 12 == 0o12

    @property
    def lacks_copy(self) -> bool:
        return self.blob.startswith(NO_COPY)

    @property
    def is_ignored(self) -> bool:
        return self.blob == IGNORED

    @property
    def is_ignored_folder(self) -> bool:
        return self.is_ignored and stat.S_ISDIR(self.mode)


NOTHING = Version()
Pair = tuple[Version, Version]


class Store:
    def __init__(self, instance: Instance) -> None:
        self.instance = instance
        self.path = instance.path / FOLDER
        # The whole project as first seen. It never changes, so later instances share it by hard links.
        self.base = self.path / "base"
        self._git = Git(self.path)
        self._env = _NO_SETTINGS | PLAIN_PATHS | {"GIT_DIR": str(self.path)}

    @property
    def exists(self) -> bool:
        return (self.path / "HEAD").exists()

    @property
    def why_removed(self) -> str:
        return read_text_or(self.instance.path / _GONE).strip()

    def create(self) -> None:
        """By hand: `git init` would cost a process, and follow the person's templates and defaults."""
        if self.exists:
            return
        self.path.mkdir(mode=0o700, exist_ok=True)
        for name in ("refs", "base", "objects/info"):
            (self.path / name).mkdir(parents=True, exist_ok=True)
        for name, text in (("objects/info/alternates", "../base\n"), ("config", _CONFIG), ("HEAD", "ref: refs/none\n")):
            (self.path / name).write_text(text)

    def remove(self, why: str) -> None:
        write_atomic(self.instance.path / _GONE, why + "\n", durable=False)
        (self.path / "HEAD").unlink(missing_ok=True)
        shutil.rmtree(self.path)

    def start(self, *arguments: str, **env: str) -> "subprocess.Popen[bytes]":
        return self._git.start(*arguments, env=self._env | env)

    def add(self, contents: Iterable[bytes], *, to_base: bool = False) -> list[str]:
        """The id of each."""
        marks, place = self.path / "marks", self.base if to_base else self.path / "objects"
        (place / "pack").mkdir(exist_ok=True)
        options = ("--quiet", "--depth=0", f"--export-marks={marks}")
        with self.start("fast-import", *options, GIT_OBJECT_DIRECTORY=str(place)) as process:
            assert process.stdin
            with suppress(BrokenPipeError):
                for mark, content in enumerate(contents, 1):
                    process.stdin.writelines((b"blob\nmark :%d\ndata %d\n" % (mark, len(content)), content))
            errors = process.communicate()[1]
        if process.returncode:
            raise self._git.failure("fast-import", errors)
        return [line.split()[1] for line in sorted(marks.read_text().splitlines(), key=lambda line: int(line[1:-41]))]

    @contextmanager
    def reading(self) -> Iterator[ObjectReader]:
        with self.start("cat-file", "--batch") as process:
            assert process.stdin and process.stdout
            yield ObjectReader(self._git, process.stdin, process.stdout)

    def diff(self, pairs: Mapping[str, Pair]) -> str:
        trees = [self._tree({path: pair[side] for path, pair in pairs.items()}) for side in (0, 1)]
        return self._run("diff-tree", "-p", "-M", "--no-ext-diff", "--no-textconv", *trees).decode(errors="replace")

    def _tree(self, versions: Mapping[str, Version]) -> str:
        rows = (f"{each.mode:o} {each.blob}\t{path}\0" for path, each in versions.items() if each.blob)
        index = self.path / f"index-{os.urandom(6).hex()}"
        try:
            listing = os.fsencode("".join(rows))
            self._run("update-index", "-z", "--index-info", stdin=listing, GIT_INDEX_FILE=str(index))
            return self._run("write-tree", GIT_INDEX_FILE=str(index)).decode().strip()
        finally:
            index.unlink(missing_ok=True)

    def _run(self, *arguments: str, stdin: bytes = b"", **env: str) -> bytes:
        return self._git.run(*arguments, stdin=stdin, env=self._env | env).stdout


def expire(workspace: Workspace, days: int) -> None:
    """Counted from an instance's last snapshot or undo."""
    for instance in Instance.all(workspace):
        if not os.access(f"{workspace.instances_dir}/{instance.id}/{FOLDER}", os.F_OK):
            continue
        store = Store(instance)
        try:
            times = [item.stat().st_mtime for item in os.scandir(store.path) if item.name.endswith(".jsonl")]
            if time.time() - max(times or [store.path.stat().st_mtime]) > days * DAY and not instance.is_live:
                store.remove(f"they expired after undo_days, which was {days}")
        except FileNotFoundError:
            continue
        except OSError as error:
            notices.warn(f"The old snapshots in {store.path} could not be removed: {error.strerror}.")
