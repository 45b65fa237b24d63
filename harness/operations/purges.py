"""Getting a secret out of a soul."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.chat.memory_db import MemoryDb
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
    return places_holding(soul, Eraser(secrets))


def purge(soul: Soul, secrets: Sequence[str], *, push: bool) -> PurgeReport:
    eraser = Eraser(secrets)
    erased, pushed, refused = purge_everywhere(soul, eraser, push=push)
    MemoryDb(soul.workspace).rebuild()
    remote = without_credentials(soul.git.text("config", "remote.origin.url", check=False))
    reasons = {name: refusal.reason for name, refusal in refused.items()}
    remaining = places_holding(soul, eraser)
    return PurgeReport(
        soul.name, soul.head(), erased.commits, erased.files, remote, pushed, reasons, remaining, erased.snapshots
    )
