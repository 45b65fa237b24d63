"""The changes that code can be sure of, with no model. Files are read only where the index or a record points."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta

from harness.base import clock
from harness.base.project import Project
from harness.base.text import count, one_line
from harness.curate.tending.change import Change, TendAction
from harness.curate.tending.neighbourhoods import in_force
from harness.curate.twins import by_scope, same_claims
from harness.formats.entry import SECTION_FOR_KIND, Entry, EntryKind, Scope, is_concept_path, is_entry_path
from harness.instance.repeats import Repeat, find_repeats
from harness.instance.usage import Usage, usage_report
from harness.search.graph import repeated
from harness.search.index import Index, doubtful
from harness.soul.history import Timeline, commits
from harness.soul.message import CommitOutcome
from harness.soul.soul import Soul

_PASSED_OVER = 10
_PAID_FOR = 3
_LATELY = timedelta(days=30)
_WISH = "Section-Wanted"
# A relative path, a file's name, or the project itself.
_LOCAL = re.compile(
    r"(?<![\w/~:.$-])[\w.-]+/[\w.*-]*|\w\.[a-z][a-z0-9]{0,4}\b(?<!e\.g)(?<!i\.e)|(?<!\w)\.[a-z]\w+|\b[A-Z][a-z]+file\b"
    r"|(?i:\b(?:this|our) (?:repo|repository|project|codebase)\b)"
)


def certain_changes(soul: Soul, index: Index, project: Project | None = None) -> Iterator[Change]:
    """What misleads comes first. Two changes may be about one entry, since a person may have turned one down."""
    usage = usage_report(soul).entries
    yield from _disputed(soul, usage)
    yield from _twins(soul, index)
    yield from _unless_just_edited(soul, _stale(soul, project, usage))
    yield from _paid_for(soul)
    yield from _misfiled(soul)
    yield from _unless_just_edited(soul, _of_no_help(soul, usage))


def _unless_just_edited(soul: Soul, retirements: Iterator[Change]) -> list[Change]:
    """A person who has just written an entry wants it, whatever its dates say. Only history knows of every edit."""
    found = list(retirements)
    edits = (
        each
        for each in (Timeline(soul).standing() if found else ())
        if each.outcome == CommitOutcome.EDIT or each.message.get("Edited-By")
    )
    edited = {each.path for each in edits if clock.today() - datetime.fromisoformat(each.time).date() < _LATELY}
    return [change for change in found if change.kept.path not in edited]


def _twins(soul: Soul, index: Index) -> Iterator[Change]:
    for paths in index.reading(repeated):
        for same in same_claims(in_force(soul, paths)):
            scopes = by_scope(same)
            owned = [entry for entry in same if entry.scope == Scope.PROJECT and entry.project]
            projects = [first.project.name for first, *_ in by_scope(owned) if first.project]
            if len(projects) > 1 and _is_learned_apart(owned) and all(map(_may_hold_anywhere, owned)):
                reason = f"{len(projects)} projects learned it separately, in the same words: {', '.join(projects)}."
                yield Change(TendAction.WIDEN, tuple(owned), reason)
            for twins in scopes:
                if len(twins) > 1:
                    yield Change(TendAction.MERGE, tuple(twins), f"{len(twins):,} entries say this in the same words.")


def _is_learned_apart(entries: list[Entry]) -> bool:
    """Copies of one entry all rest on the same note."""
    return not set.intersection(*(set(entry.source_notes) for entry in entries))


def _may_hold_anywhere(entry: Entry) -> bool:
    """A decision or a state is its project's own, and a remedy earns its reach in a harvest."""
    if entry.kind not in (EntryKind.LESSON, EntryKind.PREFERENCE) or entry.anchors or entry.remedy or not entry.project:
        return False
    text = f"{entry.title} {entry.claim}"
    return not _LOCAL.search(text) and not re.search(rf"(?i)(?<!\w){re.escape(entry.project.name)}(?!\w)", text)


def _evidence_needed(entry: Entry, usually: int) -> int:
    return 2 * usually if entry.protected or entry.pinned else usually


