"""A waiting tending makes no choice for a person, and goes against none that they have made since."""

import re
import shlex

import pytest

from harness.curate.tending.change import Change, TendAction
from harness.curate.tending.proposing import propose
from harness.curate.tending.report import Tending
from tests.support.cli import soul
from tests.support.harvesting import apply, capture, verdict
from tests.support.reviewing import decide, entry_bytes, inbox_items, served_claims
from tests.support.tending import lessons
from tests.support.tendings import propose_move
from tests.support.terminal import Terminal

NOON, NIGHT = "Backups run at noon.", "Backups run at midnight."
slow = pytest.mark.slow


@pytest.fixture
def two(the_soul):
    return lessons(the_soul, noon=NOON, night=NIGHT)


def proposed(the_soul, action, paths, **more):
    report = Tending(the_soul.name, "embedded")
    propose(the_soul, [Change(TendAction(action), tuple(map(the_soul.entry, paths)), "Why not.", **more)], report, 0)
    assert report.refused == []
    return report.proposals[0].id


def test_accept_all_leaves_a_choice_and_a_bare_accept_tells_the_other_way(the_soul, two):
    name = proposed(the_soul, "settle", two, is_unsure=True)
    assert f"needs your choice; by default {two[0]} stands" in soul("review", "--list").out
    assert f"soul accept {name} --keep {two[1]}" in soul("accept", "--all").out
    said = soul("accept", name).out
    assert f"kept {two[0]} by default: the judge could not tell" in said and served_claims(the_soul) == [NOON]
    for line in re.findall("`(.*)`", said)[0].split(" && "):
        soul(*shlex.split(line)[1:])
    assert served_claims(the_soul) == [NIGHT]


@slow
def test_a_disputed_passage_is_a_choice_too(the_soul, two):
    name = proposed(the_soul, "settle", two, is_unsure=True, keep=two[0], passage=NIGHT)
    assert soul("accept", "--all", "--json").json == {"decisions": [], "errors": [], "left": [name]}
    assert f"kept {two[0]} by default" in decide("accept", name)["advice"]


@pytest.mark.parametrize(
    ("action", "later"),
    [
        ("retire", "pin"),
        *(pytest.param(*each, marks=slow) for each in [("retire", "accept"), ("settle", "pin"), ("settle", "accept")]),
        pytest.param("skill", "pin", marks=slow),
    ],
)
def test_a_later_decision_comes_first(the_soul, two, action, later):
    words = {"title": "Backups", "description": "Use when backups run.", "body": f"{NOON} {NIGHT}"}
    name = proposed(the_soul, action, two[action == "retire" :], **(words if action == "skill" else {}))
    soul(later, two[1])
    files = entry_bytes(the_soul)
    assert {"pin": "pinned", "accept": "renewed"}[later] in decide("accept", name, code=3)["advice"]
    assert entry_bytes(the_soul) == files


@slow
def test_a_pin_does_not_stop_a_choice_that_agrees_with_it(the_soul, two):
    name = proposed(the_soul, "settle", two, is_unsure=True)
    soul("pin", two[1])
    assert decide("accept", name, "--keep", two[1])["advice"] is None
    assert served_claims(the_soul) == [NIGHT]


@slow
def test_accepting_its_entries_commits_leaves_a_settling_fit(the_soul):
    paths = [each["path"] for each in apply([verdict(capture(text), body=text) for text in (NOON, NIGHT)])]
    proposed(the_soul, "settle", paths)
    soul("accept", "--all")
    assert served_claims(the_soul) == [NOON]


def test_a_tend_withdraws_a_retirement_and_spares_the_text_just_written(the_soul, two):
    soul("edit", two[0], "--text", f"---\ntype: Lesson\nstale_after: 2020-01-01\n---\n{NOON}")
    name = proposed(the_soul, "retire", two[:1])
    soul("edit", two[0], "--text", "Backups run at dawn.")
    for options in (["--dry-run"], []):
        report = soul("tend", "--judge", "embedded", "--json", *options).json
        assert ([each["id"] for each in report["withdrawn"]], report["proposals"], report["waiting"]) == ([name], [], 0)
    assert name not in [item["id"] for item in inbox_items()]


@slow
def test_the_log_follows_an_entry_through_its_moves(the_soul, two):
    path, commits = two[0], [each["commit"] for each in soul("log", two[0], "--json").json["commits"]]
    for section in ("backups", "storage"):
        name, path = propose_move(the_soul, path, section)
        commits.insert(0, decide("accept", name)["commit"])
    soul("pin", two[1])
    assert [each["commit"] for each in soul("log", path, "--json").json["commits"]] == commits


@slow
def test_the_walk_leaves_a_choice_out_of_all_even_once_it_is_shown(the_soul, two):
    name = proposed(the_soul, "settle", two, is_unsure=True)
    with Terminal("review") as terminal:
        terminal.expect("[q]uit [?]")
        assert f"needs your choice: {name}" in terminal.press("A", "[q]uit [?]")
        assert f"kept {two[0]} by default" in terminal.press("a", "That was the last.")
        terminal.press("q")
        assert terminal.finish() == 0
