"""Runs, by our own agent or by another program, and the harvest that follows one."""

import os
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from harness.agent.rules import Rules
from harness.agent.run import RunReport, run_instance
from harness.agent.session import configured_model
from harness.base import notices
from harness.base.errors import SoulError, UsageError
from harness.harvester.children import harvest_children
from harness.harvester.report import Report, combined
from harness.harvester.run import Progress
from harness.instance.instance import Instance, InstanceKind, InstanceStatus
from harness.loop.agent import RunStatus
from harness.operations.equipment import upper_tools
from harness.operations.harvests import harvest
from harness.operations.workspace import Flags, Selection, latest_instance, spawn, writer
from harness.providers.model import Model
from harness.soul.soul import Soul

# An agent has worked, whether or not it finished.
_WORTH_HARVESTING = (RunStatus.DONE, RunStatus.TURN_LIMIT, RunStatus.TOKEN_LIMIT, RunStatus.TRUNCATED, RunStatus.STUCK)


class Harvests(NamedTuple):
    """The report of the run's soul, then one for each other soul that a child worked for."""

    reports: list[Report]

    @property
    def total(self) -> Report:
        return replace(combined(self.reports), soul=self.reports[0].soul)


# How the harvest after a run ended, or None where there was none. A failure is not raised: the run's answer stands.
Harvested = Harvests | SoulError | KeyboardInterrupt | None


def start(selected: Selection, task: str, flags: Flags, *, incognito: bool = False) -> tuple[Instance, Model]:
    """The model and the rules are read first, so that a missing key or a wrong rule leaves no instance behind.

    An incognito instance is not given the task to keep: it comes as the run's message.
    """
    if not task:
        raise UsageError("The task is empty.", 'Say what to do: soul run "TASK"')
    settings = selected.soul.settings(flags)
    model, _ = configured_model(settings), Rules.of(settings)
    if incognito:
        return spawn(selected.soul, selected.project, "", kind=InstanceKind.RUN, incognito=True), model
    return spawn(selected.soul, selected.project, task, kind=InstanceKind.RUN), model


def reopen(selected: Selection, name: str, flags: Flags, *, incognito: bool = False) -> tuple[Instance, Model]:
    """With no name, the project's latest. To go on incognito, a new instance reads its transcript and leaves it be."""
    instance = Instance.open(selected.workspace, name) if name else latest_instance(selected, resumable=True)
    if what := _why_it_cannot_go_on(instance):
        raise UsageError(f"The instance {instance.id} {what}.", 'Start a new one: soul run "TASK"')
    selected = selected.within(instance)
    model = configured_model(selected.soul.settings(flags), instance)
    if incognito:
        record = {"kind": InstanceKind.RUN, "incognito": True, "continues": instance.id}
        return spawn(selected.soul, selected.project, instance.task, **record), model
    if selected.project_folder and not instance.is_live:
        instance.update(project=selected.project.as_dict())
    return instance, model


def _why_it_cannot_go_on(instance: Instance) -> str:
    if instance.status == InstanceStatus.RETIRED:
        return "is retired"
    if instance.is_incognito:
        return "was incognito, so nothing of it was kept"
    return "only holds notes" if instance.kind in (InstanceKind.INBOX, InstanceKind.LEARN) else ""


@writer
def run(
    soul: Soul,
    /,
    instance: Instance,
    model: Model,
    message: str,
    *,
    harvests: bool,
    watching: AbstractContextManager[object] | None = None,
    progress: Progress = lambda message: None,
    **options: Any,
) -> tuple[RunReport, Harvested]:
    """The agent works inside `watching`, with the `options` of a session. Then its notes are harvested."""
    with watching or nullcontext():
        report = run_instance(soul, instance, model, message, equip=upper_tools, **options)
    is_due = harvests and report.status in _WORTH_HARVESTING and not instance.is_incognito
    return report, _harvest(soul, instance, progress) if is_due else None


def _harvest(soul: Soul, instance: Instance, progress: Progress) -> Harvested:
    instance = Instance(instance.workspace, instance.id)  # Another process may have written its record.
    try:
        own = harvest(soul, {"model": instance.record.get("model")}, [instance], progress=progress)
        return Harvests([own, *harvest_children(instance, progress)])
    except SoulError as error:
        notices.warn(f"The notes stay pending, because the harvest failed: {error}")
        return error
    except KeyboardInterrupt as interruption:
        progress("The harvest was interrupted. `soul harvest` finishes it.")
        return interruption


class Launched(NamedTuple):
    instance: Instance
    runtime: str
    exit_code: int
    answer: str
    # The soul's files that changed meanwhile, which no sandbox prevents.
    soul_changes: list[str]
    harvested: Harvested


@writer
def launch(
    selected: Selection,
    spec: str,
    task: str,
    flags: Flags,
    progress: Progress,
    *,
    interactive: bool,
    capture: bool,
    harvests: bool,
) -> Launched:
    """Has the program that `spec` names do the task, then takes in its transcript and harvests its notes."""
    from harness.connect.runtime import Launch, Runtime
    from harness.intake.transcripts.own_copy import catch_up

    runtime = Runtime.parse(spec)
    usable = () if runtime.kind == "command" else ("model", "mode")
    if unusable := [name for name, value in flags.items() if value is not None and name not in usable]:
        raise UsageError(
            f"--{unusable[0].replace('_', '-')} means nothing to {runtime.name}.",
            f'Give it options of its own: --runtime "{spec} OPTION"',
        )
    if not (task or interactive or runtime.kind == "command"):
        raise UsageError(f"With no terminal, {runtime.name} needs a task.", f'soul run --runtime {runtime.name} "TASK"')
    soul = selected.soul
    instance = spawn(soul, selected.project, task, kind=InstanceKind.RUN, runtime=runtime.name)
    progress(f"Instance {instance.id} of {soul.name}, in {runtime.name}, outside the harness's sandbox.")
    folder, edited = Path(os.path.expanduser(selected.project_folder or ".")).resolve(), set(soul.uncommitted())
    code, printed = Launch(soul, instance, runtime).run(
        folder, interactive=interactive, capture=capture, model=flags.get("model") or "", mode=flags.get("mode") or ""
    )
    if changes := sorted(set(soul.uncommitted()) - edited):
        notices.warn(f"The soul's files changed during this run: {', '.join(changes[:20])}. See `soul status`.")
    try:
        catch_up(instance)
    except (SoulError, OSError) as error:
        notices.warn(f"The transcript could not be read: {error}")
    harvested = _harvest(soul, instance, progress) if harvests else None
    return Launched(instance, runtime.name, code, printed.strip(), changes, harvested)
