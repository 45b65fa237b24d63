"""remember, forget, memory, history, evolve and reset."""

import io
import sys
from collections.abc import Callable
from contextlib import nullcontext, redirect_stdout

import click

from harness.chat.memory_db import MemoryDb
from harness.cli.context import Context, command
from harness.cli.options import takes_free_text
from harness.cli.output import print_json, say, style
from harness.cli.views import personal
from harness.cli.views.question import can_ask


@takes_free_text
@command("remember")
@click.argument("words", nargs=-1, required=True, metavar="TEXT")
def remember(context: Context, words: tuple[str, ...]) -> None:
    """Add TEXT to memory.md, which is in every prompt, in every project.

    It is filed under Preferences, Notes or Decisions by its wording, or by a leading [Preference], [Note] or
    [Decision]. A TEXT of - is read from stdin.
    """
    text = sys.stdin.buffer.read().decode(errors="replace") if words == ("-",) else " ".join(words)
    _report(context, lambda: personal.remember(context.soul, text))


@takes_free_text
@command("forget")
@click.argument("words", nargs=-1, required=True, metavar="TEXT")
@click.option("--all", "everything", is_flag=True, help="Forget every match, without asking.")
def forget(context: Context, words: tuple[str, ...], everything: bool) -> None:
    """Remove the line of memory.md, or the learned entry, that holds TEXT. Where several do, it asks."""
    ask, text = _ask if can_ask() else None, " ".join(words)
    _report(
        context, lambda: personal.forget(context.soul, context.project, text, ask, everything=everything), may_ask=True
    )


@command("memory")
def memory(context: Context) -> None:
    """Show memory.md."""
    _report(context, lambda: personal.memory(context.soul, "soul remember"))


@command("history")
@click.argument("arguments", nargs=-1, metavar="[N] [WORDS]")
@click.option(
    "--search", default="", metavar="WORDS", help="The same as WORDS, for a search that starts with a number."
)
def history(context: Context, arguments: tuple[str, ...], search: str) -> None:
    """Show this project's last N messages (10, or with 0 all), from chats and runs. WORDS searches them."""
    database = MemoryDb(context.workspace)
    _report(context, lambda: personal.history(database, context.soul, context.project, arguments, search))


@command("evolve")
@click.option("-m", "--model", metavar="PROVIDER/ID", help="The model that writes the character.")
def evolve(context: Context, model: str | None) -> None:
    """Have a model rewrite the character from the global learnings, once enough have gathered."""
    from harness.agent.session import configured_model

    _report(context, lambda: personal.evolve(context.soul, lambda: configured_model(context.settings(model=model))))


@command("reset")
@click.argument("part", default="", metavar="character|memory|everything")
@click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
def reset(context: Context, part: str, yes: bool) -> None:
    """Go back to the soul's template, in one commit that `soul revert` undoes.

    \b
    character   the character, and the count of evolutions
    memory      memory.md
    everything  also the rest of soul.yaml but its settings, SOUL.md, and all entries and skills
    """
    _report(context, lambda: personal.reset(context.soul, part, _ask if can_ask() and not yes else None))


def _report(context: Context, action: Callable[[], personal.Facts], *, may_ask: bool = False) -> None:
    # Beside JSON, a person still has to see what they are asked about.
    beside_json = sys.stderr if may_ask else io.StringIO()
    with redirect_stdout(beside_json) if context.as_json else nullcontext():
        facts = action()
    if context.as_json:
        print_json(facts)
    MemoryDb(context.workspace).refresh()


def _ask(question: str) -> str:
    say(style(question, "yellow"), end="", err=True)
    return sys.stdin.readline()
