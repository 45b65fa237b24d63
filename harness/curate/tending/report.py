"""What a tend did."""

from collections import Counter
from dataclasses import asdict, dataclass, field
from typing import Any

from harness.curate.tending.change import TendAction
from harness.harvester.report import Report


@dataclass(frozen=True)
class Proposed:
    # None in a dry run.
    id: str | None
    action: TendAction
    title: str
    reason: str
    entries: list[str]
    # The entry that would stand, and what it would say.
    path: str
    claim: str
    # Where the judge could not tell which is right: the entry that stands unless a person chooses the other.
    default_choice: str = ""


@dataclass(frozen=True)
class Withdrawn:
    id: str
    title: str
    reason: str


@dataclass(frozen=True)
class Refused:
    action: str
    entries: list[str]
    problems: list[str]


@dataclass
class Tending(Report):
    """`pending` counts the neighbourhoods that the judge has still to read."""

    proposals: list[Proposed] = field(default_factory=list)
    refused: list[Refused] = field(default_factory=list)
    # Earlier proposals that no longer fit.
    withdrawn: list[Withdrawn] = field(default_factory=list)
    # Neighbourhoods that the judge read.
    judged: int = 0
    # By action, the changes for which the inbox has no room yet.
    left: Counter[str] = field(default_factory=Counter)
    # Changes to an entry that is in another open proposal.
    blocked: int = 0
    # Earlier proposals of tending that are still open.
    waiting: int = 0

    @property
    def is_idle(self) -> bool:
        return not (self.proposals or self.withdrawn or self.errors or self.usage.requests)

    @property
    def exit_code(self) -> int:
        """What waits for room in the inbox is no failure."""
        return 0 if not self.errors else 1 if self.failed and not (self.proposals or self.judged) else 3

    def as_dict(self) -> dict[str, Any]:
        facts = {key: value for key, value in vars(self).items() if key not in ("failed", "verdicts")}
        listed = {key: [asdict(each) for each in facts[key]] for key in ("proposals", "refused", "withdrawn")}
        return facts | listed | {"usage": asdict(self.usage), "left": dict(self.left)}
