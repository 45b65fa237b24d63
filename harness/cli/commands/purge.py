"""purge."""

import sys
from dataclasses import asdict

import click

from harness.base.errors import UsageError
from harness.base.files import MIB, decode
from harness.base.text import count
from harness.cli.aiming import aimed
from harness.cli.context import Context, command
from harness.cli.output import print_json, say, style
from harness.operations import purges
from harness.operations.purges import PurgeReport


@command("purge")
@click.option("--push", is_flag=True, help="Also replace the remote's branches that hold it.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask.")
def purge(context: Context, push: bool, yes: bool) -> int:
    """Take a secret out of the soul's history, proposals, instances and caches. This cannot be undone.

    It is read from a hidden prompt, or from stdin, one secret a line. Exit 0: it is gone from the workspace. 3: some
    of it remains, or the remote refused.
    """
    if click.get_current_context().args:
        raise UsageError(
            "An argument was not understood. A secret is not taken as an argument: others can see those.",
            "Type it at the prompt; `soul purge --help` lists the options. Nothing was changed.",
        )
    soul, secrets = context.soul, _read_secrets()
    if not yes:
        places = count(len(purges.find_secret(soul, secrets)), "place")
        if not sys.stdin.isatty():
            raise UsageError(f"It is in {places}, and a purge cannot be undone.", "Add --yes to go ahead.")
        where = f"{soul.name} and its remote" if push else soul.name
        click.confirm(f"It is in {places}. Rewrite the history of {where}, for good?", abort=True, err=True)
    report = purges.purge(soul, secrets, push=push)
    print_json(asdict(report)) if context.as_json else _show(report, push)
    return 3 if report.remaining or report.refused else 0


# click's own complaint about an argument would print it.
purge.allow_extra_args = purge.ignore_unknown_options = True


def _read_secrets() -> list[str]:
    if sys.stdin.isatty():
        given = str(click.prompt("The secret (not shown)", hide_input=True, err=True))
    elif len(content := sys.stdin.buffer.read(MIB // 16 + 1)) > MIB // 16:
        raise UsageError("That is over 64 KiB, and too long for a secret.", "Give only the secret, one a line.")
    else:
        given = decode(content, "The secret")
    return [line.strip() for line in given.split("\n") if line.strip()]


def _show(report: PurgeReport, push: bool) -> None:
    if report.commits_rewritten or report.files_changed:
        done = f"{count(report.commits_rewritten, 'commit')} and {count(report.files_changed, 'file')}"
        say(f"Rewrote {done} of {report.soul}. Change the secret too: it may have been read already.")
    elif not report.snapshots_removed:
        say(f"No commit or file of {report.soul} held it. It has to be given exactly.")
    if report.snapshots_removed:
        say(f"Removed the snapshots that held it, so these cannot be undone: {', '.join(report.snapshots_removed)}.")
        say("While a file of the project holds it, a later run's snapshots will too, unless .gitignore names the file.")
    for place in report.remaining:
        say(style("still in:", "red"), place)
    if report.remaining:
        say("Another soul needs its own `soul purge -s NAME`. Edit or delete any other file yourself.")
    for branch, reason in report.refused.items():
        say(style("refused:", "red"), f"{report.remote} kept {branch} ({reason}).")
    if report.refused:
        say(aimed("Mend that (a branch has to allow force pushes), then run `soul purge --push` again."))
    elif report.pushed:
        say(f"Replaced on {report.remote}: {', '.join(report.pushed)}. Its host may keep old commits: ask it not to.")
        say("Every other clone has to run `soul purge` with the same secret, or be cloned afresh.")
    elif report.remote and not push:
        say(aimed(f"{report.remote} was not changed. Unless it has been purged already, run `soul purge --push`."))
