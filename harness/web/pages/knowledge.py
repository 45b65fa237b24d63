"""The pages that show what the soul holds, and how it came to: entries, the timeline and commits."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, time
from enum import StrEnum, auto

from starlette.responses import Response

from harness.base.errors import NotFoundError, UnreadableError, UsageError
from harness.base.project import Project
from harness.base.text import printable
from harness.formats.entry import EntryKind, Scope, is_entry_path
from harness.instance.cleaning import Cleaner
from harness.operations import shaping
from harness.operations.reports import ItemState, ReviewItem, Versions
from harness.operations.shaping import Order, Row, Wanted
from harness.review.explanation import why_entry
from harness.review.inbox import ItemType, find_item
from harness.search.index import Index, doubtful
from harness.soul import history
from harness.soul.history import Filter, ReviewStatus, read_log
from harness.soul.links import linked_name
from harness.soul.message import CommitOutcome
from harness.soul.soul import BRANCH, Soul
from harness.web.site import PAGE_SIZE, Page, Visit, page_of

_MOST_HITS = 100
_FILTERS = ("q", "outcome", "kind", "section", "instance", "since", "until", "path")


class Use(StrEnum):
    MOST = auto()  # Those that were used, the most used first.
    NEVER = auto()
    WRONG = auto()
    PINNED = auto()


def show_entries(visit: Visit, *, skills: bool) -> Response:
    query = {name: visit.get(name) for name in ("q", "section", "kind", "scope", "use", "soul")}
    souls = [visit.soul, *visit.soul.linked()]
    found = [row for soul in souls if query["soul"] in ("", soul.name) for row in _rows(visit, soul)]
    if query["use"] == Use.MOST:
        found.sort(key=lambda row: -row.uses)
    rows = [row for row in found if (row.kind == EntryKind.SKILL) == skills]
    cleaner = Cleaner(visit.soul.workspace)
    page = page_of([row for row in rows if query["section"] in ("", row.section)], visit.page_number)
    entries, doubts = [], _doubts(visit)
    for row in page.rows:
        with suppress(NotFoundError, UnreadableError):  # Changed since the index was read.
            entries.append((row, cleaner.clean(visit.soul.entry(row.path)), doubts.get(row.path)))
    return visit.show(
        "entries.html",
        skills=skills,
        query=query,
        souls=[soul.name for soul in souls],
        sections=sorted(Counter(row.section for row in rows if row.section).items()),
        total=len(rows),
        elsewhere=len(found) - len(rows),
        page=page,
        entries=entries,
    )


def _rows(visit: Visit, soul: Soul) -> list[Row]:
    """Of the page's own soul or a linked one, the best match or the newest first."""
    use, kind, scope = visit.choice("use", Use), visit.choice("kind", EntryKind), visit.choice("scope", Scope)
    wanted = Wanted(kind, scope, pinned=use == Use.PINNED, unused=use == Use.NEVER, order=Order.NEWEST)
    rows = shaping.entries(soul, None, wanted).rows
    if use in (Use.MOST, Use.WRONG):
        rows = [row for row in rows if (row.uses if use == Use.MOST else row.wrong)]
    if words := visit.get("q"):
        by_path = {row.path: row for row in rows}
        with Index(soul) as index:
            rows = [by_path[path] for path in _search(index, words) if path in by_path]
    return rows if soul is visit.soul else [row._replace(path=linked_name(soul.name, row.path)) for row in rows]


def _doubts(visit: Visit) -> dict[str, list[str]]:
    """By path, as the inbox has them."""
    return {path: reasons for path, _, reasons in doubtful(visit.soul, visit.site.project)}


def _search(index: Index, query: str) -> list[str]:
    """An agent is served one project's entries, but a person reviews all of them."""
    hits = [hit for project in _projects(index) for hit in index.search(query, project, _MOST_HITS, with_manual=True)]
    # A search by meaning always finds something, so a hit has to be good, or share a word.
    kept = sorted((hit for hit in hits if hit.relevant or hit.matched), key=lambda hit: -hit.score)
    return list(dict.fromkeys(hit.path for hit in kept))


def _projects(index: Index) -> list[Project | None]:
    """Enough projects to reach every entry."""
    projects: list[Project | None] = []
    left = set(index.titles()).difference(hit.path for hit in index.everything(None, with_manual=True))
    while left:
        with suppress(NotFoundError, UnreadableError):
            if project := index.soul.entry(left.pop()).project:
                projects.append(project)
                left.difference_update(hit.path for hit in index.everything(project, with_manual=True))
    return projects or [None]


