"""A soul's commits: what each did, where it stands in review, and the log of them."""

import re
from collections.abc import Container, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum, auto
from functools import partial
from itertools import islice, pairwise
from typing import Any, ClassVar, NamedTuple

from harness.base import notices
from harness.base.errors import GitError, NotFoundError
from harness.base.git import Git, ObjectReader, TreeChange
from harness.soul.commit import HARVEST_OUTCOMES as HARVEST_OUTCOMES
from harness.soul.commit import Commit as Commit
from harness.soul.edits import Edits
from harness.soul.handwork import Handwork, Step
from harness.soul.kept_history import whole_history
from harness.soul.message import CommitOutcome, Message
from harness.soul.soul import BRANCH, Soul

PROPOSALS = "refs/proposals/"
# An accepted or rejected proposal is kept here, so that the decision can be undone.
DECIDED = "refs/decided/"
DECISIONS = (CommitOutcome.ACCEPT, CommitOutcome.REJECT, CommitOutcome.REVERT)

_FORMAT = "--format=%H%n%P%n%aI%n%an%n%cI %cn%n%B"
_BRIEF = "--format=%H%n%P%n%aI%n%an%n%cI %cn%n%s%n%n%(trailers:only,unfold)"
# What `git cherry-pick -x` puts among the trailers.
_PICKED = re.compile(r"\n\(cherry picked from commit \w+\)")

# By commit. Comparing large trees is slow, and each page of an inbox shows nearly the same commits as the last.
_diffs: dict[str, dict[str, TreeChange]] = {}
_MOST_DIFFS = 1000


class ReviewStatus(StrEnum):
    NONE = ""  # It needs no review.
    WAITING = auto()
    UNREVIEWED = auto()
    ACCEPTED = auto()
    REVERTED = auto()


@dataclass(frozen=True)
class FileChange:
    path: str
    before: bytes | None
    after: bytes | None
    # Set where it was read from git.
    mode: str = field(default="", compare=False)


def commits(soul: Soul, *options: str, revision: str = BRANCH, paths: tuple[str, ...] = ()) -> Iterator[Commit]:
    """Newest first, streamed. `options` go to `git log`."""
    try:
        for record in soul.git.records("log", "-z", _FORMAT, *options, "--end-of-options", revision, "--", *paths):
            yield _parse(record)
    except GitError:
        soul.head()  # The likeliest cause, which has an error of its own.
        raise


def brief_commits(soul: Soul, revision: str = BRANCH) -> Iterator[Commit]:
    """With subjects and trailers only. No commit comes before one that builds on it."""
    return commits(soul, "--date-order", _BRIEF, revision=revision)


