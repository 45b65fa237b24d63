"""A soul's commits, filtered and a page at a time, each with where it stands in review."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import Any, NamedTuple

from harness.formats.listings import is_generated
from harness.soul import history
from harness.soul.history import Commit, Standing
from harness.soul.soul import Soul


@dataclass(frozen=True)
class Filter:
    """Every field that is set has to fit."""

    # A file or a folder of the soul.
    path: str = ""
    # An instance's id, or a start or an end of it.
    instance: str = ""
    kind: str = ""
    section: str = ""
    since: datetime | None = None
    until: datetime | None = None


class Logged(NamedTuple):
    commit: Commit
    # reverted, unreviewed or accepted; empty for a commit that needs no review.
    status: str

    def as_dict(self) -> dict[str, Any]:
        return self.commit.as_dict() | {"status": self.status or None}


class Page(NamedTuple):
    commits: list[Logged]
    has_more: bool


def read_log(soul: Soul, wanted: Filter | None = None, *, skip: int = 0, limit: int | None = 30) -> Page:
    """Newest first. History is read only as far as the page reaches."""
    found = list(islice(_matching(soul, wanted or Filter()), skip, None if limit is None else skip + limit + 1))
    shown = found[:limit]
    whole = {commit.sha: commit for commit in history.commits_by_id(soul, [each.commit.sha for each in shown])}
    return Page([Logged(whole[each.commit.sha], each.status) for each in shown], len(found) > len(shown))


def _matching(soul: Soul, wanted: Filter) -> Iterator[Logged]:
    section = wanted.section and ("skills" if wanted.section == "skills" else f"knowledge/{wanted.section}")
    places = [place.rstrip("/") for place in (wanted.path, section) if place]
    commits: Iterable[Commit] = history.brief_commits(soul)
    touched = {}
    if places:
        commits = list(commits)
        touched = touched_paths(soul, commits)
    standing = Standing()
    for commit in commits:
        standing.see(commit)
        # A verdict may be about an entry without touching its file.
        paths = {commit.path, *touched.get(commit.sha, ())}
        if all(any(f"{path}/".startswith(f"{place}/") for path in paths) for place in places) and _fits(commit, wanted):
            yield Logged(commit, standing.status(commit))


def touched_paths(soul: Soul, commits: Sequence[Commit]) -> dict[str, set[str]]:
    """By commit, the files that it changed, generated ones aside. A merge has none of its own.

    A promotion's trailers name its files. Comparing trees for those too takes seconds in a large soul.
    """
    named = (each for each in commits if each.outcome in (*history.HARVEST_OUTCOMES, "accept") and each.path)
    touched = {each.sha: {each.path, *each.message.all("Replaces")} for each in named}
    others = "".join(f"{each.sha}\n" for each in commits if each.sha not in touched)
    output = soul.git.run("diff-tree", "--stdin", "-r", "-z", "--root", "--no-renames", stdin=others.encode()).stdout
    records, sha = iter(output.decode(errors="surrogateescape").split("\0")), ""
    for record in records:
        if not record.startswith(":"):
            sha = record
        elif not is_generated(path := next(records)):
            touched.setdefault(sha, set()).add(path)
    return touched


def _fits(commit: Commit, wanted: Filter) -> bool:
    name, time = wanted.instance, datetime.fromisoformat(commit.time)
    return (
        (not name or any(each.startswith(name) or each.endswith(name) for each in commit.message.all("Instance")))
        and wanted.kind in ("", commit.message.get("Kind"))
        and (wanted.since is None or time >= wanted.since)
        and (wanted.until is None or time <= wanted.until)
    )
