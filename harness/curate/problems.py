"""What is wrong with a soul's files, and the mends that need no judgement. New wording is only proposed."""

import os
from collections.abc import Iterable, Iterator
from enum import StrEnum, auto
from typing import NamedTuple

from harness.base import clock, notices
from harness.base.errors import ConflictError, SoulError, UnreadableError
from harness.base.project import Project, same_project
from harness.base.spelling import meant
from harness.base.text import has_conflict_markers
from harness.curate.links import Links, resolve, retarget, signed_like
from harness.curate.restorations import propose, restorations
from harness.curate.twins import by_scope, same_claims, seniority
from harness.formats import frontmatter
from harness.formats.entry import Entry, Scope, Withdrawal, first_word
from harness.formats.interface import parse_entry
from harness.formats.keys import KNOWN
from harness.formats.listings import Event
from harness.formats.skill import MAX_DESCRIPTION
from harness.language.deixis import find_deixis
from harness.search.index import doubtful
from harness.search.similarity import Pool
from harness.soul.identity import parse_identity
from harness.soul.message import CommitOutcome, Message
from harness.soul.soul import Soul
from harness.store.ledger import Contents, Ledger, open_ledger

_NEARLY_THE_SAME = 0.85


class Fault(StrEnum):
    MALFORMED = auto()
    BROKEN_LINK = "broken-link"
    DUPLICATE = auto()
    SUPERSEDED = auto()
    STALE = auto()
    FRAGMENT = auto()
    GARBLED = auto()
    DEIXIS = auto()
    SETTING = auto()


class Fix(StrEnum):
    """What `check --fix` would try."""

    NONE = ""
    QUOTE = auto()
    TYPE = auto()
    RELINK = auto()
    UNLIST = auto()
    MERGE = auto()
    RETIRE = auto()
    RESTORE = auto()


_SUBJECTS = {
    Fix.QUOTE: "Quote the frontmatter of",
    Fix.TYPE: "Give a type to",
    Fix.RELINK: "Mend a link in",
    Fix.UNLIST: "Drop a dead link from",
    Fix.MERGE: "Retire the duplicate",
    Fix.RETIRE: "Retire the superseded",
}


class Problem(NamedTuple):
    kind: Fault
    path: str
    message: str
    fix: Fix = Fix.NONE
    # The other entry, or the link's target.
    other: str = ""

    @property
    def severity(self) -> str:
        """An error makes the soul invalid. A warning asks for a person's look."""
        return "error" if self.kind in (Fault.MALFORMED, Fault.BROKEN_LINK) else "warning"


def check_soul(soul: Soul, project: Project | None) -> list[Problem]:
    problems = [*_repository(soul), *_own_files(soul), *_settings(soul)]
    entries: dict[str, Entry] = {}
    for path in sorted(path for path, _ in soul.entry_files()):
        try:
            text = soul.read(path)
            entries[path] = parse_entry(path, text)
            problems += _malformed(entries[path], text)
        except SoulError as error:
            problems.append(Problem(Fault.MALFORMED, path, _without_name(soul, path, error.message)))
    active = {path: entry for path, entry in entries.items() if entry.active}
    problems += [*_broken_links(soul, active), *_duplicates(active), *_superseded(active)]
    problems += (Problem(Fault.STALE, path, "; ".join(reasons)) for path, _, reasons in doubtful(soul, project))
    for each in restorations(soul, active):
        kind = Fault.FRAGMENT if each.is_fragment else Fault.GARBLED
        problems += (Problem(kind, entry.path, each.why, Fix.RESTORE) for entry in each.entries)
    for path, entry in active.items():
        if phrases := find_deixis(f"{entry.title}\n\n{entry.description}\n\n{entry.body}"):
            quoted = ", ".join(f'"{phrase}"' for phrase in phrases[:6])
            problems.append(Problem(Fault.DEIXIS, path, f"speaks of one run or moment: {quoted}"))
    return sorted(problems, key=lambda problem: (problem.severity, problem.kind, problem.path))


def _repository(soul: Soul) -> Iterator[Problem]:
    try:
        soul.head()
    except SoulError as error:
        yield Problem(Fault.MALFORMED, ".git", f"{error.message} {error.hint}".strip().rstrip("."))


