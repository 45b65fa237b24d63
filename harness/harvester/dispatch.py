"""Putting notes to a judge, outside the lock: several requests in flight, answers in order, within the token cap."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, islice, takewhile
from time import monotonic

from harness.base.config import Settings
from harness.base.text import count
from harness.base.threads import in_background
from harness.harvester.pacing import Pacing
from harness.harvester.report import Report, Result
from harness.harvester.stage_types import Docket, Judged, Rounds, Screened
from harness.judges.protocol import Judge, JudgeError, Judgement, Request, TooLargeError
from harness.judges.verdicts import Verdict
from harness.search.similarity import Pool

_ROUNDS = 3
_EMBEDDED_BATCH = 50
_LINGER = 1.0
# Seconds after which the pace says how long the rest will take.
_LONG = 5
_MOST_CHARACTERS = 60_000


@dataclass
class Consultation:
    judged: list[Judged] = field(default_factory=list)
    errors: list[JudgeError] = field(default_factory=list)


# Each request in flight, with how many notes it holds.
_Flying = deque[tuple[int, Future[Consultation]]]


class Dispatcher:
    def __init__(
        self, judge: Judge, settings: Settings, report: Report, token_room: int | None, progress: Callable[[str], None]
    ) -> None:
        self.judge = judge
        self.report = report
        self._size = settings.number("harvest_batch") if judge.is_outside else _EMBEDDED_BATCH
        self._pacing = Pacing(judge, settings, report, token_room)
        self._progress = progress
        self._ready: dict[str, Screened] = {}

    def rounds(self, docket: Docket) -> Rounds:
        """A note is judged again where the soul moved on meanwhile."""
        self._docket, items = docket, docket.items
        for number in range(_ROUNDS):
            yield chain([] if number else [docket.settled], self._round(items, is_first=not number))
            items = sorted(docket.outdated, key=lambda item: item.note.captured)
            docket.outdated = []
        if items and not self._pacing.stopped:
            self.report.fail(f"The entries near {count(len(items), 'note')} kept changing. Harvest again.", fault=False)

    def _round(self, items: Sequence[Screened], *, is_first: bool) -> Iterator[list[Judged]]:
        if not items or self._pacing.stopped:
            return
        again = "" if is_first else " again, beside what has been learned meanwhile"
        self._progress(f"Judging {count(len(items), 'note')} with {self.judge.name}{again}...")
        twins = _Twins() if is_first and self.judge.is_outside else None
        waiting = deque(batches(items, self._size))
        flying: _Flying = deque()
        done, start = 0, monotonic()
        while self._launch(waiting, flying):
            if waiting and self._pacing.parallel > 1:
                self._make_ready(waiting, flying[0][1])
            # Answers that arrive close together share one publication, which is most of the cost in a large soul.
            flying[0][1].result()
            wait([future for _, future in flying], _LINGER)
            ready = [flying.popleft() for _ in range(len(list(takewhile(lambda each: each[1].done(), flying))))]
            judged = self._sift([future.result() for _, future in ready], twins)
            if twins and self._pacing.parallel > 1:
                # The judge works while we commit. What it cannot see for that reason, `twins` catches.
                self._launch(waiting, flying)
            # What is committed now has to be among the neighbours of any request that leaves later.
            self._ready.clear()
            yield judged
            if twins:
                twins.place(self.report.verdicts)
            done += sum(size for size, _ in ready)
            if waiting or flying:
                self._progress(_so_far(done, len(items), monotonic() - start))
        if waiting and not self._pacing.stopped:
            self._pacing.stopped = True
            self.report.fail("The token cap was reached. Harvest again, or raise --max-tokens.", fault=False)

    def _make_ready(self, waiting: deque[list[Screened]], awaited: "Future[Consultation]") -> None:
        """The time until an answer comes goes into the requests that will follow it."""
        self._docket.refresh_neighbours()
        for item in chain.from_iterable(islice(waiting, self._pacing.parallel)):
            if awaited.done():
                return
            self._ready[item.note.id] = self._docket.attach_neighbours(item)

    def _launch(self, waiting: deque[list[Screened]], flying: _Flying) -> bool:
        """Starts what may be started, and says whether anything is in flight."""
        if waiting and self._pacing.may_start(len(flying)):
            for batch in islice(waiting, self._pacing.parallel + 1):
                self._docket.expect(batch)
            self._docket.refresh_neighbours()
        while waiting and self._pacing.may_start(len(flying)):
            batch = waiting.popleft()
            flying.append((len(batch), self._start(batch)))
        return bool(flying)

    def _start(self, batch: Sequence[Screened]) -> "Future[Consultation]":
        docket = self._docket
        prepared = ((item, self._ready.pop(item.note.id, None)) for item in batch if docket.is_open(item.note))
        items = [ready or docket.attach_neighbours(item) for item, ready in prepared]
        return in_background(partial(self._consult, docket.request(), items) if items else Consultation)

    def _consult(self, request: Request, items: Sequence[Screened]) -> Consultation:
        """One batch, with the judge's one chance to repair. This runs in a thread."""
        judge = self.judge
        try:
            judged = self._ask(request, items)
        except TooLargeError as error:
            if len(items) == 1:
                return Consultation(errors=[error])
            middle = len(items) // 2
            first, second = (self._consult(request, half) for half in (items[:middle], items[middle:]))
            return Consultation(first.judged + second.judged, first.errors + second.errors)
        except JudgeError as error:
            return Consultation(errors=[error])
        errors = []
        if skipped := len(items) - len(judged):
            message = f"The judge {judge.name} skipped {skipped} of {len(items)} notes, which stay pending."
            errors.append(JudgeError(message))
        if judge.is_outside:
            try:
                judged = self._repaired(request, judged)
            except JudgeError as error:
                # It never had its chance, so what the gate refused is not held against the note.
                refused = {objection.note for objection in self._docket.objections(judged)}
                return Consultation([each for each in judged if each.item.case.id not in refused], [*errors, error])
        return Consultation(judged, errors)

    def _repaired(self, request: Request, judged: list[Judged]) -> list[Judged]:
        objections = self._docket.objections(judged)
        if not objections:
            return judged
        items = [each.item for each in judged if any(each.item.case.id == objection.note for objection in objections)]
        repairs = {each.item.case.id: each for each in self._ask(replace(request, objections=objections), items)}
        return [repairs.get(each.item.case.id, each) for each in judged]

    def _ask(self, request: Request, items: Sequence[Screened]) -> list[Judged]:
        answer = self.judge.judge(replace(request, cases=[item.case for item in items]))
        return sort_by_note(answer, items, self.judge.name)

    def _sift(self, consultations: Sequence[Consultation], twins: "_Twins | None") -> list[Judged]:
        """Reports the failures, and returns what can be committed."""
        fresh: list[Judged] = []
        for consultation in consultations:
            self._pacing.landed(consultation.errors, was_of_use=bool(consultation.judged))
            passed, again = twins.sort(consultation.judged) if twins else (consultation.judged, [])
            fresh += passed
            self._docket.outdated += [each.item for each in again]
        return fresh


