"""Recall across English, German and Chinese: `python -m benchmarks.languages [CHOICE ...]`.

Each CHOICE is a value of the `embeddings` setting. Words alone and the built-in model are always measured.
"""

import os
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import mean
from unittest import mock

from benchmarks.measuring import Row
from harness.agent.system_prompt import recall_knowledge
from harness.base import yaml_text
from harness.base.config import SETTINGS
from harness.base.embedding_choice import VARIABLE
from harness.base.text import shorten
from harness.base.workspace import Workspace
from harness.formats import frontmatter
from harness.search.embedding import unavailable_reason
from harness.search.index import Index
from harness.search.unasked import CONSIDERED, bearing_on
from harness.soul.soul import Soul
from harness.store.creation import open_soul

_CASES = yaml_text.load_mapping(Path(__file__).with_suffix(".yaml").read_text(), "languages.yaml")
_BUDGET = int(SETTINGS["recall_budget"].default)


def stocked(folder: Path) -> Soul:
    soul = open_soul(Workspace(folder / "languages"))
    for number, entry in enumerate(_CASES["entries"]):
        fields = {"type": "Lesson", "title": shorten(entry["text"], 70)}
        (soul.path / _path(number)).write_text(frontmatter.write(fields, entry["text"]))
    return soul


def measure(soul: Soul, index: Index) -> dict[str, float]:
    results = defaultdict(list)

    def served(query: str) -> dict[str, list[str]]:
        return {
            "first": [hit.path for hit in index.search(query, None, 1)],
            "top five": [hit.path for hit in index.search(query, None, 5)],
            "prompt": list(recall_knowledge(soul, None, query, _BUDGET).recalled),
            "hook": [hit.path for hit in bearing_on(index.closest(query, None, CONSIDERED))],
        }

    for number, entry in enumerate(_CASES["entries"]):
        for language, query in zip(_CASES["languages"], entry["asked"], strict=True):
            kind = "same language" if language == entry["language"] else "across"
            for where, paths in served(query).items():
                results[f"{kind}: {where}"].append(_path(number) in paths)
    for query in (query for queries in _CASES["unanswered"] for query in queries):
        given = served(query)
        for where in ("prompt", "hook"):
            results[f"no answer: quiet {where}"].append(not given[where])
    return {name: mean(values) for name, values in results.items()}


def rows(folder: Path, choices: Sequence[str] = ()) -> Iterator[Row]:
    soul = stocked(folder)
    for choice in ("off", "on", *choices):
        with mock.patch.dict(os.environ, {VARIABLE: choice}), Index(soul) as index:
            index.embed()
            if choice != "off" and index.backlog():
                figures = f"not measured, because {unavailable_reason()}"
            else:
                figures = "; ".join(f"{name} {share:.2f}" for name, share in measure(soul, index).items())
        yield Row(f"Three languages, with `embeddings: {choice}`", figures)


def _path(number: int) -> str:
    return f"knowledge/lessons/n{number}.md"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for row in rows(Path(scratch), sys.argv[1:]):
            print(row, flush=True)
