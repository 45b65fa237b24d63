"""Cues steer when an entry is found, and are never served."""

import pytest

from harness.agent.memory import Memory
from harness.agent.skill_copies import copy_skills, skills_of
from harness.base.project import Project
from harness.connect.brief import session_brief
from harness.curate.tending.drafts import _pooled
from harness.formats.entry import LONGEST_CUE, MOST_CUES, Entry
from harness.formats.three_way import merge_entries
from harness.harvester.reshaping import reworded
from harness.instance.instance import Instance
from harness.search.index import Index
from harness.search.vectors import Meanings
from harness.sync.twins import joined
from tests.support.cli import soul
from tests.support.entries import write_lesson, write_skill
from tests.support.harvesting import every_git_object, promote

PROXY = "The test suite hangs when `PROXY` is set; unset it first."
SYMPTOM = "pytest freezes on the office network"


def test_a_judges_cues_are_screened_bounded_and_shown_to_a_reviewer(the_soul, project):
    token = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
    cues = [SYMPTOM, SYMPTOM, " ", f"why is {token} refused", "long " * 200, *(f"wait {n}" for n in "abcdefghij")]
    done = promote(PROXY, cues=cues)
    entry = the_soul.entry(done["path"])
    assert entry.fields["cues"][0] == SYMPTOM and len(entry.fields["cues"]) == MOST_CUES
    assert max(map(len, entry.fields["cues"])) <= LONGEST_CUE and token not in every_git_object(the_soul)
    assert not entry.changed(cues=["other"]).protected
    assert SYMPTOM in soul("show", done["commit"]).out


def test_cues_follow_a_repeat_a_refinement_and_a_successor(the_soul, project):
    path = promote("The api listens on port 8080.", cues=["connection refused", "is 8080 open"])["path"]
    promote("Port 8080 is where the api listens.", outcome="merge", target=path, cues=["anything at all"])
    assert the_soul.entry(path).cues == ["connection refused", "is 8080 open"]
    refined = "The api listens on port 8080, over TLS only."
    promote(refined, outcome="merge", target=path, body=refined, cues=["handshake fails"])
    assert the_soul.entry(path).cues == ["handshake fails", "connection refused", "is 8080 open"]
    heir = promote("The api listens on port 9090, over TLS only.", outcome="supersede", target=path)["path"]
    assert the_soul.entry(heir).cues == ["handshake fails", "connection refused"]


def test_cues_survive_an_edit_and_a_sync():
    base = Entry("knowledge/a.md", {"cues": ["is Acme down", "slow start"]}, "Acme needs a warm cache.")
    assert reworded(base, "The client needs a warm cache.", "human:me").cues == ["slow start"]
    ours, theirs = (base.changed(cues=[*base.cues, cue]) for cue in ("ours", "theirs"))
    assert merge_entries(base, ours, theirs).cues == joined(ours, theirs).cues == [*base.cues, "ours", "theirs"]


@pytest.mark.parametrize(
    ("written", "cues"), [("one", ["one"]), ([{"Error": "no space"}, 404, None], ["Error: no space", "404"])]
)
def test_cues_are_read_as_people_write_them(written, cues):
    assert Entry("knowledge/a.md", {"cues": written}).cues == cues


def test_cues_find_an_entry_and_are_served_by_no_route(the_soul, project, tmp_path):
    path = write_lesson(the_soul, "proxy", PROXY, cues=[SYMPTOM])
    skill = write_skill(the_soul, "ship", "Use when releasing.", metadata={"cues": '["zebra rollout"]', "own": "kept"})
    here = Project.at(project)
    memory = Memory(the_soul, Instance.create(the_soul.workspace, the_soul.name, here), the_soul.settings())
    for query, target in (("pytest freezes", path), ("zebra rollout", skill)):
        assert [hit["path"] for hit in soul("recall", query, "--json").json["results"]] == [target]
    with Index(the_soul) as index:
        hooked = index.on_shelf(lambda shelf: shelf.spelled(shelf.search("pytest freezes", here, 1)[0], here))
    copy_skills(the_soul, skills_of(the_soul, here), tmp_path / "copies")
    copy = (tmp_path / "copies/ship/SKILL.md").read_text()
    routes = [soul("prompt", "pytest freezes").out, soul("recall", "pytest freezes").out, hooked]
    routes += [memory.recall("pytest freezes"), memory.read_knowledge(path), session_brief(the_soul, here).text]
    assert all(text.count("hangs when") == 1 for text in routes) and "own: kept" in copy
    assert not any("office" in text or "zebra" in text for text in (*routes, copy, memory.load_skill("ship")))


def test_a_cue_finds_its_entry_by_meaning_and_leaves_twins_alike(with_vectors, the_soul, project):
    claim = "Pass `--no-mmap` to the loader."
    path = write_lesson(the_soul, "a", claim, cues=["The laptop overheats and its fan is loud."])
    write_lesson(the_soul, "b", claim)
    with Index(the_soul) as index:
        best = index.search("my computer gets very hot", None)[0]
        assert best.path == path and best.relevant and not best.matched
        assert index.reading(lambda database: Meanings(database, [1, 2]).around(0, [1], 1))[1] > 0.999


def test_entries_that_tending_merges_each_keep_a_share_of_their_cues():
    twins = [Entry(f"knowledge/{name}.md", {"cues": [f"{name}{n}" for n in range(5)]}, PROXY) for name in "ab"]
    assert _pooled(twins)["cues"] == ["a0", "b0", "a1", "b1", "a2", "b2", "a3", "b3"]
