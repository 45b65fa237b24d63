"""One thing that a person may accept or reject."""

from dataclasses import asdict, dataclass, field
from enum import StrEnum, auto
from typing import Any


class ItemType(StrEnum):
    PROPOSAL = auto()
    COMMIT = auto()
    HELD = auto()
    DOUBTFUL = auto()


@dataclass(frozen=True)
class Former:
    """An entry as it was before a change."""

    path: str
    claim: str


@dataclass(frozen=True)
class Item:
    # What `accept` and `reject` take: a proposal's id, a commit, a note's id or an entry's path.
    id: str
    type: ItemType
    title: str
    risk: int
    time: str = ""
    outcome: str = ""
    kind: str = ""
    path: str = ""
    commit: str = ""
    judge: str = ""
    origin: str = ""
    # Why a proposal waits or an entry is doubted, or what has overtaken a commit.
    flag: str = ""
    note_ids: list[str] = field(default_factory=list)
    instances: list[str] = field(default_factory=list)
    # The rest is filled in by `with_details`, so that a long inbox is quick to list.
    reason: str = ""
    notes: list[str] = field(default_factory=list)
    evidence: list[str] = field(default_factory=list)
    # The claim that it changes or replaces, and the claim that it makes.
    before: str = ""
    claim: str = ""
    diff: str = ""
    # The same without sources, digests and other bookkeeping.
    wording_diff: str = ""
    # Every entry that it takes out of use.
    goes: list[Former] = field(default_factory=list)
    # Known without the details: the paths of the entries whose place its own takes.
    replaces: list[str] = field(default_factory=list)
    # Of a tending: its action, and the entries among which a person is asked to choose.
    tend: str = ""
    choices: list[str] = field(default_factory=list)
    # Where the judge could not tell which is right: the entry that stands if it is accepted with no choice.
    default_choice: str = ""
    # Only in the inbox: the label of its group, if it has one, and for the first few, why they come first.
    subject: str = ""
    why: str = ""

    @property
    def statement(self) -> str:
        """The title, less the `Learn:` of a commit's subject."""
        return (self.commit and self.title.partition(": ")[2]) or self.title

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)
