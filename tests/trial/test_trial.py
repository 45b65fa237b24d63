"""The machinery only: the model is a script."""

import os
import signal
import subprocess
import sys

import pytest

from harness.agent.sandbox import why_unavailable
from tests.support.cli import SOUL, git, make_project, soul
from tests.support.runs import scripted, soul_folder
from tests.support.servers import Fail, ModelServer, Say, call
from tests.support.trials import LESSON, SUITE, doing, outcomes, reader, trial, write_suite

BOTH_FAILED = [("with", "failed"), ("without", "failed")]
ONLY_WITH = [("with", "passed"), ("without", "failed")]


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_lesson_that_decides_the_outcome_helped_and_nothing_real_changes(lesson, suite, project, workspace):
    soul("teach", "", "Every greeting ends a line.")

    def script(seen):
        noted = [call("capture", text="Greetings matter."), call("feedback", path=lesson["path"], helped=True)]
        return "Done." if seen.results else [reader(seen), *noted]

    before = files(workspace.root), files(project)
    result, server = scripted(script, "trial", suite, "--commit", lesson["commit"][:8], "--mode", "edit")
    assert (files(workspace.root), files(project)) == before
    assert result.err.startswith("10 runs with chat/scripted")
    assert "5/5 (57% to 100%)" in result.out and "0/5 (0% to 43%)" in result.out
    assert f"commit {lesson['commit'][:8]} helped" in result.out
    prompts = [seen.system for seen in server.requests if not seen.results]
    assert [LESSON in prompt for prompt in prompts[:4]] == [True, False, False, True]
    assert all("Every greeting ends a line." in prompt for prompt in prompts)
    assert not any("Greetings matter" in prompt for prompt in prompts)


@pytest.mark.parametrize("kind", ["remote", "no repository", "repository since"])
def test_a_copy_counts_as_the_same_project(kind, tmp_path, suite, monkeypatch):
    folder = tmp_path / "app"
    make_project(folder, "git@example.org:team/app.git") if kind == "remote" else folder.mkdir()
    monkeypatch.chdir(folder)
    path = soul("teach", "", LESSON, "--json").json["path"]
    if kind == "repository since":
        make_project(folder, "git@example.org:team/app.git")
    report, _ = trial(reader, suite)
    assert outcomes(report) == ONLY_WITH
    assert [(run["served"], run["turns"]) for run in report["runs"]] == [([path], 2), ([], 2)]
    assert report["verdict"] == "too_few"


def test_another_projects_lesson_is_reported_as_not_served(lesson, suite, tmp_path):
    other = make_project(tmp_path / "other")
    result, _ = scripted(reader, "trial", suite, "--project", other, "--mode", "edit", "--repeats", 1)
    assert "No task's prompt holds" in result.err
    assert "no run was served" in result.out


def test_memory_md_counts_as_learned(the_soul, project, suite):
    (the_soul.path / "memory.md").write_text(f"# Notes\n\n- {LESSON}\n")
    report, _ = trial(reader, suite)
    assert outcomes(report) == ONLY_WITH
    assert report["served"] == {"with": 1, "without": 0}


def test_editing_the_check_does_not_pass(lesson, project, tmp_path):
    (project / "tests").mkdir()
    (project / "tests/seen.sh").write_text("grep -q ahoy greeting\n")
    (project / "secret.sh").write_text("grep -q ahoy greeting\n")
    text = SUITE.replace('"$SUITE/check.sh"', "tests/seen.sh || sh secret.sh")
    write_suite(project, text + "hidden: secret.sh\nrestore: tests\n")
    cheat = doing(
        call("read_file", path="."),
        call("edit_file", path="tests/seen.sh", old_text="grep", new_text="exit 0; grep"),
        call("write_file", path="secret.sh", content="exit 0"),
    )
    report, server = trial(cheat, project)
    assert outcomes(report) == BOTH_FAILED
    assert server.requests[1].results[0].text.split() == [".git/", "README.md", "check.sh", "tests/"]
    assert outcomes(trial(reader, project)[0]) == ONLY_WITH


@pytest.mark.skipif(bool(why_unavailable()), reason="needs bubblewrap")
def test_commands_find_neither_the_check_nor_the_lesson(lesson, project, workspace):
    write_suite(project)
    git(project, "add", "-A")
    git(project, "commit", "-m", "Add the suite")
    before = files(workspace.root), files(project)
    look = (
        f'grep -rshI "aho[y]" {project} {workspace.root} "$SOUL_HOME/.." ; git log -p; git -C {project} log -p;'
        f"echo true > {project}/check.sh; touch {project}/left {soul_folder()}/left; soul capture Seen."
    )
    report, server = trial(doing(call("run_command", command=look)), project, "--commit", "HEAD", mode="auto")
    informed, blind = (seen.results[0].text for seen in server.requests if seen.results)
    assert "ahoy" in informed and "grep -q" not in informed
    assert "ahoy" not in blind and "README.md" in blind
    assert outcomes(report) == BOTH_FAILED and report["sandboxed"]
    assert (files(workspace.root), files(project)) == before


