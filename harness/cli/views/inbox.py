"""Listing the inbox. A long one is summed up in a screen or two."""

import shlex
import sys
from collections import Counter
from collections.abc import Sequence

from harness.base.text import count, one_line
from harness.cli.aiming import aimed
from harness.cli.output import say, style, table
from harness.cli.views.item import TYPE_COLOURS, show_member, type_of
from harness.instance.receipts import LAPSE_DAYS
from harness.review.inbox import Item, is_alarming, set_apart, subjects_of

_LONGEST_WHOLE = 30
_MOST_SUBJECTS, _MOST_ALONE = 15, 10
_HOW = "`soul show ID` shows one; `soul accept ID...` and `soul reject ID... --reason R` decide."


def show_inbox(items: Sequence[Item], *, is_whole: bool) -> None:
    if is_whole or len(items) <= _LONGEST_WHOLE:
        _rows(items, is_whole=True)
        say(style(f"{count(len(items), 'item')}. {aimed(_HOW)}", dim=True))
        return
    first, groups = [item for item in items if item.why], list(subjects_of(items).items())
    alone = [item for item in items if not item.subject and not item.why]
    say(f"{count(len(items), 'item')}: {_kinds(items)}.")
    if first:
        _heading("These matter most")
        _rows(first)
    if groups:
        _heading("By subject")
        rows = [(len(group), label, group[0].title) for label, group in groups[:_MOST_SUBJECTS]]
        table(rows, ("ITEMS", "SUBJECT", "THE FIRST"))
    if alone:
        _heading("Each by itself")
        _rows(alone[:_MOST_ALONE])
    say()
    rest = {"more subject": len(groups) - _MOST_SUBJECTS, "more single item": len(alone) - _MOST_ALONE}
    left_out = " and ".join(count(number, noun) for noun, number in rest.items() if number > 0)
    say((left_out and f"Not listed: {left_out}. ") + aimed("`soul review --all` lists every item."))
    if groups:
        say(style(aimed(f"`soul review --subject {shlex.quote(groups[0][0])}` goes through one subject."), dim=True))
    say(style(aimed(_HOW), dim=True))


def show_group(group: Sequence[Item]) -> dict[str, str]:
    """The items need their details. Returns, by id, why some have to be accepted by themselves."""
    apart = set_apart(group)
    _heading(f"{group[0].subject}: {_kinds(group)}")
    for item in group:
        show_member(item, apart.get(item.id, ""))
    return apart


def show_subject(group: Sequence[Item]) -> None:
    """With the commands that decide it."""
    apart = show_group(group)
    say()
    if together := [item.id for item in group if item.id not in apart]:
        say("To accept", "those not set apart:" if apart else "them:", aimed(shlex.join(["soul", "accept", *together])))
    say("To reject them all:", aimed(shlex.join(["soul", "reject", *(item.id for item in group)])), "--reason R")


def needs_choice(default: str) -> str:
    return f"needs your choice; by default {default} stands"


def show_left_to_choose(items: Sequence[Item], *, err: bool = False) -> None:
    """The settlings that accept-all leaves waiting."""
    for item in items:
        ways = [shlex.join(["soul", "accept", item.id, "--keep", path]) for path in item.choices]
        say(style("Left waiting, since it needs your choice:", "yellow"), item.id, item.title, err=err)
        for way in ways or [f"soul show {item.id}"]:
            say(style(f"  {aimed(way)}", dim=True), err=err)


def show_lapsed(number: int) -> None:
    if number:
        left = f"{count(number, 'held note')} left the inbox after {LAPSE_DAYS} days unconfirmed"
        say(style(aimed(f"{left}. `soul review --lapsed` shows what is kept."), dim=True))


def _heading(text: str) -> None:
    say()
    say(style(text, bold=True))


def _kinds(items: Sequence[Item]) -> str:
    kinds = Counter(map(type_of, items))
    return ", ".join(
        count(number, "doubtful entry", "doubtful entries") if kind == "doubtful" else count(number, kind)
        for kind, number in kinds.most_common()
    )


def _remark(item: Item) -> str:
    """Every tending waits for the same reason, so its row says how far it reaches."""
    if item.default_choice:
        return needs_choice(item.default_choice)
    if not item.tend or is_alarming(item):
        return item.flag
    return f"replaces {count(len(item.replaces), 'entry', 'entries')}" if item.replaces and item.tend != "move" else ""


def _rows(items: Sequence[Item], *, is_whole: bool = False) -> None:
    rows: list[tuple[object, ...]] = []
    for item in items:
        subject = f"[{item.subject}] " if is_whole and item.subject else ""
        kind = style(type_of(item), TYPE_COLOURS[item.type])
        what = subject + item.title + (_remark(item) and f" ({_remark(item)})")
        if item.why and is_whole and not sys.stdout.isatty():
            # A script expects one line for each item.
            rows.append((item.id, kind, style(one_line(f"{what} — {item.why}"))))
        else:
            rows += [(item.id, kind, what), *([("", "", style(item.why, "cyan"))] if item.why else [])]
    table(rows, ("ID", "TYPE", "WHAT"))
