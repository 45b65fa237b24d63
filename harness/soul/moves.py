"""Where a commit's entry is now. A sync moves an entry whose path another clone has taken."""

from collections.abc import Iterable

from harness.soul.history import Commit
from harness.soul.soul import Soul


class Moves:
    def __init__(self, soul: Soul, newest_first: Iterable[Commit]) -> None:
        self._git = soul.git
        self._moves = [each for each in newest_first if is_move(each)][::-1]

    def follow(self, sha: str, path: str) -> str:
        """Only a move that descends from the commit moved its entry: the other clone's stayed at that path."""
        for move in self._moves:
            if move.message.get("Moved-From") == path and self._git.is_ancestor(sha, move.sha):
                path = move.path
        return path

    def follow_all(self, touched: dict[str, set[str]]) -> dict[str, set[str]]:
        return (
            {sha: {self.follow(sha, path) for path in paths} for sha, paths in touched.items()}
            if self._moves
            else touched
        )


def is_move(commit: Commit) -> bool:
    return bool(commit.message.get("Moved-From"))
