"""Which items matter most, and the facts that say why."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from harness.base import clock
from harness.base.project import Project, machine_of
from harness.base.text import count
from harness.formats.entry import EntryKind
from harness.instance.capture import Origin
from harness.instance.instance import Use, read_uses
from harness.instance.latest import instances_with
from harness.review.item import Item, ItemType
from harness.search.reach import in_every_prompt
from harness.soul.commit import Commit
from harness.soul.message import CommitOutcome
from harness.soul.soul import Soul

FEW = 5
# The risk of a change that no instance is given any more.
OVERTAKEN = 11
_RECENT_INSTANCES = 100
_OUTCOME_RISK: dict[str, int] = {
    CommitOutcome.RETIRE: 30,
    CommitOutcome.SUPERSEDE: 25,
    CommitOutcome.MERGE: 10,
    CommitOutcome.PROMOTE: 10,
}
# By the words in a proposal's `Waits`, what makes it dangerous.
_ALARMS = {
    "an order": "it may be an order that someone planted",
    "may weaken a check": "it may weaken a check",
    "a sync conflict": "two clones disagree about it",
}
_PLAIN = {
    (ItemType.COMMIT.value, CommitOutcome.PROMOTE.value, kind.value) for kind in EntryKind if kind != EntryKind.SKILL
}
_CHANGES_YOURS = "what a person wrote"

# When an instance met an entry, its id, and how.
_Met = tuple[datetime, str, str]
# What a fact adds to an item's risk, and the fact in words.
_Fact = tuple[int, str]


def alarms(flag: str) -> list[str]:
    return [words for sign, words in _ALARMS.items() if sign in flag]


def risk_of(commit: Commit, *, waits: bool) -> int:
    """As far as its own message tells."""
    message = commit.message
    risk = 12 if commit.subject.startswith("Confirm:") else 30 + _OUTCOME_RISK.get(commit.outcome, 0)
    # Steps get followed and preferences get obeyed; a file's words and the embedded judge deserve a closer look.
    risk += 5 * (message.get("Kind") in (EntryKind.SKILL, EntryKind.PREFERENCE, EntryKind.DECISION))
    risk += 3 * (message.get("Origin") in (Origin.FILE, Origin.HAND)) + 2 * (message.get("Judge") == "embedded")
    if not waits:
        return risk
    # Tidying can wait longer than news can.
    return risk + (20 if message.get("Tend") else 60) + 60 * bool(alarms(message.get("Waits")))


def ranked(soul: Soul, items: list[Item]) -> list[Item]:
    """The few with a `why`, then the rest, each riskiest first."""
    rules, uses = in_every_prompt(soul), _recent_uses(soul)
    weighed, whys = [], {}
    for item in items:
        # Most are plain promotions, of which there is nothing to say.
        is_plain = (item.type, item.outcome, item.kind) in _PLAIN
        if (not is_plain or item.path in rules or item.path in uses) and (facts := list(_facts(item, rules, uses))):
            whys[item.id] = "; ".join(words for _, words in facts)
            added = sum(risk for risk, _ in facts)
            item = replace(item, risk=item.risk + added) if added else item
        weighed.append(item)
    weighed.sort(key=lambda item: -item.risk)
    first: dict[str, Item] = {}
    for item in (each for each in weighed if each.id in whys):
        if len(first) == FEW:
            break
        # One entry is in effect once, however many commits made it.
        why = whys[item.id]
        key = item.path if item.type == ItemType.COMMIT else f"{item.type} {item.id}"
        first.setdefault(key, replace(item, why=f"{why[0].upper()}{why[1:]}."))
    taken = {item.id for item in first.values()}
    return [*first.values(), *(item for item in weighed if item.id not in taken)]


def _facts(item: Item, rules: dict[str, Project | None], uses: dict[str, list[_Met]]) -> Iterator[_Fact]:
    if item.type == ItemType.HELD:
        if item.flag:
            yield 40, "it says that an entry in use is wrong"
        return
    if item.type == ItemType.PROPOSAL:
        yield from ((0, words) for words in alarms(item.flag))
        if _CHANGES_YOURS in item.flag:
            yield 10, "it changes an entry that a person wrote or accepted"
        if item.tend == "settle":
            yield 30, "entries in use contradict each other"
        yield 0, "it waits, and has no effect until you accept it"
        return
    if item.type == ItemType.COMMIT and (item.flag or item.title.startswith("Confirm:")):
        return  # It has been overtaken, or only adds a source.
    if item.type == ItemType.DOUBTFUL:
        yield 0, "it is doubted, and still in use"
    elif item.outcome in (CommitOutcome.RETIRE, CommitOutcome.SUPERSEDE):
        yield 0, f"it has {'retired' if item.outcome == CommitOutcome.RETIRE else 'replaced'} an entry, unreviewed"
    if item.kind == EntryKind.SKILL and item.outcome != CommitOutcome.RETIRE:
        yield 0, "it is a skill, whose steps get followed"
    if item.path in rules:
        owner = rules[item.path]
        place = "" if owner is None else " on its machine" if machine_of(owner) else f" for {owner.name}"
        yield 20 if owner else 30, f"it is in every prompt{place}"
    since = clock.parse_time(item.time)
    met = [(instance, how) for at, instance, how in uses.get(item.path, ()) if not since or at >= since]
    if wrong := {instance for instance, how in met if how == Use.WRONG}:
        yield 40, f"{count(len(wrong), 'recent run')} called it wrong"
    if served := {instance for instance, how in met if how != Use.WRONG}:
        unreviewed = ", unreviewed" if item.type == ItemType.COMMIT else ""
        yield min(4 * len(served), 32), f"it has been served to {count(len(served), 'recent run')}{unreviewed}"


def _recent_uses(soul: Soul) -> dict[str, list[_Met]]:
    """By path. To be listed by its title is no use."""
    found = defaultdict(list)
    for instance in instances_with(soul.workspace, soul.name, "uses.jsonl", _RECENT_INSTANCES):
        for use in read_uses(instance):
            if use.get("how") != Use.LISTED and (at := clock.parse_time(str(use.get("at")))):
                found[str(use.get("path"))].append((at, instance.id, str(use.get("how"))))
    return found
