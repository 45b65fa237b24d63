"""A conversation in our own terms. No vendor's type gets past its adapter."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, astuple, dataclass, field
from enum import StrEnum
from typing import Any, Literal

Json = dict[str, Any]
Role = Literal["user", "assistant", "tool"]


class Stop(StrEnum):
    """Why a reply ended."""

    END = "end"
    TOOLS = "tools"
    LENGTH = "length"
    REFUSAL = "refusal"
    PAUSE = "pause"


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    parameters: Json


@dataclass(frozen=True)
class ToolCall:
    """A call with a `problem` did not arrive whole. It has no arguments, and must never run."""

    id: str
    name: str
    arguments: Json = field(default_factory=dict)
    problem: str = ""


@dataclass(frozen=True)
class ToolResult:
    call_id: str
    text: str
    is_error: bool = False


@dataclass(frozen=True)
class Native:
    """A reply as its provider sent it, thinking included. All of it is valid only after the very prefix that it
    answered. `origin` stands for the model and its server."""

    prefix: str
    items: list[Json]
    origin: str = ""


@dataclass(frozen=True)
class Message:
    """`user` has text; `assistant` has text, calls or both; `tool` has the results of the calls just before it."""

    role: Role
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    results: tuple[ToolResult, ...] = ()
    native: Native | None = None
    # To a provider the harness is the user, but what it says is not the person's words.
    is_harness: bool = field(default=False, compare=False)
    # Kept by `encode_history`, so that a long history is not encoded again at every turn.
    encoded: dict[str, tuple[bytes, str]] = field(default_factory=dict, init=False, compare=False, repr=False)

    def as_dict(self) -> Json:
        data: Json = {"role": self.role, "text": self.text}
        if self.calls:
            data["calls"] = [asdict(call) for call in self.calls]
        if self.results:
            data["results"] = [asdict(result) for result in self.results]
        if self.native:
            data["native"] = asdict(self.native)
        return data

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Message":
        native = data.get("native")
        return cls(
            data["role"],
            data.get("text", ""),
            tuple(
                ToolCall(call["id"], call["name"], call.get("arguments", {}), call.get("problem", ""))
                for call in data.get("calls", ())
            ),
            tuple(
                ToolResult(result["call_id"], result["text"], result.get("is_error", False))
                for result in data.get("results", ())
            ),
            Native(native["prefix"], native["items"], native.get("origin", "")) if native else None,
        )


@dataclass(frozen=True)
class Usage:
    """`input_tokens` is the whole input; `cached_tokens` is the part of it that came from the provider's cache."""

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    requests: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cached_tokens + other.cached_tokens,
            self.requests + other.requests,
        )

    def __sub__(self, other: "Usage") -> "Usage":
        return Usage(*(ours - theirs for ours, theirs in zip(astuple(self), astuple(other), strict=True)))

    @property
    def fresh_tokens(self) -> int:
        """What a token limit counts. Cached input costs little, and every turn repeats it."""
        return self.input_tokens - self.cached_tokens + self.output_tokens

    def as_dict(self) -> dict[str, int]:
        return asdict(self)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Usage":
        return cls(**{name: data[name] for name in cls.__dataclass_fields__ if isinstance(data.get(name), int)})

    def __str__(self) -> str:
        cached = f" ({self.cached_tokens:,} cached)" if self.cached_tokens else ""
        requests = f"{self.requests} request{'' if self.requests == 1 else 's'}"
        return f"{requests}, {self.input_tokens:,} tokens in{cached}, {self.output_tokens:,} out"


@dataclass(frozen=True)
class Request:
    """`system` is in parts, the most stable first. `schema` is a wish: some servers ignore it, so check the answer."""

    system: Sequence[str]
    messages: Sequence[Message]
    tools: Sequence[ToolSpec] = ()
    schema: Json | None = None
    max_output_tokens: int | None = None
    may_call_tools: bool = True
    # Set by the adapter of a server that sizes its context for each request.
    context_tokens: int = 0


@dataclass(frozen=True)
class Reply:
    """`usage` includes failed attempts; `context_tokens` is the size of the conversation with this reply in it."""

    message: Message
    stop: Stop
    usage: Usage = Usage()
    context_tokens: int = 0
    # The schema was only described, so that tools could be called. With tools forbidden, it would be enforced.
    schema_withheld: bool = False

    def as_dict(self) -> Json:
        return {
            "message": self.message.as_dict(),
            "stop": self.stop,
            "usage": self.usage.as_dict(),
            "context_tokens": self.context_tokens,
        }

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Reply":
        message, usage = Message.from_dict(data["message"]), Usage.from_dict(data["usage"])
        return cls(message, Stop(data["stop"]), usage, data.get("context_tokens", 0))


def new_call_id() -> str:
    return f"call_{os.urandom(9).hex()}"
