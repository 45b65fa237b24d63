"""Rules that all three providers enforce."""

import hashlib
import json
import re

LIMIT_KEYWORDS = {"minimum", "maximum", "minLength", "maxLength", "maxItems", "multipleOf", "oneOf", "default"}
OPENAI_EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")


class Rejected(Exception):
    pass


def require(condition, complaint):
    if not condition:
        raise Rejected(complaint)


def only_keys(value, allowed, where):
    require(not set(value) - set(allowed.split()), f"{where}: unknown {sorted(set(value) - set(allowed.split()))}")


def signature(*bound_to):
    return hashlib.sha256(json.dumps(bound_to, sort_keys=True).encode()).hexdigest()[:24]


def pieces(text):
    """Two deltas for every text, so that a stream can be cut between them."""
    return [piece for piece in (text[: len(text) * 2 // 3], text[len(text) * 2 // 3 :]) if piece]


def described_schema(system):
    """A schema that is not enforced, but given as the last line of the prompt."""
    found = re.search(r"this schema:\n(\{.*\})\Z", system)
    return json.loads(found[1]) if found else None


def check_tool(name, schema):
    require(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name), f"bad tool name {name!r}")
    require(schema.get("type") == "object", f"the schema of {name} must be an object")


def check_strict_schema(node, all_required):
    require(not LIMIT_KEYWORDS & set(node), f"schema: unsupported {sorted(LIMIT_KEYWORDS & set(node))}")
    require("$ref" not in node or set(node) <= {"$ref", "$defs"}, "schema: $ref cannot have other keywords")
    if node.get("type") == "object":
        require(node.get("additionalProperties") is False, "schema: additionalProperties must be false")
        if all_required:
            require(set(node.get("required", ())) == set(node["properties"]), "schema: every key must be required")
    children = [*node.get("properties", {}).values(), *node.get("$defs", {}).values(), *node.get("anyOf", ())]
    for child in children + ([node["items"]] if "items" in node else []):
        check_strict_schema(child, all_required)


def check_conversation(turns):
    require(turns and turns[0].role == "user", "the first message must be the user's")
    require(turns[-1].role != "assistant", "the conversation must end with a user message: prefill is not supported")
    waiting, used = set(), set()
    for turn in turns:
        if turn.role == "tool":
            require(turn.call_id in waiting, f"the result {turn.call_id} answers no call just before it")
            waiting.remove(turn.call_id)
            continue
        require(not waiting, f"the calls {sorted(waiting)} have no result just after them")
        require(turn.text.strip() or turn.calls, f"a {turn.role} message is empty")
        for call in turn.calls:
            require(re.fullmatch(r"[a-zA-Z0-9_-]{1,40}", call.id), f"bad call id {call.id!r}")
            require(call.id not in used, f"the call id {call.id} is used twice")
            require(isinstance(call.arguments, dict), "a call's arguments must be an object")
            waiting.add(call.id)
            used.add(call.id)
    require(not waiting, f"the calls {sorted(waiting)} have no result")
