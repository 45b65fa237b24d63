"""Watching an agent's calls. Only what changes during one is the run's: all else is the person's own."""

import json
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from harness.base import notices
from harness.base.config import Settings
from harness.base.errors import LimitError, SoulError
from harness.base.files import read_json_or_nothing, real_path, write_atomic
from harness.instance.instance import Instance
from harness.instance.snapshots_log import Change, Event, Log, record, worth_listing
from harness.instance.snapshots_scan import Scanner, Table, facts_of, look, parents
from harness.instance.snapshots_store import NOTHING, Pair, Store, Version, expire

# While a command runs, this holds the project as it was before, so that a kill loses nothing.
_OPEN = "open.json"
_KILLED = "the run was killed during a command, so this may have been changed afterwards"
_MOVED = "it may be an ignored file that a command moved here"
_UNWATCHED = "Some of its calls were not watched, so what they changed is not listed: {}."


class _Start(NamedTuple):
    table: Table
    ignored: set[str]
    head: str
    time: int


class Snapshots:
    """A failure here is a warning, and never stops a call. With `undo_days` at 0, nothing is kept."""

    def __init__(self, instance: Instance, project_folder: Path, settings: Settings) -> None:
        self._store, self._days = Store(instance), settings.number("undo_days")
        self._folder = real_path(project_folder)
        # Ignored files stay in sight where the run has changed them, or it was the run that had them ignored.
        self._touched: set[str] = set()
        self._turn = ""
        self._has_changes = self._is_too_large = False

    @cached_property
    def _scanner(self) -> Scanner:
        return Scanner(self._store, self._folder, self._days)

    def begin_turn(self) -> None:
        with self._warning():
            settle(self._store)
            if self._days and not self._turn:
                expire(self._store.instance.workspace, self._days)
                self._touched = {path for step in Log.read(self._store).steps for path in step.pairs}
        self._turn, self._has_changes = os.urandom(6).hex(), False

    def end_turn(self) -> list[Change]:
        with self._warning():
            if self._has_changes:
                log = Log.read(self._store)
                return worth_listing(log.in_effect(log.of_turn(self._turn)))
        return []

    @contextmanager
    def watching(self, file: Path | None = None) -> Iterator[None]:
        """Around one edit of `file`, or with None around anything that may change any file."""
        finish: Callable[[], None] | None = None
        if not self._turn:
            self.begin_turn()
        if self._days and (file or not self._is_too_large):
            with self._warning():
                self._store.create()
                finish = self._watch_file(file) if file else self._watch_all()
        try:
            yield
        finally:
            if finish:
                with self._warning():
                    finish()

    def _watch_file(self, file: Path) -> Callable[[], None] | None:
        file = real_path(self._folder / file)
        if not file.is_relative_to(self._folder):
            return None
        path = str(file.relative_to(self._folder))
        if file.name == ".gitignore" and not self._is_too_large:
            with suppress(LimitError):
                self._touched.update(self._scanner.scan(self._touched))
        before = look(self._store, self._folder, [path, *parents(path)])

        def finish() -> None:
            after = look(self._store, self._folder, before)
            self._record({each: (old, after[each]) for each, old in before.items() if old != after[each]})
            self._touched.update(before)
            self._scanner.distrust()

        return finish

    def _watch_all(self) -> Callable[[], None] | None:
        scanner = self._scanner
        try:
            start = _Start(scanner.scan(self._touched), scanner.ignored, scanner.head, time.time_ns())
        except LimitError as error:
            self._is_too_large = True
            notices.warn(
                f"Undo will cover edits but not commands in {self._folder}: {error.message}. "
                "Name what can be made again in .gitignore, or work in a smaller folder."
            )
            self._record({}, remark=_UNWATCHED.format("the project was too large"))
            return None
        news = {path: start.table.get(path) for path in _differing(scanner.base, start.table)}
        opened = {"turn": self._turn, "folder": str(self._folder), "news": news, "head": start.head}
        write_atomic(self._store.path / _OPEN, json.dumps(opened | {"ignored": list(start.ignored)}), durable=False)

        def finish() -> None:
            pairs, remark = _since(start, scanner)
            if any(path in start.table for path in scanner.ignored - start.ignored):
                self._touched.update(start.table)
            self._record(pairs, by_command=True, doubts=_moved_in(start, scanner, pairs), remark=remark)
            (self._store.path / _OPEN).unlink()

        return finish

    def _record(
        self, pairs: dict[str, Pair], *, by_command: bool = False, doubts: Mapping[str, str] = {}, remark: str = ""
    ) -> None:
        if pairs or remark:
            facts = {"turn": self._turn, "folder": str(self._folder), "by_command": by_command}
            record(self._store, Event.STEP, pairs, doubts=doubts, remark=remark, **facts)
            self._touched.update(pairs, *map(parents, pairs))
            self._has_changes = True

    @contextmanager
    def _warning(self) -> Iterator[None]:
        try:
            yield
        except (OSError, SoulError) as error:
            cause = (error.message if isinstance(error, SoulError) else str(error)).rstrip(".")
            notices.warn(f"A snapshot failed, so undo may miss some changes: {cause}.")
            try:
                self._record({}, remark=_UNWATCHED.format("a snapshot failed"))
            except OSError:
                return


