"""Why the soul believes an entry, and what became of a note.

All but use counts and receipts comes from git, so any clone gives the same answer.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import cached_property
from typing import Any

from harness.base import clock
from harness.base.errors import NotFoundError, UsageError
from harness.base.project import Project
from harness.base.text import first_sentence
from harness.formats.entry import Entry, is_entry_path
from harness.formats.interface import parse_entry
from harness.harvester.backlog import LostNotes
from harness.harvester.report import last_harvest
from harness.instance.cleaning import Cleaner
from harness.instance.notes import Note, find_note
from harness.instance.receipts import Receipt, read_receipt
from harness.instance.usage import Usage, usage_report
from harness.judges.actions import Action
from harness.soul import history
from harness.soul.anchors import doubts
from harness.soul.history import Commit, FileChange, Moves, ReviewStatus, Timeline
from harness.soul.message import CommitOutcome
from harness.soul.rejections import Rejection, rejections
from harness.soul.soul import Soul, path_in


class EntryStatus(StrEnum):
    ACTIVE = auto()
    SUPERSEDED = auto()
    RETIRED = auto()
    REMOVED = auto()  # Its file is gone.
    PROPOSED = auto()  # It has no file yet.


class FateStatus(StrEnum):
    PENDING = auto()
    HELD = auto()
    DROPPED = auto()
    SENT = auto()
    PROPOSED = auto()
    REJECTED = auto()
    REVERTED = auto()
    PROMOTED = auto()
    KNOWN = auto()
    GONE = auto()  # It passed, and history no longer has it.


# By status: the answer, and what a person can do about it.
_ANSWERS = {
    FateStatus.PENDING: ("It has not been judged yet.", "`soul harvest` judges it."),
    FateStatus.HELD: (
        "It is held until there is more evidence or a better judge.",
        "`soul accept {note}` promotes it now.",
    ),
    FateStatus.DROPPED: ("It was dropped.", "`soul accept {note}` promotes it all the same."),
    FateStatus.SENT: (
        "It was handed on: to the remote, for the central harvest, or to a linked soul.",
        "From the remote, `soul sync` brings back what became of it.",
    ),
    FateStatus.PROPOSED: (
        "It passed, and waits for a person.",
        "`soul accept {change}` or `soul reject {change}` decides.",
    ),
    FateStatus.REJECTED: ("A person rejected it.", "`soul revert {change}` undoes that."),
    FateStatus.REVERTED: ("It was promoted, and then taken back.", "`soul accept {change}` brings it back."),
    FateStatus.PROMOTED: ("It was promoted.", "`soul why {path}` tells that entry's story."),
    FateStatus.KNOWN: ("The soul held it already.", "`soul why {path}` tells that entry's story."),
    FateStatus.GONE: (
        "It passed, but what it became is no longer in the soul's history, as after `git reset`.",
        "`soul harvest --rejudge` judges it again, and what it becomes then waits for a person.",
    ),
}


@dataclass(frozen=True)
class Change:
    # A proposal's id, or the start of a commit's.
    id: str
    commit: Commit
    status: ReviewStatus
    accepted_by: str
    # The entry's wording, where this change gave it new wording.
    claim: str

    def as_dict(self) -> dict[str, Any]:
        message = self.commit.message
        return self.commit.as_dict() | {
            "id": self.id,
            "status": self.status or None,
            "accepted_by": self.accepted_by or None,
            "claim": self.claim,
            "origin": message.get("Origin") or None,
            "replaces": message.get("Replaces") or None,
            "waits": message.get("Waits") or None,
        }


def changes_of(soul: Soul, timeline: Timeline, wanted: Callable[[Commit], bool], path: str = "") -> list[Change]:
    """Oldest first, then the proposals that wait. `path` is the entry to read where a commit names none."""
    commits = history.commits_by_id(soul, [each.sha for each in reversed(timeline.commits) if wanted(each)])
    found = [(each.short, each, timeline.status(each)) for each in map(timeline.mended, commits)]
    proposed = history.ref_commits(soul, history.PROPOSALS)
    found += [(name, each, ReviewStatus.WAITING) for name, each in proposed.items() if wanted(each)]
    files = history.file_changes(soul.git, [commit.sha for _, commit, _ in found])
    return [
        Change(name, each, status, timeline.accepted.get(each.sha, ""), _new_claim(each.path or path, files[each.sha]))
        for name, each, status in found
    ]


def _brief_changes(soul: Soul, timeline: Timeline, wanted: Callable[[Commit], bool]) -> list[Change]:
    """The same, with subjects and trailers only."""
    found = [
        Change(each.short, each, timeline.status(each), "", "") for each in reversed(timeline.commits) if wanted(each)
    ]
    proposed = history.ref_commits(soul, history.PROPOSALS)
    return found + [Change(name, each, ReviewStatus.WAITING, "", "") for name, each in proposed.items() if wanted(each)]


def _new_claim(path: str, changes: list[FileChange]) -> str:
    for change in changes:
        if change.path == path and change.after:
            sides = (change.before, change.after)
            before, after = (side and parse_entry(path, side.decode(errors="replace")).claim for side in sides)
            return str(after) if after != before else ""
    return ""


@dataclass(frozen=True)
class Belief:
    path: str
    title: str
    claim: str
    kind: str
    status: EntryStatus
    accepted_by: list[str]
    # The paths of the entries that this one came from, its own, and those that took its place, oldest first.
    chain: list[str]
    # Every commit to an entry of the chain, oldest first, then the proposals that wait.
    changes: list[Change]
    # Counted from this workspace's instances.
    usage: Usage
    doubts: list[str]
    has_uncommitted_edits: bool

    def as_dict(self) -> dict[str, Any]:
        usage = {key: value for key, value in self.usage._asdict().items() if key not in ("path", "title")}
        return {"type": "entry", **vars(self), "changes": [each.as_dict() for each in self.changes], "usage": usage}


@dataclass(frozen=True)
class Fate:
    note: str
    instance: str
    text: str
    status: FateStatus
    answer: str
    next_step: str
    # From the note's receipt, which stays with its instance.
    judge: str
    verdicts: list[dict[str, Any]]
    # The commits and proposals that came of it, and the decisions on those.
    changes: list[Change]
    # The one that shows its status.
    change: Change | None = None
    # Held, but only until the remedy is seen again.
    is_sighting: bool = False

    def as_dict(self) -> dict[str, Any]:
        changes = {"changes": [each.as_dict() for each in self.changes], "change": self.change and self.change.id}
        return {"type": "note", **vars(self), **changes}


def why(soul: Soul, name: str, project: Project | None = None) -> Belief | Fate:
    """`name` is an entry or a note. A commit or a proposal stands for its entry."""
    if is_entry_path(path := path_in(soul, name)):
        return why_entry(soul, path, project)
    try:
        return why_note(soul, name)
    except NotFoundError:
        spellings = (history.PROPOSALS + name, history.DECIDED + name, name)
        sha = next(filter(None, map(soul.git.resolve, spellings)), None)
        if sha and (path := history.commit(soul, sha).path):
            return why_entry(soul, Moves(soul, history.brief_commits(soul)).follow(sha, path), project)
        # An entry that is gone can still be asked for by its name.
        for commit in history.brief_commits(soul):
            if is_entry_path(commit.path) and Entry(commit.path).name == name:
                return why_entry(soul, commit.path, project)
    raise NotFoundError(
        f"{name!r} is no entry or note of the soul {soul.name}.",
        "`soul recall QUERY` finds an entry's path, and `soul notes` lists the notes.",
    )


def why_entry(soul: Soul, path: str, project: Project | None = None) -> Belief:
    timeline = Timeline(soul)
    entry = _entry(soul, path)
    if entry is None and (heir := timeline.heirs().get(path)):
        path, entry = heir, _entry(soul, heir)
    chain, left_in = _chain(soul, path, timeline)
    moves = timeline.moves
    touched = moves.touched(timeline.commits)
    age = {each.sha: number for number, each in enumerate(timeline.commits)}

    def concerns_it(commit: Commit) -> bool:
        paths = {*touched.get(commit.sha, ()), moves.follow(commit.sha, commit.path), *commit.replaces}
        # Another entry may have taken the path that this one moved from.
        return any(
            each not in left_in or age.get(commit.sha, -1) >= age[left_in[each]] for each in paths.intersection(chain)
        )

    changes = changes_of(soul, timeline, concerns_it, path)
    if entry is None and not changes:
        raise NotFoundError(f"The soul {soul.name} has never had {path}.", "Search it with `soul recall QUERY`.")
    if entry is None:
        all_wait = all(each.status == ReviewStatus.WAITING for each in changes)
        status = EntryStatus.PROPOSED if all_wait else EntryStatus.REMOVED
        claim = next((each.claim for each in reversed(changes) if each.claim and each.commit.path == path), "")
        last = changes[-1].commit
        entry = Entry(path, {"type": last.message.get("Kind"), "title": first_sentence(claim, 100)}, claim)
    elif entry.active:
        status = EntryStatus.ACTIVE
    else:
        status = EntryStatus.RETIRED if chain[-1] == path else EntryStatus.SUPERSEDED
    is_served_here = status == EntryStatus.ACTIVE and entry.applies_to(project)
    belief = Belief(
        path,
        entry.title,
        entry.claim,
        entry.kind,
        status,
        entry.accepted_by,
        chain,
        changes,
        usage_report(soul).entries.get(path, Usage(path, entry.title)),
        doubts(entry, project, clock.today()) if is_served_here else [],
        path in soul.uncommitted(),
    )
    instances = (name for change in changes for name in change.commit.message.all("Instance"))
    return Cleaner(soul.workspace).clean(belief, *instances)


def _chain(soul: Soul, path: str, timeline: Timeline) -> tuple[list[str], dict[str, str]]:
    """And by path, the commit that moved the entry away from it."""
    steps = [(old, each) for each in timeline.standing() for old in each.replaces]
    successor = {old: commit.path for old, commit in reversed(steps)}
    chain, left_in = [path], dict[str, str]()
    while (
        (later := successor.get(chain[-1]))
        and later not in chain
        and not ((last := _entry(soul, chain[-1])) and last.active)
    ):
        chain.append(later)
    sought = [path]
    while sought:
        new = sought.pop(0)
        own = {old: commit for old, commit in steps if commit.path == new}
        earlier = [each for each in dict.fromkeys([*own, *_superseded_by_hand(soul, new)]) if each not in chain]
        left_in |= {old: own[old].sha for old in earlier if old in own and own[old].message.is_refiling}
        chain[:0] = earlier
        sought += earlier
    return chain, left_in


def _superseded_by_hand(soul: Soul, path: str) -> list[str]:
    entry = _entry(soul, path)
    named = (str(each) for each in entry.items("supersedes")) if entry else ()
    return [each for each in named if is_entry_path(each) and ".." not in each]


def _entry(soul: Soul, path: str) -> Entry | None:
    try:
        return soul.entry(path)
    except NotFoundError:
        return None


def why_note(soul: Soul, name: str) -> Fate:
    """A note whose instance is gone is still found, if it led to a commit or a proposal."""
    try:
        note = find_note(soul.workspace, name)
    except NotFoundError:
        note = None
    soul = Soul(soul.workspace, note.instance.soul) if note else soul
    timeline = Timeline(soul)
    note_id = note.id if note else _id_in_history(soul, name, timeline)
    return _Fates(soul, timeline, [note_id]).of(note_id, note)


def statuses(soul: Soul, judged: Sequence[tuple[Note, Receipt]]) -> dict[str, FateStatus]:
    """By id, as `why` gives them. The timeline is enough: no commit's text or files are read."""
    reader = _Fates(soul, Timeline(soul), [note.id for note, _ in judged], is_brief=True)
    return {note.id: reader.status(note.id, note, receipt)[0] for note, receipt in judged}


