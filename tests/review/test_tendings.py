"""Deciding on changes to several entries, or that move one."""

from types import SimpleNamespace

import pytest

from harness.base.text import fold
from harness.soul.history import Timeline
from harness.soul.lineage import absorbed_wording
from harness.soul.rejections import rejections
from tests.support.cli import git, soul
from tests.support.harvesting import apply, assert_sound, capture, promote, verdict
from tests.support.reviewing import decide, entry_bytes, inbox_items, served_claims
from tests.support.tendings import KEY, propose_merge, propose_move

PORT = "The staging database listens on port 5433."
TLS = "Connections to staging need TLS."
BOTH = f"{PORT} {TLS}"
slow = pytest.mark.slow


@pytest.fixture
def two(the_soul):
    port, tls = apply([verdict(capture(text), body=text) for text in (PORT, TLS)])
    return SimpleNamespace(port=port, tls=tls, paths=(port["path"], tls["path"]), files=entry_bytes(the_soul))


def assert_only_the_change_is_unwanted(the_soul):
    assert served_claims(the_soul) == [TLS, PORT]
    assert (Timeline(the_soul).turned_down(), rejections(the_soul)) == ({KEY}, [])
    assert [item["type"] for item in inbox_items()] == ["commit", "commit"]


def test_an_accepted_merge_tells_both_stories_and_reverts_byte_for_byte(the_soul, two):
    merge = decide("accept", propose_merge(the_soul, *two.paths, body=BOTH))["commit"]
    assert (served_claims(the_soul), inbox_items(), rejections(the_soul)) == ([BOTH], [], [])
    story = soul("why", two.port["path"], "--json").json
    assert [each["commit"] for each in story["changes"]] == [two.port["commit"], two.tls["commit"], merge]
    assert soul("why", two.tls["path"], "--json").json["status"] == "superseded"
    assert [heir for _, heir in absorbed_wording(the_soul)[fold(TLS)]] == [two.port["path"]]
    assert merge[:8] in soul("revert", two.tls["commit"], code=1).err
    merged = entry_bytes(the_soul)

    revert = soul("revert", merge, "--json").json["commit"]
    assert entry_bytes(the_soul) == two.files
    assert_only_the_change_is_unwanted(the_soul)

    soul("revert", revert)
    assert (entry_bytes(the_soul), Timeline(the_soul).turned_down()) == (merged, set())
    assert_sound(the_soul)


def test_a_rejected_merge_rejects_no_claim_and_can_be_undone(the_soul, two):
    proposal = propose_merge(the_soul, *two.paths, body=BOTH)
    rejection = decide("reject", proposal)["commit"]
    assert_only_the_change_is_unwanted(the_soul)
    soul("revert", rejection)
    assert Timeline(the_soul).turned_down() == set()
    decide("accept", proposal, "--as", "Staging is on port 5433, with TLS.")
    assert served_claims(the_soul) == ["Staging is on port 5433, with TLS."]


@slow
def test_an_undone_merge_waits_again_and_a_rejected_one_can_be_accepted(the_soul, two):
    from harness.operations.decisions import undo

    proposal = propose_merge(the_soul, *two.paths, body=BOTH)
    undo(the_soul, [decide("accept", proposal)["commit"]])
    assert (entry_bytes(the_soul), Timeline(the_soul).turned_down()) == (two.files, set())
    decide("reject", proposal)
    assert decide("accept", proposal)["overrules"]
    assert (served_claims(the_soul), Timeline(the_soul).turned_down()) == ([BOTH], set())


def test_a_source_that_came_after_the_proposal_is_carried_over(the_soul, two):
    proposal = propose_merge(the_soul, *two.paths, body=BOTH)
    again = promote("TLS it is, for staging.", outcome="merge", target=two.tls["path"])
    decide("accept", proposal)
    assert the_soul.entry(two.port["path"]).source_notes == [two.port["note"], two.tls["note"], again["note"]]
    assert inbox_items() == []


@pytest.mark.parametrize("way", ["reword", pytest.param("revert", marks=slow), pytest.param("scope", marks=slow)])
def test_a_change_to_an_input_sends_the_proposal_back(the_soul, two, way):
    proposal, commit = propose_merge(the_soul, *two.paths, body=BOTH), two.tls["commit"]
    ways = {"reword": ("accept", commit, "--as", "Staging needs TLS 1.3."), "revert": ("revert", commit)}
    soul(*ways.get(way, ("accept", commit, "--scope", "global")))
    files = entry_bytes(the_soul)
    assert "soul tend" in soul("accept", proposal, code=3).out
    assert (entry_bytes(the_soul), Timeline(the_soul).turned_down()) == (files, set())
    assert proposal not in [item["id"] for item in inbox_items()]


