"""Keyless harvests of real notes, with vectors on."""

import time
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.measuring import FLOOR, Row, peak_megabytes, seconds
from benchmarks.samples import NO_SAMPLES, notes_in, sample_files, shuffled_notes
from benchmarks.workloads import Workload
from harness.base.project import Project
from harness.instance.capture import capture
from harness.instance.instance import Instance

VECTORS = {"SOUL_EMBEDDINGS": "on"}

_NOTES_OF_A_RUN = 10


class _Cost(NamedTuple):
    seconds: float
    floors: float
    megabytes: float


def keyless(folder: Path, notes: int = 1000) -> Iterator[Row]:
    files = sample_files(folder / "real-harvests")
    if not files:
        yield Row("A keyless harvest of real notes", NO_SAMPLES)
        return
    texts = shuffled_notes(files)
    # The first use may download the model.
    _judge(_captured(folder / "first-notes", texts[:1]), "harvest")
    few = _judge(_captured(folder / "few-notes", texts[: notes // 10]), "harvest")
    many = _judge(_captured(folder / "many-notes", texts[:notes]), "harvest")
    yield _each(f"A keyless harvest with vectors, for each of {notes:,} captured notes", many, notes)
    again = _judge(_captured(folder / "few-again", texts[: notes // 10]), "harvest")
    growth = 2 * many.seconds / (few.seconds + again.seconds)
    yield Row("Ten times the notes", f"{growth:.1f} × the time", "11 ×", growth <= 11)

    totals = list(accumulate(len(notes_in(file)) for file in files))
    load = Workload(folder / "learned-notes")
    learning = _judge(load, "learn", *files[: 1 + sum(total < 2 * notes for total in totals)])
    learned = len(list(load.workspace.root.glob("instances/*/notes/*.md")))
    yield _each(f"`learn` with vectors, for each of {learned:,} notes in files", learning, learned)
    peak = max(many.megabytes, learning.megabytes)
    yield Row("Peak memory of those harvests", f"{peak:.0f} MB", "300 MB", peak <= 300)


def _captured(folder: Path, texts: list[str]) -> Workload:
    load = Workload(folder)
    for start in range(0, len(texts), _NOTES_OF_A_RUN):
        instance = Instance.create(load.workspace, load.soul.name, Project.at(load.project))
        for text in texts[start : start + _NOTES_OF_A_RUN]:
            capture(instance, text, durable=False)
    return load


def _judge(load: Workload, *arguments: object) -> _Cost:
    """The floor is taken before and after, since a shared machine's speed can change within a minute."""
    floors = [seconds(*FLOOR) for _ in range(15)]
    start = time.perf_counter()
    peak = peak_megabytes(*load.command(*arguments, "--judge", "embedded"), env=VECTORS)
    elapsed = time.perf_counter() - start
    floor = (median(floors) + median(seconds(*FLOOR) for _ in floors)) / 2
    return _Cost(elapsed, elapsed / floor, peak)


def _each(what: str, cost: _Cost, notes: int) -> Row:
    measured = f"{cost.floors / notes:.1f} × floor ({cost.seconds / notes * 1000:.0f} ms)"
    return Row(what, measured, "1.5 ×", cost.floors <= 1.5 * notes)