def settle(store: Store) -> None:
    """Records what has changed since a command that a kill cut short. The caller holds `instance.running()`."""
    opened = read_json_or_nothing(store.path / _OPEN)
    if not opened or not os.path.isdir(opened["folder"]):
        return
    scanner = Scanner(store, Path(opened["folder"]), days=0)
    entries = {**scanner.base, **opened["news"]}
    scanner.table = {path: (entry[0], entry[1], entry[2]) for path, entry in entries.items() if entry}
    pairs, remark = _since(_Start(scanner.table, set(opened["ignored"]), opened["head"], 0), scanner)
    facts = {"turn": opened["turn"], "folder": opened["folder"], "by_command": True}
    record(store, Event.STEP, pairs, doubts=dict.fromkeys(pairs, _KILLED), remark=remark, **facts)
    (store.path / _OPEN).unlink()


def _since(start: _Start, scanner: Scanner) -> tuple[dict[str, Pair], str]:
    """What was ignored at the start stays so. Otherwise a changed .gitignore would pass old files off as new."""
    remarks = []
    try:
        table = scanner.scan(start.table, start.ignored)
    except LimitError as error:
        table = scanner.scan(start.table, only_known=True)
        remarks.append(f"The files that one command added are not listed, and undo leaves them: {error.message}.")
        notices.warn(remarks[0])
    if scanner.head != start.head:
        moved = f"HEAD moved from {_spelled(start.head)} to {_spelled(scanner.head)}."
        remarks.append(f"{moved} Undo puts back files only: commits, branches and the index stay as they are.")
    pairs = {path: (_version(start.table, path), _version(table, path)) for path in _differing(start.table, table)}
    pairs = {path: pair for path, pair in pairs.items() if pair[0] != pair[1]}
    if folders := {path for path, pair in pairs.items() if NOTHING in pair and any(each.is_folder for each in pair)}:
        # One that came or went with nothing but ignored files in it, as a tool's cache does, is as good as ignored.
        folders &= {parent for path in start.ignored | scanner.ignored for parent in parents(path)}
        folders -= {parent for path in pairs.keys() - folders for parent in parents(path)}
    return {path: pair for path, pair in pairs.items() if path not in folders}, " ".join(remarks)


def _moved_in(start: _Start, scanner: Scanner, pairs: dict[str, Pair]) -> dict[str, str]:
    """Files older than the command, where it also made an ignored one vanish. Each may be the only copy."""
    if all(os.path.lexists(scanner.folder / path) for path in start.ignored - scanner.ignored):
        return {}
    seen = {"", *(entry[2] for entry in start.table.values())}
    novel = {path: facts_of(scanner.folder, path) for path, (_, new) in pairs.items() if new.blob not in seen}
    return {path: _MOVED for path, facts in novel.items() if facts and facts.st_mtime_ns < start.time - 20_000_000}


def _differing(old: Table, new: Table) -> list[str]:
    if old is new:
        return []
    return [path for path, entry in new.items() if old.get(path) != entry] + [path for path in old if path not in new]


def _version(table: Table, path: str) -> Version:
    return Version(*table[path][1:]) if path in table else NOTHING


def _spelled(head: str) -> str:
    commit, _, ref = head.partition(" ")
    branch = ref.removeprefix("refs/heads/") if ref != "HEAD" else "detached"
    return f"{commit[:8]} ({branch})" if head else "no commit"
