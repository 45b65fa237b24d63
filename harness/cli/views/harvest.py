"""Showing a harvest: each note beside what it became."""

import textwrap
from collections import Counter
from itertools import groupby

from harness.base.project import Project
from harness.base.text import count, one_line
from harness.cli.aiming import aimed
from harness.cli.output import OUTCOME_COLOURS, print_json, say, style, width
from harness.cli.quick.harvest import NOTHING_TO_HARVEST
from harness.harvester.report import Report, Result
from harness.judges.actions import Action
from harness.soul.soul import Soul

_PAST: dict[str, str] = {
    Action.PROMOTE: "promoted",
    Action.MERGE: "merged",
    Action.SUPERSEDE: "superseded",
    Action.RETIRE: "retired",
    Action.HOLD: "held",
    Action.DROP: "dropped",
    # A correction that became a note for a linked soul.
    "sent": "passed on",
}
_MOST_SHOWN = 200
_MARGIN = 11


def show_harvest(
    soul: Soul, report: Report, project: Project | None, /, *, as_json: bool, quiet: bool = False, **facts: object
) -> int:
    """A command's whole answer. `facts` go beside the report in the JSON. Returns the exit code."""
    if as_json:
        print_json(report.as_dict() | facts)
    show_report(report, quiet=quiet or as_json, err=as_json)
    if report.verdicts and not (as_json or report.dry_run):
        show_waiting(soul, project)
    return report.exit_code


def show_report(report: Report, *, quiet: bool = False, err: bool = False) -> None:
    """`quiet` keeps to a summary line and errors, and to nothing at all when idle."""
    if not quiet:
        for _, results in groupby(report.verdicts[:_MOST_SHOWN], key=lambda result: result.note):
            _show_note(list(results), err)
        if len(report.verdicts) > _MOST_SHOWN:
            say(aimed(f"… and {len(report.verdicts) - _MOST_SHOWN:,} more. `soul notes` lists them all.\n"), err=err)
    if report.verdicts or report.pending or report.usage.requests:
        say(_summary(report), err=err)
    elif report.is_idle and not quiet:
        say(NOTHING_TO_HARVEST.format(report.soul), err=err)
    show_errors(report)


def show_errors(report: Report) -> None:
    for error in report.errors:
        say(
            style("error:" if report.failed else "left undone:", "red" if report.failed else "yellow"),
            aimed(error),
            err=True,
        )


def show_waiting(soul: Soul, project: Project | None, *, err: bool = False) -> None:
    from harness.review.inbox import waiting

    if line := str(waiting(soul, project)):
        say(aimed(line), err=err)


def _show_note(results: list[Result], err: bool) -> None:
    for position, result in enumerate(results):
        label = _label(result)
        colour = "blue" if result.proposed else OUTCOME_COLOURS.get(result.outcome)
        first, *rest = _wrapped(result.text if position == 0 else "(the same note)", 2)
        say(style(label.ljust(_MARGIN - 1), colour, bold=True), first, err=err)
        for line in rest:
            say(" " * (_MARGIN - 1), line, err=err)
        has_claim = result.path and result.claim and result.outcome != Action.RETIRE
        if has_claim and one_line(result.claim) != one_line(result.text):
            for number, line in enumerate(_wrapped(result.claim, 3)):
                say(" " * (_MARGIN - 3), style(f"{' ' if number else '→'} {line}", colour), err=err)
        place = " ".join(filter(None, [result.path, result.proposal or (result.commit or "")[:8]]))
        for line in [*_wrapped(result.reason, 3), *filter(None, [place])]:
            say(" " * (_MARGIN - 1), style(line, dim=True), err=err)
    say(err=err)


def _label(result: Result) -> str:
    if result.seen_once:
        return "seen once"
    return "proposed" if result.proposed else _PAST[result.outcome]


def _wrapped(text: str, lines: int) -> list[str]:
    room = min(width(), 120) - _MARGIN - 1
    wrapped = textwrap.wrap(one_line(text[:2000]), room, max_lines=lines, placeholder=" …", break_on_hyphens=False)
    return wrapped or ["(empty)"]


def _summary(report: Report) -> str:
    outcomes = Counter(map(_label, report.verdicts))
    parts = [f"{outcomes[label]:,} {label}" for label in (*_PAST.values(), "proposed", "seen once") if outcomes[label]]
    parts += [f"{report.pending:,} still pending"] if report.pending else []
    notes = count(len({result.note for result in report.verdicts}), "note")
    line = f"Judged {notes} for {report.soul} with {report.judge}" + (f": {', '.join(parts)}." if parts else ".")
    line += f" Used {report.usage}." if report.usage.requests else ""
    return line + (" This was a dry run, so nothing was changed." if report.dry_run else "")
