"""The tool `delegate`: a child instance does a task, within its parent's permissions and budget."""

from typing import Any

from harness.agent.run import RunReport, run_instance
from harness.agent.session import Equip, Session, configured_model
from harness.agent.tool_specs import sections, spec_of
from harness.base.bundled import load_prompt
from harness.base.text import keep_ends, one_line
from harness.instance.instance import Instance, InstanceKind, InstanceStatus
from harness.instance.witnesses import ancestors, lineage, tell_ancestors
from harness.loop.agent import Event, Notice, Replied, RunStatus, Tool, ToolError
from harness.operations.history import WORDS
from harness.providers.model import Model, TextDelta
from harness.soul.soul import Soul

# A child may have children, and they may not.
MAX_DEPTH = 2
# One for the child, and one in which the parent can use its answer.
_LEAST_TURNS = 2
_HANDOVER = "agents/instance/delegated.md"


def delegate_tools(session: Session, equip: Equip) -> list[Tool]:
    """Empty for an instance that may have no children. `equip` gives a child its own upper tools."""

    def delegate(task: str, soul: str = "") -> str:
        return _delegate(session, task.strip(), soul.strip() or session.soul.name, equip)

    if len(ancestors(session.instance)) >= MAX_DEPTH:
        return []
    words = sections(load_prompt(WORDS, session.soul.workspace.root, souls=", ".join(_allowed_souls(session))))
    return [Tool(spec_of(delegate, words), delegate)]


def _allowed_souls(session: Session) -> list[str]:
    return list(dict.fromkeys([session.soul.name, *session.settings.items("delegates")]))


def _delegate(parent: Session, task: str, soul_name: str, equip: Equip) -> str:
    if not task:
        raise ToolError("The task is empty.", "Say what the child is to do, and what to report.")
    if parent.tokens_left == 0 or (parent.turns_left is not None and parent.turns_left < _LEAST_TURNS):
        raise ToolError("Too little is left of this run's turns or tokens to share with a child.")
    soul = _soul(parent, soul_name)
    model = _model(parent, soul)
    # An incognito child is not given the task to keep: it comes as a message.
    message = load_prompt(_HANDOVER, soul.workspace.root, task=task) if parent.is_incognito else ""
    child = _spawn(parent, soul, "" if message else task)
    options = {"flags": parent.flags, "equip": equip, "parent": parent}

    def relay(event: Event) -> None:
        """The person sees what the child does. What it says is for the parent."""
        if not isinstance(event, TextDelta | Replied):
            parent.listener(event)

    try:
        parent.listener(Notice(f"The child {child.id}, of {soul.name}, takes the task."))
        report = run_instance(soul, child, model, message, listener=relay, **options)
    finally:
        if child.status == InstanceStatus.SPAWNED:
            child.update(status=InstanceStatus.FAILED)
    if report.status == RunStatus.INTERRUPTED:
        raise KeyboardInterrupt  # The person meant to stop the work, not only this part of it.
    parent.listener(Notice(f"The child {child.id} has ended: {report.status}."))
    return _answer(report, parent.settings.number("tool_output_chars"))


def _soul(parent: Session, name: str) -> Soul:
    allowed, workspace = _allowed_souls(parent), parent.soul.workspace
    if name not in allowed:
        raise ToolError(
            f"The user has not allowed tasks to go to {one_line(name, 80)!r}. The souls are: {', '.join(allowed)}.",
            "They can allow another with `soul config delegates NAME`.",
        )
    if not workspace.has_soul(name):
        raise workspace.no_such_soul(name)
    return Soul(workspace, name)


def _model(parent: Session, soul: Soul) -> Model:
    """The parent's, unless the child's soul is set to another."""
    settings = soul.settings(parent.flags)
    is_own = settings.text("model") not in ("", parent.settings.text("model"))
    return configured_model(settings) if is_own else parent.model


def _spawn(parent: Session, soul: Soul, task: str) -> Instance:
    elder = parent.instance
    record: dict[str, Any] = lineage(elder) | ({"incognito": True} if parent.is_incognito else {})
    child = Instance.create(
        soul.workspace, soul.name, elder.project, task, kind=InstanceKind.RUN, soul_commit=soul.head(), **record
    )
    tell_ancestors(child)
    elder.log(f"Handed a task to {child.id}, of {soul.name}.")
    return child


def _answer(report: RunReport, size: int) -> str:
    answer = keep_ends(report.answer.strip(), size)
    if report.status == RunStatus.DONE:
        return f"The child {report.instance.id} answers:\n\n{answer}"
    why = report.error.message if report.error else f"It stopped with the status {report.status}."
    said = f"Its last words:\n\n{answer}" if answer else ""
    raise ToolError(
        f"The child {report.instance.id} did not finish. {why} What it changed stays changed. {said}".strip()
    )
