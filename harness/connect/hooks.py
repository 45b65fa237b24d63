"""What happens when a host's session starts, and after it has ended."""

import os
import shlex
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from harness.base import clock, notices
from harness.base.errors import SoulError, UsageError
from harness.base.files import append_line
from harness.base.locks import BusyError, locked
from harness.base.project import Project
from harness.base.text import count
from harness.base.workspace import Workspace
from harness.connect.opt_out import left_out_by
from harness.connect.turns import WAITING_BRIEF, named_instance
from harness.instance.instance import (
    LINK,
    Instance,
    InstanceKind,
    InstanceStatus,
    Use,
    in_context,
    read_uses,
    record_in_context,
)
from harness.instance.notes import instances_of
from harness.instance.packed import unpack
from harness.instance.receipts import pending_files, tallies
from harness.intake import sessions
from harness.intake.hosts import HOSTS, RUNTIME
from harness.intake.sessions import HostSession
from harness.soul.soul import Soul
from harness.store.creation import open_soul

# A session this quiet may have been killed, with no word to its hook.
_ABANDONED_SECONDS = 3600


def start_session(workspace: Workspace, soul_name: str | None, host: str, payload: Mapping[str, Any]) -> str:
    """Makes or reopens the session's instance, and returns the text to inject."""
    from harness.connect.brief import brief_on_resuming, session_brief, session_warning
    from harness.search.shelf import has_changed

    soul, instance = _open(workspace, soul_name, host, payload)
    if os.environ.get(RUNTIME) == host and instance.is_live:
        return ""  # The launcher has given it the whole prompt.
    if not instance.is_live:
        instance.update(status=InstanceStatus.OPEN, opened=clock.stamp())
    instance.log(f"{HOSTS[host]} session started ({str(payload.get('source') or 'startup')[:40]}).")
    if host == "claude" and (file := os.environ.get("CLAUDE_ENV_FILE")):
        # So that `soul capture` in the agent's shell finds this instance too.
        append_line(Path(file), f"export SOUL_HOME={shlex.quote(str(workspace.root))} SOUL_INSTANCE={instance.id}")
    state = instance.written_state
    brief = session_brief(soul, instance.project, instance.id, state)
    if warning := session_warning(soul, brief):
        notices.warn(warning)
    has_changed(workspace, soul.name)  # The index has just been brought up to date.
    source = payload.get("source") if "context_from" in instance.record else "startup"
    if source == "resume":
        # The conversation comes back with its brief in it.
        shown = in_context(instance)
        brief = brief_on_resuming(soul, instance.project, brief, shown, state)
    elif source != "reopen":  # OpenCode's conversation comes back without it.
        instance.update(context_from=len(read_uses(instance)))
    for path in brief.given:
        record_in_context(instance, [path], Use.LISTED if path in brief.shortened else Use.GIVEN)
    if host == "gemini" and brief.text:
        # It would put the text before the user's first prompt, and drop both on resuming.
        append_line(instance.path / WAITING_BRIEF, brief.text)
        return ""
    return brief.text


def join_session(workspace: Workspace, soul_name: str | None, host: str, payload: Mapping[str, Any]) -> Instance:
    """For a session whose start was not heard, or that lives in an instance which was not made for it."""
    instance = _open(workspace, soul_name, host, payload)[1]
    if not instance.is_live and instance.status != InstanceStatus.OPEN:
        instance.update(status=InstanceStatus.OPEN, opened=clock.stamp())
    return instance


