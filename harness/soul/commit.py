"""One commit of a soul, as its message describes it."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

from harness.base.clock import parse_time
from harness.soul.message import CommitOutcome, Message

HARVESTER_NAME = "memory-harvest"
HARVEST_OUTCOMES = (CommitOutcome.PROMOTE, CommitOutcome.MERGE, CommitOutcome.SUPERSEDE, CommitOutcome.RETIRE)


@dataclass(frozen=True)
class Commit:
    sha: str
    parents: tuple[str, ...]
    time: str
    author: str
    message: Message
    # Amended, rebased or cherry-picked: we always commit as the author, at the author's time.
    is_rewritten: bool = False

    @property
    def short(self) -> str:
        return self.sha[:8]

    @property
    def subject(self) -> str:
        return self.message.subject

    @cached_property
    def outcome(self) -> str:
        return self.message.outcome

    @cached_property
    def path(self) -> str:
        """The entry that the commit is about."""
        return self.message.get("Entry")

    @property
    def paths(self) -> list[str]:
        return self.message.all("Entry")

    @property
    def replaces(self) -> list[str]:
        """The entries that go out of use, in favour of its own."""
        return self.message.all("Replaces")

    @cached_property
    def is_by_hand(self) -> bool:
        """Made or remade with plain git, so that its message may not be true to its changes."""
        outcome = self.outcome
        is_copied = outcome in HARVEST_OUTCOMES and self.author != HARVESTER_NAME
        return self.is_rewritten or not outcome or (is_copied and not self.message.get("Accepted-By"))

    @cached_property
    def decides(self) -> bool:
        """Whether it accepts or takes back anything. Most commits do not, and a timeline passes them quickly."""
        return not {"Reverts", "Accepts", "Accepted-By"}.isdisjoint(dict(self.message.trailers))

    @cached_property
    def rejects_entry(self) -> bool:
        """A rejection of an entry in use, which names no commit."""
        message = self.message
        return self.outcome == CommitOutcome.REJECT and not (message.get("Proposal") or message.get("Decided-Note"))

    @cached_property
    def is_move(self) -> bool:
        """By a sync."""
        return bool(self.message.get("Moved-From"))

    @property
    def captured(self) -> datetime:
        """When its first note was written, which orders changes more truly than the commit's own time."""
        return parse_time(self.message.get("Captured")) or datetime.fromisoformat(self.time)

    def as_dict(self) -> dict[str, Any]:
        message = self.message
        return {
            "commit": self.sha,
            "time": self.time,
            "author": self.author,
            "subject": self.subject,
            "reason": message.reason,
            "outcome": self.outcome or None,
            "kind": message.get("Kind") or None,
            "path": self.path or None,
            "tend": message.get("Tend") or None,
            "replaced_entries": self.replaces,
            "judge": message.get("Judge") or None,
            "notes": message.all("Note"),
            "instances": message.all("Instance"),
            "note_texts": list(message.notes),
            "evidence": list(message.evidence),
        }
