"""Timing whole processes, and the rows of the table."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from statistics import median
from typing import NamedTuple

SOUL = str(Path(sys.executable).parent / "soul")
FLOOR = (sys.executable, "-c", "pass")

_AMBIENT = ("ANTHROPIC_", "OPENAI_", "OPENROUTER_", "OLLAMA_", "SOUL_", "GIT_DIR", "PYTHONDONTWRITEBYTECODE")


class Row(NamedTuple):
    what: str
    measured: str
    target: str = ""
    met: bool | None = None

    def __str__(self) -> str:
        verdict = {None: "", True: "met", False: "MISSED"}[self.met]
        return f"| {self.what} | {self.measured} | {self.target} | {verdict} |"


def isolate(folder: Path) -> None:
    """No key, endpoint or setting of this machine reaches a measured process, and only those that ask use vectors."""
    for name in [name for name in os.environ if name.startswith(_AMBIENT) and name != "SOUL_SAMPLES"]:
        del os.environ[name]
    os.environ.update(XDG_CONFIG_HOME=str(folder / "config"), SOUL_EMBEDDINGS="off")


def seconds(*command: object, stdin: str = "", env: Mapping[str, str] | None = None) -> float:
    start = time.perf_counter()
    done = subprocess.run(
        list(map(str, command)), input=stdin, capture_output=True, text=True, env={**os.environ, **(env or {})}
    )
    elapsed = time.perf_counter() - start
    if done.returncode:
        raise SystemExit(f"{' '.join(map(str, command))} exited with {done.returncode}:\n{done.stderr[-2000:]}")
    return elapsed


def against_floor(action: Callable[[int], float], runs: int) -> tuple[float, float]:
    """The medians of the action and of `python -c pass`, taken in turns so that a busy machine slows both alike."""
    action(runs)
    pairs = [(seconds(*FLOOR), action(run)) for run in range(runs)]
    return median(pair[1] for pair in pairs), median(pair[0] for pair in pairs)


def peak_megabytes(*command: object, env: Mapping[str, str] | None = None) -> float:
    """Of the process or its largest child. A small parent starts it, since a child inherits its parent's peak.

    Exit code 3 is work put off, as when the token cap leaves a huge transcript partly unread.
    """
    with tempfile.NamedTemporaryFile("r") as result:
        parent = (
            "import resource, subprocess, sys; code = subprocess.call(sys.argv[2:]); "
            "open(sys.argv[1], 'w').write(str(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)); "
            "sys.exit(0 if code == 3 else code)"
        )
        seconds(sys.executable, "-c", parent, result.name, *command, env=env)
        return int(result.read()) / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
