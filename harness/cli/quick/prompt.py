"""`soul prompt` without click, and from a lookout where there is one. Anything unusual is left to the full command."""

import json
import os
from typing import Any

from harness.base.errors import SoulError
from harness.base.text import printable
from harness.cli.failures import report_failure
from harness.cli.quick.arguments import parse
from harness.cli.quick.place import Place, find_place
from harness.cli.quick.plain import show
from harness.search.lookout import Asked, Question, ambience


def try_prompt(arguments: list[str]) -> int | None:
    """The exit code, or None where the full command has to answer."""
    parsed = parse(arguments, "prompt", ("--budget",), ("--lexical",))
    if not parsed or not (place := find_place(parsed[1])):
        return None
    words, options = parsed
    try:
        task = " ".join(words) or (place.instance.task if place.instance else "")
        show_prompt(_prompt(place, task, options.get("--budget"), "--lexical" in options), as_json="--json" in options)
    except (SoulError, OSError, KeyboardInterrupt) as error:
        return report_failure(error, "--json" in options)
    return 0


def show_prompt(facts: dict[str, Any], *, as_json: bool) -> None:
    show(json.dumps(facts, indent=2, default=str) if as_json else printable(facts["prompt"]))


def _prompt(place: Place, task: str, budget: str | None, lexical: bool) -> dict[str, Any]:
    workspace, soul_name, instance, project = place
    if not lexical:
        details = {"budget": budget, "folder": os.getcwd(), "ambience": ambience()}
        question = Question(workspace, soul_name, Asked.PROMPT, task, project, **details)
        if answer := question.answer():
            facts, whole = answer
            if instance:
                from harness.instance.usage import record_shown

                record_shown(instance, facts["recalled"], whole)
            return dict(facts)
        if task and not question.was_declined:  # A lookout with other settings can still do the search.
            from harness.search.embedding import preload

            preload()
    from harness.cli.views.indexing import catch_up, show_indexing
    from harness.operations.knowledge import prompt
    from harness.soul.soul import Soul

    soul = Soul(workspace, soul_name)
    settings = soul.settings({"recall_budget": budget})
    if not lexical:
        catch_up(soul)
    built = prompt(soul, project.with_root(), task, settings, instance, lexical=lexical, progress=show_indexing)
    return built.as_dict()
