"""`soul recall` with as few imports as will do: click and YAML cost more than the search.

Anything unusual on the command line is left to the full command.
"""

import json
from typing import TYPE_CHECKING

from harness.base.embedding_choice import chosen
from harness.base.errors import SoulError
from harness.base.project import Project
from harness.base.text import one_line
from harness.cli.aiming import aimed
from harness.cli.failures import report_failure
from harness.cli.quick.arguments import parse
from harness.cli.quick.place import find_place
from harness.cli.quick.plain import BOLD, DIM, YELLOW, paint, show
from harness.instance.instance import Instance, Use, record_served
from harness.search.memory_cache import KIND
from harness.search.reader import Hit
from harness.search.repeats import once

if TYPE_CHECKING:
    from harness.soul.soul import Soul


def try_recall(arguments: list[str]) -> int | None:
    """The exit code, or None where the full command has to answer."""
    words, options = parse(arguments, "recall", ("--limit",), ("--lexical",)) or ([], {})
    limit = options.get("--limit", "5")
    if words in ([], ["-"]) or not (limit.isdecimal() and len(limit) < 9 and int(limit) > 0):
        return None
    if not (place := find_place(options)):
        return None
    query, k, as_json = " ".join(words).strip(), int(limit), "--json" in options
    workspace, soul_name, instance, project = place
    try:
        if lexical := "--lexical" in options or not chosen().name:
            from harness.search.quick import search_if_fresh

            hits = search_if_fresh(workspace, soul_name, query, project, k)
        else:
            from harness.search.lookout import Asked, Question

            hits = Question(workspace, soul_name, Asked.RECALL, query, project, k=k).hits()
        if hits is None:
            if not lexical:
                from harness.search.embedding import preload

                preload()
            from harness.soul.soul import Soul

            recall_in(Soul(workspace, soul_name), project.with_root(), instance, query, k, lexical, as_json=as_json)
            return 0
        if instance:
            record_served(instance, [hit.path for hit in hits if hit.kind != KIND], Use.LISTED)
        show_hits(query, hits, project, as_json=as_json)
    except (SoulError, OSError, KeyboardInterrupt) as error:
        return report_failure(error, as_json)
    return 0


def recall_in(
    soul: "Soul", project: Project, instance: Instance | None, query: str, k: int, lexical: bool, *, as_json: bool
) -> None:
    """The whole way, which brings the index up to date."""
    from harness.cli.views.indexing import catch_up, show_indexing
    from harness.operations.knowledge import recall
    from harness.search.coverage import Coverage

    if not lexical:
        catch_up(soul)
    coverage = Coverage(show_indexing)
    hits = recall(soul, project, query, k, lexical=lexical, instance=instance, progress=coverage)
    show_hits(query, hits, project, as_json=as_json, unread=coverage.unread)


def show_hits(query: str, hits: list[Hit], project: Project, *, as_json: bool, unread: int = 0) -> None:
    """`unread` is how many files the search did not cover."""
    if as_json:
        results = [_as_dict(hit, hit.doubts(project)) for hit in hits]
        show(json.dumps({"query": query, "results": results} | ({"unindexed": unread} if unread else {}), indent=2))
        return
    parts = [_as_text(hit, hit.doubts(project)) for hit in hits]
    parts += [f"{unread:,} entries are not indexed yet, and were not searched. Ask again soon."] if unread else []
    show("\n\n".join(parts) or aimed("No entry matches. `soul status` shows what the soul holds."))


def _as_dict(hit: Hit, reasons: list[str]) -> dict[str, object]:
    facts = {"path": hit.path, "title": hit.title, "description": hit.description, "kind": hit.kind}
    facts |= {"linked_soul": hit.soul} if hit.soul else {}
    return facts | {"score": round(hit.score, 4), "relevant": hit.relevant, "stale": bool(reasons), "doubts": reasons}


def _as_text(hit: Hit, reasons: list[str]) -> str:
    score = f"({hit.score:.2f}{'' if hit.relevant else ', weak'})"
    first, *more = once(hit.title, one_line(hit.description, 300)) or [""]
    lines = [
        f"{paint(first, BOLD if hit.relevant else DIM)} {paint(score, DIM)}",
        paint(f"doubtful, possibly stale: {'; '.join(reasons)}", YELLOW) if reasons else "",
        *more,
        paint(hit.path, DIM),
    ]
    return "\n  ".join(filter(None, lines))
