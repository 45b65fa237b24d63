"""Accepting something as another kind of entry, or for another scope."""

import pytest

from tests.support.cli import soul
from tests.support.harvesting import assert_sound, promote, subjects
from tests.support.reviewing import decide, entry_bytes

CLAIM = "We release on Tuesdays."


@pytest.mark.parametrize(("what", "section"), [("proposal", "decisions"), ("commit", "lessons"), ("note", "decisions")])
def test_it_takes_one_commit_which_can_be_reverted(request, what, section):
    the_soul = request.getfixturevalue("gated" if what == "proposal" else "the_soul")
    name = promote(CLAIM, outcome="hold" if what == "note" else "promote")[what]
    files, commits = entry_bytes(the_soul), len(subjects(the_soul))
    decision = decide("accept", name, "--kind", "decision", "--scope", "global")
    (entry,) = the_soul.entries()
    assert (entry.path, entry.section) == (decision["path"], section)
    assert (entry.kind, entry.scope, entry.project, entry.body) == ("decision", "global", None, CLAIM)
    assert len(subjects(the_soul)) == commits + 1
    soul("revert", decision["commit"])
    assert entry_bytes(the_soul) == files
    assert_sound(the_soul)


@pytest.mark.slow
def test_what_cannot_take_them_is_refused_and_still_waits(gated):
    proposal = promote(CLAIM)["proposal"]
    assert "cannot become a skill" in soul("accept", proposal, "--kind", "skill", code=1).err
    assert "--all" in soul("accept", "--all", "--scope", "global", code=2).err
    path = decide("accept", proposal)["path"]
    retirement = promote("We no longer do.", outcome="retire", target=path)["proposal"]
    assert "no kind or scope" in soul("accept", retirement, "--scope", "global", code=1).err
    decide("accept", retirement)
