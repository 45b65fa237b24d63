"""Harvests: of a soul or of all, once or as notes come, and by a judge outside. An idle one imports little."""

import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NoReturn

from harness.base import clock, notices
from harness.base.errors import SoulError, UsageError
from harness.base.files import decode
from harness.base.text import count
from harness.base.workspace import DEFAULT_SOUL, Workspace
from harness.harvester import run as pipeline
from harness.harvester.report import Report
from harness.harvester.run import Progress, harvest_if_idle
from harness.instance.instance import Instance, InstanceKind, InstanceStatus
from harness.instance.packing import pack_if_due
from harness.operations.workspace import Flags, open_soul, writer
from harness.soul.soul import Soul

__all__ = [
    "apply_verdicts",
    "end_session",
    "harvest",
    "harvest_all",
    "harvest_if_idle",
    "pack_if_due",
    "requests",
    "retire",
    "watch",
]

_LONGEST_PAUSE = 3600.0


@writer
def harvest(soul: Soul, /, flags: Flags, instances: Sequence[Instance] | None = None, **options: Any) -> Report:
    """`options` are those of the pipeline, such as `dry_run` and `progress`."""
    return pipeline.harvest(soul, soul.settings(flags), instances=instances, **options)


def harvest_all(workspace: Workspace, flags: Flags, **options: Any) -> Iterator[Report]:
    """Under one token cap. A soul that cannot be opened stops no other."""
    names, spent = workspace.soul_names(), 0
    if Instance.waiting_for_a_soul(workspace):
        names.append(DEFAULT_SOUL)
    for name in names:
        try:
            report = harvest(open_soul(workspace, name), flags, tokens_spent=spent, **options)
        except SoulError as error:
            report = Report(name, "none", errors=[f"{name}: {error.message} {error.hint}"], failed=True)
        spent += report.tokens
        yield report
    if not options.get("dry_run"):
        pack_if_due(workspace)


def watch(once: Callable[[], Report], interval: float) -> NoReturn:
    pause = interval
    while True:
        # A failing judge is not asked again every few seconds, nor a token cap spent afresh.
        pause = min(max(4 * pause, 30 * interval), _LONGEST_PAUSE) if once().exit_code else interval
        time.sleep(pause)


def retire(instance: Instance, flags: Flags, progress: Progress) -> Report:
    """It is retired only where all its notes were judged."""
    if instance.kind == InstanceKind.INBOX:
        raise UsageError("A soul's inbox stays open for new notes.", f"Harvest it: soul harvest -i {instance.id}")
    if instance.is_live:
        raise SoulError(f"The instance {instance.id} is running.", "Let it finish, or stop it, and then retire it.")
    report = harvest(open_soul(instance.workspace, instance.soul), flags, [instance], progress=progress)
    if report.exit_code == 0:
        instance.update(status=InstanceStatus.RETIRED, retired=clock.stamp())
    return report


@writer
def end_session(workspace: Workspace, soul_name: str | None, host: str, payload: Mapping[str, Any]) -> None:
    """The harvest after a host's session, which its hook starts."""
    from harness.connect.hooks import finish_session

    finish_session(workspace, soul_name, host, payload)


def requests(
    soul: Soul, flags: Flags, instances: Sequence[Instance] | None, *, rejudge: bool
) -> tuple[list[str], int, Iterator[str]]:
    """For a judge outside: a line for each request, how many notes they hold, and a line for each piece to read."""
    from harness.harvester.exchange import export_pieces, export_requests

    settings = soul.settings(flags)
    return *export_requests(soul, settings, instances, rejudge=rejudge), export_pieces(soul, settings, instances)


@writer
def apply_verdicts(
    soul: Soul, /, file: str, instances: Sequence[Instance] | None, judge: str | None, **options: bool
) -> Report:
    """`file` holds that judge's answers. `-` is stdin."""
    from harness.harvester import exchange

    text = decode(sys.stdin.buffer.read(), "Standard input") if file == "-" else exchange.read_verdicts_file(file)
    answers, name = exchange.read_answers(text, file), judge or exchange.OUTSIDE
    report = exchange.apply_verdicts(soul, soul.settings(), answers, instances, judge=name, **options)
    if not report.errors and (unused := answers.notes - {result.note for result in report.verdicts}):
        notices.warn(f"{file} has verdicts on {count(len(unused), 'note')} not pending, such as {min(unused)!r}.")
    return report
