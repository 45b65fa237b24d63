"""Packing instances away by hand, and bringing them back."""

from collections.abc import Sequence

from harness.base.config import Settings
from harness.instance import packed
from harness.instance.instance import Instance
from harness.instance.notes import instances_of
from harness.instance.packing import Packing, at_rest, pack_each
from harness.instance.snapshots_store import expire
from harness.operations.workspace import Selection


def pack(selected: Selection, names: Sequence[str], days: int | None, *, dry_run: bool) -> list[Packing]:
    """The named instances, else the retired ones and those that have rested for `days`, by default `pack_days`."""
    workspace = selected.workspace
    settings = Settings(workspace)
    instances = [Instance.open(workspace, name) for name in names]
    if not names:
        days = (settings.number("pack_days") or None) if days is None else days
        instances = at_rest(workspace, _soul(selected), days, retired=True)
    if not dry_run and (undo_days := settings.number("undo_days")):
        expire(workspace, undo_days)
    return list(pack_each(instances, dry_run=dry_run))


def unpack(selected: Selection, names: Sequence[str]) -> list[str]:
    """The named instances, else all. Returns the ids of those that were packed."""
    workspace = selected.workspace
    instances = [Instance.open(workspace, name) for name in names] or instances_of(workspace, _soul(selected))
    return [each.id for each in instances if packed.unpack(each.path)]


def _soul(selected: Selection) -> str | None:
    return selected.soul_name and selected.workspace.pick_soul(selected.soul_name)
