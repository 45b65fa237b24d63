"""The screen and the neighbours: a note as a judge sees it, with secrets out and with what the soul has near it."""

import heapq
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, lru_cache

from harness.base.bundled import load_prompt
from harness.base.errors import NotFoundError, UnreadableError
from harness.base.project import Project, same_project
from harness.base.secret_rules import secrets_by_rules
from harness.base.secrets import REDACTED, find_secrets, password_like, redact
from harness.base.text import first_sentence, fold, shorten
from harness.formats.entry import Entry, Scope, is_entry_path
from harness.formats.interface import parse_entry
from harness.formats.places import Place
from harness.harvester.linked import Links
from harness.harvester.privacy import Borrowed
from harness.harvester.stage_types import MAX_SHOWN, SCREEN, Judged, Screened, shown_text
from harness.harvester.trust import was_told
from harness.instance.evidence import Evidence, evidence_for, excerpt
from harness.instance.instance import Instance
from harness.instance.notes import Note, instances_of, note_files, read_notes, texts_of
from harness.instance.quotations import values_read
from harness.instance.receipts import held_notes, read_receipt, was_dropped
from harness.instance.remedies import remedy_in
from harness.instance.transcript import Line
from harness.instance.wishes import Heard, hearings
from harness.instance.witnesses import are_independent, family, heard_by, witness
from harness.judges.actions import Action
from harness.judges.protocol import Case, Neighbour, NeighbourType
from harness.judges.verdicts import Verdict
from harness.language.sameness import Gists
from harness.search.embedding import load_embedder
from harness.search.index import Index
from harness.search.similarity import Match, Pool
from harness.soul.lineage import absorbed_wording
from harness.soul.links import as_known_to, reached, split_name
from harness.soul.message import CommitOutcome
from harness.soul.proposals import Proposal, proposals
from harness.soul.rejections import Rejection, rejections
from harness.soul.soul import Soul

_REMEDIES = "remedies"
_ONLY_HEADINGS = re.compile(r"(?:\s*#{1,6}(?:[ \t]+\S+){0,2}[ \t]*(?:\n|\Z))+")

_ENTRIES, _OTHERS = 5, 3
_MOST_HELD = 1000
_MOST_REMEMBERED = 600
# Only the newest notes are searched, so that a harvest does not slow down as a workspace ages.
_MOST_NOTES = 2000


def screen_notes(notes: Sequence[Note], near: "Neighbourhood") -> tuple[list[Screened], list[Judged]]:
    """In order of capture: the notes that need a judge, and those that do not."""
    for_judge, settled = [], []
    for item in map(near.screen.prepare, sorted(notes, key=lambda note: (note.captured, note.id))):
        own = None if item.remedy else _without_judge(item.case, near)
        if verdict := own or near.links.without_judge(item):
            settled.append(Judged(item, [verdict], SCREEN))
        elif item.remedy:
            settled.append(Judged(item, [], _REMEDIES))
        else:
            for_judge.append(item)
    return for_judge, settled


def _without_judge(case: Case, near: "Neighbourhood") -> Verdict | None:
    if not re.search(r"\w", case.text.replace(REDACTED, "")) or _ONLY_HEADINGS.fullmatch(case.text):
        return Verdict(note=case.id, outcome=Action.DROP, reason="It holds no claim: it is empty, or only a heading.")
    if case.about:
        return None
    if same_wording := near.same_wording(case.text, case.project):
        reason = "It repeats the entry word for word."
        return Verdict(note=case.id, outcome=Action.MERGE, target=same_wording[0], reason=reason)
    wording = fold(case.text)
    for rejection in near.rejections.values():
        if wording in (fold(rejection.entry.body), fold(rejection.note)) and rejection.applies_to(case.project):
            reason = f"A person rejected these very words ({rejection.path}): {rejection.reason}"
            return Verdict(note=case.id, outcome=Action.DROP, reason=reason)
    return None


