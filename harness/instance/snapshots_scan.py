"""Seeing what a project holds. git says what is ignored; a file is read again only when its `lstat` has changed."""

import json
import os
import re
import shutil
import stat
import subprocess
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

from harness.base import notices
from harness.base.errors import GitError, LimitError, UnreadableError
from harness.base.files import MIB, read_json, real_path, size_in_words, write_atomic
from harness.base.git import Git
from harness.base.project import Project, common_dir
from harness.base.text import count
from harness.instance.instance import Instance
from harness.instance.snapshots_store import DAY, NO_COPY, NOTHING, PLAIN_PATHS, Store, Version

MOST_PATHS = 50_000
MOST_SECONDS = 5.0
LARGEST_FILE = 32 * MIB
# Copied by one snapshot, smallest files first.
MOST_BYTES = 256 * MIB

_TABLE = "table.json"
_UNSETTLED = 0

# A signature, then a Version's fields.
Entry = tuple[int, int, str]
Table = dict[str, Entry]
Facts = dict[str, os.stat_result]


class Scanner:
    def __init__(self, store: Store, folder: Path, days: int) -> None:
        self.folder, self._store, self._days = folder, store, days
        self.table: Table = {}
        self.ignored: set[str] = set()
        # The commit and branch that are checked out.
        self.head = ""
        self._top = Path(Project.at(folder).path)
        self._stamps: list[int] | None = None
        self._head_stamps: list[int] | None = None
        self._rules = _repository_files(self._top)
        workspace, root = store.instance.workspace, real_path(store.instance.workspace.root)
        own = [workspace.souls_dir, workspace.instances_dir, workspace.cache_dir, root]
        own += [root / f"memory.db{ending}" for ending in ("", "-wal", "-shm", "-journal")]
        inner = (place for place in map(real_path, own) if place.is_relative_to(folder))
        self._workspace = {str(place.relative_to(folder)) for place in inner}

    @cached_property
    def base(self) -> Table:
        """The first scan makes or borrows it."""
        return _table_in(read_json(self._store.base / _TABLE))

    def distrust(self) -> None:
        """The next scan walks the project, though nothing that it knows has changed."""
        self._stamps = None

    def scan(self, known: Collection[str], also_ignored: Collection[str] = (), *, only_known: bool = False) -> Table:
        """`known` paths are seen even if ignored. Where nothing has changed, the same table is returned."""
        stamps = [_signature_at(path) for path in (self.folder, *self._rules)]
        if stamps == self._stamps and self._is_unchanged():
            return self.table
        self._stamps, started, ignored = None, time.time_ns(), set(also_ignored)
        facts = self._walk(known, ignored, only_known)
        if (self._store.base / _TABLE).exists() or self._borrow_base(facts):
            self.table = self._copy(facts, self.table or self.base, started)
        else:
            self.table = self.base = self._copy(facts, {}, started, to_base=True)
            write_atomic(self._store.base / _TABLE, json.dumps(self.base), durable=False)
            write_atomic(self._store.base / "folder", os.fsencode(self.folder), durable=False)
        if stamps[1:] != self._head_stamps:
            said = Git(self._top).text("rev-parse", "HEAD", "--symbolic-full-name", "HEAD", "--", check=False)
            self.head, self._head_stamps = " ".join(said.split()[:2]), stamps[1:]
        is_whole = not only_known and self.ignored.issuperset(also_ignored)
        with suppress(OSError):
            if is_whole and _is_settled(self.folder.stat(), started):
                self._stamps = stamps
        return self.table

    def _is_unchanged(self) -> bool:
        try:
            folder = os.open(self.folder, os.O_RDONLY)
            try:
                return all(_signature(os.lstat(path, dir_fd=folder)) == old[0] for path, old in self.table.items())
            finally:
                os.close(folder)
        except OSError:
            return False

    def _walk(self, known: Collection[str], ignored: set[str], only_known: bool) -> Facts:
        deadline, found = time.monotonic() + MOST_SECONDS, Facts()
        self.ignored = set()
        waiting = [("", only_known)]
        while waiting:
            prefix, is_hidden = waiting.pop()
            try:
                items = list(os.scandir(f"{self.folder}/{prefix}"))
            except (FileNotFoundError, NotADirectoryError):
                continue
            except PermissionError:
                notices.warn(f"Undo does not cover {self.folder / prefix}, which cannot be read.")
                continue
            if not is_hidden and (not prefix or any(item.name == ".git" for item in items)):
                self.ignored |= self._ignored_in(prefix, deadline)
                ignored |= self.ignored
            for item in items:
                path = prefix + item.name
                hides = is_hidden or path in ignored
                if item.name == ".git" or path in self._workspace or (hides and path not in known):
                    continue
                try:
                    facts = item.stat(follow_symlinks=False)
                except OSError:
                    continue
                if stat.S_ISDIR(facts.st_mode):
                    waiting.append((path + "/", hides))
                elif not (stat.S_ISREG(facts.st_mode) or stat.S_ISLNK(facts.st_mode)):
                    continue
                found[path] = facts
                if len(found) > MOST_PATHS and not only_known:
                    raise LimitError(f"it has over {MOST_PATHS:,} files and folders that are not ignored")
            if time.monotonic() > deadline and not only_known:
                raise _too_slow()
        return found

    def _ignored_in(self, prefix: str, deadline: float) -> set[str]:
        """By the repository's own rules and index. Where there is none that works, by the .gitignore files alone."""
        folder = self.folder / prefix
        top = folder if prefix else self._top
        for git_dir, tree in ((top / ".git", top), (self._store.path, folder)):
            env = PLAIN_PATHS | {"GIT_DIR": str(git_dir), "GIT_WORK_TREE": str(tree), "GIT_NO_LAZY_FETCH": "1"}
            with suppress(GitError):
                if "." not in (paths := _ignored(Git(folder), env, deadline)):
                    return {prefix + path for path in paths}
        raise GitError(f"git could not list what is ignored in {folder}.")

    def _borrow_base(self, facts: Facts) -> bool:
        """From the latest instance in this folder, unless it is old or far behind."""
        for other in reversed(Instance.all(self._store.instance.workspace)):
            base = Store(other).base
            with suppress(OSError, UnreadableError):
                if (base / "folder").read_bytes() != os.fsencode(self.folder):
                    continue
                if time.time() - (base / _TABLE).stat().st_mtime > self._days * DAY:
                    return False
                table = _table_in(read_json(base / _TABLE))
                stale = [new for path, new in facts.items() if path not in table or table[path][0] != _signature(new)]
                if len(stale) * 4 > len(facts) or sum(new.st_size for new in stale) > LARGEST_FILE:
                    return False
                shutil.copytree(base / "pack", self._store.base / "pack", copy_function=os.link, dirs_exist_ok=True)
                for name in (_TABLE, "folder"):
                    os.link(base / name, self._store.base / name)
                self.base = table
                return True
        return False

    def _copy(self, facts: Facts, earlier: Table, started: int, *, to_base: bool = False) -> Table:
        table, fresh = Table(), Facts()
        for path, new in facts.items():
            if (old := earlier.get(path)) and old[0] == _signature(new):
                table[path] = old
            else:
                fresh[path] = new
        for path, version in _versions(self._store, self.folder, fresh, LARGEST_FILE, MOST_BYTES, to_base).items():
            is_settled = version.lacks_copy or _is_settled(fresh[path], started)
            table[path] = (_signature(fresh[path]) if is_settled else _UNSETTLED, *version)
        if not self.table and (large := sorted(path for path, entry in table.items() if entry[2][:1] == NO_COPY)):
            limits = f"{size_in_words(LARGEST_FILE)} each and {size_in_words(MOST_BYTES)} in all"
            notices.warn(
                f"Undo keeps no copy of {count(len(large), 'file')}, such as {large[0]}: "
                f"it takes readable files up to {limits}. Name large files in .gitignore."
            )
        return table


