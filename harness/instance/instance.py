"""An instance's folder. `soul capture` comes through here, so nothing heavy is imported."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from enum import StrEnum
from functools import cached_property
from pathlib import Path

from harness.base import clock, notices
from harness.base.errors import NotFoundError, UnreadableError, UsageError, require_format
from harness.base.files import append_line, json_object, read_json, read_text_or, write_atomic, write_json
from harness.base.locks import is_locked, locked
from harness.base.project import Project
from harness.base.workspace import DEFAULT_SOUL, Workspace

TYPE_CHECKING = False  # Importing `typing` would cost `soul capture` a tenth of its time.
if TYPE_CHECKING:
    from typing import Any


FORMAT = 1
INBOX = "inbox-"
# Starts the id of an instance that takes the notes which another soul passes on by a link.
LINK = "link-"

RECORD = "instance.json"
TRANSCRIPT = "transcript.jsonl"
USES = "uses.jsonl"
# Ends the name of a file that is packed away.
PACKED = ".gz"

_EMPTY_STATE = "# State\n\nNothing has been done yet.\n"


class InstanceKind(StrEnum):
    RUN = "run"
    SPAWN = "spawn"
    CHAT = "chat"
    LEARN = "learn"
    INBOX = "inbox"
    MCP = "mcp"
    REMOTE = "remote"
    SESSION = "session"


class InstanceStatus(StrEnum):
    """A run of our own may also end with any `RunStatus`."""

    SPAWNED = "spawned"
    OPEN = "open"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    INTERRUPTED = "interrupted"
    RETIRED = "retired"


class Use(StrEnum):
    """How an instance met an entry."""

    # By its title or description only: served, but no use of it.
    LISTED = "listed"
    GIVEN = "given"
    HINTED = "hinted"
    OPENED = "opened"
    HELPED = "helped"
    WRONG = "wrong"


class Instance:
    def __init__(self, workspace: Workspace, instance_id: str) -> None:
        self.workspace = workspace
        self.id = instance_id
        self.known_record: dict[str, Any] | None = None

    # Made on first need: a listing has thousands of instances, and opens few.
    @cached_property
    def path(self) -> Path:
        return self.workspace.instances_dir / self.id

    @cached_property
    def notes_dir(self) -> Path:
        return self.path / "notes"

    @cached_property
    def task_path(self) -> Path:
        return self.path / "TASK.md"

    @cached_property
    def state_path(self) -> Path:
        return self.path / "STATE.md"

    @cached_property
    def log_path(self) -> Path:
        return self.path / "log.md"

    @cached_property
    def transcript_path(self) -> Path:
        return self.path / TRANSCRIPT

    @classmethod
    def create(
        cls,
        workspace: Workspace,
        soul: str,
        project: Project | None,
        task: str = "",
        *,
        kind: str = InstanceKind.SPAWN,
        instance_id: str = "",
        **fields: Any,
    ) -> Instance:
        """`fields` go into instance.json. Where `instance_id` exists already, that instance is returned."""
        workspace.create()
        instance = cls(workspace, instance_id or time.strftime("%Y%m%d-%H%M%S-", time.gmtime()) + os.urandom(3).hex())
        # Built beside its place and renamed, so that nobody sees half an instance.
        draft = cls(workspace, f".{os.urandom(6).hex()}")
        draft.notes_dir.mkdir(parents=True)
        record = {
            "format": FORMAT,
            "id": instance.id,
            "kind": kind,
            "soul": soul,
            "soul_commit": None,
            "project": project.as_dict() if project else None,
            "model": None,
            "status": InstanceStatus.SPAWNED,
            "created": clock.now().isoformat(),
            "usage": {},
        }
        write_json(draft.path / RECORD, record | fields)
        write_atomic(draft.task_path, task.strip() + "\n", durable=False)
        write_atomic(draft.state_path, _EMPTY_STATE, durable=False)
        write_atomic(draft.log_path, "# Log\n\n", durable=False)
        try:
            draft.path.rename(instance.path)
        except OSError:
            import shutil

            shutil.rmtree(draft.path)
            if not instance.exists:
                raise
        return instance

    @classmethod
    def inbox(cls, workspace: Workspace, soul: str) -> Instance:
        """The soul's standing instance, for notes captured outside any run."""
        instance = cls(workspace, INBOX + soul)
        if instance.exists:
            return instance
        return cls.create(
            workspace, soul, None, kind=InstanceKind.INBOX, instance_id=instance.id, status=InstanceStatus.OPEN
        )

    @classmethod
    def waiting_for_a_soul(cls, workspace: Workspace) -> Instance | None:
        """The inbox of `default`, where notes were captured for it and it has not been made yet."""
        inbox = cls(workspace, INBOX + DEFAULT_SOUL)
        return inbox if inbox.exists and not workspace.has_soul(DEFAULT_SOUL) else None

    @classmethod
    def open(cls, workspace: Workspace, name: str) -> Instance:
        """By its id, its folder, or a start or end of its id that no other has."""
        folder = Path(os.path.realpath(name)) if "/" in name else None
        if folder and folder.parent == Path(os.path.realpath(workspace.instances_dir)):
            name = folder.name
        if "/" not in name and not name.startswith(".") and name and cls(workspace, name).exists:
            return cls(workspace, name)
        found = [each for each in cls.all(workspace) if name and (each.id.startswith(name) or each.id.endswith(name))]
        if len(found) > 1:
            ids = ", ".join(each.id for each in found[:5])
            raise UsageError(f"{name!r} fits {len(found)} instances, such as {ids}.", "Give more of the id.")
        if not found:
            raise NotFoundError(f"There is no instance {name!r} in {workspace.root}.", "`soul ls` lists them.")
        return found[0]

    @classmethod
    def current(cls, workspace: Workspace, name: str | None = None) -> Instance | None:
        """`name`, else $SOUL_INSTANCE, else the one whose folder we are in."""
        if named := name or os.environ.get("SOUL_INSTANCE"):
            return cls.open(workspace, named)
        here, instances = Path.cwd(), Path(os.path.realpath(workspace.instances_dir))
        if here != instances and here.is_relative_to(instances):
            return cls.open(workspace, here.relative_to(instances).parts[0])
        return None

    @classmethod
    def all(cls, workspace: Workspace) -> list[Instance]:
        """In order of id. No record is read, so one that is broken fails only when it is used."""
        if not workspace.instances_dir.is_dir():
            return []
        folders = (item for item in os.scandir(workspace.instances_dir) if item.is_dir(follow_symlinks=False))
        return [cls(workspace, name) for name in sorted(item.name for item in folders) if not name.startswith(".")]

    @property
    def exists(self) -> bool:
        return (self.path / RECORD).exists()

    @property
    def record(self) -> dict[str, Any]:
        if self.known_record is None:
            path = self.path / RECORD
            try:
                record = read_json(path)
            except FileNotFoundError:
                raise UnreadableError(f"{path} is missing.", "Restore it, or move that folder away.") from None
            require_format(record.get("format"), FORMAT, f"The instance {self.id}")
            if not isinstance(record.get("soul"), str):
                raise UnreadableError(f"{path} names no soul.", 'Add a "soul" field.')
            self.known_record = record
        return self.known_record

    def update(self, **fields: Any) -> None:
        with locked(self.path / ".record.lock", f"The instance {self.id}"):
            self.known_record = None
            self.known_record = self.record | fields
            write_json(self.path / RECORD, self.known_record)

    @property
    def soul(self) -> str:
        return str(self.record["soul"])

    @property
    def kind(self) -> str:
        return str(self.record.get("kind"))

    @property
    def project(self) -> Project | None:
        return Project.from_dict(self.record.get("project"))

    @property
    def status(self) -> str:
        """A run that was killed could not say so, but its lock died with it."""
        status = str(self.record.get("status"))
        return InstanceStatus.INTERRUPTED if status == InstanceStatus.RUNNING and not self.is_live else status

    @property
    def is_switched_off(self) -> bool:
        """Its user asked that nothing of the session be kept."""
        return bool(self.record.get("switched_off")) or self.is_incognito

    @property
    def is_incognito(self) -> bool:
        """A run or chat of our own that keeps no note and no transcript."""
        return bool(self.record.get("incognito"))

    @property
    def last_worked(self) -> int:
        """Only for telling which of two came later."""
        from harness.instance.packed import size_and_time

        names = (TRANSCRIPT, "log.md" if self.is_incognito else "TASK.md")
        return max(size_and_time(f"{self.workspace.instances_dir}/{self.id}/{name}")[1] for name in names)

    @property
    def is_live(self) -> bool:
        return is_locked(self.path / ".running.lock")

    @contextmanager
    def running(self, *, unpacks: bool = True) -> Iterator[None]:
        """Held while an agent works in this instance, so that two never do."""
        from harness.instance.packed import unpack

        with locked(self.path / ".running.lock", f"The instance {self.id}", wait=0.5):
            if unpacks:
                unpack(self.path)
            yield

    @property
    def task(self) -> str:
        return read_text_or(self.task_path).strip()

    @property
    def state(self) -> str:
        return read_text_or(self.state_path)

    @property
    def written_state(self) -> str:
        """Empty for as long as STATE.md is as it was made."""
        state = self.state
        return "" if state.strip() == _EMPTY_STATE.strip() else state

    def log(self, line: str) -> None:
        append_line(self.log_path, f"- {clock.stamp()} {' '.join(line.split())}")

    def record_use(self, path: str, how: str, **details: Any) -> None:
        """Notes that this instance was given, opened or commented on an entry. Use makes no commit."""
        append_line(self.path / USES, json.dumps({"at": clock.stamp(), "path": path, "how": how, **details}))

    def uses(self) -> Iterator[dict[str, Any]]:
        return read_json_lines(self.path / USES)

    def served(self) -> set[str]:
        """The entries that this instance has seen. It never counts as a source for them."""
        return {str(use.get("path")) for use in self.uses()}


