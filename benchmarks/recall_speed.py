"""The time of `soul recall --lexical` as a whole process, against `python -c pass`, and the size of the prompt.

python benchmarks/recall_speed.py [--concepts 10000] [--runs 30]
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from itertools import accumulate
from pathlib import Path
from statistics import median

from harness.base.workspace import Workspace
from harness.formats import frontmatter
from harness.harvest.creation import open_soul

SOUL = str(Path(sys.executable).parent / "soul")
TARGET = 10


def fill(folder: Path, concepts: int) -> list[str]:
    """Writes 40-word lessons whose words are as unevenly used as real ones. Returns queries in the same words."""
    chance = random.Random(0)
    vocabulary = ["".join(chance.choices("abcdefghiklmnoprstuvw", k=7)) for _ in range(20_000)]
    weights = list(accumulate(1 / rank for rank in range(10, len(vocabulary) + 10)))

    def words(number: int) -> str:
        return " ".join(chance.choices(vocabulary, cum_weights=weights, k=number))

    for number in range(concepts):
        fields = {"type": "Lesson", "title": words(7), "description": words(14), "scope": "global"}
        (folder / f"lesson-{number}.md").write_text(frontmatter.write(fields, words(40)))
    return [words(8) for _ in range(100)]


def seconds(*command: str) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--concepts", type=int, default=10_000)
    parser.add_argument("--runs", type=int, default=30)
    arguments = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as scratch:
        soul = open_soul(Workspace(Path(scratch)))
        queries = fill(soul.path / "knowledge" / "lessons", arguments.concepts)
        shared = ("--lexical", "--json", "--home", scratch, "--project", scratch)
        print(f"First search, which builds the index: {seconds(SOUL, 'recall', queries[0], *shared):.1f} s")
        # Taken in turns, so that a busy machine slows both alike.
        pairs = [
            (seconds(sys.executable, "-c", "pass"), seconds(SOUL, "recall", queries[run % len(queries)], *shared))
            for run in range(arguments.runs)
        ]
        prompts = [subprocess.check_output([SOUL, "prompt", query, *shared]) for query in ("", *queries[:5])]
    floor, recall = (median(column) for column in zip(*pairs, strict=True))
    explanations = [json.loads(prompt)["explanation"] for prompt in prompts]
    tokens, budget = max(each["tokens"]["knowledge"] for each in explanations), explanations[0]["budget"]
    print(f"python -c pass: {floor * 1000:.0f} ms")
    print(f"soul recall --lexical: {recall * 1000:.0f} ms, {recall / floor:.1f} times that (target {TARGET})")
    print(f"Knowledge in the prompt: at most {tokens:,} tokens (budget {budget:,})")
    return int(recall / floor > TARGET or tokens > budget)


if __name__ == "__main__":
    sys.exit(main())
