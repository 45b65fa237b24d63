"""Which failures came back in later instances, and what the soul did about them."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from functools import cache, cached_property
from typing import Any, NamedTuple

from harness.base import clock
from harness.base.files import read_json_or_nothing
from harness.base.project import Project
from harness.base.secrets import redact
from harness.base.text import count
from harness.formats.entry import Entry
from harness.formats.remedy import Remedy
from harness.instance import roster
from harness.instance.failure_log import Failure, is_searched, may_be_a_fork, read_failures, search_sources
from harness.instance.hints import use_of
from harness.instance.instance import RECORD, USES, Instance, read_uses
from harness.instance.notes import instances_of
from harness.instance.remedies import sightings
from harness.instance.witnesses import witness
from harness.search import excerpts
from harness.search.database import UNSETTLED, overall_stamp
from harness.search.index import Index
from harness.search.outcomes import Outcome, covering
from harness.soul.soul import Soul

_LONG_AGO = datetime.fromtimestamp(0, UTC)
_WORTH_SAVING = 10
_COUNTS = ("came_back", "lesson_existed", "shown", "succeeded")


@dataclass(frozen=True)
class Return:
    """A failure in an instance that was not the first to meet it."""

    instance: str
    at: str
    lesson_existed: bool
    shown: bool
    # The job was done within the next few commands, whether or not a lesson was shown.
    recovered: bool


@dataclass
class Repeat:
    program: str
    error: str
    lint_rule: str
    # Where it was first met.
    first_instance: str
    project: str
    # What covers it today: an entry's path, or the id of the note that holds an unconfirmed remedy.
    lesson: str = ""
    unconfirmed: bool = False
    returns: list[Return] = field(default_factory=list)

    @property
    def counts(self) -> dict[str, int]:
        rows = [(True, each.lesson_existed, each.shown, each.shown and each.recovered) for each in self.returns]
        return dict(zip(_COUNTS, map(sum, zip(*rows, strict=True)), strict=True))

    @property
    def what(self) -> str:
        if self.lint_rule:
            return f"lint rule {self.lint_rule}" + (self.project and f" in {self.project}")
        return self.error if f"{self.program}:" in self.error else f"{self.program}: {self.error}"


@dataclass(frozen=True)
class Repeats:
    # The most frequent first.
    failures: list[Repeat]
    # Instances whose transcripts have grown since a harvest searched them.
    unsearched: int

    @property
    def totals(self) -> dict[str, int]:
        counts = [each.counts for each in self.failures]
        return {name: sum(each[name] for each in counts) for name in _COUNTS}

    @property
    def headline(self) -> str:
        if not self.failures:
            return "No failure has come back."
        came_back, existed, shown, succeeded = self.totals.values()
        then = (
            f"A lesson existed for {existed:,} of those, was shown for {shown:,}, "
            f"and was followed by success for {succeeded:,}."
        )
        covered = sum(bool(each.lesson) for each in self.failures)
        now = f"No lesson existed at the time; now there is one for {covered:,} of them."
        opening = f"{count(len(self.failures), 'failure')} came back, {count(came_back, 'time')} in all."
        return f"{opening} {then if existed else now}"

    def summary(self) -> dict[str, Any]:
        return {"headline": self.headline, **self.totals, "unsearched": self.unsearched}

    def as_dict(self) -> dict[str, Any]:
        return self.summary() | {"failures": [asdict(each) | each.counts for each in self.failures]}


class _Lesson(NamedTuple):
    name: str
    since: float
    # What uses.jsonl may call it.
    uses: list[str]
    unconfirmed: bool = False


class _Met(NamedTuple):
    """A failure, with what is needed of the instance that met it."""

    time: float
    created: str
    key: str
    witness: str
    instance: Instance
    failure: Failure
    served: list[str]


def find_repeats(soul: Soul) -> Repeats:
    found = _unscreened(soul, list(instances_of(soul.workspace, soul.name)))
    for each in found.failures:
        each.error = redact(each.error)
    return found


def count_repeats(soul: Soul, instances: Sequence[Instance]) -> dict[str, Any]:
    """Among the soul's instances. It quotes no error, so none has to be searched for secrets."""
    return _unscreened(soul, instances).summary()


def _unscreened(soul: Soul, instances: Sequence[Instance]) -> Repeats:
    logs = roster.remembered("failures", instances, _failures)
    met = [
        _Met(time, str(instance.record.get("created")), key, who, instance, Failure(**failure), served)
        for instance, (_, who, served, failures) in zip(instances, logs, strict=True)
        for time, key, failure in failures
    ]
    found = []
    with Index(soul, linked=True) as index:
        lessons = _Lessons(soul, index, instances)
        for first, *later in (group for group in _groups(met) if len(group) > 1):
            failure, project = first.failure, first.instance.project.name if first.instance.project else ""
            repeat = Repeat(failure.program, failure.error, failure.rule, first.instance.id, project)
            for time, _, _, _, instance, failure, served in later:
                known = lessons.covering(failure.command, failure.error, failure.rule, instance.project)
                shown = any(use in served for each in known for use in each.uses)
                existed = shown or any(each.since < time for each in known)
                repeat.returns.append(Return(instance.id, failure.at, existed, shown, failure.succeeded))
                if known and (not repeat.lesson or repeat.unconfirmed):
                    repeat.lesson, repeat.unconfirmed = known[0].name, known[0].unconfirmed
            found.append(repeat)
        lessons.save()
    found.sort(key=lambda each: -len(each.returns))
    return Repeats(found, sum(not was_searched for was_searched, *_ in logs))


