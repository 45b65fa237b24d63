"""`soul notes --status pending`, which scripts poll. With none pending, neither click nor YAML is loaded."""

import json

from harness.base.errors import SoulError
from harness.base.workspace import Workspace
from harness.cli.failures import report_failure
from harness.cli.quick.arguments import parse
from harness.instance.instance import Instance
from harness.instance.notes import instances_of
from harness.instance.receipts import NoteStatus, tallies


def try_pending_notes(arguments: list[str]) -> int | None:
    """The exit code, or None where the full command has to answer."""
    words, given = parse(arguments, "notes", ("--status",)) or ([], {})
    if words or given.get("--status") != NoteStatus.PENDING or "--instance" in given:
        return None
    try:
        workspace = Workspace.find(given.get("--home"))
        if Instance.current(workspace):
            return None
        soul, everyone = workspace.pick_soul(given.get("--soul")), Instance.all(workspace)
        waiting = (each for each, tally in zip(everyone, tallies(everyone), strict=True) if tally.pending)
        own = list(instances_of(workspace, soul, waiting))
    except (SoulError, OSError):
        return None
    as_json = "--json" in given
    try:
        if own:
            from harness.cli.views.notes import show_notes
            from harness.operations.workspace import list_notes

            show_notes(workspace, list_notes(own, NoteStatus.PENDING), as_json=as_json)
        else:
            print(json.dumps({"notes": []}, indent=2) if as_json else "No pending notes.", flush=True)
    except (SoulError, OSError, KeyboardInterrupt) as error:
        return report_failure(error, as_json=as_json)
    return 0
