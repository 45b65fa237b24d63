"""`snapshots/steps.jsonl`: what each call changed, and each undo. Read in order, it gives what is in effect."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from harness.base.errors import UnreadableError, require_format
from harness.base.files import append_line
from harness.instance.instance import read_json_lines
from harness.instance.snapshots_scan import parents
from harness.instance.snapshots_store import Pair, Store, Version

FORMAT = 1


class Event(StrEnum):
    STEP = "step"
    # Written before any file is touched, and followed by DONE.
    UNDO = "undo"
    DONE = "done"
    REDONE = "redone"


class Kind(StrEnum):
    ADDED = "added"
    MODIFIED = "modified"
    DELETED = "deleted"


@dataclass
class Change:
    path: str
    # More than one where somebody else changed the file between two calls.
    spans: list[Pair]
    by_command: bool = False
    # Why it may not be the run's to take back.
    doubt: str = ""

    @property
    def before(self) -> Version:
        return self.spans[0][0]

    @property
    def after(self) -> Version:
        return self.spans[-1][1]

    @property
    def is_folder(self) -> bool:
        return not any(version.blob for span in self.spans for version in span)

    @property
    def kind(self) -> Kind:
        was, is_now = (bool(each.mode if self.is_folder else each.blob) for each in (self.before, self.after))
        return Kind.MODIFIED if was and is_now else Kind.ADDED if is_now else Kind.DELETED

    @property
    def name(self) -> str:
        return self.path + "/" * (self.is_folder or self.before.is_ignored_folder)

    def as_dict(self) -> dict[str, Any]:
        facts = {"path": self.name, "change": self.kind, "by_command": self.by_command}
        return facts | {"can_undo": not self.before.lacks_copy} | ({"doubt": self.doubt} if self.doubt else {})


@dataclass
class Step:
    turn: str
    pairs: dict[str, Pair]
    by_command: bool
    doubts: dict[str, str]
    # What no undo takes back: a commit, or a command that was not watched.
    remark: str
    # No call made it: it came while a command ran in the background.
    is_between: bool


@dataclass
class Undo:
    steps: set[int]
    # What each path held, and what it was given.
    pairs: dict[str, Pair]
    is_done: bool = False


@dataclass
class Log:
    store: Store
    folder: str = ""
    steps: list[Step] = field(default_factory=list)
    # Those in effect, oldest first.
    undos: list[Undo] = field(default_factory=list)

    @classmethod
    def read(cls, store: Store) -> "Log":
        log = cls(store)
        for record in read_json_lines(store.path / "steps.jsonl"):
            require_format(record.get("format"), FORMAT, f"The snapshots' log of {store.instance.id}")
            try:
                log._take(record)
            except (LookupError, TypeError, ValueError, AttributeError):
                hint = "Delete that folder to go on without them."
                raise UnreadableError(f"The snapshots in {store.path} are damaged.", hint) from None
        return log

    def _take(self, record: dict[str, Any]) -> None:
        pairs = {path: (Version(*old), Version(*new)) for path, (old, new) in record["pairs"].items()}
        match Event(record["event"]):
            case Event.STEP:
                self.folder = record["folder"]
                facts = (record["by_command"], record["doubts"], record["remark"], record.get("between", False))
                self.steps.append(Step(record["turn"], pairs, *facts))
            case Event.UNDO:
                undo = Undo(set(record["steps"]), pairs)
                # One that was cut short is carried on, and it saw the files first.
                if self.undos and not self.undos[-1].is_done:
                    earlier = self.undos.pop()
                    undo = Undo(undo.steps | earlier.steps, pairs | earlier.pairs)
                self.undos.append(undo)
            case Event.DONE:
                self.undos[-1].is_done = True
            case Event.REDONE:
                while not self.undos[-1].pairs:
                    self.undos.pop()
                last = self.undos[-1]
                last.pairs = {path: pair for path, pair in last.pairs.items() if path not in pairs}
                if not last.pairs:
                    self.undos.pop()

    def in_effect(self, numbers: Iterable[int]) -> list[Change]:
        """What these steps come to, less what is undone. Folders are included."""
        found: dict[str, Change] = {}
        for number in numbers:
            step, undos = self.steps[number], [undo for undo in self.undos if undo.is_done and number in undo.steps]
            for path, (before, after) in step.pairs.items():
                if any(path in undo.pairs for undo in undos):
                    continue
                change = found.setdefault(path, Change(path, []))
                start = change.spans.pop()[0] if change.spans and change.after == before else before
                if start != after:
                    change.spans.append((start, after))
                change.by_command |= step.by_command
                change.doubt = step.doubts.get(path, change.doubt)
        return [found[path] for path in sorted(found) if found[path].spans and not self._is_made_again(found[path])]

    def _is_made_again(self, change: Change) -> bool:
        """As a build's folder is, after a clean."""
        return change.before.is_ignored_folder and os.path.isdir(f"{self.folder}/{change.path}")

    @property
    def last_undo(self) -> Undo | None:
        """One that had to leave every file is passed over."""
        return next((undo for undo in reversed(self.undos) if undo.pairs), None)

    def of_turn(self, turn: str) -> list[int]:
        return [number for number, step in enumerate(self.steps) if step.turn == turn]

    def last_turn(self) -> list[int]:
        """The steps of the latest turn that changed something and has not been undone.

        Later steps between calls go with it. Taken alone, a server that writes all the time would hide every turn.
        """
        undone = {number for undo in self.undos if undo.is_done for number in undo.steps}
        turns = dict.fromkeys(step.turn for number, step in enumerate(self.steps) if number not in undone)
        found: list[int] = []
        for steps in map(self.of_turn, reversed(turns)):
            found += steps if self.in_effect(steps) else []
            if self.in_effect(number for number in steps if not self.steps[number].is_between):
                break
        return sorted(found)


def record(store: Store, event: Event, pairs: Mapping[str, Pair], **fields: object) -> None:
    append_line(store.path / "steps.jsonl", json.dumps({"format": FORMAT, "event": event, "pairs": pairs, **fields}))


def worth_listing(changes: list[Change]) -> list[Change]:
    """A folder goes without saying where something in it is listed."""
    implied = {parent for change in changes for parent in parents(change.path)}
    return [change for change in changes if not (change.is_folder and change.path in implied)]
