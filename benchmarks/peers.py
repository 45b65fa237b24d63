"""mem0 and basic-memory, from their packages, in throw-away environments with telemetry off.

Both are given every advantage: a small store, no model call, and no real embeddings to compute.
"""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.measuring import Row, against_floor, seconds
from benchmarks.workloads import Words

ENTRIES = 100

_RUNS = 5
_DRIVER = Path(__file__).with_name("peer_driver.py")


def compare(folder: Path, python: str) -> Iterator[Row]:
    tools = folder / "uv"
    # pip's resolver does not finish on basic-memory, which needs pre-releases.
    seconds(sys.executable, "-m", "pip", "install", "--quiet", "--target", tools, "uv")
    for name, package, interpreter in (("mem0", "mem0ai", sys.executable), ("basic-memory", "basic-memory", python)):
        if not shutil.which(interpreter):
            yield Row(name, f"left out: there is no {interpreter} (see --peer-python)")
            continue
        home = folder / name
        seconds(interpreter, "-m", "venv", "--without-pip", home / "env")
        install = (
            tools / "bin/uv",
            "pip",
            "install",
            "--quiet",
            "--compile-bytecode",
            "--python",
            home / "env/bin/python",
        )
        seconds(*install, *["--prerelease=allow"] * (name == "basic-memory"), package)
        yield from _measure(name, home)


def _measure(name: str, home: Path) -> Iterator[Row]:
    environment = {
        "HOME": str(home),
        "HF_HUB_OFFLINE": "1",
        "MEM0_TELEMETRY": "False",
        "BASIC_MEMORY_NO_PROMOS": "1",
        "BASIC_MEMORY_AUTO_UPDATE": "false",
        "BASIC_MEMORY_LOGFIRE_ENABLED": "false",
        "BASIC_MEMORY_FORCE_LOCAL": "true",
        "BASIC_MEMORY_SEMANTIC_SEARCH_ENABLED": "false",
    }
    words = Words()
    driver = [str(home / "env/bin/python"), str(_DRIVER), name]
    texts = json.dumps([["add", words(40)] for _ in range(ENTRIES)] + [["search", words(3)] for _ in range(20)])
    said = subprocess.run(driver, input=texts, env=os.environ | environment, capture_output=True, text=True, check=True)
    loaded = json.loads(said.stdout.splitlines()[-1])
    for action, size in (("add", 40), ("search", 3)):

        def cold(run: int, action: str = action, size: int = size) -> float:
            return seconds(*driver, stdin=json.dumps([[action, words(size)]]), env=environment)

        own, floor = against_floor(cold, _RUNS)
        measured = (
            f"{own / floor:.0f} × floor ({own * 1000:,.0f} ms); {median(loaded[action]) * 1000:.0f} ms once loaded"
        )
        yield Row(f"{name} {loaded['version']}, one {action}, {ENTRIES} entries", measured)
