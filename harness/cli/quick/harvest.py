"""An idle `soul harvest`, which is most of those that cron starts. Any work at all is left to the full command."""

import json
import sys

from harness.base import notices
from harness.base.errors import SoulError
from harness.base.text import printable
from harness.base.workspace import Workspace
from harness.cli.quick.arguments import parse
from harness.instance.instance import Instance
from harness.operations.harvests import harvest_if_idle, pack_if_due
from harness.soul.soul import Soul

NOTHING_TO_HARVEST = "Nothing to harvest for {}."


def try_idle_harvest(arguments: list[str]) -> int | None:
    """The exit code, or None where the full command has to answer."""
    parsed = parse(arguments, "harvest", ("--judge", "--max-tokens"), ("--all", "--quiet"))
    if parsed is None:
        return None
    words, given = parsed
    if words or "--instance" in given or not given.get("--max-tokens", "0").isdecimal():
        return None
    every_soul, warnings = "--all" in given, list[str]()
    notices.listen(warnings.append)
    try:
        workspace = Workspace.find(given.get("--home"))
        if Instance.current(workspace) or (
            every_soul and ("--json" in given or Instance.waiting_for_a_soul(workspace))
        ):
            return None
        names = workspace.soul_names() if every_soul else [workspace.pick_soul(given.get("--soul"))]
        reports = []
        for soul in (Soul(workspace, name) for name in names):
            if (report := harvest_if_idle(soul, soul.settings({"judge": given.get("--judge")}))) is None or warnings:
                return None
            reports.append(report)
    except (SoulError, OSError):
        return None
    if every_soul:
        notices.listen(lambda text: print(printable(f"warning: {text}"), file=sys.stderr))
        pack_if_due(workspace)
    if "--json" in given:
        print(json.dumps(reports[0].as_dict(), indent=2))
    elif not every_soul and "--quiet" not in given:
        print(NOTHING_TO_HARVEST.format(reports[0].soul))
    return 0
