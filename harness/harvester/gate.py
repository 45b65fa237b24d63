"""What code refuses of a verdict, whoever the judge is, and what waits for a person.

A verdict passes twice: outside the lock, so that the judge can repair it, and under the lock, where it counts.
"""

import re
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import cached_property
from math import log2

from harness.base.clock import parse_time
from harness.base.text import fold
from harness.formats.entry import Entry, EntryKind, Scope
from harness.formats.skill import MAX_DESCRIPTION
from harness.harvester.authorship import PatchError, revised_body
from harness.harvester.remedy_verdicts import Settler
from harness.harvester.stage_types import (
    SCREEN,
    EntryDraft,
    Judged,
    OutdatedError,
    Rounds,
    Ruling,
    Screened,
    Surroundings,
    Target,
    shown_text,
)
from harness.harvester.trust import lacks_users_words, planted_order, ungrounded, was_told, weakened_by
from harness.instance.notes import Note
from harness.instance.witnesses import are_independent
from harness.judges.actions import CHANGES_A_TARGET, TAKES_AWAY, Action
from harness.judges.choice import EMBEDDED
from harness.judges.protocol import Case, NeighbourType, Objection
from harness.judges.verdicts import Verdict
from harness.language.deixis import find_deixis
from harness.search.similarity import Match, Pool
from harness.soul import history
from harness.soul.message import CommitOutcome
from harness.soul.proposals import Proposal
from harness.store.ledger import Ledger

MAX_BODY = 20_000
# The share of words at which a claim is one that a person turned down, though no judge has compared the two.
NEARLY_THE_SAME = 0.5

_CAN_CHANGE = (NeighbourType.ENTRY, NeighbourType.PROPOSAL)
_GATED = "the soul is in gated review"
_SECTION_NAME = re.compile(r"[a-z0-9]+(?:-[a-z0-9]+){0,5}")
SAYS_WHEN = re.compile(r"\b(?:when|whenever|before|after|if|during|use (?:\w+ )?(?:for|to|on))\b|[^\x00-\x7f]{4}", re.I)
_HUNCH = re.compile(
    r"\b(?:i|we) (?:suspect|have a (?:hunch|feeling))\b|\bmy (?:guess|hunch|theory) is"
    r"|\b(?:just|only) a (?:guess|hunch|theory)"
    r"|\b(?:haven't|have not|didn't|did not) (?:yet )?(?:verif|confirm|test|check)\w*(?: it| this| that)?(?: yet)?"
    r"\s*(?:[.;)]|$)|\bnot (?:yet )?(?:verified|confirmed|tested) yet|[,.;(]\s*not (?:yet )?(?:verified|confirmed)[.)]"
    r"|(?:^|[.(]\s*)(?:hunch|unverified|untested)\s*[:.)]",
    re.I,
)
_SETTLED = re.compile(r"(?<!not )(?<!n't )(?<!yet )\b(?:confirmed|reproduced|verified|turn(?:s|ed) out)\b", re.I)
_PASSING_TROUBLE = re.compile(
    r"\b(?:is not|isn't|not|aren't|wasn't) (?:installed|available|running|reachable|responding)\b"
    r"|\bis (?:down|offline)\b",
    re.I,
)
_STANDING_BAN = re.compile(
    r"\b(?:never|(?:do not|don't|cannot|can't|must not) (?:ever )?(?:use|try|rely|call)|(?<!to )avoid)\b", re.I
)


