"""A large soul's overall stamp, remembered for as long as none of its files changes.

An edit in place shows only in the file's own times, so every file has to be looked at. git does that in a third of
Python's time, on all cores, and while we search. It is given a listing of our own in a repository of our own, so that
no ignore rule, flag or setting of the soul's repository can hide a file.
"""

import json
import os
import struct
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from stat import S_ISREG

from harness.base.errors import SoulError
from harness.base.files import write_atomic
from harness.base.locks import locked
from harness.base.workspace import Workspace
from harness.search.database import UNSETTLED, is_recent, stamp_of, survey

# With fewer files, starting git costs what it saves.
_FEWEST = 5000
# git may count in whole seconds, so a newer file is looked at by us.
_SETTLED = 2_000_000_000
_ENTRY = struct.Struct(">10I20sH")
_EMPTY_BLOB = bytes.fromhex("e69de29bb2d1d6434b8b29ae775ad8c2e48c5391")
_WORD = 0xFFFFFFFF


@contextmanager
def checking_seal(workspace: Workspace, soul_name: str) -> Iterator[Callable[[], str]]:
    """Starts the check. What it yields waits for the stamp, which is empty with no seal or a broken one."""
    folder, root = _folder(workspace, soul_name), workspace.soul_path(soul_name)
    running: list[int] = []
    with suppress(OSError, ValueError, TypeError):
        sealed_root, stamp, times = json.loads((folder / "seal.json").read_bytes())
        # A copy of the workspace has another's seal.
        if sealed_root == str(root) and _are_unchanged(times):
            quiet = [(os.POSIX_SPAWN_OPEN, number, os.devnull, os.O_RDWR, 0) for number in range(3)]
            command = ["git", "-C", str(root), f"--git-dir={folder}", "--work-tree=.", "diff-files", "--quiet"]
            running.append(os.posix_spawnp("git", command, {"GIT_CONFIG_NOSYSTEM": "1"}, file_actions=quiet))

    def result() -> str:
        with suppress(OSError):
            # The listing is among `times`, so it was not replaced while git ran.
            if running and os.waitpid(running.pop(), 0)[1] == 0 and _are_unchanged(times):
                return str(stamp)
        return ""

    try:
        yield result
    finally:
        result()


def sealed_stamp(workspace: Workspace, soul_name: str) -> str:
    with checking_seal(workspace, soul_name) as result:
        return result()


def stamp_and_seal(workspace: Workspace, soul_name: str) -> str:
    """The overall stamp by a walk, which a large soul is spared the next time."""
    root, now = workspace.soul_path(soul_name), time.time_ns()
    entries: list[bytes] = []
    times: dict[str, int | None] = {}

    def note(path: str, facts: os.stat_result) -> None:
        if S_ISREG(facts.st_mode) and max(facts.st_ctime_ns, facts.st_mtime_ns) < now - _SETTLED:
            entries.append(_entry(os.fsencode(path), facts))
        else:
            times[f"{root}/{path}"] = facts.st_ctime_ns

    if (seen := survey(root, note)) is None:
        return UNSETTLED
    stamp = stamp_of(seen)
    if len(entries) >= _FEWEST > len(times):
        # A file that comes or goes changes its folder's time.
        others = [*(f"{root}/{name}" for name in seen), *(f"{root}/{name}" for name in seen.get("", ([], []))[0])]
        folders = {path: _changed(path) for path in others}
        if not any(changed and (changed > now or is_recent(changed, now)) for changed in folders.values()):
            with suppress(OSError, SoulError):  # It only saves time.
                _write(_folder(workspace, soul_name), entries, root, stamp, times | folders)
    return stamp


def _write(folder: Path, entries: list[bytes], root: Path, stamp: str, times: dict[str, int | None]) -> None:
    import hashlib

    entries.sort(key=lambda entry: entry[_ENTRY.size :])
    listing = b"".join([struct.pack(">4s2I", b"DIRC", 2, len(entries)), *entries])
    with locked(folder / "lock", "The seal", wait=0):
        for name in ("objects", "refs"):
            (folder / name).mkdir(exist_ok=True)
        (folder / "HEAD").write_text("ref: refs/heads/none\n")
        write_atomic(folder / "index", listing + hashlib.sha1(listing, usedforsecurity=False).digest())
        times[f"{folder}/index"] = _changed(f"{folder}/index")
        write_atomic(folder / "seal.json", json.dumps([str(root), stamp, times]), durable=False)


def _entry(path: bytes, facts: os.stat_result) -> bytes:
    """As in version 2 of git's index. No content is compared, so any blob's name will do."""
    changed, modified = divmod(facts.st_ctime_ns, 10**9), divmod(facts.st_mtime_ns, 10**9)
    mode = 0o100755 if facts.st_mode & 0o100 else 0o100644
    head = _ENTRY.pack(
        *(changed[0] & _WORD, changed[1], modified[0] & _WORD, modified[1]),
        *(facts.st_dev & _WORD, facts.st_ino & _WORD, mode, facts.st_uid, facts.st_gid, facts.st_size & _WORD),
        _EMPTY_BLOB,
        min(len(path), 0xFFF),
    )
    return head + path + bytes(8 - (_ENTRY.size + len(path)) % 8)


def _are_unchanged(times: dict[str, int | None]) -> bool:
    return all(_changed(path) == changed for path, changed in dict(times).items())


def _changed(path: str) -> int | None:
    try:
        return os.lstat(path).st_ctime_ns
    except OSError:
        return None


def _folder(workspace: Workspace, soul_name: str) -> Path:
    return workspace.cache_dir / "seals" / soul_name
