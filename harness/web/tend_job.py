"""A tend in the background, so that the pages go on answering."""

import threading

from harness.base.project import Project
from harness.judges.choice import EMBEDDED
from harness.operations.tending import Tending, tend
from harness.soul.soul import Soul


class TendJob(threading.Thread):
    """It asks no model, whatever judge is set: a button spends no tokens."""

    def __init__(self, soul: Soul, project: Project | None) -> None:
        super().__init__(daemon=True)
        self._soul, self._project = soul, project
        self.doing = ""
        # Stays None if it crashes, which the terminal shows.
        self.report: Tending | None = None

    def run(self) -> None:
        self.report = tend(self._soul, {"judge": EMBEDDED}, project=self._project, progress=self._note)

    def _note(self, doing: str, done: int, total: int) -> None:
        self.doing = f"{doing}: {done:,} of {total:,}"
