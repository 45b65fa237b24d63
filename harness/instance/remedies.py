"""The remedies that may be shown at a failure: the soul's entries, and sightings that nothing has confirmed yet.

A sighting is a held note. A list of them is cached, so that a failure need not open every instance.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from harness.base.config import Settings
from harness.base.errors import SoulError
from harness.base.files import read_json_or_nothing, write_json
from harness.base.locks import locked
from harness.base.project import Project
from harness.formats.remedy import MOST_ERRORS, Remedy
from harness.instance.capture import Origin
from harness.instance.hints import sightings_path
from harness.instance.instance import Instance
from harness.instance.notes import Note, instances_of, read_note
from harness.instance.receipts import held_files, read_receipt
from harness.search.outcomes import Outcome
from harness.soul.rejections import Rejection, rejections
from harness.soul.soul import Soul

_MOST_LISTED = 1000


class Sighting(NamedTuple):
    note: Note
    # As the screen let it through, with secrets removed.
    remedy: Remedy
    project: Project | None


def remedy_in(note: Note) -> Remedy | None:
    return Remedy.from_dict(note.stamps.get("remedy")) if note.origin == Origin.REMEDY else None


def screened_remedy(note: Note) -> Remedy | None:
    """Of a sighting, with secrets removed."""
    return Remedy.from_dict((read_receipt(note) or {}).get("remedy"))


def joined(kept: Remedy, other: Remedy) -> Remedy:
    """`kept`, with the errors and the machines of another sighting."""
    errors = tuple(dict.fromkeys([*kept.errors, *other.errors]))[:MOST_ERRORS]
    return kept._replace(errors=errors, machines=tuple(dict.fromkeys([*kept.machines, *other.machines]))[:2])


def sightings(soul: Soul, own: Sequence[Instance] | None = None) -> Iterator[Sighting]:
    for held in held_files(list(instances_of(soul.workspace, soul.name)) if own is None else own):
        for note, receipt in held.read() if held.is_sighting else ():
            if remedy := Remedy.from_dict(receipt.get("remedy")):
                yield Sighting(note, remedy, Project.from_dict(receipt.get("project")))


def list_sightings(soul: Soul) -> list[dict[str, Any]]:
    """Writes the cached list afresh, newest first."""
    with locked(_list_path(soul).with_suffix(".lock"), "The list of remedies"):
        newest = sorted(sightings(soul), key=lambda each: each.note.observed, reverse=True)
        listed = [
            {"instance": note.instance.id, "file": note.path.name, "remedy": remedy.as_dict()}
            | {"project": project.as_dict()}
            for note, remedy, project in newest
            if project and not remedy.is_lint
        ][:_MOST_LISTED]
        write_json(_list_path(soul), {"sightings": listed}, durable=False)
    return listed


def unconfirmed_for(soul: Soul, settings: Settings, outcome: Outcome, project: Project | None) -> Remedy | None:
    """The newest in this project that fits the failure, unless a person has decided on it since."""
    listed = read_json_or_nothing(_list_path(soul)).get("sightings")
    listed = list_sightings(soul) if listed is None else listed
    if not project or not settings.is_surely_ungated:
        return None
    for each in listed:
        remedy, own = Remedy.from_dict(each["remedy"]), Project.from_dict(each["project"])
        if remedy and own and outcome.is_cured_by(remedy) and own.matches(project):
            with suppress(FileNotFoundError, SoulError):
                note = read_note(Instance(soul.workspace, each["instance"]), each["file"])
                if screened_remedy(note) and not rejection_of(remedy, project, rejections(soul)):
                    return remedy
    return None


def rejection_of(remedy: Remedy, project: Project | None, known: Iterable[Rejection]) -> Rejection | None:
    """One of the same change, or one in other words that names the program and all of the change."""
    named = ["lint", remedy.new] if remedy.is_lint else [remedy.program, remedy.new or remedy.old]
    for rejection in known:
        stored, text = rejection.entry.remedy, f"{rejection.entry.body} {rejection.note}"
        is_same = stored.key == remedy.key if stored else all(word and word in text for word in named)
        if is_same and rejection.applies_to(project):
            return rejection
    return None


def _list_path(soul: Soul) -> Path:
    return sightings_path(soul.workspace, soul.name)
