"""recall and reindex."""

import sys

import click

from harness.base.errors import SoulError
from harness.base.text import count
from harness.cli.context import Context, command
from harness.cli.free_text import takes_free_text
from harness.cli.output import print_json, say
from harness.cli.quick.recall import report_hits
from harness.cli.views.indexing import catch_up, show_indexing
from harness.search.embedding import unavailable_reason
from harness.search.index import Index

_LONGEST_INPUT = 1 << 20


@takes_free_text
@command("recall")
@click.argument("words", metavar="QUERY", nargs=-1, required=True)
@click.option("-k", "--limit", "k", type=click.IntRange(min=1), default=5, metavar="N", help="Results to show.")
@click.option("--lexical", is_flag=True, help="Go by words alone, which is quicker.")
def recall(context: Context, words: tuple[str, ...], k: int, lexical: bool) -> None:
    """Search the soul's knowledge and skills. Any text is a valid QUERY; `-` reads it from stdin."""
    piped = words == ("-",)
    query = (sys.stdin.buffer.read(_LONGEST_INPUT).decode(errors="replace") if piped else " ".join(words)).strip()
    with Index(context.soul, show_indexing) as index:
        if not lexical:
            catch_up(index)
        hits = index.search(query, context.project, k, lexical=lexical)
    report_hits(query, hits, context.project, context.instance, as_json=context.as_json)


@command("reindex")
def reindex(context: Context) -> None:
    """Build the whole search index now, vectors included. Searches keep it up to date by themselves."""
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
