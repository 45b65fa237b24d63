import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from harness.base.project import Project, normalise_remote
from tests.support.cli import git, make_project, soul, soul_process
from tests.support.harvesting import apply, assert_sound, capture, promote, spawn, verdict

TOOLS = Path(sys.executable).parent


@pytest.mark.parametrize("template", ["developer", "architect", "assistant"])
def test_new_makes_a_repository_without_a_git_identity(template):
    path = Path(soul("new", "dev", "--template", template, "--json").json["path"])
    assert {"SOUL.md", "soul.yaml", "memory.md", "knowledge", "skills"} <= set(os.listdir(path))
    assert git(path, "branch", "--show-current") == "main"
    assert git(path, "status", "--porcelain") == ""
    assert template in soul("prompt").out.lower()


def test_missing_git_is_named_and_leaves_no_half_soul(monkeypatch, workspace):
    monkeypatch.setenv("PATH", "")
    assert "git is not installed" in soul("new", "dev", code=1).err
    assert os.listdir(workspace.souls_dir) == []
    capture("Capture needs no git.")


@pytest.mark.parametrize("name", ["../up", "", "_templates", ".git", "a b"])
def test_a_bad_name_is_refused(name):
    assert "cannot name a soul" in soul("new", name, code=2).err


def test_the_first_soul_is_the_default_until_use():
    soul("new", "zeta")
    soul("new", "alpha")
    assert soul("status", "--json").json["soul"] == "zeta"
    soul("use", "alpha")
    assert soul("status", "--json").json["soul"] == "alpha"
    assert soul("-s", "zeta", "status", "--json").json["soul"] == "zeta"
    assert "exists already" in soul("new", "zeta", code=1).err
    assert "alpha, zeta" in soul("status", "-s", "zeeta", code=1).err


def test_a_workspace_is_found_from_inside_it(monkeypatch, tmp_path):
    monkeypatch.delenv("SOUL_HOME")
    soul("init", tmp_path / "team")
    assert soul("new", "dev", "--json", cwd=tmp_path / "team/instances").json["path"] == str(
        tmp_path / "team/souls/dev"
    )
    assert soul("new", "dev", "--json", cwd=tmp_path).json["path"] == str(tmp_path / "user/.soul/souls/dev")