class Screen:
    """A secret that is named as such in one place may stand bare in another, so a note is never redacted alone."""

    def __init__(self, notes: Sequence[Note]) -> None:
        self._secrets: set[str] = set()
        self._searched: set[str] = set()
        self._instances: set[str] = set()
        self._served: dict[str, frozenset[str]] = {}
        self._cleaned: dict[str, tuple[int, str]] = {}
        self.borrowed = Borrowed()
        self._values_read = cache(values_read)
        self._with_root = cache(Project.with_root)
        self._search(text for note in notes for text in (note.text, note.stamp("heading")))

    def look_around(self, note: Note) -> Evidence:
        """Learns the secrets in its instance's other notes, and in the transcript around it."""
        if note.instance.id not in self._instances:
            self._instances.add(note.instance.id)
            self._search(text for member in family(note.instance) for text in texts_of(member))
        evidence = evidence_for(note)
        self._search([*(line.text for line in evidence.window), *evidence.hearsay])
        return evidence

    def text_of(self, note: Note) -> str:
        """As `prepare` has it. It is cleaned again only once more secrets are known."""
        known, text = self._cleaned.get(note.id, (-1, ""))
        if known != len(self._secrets):
            self.look_around(note)
            _, text = self._cleaned[note.id] = len(self._secrets), redact(note.text, self._secrets)
        return text

    def _search(self, texts: Iterable[str]) -> None:
        new = set(texts) - self._searched
        self._secrets.update([secret for text in new for secret in (*find_secrets(text), *secrets_by_rules(text))])
        self._searched |= new

    def prepare(self, note: Note) -> Screened:
        evidence, secrets = self.look_around(note), self._secrets
        if note.instance.id not in self._served:
            self._served[note.instance.id] = _served_in_family(note.instance)
        evidence = self.borrowed.kept_from(evidence, self._served[note.instance.id], note.instance.workspace)
        if remedy := remedy_in(note):
            # Its evidence is in the note. The lines around it may hold a file's contents.
            evidence, remedy = Evidence(window=evidence.window), remedy.cleaned(lambda text: redact(text, secrets))
        text = redact(note.text, secrets)
        withheld = self._withheld(text, evidence)

        def shown(line: Line) -> Line:
            clean = redact(line.text, secrets | (password_like(line.text) & withheld))
            return Line(line.offset, line.role, excerpt(clean, text), line.failed)

        case = Case(
            id=note.id,
            instance=note.instance.id,
            text=text,
            observed=note.observed,
            origin=note.origin,
            project=self._with_root(note.project) if note.project else None,
            heading=redact(note.stamp("heading"), secrets),
            place=Place.stamped(note.stamps, lambda heading: redact(heading, secrets)),
            scope=note.stamp("scope"),
            category=note.stamp("category"),
            about=note.stamp("about"),
            author=note.stamp("author"),
            lasting=bool(note.stamps.get("lasting")),
            evidence=tuple(map(shown, evidence.chosen)),
            witness=witness(note.instance),
            heard=heard_by(note.instance),
        )
        return Screened(note, case, evidence, self._served[note.instance.id], secrets, remedy, withheld)

    def _withheld(self, note: str, evidence: Evidence) -> frozenset[str]:
        read = frozenset(value for line in evidence.window for value in self._values_read(line))
        said = "\n".join([note, *evidence.said_by("user")]) if read else ""
        return frozenset(value for value in read if value not in said)


def _served_in_family(instance: Instance) -> frozenset[str]:
    """What one of a family was given, it may have told the others."""
    soul = instance.soul
    others = (each for each in family(instance) if each.id != instance.id)
    names = {as_known_to(soul, path, each.soul) for each in others for path in each.served()}
    readable = {"", *(reached(instance.workspace, soul) if names else ())}
    return frozenset(instance.served() | {name for name in names if split_name(name)[0] in readable})


