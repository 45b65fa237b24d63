"""The scratch folder in which a trial happens: its runs in order, and the fence around each."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from harness.agent.processes import Finished, run_process
from harness.agent.sandbox import Boundary, Sandbox, why_unavailable
from harness.agent.session import Session, project_folder
from harness.agent.system_prompt import build_prompt
from harness.base import notices
from harness.base.errors import SoulError
from harness.base.files import real_path, write_atomic
from harness.base.text import keep_ends, slug
from harness.instance.instance import Instance, InstanceKind, read_uses
from harness.instance.transcript import Transcript
from harness.loop.agent import RunStatus, Tool
from harness.providers.model import AuthError, ContextOverflowError, Model, ModelError
from harness.search.database import Progress
from harness.search.index import Index
from harness.soul.soul import Soul
from harness.trial.arms import WITH, WITHOUT, Original, copy, history_of, make_arms, remove
from harness.trial.results import Results, Run, RunOutcome, TrialStop
from harness.trial.suite import Suite, Task

_SHOWN_OF_OUTPUT = 2000
# What the shell exits with where it cannot find or start a program.
_NOT_RUNNABLE = (126, 127)

_MOST_LOST_IN_A_ROW = 3


@dataclass(frozen=True)
class Fence:
    read_only: Sequence[Path]
    hidden: Sequence[Path]
    # Where there is no sandbox, a change to one of these is at least noticed.
    watched: Sequence[Path] = ()


class FencedSandbox(Sandbox):
    def __init__(self, instance: Instance, setting: str, fence: Fence) -> None:
        boundary = Boundary(instance, project_folder(instance))
        # One that holds the copy itself, as /tmp would, cannot be closed.
        boundary.protected += [path for path in fence.read_only if path not in boundary.project.parents]
        boundary.protected.sort()
        boundary.steering += fence.watched
        super().__init__(boundary, setting)
        self._hidden = set(fence.hidden)

    def environment(self) -> dict[str, str]:
        # So that one run's temporary files are not the next one's head start.
        return super().environment() | {"TMPDIR": str(self._boundary.project.parent.parent / "tmp")}

    def _mounts(self) -> Iterator[str]:
        yield from super()._mounts()
        for path in sorted(self._hidden):
            if path.exists() and self._hidden.isdisjoint(path.parents):
                yield from ("--tmpfs", str(path)) if path.is_dir() else ("--ro-bind", "/dev/null", str(path))


class FencedSession(Session):
    def __init__(self, soul: Soul, instance: Instance, model: Model, flags: Mapping[str, Any], fence: Fence) -> None:
        super().__init__(soul, instance, model, flags=flags)
        self.sandbox = self.toolbox.sandbox = FencedSandbox(instance, soul.settings(flags).text("sandbox"), fence)

    def server_tools(self) -> list[Tool]:
        """None: what a server keeps would be the next run's head start."""
        return []


class SetupError(SoulError):
    """A task's `setup` command failed, so the agent never started."""


@contextmanager
def open_bench(
    soul: Soul, suite: Suite, revisions: Sequence[str], flags: Mapping[str, Any], keep: Path | None = None
) -> Iterator["Bench"]:
    """`flags` are settings from the command line. Each run's records are copied to a folder in `keep`."""
    with TemporaryDirectory(prefix="soul-", ignore_cleanup_errors=True) as folder:
        yield Bench(soul, suite, revisions, flags, real_path(Path(folder)), real_path(keep) if keep else None)


