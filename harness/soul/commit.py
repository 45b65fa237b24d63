"""One commit of a soul, as its message describes it."""

from dataclasses import dataclass, field
from datetime import datetime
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

    # The rest is read from the trailers once, since a timeline asks it of every commit.
    outcome: str = field(init=False)
    # The entry that the commit is about.
    path: str = field(init=False)
    # Made or remade with plain git, so that its message may not be true to its changes.
    is_by_hand: bool = field(init=False)
    # Whether it accepts or takes back anything. Most commits do not.
    decides: bool = field(init=False)
    # A rejection of an entry in use, which names no commit.
    rejects_entry: bool = field(init=False)
    # By a sync.
    is_move: bool = field(init=False)

    def __post_init__(self) -> None:
        first = dict(reversed(self.message.trailers)).get
        outcome, person = first("Outcome", ""), first("Accepted-By")
        is_copied = outcome in HARVEST_OUTCOMES and self.author != HARVESTER_NAME
        vars(self).update(
            outcome=outcome,
            path=first("Entry", ""),
            is_by_hand=self.is_rewritten or not outcome or (is_copied and not person),
            decides=bool(person or first("Reverts") or first("Accepts")),
            rejects_entry=outcome == CommitOutcome.REJECT and not (first("Proposal") or first("Decided-Note")),
            is_move=bool(first("Moved-From")),
        )

    @property
    def short(self) -> str:
        return self.sha[:8]

    @property
    def subject(self) -> str:
        return self.message.subject

    @property
    def paths(self) -> list[str]:
        return self.message.all("Entry")

    @property
    def replaces(self) -> list[str]:
        """The entries that go out of use, in favour of its own."""
        return self.message.all("Replaces")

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
