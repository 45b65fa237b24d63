"""Each documented limit is refused by name, in a process with little memory and processor time."""

import os
import subprocess
import sys

import pytest

from tests.support.cli import SOUL
from tests.support.harvesting import spawn

CAPPED = (
    "import os, resource, sys\n"
    "resource.setrlimit(resource.RLIMIT_CPU, (15, 15))\n"
    "if sys.platform == 'linux': resource.setrlimit(resource.RLIMIT_DATA, (400 * 2**20,) * 2)\n"
    "os.execv(sys.argv[1], sys.argv[1:])"
)
YAML = {
    "1 MiB": "a: " + "x" * 2**20,
    "64 levels": "a: " + "[" * 100_000 + "]" * 100_000,
    "10,000": "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}, *a{n - 1}]\n" for n in range(1, 40)),
}


def capped(*arguments, stdin=subprocess.DEVNULL):
    done = subprocess.run([sys.executable, "-c", CAPPED, SOUL, *arguments], stdin=stdin, capture_output=True, text=True)
    assert done.returncode in (0, 1, 3) and "Traceback" not in done.stderr, done.stderr
    return done.stdout + done.stderr


def huge(path):
    with open(path, "wb") as file:
        file.truncate(8 * 2**30)
    return path


def test_an_endless_note_on_stdin():
    with open("/dev/zero") as endless:
        assert "256 KiB" in capped("capture", "-", stdin=endless)


def test_a_huge_note_file_a_pipe_and_a_huge_file_to_learn(workspace, tmp_path):
    notes = workspace.instances_dir / spawn() / "notes"
    huge(notes / "huge.md")
    os.mkfifo(notes / "pipe.md")
    said = capped("harvest")
    assert "256 KiB" in said and "not a regular file" in said
    assert "20 MiB" in capped("learn", huge(tmp_path / "huge.md"))


@pytest.mark.parametrize("named", YAML)
def test_yaml_in_an_entry_and_in_soul_yaml(named, the_soul):
    (the_soul.path / "knowledge/lessons/bomb.md").write_text(f"---\n{YAML[named]}\n---\nText.\n")
    assert named in capped("check")
    (the_soul.path / "knowledge/lessons/bomb.md").unlink()
    (the_soul.path / "soul.yaml").write_text(YAML[named])
    assert named in capped("prompt")


def test_the_largest_note_is_harvested(workspace, tmp_path):
    notes = workspace.instances_dir / spawn() / "notes"
    for name, unit in {"marks": "`a_/.<", "words": "I never use the 1. ", "headings": "# \n"}.items():
        (notes / f"{name}.md").write_text((unit * 2**18)[: 2**18])
    assert "Judged 3 notes" in capped("harvest")
