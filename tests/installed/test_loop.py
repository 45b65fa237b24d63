"""The whole loop, from an installation outside the checkout."""

import json
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.support.cli import git, make_project, soul_process
from tests.support.servers import APIS, ModelServer, call

CHECKOUT = Path(__file__).parents[2]
CHECK = 'if [ -n "$PROXY" ]; then echo "E_HUNG: timed out behind PROXY"; exit 1; fi; echo passed\n'
NOTE = "Tests hung on my branch with E_HUNG until I unset PROXY."
LESSON = "The test suite hangs with `E_HUNG` when `PROXY` is set; unset it first."


def install(folder, requirement):
    """A new environment with only this package. Its dependencies are borrowed, so that nothing is downloaded."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    (next(folder.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    options = ["--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed", "--quiet"]
    subprocess.run([folder / "bin/python", "-m", "pip", "install", *options, requirement], check=True, cwd=folder)
    where = [folder / "bin/python", "-c", "import harness; print(harness.__file__)"]
    assert subprocess.check_output(where, cwd=folder, text=True).startswith(str(folder))
    return str(folder / "bin/soul")


@pytest.fixture(scope="module")
def from_wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    # With no target named, the wheel is built from the sdist, so both are proved.
    subprocess.run(
        [sys.executable, "-m", "build", "--no-isolation", "-o", folder, CHECKOUT], check=True, capture_output=True
    )
    return install(folder / "env", str(next(folder.glob("*.whl"))))


def reword(seen):
    (note,) = json.loads(seen.last.text)["notes"]
    assert any("E_HUNG: timed out" in line["text"] for line in note["evidence"])
    fields = {"outcome": "promote", "kind": "lesson", "title": "Tests hang when PROXY is set", "body": LESSON}
    return {"verdicts": [{"note": note["id"], "reason": "It saves a hung run.", **fields}]}


@pytest.mark.parametrize("api", APIS)
def test_run_two_knows_what_run_one_learned(api, from_wheel, tmp_path, workspace):
    project = make_project(tmp_path / "shop", files={"check.sh": CHECK})
    script = [
        call("run_command", command="PROXY=1 sh check.sh"),
        call("run_command", command="sh check.sh"),
        call("capture", text=NOTE),
        "The tests pass.",
        "Nothing more.",
        reword,
        "Done.",
        "Nothing more.",
    ]
    with ModelServer(api, script) as server:
        options = {"program": from_wheel, "cwd": project, "env": server.env}
        first = soul_process("run", "Run the tests", "--mode", "auto", "--json", **options).json
        soul_process("run", "The test suite hangs. Fix it.", "--no-harvest", **options)

    assert first["answer"] == "The tests pass."
    assert LESSON not in server.requests[0].system
    assert LESSON in server.requests[6].system
    assert NOTE not in server.requests[6].text
    log = git(workspace.souls_dir / "default", "log", "-1")
    assert "Learn: Tests hang when PROXY is set" in log
    assert f"> {NOTE}" in log
    assert f"Instance: {first['instance']}" in log
    assert f"Judge: {api}/scripted" in log


@pytest.mark.skipif(not (CHECKOUT / ".git").exists(), reason="needs a git checkout")
def test_the_loop_runs_with_no_key_from_a_git_url(tmp_path, project):
    program = install(tmp_path / "env", f"git+file://{CHECKOUT}")

    learned = soul_process("learn", CHECKOUT / "examples/team-notes.md", "--json", program=program).json
    prompt = soul_process("prompt", "The integration tests hang", program=program).out

    assert {"promote", "drop"} <= {verdict["outcome"] for verdict in learned["verdicts"]}
    assert "HTTP_PROXY" in prompt
    assert "Lost an hour" not in prompt
