"""An agent at work in an instance, one user turn after another. A run sends one turn; a chat sends many."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from harness.agent import incognito
from harness.agent.conversation import Compactor, Conversation, size_in_tokens
from harness.agent.mcp_servers import McpServers
from harness.agent.memory import Memory
from harness.agent.permissions import Ask, Permissions
from harness.agent.project_files import ProjectFiles
from harness.agent.rules import Rules
from harness.agent.sandbox import Boundary, Sandbox
from harness.agent.toolbox import Toolbox
from harness.base.bundled import load_prompt
from harness.base.config import Mode, Settings
from harness.base.errors import ConfigError, UsageError
from harness.base.text import count, estimate_tokens, keep_ends
from harness.instance.instance import Instance, InstanceKind
from harness.instance.snapshots import Snapshots
from harness.instance.transcript import MEMORY_TOOLS, Transcript
from harness.loop.agent import (
    Agent,
    Event,
    Limits,
    Listener,
    Notice,
    Outcome,
    Replied,
    Tool,
    ToolError,
    ToolFinished,
)
from harness.providers.messages import Message, Usage
from harness.providers.model import Model, TextDelta, ignore
from harness.providers.registry import default_model, open_model
from harness.soul.soul import Soul

_SHOWN_OF_STATE = 20_000
# Saving instance.json waits for the disk, so replies that come faster than this share one save.
_SECONDS_BETWEEN_SAVES = 0.25

# Gives a session the tools that need a package above this one.
Equip = Callable[["Session"], Iterable[Tool]]


class Session:
    """The caller holds `instance.running()`. After any exception, Ctrl-C too, the session can take another turn."""

    def __init__(
        self,
        soul: Soul,
        instance: Instance,
        model: Model,
        *,
        flags: Mapping[str, Any] | None = None,
        listener: Listener = ignore,
        ask: Ask | None = None,
        equip: Equip = lambda session: (),
        parent: "Session | None" = None,
    ) -> None:
        """`flags` are settings from the command line. A child has no more permission or budget than its `parent`."""
        self.soul, self.instance, self.flags, self.listener = soul, instance, flags, listener
        self.settings = settings = soul.settings(flags)
        self.is_incognito, self._equip, self.parent = instance.is_incognito, equip, parent
        self.boundary = boundary = Boundary(instance, project_folder(instance))
        self.permissions: Permissions = (
            parent.permissions.for_child(settings.items("deny"))
            if parent
            else Permissions(Mode(settings.text("mode")), ask, Rules.of(settings))
        )
        self.sandbox = Sandbox(boundary, (parent.settings if parent else settings).text("sandbox"))
        self.conversation = Conversation(
            incognito.UnkeptTranscript(instance) if self.is_incognito else Transcript(instance.transcript_path)
        )
        self._files = ProjectFiles(soul, boundary.project, settings.number("instructions_budget"))
        self.snapshots: Snapshots = parent.snapshots if parent else Snapshots(instance, boundary.project, settings)
        self.toolbox = Toolbox(
            boundary,
            self.permissions,
            self.sandbox,
            Memory(soul, instance, settings),
            self._files,
            messages=self.conversation.messages,
            watching=self.snapshots.watching,
            listener=lambda event: self.listener(event),
        )
        self.snapshots.in_background.append(self.toolbox.commands.running)
        self._servers = McpServers(
            settings, boundary, self.permissions, self.sandbox, watching=self.snapshots.watching, listener=listener
        )
        self._agent = Agent(model, (), listener=self._hear, make_room=self._make_room)
        self._agent.point_out = lambda tool, times: self._say("repeating", tool=tool, times=str(times))
        self._compactor = Compactor(instance, self.conversation, model, self.spend)
        earlier = instance.record.get("usage")
        self._earlier_usage = Usage.from_dict(earlier if isinstance(earlier, dict) else {})
        self._context_tokens = self._context_limit = 0
        self._saved_at = 0.0
        self._is_closing = False
        self._streamed: list[str] = []
        if self.conversation.is_partial:
            self.conversation.messages.insert(0, Message("user", self._compactor.handover("(none)")))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Ends all that the session has left running."""
        with ExitStack() as ending:
            if self.is_incognito:
                ending.callback(incognito.wipe, self.instance)
            ending.callback(self._servers.close)
            ending.callback(self.snapshots.catch_up)
            self.toolbox.close()

    def server_tools(self) -> list[Tool]:
        """A child shares its parent's MCP servers."""
        if not self.parent:
            return self._servers.tools()
        return [tool for tool in self.parent.server_tools() if not self.permissions.rules.against_tool(tool.spec.name)]

    @property
    def model(self) -> Model:
        return self._agent.model

    @model.setter
    def model(self, model: Model) -> None:
        self._agent.model = model
        self._compactor = Compactor(self.instance, self.conversation, model, self.spend)
        self.instance.update(model=model.name)

    @property
    def usage(self) -> Usage:
        """Of this session, with its summaries and children."""
        return self._agent.usage

    def spend(self, usage: Usage, turns: int = 0) -> None:
        """What was spent on the session's behalf. It counts against the limits of the turn in progress."""
        self._agent.usage += usage
        self._agent.turns += turns

    @property
    def tokens_left(self) -> int | None:
        return self._agent.tokens_left

    @property
    def turns_left(self) -> int | None:
        return self._agent.turns_left

    def send(self, text: str) -> Outcome:
        """One turn. `text` must be the person's own words."""
        if not text.strip():
            raise UsageError("The message is empty.", "Say what to do.")
        self.conversation.add("user", text)
        return self._turn(text)

    def carry_on(self, message: str = "") -> Outcome:
        """Starts on the instance's task, or goes on from wherever it stopped."""
        task, has_begun = self.instance.task, bool(self.conversation.messages)
        state = incognito.continued(self.instance).state
        if self.is_incognito:
            incognito.wipe(self.instance)
        # Another agent, or a person, may have worked in an instance that was only spawned.
        if has_begun or self.instance.kind != InstanceKind.RUN:
            self._say("resume", state=keep_ends(state, _SHOWN_OF_STATE))
        if task and not has_begun and self.instance.record.get("parent"):
            self._say("delegated", task=task)
        elif task and not has_begun:
            self.conversation.add("user", task)
        if message.strip():
            self.conversation.add("user", message)
        return self._turn(f"{message}\n\n{task}".strip())

    def ask_for_uncaptured(self, turns: int = 3) -> None:
        """The closing question. It keeps the last turn's prompt and tool list, so the provider's cache still hits."""
        agent = self._agent
        self._say("closing")
        agent.tools = [tool if tool.spec.name in MEMORY_TOOLS else Tool(tool.spec, _too_late) for tool in agent.tools]
        agent.limits = replace(agent.limits, turns=turns)
        agent.ask_again = None
        self._is_closing = True
        self._run()

    def note_interruption(self) -> None:
        """After Ctrl-C in a chat: the model is told, and keeps as much of its reply as the person saw."""
        if seen := "".join(self._streamed).strip():
            self.conversation.add("assistant", seen, interrupted=True)
        self._say("interrupted")

    def fold(self, keep: int) -> int:
        """Summarises all but the last `keep` messages, and returns how many it folded."""
        self._files.forget()
        with self._saving():
            return self._compactor.fold(keep)

    def _turn(self, topic: str) -> Outcome:
        """The soul and the settings are read afresh for each turn, and stay fixed within it."""
        self._streamed.clear()
        if not self.parent:
            self.snapshots.begin_turn()
        agent, settings = self._agent, self.soul.settings(self.flags)
        self.settings = self.toolbox.memory.settings = settings
        agent.system = self.toolbox.memory.prompt(topic).parts
        agent.tools = [*self.toolbox.tools(), *self._equip(self), *self.server_tools()]
        if self.is_incognito:
            agent.system = incognito.without_capturing(agent.system, self.instance)
            agent.tools = incognito.without_keeping(agent.tools)
        agent.limits = Limits(*(settings.number(f"max_{name}") or None for name in ("turns", "tokens", "reply_tokens")))
        agent.ask_again = lambda: self._say("empty")
        self._compactor.output_tokens = agent.limits.output_tokens
        self._context_limit = settings.number("context_tokens")
        self._context_tokens = sum(map(size_in_tokens, self.conversation.messages))
        self._context_tokens += sum(map(estimate_tokens, agent.system))
        self._is_closing = False
        return self._run()

    def _run(self) -> Outcome:
        agent, parent, before = self._agent, self.parent, self.usage
        if parent:
            # One turn stays with the parent, for its answer.
            turns = _least(agent.limits.turns, parent.turns_left and parent.turns_left - 1)
            agent.limits = replace(agent.limits, turns=turns, tokens=_least(agent.limits.tokens, parent.tokens_left))
        try:
            with self._saving():
                return agent.run(self.conversation.messages)
        finally:
            if parent:
                parent.spend(self.usage - before, agent.turns)

    def _say(self, name: str, **values: str) -> None:
        text = load_prompt(f"agents/instance/{name}.md", self.soul.workspace.root, **values)
        self.conversation.add("harness", text, about=name)

    def _hear(self, event: Event) -> None:
        self.conversation.save(event)
        if not isinstance(event, TextDelta):
            self._streamed.clear()
        elif not event.thinking:
            self._streamed.append(event.text)
        if isinstance(event, Replied):
            self._context_tokens = event.reply.context_tokens
            if time.monotonic() - self._saved_at > _SECONDS_BETWEEN_SAVES:
                self._save_usage()
        elif isinstance(event, ToolFinished):
            self._context_tokens += estimate_tokens(event.result.text)
        if not (self._is_closing and isinstance(event, TextDelta)):
            self.listener(event)

    def _make_room(self, messages: list[Message], overflowed: bool) -> bool:
        # What the person said at a prompt is theirs, and can follow only once every call has its result.
        while self.permissions.reasons:
            self.conversation.add("user", self.permissions.reasons.pop(0))
        if not overflowed and self._context_tokens < self._context_limit:
            return False
        if folded := self._compactor.shrink():
            self._context_tokens = 0
            self._files.forget()
            self.listener(Notice(f"The context was full, so {count(folded, 'message')} became a summary."))
        return bool(folded)

    @contextmanager
    def _saving(self) -> Iterator[None]:
        try:
            yield
        finally:
            self._save_usage()

    def _save_usage(self) -> None:
        self.instance.update(usage=(self._earlier_usage + self.usage).as_dict())
        self._saved_at = time.monotonic()