def _ignored(git: Git, env: dict[str, str], deadline: float) -> set[str]:
    """The outermost files and folders that are ignored and not tracked."""

    def listed(*arguments: str, stdin: str = "") -> set[str]:
        with git.start(*arguments, env=env) as process:
            try:
                output, errors = process.communicate(os.fsencode(stdin), max(0, deadline - time.monotonic()))
            except subprocess.TimeoutExpired:
                process.kill()
                raise _too_slow() from None
        if process.returncode not in (0, 1):
            raise git.failure(arguments[0], errors)
        return {os.path.normpath(path) for path in os.fsdecode(output).split("\0") if path}

    if _git_version() >= (2, 32):
        paths = listed("ls-files", "-zoi", "--exclude-standard", "--directory")
        # It also lists a folder that merely holds nothing but ignored files.
        return paths - {parent for path in paths for parent in parents(path)}
    # With --directory, an older git misses all that is ignored inside an untracked folder.
    paths = listed("ls-files", "-zoi", "--exclude-standard")
    folders = {parent for path in paths for parent in parents(path)} | {"."}
    paths |= listed("check-ignore", "-z", "--stdin", stdin="".join(f"./{each}\0" for each in folders))
    return {path for path in paths if paths.isdisjoint(parents(path))}


@cache
def _git_version() -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", Git(Path("/")).text("version"))[:2]))


