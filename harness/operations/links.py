"""Letting one soul read another. A link is this machine's own, like a remote, so it makes no commit."""

from collections.abc import Callable
from typing import Any, NamedTuple

from harness.base.errors import NotFoundError, SoulError, UsageError
from harness.base.files import write_atomic
from harness.base.locks import locked
from harness.base.text import count, one_line
from harness.search.index import Index
from harness.soul.links import Route, direct_links, list_path
from harness.soul.soul import Soul


class Link(NamedTuple):
    name: str
    # The linked souls on the way to it. Empty for a direct link.
    through: tuple[str, ...]
    # In force there, in every project.
    entries: int = 0
    # Why nothing is read by this link: a fault, which has a hint, or a circle, which needs none.
    problem: str = ""
    hint: str = ""

    @property
    def line(self) -> str:
        through = f" (through {', '.join(self.through)})" if self.through else ""
        return f"{self.name}{through}: {self.problem or count(self.entries, 'entry', 'entries')}"

    def as_dict(self) -> dict[str, Any]:
        return self._asdict() | {"through": list(self.through), "line": self.line}


def links(soul: Soul) -> list[Link]:
    """Nearest first, which is the order in which they win."""
    return [_describe(soul, route) for route in soul.routes()]


def link(soul: Soul, name: str) -> bool:
    """False where it was linked already."""
    if name == soul.name:
        raise UsageError(f"The soul {name} cannot be linked to itself.", f"Name the reader: soul link {name} -s READER")
    Soul(soul.workspace, name)  # Refuses one that is missing or too new.
    return _change(soul, lambda names: names if name in names else [*names, name])


def unlink(soul: Soul, name: str) -> None:
    if not _change(soul, lambda names: [each for each in names if each != name]):
        route = next((each for each in soul.routes() if each.name == name and len(each.souls) > 2), None)
        hint = "`soul link` lists its links."
        if route:
            hint = f"It reads it through {route.souls[-2]}: soul unlink {name} -s {route.souls[-2]}"
        raise NotFoundError(f"The soul {soul.name} has no link to {one_line(name, 80)}.", hint)


def _change(soul: Soul, change: Callable[[list[str]], list[str]]) -> bool:
    soul.head()  # There has to be a repository to keep the list in.
    path = list_path(soul.workspace, soul.name)
    try:
        with locked(soul.workspace.cache_dir / "links.lock", "The list of links"):
            before = direct_links(soul.workspace, soul.name)
            if (after := change(before)) != before:
                write_atomic(path, "".join(f"{name}\n" for name in after))
    except OSError as error:
        hint = "A run's commands cannot change links. Otherwise, check the permissions."
        raise SoulError(f"{path} cannot be written: {error.strerror}.", hint) from None
    return after != before


def _describe(soul: Soul, route: Route) -> Link:
    found = Link(one_line(route.name, 80), route.souls[1:-1])
    if route.problem:
        return found._replace(problem=route.problem.message, hint=route.problem.hint)
    if route.is_circle:
        return found._replace(problem=f"a circle ({' → '.join(route.souls)}), in which each is read once")
    with Index(Soul(soul.workspace, route.name)) as index:
        return found._replace(entries=sum(index.counts().values()))
