"""The list of a soul's entries in force, from the index."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import cache
from typing import Any, NamedTuple

from harness.base.errors import NotFoundError
from harness.base.project import Project, is_served, machine_of
from harness.formats.entry import EntryKind, Scope
from harness.instance.usage import Usage, usage_report
from harness.search.index import Hit, Index
from harness.soul.links import linked_name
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

    def fits(self, row: "Row") -> bool:
        is_of_sort = self.kind in (None, row.kind) and self.scope in (None, row.scope)
        return is_of_sort and (row.pinned or not self.pinned) and not (self.unused and (row.uses or row.wrong))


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
    Order.USE: lambda row: row.uses,
    Order.NEWEST: lambda row: row.written,
}


def entries(soul: Soul, project: Project | None, wanted: Wanted | None = None, *, linked: bool = False) -> Listing:
    """Those that apply to the project, or with None those of every project and machine."""
    wanted, project = wanted or Wanted(), project and project.with_root()
    souls = [soul, *(soul.linked() if linked else ())]
    section = wanted.section.strip("/").removeprefix("knowledge/")
    known = sorted({"skills", *(name for each in souls for name in each.sections())})
    if section and section not in known:
        raise NotFoundError(f"The soul {soul.name} has no section {section}.", f"It has: {', '.join(known)}.")
    is_here = cache(lambda owner: is_served(owner, project))
    rows, elsewhere, retired = [], 0, 0
    for each in souls:
        with Index(each) as index:
            stored, withdrawn = index.inventory()
        usage, retired = usage_report(each).entries, retired + withdrawn
        for hit, version in stored:
            row = _row(hit, version, usage.get(hit.path), "" if each is soul else each.name)
            if section not in ("", row.section) or not wanted.fits(row):
                continue
            if project and row.scope != Scope.GLOBAL and not is_here(hit.owner):
                elsewhere += 1
            else:
                rows.append(row)
    rows.sort(key=_KEYS[wanted.order], reverse=wanted.order in (Order.USE, Order.NEWEST))
    return Listing(rows, elsewhere, retired)


def _row(hit: Hit, version: str, used: Usage | None, holder: str) -> Row:
    owner = hit.owner
    scope = Scope.MACHINE if machine_of(owner) else Scope.PROJECT if "scope" in hit.fields else Scope.GLOBAL
    name = machine_of(owner) or (owner.name if owner else "")
    path = linked_name(holder, hit.path) if holder else hit.path
    uses, wrong = (used.uses, used.wrong) if used else (0, 0)
    return Row(path, hit.title, hit.kind, scope, name, hit.section, hit.is_pinned, uses, wrong, hit.written, version)
