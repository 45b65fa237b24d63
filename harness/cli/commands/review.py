"""review."""

import sys

import click

from harness.base.errors import NotFoundError, UsageError
from harness.base.project import Project
from harness.cli.context import Context, command
from harness.cli.output import print_json, say, style
from harness.cli.views.inbox import show_inbox, show_lapsed, show_subject
from harness.instance.receipts import LAPSE_DAYS
from harness.operations import reports
from harness.operations.reports import Versions
from harness.review.inbox import Item, count_lapsed, lapsed_notes, set_apart, subjects_of
from harness.soul.soul import Soul


@command("review")
@click.option("--list", "as_list", is_flag=True, help="List what waits, and decide nothing.")
@click.option("--all", "everything", is_flag=True, help="List every item, however many wait.")
@click.option("--subject", metavar="WORDS", help="Only the subjects whose label has these words.")
@click.option("--lapsed", is_flag=True, help=f"Only the held notes that left the inbox after {LAPSE_DAYS} days.")
@click.option("--dropped", is_flag=True, help="Also the notes that the judge dropped, newest first, and the lapsed.")
@click.option("--web", is_flag=True, help="Review in a browser.")
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", help="With --web: the port, if not any free one.")
@click.option("--no-open", is_flag=True, help="With --web: only print the address.")
def review(
    context: Context,
    as_list: bool,
    everything: bool,
    subject: str | None,
    lapsed: bool,
    dropped: bool,
    web: bool,
    port: int | None,
    no_open: bool,
) -> None:
    """Walk through what no person has seen yet: proposals, new commits, doubtful entries and held notes.

    The few that matter most come first, then the rest by subject. One key accepts, edits, rejects or skips an item, or
    shows its whole subject. Without a terminal it lists them, for `soul accept` and `soul reject`.
    """
    given = {"--list": as_list, "--all": everything, "--subject": subject is not None, "--lapsed": lapsed}
    if web and (other := next((name for name, is_given in given.items() if is_given), "")):
        raise UsageError(f"{other} and --web do not go together.", "Give one of them.")
    if lapsed and (dropped or subject is not None):
        raise UsageError("--lapsed does not go with --dropped or --subject.", "Give one of them.")
    if web:
        _serve(context, port or 0, open_browser=not no_open)
        return
    if port is not None or no_open:
        raise UsageError("--port and --no-open are for the browser.", "Add --web.")
    soul, instance = context.soul_and_instance_id()
    if lapsed:
        items = [item for item in lapsed_notes(soul) if not instance or instance in item.instances]
    else:
        items = reports.review(soul, context.project, dropped=dropped, instance_id=instance)
    items = items if subject is None else _on_subject(items, subject)
    if context.as_json:
        print_json(_as_json(soul, items))
    elif lapsed and not items:
        say(f"No held note has left the inbox of {soul.name}.")
    elif subject is not None and (as_list or everything or not _has_terminal()):
        for group in subjects_of(Versions(soul).shown(items)).values():
            show_subject(group)
    else:
        is_whole = everything or dropped or lapsed
        go_through(soul, context.project, items, as_list=as_list or everything, is_whole=is_whole)
        if not (lapsed or dropped):
            show_lapsed(count_lapsed(soul))


def _on_subject(items: list[Item], words: str) -> list[Item]:
    """A whole label names one group, even where it is part of another's."""
    wanted = words.casefold().strip()
    labels = {label.casefold() for label in subjects_of(items)}
    fitting = {wanted} & labels or {label for label in labels if all(word in label for word in wanted.split())}
    if not fitting:
        raise NotFoundError(f"No subject in the inbox has the words {words!r}.", "`soul review --all` names them.")
    return [item for item in items if item.subject.casefold() in fitting]


def _as_json(soul: Soul, items: list[Item]) -> dict[str, object]:
    shown = Versions(soul).shown(items)
    subjects = [
        {"subject": label, "ids": [item.id for item in group], "apart": set_apart(group)}
        for label, group in subjects_of(shown).items()
    ]
    return {
        "soul": soul.name,
        "items": [item.as_dict() for item in shown],
        "subjects": subjects,
        "lapsed": count_lapsed(soul),
    }


def _has_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stdout.isatty())


def go_through(
    soul: Soul, project: Project, items: list[Item], *, as_list: bool = False, is_whole: bool = False
) -> None:
    if not items:
        say(f"Nothing waits for review in {soul.name}.")
    elif as_list or not _has_terminal():
        show_inbox(items, is_whole=is_whole)
    else:
        from harness.cli.review_walk import Walk

        Walk(soul, project, items).run()


def _serve(context: Context, port: int, *, open_browser: bool) -> None:
    from harness.web.server import serve

    def announce(url: str) -> None:
        context.answer({"url": url}, f"Reviewing {context.soul.name} at {url}")
        say(style("Press Ctrl-C to stop.", dim=True), err=True)

    serve(context.soul, context.project, port=port, open_browser=open_browser, announce=announce)
