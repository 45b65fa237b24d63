"""Driving the command: in this process where speed matters, and as a real process where that does."""

import io
import json
import os
import subprocess
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from harness.base import notices
from harness.cli import app

SOUL = str(Path(sys.executable).parent / "soul")


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def _checked(result, code):
    assert "Traceback" not in result.err, result.err
    assert code is None or result.code == code, f"exit {result.code}\n{result.out}\n{result.err}"
    return result


def soul(*arguments, code=0, stdin="", cwd=None, merged=False):
    """Runs in this process and asserts the exit code; None accepts any. `merged` joins stderr to stdout."""
    out = io.StringIO()
    err = out if merged else io.StringIO()
    given = io.TextIOWrapper(io.BytesIO(stdin.encode()))
    with redirect_stdout(out), redirect_stderr(err), mock.patch("sys.stdin", given), chdir(cwd or os.getcwd()):
        try:
            returned = app.run([str(argument) for argument in arguments])
        finally:
            notices.listen(None)
    return _checked(Result(returned, out.getvalue(), err.getvalue()), code)


def soul_process(*arguments, code=0, stdin="", cwd=None, env=None, program=SOUL):
    command = [program, *map(str, arguments)]
    environment = os.environ | (env or {})
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, cwd=cwd, env=environment, timeout=180)
    return _checked(Result(done.returncode, done.stdout, done.stderr), code)


def git(folder, *arguments):
    """git as a person with an identity would run it."""
    command = ["git", "-C", str(folder), "-c", "user.name=Tester", "-c", "user.email=tester@example.org", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def make_project(folder, remote=None, files=None):
    """A git repository with one commit of its own."""
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init", "-q", "-b", "main")
    for name, text in {"README.md": f"# {folder.name}\n", **(files or {})}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", f"Start {folder}")
    if remote:
        git(folder, "remote", "add", "origin", remote)
    return folder
