"""A reply as markdown while it streams. Finished blocks are printed for good, and only the last is redrawn."""

from itertools import pairwise

from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions, RenderResult
from rich.live import Live
from rich.markdown import Markdown
from rich.segment import Segment, SegmentLines
from rich.spinner import Spinner

from harness.base.text import one_line, printable
from harness.cli.views.live import LiveView
from harness.loop.agent import Event, Notice, ToolFinished
from harness.providers.model import Retrying, TextDelta

# With HTML on, `List<int>` would lose its `<int>`. With references on, a line such as `[1]: URL` would vanish.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"]).disable("reference")


class _Live(Live):
    def print_above(self, lines: SegmentLines) -> None:
        """A redraw in the middle of a print would leave its lines on the screen for good."""
        with self._lock:
            self.console.print(lines)


class MarkdownView(LiveView):
    def __init__(self, console: Console) -> None:
        super().__init__(as_json=False)
        self._console = console
        self._live: _Live | None = None
        self.unfinished = ""

    def __call__(self, event: Event) -> None:
        super().__call__(event)
        if isinstance(event, ToolFinished | Retrying | Notice):
            self.expect_reply()

    def expect_reply(self) -> None:
        if self._live is None:
            self._live = _Live(_Unfinished(self), console=self._console, transient=True, refresh_per_second=10)
            self._live.start()

    def end_line(self) -> None:
        super().end_line()
        text, self.unfinished = self.unfinished, ""
        if live := self._live:
            self._live = None
            live.stop()
        self._print(_blocks(text + "\n"))

    def _stream(self, delta: TextDelta) -> None:
        if delta.thinking:
            return
        self.expect_reply()
        self.unfinished += delta.text
        if "\n" in delta.text:
            *finished, self.unfinished = _blocks(self.unfinished)
            self._print(finished)

    def _print(self, blocks: list[str]) -> None:
        for block in filter(str.strip, blocks):
            lines = SegmentLines([*_lines(self._console, block), []], new_lines=True)
            (self._live.print_above if self._live else self._console.print)(lines)


def _blocks(text: str) -> list[str]:
    """Only a whole line can start a block: `2` may yet become the next item of a list."""
    lines = text.split("\n")
    tokens = _PARSER.parse(printable("\n".join(lines[:-1])))
    starts = [0, *[token.map[0] for token in tokens if token.map and not token.level][1:]]
    return ["\n".join(lines[start:end]) for start, end in pairwise([*starts, len(lines)])]


class _Unfinished:
    """What has scrolled off the screen cannot be redrawn, so a long block shows only its end until it is whole."""

    def __init__(self, view: MarkdownView) -> None:
        self._view = view
        self._spinner = Spinner("dots", style="dim")

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        text = self._view.unfinished
        room = max(1, console.height - 2)
        yield SegmentLines(_lines(console, text)[-room:], new_lines=True) if text.strip() else self._spinner


def _lines(console: Console, text: str) -> list[list[Segment]]:
    """Without the blank lines around it, or spaces at the ends of lines, which would be copied along with code."""
    markdown = Markdown("", code_theme="ansi_dark", hyperlinks=False)
    markdown.parsed = _PARSER.parse(printable(text))
    for child in (child for token in markdown.parsed for child in token.children or ()):
        if child.type == "softbreak":
            child.type = "hardbreak"
    lines = console.render_lines(markdown, pad=False)
    for line in lines:
        while line and not line[-1].text.strip():
            line.pop()
        line[-1:] = [Segment(last.text.rstrip(), last.style) for last in line[-1:]]
    filled = [number for number, line in enumerate(lines) if line]
    return lines[filled[0] : filled[-1] + 1] if filled else [[Segment(one_line(text))]]
