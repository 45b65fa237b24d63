"""Two clones of one soul, the things that people do to them, and what must hold whatever happens."""

import json
import random
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path

from harness.base.workspace import Workspace
from harness.soul.history import Timeline
from harness.soul.soul import Soul
from tests.soak.decisions import SQUASHED
from tests.support.cli import git, make_project, soul

JUDGE = Path(__file__).with_name("judge.py")
GIT_MOVES = ("revert", "rm", "reset", "squash", "reword", "rebase")


@dataclass(frozen=True)
class Machine:
    home: Path
    project: Path
    # The notes named by commits that a person rewrote or discarded.
    rewritten: set = field(default_factory=set, compare=False)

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

    def entries(self):
        paths = git(self.path, "ls-tree", "-r", "--name-only", "main", "knowledge/lessons").split()
        return [path for path in paths if path.endswith(".md") and not path.endswith("/index.md")]

    def use_git(self, move, chance):
        """Returns whether it could be done. As people do, it rewrites only what has not been pushed."""
        if move == "revert":
            try:
                git(self.path, "revert", "--no-edit", chance.choice(self.recent_commits()[:-1][:3] or ["none"]))
            except subprocess.CalledProcessError:
                git(self.path, "reset", "--hard")
                return False
            return True
        if move == "rm":
            if entries := self.entries():
                git(self.path, "rm", chance.choice(entries))
                git(self.path, "commit", "-m", "Tidy")
            return bool(entries)
        pushed = set(git(self.home.parent / "remote.git", "rev-list", "--all").split())
        newest = git(self.path, "log", "-3", "--first-parent", "--format=%H %P", "main").split("\n")
        own = list(takewhile(lambda ids: ids[0] not in pushed and len(ids) == 2, map(str.split, newest)))
        if not own:
            return False
        base = own[0 if move == "reword" else chance.randrange(len(own))][1]
        named = "--format=%(trailers:key=Note,key=Rejected-Note,valueonly)"
        self.rewritten.update(git(self.path, "log", named, f"{base}..main").split())
        if move == "reset":
            git(self.path, "reset", "--hard", base)
        elif move == "rebase":
            git(self.path, "rebase", "--force-rebase", base)
        else:
            git(self.path, "reset", "--soft", base)
            git(self.path, "commit", "--allow-empty", "-m", SQUASHED)
        return True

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
        result = machine.run("sync", code=None)
        assert result.code in (0, 3), result.out + result.err
    # A file that was removed with git is still in the indexes.
    machines[0].run("check", "--fix", code=None)
    for machine in machines:
        machine.run("sync")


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
        if name in machine.rewritten:
            is_once = standing[name] <= 1
        elif verdict["proposed"]:
            is_once = standing[name] == 1 or (standing[name] == 0 and decided[name])
        else:
            is_once = standing[name] == bool(verdict["commit"]) and verdict["commit"] in (*commits, None)
            assert verdict["commit"] or verdict["outcome"] in ("hold", "drop"), json.dumps(note)
        assert is_once, f"{name} is in the soul {standing[name]} times: {json.dumps(note)}"
    _check_inbox(machine)
    git(machine.path, "fsck", "--strict", "--no-dangling")
    assert git(machine.path, "status", "--porcelain") == ""
    assert machine.run("check").json["problems"] == []
    left = [*(machine.path / ".git").rglob("*.lock"), *(machine.path / ".git").glob("soul-journal.json")]
    assert not left, left
    return outcomes


def _check_inbox(machine):
    """What is in use has been reviewed or waits."""
    items = [item for item in machine.run("review").json["items"] if item["type"] in ("commit", "doubtful")]
    the_soul = Soul(Workspace(machine.home), "team")
    timeline = Timeline(the_soul)
    waiting = {
        timeline.moves.follow(item["commit"], item["path"]) if item["commit"] else item["path"] for item in items
    }
    unreviewed = {entry.path for entry in the_soul.entries() if entry.active and not entry.protected}
    assert unreviewed <= waiting, f"in use, unreviewed and not in the inbox: {unreviewed - waiting}"


def _notes_named(machine, *revisions):
    return Counter(git(machine.path, "log", "--format=%(trailers:key=Note,valueonly)", *revisions, "--").split())