def switch_session_off(workspace: Workspace, soul_name: str | None, host: str, payload: Mapping[str, Any]) -> str:
    """Puts what the session has left so far out of any harvest's reach. Returns what to tell the user."""
    instance = _open(workspace, soul_name, host, payload)[1]
    sessions.detach(instance, HostSession(host, str(payload["session_id"])[:200]))
    told = "Memory is off for this session: it will not be read or harvested."
    if instance.kind != InstanceKind.SESSION:
        return f"{told} Notes in {instance.id}, which is not this session's alone, still will be."
    instance.update(switched_off=True)
    instance.log("The user switched memory off for this session.")
    unpack(instance.path)
    notes, aside = [instance.notes_dir / name for name in pending_files(instance)], instance.path / "set-aside"
    for file in filter(Path.exists, (*notes, instance.transcript_path, instance.path / "orders.jsonl")):
        aside.mkdir(exist_ok=True)
        file.replace(aside / file.name)
    return told + (f" Its {count(len(notes), 'note')} so far went to {aside}." if notes else "")


def finish_session(workspace: Workspace, soul_name: str | None, host: str, payload: Mapping[str, Any]) -> None:
    """Reads the transcript and harvests. It runs detached, so it may take its time."""
    from harness.harvester.run import harvest
    from harness.intake.transcripts.own_copy import catch_up

    soul, instance = _open(workspace, soul_name, host, payload)
    if instance.is_live or (os.environ.get(RUNTIME) and instance.record.get("runtime")):
        return  # Its launcher harvests it.
    instance.update(status=InstanceStatus.DONE, ended=clock.stamp())
    abandoned = list(filter(_is_abandoned, sessions.open_sessions(soul)))
    try:
        for each in (instance, *abandoned):
            catch_up(each)
    finally:
        names = dict.fromkeys(each.id for each in (instance, *abandoned, *_with_stray_notes(soul)))
        report = harvest(soul, soul.settings(), instances=[Instance(workspace, name) for name in names])
        instance.log(f"Session ended. {report.judge} gave {len(report.verdicts)} verdicts; {report.pending} pending.")
    if report.errors:
        raise SoulError(f"The harvest of {instance.id} left work undone: {report.errors[0]}", "Run `soul harvest`.")


def _is_abandoned(instance: Instance) -> bool:
    """A project that was left out in mid-session never reports the end, and is not to be read for that."""
    is_left_out = instance.project and left_out_by(Path(instance.project.path))
    return sessions.idle_seconds(instance) > _ABANDONED_SECONDS and not is_left_out


def refresh_index(workspace: Workspace, soul_name: str) -> None:
    """For the hooks of later turns. It runs detached."""
    from harness.search.index import Index

    with (
        suppress(BusyError),
        Index(Soul(workspace, soul_name), linked=True) as index,
        locked(index.path.with_suffix(".refreshing"), "The search index", wait=0),
    ):
        index.mend()


def _with_stray_notes(soul: Soul) -> list[Instance]:
    """Where notes go that are of no known session, or come by a link; and sessions whose harvest failed."""
    everyone = Instance.all(soul.workspace)
    waiting = (each for each, tally in zip(everyone, tallies(everyone), strict=True) if tally.pending)
    return [
        each
        for each in instances_of(soul.workspace, soul.name, waiting)
        if each.kind in (InstanceKind.MCP, InstanceKind.INBOX)
        or each.id.startswith(LINK)
        or (each.kind == InstanceKind.SESSION and each.status == InstanceStatus.DONE)
    ]


def _open(workspace: Workspace, soul_name: str | None, host: str, payload: Mapping[str, Any]) -> tuple[Soul, Instance]:
    name, transcript, cwd = (str(payload.get(key) or "") for key in ("session_id", "transcript_path", "cwd"))
    if not name:
        raise UsageError("The hook's input names no session_id.", f"Only {HOSTS[host]} is meant to call this.")
    session = HostSession(host, name[:200], transcript and os.path.abspath(os.path.expanduser(transcript)))
    if instance := named_instance(workspace):
        sessions.attach(instance, session)
        return open_soul(workspace, instance.soul), instance
    soul = open_soul(workspace, soul_name)
    return soul, sessions.instance_for(soul, session, Project.at(cwd if os.path.isdir(cwd) else ".").with_root())
