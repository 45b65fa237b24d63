"""recall. A search by words on an index that is up to date never builds a Context, whose imports would double it."""

import sys
from typing import Any

import click

from harness.base import clock
from harness.base.project import Project
from harness.base.text import one_line
from harness.base.workspace import Workspace
from harness.cli.free_text import takes_free_text
from harness.cli.output import print_json, say, style, width
from harness.cli.shared_options import SHARED, shared_options
from harness.instance.instance import Instance
from harness.search.quick import search_if_fresh
from harness.search.reader import Hit
from harness.soul.anchors import doubts

_LONGEST_INPUT = 1 << 20


@takes_free_text
@click.command("recall")
@click.argument("words", metavar="QUERY", nargs=-1, required=True)
@click.option("-k", "--limit", "k", type=click.IntRange(min=1), default=5, metavar="N", help="Results to show.")
@click.option("--lexical", is_flag=True, help="Go by words alone, which is quicker.")
def recall(words: tuple[str, ...], k: int, lexical: bool, **given: Any) -> None:
    """Search the soul's knowledge and skills. Any text is a valid QUERY; `-` reads it from stdin."""
    before = click.get_current_context().find_root().params
    shared = {key: given[key] or before.get(key) for key in SHARED}
    piped = words == ("-",)
    query = (sys.stdin.buffer.read(_LONGEST_INPUT).decode(errors="replace") if piped else " ".join(words)).strip()
    hits, project, instance = (lexical and _quickly(shared, query, k)) or _in_full(shared, query, k, lexical)
    if instance:
        from harness.instance.uses import record_served

        record_served(instance, [hit.path for hit in hits], "given")
    results = [(hit, doubts(hit.stub, project, clock.today())) for hit in hits]
    if shared["as_json"]:
        print_json({"query": query, "results": [_as_dict(*result) for result in results]})
    else:
        _show(results)


recall.params += shared_options()

Found = tuple[list[Hit], Project, Instance | None]


def _quickly(shared: dict[str, Any], query: str, k: int) -> Found | None:
    workspace = Workspace.find(shared["home"])
    instance = Instance.current(workspace, shared["instance_name"])
    if instance and shared["soul_name"] not in (None, instance.soul):
        return None
    soul_name = instance.soul if instance else workspace.pick_soul(shared["soul_name"])
    own = instance.project if instance and not shared["project_folder"] else None
    project = own or Project.at(shared["project_folder"] or ".")
    hits = search_if_fresh(workspace, soul_name, query, project, k)
    return None if hits is None else (hits, project, instance)


def _in_full(shared: dict[str, Any], query: str, k: int, lexical: bool) -> Found:
    from harness.cli.context import Context
    from harness.cli.indexing_progress import catch_up, show_indexing
    from harness.search.index import Index

    context = Context(**shared)
    with Index(context.soul, show_indexing) as index:
        if not lexical:
            catch_up(index)
        return index.search(query, context.project, k, lexical=lexical), context.project, context.instance


def _as_dict(hit: Hit, reasons: list[str]) -> dict[str, object]:
    facts = {"path": hit.path, "title": hit.title, "description": hit.description, "kind": hit.kind}
    return facts | {"score": round(hit.score, 4), "relevant": hit.relevant, "stale": bool(reasons), "doubts": reasons}


def _show(results: list[tuple[Hit, list[str]]]) -> None:
    if not results:
        say("No entry matches. `soul status` shows what the soul holds.")
    for position, (hit, reasons) in enumerate(results):
        if position:
            say()
        say(
            style(hit.title, bold=hit.relevant), style(f"({hit.score:.2f}{'' if hit.relevant else ', weak'})", dim=True)
        )
        if reasons:
            say(" ", style(f"doubtful: {'; '.join(reasons)}", "yellow"))
        if hit.description.rstrip(".") != hit.title:
            say(" ", one_line(hit.description, 2 * width()))
        say(" ", style(hit.path, dim=True))