def _disputed(soul: Soul, usage: dict[str, Usage]) -> Iterator[Change]:
    for entry in in_force(soul, (path for path, used in usage.items() if used.objectors)):
        used = usage[entry.path]
        if used.objectors >= _evidence_needed(entry, 1):
            said = f"{count(used.objectors, 'instance')} reported it wrong, and it has not helped since."
            yield Change(TendAction.RETIRE, (entry,), f"{said} The latest said: {one_line(used.objections[-1], 300)}")


def _stale(soul: Soul, project: Project | None, usage: dict[str, Usage]) -> Iterator[Change]:
    """A file that has changed, or one gone among several, is a reason to look and not to retire."""
    doubts = {each.path: each.reasons for each in doubtful(soul, project)}
    for entry in in_force(soul, doubts):
        reasons = doubts[entry.path]
        are_all_gone = 0 < len(entry.anchors) == sum(reason.endswith(" is gone") for reason in reasons)
        helped = clock.parse_time(usage[entry.path].last_helped) if entry.path in usage else None
        is_wanted = entry.pinned or (helped and clock.today() - helped.date() < _LATELY)
        if (entry.is_past_due(clock.today()) or are_all_gone) and not is_wanted:
            yield Change(TendAction.RETIRE, (entry,), f"It is stale: {'; '.join(reasons)}.")


def _of_no_help(soul: Soul, usage: dict[str, Usage]) -> Iterator[Change]:
    """Few agents give feedback, so silence counts only from an instance that said which other entries helped."""
    idle = (used for used in usage.values() if len(used.passed_over) >= _PASSED_OVER and not used.helped + used.opened)
    for entry in in_force(soul, (used.path for used in idle)):
        # These are served whatever the task, or do their work by preventing a failure.
        if entry.pinned or entry.remedy or entry.kind == EntryKind.PREFERENCE:
            continue
        worded = clock.parse_time(str(entry.generated.get("at")))
        times = filter(None, map(clock.parse_time, usage[entry.path].passed_over))
        passed = sum(not worded or time >= worded for time in times)
        if passed >= _evidence_needed(entry, _PASSED_OVER):
            reason = (
                f"It was given to {count(usage[entry.path].given, 'instance')}, and none said that it helped, "
                f"although {passed:,} of them said so of other entries."
            )
            yield Change(TendAction.RETIRE, (entry,), reason)


def _paid_for(soul: Soul) -> Iterator[Change]:
    covered: dict[str, list[Repeat]] = defaultdict(list)
    for repeat in find_repeats(soul).failures:
        if is_entry_path(repeat.lesson):  # Not a held note's, nor a linked soul's.
            covered[repeat.lesson].append(repeat)
    for entry in in_force(soul, covered):
        repeats = covered[entry.path]
        returns = [each for repeat in repeats for each in repeat.returns]
        shown = len({each.instance for each in returns if each.shown})
        if shown >= _PAID_FOR and not entry.fields.get("enforce"):
            advice = "a check before each commit" if repeats[0].lint_rule else "a test, a lint rule"
            reason = (
                f"The failure came back {count(len(returns), 'time')}, in {count(shown, 'instance')} that had the "
                f"lesson: {one_line(repeats[0].what, 200)}. Make it {advice} or a line of AGENTS.md."
            )
            yield Change(TendAction.ENFORCE, (entry,), reason)


def _misfiled(soul: Soul) -> Iterator[Change]:
    """Its judge asked for a section that was not open yet, whose name it has had as a tag since."""
    sections = set(soul.sections())
    wishes = {
        each.path: wish
        for each in commits(soul, "--reverse", "--basic-regexp", f"--grep=^{_WISH}: ")
        if (wish := each.message.get(_WISH)) in sections and is_concept_path(each.path)
    }
    for entry in in_force(soul, wishes):
        section = wishes[entry.path]
        if section in entry.tags and section != entry.section == SECTION_FOR_KIND[entry.kind]:
            reason = f"It was meant for {section}/ when it was learned, and that section has opened since."
            yield Change(TendAction.MOVE, (entry,), reason, section=section)
