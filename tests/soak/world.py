"""Two clones of one soul, the things that people do to them, and what must hold whatever happens."""

import json
import random
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from tests.support.cli import git, make_project, soul

JUDGE = Path(__file__).with_name("judge.py")


@dataclass(frozen=True)
class Machine:
    home: Path
    project: Path

    @property
    def path(self):
        return self.home / "souls/team"

    def line(self, *arguments):
        return [*map(str, arguments), "--home", str(self.home), "--project", str(self.project), "--json"]

    def run(self, *arguments, code=0):
        return soul(*self.line(*arguments), code=code)

    def proposals(self):
        return git(self.path, "for-each-ref", "--format=%(refname:lstrip=2)", "refs/proposals").split()

    def recent_commits(self):
        return git(self.path, "log", "-12", "--no-merges", "--format=%H", "main").split()

    def corrupt_caches(self, chance):
        for file in [
            *self.home.glob(".cache/**/*.db*"),
            *self.home.glob(".cache/**/*.json"),
            *self.home.glob("memory.db*"),
        ]:
            try:
                with open(file, "r+b") as cache:
                    cache.seek(chance.randrange(file.stat().st_size + 1))
                    cache.write(chance.randbytes(3000))
            except OSError:
                continue


def make_machines(folder):
    project = make_project(folder / "project")
    git(folder, "init", "-q", "--bare", "-b", "main", "remote.git")
    first, second = Machine(folder / "first", project), Machine(folder / "second", project)
    first.run("new", "team")
    first.run("sync", "--remote", folder / "remote.git")
    second.run("clone", folder / "remote.git", "team")
    return first, second


def judge(*, honest):
    return f"command:{sys.executable} -S {JUDGE} {'honest' if honest else 'flaky'}"


def new_claim(chance: random.Random):
    return " ".join("".join(chance.choices("bcdfghklmnprstvz", k=6)) for _ in range(8)).capitalize() + "."


def settle(machines):
    """What a person would do after the storm: harvest, and sync until the clones agree."""
    for machine in machines:
        machine.run("harvest", "--judge", judge(honest=True))
    for machine in (*machines, machines[0]):
        assert machine.run("sync", code=None).code in (0, 3)


def check(machine, acknowledged):
    """Returns how many notes had each outcome."""
    notes = {note["note"]: note for note in machine.run("notes").json["notes"]}
    assert set(acknowledged) <= notes.keys(), f"lost: {set(acknowledged) - notes.keys()}"
    standing = _notes_named(machine, "main") + _notes_named(machine, "--no-walk", "--glob=refs/proposals")
    decided = _notes_named(machine, "--no-walk", "--glob=refs/decided")
    commits = set(git(machine.path, "rev-list", "main").split())
    outcomes = Counter()
    for name, note in notes.items():
        assert note["status"] != "pending", f"{name} is still pending"
        (verdict,) = note["verdicts"]
        outcomes["proposed" if verdict["proposed"] else verdict["outcome"]] += 1
        if verdict["proposed"]:
            is_once = standing[name] == 1 or (standing[name] == 0 and decided[name])
        else:
            is_once = standing[name] == bool(verdict["commit"]) and verdict["commit"] in (*commits, None)
            assert verdict["commit"] or verdict["outcome"] in ("hold", "drop"), json.dumps(note)
        assert is_once, f"{name} is in the soul {standing[name]} times: {json.dumps(note)}"
    git(machine.path, "fsck", "--strict", "--no-dangling")
    assert git(machine.path, "status", "--porcelain") == ""
    assert machine.run("check").json["problems"] == []
    left = [*(machine.path / ".git").rglob("*.lock"), *(machine.path / ".git").glob("soul-journal.json")]
    assert not left, left
    return outcomes


def _notes_named(machine, *revisions):
    return Counter(git(machine.path, "log", "--format=%(trailers:key=Note,valueonly)", *revisions, "--").split())
