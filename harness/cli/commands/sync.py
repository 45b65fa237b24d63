"""clone and sync."""

from typing import Any

import click

from harness.base.text import count
from harness.cli.aiming import aimed
from harness.cli.context import Context, command
from harness.cli.output import complain, print_json, say, style
from harness.operations import remotes
from harness.operations.remotes import MAIN, Options, SyncReport, without_credentials

_MOST_SHOWN = 20


@command("clone")
@click.argument("url")
@click.argument("name", required=False)
def clone(context: Context, url: str, name: str | None) -> None:
    """Copy the soul at URL, which is any git remote, into the workspace. `soul sync` keeps the two in step."""
    soul = remotes.clone(context.workspace, url, name or context.soul_name)
    remote, entries = without_credentials(url), sum(1 for _ in soul.entry_files())
    if context.as_json:
        facts = {"soul": soul.name, "path": str(soul.path), "remote": remote, "commit": soul.head()}
        print_json(facts | {"entries": entries})
        return
    say(f"Cloned {remote} as {soul.name}, with {count(entries, 'entry', 'entries')}: {soul.path}")
    say(f"Its words go into your agent's prompt, so read them first: soul -s {soul.name} show")
    if context.workspace.default_soul() != soul.name:
        say(f"To make it the default: soul use {soul.name}")


@command("sync")
@click.option("--remote", metavar="URL", help="Set the soul's remote first. It is remembered.")
@click.option("--notes", is_flag=True, help="Hand this machine's pending notes to the remote, screened.")
@click.option("--collect", is_flag=True, help="Take the notes that others handed over, for the next harvest here.")
@click.option("--proposals", is_flag=True, help="Push each waiting proposal as a branch, for a pull request.")
@click.option("--branch", default=MAIN, metavar="NAME", help="Push to this branch, where main is protected.")
@click.option("--merge-unrelated", is_flag=True, help="Merge with a soul that shares no history with this one.")
@click.option("-q", "--quiet", is_flag=True, help="Print only conflicts and errors.")
def sync(context: Context, quiet: bool, **options: Any) -> int:
    """Merge what the soul's remote has, then push. A sync never rewrites history.

    Exit 0: in step. 3: a new conflict waits for review, or only part was pushed. 1: failed, or refused.
    """
    report = remotes.sync(context.soul, Options(**options))
    if context.as_json:
        print_json(report.as_dict())
    elif not quiet:
        _show_work(report, options["branch"])
    _show_trouble(report)
    if not (context.as_json or quiet) and (edits := context.soul.uncommitted()):
        say(f"Not shared, because not committed: {', '.join(edits[:5])}{' and more' if edits[5:] else ''}.")
    return report.exit_code


def _show_work(report: SyncReport, branch: str) -> None:
    for each in report.pulled[-_MOST_SHOWN:]:
        say(style(each["commit"][:8], dim=True), each["subject"])
    done = [f"pulled {count(len(report.pulled), 'commit')}"] if report.pulled else []
    where = "" if branch == MAIN else f" to the branch {branch}"
    done += [f"pushed {count(report.pushed, 'commit')}{where}"] if report.pushed else []
    done += [f"handed over {count(report.notes_sent, 'note')}"] if report.notes_sent else []
    for_whom = aimed("`soul harvest`")
    done += [f"collected {count(report.notes_collected, 'note')} for {for_whom}"] if report.notes_collected else []
    if done:
        say(f"{report.soul} and {report.remote}: {', '.join(done)}.")
    elif not (report.refused or report.errors):
        say(f"{report.soul} is in step with {report.remote}.")
    for name in report.branches:
        say(f"Pushed the branch {name}.")
    if report.notes_waiting > report.notes_sent:
        say(aimed(f"On the remote, waiting for `soul sync --collect`: {count(report.notes_waiting, 'note')}."))


def _show_trouble(report: SyncReport) -> None:
    for conflict in report.conflicts:
        name = conflict["id"]
        say(style("conflict:", "yellow"), f"{conflict['path']}: {conflict['why']}.", err=True)
        choices = f"`soul accept {name}` takes it, `soul reject {name}` does not"
        say(aimed(f"  `soul show {name}` has the version that waits: {choices}."), err=True)
    for branch, reason in report.refused.items():
        say(style("refused:", "red"), f"{report.remote} did not take the push to {branch} ({reason}).", err=True)
    if report.refused:
        advice = aimed(" If main is protected, use `soul sync --branch NAME`.") if MAIN in report.refused else ""
        say(f"Everything is still on this machine.{advice}", err=True)
    for error in report.errors:
        complain(error)
