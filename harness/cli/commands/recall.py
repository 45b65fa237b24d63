"""recall and reindex."""

import sys

import click

from harness.base import clock
from harness.base.errors import SoulError
from harness.base.text import count, one_line
from harness.cli.context import Context, command
from harness.cli.free_text import takes_free_text
from harness.cli.indexing_progress import catch_up, show_indexing
from harness.cli.output import print_json, say, style, width
from harness.search.index import Hit, Index
from harness.soul.anchors import doubts


@takes_free_text
@command("recall")
@click.argument("words", metavar="QUERY", nargs=-1, required=True)
@click.option("-k", "--limit", "k", type=click.IntRange(min=1), default=5, metavar="N", help="Results to show.")
@click.option("--lexical", is_flag=True, help="Go by words alone, which is quicker.")
def recall(context: Context, words: tuple[str, ...], k: int, lexical: bool) -> None:
    """Search the soul's knowledge and skills. Any text is a valid QUERY; `-` reads it from stdin."""
    query = sys.stdin.buffer.read(1 << 20).decode(errors="replace") if words == ("-",) else " ".join(words).strip()
    with Index(context.soul, show_indexing) as index:
        if not lexical:
            catch_up(index)
        hits = index.search(query, context.project, k, lexical=lexical)
        is_empty = not index.counts()
    if context.instance:
        from harness.instance.usage import record_served

        record_served(context.instance, [hit.path for hit in hits], "given")
    results = [(hit, doubts(hit.stub, context.project, clock.today())) for hit in hits]
    if context.as_json:
        print_json({"query": query, "results": [_as_dict(*result) for result in results]})
    elif not hits:
        say("This soul knows nothing yet. Start with: soul learn NOTES.md" if is_empty else "No entry matches.")
    else:
        _show(results)


@command("reindex")
def reindex(context: Context) -> None:
    """Build the whole search index now, vectors included. Searches keep it up to date by themselves."""
    from harness.search.embedding import unavailable_reason

    with Index(context.soul, show_indexing) as index:
        index.rebuild()
        if index.in_memory:
            raise SoulError(f"The index cannot be saved in {index.path.parent}.", "Check its permissions and space.")
        index.embed()
        entries, missing = sum(index.counts().values()), index.backlog()
    if context.as_json:
        print_json({"entries": entries, "vectors": entries - missing, "path": str(index.path)})
    else:
        how = f"by words alone, because {unavailable_reason()}" if missing else "by words and meaning"
        say(f"Indexed {count(entries, 'entry', 'entries')} {how}." if entries else "There is nothing to index yet.")


def _as_dict(hit: Hit, reasons: list[str]) -> dict[str, object]:
    facts = {"path": hit.path, "title": hit.title, "description": hit.description, "kind": hit.kind}
    return facts | {"score": round(hit.score, 4), "relevant": hit.relevant, "stale": bool(reasons), "doubts": reasons}


def _show(results: list[tuple[Hit, list[str]]]) -> None:
    for position, (hit, reasons) in enumerate(results):
        say(*(["\n"] if position else []), end="")
        say(style(hit.title, bold=hit.relevant), style(f"{hit.score:.2f}{'' if hit.relevant else ', weak'}", dim=True))
        if reasons:
            say(" ", style(f"doubtful: {'; '.join(reasons)}", "yellow"))
        if hit.description.rstrip(".") != hit.title:
            say(" ", one_line(hit.description, 2 * width()))
        say(" ", style(hit.path, dim=True))
