"""Connecting another agent to a soul, and what is connected now."""

import shlex
from pathlib import Path
from typing import NamedTuple

from harness.agent.skill_copies import Effect
from harness.base import notices
from harness.base.errors import SoulError, UsageError
from harness.base.files import real_path
from harness.base.project import Project
from harness.base.text import count
from harness.base.workspace import Workspace
from harness.connect import opt_out
from harness.connect.edits import Edit
from harness.connect.host_setups import SETUPS
from harness.connect.wiring import Caller, Wiring, wired_caller
from harness.intake.transcripts.host_files import Search, Source, find_sessions
from harness.operations.workspace import Selection


class Connection(NamedTuple):
    host: str
    # None for a user-wide one.
    folder: Path | None
    caller: Caller

    @property
    def asks(self) -> str:
        return SETUPS[self.host].asks_in_project if self.folder else SETUPS[self.host].asks_user

    @property
    def command(self) -> str:
        """The one that writes it afresh, for the same soul."""
        flags = {"--user": not self.folder, "--portable": self.caller.program == ["soul"]}
        return shlex.join(["soul", "connect", self.host, *filter(flags.get, flags), *self.caller.options])

    def outdated(self, workspace: Workspace) -> list[Path]:
        edits = Wiring(workspace, self.folder, self.host, self.caller).edits
        return [edit.path for edit in edits if edit.action != Effect.UNCHANGED]


def connect(
    selected: Selection, agent: str, *, user: bool, remove: bool, portable: bool, dry_run: bool
) -> tuple[str, list[Edit]]:
    """Returns the soul's name, which is empty for a removal, and the edits to the agent's files."""
    workspace, folder = selected.workspace, None if user else Path(selected.project.path)
    name = "" if remove else workspace.pick_soul(selected.soul_name) if dry_run else selected.soul.name
    named = ["-s", name] if selected.soul_name else []
    caller = None if remove else Caller(["soul"], named) if portable else Caller.here(workspace, "-s", name)
    wiring = Wiring(workspace, folder, agent, caller)
    if not dry_run:
        wiring.apply()
    return name, wiring.edits


def set_left_out(folder: Path, is_out: bool, *, dry_run: bool) -> bool:
    """Returns whether that is a change."""
    outer = opt_out.left_out_by(folder)
    if not is_out and outer and real_path(folder) not in opt_out.left_out():
        raise UsageError(f"{folder} is left out as a part of {outer}.", "Take that one back, by running this there.")
    if (changed := is_out != bool(outer)) and not dry_run:
        (opt_out.leave_out if is_out else opt_out.take_back)(folder)
    return changed


def past_sessions(project: Project) -> Search:
    """Without those that were opted out."""

    def is_wanted(source: Source) -> bool:
        is_off = opt_out.is_switched_off(source.session.host, source.session.id)
        return not is_off and not opt_out.left_out_by(Path(source.cwd or project.path))

    search = find_sessions(project)
    wanted = list(filter(is_wanted, search.sources))
    if unwanted := len(search.sources) - len(wanted):
        notices.warn(
            f"Passed over {count(unwanted, 'session')}, for {opt_out.OFF_WORD} or `soul connect --leave-out`. "
            "`soul learn FILE` takes one all the same."
        )
    search.sources = wanted
    return search


def connection_of(host: str, project: Project) -> Connection | None:
    """The one in force: the project's own, else the user's."""
    for folder in (Path(project.path), None):
        # In the home folder, the project's files are the user's.
        if (caller := wired_caller(host, folder)) and not (folder and caller.is_user_wide):
            return Connection(host, folder, caller)
    return None


def is_wired_for_user(host: str) -> bool:
    try:
        return wired_caller(host, None) is not None
    except (SoulError, OSError):
        return False
