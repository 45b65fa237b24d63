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
from harness.instance.transcript import HINT_MARK
from harness.loop.agent import Event, Notice, ToolFinished, ToolStarted
from harness.providers.model import Retrying, TextDelta

_SUBJECTS = ("command", "pattern", "path", "query", "name", "text")


class LiveView:
    """The agent's words go to stdout, unless that is kept for JSON. All else goes to stderr."""

    def __init__(self, as_json: bool) -> None:
        self._words_to_stderr = as_json
        # Where a line is unfinished, and whether it holds thinking.
        self._open: tuple[bool, bool] | None = None

    def __call__(self, event: Event) -> None:
        if isinstance(event, TextDelta):
            self._stream(event)
            return
        self.end_line()
        if isinstance(event, ToolStarted):
            arguments = event.call.arguments
            subject = next((str(arguments[name]) for name in _SUBJECTS if name in arguments), "")
            say(style(f"> {event.call.name}", "cyan"), self._fit(subject, len(event.call.name)), err=True)
        elif isinstance(event, ToolFinished) and event.result.is_error:
            text, _, added = event.result.text.partition(HINT_MARK)
            say(style("  " + self._fit(" ".join(text.strip().splitlines()[-2:]), 0), "red"), err=True)
            if added.partition(FOLDER_MARK)[0]:
                output.progress("  The soul has a lesson on this, and the agent was shown it.")
        elif isinstance(event, Retrying):
            wait = f" in {event.seconds:.0f} s" if event.seconds >= 1 else ""
            output.progress(f"{one_line(event.reason, 200)} (trying again{wait})")
        elif isinstance(event, Notice):
            output.progress(event.text)

    def end_line(self) -> None:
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