class Neighbourhood:
    """What the soul already has near a note: entries, proposals, held notes and past rejections."""

    def __init__(self, soul: Soul, index: Index, screen: Screen) -> None:
        self.screen = screen
        self.soul = soul
        self.index = index
        self.links = Links(soul, screen.borrowed)
        # The same entries and held notes are near one note after another.
        self._parsed = lru_cache(_MOST_REMEMBERED)(parse_entry)
        self._shown_entry = lru_cache(_MOST_REMEMBERED)(self.entry)
        self._redacted = lru_cache(2 * _MOST_REMEMBERED)(redact)
        self._recurrence = _Recurrence(soul)
        self.rejections = {rejection.id: rejection for rejection in rejections(soul)}
        self._absorbed = absorbed_wording(soul)
        self.proposals: dict[str, Proposal] = {}
        self.held: dict[str, tuple[Note, str]] = {}
        self._proposed_wording: dict[str, list[Proposal]] = {}
        self._rejected, self._proposed, self._held = Pool(), Pool(), Pool()
        for rejection in self.rejections.values():
            for part, text in (("claim", rejection.entry.body), ("note", rejection.note)):
                if text:
                    self._rejected.add(f"{rejection.id}/{part}", text)
        everything = [held for instance in instances_of(soul.workspace, soul.name) for held in held_notes(instance)]
        for note, receipt in sorted(everything, key=lambda held: held[0].captured)[-_MOST_HELD:]:
            reasons = (each.get("reason", "") for each in receipt["verdicts"] if each.get("outcome") == Action.HOLD)
            self.hold(note, next(reasons, ""))
        self.refresh()

    def refresh(self) -> None:
        self.index.refresh()
        self._shown_entry.cache_clear()
        # No note may amend a tending.
        waiting = proposals(self.soul).items()
        known = self.proposals
        self.proposals = {name: each for name, each in waiting if each.message.outcome != CommitOutcome.TEND}
        self._proposed_wording = {}
        for proposal in self.proposals.values():
            self._proposed_wording.setdefault(fold(proposal.entry.claim), []).append(proposal)
            if proposal.id not in known:
                self._proposed.add(proposal.id, proposal.entry.claim)

    def hold(self, note: Note, reason: str) -> None:
        if note.id not in self.held:
            self._held.add(note.id, note.text)
        self.held[note.id] = (note, reason)

    def expect(self, items: Iterable[Screened]) -> None:
        """Their vectors are made on another core meanwhile."""
        if embedder := load_embedder(download=False):
            embedder.expect(item.case.text for item in items)

    def attach(self, item: Screened) -> Screened:
        case = item.case
        paths = [hit.path for hit in self.index.neighbours(case.text, case.project, _ENTRIES)]
        entries = map(self._shown_entry, dict.fromkeys(filter(None, [case.about, *paths])))
        found = [
            *(self._of_entry(entry.path, entry, item) for entry in entries if entry and entry.active),
            *self._near_linked(item),
            *self._near_proposals(item)[:_OTHERS],
            *self._near_held(item)[:_OTHERS],
            *map(_of_rejection, self._rejections_to_show(item)),
        ]
        return replace(item, case=replace(case, neighbours=tuple(found), came_back=self._recurrence.count(item.note)))

    def confirmed(self, names: Sequence[str], by: str) -> list[Note]:
        """The held notes that the note `by` is said to confirm."""
        ids = dict.fromkeys(name.removeprefix("held:") for name in names)
        notes = [held[0] for name in ids if name != by and (held := self.held.get(name))]
        for note in notes:
            self.screen.look_around(note)
        # A commit quotes the notes that it confirms.
        return [
            note for note in notes if not (self.links and self.screen.borrowed.quoted_in(self.screen.prepare(note)))
        ]

    def entry(self, path: str) -> Entry | None:
        try:
            return self._parsed(path, self.soul.read(path)) if is_entry_path(path) else self.links.entry(path)
        except (NotFoundError, UnreadableError):
            return None

    def same_wording(self, text: str, project: Project | None) -> list[str]:
        """The entries and proposals that say exactly this, as a verdict would name them."""
        waiting = self._proposed_wording.get(fold(text), ())
        proposed = (f"proposal:{each.id}" for each in waiting if each.entry.applies_to(project))
        heirs = (heir for old, heir in self._absorbed.get(fold(text), ()) if old.applies_to(project))
        return [*self.index.same_wording(text, project), *heirs, *proposed]

    def near_rejections(self, text: str, project: Project | None) -> list[tuple[Rejection, Match]]:
        nearest: dict[str, Match] = {}
        for match in _near(self._rejected, text, meaning=0.25):
            nearest.setdefault(match.key.rpartition("/")[0], match)
        found = ((self.rejections[name], match) for name, match in nearest.items())
        return [(rejection, match) for rejection, match in found if rejection.applies_to(project)]

    def _rejections_to_show(self, item: Screened) -> list[Rejection]:
        """Words alone cannot find a claim that shares none, so without vectors the newest fill the places left."""
        project = item.case.project
        shown = {rejection.id: rejection for rejection, _ in self.near_rejections(item.case.text, project)}
        if self.rejections and not load_embedder():
            newest = sorted(self.rejections.values(), key=lambda rejection: rejection.entry.text("at"), reverse=True)
            shown |= {rejection.id: rejection for rejection in newest if rejection.applies_to(project)}
        return list(shown.values())[:_OTHERS]

    def _of_entry(self, name: str, entry: Entry, item: Screened) -> Neighbour:
        return Neighbour(
            name,
            NeighbourType.ENTRY,
            self._redacted(entry.title),
            shown_text(entry, self._redacted),
            entry.kind,
            served=was_told(item, entry),
            protected=entry.protected,
            is_global=entry.scope == Scope.GLOBAL,
        )

    def _of_proposal(self, proposal: Proposal, item: Screened) -> Neighbour:
        as_entry = self._of_entry(f"proposal:{proposal.id}", proposal.entry, item)
        return replace(as_entry, type=NeighbourType.PROPOSAL, reason=proposal.waits_because)

    def _near_linked(self, item: Screened) -> list[Neighbour]:
        project = item.case.project
        near = self.links.near(item.case.text, project)
        advice = load_prompt("agents/recall/linked-neighbour.md", self.soul.workspace.root) if near else ""
        return [
            replace(self._of_entry(entry.path, entry, item), reason=advice)
            for entry in near
            if not self.index.same_wording(entry.claim, project)
        ]

    def _near_proposals(self, item: Screened) -> list[Neighbour]:
        near = (self.proposals.get(match.key) for match in _near(self._proposed, item.case.text))
        return [
            self._of_proposal(proposal, item)
            for proposal in filter(None, near)
            if proposal.entry.applies_to(item.case.project) and proposal.message.get("Outcome") != Action.RETIRE
        ]

    def _near_held(self, item: Screened) -> list[Neighbour]:
        project = item.case.project
        near = (self.held[match.key] for match in _near(self._held, item.case.text) if match.key in self.held)
        return [
            Neighbour(
                f"held:{note.id}",
                NeighbourType.HELD,
                first_sentence(text := self.screen.text_of(note), 70),
                shorten(text, MAX_SHOWN),
                reason=reason,
                independent=are_independent(note.instance, item.note.instance),
            )
            for note, reason in near
            if note.id != item.case.id and (not note.project or not project or note.project.matches(project))
        ]


