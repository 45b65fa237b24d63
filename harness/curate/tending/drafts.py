"""The entries as a change would leave them. Nothing is written here."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, count, zip_longest
from typing import Any

from harness.base import clock
from harness.base.text import first_sentence, one_line
from harness.base.yaml_text import inline
from harness.curate.tending.change import Change, TendAction
from harness.curate.tending.gate import passage_in
from harness.formats.entry import Entry, Scope, bounded_cues
from harness.formats.keys import KNOWN
from harness.formats.links import ELSEWHERE, link_to, relinked, resolve, retarget, signed_like, targets
from harness.harvester.authorship import retired, signed
from harness.harvester.reshaping import reshaped, with_pin
from harness.store.ledger import Ledger

_LISTS = ("sources", "tags", "anchors", "related", "supersedes")
# A claim is as old as its oldest part, and due when its first part is.
_DATES = {"as_of": min, "stale_after": min, "timestamp": max}
_OF_A_SKILL = ("scope", "project", "category", "stale_after", "sources", "tags", "cues", "anchors", "related")


@dataclass(frozen=True)
class Draft:
    # The entry that stands afterwards, or the one that is retired.
    subject: Entry
    # By path. None deletes a file.
    entries: dict[str, Entry | None]
    # Where the links to each entry that goes should lead. Empty is nowhere.
    moves: dict[str, str] = field(default_factory=dict)


def draft(ledger: Ledger, change: Change, actor: str, heirs: Mapping[str, str]) -> Draft:
    """`heirs` are the entries that have taken the place of others since a judge worded the change."""
    entry = change.kept
    match change.action:
        case TendAction.RETIRE:
            return Draft(entry, {entry.path: retired(entry)}, {entry.path: ""} if entry.is_skill else {})
        case TendAction.ENFORCE:
            advised = _with_own_keys(entry, {"enforce": clock.today().isoformat()})
            return Draft(advised, {entry.path: advised})
        case TendAction.MOVE:
            return _moved(ledger, entry, change.section)
        case TendAction.SETTLE:
            return _corrected(change, actor) if change.passage else _settled(change)
    return _joined(ledger, change, actor, heirs)


def _moved(ledger: Ledger, entry: Entry, section: str) -> Draft:
    names = (entry.name if number == 1 else f"{entry.name}-{number}" for number in count(1))
    proposed = {proposal.path for proposal in ledger.proposals.values()}
    paths = (f"knowledge/{section}/{name}.md" for name in names)
    path = next(path for path in paths if path not in proposed and not ledger.tx.is_taken(path))
    moved = signed_like(replace(entry, path=path, body=_links_from(path, entry.body, [entry])), entry)
    return Draft(moved, {path: moved, entry.path: None}, {entry.path: path})


def _settled(change: Change) -> Draft:
    loser = change.others[0]
    is_pinned = change.kept.pinned or (loser.pinned and loser.scope == change.kept.scope)
    return _replacing(with_pin(change.kept, is_pinned), [loser])


def _corrected(change: Change, actor: str) -> Draft:
    """The passage gives way to a link to the entry that is right."""
    loser, winner = change.others[0], change.kept
    place = passage_in(loser, change.passage)
    assert place
    link = f"See [{re.sub(r'[][]', '', winner.title)}]({link_to(winner.path, loser.path)})."
    entry = _reworded(loser, loser.body[: place.start()] + link + loser.body[place.end() :], actor)
    return Draft(entry, {entry.path: entry})


def _joined(ledger: Ledger, change: Change, actor: str, heirs: Mapping[str, str]) -> Draft:
    old = [change.kept, *change.others]
    entry = change.kept.changed(None, **_pooled(old))
    if change.action == TendAction.SKILL:
        path = ledger.free_path("skills", change.title)
        fields = {key: entry.fields[key] for key in _OF_A_SKILL if key in entry.fields}
        entry = Entry(path, {"name": path.split("/")[1], **fields})
    elif change.action == TendAction.WIDEN:
        entry = reshaped(entry, scope=Scope.GLOBAL)
        anchors = (each for source in old for each in reshaped(source, scope=Scope.GLOBAL).anchors)
        entry = entry.changed(anchors=_distinct(list(anchors)))
    if not entry.is_skill:
        # A pin of one project's must not reach every project by a merge.
        alike = (each for each in old if change.action == TendAction.WIDEN or each.scope == entry.scope)
        entry = with_pin(entry, any(each.pinned for each in alike))
    entry = _with_own_keys(entry, _own_keys([each for each in old if each.path != entry.path], entry))
    labels = {"title": one_line(change.title), "description": one_line(change.description)}
    if change.body or any(labels.values()):
        body = _links_from(entry.path, change.body or entry.body, old)
        entry = _reworded(entry, body, actor, **{key: label for key, label in labels.items() if label})
    going = [each for each in old if each.path != entry.path]
    return _replacing(relinked(entry, heirs), going)


def _replacing(entry: Entry, going: Sequence[Entry]) -> Draft:
    moves = {each.path: entry.path for each in going}
    entry = relinked(entry, moves)
    # The format of a skill has no such key.
    entry = entry if entry.is_skill else entry.changed(supersedes=_distinct([*entry.items("supersedes"), *moves]))
    return Draft(entry, {entry.path: entry, **{each.path: retired(each) for each in going}}, moves)


def _reworded(entry: Entry, body: str, actor: str, **labels: str) -> Entry:
    if not entry.is_skill and entry.text("description") == first_sentence(entry.body):
        labels = {"description": first_sentence(body), **labels}
    # Those who accepted the old wording did not vouch for this one.
    return signed(entry.changed(body, verified=None, **labels), actor)


def _pooled(entries: Sequence[Entry]) -> dict[str, Any]:
    """What stands behind them all, as far as the first does not have it already."""
    first = entries[0]
    fields: dict[str, Any] = {key: _distinct([item for each in entries for item in each.items(key)]) for key in _LISTS}
    # In turns, so that each entry keeps its share of them.
    fields["cues"] = bounded_cues(chain.from_iterable(zip_longest(*(each.cues for each in entries))))
    fields = {key: items for key, items in fields.items() if items != first.items(key)}
    alike = [each for each in entries if each.scope == first.scope]
    if any(each.anchors for each in entries) and len(alike) < len(entries):
        # The anchors of a project's entry have to name it, once they are in a global one.
        fields["anchors"] = _distinct([item for each in entries for item in reshaped(each, scope=first.scope).anchors])
    for key, choose in _DATES.items():
        if dates := [each.text(key) for each in alike if each.text(key)]:
            fields[key] = choose(dates)
    if remedies := [each.remedy for each in entries if each.remedy]:
        errors = tuple(_distinct([error for each in remedies for error in each.errors]))
        machines = tuple(_distinct([machine for each in remedies for machine in each.machines]))
        fields["remedy"] = remedies[0]._replace(errors=errors, machines=machines).as_dict()
    if first.is_skill:
        fields = {key: value for key, value in fields.items() if key in _OF_A_SKILL}
    return fields


def _own_keys(going: Sequence[Entry], heir: Entry) -> dict[str, Any]:
    """The keys that people added. Where entries give one key different values, it becomes a list of them all."""

    def own(entry: Entry) -> dict[str, Any]:
        inner = entry.fields.get("metadata")
        keys = {} if entry.is_skill else entry.fields
        return {
            key: value for key, value in (keys | (inner if isinstance(inner, dict) else {})).items() if key not in KNOWN
        }

    found, kept = dict[str, Any](), own(heir)
    for key, value in (item for entry in going for item in own(entry).items()):
        had = found.get(key, kept.get(key, value))
        values = _distinct([item for each in (had, value) for item in (each if isinstance(each, list) else [each])])
        found[key] = value if had == value else values
    return {key: value for key, value in found.items() if key not in kept or kept[key] != value}


def _with_own_keys(entry: Entry, keys: dict[str, Any]) -> Entry:
    if entry.is_skill and keys:
        inner = entry.fields.get("metadata")
        texts = {key: value if isinstance(value, str) else inline(value) for key, value in keys.items()}
        keys = {"metadata": (inner if isinstance(inner, dict) else {}) | texts}
    return replace(entry, fields=entry.fields | keys)


def _links_from(path: str, body: str, sources: Sequence[Entry]) -> str:
    """`body` for the file `path`, where its links were copied from entries that may lie in other folders."""
    for target in targets(body):
        source = next((each for each in sources if target in targets(each.body)), None)
        is_ours = target.endswith(".md") and not ELSEWHERE.match(target)
        if source and is_ours and posixpath.dirname(source.path) != posixpath.dirname(path):
            body = retarget(body, target, link_to(resolve(source.path, target), path, target))
    return body


def _distinct(items: Sequence[Any]) -> list[Any]:
    return list({repr(item): item for item in items}.values())
