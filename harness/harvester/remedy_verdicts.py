"""The verdict on a remedy's note, which code gives. Evidence earns reach: one failure, a project, a machine."""

from collections import defaultdict
from typing import Any

from harness.base.project import as_project
from harness.formats.entry import Entry, EntryKind
from harness.formats.remedy import Remedy
from harness.harvester.stage_types import Judged, Ruling, Surroundings, Target
from harness.harvester.trust import planted_order, weakened_by
from harness.instance.notes import Note
from harness.instance.remedies import Sighting, joined, rejection_of, sightings
from harness.instance.witnesses import witness
from harness.judges.actions import Action
from harness.judges.verdicts import Verdict
from harness.soul.message import CommitOutcome
from harness.store.ledger import Ledger

_ON_THE_MACHINE = "The same change cured a failure in two projects on this machine."


def verdict_for(note_id: str, remedy: Remedy, reason: str) -> Verdict:
    words: dict[str, Any] = {"title": remedy.title, "description": f"{remedy.advice}.", "body": remedy.text}
    tags = ["lint", remedy.new] if remedy.is_lint else [remedy.program]
    return Verdict(note=note_id, outcome=Action.PROMOTE, kind=EntryKind.LESSON, reason=reason, tags=tags, **words)


def fields_for(remedy: Remedy) -> dict[str, Any]:
    """With no anchors: the files in its commands are examples, and it does not go stale with them."""
    return {"remedy": remedy.as_dict(), "anchors": None}


class Settler:
    """Lasts for one harvest. It is asked under the soul's lock, and about the notes in order."""

    def __init__(self, near: Surroundings) -> None:
        self._near = near
        self._ledger: Ledger | None = None

    def settle(self, ledger: Ledger, judged: Judged, remedy: Remedy) -> Ruling:
        if ledger is not self._ledger:
            self._look(ledger)
        case = judged.item.case
        if rejection := rejection_of(remedy, case.project, self._near.rejections.values()):
            return _plain(judged, Action.DROP, f"A person rejected this remedy ({rejection.path}): {rejection.reason}")
        known = self._known(ledger, remedy)
        for target in known:
            if target.entry.applies_to(case.project):
                return _merge(judged, target, remedy, "The soul has this remedy already.")
        for target in known:
            # One that other machines have met too is true of its project, and stays there.
            entry = target.entry
            is_of_machine = remedy.machines and entry.remedy and entry.remedy.machines == remedy.machines
            if is_of_machine and not entry.machine and not _was_scoped(ledger, entry):
                return _merge(judged, target, remedy, _ON_THE_MACHINE, **_of_machine(remedy))
        return self._by_sightings(judged, remedy)

    def remember(self, remedy: Remedy, path: str | None) -> None:
        if path and path not in self._paths[remedy.key]:
            self._paths[remedy.key].append(path)

    def _look(self, ledger: Ledger) -> None:
        """Another harvest may have worked since this one last held the lock."""
        self._ledger = ledger
        self._paths: dict[str, list[str]] = defaultdict(list)
        self._held: dict[str, list[Sighting]] = defaultdict(list)
        for path, remedy in self._near.index.remedies().items():
            self.remember(remedy, path)
        for each in sightings(self._near.soul):
            self._held[each.remedy.key].append(each)

    def _known(self, ledger: Ledger, remedy: Remedy) -> list[Target]:
        """A proposal is the newer version of its entry, for as long as it replays."""
        proposed = (Target.proposed(ledger, each) for each in ledger.proposals.values() if _states(each.entry, remedy))
        entries = filter(None, map(ledger.entry, self._paths[remedy.key]))
        return [each for each in (*proposed, *map(Target, entries)) if each and _states(each.entry, remedy)]

    def _by_sightings(self, judged: Judged, remedy: Remedy) -> Ruling:
        note, project = judged.item.note, judged.item.case.project
        if weakened_by(remedy) or planted_order(judged.item, remedy.text):
            return _promote(judged, remedy, [], "A changed command worked where the first had failed.")
        held = self._held[remedy.key] = [each for each in self._held[remedy.key] if each.note.id != note.id]
        here = [each for each in held if project and each.project and each.project.matches(project)]
        elsewhere = [each for each in held if each not in here and set(remedy.machines) & set(each.remedy.machines)]
        if not any(_is_independent(each.note, note) for each in (*here, *elsewhere)):
            held.append(Sighting(note, remedy, project))
            shown = "" if remedy.is_lint else " Until then it is shown, as unconfirmed, only at the same failure."
            return _plain(judged, Action.HOLD, f"Seen once. A second instance would confirm it.{shown}")
        self._held[remedy.key] = [each for each in held if each not in here and each not in elsewhere]
        if any(_is_independent(each.note, note) for each in elsewhere):
            return _promote(judged, remedy, [*here, *elsewhere], _ON_THE_MACHINE, **_of_machine(remedy))
        what = "The rule was broken" if remedy.is_lint else "The same change cured a failure"
        return _promote(judged, remedy, here, f"{what} in two instances.")


def _plain(judged: Judged, outcome: Action, reason: str) -> Ruling:
    return Ruling(judged, Verdict(note=judged.item.note.id, outcome=outcome, kind=EntryKind.LESSON, reason=reason))


def _promote(judged: Judged, remedy: Remedy, confirmed: list[Sighting], reason: str, **fields: Any) -> Ruling:
    for each in confirmed:
        remedy = joined(remedy, each.remedy)
    fields |= fields_for(remedy)
    return Ruling(judged, verdict_for(judged.item.note.id, remedy, reason), fields, [each.note for each in confirmed])


def _merge(judged: Judged, target: Target, remedy: Remedy, reason: str, **fields: Any) -> Ruling:
    """With no fields where the sighting adds nothing, so that a common failure does not make a commit each time."""
    entry = target.entry
    assert entry.remedy
    if (both := joined(entry.remedy, remedy)) != entry.remedy:
        fields["remedy"] = both.as_dict()
    name = f"proposal:{target.proposal.id}" if target.proposal else entry.path
    verdict = Verdict(note=judged.item.note.id, outcome=Action.MERGE, target=name, reason=reason)
    return Ruling(judged, verdict, fields, target=target)


def _was_scoped(ledger: Ledger, entry: Entry) -> bool:
    """By a person, whose choice no sighting overrules."""
    return any(each.outcome == CommitOutcome.SCOPE and each.path == entry.path for each in ledger.timeline.standing())


def _of_machine(remedy: Remedy) -> dict[str, Any]:
    return {"scope": "machine", "project": as_project(remedy.machines[0]).as_dict()}


def _states(entry: Entry, remedy: Remedy) -> bool:
    """Two ways around one refused option have one key, and only one of them may weaken a check."""
    known = entry.remedy if entry.active else None
    return known is not None and known.key == remedy.key and bool(weakened_by(known)) == bool(weakened_by(remedy))


def _is_independent(earlier: Note, note: Note) -> bool:
    """A fork of a session copies its parent's lines, and has seen nothing for itself."""
    is_copy = note.stamp("mark") and note.stamp("mark") == earlier.stamp("mark")
    return witness(earlier.instance) != witness(note.instance) and not is_copy
