"""A harvest. `run_stages` shows its stages in order, and only it joins them.

The stages are imported only once there is work, so that an idle harvest from cron costs next to nothing.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from harness.base.config import Settings
from harness.base.errors import ConflictError, SoulError, UnreadableError
from harness.harvester.backlog import Backlog, add_judged_before, find_backlog, restore_receipts
from harness.harvester.report import Report, receipt_for, save_last_harvest
from harness.instance.instance import Instance
from harness.instance.notes import Note
from harness.instance.receipts import write_receipt
from harness.judges.choice import EMBEDDED, JudgeChoice, choose_judge, judge_spec
from harness.soul.soul import Soul
from harness.store.transaction import has_unfinished_write, settle

if TYPE_CHECKING:
    from harness.harvester.cases import Neighbourhood
    from harness.harvester.stage_types import Docket, Rounds

Progress = Callable[[str], None]


def run_stages(
    soul: Soul, settings: Settings, backlog: Backlog, report: Report, dispatch: "Callable[[Docket], Rounds]"
) -> "Docket":
    """Takes notes to their commits. `dispatch` gets the verdicts: from a judge, or from a file of its answers."""
    from harness.harvester.cases import screen_notes
    from harness.harvester.commits import Committer, Sections, draft_entries, place_new_entries
    from harness.harvester.gate import Gate
    from harness.harvester.stage_types import Docket, OutdatedError
    from harness.instance.remedies import list_sightings

    soul.require_on_main()
    # 1. Backlog: what is pending, with the remedies in new transcripts, less what is committed already.
    _add_remedies(backlog, report)
    restore_receipts(soul, backlog, dry_run=report.dry_run)
    with _neighbourhood(soul, backlog, report) as near:
        gate = Gate(near, gated=settings.text("review") == "gated", returning=backlog.returning)
        sections = Sections(soul)
        committer = Committer(near, sections, dry_run=report.dry_run)
        # 2. Screen: secrets come out, and what needs no judge is settled.
        items, settled = screen_notes(backlog.notes, near)
        docket = Docket(
            items,
            settled,
            request=sections.request,
            is_open=backlog.is_open,
            # 3. Neighbours: attached as each request leaves, so that it sees the commits before it.
            expect=near.expect,
            attach_neighbours=near.attach,
            refresh_neighbours=near.refresh,
            # The gate's first pass: what it would refuse goes back to the judge, once, for repair.
            objections=gate.objections,
        )
        # 4. Dispatch: the judge works outside the lock, and its answers come in groups.
        for group in gate.in_order(dispatch(docket)):
            with committer.publication(group) as ledger:
                for judged in group:
                    note = judged.item.note
                    if note.id in committer.settled or not backlog.is_open(note):
                        continue
                    try:
                        # What a linked soul holds already, or has to judge itself, goes no further.
                        own, linked = near.links.sift(judged, dry_run=report.dry_run)
                        # 5. Gate: its second pass, under the lock, since the soul may have moved on.
                        rulings = gate.admit(ledger, own) if own else []
                        place_new_entries(ledger, rulings, sections)
                        for ruling in rulings:
                            gate.check(ledger, ruling)
                            # 6. Draft: the entries as they would be.
                            if draft := draft_entries(ledger, ruling, sections):
                                # 7. Commit: or propose, where it waits for a person.
                                committer.commit(ledger, ruling, draft, gate.why_it_waits(ruling, draft))
                                gate.remember(ruling, draft)
                        committer.write_receipt(ledger, judged, rulings, linked)
                    except OutdatedError:
                        docket.outdated.append(judged.item)
                    except (ConflictError, UnreadableError) as error:
                        report.fail(f"The note {note.id} stays pending: {error}", fault=False)
            # 8. Report: only what has been published.
            report.verdicts += committer.results
            backlog.settled |= committer.settled
            if not report.dry_run and any(judged.item.remedy for judged in group):
                list_sightings(soul)
    return docket


def harvest(
    soul: Soul,
    settings: Settings,
    *,
    instances: Sequence[Instance] | None = None,
    dry_run: bool = False,
    rejudge: bool = False,
    tokens_spent: int = 0,
    choice: JudgeChoice | None = None,
    progress: Progress = lambda message: None,
) -> Report:
    """Never raises for a failure of the judge or the soul: the report says what was done and what stays pending.

    `tokens_spent` counts against the cap, for a caller that harvests several souls under one.
    """
    report = Report(soul.name, judge_spec(settings), dry_run)
    with reporting(soul, report):
        choice = choice or choose_judge(settings)
        report.judge = choice.name
        if not dry_run:
            settle(soul)
        reads = choice.reads_transcripts and not dry_run
        backlog = find_backlog(soul, instances, reads_transcripts=reads, rejudge=rejudge)
        _add_remedies(backlog, report)
        if backlog.notes or backlog.silent:
            cap = settings.number("harvest_max_tokens")
            _work(soul, settings, choice, backlog, instances, report, cap - tokens_spent if cap else None, progress)
        for problem in backlog.unreadable:
            report.fail(problem, fault=False)
    if report.failed:
        report.pending = max(report.pending, 0 if dry_run else len(find_backlog(soul, instances).notes))
    if not dry_run:
        save_last_harvest(soul, report)
    return report


def settle_linked(soul: Soul, notes: Sequence[Note]) -> list[Note]:
    """With no judge, settles the notes that dispute, repeat or quote a linked entry. Returns the others."""
    from harness.harvester.cases import Screen
    from harness.harvester.linked import Links
    from harness.harvester.stage_types import SCREEN

    screen, others = Screen(notes), []
    with closing(Links(soul, screen.borrowed)) as links:
        for note in notes:
            if links.concern(note) and (results := links.by_code(screen.prepare(note))):
                write_receipt(note.instance, note.path.name, receipt_for(note, SCREEN, results))
            else:
                others.append(note)
    return others


def harvest_if_idle(soul: Soul, settings: Settings) -> Report | None:
    """The report of a harvest with nothing to do. None, with nothing done, where there is anything."""
    choice = choose_judge(settings)
    if has_unfinished_write(soul) or find_backlog(soul, None, reads_transcripts=choice.reads_transcripts) != Backlog():
        return None
    report = Report(soul.name, choice.name)
    save_last_harvest(soul, report)
    return report


@contextmanager
def reporting(soul: Soul, report: Report) -> Iterator[None]:
    try:
        yield
    except SoulError as error:
        report.fail(error)
    except OSError as error:
        report.fail(f"{error.filename or soul.path}: {error.strerror or error}. Check permissions and free space.")


def _work(
    soul: Soul,
    settings: Settings,
    choice: JudgeChoice,
    backlog: Backlog,
    instances: Sequence[Instance] | None,
    report: Report,
    token_room: int | None,
    progress: Progress,
) -> None:
    from harness.harvester.dispatch import Dispatcher
    from harness.harvester.transcript_reader import read_transcripts
    from harness.providers.adapter import Adapter

    def dispatch(docket: "Docket") -> "Rounds":
        # Left to the first request's thread, the import would wait on this one, and so would every request.
        if docket.items and isinstance(choice.model, Adapter):
            choice.model.connect()
        return Dispatcher(judge, settings, report, token_room, progress).rounds(docket)

    judge = choice.build(soul, settings)
    try:
        if backlog.silent:
            read_transcripts(judge, backlog.silent, report, token_room, progress)
            for note in find_backlog(soul, backlog.silent).notes:
                backlog.add(note)
        if choice.model and backlog.notes:
            # A better judge than the one that held them is at work anyway.
            add_judged_before(backlog, soul, instances, dropped=False, held_by=EMBEDDED)
        if backlog.notes:
            run_stages(soul, settings, backlog, report, dispatch)
    finally:
        report.usage = judge.usage


def _add_remedies(backlog: Backlog, report: Report) -> None:
    while backlog.unmined and not report.dry_run:
        from harness.harvester.miner import mine

        instance = backlog.unmined.pop(0)
        try:
            for note in mine(instance):
                backlog.add(note)
        except (SoulError, OSError) as error:
            report.fail(f"The transcript of {instance.id} was not searched for remedies: {error}", fault=False)


@contextmanager
def _neighbourhood(soul: Soul, backlog: Backlog, report: Report) -> Iterator["Neighbourhood"]:
    from harness.harvester.cases import Neighbourhood, Screen
    from harness.search.index import Index

    with Index(soul) as index:
        near = Neighbourhood(soul, index, Screen(backlog.notes))
        try:
            yield near
        finally:
            near.links.close()
            report.pending = sum(note.id not in backlog.settled for note in backlog.notes)
    if any(result.commit for result in report.verdicts):
        soul.git.run("-c", "gc.autoDetach=false", "-c", "gc.packRefs=false", "gc", "--auto", "--quiet", check=False)
