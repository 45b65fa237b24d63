"""What the loop reports as it goes. Front ends render these, and a session saves them."""

from collections.abc import Callable
from dataclasses import dataclass

from harness.providers.messages import Reply, ToolCall, ToolResult
from harness.providers.model import Retrying, TextDelta


@dataclass(frozen=True)
class Replied:
    """A whole reply has arrived. None of its calls has run yet."""

    reply: Reply


@dataclass(frozen=True)
class ToolStarted:
    call: ToolCall


@dataclass(frozen=True)
class ToolFinished:
    call: ToolCall
    result: ToolResult


@dataclass(frozen=True)
class Notice:
    """Something that the person should know and the model did not say."""

    text: str


Event = TextDelta | Retrying | Replied | ToolStarted | ToolFinished | Notice
Listener = Callable[[Event], None]
