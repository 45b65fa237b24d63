import os
import shutil
import socket
from pathlib import Path

import pytest

from tests.support.cli import soul


def checks(code=0):
    report = soul("doctor", "--json", code=code).json
    assert report["ok"] == (code == 0)
    assert all(check["hint"] for check in report["checks"] if check["status"] != "ok")
    return {check["name"]: check for check in report["checks"]}


def new_soul(name):
    return Path(soul("new", name, "--json").json["path"])


def test_a_fresh_machine_is_ready_and_nothing_is_made():
    found = checks()
    assert [found[name]["status"] for name in ("git", "workspace", "judge", "search")] == ["ok"] * 4
    assert found["model"]["status"] == found["vectors"]["status"] == "warn"
    assert "Ready to use." in soul("doctor").out
    assert not Path(os.environ["SOUL_HOME"]).exists()


def test_a_key_is_found_but_neither_shown_nor_tried(monkeypatch, with_vectors):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("doctor opened a connection"))
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up-key")
    found = checks()
    assert found["judge"]["detail"].startswith("anthropic/")
    assert "made-up-key" not in str(found)


@pytest.mark.parametrize(
    ("variable", "value", "name", "said"),
    [
        ("SOUL_MODEL", "anthropic/m", "model", "ANTHROPIC_API_KEY"),
        ("SOUL_JUDGE", "openai/m", "judge", "OPENAI_API_KEY"),
        ("SOUL_JUDGE", "command:no-such-judge", "judge", "no-such-judge"),
        ("SOUL_REVIEW", "sometimes", "settings", "gated"),
        ("SOUL_HOME", __file__, "workspace", "is a file"),
    ],
)
def test_a_setting_that_cannot_work_fails(variable, value, name, said, monkeypatch):
    monkeypatch.setenv(variable, value)
    found = checks(code=1)[name]
    assert found["status"] == "fail"
    assert said in found["detail"] + found["hint"]


def test_missing_git_fails_and_a_missing_sandbox_does_not(monkeypatch, tmp_path):
    new_soul("dev")
    monkeypatch.setenv("PATH", str(tmp_path))
    found = checks(code=1)
    assert [name for name, check in found.items() if check["status"] == "fail"] == ["git"]


def test_a_broken_file_warns_and_a_broken_soul_fails():
    first, second = new_soul("a"), new_soul("b")
    (first / "knowledge" / "binary.md").write_bytes(b"\xff\x00\xfe")
    found = checks()
    assert (found["soul a"]["status"], found["soul b"]["status"]) == ("warn", "ok")
    assert "binary.md" in found["soul a"]["detail"]
    shutil.rmtree(second / ".git")
    assert checks(code=1)["soul b"]["status"] == "fail"


def test_a_required_sandbox_that_is_missing_fails(monkeypatch, tmp_path):
    (tmp_path / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(tmp_path))
    assert checks()["sandbox"]["status"] == "warn"
    monkeypatch.setenv("SOUL_SANDBOX", "require")
    assert checks(code=1)["sandbox"]["status"] == "fail"
