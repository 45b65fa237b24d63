"""`soul learn`: turning the notes files that people already have into an instance's notes."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness.base.errors import NotFoundError, UnreadableError
from harness.base.files import MIB, read_text
from harness.base.locks import locked
from harness.base.project import Project
from harness.base.text import fold
from harness.formats.splitting import Piece
from harness.instance.capture import capture
from harness.instance.instance import Instance
from harness.instance.notes import instances_of, read_notes
from harness.soul.soul import Soul

MAX_FILE_BYTES = 20 * MIB


@dataclass
class Intake:
    # The new instance, if there was anything new, after any earlier ones that hold these files' notes.
    instances: list[Instance] = field(default_factory=list)
    made: Instance | None = None
    new: int = 0
    known: int = 0
    problems: list[str] = field(default_factory=list)


def read_notes_file(file: str) -> str:
    try:
        return read_text(Path(file), MAX_FILE_BYTES, "a file to learn")
    except FileNotFoundError:
        raise NotFoundError(f"There is no file {file}.", "Check the path.") from None


def take_in(soul: Soul, pieces: Sequence[tuple[str, Piece]], project: Project | None, task: str) -> Intake:
    """Each piece, with the file that it came from, becomes a note, unless the soul has been given it before."""
    intake = Intake()
    with locked(soul.workspace.cache_dir / f"learn-{soul.name}.lock", f"The soul {soul.name}"):
        holders = {
            (fold(note.stamp("heading")), fold(note.text)): instance
            for instance in instances_of(soul.workspace, soul.name)
            if instance.kind == "learn" and _same(instance.project, project)
            for note in read_notes(instance)
        }
        involved: dict[str, Instance] = {}
        for file, piece in pieces:
            key = (fold(piece.heading), fold(piece.text))
            if key in holders:
                intake.known += 1
            else:
                intake.made = intake.made or Instance.create(
                    soul.workspace, soul.name, project, task, kind="learn", soul_commit=soul.head(), status="done"
                )
                where = f"{os.path.basename(file)}:{piece.line}"
                try:
                    capture(
                        intake.made,
                        piece.text,
                        origin="file",
                        durable=False,
                        file=where,
                        heading=piece.heading[:500],
                        date=piece.date,
                    )
                except UnreadableError as error:
                    intake.problems.append(f"{where}: {error.message} Split it in the file.")
                    continue
                intake.new += 1
                holders[key] = intake.made
            involved[holders[key].id] = holders[key]
    intake.instances = list(involved.values())
    return intake


def _same(one: Project | None, other: Project | None) -> bool:
    return one.matches(other) if one and other else one == other