def read_json_lines(path: Path) -> Iterator[dict[str, Any]]:
    with suppress(FileNotFoundError), open(path, "rb") as file:
        yield from (record for record in map(json_object, file) if record is not None)


def record_served(instance: Instance, paths: Iterable[str], how: str) -> None:
    """Once for each instance and each `Use`."""
    known = recorded(instance, how)
    try:
        for path in paths:
            if path not in known:
                instance.record_use(path, how)
    except OSError as error:
        notices.warn(f"What {instance.id} was given could not be recorded: {error.strerror}.")


def in_context(instance: Instance, helper: str = "") -> set[str]:
    """What a host's agent has been shown since its last compaction. A helper agent has a context of its own."""
    start = instance.record.get("context_from")
    uses = read_uses(instance)[start if isinstance(start, int) else 0 :]
    return {str(use.get("path")) for use in uses if use.get("helper", "") == helper}


def record_in_context(instance: Instance, paths: Iterable[str], how: str, helper: str = "") -> None:
    """Even if it was shown before the last compaction."""
    for path in paths:
        instance.record_use(path, how, **({"helper": helper} if helper else {}))


def recorded(instance: Instance, how: str) -> set[str]:
    return {str(use.get("path")) for use in read_uses(instance) if use.get("how") == how}


def uses_of(instance: Instance, soul_name: str) -> list[dict[str, Any]]:
    """Each `path` is as that soul knows it, so a use through a link counts for the soul that holds the entry."""
    from harness.soul.links import as_known_to

    return [use | {"path": as_known_to(soul_name, str(use.get("path")), instance.soul)} for use in read_uses(instance)]


def read_uses(instance: Instance) -> list[dict[str, Any]]:
    try:
        return list(instance.uses())
    except OSError as error:
        notices.warn(f"{error.filename} cannot be read: {error.strerror}.")
        return []