class _Recurrence:
    """How often a note has come back: what one session only hints at, several make plain."""

    def __init__(self, soul: Soul) -> None:
        self._workspace = soul.workspace
        self._heard = Heard(soul.workspace, soul.name)
        # Each with whether it was dropped. The others are pending.
        self._notes: Gists[tuple[Note, bool]] = Gists()
        self._unread: dict[str, list[str]] = defaultdict(list)
        files = ((file.name, each.id) for each in instances_of(soul.workspace, soul.name) for file in note_files(each))
        for name, instance in heapq.nlargest(_MOST_NOTES, files):
            self._unread[instance].append(name)

    def count(self, note: Note) -> int:
        """The project's other witnesses whose like note was dropped, or came earlier and is still pending."""
        return len(self._orders_like(note) if note.stamp("author") == "user" else self._notes_like(note))

    def _orders_like(self, note: Note) -> set[str]:
        own = (hearing for hearing in hearings(note.instance) if hearing.note == note.id)
        others = (other for hearing in own for other in self._heard.elsewhere(hearing, note.project))
        # One that made no note counts too, and has no id.
        return {other.witness for other in others if other.note < note.id}

    def _notes_like(self, note: Note) -> set[str]:
        for instance in self._unread.keys() - {note.instance.id}:
            for other in read_notes(Instance(self._workspace, instance), self._unread.pop(instance)):
                if (receipt := read_receipt(other)) is None or was_dropped(receipt):
                    self._notes.add(other.text, (other, receipt is not None))
        return {
            witness(other.instance)
            for other, dropped in self._notes.like(note.text)
            if are_independent(other.instance, note.instance)
            and (dropped or other.captured < note.captured)
            and same_project(note.project, other.project)
        }


def _near(pool: Pool, text: str, meaning: float = 0.3) -> list[Match]:
    closest = pool.closest(text, 4 * _OTHERS)
    return [match for match in closest if match.words >= 0.12 or (match.meaning or 0) >= meaning]


def _of_rejection(rejection: Rejection) -> Neighbour:
    entry = rejection.entry
    text = shorten(redact(entry.body or rejection.note), MAX_SHOWN)
    return Neighbour(f"rejection:{rejection.id}", NeighbourType.REJECTION, entry.title, text, reason=rejection.reason)
