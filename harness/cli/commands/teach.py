"""teach."""

import shlex
import sys
from collections.abc import Callable, Sequence

import click

from harness.base.text import one_line
from harness.cli.aiming import aimed
from harness.cli.commands.shaping import edit_command
from harness.cli.context import Context, command
from harness.cli.keyboard import Keyboard
from harness.cli.options import takes_free_text
from harness.cli.output import print_json, say, style
from harness.formats.entry import Scope, reach_of
from harness.operations import shaping as operations
from harness.operations.shaping import Rival, Taught


@takes_free_text
@command("teach")
@click.argument("observation")
@click.argument("lesson")
@click.option("--global", "everywhere", is_flag=True, help="For every project, not only this one.")
@click.option("--replace", "names", multiple=True, metavar="PATH", help="Retire this entry, and take its place.")
def teach(context: Context, observation: str, lesson: str, everywhere: bool, names: tuple[str, ...]) -> None:
    """Commit LESSON in your own words, with OBSERVATION as its reason. No harvest changes it without asking you.

    Where it seems to contradict an entry, you are told, and at a terminal asked whether to replace that.
    """
    soul = context.soul
    words = operations.screened(observation, lesson)
    rivals = operations.contradicted(soul, lesson, context.project, related=True)
    replaces: dict[str, str | None] = dict.fromkeys(names)
    if rivals and not names and not context.as_json and sys.stdin.isatty() and sys.stdout.isatty():
        with Keyboard() as keyboard:
            chosen = ask_to_replace(rivals, keyboard.line)
        if chosen is None:
            raise click.Abort
        replaces, rivals = chosen, [rival for rival in rivals if not (rival.is_whole and rival.is_likely)]
    taught = operations.teach(soul, observation, lesson, None if everywhere else context.project, replaces)
    again = ["soul", "teach", *words, *["--global"] * everywhere, *context.selecting]
    standing = {
        rival: shlex.join([*again, "--replace", rival.path]) if rival.is_whole else edit_command(context, rival.path)
        for rival in rivals
        if rival.path not in (taught.path, *taught.replaced, *taught.linked)
    }
    if context.as_json:
        found: dict[str, list[object]] = {"contradicts": [], "related": []}
        for rival, line in standing.items():
            said = {"path": rival.path, "title": rival.title, "claim": rival.claim, "command": line}
            found["contradicts" if rival.is_likely else "related"].append(said)
        facts = {"path": taught.path, "commit": taught.commit, "new": taught.is_new}
        print_json({**facts, "replaced": taught.replaced, "linked": taught.linked, **found})
        return
    show_taught(taught)
    for rival, line in standing.items():
        say(style(_clash(rival), "yellow" if rival.is_likely else None))
        say(f"Both are in force. To {'replace' if rival.is_whole else 'correct'} that one: {line}")


def ask_to_replace(rivals: Sequence[Rival], ask: Callable[[str], str | None]) -> dict[str, str | None] | None:
    """Those to replace, with the versions that were shown. None where the person backs out."""
    chosen: dict[str, str | None] = {}
    for rival in (each for each in rivals if each.is_whole and each.is_likely):
        say(_clash(rival))
        wider = "" if rival.scope == Scope.PROJECT else f", and take over its scope, {rival.scope}"
        if (answer := ask(f"Replace it{wider}? [y/N]")) is None:
            return None
        if answer.strip().lower() in ("y", "yes"):
            chosen[rival.path] = rival.version
    return chosen


def show_taught(taught: Taught) -> None:
    if taught.is_new:
        say(f"Learned for {reach_of(taught.owner)}: {taught.path} ({taught.commit[:8]}).")
    else:
        say(f"The soul knows that already: {taught.path}.")
    for notice in taught.copy_notices:
        say(style(notice, "yellow"))
    if taught.replaced:
        say(
            f"It replaces {', '.join(taught.replaced)}.",
            style(aimed(f"(undo: soul revert {taught.commit[:8]})"), dim=True),
        )


def _clash(rival: Rival) -> str:
    how = "seems to contradict" if rival.is_likely else "is close to"
    return f"It {how} {rival.path}:\n  {one_line(rival.claim, 400)}"
