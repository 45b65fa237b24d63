"""Where the lines of a memory.md are indexed: apart from the entries, so that only `recall` can meet them."""

from contextlib import suppress
from pathlib import Path

from harness.base.errors import SoulError
from harness.base.files import inside, read_text
from harness.base.text import has_conflict_markers
from harness.base.workspace import Workspace
from harness.formats.memory_lines import PATH, items
from harness.search.database import database_path

KIND = "memory"
# After a soul's name, it names the member of a library that holds that soul's lines.
LINES = f":{PATH}"


def lines_path(workspace: Workspace, soul_name: str) -> Path:
    return database_path(workspace, soul_name).with_suffix(".memory.db")


def memory_of(root: Path) -> str:
    """Empty where it says nothing, or cannot be served. A prompt warns of that."""
    with suppress(OSError, SoulError):
        text = read_text(inside(root, PATH))
        return text if items(text) and not has_conflict_markers(text) else ""
    return ""
