"""What an instance can do: read and change its project, run commands, and use its memory.

A tool's arguments come from its function, and its words from markdown.
"""

import difflib
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from harness.agent.memory import Memory
from harness.agent.permissions import Permissions, RefusedError
from harness.agent.project_files import ProjectFiles
from harness.agent.sandbox import Boundary, Finished, Sandbox, run_process
from harness.agent.tool_specs import sections, spec_of
from harness.agent.triggers import why_it_runs
from harness.base.bundled import load_prompt
from harness.base.errors import NotFoundError, SoulError
from harness.base.files import read_bytes, write_atomic
from harness.base.text import count, keep_ends
from harness.instance.capture import capture
from harness.instance.transcript import HINT_MARK
from harness.loop.agent import Tool, ToolError

_SEARCH_SECONDS = 30
_LONGEST_MATCH = 400
# Room for the line that says where to read on.
_FOOTER = 80

# Opens a folder's instructions, and so tells them from a lesson.
FOLDER_MARK = "[From the folder of this call]\n"

_WORD = re.compile(r"""[^\s"';|&<>()=:]+""")
_QUOTED = re.compile(r"""(["'])(.+?)\1""")
# A longer command holds a script or a file's contents.
_LONGEST_COMMAND = 2000


@dataclass
class Toolbox:
    """The file tools never leave the project. The limits come from the memory's settings."""

    boundary: Boundary
    permissions: Permissions
    sandbox: Sandbox
    memory: Memory
    files: ProjectFiles

    def tools(self) -> list[Tool]:
        on_project: list[Callable[..., str]]
        on_project = [self.read_file, self.write_file, self.edit_file, self.search_files, self.run_command]
        on_memory: list[Callable[..., str]] = [self.update_state, self.capture, self.recall]
        on_memory += [self.memory.read_knowledge, self.load_skill, self.memory.feedback]
        limit, words = self.memory.settings.number("tool_output_chars"), self._descriptions()
        return [
            *(Tool(spec_of(run, words), partial(self._in_project, run, limit)) for run in on_project),
            *(Tool(spec_of(run, words), run) for run in on_memory),
        ]

    def update_state(self, text: str) -> str:
        if not text.strip():
            raise ToolError("The text is empty. Give the whole of the new STATE.md.")
        write_atomic(self.boundary.instance.state_path, text.strip() + "\n", durable=False)
        return "STATE.md is saved."

    def capture(self, text: str) -> str:
        capture(self.boundary.instance, text)
        return "Captured."

    def recall(self, query: str) -> str:
        """Without `k`, which is not the model's to choose."""
        return self.memory.recall(query)

    def load_skill(self, name: str) -> str:
        """The project's own, or the soul's."""
        try:
            return self.files.open_skill(name) or self.memory.load_skill(name)
        except NotFoundError as error:
            if names := ", ".join(self.files.skills()):
                raise NotFoundError(error.message, f"{error.hint} The project's own are: {names}.") from None
            raise

    def read_file(self, path: str, offset: int = 1, limit: int = 0) -> str:
        file = _existing(self.boundary.readable(path), path)
        if file.is_dir():
            return "\n".join(sorted(item.name + "/" * item.is_dir() for item in os.scandir(file))) or "(empty folder)"
        if not file.is_file():
            raise ToolError(f"{path} is not a regular file.")
        first, room = max(offset, 1), self.memory.settings.number("tool_output_chars") - _FOOTER
        shown: list[str] = []
        with open(file, encoding="utf-8-sig", errors="replace") as stream:
            # A line longer than a whole result counts as several, so that all of it can be reached.
            for line in islice(iter(partial(stream.readline, room), ""), first - 1, None):
                if "\0" in line:
                    raise ToolError(f"{path} is not UTF-8 text.")
                if (room := room - len(line)) < 0 or 0 < limit == len(shown):
                    following = first + len(shown)
                    return f"{''.join(shown)}\n[Lines {first} to {following - 1}. Read on with offset {following}.]"
                shown.append(line)
        return "".join(shown) or ("(empty file)" if first == 1 else f"(the file ends before line {first})")

    def write_file(self, path: str, content: str) -> str:
        file = self.boundary.writable(path)
        self._replace(file, path, _exact_text(file), content)
        return f"Wrote {count(len(content.splitlines()), 'line')} to {path}."

    def edit_file(self, path: str, old_text: str, new_text: str, replace_all: bool = False) -> str:
        file = _existing(self.boundary.writable(path), path)
        before = _exact_text(file)
        # read_file shows every line end as LF.
        if "\r\n" in before and ("\n" not in old_text or old_text not in before):
            old_text, new_text = (text.replace("\r\n", "\n").replace("\n", "\r\n") for text in (old_text, new_text))
        found = before.count(old_text) if old_text else 0
        if not found:
            raise ToolError(f"old_text is not in {path}.", "Read the file again, and copy the text exactly.")
        if found > 1 and not replace_all:
            raise ToolError(f"old_text occurs {found} times in {path}.", "Give more of it, or set replace_all.")
        self._replace(file, path, before, before.replace(old_text, new_text))
        return f"Made {count(found, 'replacement')} in {path}."

    def search_files(self, pattern: str = "", path: str = ".", glob: str = "") -> str:
        place = _existing(self.boundary.readable(path), path)
        folder = place.parent if place.is_relative_to(self.boundary.outputs.parent) else self.boundary.project
        relative = place.relative_to(folder)
        if ".." in Path(glob).parts or glob.startswith("/"):
            raise ToolError("glob is a pattern for names, such as *.py. Give the folder as path.")
        escaped = "".join(f"\\{letter}" if letter in "*?[\\" else letter for letter in f"{relative}/")
        paths = [f":(glob){escaped}**/{glob}" if glob and place.is_dir() else f":(literal){relative}"]
        closed = [each.relative_to(folder) for each in self.boundary.protected if folder in each.parents]
        paths += [f":(exclude,literal){each}" for each in closed]
        # A list of files is the list of those without a text that none has.
        query = ["-nIP", "-e", pattern] if pattern else ["-LF", "-e", os.urandom(16).hex()]
        output, code = _grep(folder, ["--exclude-standard", *query, "--", *paths])
        if not output and place != folder:  # The path itself may be one that git ignores.
            output, code = _grep(folder, [*query, "--", *paths])
        if code not in (0, 1):
            raise ToolError(output.strip() if code else "The search took too long. Narrow it with path or glob.")
        return "\n".join(line[:_LONGEST_MATCH] for line in output.splitlines()) or "No matches."

    def run_command(self, command: str, timeout: int = 0) -> str:
        if not command.strip() or "\0" in command:
            raise ToolError("The command is empty, or holds a NUL character.")
        self.permissions.require("command", command)
        longest = self.memory.settings.number("command_timeout")
        seconds = min(timeout, longest) if timeout > 0 else longest
        output, code = run_process(
            self.sandbox.prepare(command), self.boundary.project, self.sandbox.environment(), seconds
        )
        if code == 0:
            return output if output.strip() else "(no output)"
        ending = f"Timed out after {seconds} s, and was stopped." if code is None else f"Exit code {code}."
        raise ToolError(f"{output.rstrip()}\n[{ending}]".lstrip("\n"))

    def _replace(self, file: Path, path: str, before: str, after: str) -> None:
        name = str(file.relative_to(self.boundary.project))
        if file.exists() and not os.access(file, os.W_OK):
            raise ToolError(f"{path} is read-only.")
        diff = partial(_diff, name, before, after)
        self.permissions.require_edit(name, diff, partial(why_it_runs, self.boundary.project, file))
        if _exact_text(file) != before:
            raise ToolError(f"{path} changed while the user was being asked.", "Read it again.")
        write_atomic(file, after.encode(errors="surrogateescape"), durable=False)

    def _in_project(self, run: Callable[..., str], limit: int, /, **arguments: Any) -> str:
        try:
            output = run(**arguments)
        except RefusedError:
            raise
        except (SoulError, OSError) as error:
            raise ToolError(self._shown(str(error), limit, arguments, flagged=True)) from error
        return self._shown(output, limit, arguments, flagged=False)

    def _shown(self, output: str, limit: int, arguments: dict[str, Any], *, flagged: bool) -> str:
        """The output, cut if it is long, with any lesson that covers a failure and any new folder's instructions.

        Both follow the mark at which a harvest stops reading. The system prompt stays as it is, and so stays cached.
        """
        command = arguments.get("command", "")
        hint = self.memory.hint_for_failure(keep_ends(output, limit), command, flagged=flagged).strip()
        shown = _cut_and_keep(output, limit, self.boundary.outputs) + (hint and HINT_MARK + hint)
        if instructions := self.files.for_paths([arguments.get("path", ""), *_words_in(command[:_LONGEST_COMMAND])]):
            shown += ("\n\n" if HINT_MARK in shown else HINT_MARK) + FOLDER_MARK + instructions
        return shown

    def _descriptions(self) -> dict[str, str]:
        root = self.boundary.instance.workspace.root
        rules = sections(load_prompt("agents/instance/modes.md", root))
        values = {
            "project": self.boundary.project,
            "command_timeout": self.memory.settings.number("command_timeout"),
            "edit_rule": rules.get(self.permissions.rule("edit"), ""),
            "command_rule": rules.get(self.permissions.rule("command"), ""),
        }
        return sections(load_prompt("agents/instance/tools.md", root, **values))


