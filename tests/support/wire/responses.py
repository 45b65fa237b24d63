"""OpenAI Responses, as strict as the hosted service is documented to be."""

import json

from tests.support.script import Call, Turn
from tests.support.wire.rules import (
    OPENAI_EFFORTS,
    check_strict_schema,
    check_tool,
    only_keys,
    pieces,
    require,
    signature,
)

PATH = "/v1/responses"
OVERFLOW = ("Your input exceeds the context window of this model.", "context_length_exceeded")


def key(headers):
    return headers.get("authorization", "").removeprefix("Bearer ")


def error(message, code):
    return {"error": {"message": message, "type": "api_error", "code": code or None}}


def reasoning_for(body, earlier):
    bound = signature(body["model"], body.get("instructions"), body.get("tools"), earlier)
    return {"type": "reasoning", "id": f"rs_{bound}", "summary": [], "encrypted_content": bound}


def parse(seen):
    body = seen.body
    fields = "model input instructions tools tool_choice stream store text max_output_tokens prompt_cache_key include"
    only_keys(body, f"{fields} reasoning", "body")
    require(body.get("reasoning", {"effort": "low"})["effort"] in OPENAI_EFFORTS, "reasoning.effort is invalid")
    require(body.get("store") is False, "store must be false, or the conversation is kept for 30 days")
    seen.system = body.get("instructions", "")
    for tool in body.get("tools", ()):
        only_keys(tool, "type name description parameters strict", "tool")
        check_tool(tool["name"], tool["parameters"])
        if tool.get("strict", True):
            check_strict_schema(tool["parameters"], all_required=True)
        seen.tools.append(tool["name"])
    seen.may_call_tools = body.get("tool_choice") != "none"
    if "text" in body:
        seen.schema = body["text"]["format"]["schema"]
        require(seen.schema.get("type") == "object", "schema: the root must be an object")
        check_strict_schema(seen.schema, all_required=True)
    for place, item in enumerate(body["input"]):
        _parse_item(seen, place, item)


def _parse_item(seen, place, item):
    if item["type"] == "function_call_output":
        failed = item["output"].startswith("Error: ")
        text = item["output"].removeprefix("Error: ")
        seen.turns.append(Turn("tool", text, call_id=item["call_id"], is_error=failed))
        return
    if item.get("role") == "user":
        require(all(part["type"] == "input_text" for part in item["content"]), "user content must be input_text")
        seen.turns.append(Turn("user", "".join(part["text"] for part in item["content"])))
        return
    if not seen.turns or seen.last.role != "assistant":
        seen.turns.append(Turn("assistant"))
    turn = seen.last
    if item["type"] == "reasoning":
        require(item == reasoning_for(seen.body, seen.body["input"][:place]), "encrypted content cannot be verified")
        turn.thinking = True
        return
    require(turn.thinking or "_rs" not in item.get("id", ""), "an item came without its required reasoning item")
    if item["type"] == "function_call":
        only_keys(item, "type id call_id name arguments status", "function_call")
        turn.calls.append(Call(item["name"], json.loads(item["arguments"]), item["call_id"]))
    else:
        require(all(part["type"] == "output_text" for part in item["content"]), "content must be output_text")
        require("_rs" not in item.get("id", "") or item.get("phase"), "a message lost its phase")
        turn.text += "".join(part["text"] for part in item["content"])


def stream(seen, say, tokens):
    """The events up to the last piece of content, then those that end the reply."""
    events = [{"type": "response.created", "response": {"id": "resp_1", "status": "in_progress"}}]
    tag = "rs" if say.thinking else "plain"
    items = [(reasoning_for(seen.body, seen.body["input"]), "", "")] if say.thinking else []
    if items and "reasoning.encrypted_content" not in seen.body.get("include", ()):
        del items[0][0]["encrypted_content"]  # As on Azure.
    if say.text:
        content = [{"type": "output_text", "text": say.text, "annotations": []}]
        message = {"type": "message", "id": f"msg_{tag}", "role": "assistant", "content": content}
        items.append((message | ({"phase": "final_answer"} if say.thinking else {}), "output_text", say.text))
    for call in say.calls:
        item = {"type": "function_call", "id": f"fc_{tag}", "call_id": call.id, "name": call.name}
        items.append((item | {"arguments": call.arguments}, "function_call_arguments", call.arguments))
    for item, kind, text in items:
        events.append({"type": "response.output_item.added", "item": {"type": item["type"], "id": item["id"]}})
        events += [{"type": f"response.{kind}.delta", "delta": piece} for piece in pieces(text)]
        events.append({"type": "response.output_item.done", "item": item})
    counts = {"input_tokens": tokens.fresh + tokens.cached, "output_tokens": tokens.output}
    response = {"usage": counts | {"input_tokens_details": {"cached_tokens": tokens.cached}}, "output": []}
    if say.stop != "end":
        response["incomplete_details"] = {"reason": "max_output_tokens" if say.stop == "length" else "content_filter"}
    end = {"type": "response.completed" if say.stop == "end" else "response.incomplete", "response": response}
    return events[:-2], [*events[-2:], end]