@pytest.mark.parametrize("action", ["merge", pytest.param("move", marks=slow)])
def test_a_tending_that_is_reverted_with_git_rejects_no_claim(the_soul, two, action):
    if action == "merge":
        proposal = propose_merge(the_soul, *two.paths, body=BOTH)
    else:
        proposal, _ = propose_move(the_soul, two.tls["path"], "staging")
    git(the_soul.path, "revert", "--no-edit", decide("accept", proposal)["commit"])
    assert_only_the_change_is_unwanted(the_soul)


@slow
def test_removing_a_moved_entry_with_git_rejects_its_claim(the_soul, two):
    proposal, new = propose_move(the_soul, two.tls["path"], "staging")
    decide("accept", proposal)
    git(the_soul.path, "rm", "-q", new)
    git(the_soul.path, "commit", "-qm", "Tidy")
    assert [each.entry.body for each in rejections(the_soul)] == [TLS]


@slow
def test_the_entry_that_stands_cannot_be_reverted_from_under_a_merge(the_soul, two):
    merge = decide("accept", propose_merge(the_soul, *two.paths))["commit"]
    assert merge[:8] in soul("revert", two.port["commit"], code=1).err
    soul("revert", two.port["commit"], "--with-later")
    assert served_claims(the_soul) == [TLS]


@slow
def test_a_moved_entry_keeps_its_story_and_moves_back_with_what_it_has_gained(the_soul, two):
    old = two.tls["path"]
    proposal, new = propose_move(the_soul, old, "staging")
    move = decide("accept", proposal)["commit"]
    story = soul("why", old, "--json").json
    assert (story["path"], [each["commit"] for each in story["changes"]]) == (new, [two.tls["commit"], move])
    assert Timeline(the_soul).heirs() == {old: new}
    again = promote("TLS it is, for staging.", outcome="merge", target=new)
    soul("revert", move)
    assert the_soul.entry(old).source_notes == [two.tls["note"], again["note"]]
    assert (Timeline(the_soul).heirs(), rejections(the_soul)) == ({new: old}, [])
    assert again["commit"] not in [item["commit"] for item in inbox_items()]
    assert_sound(the_soul)


@slow
def test_a_move_reverts_byte_for_byte_and_is_restored(the_soul, two):
    move = decide("accept", propose_move(the_soul, two.tls["path"], "staging")[0])["commit"]
    moved = entry_bytes(the_soul)
    revert = soul("revert", move, "--json").json["commit"]
    assert entry_bytes(the_soul) == two.files
    assert_only_the_change_is_unwanted(the_soul)
    soul("revert", revert)
    assert entry_bytes(the_soul) == moved


@slow
def test_a_person_may_settle_a_contradiction_the_other_way(the_soul, two):
    proposal = propose_merge(the_soul, *two.paths, action="settle", Choose=two.paths)
    assert two.tls["path"] in soul("accept", proposal, "--keep", "memory.md", code=1).err
    decide("accept", proposal, "--keep", two.tls["path"])
    assert (served_claims(the_soul), Timeline(the_soul).heirs(), inbox_items()) == ([TLS], {}, [])


@slow
def test_several_decisions_are_undone_at_once(the_soul, two):
    command = soul("accept", two.port["commit"], two.tls["commit"]).out.partition("Undo all: soul ")[2].split()
    soul(*command)
    assert (entry_bytes(the_soul), len(inbox_items()), rejections(the_soul)) == (two.files, 2, [])


@slow
def test_a_pin_and_a_scope_that_came_after_a_proposal_survive_it(gated):
    old = decide("accept", promote(PORT)["proposal"])["path"]
    proposal = promote("Staging listens on port 6000.", outcome="supersede", target=old)["proposal"]
    soul("pin", old)
    soul("scope", old, "global")
    new = gated.entry(decide("accept", proposal)["path"])
    assert (new.path != old, new.pinned, new.scope) == (True, True, "global")


def test_a_harvest_does_not_learn_a_merged_entry_again(the_soul, two):
    decide("accept", propose_merge(the_soul, *two.paths, body=BOTH))
    note = capture(TLS)
    soul("harvest")
    assert served_claims(the_soul) == [BOTH]
    assert note in the_soul.entry(two.port["path"]).source_notes + [
        note for item in inbox_items() if item["path"] == two.port["path"] for note in item["note_ids"]
    ]
    assert soul("notes", "--json").json["notes"][-1]["status"] == "done"
