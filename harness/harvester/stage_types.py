"""What the stages of a harvest hand to each other."""

from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from harness.base.errors import ConflictError
from harness.base.project import Project
from harness.base.secrets import password_like, redact
from harness.base.text import shorten
from harness.formats.entry import Entry
from harness.formats.remedy import Remedy
from harness.harvester.report import Result
from harness.instance.evidence import Evidence
from harness.instance.notes import Note
from harness.judges.actions import Action
from harness.judges.protocol import Case, Objection, Request
from harness.judges.verdicts import Verdict
from harness.search.index import Index
from harness.search.similarity import Match
from harness.soul.proposals import Proposal, entry_in
from harness.soul.rejections import Rejection
from harness.soul.soul import Soul
from harness.store.ledger import Contents, Ledger

# Stands for the judge of a note that the screen settled.
SCREEN = "screen"
MAX_SHOWN = 8000


class OutdatedError(ConflictError):
    """The soul has changed since the judge saw it, so the note is to be judged again."""


@dataclass(frozen=True)
class Screened:
    """A note with all that the later stages need to know of it. Only `case` and `remedy` are free of secrets."""

    note: Note
    case: Case
    evidence: Evidence
    served: frozenset[str]
    # All that the screen has met so far.
    secrets: set[str]
    remedy: Remedy | None = None
    # What a tool read that could be a password, and that neither the note nor the user has said.
    withheld: frozenset[str] = frozenset()

    def clean(self, text: str) -> str:
        return redact(text, self.secrets | (password_like(text) & self.withheld))

    def clean_verdict(self, verdict: Verdict) -> Verdict:
        """A judge with tools may have read a secret in the project. And no project's file speaks for all projects."""
        texts = {key: self.clean(getattr(verdict, key)) for key in ("reason", "title", "body", "description")}
        lists = {key: [self.clean(text) for text in getattr(verdict, key)] for key in ("tags", "cues", "quotes")}
        # No gate holds a reason or a cue to the note's own words, as it does a claim.
        if unheard := password_like("\n".join([texts["reason"], *lists["cues"]])):
            unheard -= password_like(self._told(verdict))
            texts["reason"] = redact(texts["reason"], unheard)
            lists["cues"] = [redact(cue, unheard) for cue in lists["cues"]]
        edits = [edit.model_copy(update={"new": self.clean(edit.new)}) for edit in verdict.edits]
        section = verdict.section and verdict.section.model_copy(update={"reason": self.clean(verdict.section.reason)})
        is_confined = self.case.place and self.case.project and not self.note.stamp("outside_project")
        scope = "project" if is_confined else verdict.scope
        return verdict.model_copy(update={**texts, **lists, "edits": edits, "section": section, "scope": scope})

    def _told(self, verdict: Verdict) -> str:
        case = self.case
        others = (f"{each.id} {each.title} {each.text}" for each in case.neighbours)
        names = (case.id, case.instance, verdict.target, *verdict.confirms)
        return "\n".join([*names, case.heading, case.text, *others, *(line.text for line in case.evidence)])


@dataclass
class Judged:
    item: Screened
    verdicts: list[Verdict]
    judge: str
    # What was wrong with a verdict that did not even fit the schema.
    fault: str = ""

    @property
    def promotions(self) -> list[Verdict]:
        return [verdict for verdict in self.verdicts if verdict.outcome == Action.PROMOTE]

    def builds_on(self, notes: Container[str]) -> bool:
        """Whether it targets the entry that one of these notes is to become."""
        return any(verdict.target.removeprefix("note:") in notes for verdict in self.verdicts)

    def result(self, outcome: str, reason: str, kind: str | None = None) -> Result:
        case = self.item.case
        # A report is public, and holds plain strings.
        return Result(case.id, str(outcome), reason, kind and str(kind), instance=case.instance, text=case.text)


@dataclass(frozen=True)
class Target:
    entry: Entry
    # Where the entry is only proposed so far: the proposal, and its files replayed on today's soul.
    proposal: Proposal | None = None
    files: Contents = field(default_factory=dict)

    @classmethod
    def proposed(cls, ledger: Ledger, proposal: Proposal) -> "Target | None":
        """None where the proposal no longer replays, or leaves no entry in force."""
        try:
            files = ledger.replay(proposal.changes)
        except ConflictError:
            return None
        content = files.get(proposal.path)
        entry = entry_in(proposal.path, content)
        return cls(entry, proposal, files) if content and entry.active else None


class Filing(NamedTuple):
    section: str
    trailers: tuple[tuple[str, str], ...] = ()
    # The name of a section that was asked for and is not open yet.
    wish: str = ""
    flag: str = ""


_UNFILED = Filing("")


@dataclass
class Ruling:
    """One verdict on its way into the soul. Each stage under the lock fills in its part."""

    judged: Judged
    verdict: Verdict
    # For a remedy: what the entry stores beside its words.
    fields: dict[str, Any] = field(default_factory=dict)
    # The held notes that it confirms.
    confirmed: Sequence[Note] = ()
    # A promotion that has passed the gate.
    is_new: bool = False
    target: Target | None = None
    # The instance had been given the target, so the note is no source for it.
    was_served: bool = False
    # Where a new entry goes, and the (path, title) of each that it links to.
    path: str = ""
    filing: Filing = _UNFILED
    links: Sequence[tuple[str, str]] = ()
    # Its own first, then those of the confirmed notes. Empty for a plain hold or drop.
    results: list[Result] = field(default_factory=list)


@dataclass(frozen=True)
class EntryDraft:
    """One commit's worth of change. `entries` maps each path to its new state."""

    outcome: str
    label: str
    subject: Entry
    entries: dict[str, Entry | None]
    # The words that the verdict adds.
    wording: str = ""
    replaces: str = ""
    filing: Filing = _UNFILED

    @property
    def is_repeat(self) -> bool:
        return self.label == "Confirm"


@dataclass
class Docket:
    """The screened notes, and what the other stages offer to whoever puts them to a judge."""

    items: list[Screened]
    # Those that needed no judge.
    settled: list[Judged]
    # All of a request but its notes.
    request: Callable[[], Request]
    # Told of the notes whose neighbours will be asked for next.
    expect: Callable[[Iterable[Screened]], None]
    attach_neighbours: Callable[[Screened], Screened]
    refresh_neighbours: Callable[[], None]
    objections: Callable[[Sequence[Judged]], list[Objection]]
    is_open: Callable[[Note], bool]
    # Notes to put to the judge again, because the soul moved on while it worked.
    outdated: list[Screened] = field(default_factory=list)


# Each round gives its judged notes in groups. A group is committed before the next is asked for.
Rounds = Iterable[Iterable[list[Judged]]]


class Surroundings(Protocol):
    """What the later stages ask of `cases.Neighbourhood`."""

    soul: Soul
    index: Index
    rejections: dict[str, Rejection]
    proposals: dict[str, Proposal]
    held: dict[str, tuple[Note, str]]

    def refresh(self) -> None: ...
    def hold(self, note: Note, reason: str) -> None: ...
    def confirmed(self, names: Sequence[str], by: str) -> list[Note]: ...
    def entry(self, path: str) -> Entry | None: ...
    def same_wording(self, text: str, project: Project | None) -> list[str]: ...
    def near_rejections(self, text: str, project: Project | None) -> list[tuple[Rejection, Match]]: ...


def shown_text(entry: Entry, redacted: Callable[[str], str] = redact) -> str:
    return shorten(redacted(entry.claim), MAX_SHOWN)
