"""Bringing together the items on one subject.

A subject is one entry, or a name or phrase that every member's title has. So a group cannot grow by a chain of
likenesses, and its label is true of all that it holds. No group spans two projects.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from harness.base.errors import UnreadableError
from harness.base.project import Project, machine_of, same_project
from harness.base.text import one_line
from harness.language.topics import lead_in, shared_topics
from harness.review.item import Item, ItemType
from harness.search.reach import owners
from harness.soul.proposals import entry_in
from harness.soul.soul import Soul

_Item = TypeVar("_Item", bound=Item)

# Only the front of a huge inbox is grouped, so that listing it takes no longer. The rest moves up.
_FRONT = 500
# Entries or notes in one group: what fits on a screen.
_LARGEST = 10
# What more titles than this have in common tells them apart too little.
_COMMONEST = 30
_LABEL_LENGTH = 60

# By a proposal's commit, since parsing its entry is slow.
_proposed_owners: dict[str, Project | None] = {}


def by_subject(soul: Soul, items: list[Item], note_projects: Mapping[str, Project | None]) -> list[Item]:
    """Those with a `why` keep their places. Any other stands with the first of its group."""
    front = items[:_FRONT]
    labels: dict[str, str] = {}
    taken = {""}
    for project, own in _by_project(soul, front, note_projects).items():
        for topic, group in _groups(own):
            label = _label(topic, project, taken)
            taken.add(label.casefold())
            labels |= {item.id: label for item in group}
    places: dict[str, list[Item]] = defaultdict(list)
    for item in front:
        label = labels.get(item.id, "")
        places[label if label and not item.why else f"\0{item.id}"].append(
            replace(item, subject=label) if label else item
        )
    return [*(item for place in places.values() for item in place), *items[_FRONT:]]


def subjects_of(items: Iterable[_Item]) -> dict[str, list[_Item]]:
    """The groups, by label, in the order of their first members."""
    groups: dict[str, list[_Item]] = {}
    for item in items:
        if item.subject:
            groups.setdefault(item.subject, []).append(item)
    return groups


def _groups(items: list[Item]) -> Iterator[tuple[str, list[Item]]]:
    heirs = {path: item.path for item in items for path in item.replaces}
    on_entry: dict[str, list[Item]] = defaultdict(list)
    for item in items:
        path, passed = item.path or item.id, set()
        while path in heirs and path not in passed:
            passed.add(path)
            path = heirs[path]
        on_entry[path].append(item)
    free = dict(enumerate(on_entry.values()))
    titles = [each[0].statement for each in free.values()]
    topics = [each for each in shared_topics(titles) if len(each.holders) <= _COMMONEST]
    # The widest subject that fits in one group has first pick. A wider one takes what is left, in parts.
    for topic in sorted(topics, key=lambda each: (len(each.holders) > _LARGEST, -len(each.holders))):
        while len(holders := [number for number in topic.holders if number in free][:_LARGEST]) > 1:
            heading = lead_in([titles[number] for number in holders])
            words = heading if topic.words in heading else topic.words
            yield words, [item for number in holders for item in free.pop(number)]
    for number, group in free.items():
        if len(group) > 1:
            own = list(dict.fromkeys(item.statement for item in group))
            in_all = (topic.words for topic in shared_topics(own) if len(topic.holders) == len(own))
            yield next(in_all, titles[number]), group


def _label(topic: str, project: Project | None, taken: set[str]) -> str:
    label = one_line(topic.replace("`", ""), _LABEL_LENGTH)
    label += f" ({'one machine' if machine_of(project) else one_line(project.name, 30)})" if project else ""
    numbered = (f"{label} {number}" if number > 1 else label for number in range(1, len(taken) + 2))
    return next(each for each in numbered if each.casefold() not in taken)


def _by_project(
    soul: Soul, items: list[Item], note_projects: Mapping[str, Project | None]
) -> dict[Project | None, list[Item]]:
    """An item whose project is not known is left out."""
    indexed = owners(soul, {item.path for item in items if item.path})
    _read_owners(soul, [item for item in items if item.type == ItemType.PROPOSAL and item.path not in indexed])
    found: dict[Project | None, list[Item]] = defaultdict(list)
    same: dict[Project | None, Project | None] = {}
    for item in items:
        for name, known in ((item.id, note_projects), (item.path, indexed), (item.commit, _proposed_owners)):
            if name in known:
                if (owner := known[name]) not in same:
                    same[owner] = next((each for each in found if same_project(each, owner)), owner)
                found[same[owner]].append(item)
                break
    return found


def _read_owners(soul: Soul, proposals: list[Item]) -> None:
    if unread := [item for item in proposals if item.commit not in _proposed_owners]:
        with soul.git.objects() as objects:
            for item in unread:
                with suppress(UnreadableError):
                    if content := objects.blob(f"{item.commit}:{item.path}"):
                        entry = entry_in(item.path, content)
                        _proposed_owners[item.commit] = None if entry.scope == "global" else entry.project
