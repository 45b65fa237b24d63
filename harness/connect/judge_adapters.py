"""A user's own `claude`, `codex` or `llm` as a `command:` judge.

Each runs as the user has set it up. No login or token is read or changed, and the judge gets no tools.
"""

import json
import os
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from harness.base.errors import SoulError, UsageError
from harness.intake.hosts import NO_HOOKS
from harness.judges.abridging import abridged

# These tie a process to the session from whose hook the harvest was started.
_SESSION_VARIABLES = ("SOUL_INSTANCE", "CLAUDECODE", "CLAUDE_ENV_FILE", "CLAUDE_PROJECT_DIR", "CLAUDE_CODE_SESSION_ID")
# Codex has no one switch for its tools. Subagents have two: the feature's is the older.
_CODEX_FEATURES_OFF = (
    "hooks shell_tool unified_exec multi_agent apps plugins view_image image_generation browser_use computer_use "
    "goals sleep_tool"
)
_CODEX_SETTINGS = (
    *(f"features.{name}=false" for name in _CODEX_FEATURES_OFF.split()),
    "agents.enabled=false",
    'web_search="disabled"',
)


class _Inquiry(NamedTuple):
    instructions: str
    schema: str
    # The rest of the request, as JSON.
    notes: str
    # Empty but for our own files, so that no project's hooks, servers or instructions apply.
    folder: Path
    # The user's own, such as a model.
    options: Sequence[str]

    def file(self, name: str, text: str) -> str:
        (self.folder / name).write_text(text, encoding="utf-8")
        return str(self.folder / name)


def answer(program: str, request_text: bytes, options: Sequence[str]) -> str:
    try:
        request = json.loads(request_text)
        instructions, schema = str(request.pop("instructions")), json.dumps(request.pop("schema"))
        instructions, request = abridged(instructions, request)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise UsageError(
            "Standard input is not a harvest's request.",
            f"Use it as: soul harvest --judge command:soul-judge-{program}",
        ) from None
    with tempfile.TemporaryDirectory(prefix="soul-judge-") as folder:
        notes = json.dumps(request, ensure_ascii=False)
        return _ADAPTERS[program](_Inquiry(instructions, schema, notes, Path(folder), options))


def _claude(question: _Inquiry) -> str:
    # Not --bare, which would also pass over the user's login.
    command = ["claude", "-p", "--safe-mode", "--tools", "", "--strict-mcp-config", "--no-session-persistence"]
    command += ["--system-prompt-file", question.file("instructions.md", question.instructions)]
    command += ["--output-format", "json", "--json-schema", question.schema]
    done = _run(command, question, question.notes)
    result = _claude_result(done.stdout)
    if done.returncode or result.get("is_error") or not result:
        raise _failure(done, str(result.get("result") or result.get("subtype") or ""))
    structured = result.get("structured_output")
    return json.dumps(structured) if structured else str(result.get("result") or "")


def _claude_result(output: str) -> dict[str, Any]:
    """With `verbose` among the user's settings, every message is printed, and the result comes last."""
    try:
        printed = json.loads(output)
    except ValueError:
        return {}
    result = printed[-1] if isinstance(printed, list) and printed else printed
    return result if isinstance(result, dict) else {}


def _codex(question: _Inquiry) -> str:
    reply = question.folder / "reply.json"
    command = ["codex", "exec", "--ephemeral", "--skip-git-repo-check", "--ignore-user-config"]
    command += ["--sandbox", "read-only"]
    for setting in _CODEX_SETTINGS:
        command += ["-c", setting]
    command += ["--output-schema", question.file("schema.json", question.schema), "-o", str(reply)]
    done = _run(command, question, f"{question.instructions}\n\n{question.notes}", "-")
    if done.returncode:
        raise _failure(done)
    return reply.read_text(encoding="utf-8", errors="replace") if reply.exists() else done.stdout


def _llm(question: _Inquiry) -> str:
    command = ["llm", "prompt", "--no-log", "--no-stream", "--system", question.instructions]
    done = _run([*command, "--schema", question.file("schema.json", question.schema)], question, question.notes)
    if done.returncode and "does not support schemas" in done.stderr:
        done = _run(command, question, json.dumps(json.loads(question.notes) | {"schema": json.loads(question.schema)}))
    if done.returncode:
        raise _failure(done)
    return done.stdout


_ADAPTERS: dict[str, Callable[[_Inquiry], str]] = {"claude": _claude, "codex": _codex, "llm": _llm}


def _run(command: list[str], question: _Inquiry, given: str, *last: str) -> "subprocess.CompletedProcess[str]":
    environment = {name: value for name, value in os.environ.items() if name not in _SESSION_VARIABLES}
    try:
        return subprocess.run(
            [*command, *question.options, *last],
            input=given,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            cwd=question.folder,
            env=environment | {NO_HOOKS: "1", "PWD": str(question.folder)},
        )
    except OSError as error:
        raise SoulError(
            f"`{command[0]}` cannot be started: {error.strerror}.", "Install it, and check that it is on the PATH."
        ) from None


def _failure(done: "subprocess.CompletedProcess[str]", said: str = "") -> SoulError:
    said = (said or done.stderr.strip() or done.stdout.strip() or "it said nothing")[-250:]
    return SoulError(
        f"`{done.args[0]}` failed: {said}", f"Check that `{done.args[0]}` works by itself, and is signed in."
    )
