"""Reflection and the harvest after it, in a process of their own, which outlives the chat that started it.

python -m harness.chat.worker WORKSPACE MODEL harvest|no-harvest INSTANCE...
"""

import json
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from harness.agent.session import configured_model
from harness.base import clock
from harness.base.errors import SoulError
from harness.base.files import append_line
from harness.base.locks import BusyError, locked
from harness.base.workspace import Workspace
from harness.chat.background import REPORTS
from harness.chat.memory_db import MemoryDb
from harness.chat.reflection import Reflector, read_so_far, unreflected
from harness.harvester.children import harvest_children
from harness.harvester.miner import mine
from harness.harvester.run import harvest
from harness.instance.evidence import SecretsSeen
from harness.instance.instance import Instance
from harness.instance.receipts import pending_files
from harness.instance.transcript import Transcript
from harness.instance.wishes import note_wishes
from harness.providers.messages import Usage
from harness.soul.soul import Soul

_LONGEST_WAIT = 3600.0


def catch_up(instance: Instance, model: str, *, harvests: bool) -> None:
    """One works and one may wait. A third has nothing to add: the one that waits will see its work too."""
    with ExitStack() as working:
        try:
            with locked(instance.path / ".reflect-next.lock", "The reflection", wait=0):
                working.enter_context(locked(instance.path / ".reflect.lock", "The reflection", _LONGEST_WAIT))
        except BusyError:
            return
        report: dict[str, Any] = {"at": clock.stamp(), "verdicts": [], "errors": []}
        # Opened again, since the record has moved on during the wait.
        instance = Instance(instance.workspace, instance.id)
        soul = Soul(instance.workspace, instance.soul)
        start = read_so_far(instance)
        try:
            _reflect(soul, instance, model, report)
        except SoulError as error:
            report["errors"].append(f"The reflection failed, and will be tried again: {error.message}")
        if start < read_so_far(instance):
            secrets = SecretsSeen(Transcript(instance.transcript_path)).update()
            note_wishes(instance, start, read_so_far(instance), secrets=secrets)
        if harvests:
            _harvest(soul, instance, model, report)
        if report["verdicts"] or report["errors"] or "usage" in report:
            append_line(instance.path / REPORTS, json.dumps(report))


def _harvest(soul: Soul, instance: Instance, model: str, report: dict[str, Any]) -> None:
    is_due = mine(instance) or pending_files(instance)
    own = [harvest(soul, soul.settings({"model": model}), instances=[instance])] if is_due else []
    if done := own + harvest_children(instance):
        fields = ("outcome", "title", "path", "commit", "proposed", "seen_once")
        for each in done:
            report["verdicts"] += [{key: getattr(result, key) for key in fields} for result in each.verdicts]
            report["errors"] += [f"Some notes wait for the next harvest: {error}" for error in each.errors[:1]]
        report["harvest_usage"] = sum((each.usage for each in done), Usage()).as_dict()
        MemoryDb(instance.workspace).refresh(wait=30)


def _reflect(soul: Soul, instance: Instance, model: str, report: dict[str, Any]) -> None:
    until = int(instance.record.get("reflect_until") or 0)
    if unreflected(instance, until):
        settings = soul.settings({"model": model})
        reflector = Reflector(instance, configured_model(settings), settings.number("reflect_every"))
        try:
            reflector.reflect(until)
        finally:
            report["usage"] = reflector.usage.as_dict()
    elif until > read_so_far(instance):
        instance.update(reflected=until)


def main(arguments: list[str]) -> None:
    root, model, then, *ids = arguments
    for instance_id in ids:
        catch_up(Instance(Workspace(Path(root)), instance_id), model, harvests=then == "harvest")


if __name__ == "__main__":
    main(sys.argv[1:])