def fates(soul: Soul, notes: Sequence[Note]) -> dict[str, Fate]:
    """By id, from one reading of history."""
    reader = _Fates(soul, Timeline(soul), [note.id for note in notes])
    return {note.id: reader.of(note.id, note) for note in notes}


class _Fates:
    def __init__(self, soul: Soul, timeline: Timeline, note_ids: list[str], *, is_brief: bool = False) -> None:
        self._soul, self._timeline, self._lost = soul, timeline, LostNotes(soul, timeline)
        wanted = set(note_ids)
        # By note, the newest commit without its name that brought it in as a source, such as a squash.
        self._carriers = {
            note: step
            for step in reversed(timeline.handwork.carriers)
            for note in wanted.intersection(step.after.notes).difference(step.before.notes)
        }
        # By commit, the notes that it is about.
        self._about: dict[str, set[str]] = defaultdict(set)
        for note, step in self._carriers.items():
            self._about[step.commit.sha].add(note)
            self._about[timeline.undone.get(step.key) or timeline.reverted.get(step.commit.sha, "")].add(note)
        for commit in [*reversed(timeline.commits), *history.ref_commits(soul, history.PROPOSALS).values()]:
            own = wanted.intersection(_notes_of(commit))
            decided = (sha for key, sha in commit.message.trailers if key in ("Reverts", "Accepts", "Withholds"))
            self._about[commit.sha].update(own, *(self._about.get(sha, ()) for sha in decided))
            self._about[timeline.reverted.get(commit.sha, "")].update(own)
        self._changes: dict[str, list[Change]] = defaultdict(list)
        read = _brief_changes if is_brief else changes_of
        for change in read(soul, timeline, lambda commit: bool(self._about.get(commit.sha))):
            for note in self._about[change.commit.sha]:
                self._changes[note].append(change)

    def of(self, note_id: str, note: Note | None) -> Fate:
        changes = self._changes[note_id]
        receipt = (read_receipt(note) if note else None) or {}
        verdicts = receipt.get("verdicts", [])
        status, change = self.status(note_id, note, receipt)
        answer, next_step = _ANSWERS[status]
        if status == FateStatus.PENDING and (errors := (last_harvest(self._soul) or {}).get("errors")):
            answer += f" The last harvest said: {errors[0]}"
        if status == FateStatus.REJECTED and change is None:
            next_step = "`soul teach` adds the claim all the same."
        path = self._carriers[note_id].path if note_id in self._carriers else change.commit.path if change else ""
        path = path or next((each["path"] for each in verdicts if each.get("path")), "")
        text, instance = (note.text, note.instance.id) if note else _as_quoted(note_id, changes)
        next_step = next_step.format(note=note_id, change=change.id if change else "", path=path)
        judge, is_sighting = receipt.get("judge", ""), status == FateStatus.HELD and "remedy" in receipt
        answer = "It is a remedy that was seen once, and is held until it is seen again." if is_sighting else answer
        fate = Fate(note_id, instance, text, status, answer, next_step, judge, verdicts, changes, change, is_sighting)
        return self._cleaner.clean(fate, instance)

    def status(self, note_id: str, note: Note | None, receipt: Receipt) -> tuple[FateStatus, Change | None]:
        if note and not receipt:
            return FateStatus.PENDING, None
        if note and self._lost.holds(note, receipt):
            is_rejected = any(note_id in each.entry.items("notes") for each in self._rejections)
            return FateStatus.REJECTED if is_rejected else FateStatus.GONE, None
        return self._status(note_id, self._changes[note_id], receipt.get("verdicts", []))

    @cached_property
    def _cleaner(self) -> Cleaner:
        return Cleaner(self._soul.workspace)

    @cached_property
    def _rejections(self) -> list[Rejection]:
        return rejections(self._soul)

    def _status(
        self, note_id: str, changes: list[Change], verdicts: list[dict[str, Any]]
    ) -> tuple[FateStatus, Change | None]:
        """And the change that shows it."""
        promotions = [each for each in changes if each.commit.outcome in history.HARVEST_OUTCOMES]
        outcomes = {each.get("outcome") for each in verdicts}
        standing = [each for each in changes if each.status != ReviewStatus.REVERTED]
        shown_by = {
            FateStatus.PROPOSED: [each for each in changes if each.status == ReviewStatus.WAITING],
            FateStatus.PROMOTED: [each for each in promotions if each.status != ReviewStatus.REVERTED],
            FateStatus.REJECTED: [each for each in standing if each.commit.outcome == CommitOutcome.REJECT],
        }
        if step := self._carriers.get(note_id):
            ended = self._timeline.undone.get(step.key) or self._timeline.reverted.get(step.commit.sha)
            shown = [each for each in changes if each.commit.sha == (ended or step.commit.sha)]
            shown_by[FateStatus.REJECTED if ended else FateStatus.PROMOTED] += shown
        for status, found in shown_by.items():
            if found:
                return status, found[-1]
        if "sent" in outcomes:
            return FateStatus.SENT, None
        if Action.HOLD in outcomes:
            return FateStatus.HELD, None
        if promotions and outcomes != {Action.DROP}:
            return FateStatus.REVERTED, promotions[-1]
        if any(each.get("commit") for each in verdicts):
            return FateStatus.PROMOTED, None  # Its commit was squashed into another.
        return FateStatus.KNOWN if outcomes & set(history.HARVEST_OUTCOMES) else FateStatus.DROPPED, None


def _notes_of(commit: Commit) -> list[str]:
    return [*commit.message.all("Note"), *commit.message.all("Rejected-Note")]


def _id_in_history(soul: Soul, name: str, timeline: Timeline) -> str:
    commits = [*timeline.commits, *history.ref_commits(soul, history.PROPOSALS).values()]
    known = {each for commit in commits for each in _notes_of(commit)}
    found = [name] if name in known else [each for each in known if len(name) >= 5 and each.endswith(name)]
    if len(found) > 1:
        raise UsageError(f"{name!r} fits {len(found)} notes.", "Give the whole id.")
    if not found:
        raise NotFoundError(f"There is no note {name!r}.", "`soul notes` lists them.")
    return found[0]


def _as_quoted(note_id: str, changes: list[Change]) -> tuple[str, str]:
    """The note's text and instance, as the first commit that names it gives them."""
    commit = next(each.commit for each in changes if note_id in _notes_of(each.commit))
    position, quoted, instances = _notes_of(commit).index(note_id), commit.message.notes, commit.message.all("Instance")
    return quoted[position] if position < len(quoted) else "", ", ".join(instances)
