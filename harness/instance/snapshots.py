"""Watching an agent's calls. What changes during one is the run's, and all else is the person's own.

While a command runs in the background, the time between calls is watched too, and a change there may be either's.
"""

import json
import os
import stat
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from harness.base import notices
from harness.base.config import Settings
from harness.base.errors import LimitError, SoulError
from harness.base.files import read_json_or_nothing, real_path, write_atomic
from harness.instance.instance import Instance
from harness.instance.snapshots_ignored import Names, deleted, names_of
from harness.instance.snapshots_log import Change, Event, Log, record, worth_listing
from harness.instance.snapshots_scan import Scanner, Table, facts_of, look, parents
from harness.instance.snapshots_store import IGNORED, NOTHING, Pair, Store, Version, expire

# While a command runs, this holds the project as it was before, so that a kill loses nothing.
_OPEN = "open.json"
_KILLED = "the run was killed during a command, so this may have been changed afterwards"
_BETWEEN = "it changed while a command ran in the background, so it may be your own change"
_MOVED = "it may be an ignored file that a command moved here"
_UNWATCHED = "Some of its calls were not watched, so what they changed is not listed: {}."


class _Start(NamedTuple):
    table: Table
    ignored: set[str]
    head: str
    time: int
    ignored_names: Names


class Snapshots:
    """A failure here is a warning, and never stops a call. With `undo_days` at 0, nothing is kept."""

    def __init__(self, instance: Instance, project_folder: Path, settings: Settings) -> None:
        self._store, self._days = Store(instance), settings.number("undo_days")
        self._folder = real_path(project_folder)
        # Ignored files stay in sight where the run has changed them, or it was the run that had them ignored.
        self._touched: set[str] = set()
        # Ignored files that the run's own commands made, and so are nobody's loss.
        self._made: set[str] = set()
        # For each session, gives its commands that are in the background.
        self.in_background: list[Callable[[], Collection[str]]] = []
        # The project as last seen, for as long as such a command may have changed it since.
        self._last_seen: _Start | None = None
        self._turn = ""
        self._has_changes = self._is_too_large = False

    @cached_property
    def _scanner(self) -> Scanner:
        return Scanner(self._store, self._folder, self._days)

    def begin_turn(self) -> None:
        with self._warning():
            if not self._last_seen:
                settle(self._store)
            if self._days and not self._turn:
                expire(self._store.instance.workspace, self._days)
                self._touched = {path for step in Log.read(self._store).steps for path in _copied(step.pairs)}
        self._turn, self._has_changes = os.urandom(6).hex(), False

    def catch_up(self) -> None:
        """Records what has changed since the last call, if a command was left running."""
        if start := self._last_seen:
            with self._warning():
                self._finish(start, between=True)

    def between_turns(self) -> list[Change]:
        """What changed since the last turn is a turn of its own, so that the next can be undone without it."""
        if not self._last_seen:
            return []
        self.begin_turn()
        return self.end_turn()

    @contextmanager
    def undoing(self) -> Iterator[list[str]]:
        """Around a chat's undo, which adds the paths that it wrote: they are no command's work."""
        self.catch_up()
        if self._last_seen:
            (self._store.path / _OPEN).unlink(missing_ok=True)
        written: list[str] = []
        try:
            yield written
        finally:
            if self._last_seen:
                with self._warning():
                    self._pass_over(look(self._store, self._folder, written))

    def end_turn(self) -> list[Change]:
        self.catch_up()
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
        self.catch_up()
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
            self._pass_over(after)

        return finish

    def _pass_over(self, written: Mapping[str, Version]) -> None:
        """So that what we wrote ourselves is not taken for the work of a command in the background."""
        self._scanner.distrust()
        if seen := self._last_seen:
            table = {path: entry for path, entry in seen.table.items() if path not in written}
            table |= {path: (0, *version) for path, version in written.items() if version.mode}
            self._last_seen = self._open(seen._replace(table=table))

    def _watch_all(self) -> Callable[[], None] | None:
        try:
            start = self._last_seen or self._open(self._first_look())
        except LimitError as error:
            self._is_too_large = True
            notices.warn(
                f"Undo will cover edits but not commands in {self._folder}: {error.message}. "
                "Name what can be made again in .gitignore, or work in a smaller folder."
            )
            self._record({}, remark=_UNWATCHED.format("the project was too large"))
            return None
        return lambda: self._finish(start)

    def _first_look(self) -> _Start:
        scanner = self._scanner
        table = scanner.scan(self._touched)
        return _Start(table, scanner.ignored, scanner.head, time.time_ns(), names_of(self._folder, scanner.ignored))

    def _open(self, start: _Start) -> _Start:
        news = {path: start.table.get(path) for path in _differing(self._scanner.base, start.table)}
        opened = {"turn": self._turn, "folder": str(self._folder), "news": news, "head": start.head}
        ignored = {"ignored": list(start.ignored), "ignored_names": start.ignored_names}
        write_atomic(self._store.path / _OPEN, json.dumps(opened | ignored), durable=False)
        return start

    def _finish(self, start: _Start, *, between: bool = False) -> None:
        # Asked before the scan, which then sees the last writes of a command that has ended.
        goes_on = any(running() for running in self.in_background)
        scanner, self._last_seen = self._scanner, None
        pairs, remark = _since(start, scanner)
        if any(path in start.table for path in scanner.ignored - start.ignored):
            self._touched.update(start.table)
        ignored = start.ignored | scanner.ignored
        names = names_of(self._folder, ignored)
        doubts = dict.fromkeys(pairs, _BETWEEN) if between else _moved_in(start, scanner, pairs)
        pairs |= _lost(start, scanner, names, self._made)
        self._record(pairs, by_command=True, between=between, doubts=doubts, remark=remark)
        if not between:
            self._made |= names.keys() - start.ignored_names.keys()
        if goes_on:
            # From this very scan, so that no moment goes unwatched.
            ignored = {path for path in ignored if os.path.lexists(self._folder / path)}
            self._last_seen = self._open(_Start(scanner.table, ignored, scanner.head, time.time_ns(), names))
        else:
            (self._store.path / _OPEN).unlink(missing_ok=True)

    def _record(
        self,
        pairs: dict[str, Pair],
        *,
        by_command: bool = False,
        between: bool = False,
        doubts: Mapping[str, str] = {},
        remark: str = "",
    ) -> None:
        if pairs or remark:
            facts = {"turn": self._turn, "folder": str(self._folder), "by_command": by_command, "between": between}
            record(self._store, Event.STEP, pairs, doubts=doubts, remark=remark, **facts)
            copied = _copied(pairs)
            self._touched.update(copied, *map(parents, copied))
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
    start = _Start(scanner.table, set(opened["ignored"]), opened["head"], 0, opened.get("ignored_names", {}))
    pairs, remark = _since(start, scanner)
    pairs |= _lost(start, scanner, names_of(scanner.folder, start.ignored))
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


def _lost(start: _Start, scanner: Scanner, names: Names, made: Collection[str] = ()) -> dict[str, Pair]:
    """The ignored files that have gone, and of which there is no copy."""
    before = start.ignored_names
    if before.keys() <= names.keys():
        return {}
    gone = deleted(scanner.folder, before, names, {*start.table, *made})
    return {path: (Version(stat.S_IFDIR if before[path] else stat.S_IFREG, IGNORED), NOTHING) for path in gone}


def _copied(pairs: Mapping[str, Pair]) -> list[str]:
    """An ignored file that was deleted stays out of the snapshots when it comes back."""
    return [path for path, (before, _) in pairs.items() if not before.is_ignored]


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
