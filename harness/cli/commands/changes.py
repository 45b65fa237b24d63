"""diff and undo."""

from contextlib import suppress

import click

from harness.base.config import Settings
from harness.base.errors import NotFoundError, UsageError
from harness.cli.context import Context, command
from harness.cli.output import progress
from harness.cli.views import changes
from harness.cli.views.question import can_ask
from harness.instance.instance import Instance
from harness.instance.snapshots_undo import Action, Choice
from harness.operations.changes import has_changes
from harness.operations.workspace import latest_instance


@command("diff")
@click.argument("name", metavar="[ID]", required=False)
def diff(context: Context, name: str | None) -> None:
    """Show what an instance changed in the project. With no id, this project's latest run or chat."""
    found = changes.show_diff(*_chosen(context, name), as_json=context.as_json, home=context.home)
    if not (name or found.files or found.can_redo):
        _point_to_earlier(context, "diff")


@command("undo")
@click.argument("name", metavar="[ID]", required=False)
@click.option("-y", "--yes", is_flag=True, help="Do not ask. It still stops at a file that somebody else changed.")
@click.option("--keep", is_flag=True, help="Leave such files as they are, and put back the rest.")
@click.option("--force", is_flag=True, help="Put such files back too. --redo brings your version back.")
@click.option("--redo", is_flag=True, help="Take back the last undo.")
def undo(context: Context, name: str | None, yes: bool, keep: bool, force: bool, redo: bool) -> int:
    """Put back the files that an instance changed. With no id, this project's latest run or chat.

    It shows what it will do, and moves no commit. Exit 1: it stopped, and changed nothing. 2: it needs --yes. 3: some
    files could not be put back.
    """
    if force and (keep or redo):
        raise UsageError(f"--force does not go with {'--keep' if keep else '--redo'}.", "Leave one out.")
    choice = Choice.FORCE if force else Choice.KEEP if keep else Choice.STOP
    instance, settings = _chosen(context, name)
    result = changes.undo(
        instance, settings, yes=yes, choice=choice, redo=redo, as_json=context.as_json, home=context.home
    )
    if not (name or redo or result.moves or result.can_redo):
        _point_to_earlier(context, "undo")
    if result.moves and not result.is_done:
        return 1 if result.having(Action.CONFLICT) or can_ask() else 2
    is_short = not keep and any(move.goal.mode or move.now.lacks_copy for move in result.having(Action.LEAVE))
    return 3 if result.failed or is_short else 0


def _point_to_earlier(context: Context, verb: str) -> None:
    with suppress(NotFoundError):
        earlier = changes.command_for(verb, latest_instance(context, fits=has_changes), context.home)
        progress(f"For the latest run or chat here that changed something: `{earlier}`")


def _chosen(context: Context, name: str | None) -> tuple[Instance, Settings]:
    instance = Instance.open(context.workspace, name) if name else context.instance or latest_instance(context)
    has_soul = context.workspace.has_soul(instance.soul)
    return instance, context.within(instance).settings() if has_soul else Settings(context.workspace)
