"""tend."""

import click

from harness.cli.context import Context, command
from harness.cli.options import harvest_cap_option, judge_option, number_option
from harness.cli.output import print_json, say
from harness.cli.views.tending import progress_bar, show_tending
from harness.judges.choice import EMBEDDED
from harness.operations import tending


@command("tend")
@judge_option
@click.option("--dry-run", is_flag=True, help="Judge and show, but change nothing.")
@harvest_cap_option
@number_option(
    "--limit",
    default=tending.LIMIT,
    help=f"Let at most N such proposals wait at once ({tending.LIMIT}); 0 is no limit.",
)
@click.option("-q", "--quiet", is_flag=True, help="Print only a summary and errors, and nothing when idle.")
def tend(context: Context, judge: str | None, dry_run: bool, max_tokens: int | None, limit: int, quiet: bool) -> int:
    """Read the whole soul, and propose merges, settlings, skills, moves and retirements, for you to accept.

    Exit 0: done, or the inbox is full. 3: some of it is left for the next tend. 1: nothing could be done.
    """
    flags = {"judge": judge, "harvest_max_tokens": max_tokens}
    with progress_bar(quiet=quiet) as progress:
        options = {"project": context.project, "dry_run": dry_run, "limit": limit, "progress": progress}
        report = tending.tend(context.soul, flags, **options)
    if context.as_json:
        print_json(report.as_dict())
    show_tending(report, quiet=quiet or context.as_json, err=context.as_json)
    if report.judge == EMBEDDED and not (judge or quiet or context.as_json or report.errors):
        say("Without a model, only what code is sure of is found. For the rest, add --judge MODEL.")
    return report.exit_code
