"""Several machines around one bare repository. Each has a workspace of its own, with a soul named team."""

from harness.base.workspace import Workspace
from harness.soul.soul import Soul
from tests.support.cli import git, soul
from tests.support.harvesting import promote


class Machine:
    def __init__(self, home):
        self.home = home
        self.path = home / "souls" / "team"

    @property
    def soul(self):
        return Soul(Workspace(self.home), "team")

    @property
    def head(self):
        return git(self.path, "rev-parse", "main")

    def run(self, *arguments, **options):
        return soul(*arguments, "--home", self.home, **options)

    def sync(self, *options, code=0):
        return self.run("sync", "--json", *options, code=code).json

    def learn(self, text, **fields):
        return promote(text, "--home", self.home, **fields)

    def read(self, path):
        return (self.path / path).read_text()

    def commit(self, files):
        """By hand, with git."""
        for path, text in files.items():
            (self.path / path).parent.mkdir(parents=True, exist_ok=True)
            (self.path / path).write_text(text)
        git(self.path, "add", "-A")
        git(self.path, "commit", "-qm", "Edit by hand")

    def edit(self, path, old, new):
        assert old in self.read(path)
        self.commit({path: self.read(path).replace(old, new)})

    def claims(self):
        return sorted(entry.body for entry in self.soul.entries() if entry.active)

    def proposals(self):
        return git(self.path, "for-each-ref", "--format=%(refname:lstrip=2)", "refs/proposals/").split()


class Team:
    def __init__(self, folder):
        self.folder = folder
        self.remote = folder / "team.git"
        git(folder, "init", "-q", "--bare", "team.git")
        self.first = Machine(folder / "first")
        self.first.run("new", "team")
        self.first.sync("--remote", self.remote)

    def clone(self, name):
        machine = Machine(self.folder / name)
        machine.run("clone", self.remote)
        return machine

    def branches(self):
        return git(self.remote, "for-each-ref", "--format=%(refname:lstrip=2)").split()

    def hook(self, script, name="pre-receive"):
        file = self.remote / "hooks" / name
        file.parent.mkdir(exist_ok=True)
        file.write_text(f"#!/bin/sh\n{script}\n")
        file.chmod(0o755)
        return file
