"""The workspace: what is selected in it, its settings, its instances, and the cache that follows every write."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, wraps
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from harness.base import adoption, bundled, config, notices
from harness.base.config import Settings
from harness.base.errors import ConfigError, NotFoundError, UnreadableError, UsageError
from harness.base.project import Project
from harness.base.workspace import Workspace
from harness.instance.instance import Instance, InstanceKind, InstanceStatus
from harness.instance.notes import Note, instances_of, read_notes
from harness.instance.receipts import NoteStatus, Tally, held_files, read_receipt, tallies
from harness.review.note_outcomes import NoteOutcome as NoteOutcome
from harness.review.note_outcomes import outcomes_of
from harness.soul.soul import Soul
from harness.store.creation import create_soul as create_soul
from harness.store.creation import open_soul as open_soul

# Settings that a person gave for this one operation. None stands for not given.
Flags = Mapping[str, Any]

_Subject = TypeVar("_Subject", bound="Soul | Workspace | Selection")
_Rest = ParamSpec("_Rest")
_Result = TypeVar("_Result")


def writer(
    function: Callable[Concatenate[_Subject, _Rest], _Result],
) -> Callable[Concatenate[_Subject, _Rest], _Result]:
    """Marks an operation that may change a soul or a transcript. memory.db follows it, even where it fails halfway."""

    @wraps(function)
    def operation(subject: _Subject, /, *arguments: _Rest.args, **options: _Rest.kwargs) -> _Result:
        workspace = subject if isinstance(subject, Workspace) else subject.workspace
        try:
            return function(subject, *arguments, **options)
        finally:
            if (workspace.root / "memory.db").exists():
                from harness.chat.memory_db import MemoryDb

                MemoryDb(workspace).refresh()

    return operation


@dataclass
class Selection:
    """The workspace, soul, instance and project that a person has named, or has left to the surroundings."""

    home: str | None = None
    soul_name: str | None = None
    instance_name: str | None = None
    project_folder: str | None = None

    @cached_property
    def workspace(self) -> Workspace:
        return Workspace.find(self.home)

    @cached_property
    def instance(self) -> Instance | None:
        """The one named by -i, $SOUL_INSTANCE or the current folder."""
        instance = Instance.current(self.workspace, self.instance_name)
        if instance and self.soul_name and self.soul_name != instance.soul:
            if self.instance_name:
                raise UsageError(f"The instance {instance.id} belongs to {instance.soul}.", "Leave out -s.")
            return None
        return instance

    @cached_property
    def soul(self) -> Soul:
        """The one named by -s, else the current instance's, else the default, which is made on first need."""
        return open_soul(self.workspace, self.soul_name or (self.instance.soul if self.instance else None))

    @cached_property
    def project(self) -> Project:
        own = self.instance.project if self.instance and not self.project_folder else None
        return (own or Project.at(self.project_folder or ".")).with_root()

    def settings(self, **flags: Any) -> Settings:
        return self.soul.settings(flags)

    def soul_and_instance_id(self) -> tuple[Soul, str]:
        """For a search of history by -i, which still works where the folder is gone or on another machine."""
        try:
            return self.soul, self.instance.id if self.instance_name and self.instance else ""
        except NotFoundError:
            if not self.instance_name:
                raise
            return open_soul(self.workspace, self.soul_name), self.instance_name

    def settings_if_any(self, **flags: Any) -> Settings:
        """For a command that needs no soul, and so should not make one."""
        has_soul = self.soul_name or self.workspace.soul_names()
        return self.settings(**flags) if has_soul else Settings(self.workspace, flags=flags)

    def within(self, instance: Instance) -> Self:
        """The same options, for a command that has made or opened this instance."""
        return replace(self, soul_name=None, instance_name=instance.id)


def init_workspace(workspace: Workspace) -> bool:
    """Returns whether it adopted one that was there, and names what else that takes on."""
    root = workspace.root
    was_own = adoption.is_adopted(root) or adoption.was_made_here(root)
    is_adoption = workspace.exists and not was_own
    workspace.adopt()
    if not adoption.is_adopted(root):
        notices.warn(f"This disk does not record you as the owner of {root}, so name it with --home or $SOUL_HOME.")
    if not was_own and (own := [name for name in bundled.prompt_names() if (root / name).is_file()]):
        notices.warn(f"These files in {root} now replace the bundled prompts, so read them: {', '.join(own)}.")
    return is_adoption


