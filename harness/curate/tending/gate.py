"""What code refuses of a change, whoever found it. Each problem is worded so that a model can mend it."""

import os
import re
from collections.abc import Iterator

from harness.base.text import fold, one_line
from harness.curate.tending import facts
from harness.curate.tending.change import Change, TendAction
from harness.curate.tending.screening import screen_for
from harness.curate.twins import by_scope
from harness.formats.entry import Entry, EntryKind, Scope
from harness.formats.frontmatter import with_values_quoted
from harness.formats.keys import KNOWN
from harness.formats.links import ELSEWHERE, relinked, targets
from harness.formats.skill import MAX_DESCRIPTION
from harness.harvester.gate import MAX_BODY, SAYS_WHEN
from harness.language.deixis import find_deixis
from harness.language.titles import LONGEST_TITLE
from harness.soul.soul import Soul

JOINS = (TendAction.MERGE, TendAction.WIDEN, TendAction.SKILL)

_MOST_NAMED = 40


def problems(soul: Soul, change: Change) -> list[str]:
    found = list(_shape(soul, change))
    if not found and change.action == TendAction.SETTLE:
        found = list(_settling(change))
    elif not found and change.action in JOINS:
        found = [*_scope(change), *_kinds(change)] or list(_wording(change))
    more = len(found) - _MOST_NAMED
    return found[:_MOST_NAMED] + [f"and {more:,} more such; `addition` is safer than a new `body`"] * (more > 0)


def passage_in(entry: Entry, passage: str) -> re.Match[str] | None:
    """Where it stands, however its lines are wrapped. None unless that is one place."""
    found = list(re.finditer(r"\s+".join(map(re.escape, passage.split())), entry.body))
    return found[0] if len(found) == 1 else None


def losses(change: Change) -> Iterator[tuple[Entry, facts.Loss]]:
    clean, new = screen_for(change.entries), _new_text(change)
    old = {clean(_own_facts(entry, change)): entry for entry in change.entries}
    for text, entry in old.items():
        others = [each for each in old if each is not text]
        yield from ((entry, loss) for loss in facts.lost(text, clean(new), others, change.vouched))


def _shape(soul: Soul, change: Change) -> Iterator[str]:
    action, number = change.action, len(change.entries)
    if not change.reason.strip():
        yield "it gives no reason"
    if not (number > 1 if action in JOINS else number == 1 + (action == TendAction.SETTLE)):
        yield "a merge, a widening or a skill takes two or more entries, a settling two, and a move one"
    if change.keep and change.keep not in change.paths:
        yield "`keep` is not one of its `entries`"
    for entry in change.entries:
        # A value that only lacks its quotes has been read whole.
        if entry.problem and not with_values_quoted(soul.read_optional(entry.path), entry.path):
            yield f"{entry.path} is malformed, and `soul check` says how"
    if action == TendAction.MOVE:
        if change.kept.is_skill or change.section == change.kept.section or change.section not in soul.sections():
            yield "a move takes a concept to another of the soul's `sections`"
    elif action not in (TendAction.RETIRE, TendAction.ENFORCE) and not change.passage:
        for skill in (each for each in (change.entries if change.is_unsure else change.others) if each.is_skill):
            has_files = os.path.isdir(folder := (soul.path / skill.path).parent) and len(os.listdir(folder)) > 1
            if has_files or (action in JOINS and _own_keys(skill) != _own_keys(change.kept)):
                yield f"{skill.path} has files or settings of its own, so it cannot go"


def _own_keys(skill: Entry) -> dict[str, object]:
    """Such as the tools that it allows, which two skills must not pool."""
    return {key: value for key, value in skill.fields.items() if key not in KNOWN}


def _settling(change: Change) -> Iterator[str]:
    loser = change.others[0]
    if len(by_scope(change.entries)) > 1 and (change.is_unsure or change.kept.scope != Scope.GLOBAL):
        yield "their scopes differ, so each may be right in its own, and only a global entry can overrule the other"
    if change.passage and not passage_in(loser, change.passage):
        yield f'the disputed text, "{one_line(change.passage, 80)}", does not occur exactly once in {loser.path}'
    if fold(loser.claim) == fold(change.kept.claim):
        yield "they say the same, so there is nothing to settle"


