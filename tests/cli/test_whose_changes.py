"""Hints that name their instance, commands in the background, and ignored files that a command deletes."""

import re
import shlex

import pytest

from harness.instance.snapshots_log import Log
from tests.instance.test_snapshots import Run, sh
from tests.support.cli import soul
from tests.support.runs import scripted, working
from tests.support.script import call

AUTO = ("--mode", "auto", "--model", "chat/m", "--no-harvest")


def typed(pattern, said):
    return shlex.split(re.search(pattern, said)[1])[1:]


@pytest.mark.slow
def test_hints_name_the_instance_and_a_bare_undo_points_to_it(workspace, project, tmp_path, monkeypatch):
    (other := tmp_path / "an other").mkdir()
    home = ("--home", str(workspace.root))
    monkeypatch.setenv("SOUL_HOME", str(tmp_path / "elsewhere"))
    steps = working(call("write_file", path="new", content="x"), "Done.")
    said = scripted(steps, "run", "Add", *AUTO, "--project", str(other), *home, "--max-turns", "1", code=3)[0].err
    again = typed("To go on: (.*)", said)
    assert {"--no-harvest", *home} <= set(again)
    assert "<harness>" not in (shown := soul("show", again[1], *home).out) and "[to the agent] The run" in shown

    scripted(working("Nothing to do."), "run", "Look", *AUTO, "--project", str(other), *home)
    undo = typed("`(soul undo.*?)`", said)
    assert typed("`(soul undo.*?)`", soul("undo", "--project", other, *home).err) == undo
    redo = typed("`(soul undo.*?)`", soul(*undo, "--yes").out)
    assert not (other / "new").exists()
    soul(*redo, "--yes")
    assert (other / "new").exists()


def test_changes_beside_a_background_command_are_recorded_and_stop_an_undo(workspace, project):
    run, running = Run(workspace, project), ["server"]
    run.snapshots.in_background.append(lambda: running)
    run.command("touch started")
    sh(project, "rm README.md")
    run.write("edited", "x\n")
    assert {each.name: bool(each.doubt) for each in run.snapshots.end_turn()} == {
        "README.md": True,
        "edited": False,
        "started": False,
    }
    with run.snapshots.undoing() as written:
        sh(project, "rm started; echo mine > mine")
        written.append("started")
    running.clear()
    assert [each.name for each in run.snapshots.between_turns()] == ["mine"]
    sh(project, "touch afterwards")
    assert run.changed() == {"mine": "added"}
    log = Log.read(run.store)
    assert {"mine", "edited"} <= {each.name for each in log.in_effect(log.last_turn())}

    assert "in the background" in run.undo(code=1).out
    run.undo("--keep")
    assert (project / "mine").exists() and not (project / "edited").exists()
    run.undo("--force")
    assert (project / "README.md").exists() and (project / "afterwards").exists()


@pytest.mark.slow
def test_what_a_background_command_does_as_the_run_ends_is_listed(project):
    start = call("run_command", command="trap 'rm README.md; exit' TERM; sleep 60 & wait", background=True)
    said = scripted(working(start, "Done."), "run", "Serve", *AUTO)[0].err
    assert "deleted  README.md (it changed while a command ran in the background" in said


def test_deleted_ignored_files_are_named_but_not_caches(workspace, project):
    sh(project, r"printf '.env\n*.log\ndata/\ndist/\nbuild/\nold/\n__pycache__/\n' > .gitignore; echo secret > .env")
    sh(project, "mkdir data dist build old __pycache__; touch data/{a,b} dist/1.js build/x old/x __pycache__/m.pyc")
    run = Run(workspace, project).command("touch own.log; rm -r .env data/a dist/1.js build old; touch dist/2.js")
    run.command("rm -r own.log __pycache__; mkdir build; echo again > .env")
    assert run.changed() == {".env": "deleted", "data/a": "deleted", "old/": "deleted"}
    assert ".env (ignored: there is no copy)" in (shown := run.diff().out) and "again" not in shown
    assert "old/ (a command deleted it, and it was ignored" in run.undo(code=3).out
    assert (project / ".env").read_text() == "again\n"


def test_file_tools_explain_a_bad_pattern_or_path_and_find_names_with_brackets(project):
    sh(project, "mkdir -p 'src/[slug]'; touch 'src/[id].ts' 'src/[slug]/page.js'")
    steps = (
        call("search_files", pattern="("),
        call("write_file", path="README.md/x/y", content="x"),
        call("search_files", glob="src/[id].ts"),
        call("search_files", glob="[slug]/*.[jt]s"),
    )
    result, _ = scripted(working(*steps, "Done."), "run", "Look", *AUTO, "--json")
    messages = soul("show", re.search(r"Instance (\S+)", result.err)[1], "--json").json["messages"]
    pattern, path, *found = (each["text"] for each in messages if each["role"] == "tool")
    assert "not a valid regular expression" in pattern and "README.md is a file, not a folder" in path
    assert found == ["src/[id].ts", "src/[slug]/page.js"]
