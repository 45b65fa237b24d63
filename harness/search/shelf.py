"""Entries found and spelled from the index alone, with no parser, so that a hook can afford it in every turn.

The index may be behind the files, so an entry is handed out only while its file is the one that was indexed.
"""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from harness.base.bundled import load_prompt
from harness.base.errors import SoulError
from harness.base.files import read_text
from harness.base.project import Project
from harness.base.text import estimate_tokens, one_line, printable
from harness.base.workspace import Workspace
from harness.search.database import database_path
from harness.search.library import Library, as_it_stands
from harness.search.ranking import parse_query
from harness.search.reader import FEW_SPARE, Hit
from harness.search.repeats import once
from harness.soul import links

# In tokens. A longer entry comes as a summary, unless it is opened or is the best match.
SHORT_ENTRY = 350


class Shelf:
    def __init__(self, library: Library, workspace: Workspace, soul_name: str) -> None:
        self.workspace, self.soul_name = workspace, soul_name
        self._library = library
        # Set once a file has turned out to differ from the index.
        self.is_behind = False
        # The entries that `spelled` did not give whole.
        self.shortened: set[str] = set()

    def holds(self, terms: list[str]) -> bool:
        """Whether any entry has one of these terms: far cheaper than a search."""
        return self._library.holds(terms)

    def search(self, query: str, project: Project | None, k: int) -> list[Hit]:
        """By words."""
        return self._library.search(parse_query(query), project, k, FEW_SPARE)

    def at(self, paths: Iterable[str], project: Project | None) -> list[Hit]:
        """Those that are active and apply to the project."""
        return [
            hit
            for path in paths
            for hit in self._library.listed(project, "path = ?", os.fsencode(links.split_name(path)[1]))
            if hit.path == path
        ]

    def remedies(self, programs: Iterable[str], project: Project | None) -> list[Hit]:
        condition = "remedy != '' AND json_extract(remedy, '$.program') IN (SELECT value FROM json_each(?))"
        return self._library.listed(project, condition, json.dumps(list(programs)))

    def text(self, hit: Hit) -> str:
        """Empty where the file has changed or gone."""
        return (self._stored(hit) or ("", ""))[0]

    def spelled(self, hit: Hit, project: Project | None) -> str:
        """For a model: whole, or else shortened. Empty where the file has changed or gone."""
        if not (stored := self._stored(hit)):
            return ""
        facts = (self.workspace, hit.title, hit.kind, stored[1], hit.path, hit.doubts(project))
        whole, brief = spell(*facts, stored[0]), spell(*facts, hit.description, is_shortened=True)
        is_long = hit.kind == "skill" or estimate_tokens(whole) > SHORT_ENTRY
        if is_long and len(brief) < len(whole):
            self.shortened.add(hit.path)
            return brief
        return whole

    def wording(self, name: str, **values: object) -> str:
        return load_prompt(f"agents/recall/{name}.md", self.workspace.root, **values)

    def _stored(self, hit: Hit) -> tuple[str, str] | None:
        query = "SELECT content_hash, text, written FROM entries JOIN texts USING (id) WHERE path = ?"
        path, using = links.split_name(hit.path)[1], self._library.members[hit.soul]
        row = using(lambda reader: reader.database.sql.execute(query, (os.fsencode(path),)).fetchone())
        with suppress(OSError, SoulError):
            if row and text_hash(read_text(self.workspace.soul_path(hit.soul or self.soul_name) / path)) == row[0]:
                return row[1], row[2]
        self.is_behind = True
        return None


@contextmanager
def shelf_as_it_stands(workspace: Workspace, soul_name: str) -> Iterator[Shelf]:
    """Waits for no lock and mends nothing: a missing, busy or damaged index raises `sqlite3.DatabaseError`."""
    # A linked soul that cannot be opened has no index, and is not to silence the others.
    linked = (name for name in links.reached(workspace, soul_name) if database_path(workspace, name).exists())
    with ExitStack() as stack:
        readers = as_it_stands(stack, workspace, soul_name, linked)
        yield Shelf(Library({name: reader.use for name, reader in readers.items()}), workspace, soul_name)


def has_changed(workspace: Workspace, soul_name: str) -> bool:
    """Whether there was a commit, or a file came or went, since this was last asked. It looks at no file."""
    mark = database_path(workspace, soul_name).with_suffix(".looked")
    state = " ".join(_state(workspace.soul_path(name)) for name in (soul_name, *links.reached(workspace, soul_name)))
    with suppress(OSError):
        if mark.read_bytes() == state.encode():
            return False
    with suppress(OSError):
        mark.write_text(state)
    return True


def _state(root: Path) -> str:
    try:
        places = [root / ".git/refs/heads", root / "skills", root / "knowledge", *_folders_in(root / "knowledge")]
        return " ".join(str(place.stat().st_mtime_ns) for place in places if place.exists())
    except OSError:
        return "unreadable"


def _folders_in(folder: Path) -> list[Path]:
    return sorted(Path(item) for item in os.scandir(folder) if item.is_dir()) if folder.is_dir() else []


def spell(
    workspace: Workspace,
    title: str,
    kind: str,
    written: str,
    path: str,
    doubts: list[str],
    text: str,
    *,
    is_shortened: bool = False,
) -> str:
    dated = f" as of {written[:10]}" if written and kind == "state" else ""
    heading = f"### {path} ({kind}{dated}{', shortened' if is_shortened else ''})"
    # A whole text has its title already, where that adds to it.
    said = once(one_line(title, 200), one_line(text, 400)) if is_shortened else [text]
    lines = (heading, doubt_line(workspace, doubts), *said)
    return printable("\n".join(filter(None, lines)))


def doubt_line(workspace: Workspace, reasons: list[str]) -> str:
    return load_prompt("agents/recall/doubt.md", workspace.root, reasons="; ".join(reasons[:3])) if reasons else ""


def text_hash(text: str) -> str:
    return hashlib.sha1(text.encode(errors="replace"), usedforsecurity=False).hexdigest()[:20]
