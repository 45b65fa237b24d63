"""status and repeats."""

from typing import Any

import click

from harness.base.text import count
from harness.cli.aiming import aimed
from harness.cli.context import Context, command
from harness.cli.output import print_json, say, style, table
from harness.instance.repeats import find_repeats
from harness.operations import status as operations

_LISTED = 3
_MOST_REPEATS = 20


@command("status")
def status(context: Context) -> None:
    """Show the soul's size, what waits, the last harvest, your uncommitted edits, and which entries get used."""
    facts = operations.status(context.soul, context.project)
    if context.as_json:
        print_json(facts)
        return
    say(style(facts["soul"], bold=True), style(facts["path"], dim=True))
    sections = ", ".join(f"{number:,} in {name or 'knowledge'}" for name, number in facts["sections"].items())
    statuses = ", ".join(f"{number:,} {name}" for name, number in facts["instances"].items())
    waiting = ", ".join(f"{facts[key]:,} {key}" for key in ("proposed", "unreviewed", "doubtful", "held"))
    most_used = [f"{each['title']} ({count(each['uses'], 'use')})" for each in facts["most_used"][:_LISTED]]
    lapsed = aimed(f", {facts['lapsed']:,} lapsed (soul review --lapsed)") if facts["lapsed"] else ""
    rows = [
        ("Entries", sections or "none yet"),
        *_labelled("Links", [each["line"] for each in facts["links"]], 10),
        ("Instances", statuses or "none yet"),
        ("Notes", f"{facts['pending']:,} pending, {facts['held']:,} held{lapsed}"),
        (f"Review ({facts['review']})", f"{facts['waiting']:,} waiting: {waiting}"),
        ("Judge", facts["judge"]),
        *_labelled("Last harvest", _harvest_lines(facts["last_harvest"])),
        ("Repeats", facts["repeats"]["headline"]),
        *_labelled("A hook failed", [facts["hook_failure"]] if facts["hook_failure"] else []),
        *_labelled("Your edits", [f"{path} (not committed)" for path in facts["uncommitted"]], 10),
        *_labelled("Most used", most_used),
        *_labelled("Never used", [each["title"] for each in facts["never_used"]], total=facts["never_used_count"]),
        *_labelled("Disputed", [f"{each['title']}: {each['objections'][-1]}" for each in facts["disputed"]]),
    ]
    table([(style(label, dim=True), text) for label, text in rows])
    if facts["pending"] or facts["waiting"]:
        say(aimed("\nNext: soul harvest" if facts["pending"] else "\nNext: soul review"))


def _harvest_lines(last: dict[str, Any] | None) -> list[str]:
    if not last:
        return ["none yet"]
    ending = {0: "", 1: ", and FAILED"}.get(last.get("exit_code", 0), ", and was left unfinished")
    when = str(last.get("at"))[:16].replace("T", " ")
    verdicts = count(last.get("verdicts", 0), "verdict")
    return [f"{when} with {last.get('judge')}: {verdicts}{ending}", *last.get("errors", [])]


def _labelled(label: str, lines: list[str], most: int = _LISTED, total: int = 0) -> list[tuple[str, str]]:
    rest = max(total, len(lines)) - most
    shown = [*lines[:most], *([f"and {rest:,} more"] if rest > 0 else [])]
    return [("" if position else label, line) for position, line in enumerate(shown)]


@command("repeats")
@click.option("--all", "everything", is_flag=True, help=f"List them all, not only the {_MOST_REPEATS} most frequent.")
def repeats(context: Context, everything: bool) -> None:
    """Show the failures that came back in later instances.

    For each: in how many instances, and in how many of those a lesson existed, was shown, and was followed by success.
    """
    found = find_repeats(context.soul)
    if context.as_json:
        print_json(found.as_dict())
        return
    say(found.headline, end="\n\n" if found.failures else "\n")
    listed = found.failures if everything else found.failures[:_MOST_REPEATS]
    rows: list[tuple[object, ...]] = []
    for each in listed:
        lesson = f"unconfirmed: note {each.lesson}" if each.unconfirmed else each.lesson or "no lesson yet"
        rows += [(*each.counts.values(), each.what), ("", "", "", "", style(f"  {lesson}", dim=True))]
    table(rows, ("AGAIN", "LESSON", "SHOWN", "SUCCESS", "FAILURE"))
    if rest := len(found.failures) - len(listed):
        say(f"And {rest:,} more. --all lists them.")
    if found.unsearched:
        say(aimed(f"Not counted yet: {count(found.unsearched, 'transcript')}, which `soul harvest` searches."))
