import json
import os
import plistlib
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.cli import soul

AWKWARD = "it's 100% a $HOME \\ folder"


@pytest.fixture
def recorder(tmp_path, monkeypatch):
    """A program named soul, in an awkward folder, that prints how it was called."""
    program = tmp_path / "50% bin" / "soul"
    program.parent.mkdir()
    report = "import json, os, sys; print(json.dumps({'arguments': sys.argv[1:], 'environment': dict(os.environ)}))"
    program.write_text(f'#!/bin/sh\nexec "{sys.executable}" -c "{report}" "$@"\n')
    program.chmod(0o755)
    monkeypatch.setattr(sys, "argv", [str(program)])


def as_cron_runs_it(line):
    command = line.split(maxsplit=5)[5]
    assert not re.search(r"(?<!\\)%", command)
    return ["/bin/sh", "-c", command.replace("\\%", "%")]


def job_command(kind, *options):
    job = soul("schedule", "--kind", kind, "--json", *options).json
    if kind == "cron":
        return as_cron_runs_it(job["line"])
    return plistlib.loads(job["files"][0]["text"].encode())["ProgramArguments"]


@pytest.mark.parametrize("kind", ["cron", "launchd"])
def test_the_job_gets_all_it_needs_in_a_bare_environment(kind, recorder, tmp_path, monkeypatch):
    home, keys = tmp_path / AWKWARD, tmp_path / f"{AWKWARD}.env"
    keys.write_text("ANTHROPIC_API_KEY=from-the-file\n")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "from-the-shell")
    command = job_command(kind, "--home", home, "--env-file", keys, "--judge", "anthropic/m", "--max-tokens", 500)
    assert "from-the" not in " ".join(command)
    seen = json.loads(subprocess.run(command, env={}, cwd="/", capture_output=True, check=True).stdout)
    options = ["--home", str(home), "--judge", "anthropic/m", "--max-tokens", "500"]
    assert seen["arguments"] == ["harvest", "--all", "--quiet", *options]
    assert seen["environment"]["ANTHROPIC_API_KEY"] == "from-the-file"
    assert shutil.which("git", path=seen["environment"]["PATH"])


def test_the_cron_line_really_harvests(tmp_path):
    home = tmp_path / AWKWARD
    soul("new", "dev", "--home", home)
    soul("capture", "Rebased my branch just now, waiting for CI.", "--home", home)
    bare = {"HOME": os.environ["HOME"]}
    done = subprocess.run(job_command("cron", "--home", home), env=bare, cwd="/", capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "pending" not in [note["status"] for note in soul("notes", "--home", home, "--json").json["notes"]]


def test_systemd_units(recorder, tmp_path):
    options = ["--home", "/srv/a b%/$x", "--env-file", "/srv/a b%/env", "--every", "90m", "--json"]
    service, timer = soul("schedule", "--kind", "systemd", *options).json["files"]
    assert '--home "/srv/a b%%/$$x" --judge embedded' in service["text"]
    assert "EnvironmentFile=/srv/a b%%/env\n" in service["text"]
    assert "OnUnitActiveSec=90min\n" in timer["text"]
    assert Path(service["path"]).stem == Path(timer["path"]).stem
    if analyser := shutil.which("systemd-analyze"):
        paths = [tmp_path / Path(unit["path"]).name for unit in (service, timer)]
        for path, unit in zip(paths, (service, timer), strict=True):
            path.write_text(unit["text"])
        done = subprocess.run([analyser, "verify", *paths], capture_output=True, text=True)
        assert "soul-harvest" not in done.stderr


@pytest.mark.parametrize(
    ("every", "times"), [("30m", "*/30 * * * *"), ("1h", "0 * * * *"), ("6h", "0 */6 * * *"), ("1d", "0 12 * * *")]
)
def test_the_output_is_a_crontab_and_nothing_is_made(every, times):
    line, *rest = soul("schedule", "--kind", "cron", "--every", every).out.splitlines()
    assert line.startswith(times + " ")
    assert all(other.startswith("#") for other in rest if other)
    assert "crontab -e" in "".join(rest)
    assert not Path(os.environ["SOUL_HOME"]).exists()
    assert not list(Path.home().iterdir())


def test_launchd_output_can_be_saved_as_it_is():
    result = soul("schedule", "--kind", "launchd", "--every", "30m")
    assert plistlib.loads(result.out.encode())["StartInterval"] == 1800
    assert "launchctl bootstrap" in result.err


def test_the_judge_of_this_shell_is_spelled_out(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up")
    result = soul("schedule", "--json")
    assert result.json["judge"].startswith("anthropic/")
    assert result.json["needs"] == ["ANTHROPIC_API_KEY"]
    assert "does not exist yet" in result.err


def test_an_endpoint_is_carried_unless_it_holds_a_login(monkeypatch):
    options = ("schedule", "--kind", "cron", "--judge", "chat/m", "--json")
    monkeypatch.setenv("OPENAI_BASE_URL", "http://models.example/v1")
    assert "OPENAI_BASE_URL=http://models.example/v1" in soul(*options).json["line"]
    monkeypatch.setenv("OPENAI_BASE_URL", "http://me:pw@models.example/v1")
    result = soul(*options)
    assert result.json["needs"] == ["OPENAI_BASE_URL"]
    assert "me:pw" not in result.out


def test_a_named_soul_gets_a_job_of_its_own():
    soul("new", "dev")
    assert soul("schedule", "-s", "dev", "--json").json["command"][1:5] == ["harvest", "--soul", "dev", "--quiet"]


def test_a_command_judge_is_made_absolute(tmp_path):
    (tmp_path / "judge.sh").touch()
    judge = soul("schedule", "--judge", "command:sh judge.sh", "--json", cwd=tmp_path).json["judge"]
    assert judge == f"command:{shutil.which('sh')} {tmp_path.resolve() / 'judge.sh'}"


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--every", "soon"], "not an interval"),
        (["--every", "0m"], "not an interval"),
        (["--every", "45m"], "cannot repeat evenly"),
        (["--judge", "best"], "does not name a judge"),
        (["--judge", "command:"], "names no program"),
        (["--judge", "command:sh --password " + "hunter" + "22"], "holds a secret"),
        (["--env-file", "a\nb"], "holds a character"),
    ],
)
def test_bad_options_are_refused(options, said):
    assert said in soul("schedule", "--kind", "cron", *options, code=2).err