def _settings(soul: Soul) -> Iterator[Problem]:
    """From every source, since any of them can decide what a harvest does to this soul."""
    try:
        for slip in soul.settings().slips():
            yield Problem(Fault.MALFORMED if slip.is_error else Fault.SETTING, slip.source, slip.message)
    except SoulError as error:
        yield Problem(Fault.MALFORMED, "settings", error.message.rstrip("."))


def _own_files(soul: Soul) -> Iterator[Problem]:
    for path in ("SOUL.md", "soul.yaml", "memory.md"):
        try:
            text = soul.read(path) if os.path.lexists(soul.path / path) else ""
            if has_conflict_markers(text):
                yield Problem(Fault.MALFORMED, path, "holds the markers of a merge conflict")
            elif path == "soul.yaml":
                parse_identity(text, path, soul.name)
        except SoulError as error:
            yield Problem(Fault.MALFORMED, path, _without_name(soul, path, error.message))


def _malformed(entry: Entry, text: str) -> Iterator[Problem]:
    path = entry.path
    if has_conflict_markers(text):
        yield Problem(Fault.MALFORMED, path, "holds the markers of a merge conflict")
    elif entry.problem:
        fix = Fix.QUOTE if frontmatter.with_values_quoted(text, path) else Fix.NONE
        yield Problem(Fault.MALFORMED, path, entry.problem.removeprefix(f"{path} ").rstrip("."), fix)
    elif entry.is_skill:
        if entry.text("name") != entry.name:
            yield Problem(Fault.MALFORMED, path, f"needs `name: {entry.name}`, the name of its folder")
        if not 0 < len(entry.text("description")) <= MAX_DESCRIPTION:
            yield Problem(Fault.MALFORMED, path, f"needs a description of at most {MAX_DESCRIPTION:,} characters")
    elif not (entry.body or entry.text("title") or entry.text("description")):
        yield Problem(Fault.MALFORMED, path, "is empty")
    elif frontmatter.split(text)[0] is not None and not entry.fields.get("type"):
        yield Problem(Fault.MALFORMED, path, "has no `type`", Fix.TYPE)
    if entry.fields.get("stale_after") and not clock.parse_time(entry.text("stale_after")):
        yield Problem(Fault.MALFORMED, path, "has a `stale_after` that is not a date such as 2030-01-31")
    for key, values in (("status", tuple(Withdrawal)), ("scope", tuple(Scope))):
        word = first_word(entry.fields.get(key))
        if word not in values and (near := meant(word, values)):
            yield Problem(Fault.MALFORMED, path, f"has `{key}: {word}`, which has no effect. Write {near}")
    for key in entry.fields.keys() - KNOWN:
        if (near := meant(key, ("status", "scope", "pinned", "stale_after"))) and near not in entry.fields:
            yield Problem(Fault.SETTING, path, f"has `{key}`, which has no effect. Write {near}, if you meant that")
    if entry.scope == Scope.PROJECT and not entry.project:
        yield Problem(Fault.MALFORMED, path, "has `scope: project` and names no project, so it is never served")


def _broken_links(soul: Soul, entries: dict[str, Entry]) -> Iterator[Problem]:
    links = Links(soul)
    for path, entry in entries.items():
        for target in links.broken(path, entry.body):
            fix = Fix.RELINK if links.moved(path, target) else Fix.NONE
            yield Problem(Fault.BROKEN_LINK, path, f"links to {target}, which does not exist", fix, target)
    for section in ("", *soul.sections()):
        path = os.path.join("knowledge", section, "index.md")
        text = soul.read_optional(path)
        for target in links.broken(path, text):
            fix = Fix.UNLIST if _is_generated_line(soul, path, text, target) else Fix.NONE
            yield Problem(Fault.BROKEN_LINK, path, f"lists {target}, which does not exist", fix, target)


def _is_generated_line(soul: Soul, path: str, text: str, target: str) -> bool:
    """Whether the format would drop the line, on hearing that its entry is gone. A person's own lines stay."""
    gone = Event("", "", "", [(resolve(path, target), None)])
    files = soul.format.listings(gone, lambda asked: text if asked == path else None)
    return f"]({target})" not in (files.get(path, text) or "")


