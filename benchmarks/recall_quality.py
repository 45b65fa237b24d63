"""How often the right entry is found and reaches the prompt, and how often an unanswerable task gets nothing.

    python benchmarks/recall_quality.py SAMPLES QUERIES [QUERIES ...] [--cues FILE]

SAMPLES holds OAS souls as agents/NAME/soul/, unpacked or as oas-souls.tar.gz. All of their knowledge and skills go into
one soul. Each line of QUERIES is {"query": TEXT, "target": PATH}, where PATH is relative to SAMPLES, or null.
The FILE of cues is {PATH: [CUE, ...]}, written by a model that has the judge's instructions and has seen no query.
"""

import argparse
import json
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path
from statistics import mean

from harness.agent.system_prompt import recall_knowledge
from harness.base.config import SETTINGS
from harness.base.text import estimate_tokens
from harness.base.workspace import Workspace
from harness.formats.interface import write_entry
from harness.search.embedding import load_embedder, unavailable_reason
from harness.search.index import Index
from harness.soul.soul import Soul
from harness.store.creation import open_soul

BUDGET = int(SETTINGS["recall_budget"].default)
TARGETS = {
    "words": {"recall@5": 0.80},
    "words and vectors": {"recall@5": 0.93, "in the prompt": 0.85, "nothing injected": 0.80},
}
WITH_CUES = {"words and vectors": TARGETS["words and vectors"] | {"recall@5": 0.95}}


def gather(samples: Path, scratch: Path) -> Soul:
    if not (samples / "agents").is_dir():
        with tarfile.open(samples / "oas-souls.tar.gz") as archive:
            archive.extractall(samples := scratch / "samples", filter="data")
    soul = open_soul(Workspace(scratch / "workspace"))
    for folder in samples.glob("agents/*/soul"):
        shutil.copytree(folder / "knowledge", soul.path / "knowledge" / folder.parent.name)
        if (folder / "skills").is_dir():
            shutil.copytree(folder / "skills", soul.path / "skills", dirs_exist_ok=True)
    return soul


def in_soul(path: str) -> str:
    if not path.startswith("agents/"):
        return path
    _, agent, _, folder, rest = path.split("/", 4)
    return f"knowledge/{agent}/{rest}" if folder == "knowledge" else f"skills/{rest}"


def add_cues(soul: Soul, cues: dict[str, list[str]]) -> None:
    for path, texts in ((in_soul(path), texts) for path, texts in cues.items()):
        text = write_entry(soul.entry(path).changed(cues=texts), soul.read(path), soul.format)
        (soul.path / path).write_text(text)


def measure(soul: Soul, queries: list[dict[str, str]], lexical: bool) -> dict[str, float]:
    found, given, quiet, sizes = [], [], [], []
    with Index(soul) as index:
        for case in queries:
            knowledge = recall_knowledge(soul, None, case["query"], BUDGET, lexical=lexical)
            sizes.append(estimate_tokens(knowledge.text))
            if not case["target"]:
                quiet.append(not knowledge.recalled)
                continue
            target = in_soul(case["target"])
            found.append(target in [hit.path for hit in index.search(case["query"], None, 5, lexical=lexical)])
            given.append(target in knowledge.recalled)
    shares = {"recall@5": found, "in the prompt": given, "nothing injected": quiet}
    return {name: mean(values) for name, values in shares.items() if values} | {"most tokens": max(sizes)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("samples", type=Path)
    parser.add_argument("queries", type=Path, nargs="+")
    parser.add_argument("--cues", type=Path)
    arguments = parser.parse_args()
    modes = list(TARGETS) if load_embedder() else ["words"]
    if len(modes) == 1:
        print(f"Vectors are not measured, because {unavailable_reason()}.")
    missed = False
    with tempfile.TemporaryDirectory() as scratch:
        soul = gather(arguments.samples, Path(scratch))
        if arguments.cues:
            add_cues(soul, json.loads(arguments.cues.read_text()))
        with Index(soul) as index:
            index.embed()
            print(f"{sum(index.counts().values())} active entries")
        for file in arguments.queries:
            queries = [json.loads(line) for line in file.read_text().splitlines() if line.strip()]
            answerable = sum(bool(case["target"]) for case in queries)
            print(f"{file.name}: {answerable} queries with an answer, {len(queries) - answerable} without")
            for mode in modes:
                for name, value in measure(soul, queries, lexical=mode == "words").items():
                    target = (TARGETS | (WITH_CUES if arguments.cues else {}))[mode].get(name, 0)
                    missed |= value < target
                    verdict = f"target {target:.2f}: {'MISSED' if value < target else 'met'}" if target else ""
                    print(f"  {mode:18} {name:17} {round(value, 3):<6g} {verdict}".rstrip())
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
