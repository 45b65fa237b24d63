"""The version of an item: what a person is shown of it, and the decision that stands on it. A decision names one."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum, auto
from functools import cached_property

from harness.base.errors import ConflictError, NotFoundError, UnreadableError
from harness.formats.interface import parse_entry
from harness.instance.cleaning import Cleaner
from harness.instance.notes import find_note
from harness.judges.actions import Action
from harness.review.inbox import Item, ItemType, find_item, with_details
from harness.soul import history
from harness.soul.history import HARVEST_OUTCOMES, Commit, Timeline
from harness.soul.message import CommitOutcome
from harness.soul.soul import Soul


class ItemState(StrEnum):
    OPEN = auto()  # Nobody has decided it.
    ACCEPTED = auto()
    REJECTED = auto()
    CLOSED = auto()  # With no decision: a proposal sent back to the judge, or a note that a harvest has promoted.


@dataclass(frozen=True)
class ReviewItem(Item):
    version: str = ""
    state: ItemState = ItemState.OPEN
    # The commit that accepted or rejected it.
    decided_in: str = ""


_SINCE = {
    ItemState.OPEN: "has changed",
    ItemState.ACCEPTED: "has been accepted",
    ItemState.REJECTED: "has been rejected",
    ItemState.CLOSED: "has been overtaken",
}


class StaleError(ConflictError):
    def __init__(self, now: ReviewItem) -> None:
        super().__init__(
            f"“{now.title}” {_SINCE[now.state]} since you saw it, so nothing was done.",
            f"Look at it again before you decide: `soul show {now.id}`.",
        )


def named(soul: Soul, name: str, version: str | None) -> Item:
    """The item to decide: in that version only, or with None as it stands."""
    item = find_item(soul, name)
    return item if version is None else ReviewItem(**vars(item), version=version)


def fingerprint(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:16]


class Versions:
    """Of one reading of the history. Make another once the soul may have changed."""

    def __init__(self, soul: Soul, timeline: Timeline | None = None) -> None:
        self._soul = soul
        timeline = timeline or Timeline(soul)
        # Copied, since a ledger's timeline follows the decisions that it makes.
        self._commits, self._reverted = list(timeline.commits), dict(timeline.reverted)
        # By a commit's or a proposal's id, a note's id or an entry's path: the latest decision that stands on it.
        self._decisions: dict[str, Commit] = {}
        rejected = CommitOutcome.REJECT
        for commit in [each for each in reversed(self._commits) if each.decides or each.outcome == rejected]:
            message = commit.message
            if commit.sha not in self._reverted and (commit.outcome == rejected or message.get("Accepted-By")):
                names = [*message.all("Accepts"), *message.all("Proposal"), *message.all("Decided-Note")]
                own = [commit.sha] if commit.outcome in HARVEST_OUTCOMES else []
                self._decisions |= dict.fromkeys([*(names or [commit.path]), *own], commit)

    def shown(self, items: list[Item]) -> list[ReviewItem]:
        """With their details."""
        return [self._of(item) for item in with_details(self._soul, items)]

    def open_changes(self, items: Iterable[Item]) -> list[ReviewItem]:
        """What accept-all covers, without details. Notes, doubtful entries and choices are decided one by one."""
        changes = (self._of(item) for item in items if item.type in (ItemType.PROPOSAL, ItemType.COMMIT))
        return [item for item in changes if item.state == ItemState.OPEN and not item.default_choice]

    def require_unchanged(self, item: Item) -> None:
        """Call it under the soul's lock. An item that names no version passes."""
        if not isinstance(item, ReviewItem):
            return
        now: Item = item
        if item.type == ItemType.HELD:
            (now,) = with_details(self._soul, [find_item(self._soul, item.id)])
        elif item.type == ItemType.PROPOSAL and (self._proposed.get(item.id) != item.commit):
            now = find_item(self._soul, item.id)
        if (current := self._of(now)).version != item.version:
            raise StaleError(current)

    @cached_property
    def _proposed(self) -> dict[str, str]:
        return {name: commit.sha for name, commit in history.ref_commits(self._soul, history.PROPOSALS).items()}

    def _of(self, item: Item) -> ReviewItem:
        if item.type == ItemType.DOUBTFUL:
            # One reading gives both the words and their version. A person's decision on an entry is in its file.
            text = self._soul.read(item.path)
            entry = parse_entry(item.path, text)
            item = Cleaner(self._soul.workspace).clean(replace(item, title=entry.title, claim=entry.claim))
            content = [text]
            state, decided_in = (ItemState.OPEN, "") if entry.active else self._state(item.path, is_closed=True)
        elif item.type == ItemType.HELD:
            content = [*item.notes, item.outcome, item.kind, self._disputed(item)]
            state, decided_in = self._state(item.id, is_closed=item.outcome not in ("", Action.HOLD, Action.DROP))
            # A note that was edited after a decision, and then held, waits again.
            state = ItemState.OPEN if item.outcome == Action.HOLD else state
        elif item.type == ItemType.PROPOSAL:
            content = [item.commit]
            is_waiting = item.id in self._proposed
            state, decided_in = (ItemState.OPEN, "") if is_waiting else self._state(item.id, is_closed=True)
        else:
            # A person may also have decided on its entry as a whole.
            on_entry = self._decisions.get(item.path)
            content = [item.commit, on_entry.sha if on_entry else ""]
            reversal = self._reverted.get(item.commit)
            state, decided_in = (ItemState.REJECTED, reversal) if reversal else self._state(item.commit)
        version = fingerprint(item.id, *content, state, decided_in)
        return replace(ReviewItem(**vars(item)), version=version, state=state, decided_in=decided_in)

    def _state(self, name: str, *, is_closed: bool = False) -> tuple[ItemState, str]:
        if decision := self._decisions.get(name):
            return ItemState.REJECTED if decision.outcome == CommitOutcome.REJECT else ItemState.ACCEPTED, decision.sha
        if reversal := self._taken_back.get(name):
            return ItemState.REJECTED, reversal
        return ItemState.CLOSED if is_closed else ItemState.OPEN, ""

    @cached_property
    def _taken_back(self) -> dict[str, str]:
        """By proposal or note: the revert that rejected what it had become. An undo, which reopens it, is not one."""
        reversals = set(self._reverted.values())
        by_id = {commit.sha: commit for commit in self._commits if commit.sha in reversals}
        return {
            name: reversal
            for commit in reversed(self._commits)
            if (reversal := self._reverted.get(commit.sha))
            and commit.outcome in (*HARVEST_OUTCOMES, CommitOutcome.TEND)
            for name in (*commit.message.all("Proposal"), *commit.message.all("Decided-Note"))
            if not (reversal in by_id and by_id[reversal].message.get("Reopens"))
        }

    def _disputed(self, note: Item) -> str:
        """The wording of the entry that promoting the note would replace."""
        try:
            return self._soul.entry(find_note(self._soul.workspace, note.id).stamp("about")).digest if note.flag else ""
        except (NotFoundError, UnreadableError):
            return ""