class Timeline:
    """Every commit's subject and trailers, newest first, and where each stands after all that was done to it."""

    # The history that was last worked through, and what came of it. A page or a decision asks for it several times.
    _last: ClassVar[tuple[list[Commit], "Timeline"] | None] = None
    commits: list[Commit]
    # By commit: the revert that stands against it. A revert that was itself reverted counts for nothing.
    reverted: dict[str, str]

    def __init__(self, soul: Soul, revision: str = BRANCH, *, newest: list[Commit] | None = None) -> None:
        """Given the `newest` commits, it reads no others."""
        if problem := soul.off_main():
            notices.warn(problem)
        if newest is not None or revision != BRANCH:
            self._read(soul, list(brief_commits(soul, revision)) if newest is None else newest)
            return
        found = whole_history(soul, partial(brief_commits, soul))
        last = Timeline._last
        if last is None or last[0] is not found:
            self._read(soul, found)
            last = Timeline._last = found, copy(self)
        vars(self).update(vars(last[1]))
        # A ledger's timeline follows the decisions that it makes.
        self.commits, self.reverted = list(last[1].commits), dict(last[1].reverted)

    def _read(self, soul: Soul, found: list[Commit]) -> None:
        self.reverted = {}
        # By commit: who accepted it.
        self.accepted: dict[str, str] = {}
        # Promotions that need no review, since a person has tended or replaced their entries.
        self.absorbed: set[str] = set()
        self._absorbing: set[str] = set()
        self._confirmations: dict[str, list[str]] = {}
        # Promotions that a sync took out of use, and that a person has let back in.
        self._readmitted: set[str] = set()
        self.moves = Moves(soul, found)
        self.handwork = Handwork(soul, found, self.moves.follow, is_whole=not found or not found[-1].parents)
        self.commits = [self.handwork.mended.get(each.sha, each) for each in found]
        # By commit and path: the commit that took back that one file's change.
        self.undone: dict[tuple[str, str], str] = {}
        self._by_id = {each.sha: each for each in self.commits}
        # Entries whose harvested wording a person has since accepted, changed or removed.
        self._settled: set[str] = set()
        self._carriers = {step.key for step in self.handwork.carriers}
        # By path: the commit, such as a squash, that brought in a harvest's wording which nobody has reviewed.
        self.strays: dict[str, Commit] = {}
        for each in self.commits:
            self._see(each)
        if merge := next((each for each in found if len(each.parents) > 1 and each.is_by_hand), None):
            self._see_what_is_missing(soul.git.tree(found[0].sha), merge)

    def _see_what_is_missing(self, files: Container[str], merge: Commit) -> None:
        """A merge has no changes of its own to read, but a person may have left an entry out of it."""
        ended = set()
        for each in self.standing():
            path = self.moves.follow(each.sha, each.path)
            is_retirement = CommitOutcome.RETIRE in (each.outcome, each.message.get("Tend"))
            ended.update([path] if is_retirement and each.outcome not in DECISIONS else each.replaces)
            if each.outcome in HARVEST_OUTCOMES and path not in files and path not in ended:
                self.reverted[each.sha] = merge.sha

    def _see(self, commit: Commit) -> None:
        """Newest first, since a commit that has been taken back decides nothing."""
        if commit.sha in self.reverted:
            return
        if commit.decides or commit.outcome not in HARVEST_OUTCOMES:
            self._see_decision(commit)
        self._see_absorption(commit)
        if commit.sha in self.handwork.steps:
            self._see_handwork(commit)

    def _see_decision(self, commit: Commit) -> None:
        message = commit.message
        for sha in message.all("Reverts"):
            self._take_back(sha, commit)
        if person := message.get("Accepted-By"):
            withheld = message.all("Withholds")
            self._readmitted.update(withheld)
            self.accepted |= dict.fromkeys([*(message.all("Accepts") or [commit.sha]), *withheld], person)
        if commit.outcome == CommitOutcome.REVERT:
            self.undone |= {(sha, commit.path): commit.sha for sha in message.all("Restores")}

    def _see_handwork(self, commit: Commit) -> None:
        for step in filter(self.stands, self.handwork.steps[commit.sha]):
            for earlier in self.handwork.undoes.get(step.key, ()):
                self._undo(self._by_id[earlier.commit.sha], step.path, commit)
            if not step.after.is_unreviewed or step.path in self._absorbing:
                self._settled.add(step.path)
            elif step.rewords and step.key in self._carriers and step.path not in self._settled:
                self.strays.setdefault(step.path, commit)

    def _see_absorption(self, commit: Commit) -> None:
        if commit.outcome not in HARVEST_OUTCOMES:
            is_tending = commit.outcome == CommitOutcome.TEND
            self._absorbing.update([*commit.replaces, *(commit.paths if is_tending else ())])
            # Another clone may have confirmed the entry after this, before it knew.
            for path in commit.replaces if commit.message.passes_on else ():
                self.absorbed.update(self._confirmations.pop(path, ()))
        elif self._absorbing and self.moves.follow(commit.sha, commit.path) in self._absorbing:
            self.absorbed.add(commit.sha)
        elif commit.subject.startswith("Confirm:"):
            self._confirmations.setdefault(commit.path, []).append(commit.sha)
        else:
            self._confirmations.pop(commit.path, None)

    def _undo(self, commit: Commit, path: str, by: Commit) -> None:
        self.undone.setdefault((commit.sha, path), by.sha)
        is_undone = self.handwork.is_all_of(commit, lambda each: (commit.sha, each) in self.undone)
        if is_undone and commit.sha not in self.reverted:
            self._take_back(commit.sha, by)

    def _take_back(self, sha: str, by: Commit) -> None:
        # Of several entries that one commit removed, one may have been put back.
        is_back = sha in self._by_id and (by.sha, self._by_id[sha].path) in self.undone
        if not is_back and sha not in self._readmitted:
            self.reverted[sha] = by.sha

    def stands(self, step: Step) -> bool:
        return step.commit.sha not in self.reverted and step.key not in self.undone

    def mended(self, commit: Commit) -> Commit:
        """With the trailers that its changes bear out."""
        known = self.handwork.mended.get(commit.sha)
        return replace(commit, message=replace(commit.message, trailers=known.message.trailers)) if known else commit

    def status(self, commit: Commit) -> ReviewStatus:
        if commit.sha in self.reverted:
            return ReviewStatus.REVERTED
        outcome = self.mended(commit).outcome
        if outcome in (*HARVEST_OUTCOMES, CommitOutcome.TEND) and commit.sha in self.accepted:
            return ReviewStatus.ACCEPTED
        if outcome in HARVEST_OUTCOMES:
            return ReviewStatus.NONE if commit.sha in self.absorbed else ReviewStatus.UNREVIEWED
        has_strays = any(each.sha == commit.sha for each in self.strays.values())
        return ReviewStatus.UNREVIEWED if has_strays else ReviewStatus.NONE

    def standing(self) -> Iterator[Commit]:
        return (each for each in self.commits if each.sha not in self.reverted)

    def promotions(self) -> list[Commit]:
        """The changes from notes that still stand."""
        return [each for each in self.standing() if each.outcome in HARVEST_OUTCOMES]

    def rejection(self, trailer: str, name: str) -> Commit | None:
        """The rejection that stands against a `Proposal` or a `Decided-Note`."""
        rejections = (each for each in self.standing() if each.outcome == CommitOutcome.REJECT)
        return next((each for each in rejections if each.message.get(trailer) == name), None)

    def unseen(self) -> list[Commit]:
        return [each for each in self.promotions() if each.sha not in self.accepted and each.sha not in self.absorbed]

    def heirs(self) -> dict[str, str]:
        """By the path of an entry that was merged away or moved: where its claim is now. A path may be in use again."""
        found: dict[str, str] = {}
        for commit in self.standing():
            if commit.outcome not in HARVEST_OUTCOMES and commit.message.passes_on:
                path = self.moves.follow(commit.sha, commit.path)
                found = dict.fromkeys(commit.replaces, found.get(path, path)) | found
        return {old: new for old, new in found.items() if old != new}

    def turned_down(self) -> set[str]:
        """The `Tended` keys of the tendings that a person rejected or reverted."""
        keys, counted = set[str](), set[str]()
        for commit in self.commits:
            if (by := self.reverted.get(commit.sha)) is None:
                if commit.message.get("Reset") == "everything":
                    break
                # Our own revert names the keys, unless it is only an undo.
                if commit.outcome in DECISIONS:
                    keys.update(commit.message.all("Tended"))
                else:
                    counted.add(commit.sha)
            elif by in counted and commit.outcome == CommitOutcome.TEND:
                keys.update(commit.message.all("Tended"))
        return keys


