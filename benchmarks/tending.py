"""What tending with no model costs, against building the index. `python -m benchmarks.tending [SIZE] [--vectors]`."""

import argparse
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measuring import Row, isolate, peak_megabytes
from benchmarks.workloads import Workload
from harness.formats import frontmatter

_TWINS = 100
_GROUPING = """
import sys
from pathlib import Path
from harness.base.workspace import Workspace
from harness.curate.tending.neighbourhoods import neighbourhoods
from harness.search.index import Index
from harness.soul.soul import Soul
soul = Soul(Workspace(Path(sys.argv[1])), sys.argv[2])
for group in neighbourhoods(soul, Index(soul)):
    pass
"""


def costs(folder: Path, size: int, *, vectors: bool = False) -> Iterator[Row]:
    env = {"SOUL_EMBEDDINGS": "on" if vectors else "off"}
    for kind, alike in (("varied", 0), ("half near-alike", size // 2)):
        load = _workload(folder / f"tending-{alike}-{vectors}", size, alike)
        shutil.rmtree(load.workspace.cache_dir, ignore_errors=True)
        indexing, _ = _measured(load.command("reindex"), env)
        what = f"{size:,} entries, {kind}, {'with vectors' if vectors else 'words alone'}"
        seconds, megabytes = _measured(load.command("tend"), env)
        is_met = seconds <= 2 * indexing and megabytes < 300
        yield Row(f"`tend` with no model: {what}", _shown(seconds, indexing, megabytes), "2 ×, 300 MB", is_met)
        seconds, megabytes = _measured((sys.executable, "-c", _GROUPING, load.workspace.root, load.soul.name), env)
        yield Row(f"Grouping for a judge: {what}", _shown(seconds, indexing, megabytes), "300 MB", megabytes < 300)


def _shown(seconds: float, indexing: float, megabytes: float) -> str:
    return f"{seconds / indexing:.2f} × indexing ({seconds:.1f} s), {megabytes:.0f} MB"


def _workload(folder: Path, size: int, alike: int) -> Workload:
    """Those that are alike differ in one number. Some others are twins, so that there is something to propose."""
    twins = min(_TWINS, size // 10)
    load = Workload(folder, size - alike - twins)
    lessons, title, body = load.soul.path / "knowledge/lessons", load.words(7), load.words(40)
    for number in range(alike):
        text = frontmatter.write({"type": "Lesson", "title": title}, f"{body} {number}")
        (lessons / f"alike-{number}.md").write_text(text)
    for number in range(twins):
        shutil.copy(lessons / f"lesson-{number}.md", lessons / f"twin-{number}.md")
    load.git("add", "-A")
    load.git("commit", "-qm", "Add more lessons")
    return load


def _measured(command: tuple[object, ...], env: dict[str, str]) -> tuple[float, float]:
    start = time.perf_counter()
    megabytes = peak_megabytes(*command, env=env)
    return time.perf_counter() - start, megabytes


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("size", type=int, nargs="?", default=10_000)
    parser.add_argument("--vectors", action="store_true", help="embedding 10,000 entries takes minutes")
    options = parser.parse_args()
    missed = False
    with tempfile.TemporaryDirectory(prefix="soul-bench-") as scratch:
        isolate(Path(scratch))
        for row in costs(Path(scratch), options.size, vectors=options.vectors):
            print(row, flush=True)
            missed |= not row.met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
