"""`soul run --runtime`: another agent, or any program, as the instance."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from harness.agent.memory import Memory
from harness.agent.skill_copies import copy_skills, skills_of
from harness.base import clock
from harness.base.config import Mode
from harness.base.errors import ConfigError, SoulError, UsageError
from harness.base.files import KIB, write_atomic, write_json
from harness.connect.brief import wording
from harness.connect.codex_config import WAIT, WAIT_MS
from harness.connect.host_setups import SETUPS
from harness.connect.wiring import Caller, wired_caller
from harness.instance.instance import Instance, InstanceStatus
from harness.intake import sessions
from harness.intake.hosts import NO_HOOKS, RUNTIME, SERVER, path_with_our_programs
from harness.intake.transcripts.host_files import read_lines, recognise
from harness.soul.soul import Soul

# What our own runs call them, and what the MCP server does.
_TOOL_NAMES = {"`update_state`": "`state`", "`read_knowledge`": "`read`", "`load_skill`": "`read`"}
_MODE_FLAGS = {"claude": "--permission-mode", "codex": "--sandbox"}
_MODES: dict[str, dict[str, str]] = {
    "claude": {Mode.PLAN: "default", Mode.ASK: "default", Mode.EDIT: "acceptEdits", Mode.AUTO: "auto"},
    "codex": {Mode.PLAN: "read-only", Mode.EDIT: "workspace-write", Mode.AUTO: "workspace-write"},
}
# Claude Code's own plan mode refuses `capture` whatever is allowed, so ours leaves it no other tool that writes.
_CLAUDE_READS_ONLY = ["--tools", "Read,Grep,Glob,Skill,WebFetch,WebSearch,AskUserQuestion", "--strict-mcp-config"]
_STATUS_OF_CODE = {0: InstanceStatus.DONE} | dict.fromkeys((129, 130, 143), InstanceStatus.INTERRUPTED)
# Linux takes 128 KiB in one argument or variable.
_LONGEST_ARGUMENT = 120 * KIB


class Runtime(NamedTuple):
    # claude, codex or command.
    kind: str
    words: list[str]

    @classmethod
    def parse(cls, spec: str) -> "Runtime":
        line = spec.removeprefix("command:")
        try:
            words = [line] if shutil.which(line) else shlex.split(line)
        except ValueError as error:
            raise UsageError(f"The runtime cannot be read: {error}.", "Check its quotes.") from None
        if not words or (line == spec and words[0] not in _MODES):
            raise UsageError(f"{spec!r} is not a runtime.", "Name `claude`, `codex` or `command:PROGRAM`.")
        if not (program := shutil.which(words[0])):
            raise ConfigError(f"The program {words[0]!r} is missing or not executable.", "Install it, or check PATH.")
        return cls(words[0] if line == spec else "command", [os.path.abspath(program), *words[1:]])

    @property
    def name(self) -> str:
        return f"command:{os.path.basename(self.words[0])}" if self.kind == "command" else self.kind


class Launch:
    """What the program is given lies in the instance's `launch` folder. The project is left as it is."""

    def __init__(self, soul: Soul, instance: Instance, runtime: Runtime) -> None:
        self._soul, self._instance, self._runtime = soul, instance, runtime
        self._folder = instance.path / "launch"
        self._prompt_file, self._servers_file = self._folder / "prompt.md", self._folder / "mcp.json"
        self._skills = self._folder / (".claude/skills" if runtime.kind == "claude" else "skills")
        self._caller = Caller.here(instance.workspace, "-i", instance.id)

    def run(
        self, folder: Path, *, interactive: bool, capture: bool, model: str = "", mode: str = ""
    ) -> tuple[int, str]:
        """The exit code as a shell would give it, and with `capture` what the program printed."""
        instance, started, status = self._instance, time.time(), InstanceStatus.FAILED
        with instance.running():
            try:
                instance.update(status=InstanceStatus.RUNNING)
                instance.log(f"Started {self._runtime.name}.")
                command = self._command(self._prepare(mode), folder, interactive, model, mode)
                code, printed = _wait_for(command, folder, self._environment(), capture)
                status = _STATUS_OF_CODE.get(code, InstanceStatus.FAILED)
                instance.update(exit_code=code)
                instance.log(f"Ended with exit code {code}.")
            finally:
                instance.update(status=status, ended=clock.stamp())
        if self._runtime.kind == "codex":
            _attach_rollouts(instance, started)
        return code, printed

    def _prepare(self, mode: str) -> str:
        soul, instance = self._soul, self._instance
        # Another agent loads the project's files by itself.
        memory = Memory(soul, instance, soul.settings({"instructions_budget": 0}))
        prompt = memory.prompt(instance.task, with_surroundings=False).text
        for ours, served in _TOOL_NAMES.items():
            prompt = prompt.replace(ours, served)
        prompt += "\n\n" + wording(soul, "launch", instance=instance.id, path=instance.path, skills=self._skills)
        if mode == Mode.PLAN:
            prompt += "\n\n" + wording(soul, "plan")
        write_atomic(self._prompt_file, prompt + "\n", durable=False)
        write_json(self._servers_file, {"mcpServers": {SERVER: self._caller.server_entry}}, durable=False)
        self._skills.mkdir(parents=True, exist_ok=True)
        copy_skills(soul, skills_of(soul, instance.project), self._skills, with_powers=False)
        return prompt

    def _command(self, prompt: str, folder: Path, interactive: bool, model: str, mode: str) -> list[str]:
        kind, (program, *own), task = self._runtime.kind, self._runtime.words, self._instance.task
        if kind == "command":
            values = {"{task}": task, "{prompt_file}": str(self._prompt_file), "{mcp_config}": str(self._servers_file)}
            return [program, *(values.get(word, word) for word in own)]
        if kind == "claude":
            settings = self._folder / "settings.json"
            write_json(settings, {"hooks": self._claude_hooks(folder)}, durable=False)
            options = [] if interactive else ["-p"]
            options += ["--append-system-prompt-file", str(self._prompt_file), "--settings", str(settings)]
            options += ["--mcp-config", str(self._servers_file), "--allowedTools", f"mcp__{SERVER}"]
            options += ["--add-dir", str(self._folder)]
            options += _CLAUDE_READS_ONLY if mode == Mode.PLAN else []
        else:
            import tomlkit

            options = [] if interactive else ["exec", "--skip-git-repo-check"]
            server = {f"mcp_servers.{SERVER}.{key}": value for key, value in self._caller.codex_entry.items()}
            for key, value in {"developer_instructions": prompt, WAIT: WAIT_MS, **server}.items():
                options += ["-c", f"{key}={tomlkit.item(value).as_string()}"]
        options += [_MODE_FLAGS[kind], _MODES[kind][mode]] if mode in _MODES[kind] else []
        options += ["--model", model.removeprefix("anthropic/").removeprefix("openai/")] if model else []
        # Without `--`, an option that takes a list would swallow the task.
        return [program, *options, *own, *(["--", task] if task else [])]

    def _claude_hooks(self, folder: Path) -> dict[str, Any]:
        """The start tells us where the transcript is, also after /clear. A connection brings the others itself."""
        is_connected = wired_caller("claude", folder) or wired_caller("claude", None)
        words = ("start",) if is_connected else ("start", "prompt", "tool", "stop")
        caller = Caller.here(self._instance.workspace)
        return {
            name: [{"matcher": event.matcher, "hooks": [caller.hook("claude", name)]}]
            for name, event in SETUPS["claude"].events.items()
            if event.word in words
        }

    def _environment(self) -> dict[str, str]:
        instance = self._instance
        fits = len(json.dumps(instance.task)) < _LONGEST_ARGUMENT
        return {name: value for name, value in os.environ.items() if name != NO_HOOKS} | {
            "PATH": path_with_our_programs(),
            RUNTIME: self._runtime.kind,
            "SOUL_HOME": str(instance.workspace.root),
            "SOUL_INSTANCE": instance.id,
            "SOUL_INSTANCE_DIR": str(instance.path),
            "SOUL_TASK": instance.task if fits else "",
            "SOUL_PROMPT_FILE": str(self._prompt_file),
            "SOUL_SKILLS_DIR": str(self._skills),
            "SOUL_MCP_CONFIG": str(self._servers_file),
        }


