"""`soul recall --lexical` with the standard library alone: importing click and YAML costs more than the search.

Anything unusual, on the command line or in the index, is left to the full command.
"""

import json
import os
import sys
from contextlib import suppress

from harness.base.errors import SoulError
from harness.base.project import Project
from harness.base.text import one_line, printable
from harness.base.workspace import Workspace
from harness.cli.failures import report_failure
from harness.cli.quick.arguments import parse
from harness.instance.instance import Instance, Use, record_served
from harness.search.library import search_if_fresh
from harness.search.memory_cache import KIND
from harness.search.reader import Hit
from harness.search.repeats import once

_BOLD, _DIM, _YELLOW = 1, 2, 33


def try_recall(arguments: list[str]) -> int | None:
    """The exit code, or None where the full command has to answer."""
    words, options = parse(arguments, "recall", ("--limit",), ("--lexical",)) or ([], {})
    if "--lexical" not in options or words in ([], ["-"]):
        return None
    limit = options.get("--limit", "5")
    if not (limit.isdecimal() and len(limit) < 9 and int(limit) > 0):
        return None
    query, hits = " ".join(words).strip(), None
    with suppress(SoulError, OSError):
        workspace = Workspace.find(options.get("--home"))
        instance = Instance.current(workspace, options.get("--instance"))
        soul = workspace.pick_soul(options.get("--soul") or (instance.soul if instance else None))
        own = instance.project if instance and "--project" not in options else None
        project = own or Project.at(options.get("--project", "."))
        if instance is None or instance.soul == soul:
            hits = search_if_fresh(workspace, soul, query, project, int(limit))
    if hits is None:
        return None
    if instance:
        record_served(instance, [hit.path for hit in hits if hit.kind != KIND], Use.LISTED)
    try:
        show_hits(query, hits, project, as_json="--json" in options)
    except (OSError, KeyboardInterrupt) as error:
        return report_failure(error, as_json=False)
    return 0


def show_hits(query: str, hits: list[Hit], project: Project, *, as_json: bool) -> None:
    if as_json:
        text = json.dumps({"query": query, "results": [_as_dict(hit, hit.doubts(project)) for hit in hits]}, indent=2)
    else:
        text = "\n\n".join(_as_text(hit, hit.doubts(project)) for hit in hits)
        text = text or "No entry matches. `soul status` shows what the soul holds."
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, errors="replace").decode(encoding), flush=True)


def _as_dict(hit: Hit, reasons: list[str]) -> dict[str, object]:
    facts = {"path": hit.path, "title": hit.title, "description": hit.description, "kind": hit.kind}
    facts |= {"linked_soul": hit.soul} if hit.soul else {}
    return facts | {"score": round(hit.score, 4), "relevant": hit.relevant, "stale": bool(reasons), "doubts": reasons}


def _as_text(hit: Hit, reasons: list[str]) -> str:
    score = f"({hit.score:.2f}{'' if hit.relevant else ', weak'})"
    first, *more = once(hit.title, one_line(hit.description, 300)) or [""]
    lines = [
        f"{_paint(first, _BOLD if hit.relevant else _DIM)} {_paint(score, _DIM)}",
        _paint(f"doubtful, possibly stale: {'; '.join(reasons)}", _YELLOW) if reasons else "",
        *more,
        _paint(hit.path, _DIM),
    ]
    return "\n  ".join(filter(None, lines))


def _paint(text: str, code: int) -> str:
    coloured = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    return f"\x1b[{code}m{printable(text)}\x1b[0m" if coloured else printable(text)