def project_folder(instance: Instance) -> Path:
    project = instance.project
    if project is None or not project.path or not Path(project.path).is_dir():
        problem = f"its project folder {project.path} is gone" if project else "it has no project"
        raise UsageError(f"{instance.id} cannot go on: {problem}.", "Name the folder with --project.")
    return Path(project.path)


def _least(*limits: int | None) -> int | None:
    return min((limit for limit in limits if limit is not None), default=None)


def _too_late(**arguments: object) -> str:
    raise ToolError("The run is ending. Only capture, update_state and the other memory tools still work.")


def configured_model(settings: Settings, instance: Instance | None = None) -> Model:
    """An instance keeps the model that it had, unless a flag or the environment names another."""
    setting = settings.lookup("model")
    own = instance.record.get("model") if instance and setting.source not in ("flag", "$SOUL_MODEL") else None
    name = own or setting.value or default_model()
    if not name:
        raise ConfigError(
            "No model is configured, and this needs one.",
            "Hosted: set ANTHROPIC_API_KEY, OPENAI_API_KEY or OPENROUTER_API_KEY.\n"
            "Local: pass --model ollama/ID, or --model chat/ID with OPENAI_BASE_URL set.",
        )
    retries, timeout, reply_tokens = map(settings.number, ("model_retries", "model_timeout", "max_reply_tokens"))
    effort = settings.text("reasoning_effort")
    return open_model(str(name), retries=retries, timeout=timeout, reply_tokens=reply_tokens, effort=effort)