def _duplicates(entries: dict[str, Entry]) -> Iterator[Problem]:
    """Each entry is compared with those before it in its scope."""
    for scope in by_scope(sorted(entries.values(), key=seniority)):
        originals = {twin.path: kept.path for kept, *twins in same_claims(scope) for twin in twins}
        pool = Pool(lexical=True)
        for entry in scope:
            if original := originals.get(entry.path):
                fix = Fix.NONE if entry.protected else Fix.MERGE
                yield Problem(Fault.DUPLICATE, entry.path, f"says the same as {original}", fix, original)
                continue
            for match in pool.closest(entry.claim, 1):
                if match.words >= _NEARLY_THE_SAME:
                    message = f"is nearly the same as {match.key}: a repeat or a contradiction"
                    yield Problem(Fault.DUPLICATE, entry.path, message, other=match.key)
            pool.add(entry.path, entry.claim)


def _superseded(entries: dict[str, Entry]) -> Iterator[Problem]:
    for path, entry in entries.items():
        for named in map(str, entry.items("supersedes")):
            old = entries.get(named) or entries.get(f"knowledge/{named.lstrip('/')}")
            if old and old is not entry and same_project(old.project, entry.project):
                fix = Fix.NONE if old.is_skill else Fix.RETIRE
                yield Problem(Fault.SUPERSEDED, old.path, f"is still served, though {path} supersedes it", fix, path)


def _without_name(soul: Soul, path: str, message: str) -> str:
    return message.removeprefix(f"{soul.path}/").removeprefix(f"{path} ").rstrip(".")


def mend(soul: Soul, problems: Iterable[Problem]) -> dict[Problem, str]:
    """Returns each mended problem's commit. A file with uncommitted edits is named in a warning and left alone."""
    problems = list(problems)
    fixable = [each for fix in _SUBJECTS for each in problems if each.fix == fix]
    if fixable and (done := _fix(soul, fixable)):
        return done
    # Last, since a proposal is made against the entries as the other mends have left them.
    restorable = {each.path: each for each in problems if each.fix == Fix.RESTORE}
    return _offer(soul, restorable) if restorable else {}


def _fix(soul: Soul, problems: list[Problem]) -> dict[Problem, str]:
    links, done = Links(soul), {}
    with open_ledger(soul) as ledger:
        for problem in problems:
            name = problem.path.removeprefix("knowledge/")
            message = Message(f"Fix: {_SUBJECTS[problem.fix]} {name}", f"It {problem.message}.")
            try:
                ledger.tx.require_clean(problem.path)
                if files := _mended(ledger, links, problem):
                    done[problem] = ledger.commit(files, message.adding(Outcome=CommitOutcome.FIX, Entry=problem.path))
            except (ConflictError, UnreadableError) as error:
                notices.warn(error)
    return done


def _offer(soul: Soul, problems: dict[str, Problem]) -> dict[Problem, str]:
    done: dict[Problem, str] = {}
    found = restorations(soul, {path: soul.entry(path) for path in problems})
    with open_ledger(soul) as ledger:
        for each in found:
            done |= dict.fromkeys((problems[entry.path] for entry in each.entries), propose(ledger, each))
    return done


def _mended(ledger: Ledger, links: Links, problem: Problem) -> Contents:
    path = problem.path
    if problem.fix == Fix.UNLIST:
        # The listings follow any commit that removes an entry, even one that is gone already.
        return {resolve(path, problem.other): None}
    if problem.fix == Fix.QUOTE:
        quoted = frontmatter.with_values_quoted(ledger.tx.read(path) or "", path)
        return {path: quoted.encode()} if quoted else {}
    entry = ledger.entry(path)
    if entry is None or entry.problem:
        return {}
    if problem.fix == Fix.TYPE:
        changed = [entry.changed(type={"decisions": "Decision", "state": "State"}.get(entry.section, "Lesson"))]
    elif problem.fix == Fix.RELINK:
        body = retarget(entry.body, problem.other, links.moved(path, problem.other))
        changed = [signed_like(entry.changed(body), entry)]
    else:
        changed = _giving_way(entry, ledger.entry(problem.other), keep_sources=problem.fix == Fix.MERGE)
    return {each.path: ledger.render(each) for each in changed}


def _giving_way(entry: Entry, kept: Entry | None, *, keep_sources: bool) -> list[Entry]:
    if kept is None or not kept.active or kept.problem:
        return []
    own = kept.items("sources")
    gained = [source for source in entry.items("sources") if keep_sources and source not in own]
    return [entry.changed(status=Withdrawal.DEPRECATED), *([kept.changed(sources=[*own, *gained])] if gained else [])]