def _wait_for(command: list[str], folder: Path, environment: dict[str, str], capture: bool) -> tuple[int, str]:
    output = subprocess.PIPE if capture else None
    try:
        process = subprocess.Popen(command, cwd=folder, env=environment | {"PWD": str(folder)}, stdout=output)
    except (OSError, ValueError) as error:
        is_long = any(len(word.encode(errors="replace")) > _LONGEST_ARGUMENT for word in command)
        hint = "Shorten the task or memory.md: each has to fit in 120 KiB." if is_long else "Check the program."
        raise SoulError(f"{command[0]} cannot be started: {getattr(error, 'strerror', error)}.", hint) from None
    with _passing_signals_to(process):
        printed, _ = process.communicate()
    code = process.returncode
    return code if code >= 0 else 128 - code, (printed or b"").decode(errors="replace")


@contextmanager
def _passing_signals_to(process: "subprocess.Popen[bytes]") -> Iterator[None]:
    """The program decides when it ends. A terminal sends it Ctrl-C itself, so that one is not sent twice."""

    def pass_on(number: int, frame: object) -> None:
        if number != signal.SIGINT or not os.isatty(0):
            process.send_signal(number)

    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if is_main else ()
    before = {number: signal.signal(number, pass_on) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _attach_rollouts(instance: Instance, started: float) -> None:
    """Codex runs no hook that is not trusted, so its transcript is found by the instructions that we gave it."""
    home = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")
    days = sorted(home.glob("sessions/*/*/*"))[-3:]
    for path in (path for day in days for path in day.glob("rollout-*.jsonl")):
        try:
            if path.stat().st_mtime >= started - 2 and _was_told_of(path, instance) and (source := recognise(path)):
                sessions.attach(instance, source.session)
        except OSError:
            continue


def _was_told_of(rollout: Path, instance: Instance) -> bool:
    with open(rollout, "rb") as file:
        items = [line.get("payload") for line, _ in islice(read_lines(file), 20) if line]
    told = (
        item.get("content" if item.get("role") == "developer" else "developer_instructions")
        for item in items
        if isinstance(item, dict)
    )
    return any(instance.id in str(text) for text in told)
