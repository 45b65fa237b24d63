"""The tools that run commands, to their end or in the background."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path

from harness.agent.background import PATIENT, BackgroundCommand
from harness.agent.permissions import Permissions
from harness.agent.processes import run_process, undecorated
from harness.agent.sandbox import Sandbox
from harness.base.config import Settings
from harness.base.text import one_line
from harness.loop.agent import Listener, ToolError, ToolOutput

# Goes around a change to that file, or with None around what may change any.
Watching = Callable[[Path | None], AbstractContextManager[object]]

_MOST_IN_BACKGROUND = 8
# Long enough to see a wrong name or a port that is taken.
_SECONDS_TO_START = 1.0


@dataclass
class CommandTools:
    project: Path
    permissions: Permissions
    sandbox: Sandbox
    settings: Callable[[], Settings]
    watching: Watching
    listener: Listener
    _background: dict[int, BackgroundCommand] = field(default_factory=dict)
    _last_id: int = 0

    def run_command(self, command: str, timeout: int = 0, background: bool = False) -> str:
        _check(command)
        if background and len(self.running()) >= _MOST_IN_BACKGROUND:
            raise ToolError(f"{_MOST_IN_BACKGROUND} commands are in the background already.", self._listing())
        self.permissions.require("command", command)
        return self._start(command) if background else self.run_unasked(command, timeout)

    def run_unasked(self, command: str, timeout: int = 0) -> str:
        _check(command)
        longest = self.settings().number("command_timeout")
        seconds = min(timeout, longest) if timeout > 0 else longest
        with self.watching(None):
            arguments = self.sandbox.prepare(command)
            output, code = run_process(arguments, self.project, self.sandbox.environment(), seconds, self._show)
        return _result(undecorated(output), code, f"Timed out after {seconds} s, and was stopped.")

    def read_output(self, id: int, wait: int = 0, until: str = "") -> str:
        job, longest = self._job(id), self.settings().number("command_timeout")
        with self.watching(None):
            job.wait(min(wait if wait > 0 else 30 if until else 0, longest), until)
        has_ended, output = job.has_ended, self._take(job)
        if has_ended:
            del self._background[id]
            return _with_ending(output, "It has ended." if job.code is None else f"It ended with exit code {job.code}.")
        missed = f", and has not printed {until!r} since the last read" if until not in output else ""
        return _with_ending(output or "(no new output)", f"It is still running{missed}.")

    def stop_command(self, id: int) -> str:
        job = self._job(id)
        if job.has_ended:
            return self.read_output(id)
        with self.watching(None):
            job.stop()
            job.join()
        del self._background[id]
        return _with_ending(self._take(job), "It was stopped.")

    def running(self) -> list[str]:
        return [job.command for job in self._background.values() if not job.has_ended]

    def close(self) -> None:
        jobs, self._background = self._background.values(), {}
        for job in jobs:
            job.stop()
        for job in jobs:
            job.join()

    def _start(self, command: str) -> str:
        id = self._last_id = self._last_id + 1
        with self.watching(None):
            arguments = self.sandbox.prepare(PATIENT + command)
            job = BackgroundCommand(command, arguments, self.project, self.sandbox.environment())
            self._background[id] = job
            try:
                job.wait(_SECONDS_TO_START)
            except BaseException:  # The model would never learn its id.
                self._background.pop(id).stop()
                raise
        if job.has_ended:
            del self._background[id]
            output = _result(self._take(job), job.code, "It did not run.")
            return _with_ending(output, "It has ended already, and nothing that it started is left running.")
        # By these first words a harvest knows that the command has not been seen to work.
        return f"Command running in the background, with id {id}.\n{self._take(job)}".rstrip()

    def _job(self, id: int) -> BackgroundCommand:
        if id not in self._background:
            raise ToolError(f"No command in the background has the id {id}.", self._listing())
        return self._background[id]

    def _listing(self) -> str:
        jobs = "; ".join(f"{id} ({one_line(job.command, 80)})" for id, job in self._background.items())
        return f"The ids are: {jobs}." if jobs else "There is none now. None outlives the run or chat that started it."

    def _take(self, job: BackgroundCommand) -> str:
        if output := job.take_output():
            self._show(output)
        return undecorated(output)

    def _show(self, text: str) -> None:
        self.listener(ToolOutput(text))


def _check(command: str) -> None:
    if not command.strip() or "\0" in command:
        raise ToolError("The command is empty, or holds a NUL character.")


def _result(output: str, code: int | None, without_code: str) -> str:
    if code == 0:
        return output if output.strip() else "(no output)"
    raise ToolError(_with_ending(output, without_code if code is None else f"Exit code {code}."))


def _with_ending(output: str, ending: str) -> str:
    return f"{output.rstrip()}\n[{ending}]".lstrip("\n")