class Bench:
    def __init__(
        self,
        soul: Soul,
        suite: Suite,
        revisions: Sequence[str],
        flags: Mapping[str, Any],
        scratch: Path,
        keep: Path | None,
    ) -> None:
        self.suite, self.settings = suite, soul.settings(flags)
        self._flags, self._scratch, self._keep = flags, scratch, keep
        # The same for every run, so that prompts differ only in what is being tried.
        self._work = scratch / "work"
        self.arms = make_arms(soul, revisions, scratch)
        workspace = soul.workspace
        records = (workspace.souls_dir, workspace.instances_dir, workspace.cache_dir, workspace.root / "memory.db")
        private = [*map(real_path, (*records, soul.path)), *([keep] if keep else [])]
        needed = [*suite.hidden, *(path for task in suite.tasks for path in task.restore)]
        folders = list(dict.fromkeys(task.project for task in suite.tasks))
        self._originals = {
            folder: Original(
                folder,
                scratch / "originals" / str(number),
                needed=needed,
                without=[scratch, *(path for path in private if not folder.is_relative_to(path))],
            )
            for number, folder in enumerate(folders)
        }
        for original in self._originals.values():
            self.arms.recognise(original.project, original.identity_at(self._work))
        histories = [path for folder in (*folders, suite.path.parent) for path in history_of(folder)]
        projects = [Path(original.project.path) for original in self._originals.values()]
        self._read_only = [real_path(workspace.root), *projects, *suite.hidden]
        self._unseen = [*private, scratch / "originals"]
        self._unseen_by_agent = [*suite.hidden, *histories]
        self._real_soul = real_path(soul.path)

    @property
    def unsandboxed_because(self) -> str:
        return "the sandbox setting is off" if self.settings.text("sandbox") == "off" else why_unavailable()

    def rehearse(self, progress: Progress | None = None) -> dict[str, list[str]]:
        """Finds what would waste the trial, at no cost in tokens. Returns what each task's prompt will serve."""
        for soul in self.arms.souls.values():
            # Otherwise early runs would search by words and later ones by meaning.
            with Index(soul, progress) as index:
                index.embed()
        served = {}
        for task in self.suite.tasks:
            with self._fresh(task, WITH) as instance:
                found: set[str] = set()
                for arm, soul in self.arms.souls.items():
                    prompt = build_prompt(soul, instance.project, task.text, soul.settings(self._flags))
                    found.update(self.arms.served(arm, prompt.recalled))
                served[task.name] = sorted(found)
                output, code = self._check(task, instance, "")
            if code == 0:
                notices.warn(f"The check of {task.name} passes before any work is done.")
            elif code is None or code in _NOT_RUNNABLE:
                notices.warn(f"The check of {task.name} may be unable to run: {keep_ends(output, 300)}")
        return served

    def attempt(self, task: Task, run: Run, model: Model, max_tokens: int, *, is_cap: bool) -> None:
        """Fills in `run` as it goes, so that what was spent is known however it ends.

        With `is_cap`, `max_tokens` is what the trial has left, and reaching it is no fault of the run's.
        """
        soul = self.arms.souls[run.arm]
        watched = [self._real_soul, *(path for path in self.suite.hidden if path != self.suite.path)]
        fence = Fence(self._read_only, [*self._hidden_from(run.arm), *self._unseen_by_agent], watched)
        with self._fresh(task, run.arm) as instance, self._keeping(run, instance):
            flags = {**self._flags, "max_tokens": max_tokens, "undo_days": 0}
            session = FencedSession(soul, instance, model, flags, fence)
            answer = ""
            try:
                # No closing question and no harvest: the notes go with the instance.
                with instance.running(), session:
                    outcome = session.carry_on()
                run.status, answer = outcome.status, outcome.text
            except ContextOverflowError as error:
                run.status, run.error = RunStatus.FAILED, error.message  # The run's own doing, not the provider's.
            finally:
                run.usage, run.refused = session.usage, session.permissions.unasked.total()
                records = Transcript(instance.transcript_path).records()
                run.turns = sum(record.get("role") == "assistant" for _, record in records)
                run.served = self.arms.served(run.arm, [str(use.get("path")) for use in read_uses(instance)])
            self._require_untouched(session.sandbox.take_changes())
            if not (is_cap and run.status == RunStatus.TOKEN_LIMIT):
                output, code = self._check(task, instance, answer)
                run.outcome, run.check_output = RunOutcome.PASSED if code == 0 else RunOutcome.FAILED, output

    @contextmanager
    def _fresh(self, task: Task, arm: str) -> Iterator[Instance]:
        soul = self.arms.souls[arm]
        try:
            (self._work / "tmp").mkdir(parents=True)
            folder = self._work / "project" / task.project.name
            project = self._originals[task.project].lay_out(folder, self.suite.hidden)
            instance = Instance.create(soul.workspace, soul.name, project, task.text, kind=InstanceKind.RUN)
            output, code = self._shell(task, instance, task.setup) if task.setup else Finished("", 0)
            if code != 0:
                raise SetupError(f"The setup of {task.name} failed: {output}", "It runs in a copy of the project.")
            yield instance
        finally:
            remove(self._work, self._scratch)
            remove(soul.workspace.instances_dir, self._scratch)

    @contextmanager
    def _keeping(self, run: Run, instance: Instance) -> Iterator[None]:
        try:
            yield
        finally:
            if self._keep:
                number = [task.name for task in self.suite.tasks].index(run.task) + 1
                folder = self._keep / f"{number}-{slug(run.task) or 'task'}-{run.repeat}-{run.arm}"
                copy(instance.path, folder)
                write_atomic(folder / "check.txt", run.check_output + "\n", durable=False)

    def _check(self, task: Task, instance: Instance, answer: str) -> Finished:
        folder = self._work / "project" / task.project.name
        if folder.is_symlink() or not folder.is_dir() or real_path(folder) != folder:
            return Finished("The agent removed the project.", 1)
        self._originals[task.project].put_back(folder, [*self.suite.hidden, *task.restore])
        write_atomic(instance.path / "answer.txt", answer, durable=False)
        return self._shell(task, instance, task.check)

    def _shell(self, task: Task, instance: Instance, command: str) -> Finished:
        """Fenced too, since a check runs the agent's code."""
        arm = next(arm for arm, soul in self.arms.souls.items() if soul.workspace is instance.workspace)
        sandbox = FencedSandbox(instance, self.settings.text("sandbox"), Fence(self._read_only, self._hidden_from(arm)))
        ours = {"SUITE": str(self.suite.path.parent), "ANSWER": str(instance.path / "answer.txt")}
        arguments = sandbox.prepare(f"set -e\n{command}")
        output, code = run_process(arguments, project_folder(instance), sandbox.environment() | ours, task.timeout)
        ending = f"Timed out after {task.timeout} s." if code is None else f"Exit code {code}." if code else ""
        return Finished(f"{keep_ends(output.strip(), _SHOWN_OF_OUTPUT)}\n{ending}".strip(), code)

    def _hidden_from(self, arm: str) -> list[Path]:
        return [*self._unseen, *(soul.workspace.root for name, soul in self.arms.souls.items() if name != arm)]

    def _require_untouched(self, changes: list[str]) -> None:
        for path in changes:
            if any(map(Path(path).is_relative_to, (self._scratch, *self.suite.hidden))):
                raise SoulError(
                    f"{path} changed during a run with no sandbox, so later results could not be trusted.",
                    "Put it back if it is yours, and run the trial where bubblewrap works.",
                )
            notices.warn(f"{os.path.dirname(path)} changed during a run with no sandbox. See `soul status`.")