def discarded(soul: Soul) -> list[Commit]:
    """The promotions that main once had and a person then moved it away from, as far as git's reflog remembers."""
    moves = [line.partition(" ") for line in soul.git.text("log", "-g", "--format=%H %gs", BRANCH, "--").splitlines()]
    left = [
        before[0] for after, before in pairwise(moves) if after[2] != "soul" and not after[2].startswith("commit: ")
    ]
    if not left:
        return []
    shas = soul.git.run("rev-list", "--stdin", stdin="\n".join([*left, f"^{BRANCH}", ""]).encode()).stdout.decode()
    return [each for each in commits_by_id(soul, shas.split()) if each.outcome in HARVEST_OUTCOMES]


def commit(soul: Soul, revision: str) -> Commit:
    sha = soul.git.resolve(revision)
    if sha is None:
        raise NotFoundError(f"The soul {soul.name} has no commit {revision}.", "`soul log` lists its commits.")
    return next(commits(soul, "-1", revision=sha))


def commits_by_id(soul: Soul, shas: list[str]) -> list[Commit]:
    if not shas:
        return []
    output = soul.git.run("log", "-z", _FORMAT, "--no-walk=unsorted", "--stdin", stdin="\n".join(shas).encode()).stdout
    return [_parse(record) for record in output.decode(errors="replace").split("\0") if record]