def show_entry(visit: Visit) -> Response:
    soul, path = visit.soul.holder(visit.get("path"))
    if not is_entry_path(path):
        raise NotFoundError(f"{path} is no entry.", "Entries are under knowledge/ and skills/.")
    if soul is not visit.soul:
        entry = Cleaner(soul.workspace).clean(visit.soul.entry(visit.get("path")))
        return visit.show("linked_entry.html", entry=entry, holder=soul.name)
    stored, version = None, ""
    with suppress(NotFoundError):
        # The version first: should the file change in between, a form is refused.
        version, stored = shaping.version_of(soul, path), soul.entry(path)
    belief = why_entry(soul, path, visit.site.project)
    if belief.path != path:
        return visit.go_to(f"/entries/{belief.path}")  # It has moved.
    shown = Cleaner(soul.workspace).clean(stored)
    return visit.show(
        "entry.html",
        belief=replace(belief, doubts=_doubts(visit).get(path, [])),
        entry=shown,
        version=version,
        # Saving would put what stands in for a secret or a control character into the file.
        can_edit=stored and shown and printable(shown.body) == stored.body.replace("\r\n", "\n"),
        was_served=stored or any(each.claim and each.status != ReviewStatus.WAITING for each in belief.changes),
        page=page_of(belief.changes[::-1], visit.page_number),
    )


def show_timeline(visit: Visit) -> Response:
    query = {name: visit.get(name) for name in _FILTERS}
    if query["path"].startswith("/") or ".." in f"{query['path']}/{query['section']}".split("/"):
        raise UsageError("That path leads out of the soul.", "Give one such as knowledge/lessons.")
    since, until = _moment(query["since"], time.min), _moment(query["until"], time.max)
    wanted = Filter(query["path"], query["instance"], query["kind"], query["section"], since, until)
    wanted = replace(wanted, words=query["q"], outcome=visit.choice("outcome", CommitOutcome) or "")
    found = read_log(visit.soul, wanted, skip=(visit.page_number - 1) * PAGE_SIZE, limit=PAGE_SIZE)
    page = Page(found.commits, visit.page_number, found.has_more)
    return visit.show(
        "timeline.html",
        page=Cleaner(visit.soul.workspace).clean(page),
        query=query,
        outcomes=list(CommitOutcome),
        sections=[*visit.soul.sections(), "skills"],
    )


def show_commit(visit: Visit) -> Response:
    soul = visit.soul
    commit = history.commit(soul, visit.get("commit"))
    timeline = history.Timeline(soul)
    item = find_item(soul, commit.sha)
    # A commit by hand or from another clone may name anything as its entry.
    (item,) = Versions(soul, timeline).shown([replace(item, path=item.path if is_entry_path(item.path) else "")])
    is_in_soul = soul.git.is_ancestor(commit.sha, BRANCH)
    reverted_by = timeline.reverted.get(commit.sha)
    has_claim = commit.outcome in (*history.HARVEST_OUTCOMES, CommitOutcome.TEACH)
    is_worded = has_claim or commit.outcome in (CommitOutcome.TEND, CommitOutcome.EDIT)
    return visit.show(
        "commit.html",
        commit=Cleaner(soul.workspace).clean(commit, *item.instances),
        has_claim=has_claim,
        item=item if is_worded else replace(item, claim="", before="", goes=[], tend=""),
        status=timeline.status(commit) if is_in_soul else _outside_status(item),
        reverted_by=reverted_by,
        reason=history.commit(soul, reverted_by).message.reason if reverted_by else "",
        accepted_by=timeline.accepted.get(commit.sha),
        can_revert=is_in_soul and len(commit.parents) == 1 and not commit.is_move,
    )


def _outside_status(item: ReviewItem) -> str:
    """Of a commit that is not in the soul's history."""
    if item.type != ItemType.PROPOSAL:
        return "not in the soul"
    return {ItemState.OPEN: "proposed", ItemState.CLOSED: "overtaken"}.get(item.state, item.state)


def _moment(day: str, when: time) -> datetime | None:
    try:
        return datetime.combine(date.fromisoformat(day), when).astimezone() if day else None
    except (ValueError, OverflowError):
        raise UsageError(f"{day!r} is not a date.", "Write it as YYYY-MM-DD.") from None
