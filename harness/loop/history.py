"""Keeps a history in the shape that every provider accepts: each call followed at once by its one result."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from harness.providers.messages import Message, ToolResult
from harness.providers.wire import new_call_id

INTERRUPTED = "Interrupted before this call finished. It may have run in part, in full or not at all: check first."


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
        results = [found.get(call.id) or ToolResult(call.id, INTERRUPTED, is_error=True) for call in message.calls]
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


def safe_cut(messages: Sequence[Message], wanted: int) -> int:
    """The nearest place at or before `wanted` where a cut parts no call from its result."""
    place = max(0, min(wanted, len(messages)))
    while 0 < place < len(messages) and messages[place].role == "tool":
        place -= 1
    return place
