"""Encodes a history, and decides which replies may go back with their thinking.

A provider binds thinking to everything before it: the model, the prompt, the tools and each earlier message. So each
reply remembers a digest of that prefix, and goes back in its native form only while the digest still matches. An edited
prompt, a summary or another model then drops exactly the thinking that would be refused, and no caller has to know.
"""

import hashlib
import json
import os
import re
from collections.abc import Callable, Sequence

from harness.providers.messages import Json, Message, ToolCall

CUT_OFF = "The reply reached its length limit inside this call, so it did not run. Send it again in smaller pieces."


def encode(value: object) -> bytes:
    # A lone surrogate, as in a badly encoded file name, would have the whole request refused.
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


def digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=12).hexdigest()


def encode_history(
    messages: Sequence[Message], prefix: str, items_of: Callable[[Message, list[Json] | None], list[Json]]
) -> tuple[list[bytes], str]:
    """The encoded messages, and the digest that the next reply is bound to."""
    pieces = []
    for message in messages:
        known = message.encoded.get(prefix)
        if known is None:
            native = message.native.items if message.native and message.native.prefix == prefix else None
            piece = encode(items_of(message, native))[1:-1]
            known = piece, digest(prefix.encode() + piece)
            message.encoded.clear()
            message.encoded[prefix] = known
        piece, prefix = known
        if piece:
            pieces.append(piece)
    return pieces, prefix


def read_calls(raw: Sequence[tuple[object, object, str]], *, whole: bool) -> tuple[ToolCall, ...]:
    """Calls from (id, name, arguments as JSON), with ids and names that every provider takes back."""
    calls: dict[str, ToolCall] = {}
    for given_id, given_name, text in raw:
        usable = isinstance(given_id, str) and re.fullmatch(r"[\w-]{1,40}", given_id, re.ASCII)
        call_id = str(given_id) if usable and given_id not in calls else new_call_id()
        name = re.sub(r"[^\w-]", "_", str(given_name or "unnamed"), flags=re.ASCII)[:64]
        calls[call_id] = ToolCall(call_id, name, *(_arguments(text) if whole else ({}, CUT_OFF)))
    return tuple(calls.values())


def new_call_id() -> str:
    return f"call_{os.urandom(9).hex()}"


def _arguments(text: str) -> tuple[Json, str]:
    try:
        value = json.loads(text.strip() or "{}", parse_constant=str)
    except (ValueError, RecursionError) as error:
        return {}, f"The arguments are not valid JSON ({error}), so the call did not run."
    return (value, "") if isinstance(value, dict) else ({}, "The arguments must be a JSON object.")
