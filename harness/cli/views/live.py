"""An agent at work in a terminal: what it does, and stopping it in order."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

from harness.agent.toolbox import FOLDER_MARK
from harness.base.text import one_line
from harness.cli import output
from harness.cli.output import say, style
from harness.cli.views.call_output import CallOutput
from harness.instance.transcript import HINT_MARK
from harness.loop.agent import Event, Notice, Replied, ToolFinished, ToolOutput, ToolStarted
from harness.providers.messages import ToolCall
from harness.providers.model import Retrying, TextDelta

_SUBJECTS = ("command", "pattern", "task", "path", "glob", "query", "name", "text", "id")
# Said after the tool's name, where a subject may be cut off.
_ASIDES = {"background": "in the background", "soul": "to {}"}


class LiveView:
    """The agent's words go to stdout, unless that is kept for JSON. All else goes to stderr."""

    def __init__(self, as_json: bool) -> None:
        self._words_to_stderr = as_json
        # Where a line is unfinished, and whether it holds thinking.
        self._open: tuple[bool, bool] | None = None
        # For a command that the person typed, whose output is the point.
        self.shows_all = False
        self._output: CallOutput | None = None
        # A child's calls come between the start and the end of its parent's `delegate`.
        self._depth = 0

    def __call__(self, event: Event) -> None:
        if isinstance(event, Replied):  # Never a child's, so this mends a count that Ctrl-C broke off.
            self._depth = 0
        elif isinstance(event, ToolFinished) and event.call.name == "delegate":
            self._depth -= 1
        indent = "  " * self._depth
        if isinstance(event, TextDelta):
            self._stream(event)
            return
        if isinstance(event, ToolOutput):
            if self._output is None:
                self.end_line()
                self._output = CallOutput(indent + "  ", whole=self.shows_all)
            self._output.add(event.text)
            return
        was_shown = self._output is not None
        self.end_line()
        if isinstance(event, ToolStarted):
            name, subject = _heading(event.call)
            say(style(f"{indent}> {name}", "cyan"), self._fit(subject, len(indent + name)), err=True)
            self._depth += event.call.name == "delegate"
        elif isinstance(event, ToolFinished) and event.result.is_error:
            text, _, added = event.result.text.partition(HINT_MARK)
            last = text.strip().splitlines()[-1 if was_shown else -2 :]
            say(style(f"{indent}  " + self._fit(" ".join(last), len(indent)), "red"), err=True)
            if added.partition(FOLDER_MARK)[0]:
                output.progress("  The soul has a lesson on this, and the agent was shown it.")
        elif isinstance(event, Retrying):
            wait = f" in {event.seconds:.0f} s" if event.seconds >= 1 else ""
            output.progress(f"{one_line(event.reason, 200)} (trying again{wait})")
        elif isinstance(event, Notice):
            output.progress(indent + event.text)

    def end_line(self) -> None:
        if shown := self._output:
            self._output = None
            shown.end()
        if self._open:
            say(err=self._open[0])
            self._open = None

    def _stream(self, delta: TextDelta) -> None:
        if delta.thinking and not sys.stderr.isatty():
            return
        place = (delta.thinking or self._words_to_stderr, delta.thinking)
        if self._open != place:
            self.end_line()
        say(style(delta.text, dim=True) if delta.thinking else delta.text, err=place[0], end="")
        self._open = None if delta.text.endswith("\n") else place

    @staticmethod
    def _fit(text: str, taken: int) -> str:
        return one_line(text[:1000], max(20, output.width() - taken - 4))


def _heading(call: ToolCall) -> tuple[str, str]:
    """The tool, and what the call is about. Which argument of another program's tool says that, we cannot know."""
    arguments = call.arguments
    if call.name.startswith("mcp__"):
        name = call.name.removeprefix("mcp__").replace("__", ": ", 1)
        return one_line(name), ", ".join(f"{key}={str(value)[:200]}" for key, value in arguments.items())
    asides = [f"({words.format(arguments[name])})" for name, words in _ASIDES.items() if arguments.get(name)]
    subject = next((str(arguments[name]) for name in _SUBJECTS if arguments.get(name)), "")
    return one_line(" ".join([call.name, *asides]), 80), subject


@contextmanager
def handling_stops(handler: Callable[[int, FrameType | None], object]) -> Iterator[None]:
    stops = (signal.SIGTERM, signal.SIGHUP) if threading.current_thread() is threading.main_thread() else ()
    # One that is ignored, as under nohup, stays ignored.
    taken = [number for number in stops if signal.getsignal(number) == signal.SIG_DFL]
    for number in taken:
        signal.signal(number, handler)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)
