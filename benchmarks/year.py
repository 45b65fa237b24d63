"""A workspace after a year: 2,000 instances, each with ten judged notes, a transcript, uses and a failure."""

import json
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.measuring import FLOOR, Row, isolate, seconds
from benchmarks.workloads import Workload
from harness.base.project import Project
from harness.harvester.report import Result, receipt_for
from harness.instance.capture import capture
from harness.instance.failure_log import Failure, FailureLog, write_failures
from harness.instance.instance import Instance, InstanceKind, InstanceStatus, Use
from harness.instance.notes import read_notes
from harness.instance.receipts import write_receipt

_ENTRIES, _NOTES, _USES, _KINDS_OF_FAILURE = 300, 10, 10, 50
_TARGET = 12


def a_year(folder: Path, instances: int = 2000) -> Workload:
    load = Workload(folder, _ENTRIES)
    project, errors = Project.at(load.project), [load.words(6) for _ in range(_KINDS_OF_FAILURE)]
    lines = "".join(json.dumps({"role": "tool", "text": load.words(60)}) + "\n" for _ in range(40))
    for number in range(instances):
        instance = Instance.create(
            load.workspace, load.soul.name, project, load.words(9), kind=InstanceKind.RUN, status=InstanceStatus.DONE
        )
        for _ in range(_NOTES):
            capture(instance, load.words(25), durable=False)
        for note in read_notes(instance):
            receipt = receipt_for(note, "embedded", [Result(note.id, "drop", "It is about one task.")])
            write_receipt(instance, note.path.name, receipt)
        for use in range(_USES):
            path = f"knowledge/lessons/lesson-{(number + use * 31) % _ENTRIES}.md"
            instance.record_use(path, Use.LISTED if use % 2 else Use.GIVEN)
        instance.transcript_path.write_text(lines)
        error = errors[number % len(errors)]
        failure = Failure(instance.record["created"], str(number), "make", "make test", error, error)
        write_failures(instance, FailureLog(len(lines), [failure]), instance.transcript_path.stat().st_mtime_ns)
    return load


def costs(folder: Path, instances: int = 2000, runs: int = 7) -> Iterator[Row]:
    load = a_year(folder / "year", instances)
    time.sleep(2)  # What has only just changed is not cached.
    after = f"after {instances:,} instances and {instances * _NOTES:,} notes"
    for command, target in (
        ("status", _TARGET),
        ("notes --status pending", _TARGET),
        ("harvest --all", 0),
        ("review --json", 0),
        ("ls", 0),
    ):
        _cpu(*load.command(*command.split()))
        pairs = [(_cpu(*load.command(*command.split())), _cpu(*FLOOR)) for _ in range(runs)]
        spent, floor = (median(each) for each in zip(*pairs, strict=True))
        measured = f"{spent * 1000:.0f} ms of CPU, {spent / floor:.1f} × floor"
        row = Row(f"`soul {command}`, {after}", measured)
        yield row._replace(target=f"{target} × floor", met=spent <= target * floor) if target else row


def _cpu(*command: object) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds(*command)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        isolate(Path(scratch))
        for row in costs(Path(scratch), *map(int, sys.argv[1:])):
            print(row)
