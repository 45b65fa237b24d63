"""Anthropic Messages, as strict as the hosted service is documented to be."""

import json

from tests.support.script import Call, Turn
from tests.support.wire.rules import check_strict_schema, check_tool, only_keys, pieces, require, signature

PATH = "/v1/messages"
OVERFLOW = ("prompt is too long: 250000 tokens > 200000 maximum", "invalid_request_error")
STOPS = {"end": "end_turn", "length": "max_tokens"}


def key(headers):
    given = headers.get("x-api-key") or headers.get("authorization", "").removeprefix("Bearer ")
    return given if headers.get("anthropic-version") else None


def error(message, code):
    return {"type": "error", "error": {"type": code or "api_error", "message": message}}


def thinking_for(body, earlier):
    bound = signature(body["model"], body.get("system"), body.get("tools"), earlier)
    return {"type": "thinking", "thinking": "Let me see.", "signature": bound}


def parse(seen):
    body = seen.body
    fields = "model max_tokens messages system tools tool_choice stream cache_control output_config thinking"
    only_keys(body, fields, "body")
    config = body.get("output_config", {})
    only_keys(config, "format effort", "output_config")
    require(config.get("effort", "low") in ("low", "medium", "high", "xhigh", "max"), "output_config.effort is invalid")
    require(body.get("thinking") in (None, {"type": "adaptive"}, {"type": "disabled"}), "thinking.type is invalid")
    require(isinstance(body.get("max_tokens"), int), "max_tokens is required")
    require(json.dumps(body).count('"cache_control": {') <= 4, "at most 4 blocks may have cache_control")
    require(all(part["text"].strip() for part in body.get("system", ())), "system: text must not be empty")
    seen.system = "\n\n".join(part["text"] for part in body.get("system", ()))
    for tool in body.get("tools", ()):
        only_keys(tool, "name description input_schema strict", "tool")
        check_tool(tool["name"], tool["input_schema"])
        seen.tools.append(tool["name"])
    choice = body.get("tool_choice", {"type": "auto"})["type"]
    require(choice in ("auto", "none"), "a forced tool_choice is not supported")
    seen.may_call_tools = choice == "auto"
    if "format" in config:
        seen.schema = config["format"]["schema"]
        check_strict_schema(seen.schema, all_required=False)
    for place, message in enumerate(body["messages"]):
        _parse_message(seen, place, message)


def _parse_message(seen, place, message):
    require(message["role"] in ("user", "assistant") and message["content"], f"messages.{place} is empty")
    turn, answered = Turn(message["role"]), set()
    for block in message["content"]:
        if block["type"] == "text":
            require(block["text"].strip(), "text content blocks must contain non-whitespace text")
            turn.text += block["text"]
        elif block["type"] == "thinking":
            valid = block == thinking_for(seen.body, seen.body["messages"][:place])
            require(valid, f"messages.{place}: invalid signature in thinking block")
            turn.thinking = True
        elif block["type"] == "tool_use":
            only_keys(block, "type id name input", "tool_use")
            require(seen.tools, "a request with tool_use blocks must define tools")
            turn.calls.append(Call(block["name"], block["input"], block["id"]))
        else:
            require(block["type"] == "tool_result" and not turn.text, "tool_result blocks must come first")
            require(block["content"] or not block.get("is_error"), "an error result must not be empty")
            answered.add(block["tool_use_id"])
            failed = block.get("is_error", False)
            seen.turns.append(Turn("tool", block["content"], call_id=block["tool_use_id"], is_error=failed))
    if answered:
        asked = {block.get("id") for block in seen.body["messages"][place - 1]["content"]} - {None}
        require(answered == asked, "every tool_use needs its tool_result in the next message")
    if turn.text or not answered:
        seen.turns.append(turn)


def stream(seen, say, tokens):
    """The events up to the last piece of content, then those that end the reply."""
    counts = {"input_tokens": tokens.fresh, "cache_read_input_tokens": tokens.cached, "output_tokens": 1}
    events = [
        {"type": "message_start", "message": {"id": "msg_1", "role": "assistant", "content": [], "usage": counts}}
    ]
    blocks = []
    if say.thinking:
        thought = thinking_for(seen.body, seen.body["messages"])
        deltas = [{"type": f"{name}_delta", name: thought[name]} for name in ("thinking", "signature")]
        blocks.append(({"type": "thinking", "thinking": "", "signature": ""}, deltas))
    if say.text and say.stop != "refusal":
        blocks.append(({"type": "text", "text": ""}, [{"type": "text_delta", "text": p} for p in pieces(say.text)]))
    for call in say.calls:
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces(call.arguments)]
        blocks.append(({"type": "tool_use", "id": call.id, "name": call.name, "input": {}}, deltas))
    for index, (block, deltas) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    reason = "tool_use" if say.calls and say.stop == "end" else STOPS.get(say.stop, say.stop)
    end = {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": tokens.output}}
    if say.stop == "refusal":
        end["delta"]["stop_details"] = {"type": "refusal", "explanation": say.text}
    return events[:-2], [*events[-2:], end, {"type": "message_stop"}]
