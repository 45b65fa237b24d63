"""check."""

from collections import Counter
from itertools import groupby

import click

from harness.base.text import count
from harness.cli.aiming import aimed
from harness.cli.context import Context, command
from harness.cli.output import print_json, say, style
from harness.operations.upkeep import Fault, Fix, Problem, check_soul, fix_soul

_SHOWN = 20
_HEADINGS = {
    Fault.MALFORMED: "Malformed",
    Fault.BROKEN_LINK: "Broken links",
    Fault.DUPLICATE: "Duplicates",
    Fault.SUPERSEDED: "Superseded and still served",
    Fault.STALE: "Doubtful: correct with `soul feedback PATH --wrong WHY`, or edit the file",
    Fault.FRAGMENT: "Parts of a thought, stored alone",
    Fault.GARBLED: "Not as their authors wrote them",
    Fault.DEIXIS: "Leftover I, here, now",
    Fault.SETTING: "Settings that have no effect",
}


@command("check")
@click.option(
    "--fix", is_flag=True, help="Mend what needs no judgement, one commit for each mend. New wording is proposed."
)
@click.option("--strict", is_flag=True, help="Exit 1 for warnings too.")
@click.option("--all", "everything", is_flag=True, help=f"List more than {_SHOWN} problems of a kind.")
def check(context: Context, fix: bool, strict: bool, everything: bool) -> int:
    """Validate the soul. A lost repository, malformed files, wrong settings and broken links are errors, and exit 1.

    Stale entries, duplicates, fragments, garbled entries, ignored settings and leftover I, here, now are warnings.
    """
    soul, project = context.soul, context.project
    problems, mends = fix_soul(soul, project) if fix else (check_soul(soul, project), {})
    if context.as_json:
        fixed = [_as_dict(problem) | {"commit": commit} for problem, commit in mends.items()]
        print_json({"problems": [_as_dict(problem) for problem in problems], "fixed": fixed})
    else:
        for problem, commit in mends.items():
            how = "proposed" if problem.fix == Fix.RESTORE else "fixed"
            say(style(how, "green"), style(commit[:8], dim=True), problem.path, problem.message)
        if any(problem.fix == Fix.RESTORE for problem in mends):
            say(aimed("The proposals wait for you: soul review"))
        _show(problems, None if everything else _SHOWN, offer_fix=not fix)
    return int(any(strict or problem.severity == "error" for problem in problems))


def _as_dict(problem: Problem) -> dict[str, object]:
    facts = {"kind": problem.kind, "severity": problem.severity, "path": problem.path, "message": problem.message}
    return facts | {"other": problem.other or None, "fixable": bool(problem.fix)}


def _show(problems: list[Problem], limit: int | None, *, offer_fix: bool) -> None:
    for kind, group in groupby(problems, key=lambda problem: problem.kind):
        found = list(group)
        say(style(aimed(_HEADINGS[kind]), "red" if found[0].severity == "error" else "yellow", bold=True))
        for problem in found[:limit]:
            say(f"  {problem.path}:", problem.message)
        if limit and len(found) > limit:
            say(style(f"  and {len(found) - limit:,} more; --all lists them", dim=True))
    totals = Counter(problem.severity for problem in problems)
    fixable = sum(bool(problem.fix) for problem in problems)
    summary = ", ".join(count(number, severity) for severity, number in totals.items()) or "No problems"
    say(f"{summary}." + (aimed(f" `soul check --fix` mends {fixable:,}.") if fixable and offer_fix else ""))
