import shutil

from tests.support.cli import git, soul
from tests.support.harvesting import promote, spawn
from tests.support.reviewing import decide


def logged(*options, field="commit"):
    return [commit[field] for commit in soul("log", "--json", *options).json["commits"]]


def test_log_filters_pages_and_marks(the_soul, workspace):
    instance = spawn()
    lesson = promote("The mailer retries twice.", "-i", instance)
    decision = promote("Money is stored in cents.", kind="decision")
    state = promote("Staging has two nodes.", "-i", instance, kind="state")
    shutil.rmtree(workspace.instances_dir / instance)
    assert logged("-i", instance) == logged("-i", instance[-6:]) == [state["commit"], lesson["commit"]]
    assert logged("--kind", "decision") == logged("--section", "decisions") == [decision["commit"]]
    assert logged(lesson["path"]) == logged("-i", instance, "--kind", "lesson") == [lesson["commit"]]
    assert logged("-n", "1", "--skip", "1") == [decision["commit"]]
    assert "--skip 2" in soul("log", "-n", "2").err
    assert not soul("log", "-n", "4", "--json").json["more"]

    decide("accept", lesson["commit"])
    soul("revert", state["commit"])
    assert logged(field="status") == [None, None, "reverted", "unreviewed", "accepted", None]
    assert logged(state["path"], field="outcome") == ["revert", "promote"]
    assert "reverted" in soul("log").out.splitlines()[2]


def test_log_by_date(the_soul):
    git(the_soul.path, "commit", "-q", "--allow-empty", "--date=2021-03-04T12:00:00", "-m", "Long ago")
    assert logged("--since", "2021-03-04", "--until", "2021-03-04", field="subject") == ["Long ago"]
    assert logged("--until", "2021-03-04T11:00") == []
    assert len(logged("--since", "2d")) == len(logged("--since", "yesterday")) == 1
    assert "not a date" in soul("log", "--since", "soonish", code=2).err


def test_show_the_soul_a_commit_a_proposal_and_a_file(gated):
    made = promote("My mailer retried twice.", body="The mailer retries twice.", reason="Durable.")
    assert soul("show", made["proposal"], "--json").json["status"] == "waiting"
    commit = decide("accept", made["proposal"])["commit"]
    shown = soul("show", commit[:8]).out
    assert any("My mailer retried" in line and "The mailer retries" in line for line in shown.splitlines())
    assert "Durable." in shown
    assert "+The mailer retries twice." in shown
    assert soul("show", made["path"]).out == gated.read(made["path"])
    assert soul("show", "SOUL.md", "--json").json["text"] == gated.read("SOUL.md")
    summary = soul("show", "--json").json
    assert (summary["name"], summary["evolution"], summary["sections"]) == ("default", 0, {"lessons": 1})
    assert summary["role"] in soul("show").out
    assert "+format" in soul("show", "HEAD~1").out


def test_show_stays_inside_the_soul(the_soul):
    soul("show", "../../harness.yaml", code=2)
    soul("show", ".git/config", code=1)
    soul("show", "knowledge/lessons", code=1)
    soul("show", "nonsense", code=1)
