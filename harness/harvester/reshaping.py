"""What a person's change of wording, kind, scope or pin makes of an entry. Accepting and shaping change it alike."""

from pathlib import Path
from typing import Any

from harness.base import clock
from harness.base.errors import ConflictError, NotFoundError
from harness.base.project import Project, as_project, this_machine
from harness.base.text import first_sentence, fold
from harness.formats.entry import Entry, EntryKind, Scope
from harness.harvester.authorship import STATE_LIFETIME, cues_after_edit, signed, title_after_edit
from harness.search.shelf import text_hash
from harness.soul.anchors import anchors_for
from harness.store.ledger import Ledger


def as_seen(ledger: Ledger, path: str, version: str | None) -> Entry:
    """The entry to change: in use, with no edits by hand, and in that version, or with None in any."""
    entry = ledger.entry(path)
    if entry or (ledger.soul.path / path).is_file():
        ledger.tx.require_clean(path)
    if entry is None:
        raise NotFoundError(f"The soul {ledger.soul.name} has no entry {path}.", "`soul entries` lists them.")
    if version not in (None, text_hash(ledger.tx.read(path) or "")):
        raise ConflictError(
            f"{path} has changed since you saw it, so nothing was done.", f"Look at it again: `soul show {path}`."
        )
    if not entry.active:
        raise ConflictError(f"{path} has been superseded or retired.", f"`soul why {path}` tells what became of it.")
    return entry


def reworded(entry: Entry, text: str, actor: str) -> Entry:
    """With `text` as its claim, signed by `actor`."""
    return entry if text == entry.body else signed(following(entry, entry.changed(text)), actor)


def following(old: Entry, new: Entry) -> Entry:
    """A title, description or cue that was left alone goes with the claim, if it would repeat words that are gone."""
    if new.cues == old.cues != (cues := cues_after_edit(old, new.body)):
        new = new.changed(cues=cues)
    if new.is_skill or new.body == old.body:
        return new
    if old.text("title") and new.title == old.title:
        new = new.changed(title=title_after_edit(old, new.body))
    if (said := old.text("description")) and new.text("description") == said:
        gone = set(fold(old.body).split()) - set(fold(new.body).split())
        if fold(said) == fold(first_sentence(old.body)) or gone & set(fold(said).split()):
            new = new.changed(description=first_sentence(new.body))
    return new


def with_pin(entry: Entry, pinned: bool) -> Entry:
    if entry.pinned == pinned:
        return entry
    if "pinned" in (inner := entry.fields.get("metadata") or ()) and isinstance(inner, dict):
        entry = entry.changed(metadata={key: value for key, value in inner.items() if key != "pinned"})
    return entry.changed(pinned=pinned)


def reshaped(
    entry: Entry, *, kind: EntryKind | None = None, scope: Scope | None = None, project: Project | None = None
) -> Entry:
    """Its path stays. None leaves that side as it is, and `project` is the one that the scope `project` means."""
    entry = _of_kind(entry, kind) if kind and kind != entry.kind else entry
    return _in_scope(entry, scope, project) if scope else entry


def _of_kind(entry: Entry, kind: EntryKind) -> Entry:
    if EntryKind.SKILL in (kind, entry.kind):
        raise ConflictError(
            f"{entry.path} is a {entry.kind}, and cannot become a {kind}: a skill is another sort of file.",
            "Leave its kind as it is. `soul tend` makes skills of related lessons.",
        )
    dates: dict[str, Any] = {}
    if kind == EntryKind.STATE:
        due = entry.text("stale_after") or clock.midnight(clock.today() + STATE_LIFETIME)
        dates = {"as_of": entry.text("as_of") or clock.today().isoformat(), "stale_after": due}
    elif entry.kind == EntryKind.STATE:
        dates = {"as_of": None, "stale_after": None}
    return entry.changed(type=kind.capitalize(), **dates)


def _in_scope(entry: Entry, scope: Scope, project: Project | None) -> Entry:
    old, new = entry.project, _owner(scope, project)
    if entry.scope == scope and (new is None or (old and old.matches(new))):
        return entry
    anchors = entry.anchors
    if old and not entry.machine:
        # An anchor that names no project would be looked for in every project, and missed.
        anchors = [{**each, "project": each.get("project") or old.remote or old.root or old.path} for each in anchors]
    if new and scope == Scope.PROJECT:
        anchors = [each for each in anchors if (each.get("project") or new.path) in new]
        # The files in a remedy's commands are only examples.
        anchors = anchors or ([] if entry.remedy else [*anchors_for(entry.body, [], new)])
    changes: dict[str, Any] = {} if anchors == entry.anchors else {"anchors": anchors}
    return entry.changed(scope=scope.value, project=new.as_dict() if new else None, **changes)


def _owner(scope: Scope, project: Project | None) -> Project | None:
    if scope == Scope.MACHINE:
        if machine := this_machine(create=True):
            return as_project(machine)
        raise ConflictError(
            "This machine has no lasting name, as on a CI runner, so nothing can belong to it.",
            "Name it with $SOUL_MACHINE.",
        )
    if scope == Scope.GLOBAL:
        return None
    if project is None or (not project.remote and Path.home().resolve().is_relative_to(project.path or "/")):
        where = f"{project.path} is not one" if project else "none was given"
        raise ConflictError(
            f"The scope `project` needs a project, and {where}.", "Run it in the project, or add --project DIR."
        )
    return project.with_root()
