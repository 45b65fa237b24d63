"""The entry that a verdict makes, or makes of another. A harvest and a person's decision write entries alike."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from harness.base import clock
from harness.base.text import first_sentence, fold, one_line
from harness.formats.entry import CATEGORIES, NOTE_RESOURCE, Entry, EntryKind, Scope, bounded_cues, is_skill_path
from harness.judges.actions import Action
from harness.judges.protocol import Case
from harness.judges.verdicts import Verdict
from harness.language import titles
from harness.search.words import terms
from harness.soul.anchors import anchors_for

STATE_LIFETIME = timedelta(days=90)
# Every source is in the commit trailers. The file keeps the first and the newest, so that it stays small.
MAX_SOURCES = 50

NEW_LABELS: dict[str, str] = {
    EntryKind.LESSON: "Learn",
    EntryKind.DECISION: "Decide",
    EntryKind.PREFERENCE: "Prefer",
    EntryKind.STATE: "Record",
    EntryKind.SKILL: "Add skill",
}

_CATEGORY_FOR_KIND = {EntryKind.PREFERENCE: "preference", EntryKind.DECISION: "project", EntryKind.STATE: "project"}
_STEP = re.compile(r"^(\d+)[.)][ \t]+\S.*(?:\n(?:[ \t]*\n)*[ \t]+\S.*)*", re.MULTILINE)


class PatchError(ValueError):
    pass


@dataclass(frozen=True)
class Author:
    """Who is writing, and on the strength of which notes."""

    actor: str
    case: Case
    sources: Sequence[str]


def new_entry(path: str, verdict: Verdict, author: Author, *, replacing: Entry | None = None) -> Entry:
    case = author.case
    kind = EntryKind(verdict.kind or (replacing.kind if replacing else EntryKind.LESSON))
    scope = verdict.scope or case.scope.lower()
    project = replacing.project if replacing else None if scope == Scope.GLOBAL else case.project
    suggested = case.category if case.category in CATEGORIES else ""
    start = {"name": path.split("/")[1]} if is_skill_path(path) else {"type": kind.capitalize()}
    entry = Entry(path, start).changed(
        body=verdict.body.strip("\n").rstrip(),
        title=title_of(verdict),
        description=one_line(verdict.description) or first_sentence(verdict.body),
        tags=_tags(verdict.tags),
        cues=bounded_cues(verdict.cues) or (cues_after_edit(replacing, verdict.body) if replacing else None),
        scope=replacing.scope if replacing else "project" if project else "global",
        project=project.as_dict() if project else None,
        category=verdict.category or suggested or _CATEGORY_FOR_KIND.get(kind, "technical"),
        supersedes=[replacing.path] if replacing else None,
        pinned=replacing.fields.get("pinned") if replacing else None,
    )
    return _with_sources(signed(_anchored(_dated(entry, verdict, case), verdict, case), author.actor), author)


def revised(target: Entry, verdict: Verdict, author: Author) -> Entry:
    """A repeat gains a source, and no cues, since nobody reviews it. A refinement or new state is written in place."""
    body = revised_body(target, verdict)
    description = one_line(verdict.description)
    is_same = body == target.body if verdict.edits else fold(body) == fold(target.body)
    if is_same and (not target.is_skill or description in ("", target.description)):
        confirmed = _dates(target, verdict, author.case) if author.sources and not target.protected else target
        return _with_sources(confirmed, author)
    if target.is_skill:
        # A correction to one step is no reason to retitle or redescribe the skill.
        keeps_name = verdict.outcome == Action.MERGE and body != target.body
        entry = target.changed(body, **({} if keeps_name or not description else {"description": description}))
    else:
        kept_tags = [tag for tag in target.tags if fold(tag) not in _removed_words(target, body)]
        entry = target.changed(
            body,
            title=_title(verdict.title, body) if verdict.title else title_after_edit(target, body),
            description=description or first_sentence(body),
            tags=_tags([*kept_tags, *verdict.tags]),
        )
    is_renewed = verdict.cues and verdict.outcome == Action.SUPERSEDE
    entry = entry.changed(cues=bounded_cues([*verdict.cues, *([] if is_renewed else cues_after_edit(target, body))]))
    # Those who saw or accepted the old wording did not vouch for this one.
    entry = entry.changed(verified=None, **({"sources": None} if verdict.outcome == Action.SUPERSEDE else {}))
    entry = _anchored(_dated(entry, verdict, author.case), verdict, author.case)
    return _with_sources(signed(entry, author.actor), author)


def retired(entry: Entry) -> Entry | None:
    """A concept stays for its links and history. A skill goes, since other agents would load it whatever its status."""
    return None if entry.is_skill else entry.changed(status="deprecated")


def signed(entry: Entry, actor: str) -> Entry:
    return entry.changed(generated={"by": actor, "at": clock.stamp(), "digest": entry.digest})


def linked(entry: Entry, others: Sequence[tuple[str, str]], actor: str) -> Entry:
    """With a link to each (path, title): a lesson and the steps that it implies point to each other."""
    label = "Why" if entry.is_skill else "Steps"
    folder = os.path.dirname(entry.path)
    links = [f"{label}: [{re.sub(r'[][]', '', title)}]({os.path.relpath(path, folder)})" for path, title in others]
    return signed(entry.changed("\n\n".join([entry.body, *links])), actor) if links else entry


def title_of(verdict: Verdict) -> str:
    return _title(verdict.title, verdict.body)


def _title(given: str, body: str) -> str:
    """A title that was cut short could say the opposite of its claim, so one is made from the claim instead."""
    title = one_line(given)
    if not title or title.endswith(("…", "...")) or len(title) > titles.LONGEST_TITLE:
        title = one_line(titles.title_of(body))
    if len(title) > titles.LONGEST_TITLE:
        # No part of such a run-on sentence is safe to state alone, so its opening is quoted.
        return f"On “{one_line(title, 60).removesuffix('…')}”"
    return title


def title_after_edit(target: Entry, body: str) -> str:
    """The old title, unless it holds a word that the edit took out."""
    is_outdated = _removed_words(target, body) & set(fold(target.title).split())
    return _title("", body) if is_outdated else target.title


def cues_after_edit(target: Entry, body: str) -> list[str]:
    """Less those that hold a word that the edit took out."""
    gone = set(terms(target.body)) - set(terms(body))
    return [cue for cue in target.cues if gone.isdisjoint(terms(cue))]


def _removed_words(target: Entry, body: str) -> set[str]:
    return set(fold(target.body).split()) - set(fold(body).split())


def _dated(entry: Entry, verdict: Verdict, case: Case) -> Entry:
    entry = _dates(entry, verdict, case)
    if entry.kind == EntryKind.STATE and not re.search(r"(?i)\bas of\b", entry.body):
        return replace(entry, body=f"{entry.body}\n\nAs of {case.observed.date()}.")
    return entry


def _dates(entry: Entry, verdict: Verdict, case: Case) -> Entry:
    seen = case.observed.date()
    given = clock.parse_time(verdict.stale_after)
    due = given.date() if given and given.date() > seen else None
    if entry.kind != EntryKind.STATE:
        return entry.changed(stale_after=clock.midnight(due)) if due else entry
    if seen.isoformat() < entry.text("as_of"):
        return entry
    return entry.changed(as_of=seen.isoformat(), stale_after=clock.midnight(due or seen + STATE_LIFETIME))


def _anchored(entry: Entry, verdict: Verdict, case: Case) -> Entry:
    if entry.scope != Scope.PROJECT or case.project is None:
        return entry
    named = [*verdict.anchors, *(str(anchor.get("path")) for anchor in entry.anchors)]
    return entry.changed(anchors=anchors_for(entry.body, named, case.project))


def _with_sources(entry: Entry, author: Author) -> Entry:
    known = entry.source_notes
    sources = [
        *entry.items("sources"),
        *({"resource": NOTE_RESOURCE + note} for note in author.sources if note not in known),
    ]
    if len(sources) == len(entry.items("sources")):
        return entry
    ours = [source for source in sources if NOTE_RESOURCE in str(source)]
    surplus = ours[1 : max(1, len(ours) - MAX_SOURCES + 1)]
    return entry.changed(sources=[source for source in sources if source not in surplus])


def _tags(tags: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, (one_line(tag, 40) for tag in tags))))[:20]


def revised_body(target: Entry, verdict: Verdict) -> str:
    """What the verdict does not mention stays byte for byte."""
    body = target.body
    for edit in verdict.edits:
        if not edit.old or body.count(edit.old) != 1:
            raise PatchError(f'the text to replace, "{edit.old[:80]}", does not occur exactly once in {target.path}')
        body = body.replace(edit.old, edit.new)
    if not body.strip() and verdict.edits:
        raise PatchError("the edits leave nothing; use retire for that")
    if verdict.edits or not verdict.body.strip():
        return body
    new = verdict.body.strip("\n").rstrip()
    # A new procedure may replace a skill whole, but what is far shorter is a correction, whatever it is called.
    is_rewrite = verdict.outcome == Action.SUPERSEDE and (len(new) * 2 >= len(body) or target.protected)
    return _patch_steps(target, new) if target.is_skill and not is_rewrite else new


def _patch_steps(skill: Entry, new: str) -> str:
    """A body of numbered steps alone replaces those steps. Any other has to keep most of the skill."""
    numbers = [step[1] for step in _STEP.finditer(skill.body)]
    given = {step[1]: step[0] for step in _STEP.finditer(new)}
    only_steps = not _STEP.sub("", new).strip()
    if given and only_steps and len(given) * 2 <= len(numbers) and all(numbers.count(each) == 1 for each in given):
        return _STEP.sub(lambda step: given.get(step[1], step[0]), skill.body)
    old_lines = {_unnumbered(line) for line in skill.body.split("\n") if line.strip()}
    lost = old_lines - {_unnumbered(line) for line in new.split("\n")}
    if len(lost) > max(1, len(old_lines) // 4) or len(new) * 2 < len(skill.body):
        raise PatchError(f"the body would drop steps of {skill.path}; give `edits` for only the text that changes")
    return new


def _unnumbered(line: str) -> str:
    return re.sub(r"^\s*\d+[.)]", "", line).strip()