def schedule(tasks: Sequence[Task], repeats: int) -> Iterator[tuple[Task, Run]]:
    """A pair's runs are adjacent and take turns to go first, so drift in the provider favours neither arm."""
    for repeat in range(1, repeats + 1):
        for position, task in enumerate(tasks):
            for arm in (WITH, WITHOUT) if (repeat + position) % 2 else (WITHOUT, WITH):
                yield task, Run(task.name, repeat, arm)


def run_trial(bench: Bench, model: Model, repeats: int, token_cap: int, on_run: Callable[[Run], None]) -> Results:
    """`token_cap` counts output and uncached input; 0 is no cap. Whatever stops the trial, its runs are returned."""
    results = Results()
    try:
        for task, run in schedule(bench.suite.tasks, repeats):
            left, own_limit = token_cap - results.usage.fresh_tokens, bench.settings.number("max_tokens")
            if token_cap and left <= 0:
                results.stopped = TrialStop.TOKEN_CAP
                break
            is_cap = bool(token_cap) and not 0 < own_limit <= left
            results.runs.append(run)
            try:
                bench.attempt(task, run, model, left if is_cap else own_limit, is_cap=is_cap)
            except (ModelError, SetupError) as error:
                run.outcome, run.error = RunOutcome.LOST, error.message
                recent = [each.outcome for each in results.runs[-_MOST_LOST_IN_A_ROW:]]
                if isinstance(error, AuthError) or recent.count(RunOutcome.LOST) == _MOST_LOST_IN_A_ROW:
                    results.stopped, results.error = TrialStop.ERRORS, str(error)
            if run.outcome == RunOutcome.UNFINISHED:
                results.stopped = TrialStop.TOKEN_CAP
            on_run(run)
            if results.stopped:
                break
    except KeyboardInterrupt:
        results.stopped = TrialStop.INTERRUPTED
    except (SoulError, OSError) as error:
        results.stopped, results.error = TrialStop.ERRORS, str(error)
    return results
