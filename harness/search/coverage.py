"""What an answer did not cover, because it did not wait for a large index to be built."""

from harness.base.bundled import load_prompt
from harness.base.workspace import Workspace
from harness.search.database import MEANWHILE, Progress


class Coverage:
    """A `Progress` that remembers how many files were still unread."""

    def __init__(self, progress: Progress | None = None) -> None:
        self.unread = 0
        self._progress = progress

    def __call__(self, doing: str, done: int, total: int) -> None:
        if doing == MEANWHILE:
            self.unread = max(self.unread, total - done)
        if self._progress:
            self._progress(doing, done, total)

    def caveat(self, workspace: Workspace) -> str:
        """For a model. Empty where all was covered."""
        return load_prompt("agents/recall/unread.md", workspace.root, number=f"{self.unread:,}") if self.unread else ""
