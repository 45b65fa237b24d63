"""Making promotions in tests, through the real pipeline, with the test as the outside judge."""

import json
import subprocess
import sys

from tests.support.cli import git, soul


def capture(text, *options, cwd=None):
    return soul("capture", "--json", *options, "-", stdin=text, cwd=cwd).json["note"]


def spawn(*options, cwd=None):
    return soul("spawn", "--json", *options, cwd=cwd).json["instance"]


def verdict(note, outcome="promote", **fields):
    defaults = {"kind": "lesson"} if outcome == "promote" else {}
    return {"note": note, "outcome": outcome, "reason": "The test says so.", **defaults, **fields}


def apply(verdicts, *options, code=0):
    """The harvest's `verdicts`. Every pending note needs a verdict, or the exit code is 3."""
    text = json.dumps({"verdicts": verdicts})
    return soul("harvest", "--json", "--verdicts", "-", *options, stdin=text, code=code).json["verdicts"]


def promote(text, *options, outcome="promote", cwd=None, **fields):
    """Captures `text` and has it judged as told; by default it is promoted word for word. `options` are -s, -i, --home.

    promote("The port is 8080.", outcome="supersede", target=first["path"])
    """
    body = {"body": text} if outcome in ("promote", "supersede") else {}
    return apply([verdict(capture(text, *options, cwd=cwd), outcome, **body | fields)], *options)[0]


def subjects(the_soul):
    return git(the_soul.path, "log", "--format=%s").split("\n")


def every_git_object(the_soul):
    """The text of all objects, reachable or not."""
    command = ["git", "-C", str(the_soul.path), "cat-file", "--batch-all-objects", "--batch"]
    return subprocess.run(command, check=True, capture_output=True).stdout.decode(errors="replace")


def assert_sound(the_soul):
    """The repository is whole, the checkout is current, and nothing is left locked or half done."""
    git(the_soul.path, "fsck", "--strict", "--no-dangling")
    assert git(the_soul.path, "status", "--porcelain") == ""
    assert not list((the_soul.path / ".git").rglob("*.lock"))
    assert not (the_soul.path / ".git" / "soul-journal.json").exists()


PROMOTE_ALL = """
verdicts = [
    {"note": note["id"], "outcome": "promote", "kind": "lesson", "reason": "It is useful.", "body": note["text"]}
    for note in request["notes"]
]
"""


def command_judge(folder, code=PROMOTE_ALL):
    """A `command:` judge. `code` sees `request` and sets `verdicts`. Requests are logged in folder/requests.jsonl."""
    program = folder / "judge.py"
    program.write_text(
        "import json, os, sys, time\n"
        "line = sys.stdin.read()\n"
        f"open({str(folder / 'requests.jsonl')!r}, 'a').write(line)\n"
        f"request = json.loads(line)\n{code}\n"
        "print(json.dumps({'verdicts': verdicts}))\n"
    )
    return f"command:{sys.executable} -S {program}"
