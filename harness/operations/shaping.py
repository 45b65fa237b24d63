"""Listing what a soul holds, and a person's own changes to it. Each takes the version that they saw, or None."""

import os
import shlex
from collections.abc import Mapping

from harness.agent.system_prompt import BUDGET_REMEDY, recall_knowledge
from harness.base.errors import ConflictError
from harness.base.project import Project
from harness.connect.brief import session_brief, session_warning
from harness.connect.wiring import is_connected
from harness.curate import shaping
from harness.curate.inventory import Listing, Order, Row, Wanted, entries
from harness.curate.shaping import Shaped
from harness.formats.entry import Scope
from harness.operations.workspace import writer
from harness.review import teaching
from harness.review.teaching import Rival, Taught, contradicted, screened
from harness.search.shelf import text_hash
from harness.soul.soul import Soul, path_in

# What front ends need of the writers' own modules.
__all__ = ["Listing", "Order", "Rival", "Row", "Shaped", "Taught", "Wanted", "contradicted", "entries", "screened"]


def version_of(soul: Soul, path: str) -> str:
    return text_hash(soul.read(path))


def opened(soul: Soul, name: str, version: str | None = None) -> tuple[str, str, str]:
    """The path, text and version of an entry that can be edited."""
    path = _own(soul, name, "edit")
    return path, *shaping.opened(soul, path, version)


@writer
def edit(soul: Soul, name: str, text: str, version: str | None = None, project: Project | None = None) -> Shaped:
    """`text` is the claim, or the whole file."""
    return _with_cuts(soul, shaping.edit(soul, _own(soul, name, "edit"), text, version), project)


@writer
def pin(soul: Soul, name: str, version: str | None = None, project: Project | None = None) -> Shaped:
    """Its warnings say what no longer fits a prompt in the project."""
    return _with_cuts(soul, shaping.pin(soul, _own(soul, name, "pin"), version), project)


@writer
def unpin(soul: Soul, name: str, version: str | None = None) -> Shaped:
    return shaping.unpin(soul, _own(soul, name, "unpin"), version)


@writer
def scope(soul: Soul, name: str, scope: Scope, project: Project | None, version: str | None = None) -> Shaped:
    return _with_cuts(soul, shaping.scope(soul, _own(soul, name, "scope", scope), scope, project, version), project)


@writer
def teach(
    soul: Soul, observation: str, lesson: str, project: Project | None, replaces: Mapping[str, str | None] | None = None
) -> Taught:
    """One commit. `contradicted` finds what it might replace."""
    paths = {_own(soul, name, "edit"): version for name, version in (replaces or {}).items()}
    return teaching.teach(soul, observation, lesson, project, paths)


def _own(soul: Soul, name: str, command: str, *arguments: str) -> str:
    """Refuses a linked soul's entry, also where it was named without that soul."""
    holder, path = soul.holder(name)
    if holder is soul:
        path = path_in(soul, path)
        places = ((each, path_in(each, path)) for each in [soul, *soul.linked()])
        holder, path = next(((each, at) for each, at in places if os.path.isfile(each.path / at)), (soul, path))
    if holder is not soul:
        raise ConflictError(
            f"{path} belongs to the linked soul {holder.name}, which is never written through the link.",
            f"Change it there: {shlex.join(['soul', command, path, *arguments, '-s', holder.name])}",
        )
    return path


def _with_cuts(soul: Soul, shaped: Shaped, project: Project | None) -> Shaped:
    """A pin promises a place in every prompt, so the person hears at once where there is none."""
    entry = shaped.entry
    if not (entry.pinned and entry.active):
        return shaped
    where = project if entry.applies_to(project) else entry.project
    budget = soul.settings().number("recall_budget")
    standing = recall_knowledge(soul, where, "", budget).standing
    cuts = [standing.warning(f"a prompt's recall_budget of {budget:,} tokens", BUDGET_REMEDY, "`soul doctor`")]
    if where and where.path and is_connected(where):
        cuts.append(session_warning(soul, session_brief(soul, where)))
    return shaped._replace(warnings=[*shaped.warnings, *filter(None, cuts)])
