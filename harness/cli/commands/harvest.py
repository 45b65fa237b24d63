"""harvest, retire and schedule."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from pathlib import Path

import click

from harness.base.errors import UsageError
from harness.base.text import count
from harness.cli import output
from harness.cli.aiming import aimed
from harness.cli.context import Context, command
from harness.cli.options import harvest_cap_option, instance_ids, judge_option, number_option
from harness.cli.output import print_json, say
from harness.cli.views.harvest import show_harvest, show_report, show_waiting
from harness.harvester.report import Report, combined
from harness.instance.instance import Instance
from harness.operations import harvests
from harness.operations.schedule import Scheduler, plan_schedule
from harness.operations.workspace import Flags
from harness.soul.soul import Soul


@command("harvest")
@judge_option
@click.option("--dry-run", is_flag=True, help="Judge and show, but change nothing.")
@click.option("--all", "every_soul", is_flag=True, help="Every soul in the workspace; silent when idle, for cron.")
@click.option("--watch", is_flag=True, help="Keep running, and harvest notes as they come.")
@click.option(
    "--interval", type=click.FloatRange(0.05), default=2.0, metavar="SECONDS", help="How often --watch looks."
)
@click.option("--rejudge", is_flag=True, help="Judge held and dropped notes again, too.")
@click.option("--tend", is_flag=True, help="Then tend the soul, with the same judge and under the same token cap.")
@harvest_cap_option
@click.option("--requests", metavar="FILE", help="Write the judge's requests as JSON Lines, and stop. `-` is stdout.")
@click.option("--verdicts", metavar="FILE", help="Apply an outside judge's answers to those requests. `-` is stdin.")
@click.option("-q", "--quiet", is_flag=True, help="Print only a summary and errors, and nothing when idle.")
def harvest(
    context: Context,
    judge: str | None,
    every_soul: bool,
    watch: bool,
    interval: float,
    max_tokens: int | None,
    requests: str | None,
    verdicts: str | None,
    quiet: bool,
    tend: bool,
    **options: bool,
) -> int:
    """Judge the soul's pending notes, or with -i one instance's, and commit those that pass.

    Exit 0: all were judged. 3: some were, and the rest stay pending. 1: none could be.
    """
    if (requests and verdicts) or ((requests or verdicts) and (every_soul or watch or tend)):
        raise UsageError("--requests and --verdicts each work alone, on one soul.", "Leave out the other options.")
    if (every_soul and context.instance_name) or (watch and (tend or any(options.values()))):
        raise UsageError(
            "Those options do not go together.", "--all takes no -i; --watch takes no --dry-run, --rejudge or --tend."
        )
    flags = {"judge": judge, "harvest_max_tokens": max_tokens}
    chosen = None if every_soul or not context.instance else [context.instance]
    if requests:
        return _write_requests(
            context, requests, *harvests.requests(context.soul, flags, chosen, rejudge=options["rejudge"])
        )
    if verdicts:
        report = harvests.apply_verdicts(context.soul, verdicts, chosen, judge, **options)
        return show_harvest(context.soul, report, context.project, as_json=context.as_json, quiet=quiet)
    progress = (lambda message: None) if quiet else output.progress

    def once() -> Report:
        if every_soul:
            reports = harvests.harvest_all(context.workspace, flags, progress=progress, **options)
            return _show_all(context, reports, quiet, silent_when_idle=watch)
        report = harvests.harvest(context.soul, flags, chosen, progress=progress, **options)
        if not (report.is_idle and watch):
            show_harvest(context.soul, report, context.project, as_json=context.as_json, quiet=quiet)
        return report

    if tend:
        if every_soul:
            reports = list(harvests.harvest_all(context.workspace, flags, progress=progress, **options))
        else:
            reports = [harvests.harvest(context.soul, flags, chosen, progress=progress, **options)]
        return _tend_after(context, reports, flags, every_soul=every_soul, quiet=quiet)
    if not watch:
        return once().exit_code
    from harness.agent.lookout_server import keeping_lookout

    names = context.workspace.soul_names() if every_soul else [context.soul.name]
    progress("Watching for notes. Ctrl-C stops.")
    with suppress(KeyboardInterrupt), keeping_lookout(context.workspace, *names):
        harvests.watch(once, interval)
    return 0


@command("retire")
@click.argument("name", metavar="ID", shell_complete=instance_ids)
@judge_option
def retire(context: Context, name: str, judge: str | None) -> int:
    """Harvest an instance, then archive it: it leaves `soul ls`, and its folder stays as it is."""
    instance = Instance.open(context.workspace, name)
    report = harvests.retire(instance, {"judge": judge}, output.progress)
    show_report(report, quiet=context.as_json or report.is_idle, err=context.as_json)
    done = f"Retired {instance.id}. Its folder stays in {instance.path}."
    undone = f"{instance.id} is not retired, because some of its notes are still to be judged."
    facts = {"instance": instance.id, "path": str(instance.path), "status": instance.status}
    context.answer(report.as_dict() | facts, undone if report.exit_code else done)
    return report.exit_code


def _show_all(context: Context, coming: Iterable[Report], quiet: bool, *, silent_when_idle: bool) -> Report:
    reports = []
    for report in coming:
        reports.append(report)
        show_report(report, quiet=quiet or context.as_json or report.is_idle, err=context.as_json)
        if report.verdicts and not (context.as_json or report.dry_run):
            show_waiting(Soul(context.workspace, report.soul), context.project)
    whole = combined(reports)
    if context.as_json and not (whole.is_idle and silent_when_idle):
        print_json(whole.as_dict() | {"souls": [report.as_dict() for report in reports]})
    return whole


def _tend_after(context: Context, reports: list[Report], flags: Flags, *, every_soul: bool, quiet: bool) -> int:
    """A soul whose harvest could do nothing is not tended: the same fault would only be met again."""
    from harness.cli.views.tending import progress_bar, show_tending
    from harness.operations.tending import tend_each

    whole, as_json = combined(reports), context.as_json
    for report in reports:
        show_report(report, quiet=quiet or as_json or (every_soul and report.is_idle), err=as_json)
    names = [report.soul for report in reports if report.exit_code != 1]
    with progress_bar(quiet=quiet) as progress:
        tended = list(
            tend_each(context.workspace, names, flags, whole.tokens, dry_run=whole.dry_run, progress=progress)
        )
    for each in tended:
        show_tending(each, quiet=quiet or as_json or (every_soul and each.is_idle), err=as_json)
    if as_json:
        souls = {"souls": [report.as_dict() for report in reports]} if every_soul else {}
        print_json(whole.as_dict() | souls | {"tending": [each.as_dict() for each in tended]})
    elif not whole.dry_run:
        for report in (report for report in reports if report.verdicts):
            show_waiting(Soul(context.workspace, report.soul), context.project)
    return whole.exit_code or (3 if any(each.exit_code for each in tended) else 0)


def _write_requests(context: Context, file: str, lines: list[str], notes: int, to_read: Iterable[str]) -> int:
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    written = 0
    with click.open_file(file, "w", encoding="utf-8", errors="replace", atomic=file != "-") as target:
        for line in chain(lines, to_read):
            target.write(f"{line}\n")
            written += 1
        target.flush()
    if file == "-":
        return 0
    pieces = written - len(lines)
    read = f" and {count(pieces, 'piece')} of transcript" if pieces else ""
    facts = {"requests": written, "pieces": pieces, "file": file}
    context.answer(
        Report(context.soul.name, "none", pending=notes).as_dict() | facts,
        f"Wrote {count(written, 'request')} with {count(notes, 'note')}{read} to {file}.",
        aimed("Put each answer on a line of a file, then run: soul harvest --verdicts FILE"),
    )
    return 0


@command("schedule")
@click.option(
    "--kind",
    type=click.Choice([each.value for each in Scheduler]),
    help="Default: launchd on macOS, systemd where it runs, else cron.",
)
@click.option("--every", default="1h", metavar="INTERVAL", help="Such as 30m, 1h (the default) or 1d.")
@click.option("--judge", metavar="JUDGE", help="Default: the judge that a harvest would use now.")
@click.option("--env-file", metavar="FILE", help="NAME=value lines with the judge's key. Default: ~/.config/soul/env.")
@number_option("--max-tokens", help="The token cap of each harvest; 0 is none.")
@click.option("--tend", is_flag=True, help="Tend each soul after its harvest.")
def schedule(
    context: Context,
    kind: str | None,
    every: str,
    judge: str | None,
    env_file: str | None,
    max_tokens: int | None,
    tend: bool,
) -> None:
    """Print a cron line, systemd timer or launchd job that runs `soul harvest --all`. It installs nothing."""
    job, written = plan_schedule(
        context, Scheduler(kind) if kind else None, every, judge, env_file, max_tokens, tend=tend
    )
    if context.as_json:
        facts = {"kind": job.kind, "minutes": job.minutes, "judge": job.judge, "command": job.command}
        files = [{"path": path, "text": text} for path, text in written.files.items()]
        how = {"line": written.line or None, "files": files, "install": written.install, "remove": written.remove}
        print_json({**facts, "needs": job.needs, "env_file": str(job.env_file), **how})
        return
    is_xml = job.kind is Scheduler.LAUNCHD
    say(written.line, end="\n" if written.line else "")
    for number, (path, text) in enumerate(written.files.items()):
        say(text if is_xml else "\n" * number + f"# {path}\n{text}", end="")
    heading = f"Harvests{' and tends' * tend} every {every.strip()}, judged by {job.judge}. To install it:"
    numbered = [f"  {number}. {step}" for number, step in enumerate(written.install, start=1)]
    # As comments, or beside the XML, so that the output can be saved as it is.
    for line in ("", heading, *numbered, f"To remove it: {written.remove}"):
        say(line if is_xml or not line else f"# {line}", err=is_xml)
