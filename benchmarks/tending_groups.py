"""How often related entries land in one neighbourhood, among real ones, and what the groups cost.

    python -m benchmarks.tending_groups SAMPLES [PAIRS ...]

SAMPLES is as for recall_quality.py. Each line of PAIRS has an `existing` claim, a `note` and their `relation`.
Fragments are made by cutting real entries into their paragraphs, with and without their title's first words.
"""

import argparse
import json
import os
import random
import shutil
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import mean

from benchmarks.recall_quality import gather
from harness.base.text import first_sentence
from harness.curate.tending.neighbourhoods import neighbourhoods
from harness.formats import frontmatter
from harness.search.embedding import load_embedder
from harness.search.index import Index
from harness.search.shelf import text_hash
from harness.soul.soul import Soul

PAIRS = sorted(Path(__file__).parent.parent.glob("training/pairs*.jsonl"))
_FRAGMENTED, _ADDED = 10, 10


def groups_of(soul: Soul, *, afresh: bool = True) -> list[frozenset[str]]:
    if afresh:
        shutil.rmtree(soul.workspace.cache_dir / "tending", ignore_errors=True)
    with Index(soul) as index:
        return [frozenset(entry.path for entry in group) for group in neighbourhoods(soul, index)]


def path_of(claim: str) -> str:
    return f"knowledge/lessons/{text_hash(claim)}.md"


@contextmanager
def planted(soul: Soul, claims: set[str]) -> Iterator[list[frozenset[str]]]:
    for claim in claims:
        fields = {"type": "Lesson", "title": first_sentence(claim, 70)}
        (soul.path / path_of(claim)).write_text(frontmatter.write(fields, claim))
    yield groups_of(soul)
    for claim in claims:
        (soul.path / path_of(claim)).unlink()


def together(groups: list[frozenset[str]], claims: list[str]) -> bool:
    return any(group.issuperset(map(path_of, claims)) for group in groups)


def pairs(soul: Soul, file: Path) -> str:
    """In rounds, so that a claim has one partner at a time and no third text joins the two."""
    rounds: dict[int, list[dict[str, str]]] = defaultdict(list)
    seen: Counter[str] = Counter()
    for pair in map(json.loads, file.read_text().splitlines()):
        if pair["relation"] != "unrelated" and pair["existing"] != pair["note"]:
            rounds[seen[pair["existing"]]].append(pair)
            seen[pair["existing"]] += 1
    found = defaultdict(list)
    for some in rounds.values():
        with planted(soul, {pair[side] for pair in some for side in ("existing", "note")}) as groups:
            for pair in some:
                found[pair["relation"]].append(together(groups, [pair["existing"], pair["note"]]))
    return ", ".join(f"{relation} {sum(each)}/{len(each)}" for relation, each in sorted(found.items()))


def fragments(soul: Soul, title_words: int) -> str:
    cut = {
        entry.path: [" ".join([*entry.title.split()[:title_words], part]) for part in parts]
        for entry in soul.entries()
        if 3 <= len(parts := [part for part in entry.body.split("\n\n") if len(part) > 150 and part[0].isalpha()]) <= 6
    }
    paths, whole = sorted(cut), []
    random.Random(0).shuffle(paths)
    for start in range(0, 6 * _FRAGMENTED, _FRAGMENTED):
        texts = {path: soul.read(path) for path in paths[start : start + _FRAGMENTED]}
        for path in texts:
            (soul.path / path).unlink()
        with planted(soul, {part for path in texts for part in cut[path]}) as groups:
            whole += [together(groups, cut[path]) for path in texts]
        for path, text in texts.items():
            (soul.path / path).write_text(text)
    return f"{sum(whole)}/{len(whole)} sets whole in one group"


def cost(soul: Soul) -> str:
    entries = [entry for entry in soul.entries() if entry.active]
    groups, changed = groups_of(soul), []
    for entry in random.Random(0).sample(entries, _ADDED):
        text = soul.read(entry.path)
        (soul.path / entry.path).unlink()
        before = groups_of(soul)
        (soul.path / entry.path).write_text(text)
        changed.append(len(set(groups_of(soul, afresh=False)) - set(before)))
    return (
        f"{len(entries)} entries in {len(groups)} groups, each sent {sum(map(len, groups)) / len(entries):.2f} times; "
        f"one more entry changes {mean(changed):.1f} groups, at most {max(changed)}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("samples", type=Path)
    parser.add_argument("pairs", type=Path, nargs="*", default=PAIRS)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        soul = gather(arguments.samples, Path(scratch))
        for has_vectors in (True, False) if load_embedder() else (False,):
            os.environ["SOUL_EMBEDDINGS"] = "on" if has_vectors else "off"
            print(f"{'With vectors' if has_vectors else 'Words alone'}: {cost(soul)}")
            for file in arguments.pairs:
                print(f"  {file}: {pairs(soul, file)}")
            print(f"  fragments that name their topic: {fragments(soul, 4)}")
            print(f"  bare paragraphs: {fragments(soul, 0)}", flush=True)


if __name__ == "__main__":
    main()
