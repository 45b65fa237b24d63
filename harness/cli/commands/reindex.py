"""reindex."""

from harness.base.errors import SoulError
from harness.base.text import count
from harness.cli.context import Context, command
from harness.cli.indexing_progress import show_indexing
from harness.cli.output import print_json, say
from harness.search.embedding import unavailable_reason
from harness.search.index import Index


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
