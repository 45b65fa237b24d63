"""Where the person's lines come from: a line editor at a terminal, or a pipe."""

import asyncio
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, partial

from prompt_toolkit import PromptSession
from prompt_toolkit.application import run_in_terminal
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.history import InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.output import create_output

from harness.base.config import Mode
from harness.base.project import Project
from harness.base.text import one_line
from harness.cli import output
from harness.cli.chat.slash import COMMAND_NAME
from harness.operations.curation import RESETS

_SECONDS_BETWEEN_LOOKS = 0.3
_CHOICES = {"/reset": tuple(RESETS), "/mode": tuple(map(str, Mode))}
_OPEN_MENTION = re.compile(r"""(?<![^\s(\["'])@("[^"\n]*|[^\s"]*)\Z""")


def is_shell_line(line: str) -> bool:
    """`![` begins an image in markdown."""
    return line.startswith("!") and not line.startswith(("!!", "!["))


class PipedInput:
    def __init__(self) -> None:
        self._put_back: list[str] = []

    def read(self, project: Project | None = None) -> str | None:
        """None at the end of the input."""
        if self._put_back:
            return self._put_back.pop()
        line = sys.stdin.buffer.readline() if sys.stdin else b""
        return line.decode("utf-8-sig", errors="replace").rstrip("\r\n") if line else None

    def ask(self, question: str) -> str | None:
        """The next line is the answer, unless it is a command."""
        output.progress(question)
        line = self.read()
        if line and line.startswith("/") and COMMAND_NAME.fullmatch(line.split()[0][1:]):
            self._put_back.append(line)
            return None
        return line

    def recall(self, lines: Iterable[str]) -> None:
        """A pipe has no up arrow."""


class TerminalInput:
    """Earlier lines come from memory.db, so what is typed is written to no file of its own."""

    def __init__(self, commands: Callable[[], Mapping[str, str]], news: Callable[[], list[str]]) -> None:
        self._completer, self._news = _Completer(commands), news
        self._output = create_output(always_prefer_tty=True)
        self.recall(())

    def recall(self, lines: Iterable[str]) -> None:
        """Sets what the up arrow finds, oldest first."""
        keys = KeyBindings()
        keys.add("escape", "enter")(_new_line)
        keys.add("tab")(_complete)
        self._editor: PromptSession[str] = PromptSession(
            history=InMemoryHistory(list(lines)),
            completer=self._completer,
            key_bindings=keys,
            reserve_space_for_menu=5,
            enable_suspend=True,
            output=self._output,
        )

    def read(self, project: Project) -> str | None:
        self._completer.begin(project.path)
        while True:
            try:
                place = one_line(project.name, 30)
                return self._editor.prompt([("ansigreen bold", f"{place}> ")], pre_run=self._listen)
            except EOFError:
                return None
            except KeyboardInterrupt:
                if not self._editor.default_buffer.text:
                    output.progress("/exit or Ctrl-D leaves the chat.")

    def ask(self, question: str) -> str | None:
        try:
            return PromptSession[str](output=self._output).prompt([("ansiyellow", question)])
        except (EOFError, KeyboardInterrupt):
            return None

    def _listen(self) -> None:
        self._editor.app.create_background_task(self._tell_news())

    async def _tell_news(self) -> None:
        """Above the prompt, leaving what is being typed as it is."""
        while True:
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
            if lines := self._news():
                await asyncio.shield(run_in_terminal(partial(output.progress, "\n".join(lines))))


def _new_line(event: KeyPressEvent) -> None:
    event.current_buffer.insert_text("\n")


def _complete(event: KeyPressEvent) -> None:
    """At once: the editor's own Tab is lost when it comes before the menu has opened."""
    buffer = event.current_buffer
    if buffer.complete_state:
        buffer.complete_next()
    elif first := next(iter(buffer.completer.get_completions(buffer.document, CompleteEvent())), None):
        buffer.apply_completion(first)


class _Completer(Completer):
    def __init__(self, commands: Callable[[], Mapping[str, str]]) -> None:
        self._commands, self._project = cache(commands), "."
        self._folders = PathCompleter(only_directories=True, expanduser=True)

    def begin(self, project: str) -> None:
        """Skills are looked for once for each line, not at each key."""
        self._commands.cache_clear()
        self._project = project

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        name, space, argument = document.text_before_cursor.partition(" ")
        if name.startswith("/") and not space:
            fitting = ((each, what) for each, what in self._commands().items() if f"/{each}".startswith(name))
            yield from (Completion(f"/{each}", -len(name), display_meta=what) for each, what in fitting)
        elif name == "/project":
            yield from self._folders.get_completions(Document(argument), complete_event)
        elif name in _CHOICES:
            yield from (Completion(each, -len(argument)) for each in _CHOICES[name] if each.startswith(argument))
        elif mention := _OPEN_MENTION.search(document.current_line_before_cursor):
            yield from self._paths(mention[1], complete_event)

    def _paths(self, typed: str, complete_event: CompleteEvent) -> Iterator[Completion]:
        start = typed.lstrip('"')
        for found in PathCompleter(get_paths=lambda: [self._project]).get_completions(Document(start), complete_event):
            name = found.display_text
            path = os.path.join(os.path.dirname(start), name)
            if name.isprintable() and (not name.startswith(".") or os.path.basename(start)):
                closing = "" if name.endswith("/") else '"'
                yield Completion(f'"{path}{closing}' if " " in path else path, -len(typed), display=name)
