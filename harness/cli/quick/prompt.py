"""`soul prompt` without click. Anything unusual on the command line is left to the full command."""

import json
from typing import TYPE_CHECKING

from harness.base.errors import SoulError
from harness.base.text import printable
from harness.cli.failures import report_failure
from harness.cli.quick.arguments import parse
from harness.cli.quick.place import find_place, has_lookout
from harness.cli.quick.plain import show

if TYPE_CHECKING:
    from harness.agent.system_prompt import Prompt


def try_prompt(arguments: list[str]) -> int | None:
    """The exit code, or None where the full command has to answer."""
    if not (parsed := parse(arguments, "prompt", ("--budget",), ("--lexical",))):
        return None
    words, options = parsed
    if not (place := find_place(options)):
        return None
    task, lexical = " ".join(words) or (place.instance.task if place.instance else ""), "--lexical" in options
    try:
        if task and not lexical:
            has_lookout(place)
        from harness.cli.views.indexing import catch_up, show_indexing
        from harness.operations.knowledge import prompt
        from harness.soul.soul import Soul

        soul = Soul(place.workspace, place.soul_name)
        settings = soul.settings({"recall_budget": options.get("--budget")})
        if not lexical:
            catch_up(soul)
        project = place.project.with_root()
        built = prompt(soul, project, task, settings, place.instance, lexical=lexical, progress=show_indexing)
        show_prompt(built, as_json="--json" in options)
    except (SoulError, OSError, KeyboardInterrupt) as error:
        return report_failure(error, "--json" in options)
    return 0


def show_prompt(built: "Prompt", *, as_json: bool) -> None:
    facts: dict[str, object] = {"prompt": built.text, "recalled": built.recalled, "explanation": built.explanation}
    facts |= {"unindexed": built.knowledge.unread} if built.knowledge.unread else {}
    show(json.dumps(facts, indent=2, default=str) if as_json else printable(built.text))
