"""The entries that may no longer hold, found without parsing a soul's files."""

import os
from typing import NamedTuple

from harness.base.project import Project
from harness.search.index import Index
from harness.soul.soul import Soul


class Doubtful(NamedTuple):
    path: str
    title: str
    reasons: list[str]


def doubtful(soul: Soul, project: Project | None) -> list[Doubtful]:
    """Of every project's entries. Another project's files are looked at where that project was last seen."""
    with Index(soul) as index:
        hits = index.perishable()
    project = project.with_root() if project and hits else project
    places: dict[Project | None, Project | None] = {None: project}
    found = []
    for hit in hits:
        owner = Project.from_dict(hit.fields.get("project"))
        if owner and owner not in places:
            places[owner] = project if project and owner.matches(project) else _still_there(owner)
        if reasons := hit.doubts(places[owner]):
            found.append(Doubtful(hit.path, hit.title, reasons))
    return found


def _still_there(owner: Project) -> Project | None:
    found = Project.at(owner.path).with_root() if os.path.isdir(owner.path) else None
    return found if found and owner.matches(found) else None
