"""Keyless harvests of real notes, with vectors on."""

import time
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from statistics import median

from benchmarks.measuring import FLOOR, Row, peak_megabytes, seconds
from benchmarks.samples import NO_SAMPLES, notes_in, sample_files, shuffled_notes
from benchmarks.workloads import Workload
from harness.base.project import Project
from harness.instance.capture import capture
from harness.instance.instance import Instance

VECTORS = {"SOUL_EMBEDDINGS": "on"}

_NOTES_OF_A_RUN = 10


def keyless(folder: Path, notes: int = 1000) -> Iterator[Row]:
    files = sample_files(folder / "real-harvests")
    if not files:
        yield Row("A keyless harvest of real notes", NO_SAMPLES)
        return
    texts = shuffled_notes(files)
    few, _ = _judge(_captured(folder / "few-notes", texts[: notes // 10]), "harvest")
    many, peak = _judge(_captured(folder / "many-notes", texts[:notes]), "harvest")
    yield _each(f"A keyless harvest with vectors, for each of {notes:,} captured notes", many / notes)
    yield Row("Ten times the notes", f"{many / few:.1f} × the time", "11 ×", many <= 11 * few)

    totals = list(accumulate(len(notes_in(file)) for file in files))
    load = Workload(folder / "learned-notes")
    elapsed, other_peak = _judge(load, "learn", *files[: 1 + sum(total < 2 * notes for total in totals)])
    learned = len(list(load.workspace.root.glob("instances/*/notes/*.md")))
    yield _each(f"`learn` with vectors, for each of {learned:,} notes in files", elapsed / learned)
    peak = max(peak, other_peak)
    yield Row("Peak memory of those harvests", f"{peak:.0f} MB", "300 MB", peak <= 300)


def _captured(folder: Path, texts: list[str]) -> Workload:
    load = Workload(folder)
    for start in range(0, len(texts), _NOTES_OF_A_RUN):
        instance = Instance.create(load.workspace, load.soul.name, Project.at(load.project))
        for text in texts[start : start + _NOTES_OF_A_RUN]:
            capture(instance, text, durable=False)
    return load


def _judge(load: Workload, *arguments: object) -> tuple[float, float]:
    """The seconds and the megabytes."""
    start = time.perf_counter()
    peak = peak_megabytes(*load.command(*arguments, "--judge", "embedded"), env=VECTORS)
    return time.perf_counter() - start, peak


def _each(what: str, own: float) -> Row:
    floor = median(seconds(*FLOOR) for _ in range(15))
    return Row(what, f"{own / floor:.1f} × floor ({own * 1000:.0f} ms)", "1.5 ×", own <= 1.5 * floor)
