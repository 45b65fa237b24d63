"""Searches as people make them, with vectors on: in the real OAS souls, and in a made-up soul of 100,000 entries."""

import json
import os
import sqlite3
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from benchmarks.measuring import SOUL, Row, against_floor, peak_megabytes, seconds
from benchmarks.recall_quality import gather
from benchmarks.workloads import Workload
from harness.search.database import database_path
from harness.search.index import Index

_VECTORS = {"SOUL_EMBEDDINGS": "on"}
_MOST_MEGABYTES = 300
_QUERIES = (
    "the agent starts in the wrong folder after spawning",
    "how do I publish a release",
    "a terminal pane stays blank in the desktop app",
    "which settings does a child instance inherit",
)


def small_soul(folder: Path, runs: int) -> Iterator[Row]:
    if not (samples := os.environ.get("SOUL_SAMPLES")):
        yield Row("`recall` and `prompt` with vectors", "skipped: set SOUL_SAMPLES to the folder of the samples")
        return
    soul = gather(Path(samples), folder / "real-searches")
    place = ("--home", str(soul.workspace.root), "--project", str(folder / "real-searches"))
    facts = _json(SOUL, "reindex", *place)
    if not facts["vectors"]:
        yield Row("`recall` and `prompt` with vectors", "skipped: the embedding model is not here")
        return

    def ask(command: str, run: int) -> float:
        return seconds(SOUL, command, f"{_QUERIES[run % len(_QUERIES)]} {run}", *place, env=_VECTORS)

    def rows(state: str, target: int) -> Iterator[Row]:
        for command in ("recall", "prompt"):
            yield _ratio(
                f"`{command}` with vectors, {facts['entries']} real entries, {state}",
                partial(ask, command),
                runs,
                target,
            )

    yield from rows("from cold", 20)
    yield _memory("`prompt` with vectors, from cold", peak_megabytes(SOUL, "prompt", _QUERIES[0], *place, env=_VECTORS))
    with _watching(soul.workspace.cache_dir, place):
        yield from rows("while `harvest --watch` is alive", 8)


def large_soul(folder: Path, runs: int, size: int = 100_000) -> Iterator[Row]:
    load = Workload(folder / "large-searches", size, commits=False)
    start = time.perf_counter()
    first = _json(*load.command("recall", load.words(8)))
    took = time.perf_counter() - start
    shown = f"{took:.1f} s, with {first.get('unindexed', 0):,} entries left to the background"
    yield Row(f"The first search in {size:,} entries", shown, "6.2 s", took <= 6.2)
    with Index(load.soul) as index:
        index.refresh()  # It waits for the whole.
    yield Row("Until all of them are indexed", f"{time.perf_counter() - start:.0f} s")

    def by_words(run: int) -> float:
        return load.time("recall", load.words(8), "--lexical")

    yield _ratio(f"`recall --lexical` at {size:,} entries", by_words, runs, 10)
    with (load.soul.path / "knowledge/lessons/lesson-7.md").open("a") as file:
        file.write("zeppelin\n")
    start = time.perf_counter()
    is_seen = bool(_json(*load.command("recall", "zeppelin", "--lexical"))["results"])
    shown = f"{time.perf_counter() - start:.1f} s, and {'finds' if is_seen else 'misses'} the edit"
    yield Row("The same, first after an edit by hand", shown, "finds it", is_seen)
    _give_vectors(load)
    command = load.command("recall", load.words(8))
    yield _memory(f"`recall` with vectors at {size:,} entries", peak_megabytes(*command, env=_VECTORS))
    yield Row("Its time, from cold", f"{seconds(*command, env=_VECTORS):.1f} s")


def _give_vectors(load: Workload) -> None:
    """Random ones, for three passages each: the model would take half an hour."""
    import numpy as np

    chance = np.random.default_rng(0)

    def passages() -> bytes:
        return (chance.standard_normal(3 * 384, dtype=np.float32) / 384**0.5).astype(np.float16).tobytes()

    with closing(sqlite3.connect(database_path(load.workspace, load.soul.name))) as sql, sql:
        sql.create_function("passages", 0, passages)
        sql.execute("INSERT INTO vectors SELECT id, text_hash, passages(), randomblob(48 * 20) FROM backlog")
        sql.execute("DELETE FROM backlog")


@contextmanager
def _watching(cache: Path, place: tuple[str, ...]) -> Iterator[None]:
    command = [SOUL, "harvest", "--watch", "--quiet", *place]
    with subprocess.Popen(command, env=os.environ | _VECTORS) as watcher:
        try:
            deadline = time.monotonic() + 30
            while not any(each.is_socket() for each in cache.glob("sockets/*/*")):
                if time.monotonic() > deadline:
                    raise SystemExit("`soul harvest --watch` offered no socket.")
                time.sleep(0.1)
            yield
        finally:
            watcher.terminate()


def _json(*command: object) -> dict[str, object]:
    arguments = [*map(str, command), "--json"]
    return dict(
        json.loads(subprocess.run(arguments, env=os.environ | _VECTORS, capture_output=True, check=True).stdout)
    )


def _ratio(what: str, action: Callable[[int], float], runs: int, target: int) -> Row:
    own, floor = against_floor(action, runs)
    return Row(what, f"{own / floor:.1f} × floor ({own * 1000:.0f} ms)", f"{target} × floor", own / floor <= target)


def _memory(what: str, megabytes: float) -> Row:
    return Row(f"Peak memory of {what}", f"{megabytes:.0f} MB", f"{_MOST_MEGABYTES} MB", megabytes <= _MOST_MEGABYTES)
