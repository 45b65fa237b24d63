"""What `soul learn` is given, as an instance's notes: notes files, and other agents' transcripts."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from harness.base import host_homes as homes
from harness.base import notices
from harness.base.errors import NotFoundError, SoulError, UnreadableError
from harness.base.files import read_named
from harness.base.locks import locked
from harness.base.project import Project, normalise_remote, same_project
from harness.base.text import fold
from harness.curate import fragments
from harness.formats.marked_block import without_block
from harness.formats.places import day_of_file, kind_of_file
from harness.formats.thoughts import Piece, split_notes
from harness.instance.capture import Origin, capture
from harness.instance.instance import Instance, InstanceKind, InstanceStatus
from harness.instance.notes import Note, instances_of, read_notes
from harness.instance.receipts import write_receipt
from harness.instance.wishes import Heard
from harness.intake import sessions
from harness.intake.transcripts.host_files import Source, recognise
from harness.intake.transcripts.own_copy import Converted, convert
from harness.soul.soul import Soul


@dataclass
class Intake:
    # The new instance, if there was anything new, after any earlier ones that hold these files' notes.
    instances: list[Instance] = field(default_factory=list)
    made: Instance | None = None
    new: int = 0
    known: int = 0
    problems: list[str] = field(default_factory=list)


class TranscriptRead(NamedTuple):
    source: Source
    instance: Instance
    reading: Converted


def take_in_any(
    soul: Soul, files: Sequence[str], project: Project, *, project_is_named: bool = False
) -> tuple[Intake, list[TranscriptRead]]:
    """One unreadable file is named and stops no other."""
    pieces: list[tuple[str, Piece]] = []
    transcripts, problems = [], []
    heard = Heard(soul.workspace, soul.name)
    for file in files:
        try:
            if source := _transcript(file):
                own = project if project_is_named else _project_of(source, project if len(files) == 1 else None)
                transcripts.append(_read(soul, source, own, heard))
            else:
                pieces += [
                    (file, piece)
                    for piece in split_notes(without_block(read_named(file, what="a file to learn"), file))
                ]
        except (NotFoundError, UnreadableError) as error:
            if len(files) == 1:
                raise
            problems.append(str(error))
    task = f"Learn from {', '.join(dict.fromkeys(file for file, _ in pieces))}"
    intake = take_in(soul, pieces, project, task) if pieces else Intake()
    return _with_transcripts(soul, intake, transcripts, problems), transcripts


def take_in_sessions(soul: Soul, sources: Iterable[Source], project: Project) -> tuple[Intake, list[TranscriptRead]]:
    """One session that cannot be read is named and stops no other."""
    transcripts, problems = [], []
    heard, project = Heard(soul.workspace, soul.name), project.with_root()
    for source in sources:
        try:
            transcripts.append(_read(soul, source, project, heard))
        except SoulError as error:
            problems.append(str(error))
    return _with_transcripts(soul, Intake(), transcripts, problems), transcripts


def _read(soul: Soul, source: Source, project: Project | None, heard: Heard) -> TranscriptRead:
    instance = sessions.instance_for(soul, source.session, project)
    try:
        return TranscriptRead(source, instance, convert(source, instance, heard))
    except OSError as error:
        raise UnreadableError(
            f"{source.path} could not be taken in: {error.strerror}.", "Check permissions and free space."
        ) from None


def _with_transcripts(soul: Soul, intake: Intake, transcripts: Sequence[TranscriptRead], problems: list[str]) -> Intake:
    intake.problems += problems
    intake.new += sum(reading.notes for _, _, reading in transcripts)
    # Opened afresh, because the conversion has changed their records.
    names = dict.fromkeys(each.instance.id for each in transcripts)
    intake.instances += [Instance(soul.workspace, name) for name in names]
    return intake


def _transcript(file: str) -> Source | None:
    try:
        source = recognise(Path(file))
    except OSError as error:
        raise UnreadableError(f"{file} cannot be read: {error.strerror}.", "Check its permissions.") from None
    if source is None and file.endswith(".jsonl") and os.path.isfile(file) and os.path.getsize(file):
        raise UnreadableError(
            f"{file} is not a transcript of Claude Code, Codex or Gemini CLI.",
            "`soul learn --sessions` finds theirs, and OpenCode's. Give notes as markdown or plain text.",
        )
    return source


def _project_of(source: Source, fallback: Project | None) -> Project | None:
    """Where the session took place. In a batch, one whose folder is gone is not filed under the current project."""
    if os.path.isabs(source.cwd) and os.path.isdir(source.cwd):
        return Project.at(source.cwd).with_root()
    if source.remote or not fallback:
        folder = source.cwd or str(source.path.absolute().parent)
        return Project(folder, source.remote and normalise_remote(source.remote))
    if source.cwd:
        notices.warn(f"The session's folder {source.cwd} is not here, so it counts as a session in {fallback.path}.")
    return fallback


def take_in(soul: Soul, pieces: Sequence[tuple[str, Piece]], project: Project | None, task: str) -> Intake:
    """Each piece, with the file that it came from, becomes a note, unless the soul has been given it before."""
    intake, in_fragments = Intake(), 0
    with locked(soul.workspace.cache_dir / f"learn-{soul.name}.lock", f"The soul {soul.name}"):
        earlier = _Earlier(soul, project)
        involved: dict[str, Instance] = {}
        # Many logs have the newest entry on top, and it is the later one that can correct the earlier.
        for file, piece in sorted(pieces, key=lambda each: each[1].date or day_of_file(each[0])):
            holder, parts = earlier.holder(file, piece)
            if holder:
                intake.known += 1
                in_fragments += len(parts) > 1
            else:
                holder = intake.made = intake.made or _new_instance(soul, project, task)
                try:
                    note = _capture(holder, file, piece)
                except UnreadableError as error:
                    intake.problems.append(f"{file}:{piece.line}: {error.message} Split it in the file.")
                    continue
                for part in parts:
                    write_receipt(part.instance, part.path.name, fragments.reread_receipt(part, f"the note {note}"))
                intake.new += 1
                earlier.add(piece, holder)
            involved[holder.id] = holder
    intake.instances = list(involved.values())
    if in_fragments:
        notices.warn(
            f"An earlier release cut {in_fragments:,} of these notes into parts. "
            "`soul check --fix` proposes whole entries for those that are in force."
        )
    return intake


def _new_instance(soul: Soul, project: Project | None, task: str) -> Instance:
    fields: dict[str, Any] = {"soul_commit": soul.head(), "status": InstanceStatus.DONE}
    return Instance.create(soul.workspace, soul.name, project, task, kind=InstanceKind.LEARN, **fields)


class _Earlier:
    """What the soul has been given before in one project."""

    def __init__(self, soul: Soul, project: Project | None) -> None:
        instances = (each for each in instances_of(soul.workspace, soul.name) if each.kind == InstanceKind.LEARN)
        notes = [note for each in instances if same_project(each.project, project) for note in read_notes(each)]
        self._holders = {(fold(note.stamp("heading")), fold(note.text)): note.instance for note in notes}
        by_file: dict[str, list[Note]] = {}
        for note in filter(fragments.is_fragment, notes):
            by_file.setdefault(fragments.name_of_file(note), []).append(note)
        self._fragments = {name: fragments.Fragments(own) for name, own in by_file.items()}

    def add(self, piece: Piece, holder: Instance) -> None:
        self._holders[fold(piece.heading), fold(piece.text)] = holder

    def holder(self, file: str, piece: Piece) -> tuple[Instance | None, list[Note]]:
        """The instance that has it already, and its fragments. Where those came to nothing, it is taken in whole."""
        if holder := self._holders.get((fold(piece.heading), fold(piece.text))):
            return holder, []
        known = self._fragments.get(os.path.basename(file))
        parts = known.of(piece) if known else []
        if all(map(fragments.came_to_nothing, parts)):
            return None, parts
        holder, path = parts[0].instance, os.path.abspath(file)
        if path not in (files := holder.record.get("files", [])):
            holder.update(files=[*files, path])  # So that `soul check` finds it.
        return holder, parts


def _capture(instance: Instance, file: str, piece: Piece) -> str:
    return capture(
        instance,
        piece.text,
        origin=Origin.FILE,
        durable=False,
        file=f"{os.path.basename(file)}:{piece.line}",
        file_kind=kind_of_file(os.path.abspath(file)),
        heading=piece.heading[:500],
        headings="\n".join(piece.headings),
        author=_author(file),
        outside_project="yes" * _is_outside_projects(file, instance),
        date=piece.date or day_of_file(file),
    )


def _author(file: str) -> str:
    """`user` only for their own instructions to every agent, as in ~/.claude/CLAUDE.md, which no project can write."""
    path = Path(os.path.abspath(file))
    kind = kind_of_file(str(path))
    if kind != "instructions":
        return "" if kind == "notes" else "agent"
    own = (homes.claude_home(), homes.codex_home(), homes.gemini_home(), homes.opencode_home())
    return "user" if path.parent in own else "project"


def _is_outside_projects(file: str, instance: Instance) -> bool:
    """Whether no repository can have supplied it, so that it may speak for every project."""
    folder = Path(os.path.realpath(file)).parent
    if _author(file) == "user" or folder.is_relative_to(instance.workspace.souls_dir.resolve()):
        return True
    is_inside = instance.project and Path(os.path.abspath(file)).is_relative_to(instance.project.path)
    return not (is_inside or any((each / ".git").exists() for each in (folder, *folder.parents)))
