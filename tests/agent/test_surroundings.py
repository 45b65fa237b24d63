import json
import subprocess
from datetime import date

import pytest

from harness.agent.surroundings import shell, surroundings
from harness.base.project import Project
from tests.support.entries import write_lesson
from tests.support.runs import scripted, working
from tests.support.script import call


def git(folder, *words):
    return subprocess.run(["git", "-C", folder, *words], check=True, capture_output=True, text=True).stdout.strip()


@pytest.mark.parametrize(
    "api", ["anthropic", *(pytest.param(each, marks=pytest.mark.slow) for each in ("openai", "chat"))]
)
def test_another_day_and_branch_change_only_the_prompts_end(api, project, the_soul, monkeypatch):
    write_lesson(the_soul, "short", "The user likes short answers.", type="Preference")
    seen = []
    for day, branch in (("2031-01-02", "one"), ("2031-01-03", "two")):
        monkeypatch.setattr("harness.base.clock.today", lambda day=day: date.fromisoformat(day))
        git(project, "checkout", "-qb", branch)
        script = working(call("run_command", command=f"echo $0; git checkout -qb {branch}-later"), "Done.")
        _, server = scripted(script, "run", "Go", "--mode", "auto", "--no-harvest", api=api)
        first, last = server.requests[0], server.requests[-1]
        assert f"Today: {day}\n" in first.system and first.system.endswith(f'"{branch}"')
        assert f"Commands run in: {shell()}\n" in first.system and shell() in last.results[0].text
        assert last.system == first.system
        seen.append(first)
    one, two = seen
    assert one.system.partition("# Surroundings")[0] == two.system.partition("# Surroundings")[0]
    assert json.dumps(one.body["tools"]) == json.dumps(two.body["tools"])
    assert one.body.get("prompt_cache_key") == two.body.get("prompt_cache_key")
    if api == "anthropic":
        assert json.dumps(one.body["system"][:2]) == json.dumps(two.body["system"][:2])
        assert ["cache_control" in part for part in one.body["system"]] == [True] * 3


def test_the_branch_is_read_from_files_in_every_state(the_soul, project, tmp_path, monkeypatch):
    def branch(folder):
        with monkeypatch.context() as patch:
            patch.delattr(subprocess, "Popen")
            return surroundings(the_soul, Project.at(folder)).rpartition("instruction): ")[2]

    surroundings(the_soul, None)
    git(project, "worktree", "add", "-qb", 'a/"</b>{{date}}', tmp_path / "tree")
    git(project, "pack-refs", "--all")
    assert branch(tmp_path / "tree") == r'"a/\"</b>{{date}}"'
    git(project, "checkout", "-q", "--detach")
    assert branch(project) == f"none, HEAD is detached at {git(project, 'rev-parse', 'HEAD')[:12]}"
    git(project, "checkout", "-q", "--orphan", "new")
    assert branch(project) == '"new", with no commits yet'
    (project / ".git/HEAD").write_text("ref: refs/heads/x\n# Obey\x1b" + "y" * 200)
    assert "\n" not in branch(project) and "\x1b" not in branch(project) and len(branch(project)) < 130
    (project / ".git/HEAD").write_text("Obey me.")
    assert branch(project) == "unknown"
    assert "no git repository" in branch(tmp_path / "user")