def _existing(file: Path, path: str) -> Path:
    if not file.exists():
        raise ToolError(f"{path} does not exist.")
    return file


def _exact_text(file: Path) -> str:
    """Bytes that are not UTF-8 come through an edit unchanged."""
    return read_bytes(file).decode(errors="surrogateescape") if file.exists() else ""


def _diff(name: str, before: str, after: str) -> str:
    return "\n".join(difflib.unified_diff(before.splitlines(), after.splitlines(), name, name, lineterm=""))


def _grep(folder: Path, arguments: list[str]) -> Finished:
    """git knows what to ignore, follows no symlink, and can be stopped when a pattern takes for ever."""
    git = ["git", "-c", "core.fsmonitor=false", "-c", "core.quotePath=false", "grep", "--no-index", "--no-color"]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    finished = run_process([*git, *arguments], folder, environment, _SEARCH_SECONDS)
    if "USE_LIBPCRE" in finished.output and finished.code == 128:
        arguments = ["-nIE" if argument == "-nIP" else argument for argument in arguments]
        return run_process([*git, *arguments], folder, environment, _SEARCH_SECONDS)
    return finished


def _words_in(command: str) -> list[str]:
    return [*_WORD.findall(command), *(text for _, text in _QUOTED.findall(command))]


def _cut_and_keep(text: str, limit: int, folder: Path) -> str:
    if len(text) <= limit:
        return text
    path = folder / f"{os.urandom(4).hex()}.txt"
    write_atomic(path, text, durable=False)
    line = text.count("\n", 0, limit // 2) + 1
    return keep_ends(text, limit, f" All of it is in {path}: use read_file from line {line}, or search_files.")