class Gate:
    """Lasts for one harvest."""

    def __init__(self, near: Surroundings, *, gated: bool, returning: Container[str] = ()) -> None:
        """`returning` are the notes whose commits a person took out of history."""
        self._returning = returning
        self._near = near
        self._gated = gated
        self._targets = _Targets(near)
        self._settler = Settler(near)
        self._retiring: set[str] = set()
        self._too_many_retired = ""

    def objections(self, judged: Sequence[Judged]) -> list[Objection]:
        """The first pass. It may run in any thread."""
        near, objections = self._near, []
        # What earlier notes of this batch are about to become.
        planned: dict[str, Entry] = {}
        for each in judged:
            note_id = each.item.case.id
            problems = [each.fault] if each.fault else []
            for verdict in map(each.item.clean_verdict, each.verdicts):
                name = verdict.target.strip()
                proposal = near.proposals.get(name.removeprefix("proposal:"))
                target = planned.get(name.removeprefix("note:")) or (proposal.entry if proposal else near.entry(name))
                target = target if target and target.active and verdict.outcome != Action.PROMOTE else None
                problems += self._problems(each.item, verdict, target)
                if verdict.outcome in (Action.PROMOTE, Action.MERGE, Action.SUPERSEDE):
                    folder = "skills/new/SKILL.md" if verdict.kind == EntryKind.SKILL else "knowledge/new.md"
                    new = Entry(folder, {"title": verdict.title}, verdict.body)
                    planned.setdefault(note_id, new if verdict.body or not target else target)
            if problems:
                objections.append(Objection(note_id, each.verdicts, problems))
        return objections

    def in_order(self, rounds: Rounds) -> Iterator[list[Judged]]:
        """The groups to commit. What takes an entry away waits for the end of its round, when the total is known."""
        for groups in rounds:
            put_off: dict[str, Judged] = {}
            for group in groups:
                for each in group:
                    if _has_to_follow(each, put_off):
                        put_off[each.item.note.id] = each
                if now := [each for each in group if each.item.note.id not in put_off]:
                    yield now
            if last := sorted(put_off.values(), key=lambda each: each.item.note.captured):
                self._count_retirements(verdict for each in last for verdict in each.verdicts)
                yield last

    def admit(self, ledger: Ledger, judged: Judged) -> list[Ruling]:
        """The second pass, for a whole note. Raises ConflictError, before any commit, where it has to stay pending."""
        item, targets = judged.item, self._targets
        if item.remedy:
            return [self._settler.settle(ledger, judged, item.remedy.cleaned(item.clean))]
        if judged.judge == SCREEN:
            targets.require_same_wording(ledger, item.case, judged.verdicts[0])
        verdicts = [targets.as_repeat_if_known(ledger, item.case, item.clean_verdict(each)) for each in judged.verdicts]
        for verdict in verdicts:
            targets.require_current(ledger, item.case, verdict)
        return [
            Ruling(judged, each, is_new=each.outcome == Action.PROMOTE and not self._problems(item, each, None))
            for each in verdicts
        ]

    def check(self, ledger: Ledger, ruling: Ruling) -> None:
        """The second pass, for one verdict, against the soul as the verdicts before it have left it."""
        item, verdict = ruling.judged.item, ruling.verdict
        target = self._targets.resolve(ledger, verdict)
        if item.remedy:
            # Code quotes and rewords nothing, so only the question of waiting applies.
            ruling.target = target or ruling.target
        elif not ruling.is_new and (problems := self._problems(item, verdict, target.entry if target else None)):
            reason = f"Held by the gate: {'; '.join(problems)}."
            ruling.results = [ruling.judged.result(Action.HOLD, reason, verdict.kind)]
        else:
            ruling.target, ruling.confirmed = target, self._near.confirmed(verdict.confirms, item.note.id)
            ruling.was_served = target is not None and verdict.outcome == Action.MERGE and was_told(item, target.entry)

    def why_it_waits(self, ruling: Ruling, draft: EntryDraft) -> str:
        """Empty where the change takes effect at once."""
        if draft.is_repeat:
            return _GATED if self._gated else ""
        item, judge = ruling.judged.item, ruling.judged.judge
        changing = ruling.target.entry if ruling.target else None
        takes_away = draft.outcome in TAKES_AWAY
        is_local = ruling.verdict.scope != "global" and item.case.project is not None
        reaches_further = is_local and changing is not None and changing.scope == Scope.GLOBAL
        weakens = weakened_by(remedy) if (remedy := draft.subject.remedy) else ""
        reasons = [
            weakens and f"it may weaken a check ({weakens}), and a hostile repository can provoke that",
            planted_order(item, draft.wording),
            self._rejected_before(item, draft) or self._discarded_before(item, draft),
            "it changes what a person wrote or accepted" if changing and changing.protected else "",
            "one project's note changes what every project is given" if reaches_further else "",
            self._too_many_retired if takes_away else "",
            "the embedded judge may not overrule an entry" if takes_away and judge == EMBEDDED else "",
            draft.filing.flag,
            _GATED if self._gated else "",
        ]
        return "; ".join(filter(None, reasons))

    def remember(self, ruling: Ruling, draft: EntryDraft) -> None:
        """What a verdict became, since a later one may name or repeat it."""
        item, result = ruling.judged.item, ruling.results[0]
        if item.remedy:
            self._settler.remember(item.remedy.cleaned(item.clean), result.path)
        else:
            became = f"proposal:{result.proposal}" if result.proposed else draft.subject.path
            self._targets.remember(item.case, ruling.verdict, became, draft.replaces)

    def _count_retirements(self, verdicts: Iterable[Verdict]) -> None:
        self._near.refresh()
        self._retiring |= {verdict.target for verdict in verdicts if verdict.outcome in TAKES_AWAY}
        retiring, total = len(self._retiring), sum(self._near.index.counts().values())
        if retiring > 3 and retiring * 5 > total:
            self._too_many_retired = f"this harvest would retire {retiring} of the soul's {total} entries"

    def _rejected_before(self, item: Screened, draft: EntryDraft) -> str:
        for text in (draft.wording, item.case.text):
            for rejection, match in self._near.near_rejections(text, item.case.project):
                # Remedies all read alike. They have been compared by their changes.
                is_other_remedy = item.remedy and rejection.entry.remedy
                if not is_other_remedy and resembles(match, len(self._near.rejections)):
                    return f"it resembles what a person rejected ({rejection.path}: {rejection.reason})"
        return ""

    def _discarded_before(self, item: Screened, draft: EntryDraft) -> str:
        matches = (match for text in (draft.wording, item.case.text) for match in self._discarded.closest(text, 1))
        is_back = item.note.id in self._returning or any(match.words >= NEARLY_THE_SAME for match in matches)
        return "a person took it out of the soul's history before, as with `git reset`" if is_back else ""

    @cached_property
    def _discarded(self) -> Pool:
        """A squash or a rebase discards commits too, but their entries stay."""
        soul, pool = self._near.soul, Pool(lexical=True)
        commits = history.discarded(soul)
        kept = {each.message.get("Digest") for each in history.brief_commits(soul)} if commits else set()
        for commit in (each for each in commits if each.message.get("Digest") not in kept):
            entry = self._near.entry(commit.path)
            if entry is None or set(commit.message.all("Note")).isdisjoint(entry.source_notes):
                for text in (commit.subject.partition(": ")[2], *commit.message.notes):
                    pool.add(commit.sha, text)
        return pool

    def _problems(self, item: Screened, verdict: Verdict, target: Entry | None) -> list[str]:
        """Worded so that a model can mend them. `target` is the entry that the verdict names, if there is one."""
        confirmed = self._near.confirmed(verdict.confirms, item.note.id)
        if not verdict.reason.strip():
            return ["it gives no reason"]
        if verdict.outcome in (Action.HOLD, Action.DROP):
            return []
        if found := list(_shape(item, verdict, target)):
            return found
        found += [
            f'the quote "{quote[:80]}" is not in the transcript'
            for quote in verdict.quotes
            if not item.evidence.find(quote) and fold(quote) not in fold(item.case.text)
        ]
        is_repeat = verdict.outcome == Action.MERGE and not (verdict.body or verdict.edits or verdict.description)
        if verdict.outcome != Action.RETIRE and not is_repeat:
            found += _wording(item, verdict, target, confirmed)
            found += _strength(item, verdict, confirmed)
        return found


