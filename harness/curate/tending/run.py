"""A tend: what code is sure of, what a judge finds in the neighbourhoods that it has not read, and their proposals."""

from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING, cast

from harness.base.config import Settings
from harness.base.project import Project
from harness.curate.tending.certain import certain_changes
from harness.curate.tending.change import Change
from harness.curate.tending.neighbourhoods import neighbourhoods
from harness.curate.tending.proposing import Inbox, propose, withdraw_unfit
from harness.curate.tending.report import Tending
from harness.harvester.run import reporting
from harness.judges.choice import EMBEDDED, JudgeChoice, choose_judge, judge_spec
from harness.search.database import UNSETTLED, Progress, overall_stamp
from harness.search.index import Index
from harness.soul.soul import Soul
from harness.store.transaction import settle

if TYPE_CHECKING:
    from harness.judges.model_judge import ModelJudge

# How many proposals of tending may wait for a person at once.
LIMIT = 20


def tend(
    soul: Soul,
    settings: Settings,
    *,
    project: Project | None = None,
    dry_run: bool = False,
    limit: int = LIMIT,
    tokens_spent: int = 0,
    progress: Progress = lambda doing, done, total: None,
) -> Tending:
    """Never raises for a failure of the judge or the soul: the report says what was done and what is left.

    `tokens_spent` counts against the cap. A `limit` of 0 is none.
    """
    report = Tending(soul.name, judge_spec(settings), dry_run)
    with reporting(soul, report):
        choice = choose_judge(settings)
        report.judge = choice.name
        if not dry_run:
            settle(soul)
        soul.require_on_main()
        withdraw_unfit(soul, report)
        with Index(soul, progress) as index:
            # These turn on the date and on use too, so they are looked for every time.
            certain = list(certain_changes(soul, index, project))
            judged: Iterator[Change] = iter(())
            if choice.name != EMBEDDED:
                cap = settings.number("harvest_max_tokens")
                room = cap - tokens_spent if cap else None
                judged = _judged(soul, settings, index, choice, report, limit, room, progress)
        propose(soul, chain(certain, judged), report, limit)
    return report


def _judged(
    soul: Soul,
    settings: Settings,
    index: Index,
    choice: JudgeChoice,
    report: Tending,
    limit: int,
    token_room: int | None,
    progress: Progress,
) -> Iterator[Change]:
    """All that the judge has found, now or earlier, in entries that have not changed since."""
    from harness.curate.tending.memo import Memo

    memo, stamp = Memo(soul, report), overall_stamp(soul.path)
    if stamp == memo.stamp != UNSETTLED and stamp:
        return memo.changes()
    index.refresh()
    unread = memo.unread(neighbourhoods(soul, index))
    report.pending = len(unread)
    if unread:
        inbox = Inbox.of(soul, report, limit)
        for change in memo.changes():
            inbox.offer(change)
        if not inbox.is_full:
            from harness.curate.tending.consulting import Consultant

            judge = cast("ModelJudge", choice.build(soul, settings))
            try:
                Consultant(soul, judge, unread).consult(settings, memo, inbox, report, token_room, progress)
            finally:
                report.usage = judge.usage
    memo.save("" if report.pending else stamp)
    return memo.changes()
