"""Getting a secret out of a soul."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from pathlib import Path

from harness.base import notices
from harness.base.files import MIB
from harness.chat.memory_db import MemoryDb
from harness.instance import packed, roster
from harness.instance.instance import Instance
from harness.instance.notes import instances_of
from harness.instance.packing import nobody_packs
from harness.soul.soul import Soul
from harness.store.eraser import Eraser
from harness.store.purge import places_holding
from harness.sync.purging import purge_everywhere
from harness.sync.remote import without_credentials


@dataclass(frozen=True)
class PurgeReport:
    soul: str
    commit: str
    commits_rewritten: int
    files_changed: int
    # Empty where the soul has none.
    remote: str
    pushed: list[str]
    # The remote's reason, by branch.
    refused: dict[str, str]
    # Where in the workspace the secret can still be found.
    remaining: list[str]
    # Instances that can no longer be undone.
    snapshots_removed: list[str]


def find_secret(soul: Soul, secrets: Sequence[str]) -> list[str]:
    return _places(soul, Eraser(secrets))


def purge(soul: Soul, secrets: Sequence[str], *, push: bool) -> PurgeReport:
    eraser = Eraser(secrets)
    with nobody_packs(soul.workspace):
        for instance in instances_of(soul.workspace, soul.name):
            packed.discard_draft(instance.path)
            if _packed_with(instance, eraser):
                packed.unpack(instance.path)
        erased, pushed, refused = purge_everywhere(soul, eraser, push=push)
    roster.forget(soul.workspace)
    MemoryDb(soul.workspace).rebuild()
    remote = without_credentials(soul.git.text("config", "remote.origin.url", check=False))
    reasons = {name: refusal.reason for name, refusal in refused.items()}
    remaining = _places(soul, eraser)
    return PurgeReport(
        soul.name, soul.head(), erased.commits, erased.files, remote, pushed, reasons, remaining, erased.snapshots
    )


def _places(soul: Soul, eraser: Eraser) -> list[str]:
    hidden = (file for instance in Instance.all(soul.workspace) for file in _packed_with(instance, eraser))
    names = (os.fsdecode(eraser.erase(os.fsencode(file))) for file in hidden)
    return list(dict.fromkeys([*places_holding(soul, eraser), *names]))


def _packed_with(instance: Instance, eraser: Eraser) -> list[Path]:
    """The packed files that hold the secret."""
    found = []
    for file in packed.packed_files(instance.path):
        try:
            blocks = pairwise(chain([b""], packed.plain_blocks(file)))
            found += [file] if any(eraser.finds(before[-MIB // 16 :] + block) for before, block in blocks) else []
        except OSError as error:
            notices.warn(f"{file} could not be searched for the secret: {error.strerror}.")
    return found