def _has_to_follow(judged: Judged, put_off: Container[str]) -> bool:
    if judged.judge != EMBEDDED and any(verdict.outcome in TAKES_AWAY for verdict in judged.verdicts):
        return True
    # An exact repeat may be a value changing back, so it follows the notes before it.
    is_repeat = judged.judge == SCREEN and judged.verdicts[0].outcome == Action.MERGE
    return is_repeat or judged.builds_on(put_off)


def resembles(match: Match, rejections: int) -> bool:
    """Generous, since a false alarm costs one review and a miss brings back what a person threw out.

    Each rejection is another chance of a false alarm, so the bar rises with their number: one step about halves
    the chance for one pair of unrelated texts.
    """
    steps = min(max(log2(rejections / 4), 0), 4)
    if match.meaning is None:
        return match.words >= 0.15 + 0.025 * steps
    return match.words >= 0.3 or match.meaning >= 0.3 + 0.03 * steps


def _shape(item: Screened, verdict: Verdict, target: Entry | None) -> Iterator[str]:
    if verdict.outcome == Action.PROMOTE:
        if verdict.kind is None:
            yield "a promotion needs a `kind`"
    elif target is None:
        yield f"the target {verdict.target[:120]!r} is no current entry, proposal or earlier note"
    elif not target.applies_to(item.case.project):
        yield f"{target.path} belongs to another project"
    elif verdict.outcome != Action.RETIRE:
        try:
            revised_body(target, verdict)
        except PatchError as error:
            yield str(error)
    has_words = verdict.body.strip() or (target and verdict.edits)
    if verdict.outcome in (Action.PROMOTE, Action.SUPERSEDE) and not has_words:
        yield "`body` is empty"
    if len(verdict.body) > MAX_BODY or len(verdict.description) > MAX_DESCRIPTION:
        yield f"it is too long: at most {MAX_BODY:,} characters of body and {MAX_DESCRIPTION:,} of description"
    is_new_skill = verdict.outcome == Action.PROMOTE and verdict.kind == EntryKind.SKILL
    if is_new_skill and not SAYS_WHEN.search(verdict.description):
        yield "a new skill needs a `description` that says when to use it"
    section = verdict.section if verdict.kind != EntryKind.SKILL else None
    if section and (section.name == "skills" or not _SECTION_NAME.fullmatch(section.name)):
        yield f"the section {section.name[:80]!r} is not one folder name in lower case with hyphens"
    if verdict.stale_after and not parse_time(verdict.stale_after):
        yield "`stale_after` is not a date like 2027-03-01"
    for anchor in verdict.anchors:
        if anchor.startswith(("/", "~")) or ".." in anchor.split("/"):
            yield f"the anchor {anchor[:120]!r} is not a path inside the project"


