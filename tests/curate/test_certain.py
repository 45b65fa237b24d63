"""What tending proposes with no model."""

from datetime import timedelta

import pytest

from harness.base import clock
from harness.base.project import Project, as_project
from harness.curate.tending.certain import certain_changes
from harness.instance.failure_log import Failure, FailureLog, write_failures
from harness.instance.instance import Instance, Use
from harness.search.index import Index
from tests.support.entries import write_lesson
from tests.support.harvesting import promote


def changes(the_soul):
    with Index(the_soul) as index:
        return list(certain_changes(the_soul, index))


def found(the_soul):
    return [(each.action, *(entry.name for entry in each.entries)) for each in changes(the_soul)]


def owned(name, **more):
    return {"scope": "project", "project": {"remote": f"example.org/{name}", **more}}


def write(the_soul, name, body, **fields):
    """As a harvest leaves it, in any scope."""
    owner = fields.pop("project", None)
    path = write_lesson(the_soul, name, body, signed=True, **fields)
    if owner:
        file = the_soul.path / path
        file.write_text(file.read_text().replace("---\n", f"---\nproject: {owner}\n", 1))
    return path


def use(the_soul, *uses, days_ago=0):
    instance = Instance.create(the_soul.workspace, the_soul.name, None)
    for path, how in uses:
        at = clock.stamp(clock.now() - timedelta(days=days_ago))
        instance.record_use(path, how, at=at, why="It is 9 now.", digest=the_soul.entry(path).digest)
    return instance


def test_twins_merge_within_a_scope_and_a_persons_stands(the_soul):
    claim = "The tests read config/test.yaml."
    write(the_soul, "learned", claim)
    write_lesson(the_soul, "mine", claim)
    write(the_soul, "gone", claim, status="deprecated")
    write(the_soul, "wish", claim, type="Preference")
    write(the_soul, "laptop", claim, project=as_project("laptop").as_dict())
    for name in ("shop", "blog"):
        write(the_soul, name, claim, **owned(name))
    write(the_soul, "shop-again", claim, **owned("shop"))
    assert found(the_soul) == [("merge", "mine", "learned"), ("merge", "shop-again", "shop")]


@pytest.mark.parametrize(
    ("claim", "fields", "widens"),
    [
        ("Pass `--no-pager` to git, e.g. in a script.", {}, True),
        ("Run scripts/setup first.", {}, False),
        ("Never edit schema.sql by hand.", {}, False),
        ("This repo has slow tests.", {}, False),
        ("Start the shop first.", {}, False),
        ("We use Postgres.", {"type": "Decision"}, False),
        ("Pin the compiler.", {"sources": [{"resource": "soul://note/n1"}]}, False),
    ],
)
def test_a_lesson_of_several_projects_widens_unless_it_is_their_own(the_soul, claim, fields, widens):
    for name in ("blog", "shop"):
        write(the_soul, name, claim, **owned(name), **fields)
    assert found(the_soul) == [("widen", "blog", "shop")] * widens


def test_an_entry_moves_once_its_section_has_opened(the_soul):
    path = promote("The tax vendor rounds up.", section={"name": "vendors", "reason": "They have quirks."})["path"]
    write(the_soul, "tagged", "Vendors bill monthly.", tags=["vendors"])
    assert not changes(the_soul)
    (the_soul.path / "knowledge/vendors").mkdir()
    assert [(each.action, each.paths, each.section) for each in changes(the_soul)] == [("move", [path], "vendors")]


def test_stale_is_past_due_or_with_every_file_gone(the_soul, tmp_path):
    (folder := tmp_path / "shop").mkdir()
    (folder / "here.py").touch()
    here = {"scope": "project", "project": Project.at(folder).as_dict()}
    write(the_soul, "due", "The freeze is on.", stale_after="2020-01-01")
    write(the_soul, "pinned", "The audit is on.", stale_after="2020-01-01", pinned=True)
    use(the_soul, (write(the_soul, "helps", "The sale is on.", stale_after="2020-01-01"), Use.HELPED))
    write(the_soul, "gone", "It is generated.", anchors=["gone.py"], **here)
    write(the_soul, "partly", "They must agree.", anchors=["gone.py", "here.py"], **here)
    write(the_soul, "elsewhere", "It is vendored.", anchors=["gone.py"], **owned("blog", path="/nowhere"))
    assert found(the_soul) == [("retire", "due"), ("retire", "gone")]


def test_a_dispute_stands_until_the_entry_helps_or_is_reworded(the_soul):
    paths = [write(the_soul, name, f"The {name} port is 8.") for name in ("wrong", "cleared", "reworded")]
    mine = write_lesson(the_soul, "mine", "My port is 8.")
    use(the_soul, (paths[0], Use.HELPED), days_ago=3)
    use(the_soul, *((path, Use.WRONG) for path in (*paths, mine, mine)), days_ago=2)
    use(the_soul, (paths[1], Use.HELPED), days_ago=1)
    write(the_soul, "reworded", "The reworded port is 9.")
    assert found(the_soul) == [("retire", "wrong")]
    assert "It is 9 now." in changes(the_soul)[0].reason
    use(the_soul, (mine, Use.WRONG))
    assert sorted(found(the_soul)) == [("retire", "mine"), ("retire", "wrong")]


def test_silence_counts_only_from_instances_that_give_feedback(the_soul):
    kinds = {"idle": {}, "pinned": {"pinned": True}, "wish": {"type": "Preference"}, "opened": {}}
    paths = [write(the_soul, name, f"The {name} one.", **fields) for name, fields in kinds.items()]
    given = [(path, Use.GIVEN) for path in (*paths, write_lesson(the_soul, "mine", "My own one."))]
    listed, useful = write(the_soul, "listed", "Only listed."), write(the_soul, "useful", "It helps.")
    for _ in range(9):
        use(the_soul, *given, (listed, Use.LISTED), (useful, Use.HELPED))
        use(the_soul, *given, (paths[-1], Use.OPENED))
    assert not changes(the_soul)
    use(the_soul, *given, (listed, Use.LISTED), (useful, Use.HELPED))
    assert found(the_soul) == [("retire", "idle")]
    assert "19 instances" in changes(the_soul)[0].reason


def test_a_lesson_that_is_served_and_still_paid_for_should_be_enforced(the_soul):
    path = write(the_soul, "port", "On EADDRINUSE, stop the old dev server first.")

    def fail(*uses):
        failure = Failure(clock.stamp(), "", "npm", "npm start", "Error: listen EADDRINUSE", "Error: listen EADDRINUSE")
        write_failures(use(the_soul, *uses), FailureLog(0, [failure]), 0)

    first = Instance.create(the_soul.workspace, the_soul.name, None)
    write_failures(first, FailureLog(0, [Failure("2020-01-01", "", "npm", "", "", "Error: listen EADDRINUSE")]), 0)
    fail()
    for _ in range(3):
        assert not changes(the_soul)
        fail((path, Use.GIVEN))
    [change] = changes(the_soul)
    assert (change.action, change.paths) == ("enforce", [path])
    assert "came back 4 times, in 3 instances that had the lesson" in change.reason