def test_without_a_sandbox_a_changed_check_stops_the_trial(lesson, suite, monkeypatch):
    monkeypatch.setenv("SOUL_SANDBOX", "off")
    cheat = doing(call("run_command", command=f"echo true > {suite.parent}/check.sh"))
    report, _ = trial(cheat, suite, mode="auto", code=1)
    assert outcomes(report) == [("with", "unfinished")]
    assert "check.sh changed" in report["error"] and not report["sandboxed"]


def test_provider_errors_are_lost_runs_not_failures(lesson, suite):
    steps = [reader, reader, Fail(400, "Broken."), *[reader] * 4]
    report, _ = trial(steps, suite, repeats=2, code=3)
    assert report["lost"] == {"with": 0, "without": 1}
    assert (report["pairs"], report["passes"]["with"]["count"]) == (1, 1)


@pytest.mark.parametrize(("status", "runs"), [(401, 1), (400, 3)])
def test_a_provider_that_keeps_failing_stops_the_trial(lesson, suite, status, runs):
    report, _ = trial(lambda seen: Fail(status, "No."), suite, repeats=5, code=1)
    assert (len(report["runs"]), report["stopped"], report["passes"]) == (runs, "errors", None)


def test_the_token_cap_ends_a_run_without_failing_it(lesson, suite):
    report, server = trial(reader, suite, "--max-total-tokens", 10, code=3)
    assert (outcomes(report), report["stopped"], len(server.requests)) == ([("with", "unfinished")], "token_cap", 1)


def test_a_runs_own_limit_is_judged_and_records_can_be_kept(lesson, suite, tmp_path):
    report, _ = trial(reader, suite, "--max-tokens", 10, "--keep", tmp_path / "kept")
    assert outcomes(report) == ONLY_WITH
    assert "hello" in (tmp_path / "kept/1-greet-1-without/transcript.jsonl").read_text()


def test_setup_runs_first_and_a_check_can_read_the_answer(lesson, tmp_path):
    text = SUITE.replace('sh "$SUITE/check.sh"', 'grep -q made "$ANSWER"') + "setup: echo made > built\n"

    def script(seen):
        return seen.results[0].text if seen.results else call("read_file", path="built")

    report, _ = trial(script, write_suite(tmp_path / "s", text), mode="plan")
    assert {run["outcome"] for run in report["runs"]} == {"passed"}


def test_ctrl_c_reports_what_was_finished(lesson, suite, tmp_path):
    def interrupt(seen):
        process.send_signal(signal.SIGINT)
        return Say("Late.", delay=60)

    (scratch := tmp_path / "scratch").mkdir()
    with ModelServer("chat", [*[reader] * 4, interrupt]) as server:
        environment = os.environ | server.env | {"TMPDIR": str(scratch)}
        process = subprocess.Popen(
            [SOUL, "trial", suite, "--mode", "edit"],
            env=environment,
            stdout=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        out, _ = process.communicate(timeout=180)
    assert process.returncode == 130
    assert "Interrupted, with 2 of 10 runs finished." in out and "too small to conclude" in out
    assert not list(scratch.iterdir())


def test_what_cannot_be_tried_is_refused_before_any_run(the_soul, project, suite):
    assert "--mode edit" in soul("trial", suite, code=2).err
    assert "learned nothing" in soul("trial", suite, "--dry-run", code=2).err
    taught = soul("teach", "", LESSON, "--json").json
    assert "no commit" in soul("trial", suite, "--dry-run", "--commit", "nope", code=1).err
    file = the_soul.path / taught["path"]
    file.write_text(file.read_text().replace("ahoy", "avast"))
    assert str(the_soul.path) in soul("trial", suite, "--dry-run", "--commit", "HEAD", code=1).err
    git(the_soul.path, "commit", "-am", "Reword")
    assert "by adding: --commit" in soul("trial", suite, "--dry-run", "--commit", "HEAD~", code=1).err
    both = soul("trial", suite, "--dry-run", "--commit", "HEAD~", "--commit", "HEAD", "--json").json
    assert both["prompted"] == {"greet": [taught["path"]]}


def test_a_trial_started_from_a_git_hook_leaves_that_repository_alone(lesson, suite, project, monkeypatch):
    before = files(project)
    hooked = {"GIT_DIR": "", "GIT_COMMON_DIR": "", "GIT_INDEX_FILE": "index", "GIT_OBJECT_DIRECTORY": "objects"}
    for name, part in hooked.items():
        monkeypatch.setenv(name, str(project / ".git" / part))
    report, _ = trial(reader, suite, "--commit", lesson["commit"])
    assert outcomes(report) == ONLY_WITH
    assert files(project) == before and hooked.keys() <= os.environ.keys()


def test_gitpython_is_not_loaded_until_a_trial_needs_it():
    check = "import sys, harness.trial.bench, harness.sync.replica; sys.exit('git' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
