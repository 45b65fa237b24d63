"""The loop: ask the model, run its calls, and go on until it answers or a limit is reached.

It reports events as it goes, which front ends render and a session saves. Whatever goes wrong in a call becomes a
result that the model can read and correct. The history keeps the shape that every provider accepts: each call is
followed at once by its one result.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

from harness.base.errors import SoulError
from harness.loop.rut import STOP_AT, TELL_AT, Rut
from harness.providers.messages import (
    Json,
    Message,
    Reply,
    Request,
    Stop,
    ToolCall,
    ToolResult,
    ToolSpec,
    Usage,
    new_call_id,
)
from harness.providers.model import ContextOverflowError, Model, ModelError, Retrying, TextDelta, ignore

_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
}


INTERRUPTED = "Interrupted before this call finished. It may have run in part, in full or not at all: check first."


@dataclass(frozen=True)
class Replied:
    """A whole reply has arrived. None of its calls has run yet."""

    reply: Reply


@dataclass(frozen=True)
class ToolStarted:
    call: ToolCall


@dataclass(frozen=True)
class ToolOutput:
    """A piece of what the call in progress has printed."""

    text: str


@dataclass(frozen=True)
class ToolFinished:
    call: ToolCall
    result: ToolResult


@dataclass(frozen=True)
class Notice:
    """Something that the person should know and the model did not say."""

    text: str


Event = TextDelta | Retrying | Replied | ToolStarted | ToolOutput | ToolFinished | Notice
Listener = Callable[[Event], None]


class ToolError(SoulError):
    """A tool could not do what was asked. The model reads the message."""


@dataclass(frozen=True)
class Tool:
    """`run` takes the checked arguments by keyword. It fails by raising any SoulError."""

    spec: ToolSpec
    run: Callable[..., str]
    # Another program's tool gets its arguments as the model gave them.
    checks_itself: bool = False


def run_call(tools: Mapping[str, Tool], call: ToolCall) -> ToolResult:
    try:
        if call.problem:
            raise ToolError(call.problem)
        if call.name not in tools:
            raise ToolError(f"There is no tool named {call.name}. The tools are: {', '.join(tools) or 'none'}.")
        tool = tools[call.name]
        arguments = call.arguments if tool.checks_itself else _checked(call.arguments, tool.spec.parameters)
        return ToolResult(call.id, tool.run(**arguments))
    except SoulError as error:
        return ToolResult(call.id, str(error), is_error=True)
    except Exception as error:  # One tool's fault must not cost the whole run.
        return ToolResult(call.id, f"{call.name} failed: {type(error).__name__}: {error}", is_error=True)


def _checked(arguments: Json, schema: Json) -> Json:
    properties = schema.get("properties", {})
    given = {name: value for name, value in arguments.items() if value is not None}
    if unknown := [name for name in given if name not in properties]:
        raise ToolError(f"Unknown argument: {', '.join(unknown)}. The arguments are: {', '.join(properties)}.")
    if missing := [name for name in schema.get("required", ()) if name not in given]:
        raise ToolError(f"Missing argument: {', '.join(missing)}.")
    return {name: _typed(name, value, properties[name].get("type")) for name, value in given.items()}


def _typed(name: str, value: Any, kind: object) -> Any:
    if not isinstance(kind, str) or kind not in _TYPES or type(value) in _TYPES[kind]:
        return value
    # Small models often quote numbers and booleans, and there is no doubt about what they mean.
    if kind == "integer" and str(value).removesuffix(".0").isdecimal():
        return int(str(value).removesuffix(".0"))
    if kind == "boolean" and str(value).lower() in ("true", "false"):
        return str(value).lower() == "true"
    raise ToolError(f"The argument {name} must be of type {kind}.")


class RunStatus(StrEnum):
    DONE = "done"
    TRUNCATED = "truncated"
    REFUSED = "refused"
    TURN_LIMIT = "turn_limit"
    TOKEN_LIMIT = "token_limit"
    STUCK = "stuck"
    # The loop raises for these two, and its caller reports them.
    FAILED = "failed"
    INTERRUPTED = "interrupted"


_STATUS_OF_STOP = {Stop.END: RunStatus.DONE, Stop.LENGTH: RunStatus.TRUNCATED, Stop.REFUSAL: RunStatus.REFUSED}


@dataclass(frozen=True)
class Limits:
    """For one `Agent.run`. A turn is one reply; `tokens` counts output and uncached input. None is no limit."""

    turns: int | None = 50
    tokens: int | None = None
    output_tokens: int | None = None


@dataclass(frozen=True)
class Outcome:
    status: RunStatus
    text: str
    turns: int
    schema_withheld: bool = False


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
    # Called after an empty reply, to append a message that asks again. Without it, an empty reply is an answer.
    ask_again: Callable[[], None] | None = None
    # Called when one call keeps failing, with its tool and the count, to append a message that says so.
    point_out: Callable[[str, int], None] = lambda tool, times: None
    # Everything spent so far, also where `run` has raised.
    usage: Usage = field(default_factory=Usage)
    # Of the `run` in progress.
    turns: int = 0
    _fresh_before: int = 0

    @property
    def turns_left(self) -> int | None:
        return None if self.limits.turns is None else max(0, self.limits.turns - self.turns)

    @property
    def tokens_left(self) -> int | None:
        spent = self.usage.fresh_tokens - self._fresh_before
        return None if self.limits.tokens is None else max(0, self.limits.tokens - spent)

    def run(self, messages: list[Message]) -> Outcome:
        """Appends to `messages`, which stay valid to send however this ends. Raises ModelError."""
        self.turns, self._fresh_before = 0, self.usage.fresh_tokens
        text, was_empty, rut = "", False, Rut()
        while True:
            if self.turns_left == 0:
                return Outcome(RunStatus.TURN_LIMIT, text, self.turns)
            if self.tokens_left == 0:
                return Outcome(RunStatus.TOKEN_LIMIT, text, self.turns)
            self.turns += 1
            reply = self._ask(messages, may_call_tools=not (self.answer_on_last_turn and self.turns_left == 0))
            text = reply.message.text
            self._take(reply, messages)
            if reply.message.calls:
                tool, times = rut.follow(reply.message.calls, messages[-1].results)
                if times >= STOP_AT:
                    return Outcome(RunStatus.STUCK, text, self.turns)
                if times >= TELL_AT:
                    self.point_out(tool, times)
            is_empty = reply.stop == Stop.END and not text.strip()
            if is_empty and self.ask_again:
                if was_empty:
                    raise ModelError(
                        f"{self.model.name} gave an empty reply twice.", "Try again, or choose another model."
                    )
                self.ask_again()
            elif reply.stop in _STATUS_OF_STOP:
                return Outcome(_STATUS_OF_STOP[reply.stop], text, self.turns, reply.schema_withheld)
            was_empty = is_empty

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


def repair(messages: Iterable[Message]) -> list[Message]:
    """Gathers each reply's results into one message, supplies missing ones, and drops strays and empty messages."""
    groups: list[tuple[Message, dict[str, ToolResult]]] = []
    for message in messages:
        if message.role == "tool":
            for result in message.results if groups else ():
                groups[-1][1].setdefault(result.call_id, result)
        elif message.calls or message.text.strip():
            groups.append((message, {}))
    repaired: list[Message] = []
    used: set[str] = set()
    for message, found in groups:
        results = [found.get(call.id) or _interrupted(call) for call in message.calls]
        ids = [call.id for call in message.calls]
        if not used.isdisjoint(ids) or len(set(ids)) < len(ids):
            # Some servers number calls from zero in every reply, and others refuse an id that repeats.
            ids = [new_call_id() for _ in ids]
            calls = tuple(replace(call, id=new) for call, new in zip(message.calls, ids, strict=True))
            results = [replace(result, call_id=new) for result, new in zip(results, ids, strict=True)]
            message = replace(message, calls=calls, native=None)
        used.update(ids)
        repaired.append(message)
        if results:
            repaired.append(Message("tool", results=tuple(results)))
    return repaired
