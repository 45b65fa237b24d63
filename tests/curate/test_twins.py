"""With no model, two different claims are never taken for one."""

import json
import os
import random
import re
import tarfile
from dataclasses import replace
from pathlib import Path

import pytest

from harness.curate.twins import same_claims
from harness.formats.entry import Entry, is_concept_path
from harness.formats.interface import parse_entry

ROOT = Path(__file__).parent.parent.parent
PAIRS = [
    json.loads(line)
    for file in [*ROOT.glob("training/pairs*.jsonl"), ROOT / "harness/evaluation/pairs.jsonl"]
    for line in file.read_text().splitlines()
]
MUTATIONS = [
    (r"\d+", lambda found: str(int(found[0]) + 1)),
    (r"\b(?:not|never|no|only) ", ""),
    (r"\b(?:is|are|must) ", r"\g<0>not "),
    (r"\b(\w{3,}) (\w+) (?!\1)(\w{3,})\b", r"\3 \2 \1"),
    (r"(?<= )[A-Za-z]{2,}\b", lambda found: found[0].swapcase()),
    (r"`[^`\n]*[a-zA-Z][^`\n]*`", lambda found: found[0].swapcase()),
    (r"\w/\w", lambda found: found[0].replace("/", "/old/")),
    (r"[*<>=|\"-]", ""),
    (r"\.(?=\s|\Z)", " on Windows."),
    (r"(?m)^ +(?=\S)", ""),
]


def are_twins(one, other, own=None, theirs=None):
    entries = Entry("knowledge/a/x.md", own or {}, one), Entry("knowledge/b/x.md", theirs or {}, other)
    return bool(same_claims(entries))


def mutants(text, chance):
    for pattern, change in MUTATIONS:
        if places := list(re.finditer(pattern, text)):
            found = chance.choice(places)
            new = change(found) if callable(change) else found.expand(change)
            yield text[: found.start()] + new + text[found.end() :]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Builds need Java 21.", "builds need `Java` 21"),
        ("Le café est fermé.", "Le cafe\u0301 est ferme\u0301"),
        ("构建需要先清理缓存。", "构建需要先清理缓存"),
        (f"{'The runner is slow, ' * 3}so\nwait for it.  \n", f"{'The runner is slow, ' * 3}so wait for it."),
    ],
)
def test_layout_makes_no_other_claim(one, other):
    assert are_twins(one, other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Run `rm *.log` first.", "Run `rm .log` first."),
        ("Set DEBUG to trace it.", "Set debug to trace it."),
        ("`Makefile` is generated.", "`makefile` is generated."),
        ("Start with cd ..", "Start with cd ."),
        ("End with git add .", "End with git add"),
        ("The limit is 10² rows.", "The limit is 102 rows."),
        ("No, retry it.", "No retry it."),
        ('Quote it: `echo "$x"`.', "Quote it: `echo $x`."),
        ("Ports are free.", "Ports are free?"),
        ("```\na:\n  b: 1\n```", "```\na:\nb: 1\n```"),
        (f"```\n{'x' * 60}\nmake\n```", f"```\n{'x' * 60} make\n```"),
        ("Follow [the steps](steps.md).", "Follow [the steps](steps.md)."),
    ],
)
def test_a_sign_can_make_another_claim(one, other):
    assert not are_twins(one, other)


@pytest.mark.parametrize("key", ["title", "description", "applies_to", "anchors", "as_of", "stale_after"])
def test_one_body_is_two_claims_under_different_fields(key):
    body = "The limit is 60."
    assert not are_twins(body, body, {key: "staging"}, {key: "production"})
    assert are_twins(body, body, {key: "staging"}, {key: "staging", "tags": ["limits"]})


def test_a_title_that_quotes_the_claim_adds_nothing():
    body = "The limit is 60, so send less."
    assert are_twins(body, body, {"title": "The limit is 60"}, {"title": "Send less"})
    assert not are_twins(body, body, {"title": "The limit is 60"}, {"title": "The limit is 6"})


def test_no_labelled_pair_or_mutant_is_a_twin():
    assert not [each for each in PAIRS if each["relation"] != "duplicate" and are_twins(each["existing"], each["note"])]
    chance = random.Random(0)
    changed = [(claim, each) for claim in sorted({p["existing"] for p in PAIRS}) for each in mutants(claim, chance)]
    assert len(changed) > 1000 and not [pair for pair in changed if are_twins(*pair)]


@pytest.mark.slow
@pytest.mark.skipif("SOUL_SAMPLES" not in os.environ, reason="set SOUL_SAMPLES to the folder of sample tarballs")
def test_no_mutant_of_a_real_entry_is_its_twin():
    chance, tried = random.Random(0), 0
    with tarfile.open(Path(os.environ["SOUL_SAMPLES"]) / "oas-souls.tar.gz") as archive:
        for member in archive:
            if member.isfile() and is_concept_path(path := member.name.partition("/soul/")[2]):
                entry = parse_entry(path, archive.extractfile(member).read().decode())
                others = [replace(entry, body=body) for body in mutants(entry.body, chance)]
                others += [entry.changed(title=title) for title in mutants(entry.title, chance)]
                assert entry.problem or same_claims([entry, entry])
                assert not [other.title for other in others if same_claims([entry, other])]
                tried += len(others)
    assert tried > 3000