def test_what_we_write_passes_the_validators(the_soul, project):
    first = promote("Deploy: step 2 needs `C:\\tools` --- see bug #12.", title="Deploy: step 2", tags=["a: b"])
    promote("Deploy: step 2 needs nothing.", outcome="supersede", target=first["path"])
    promote("The cluster has 3 nodes.", kind="state")
    steps = promote(
        "1. Stop it.\n2. Start it.",
        kind="skill",
        title="Restart: the --- worker",
        description="Use when: it hangs #1 --- again",
        tags=["a", "b"],
    )
    soul("accept", "--all")
    soul("teach", "It was slow.", "Use the cache.")

    for command in (
        ["okf-schema", "validate", "--path", the_soul.path / "knowledge"],
        ["agentskills", "validate", (the_soul.path / steps["path"]).parent],
    ):
        done = subprocess.run([TOOLS / command[0], *command[1:]], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
    assert_sound(the_soul)


def test_the_bundled_skills_are_valid():
    from skills_ref import validate

    folders = list((Path(__file__).parents[2] / "skills").iterdir())
    assert folders and [problem for folder in folders for problem in validate(folder)] == []


@pytest.mark.parametrize("what", ["workspace", "soul", "instance"])
def test_a_newer_format_is_refused(what, the_soul, workspace):
    instance = spawn()
    file = {
        "workspace": workspace.config_path,
        "soul": the_soul.path / "soul.yaml",
        "instance": workspace.instances_dir / instance / "instance.json",
    }[what]
    file.write_text(file.read_text().replace("format: 1", "format: 2").replace('"format": 1', '"format": 2'))
    assert "format version 2, newer" in soul("harvest", "-i", instance, code=1).err


def test_a_broken_soul_yaml_is_named_and_the_committed_one_serves(the_soul):
    file = the_soul.path / "soul.yaml"
    file.write_text("identity:\n\tname: x\n")
    result = soul("prompt")
    assert "soul.yaml is not valid YAML at line 2" in result.err
    assert "Software developer" in result.out
    assert file.read_text() == "identity:\n\tname: x\n"


def test_config_shows_sources_and_keeps_comments(monkeypatch, tmp_path):
    file = tmp_path / "user/.config/soul/config.yaml"
    file.parent.mkdir(parents=True)
    file.write_text("# mine\nmode: plan  # careful\n")
    soul("config", "mode", "edit")
    monkeypatch.setenv("SOUL_JUDGE", "embedded")

    settings = soul("config", "--json").json["settings"]

    assert file.read_text() == "# mine\nmode: edit  # careful\n"
    assert (settings["mode"]["value"], settings["mode"]["source"]) == ("edit", str(file))
    assert settings["judge"]["source"] == "$SOUL_JUDGE"
    assert "Choose from" in soul("config", "mode", "wild", code=2).err
    assert "no setting named" in soul("config", "colour", "red", code=2).err


def test_a_soul_or_workspace_cannot_grant_power(the_soul, workspace):
    identity = the_soul.path / "soul.yaml"
    identity.write_text(identity.read_text().replace("settings:\n", "settings:\n  mode: auto\n"))
    workspace.config_path.write_text("judge: 'command:touch x'\nharvest_batch: 3\n")
    result = soul("config", "--json")
    values = {name: each["value"] for name, each in result.json["settings"].items()}
    assert (values["mode"], values["judge"], values["harvest_batch"]) == ("ask", "", 3)
    assert "may not set mode" in result.err and "may not set judge" in result.err


@pytest.mark.parametrize(
    "url",
    ["git@Example.org:team/shop.git", "https://me:pw@example.org/team/shop/", "ssh://git@example.org:22/team/shop"],
)
def test_remotes_have_one_spelling(url):
    assert normalise_remote(url) == "example.org/team/shop"


def test_a_project_is_known_after_a_move_a_shallow_clone_or_a_first_commit(tmp_path):
    folder = tmp_path / "shop"
    folder.mkdir()
    bare = Project.at(folder).with_root()
    make_project(folder)
    git(folder, "commit", "--allow-empty", "-m", "Second")
    committed = Project.at(folder).with_root()
    git(tmp_path, "clone", "--depth=1", f"file://{folder}", "shallow")
    shutil.move(folder, tmp_path / "moved")
    stranger = make_project(folder, files={"other": "x"})

    assert bare.matches(committed)
    assert committed.matches(Project.at(tmp_path / "moved").with_root())
    assert committed.matches(Project.at(tmp_path / "shallow").with_root())
    assert not committed.matches(Project.at(stranger).with_root())


def test_the_folder_that_a_harvest_runs_in_means_nothing(project, tmp_path, monkeypatch):
    note = capture("Use tabs in the Makefile.")
    monkeypatch.chdir(make_project(tmp_path / "other"))
    apply([verdict(note, body="Use tabs in the Makefile.")])
    assert soul("recall", "tabs", "--json").json["results"] == []
    assert len(soul("recall", "tabs", "--json", "--project", project).json["results"]) == 1


def test_git_hook_variables_do_not_redirect_us(project, monkeypatch, workspace):
    before = git(project, "rev-parse", "HEAD")
    hooked = {"GIT_DIR": str(project / ".git"), "GIT_INDEX_FILE": str(project / ".git/index")}
    taught = json.loads(soul_process("teach", "Seen.", "Use the cache.", "--json", env=hooked).out)
    assert git(project, "rev-parse", "HEAD") == before
    assert git(workspace.souls_dir / "default", "rev-parse", "HEAD") == taught["commit"]


@pytest.mark.parametrize("name", ["SOUL.md", "memory.md"])
def test_a_persons_unfinished_merge_reaches_no_prompt(name, the_soul):
    (the_soul.path / name).write_text("<<<<<<< HEAD\n- mine\n=======\n- theirs\n>>>>>>> other\n")
    result = soul("prompt")
    assert "<<<<<<<" not in result.out and "You build and mend" in result.out
    assert f"{name} has conflict markers" in result.err


def test_memory_db_follows_a_command_that_changes_the_soul(workspace, project):
    soul("history")
    soul("teach", "Seen.", "Use the cache.")
    with closing(sqlite3.connect(workspace.root / "memory.db")) as database:
        assert database.execute("SELECT learning FROM learnings").fetchall() == [("Use the cache.",)]


def test_remember_does_not_commit_conflict_markers(the_soul):
    (the_soul.path / "memory.md").write_text("<<<<<<< HEAD\n- mine\n=======\n- theirs\n>>>>>>> other\n")
    assert "conflict markers" in soul("remember", "Be brief.", code=1).err


def test_a_broken_soul_yaml_that_was_committed_stops_nothing(the_soul):
    (the_soul.path / "soul.yaml").write_text("a: [b\n")
    git(the_soul.path, "commit", "-am", "Break it")
    soul("revert", "HEAD")
    assert soul("prompt").err == ""


def test_a_usage_error_is_json_too():
    assert "QUERY" in soul("recall", "--json", code=2).json["error"]