def ref_commits(soul: Soul, namespace: str) -> dict[str, Commit]:
    """The commit of each ref under `namespace`, by the rest of its name, oldest first."""
    fields = "%(refname)%0a%(objectname)%0a%(parent)%0a%(authordate:iso-strict)%0a%(authorname)%0a"
    fields += "%(committerdate:iso-strict) %(committername)%0a%(contents)%00"
    records = soul.git.records("for-each-ref", f"--format={fields}", namespace)
    parts = (record.lstrip("\n").partition("\n") for record in records if record.strip())
    named = ((name.removeprefix(namespace), _parse(rest)) for name, _, rest in parts)
    return dict(sorted(named, key=lambda pair: pair[1].captured))


def file_changes(git: Git, shas: list[str]) -> dict[str, list[FileChange]]:
    """What each commit did to each file, against its first parent."""
    if not shas:
        return {}
    diffs = {sha: _diffs.get(sha) for sha in shas}
    if new := [sha for sha, diff in diffs.items() if diff is None]:
        read = git.commit_diffs(new, merges=True)
        diffs |= {sha: read.get(sha, {}) for sha in new}
        if len(_diffs) > _MOST_DIFFS:
            _diffs.clear()
        _diffs.update(read)
    with git.objects() as objects:
        return {sha: _with_contents(objects, diff or {}) for sha, diff in diffs.items()}


def changes_between(git: Git, old: str | None, new: str) -> dict[str, FileChange]:
    with git.objects() as objects:
        return {change.path: change for change in _with_contents(objects, git.diff(old, new))}


def _with_contents(objects: ObjectReader, diff: dict[str, TreeChange]) -> list[FileChange]:
    return [FileChange(path, objects.blob(old), objects.blob(new), mode) for path, (mode, old, new) in diff.items()]


def _parse(record: str) -> Commit:
    sha, parents, time, author, committed, text = record.split("\n", 5)
    message = Message.parse(_PICKED.sub("", text))
    return Commit(sha, tuple(parents.split()), time, author, message, committed != f"{time} {author}")


class Moves:
    """Where a commit's entry is now. A sync moves an entry whose path another clone has taken."""

    def __init__(self, soul: Soul, newest_first: Iterable[Commit]) -> None:
        self._soul = soul
        self._moves = [each for each in newest_first if each.is_move][::-1]
        self._left = {each.message.get("Moved-From") for each in self._moves}

    def follow(self, sha: str, path: str) -> str:
        """Only a move that descends from the commit moved its entry: the other clone's stayed at that path."""
        for move in self._moves if path in self._left else ():
            if move.message.get("Moved-From") == path and self._soul.git.is_ancestor(sha, move.sha):
                path = move.path
        return path

    def touched(self, commits: Sequence[Commit]) -> dict[str, set[str]]:
        """By commit, where the files that it changed are now."""
        touched = touched_paths(self._soul, commits)
        return {sha: {self.follow(sha, path) for path in paths} for sha, paths in touched.items()}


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
    outcome: str = ""
    # Each is somewhere in the message, in any case.
    words: str = ""


