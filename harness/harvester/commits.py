"""Draft and commit, under the lock: the entries that a ruling changes, their commit or proposal, and the receipt."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice

from harness.base import clock
from harness.formats.entry import SECTION_FOR_KIND, EntryKind
from harness.harvester.authorship import NEW_LABELS, Author, linked, new_entry, retired, revised, revised_body, title_of
from harness.harvester.report import Result, receipt_for
from harness.harvester.sources import new_sources
from harness.harvester.stage_types import EntryDraft, Filing, Judged, Ruling, Screened, Surroundings, Target
from harness.instance.quotations import quotation
from harness.instance.receipts import read_receipt
from harness.judges.actions import Action
from harness.judges.protocol import Request
from harness.judges.verdicts import Verdict
from harness.soul.message import SCREENED, Message
from harness.soul.soul import BRANCH, Soul
from harness.store.ledger import Ledger, open_ledger

_WISH = "Section-Wanted"
_COMMITS_READ = 2000
# Direction-setting belongs to a soul whose role says so, whatever the judge thinks.
_PLANNING = {"roadmap": "roadmap", "roadmaps": "roadmap", "strategy": "strateg", "okrs": "okr", "hiring": "hir"}
_PLANNING_ROLES = ("architect", "manager", "lead", "product", "plan", "coordinat", "assistant")


class Sections:
    """Where a new concept is filed, and when the soul grows a section for it."""

    def __init__(self, soul: Soul) -> None:
        self._soul = soul
        self.open = set(soul.sections())
        self._role = soul.identity().role
        recent = soul.git.text("log", f"-{_COMMITS_READ}", f"--format=%(trailers:key={_WISH},valueonly)", BRANCH)
        self._wished = Counter(recent.split())
        self._asked: Counter[str] = Counter()

    def request(self) -> Request:
        """All of a request but its notes: the role, and the sections that a judge may name."""
        wished = (f"{name} (asked for, not open yet)" for name in sorted(self._wished) if name not in self.open)
        return Request(self._soul.identity().role or self._soul.name, (), [*sorted(self.open), *wished])

    def expect(self, group: Sequence[Judged]) -> None:
        """The notes about to be committed together."""
        concepts = (verdict for each in group for verdict in each.promotions if verdict.kind != EntryKind.SKILL)
        self._asked = Counter(verdict.section.name for verdict in concepts if verdict.section)

    def file(self, verdict: Verdict) -> Filing:
        """One concept is not a section: it takes two at once, or a third after two that were filed elsewhere."""
        if verdict.kind == EntryKind.SKILL:
            return Filing("skills")
        usual, section = SECTION_FOR_KIND[verdict.kind or EntryKind.LESSON], verdict.section
        if section is None or section.name in (*self.open, usual):
            return Filing(section.name if section else usual)
        is_outside_role = not section.fits_role or not _may_plan(self._role, section.name)
        flag = f"the section {section.name}/ is outside the role ({self._role})" if is_outside_role else ""
        if section.reason.strip() and (self._asked[section.name] >= 2 or self._wished[section.name] >= 2):
            return Filing(section.name, (("Section", section.reason),), flag=flag)
        self._wished[section.name] += 1
        return Filing(usual, ((_WISH, section.name),), section.name, flag)


def _may_plan(role: str, section: str) -> bool:
    return section not in _PLANNING or any(word in role.lower() for word in (_PLANNING[section], *_PLANNING_ROLES))


def place_new_entries(ledger: Ledger, rulings: Sequence[Ruling], sections: Sections) -> None:
    """All of a note's at once, so that a lesson and its skill can link."""
    new = [ruling for ruling in rulings if ruling.is_new]
    for ruling in new:
        ruling.filing = sections.file(ruling.verdict)
        ruling.path = ledger.free_path(ruling.filing.section, title_of(ruling.verdict), [each.path for each in new])
        ledger.tx.require_clean(ruling.path)
    for ruling in new:
        is_skill = ruling.verdict.kind == EntryKind.SKILL
        others = (each for each in new if (each.filing.section == "skills") != is_skill)
        ruling.links = [(each.path, title_of(each.verdict)) for each in others]


