"""Instances and their notes. These files are stored as they were written, so secrets are taken out here."""

from itertools import islice
from typing import NamedTuple

from starlette.responses import Response

from harness.base.errors import NotFoundError
from harness.base.files import read_text_or
from harness.base.secrets import redact
from harness.base.text import first_sentence
from harness.formats.entry import is_entry_path
from harness.instance.cleaning import Cleaner
from harness.instance.instance import Instance, InstanceKind
from harness.instance.notes import Note, find_note, instances_of, note_files, read_notes
from harness.instance.receipts import LAPSE_DAYS, Receipt, pending_files, read_receipt
from harness.judges.actions import Action
from harness.operations.notes import NoteOutcome, newest_notes
from harness.operations.reports import ReviewItem, Versions
from harness.review.explanation import Change, Fate, FateStatus, fates, why_note
from harness.review.inbox import item_of_note
from harness.soul.history import HARVEST_OUTCOMES
from harness.web.site import PAGE_SIZE, Page, Visit, page_of

_LOG_LINES = 50
_LAPSED = "lapsed"
_WAITS = " It waits for a person:"


class Summary(NamedTuple):
    instance: Instance
    task: str
    notes: int
    pending: int


class ShownNote(NamedTuple):
    note: Note
    # What has become of it by now.
    fate: Fate
    # What the judge said, each as an outcome and a reason.
    verdicts: list[tuple[str, str]]
    # Its text as it is shown, and the version that a decision names.
    item: ReviewItem

    @property
    def can_be_promoted(self) -> bool:
        outcomes = {verdict.get("outcome") for verdict in self.fate.verdicts}
        return self.fate.status == FateStatus.GONE or (bool(outcomes) and outcomes <= {Action.HOLD, Action.DROP})

    @property
    def results(self) -> list[Change]:
        """The commits and proposals that came of it, and the decision that stands."""
        made = (each for each in self.fate.changes if each.commit.outcome in HARVEST_OUTCOMES)
        return list({each.id: each for each in (*made, self.fate.change) if each}.values())

    @property
    def entries(self) -> list[str]:
        """Those that it became, confirmed or spoke against."""
        return entries_of(self.fate, self.note.stamp("about"))


def entries_of(fate: Fate, *others: str) -> list[str]:
    paths = (*(each.commit.path for each in fate.changes), *(each.get("path") for each in fate.verdicts), *others)
    return list(dict.fromkeys(path for path in paths if isinstance(path, str) and is_entry_path(path)))


def judges_receipt(receipt: Receipt | None) -> Receipt | None:
    """As the judge left it, from under those that people's decisions put in its place."""
    while receipt and str(receipt.get("judge")).partition(":")[0] in ("human", "review"):
        receipt = receipt.get("earlier")
    return receipt


def show_instances(visit: Visit) -> Response:
    everyone = list(instances_of(visit.soul.workspace, visit.soul.name))
    everyone.sort(key=lambda instance: (instance.kind == InstanceKind.INBOX, instance.id), reverse=True)
    page = page_of(everyone, visit.page_number)
    summaries = [
        Summary(each, first_sentence(redact(each.task), 160), len(note_files(each)), len(pending_files(each)))
        for each in page.rows
    ]
    return visit.show("instances.html", page=page, summaries=summaries, total=len(everyone))


def show_instance(visit: Visit) -> Response:
    try:
        instance = Instance.open(visit.soul.workspace, visit.get("instance"))
    except NotFoundError:
        return visit.show("instance_gone.html", code=404)
    _require_ours(visit, instance)
    page = page_of([file.name for file in reversed(note_files(instance))], visit.page_number)
    notes = sorted(read_notes(instance, page.rows), key=lambda note: note.captured, reverse=True)
    log = [line for line in read_text_or(instance.log_path).splitlines() if line.startswith("- ")][-_LOG_LINES:]
    task, state, log = Cleaner(visit.soul.workspace).clean((instance.task, instance.state, log), instance.id)
    return visit.show(
        "instance.html",
        instance=instance,
        task=task,
        state=state.removeprefix("# State\n").strip(),
        log=log,
        page=page,
        notes=_shown(visit, notes),
    )


def show_notes(visit: Visit) -> Response:
    is_lapsed = visit.get("outcome") == _LAPSED
    outcome = None if is_lapsed else visit.choice("outcome", NoteOutcome)
    start = (visit.page_number - 1) * PAGE_SIZE
    found = list(
        islice(newest_notes(visit.soul, visit.get("q"), outcome, lapsed=is_lapsed), start, start + PAGE_SIZE + 1)
    )
    notes = sorted(found[:PAGE_SIZE], key=lambda note: note.captured, reverse=True)
    return visit.show(
        "notes.html",
        page=Page(_shown(visit, notes), visit.page_number, len(found) > PAGE_SIZE),
        query={name: visit.get(name) for name in ("q", "outcome")},
        outcomes=[*NoteOutcome, (_LAPSED, "held, and out of the inbox")],
        lapse_days=LAPSE_DAYS,
    )


def show_note(visit: Visit) -> Response:
    try:
        note = find_note(visit.soul.workspace, visit.get("note"))
    except NotFoundError:
        fate = why_note(visit.soul, visit.get("note"))
        return visit.show("note_gone.html", fate=fate, entries=entries_of(fate))
    _require_ours(visit, note.instance)
    return visit.show("note.html", shown=_shown(visit, [note])[0])


def _require_ours(visit: Visit, instance: Instance) -> None:
    if instance.soul != visit.soul.name:
        hint = f"See it with `soul review --web -s {instance.soul}`."
        raise NotFoundError(f"{instance.id} belongs to the soul {instance.soul}.", hint)


def _shown(visit: Visit, notes: list[Note]) -> list[ShownNote]:
    soul, cleaner = visit.soul, Cleaner(visit.soul.workspace)
    receipts = [read_receipt(note) or {"verdicts": []} for note in notes]
    items = Versions(soul).shown(list(map(item_of_note, notes, receipts)))
    known = fates(soul, notes)
    return [
        ShownNote(note, *cleaner.clean((known[note.id], _verdicts(receipt)), note.instance.id), item)
        for note, receipt, item in zip(notes, receipts, items, strict=True)
    ]


def _verdicts(receipt: Receipt) -> list[tuple[str, str]]:
    verdicts = (judges_receipt(receipt) or {}).get("verdicts", [])
    # Whether a proposal still waits is for its fate to say.
    return [(each.get("outcome", ""), (each.get("reason") or "").partition(_WAITS)[0]) for each in verdicts]
