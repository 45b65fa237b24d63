"""Main's commits, kept from one reading to the next: in this process, and for a long history in the cache too.

A commit's id stands for all that came before it. So what was kept is used only where main leads straight back to its
newest commit, which it does not after a rebase, a reset, a merge or a purge.
"""

import gc
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from harness.base.errors import GitError
from harness.base.files import read_json_or_nothing, write_json
from harness.soul.commit import Commit
from harness.soul.message import Message
from harness.soul.soul import Soul

# Fewer are read from git about as quickly as from the cache.
WORTH_KEEPING = 200
_MOST_SOULS = 8

_in_memory: dict[Path, list[Commit]] = {}


def whole_history(soul: Soul, read: Callable[[str], Iterable[Commit]]) -> list[Commit]:
    """Newest first. `read` gives the commits of a revision or a range. The list is shared, so leave it as it is."""
    if (soul.path / ".git" / "shallow").exists():
        return list(read(soul.head()))  # It can gain older commits while its head stays.
    file = soul.workspace.cache_dir / "history" / f"{soul.name}.commits-v1.json"
    head, kept = soul.head(), _in_memory.get(file) or _load(file)
    if kept and kept[0].sha == head:
        _in_memory[file] = kept
        return kept
    since = _since(kept[0].sha, head, read) if kept else None
    fresh = list(read(head)) if since is None else since
    commits = fresh if since is None else [*since, *kept]
    if len(fresh) >= WORTH_KEEPING:
        _save(file, commits)
    if len(_in_memory) > _MOST_SOULS:
        _in_memory.clear()
    _in_memory[file] = commits
    return commits


def _since(known: str, head: str, read: Callable[[str], Iterable[Commit]]) -> list[Commit] | None:
    """None unless they form one line that starts at `known`."""
    try:
        found = list(read(f"{known}..{head}"))
    except GitError:
        return None
    is_line = found and found[-1].parents == (known,) and all(len(each.parents) == 1 for each in found)
    return found if is_line else None


def _load(file: Path) -> list[Commit]:
    # None of these objects is garbage, and the collector would go through them again and again as they are made.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        return [
            Commit(
                sha, tuple(parents.split()), time, author, Message(subject, reason, (), (), _pairs(trailers)), redone
            )
            for sha, parents, time, author, subject, reason, trailers, redone in read_json_or_nothing(file)["commits"]
        ]
    except (KeyError, TypeError, ValueError, AttributeError):
        return []
    finally:
        if was_collecting:
            gc.enable()


def _pairs(text: str) -> tuple[tuple[str, str], ...]:
    lines = iter(text.split("\n") if text else ())
    return tuple(zip(lines, lines, strict=True))


def _save(file: Path, commits: list[Commit]) -> None:
    def row(commit: Commit) -> tuple[object, ...]:
        message, facts = commit.message, (commit.sha, " ".join(commit.parents), commit.time, commit.author)
        trailers = "\n".join(part for pair in message.trailers for part in pair)
        return *facts, message.subject, message.reason, trailers, commit.is_rewritten

    with suppress(OSError):
        write_json(file, {"commits": list(map(row, commits))}, durable=False)
