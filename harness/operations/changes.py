"""What an instance changed in its project, and putting it back."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness.base.config import Settings
from harness.base.errors import ConflictError, NotFoundError, SoulError
from harness.base.text import count
from harness.instance.instance import Instance
from harness.instance.snapshots import settle
from harness.instance.snapshots_log import Change, Event, Log, record, worth_listing
from harness.instance.snapshots_scan import parents
from harness.instance.snapshots_store import Store, expire
from harness.instance.snapshots_undo import Action, Choice, Move, carry_out, plan

_CANNOT_TELL = (
    "Snapshots cannot tell who made a change while a command ran: an edit of yours at that time is listed too."
)
_WRITES = (Action.RESTORE, Action.REMOVE)


@dataclass
class Changes:
    instance: str
    files: list[Change]
    diff: str
    remarks: list[str]
    can_redo: bool

    def as_dict(self) -> dict[str, Any]:
        return vars(self) | {"files": [change.as_dict() for change in self.files]}


@dataclass
class Undoing:
    instance: str
    folder: str
    moves: list[Move]
    remarks: list[str]
    can_redo: bool
    is_done: bool = False
    failed: dict[str, str] = field(default_factory=dict)

    @property
    def listed(self) -> list[Move]:
        """A folder goes without saying where something in it is listed, unless it stays against expectation."""
        moves = [move for move in self.moves if move.action != Action.NONE]
        implied = {parent for move in moves for parent in parents(move.path)}
        return [move for move in moves if not move.is_folder or move.path not in implied or move.why]

    @property
    def written(self) -> list[str]:
        return [move.path for move in self.moves if self.is_done and move.action in _WRITES]

    def having(self, *actions: Action) -> list[Move]:
        return [move for move in self.listed if move.action in actions]

    def as_dict(self) -> dict[str, Any]:
        facts = {"instance": self.instance, "folder": self.folder, "done": self.is_done, "failed": self.failed}
        return facts | {"files": [move.as_dict() for move in self.listed], "remarks": self.remarks}


def changes(instance: Instance, settings: Settings, *, last_turn: bool = False) -> Changes:
    """Less what has been undone. It may be asked while the instance is at work."""
    store = Store(instance)
    if store.exists and not instance.is_live:
        with instance.running():
            settle(store)
    log = _log(store, settings)
    steps = _steps(log, last_turn)
    found = log.in_effect(steps)
    diffs = []
    # A file that somebody else changed between two calls appears again, so that their lines never do.
    for depth in range(max((len(change.spans) for change in found), default=0)):
        spans = {change.path: change.spans[depth] for change in found if depth < len(change.spans)}
        diffs.append(store.diff({path: span for path, span in spans.items() if not any(v.lacks_copy for v in span)}))
    return Changes(instance.id, worth_listing(found), "".join(diffs), _remarks(log, steps, found), bool(log.last_undo))


def has_changes(instance: Instance) -> bool:
    """Whether an undo would find something. Snapshots that cannot be read are named when they are asked for."""
    with suppress(SoulError, OSError):
        log = Log.read(Store(instance))
        return bool(log.in_effect(_steps(log, last_turn=False)))
    return False


def undo(
    instance: Instance,
    settings: Settings,
    approve: Callable[[Undoing], bool],
    *,
    choice: Choice = Choice.STOP,
    redo: bool = False,
    last_turn: bool = False,
    is_held: bool = False,
) -> Undoing:
    """Nothing changes unless `approve` agrees to the plan and it has no conflict. `redo` takes back the last undo.

    `is_held`: the caller is the instance's own chat, and holds `instance.running()`.
    """
    store = Store(instance)
    _log(store, settings)
    with nullcontext() if is_held else _at_rest(instance):
        settle(store)
        log = Log.read(store)
        steps = [] if redo else _steps(log, last_turn)
        last = log.last_undo
        wanted = log.in_effect(steps)
        if redo and last:
            wanted = [Change(path, [pair]) for path, pair in sorted(last.pairs.items())]
            # No copy of the run's is at stake here, and a later undo could not bring the person's back.
            choice = Choice.STOP if choice == Choice.FORCE else choice
        folder, begun = Path(log.folder), last.pairs if last and (redo or not last.is_done) else ()
        if wanted and not folder.is_dir():
            raise NotFoundError(f"The project folder {folder} is gone.", "Make it again, even empty, or move it back.")
        moves = plan(store, folder, wanted, choice, begun)
        if redo:
            # What the undo found in place and never touched is not the redo's to touch either.
            for move in (move for move, change in zip(moves, wanted, strict=True) if change.before == change.after):
                move.action = Action.NONE
        undoing = Undoing(instance.id, log.folder, moves, _remarks(log, steps, wanted), bool(last))
        if not moves or not approve(undoing) or undoing.having(Action.CONFLICT):
            return undoing
        writes = [move for move in moves if move.action in _WRITES]
        if not set(map(repr, writes)) <= set(map(repr, plan(store, folder, wanted, choice, begun))):
            raise ConflictError("The project changed while you were asked. Nothing was put back.", "Try again.")
        pairs = {move.path: (move.now, move.goal) for move in moves if move.action != Action.LEAVE}
        if not redo:
            record(store, Event.UNDO, pairs, steps=steps)
        undoing.failed = carry_out(store, folder, writes)
        if not undoing.failed:
            # A folder that had to stay is no reason to offer the same redo again.
            stayed = {move.path: (move.now, move.now) for move in moves if move.is_folder}
            record(store, *((Event.REDONE, stayed | pairs) if redo else (Event.DONE, {})))
        undoing.is_done = True
        instance.log(f"{'Redo' if redo else 'Undo'} of {count(len(undoing.having(*_WRITES)), 'change')}.")
        return undoing


@contextmanager
def _at_rest(instance: Instance) -> Iterator[None]:
    if instance.is_live:
        raise ConflictError(f"{instance.id} is still at work.", "Let it end, or use /undo in its chat.")
    with instance.running():
        yield


def _log(store: Store, settings: Settings) -> Log:
    instance, days = store.instance, settings.number("undo_days")
    if days:
        expire(instance.workspace, days)
    if not store.exists and (why := store.why_removed):
        raise NotFoundError(
            f"The snapshots of {instance.id} are gone: {why}.", f"`soul show {instance.id}` still tells what it did."
        )
    if not store.exists and (parent := instance.record.get("parent")):
        raise NotFoundError(f"What {instance.id} changed counts as its parent's.", f"Name {parent} instead.")
    if not store.exists and not days:
        raise NotFoundError(f"{instance.id} has no snapshots: undo_days is 0.", "Set it to keep them for later runs.")
    return Log.read(store)


def _steps(log: Log, last_turn: bool) -> list[int]:
    return log.last_turn() if last_turn else list(range(len(log.steps)))


def _remarks(log: Log, steps: list[int], found: list[Change]) -> list[str]:
    remarks = [log.steps[number].remark for number in steps]
    if why := log.store.why_removed:
        remarks.append(f"Its earlier snapshots are gone: {why}.")
    if log.undos and not log.undos[-1].is_done:
        remarks.append("An undo was cut short. Another finishes it, and a redo takes it back.")
    if any(change.by_command for change in found):
        remarks.append(_CANNOT_TELL)
    return list(dict.fromkeys(filter(None, remarks)))