def _scope(change: Change) -> Iterator[str]:
    scopes = by_scope(change.entries)
    if change.action == TendAction.WIDEN:
        if len(scopes) < 2 or any(entry.scope != Scope.PROJECT for entry in change.entries):
            yield "only the entries of two or more projects can be widened"
    elif len(scopes) > 1:
        is_repeat = change.action == TendAction.MERGE and change.kept.scope == Scope.GLOBAL and not _rewords(change)
        if not is_repeat:
            yield "their scopes differ: `widen` what several projects say alike, or `keep` a global entry unchanged"


def _kinds(change: Change) -> Iterator[str]:
    if len({entry.remedy.key for entry in change.entries if entry.remedy}) > 1:
        yield "they hold different remedies, and an entry has room for one"
    becomes = EntryKind.SKILL if change.action == TendAction.SKILL else change.kept.kind
    # What is added to a preference would pass for the user's wish, and what is added to state would expire with it.
    takes_lessons = becomes in (EntryKind.SKILL, EntryKind.DECISION) or (
        becomes == EntryKind.PREFERENCE and not _rewords(change)
    )
    for entry in change.entries:
        is_new_skill = change.action == TendAction.SKILL
        if (entry.kind != becomes or is_new_skill) and not (entry.kind == EntryKind.LESSON and takes_lessons):
            yield f"{entry.path} is a {entry.kind}, and cannot become part of a {'new ' * is_new_skill}{becomes}"
        elif becomes == EntryKind.SKILL != entry.kind and (entry.pinned or entry.remedy):
            yield f"{entry.path} is pinned or has a remedy, which a skill would not serve in the same way"


def _rewords(change: Change) -> bool:
    return bool(change.title or change.description or change.body)


def _wording(change: Change) -> Iterator[str]:
    if change.action == TendAction.SKILL and not (
        change.title and change.body and SAYS_WHEN.search(change.description)
    ):
        yield "a skill needs a `title`, a `body`, and a `description` that says when to use it"
        return
    is_long = len(change.body) > max(MAX_BODY, len(change.kept.body)) or len(change.description) > MAX_DESCRIPTION
    if is_long or len(change.title) > LONGEST_TITLE:
        yield f"it is too long: at most {LONGEST_TITLE} characters of title, and {MAX_BODY:,} of body"
        return
    for entry, loss in losses(change):
        yield f'it loses this of {entry.path}: "{one_line(loss.text, 600)}" ({loss.why})'
    clean, new = screen_for(change.entries), _new_text(change)
    own = dict.fromkeys(change.paths, "")
    linked = {target.rpartition("/")[2] for target in targets(new)}
    for entry in change.entries:
        gone = (each for each in targets(relinked(entry, own).body) if each.rpartition("/")[2] not in linked)
        yield from (f"it loses the link to {clean(each)}" for each in gone if not ELSEWHERE.match(each))
    # A widened entry may hold only what each of the projects found.
    each_project = by_scope(change.entries) if change.action == TendAction.WIDEN else []
    claim = change.body or change.kept.claim
    for said, entries in [(new, list(change.entries)), *((claim, entries) for entries in each_project)]:
        for text in facts.invented(clean(said), [clean(_whole(each)) for each in entries], change.vouched):
            yield f'"{one_line(text, 400)}" is not in {" or ".join(each.path for each in entries)}'
    inherited = {phrase for entry in change.entries for phrase in find_deixis(_whole(entry))}
    if left := [phrase for phrase in find_deixis(new) if phrase not in inherited]:
        yield f'it speaks of one run ("{left[0]}"), and has to hold for any'


def _whole(entry: Entry) -> str:
    return "\n\n".join([entry.title, entry.description, entry.body])


def _new_text(change: Change) -> str:
    kept = change.kept
    return "\n\n".join(
        [change.title or kept.title, change.description or kept.text("description"), change.body or kept.body]
    )


def _own_facts(entry: Entry, change: Change) -> str:
    """Its body, and a title or description that says more. Over one body, "Staging" and "Production" say it all."""
    is_shared = any(each is not entry and each.body == entry.body for each in change.entries)
    labels = (entry.text(key) for key in ("title", "description"))
    telling = [each for each in labels if not facts.sums_up(each.rstrip("…"), entry.body, wholly=is_shared)]
    return "\n\n".join([*telling, entry.body])
