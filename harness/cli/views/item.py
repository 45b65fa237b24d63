"""Showing a commit, a proposal or a note for review: the note beside its rewrite, the reason and the evidence."""

import textwrap
import unicodedata
from collections.abc import Iterable
from datetime import datetime
from itertools import zip_longest

from harness.base.text import fold, printable
from harness.cli.output import Styled, say, show_diff, style, width
from harness.judges.actions import Action
from harness.review.inbox import Item, ItemType
from harness.soul.history import ReviewStatus

STATUS_COLOURS: dict[str, str] = {
    ReviewStatus.WAITING: "blue",
    ReviewStatus.UNREVIEWED: "yellow",
    ReviewStatus.REVERTED: "red",
    ReviewStatus.ACCEPTED: "green",
}
TYPE_COLOURS = {
    ItemType.PROPOSAL: "blue",
    ItemType.COMMIT: "green",
    ItemType.DOUBTFUL: "magenta",
    ItemType.HELD: "yellow",
}

_ORIGINS = {
    "agent": "an agent's own note",
    "cli": "captured on the command line",
    "file": "read from a file",
    "hand": "a file put in the notes folder",
    "feedback": "feedback on an entry",
    "reflector": "reflection on a chat",
    "transcript": "found in a transcript",
}

_FLAG_LABELS = {
    ItemType.HELD: "Mind",
    ItemType.PROPOSAL: "Waits",
    ItemType.COMMIT: "Since",
    ItemType.DOUBTFUL: "Doubted",
}
_BRIEF_LINES = 10
_MARGIN = 10
_WIDEST = 140
_SIDE_BY_SIDE_FROM = 90


def show_item(item: Item, *, brief: bool = False) -> None:
    """`brief` bounds each part and leaves bookkeeping out of the diff, so that an item fits on a screen."""
    most_lines = _BRIEF_LINES if brief else None
    say(style(item.title, bold=True))
    show_field(_FLAG_LABELS[item.type], item.flag, "yellow")
    show_field("Matters", item.why, "cyan")
    say()
    if item.tend:
        _show_tending(item)
    else:
        rewrite = "The soul says" if item.type == ItemType.DOUBTFUL else "The rewrite"
        _show_columns({"The note": "\n\n".join(item.notes), rewrite: item.claim}, most_lines)
        _show_former(item, most_lines)
    show_field("Reason", item.reason, most_lines=most_lines)
    for piece in item.evidence:
        show_field("Evidence", piece, most_lines=most_lines)
    if item.note_ids and not item.evidence and item.commit:
        show_field("Evidence", "none but the note")
    show_field("From", source_of(item.instances, item.origin))
    show_field("Judge", item.judge)
    show_field("Entry", item.path)
    # Never cut: whoever accepts has been shown every word that takes effect.
    if diff := item.wording_diff if brief else item.diff:
        say()
        show_diff(diff)


def _show_former(item: Item, most_lines: int | None = None) -> None:
    for claim in [each.claim for each in item.goes] or [item.before]:
        if claim != item.claim:
            show_field("Retires" if item.outcome == Action.RETIRE else "Replaces", claim, "red", most_lines)


def _show_tending(item: Item) -> None:
    """Never cut, since the question is whether anything would be lost."""
    kept = "Stays as it is" if item.before == item.claim else "Is reworded"
    now = [f"{kept}: {item.path}\n{item.before}"] if item.before and item.claim else []
    verb = "Moves from" if item.tend == "move" else "Goes"
    now += [f"{verb}: {each.path}\n{each.claim}" for each in item.goes]
    afterwards = f"{item.path}\n{item.claim}" if item.claim else "Nothing takes its place."
    is_unchanged = not item.goes and item.before == item.claim
    _show_columns(
        {"The entry": item.claim} if is_unchanged else {"Before": "\n\n".join(now), "Afterwards": afterwards}, None
    )


def show_member(item: Item, apart: str) -> None:
    """One of a group, with every word that accepting it would put in force. `apart` is why it needs its own yes."""
    say()
    say(style(f"{type_of(item)} {item.id}", TYPE_COLOURS[item.type]), style(item.title, bold=True))
    wording = item.claim or ("" if item.commit else "\n\n".join(item.notes))
    show_field("Says", "" if fold(wording) == fold(item.statement) else wording, "green")
    _show_former(item)
    show_field("Since", item.flag if item.type == ItemType.COMMIT else "", "yellow")
    show_field("Apart", apart, "yellow")


def show_field(label: str, text: str, colour: str | None = None, most_lines: int | None = None) -> None:
    lines = _cut(_wrapped(text, min(width(), _WIDEST) - _MARGIN - 1), most_lines) if text else []
    for number, line in enumerate(lines):
        say(style(("" if number else label).ljust(_MARGIN - 1), dim=True), style(line, colour))


def show_later(later: Iterable[str]) -> None:
    for line in later:
        say(style(f"  a later change to the same entry: {line}", dim=True))


def show_overruled(rejection: str | None) -> None:
    if rejection:
        say(style(f"  It had been rejected, in {rejection[:8]}. This overrules that.", "yellow"))


def source_of(instances: list[str], origin: str) -> str:
    return ", ".join(instances) + (origin and f" ({_ORIGINS.get(origin, origin)})")


def type_of(item: Item) -> str:
    if item.type != ItemType.HELD:
        return "tending" if item.tend and item.type == ItemType.PROPOSAL else item.type
    names: dict[str, str] = {Action.HOLD: "held note", Action.DROP: "dropped note"}
    return names.get(item.outcome, "note")


def local_time(stamp: str) -> str:
    return f"{datetime.fromisoformat(stamp).astimezone():%Y-%m-%d %H:%M}"


def _show_columns(columns: dict[str, str], most_lines: int | None) -> None:
    columns = {heading: text for heading, text in columns.items() if text}
    room = min(width(), _WIDEST) - 1
    if len(columns) == 2 and room >= _SIDE_BY_SIDE_FROM:
        half = (room - 3) // 2
        left, right = ([heading, *_cut(_wrapped(text, half), most_lines)] for heading, text in columns.items())
        for number, (note, rewrite) in enumerate(zip_longest(left, right, fillvalue="")):
            padded = style(note + " " * (half - _cells(note)), dim=not number)
            say(padded, style("│", dim=True), style(rewrite, "green" if number else None, dim=not number))
        say()
        return
    for heading, text in columns.items():
        say(style(heading, dim=True))
        for line in _cut(_wrapped(text, room - 2), most_lines):
            say(Styled(" "), style(line, None if heading in ("The note", "Before") else "green"))
        say()


def _wrapped(text: str, room: int) -> list[str]:
    lines = []
    for line in printable(text).split("\n"):
        # Chinese and Japanese take two cells a character.
        fitting = room if _cells(line) == len(line) else room // 2
        lines += textwrap.wrap(line, fitting, break_on_hyphens=False) or [""]
    return lines


def _cells(text: str) -> int:
    return len(text) + sum(unicodedata.east_asian_width(character) in "WF" for character in text)


def _cut(lines: list[str], most: int | None) -> list[str]:
    if most is None or len(lines) <= most + 1:
        return lines
    return [*lines[:most], f"… {len(lines) - most:,} more lines"]
