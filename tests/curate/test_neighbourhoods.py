"""Which entries a judge is shown together."""

import json
from collections import Counter
from pathlib import Path

import pytest

from harness.curate.tending.neighbourhoods import LARGEST, neighbourhoods
from harness.search.embedding import load_embedder
from harness.search.index import Index
from tests.support.entries import write_lesson

PAIRS = list(map(json.loads, (Path(__file__).parent.parent.parent / "training/pairs.jsonl").read_text().splitlines()))
RELATED = {
    "ru": ["Перед миграцией базы сделайте резервную копию.", "Резервная копия базы нужна до любой миграции."],
    "zh": ["部署之前必须清理构建缓存。", "先清理构建缓存再部署。"],
    "ar": ["يجب تحديث الشهادة قبل النشر", "قبل النشر لا تنس تحديث الشهادة"],
    "kiln": [
        "The kiln takes nine hours to cool.",
        "Kiln shelves need a coat of wash.",
        "Book the kiln on the sheet by the door.",
        "The kiln trips the fuse when the wheel runs.",
    ],
    "alone": ["Invoices are numbered per calendar quarter."],
}


def groups(the_soul):
    with Index(the_soul) as index:
        return [frozenset(entry.name for entry in group) for group in neighbourhoods(the_soul, index)]


def test_related_entries_meet_in_any_script_and_a_lone_one_costs_nothing(the_soul):
    assert groups(the_soul) == []
    names = {topic: [f"{topic}{number}" for number in range(len(claims))] for topic, claims in RELATED.items()}
    for topic, claims in RELATED.items():
        for name, claim in zip(names[topic], claims, strict=True):
            write_lesson(the_soul, name, claim)
    write_lesson(the_soul, "retired", RELATED["alone"][0], status="deprecated")
    write_lesson(the_soul, "it", "It is.")
    assert set(groups(the_soul)) == {frozenset(each) for each in names.values() if len(each) > 1}


def test_contradictions_meet_and_one_more_entry_changes_few_groups(the_soul):
    pairs = [pair for pair in PAIRS if pair["relation"] == "contradicts"]
    for number, pair in enumerate(pairs):
        write_lesson(the_soul, f"old{number}", pair["existing"])
        write_lesson(the_soul, f"new{number}", pair["note"])
    before = groups(the_soul)
    met = sum(any({f"old{number}", f"new{number}"} <= group for group in before) for number in range(len(pairs)))
    assert met > 0.95 * len(pairs)
    write_lesson(the_soul, "added", "The orders replica is rebuilt on Sundays.")
    after = groups(the_soul)
    assert set(before) < set(after) and len(after) <= len(before) + 2
    assert {"added", "old0"} <= after[0] and groups(the_soul) == after


def test_groups_are_made_afresh_when_they_pile_up_or_their_cache_is_damaged(the_soul):
    for number in range(14):
        write_lesson(the_soul, f"n{number}", f"The nightly export of the warehouse stops at row {number}.")
        assert sum(map(len, groups(the_soul))) <= 3 * (number + 1)
    [cache] = the_soul.workspace.cache_dir.glob("tending/*/groups-*.json")
    cache.write_text('{"groups": [7]}')
    assert len(frozenset().union(*groups(the_soul))) == 14


def test_a_crowd_of_near_alike_entries_is_sent_in_small_groups(the_soul):
    for number in range(120):
        write_lesson(the_soul, f"n{number}", f"The nightly export of the warehouse stops at row {number}.")
    found = groups(the_soul)
    sent = Counter(name for group in found for name in group)
    assert len(sent) == 120 and max(sent.values()) <= 2 and max(map(len, found)) <= LARGEST


def test_an_entry_that_goes_meanwhile_is_left_out(the_soul):
    claims = [*RELATED["zh"], *RELATED["ru"]]
    paths = [write_lesson(the_soul, f"n{number}", claim) for number, claim in enumerate(claims)]
    with Index(the_soul) as index:
        stream = neighbourhoods(the_soul, index)
        next(stream)
        for path in paths[::2]:
            (the_soul.path / path).unlink()
        assert list(stream) == []


def test_vectors_join_twins_that_share_no_word(the_soul, with_vectors):
    if not load_embedder(download=False):
        pytest.skip("the embedding model is not here")
    write_lesson(the_soul, "one", "Store money as integer minor units.")
    write_lesson(the_soul, "two", "Keep prices and balances in whole cents.")
    write_lesson(the_soul, "kiln", RELATED["kiln"][0])
    write_lesson(the_soul, "ru", RELATED["ru"][0])
    write_lesson(the_soul, "cat", "Кошка спит весь день.")
    assert groups(the_soul) == [{"one", "two"}]
