"""What a judge is given, and what it is."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import TYPE_CHECKING, Protocol

from harness.base.errors import SoulError
from harness.base.project import Project
from harness.formats.places import Place
from harness.instance.capture import Origin
from harness.instance.transcript import Line
from harness.providers.messages import Usage

if TYPE_CHECKING:
    from harness.judges.verdicts import Verdict

STAYS_PENDING = "Its notes stay pending."


class NeighbourType(StrEnum):
    ENTRY = "entry"
    PROPOSAL = "proposal"
    HELD = "held"
    REJECTION = "rejection"


@dataclass(frozen=True)
class Neighbour:
    """Something close to a note. Closeness finds it; only a judge can say how the two relate."""

    # What a verdict names it by: an entry's path, proposal:ID, held:NOTE or rejection:ID.
    id: str
    type: NeighbourType
    title: str
    text: str
    kind: str = ""
    # Why it was held or rejected.
    reason: str = ""
    # An entry that the note's instance had been given, so repeating it is no evidence.
    served: bool = False
    # A held note from another witness, so agreeing with it is evidence.
    independent: bool = False
    # A person wrote or accepted it.
    protected: bool = False
    is_global: bool = False


@dataclass(frozen=True)
class Case:
    """One note as a judge sees it, with secrets removed."""

    id: str
    instance: str
    text: str
    observed: datetime
    # An `Origin`, unless a later release wrote the note.
    origin: str = Origin.AGENT
    project: Project | None = None
    # The heading that it stood under in its file.
    heading: str = ""
    place: Place | None = None
    # Suggestions from whoever captured it.
    scope: str = ""
    category: str = ""
    # For feedback: the path of the entry said to be wrong. It is the first neighbour.
    about: str = ""
    # Closest first within each type.
    neighbours: tuple[Neighbour, ...] = ()
    evidence: tuple[Line, ...] = ()
    # Whose words they are, where the harness knows: `user` only for what a person typed in a session.
    author: str = ""
    # A user's order that says by itself that it is meant to last.
    lasting: bool = False
    # By how many other witnesses the same was noted, and dropped.
    came_back: int = 0
    # The eldest instance of its family, and the witnesses whose words that family found in history.
    witness: str = ""
    heard: frozenset[str] = frozenset()

    def is_independent_of(self, other: "Case") -> bool:
        ours, theirs = self.witness or self.instance, other.witness or other.instance
        return ours != theirs and ours not in other.heard and theirs not in self.heard


@dataclass(frozen=True)
class Objection:
    """Why the gate refused a note's verdicts. A judge that can repair gets one chance to."""

    note: str
    verdicts: Sequence["Verdict"]
    problems: Sequence[str]


@dataclass(frozen=True)
class Request:
    """Notes in the order of their capture. A verdict may target `note:ID`, the entry that an earlier one becomes."""

    role: str
    cases: Sequence[Case]
    sections: Sequence[str] = ()
    objections: Sequence[Objection] = ()


@dataclass
class Judgement:
    verdicts: list["Verdict"] = field(default_factory=list)
    # By note id, what was wrong with an answer that did not fit the schema.
    faults: dict[str, str] = field(default_factory=dict)


class JudgeError(SoulError):
    """The judge gave no usable answer. The request's notes stay pending."""


class TooLargeError(JudgeError):
    """The request or its answer did not fit, or was refused. Fewer notes at a time may pass."""


class UnavailableError(JudgeError):
    """No request can pass, as with a wrong key, so the harvest stops."""


class Judge(Protocol):
    name: str
    # Everything spent so far, failed requests included.
    usage: Usage
    # Takes several requests at once, and can repair what the gate refuses. False for the embedded judge.
    is_outside: bool

    def judge(self, request: Request) -> Judgement: ...
