"""recall, reindex, prompt and feedback."""

import sys
from typing import TYPE_CHECKING

import click

from harness.base.errors import UsageError
from harness.base.text import count
from harness.cli.aiming import aimed
from harness.cli.context import Context, command
from harness.cli.options import takes_free_text
from harness.cli.output import say, style, table
from harness.cli.quick.prompt import show_prompt
from harness.cli.quick.recall import recall_in
from harness.cli.views.indexing import catch_up, show_indexing
from harness.operations import knowledge
from harness.search.embedding import unavailable_reason
from harness.soul.links import split_name

if TYPE_CHECKING:
    from harness.agent.system_prompt import Prompt

_LONGEST_INPUT = 1 << 20


@takes_free_text
@command("recall")
@click.argument("words", metavar="QUERY", nargs=-1, required=True)
@click.option("-k", "--limit", "k", type=click.IntRange(min=1), default=5, metavar="N", help="Results to show.")
@click.option("--lexical", is_flag=True, help="Go by words alone, which is quicker.")
def recall(context: Context, words: tuple[str, ...], k: int, lexical: bool) -> None:
    """Search the soul's knowledge, skills and memory.md. Any text is a valid QUERY; `-` reads it from stdin."""
    piped = words == ("-",)
    query = (sys.stdin.buffer.read(_LONGEST_INPUT).decode(errors="replace") if piped else " ".join(words)).strip()
    recall_in(context.soul, context.project, context.instance, query, k, lexical, as_json=context.as_json)


@command("reindex")
def reindex(context: Context) -> None:
    """Build the whole search index now, vectors included. Searches keep it up to date by themselves."""
    facts = knowledge.reindex(context.soul, show_indexing)
    entries, missing = facts["entries"], facts["entries"] - facts["vectors"]
    how = f"by words alone, because {unavailable_reason()}" if missing else "by words and meaning"
    done = f"Indexed {count(entries, 'entry', 'entries')} {how}."
    context.answer(facts, done if entries else "There is nothing to index yet.")


@takes_free_text
@command("prompt")
@click.argument("words", metavar="[TASK]", nargs=-1)
@click.option("--explain", is_flag=True, help="Show what went in, what was left out, and why.")
@click.option("--budget", metavar="TOKENS", help="For recalled knowledge and skills, if not recall_budget.")
@click.option("--lexical", is_flag=True, help="Recall by words alone, which is quicker.")
def prompt(context: Context, words: tuple[str, ...], explain: bool, budget: str | None, lexical: bool) -> None:
    """Print the system prompt that a run would get for TASK, or for the current instance's task."""
    task = " ".join(words) or (context.instance.task if context.instance else "")
    settings = context.settings(recall_budget=budget)
    if not lexical:
        catch_up(context.soul)
    given_to = context.instance if context.as_json or not explain else None
    built = knowledge.prompt(
        context.soul, context.project, task, settings, given_to, lexical=lexical, progress=show_indexing
    )
    if explain and not context.as_json:
        _explain(built)
    else:
        show_prompt(built.as_dict(), as_json=context.as_json)


@takes_free_text
@command("feedback")
@click.argument("path")
@click.argument("words", metavar="[WHY]", nargs=-1)
@click.option("--helped/--wrong", default=None, help="Whether the entry helped, or was wrong.")
def feedback(context: Context, path: str, words: tuple[str, ...], helped: bool | None) -> None:
    """Say that the entry at PATH helped, or that it was wrong and WHY.

    "Wrong" becomes a note for the next harvest, which can correct or retire the entry.
    """
    if helped is None:
        raise UsageError("Say whether the entry helped.", f'Add --helped, or --wrong "WHY": soul feedback {path} ...')
    instance, path, note = knowledge.feedback(
        context.soul, context.project, path, helped, " ".join(words), context.instance
    )
    how = aimed(f"was wrong. `soul harvest` judges the note, {note}") if note else "helped"
    if note and (holder := split_name(path)[0]):
        how = f"was wrong. The note, {note}, goes to {holder}, and `soul harvest -s {holder}` judges it"
    facts = {"path": path, "helped": helped, "note": note, "instance": instance.id}
    context.answer(facts, f"Recorded that {path} {how}.")


def _explain(built: "Prompt") -> None:
    from harness.search.excerpts import Form

    remarks = {"knowledge": f"of a budget of {built.knowledge.budget:,}", "memory.md": "whole; it is never cut"}
    sizes = [*built.sizes.items(), ("total", sum(built.sizes.values()))]
    rows = [(part, f"{size:6,}", remarks.get(part, "") if size else "") for part, size in sizes]
    table(rows, ("PART", "TOKENS", ""))
    for heading, wanted in (("Went in", True), ("Left out", False)):
        choices = [choice for choice in built.knowledge.choices if (choice.form != Form.LEFT_OUT) == wanted]
        if choices or wanted:
            say(style(f"\n{heading}", bold=True) if choices else "\nNo entry went in: none bears on this task.")
        for choice in choices:
            size = [style(f"({choice.form}, {choice.tokens} tokens)", dim=True)] if wanted else []
            say(" ", choice.path, *size)
            score = f" (score {choice.score:.2f})" if choice.score else ""
            say("   ", style(choice.reason + score, dim=True))
            if choice.doubts:
                say("   ", style(f"doubtful: {'; '.join(choice.doubts)}", "yellow"))
