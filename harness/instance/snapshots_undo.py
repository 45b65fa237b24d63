"""Putting files back. Each is replaced in one step, and what it held is kept first."""

import os
import stat
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

from harness.base.files import MIB
from harness.base.git import ObjectReader
from harness.instance.snapshots_log import Change
from harness.instance.snapshots_scan import facts_of, look, parents, without_copy
from harness.instance.snapshots_store import NOTHING, Store, Version

# A file that is about to be replaced is worth a longer wait than a snapshot is.
_LARGEST_FILE = 512 * MIB
# One name, so that the next undo clears what a kill left.
_DRAFT = ".soul-undo.tmp"


class Action(StrEnum):
    RESTORE = "restore"
    REMOVE = "remove"
    # It is as it should be already.
    NONE = "none"
    # Somebody else changed it, so the person has to choose.
    CONFLICT = "conflict"
    # It cannot be put back.
    LEAVE = "leave"


@dataclass
class Move:
    path: str
    now: Version
    goal: Version
    action: Action
    why: str = ""

    @property
    def is_folder(self) -> bool:
        return not (self.now.blob or self.goal.blob)

    def as_dict(self) -> dict[str, Any]:
        name = self.path + "/" * (self.is_folder or self.goal.is_ignored_folder)
        return {"path": name, "action": self.action, "why": self.why}


class Choice(StrEnum):
    """What to do with the files that somebody else changed."""

    STOP = "stop"
    KEEP = "keep"
    FORCE = "force"


def plan(store: Store, folder: Path, changes: list[Change], choice: Choice, begun: Collection[str] = ()) -> list[Move]:
    """`begun` are paths that may be missing without anyone's work being in the way."""
    held = look(store, folder, (change.path for change in changes), _LARGEST_FILE)
    moves = {}
    for change in changes:
        path, now, goal = change.path, held[change.path], change.before
        move = moves[path] = Move(path, now, goal, Action.RESTORE if goal.mode else Action.REMOVE)
        facts = facts_of(folder, path)
        stamp = without_copy(facts) if facts else now
        is_as_left = change.after in (now, stamp) or (now == NOTHING and path in begun)
        if goal in (now, stamp):
            move.action = Action.NONE
        elif goal.is_ignored:
            move.action, move.why = Action.LEAVE, "a command deleted it, and it was ignored, so there is no copy"
        elif goal.lacks_copy or now.lacks_copy:
            move.action, move.why = Action.LEAVE, "it is too large or unreadable, so there is no copy"
        elif move.is_folder or choice == Choice.FORCE:
            continue
        elif not is_as_left or len(change.spans) > 1 or change.doubt:
            move.action = Action.LEAVE if choice == Choice.KEEP else Action.CONFLICT
            between = "somebody else changed it between the run's calls"
            move.why = (change.doubt or between) if is_as_left else "it has changed since"
    _leave_what_is_blocked(folder, moves)
    return list(moves.values())


def _leave_what_is_blocked(folder: Path, moves: dict[str, Move]) -> None:
    def goes(path: str) -> bool:
        return path in moves and moves[path].action != Action.LEAVE and not moves[path].goal.mode

    def takes_files(path: str) -> bool:
        if path in moves and moves[path].action != Action.LEAVE:
            return moves[path].goal.is_folder or (moves[path].now.is_folder and not moves[path].goal.blob)
        facts = facts_of(folder, path)
        return not facts or stat.S_ISDIR(facts.st_mode)

    for path in sorted(moves, reverse=True):
        move = moves[path]
        if move.action != Action.NONE and move.now.is_folder and not move.goal.is_folder:
            with suppress(OSError):
                inner = (name for name in sorted(os.listdir(folder / path)) if name != _DRAFT)
                if stays := next((name for name in inner if not goes(f"{path}/{name}")), None):
                    move.action, move.why = Action.LEAVE, f"it still holds {stays}"
    for path in sorted(moves):
        move = moves[path]
        is_written = move.goal.mode and not move.goal.is_ignored and move.action != Action.NONE
        if is_written and (block := next((each for each in parents(path) if not takes_files(each)), None)):
            move.action, move.why = Action.LEAVE, f"{block} is no longer a folder"


def carry_out(store: Store, folder: Path, moves: list[Move]) -> dict[str, str]:
    """Returns the paths that failed, each with the cause. One failure does not stop the others."""
    failed: dict[str, str] = {}
    moves = sorted(moves, key=lambda move: move.path)
    with store.reading() as reader:
        inwards, outwards = moves, moves[::-1]
        for stage, order in ((_unlock, inwards), (_clear, outwards), (_write, inwards), (_set_folder_mode, outwards)):
            for move in order:
                try:
                    if move.path not in failed:
                        stage(folder, move, reader)
                except OSError as error:
                    failed[move.path] = error.strerror or str(error)
    return failed


def _unlock(folder: Path, move: Move, reader: ObjectReader) -> None:
    if move.now.is_folder and ~move.now.mode & stat.S_IRWXU:
        os.chmod(folder / move.path, stat.S_IMODE(move.now.mode) | stat.S_IRWXU)


def _clear(folder: Path, move: Move, reader: ObjectReader) -> None:
    place = folder / move.path
    if move.now.is_folder and not move.goal.is_folder:
        (place / _DRAFT).unlink(missing_ok=True)
        place.rmdir()
    elif move.now.blob and not move.goal.blob:
        place.unlink()


def _write(folder: Path, move: Move, reader: ObjectReader) -> None:
    place = folder / move.path
    if not move.goal.mode:
        return
    for parent in (folder / each for each in [*parents(move.path)][::-1]):
        if parent.is_symlink():
            raise OSError(f"{parent} is a symlink")
        parent.mkdir(exist_ok=True)
    if move.goal.is_folder:
        place.mkdir(mode=0o700, exist_ok=True)
        return
    if (content := reader.blob(move.goal.blob)) is None:
        raise OSError("its copy is missing from the snapshots")
    draft = place.with_name(_DRAFT)
    draft.unlink(missing_ok=True)
    try:
        if move.goal.is_link:
            os.symlink(content, draft)
        else:
            with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
                file.write(content)
                os.fchmod(file.fileno(), stat.S_IMODE(move.goal.mode))
        os.replace(draft, place)
    finally:
        draft.unlink(missing_ok=True)


def _set_folder_mode(folder: Path, move: Move, reader: ObjectReader) -> None:
    """Last, since the mode may forbid writing."""
    if move.goal.is_folder:
        os.chmod(folder / move.path, stat.S_IMODE(move.goal.mode))
