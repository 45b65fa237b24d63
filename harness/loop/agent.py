"""The loop: ask the model, run its calls, and go on until it answers or a limit is reached."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from harness.loop.events import Listener, Replied, ToolFinished, ToolStarted
from harness.loop.history import INTERRUPTED
from harness.loop.tools import Tool, run_call
from harness.providers.messages import Json, Message, Reply, Request, ToolCall, ToolResult, Usage
from harness.providers.model import ContextOverflowError, Model, ModelError, ignore

Status = Literal["done", "truncated", "refused", "turn_limit", "token_limit"]
_STATUS_OF_STOP: dict[str, Status] = {"end": "done", "length": "truncated", "refusal": "refused"}


@dataclass(frozen=True)
class Limits:
    """For one `Agent.run`. A turn is one reply; `tokens` counts output and uncached input. None is no limit."""

    turns: int | None = 50
    tokens: int | None = None
    output_tokens: int | None = None


@dataclass(frozen=True)
class Outcome:
    status: Status
    text: str
    turns: int


def _no_room(messages: list[Message], overflowed: bool) -> bool:
    return False


@dataclass
class Agent:
    """One conversation's worth of settings. Give each thread its own; they may share the model."""

    model: Model
    system: Sequence[str]
    tools: Sequence[Tool] = ()
    limits: Limits = field(default_factory=Limits)
    schema: Json | None = None
    listener: Listener = ignore
    # Forbids tools on the last turn that the limit allows, so that the turns before it end in an answer.
    answer_on_last_turn: bool = False
    # Called before each request, and with True after an overflow. It may shorten the list, and says whether it did.
    make_room: Callable[[list[Message], bool], bool] = _no_room
    # Everything spent so far, also where `run` has raised.
    usage: Usage = field(default_factory=Usage)

    def run(self, messages: list[Message]) -> Outcome:
        """Appends to `messages`, which stay valid to send however this ends. Raises ModelError."""
        limits, fresh_before = self.limits, self.usage.fresh_tokens
        turns, text = 0, ""
        while True:
            if limits.turns is not None and turns >= limits.turns:
                return Outcome("turn_limit", text, turns)
            if limits.tokens is not None and self.usage.fresh_tokens - fresh_before >= limits.tokens:
                return Outcome("token_limit", text, turns)
            turns += 1
            reply = self._ask(messages, may_call_tools=not (self.answer_on_last_turn and turns == limits.turns))
            text = reply.message.text
            self._take(reply, messages)
            if reply.stop in _STATUS_OF_STOP:
                return Outcome(_STATUS_OF_STOP[reply.stop], text, turns)

    def _ask(self, messages: list[Message], may_call_tools: bool) -> Reply:
        self.make_room(messages, False)
        specs = [tool.spec for tool in self.tools]
        while True:
            request = Request(self.system, messages, specs, self.schema, self.limits.output_tokens, may_call_tools)
            try:
                reply = self.model.complete(request, self.listener)
            except ModelError as error:
                self.usage += error.usage
                if isinstance(error, ContextOverflowError) and self.make_room(messages, True):
                    continue
                raise
            self.usage += reply.usage
            return reply

    def _take(self, reply: Reply, messages: list[Message]) -> None:
        """Calls run one after another, in the order given: a later one often needs what an earlier one did."""
        calls, results = reply.message.calls, list[ToolResult]()
        try:
            messages.append(reply.message)
            self.listener(Replied(reply))
            for call in calls:
                self.listener(ToolStarted(call))
                results.append(run_call({tool.spec.name: tool for tool in self.tools}, call))
                self.listener(ToolFinished(call, results[-1]))
        finally:
            if calls:
                messages.append(Message("tool", results=(*results, *map(_interrupted, calls[len(results) :]))))


def _interrupted(call: ToolCall) -> ToolResult:
    return ToolResult(call.id, INTERRUPTED, is_error=True)
