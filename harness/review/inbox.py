"""Everything that a person has not seen yet: the few that matter most, then the rest by subject."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from harness.base.errors import NotFoundError, SoulError
from harness.base.project import Project
from harness.base.secrets import find_secrets, redact
from harness.base.text import first_sentence, without_open_span
from harness.formats.entry import is_concept_path, is_entry_path
from harness.instance.cleaning import Cleaner
from harness.instance.notes import Note, find_note, instances_of, read_notes
from harness.instance.receipts import Receipt, read_receipt, was_dropped
from harness.judges.actions import Action
from harness.review.details import with_change
from harness.review.item import Item as Item
from harness.review.item import ItemType as ItemType
from harness.review.subjects import by_subject
from harness.review.subjects import subjects_of as subjects_of
from harness.review.together import contradictions as contradictions
from harness.review.together import is_alarming as is_alarming
from harness.review.together import set_apart as set_apart
from harness.review.urgency import OVERTAKEN, ranked, risk_of
from harness.review.waiting import count_lapsed as count_lapsed
from harness.review.waiting import held_for_a_person, stray_entries
from harness.review.waiting import waiting as waiting
from harness.search.index import doubtful
from harness.soul import history
from harness.soul.history import Commit, Timeline
from harness.soul.message import CommitOutcome
from harness.soul.soul import Soul, path_in

_SCREENED_AT_ONCE = 100

# A server lists the inbox after each decision, and looking for secrets is slow. So rows are kept: by a commit and its
# proposal's id, and by a note and the state of its instance.
_commit_rows: dict[tuple[str, str], tuple[tuple[Commit, str], Item]] = {}
_note_rows: dict[tuple[object, ...], Item] = {}


def inbox(soul: Soul, project: Project | None) -> list[Item]:
    """`project` is where the files that entries depend on are looked for."""
    timeline = Timeline(soul)
    doubted = {path: _of_entry(path, title, reasons) for path, title, reasons in doubtful(soul, project)}
    for path, commit in stray_entries(soul, timeline).items():
        reasons = [f"a harvest wrote it, it came in with {commit.short}, and nobody has reviewed it"]
        reasons += [doubted[path].flag] if path in doubted else []
        doubted[path] = _of_entry(path, soul.entry(path).title, reasons)
    proposed = history.ref_commits(soul, history.PROPOSALS)
    held = list(_held(soul, lapsed=False))
    items = [
        *_rows_of_commits([(commit, name) for name, commit in proposed.items()]),
        *_unseen(timeline),
        *_cleaned(soul, list(doubted.values())),
        *_rows_of_notes(soul, held),
    ]
    projects = {note.id: note.project for note, _ in held}
    return by_subject(soul, ranked(soul, items), projects)


def lapsed_notes(soul: Soul) -> list[Item]:
    """The held notes that have left the inbox, newest first. A person or a later note may still promote one."""
    return _rows_of_notes(soul, sorted(_held(soul, lapsed=True), key=lambda held: held[0].captured, reverse=True))


def dropped_notes(soul: Soul) -> list[Item]:
    """Newest first, then the lapsed. None waits, but a person may still promote one. The rejected are left out."""
    notes = (note for instance in instances_of(soul.workspace, soul.name) for note in read_notes(instance))
    newest = sorted(notes, key=lambda note: note.captured, reverse=True)
    found = [item_of_note(note, receipt) for note in newest if (receipt := read_receipt(note)) and was_dropped(receipt)]
    return [*_cleaned(soul, found), *lapsed_notes(soul)]


def find_item(soul: Soul, name: str) -> Item:
    """Also finds what is not in the inbox: a dropped note, any entry, any commit, a proposal already decided."""
    return _cleaned(soul, [_find(soul, name)])[0]


def _find(soul: Soul, name: str) -> Item:
    name = name.removeprefix("proposal:").removeprefix("held:")
    for namespace in (history.PROPOSALS, history.DECIDED):
        for proposal_id, commit in history.ref_commits(soul, namespace).items():
            if name == proposal_id or (len(name) >= 7 and commit.sha.startswith(name)):
                return _of_commit(commit, proposal_id)
    if soul.git.resolve(name):
        commit = history.commit(soul, name)
        return _of_commit(Timeline(soul).mended(commit) if commit.is_by_hand else commit)
    if is_entry_path(path := path_in(soul, name)):
        return _of_entry(path, soul.entry(path).title, [])
    try:
        note = find_note(soul.workspace, name)
    except NotFoundError:
        hint = "`soul review` lists the ids."
        raise NotFoundError(f"{name!r} is no proposal, commit, note or entry.", hint) from None
    if note.instance.soul != soul.name:
        raise SoulError(f"That note belongs to the soul {note.instance.soul}.", f"Add -s {note.instance.soul}.")
    return item_of_note(note, read_receipt(note) or {"verdicts": []})


def with_details(soul: Soul, items: list[Item]) -> list[Item]:
    shas = [item.commit for item in items if item.commit]
    messages = {commit.sha: commit.message for commit in history.commits_by_id(soul, shas)}
    changes = history.file_changes(soul.git, shas)

    def detailed(item: Item) -> Item:
        if item.commit:
            return with_change(item, messages[item.commit], changes[item.commit])
        if item.type == ItemType.DOUBTFUL:
            return replace(item, claim=soul.entry(item.path).claim)
        return item

    return _cleaned(soul, list(map(detailed, items)))


def _cleaned(soul: Soul, items: list[Item]) -> list[Item]:
    cleaner = Cleaner(soul.workspace)
    return [cleaner.clean(item, *(item.instances if item.notes else ())) for item in items]


def _unseen(timeline: Timeline) -> list[Item]:
    """Newest first, so that a change is met before the one that it builds on."""
    rows = {row.commit: row for row in _rows_of_commits([(commit, "") for commit in timeline.unseen()])}
    ended: dict[str, Commit] = {}
    for commit in timeline.standing() if rows else ():
        row = rows.get(commit.sha)
        if row and (end := ended.get(row.path)):
            # No instance is given it any more, so it can do little harm.
            flag = f"overtaken by {end.short} {redact(end.subject)}"
            rows[commit.sha] = replace(row, risk=OVERTAKEN, flag=flag)
        if not row or row.replaces or row.outcome == CommitOutcome.RETIRE:
            ended |= dict.fromkeys(_ends(commit), commit)
    return list(rows.values())


def _ends(commit: Commit) -> list[str]:
    """The entries that it takes out of use."""
    message = commit.message
    if commit.outcome in history.DECISIONS:
        return []
    return [commit.path] if CommitOutcome.RETIRE in (commit.outcome, message.get("Tend")) else message.all("Replaces")


def _held(soul: Soul, *, lapsed: bool) -> Iterator[tuple[Note, Receipt]]:
    return (found for each in held_for_a_person(soul) if each.has_lapsed == lapsed for found in each.read())


def _rows_of_notes(soul: Soul, held: list[tuple[Note, Receipt]]) -> list[Item]:
    clean, rows = Cleaner(soul.workspace).clean, []
    for note, receipt in held:
        key: tuple[object, ...] = (note.path, note.changed, repr(receipt))
        for source in (note.instance.notes_dir, note.instance.transcript_path, note.instance.state_path):
            with suppress(OSError):
                key += (source.stat().st_mtime_ns,)
        if key not in _note_rows:
            _note_rows[key] = clean(item_of_note(note, receipt), note.instance.id)
        rows.append(_note_rows[key])
    return rows


def _rows_of_commits(commits: list[tuple[Commit, str]]) -> list[Item]:
    """Each comes with its proposal's id, if any. A harvest has screened it, so its instances are not read again."""
    # A commit that was made by hand may be read differently once later ones have come.
    new = [each for each in commits if _commit_rows.get((each[0].sha, each[1]), (None,))[0] != each]
    for some in (new[start : start + _SCREENED_AT_ONCE] for start in range(0, len(new), _SCREENED_AT_ONCE)):
        items = [_of_commit(*each) for each in some]
        if find_secrets("\n".join(f"{item.title}\n{item.flag}" for item in items)):
            items = [replace(item, title=redact(item.title), flag=redact(item.flag)) for item in items]
        _commit_rows.update({(each[0].sha, each[1]): (each, item) for each, item in zip(some, items, strict=True)})
    return [_commit_rows[commit.sha, name][1] for commit, name in commits]


