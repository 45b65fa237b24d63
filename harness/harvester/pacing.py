"""When one more request may go to a judge: so many at once, within the token cap, and none once it keeps failing."""

from collections.abc import Sequence

from harness.base.config import Settings
from harness.harvester.report import Report, has_room, tokens_of
from harness.judges.protocol import Judge, JudgeError, UnavailableError

_FAILURES_IN_A_ROW = 6


class Pacing:
    def __init__(self, judge: Judge, settings: Settings, report: Report, token_room: int | None) -> None:
        self.parallel = settings.number("harvest_parallel") if judge.is_outside else 1
        self.answered = 0
        self.stopped = False
        self._judge = judge
        self._report = report
        self._token_room = token_room
        # On transcripts, which says nothing of what these requests cost.
        self._spent_before = tokens_of(judge.usage)
        self._failures = 0

    def may_start(self, in_flight: int) -> bool:
        """The first request goes alone: it fills the provider's cache, and shows what a request costs."""
        if self.stopped or in_flight >= (self.parallel if self.answered else 1):
            return False
        spent = tokens_of(self._judge.usage)
        each = (spent - self._spent_before) / self.answered if self.answered else 0
        return has_room(self._token_room, spent, each, in_flight)

    def landed(self, errors: Sequence[JudgeError], *, was_of_use: bool) -> None:
        """Counts a request that has come back, and reports its failures."""
        self.answered += 1
        self._failures = self._failures + 1 if errors and not was_of_use else 0
        for error in errors:
            self._report.fail(error)
            self.stopped |= isinstance(error, UnavailableError) or self._failures >= _FAILURES_IN_A_ROW
