"""The list of a soul's entries in force, from the index."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import cache
from typing import Any, NamedTuple

from harness.base.errors import NotFoundError
from harness.base.project import Project, is_served, machine_of
from harness.formats.entry import EntryKind, Scope
from harness.instance.usage import usage_report
from harness.search.index import Index
from harness.soul.soul import Soul


class Order(StrEnum):
    SECTION = auto()
    KIND = auto()
    SCOPE = auto()
    USE = auto()  # The most used first.
    NEWEST = auto()


@dataclass(frozen=True)
class Wanted:
    """Every field that is set has to fit."""

    kind: EntryKind | None = None
    scope: Scope | None = None
    section: str = ""
    pinned: bool = False
    unused: bool = False
    order: Order = Order.SECTION


class Row(NamedTuple):
    path: str
    title: str
    kind: str
    scope: Scope
    # The name of its project or machine.
    owner: str
    section: str
    pinned: bool
    uses: int
    # How many instances called it wrong.
    wrong: int
    written: str
    version: str


class Listing(NamedTuple):
    rows: list[Row]
    # Those that fit, and belong to other projects or machines.
    elsewhere: int
    # Superseded or retired, whatever was wanted.
    retired: int


_KEYS: dict[Order, Callable[[Row], Any]] = {
    Order.SECTION: lambda row: row.section,
    Order.KIND: lambda row: row.kind,
    Order.SCOPE: lambda row: (row.scope, row.owner),
    Order.USE: lambda row: -row.uses,
}


def entries(soul: Soul, project: Project | None, wanted: Wanted | None = None) -> Listing:
    """Those that apply to the project, or with None those of every project and machine."""
    wanted, project = wanted or Wanted(), project and project.with_root()
    with Index(soul) as index:
        stored, retired = index.inventory()
    section = wanted.section.strip("/").removeprefix("knowledge/")
    if section and section not in (known := [*soul.sections(), "skills"]):
        raise NotFoundError(f"The soul {soul.name} has no section {section}.", f"It has: {', '.join(known)}.")
    usage = usage_report(soul).entries
    is_here = cache(lambda owner: is_served(owner, project))
    rows, elsewhere = [], 0
    for hit, written, version in stored:
        owner, used = hit.owner, usage.get(hit.path)
        scope = Scope.MACHINE if machine_of(owner) else Scope.PROJECT if "scope" in hit.fields else Scope.GLOBAL
        name = machine_of(owner) or (owner.name if owner else "")
        uses, wrong = (used.uses, used.wrong) if used else (0, 0)
        is_wanted = wanted.kind in (None, hit.kind) and wanted.scope in (None, scope) and section in ("", hit.section)
        if not is_wanted or (wanted.pinned and not hit.is_pinned) or (wanted.unused and (uses or wrong)):
            continue
        if project and scope != Scope.GLOBAL and not is_here(owner):
            elsewhere += 1
        else:
            rows.append(
                Row(
                    hit.path,
                    hit.title,
                    hit.kind,
                    scope,
                    name,
                    hit.section,
                    hit.is_pinned,
                    uses,
                    wrong,
                    written,
                    version,
                )
            )
    if wanted.order == Order.NEWEST:
        rows.sort(key=lambda row: row.written, reverse=True)
    else:
        rows.sort(key=_KEYS[wanted.order])
    return Listing(rows, elsewhere, retired)
