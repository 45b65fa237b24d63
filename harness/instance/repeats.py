"""Which failures came back in later instances, and what the soul did about them."""

from collections import defaultdict
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from functools import cache
from typing import Any, NamedTuple

from harness.base import clock
from harness.base.project import Project
from harness.base.secrets import redact
from harness.base.text import count
from harness.formats.entry import Entry
from harness.formats.remedy import Remedy
from harness.instance.failure_log import Failure, is_searched, may_be_a_fork, read_failures
from harness.instance.hints import use_of
from harness.instance.instance import Instance, read_uses
from harness.instance.notes import instances_of
from harness.instance.remedies import sightings
from harness.instance.witnesses import witness
from harness.search import excerpts
from harness.search.index import Index
from harness.search.outcomes import Outcome, covering
from harness.soul.soul import Soul

_LONG_AGO = datetime.fromtimestamp(0, UTC)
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
        return {name: sum(each.counts[name] for each in self.failures) for name in _COUNTS}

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

    def as_dict(self) -> dict[str, Any]:
        failures = [asdict(each) | each.counts for each in self.failures]
        return {"headline": self.headline, **self.totals, "unsearched": self.unsearched, "failures": failures}


class _Lesson(NamedTuple):
    name: str
    since: datetime
    # What uses.jsonl may call it.
    uses: set[str]
    unconfirmed: bool = False


def find_repeats(soul: Soul) -> Repeats:
    instances = list(instances_of(soul.workspace, soul.name))
    found = []
    with Index(soul, linked=True) as index:
        lessons = _Lessons(soul, index)
        for (first, failure), *later in (group for group in _groups(instances) if len(group) > 1):
            project = first.project.name if first.project else ""
            repeat = Repeat(failure.program, redact(failure.error), failure.rule, first.id, project)
            for instance, failure in later:
                known = lessons.covering(failure, instance.project)
                served = {str(use.get("path")) for use in read_uses(instance)}
                shown = any(each.uses & served for each in known)
                existed = shown or any(each.since < _time(failure.at) for each in known)
                repeat.returns.append(Return(instance.id, failure.at, existed, shown, failure.succeeded))
                if known and (not repeat.lesson or repeat.unconfirmed):
                    repeat.lesson, repeat.unconfirmed = known[0].name, known[0].unconfirmed
            found.append(repeat)
    found.sort(key=lambda each: -len(each.returns))
    return Repeats(found, sum(not is_searched(each) for each in instances))


def _groups(instances: list[Instance]) -> list[list[tuple[Instance, Failure]]]:
    """The same failure in order of time, once for each witness. A lint rule is the same only in the same project."""
    met = [(instance, failure) for instance in instances for failure in read_failures(instance).failures]
    groups: dict[tuple[str, Project | None], list[tuple[Instance, Failure]]] = defaultdict(list)
    projects: list[Project] = []
    marks: set[tuple[str, str]] = set()
    witnessed: set[tuple[str, str]] = set()
    for instance, failure in sorted(met, key=lambda each: (_time(each[1].at), str(each[0].record.get("created")))):
        project = instance.project if failure.rule else None
        if project and not any(map(project.matches, projects)):
            projects.append(project)
        is_copy = may_be_a_fork(instance) and (failure.key, failure.mark) in marks
        if not is_copy and (failure.key, witness(instance)) not in witnessed:
            witnessed.add((failure.key, witness(instance)))
            marks.add((failure.key, failure.mark))
            groups[failure.key, project and next(filter(project.matches, projects))].append((instance, failure))
    return list(groups.values())


class _Lessons:
    def __init__(self, soul: Soul, index: Index) -> None:
        self._soul, self._index = soul, index
        self._remedies = index.remedies()
        self._sightings = cache(lambda: [each for each in sightings(soul) if not each.remedy.is_lint])
        self._by_words = cache(lambda error, project: index.on_shelf(lambda shelf: covering(shelf, error, project)))

    def covering(self, failure: Failure, project: Project | None) -> list[_Lesson]:
        outcome = Outcome(failure.command, failure.error, True)

        def fits(remedy: Remedy) -> bool:
            return remedy.is_lint and remedy.new == failure.rule if failure.rule else outcome.is_cured_by(remedy)

        paths = [path for path, remedy in self._remedies.items() if fits(remedy)]
        paths = [*paths, *(hit.path for hit in self._by_words(f"{failure.rule} {failure.error}", project))]
        entries = filter(None, (excerpts.still_servable(self._soul, path, project) for path in paths))
        return [
            *map(_of_entry, entries),
            *(
                _Lesson(note.id, note.captured, {use_of(remedy)}, unconfirmed=True)
                for note, remedy, own in self._sightings()
                if own and project and own.matches(project) and fits(remedy)
            ),
        ]


def _of_entry(entry: Entry) -> _Lesson:
    since, remedy = _time(entry.generated.get("at")), entry.remedy
    if remedy and not remedy.is_lint and entry.source_notes:
        # It was there to be shown from its first sighting on, whose id begins with its time.
        since = _time(entry.source_notes[0][:15].replace("-", "T"))
    return _Lesson(entry.path, since, {entry.path, *([use_of(remedy)] if remedy else [])})


def _time(stamp: object) -> datetime:
    return clock.parse_time(str(stamp)) or _LONG_AGO