def draft_entries(ledger: Ledger, ruling: Ruling, sections: Sections) -> EntryDraft | None:
    """None where the ruling changes no entry. Nothing is written here."""
    judged, item = ruling.judged, ruling.judged.item
    # What supersedes an entry does not inherit its sources.
    known = ruling.target.entry.source_notes if ruling.target and ruling.verdict.outcome == Action.MERGE else []
    sources = new_sources(ruling.confirmed if ruling.was_served else [*ruling.confirmed, item.note], known)
    author = Author(f"memory-harvest/{'-'.join(judged.judge.split())}", item.case, sources)
    if item.remedy:
        return _draft_remedy(ledger, ruling, author, sections) if ruling.fields else None
    if ruling.is_new:
        return _draft_new(ruling, author)
    draft = _draft_change(ledger, ruling.verdict, author, ruling.target) if ruling.target else None
    if draft and draft.is_repeat and ruling.was_served:
        reason = f"An echo: the instance had been given {draft.subject.path}, so repeating it is no evidence."
        ruling.results = [judged.result(Action.DROP, reason)]
        return None
    if draft and draft.is_repeat and not sources:
        reason = f"{ruling.verdict.reason} It is no new source: the entry has this witness's word already."
        ruling.verdict = ruling.verdict.model_copy(update={"reason": reason})
    return draft


def _draft_new(ruling: Ruling, author: Author) -> EntryDraft:
    verdict, path, filing = ruling.verdict, ruling.path, ruling.filing
    if filing.wish:
        verdict = verdict.model_copy(update={"tags": [filing.wish, *verdict.tags]})
    entry = linked(new_entry(path, verdict, author), ruling.links, author.actor)
    return EntryDraft(Action.PROMOTE, NEW_LABELS[entry.kind], entry, {path: entry}, verdict.wording, filing=filing)


def _draft_change(ledger: Ledger, verdict: Verdict, author: Author, target: Target) -> EntryDraft:
    old = target.entry
    if verdict.outcome == Action.RETIRE:
        return EntryDraft(Action.RETIRE, "Retire", old, {old.path: retired(old)})
    changes_in_place = old.kind in (EntryKind.STATE, EntryKind.SKILL) or target.proposal
    if verdict.outcome == Action.SUPERSEDE and not changes_in_place:
        verdict = verdict.model_copy(update={"body": revised_body(old, verdict)})
        section = "skills" if verdict.kind == EntryKind.SKILL else old.section or "lessons"
        new = new_entry(ledger.free_path(section, title_of(verdict)), verdict, author, replacing=old)
        entries = {new.path: new, old.path: retired(old)}
        return EntryDraft(Action.SUPERSEDE, "Supersede", new, entries, verdict.wording, old.path)
    new = revised(old, verdict, author)
    if new.digest == old.digest:
        return EntryDraft(Action.MERGE, "Confirm", new, {new.path: new})
    is_update = old.kind == EntryKind.STATE or verdict.outcome == Action.SUPERSEDE
    label = "Correct skill" if old.is_skill else "Update" if is_update else "Refine"
    return EntryDraft(verdict.outcome, label, new, {new.path: new}, verdict.wording)


def _draft_remedy(ledger: Ledger, ruling: Ruling, author: Author, sections: Sections) -> EntryDraft:
    item = ruling.judged.item
    assert item.remedy
    if ruling.target:
        draft = _draft_change(ledger, ruling.verdict, author, ruling.target)
    else:
        ruling.filing = sections.file(ruling.verdict)
        ruling.path = ledger.free_path(ruling.filing.section, item.remedy.cleaned(item.clean).advice)
        draft = _draft_new(ruling, author)
    ledger.tx.require_clean(draft.subject.path)
    entry = draft.subject.changed(**ruling.fields)
    widens = draft.is_repeat and entry.scope != draft.subject.scope
    return replace(draft, subject=entry, entries={entry.path: entry}, label="Widen" if widens else draft.label)


