"""Made-up workspaces of a given size."""

import json
import random
import subprocess
import time
from itertools import accumulate
from pathlib import Path

from benchmarks.measuring import SOUL, seconds
from harness.base.project import Project
from harness.base.workspace import Workspace
from harness.instance.capture import capture
from harness.instance.instance import Instance
from harness.store.creation import open_soul

AS_PERSON = (
    "-c",
    "user.name=Bench",
    "-c",
    "user.email=bench@localhost",
    "-c",
    "commit.gpgSign=false",
    "-c",
    "gc.auto=0",
)


class Words:
    """Words as unevenly used as real ones."""

    def __init__(self, seed: int = 0) -> None:
        spelling = random.Random(0)
        self._vocabulary = ["".join(spelling.choices("abcdefghiklmnoprstuvw", k=7)) for _ in range(20_000)]
        self._weights = list(accumulate(1 / rank for rank in range(10, 20_010)))
        self._chance = random.Random(seed)

    def __call__(self, number: int) -> str:
        return " ".join(self._chance.choices(self._vocabulary, cum_weights=self._weights, k=number))


class Workload:
    def __init__(self, folder: Path, concepts: int = 0, *, commits: bool = True) -> None:
        self.folder = folder
        self.project = folder / "project"
        self.project.mkdir(parents=True)
        self.workspace = Workspace(folder / "home")
        self.soul = open_soul(self.workspace)
        self.words = Words()
        for number in range(concepts):
            # Not by the YAML library, which would take longer than all that is measured.
            fields = f"type: Lesson\ntitle: {self.words(7)}\ndescription: {self.words(14)}\nscope: global"
            file = self.soul.path / f"knowledge/lessons/lesson-{number}.md"
            file.write_text(f"---\n{fields}\n---\n\n{self.words(40)}\n")
        if concepts and commits:
            self.git("add", "-A")
            self.git("commit", "-qm", "Add lessons")
            self.git("gc", "-q")

    def command(self, *arguments: object) -> tuple[object, ...]:
        return (SOUL, *arguments, "--home", self.workspace.root, "--project", self.project)

    def time(self, *arguments: object, env: dict[str, str] | None = None) -> float:
        return seconds(*self.command(*arguments), env=env)

    def git(self, *arguments: str) -> None:
        subprocess.run(["git", "-C", self.soul.path, *AS_PERSON, *arguments], check=True, capture_output=True)

    def add_notes(self, instances: int, each: int, outcome: str = "promote") -> Path:
        """Pending notes. Returns a file with a ready verdict for each."""
        verdicts = []
        for _ in range(instances):
            instance = Instance.create(self.workspace, self.soul.name, Project.at(self.project))
            for _ in range(each):
                text = f"{self.words(25).capitalize()}."
                note = capture(instance, text, durable=False)
                verdicts.append(
                    {"note": note, "outcome": outcome, "kind": "lesson", "body": text, "reason": "It is useful."}
                )
        file = self.folder / "verdicts.json"
        file.write_text(json.dumps({"verdicts": verdicts}))
        return file

    def add_commits(self, number: int) -> None:
        """History alone: promotions' messages, with no files."""
        commands = []
        for position in range(number):
            trailers = f"Note: n{position}\nInstance: i{position // 5}\nJudge: embedded\nOutcome: promote\nKind: lesson"
            message = (
                f"Learn: {self.words(7)}\n\nWhy: {self.words(15)}\n\nThe note said:\n> {self.words(30)}\n\n{trailers}\n"
            )
            parent = "from refs/heads/main^0\n" if position == 0 else ""
            committer = f"committer Bench <bench@localhost> {int(time.time())} +0000"
            commands.append(f"commit refs/heads/main\n{committer}\ndata {len(message)}\n{message}{parent}\n")
        self.soul.git.run("fast-import", "--quiet", stdin="".join(commands).encode())
