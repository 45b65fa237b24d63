"""spawn, ls, capture and notes."""

import click

from harness.cli.aiming import aimed
from harness.cli.context import Context, command
from harness.cli.options import takes_free_text
from harness.cli.output import print_json, say, table
from harness.cli.quick.capture import capture_and_report
from harness.cli.views.notes import show_notes
from harness.instance.notes import instances_of
from harness.operations import workspace as operations
from harness.operations.workspace import NoteOutcome


@command("spawn")
@click.argument("task", default="")
def spawn(context: Context, task: str) -> None:
    """Make an instance and start nothing, for a person or another agent to work in."""
    soul = context.soul
    instance = operations.spawn(soul, context.project, task)
    context.answer(
        {"instance": instance.id, "path": str(instance.path), "soul": soul.name},
        f"Made the instance {instance.id} in {instance.path}.\nTo capture into it: export SOUL_INSTANCE={instance.id}",
    )


@command("ls")
@click.option("--all", "everything", is_flag=True, help="Retired instances too.")
def ls(context: Context, everything: bool) -> None:
    """List the instances of every soul, or with -s of one, oldest first."""
    workspace = context.workspace
    found = operations.list_instances(workspace, context.soul_name, retired=everything)
    souls = workspace.soul_names()
    if context.as_json:
        print_json({"instances": found, "souls": souls, "default_soul": workspace.default_soul()})
        return
    parent = ("parent",) if any(facts["parent"] for facts in found) else ()
    columns = ("instance", "soul", *parent, "status", "notes", "pending", "task")
    table(
        [["-" if facts[column] is None else facts[column] for column in columns] for facts in found],
        [column.upper() for column in columns],
    )
    if not found:
        say(aimed('No instances yet. Start one with: soul run "TASK"'))
    if souls:
        say("Souls:", ", ".join(name + " (default)" * (name == workspace.default_soul()) for name in souls))


@command("capture")
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
def capture(context: Context, words: tuple[str, ...]) -> None:
    """Write one note, to be judged at the next harvest. `-` reads it from stdin."""
    capture_and_report(
        list(words), context.as_json, context.home, context.soul_name, context.instance_name, context.project_folder
    )


@takes_free_text
@command("notes")
@click.argument("words", metavar="[WORD]...", nargs=-1)
@click.option("--status", type=click.Choice(["pending", "held", "done"]), help="Only notes with this status.")
@click.option("--outcome", type=click.Choice([each.value for each in NoteOutcome]), help="Only notes that ended so.")
def notes(context: Context, words: tuple[str, ...], status: str | None, outcome: str | None) -> None:
    """List the soul's notes, or with -i one instance's, and what became of each. WORDs keep those that hold all."""
    workspace = context.workspace
    chosen = [context.instance] if context.instance else instances_of(workspace, workspace.pick_soul(context.soul_name))
    found = operations.list_notes(chosen, status, NoteOutcome(outcome) if outcome else None, " ".join(words))
    if found or context.as_json:
        show_notes(workspace, found, as_json=context.as_json)
    elif words or (status and outcome):
        say("No note fits.")
    elif status or outcome:
        say(f"No {status or outcome} notes.")
    else:
        say(aimed('No notes yet. Write one with: soul capture "TEXT"'))
