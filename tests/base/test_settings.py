import shutil

import pytest

from harness.base.config import Settings, user_config_path
from harness.base.workspace import Workspace
from tests.support.cli import git, soul
from tests.support.harvesting import capture, promote

LINE = "  review: auto"


@pytest.fixture
def write(the_soul, workspace, project, monkeypatch):
    def write(where, text):
        if where == "environment":
            monkeypatch.setenv(*text.split("="))
        elif where == "soul":
            file = the_soul.path / "soul.yaml"
            file.write_text(file.read_text().replace(LINE, text))
        else:
            file = workspace.config_path if where == "workspace" else user_config_path()
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)

    return write


def review():
    return soul("config", "review", "--json").json["settings"]["review"]


def assert_gated(the_soul):
    assert review()["value"] == "gated"
    promote("The mailer retries twice.")
    assert not list(the_soul.entries()) and soul("status", "--json").json["proposed"] == 1


@pytest.mark.parametrize(
    ("where", "text"),
    [("user", "review: gated"), ("workspace", "Review: Gated"), ("soul", "  REVIEW: 'gated'")],
)
def test_gated_anywhere_wins(write, the_soul, monkeypatch, where, text):
    monkeypatch.setenv("SOUL_REVIEW", "auto")
    write(where, text)
    assert_gated(the_soul)
    assert {"user": "config", "workspace": "harness", "soul": "soul"}[where] + ".yaml" in review()["source"]
    assert soul("check").out == "No problems.\n"


@pytest.mark.parametrize(
    ("where", "text"),
    [
        ("soul", "review: gated"),
        ("soul", "    review: gated"),
        ("soul", "\treview: gated"),
        ("soul", "  review:gated"),
        ("soul", "  reveiw: gated"),
        ("soul", "  review: gatd"),
        ("soul", "  gated: true"),
        ("soul", "review: manual"),
        ("soul", f"{LINE}\n  review: gated"),
        ("soul", f"{LINE}\nSettings: {{review: gated}}"),
        ("workspace", "settings:\n  review: gated"),
        ("user", "approval: gated"),
        ("environment", "SOUL_REVEIW=gated"),
    ],
)
def test_a_gate_asked_for_badly_is_on_and_named(write, the_soul, where, text):
    write(where, text)
    assert_gated(the_soul)
    assert "turn the review gate on" in soul("check", code=1).out


def test_the_gate_is_on_while_soul_yaml_cannot_be_read(the_soul, project):
    (the_soul.path / "soul.yaml").write_bytes(b"caf\xe9")
    assert_gated(the_soul)


def test_a_misplaced_gate_outlasts_its_file(write, the_soul):
    write("soul", "review: gated")
    git(the_soul.path, "commit", "-qam", "Gate")
    (the_soul.path / "soul.yaml").unlink()
    assert review()["value"] == "gated"


@pytest.mark.parametrize(
    ("where", "text", "cause"),
    [
        ("user", "review: manual", "Choose from: auto, gated"),
        ("workspace", "review: gated\nreview: auto", "appears twice"),
        ("workspace", "format: 1\n  review: gated", "not valid YAML"),
    ],
)
def test_otherwise_the_harvest_stops(write, the_soul, where, text, cause):
    capture("The mailer retries twice before it gives up, so tests of it must allow for that.")
    write(where, text)
    stopped = soul("harvest", code=1)
    assert cause in stopped.err + stopped.out and not list(the_soul.entries())
    assert cause in soul("check", code=1).out and cause in soul("config", code=1).err


def test_prose_about_reviews_and_gates_asks_for_nothing(write):
    write("soul", f"{LINE}\nhabits:\n  review: slowly\n  deploys: gated\n  rules:\n    - Review gates\n# review: gated")
    assert review()["value"] == "auto" and soul("check").out == "No problems.\n"


def test_other_settings_are_read_as_spelled_or_named(write, monkeypatch):
    write("soul", f"{LINE}\n  Max-Turns: 7\n  harvest_bach: 3\nrecall_budget: 9")
    monkeypatch.setenv("SOUL_MAX_TOKEN", "5")
    assert soul("config", "--json").json["settings"]["max_turns"]["value"] == 7
    said = soul("check", "--strict", code=1).out
    assert all(each in said for each in ("Write harvest_batch", "recall_budget outside", "Write max_tokens"))
    write("user", "max_turns: many")
    assert "cannot set max_turns" in soul("check", code=1).out


def test_config_changes_a_setting_in_any_spelling(write):
    write("user", "Review: gated\n")
    soul("config", "review", "--unset")
    assert review()["value"] == "auto"


@pytest.mark.parametrize("options", [(), ("--fix",)])
def test_check_tells_of_a_lost_repository(the_soul, project, options):
    promote("The mailer retries twice.")
    shutil.rmtree(the_soul.path / ".git")
    assert ".git: " in soul("check", *options, code=1).out


def test_doctor_says_that_our_commits_are_not_signed(tmp_path):
    (tmp_path / "user/.gitconfig").write_text("[commit]\ngpgSign = yes\n")
    finding = soul("doctor", "--json").json["checks"][0]
    assert finding["status"] == "warn" and "not signed" in finding["detail"]


def test_a_reset_keeps_a_misplaced_gate(write, the_soul):
    write("soul", f"{LINE}\nreview: gated")
    git(the_soul.path, "commit", "-qam", "Gate")
    soul("reset", "everything", "--yes")
    assert review()["value"] == "gated" and soul("check").out == "No problems.\n"


def test_an_import_of_a_souls_files_keeps_its_gate(write, the_soul, tmp_path):
    write("soul", "  review: gated")
    copy = shutil.copytree(the_soul.path, tmp_path / "copy", ignore=shutil.ignore_patterns(".git"))
    soul("import", copy, "--name", "again")
    assert soul("status", "-s", "again", "--json").json["review"] == "gated"


@pytest.mark.filterwarnings("ignore:.*may not")
def test_a_list_gathers_from_every_source_and_a_workspace_may_only_deny():
    soul("config", "allow", "pytest *")
    soul("config", "allow", "echo a, b")
    soul("config", "deny", "git push *")
    soul("config", "deny", "rm *", "--workspace")
    assert "may not set allow" in soul("config", "allow", "*", "--workspace", code=2).err
    workspace = Workspace.find()
    workspace.config_path.write_text(
        workspace.config_path.read_text() + "allow: ['*']\nmcpServers: {x: {command: y}}\n"
    )
    settings = Settings(workspace, {"allow": ["*"], "delegates": ["private"]}, {"allow": ("ruff *",)})
    assert settings.items("allow") == ["ruff *", "pytest *", "echo a, b"]
    assert settings.items("deny") == ["rm *", "git push *"]
    assert not settings.items("delegates") and settings.mcp_servers() is None
    soul("config", "--unset", "allow", "pytest *")
    assert Settings(workspace).items("allow") == ["echo a, b"]
    assert "does not have" in soul("config", "--unset", "allow", "pytest *", code=2).err
