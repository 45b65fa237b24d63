import json
import shlex
import signal
import subprocess
from pathlib import Path

import pytest

from harness.instance.instance import Instance
from harness.instance.notes import read_notes
from tests.support.cli import SOUL, git, soul
from tests.support.hosts import wait_until
from tests.support.runs import only_instance

NOTE = "The test suite hangs when `PROXY` is set, because the mock server is then bypassed. Unset `PROXY` first."
TASK = '--help me with "the suite" 🙂. Never edit `vendor/` by hand.'


def script(text):
    return f"command:sh -c {shlex.quote(text)}"


@pytest.mark.parametrize(("agent", "mode"), [("claude", "acceptEdits"), ("codex", "workspace-write")])
def test_an_agent_runs_as_the_instance(the_soul, project, stand_ins, monkeypatch, agent, mode):
    (the_soul.path / "skills/release").mkdir(parents=True)
    (the_soul.path / "skills/release/SKILL.md").write_text("---\nname: release\ndescription: Cut one.\n---\n1. Tag.\n")
    monkeypatch.setenv("STAND_IN_NOTE", NOTE)
    monkeypatch.setenv("STAND_IN_EXIT", "7")
    options = ["--runtime", f"{agent} --model small", "--mode", "edit", "--json"]
    result = soul("run", *options, "--", TASK, code=7).json
    (call,) = stand_ins()
    assert (call["prompt"], call["model"], call.get("permission_mode") or call["sandbox"]) == (TASK, "small", mode)
    prompt = Path(call["env"]["SOUL_PROMPT_FILE"]).read_text()
    assert "Capture protocol" in prompt and "release: Cut one." in prompt and "load_skill" not in prompt
    if agent == "claude":
        assert call["append_system_prompt_file"] == call["env"]["SOUL_PROMPT_FILE"]
        assert Path(call["add_dir"][0], ".claude/skills/release/SKILL.md").exists()
    else:
        assert call["config"]["developer_instructions"] == prompt.strip()
    assert (result["answer"], result["status"], len(result["harvest"]["verdicts"])) == ("Done.", "failed", 2)
    assert sorted(note.text for note in read_notes(only_instance())) == ["Never edit `vendor/` by hand.", NOTE]
    assert not git(project, "status", "-s")
    (transcript,) = Path.home().rglob("*.jsonl")
    assert soul("learn", transcript, "--json").json["transcripts"][0]["messages"] == 0


def test_a_connected_projects_hooks_leave_a_launched_session_to_its_launcher(project, workspace, stand_ins):
    soul("connect", "claude")
    soul("new", "reviewer")
    soul("run", "-s", "reviewer", "--runtime", "claude", "Look.", "--json")
    assert stand_ins()[0]["context"] == ""
    assert [each.soul for each in Instance.all(workspace)] == ["reviewer"]


def test_any_program_can_capture_and_is_harvested(project):
    program = script(f'soul capture {shlex.quote(NOTE)} >&2; echo "$0|$SOUL_TASK|$SOUL_INSTANCE"') + " {task}"
    result = soul("run", "--runtime", program, "a; b", "--json").json
    assert (result["answer"], result["status"]) == (f"a; b|a; b|{result['instance']}", "done")
    assert [verdict["outcome"] for verdict in result["harvest"]["verdicts"]] == ["promote"]


def test_the_exit_code_is_the_programs_whatever_the_harvest_does(project, the_soul, monkeypatch):
    monkeypatch.setenv("SOUL_JUDGE", "command:gone")
    result = soul("run", "--runtime", script(f"echo more >> {the_soul.path}/SOUL.md"))
    assert "gone" in result.err and "changed during this run: SOUL.md" in result.err


def test_a_signal_reaches_the_program(project):
    command = [SOUL, "run", "--json", "--no-harvest", "--runtime", script("echo > ready; read line")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        wait_until((project / "ready").exists)
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 143
        assert json.load(process.stdout)["status"] == "interrupted"


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["cursor", "x"], 2, "not a runtime"),
        (["command:", "x"], 2, "not a runtime"),
        (["command:gone", "x"], 1, "missing"),
        (["claude"], 2, "needs a task"),
        (["codex", "x", "--max-turns", "3"], 2, "--max-turns"),
    ],
)
def test_a_bad_runtime_makes_no_instance(project, workspace, arguments, code, message):
    assert message in soul("run", "--runtime", *arguments, code=code).err
    assert not Instance.all(workspace)