class Logged(NamedTuple):
    commit: Commit
    status: ReviewStatus

    def as_dict(self) -> dict[str, Any]:
        return self.commit.as_dict() | {"status": self.status or None}


class Page(NamedTuple):
    commits: list[Logged]
    has_more: bool


def read_log(soul: Soul, wanted: Filter | None = None, *, skip: int = 0, limit: int | None = 30) -> Page:
    """Newest first. History is read only as far as the page reaches."""
    read: list[Commit] = []
    found = list(islice(_matching(soul, wanted or Filter(), read), skip, None if limit is None else skip + limit + 1))
    timeline = Timeline(soul, newest=read)
    if timeline.handwork.needs_more and read[-1].parents:
        timeline = Timeline(soul)
    shown = map(timeline.mended, commits_by_id(soul, [each.sha for each in found[:limit]]))
    return Page([Logged(each, timeline.status(each)) for each in shown], limit is not None and len(found) > limit)


def _matching(soul: Soul, wanted: Filter, read: list[Commit]) -> Iterator[Commit]:
    """Adds to `read` every commit that it passes."""
    section = wanted.section and ("skills" if wanted.section == "skills" else f"knowledge/{wanted.section}")
    places = [place.rstrip("/") for place in (wanted.path, section) if place]
    commits: Iterable[Commit] = brief_commits(soul)
    touched, worded = {}, None
    if words := wanted.words.casefold().split():
        # git's own search folds the case of ASCII letters only.
        texts = soul.git.records("log", "-z", "--format=%H %B", BRANCH, "--")
        parts = (text.casefold().partition(" ") for text in texts)
        worded = {sha for sha, _, text in parts if all(word in text for word in words)}
    if places:
        commits = list(commits)
        touched = touched_paths(soul, commits)
    # The paths that the wanted entry had before it was moved, as far back as has been read.
    former = set[str]()
    for commit in commits:
        read.append(commit)
        if commit.message.is_refiling and commit.path in (wanted.path, *former):
            former.update(commit.replaces)
        if worded is not None and commit.sha not in worded:
            continue
        # A verdict may be about an entry without touching its file.
        paths = {commit.path, *touched.get(commit.sha, ())}
        paths |= {wanted.path} if paths & former else set()
        if all(any(f"{path}/".startswith(f"{place}/") for path in paths) for place in places) and _fits(commit, wanted):
            yield commit


def touched_paths(soul: Soul, commits: Sequence[Commit]) -> dict[str, set[str]]:
    """By commit, the files that it changed, generated ones aside. A merge has none of its own.

    A promotion's trailers name its files. Comparing trees for those too takes seconds in a large soul.
    """
    ours = (each for each in commits if each.path and not each.is_by_hand)
    named = (each for each in ours if each.outcome in (*HARVEST_OUTCOMES, CommitOutcome.ACCEPT))
    touched = {each.sha: {each.path, *each.replaces} for each in named}
    others, edits = [each.sha for each in commits if each.sha not in touched], Edits(soul)
    edits.read_commits(others)
    edits.save()
    return touched | {sha: set(edits.of(sha)) for sha in others}


def _fits(commit: Commit, wanted: Filter) -> bool:
    name, time = wanted.instance, datetime.fromisoformat(commit.time)
    return (
        (not name or any(each.startswith(name) or each.endswith(name) for each in commit.message.all("Instance")))
        and wanted.kind in ("", commit.message.get("Kind"))
        and wanted.outcome in ("", commit.outcome)
        and (wanted.since is None or time >= wanted.since)
        and (wanted.until is None or time <= wanted.until)
    )