class Committer:
    def __init__(self, near: Surroundings, sections: Sections, *, dry_run: bool) -> None:
        self._near = near
        self._sections = sections
        self._dry_run = dry_run
        # Of the latest publication. They are true only once it has ended.
        self.results: list[Result] = []
        self.settled: set[str] = set()

    @contextmanager
    def publication(self, group: Sequence[Judged]) -> Iterator[Ledger]:
        """Holds the soul's lock. All that is committed inside becomes visible at once, or not at all."""
        self.results, self.settled = [], set()
        self._sections.expect(group)
        with open_ledger(self._near.soul, dry_run=self._dry_run) as ledger:
            ledger.tx.ids_later = True
            yield ledger
            self.results = [
                replace(each, commit=ledger.tx.id_of(each.commit)) if each.commit else each for each in self.results
            ]

    def commit(self, ledger: Ledger, ruling: Ruling, draft: EntryDraft, waits: str) -> None:
        """As a proposal, where there is a reason why it `waits`."""
        judged, result = ruling.judged, self._store(ledger, ruling, draft, waits)
        ruling.results = [result]
        # A held note that has been confirmed is done: it is one of the entry's sources.
        for held in ruling.confirmed:
            merged = replace(result, note=held.id, instance=held.instance.id, text=judged.item.clean(held.text))
            merged = replace(merged, outcome=Action.MERGE.value, reason=f"Confirmed by the note {result.note}.")
            ledger.tx.write_receipt(held, receipt_for(held, judged.judge, [merged]))
            self._near.held.pop(held.id, None)
            ruling.results.append(merged)

    def write_receipt(self, ledger: Ledger, judged: Judged, rulings: Sequence[Ruling], linked: list[Result]) -> None:
        """`linked` is what became of the verdicts that concern a linked soul."""
        item, project = judged.item, judged.item.case.project
        # A held note that another agrees with stays in the inbox, though neither is enough yet.
        agreed = [name for each in rulings if each.verdict.outcome == Action.HOLD for name in each.verdict.confirms]
        for note in self._near.confirmed(agreed, item.note.id):
            if earlier := read_receipt(note):
                ledger.tx.write_receipt(note, earlier | {"confirmed": clock.stamp()})
        results = [result for ruling in rulings for result in ruling.results or [_unwritten(ruling)]] + linked
        if judged.fault:
            results.append(judged.result(Action.HOLD, f"Held by the gate: {judged.fault}."))
        receipt = receipt_for(item.note, judged.judge, results)
        held = next((result for result in results if result.outcome == Action.HOLD), None)
        if held and item.remedy:
            results = [replace(held, seen_once=True)]
            remedy = item.remedy.cleaned(item.clean)
            receipt |= {"remedy": remedy.as_dict(), "project": project.as_dict() if project else None}
        elif held:
            self._near.hold(item.note, held.reason)
        elif not item.remedy:
            self._near.held.pop(item.note.id, None)
        ledger.tx.write_receipt(item.note, receipt)
        self.results += results
        self.settled.update(result.note for result in results)

    def _store(self, ledger: Ledger, ruling: Ruling, draft: EntryDraft, waits: str) -> Result:
        judged, verdict, target, entry = ruling.judged, ruling.verdict, ruling.target, draft.subject
        files = dict(target.files) if target else {}
        for path, new in draft.entries.items():
            files[path] = ledger.render(new, files.get(path)) if new else None
        done = judged.result(draft.outcome, verdict.reason, entry.kind)
        done = replace(done, path=entry.path, title=entry.title, claim=entry.claim)
        if all(ledger.tx.read_bytes(path) == content for path, content in files.items()):
            return done
        message = _promotion_message(ruling, draft)
        waiting = target.proposal if target else None
        if waiting:
            message = _joined_message(waiting.message, message, draft).without("Waits")
            waits = "; ".join(dict.fromkeys(filter(None, f"{waiting.waits_because}; {waits}".split("; "))))
        if waits:
            proposal = ledger.propose(files, message.adding(("Waits", waits)), waiting.id if waiting else "")
            reason = f"{verdict.reason} It waits for a person: {waits}."
            return replace(done, proposed=True, proposal=proposal.id, reason=reason)
        if not entry.is_skill:
            self._sections.open.add(entry.section)
        return replace(done, commit=ledger.commit(files, message) or None)


