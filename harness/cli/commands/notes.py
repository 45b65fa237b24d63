"""capture and notes."""

from typing import Any

import click

from harness.base.secrets import redact
from harness.cli.context import Context, command
from harness.cli.output import OUTCOME_COLOURS, print_json, say, style, table
from harness.cli.quick.capture import capture_and_report
from harness.instance.notes import instances_of, read_notes
from harness.instance.receipts import read_receipt


@command("capture")
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
def capture(context: Context, words: tuple[str, ...]) -> None:
    """Write one note, to be judged at the next harvest. `-` reads it from stdin."""
    capture_and_report(
        list(words),
        as_json=context.as_json,
        home=context.home,
        soul=context.soul_name,
        instance=context.instance_name,
        project=context.project_folder,
    )


@command("notes")
@click.option("--status", type=click.Choice(["pending", "held", "done"]), help="Only notes with this status.")
def notes(context: Context, status: str | None) -> None:
    """List the soul's notes, or with -i one instance's, and what became of each."""
    workspace = context.workspace
    chosen = [context.instance] if context.instance else instances_of(workspace, workspace.pick_soul(context.soul_name))
    found: list[dict[str, Any]] = []
    for note in sorted((note for instance in chosen for note in read_notes(instance)), key=lambda note: note.captured):
        receipt = read_receipt(note) or {"status": "pending", "verdicts": []}
        if status in (None, receipt["status"]):
            facts = {"note": note.id, "instance": note.instance.id, "status": receipt["status"], "text": note.text}
            found.append(
                facts | {"captured": note.captured.isoformat(), "origin": note.origin, "verdicts": receipt["verdicts"]}
            )
    if context.as_json:
        print_json({"notes": found})
        return
    if not found:
        say(f"No {status} notes." if status else 'No notes yet. Write one with: soul capture "TEXT"')
    rows = []
    for row in found:
        outcomes = list(dict.fromkeys(verdict["outcome"] for verdict in row["verdicts"])) or ["-"]
        verdict = style("+".join(outcomes), OUTCOME_COLOURS.get(outcomes[0]))
        rows.append((row["note"], row["status"], verdict, redact(row["text"])))
    table(rows, ("NOTE", "STATUS", "VERDICT", "TEXT"))
