"""Chat Completions, as strict as OpenAI's own server is documented to be."""

import json

from tests.support.script import Call, Turn
from tests.support.wire.responses import error, key
from tests.support.wire.rules import (
    OPENAI_EFFORTS,
    check_strict_schema,
    check_tool,
    described_schema,
    only_keys,
    pieces,
    require,
)
from tests.support.wire.vendors import OllamaCompatible, Plain

__all__ = ["error", "key"]

PATH = "/v1/chat/completions"
OVERFLOW = ("This model's maximum context length is 8192 tokens.", "context_length_exceeded")
STOPS = {"end": "stop", "refusal": "stop"}
FIELDS = "model messages tools tool_choice stream stream_options response_format max_completion_tokens max_tokens"


def parse(seen):
    body, vendor = seen.body, seen.vendor or Plain()
    only_keys(body, f"{FIELDS} {vendor.effort_field}", "body")
    effort = body.get("reasoning", {}).get("effort") or body.get("reasoning_effort", "low")
    require(effort in OPENAI_EFFORTS, "reasoning_effort is invalid")
    require(body.get("tools") != [] and ("tools" in body or "tool_choice" not in body), "tools must not be empty")
    for tool in body.get("tools", ()):
        check_tool(tool["function"]["name"], tool["function"]["parameters"])
        seen.tools.append(tool["function"]["name"])
    seen.may_call_tools = body.get("tool_choice") != "none"
    if "response_format" in body:
        seen.schema = body["response_format"]["json_schema"]["schema"]
        check_strict_schema(seen.schema, all_required=True)
        require(not (seen.tools and seen.may_call_tools), "on vLLM, response_format leaves no way to call a tool")
    for place, message in enumerate(body["messages"]):
        only_keys(message, f"role content tool_calls tool_call_id {vendor.fields}", "message")
        text = message.get("content") or ""
        thinking = isinstance(text, list) or any(name in message for name in vendor.fields.split())
        if isinstance(text, list):
            text = "".join(part.get("text", "") for part in text)
        if message["role"] == "system":
            require(place == 0, "the system message must come first")
            seen.system = text
        elif message["role"] == "tool":
            failed = text.startswith("Error: ")
            seen.turns.append(
                Turn("tool", text.removeprefix("Error: "), call_id=message["tool_call_id"], is_error=failed)
            )
        else:
            require(message.get("tool_calls") != [], "tool_calls must not be empty")
            calls = [
                Call(call["function"]["name"], json.loads(call["function"]["arguments"]), call["id"])
                for call in message.get("tool_calls", ())
            ]
            seen.turns.append(Turn(message["role"], text, calls, thinking=thinking))
    seen.schema = seen.schema or described_schema(seen.system)
    return vendor.complaint(body)


def stream(seen, say, tokens):
    """The events up to the last piece of content, then those that end the reply."""
    vendor = seen.vendor or Plain()
    deltas = [{"role": "assistant"}, *(vendor.thinking(seen.body) if say.thinking else [])]
    deltas += [{"refusal" if say.stop == "refusal" else "content": piece} for piece in pieces(say.text)]
    for index, call in enumerate(say.calls):
        opening = {"index": index, "id": call.id, "function": {"name": call.name}}
        deltas.append({"tool_calls": [opening | ({} if index else vendor.beside_first_call())]})
        deltas += [{"tool_calls": [{"index": index, "function": {"arguments": p}}]} for p in pieces(call.arguments)]
    events = [{"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
    if isinstance(vendor, OllamaCompatible):
        events[0]["system_fingerprint"] = "fp_ollama"
        tokens.fresh, tokens.cached = min(tokens.fresh + tokens.cached, 4096), 0
    reason = "tool_calls" if say.calls and say.stop == "end" else STOPS.get(say.stop, say.stop)
    end = [{"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}]
    if seen.body.get("stream_options", {}).get("include_usage"):
        counts = {"prompt_tokens": tokens.fresh + tokens.cached, "completion_tokens": tokens.output}
        end.append({"choices": [], "usage": counts | {"prompt_tokens_details": {"cached_tokens": tokens.cached}}})
    return events[:-1], [events[-1], *end, "[DONE]"]