def configure(
    workspace: Workspace | None, name: str, raw: str | None, *, removes: bool = False
) -> tuple[str | int | None, Path]:
    """Saves a setting in the workspace's file, else the person's own. None removes it. Returns value and file."""
    value = None if raw is None else config.parse_setting(name, raw, "flag")
    if name in ("allow", "deny") and value is not None and not removes:
        from harness.agent.rules import Rule

        Rule(str(value))  # One that cannot be read would stop every run.
    if workspace:
        if value is not None and not removes and config.needs_trust(name, value):
            raise UsageError(f"A workspace may not set {name} to {value!r}.", "Leave out --workspace.")
        if config.is_another_tools(workspace.config_path):
            raise ConfigError(
                f"{workspace.config_path} has keys that are not ours. It may be another tool's, so it is left alone.",
                "Edit it yourself, or leave out --workspace.",
            )
        workspace.create()
    path = workspace.config_path if workspace else config.user_config_path()
    config.save_setting(path, name, value, removes=removes)
    return value, path


def spawn(soul: Soul, project: Project, task: str, **record: Any) -> Instance:
    return Instance.create(soul.workspace, soul.name, project, task, soul_commit=soul.head(), **record)


def latest_instance(
    selected: Selection, *, resumable: bool = False, fits: Callable[[Instance], bool] = lambda instance: True
) -> Instance:
    """The run or chat that last worked in this project, of any soul unless one is named. Never a child."""
    workspace, project = selected.workspace, selected.project
    own = [
        each
        for each in instances_of(workspace, selected.soul_name and workspace.pick_soul(selected.soul_name))
        if (each.kind in (InstanceKind.RUN, InstanceKind.CHAT) or each.record.get("model"))
        and not each.record.get("parent")
        and not (resumable and (each.is_incognito or each.record.get("status") == InstanceStatus.RETIRED))
        and each.project
        and each.project.path == project.path
    ]
    if latest := next(filter(fits, sorted(own, key=lambda each: each.last_worked, reverse=True)), None):
        return latest
    raise NotFoundError(f"No run or chat has worked in {project.path}.", "Give an id. `soul ls` lists them all.")


def list_instances(workspace: Workspace, soul_name: str | None, *, retired: bool) -> list[dict[str, Any]]:
    """Of one soul or of all, oldest first, with secrets removed."""
    from harness.instance.cleaning import Cleaner

    found = instances_of(workspace, soul_name and workspace.pick_soul(soul_name))
    wanted = [each for each in found if retired or each.status != InstanceStatus.RETIRED]
    rows = Cleaner(workspace).clean_rows(dict(zip(wanted, map(_describe, wanted, tallies(wanted)), strict=True)))
    return sorted(rows, key=lambda facts: str(facts["created"]))


def list_notes(
    instances: Iterable[Instance], status: str | None, outcome: NoteOutcome | None = None, words: str = ""
) -> list[dict[str, Any]]:
    """Oldest first, each with what became of it. A note's text has to hold all the `words`, in any case."""
    wanted = words.casefold().split()
    notes = _notes_that_may_be(list(instances), status or (outcome if outcome == NoteOutcome.PENDING else None))
    matching = (note for note in notes if all(word in note.text.casefold() for word in wanted))
    pending = {"status": NoteStatus.PENDING, "verdicts": []}
    judged = [(note, read_receipt(note) or pending) for note in sorted(matching, key=lambda note: note.captured)]
    judged = [(note, receipt) for note, receipt in judged if status in (None, receipt["status"])]
    found = []
    for (note, receipt), outcomes in zip(judged, outcomes_of(judged), strict=True):
        if outcome is None or outcome in outcomes:
            facts = {"note": note.id, "instance": note.instance.id, "status": receipt["status"], "text": note.text}
            facts |= {"captured": note.captured.isoformat(), "origin": note.origin}
            found.append(facts | {"verdicts": receipt["verdicts"], "outcomes": outcomes})
    return found


def _notes_that_may_be(instances: list[Instance], state: str | None) -> Iterator[Note]:
    """Pending and held notes are found without opening the others."""
    if state == NoteStatus.PENDING:
        waiting = zip(instances, tallies(instances), strict=True)
        return (note for each, tally in waiting if tally.pending for note in read_notes(each, tally.pending))
    if state == NoteStatus.HELD:
        return (note for held in held_files(instances) for note, _ in held.read())
    return (note for each in instances for note in read_notes(each))


def _describe(instance: Instance, tally: Tally) -> dict[str, Any]:
    try:
        task = instance.task
    except UnreadableError as error:
        notices.warn(error)
        task = ""
    return {
        "instance": instance.id,
        "path": str(instance.path),
        **{key: instance.record.get(key) for key in ("soul", "kind", "project", "model", "created", "usage", "parent")},
        "status": instance.status,
        "notes": tally.notes,
        "pending": len(tally.pending),
        "task": task,
    }