def _of_commit(commit: Commit, proposal_id: str = "") -> Item:
    message, title = commit.message, commit.subject
    return Item(
        proposal_id or commit.sha[:12],
        ItemType.PROPOSAL if proposal_id else ItemType.COMMIT,
        # Release 0.1.0 cut titles inside a code span.
        without_open_span(title) if title.endswith("…") else title,
        risk_of(commit, waits=bool(proposal_id)),
        commit.time,
        commit.outcome,
        message.get("Kind"),
        commit.path,
        commit.sha,
        message.get("Judge"),
        message.get("Origin"),
        message.get("Waits") if proposal_id else "",
        message.all("Note"),
        list(dict.fromkeys(message.all("Instance"))),
        replaces=message.all("Replaces"),
        tend=message.get("Tend"),
        choices=message.all("Choose"),
        default_choice=message.default_choice,
    )


def _of_entry(path: str, title: str, reasons: list[str]) -> Item:
    return Item(path, ItemType.DOUBTFUL, title, 35, path=path, flag="; ".join(reasons))


def item_of_note(note: Note, receipt: Receipt) -> Item:
    verdicts: list[dict[str, Any]] = receipt["verdicts"]
    verdict = next((each for each in verdicts if each.get("outcome") == Action.HOLD), verdicts[0] if verdicts else {})
    text, about = redact(note.text), note.stamp("about")
    return Item(
        note.id,
        ItemType.HELD,
        first_sentence(text, 90) or "(an empty note)",
        10,
        note.captured.isoformat(timespec="seconds"),
        verdict.get("outcome") or "",
        verdict.get("kind") or "",
        judge=receipt.get("judge", ""),
        origin=note.origin,
        flag=f"accepting replaces {about}, which it says is wrong" if is_concept_path(about) else "",
        note_ids=[note.id],
        instances=[note.instance.id],
        reason=verdict.get("reason", ""),
        notes=[text],
    )
