"""review."""

import sys

import click

from harness.base.errors import UsageError
from harness.base.project import Project
from harness.base.text import count
from harness.cli.context import Context, command
from harness.cli.output import print_json, say, style, table
from harness.cli.views.item import TYPE_COLOURS, type_of
from harness.operations import reports
from harness.operations.reports import Versions
from harness.review.inbox import Item
from harness.soul.soul import Soul


@command("review")
@click.option("--list", "as_list", is_flag=True, help="List what waits, and decide nothing.")
@click.option("--dropped", is_flag=True, help="Also the notes that the judge dropped, newest first.")
@click.option("--web", is_flag=True, help="Review in a browser.")
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", help="With --web: the port, if not any free one.")
@click.option("--no-open", is_flag=True, help="With --web: only print the address.")
def review(context: Context, as_list: bool, dropped: bool, web: bool, port: int | None, no_open: bool) -> None:
    """Walk through what no person has seen yet, riskiest first: proposals, new commits, doubtful entries, held notes.

    One key accepts, edits, rejects or skips. Without a terminal it lists them, for `soul accept` and `soul reject`.
    """
    if web and as_list:
        raise UsageError("--list and --web do not go together.", "Give one of them.")
    if web:
        _serve(context, port or 0, open_browser=not no_open)
        return
    if port is not None or no_open:
        raise UsageError("--port and --no-open are for the browser.", "Add --web.")
    soul, instance = context.soul_and_instance_id()
    items = reports.review(soul, context.project, dropped=dropped, instance_id=instance)
    if context.as_json:
        print_json({"soul": soul.name, "items": [item.as_dict() for item in Versions(soul).shown(items)]})
    else:
        go_through(soul, context.project, items, as_list=as_list)


def go_through(soul: Soul, project: Project, items: list[Item], *, as_list: bool = False) -> None:
    if not items:
        say(f"Nothing waits for review in {soul.name}.")
    elif as_list or not (sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()):
        _list(items)
    else:
        from harness.cli.review_walk import Walk

        Walk(soul, project, items).run()


def _list(items: list[Item]) -> None:
    rows = [
        (item.id, style(type_of(item), TYPE_COLOURS[item.type]), item.title + (item.flag and f" ({item.flag})"))
        for item in items
    ]
    table(rows, ("ID", "TYPE", "WHAT"))
    hint = "`soul show ID` shows one; `soul accept ID...` and `soul reject ID... --reason R` decide."
    say(style(f"{count(len(items), 'item')}. {hint}", dim=True))


def _serve(context: Context, port: int, *, open_browser: bool) -> None:
    from harness.web.server import serve

    def announce(url: str) -> None:
        context.answer({"url": url}, f"Reviewing {context.soul.name} at {url}")
        say(style("Press Ctrl-C to stop.", dim=True), err=True)

    serve(context.soul, context.project, port=port, open_browser=open_browser, announce=announce)
