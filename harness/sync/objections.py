"""Where one clone uses a claim that a person in the other has turned down.

The two decided apart, so neither overrules the other. The claim goes out of use, whichever clone merges, and waits.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from harness.base.text import fold
from harness.formats.entry import Entry
from harness.harvester.gate import NEARLY_THE_SAME
from harness.search.similarity import Pool
from harness.soul.history import HARVEST_OUTCOMES, FileChange, Timeline, brief_commits
from harness.soul.message import CommitOutcome
from harness.soul.rejections import Rejection, read_rejection, rejections_by_hand
from harness.soul.soul import REJECTED, Soul
from harness.sync.twins import bare_claim, read_entry


@dataclass
class Side:
    """What one clone did since the two last agreed."""

    soul: Soul
    tip: str
    other_tip: str
    changes: Mapping[str, FileChange]

    @cached_property
    def timeline(self) -> Timeline:
        return Timeline(self.soul, self.tip)

    @cached_property
    def records(self) -> dict[str, bytes]:
        """The rejection files that it wrote and still has, even one that it removed and wrote again."""
        git, span = self.soul.git, f"{self.other_tip}..{self.tip}"
        written = git.records("log", "-z", "--format=", "--name-only", "--no-renames", span, "--", REJECTED)
        with git.objects() as objects:
            found = {path: objects.blob(f"{self.tip}:{path}") for path in (each.strip("\n") for each in written)}
        return {path: content for path, content in found.items() if content and path.endswith(".md")}

    @cached_property
    def rejections(self) -> list[Rejection]:
        found = [read_rejection(path, content.decode(errors="replace")) for path, content in self.records.items()]
        own = list(brief_commits(self.soul, f"{self.other_tip}..{self.tip}"))
        if by_hand := {each.sha for each in own if each.is_by_hand}:
            found += [each for (sha, _), each in rejections_by_hand(self.soul, self.timeline).items() if sha in by_hand]
        # One with no claim turned down a retirement.
        return [each for each in found if each.entry.body]

    @cached_property
    def _pool(self) -> Pool:
        # Words alone, since the embedding model may need a download and the soul is locked.
        pool = Pool(lexical=True)
        for number, rejection in enumerate(self.rejections):
            pool.add(str(number), bare_claim(rejection.entry))
            pool.add(str(number), rejection.note)
        return pool

    def rejection_of(self, entry: Entry) -> Rejection | None:
        claim = bare_claim(entry)
        same = (each for each in self.rejections if fold(bare_claim(each.entry)) == fold(claim))
        near = (self.rejections[int(each.key)] for each in self._pool.closest(claim) if each.words >= NEARLY_THE_SAME)
        return next((each for each in (*same, *near) if _covers(each, entry)), None)

    @cached_property
    def heirs(self) -> dict[str, str]:
        """By the path of each entry that it merged away or moved: the entry that took it over."""
        ended = {
            path
            for path, change in self.changes.items()
            if _in_use(path, change.before) and not _in_use(path, change.after)
        }
        return {old: new for old, new in self.timeline.heirs().items() if old in ended} if ended else {}

    def promotions_of(self, path: str) -> set[str]:
        timeline = self.timeline
        standing = (each for each in timeline.standing() if each.outcome in (*HARVEST_OUTCOMES, CommitOutcome.TEND))
        return {each.sha for each in standing if timeline.moves.follow(each.sha, each.path) == path}


class Objection(NamedTuple):
    # As the using side has it.
    path: str
    why: str
    # The promotions that go out of use with it.
    withheld: list[str]


def objections(using: Side, objecting: Side) -> Iterator[Objection]:
    for path, change in using.changes.items():
        entry, base = read_entry(path, change.after), read_entry(path, change.before)
        if entry is None or not entry.active:
            continue
        base = base if base and base.active else None
        is_vouched_for = any(each not in base.items("verified") for each in entry.items("verified")) if base else False
        if base and base.digest == entry.digest and not is_vouched_for:
            continue
        other = read_entry(path, objecting.changes[path].after) if path in objecting.changes else base
        other = other if other and other.active else None
        if other and other.digest == entry.digest and path not in using.heirs.values():
            continue
        if base and base.digest == entry.digest and objecting.heirs.get(path) not in (None, *using.heirs):
            continue  # It is still in use there, as part of another entry.
        is_changed_there = base is not None and (other is None or other.digest != base.digest)
        rejection = objecting.rejection_of(entry)
        if base and is_changed_there:
            rejection = rejection or objecting.rejection_of(base)
        for old in (old for old, heir in using.heirs.items() if heir == path and not rejection):
            if (part := read_entry(old, using.changes[old].before)) and old in objecting.changes:
                rejection = objecting.rejection_of(part)
        if rejection:
            why = (
                f"a person turned this down in one clone, while another used it ({rejection.path}: {rejection.reason})"
            )
        elif is_vouched_for and other is None:
            why = "a person accepted this in one clone, and it was taken out of use in another"
        else:
            continue
        # Where only a new wording goes, the promotions of the old one still stand.
        kept = objecting.promotions_of(path) if other and base else set()
        yield Objection(path, why, sorted(using.promotions_of(path) - kept))


def orphans(using: Side, objecting: Side) -> Iterator[str]:
    """Promotions that only added a source to an entry which the other side has turned down. They go with it."""
    if not objecting.rejections:
        return
    known = {commit.sha for commit in objecting.timeline.commits}
    for path, change in using.changes.items():
        entry, base = read_entry(path, change.after), read_entry(path, change.before)
        other = read_entry(path, objecting.changes[path].after) if path in objecting.changes else base
        if not (entry and base and entry.digest == base.digest) or (other and other.active):
            continue
        if objecting.rejection_of(base):
            yield from sorted(using.promotions_of(path) - known)


def _in_use(path: str, content: bytes | None) -> bool:
    entry = read_entry(path, content)
    return entry is not None and entry.active


def _covers(rejection: Rejection, entry: Entry) -> bool:
    theirs, own = rejection.entry.remedy, entry.remedy
    # Remedies all read alike, so only their changes tell them apart.
    if theirs and own and theirs.key != own.key:
        return False
    return entry.project is None or rejection.applies_to(entry.project)
