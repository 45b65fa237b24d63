"""A run: one turn of a session, its closing question, and the report of how it ended."""

from dataclasses import dataclass, field
from typing import Any

from harness.agent.permissions import Action
from harness.agent.session import Session
from harness.base import clock, notices
from harness.base.config import Mode
from harness.base.errors import SoulError, UsageError
from harness.instance.instance import Instance, InstanceStatus
from harness.instance.snapshots_log import Change
from harness.instance.wishes import note_wishes
from harness.loop.agent import (
    RunStatus,
)
from harness.providers.messages import Usage
from harness.providers.model import Model, ModelError
from harness.soul.soul import Soul


@dataclass
class RunReport:
    instance: Instance
    model: str
    status: RunStatus = RunStatus.FAILED
    answer: str = ""
    usage: Usage = field(default_factory=Usage)
    error: SoulError | None = None
    sandboxed: bool = False
    changed: list[Change] = field(default_factory=list)
    soul_changes: list[str] = field(default_factory=list)
    # Edits and commands that the mode refused without asking, and the mode that allows them.
    refused: dict[Action, int] = field(default_factory=dict)
    mode_needed: Mode | None = None
    # The allow rules that would have done instead, and how often each deny rule refused something.
    rules_needed: list[str] = field(default_factory=list)
    denied: dict[str, int] = field(default_factory=dict)

    def as_dict(self) -> dict[str, Any]:
        return {
            "instance": self.instance.id,
            "path": str(self.instance.path),
            "status": self.status,
            "answer": self.answer,
            "model": self.model,
            "usage": self.usage.as_dict(),
            "sandboxed": self.sandboxed,
            "changed": [each.as_dict() for each in self.changed],
            "soul_changes": self.soul_changes,
            "refused": self.refused,
            "mode_needed": self.mode_needed,
            "rules_needed": self.rules_needed,
            "denied": self.denied,
        } | ({"error": self.error.message, "hint": self.error.hint} if self.error else {})


def run_instance(
    soul: Soul,
    instance: Instance,
    model: Model,
    message: str = "",
    **options: Any,
) -> RunReport:
    """Starts or resumes the instance, with a session's `options`. A model's failure and Ctrl-C are only reported."""
    with instance.running(), Session(soul, instance, model, **options) as session:
        if not (session.conversation.messages or instance.task or message.strip()):
            raise UsageError(f"{instance.id} has no task.", f'Give one: soul resume {instance.id} "TASK"')
        report = RunReport(instance, model.name, sandboxed=not session.sandbox.missing_because)
        instance.update(status=InstanceStatus.RUNNING, model=model.name)
        instance.log(f"{'Resumed' if session.conversation.messages else 'Started'} with {model.name}.")
        start = session.conversation.transcript.size
        try:
            outcome = session.carry_on(message)
            report.status, report.answer = outcome.status, outcome.text
            _close(session, report.status)
        except ModelError as error:
            report.error = error
        except (KeyboardInterrupt, BrokenPipeError):
            report.status = RunStatus.INTERRUPTED
        finally:
            session.toolbox.close()
            instance.update(status=report.status, ended=clock.stamp())
            report.usage, report.soul_changes = session.usage, session.sandbox.take_changes()
            report.changed = session.snapshots.end_turn()
            if report.soul_changes:
                instance.log(f"Changed while commands ran unprotected: {', '.join(report.soul_changes[:50])}")
            instance.log(f"Ended: {report.status}. {report.usage}. {report.error or ''}")
        note_wishes(instance, start)
    report.refused = dict(session.permissions.unasked)
    report.mode_needed = session.permissions.mode_needed
    report.rules_needed, report.denied = session.permissions.rules_needed, dict(session.permissions.denied)
    return report


def _close(session: Session, status: RunStatus) -> None:
    """A run that ran out of turns has often learned the most, so it gets one reply more. One out of tokens does not."""
    if session.is_incognito or status in (RunStatus.TOKEN_LIMIT, RunStatus.REFUSED):
        return
    try:
        session.ask_for_uncaptured(turns=3 if status == RunStatus.DONE else 1)
    except ModelError as error:
        notices.warn(f"The agent could not be asked for its last notes: {error.message}")
