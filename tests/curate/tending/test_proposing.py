import pytest

from harness.curate.tending.change import Change, TendAction
from harness.curate.tending.proposing import propose
from harness.curate.tending.report import Tending
from tests.support.cli import soul
from tests.support.entries import write_skill
from tests.support.tending import lessons

pytestmark = pytest.mark.slow


def proposed(the_soul, *changes):
    report = Tending(the_soul.name, "embedded")
    propose(the_soul, [Change(action, (the_soul.entry(path),), "4 times.") for action, path in changes], report, 0)
    return report


def test_advice_is_given_once_and_holds_its_entry_meanwhile(the_soul):
    one, other = lessons(the_soul, one="Quote globs in zsh.", other="Sort imports before a commit.")
    advice = [(TendAction.ENFORCE, one), (TendAction.ENFORCE, other)]
    report = proposed(the_soul, *advice, (TendAction.RETIRE, one))
    assert (len(report.proposals), report.blocked) == (2, 1)
    soul("accept", report.proposals[0].id)
    soul("reject", report.proposals[1].id)
    assert the_soul.entry(one).text("enforce") and the_soul.entry(other).active
    assert proposed(the_soul, advice[1]).proposals == []
    assert soul("check", "--json").json["problems"] == []


def test_a_link_to_a_retired_skill_becomes_text(the_soul):
    skill = write_skill(the_soul, "ship", "Use when shipping.")
    (path,) = lessons(the_soul, why=f"Follow [the steps](../../{skill}) on Mondays.")
    soul("accept", proposed(the_soul, (TendAction.RETIRE, skill)).proposals[0].id)
    assert the_soul.entry(path).body == "Follow the steps on Mondays." and not (the_soul.path / skill).exists()
