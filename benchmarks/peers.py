"""mem0 and basic-memory, from their packages, in throw-away environments with telemetry off, and we beside each.

All store the same real notes and are asked the same queries, with no model call. mem0 gets our embedder, and is set
against us with vectors. basic-memory would need a model of its own, so it goes by words, and is set against us without.
Our add is `soul teach`, which also looks for contradictions and commits. Its vector is made by the next command.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

from huggingface_hub.constants import HF_HOME

from benchmarks.measuring import Row, against_floor, seconds
from benchmarks.samples import NO_SAMPLES, sample_files, shuffled_notes
from benchmarks.workloads import Workload
from harness.base.installing import LOCAL_EXTRA
from harness.formats import frontmatter
from harness.language.titles import title_of

ENTRIES = 100

_RUNS = 3
_DRIVER = Path(__file__).with_name("peer_driver.py")


def compare(folder: Path, python: str) -> Iterator[Row]:
    notes = [note for note in shuffled_notes(sample_files(folder / "peer-notes")) if len(note.split()) > 8]
    if not notes:
        yield Row("mem0 and basic-memory", NO_SAMPLES)
        return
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
        seconds(*install, package, *(LOCAL_EXTRA if name == "mem0" else ["--prerelease=allow"]))
        yield from _measure(name, home, notes)


def _measure(name: str, home: Path, notes: list[str]) -> Iterator[Row]:
    vectors = {"SOUL_EMBEDDINGS": "on" if name == "mem0" else "off"}
    environment = vectors | {
        "HF_HOME": HF_HOME,
        "HOME": str(home),
        "HF_HUB_OFFLINE": "1",
        "MEM0_TELEMETRY": "False",
        "BASIC_MEMORY_NO_PROMOS": "1",
        "BASIC_MEMORY_AUTO_UPDATE": "false",
        "BASIC_MEMORY_LOGFIRE_ENABLED": "false",
        "BASIC_MEMORY_FORCE_LOCAL": "true",
        "BASIC_MEMORY_SEMANTIC_SEARCH_ENABLED": "false",
    }
    stored = notes[:ENTRIES]
    queries = [" ".join(re.findall(r"[^\W_]+", note)[-6:]) for note in stored]
    driver = [str(home / "env/bin/python"), str(_DRIVER), name]
    texts = json.dumps([["add", note] for note in stored] + [["search", query] for query in queries[-20:]])
    said = subprocess.run(driver, input=texts, env=os.environ | environment, capture_output=True, text=True, check=True)
    loaded = json.loads(said.stdout.splitlines()[-1])
    load = _ours(home / "ours", stored, vectors)
    for action, given, command in (
        ("add", notes[ENTRIES:], ("teach", "It came up.")),
        ("search", queries, ("recall",)),
    ):

        def theirs(run: int, action: str = action, given: list[str] = given) -> float:
            return seconds(*driver, stdin=json.dumps([[action, given[run]]]), env=environment)

        def ours(run: int, given: list[str] = given, command: tuple[str, ...] = command) -> float:
            return seconds(*load.command(*command), "--", given[run], env=vectors)

        once_loaded = f"{median(loaded[action]) * 1000:.0f} ms once loaded"
        what = f"one {action}, {ENTRIES} real notes, {'with vectors' if name == 'mem0' else 'by words'}"
        yield Row(f"{name} {loaded['version']}, {what}", f"{_cold(theirs)}; {once_loaded}")
        yield Row(f"`soul {command[0]}`, the same", _cold(ours))


def _ours(folder: Path, notes: list[str], vectors: dict[str, str]) -> Workload:
    load = Workload(folder)
    for number, note in enumerate(notes):
        fields = {"type": "Lesson", "title": title_of(note), "scope": "global"}
        (load.soul.path / f"knowledge/lessons/note-{number}.md").write_text(frontmatter.write(fields, note))
    load.git("add", "-A")
    load.git("commit", "-qm", "Add lessons")
    load.time("reindex", env=vectors)
    return load


def _cold(action: Callable[[int], float]) -> str:
    own, floor = against_floor(action, _RUNS)
    return f"{own / floor:.0f} × floor ({own * 1000:,.0f} ms)"
