"""Writing one note: no model, no git, no YAML and no judging."""

import json
import os
from datetime import UTC
from enum import StrEnum

from harness.base import clock
from harness.base.errors import LimitError, UsageError
from harness.base.files import KIB, write_atomic
from harness.base.project import Project
from harness.base.workspace import Workspace
from harness.instance.instance import Instance

MAX_NOTE_BYTES = 256 * KIB
# In a reflector's note, this parts the claim from the words that back it.
QUOTE_MARK = " The user said: "


class Origin(StrEnum):
    """Who wrote a note."""

    AGENT = "agent"
    CLI = "cli"
    FILE = "file"
    FEEDBACK = "feedback"
    REFLECTOR = "reflector"
    TRANSCRIPT = "transcript"
    REMEDY = "remedy"
    # A file that was dropped into the notes folder.
    HAND = "hand"


def capture(
    instance: Instance,
    text: str,
    *,
    origin: str = Origin.AGENT,
    project: Project | None = None,
    durable: bool = True,
    note_id: str = "",
    **stamps: object,
) -> str:
    """Writes the note and returns its id.

    `stamps` may hold `scope` and `category` (suggestions), `about` (an entry's path), and `file`, `heading` and `date`
    for a note from a file.
    """
    text = check_text(text)
    moment = clock.now()
    # The microseconds keep a burst of notes in order; the random part keeps processes apart.
    note_id = note_id or f"{moment.astimezone(UTC):%Y%m%d-%H%M%S}-{moment.microsecond:05x}{os.urandom(3).hex()[:5]}"
    project = project or instance.project
    has_transcript = instance.transcript_path.exists()
    header = {
        "captured": moment.isoformat(),
        "origin": origin,
        "project": project.as_dict() if project else None,
        "transcript_offset": instance.transcript_path.stat().st_size if has_transcript else None,
        **stamps,
    }
    # JSON values are YAML too, so this is frontmatter to any other reader.
    lines = "".join(f"{key}: {json.dumps(value)}\n" for key, value in header.items() if value)
    write_atomic(instance.notes_dir / f"{note_id}.md", f"---\n{lines}---\n{text}\n", durable=durable)
    return note_id


def capture_from_outside(
    workspace: Workspace,
    text: str,
    *,
    soul: str | None = None,
    instance_name: str | None = None,
    project_folder: str | None = None,
) -> tuple[Instance, str]:
    """What `soul capture` does: into the current instance, else the soul's inbox."""
    check_text(text)
    instance = Instance.current(workspace, instance_name)
    if instance and soul and soul != instance.soul:
        if instance_name:
            raise UsageError(f"The instance {instance.id} belongs to {instance.soul}, not {soul}.", "Leave out -s.")
        instance = None
    own_project = instance.project if instance and not project_folder else None
    project = own_project or Project.at(project_folder or ".")
    if instance:
        require_switched_on(instance)
    instance = instance or Instance.inbox(workspace, workspace.pick_soul(soul))
    return instance, capture(instance, text, origin=Origin.CLI, project=project)


def require_switched_on(instance: Instance) -> None:
    if instance.is_switched_off:
        raise UsageError("The user has switched memory off for this session.", "Go on without it.")


def check_text(text: str) -> str:
    if len(text.encode(errors="replace")) > MAX_NOTE_BYTES:
        raise LimitError("The note is over the 256 KiB limit for a note.", "Split it, or use `soul learn FILE`.")
    text = text.replace("\r\n", "\n").replace("\0", "").strip("\n").rstrip()
    if not text.strip():
        raise UsageError("The note is empty.", 'Say what you noticed: soul capture "TEXT"')
    return text