def _failures(instance: Instance) -> tuple[tuple[bool, str, list[str], list[Any]], list[str]]:
    failures = [(_time(each.at).timestamp(), each.key, vars(each)) for each in read_failures(instance).failures]
    served = sorted({str(use.get("path")) for use in read_uses(instance)}) if failures else []
    sources = [*search_sources(instance), *([USES, RECORD] if failures else [])]
    return (is_searched(instance), witness(instance), served, failures), sources


def _groups(met: list[_Met]) -> list[list[_Met]]:
    """The same failure in order of time, once for each witness. A lint rule is the same only in the same project."""
    groups: dict[tuple[str, Project | None], list[_Met]] = defaultdict(list)
    projects: list[Project] = []
    marks: set[tuple[str, str]] = set()
    witnessed: set[tuple[str, str]] = set()
    for each in sorted(met, key=lambda each: each[:2]):
        instance, failure = each.instance, each.failure
        project = instance.project if failure.rule else None
        if project and not any(map(project.matches, projects)):
            projects.append(project)
        is_copy = may_be_a_fork(instance) and (each.key, failure.mark) in marks
        if not is_copy and (each.key, each.witness) not in witnessed:
            witnessed.add((each.key, each.witness))
            marks.add((each.key, failure.mark))
            groups[each.key, project and next(filter(project.matches, projects))].append(each)
    return list(groups.values())


class _Lessons:
    """What covers a failure today. Each takes a search, so the answers are kept until the soul changes."""

    def __init__(self, soul: Soul, index: Index, own: Sequence[Instance]) -> None:
        self._remedies = index.remedies()
        self._sightings = cache(lambda: [each for each in sightings(soul, own) if not each.remedy.is_lint])
        self._by_words = cache(lambda error, project: index.on_shelf(lambda shelf: covering(shelf, error, project)))
        self._servable = cache(lambda path, project: excerpts.still_servable(soul, path, project))
        self._soul, self._path = soul, roster.folder(soul.workspace) / f"lessons-{soul.name}.json"
        self._searches = 0
        self.covering = cache(self._covering)

    def save(self) -> None:
        if self._searches >= _WORTH_SAVING and self._state:
            roster.save(self._path, {self._state: self._known})

    @cached_property
    def _state(self) -> str:
        """Empty while a file is too fresh to go by."""
        stamps = [(each.name, overall_stamp(each.path)) for each in (self._soul, *self._soul.linked())]
        seen = [(note.id, remedy, project) for note, remedy, project in self._sightings()]
        return "" if any(stamp == UNSETTLED for _, stamp in stamps) else _digest(stamps, seen, clock.today())

    @cached_property
    def _known(self) -> dict[str, Any]:
        known = read_json_or_nothing(self._path).get(self._state)
        return known if isinstance(known, dict) else {}

    def _covering(self, command: str, error: str, rule: str, project: Project | None) -> list[_Lesson]:
        key = _digest(command, error, rule, project)
        with suppress(KeyError, TypeError):
            return [_Lesson(*each) for each in self._known[key]]
        self._searches += 1
        self._known[key] = found = self._search(command, error, rule, project)
        return found

    def _search(self, command: str, error: str, rule: str, project: Project | None) -> list[_Lesson]:
        outcome = Outcome(command, error, True)

        def fits(remedy: Remedy) -> bool:
            return remedy.is_lint and remedy.new == rule if rule else outcome.is_cured_by(remedy)

        paths = [path for path, remedy in self._remedies.items() if fits(remedy)]
        paths = [*paths, *(hit.path for hit in self._by_words(f"{rule} {error}", project))]
        entries = filter(None, (self._servable(path, project) for path in paths))
        return [
            *map(_of_entry, entries),
            *(
                _Lesson(note.id, note.captured.timestamp(), [use_of(remedy)], unconfirmed=True)
                for note, remedy, own in self._sightings()
                if own and project and own.matches(project) and fits(remedy)
            ),
        ]


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:20]


def _of_entry(entry: Entry) -> _Lesson:
    since, remedy = _time(entry.generated.get("at")), entry.remedy
    if remedy and not remedy.is_lint and entry.source_notes:
        # It was there to be shown from its first sighting on, whose id begins with its time.
        since = _time(entry.source_notes[0][:15].replace("-", "T"))
    return _Lesson(entry.path, since.timestamp(), [entry.path, *([use_of(remedy)] if remedy else [])])


def _time(stamp: object) -> datetime:
    return clock.parse_time(str(stamp)) or _LONG_AGO
