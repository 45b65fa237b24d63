"""log, show and why."""

import re
from contextlib import suppress
from datetime import datetime, time, timedelta
from typing import Any

import click

from harness.base import clock
from harness.base.errors import NotFoundError, UsageError
from harness.base.text import count
from harness.cli.aiming import aimed
from harness.cli.context import Context, command
from harness.cli.options import number_option
from harness.cli.output import print_json, say, style, table
from harness.cli.views.item import STATUS_COLOURS, local_time, show_field, show_item, source_of, type_of
from harness.cli.views.transcript import show_instance
from harness.formats.entry import KINDS, is_entry_path
from harness.instance.cleaning import Cleaner
from harness.instance.instance import Instance
from harness.instance.usage import Usage
from harness.operations.reports import soul_summary
from harness.review import explanation
from harness.review.explanation import Belief, Change, EntryStatus, Fate
from harness.review.inbox import Item, ItemType, find_item, with_details
from harness.soul import history
from harness.soul.history import DECISIONS, Filter, ReviewStatus, read_log
from harness.soul.identity import outline
from harness.soul.links import reached, split_name
from harness.soul.soul import Soul, path_in

_AGO = re.compile(r"(\d{1,4}) ?(h|d|w)(?:ours?|ays?|eeks?)?(?: ago)?")
_HOURS = {"h": 1, "d": 24, "w": 7 * 24}
_MOST_LINES = 12
_STANDING = {
    EntryStatus.ACTIVE: "in use",
    EntryStatus.SUPERSEDED: "superseded, and no longer given to instances",
    EntryStatus.RETIRED: "retired, and no longer given to instances",
    EntryStatus.REMOVED: "not in the soul",
    EntryStatus.PROPOSED: "proposed, and not in the soul until a person accepts it",
}


@command("log")
@click.argument("path", default="")
@number_option("-n", "limit", default=30, help="How many: 30, or with 0 all.")
@number_option("--skip", default=0, help="Leave out the newest N.")
@click.option("--kind", type=click.Choice(KINDS), help="Only entries of this kind.")
@click.option("--section", default="", metavar="NAME", help="Only this folder of knowledge/, or skills.")
@click.option("--since", metavar="WHEN", help="A date, a time, today, yesterday, or an age such as 12h, 3d or 2w.")
@click.option("--until", metavar="WHEN", help="The same. A date includes that day.")
def log(
    context: Context,
    path: str,
    limit: int,
    skip: int,
    kind: str | None,
    section: str,
    since: str | None,
    until: str | None,
) -> None:
    """List the soul's commits, newest first: all of them, one entry's, or with -i ID one instance's."""
    soul, instance = context.soul_and_instance_id()
    start, end = _moment(since, time.min), _moment(until, time.max)
    wanted = Filter(path and path_in(soul, path), instance, kind or "", section, start, end)
    page = Cleaner(soul.workspace).clean(read_log(soul, wanted, skip=skip, limit=limit or None))
    if context.as_json:
        print_json({"soul": soul.name, "commits": [each.as_dict() for each in page.commits], "more": page.has_more})
        return
    rows = [
        (style(commit.short, "cyan"), local_time(commit.time), style(mark, STATUS_COLOURS.get(mark)), commit.subject)
        for commit, mark in page.commits
    ]
    table(rows)
    if not page.commits:
        say(f"No commit of {soul.name} fits.")
    elif page.has_more:
        say(style(f"There are older commits: add --skip {skip + limit}, or -n 0 for all.", dim=True), err=True)


@command("show")
@click.argument("name", metavar="[COMMIT|PATH|PROPOSAL|INSTANCE]", required=False)
@click.option("--full", is_flag=True, help="For an instance: whole outputs, and every argument of each call.")
def show(context: Context, name: str | None, full: bool) -> None:
    """Show a commit or proposal with its note and diff, a soul's file, or an instance's transcript. Alone, the soul."""
    if name and name in (instance.id for instance in Instance.all(context.workspace)):
        show_instance(Instance.open(context.workspace, name), as_json=context.as_json, in_full=full)
        return
    soul = context.soul
    if name is None:
        (print_json if context.as_json else _show_soul)(soul_summary(soul))
        return
    soul, name = _holder(soul, name)
    try:
        item = find_item(soul, name)
    except NotFoundError as error:
        # Only now by a part of its id, which may also be the start of a commit's.
        with suppress(NotFoundError):
            show_instance(Instance.open(context.workspace, name), as_json=context.as_json, in_full=full)
            return
        if "/" not in name and "." not in name:
            raise NotFoundError(error.message, f"{error.hint} `soul ls` lists the instances.".strip()) from None
        item = None
    if item is None or item.type == ItemType.DOUBTFUL:
        _show_file(soul, item.path if item else path_in(soul, name), context.as_json)
    else:
        _show_change(soul, with_details(soul, [item])[0], context.as_json)


def _holder(soul: Soul, name: str) -> tuple[Soul, str]:
    """A git revision may have a colon too."""
    return soul.holder(name) if split_name(name)[0] in reached(soul.workspace, soul.name) else (soul, name)


def _show_file(soul: Soul, path: str, as_json: bool) -> None:
    text = soul.read(path)
    if not as_json:
        say(text.rstrip("\n"))
    elif is_entry_path(path):
        entry = soul.entry(path)
        print_json({"path": path, "text": text, "title": entry.title, "fields": entry.fields, "body": entry.body})
    else:
        print_json({"path": path, "text": text})


