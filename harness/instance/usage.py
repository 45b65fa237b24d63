"""How entries have been used. The counts come from instances' own records, so they make no commits."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from harness.base.clock import parse_time
from harness.base.errors import SoulError
from harness.base.secrets import redact
from harness.formats.entry import is_entry_path
from harness.instance.instance import Instance, Use, record_served, uses_of
from harness.instance.notes import instances_of
from harness.instance.witnesses import witness
from harness.search.index import Index
from harness.soul.history import Timeline
from harness.soul.links import readers_of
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


def usage_report(soul: Soul) -> UsageReport:
    with Index(soul) as index:
        titles = index.titles()
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    verdicts: dict[str, list[dict[str, Any]]] = defaultdict(list)
    passed_over: dict[str, list[str]] = defaultdict(list)
    for instance, uses in _uses(soul, titles):
        for path, how in {(use["path"], str(use.get("how")).replace(Use.HINTED, Use.GIVEN)) for use in uses}:
            counts[path][how] += 1
        said = [use for use in uses if use.get("how") in (Use.HELPED, Use.WRONG)]
        for use in said:
            verdicts[use["path"]].append(use | {"witness": witness(instance)})
        if any(use["how"] == Use.HELPED for use in said):
            given = {use["path"]: str(use.get("at")) for use in uses if use.get("how") == Use.GIVEN}
            for path in given.keys() - {use["path"] for use in said}:
                passed_over[path].append(given[path])
    entries = {path: Usage(path, title) for path, title in titles.items()}
    for path, count in counts.items():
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


def _uses(soul: Soul, active: Collection[str]) -> Iterator[tuple[Instance, list[dict[str, Any]]]]:
    """Also through a link. The use of an entry that was merged away or moved counts for its heir."""
    heirs = cache(lambda: Timeline(soul).heirs())
    for name in (soul.name, *readers_of(soul.workspace, soul.name)):
        for instance in instances_of(soul.workspace, name):
            uses = uses_of(instance, soul.name)
            for use in uses:
                if use["path"] not in active and is_entry_path(str(use["path"])):
                    use["path"] = heirs().get(use["path"])
            yield instance, [use for use in uses if use["path"] in active]


def _time(use: dict[str, Any]) -> float:
    moment = parse_time(str(use.get("at")))
    return moment.timestamp() if moment else 0


def _digest(soul: Soul, path: str) -> str:
    try:
        return soul.entry(path).digest
    except SoulError:
        return ""
