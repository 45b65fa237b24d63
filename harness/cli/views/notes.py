"""A list of notes, and what became of each."""

from typing import Any

from harness.base.workspace import Workspace
from harness.cli.output import OUTCOME_COLOURS, print_json, style, table
from harness.instance.cleaning import Cleaner
from harness.operations.workspace import NoteOutcome

_AFTER_THE_VERDICT = (NoteOutcome.PROPOSED, NoteOutcome.REJECTED, NoteOutcome.REVERTED, NoteOutcome.GONE)


def show_notes(workspace: Workspace, listed: list[dict[str, Any]], *, as_json: bool) -> None:
    cleaner = Cleaner(workspace)
    found = [cleaner.clean(row, row["instance"]) for row in listed]
    if as_json:
        print_json({"notes": found})
        return
    rows = []
    for row in found:
        verdicts = list(dict.fromkeys(verdict["outcome"] for verdict in row["verdicts"])) or ["-"]
        since = [f" ({each})" for each in row["outcomes"] if each in _AFTER_THE_VERDICT]
        verdict = style("+".join(verdicts) + "".join(since), OUTCOME_COLOURS.get(verdicts[0]))
        rows.append((row["note"], row["status"], verdict, row["text"]))
    table(rows, ("NOTE", "STATUS", "VERDICT", "TEXT"))
