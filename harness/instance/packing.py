"""Which instances are packed away, and when. Notes, receipts, uses and the record always stay as they are."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from typing import NamedTuple

from harness.base import notices
from harness.base.config import Settings
from harness.base.errors import SoulError
from harness.base.locks import BusyError, locked
from harness.base.text import count
from harness.base.workspace import Workspace
from harness.instance import packed
from harness.instance.failure_log import is_searched
from harness.instance.instance import TRANSCRIPT, USES, Instance, InstanceKind, InstanceStatus
from harness.instance.notes import instances_of
from harness.instance.receipts import held_notes, pending_files
from harness.instance.snapshots_store import DAY, Store, expire

_SIGNS_OF_LIFE = (TRANSCRIPT, USES, "TASK.md", "notes", "turns.log")


class Packing(NamedTuple):
    instance: str
    saved: int = 0
    # Why it was left as it is.
    obstacle: str = ""
    failed: bool = False


def nobody_packs(workspace: Workspace, wait: float = 120.0) -> AbstractContextManager[int]:
    return locked(workspace.cache_dir / "packing.lock", "The packing of old instances", wait)


def at_rest(workspace: Workspace, soul: str | None, days: int | None, *, retired: bool) -> list[Instance]:
    """Those with something to pack that have rested for `days`, and with `retired` those that were retired."""
    return [
        each
        for each in instances_of(workspace, soul)
        if (retired and each.record.get("status") == InstanceStatus.RETIRED) or _has_rested(each, days)
        if _has_bulk(each)
    ]


def pack_each(instances: Sequence[Instance], *, dry_run: bool = False) -> Iterator[Packing]:
    """A fault in one stops no other."""
    for instance in instances:
        try:
            if (obstacle := _obstacle(instance)) or dry_run:
                yield Packing(instance.id, obstacle=obstacle)
                continue
            # The last is held by whoever adds a host's session to the transcript.
            with (
                nobody_packs(instance.workspace),
                instance.running(unpacks=False),
                locked(instance.path / ".converting.lock", f"The instance {instance.id}", wait=0),
            ):
                saved = packed.pack(instance.path)
            yield Packing(instance.id, saved)
        except BusyError:
            yield Packing(instance.id, obstacle="it is at work")
        except OSError as error:
            yield Packing(instance.id, obstacle=f"{error.filename or instance.path}: {error.strerror}", failed=True)


def pack_if_due(workspace: Workspace) -> None:
    """For a scheduled harvest: once a day, and silent unless something is wrong."""
    done = workspace.cache_dir / "last-packing"
    if not workspace.instances_dir.is_dir() or 0 <= time.time() - packed.size_and_time(done)[1] / 1e9 < DAY:
        return
    try:
        settings = Settings(workspace)
        if not (days := settings.number("pack_days")):
            return
        # A timer may not see the undo_days of a person's shell, so it lets snapshots live longer.
        expire(workspace, max(days, settings.number("undo_days")))
        for each in pack_each(at_rest(workspace, None, days, retired=False)):
            if each.failed:
                notices.warn(f"The instance {each.instance} could not be packed. {each.obstacle}.")
        done.parent.mkdir(mode=0o700, exist_ok=True)
        done.touch()
    except (SoulError, OSError) as error:
        notices.warn(f"Old instances could not be packed: {error}")


def _has_rested(instance: Instance, days: int | None) -> bool:
    if days is None:
        return False
    times = [0.0]
    for name in (*_SIGNS_OF_LIFE, packed.UNPACKED):
        with suppress(OSError):
            times.append(os.stat(f"{instance.path}/{name}").st_mtime)
    return time.time() - max(times) >= days * DAY


def _has_bulk(instance: Instance) -> bool:
    try:
        return bool(packed.packable(instance.path))
    except OSError:
        return True  # Packing it names the fault.


def _obstacle(instance: Instance) -> str:
    if instance.is_live or (instance.kind == InstanceKind.SESSION and instance.status == InstanceStatus.OPEN):
        return "it is at work"
    if pending := pending_files(instance):
        return f"it has {count(len(pending), 'pending note')}; run `soul harvest`"
    if held := list(held_notes(instance, lapsed=False)):
        return f"it has {count(len(held), 'held note')}; see `soul notes -i {instance.id} --status held`"
    if Store(instance).exists:
        return "its changes can still be undone"
    if not is_searched(instance):
        return "no harvest has searched its transcript yet; run `soul harvest`"
    if not packed.packable(instance.path):
        return "it is packed already" if packed.packed_files(instance.path) else "it has nothing large"
    return ""
