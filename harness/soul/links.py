"""Which other souls a soul reads, and what it calls their entries. The hooks come through here, so it opens no soul.

The list lies in the soul's `.git`, which no clone, sync, import, checkout or file tool writes. It goes with the soul's
folder, so another soul that later takes the name inherits nothing.
"""

import re
from pathlib import Path
from typing import NamedTuple

from harness.base.errors import NotFoundError, SoulError, UnreadableError
from harness.base.files import read_text_or
from harness.base.text import one_line
from harness.base.workspace import Workspace

# A soul's own paths start with `knowledge/` or `skills/`, so none can be taken for one of these.
_LINKED = re.compile(r"([^\W_][\w.-]*):(.*)", re.DOTALL)


class Route(NamedTuple):
    """The souls from the reader to a linked one, both included."""

    souls: tuple[str, ...]
    problem: SoulError | None = None

    @property
    def name(self) -> str:
        return self.souls[-1]

    @property
    def is_circle(self) -> bool:
        return not self.problem and self.name in self.souls[:-1]


def linked_name(soul_name: str, path: str) -> str:
    """`dev:knowledge/lessons/x.md`. With no soul it is the reader's own."""
    return f"{soul_name}:{path}" if soul_name else path


def split_name(name: str) -> tuple[str, str]:
    """The linked soul, which is empty for the reader's own, and the path in it."""
    found = _LINKED.fullmatch(name)
    return (found[1], found[2]) if found else ("", name)


def as_known_to(reader: str, name: str, used_by: str) -> str:
    """What the soul `reader` calls the entry that the soul `used_by` calls `name`."""
    holder, path = split_name(name)
    holder = holder or used_by
    return path if holder == reader else linked_name(holder, path)


def list_path(workspace: Workspace, soul_name: str) -> Path:
    return workspace.soul_path(soul_name) / ".git" / "soul-links"


def direct_links(workspace: Workspace, soul_name: str) -> list[str]:
    lines = read_text_or(list_path(workspace, soul_name)).split("\n")
    return list(dict.fromkeys(filter(None, map(str.strip, lines))))


def routes(workspace: Workspace, soul_name: str) -> list[Route]:
    """Nearest first, with links of links. A soul that two routes reach has the shorter."""
    found, seen = [Route((soul_name,))], {soul_name}
    for route in found:
        if route.problem or route.is_circle:
            continue
        try:
            names = direct_links(workspace, route.name)
        except UnreadableError as error:
            # Where `.git` is no folder, it holds no links.
            if list_path(workspace, route.name).parent.is_dir():
                found.append(Route((*route.souls, route.name), error))
            continue
        for name in names:
            if name in route.souls or name not in seen:
                problem = None if workspace.has_soul(name) else _missing(name, route.name)
                found.append(Route((*route.souls, name), problem))
                seen.add(name)
    return found[1:]


def reached(workspace: Workspace, soul_name: str) -> list[str]:
    return [route.name for route in routes(workspace, soul_name) if not (route.problem or route.is_circle)]


def readers_of(workspace: Workspace, soul_name: str) -> list[str]:
    return [name for name in workspace.soul_names() if soul_name in reached(workspace, name)]


def _missing(name: str, reader: str) -> SoulError:
    name = one_line(name, 80)
    return NotFoundError(
        f"The soul {reader} is linked to {name}, which is not in this workspace.",
        f"If it was renamed, link the new name. `soul unlink {name} -s {reader}` removes the link.",
    )
