"""What a snapshot of an unchanged project costs, against `git status` in the same project."""

import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.measuring import Row, seconds
from harness.base.config import Settings
from harness.base.project import Project
from harness.base.workspace import Workspace
from harness.instance.instance import Instance
from harness.instance.snapshots import Snapshots

FILES = 10_000
# "About one `git status`".
_TARGET = 2.0


def unchanged_project(folder: Path, runs: int = 15) -> Iterator[Row]:
    project, workspace = _project(folder / "snapshot-project"), Workspace(folder / "snapshot-workspace")

    def new_instance() -> Snapshots:
        instance = Instance.create(workspace, "default", Project.at(project))
        snapshots = Snapshots(instance, project, Settings(workspace))
        snapshots.begin_turn()
        return snapshots

    def around_a_command(snapshots: Snapshots) -> tuple[float, float]:
        start = time.perf_counter()
        with snapshots.watching():
            middle = time.perf_counter()
        return middle - start, time.perf_counter() - middle

    snapshots = new_instance()
    ever = around_a_command(snapshots)[0]
    # In turns, so that a busy machine slows all alike.
    rounds = [
        (seconds("git", "-C", project, "status"), *around_a_command(snapshots), around_a_command(new_instance())[0])
        for _ in range(runs)
    ]
    status, before, after, first = map(median, zip(*rounds, strict=True))

    with snapshots.watching():
        (project / "new.py").write_text("value = 1\n")
        start = time.perf_counter()
    changed = time.perf_counter() - start

    def measured(taken: float) -> str:
        return f"{taken / status:.1f} times `git status` ({taken * 1000:.0f} ms against {status * 1000:.0f} ms)"

    each = max(before, after)
    what = f"A snapshot of an unchanged project of {FILES:,} files"
    yield Row(what, measured(each), f"at most {_TARGET:.0f} times", each <= _TARGET * status)
    yield Row("One after a command that added a file", measured(changed))
    yield Row("The first snapshot of a new instance there", measured(first))
    yield Row("The first ever, which copies the project", measured(ever))


def _project(project: Path) -> Path:
    for number in range(FILES):
        file = project / f"package{number // 500}" / f"part{number // 20}" / f"module{number}.py"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("".join(f"value_{line} = {number * line}\n" for line in range(200)))
    # git reads again every file that is as new as its index.
    time.sleep(1.1)
    settings = ("-c", "user.name=Bench", "-c", "user.email=bench@example.org", "-c", "gc.auto=0")
    for arguments in (("init", "-q"), ("add", "-A"), ("commit", "-q", "--no-gpg-sign", "-m", "Start")):
        subprocess.run(["git", "-C", project, *settings, *arguments], check=True)
    return project
