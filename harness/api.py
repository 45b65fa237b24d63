"""The Python API. These names are stable, and the rest of the package is not."""

import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from harness.agent.memory import Memory
from harness.agent.session import configured_model
from harness.base import workspace as base
from harness.base.project import Project
from harness.harvester.report import Report
from harness.instance import instance as folders
from harness.instance.capture import Origin, capture
from harness.instance.notes import instances_of, read_notes
from harness.instance.receipts import status_of
from harness.judges.choice import JudgeChoice
from harness.loop import agent
from harness.operations import harvests, knowledge, remotes, reports, runs, tools
from harness.operations.reports import ReviewItem, Versions, named
from harness.operations.workspace import create_soul, open_soul, spawn
from harness.providers.messages import ToolCall, ToolSpec
from harness.providers.model import Retrying, TextDelta
from harness.review import explanation
from harness.soul import soul as repository

if TYPE_CHECKING:
    from harness.operations.decisions import Decided

Folder = str | os.PathLike[str]
Json = dict[str, Any]

_JSON_TYPES = {str: "string", int: "integer", bool: "boolean"}


@dataclass(frozen=True)
class Note:
    id: str
    instance: str
    # pending, held or done.
    status: str
    text: str


@dataclass(frozen=True)
class Match:
    # Relative to the soul.
    path: str
    title: str
    score: float


@dataclass(frozen=True)
class Run:
    instance: "Instance"
    # done, turn_limit, token_limit, stuck, truncated, refused or interrupted.
    status: str
    answer: str
    usage: dict[str, int]


@dataclass(frozen=True)
class Decision:
    id: str
    # accepted, rejected, or rejudge: a proposal that no longer fits, whose notes are pending again.
    action: str
    commit: str | None
    path: str | None
    # The commit of the rejection that this acceptance cancels.
    overrules: str | None = None


class EventType(StrEnum):
    TEXT = "text"
    THINKING = "thinking"
    REPLY = "reply"
    TOOL_CALL = "tool_call"
    TOOL_RESULT = "tool_result"
    RETRY = "retry"
    NOTICE = "notice"


@dataclass(frozen=True)
class Event:
    type: EventType
    text: str = ""
    # For a tool's call and its result.
    tool: str = ""
    arguments: Json = field(default_factory=dict)
    failed: bool = False


class Tool:
    """Get them from `Instance.tools`. `schema` is the JSON Schema of the arguments."""

    def __init__(self, run: Callable[..., str], description: str) -> None:
        parameters = inspect.signature(run).parameters.values()
        self.name, self.description, self._run = run.__name__, description, run
        self.schema: Json = {
            "type": "object",
            "properties": {each.name: {"type": _JSON_TYPES[each.annotation]} for each in parameters},
            "required": [each.name for each in parameters if each.default is each.empty],
            "additionalProperties": False,
        }

    def call(self, arguments: Mapping[str, Any]) -> str:
        """Text for the model. A failure is text too, which starts with `Error: `, so that the model can correct it."""
        own = {self.name: agent.Tool(ToolSpec(self.name, self.description, self.schema), self._run)}
        result = agent.run_call(own, ToolCall("", self.name, dict(arguments)))
        return f"Error: {result.text}" if result.is_error else result.text

    __call__ = call


class Workspace:
    """The folder `home`, else the one that the `soul` command would use."""

    def __init__(self, home: Folder | None = None) -> None:
        self._workspace = base.Workspace.find(home)
        self.path: Path = self._workspace.root

    def soul(self, name: str | None = None) -> "Soul":
        """The named soul, or the default one, which is made on first need."""
        return Soul(open_soul(self._workspace, name))

    def souls(self) -> list[str]:
        return self._workspace.soul_names()

    def new_soul(
        self,
        name: str,
        *,
        template: str = "developer",
        format: Literal["okf", "plain"] = "okf",
        review: Literal["auto", "gated"] = "auto",
    ) -> "Soul":
        return Soul(create_soul(self._workspace, name, template, format, review))

    def instance(self, instance_id: str) -> "Instance":
        instance = folders.Instance.open(self._workspace, instance_id)
        return Instance(self.soul(instance.soul), instance)