def _wording(item: Screened, verdict: Verdict, target: Entry | None, confirmed: Sequence[Note]) -> Iterator[str]:
    case, wording = item.case, verdict.wording
    existing = f"{target.title}\n{target.description}\n{target.body}" if target else ""
    inherited = find_deixis(existing)
    if left := [phrase for phrase in find_deixis(wording) if phrase not in inherited]:
        yield f"it still speaks of one run ({_listed(left)}), and has to hold for any"
    sources = [case.text, case.heading, existing, case.project.name if case.project else ""]
    sources += case.place.headings if case.place else ()
    sources += [*(line.text for line in item.evidence.chosen), *(note.text for note in confirmed)]
    sources += [quote for quote in verdict.quotes if item.evidence.find(quote)]
    if invented := ungrounded(wording, sources, case.observed.date()):
        yield f"{_listed(invented)} is in neither the note, its evidence nor the entry being changed"


def _strength(item: Screened, verdict: Verdict, confirmed: Sequence[Note]) -> Iterator[str]:
    note, wording = item.case.text, verdict.wording
    if lacks_users_words(item, verdict, wording):
        yield "it says what the user wants, and there are no such words from the user"
    if _HUNCH.search(note) and not _SETTLED.search(note) and verdict.kind != EntryKind.STATE:
        tested = any((line := item.evidence.find(quote)) and line.role != "assistant" for quote in verdict.quotes)
        if not tested and not any(are_independent(held.instance, item.note.instance) for held in confirmed):
            yield "the note calls itself unverified, and neither a quote nor an independent instance confirms it"
    is_passing = _PASSING_TROUBLE.search(note) and not re.search(r"(?i)\b(?:when|whenever|if|unless|until)\b", note)
    if is_passing and _STANDING_BAN.search(wording) and not _STANDING_BAN.search(note):
        yield "it turns something that was unavailable once into a standing ban"


def _listed(phrases: Sequence[str]) -> str:
    return ", ".join(f'"{phrase[:60]}"' for phrase in phrases[:5])


