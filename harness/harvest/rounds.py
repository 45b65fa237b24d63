"""Judging a backlog: several requests in flight, committed in order, within the token cap."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial

from harness.base.config import Settings
from harness.base.text import count
from harness.harvest.applying import Judged
from harness.harvest.committing import Committer
from harness.harvest.consulting import Consultation, batches, consult
from harness.harvest.judges.base import Judge, UnavailableError
from harness.harvest.screen import Screened
from harness.search.similarity import Pool

_ROUNDS = 3
_FAILURES_IN_A_ROW = 6
_EMBEDDED_BATCH = 50


class Rounds:
    def __init__(
        self,
        committer: Committer,
        judge: Judge,
        settings: Settings,
        token_room: int | None,
        progress: Callable[[str], None],
    ) -> None:
        self.committer = committer
        self.judge = judge
        self.report = committer.report
        self._size = settings.number("harvest_batch") if judge.is_outside else _EMBEDDED_BATCH
        self._parallel = settings.number("harvest_parallel") if judge.is_outside else 1
        self._token_room = token_room
        self._progress = progress
        self._answered = 0
        self._failures = 0
        self._stopped = False

    def run(self) -> None:
        items, settled = self.committer.screen()
        self.committer.take(settled)
        for number in range(_ROUNDS):
            if items and not self._stopped:
                again = " again, beside what has been learned meanwhile" if number else ""
                self._progress(f"Judging {count(len(items), 'note')} with {self.judge.name}{again}...")
                self._round(items, _Twins() if number == 0 and self.judge.is_outside else None)
                self.committer.finish_round()
                items = sorted(self.committer.outdated, key=lambda item: item.note.captured)
                self.committer.outdated = []
        if items and not self._stopped:
            self.report.fail(f"The entries near {count(len(items), 'note')} kept changing. Harvest again.", fault=False)

    def _round(self, items: Sequence[Screened], twins: "_Twins | None") -> None:
        waiting = deque(batches(items, self._size))
        flying: deque[tuple[int, Future[Consultation]]] = deque()
        done = 0
        while True:
            while waiting and self._may_start(len(flying)):
                batch = waiting.popleft()
                flying.append((len(batch), self._start(batch)))
            if not flying:
                break
            size, future = flying.popleft()
            self._take(future.result(), twins)
            done += size
            if waiting or flying:
                self._progress(f"  {done} of {len(items)}")
        if waiting and not self._stopped:
            self._stopped = True
            self.report.fail("The token cap was reached. Harvest again, or raise --max-tokens.", fault=False)

    def _may_start(self, in_flight: int) -> bool:
        """The first request goes alone: it fills the provider's cache, and shows what a request costs."""
        if self._stopped or in_flight >= (self._parallel if self._answered else 1):
            return False
        if self._token_room is None:
            return True
        spent = self.judge.usage.input_tokens + self.judge.usage.output_tokens
        each = spent / self._answered if self._answered else 0
        return spent + each * (in_flight + 1) <= self._token_room and self._token_room > 0

    def _start(self, batch: Sequence[Screened]) -> "Future[Consultation]":
        near = self.committer.near
        near.refresh()
        items = [near.attach(item) for item in batch if self.committer.is_open(item)]
        future: Future[Consultation] = Future()
        work = partial(consult, self.judge, self.committer.request(), items, near) if items else Consultation

        def run() -> None:
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)

        # A daemon, unlike a pool's thread, lets Ctrl-C end the process in the middle of a request.
        threading.Thread(target=run, daemon=True).start()
        return future

    def _take(self, consultation: Consultation, twins: "_Twins | None") -> None:
        self._answered += 1
        self._failures = self._failures + 1 if consultation.errors and not consultation.judged else 0
        for error in consultation.errors:
            self.report.fail(error)
        if self._failures >= _FAILURES_IN_A_ROW or any(isinstance(e, UnavailableError) for e in consultation.errors):
            self._stopped = True
        fresh = [each for each in consultation.judged if not (twins and twins.missed_by(each))]
        self.committer.outdated += [each.item for each in consultation.judged if each not in fresh]
        before = len(self.report.verdicts)
        self.committer.take(fresh)
        for result in self.report.verdicts[before:] if twins else ():
            if twins and result.outcome == "promote":
                twins.add(f"proposal:{result.proposal}" if result.proposed else str(result.path), result.claim)


class _Twins:
    """Requests in flight together cannot see each other's promotions, so two may file the same claim."""

    def __init__(self) -> None:
        self._promoted = Pool()

    def add(self, place: str, claim: str) -> None:
        self._promoted.add(place, claim)

    def missed_by(self, judged: Judged) -> bool:
        seen = {neighbour.id for neighbour in judged.item.case.neighbours}
        promotions = (verdict for verdict in judged.verdicts if verdict.outcome == "promote")
        closest = (match for verdict in promotions for match in self._promoted.closest(verdict.body, 1))
        return any(match.key not in seen and (match.words >= 0.4 or (match.meaning or 0) >= 0.6) for match in closest)
