"""What an instance can do: read and change its project, run commands, and use its memory.

A tool's arguments come from its function, and its words from markdown.
"""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from harness.agent.command_tools import CommandTools, Watching
from harness.agent.file_tools import FileTools
from harness.agent.memory import Memory
from harness.agent.permissions import Permissions, RefusedError
from harness.agent.project_files import ProjectFiles
from harness.agent.sandbox import Boundary, Sandbox
from harness.agent.tool_specs import sections, spec_of
from harness.base.bundled import load_prompt
from harness.base.errors import NotFoundError, SoulError
from harness.base.files import write_atomic
from harness.base.text import keep_ends
from harness.instance.capture import capture
from harness.instance.transcript import HINT_MARK
from harness.loop.agent import Listener, Tool, ToolError, run_call
from harness.providers.messages import Message, ToolCall, ToolResult, new_call_id
from harness.providers.model import ignore

# Opens a folder's instructions, and so tells them from a lesson.
FOLDER_MARK = "[From the folder of this call]\n"

_WORD = re.compile(r"""[^\s"';|&<>()=:]+""")
_QUOTED = re.compile(r"""(["'])(.+?)\1""")
# A longer command holds a script or a file's contents.
_LONGEST_COMMAND = 2000


class Toolbox:
    def __init__(
        self,
        boundary: Boundary,
        permissions: Permissions,
        sandbox: Sandbox,
        memory: Memory,
        files: ProjectFiles,
        *,
        messages: Sequence[Message],
        watching: Watching = lambda file: nullcontext(),
        listener: Listener = ignore,
    ) -> None:
        """The limits come from the memory's settings. `messages` is the conversation's own list, as it changes."""
        self.boundary, self.permissions, self.memory, self.files = boundary, permissions, memory, files
        self.commands = CommandTools(
            boundary.project, permissions, sandbox, lambda: memory.settings, watching, listener
        )
        self._on_files = FileTools(
            boundary,
            permissions,
            files,
            lambda: memory.settings,
            watching,
            messages,
        )

    @property
    def sandbox(self) -> Sandbox:
        return self.commands.sandbox

    @sandbox.setter
    def sandbox(self, sandbox: Sandbox) -> None:
        self.commands.sandbox = sandbox

    def close(self) -> None:
        """Ends the commands that are in the background."""
        self.commands.close()

    def for_person(self, name: str, arguments: dict[str, Any]) -> ToolResult:
        """A run_command or read_file that the person typed, and so needs nobody's permission."""
        run: Callable[..., str] = self.commands.run_unasked if name == "run_command" else self._on_files.read_file
        limit = self.memory.settings.number("tool_output_chars")
        tool = Tool(spec_of(run, {}), partial(self._in_project, run, limit))
        return run_call({name: tool}, ToolCall(new_call_id(), name, arguments))

    def tools(self) -> list[Tool]:
        files, commands = self._on_files, self.commands
        on_project: list[Callable[..., str]] = [files.read_file, files.write_file, files.edit_file, files.search_files]
        on_project += [commands.run_command, commands.read_output, commands.stop_command]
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
                raise NotFoundError(error.message, f"{error.hint} Others are: {names}.") from None
            raise

    def _in_project(self, run: Callable[..., str], limit: int, /, **arguments: Any) -> str:
        try:
            output = run(**arguments)
        except RefusedError:
            raise
        except (SoulError, OSError) as error:
            cause = str(error).removeprefix(f"[Errno {error.errno}] ") if isinstance(error, OSError) else str(error)
            raise ToolError(self._shown(cause, limit, arguments, flagged=True)) from error
        return self._shown(output, limit, arguments, flagged=False)

    def _shown(self, output: str, limit: int, arguments: dict[str, Any], *, flagged: bool) -> str:
        """The output, cut if it is long, with any lesson that covers a failure and any new folder's instructions.

        Both follow the mark at which a harvest stops reading. The system prompt stays as it is, and so stays cached.
        """
        command = arguments.get("command", "")
        hint = self.memory.hint_for_failure(keep_ends(output, limit), command, flagged=flagged).strip()
        shown = cut_and_keep(output, limit, self.boundary.outputs) + (hint and HINT_MARK + hint)
        if instructions := self.files.for_paths([arguments.get("path", ""), *_words_in(command[:_LONGEST_COMMAND])]):
            shown += ("\n\n" if HINT_MARK in shown else HINT_MARK) + FOLDER_MARK + instructions
        return shown

    def _descriptions(self) -> dict[str, str]:
        root = self.boundary.instance.workspace.root
        values = {
            "project": self.boundary.project,
            "command_timeout": self.memory.settings.number("command_timeout"),
            "edit_rule": self.permissions.words("edit", root),
            "command_rule": self.permissions.words("command", root),
        }
        return sections(load_prompt("agents/instance/tools.md", root, **values))


def _words_in(command: str) -> list[str]:
    return [*_WORD.findall(command), *(text for _, text in _QUOTED.findall(command))]


def cut_and_keep(text: str, limit: int, folder: Path) -> str:
    if len(text) <= limit:
        return text
    path = folder / f"{os.urandom(4).hex()}.txt"
    write_atomic(path, text, durable=False)
    line = text.count("\n", 0, limit // 2) + 1
    return keep_ends(text, limit, f" All of it is in {path}: use read_file from line {line}, or search_files.")