class _Targets:
    """What a verdict's `target` means now, which may not be what it meant when the judge saw it."""

    def __init__(self, near: Surroundings) -> None:
        self._near = near
        self._became: dict[str, str] = {}
        self._by_wording: dict[tuple[str, object], str] = {}
        self._successors: dict[str, str] = {}

    def remember(self, case: Case, verdict: Verdict, place: str, replaced: str) -> None:
        """`place` is a path or proposal:ID."""
        self._became.setdefault(case.id, place)
        if verdict.body:
            self._by_wording[fold(verdict.body), case.project] = place
        if replaced:
            self._successors[replaced] = place

    def resolve(self, ledger: Ledger, verdict: Verdict) -> Target | None:
        if verdict.outcome not in CHANGES_A_TARGET:
            return None
        name = self._place(verdict)
        entry = ledger.entry(name)
        if entry and not entry.active:
            return None
        for proposal in _open_to_notes(ledger):
            if name not in (f"proposal:{proposal.id}", proposal.path):
                continue
            if verdict.outcome == Action.RETIRE:
                if entry and proposal.message.get("Outcome") == Action.RETIRE:
                    return Target(entry, proposal)
            # Repeats of a live entry gather in one proposal, too.
            elif not entry or (verdict.outcome == Action.MERGE and proposal.message.subject.startswith("Confirm:")):
                return Target.proposed(ledger, proposal)
        return Target(entry) if entry else None

    def require_current(self, ledger: Ledger, case: Case, verdict: Verdict) -> None:
        """Raises ConflictError where the note has to stay pending."""
        if verdict.outcome not in CHANGES_A_TARGET:
            return
        name = self._place(verdict)
        seen = next((each for each in case.neighbours if each.id == name and each.type in _CAN_CHANGE), None)
        if ledger.entry(name) or self._near.entry(name):
            ledger.tx.require_clean(name)
        if seen is None:
            return
        target = self.resolve(ledger, verdict)
        is_gone = target is None and name.removeprefix("proposal:") not in ledger.proposals
        rewrites = verdict.outcome == Action.RETIRE or (verdict.outcome == Action.MERGE and verdict.body)
        if is_gone or (target and rewrites and shown_text(target.entry) != seen.text):
            raise OutdatedError(f"{name} changed while a note about it was being judged.", "Harvest again.")

    def require_same_wording(self, ledger: Ledger, case: Case, verdict: Verdict) -> None:
        """For a repeat that no judge has seen."""
        target = self.resolve(ledger, verdict)
        if verdict.outcome == Action.MERGE and not (target and fold(target.entry.claim) == fold(case.text)):
            raise OutdatedError(f"{verdict.target} no longer says what the note does.", "Harvest again.")

    def as_repeat_if_known(self, ledger: Ledger, case: Case, verdict: Verdict) -> Verdict:
        """No judge can file the same words twice, or propose the same change twice."""
        places: list[str | None] = []
        if verdict.outcome == Action.PROMOTE and verdict.body.strip():
            places.append(self._by_wording.get((fold(verdict.body), case.project)))
            places += self._near.same_wording(verdict.body, case.project)
        elif (verdict.body or verdict.edits) and (target := self.resolve(ledger, verdict)):
            places += _proposing_the_same(ledger, target.entry, verdict)
        as_repeat = {"outcome": Action.MERGE, "body": "", "description": "", "edits": []}
        for place in filter(None, places):
            repeat = verdict.model_copy(update={**as_repeat, "target": place})
            if self.resolve(ledger, repeat):
                return repeat
        return verdict

    def _place(self, verdict: Verdict) -> str:
        name = verdict.target.strip()
        name = self._became.get(name.removeprefix("note:"), name)
        while verdict.outcome == Action.SUPERSEDE and name in self._successors:
            name = self._successors[name]
        return name


def _open_to_notes(ledger: Ledger) -> Iterator[Proposal]:
    """A tending is about several entries, and a note about one must not amend it."""
    return (each for each in ledger.proposals.values() if each.message.outcome != CommitOutcome.TEND)


def _proposing_the_same(ledger: Ledger, entry: Entry, verdict: Verdict) -> list[str]:
    try:
        wording = fold(revised_body(entry, verdict))
    except PatchError:
        return []
    about_it = (each for each in _open_to_notes(ledger) if entry.path in (each.path, each.message.get("Replaces")))
    return [f"proposal:{each.id}" for each in about_it if fold(each.entry.body) == wording != fold(entry.body)]
