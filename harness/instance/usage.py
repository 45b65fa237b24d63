"""How entries have been used. The counts come from instances' own records, so they make no commits."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from functools import cache
from typing import Any, NamedTuple

from harness.base.clock import parse_time
from harness.base.errors import SoulError
from harness.base.secrets import redact
from harness.formats.entry import is_entry_path
from harness.instance.instance import USES, Instance, Use, read_uses, record_served
from harness.instance.notes import instances_of
from harness.instance.roster import remembered
from harness.instance.witnesses import witness
from harness.search.index import Index
from harness.soul.history import Timeline
from harness.soul.links import as_known_to, readers_of
from harness.soul.soul import Soul


class Usage(NamedTuple):
    """Each count is of instances. `given` is whole, or beside a failure: to be listed is no use."""

    path: str
    title: str
    given: int = 0
    opened: int = 0
    helped: int = 0
    wrong: int = 0
    # What instances said against the entry as it is worded now, oldest first.
    objections: tuple[str, ...] = ()
    # How many witnesses have objected since it last helped, and when that was.
    objectors: int = 0
    last_helped: str = ""
    # When each instance was given it whole, and then said that other entries had helped, and nothing of this one.
    passed_over: tuple[str, ...] = ()

    @property
    def uses(self) -> int:
        return self.given + self.opened + self.helped


class UsageReport(NamedTuple):
    # Every active entry by path, oldest first.
    entries: dict[str, Usage]

    @property
    def most_used(self) -> list[Usage]:
        return sorted((usage for usage in self.entries.values() if usage.uses), key=lambda usage: -usage.uses)

    @property
    def never_used(self) -> list[Usage]:
        return [usage for usage in self.entries.values() if not usage.uses and not usage.wrong]

    @property
    def disputed(self) -> list[Usage]:
        """Said to be wrong, and neither reworded nor retired since."""
        return sorted((usage for usage in self.entries.values() if usage.objections), key=lambda usage: -usage.wrong)


def record_shown(instance: Instance, paths: Sequence[str], whole: Collection[str]) -> None:
    """All were served, so repeating one is no evidence. Only those that were given whole were used."""
    record_served(instance, [path for path in paths if path in whole], Use.GIVEN)
    record_served(instance, [path for path in paths if path not in whole], Use.LISTED)


class Uses(NamedTuple):
    """An instance's uses.jsonl in brief."""

    # By `Use`, the paths.
    paths: dict[str, list[str]]
    # The lines in which it said that an entry helped or was wrong.
    said: list[dict[str, Any]]
    # By path, when it was given the entry whole. Only where it said anything.
    given: dict[str, str]


def uses_in_brief(instances: Sequence[Instance]) -> list[Uses]:
    return [Uses(*each) for each in remembered("uses", instances, _in_brief)]


def _in_brief(instance: Instance) -> tuple[Uses, list[str] | None]:
    uses = [use | {"path": str(use.get("path"))} for use in read_uses(instance)]
    paths: dict[str, set[str]] = defaultdict(set)
    for use in uses:
        paths[str(use.get("how")).replace(Use.HINTED, Use.GIVEN)].add(use["path"])
    said = [use for use in uses if use.get("how") in (Use.HELPED, Use.WRONG)]
    given = {use["path"]: str(use.get("at")) for use in uses if said and use.get("how") == Use.GIVEN}
    is_unreadable = os.path.exists(file := instance.path / USES) and not os.access(file, os.R_OK)
    return Uses({how: sorted(each) for how, each in paths.items()}, said, given), None if is_unreadable else [USES]


def usage_report(soul: Soul, own: Sequence[Instance] | None = None) -> UsageReport:
    """`own` is the soul's instances, from a caller that has them at hand. A use through a link counts too."""
    with Index(soul) as index:
        titles = index.titles()
    counts: dict[str, Counter[str]] = {how: Counter() for how in (Use.GIVEN, Use.OPENED, Use.HELPED, Use.WRONG)}
    verdicts: dict[str, list[dict[str, Any]]] = defaultdict(list)
    passed_over: dict[str, list[str]] = defaultdict(list)
    for name in (soul.name, *readers_of(soul.workspace, soul.name)):
        instances = own if own is not None and name == soul.name else list(instances_of(soul.workspace, name))
        entry_of = _entries_meant(soul, name, titles)
        for instance, uses in zip(instances, uses_in_brief(instances), strict=True):
            for how in uses.paths.keys() & counts.keys():
                counts[how].update(set(map(entry_of, uses.paths[how])))
            said = [use | {"path": path} for use in uses.said if (path := entry_of(use["path"]))]
            for use in said:
                verdicts[use["path"]].append(use | {"witness": witness(instance)})
            if said and any(use["how"] == Use.HELPED for use in said):
                given = {entry_of(path): at for path, at in uses.given.items()}
                for path in given.keys() - {use["path"] for use in said}:
                    passed_over[path].append(given[path])
    entries = {path: Usage(path, title) for path, title in titles.items()}
    for path in entries.keys() & set().union(*counts.values()):
        count = {how: each[path] for how, each in counts.items()}
        digest = _digest(soul, path) if count[Use.WRONG] else ""
        objections, objectors, last_helped = [], set[str](), ""
        for use in sorted(verdicts[path], key=_time):
            if use["how"] == Use.HELPED:
                objectors, last_helped = set(), str(use.get("at"))
            elif use.get("digest") == digest:
                objections.append(redact(str(use.get("why"))))
                objectors.add(use["witness"])
        entries[path] = Usage(
            path,
            titles[path],
            count[Use.GIVEN],
            count[Use.OPENED],
            count[Use.HELPED],
            count[Use.WRONG],
            tuple(objections),
            len(objectors),
            last_helped,
            tuple(passed_over[path]),
        )
    return UsageReport(entries)


def _entries_meant(soul: Soul, user: str, active: Collection[str]) -> Callable[[str], str]:
    """From a name in a use by the soul `user` to an active entry, or "". One that was merged or moved has an heir."""
    heirs = cache(lambda: Timeline(soul).heirs())

    @cache
    def entry_of(name: str) -> str:
        path = as_known_to(soul.name, name, user)
        if path not in active and is_entry_path(path):
            path = heirs().get(path, "")
        return path if path in active else ""

    return entry_of


def _time(use: dict[str, Any]) -> float:
    moment = parse_time(str(use.get("at")))
    return moment.timestamp() if moment else 0


def _digest(soul: Soul, path: str) -> str:
    try:
        return soul.entry(path).digest
    except SoulError:
        return ""