class Soul:
    """Get one from a Workspace. `project` is a folder, by default the current one."""

    def __init__(self, soul: repository.Soul) -> None:
        self._soul = soul
        self.name: str = soul.name
        self.path: Path = soul.path

    def spawn(self, task: str = "", *, project: Folder = ".") -> "Instance":
        return Instance(self, spawn(self._soul, _project(project), task))

    def instances(self) -> list["Instance"]:
        return [Instance(self, each) for each in instances_of(self._soul.workspace, self.name)]

    def capture(self, text: str, *, project: Folder = ".") -> str:
        """Writes a note to the soul's inbox, and returns its id."""
        inbox = folders.Instance.inbox(self._soul.workspace, self.name)
        return capture(inbox, text, origin=Origin.CLI, project=Project.at(project))

    def recall(self, query: str, *, k: int = 5, project: Folder = ".", lexical: bool = False) -> list[Match]:
        hits = knowledge.recall(self._soul, _project(project), query, k, lexical=lexical)
        return [Match(hit.path, hit.title, hit.score) for hit in hits]

    def read(self, path: str) -> str:
        """A file of the soul, such as a match's `path`."""
        return self._soul.read(path)

    def prompt(self, task: str = "", *, project: Folder = ".") -> str:
        return knowledge.prompt(self._soul, _project(project), task, self._soul.settings()).text

    def teach(self, observation: str, lesson: str, *, project: Folder | None = ".", replace: Iterable[str] = ()) -> str:
        """Commits a person's lesson, in place of the entries in `replace`. With no project it is global."""
        from harness.operations.shaping import teach

        where = None if project is None else _project(project)
        return teach(self._soul, observation, lesson, where, dict.fromkeys(replace)).path

    def contradictions(self, lesson: str, *, project: Folder = ".") -> list[str]:
        """The paths of the entries that a lesson seems to contradict."""
        from harness.operations.shaping import contradicted

        return [rival.path for rival in contradicted(self._soul, lesson, _project(project))]

    def review(self, *, dropped: bool = False, project: Folder = ".") -> list[ReviewItem]:
        """What no person has seen yet, riskiest first."""
        items = reports.review(self._soul, _project(project), dropped=dropped)
        return Versions(self._soul).shown(items)

    def accept(
        self, id: str, *, wording: str | None = None, project: Folder = ".", version: str | None = None
    ) -> Decision:
        """Accepts an item of the review, as it is or in your own `wording`. Raises if it is no longer at `version`."""
        from harness.operations.decisions import accept

        return _only(accept(self._soul, [named(self._soul, id, version)], _project(project), wording))

    def reject(self, id: str, reason: str = "", *, version: str | None = None) -> Decision:
        """Later judges are shown the reason. Raises if the item is no longer at `version`."""
        from harness.operations.decisions import reject

        return _only(reject(self._soul, [named(self._soul, id, version)], reason))

    def revert(self, commit: str, reason: str = "", *, with_later: bool = False) -> str:
        """Takes back a commit, and returns the commit that does so."""
        from harness.operations.decisions import revert

        return revert(self._soul, commit, reason, with_later=with_later)[-1].commit

    def why(self, path: str, *, project: Folder = ".") -> Json:
        """Why an entry is believed, or what became of a note, as `soul why --json` gives it."""
        return explanation.why(self._soul, path, _project(project)).as_dict()

    def feedback(self, path: str, helped: bool, why: str = "", *, project: Folder = ".") -> str | None:
        """Where the entry was wrong, `why` becomes a note for the next harvest, and its id is returned."""
        return knowledge.feedback(self._soul, _project(project), path, helped, why)[2]

    def sync(self, remote: str | None = None, **options: Any) -> remotes.SyncReport:
        """`options` are those of `soul sync`: notes, collect, proposals, branch and merge_unrelated."""
        return remotes.sync(self._soul, remotes.Options(remote, **options))