def _unwritten(ruling: Ruling) -> Result:
    """Of a hold, a drop, or a sighting of a remedy that adds nothing to its entry."""
    verdict, target = ruling.verdict, ruling.target
    result = ruling.judged.result(verdict.outcome, verdict.reason, verdict.kind)
    return replace(result, path=target.entry.path, title=target.entry.title, claim=result.text) if target else result


def _promotion_message(ruling: Ruling, draft: EntryDraft) -> Message:
    """Why, from which notes, and on what evidence."""
    item, verdict, confirmed = ruling.judged.item, ruling.verdict, ruling.confirmed
    quotes = _evidence(item, verdict)
    notes = [item.note, *confirmed]
    replaced = draft.entries.get(draft.replaces)
    return Message(
        f"{draft.label}: {draft.subject.title}",
        verdict.reason,
        (item.case.text, *(item.clean(note.text) for note in confirmed)),
        tuple(quotes),
        (
            *(("Note", note.id) for note in notes),
            *(("Instance", note.instance.id) for note in notes),
            ("Judge", ruling.judged.judge),
            ("Outcome", draft.outcome),
            ("Kind", draft.subject.kind),
            ("Entry", draft.subject.path),
            ("Replaces", draft.replaces),
            ("Origin", item.note.origin),
            ("Captured", item.note.captured.isoformat()),
            *(("Digest", note.digest) for note in notes),
            *draft.filing.trailers,
            *([SCREENED] if quotes else []),
        ),
        replaced.claim if replaced else "",
    )


def _evidence(item: Screened, verdict: Verdict) -> list[str]:
    """A judge's quote chooses the line. What may be quoted of that line is not for the judge to say."""
    found, about = [], f"{item.case.text}\n{verdict.wording}"
    for quote in verdict.quotes:
        line = item.evidence.find(quote)
        if line and line.role == "user":
            # A wish may be in another language than its note, and share no word with it.
            is_wish = verdict.kind == EntryKind.PREFERENCE
            found.append(quote[:600] if is_wish or quotation(line, about, item.clean, shared=1) else "")
        elif line:
            quotable = quotation(line, about, item.clean, shared=1)
            found.append(quote if quote in quotable else quotable)
    if any(found):
        return list(dict.fromkeys(filter(None, found)))[:3]
    closest = (quotation(line, item.case.text, item.clean) for line in item.evidence.closest)
    return list(islice(filter(None, closest), 1))


def _joined_message(waiting: Message, new: Message, draft: EntryDraft) -> Message:
    """A proposal's message once another note has joined it."""
    label = waiting.subject.partition(": ")[0]
    if label == "Confirm":
        label = draft.label
    sources = [trailer for trailer in new.trailers if trailer[0] in ("Note", "Instance", "Digest")]
    reason = waiting.reason if draft.is_repeat else f"{waiting.reason} Then: {new.reason}"
    notes, evidence = (*waiting.notes, *new.notes)[:20], (*waiting.evidence, *new.evidence)[:5]
    trailers = waiting.adding(*sources).trailers
    return Message(f"{label}: {draft.subject.title}", reason, notes, evidence, trailers, waiting.replaced)
