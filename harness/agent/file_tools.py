"""The tools that read, search and change the project's files. They never leave the project."""

import difflib
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from harness.agent import file_text
from harness.agent.command_tools import Watching
from harness.agent.file_search import search
from harness.agent.file_text import exact_text
from harness.agent.permissions import Permissions
from harness.agent.project_files import ProjectFiles
from harness.agent.readings import NUMBER, page, require_seen
from harness.agent.sandbox import Boundary
from harness.agent.triggers import why_it_runs
from harness.base.config import Settings
from harness.base.files import write_atomic
from harness.base.text import count
from harness.loop.agent import ToolError
from harness.providers.messages import Message


@dataclass
class FileTools:
    boundary: Boundary
    permissions: Permissions
    files: ProjectFiles
    settings: Callable[[], Settings]
    watching: Watching
    # The conversation as the model has it now.
    messages: Sequence[Message]

    def read_file(self, path: str, offset: int = 1, limit: int = 0, column: int = 1) -> str:
        file = _existing(self.files.bundled_file(path) or self.boundary.readable(path), path)
        if file.is_dir():
            return "\n".join(sorted(item.name + "/" * item.is_dir() for item in os.scandir(file))) or "(empty folder)"
        if not file.is_file():
            raise ToolError(f"{path} is not a regular file.")
        return page(file, path, max(offset, 1), max(column, 1), limit, self.settings().number("tool_output_chars"))

    def search_files(self, pattern: str = "", path: str = ".", glob: str = "", context: int = 2) -> str:
        place = _existing(self.boundary.readable(path), path)
        return search(self.boundary, place, pattern, glob, context, self.settings().number("tool_output_chars"))

    def write_file(self, path: str, content: str) -> str:
        file = self.boundary.writable(path)
        before = exact_text(file)
        if "\0" in before:
            raise ToolError(f"{path} is not UTF-8 text, so it cannot be read and then replaced.", "Use a command.")
        if before and before != content:
            require_seen(path, before, self.messages, cache(partial(self._names, file)))
        after = file_text.rewritten(before, content)
        self._replace(file, path, before, after)
        kept = " It keeps its line ends and encoding." if after != content else ""
        return f"Wrote {count(len(content.splitlines()), 'line')} to {path}.{kept}"

    def edit_file(self, path: str, old_text: str, new_text: str, replace_all: bool = False) -> str:
        file = _existing(self.boundary.writable(path), path)
        before = exact_text(file)
        found = file_text.occurrences(before, old_text)
        if not found and file_text.occurrences(before, NUMBER.sub("", old_text)):
            raise ToolError(
                f"old_text has read_file's line numbers in it, which are not in {path}.",
                "Leave out each line's number and the tab after it, in old_text and in new_text.",
            )
        if not found:
            raise ToolError(f"old_text is not in {path}.", "Read the file again, and copy the text exactly.")
        if found > 1 and not replace_all:
            raise ToolError(f"old_text occurs {found} times in {path}.", "Give more of it, or set replace_all.")
        self._replace(file, path, before, file_text.replaced(before, old_text, new_text))
        return f"Made {count(found, 'replacement')} in {path}."

    def _names(self, file: Path, path: str) -> bool:
        """Resolving every path of a long conversation would be slow, and the disk knows those that exist."""
        try:
            spelled = os.path.join(self.boundary.project, os.path.expanduser(path))
            return os.path.samefile(spelled if os.path.exists(spelled) else os.path.realpath(spelled), file)
        except (OSError, ValueError):
            return False

    def _replace(self, file: Path, path: str, before: str, after: str) -> None:
        name = str(file.relative_to(self.boundary.project))
        if file.exists() and not os.access(file, os.W_OK):
            raise ToolError(f"{path} is read-only.")
        is_garbled = after.count(file_text.UNREADABLE) > before.count(file_text.UNREADABLE)
        if is_garbled and file_text.has_unreadable_bytes(before):
            raise ToolError(
                f"{path} has bytes that are not UTF-8. They are shown as {file_text.UNREADABLE}, and would be lost.",
                "Use edit_file on the text beside them.",
            )
        content = after.encode(errors="surrogateescape")
        diff = partial(_diff, name, before, after)
        self.permissions.require_edit(name, diff, partial(why_it_runs, self.boundary.project, file))
        with self.watching(file):
            if exact_text(file) != before:
                raise ToolError(f"{path} changed while the user was being asked.", "Read it again.")
            write_atomic(file, content, durable=False)


def _existing(file: Path, path: str) -> Path:
    if not file.exists():
        raise ToolError(f"{path} does not exist.")
    return file


def _diff(name: str, before: str, after: str) -> str:
    return "\n".join(difflib.unified_diff(before.splitlines(), after.splitlines(), name, name, lineterm=""))
