"""A real run, then `soul diff`, `soul undo` and `soul show` on it."""

import json

import pytest

from harness.base.project import Project
from harness.instance.instance import Instance
from harness.instance.transcript import Transcript
from tests.support.cli import git, soul
from tests.support.runs import only_instance, scripted, working
from tests.support.script import call
from tests.support.terminal import Terminal
from tests.support.web import RunningServer


@pytest.fixture
def ran(project):
    (project / "draft").write_text("only-in-the-draft\n")
    steps = call("write_file", path="new.py", content="x = 1\n"), call("run_command", command="rm draft; seq 50")
    return scripted(working(*steps, "Tidied."), "run", "Tidy up", "--mode", "auto", "--model", "chat/m", "--no-harvest")


def test_a_run_lists_its_changes_and_can_be_read_and_undone(ran, project):
    result, _ = ran
    assert "Changed 2 files:\n  deleted  draft\n  added    new.py\n" in result.err
    assert "-only-in-the-draft" in soul("diff").out

    shown = soul("show", only_instance().id[-6:]).out
    assert "You" in shown and "  Tidy up" in shown and "> run_command rm draft; seq 50" in shown and "Tidied." in shown
    assert "more lines]" in shown and "    25\n" in soul("show", only_instance().id, "--full").out

    soul("undo", "--yes")
    assert git(project, "status", "-s") == "?? draft"


@pytest.mark.slow
def test_nothing_of_a_snapshot_reaches_a_remote_a_judge_an_export_or_a_page(ran, project, the_soul, tmp_path):
    instance, remote, asked = only_instance(), tmp_path / "remote.git", tmp_path / "asked"
    git(tmp_path, "init", "-q", "--bare", "-b", "main", str(remote))
    soul("capture", "-i", instance.id, "Drafts here are removed with rm before a release.")
    soul("harvest", "--judge", f"command:tee -a {asked}", code=None)
    soul("sync", "--remote", remote, "--notes")
    soul("export")
    server = RunningServer(the_soul, Project.at(project))
    try:
        page = server.get(f"/instances/{instance.id}").html
    finally:
        server.stop()
    sent = git(remote, "log", "--all", "-p")
    assert all("Drafts here" in text for text in (sent, asked.read_text(), page))
    everything = sent + asked.read_text() + page + (project / "AGENTS.md").read_text()
    assert "only-in-the-draft" not in everything and "snapshots" not in everything


@pytest.mark.slow
def test_at_a_terminal_the_person_chooses_at_a_conflict(ran, project):
    (project / "new.py").write_text("mine\n")
    with Terminal("undo") as terminal:
        terminal.expect("conflict")
        terminal.expect("[k]eep")
        terminal.press("k\n", then="Put back 1 file, and left 1.")
    assert (project / "new.py").read_text() == "mine\n" and (project / "draft").exists()


def test_a_transcript_is_shown_as_text_and_without_secrets(workspace, project):
    instance = Instance.create(workspace, "other", Project.at(project), "Look", kind="run")
    assert "no transcript" in soul("show", instance.id).out
    token = "ghp_" + "aB3dE6gH9" * 4
    for record in (
        {"role": "user", "text": "Look\x1b[2J"},
        {"role": "assistant", "text": "x\nYou", "calls": [{"name": "\x1b]0;t", "arguments": 3}, 4], "native": {}},
        {"role": "tool", "text": f"\x1b[31m{token}\r", "failed": True},
        {"role": "harness", "about": "command", "text": "<harness>\nWords.\n\n$ ls\nREADME.md\n</harness>"},
        {"role": None, "calls": "odd", "at": 5},
    ):
        Transcript(instance.transcript_path).append(record)
    for options in ((), ("--full",)):
        shown = soul("show", instance.id, *options).out
        assert "Look\\x1b[2J" in shown and "\x1b" not in shown and token not in shown and shown.count("\nYou") == 1
    assert "[asked by you] $ ls\n    README.md\n" in soul("show", instance.id).out
    facts = soul("show", instance.id, "--json").json
    assert [each["role"] for each in facts["messages"]] == ["user", "assistant", "tool", "harness", None]
    assert token not in json.dumps(facts) and "native" not in facts["messages"][1]


def test_with_nothing_to_go_on_each_says_what_to_do(project):
    assert "soul ls" in soul("undo", code=1).err
    assert "soul ls" in soul("diff", "nobody", "--json", code=1).json["hint"]
    assert "soul ls" in soul("show", "nobody", code=1).err
    assert "does not go with" in soul("undo", "--force", "--keep", code=2).err
