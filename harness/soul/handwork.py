"""What people did with plain git. Such a commit's message may say anything, so its changes are what count.

A commit that returns a file to an earlier version takes back the commits since. One that brings in a harvest's new
wording is a promotion that was reworded or squashed.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from harness.formats.entry import is_entry_path
from harness.soul.commit import HARVEST_OUTCOMES, HARVESTER_NAME, Commit
from harness.soul.edits import Edit, Edits, Version
from harness.soul.message import CommitOutcome
from harness.soul.soul import REJECTED, Soul


class Step(NamedTuple):
    """One commit's change to one file."""

    commit: Commit
    # Where the file is now.
    path: str
    edit: Edit
    before: Version
    after: Version

    @property
    def key(self) -> tuple[str, str]:
        return self.commit.sha, self.path

    @property
    def rewords(self) -> bool:
        return self.before.wording != self.after.wording


class Handwork:
    def __init__(
        self, soul: Soul, commits: Sequence[Commit], follow: Callable[[str, str], str], *, is_whole: bool
    ) -> None:
        """`commits` come newest first, and are all of history or only its newest part."""
        # By commit, its steps on the files that were changed by hand at some time.
        self.steps: dict[str, list[Step]] = defaultdict(list)
        # By a step's key, the steps that it takes back.
        self.undoes: dict[tuple[str, str], list[Step]] = {}
        # Steps by which a person took a claim out of use, and which left no record of the rejection.
        self.refusals: list[Step] = []
        # Steps that brought in a harvest's work without being that promotion's own commit.
        self.carriers: list[Step] = []
        # Commits as they are to be read, where their trailers are lost or no longer true.
        self.mended: dict[str, Commit] = {}
        # True where older commits than those given could change an answer.
        self.needs_more = False
        self._follow, self._is_whole = follow, is_whole
        self._known = {each.sha for each in commits}
        plain = [each for each in commits if len(each.parents) < 2 and not each.is_move]
        if suspects := [
            each for each in plain if each.is_by_hand or each.rejects_entry or (each.decides and self._lost(each))
        ]:
            self._edits = Edits(soul)
            self._read(commits, plain, suspects)
            self._edits.save()

    def is_all_of(self, commit: Commit, undone: Callable[[str], bool]) -> bool:
        """Whether undoing those files undoes the commit: its entries, or else all that it changed."""
        changed = self._edits.of(commit.sha).keys()
        return all(undone(self._follow(commit.sha, path)) for path in changed & commit.paths or changed)

    def _lost(self, commit: Commit, *trailers: str) -> bool:
        """Whether it decides on a commit that a rebase has since given another id."""
        names = (value for key, value in commit.message.trailers if key in (trailers or ("Reverts", "Accepts")))
        return (self._is_whole or commit.is_by_hand) and not self._known.issuperset(names)

    def _read(self, commits: Sequence[Commit], plain: list[Commit], suspects: list[Commit]) -> None:
        self._edits.read_commits(each.sha for each in suspects)
        unexplained = {each.sha: paths for each in suspects if (paths := self._unexplained(each))}
        self._mend_acceptances(plain)
        if not unexplained:
            return
        timelines = self._trace(plain, unexplained)
        later = _descendants(commits, list(unexplained))
        for number, (sha, paths) in enumerate(unexplained.items()):
            steps = [step for step in self.steps[sha] if step.path in paths]
            replaced = {old for step in steps if step.rewords for old in step.after.supersedes}
            arrived = {step.after.wording for step in steps if step.rewords}
            past = {
                step.path: [each for each in timelines[step.path] if later[each.commit.sha] >> number & 1]
                for step in steps
            }
            if self._is_one_promotion(steps, replaced, past):
                continue
            for step in steps:
                is_replaced = step.path in replaced and not step.after.wording
                if not is_replaced and (undone := self._taken_back(step, past[step.path])) is not None:
                    self.undoes[step.key] = undone
                    is_lost = step.rewords and step.before.wording and step.before.wording not in arrived
                    if (
                        is_lost
                        and is_entry_path(step.path)
                        and not _is_recorded(step)
                        and not _untends(step, undone, steps)
                    ):
                        self.refusals.append(step)
                elif step.after.notes or step.after.is_unreviewed:
                    self.carriers.append(step)

    def _unexplained(self, commit: Commit) -> set[str]:
        """The files whose change its trailers do not account for."""
        changed = self._edits.of(commit.sha).keys()
        entries = set(filter(is_entry_path, changed))
        named = {*commit.paths, *commit.replaces}
        if commit.message.get("Tend"):
            # It mends links in the entries that it does not name.
            named.update(path for path, edit in self._edits.of(commit.sha).items() if all(edit))
        if commit.outcome in HARVEST_OUTCOMES and not (commit.path in entries and entries <= named):
            # A squash keeps the trailers of one of its commits.
            self.mended[commit.sha] = replace(commit, message=commit.message.without("Outcome", "Entry", "Replaces"))
        elif commit.outcome and not commit.rejects_entry and not self._lost(commit, "Reverts"):
            return {self._follow(commit.sha, path) for path in entries - named}
        return {self._follow(commit.sha, path) for path in changed if path in entries or path.startswith(REJECTED)}

    def _mend_acceptances(self, commits: list[Commit]) -> None:
        """An acceptance whose commit has a new id is of the nearest promotion of that entry."""
        seeking: dict[str, list[Commit]] = defaultdict(list)
        for commit in commits:
            if commit.decides and self._lost(commit, "Accepts"):
                seeking[commit.path].append(commit)
                self.needs_more = True
            elif seeking and seeking.get(commit.path) and commit.outcome in HARVEST_OUTCOMES:
                acceptance = seeking[commit.path].pop()
                message = acceptance.message.without("Accepts").adding(Accepts=commit.sha)
                self.mended[acceptance.sha] = replace(acceptance, message=message)

    def _trace(self, commits: list[Commit], unexplained: dict[str, set[str]]) -> dict[str, list[Step]]:
        """By path, every step on the files in question, newest first."""
        paths = set().union(*unexplained.values())
        has_records = any(path.startswith(REJECTED) for path in paths)

        def may_touch(commit: Commit) -> bool:
            if commit.outcome not in HARVEST_OUTCOMES and commit.outcome != CommitOutcome.ACCEPT:
                return True
            named = (self._follow(commit.sha, path) for path in (commit.path, *commit.replaces))
            return not paths.isdisjoint(named) or (has_records and bool(commit.message.get("Reverts")))

        chosen = [each for each in commits if each.sha in unexplained or may_touch(each)]
        self._edits.read_commits(each.sha for each in chosen)
        found = [
            (commit, now, edit)
            for commit in chosen
            for path, edit in self._edits.of(commit.sha).items()
            if (now := self._follow(commit.sha, path)) in paths
        ]
        self._edits.read_versions((path, edit) for _, path, edit in found)
        timelines: dict[str, list[Step]] = defaultdict(list)
        for commit, path, edit in found:
            step = Step(self.mended.get(commit.sha, commit), path, edit, *map(self._edits.version, edit))
            timelines[path].append(step)
            self.steps[commit.sha].append(step)
        return timelines

    def _taken_back(self, step: Step, earlier: list[Step]) -> list[Step] | None:
        """None where the step leads to a version that is new."""
        if not step.before.wording and not step.after.wording:
            return None
        for number, each in enumerate(earlier):
            is_exact = each.edit.before == step.edit.after
            if is_exact or (step.rewords and each.before.wording == step.after.wording):
                since = earlier[: number + 1]
                if not step.after.wording:
                    # Two clones may each have added it.
                    return since + [older for older in earlier[number + 1 :] if _gave_wording(older)]
                return since if is_exact else [later for later in since if later.rewords]
        self.needs_more |= bool(step.after.wording and (earlier or step.after.is_unreviewed))
        return None if step.after.wording else earlier

    def _is_one_promotion(self, steps: list[Step], replaced: set[str], past: dict[str, list[Step]]) -> bool:
        """If so, it gets back the trailers that rewording took from it."""
        own = [step for step in steps if step.path not in replaced]
        if len(own) != 1 or not is_entry_path(own[0].path):
            return False
        step, commit = own[0], own[0].commit
        if commit.outcome or not commit.parents or len(self._edits.of(commit.sha)) != len(steps):
            return False
        is_harvested = commit.author == HARVESTER_NAME or (
            step.rewords and step.after.is_unreviewed and self._taken_back(step, past[step.path]) is None
        )
        if not is_harvested:
            return False
        old = [each.path for each in steps if each is not step]
        outcome = CommitOutcome.MERGE if step.before.wording else CommitOutcome.PROMOTE
        outcome = CommitOutcome.SUPERSEDE if old else outcome if step.after.wording else CommitOutcome.RETIRE
        notes = [note for note in step.after.notes if note not in step.before.notes]
        message = commit.message.adding(
            Outcome=outcome, Kind=step.after.kind or step.before.kind, Entry=step.path, Replaces=old, Note=notes
        )
        self.mended[commit.sha] = replace(commit, message=message)
        return True


def _is_recorded(step: Step) -> bool:
    """Our own commands leave a rejection where one is meant."""
    commit = step.commit
    return commit.outcome == CommitOutcome.RESET or (bool(commit.outcome) and step.path in commit.paths)


def _untends(step: Step, undone: list[Step], beside: list[Step]) -> bool:
    """To take back a tending says nothing against a claim. To remove what it made, with nothing put back, does."""
    if not undone or any(each.commit.outcome != CommitOutcome.TEND for each in undone):
        return False
    replaced = {path for each in undone for path in each.commit.replaces}
    return bool(step.after.wording) or any(each.path in replaced and each.after.wording for each in beside)


def _gave_wording(step: Step) -> bool:
    return step.commit.outcome in HARVEST_OUTCOMES and bool(step.after.wording)


def _descendants(commits: Sequence[Commit], chosen: list[str]) -> dict[str, int]:
    """By commit, which of `chosen` build on it, as bits. Dates cannot tell, once clones have merged."""
    bits = {sha: 1 << number for number, sha in enumerate(chosen)}
    later: dict[str, int] = defaultdict(int)
    for commit in commits:
        for parent in commit.parents:
            later[parent] |= later[commit.sha] | bits.get(commit.sha, 0)
    return later
