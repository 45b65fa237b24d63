"""An instance's notes, whether they were captured or dropped in by hand."""

import hashlib
import json
import os
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from harness.base import clock, notices
from harness.base.errors import LimitError, NewerFormatError, NotFoundError, UnreadableError, UsageError
from harness.base.files import KIB, read_text
from harness.base.project import Project
from harness.base.secrets import find_secrets
from harness.base.workspace import Workspace
from harness.instance.capture import MAX_NOTE_BYTES, Origin
from harness.instance.instance import Instance
from harness.instance.roster import with_records

_CAPTURED_NAME = re.compile(r"\d{8}-\d{6}-[0-9a-f]{10}")
_SUFFIXES = (".md", ".markdown", ".txt")
_UNCLOSED_HEADER = re.compile(r"\s*---\s*\n(?:[a-z_-]+:[^\n]*\n)*")
_LOOSE_STAMPS = ("captured", "date", "scope", "category", "project")
_HEADER_ROOM = 16 * KIB

# A standing inbox grows without end, so only the newest are searched.
_NOTES_SEARCHED = 300


@dataclass(frozen=True)
class Note:
    id: str
    instance: Instance
    path: Path
    text: str
    captured: datetime
    # An `Origin`, unless a later release wrote the note.
    origin: str
    project: Project | None
    stamps: dict[str, Any] = field(default_factory=dict, compare=False)
    # The file's change time when it was read, in nanoseconds.
    changed: int = field(default=0, compare=False)

    @property
    def digest(self) -> str:
        """A note that is edited after its verdict has another digest, and is pending again."""
        return hashlib.sha256(self.text.encode(errors="replace")).hexdigest()[:12]

    def stamp(self, key: str) -> str:
        value = self.stamps.get(key)
        return value if isinstance(value, str) else ""

    @property
    def observed(self) -> datetime:
        """When it was seen: the date that its file gave it, else the time of capture."""
        return _believable(self.stamp("date")) or self.captured


def note_files(instance: Instance) -> list[os.DirEntry[str]]:
    try:
        items = list(os.scandir(instance.notes_dir))
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        notices.warn(f"{instance.notes_dir} cannot be read: {error.strerror}.")
        return []
    files = (item for item in items if item.name.lower().endswith(_SUFFIXES) and not item.name.startswith("."))
    return sorted(files, key=lambda item: item.name)


def read_note(instance: Instance, file_name: str) -> Note:
    path = instance.notes_dir / file_name
    if path.is_symlink():
        raise UnreadableError(f"{path} is a symlink, which is not followed.", "Copy the file there instead.")
    too_long = LimitError(f"{path} is over the 256 KiB limit for a note.", "Split it, or give it to `soul learn`.")
    facts = path.stat()
    try:
        raw = read_text(path, MAX_NOTE_BYTES + _HEADER_ROOM)
    except LimitError:
        raise too_long from None
    stem = file_name.removesuffix(".md")
    is_ours = bool(_CAPTURED_NAME.fullmatch(stem))
    stamps, text = (is_ours and _captured_note(raw)) or _loose_note(raw, str(path))
    if len(text.encode(errors="replace")) > MAX_NOTE_BYTES:
        raise too_long
    modified = datetime.fromtimestamp(min(facts.st_mtime, time.time())).astimezone()
    return Note(
        id=stem if is_ours else f"{instance.id}/{_spell(stem)}",
        instance=instance,
        path=path,
        text=text,
        captured=_believable(stamps.get("captured")) or modified,
        origin=str(stamps.get("origin") or Origin.HAND),
        project=Project.from_dict(stamps.get("project")) or instance.project,
        stamps=stamps,
        changed=facts.st_ctime_ns,
    )


def read_notes(instance: Instance, file_names: Iterable[str] | None = None) -> Iterator[Note]:
    """An unreadable note is named in a warning, left as it is, and stops no other."""
    for name in [item.name for item in note_files(instance)] if file_names is None else file_names:
        try:
            yield read_note(instance, name)
        except FileNotFoundError:
            continue
        except UnreadableError as error:
            notices.warn(error)


def find_note(workspace: Workspace, name: str) -> Note:
    """By its id, or an end of its id that no other has."""
    instance_id, _, stem = name.rpartition("/")
    found = [
        (instance, item.name)
        for instance in Instance.all(workspace)
        if instance_id in ("", instance.id)
        for item in note_files(instance)
        if (own := _spell(item.name.removesuffix(".md"))) == stem or (len(stem) >= 5 and own.endswith(stem))
    ]
    if len(found) > 1:
        raise UsageError(f"{name!r} fits {len(found)} notes.", "Give the whole id, as `soul notes` shows it.")
    if not found:
        raise NotFoundError(f"There is no note {name!r}.", "`soul notes` lists them.")
    return read_note(*found[0])


def instances_of(workspace: Workspace, soul: str | None, among: Iterable[Instance] | None = None) -> Iterator[Instance]:
    """A soul's instances, or with None every soul's. One that cannot be read is named in a warning."""
    for instance in with_records(Instance.all(workspace)) if among is None else among:
        try:
            if instance.soul == soul or soul is None:
                yield instance
        except (UnreadableError, NewerFormatError) as error:
            notices.warn(error)


def _believable(stamp: object) -> datetime | None:
    moment = clock.parse_time(str(stamp))
    return moment if moment and 1970 < moment.year <= clock.today().year + 1 else None


def _spell(stem: str) -> str:
    """A file's name as part of an id, which has to fit in a trailer and on a command line."""
    return re.sub(r"[^\w.-]", lambda match: "".join(f"%{byte:02X}" for byte in os.fsencode(match[0])), stem)


def _captured_note(raw: str) -> tuple[dict[str, Any], str] | None:
    header, rule, text = raw.removeprefix("---\n").partition("\n---\n")
    try:
        stamps = {key: json.loads(value) for key, _, value in (line.partition(": ") for line in header.split("\n"))}
    except (ValueError, RecursionError):
        return None
    return (stamps, text.strip("\n").rstrip()) if rule else None


def _loose_note(raw: str, name: str) -> tuple[dict[str, Any], str]:
    from harness.formats import frontmatter

    fields, body, problem = frontmatter.parse(raw, name)
    if problem and not fields:
        # An unclosed block: what follows its `key: value` lines is the note.
        header = _UNCLOSED_HEADER.match(raw)
        if header and raw[header.end() :].strip():
            fields, body = frontmatter.parse(f"{header[0]}---\n", name).fields, raw[header.end() :].strip()
    title, description = (str(fields.get(key) or "").strip() for key in ("title", "description"))
    stamps = {key: value for key, value in fields.items() if key in _LOOSE_STAMPS}
    if body.strip():
        return stamps | {"heading": title}, body if description in body else f"{description}\n\n{body}"
    return stamps, description or title or (frontmatter.split(raw)[0] or "").strip()


def secrets_of(instance: Instance, also: Iterable[Note] = ()) -> set[str]:
    """Those that its task, state or notes give away. A secret that one note names may stand bare in another."""
    return {secret for text in texts_of(instance, also) for secret in find_secrets(text)}


def texts_of(instance: Instance, also: Iterable[Note] = ()) -> set[str]:
    newest = read_notes(instance, [file.name for file in note_files(instance)[-_NOTES_SEARCHED:]])
    texts = {text for note in (*also, *newest) for text in (note.text, note.stamp("heading"))}
    with suppress(UnreadableError):
        texts |= {instance.task, instance.state}
    return texts