class Instance:
    """Get one from `Soul.spawn` or `Workspace.instance`."""

    def __init__(self, soul: Soul, instance: folders.Instance) -> None:
        self._instance = instance
        self.soul = soul
        self.id: str = instance.id
        self.path: Path = instance.path

    def capture(self, text: str) -> str:
        """Writes a note, and returns its id."""
        return capture(self._instance, text)

    def notes(self) -> list[Note]:
        return [Note(note.id, self.id, status_of(note), note.text) for note in read_notes(self._instance)]

    def prompt(self) -> str:
        """The system prompt for its task, for an agent of your own. What it serves is recorded, to tell echoes."""
        soul = self.soul._soul
        return Memory(soul, self._instance, soul.settings()).prompt(self._instance.task).text

    def recall(self, query: str, *, k: int = 5, lexical: bool = False) -> list[Match]:
        """A search in its project. The matches are recorded as served, so that repeating one is no new evidence."""
        hits = knowledge.recall(self.soul._soul, self._project(), query, k, lexical=lexical, instance=self._instance)
        return [Match(hit.path, hit.title, hit.score) for hit in hits]

    def tools(self) -> list[Tool]:
        """For an agent of your own: the tools that `soul mcp` serves, at work in this instance."""
        own, words = tools.Tools(self.soul._soul, self._instance, self._project()), tools.descriptions(self.soul._soul)
        return [Tool(getattr(own, name), words.get(name, "")) for name in tools.NAMES]

    def run(
        self,
        message: str = "",
        *,
        model: str | None = None,
        mode: str | None = None,
        on_event: Callable[[Event], object] | None = None,
    ) -> Run:
        """Starts or resumes it, and does not harvest. Nobody is asked: what the mode would ask about is refused."""

        def listener(event: agent.Event) -> None:
            if on_event and not isinstance(event, agent.ToolOutput):  # The result has all of it.
                on_event(_event(event))

        soul, flags = self.soul._soul, {"model": model, "mode": mode}
        chosen = configured_model(soul.settings(flags), self._instance)
        report, _ = runs.run(soul, self._instance, chosen, message, harvests=False, flags=flags, listener=listener)
        if report.error:
            raise report.error
        return Run(self, report.status, report.answer, report.usage.as_dict())

    def _project(self) -> Project:
        return (self._instance.project or Project.at(".")).with_root()


def harvest(
    source: Soul | Instance,
    *,
    judge: str | Callable[[Json], object] | None = None,
    dry_run: bool = False,
    rejudge: bool = False,
) -> Report:
    """Judges the pending notes of a soul, or of one instance. A judge's failure is in the report's `errors`."""
    soul = source._soul if isinstance(source, Soul) else source.soul._soul
    only = None if isinstance(source, Soul) else [source._instance]
    if callable(judge):
        choice = JudgeChoice(f"python:{getattr(judge, '__name__', type(judge).__name__)}", function=judge)
        # One request at a time, so that the function need not be safe for threads.
        return harvests.harvest(soul, {"harvest_parallel": 1}, only, dry_run=dry_run, rejudge=rejudge, choice=choice)
    return harvests.harvest(soul, {"judge": judge}, only, dry_run=dry_run, rejudge=rejudge)


def _only(decided: "Decided") -> Decision:
    made, refusals = decided
    if refusals:
        raise refusals[0]
    return Decision(made[0].id, made[0].action, made[0].commit, made[0].path, made[0].overrules)


def _event(
    event: TextDelta | Retrying | agent.Replied | agent.ToolStarted | agent.ToolFinished | agent.Notice,
) -> Event:
    match event:
        case TextDelta():
            return Event(EventType.THINKING if event.thinking else EventType.TEXT, event.text)
        case agent.Replied(reply):
            return Event(EventType.REPLY, reply.message.text)
        case agent.ToolStarted(call):
            return Event(EventType.TOOL_CALL, "", call.name, dict(call.arguments))
        case agent.ToolFinished(call, result):
            return Event(EventType.TOOL_RESULT, result.text, call.name, dict(call.arguments), result.is_error)
        case Retrying():
            return Event(EventType.RETRY, event.reason)
        case agent.Notice(text):
            return Event(EventType.NOTICE, text)


def _project(folder: Folder) -> Project:
    return Project.at(folder).with_root()
