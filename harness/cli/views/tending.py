"""Showing a tend: how far it has come, and then each proposal and what is left."""

import sys
import textwrap
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager

from harness.base.text import count, one_line, printable
from harness.cli import output
from harness.cli.output import say, style, width
from harness.cli.views.harvest import show_errors
from harness.cli.views.inbox import needs_choice
from harness.judges.choice import EMBEDDED
from harness.operations.tending import Tending

_MARGIN = " " * 8
_MOST_PATHS = 8


@contextmanager
def progress_bar(*, quiet: bool) -> Iterator[Callable[[str, int, int], None]]:
    """A bar in a terminal, and in a log a line for each step."""
    with ExitStack() as stack:
        bars: dict[str, Callable[[int], None]] = {}

        def show(doing: str, done: int, total: int) -> None:
            if quiet:
                return
            if not sys.stderr.isatty():
                output.progress(f"{doing}: {done:,} of {total:,}")
                return
            if doing not in bars:
                stack.close()
                bars[doing] = _start_bar(stack, doing, total)
            bars[doing](done)

        yield show


def _start_bar(stack: ExitStack, doing: str, total: int) -> Callable[[int], None]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    bar = stack.enter_context(Progress(*columns, console=Console(stderr=True), transient=True))
    task = bar.add_task(printable(doing), total=total)
    return lambda done: bar.update(task, completed=done, refresh=True)


def show_tending(report: Tending, *, quiet: bool = False, err: bool = False) -> None:
    """`quiet` keeps to a summary and errors, and to nothing at all when idle."""
    for old in [] if quiet else report.withdrawn:
        say(style("withdrew", "yellow", bold=True), one_line(old.title), err=err)
        _details([f"It no longer fits: {old.reason}"], [], "", err)
    for each in [] if quiet else report.proposals:
        say(style(each.action.ljust(len(_MARGIN)), "blue", bold=True), one_line(each.title), err=err)
        choice = [f"It {needs_choice(each.default_choice)}."] if each.default_choice else []
        _details([each.reason, *choice], each.entries, each.id or "", err)
    for refused in [] if quiet else report.refused:
        say(style("refused ", "yellow", bold=True), f"The gate did not let this {refused.action} pass.", err=err)
        _details(refused.problems[:3], refused.entries, "", err)
    if not (quiet and report.is_idle) and report.exit_code != 1:
        for line in _summary(report):
            say(line, err=err)
    show_errors(report)


def _details(reasons: list[str], paths: list[str], name: str, err: bool) -> None:
    room = min(width(), 120) - len(_MARGIN) - 1
    wrapper = textwrap.TextWrapper(room, max_lines=4, placeholder=" …", break_on_hyphens=False)
    lines = [line for reason in reasons for line in wrapper.wrap(one_line(reason))]
    more = [f"and {len(paths) - _MOST_PATHS:,} more"] if len(paths) > _MOST_PATHS else []
    for line in filter(None, [*lines, *paths[:_MOST_PATHS], *more, name]):
        say(_MARGIN, style(line, dim=True), err=err)
    say(err=err)


def _summary(report: Tending) -> Iterator[str]:
    if report.is_idle:
        yield f"Nothing new to propose for {report.soul}."
    else:
        made = count(len(report.proposals), "proposal") + _by_action(Counter(each.action for each in report.proposals))
        read = f", after reading {count(report.judged, 'neighbourhood')}" if report.judged else ""
        line = f"Tended {report.soul} with {'no model' if report.judge == EMBEDDED else report.judge}: {made}{read}."
        line += f" The gate refused {count(len(report.refused), 'change')}." if report.refused else ""
        line += f" Withdrew {len(report.withdrawn):,} that no longer fitted." if report.withdrawn else ""
        line += f" Used {report.usage}." if report.usage.requests else ""
        yield line + (" This was a dry run, so nothing was changed." if report.dry_run else "")
    left = [count(report.left.total(), "change") + _by_action(report.left)] if report.left else []
    left += [count(report.pending, "unread neighbourhood")] if report.pending else []
    if left:
        is_full = report.left or not report.errors
        advice = " Decide what waits and tend again, or raise --limit." if is_full else ""
        yield f"Left for later: {' and '.join(left)}.{advice}"
    if choices := sum(bool(each.default_choice) for each in report.proposals):
        yield f"You have to choose in {count(choices, 'settling')}, where the judge cannot tell which entry is right."
    if report.blocked:
        yield f"Held back until another proposal about the same entry is decided: {count(report.blocked, 'change')}."
    if not report.dry_run and (waiting := report.waiting + len(report.proposals)):
        yield f"Next: soul -s {report.soul} review ({count(waiting, 'proposal')} of tending)"


def _by_action(counts: Mapping[str, int]) -> str:
    return f" ({', '.join(f'{number:,} {action}' for action, number in counts.items())})" if counts else ""
