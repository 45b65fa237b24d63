"""Ollama's own chat API, which like the real one cuts a request to its context unless it is told not to."""

import json

from tests.support.script import Call, Fail, Turn
from tests.support.wire.responses import key
from tests.support.wire.rules import check_tool, described_schema, only_keys, pieces, require

__all__ = ["key"]

PATH = "/api/chat"
OVERFLOW = ("the input length exceeds the context length", "")
DEFAULT_CONTEXT = 4096


def error(message, code):
    return {"error": message}


def pages(context):
    facts = {"general.architecture": "llama", "llama.context_length": context or 131_072}
    return {"/api/version": {"version": "0.24.0"}, "/api/ps": {"models": []}, "/api/show": {"model_info": facts}}


def parse(seen):
    body = seen.body
    only_keys(body, "model messages tools stream format options truncate shift think", "body")
    require(body.get("think", True) in (True, False, "low", "medium", "high"), "invalid think value")
    for tool in body.get("tools", ()):
        check_tool(tool["function"]["name"], tool["function"]["parameters"])
        seen.tools.append(tool["function"]["name"])
    seen.may_call_tools = "tools" in body and "format" not in body
    names = {}
    for message in body["messages"]:
        only_keys(message, "role content thinking tool_calls tool_call_id tool_name", "message")
        text = message["content"]
        if message["role"] == "system":
            seen.system = text
        elif message["role"] == "tool":
            require(message["tool_name"] == names[message["tool_call_id"]], "a result must name its tool")
            seen.turns.append(Turn("tool", text, call_id=message["tool_call_id"]))
        else:
            calls = [Call(**call["function"], id=call["id"]) for call in message.get("tool_calls", ())]
            names |= {call.id: call.name for call in calls}
            seen.turns.append(Turn(message["role"], text, calls, thinking="thinking" in message))
    seen.schema = body.get("format") or described_schema(seen.system)
    require(body.get("shift") is False, "a long reply would push the instructions out of the context")
    if len(seen.text) // 3 > body["options"].get("num_ctx", DEFAULT_CONTEXT):
        require(body.get("truncate") is False, "the request was cut in silence")
        return Fail(400, OVERFLOW[0], None)
    return None


def stream(seen, say, tokens):
    """The events up to the last piece of content, then those that end the reply."""
    parts = [{"thinking": "Let me see."}] if say.thinking else []
    parts += [{"content": piece} for piece in pieces(say.text)]
    parts += [
        {"tool_calls": [{"id": call.id, "function": {"name": call.name, "arguments": json.loads(call.arguments)}}]}
        for call in say.calls
    ]
    events = [{"message": {"role": "assistant", "content": ""} | part, "done": False} for part in parts]
    sent = tokens.fresh + tokens.cached
    # `full` is a reply that ran into the end of the context.
    written = seen.body["options"]["num_ctx"] - sent if say.stop == "full" else tokens.output
    reason = "stop" if say.stop == "end" else "length"
    return events[:-1], [
        *events[-1:],
        {"done": True, "done_reason": reason, "prompt_eval_count": sent, "eval_count": written},
    ]
