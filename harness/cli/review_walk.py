"""The review in a terminal: one item at a time, one key each. Every decision is committed at once."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from harness.base.errors import SoulError
from harness.base.project import Project
from harness.base.text import count
from harness.cli.aiming import aimed
from harness.cli.keyboard import Keyboard
from harness.cli.output import complain, say, style, width
from harness.cli.views.harvest import show_waiting
from harness.cli.views.inbox import show_group, show_left_to_choose
from harness.cli.views.item import TYPE_COLOURS, show_field, show_item, show_later, show_overruled, type_of
from harness.formats.entry import EntryKind, Scope
from harness.operations import decisions as operations
from harness.operations.decisions import BuiltUponError, Decided, Decision, DecisionAction, later_version
from harness.operations.reports import ItemState, ReviewItem, StaleError, Versions
from harness.review.inbox import (
    Item,
    ItemType,
    contradictions,
    find_item,
    inbox,
    is_alarming,
    subjects_of,
    with_details,
)
from harness.soul.soul import Soul

_YES_AND_NO = {
    ItemType.PROPOSAL: ("accept", "reject"),
    ItemType.COMMIT: ("accept", "reject"),
    ItemType.HELD: ("accept as written", "reject"),
    ItemType.DOUBTFUL: ("accept as still true", "retire"),
}
_DONE = {
    DecisionAction.ACCEPTED: "accepted",
    DecisionAction.REJECTED: "rejected",
    DecisionAction.REJUDGE: "sent back to be judged again",
}
_KINDS = {kind[0]: kind for kind in EntryKind if kind != EntryKind.SKILL}
_SCOPES = {scope[0]: scope for scope in Scope}
_ENTER = ("\n", "\r")
_WHY = "Why? Later judges are shown this (Ctrl-C goes back):"
_HELP = """\
  a  accept: you are recorded as having verified it, and no harvest changes it without asking
  e  edit the wording in $VISUAL or $EDITOR, and accept that
  k  accept as another kind, or with another scope
  c  where a tending asks you to choose, pick the entry that stands
  r  reject with a reason, which later judges are shown; a commit is reverted
  s  skip (also Space or →): it waits for next time
  b  back to the item before (also ←)
  v  view the whole item, with nothing cut
  g  show the group of items on this subject, and accept or reject them together
  A  accept all the proposals and commits from here on, but no choice, and no dangerous one unseen
  u  undo the last decision
  q  quit: decisions are saved as you make them"""


def _menu(choices: Mapping[str, str]) -> str:
    return " ".join(f"[{key}]{name[1:]}" for key, name in choices.items())


class _Step(NamedTuple):
    position: int
    decisions: list[Decision]


class Walk:
    def __init__(self, soul: Soul, project: Project | None, items: list[Item]) -> None:
        self.soul = soul
        self.project = project
        self.items = items
        # What `A` accepts: each change as it was last shown, or else as it was when the walk began.
        self.changes = {item.id: item for item in Versions(soul).open_changes(items) if not is_alarming(item)}
        # By item: wording that could not be saved, with which the editor opens next time.
        self.drafts: dict[str, str] = {}
        self.position = 0
        self.steps: list[_Step] = []
        self.keyboard = Keyboard()
        # Each returns whether there is another item to show.
        self.actions: dict[str, Callable[[Item], bool]] = {
            **dict.fromkeys(("s", " ", "right"), self._skip),
            **dict.fromkeys(("b", "left"), self._back),
            "a": self._accept,
            "e": self._edit,
            "k": self._accept_as,
            "c": self._choose,
            "r": self._reject,
            "v": self._view,
            "g": self._decide_group,
            "A": self._accept_all,
            "u": lambda item: self._undo(),
            "?": self._help,
        }

    def run(self) -> None:
        with self.keyboard:
            while self._review_next():
                pass
        done = Counter(each.action for step in self.steps for each in step.decisions)
        parts = [f"{done[action]:,} {words}" for action, words in _DONE.items() if done[action]]
        say(f"Done: {', '.join(parts)}." if parts else "Nothing was decided.")
        show_waiting(self.soul, self.project)

    def _review_next(self) -> bool:
        """False once the person is done."""
        self.position = next(iter(self._undecided(range(self.position, len(self.items)))), len(self.items))
        if self.position == len(self.items):
            return self._offer_last_undo()
        try:
            item = next(iter(self._as_they_stand([self.items[self.position]])), None)
        except SoulError as error:
            complain(error, err=False)
            item = None
        if item is None:
            self.position += 1
            return True
        if item.commit and not item.default_choice:
            self.changes[item.id] = item
        heading = f"── {self.position + 1} of {len(self.items)} · {type_of(item)} {item.id} "
        say()
        say(style(heading.ljust(min(width(), 140) - 1, "─"), TYPE_COLOURS[item.type], bold=True))
        show_item(item, brief=True)
        yes, no = _YES_AND_NO[item.type]
        group = ""
        if (size := len(self._group(item))) > 1:
            say()
            show_field("Subject", f"{item.subject}, with {count(size - 1, 'other item')}", "cyan")
            group = f"[g]roup of {size} "
        other = "[c]hoose" if item.choices else "[k]ind"
        prompt = f"[a]{yes[1:]} [e]dit {other} [r]{no[1:]} [s]kip {group}[A]ll [u]ndo [q]uit [?]"
        while (key := self._ask(prompt, *self.actions)) != "q":
            try:
                if self.actions[key](item):
                    return True
            except SoulError as error:
                complain(error, err=False)
                if isinstance(error, StaleError):
                    return True
        return False

    def _as_they_stand(self, listed: list[Item]) -> list[ReviewItem]:
        """Read again, since the list may be old. One that waits no longer is left out, and it says why."""
        has_doubts = any(each.type == ItemType.DOUBTFUL for each in listed)
        doubted = {each.id: each for each in inbox(self.soul, self.project)} if has_doubts else {}

        def found(item: Item) -> Item | None:
            if item.type == ItemType.DOUBTFUL:
                return doubted.get(item.id)
            return item if item.type == ItemType.COMMIT else find_item(self.soul, item.id)

        fresh = [replace(now, subject=each.subject, why=each.why) for each in listed if (now := found(each))]
        shown = {item.id: item for item in Versions(self.soul).shown(fresh)}
        for each in listed:
            item = shown.get(each.id)
            if not item or item.state != ItemState.OPEN:
                self.changes.pop(each.id, None)
                how = f"was {item.state} in {item.decided_in[:8]}" if item and item.decided_in else "waits no longer"
                say(style(f"Passed over, since it {how}:", "yellow"), each.title)
        return [item for item in shown.values() if item.state == ItemState.OPEN]

    def _undecided(self, positions: Iterable[int]) -> list[int]:
        decisions = [each for step in self.steps for each in step.decisions]
        decided = {each.id for each in decisions}
        # Commits that only added to an entry go when the entry is taken back.
        gone = {line.split()[0] for each in decisions if self._is_removed(each) for line in each.later}
        return [at for at in positions if self.items[at].id not in decided and self.items[at].commit[:8] not in gone]

    def _is_removed(self, decision: Decision) -> bool:
        return bool(decision.later and decision.path and not (self.soul.path / decision.path).exists())

    def _ask(self, prompt: str, *keys: str) -> str:
        say()
        say(style(prompt, bold=True), end=" ")
        while (key := self.keyboard.key() or "q") not in (*keys, "q"):
            pass
        say(key.strip())
        return key

    def _offer_last_undo(self) -> bool:
        """A slip on the last item deserves an undo as much as any other."""
        while self.steps and self._ask("That was the last. [u]ndo [q]uit", "u", *_ENTER) == "u":
            try:
                if self._undo():
                    return True
            except SoulError as error:
                complain(error, err=False)
        return False

    def _accept(self, item: Item) -> bool:
        return self._record(operations.accept(self.soul, [item], self.project))

    def _accept_as(self, item: Item) -> bool:
        kind = self._ask(f"Kind: {_menu(_KINDS)} (Enter leaves it, Esc goes back)", *_KINDS, *_ENTER, "escape")
        if kind in ("escape", "q"):
            return False
        here = f"; the project is {self.project.name}" if self.project else ""
        scope = self._ask(f"Scope: {_menu(_SCOPES)} (Enter leaves it{here})", *_SCOPES, *_ENTER, "escape")
        if scope in ("escape", "q") or (kind in _ENTER and scope in _ENTER):
            say("Nothing was changed, so it still waits.")
            return False
        return self._record(
            operations.accept(self.soul, [item], self.project, kind=_KINDS.get(kind), scope=_SCOPES.get(scope))
        )

    def _choose(self, item: Item) -> bool:
        choices = dict(zip("123456789", item.choices, strict=False))
        if not choices:
            say("It offers no choice.")
            return False
        for number, path in choices.items():
            say(f"  {number}  {path}")
        key = self._ask("Which one stands? (Esc goes back)", *choices, "escape")
        return key in choices and self._record(operations.accept(self.soul, [item], self.project, keep=choices[key]))

    def _edit(self, item: Item) -> bool:
        wording = item.notes[0] if item.type == ItemType.HELD else item.claim
        if not wording:
            say("It has no wording to edit.")
            return False
        edited = self.keyboard.edit(self.drafts.get(item.id, wording))
        if edited.strip() in ("", wording.strip()):
            say("Nothing was changed, so it still waits.")
            return False
        self.drafts[item.id] = edited
        with self._keeping("wording", edited):
            return self._record(operations.accept(self.soul, [item], self.project, edited))

    def _reject(self, item: Item) -> bool:
        reason = self.keyboard.line(_WHY)
        if reason is None:
            say()
            return False
        with self._keeping("reason", reason):
            decisions, refusals = operations.reject(self.soul, [item], reason)
            if refusals and isinstance(refusals[0], BuiltUponError):
                return self._reject_with_later(item, reason, refusals[0])
            return self._record((decisions, refusals))

    def _reject_with_later(self, item: Item, reason: str, refusal: BuiltUponError) -> bool:
        say(refusal.message)
        if self._ask("Take those back too? [y]es [n]o", "y", "n", "escape") != "y":
            return False
        try:
            done = operations.revert_as_seen(self.soul, item, reason, later_version(refusal.later))
        except BuiltUponError as changed:
            return self._reject_with_later(item, reason, changed)
        rejected = DecisionAction.REJECTED
        return self._record(
            ([Decision(each.reverted.sha[:12], rejected, each.reverted.subject, each.commit) for each in done], [])
        )

    def _group(self, item: Item) -> list[Item]:
        """What is undecided of its subject, skipped items too."""
        positions = [at for at, each in enumerate(self.items) if item.subject and each.subject == item.subject]
        return [self.items[at] for at in self._undecided(positions)]

    def _decide_group(self, item: Item) -> bool:
        group = self._as_they_stand(self._group(item))
        if len(group) < 2:
            say("Nothing else waits on this subject.")
            return False
        apart = show_group(group)
        together = [each for each in group if each.id not in apart]
        which = f"the {len(together)} not set apart" if apart else f"all {len(group)}"
        prompt = f"[a]ccept {which} " * bool(together) + f"[r]eject all {len(group)} [n]either"
        key = self._ask(prompt, *("a" if together else ""), "r", "n", "escape")
        if key == "a":
            self._record(operations.accept(self.soul, together, self.project))
        elif key == "r" and (reason := self.keyboard.line(_WHY)) is not None:
            with self._keeping("reason", reason):
                self._record(operations.reject(self.soul, group, reason))
        return True

    def _accept_all(self, item: Item) -> bool:
        rest = [self.items[at] for at in self._undecided(range(self.position, len(self.items)))]
        changes = [self.changes[each.id] for each in rest if each.id in self.changes]
        if unseen := sum(is_alarming(each) and each.id not in self.changes for each in rest):
            say(f"Left out until you have seen each: {count(unseen, 'proposal')} that may be dangerous.")
        show_left_to_choose([each for each in rest if each.default_choice])
        if not changes:
            say("Choices, notes and doubtful entries are accepted one at a time.")
            return False
        groups = subjects_of(with_details(self.soul, [each for each in changes if each.subject]))
        if at_odds := [label for label, group in groups.items() if contradictions(group)]:
            say(style("Some may contradict each other, on:", "yellow"), "; ".join(at_odds))
        kinds = " and ".join(count(number, noun) for noun, number in Counter(each.type for each in changes).items())
        is_sure = self._ask(f"Accept {kinds}? [y]es [n]o", "y", "n", "escape") == "y"
        return is_sure and self._record(operations.accept(self.soul, changes, self.project))

    def _record(self, decided: Decided) -> bool:
        """True where the screen is out of date: something was decided, or had changed."""
        decisions, refusals = decided
        for refusal in refusals:
            complain(refusal, err=False)
        for each in decisions:
            if each.commit:
                colour = "green" if each.action == DecisionAction.ACCEPTED else "red"
                say(style(each.action.capitalize(), colour), each.title)
                if each.advice:
                    say(style(f"  {aimed(each.advice)}", "yellow"))
            else:
                say(style(f"{each.id} no longer fits the soul. {aimed(each.advice or '')}", "yellow"))
            show_overruled(each.overrules)
            show_later(each.later)
        if decisions:
            self.steps.append(_Step(self.position, decisions))
        return bool(decisions) or any(isinstance(refusal, StaleError) for refusal in refusals)

    @contextmanager
    def _keeping(self, what: str, typed: str) -> Iterator[None]:
        """Prints what the person typed, unless the decision inside is committed."""
        before = len(self.steps)
        try:
            yield
        finally:
            if typed and not any(each.commit for step in self.steps[before:] for each in step.decisions):
                say(f"Your {what} was not saved:\n{typed}")

    def _undo(self) -> bool:
        step = next((step for step in reversed(self.steps) if any(each.commit for each in step.decisions)), None)
        if step is None:
            say(aimed("There is nothing to undo. `soul revert` takes back the decisions of earlier reviews."))
            return False
        committed = [each for each in step.decisions if each.commit]
        operations.undo(self.soul, [commit for each in committed for commit in each.commits])
        step.decisions[:] = [each for each in step.decisions if not each.commit]
        say(style("Undone:", "yellow"), committed[0].title if len(committed) == 1 else f"{len(committed):,} decisions")
        self.position = step.position
        return True

    def _skip(self, item: Item) -> bool:
        self.position += 1
        return True

    def _back(self, item: Item) -> bool:
        earlier = self._undecided(range(self.position))
        if not earlier:
            say("No skipped item comes before this one.")
        self.position = earlier[-1] if earlier else self.position
        return bool(earlier)

    def _view(self, item: Item) -> bool:
        show_item(item)
        return False

    def _help(self, item: Item) -> bool:
        say(_HELP)
        return False