def _so_far(done: int, total: int, seconds: float) -> str:
    minutes = round(seconds * (total - done) / done / 60) if seconds > _LONG else 0
    return f"  {done:,} of {total:,}" + (f", about {count(minutes, 'minute')} left" if minutes else "")


def batches(items: Sequence[Screened], size: int) -> list[list[Screened]]:
    """In order of capture, and each from one project, whose files the judge may read."""
    made: list[list[Screened]] = []
    filling: dict[object, tuple[list[Screened], int]] = {}
    for item in items:
        length = len(item.case.text) + sum(len(line.text) for line in item.case.evidence)
        # A fleet's runners each have a checkout of their own, at one path.
        project = item.case.project and item.case.project._replace(checkout="")
        batch, filled = filling.get(project, ([], 0))
        if not batch or len(batch) >= size or filled + length > _MOST_CHARACTERS:
            batch, filled = [], 0
            made.append(batch)
        batch.append(item)
        filling[project] = (batch, filled + length)
    return made


def sort_by_note(judgement: Judgement, items: Sequence[Screened], judge: str) -> list[Judged]:
    """A note that the judge said nothing of is left out, and so is a verdict on a note that it was not given."""
    by_note: dict[str, list[Verdict]] = defaultdict(list)
    for verdict in judgement.verdicts:
        if verdict not in by_note[verdict.note]:
            by_note[verdict.note].append(verdict)
    everything = (Judged(item, by_note[item.case.id], judge, judgement.faults.get(item.case.id, "")) for item in items)
    return [each for each in everything if each.verdicts or each.fault]


class _Twins:
    """Requests in flight together cannot see each other's promotions, so two may file the same claim."""

    def __init__(self) -> None:
        self._promoted = Pool()
        # By note, what a later request would know its entry as.
        self._places: dict[str, str] = {}

    def place(self, results: Sequence[Result]) -> None:
        self._places = {each.note: f"proposal:{each.proposal}" if each.proposed else str(each.path) for each in results}

    def sort(self, judged: Sequence[Judged]) -> tuple[list[Judged], list[Judged]]:
        """Those that can be committed, and those to judge again, with any that build on them."""
        passed, again = [], dict[str, Judged]()
        for each in judged:
            if self._missed_one(each) or each.builds_on(again):
                again[each.item.case.id] = each
            else:
                passed.append(each)
        for verdict in (verdict for each in passed for verdict in each.promotions):
            self._promoted.add(verdict.note, verdict.body)
        return passed, list(again.values())

    def _missed_one(self, judged: Judged) -> bool:
        seen = {neighbour.id for neighbour in judged.item.case.neighbours}
        closest = (match for verdict in judged.promotions for match in self._promoted.closest(verdict.body, 1))
        unseen = (match for match in closest if self._places.get(match.key) not in seen)
        return any(match.words >= 0.4 or (match.meaning or 0) >= 0.6 for match in unseen)