def look(store: Store, folder: Path, paths: Iterable[str], largest: int = LARGEST_FILE) -> dict[str, Version]:
    """What these hold now, with a copy of each. No symlink is followed."""
    found = {path: facts_of(folder, path) for path in paths}
    present = {path: facts for path, facts in found.items() if facts}
    return dict.fromkeys(found, NOTHING) | _versions(store, folder, present, largest, float("inf"), False)


def facts_of(folder: Path, path: str) -> os.stat_result | None:
    try:
        if all(stat.S_ISDIR(os.lstat(f"{folder}/{parent}").st_mode) for parent in parents(path)):
            return os.lstat(f"{folder}/{path}")
    except OSError:
        pass
    return None


def without_copy(facts: os.stat_result) -> Version:
    return Version(facts.st_mode, f"{NO_COPY}{facts.st_size}-{facts.st_mtime_ns}")


def parents(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path


def _versions(store: Store, folder: Path, facts: Facts, largest: int, room: float, to_base: bool) -> dict[str, Version]:
    found, wanted, read = {}, [], []
    for path, each in sorted(facts.items(), key=lambda item: item[1].st_size):
        found[path] = Version(each.st_mode) if stat.S_ISDIR(each.st_mode) else without_copy(each)
        if (stat.S_ISREG(each.st_mode) or stat.S_ISLNK(each.st_mode)) and each.st_size <= min(largest, room):
            room -= each.st_size
            wanted.append(path)

    def contents() -> Iterator[bytes]:
        for path in wanted:
            try:
                content = _content(f"{folder}/{path}", facts[path])
            except OSError:
                continue
            read.append(path)
            yield content

    blobs = store.add(contents(), to_base=to_base) if wanted else []
    return found | {path: Version(facts[path].st_mode, blob) for path, blob in zip(read, blobs, strict=True)}


def _content(file: str, facts: os.stat_result) -> bytes:
    if stat.S_ISLNK(facts.st_mode):
        return os.readlink(os.fsencode(file))
    with open(os.open(file, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb", buffering=0) as stream:
        return stream.read() or b""


def _signature(facts: os.stat_result) -> int:
    return hash((facts.st_mode, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns, facts.st_ino))


def _signature_at(path: Path) -> int:
    try:
        return _signature(os.stat(path))
    except OSError:
        return 0


def _is_settled(facts: os.stat_result, started: int) -> bool:
    """A second change within one tick of the disk's clock would leave the same signature. Some tick in seconds."""
    tick = 20_000_000 if facts.st_ctime_ns % 10**9 else 2 * 10**9
    return facts.st_ctime_ns + tick < started


def _repository_files(top: Path) -> list[Path]:
    """Those that change with a commit, a checkout, or what is tracked or ignored."""
    git_dir = top / ".git"
    with suppress(OSError):
        git_dir = top / os.fsdecode(git_dir.read_bytes()).removeprefix("gitdir:").strip()
    return [git_dir / name for name in ("HEAD", "index", "logs/HEAD")] + [common_dir(top) / "info/exclude"]


def _table_in(stored: dict[str, list[object]]) -> Table:
    return {path: tuple(entry) for path, entry in stored.items()}  # type: ignore[misc]


def _too_slow() -> LimitError:
    return LimitError(f"listing its files takes over {MOST_SECONDS:.0f} s")