def _show_change(soul: Soul, item: Item, as_json: bool) -> None:
    facts, status = item.as_dict(), item.outcome
    if item.commit:
        commit = Cleaner(soul.workspace).clean(history.commit(soul, item.commit), *item.instances)
        if item.type == ItemType.PROPOSAL:
            status = ReviewStatus.WAITING if soul.git.resolve(history.PROPOSALS + item.id) else "decided"
        else:
            status = history.Timeline(soul).status(commit)
        own = ("id", "type", "flag", "before", "claim", "diff", "goes", "tend", "choices")
        facts = commit.as_dict() | {key: facts[key] for key in own}
    if as_json:
        print_json(facts | {"status": status or None})
        return
    heading = f"{type_of(item)} {item.id}"
    mark = status if item.commit else ""
    say(style(heading, "cyan"), local_time(item.time), style(mark, STATUS_COLOURS.get(mark)))
    show_item(item)


def _moment(text: str | None, time_of_day: time) -> datetime | None:
    """`time_of_day` is what a bare date stands for."""
    if text is None:
        return None
    if ago := _AGO.fullmatch(text):
        return clock.now() - timedelta(hours=int(ago[1]) * _HOURS[ago[2]])
    days = {"today": clock.today(), "yesterday": clock.today() - timedelta(days=1)}
    written = str(days.get(text, text))
    try:
        moment = datetime.fromisoformat(written)
        return (moment if len(written) > len("YYYY-MM-DD") else datetime.combine(moment, time_of_day)).astimezone()
    except (ValueError, OverflowError):
        raise UsageError(f"{text!r} is not a date.", "Write it as YYYY-MM-DD, or as an age such as 3d.") from None


def _show_soul(summary: dict[str, Any]) -> None:
    say(style(summary["name"], bold=True), style(f"(evolution #{summary['evolution']})", dim=True))
    if summary["role"]:
        say(summary["role"])
    sections = "\n".join(
        f"{name or 'knowledge'}: {count(number, 'entry', 'entries')}" for name, number in summary["sections"].items()
    )
    parts = {
        "Character": summary["character"],
        "Values": outline(summary["values"]),
        "Knowledge and skills": sections or aimed("Nothing yet. `soul run TASK` or `soul teach` starts it."),
        "Links": "\n".join(each["line"] for each in summary["links"]),
    }
    for heading, text in parts.items():
        if text:
            say()
            say(style(heading, bold=True))
            say("  " + text.replace("\n", "\n  "))
    say()
    say(style(summary["path"], dim=True))


@command("why")
@click.argument("name", metavar="PATH|NOTE")
def why(context: Context, name: str) -> None:
    """Say why the soul believes an entry, or why a note was or was not promoted."""
    answer = explanation.why(*_holder(context.soul, name), context.project)
    if context.as_json:
        print_json(answer.as_dict())
    elif isinstance(answer, Belief):
        _show_belief(answer)
    else:
        _show_fate(answer)


def _show_belief(belief: Belief) -> None:
    say(style(belief.title, bold=True))
    show_field("Claim", belief.claim, most_lines=_MOST_LINES)
    show_field("Entry", belief.path)
    edits = ", with edits that are not committed" if belief.has_uncommitted_edits else ""
    show_field("Status", _STANDING[belief.status] + edits)
    show_field("Doubted", "; ".join(belief.doubts), "yellow")
    if belief.status == EntryStatus.ACTIVE:
        show_field("Accepted", f"by {', '.join(belief.accepted_by)}" if belief.accepted_by else "by nobody yet")
        show_field("Used", _uses(belief.usage))
        for objection in belief.usage.objections:
            show_field("Disputed", objection, "yellow")
    if len(belief.chain) > 1:
        show_field("Chain", "\n→ ".join(belief.chain))
    for change in belief.changes:
        _explain_change(change, with_notes=True)


def _show_fate(fate: Fate) -> None:
    say(style(fate.answer, bold=True))
    show_field("Note", fate.text, most_lines=_MOST_LINES)
    show_field("Id", fate.note)
    show_field("From", fate.instance)
    for verdict in fate.verdicts:
        if not fate.changes or not verdict.get("path"):
            show_field("Verdict", f"{verdict.get('outcome')} (by {fate.judge}): {verdict.get('reason')}")
    for change in fate.changes:
        _explain_change(change, with_notes=False)
    say()
    say(aimed(fate.next_step))


def _explain_change(change: Change, *, with_notes: bool) -> None:
    commit, message = change.commit, change.commit.message
    mark = f"accepted by {change.accepted_by}" if change.status == ReviewStatus.ACCEPTED else change.status
    marks = [style(f"[{mark}]", STATUS_COLOURS.get(change.status))] if mark else []
    say()
    say(style(change.id, "cyan"), local_time(commit.time), style(commit.subject, bold=True), *marks)
    show_field("Waits", message.get("Waits"), "yellow")
    show_field("Wording", change.claim, "green", _MOST_LINES)
    for note in message.notes if with_notes else ():
        show_field("Note", note, most_lines=_MOST_LINES)
    for piece in message.evidence:
        show_field("Evidence", piece, most_lines=_MOST_LINES)
    show_field("Reason", message.reason)
    if with_notes:
        show_field("Note id", ", ".join(message.all("Note")))
        show_field("From", source_of(message.all("Instance"), message.get("Origin")))
    if commit.outcome in DECISIONS or not message.get("Judge"):
        show_field("By", commit.author)
    else:
        show_field("Judge", message.get("Judge"))


def _uses(usage: Usage) -> str:
    if not usage.uses and not usage.wrong:
        return "by no instance in this workspace"
    others = {"opened by": usage.opened, "helped": usage.helped, "called wrong by": usage.wrong}
    parts = (f"{label} {number:,}" for label, number in others.items() if number)
    return ", ".join([f"given to {count(usage.given, 'instance')}", *parts])
