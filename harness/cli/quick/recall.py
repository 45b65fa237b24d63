"""`soul recall` with the standard library alone: importing click and YAML costs more than the search.

Anything unusual, on the command line or in the index, is left to the full command.
"""

import json

from harness.base.embedding_choice import chosen
from harness.base.project import Project
from harness.base.text import one_line
from harness.cli.failures import report_failure
from harness.cli.quick.arguments import parse
from harness.cli.quick.place import find_place, has_lookout
from harness.cli.quick.plain import BOLD, DIM, YELLOW, paint, show
from harness.instance.instance import Use, record_served
from harness.search.memory_cache import KIND
from harness.search.quick import search_if_fresh
from harness.search.reader import Hit
from harness.search.repeats import once


def try_recall(arguments: list[str]) -> int | None:
    """The exit code, or None where the full command has to answer."""
    words, options = parse(arguments, "recall", ("--limit",), ("--lexical",)) or ([], {})
    limit = options.get("--limit", "5")
    if words in ([], ["-"]) or not (limit.isdecimal() and len(limit) < 9 and int(limit) > 0):
        return None
    if not (place := find_place(options)):
        return None
    query, lexical = " ".join(words).strip(), "--lexical" in options or not chosen().name
    try:
        if not (lexical or has_lookout(place)):
            return None
        hits = search_if_fresh(place.workspace, place.soul_name, query, place.project, int(limit), lexical=lexical)
        if hits is None:
            return None
        if place.instance:
            record_served(place.instance, [hit.path for hit in hits if hit.kind != KIND], Use.LISTED)
        show_hits(query, hits, place.project, as_json="--json" in options)
    except (OSError, KeyboardInterrupt) as error:
        return report_failure(error, as_json=False)
    return 0


def show_hits(query: str, hits: list[Hit], project: Project, *, as_json: bool, unread: int = 0) -> None:
    """`unread` is how many files the search did not cover."""
    if as_json:
        results = [_as_dict(hit, hit.doubts(project)) for hit in hits]
        show(json.dumps({"query": query, "results": results} | ({"unindexed": unread} if unread else {}), indent=2))
        return
    parts = [_as_text(hit, hit.doubts(project)) for hit in hits]
    parts += [f"{unread:,} entries are not indexed yet, and were not searched. Ask again soon."] if unread else []
    show("\n\n".join(parts) or "No entry matches. `soul status` shows what the soul holds.")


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
