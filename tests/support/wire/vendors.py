"""Servers that speak Chat Completions with a difference: how each sends its reasoning, and what it must get back."""

from tests.support.script import Fail
from tests.support.wire.rules import pieces, signature

THOUGHT = "Let me see."


def _replies(body):
    return [(place, each) for place, each in enumerate(body["messages"]) if each["role"] == "assistant"]


class Plain:
    """llama.cpp and vLLM take back what they sent, or nothing."""

    fields = "reasoning_content"
    effort_field = "reasoning_effort"

    def thinking(self, body):
        return [{self.fields: piece} for piece in pieces(THOUGHT)]

    def beside_first_call(self):
        return {}

    def complaint(self, body):
        return None


class OllamaCompatible(Plain):
    fields = "reasoning"


class OpenAI(Plain):
    def complaint(self, body):
        if "tools" in body and body.get("reasoning_effort") != "none":
            return Fail(400, "Function tools need reasoning_effort to be 'none' on this endpoint.", None)
        return None


class Groq(Plain):
    fields = "reasoning"

    def complaint(self, body):
        if any("reasoning" in reply for _, reply in _replies(body)):
            return Fail(400, "property 'reasoning' is unsupported", None)
        return None


class DeepSeek(Plain):
    def complaint(self, body):
        if not all(reply.get("reasoning_content") for _, reply in _replies(body)):
            return Fail(400, "The `reasoning_content` in the thinking mode must be passed back to the API.", None)
        return None


class Gemini(Plain):
    """Each step since the user last spoke needs a signature on its first call."""

    def thinking(self, body):
        return []

    def beside_first_call(self):
        return {"extra_content": {"google": {"thought_signature": "signed"}}}

    def complaint(self, body):
        spoke = max(place for place, each in enumerate(body["messages"]) if each["role"] == "user")
        calls = [reply["tool_calls"][0] for place, reply in _replies(body) if place > spoke]
        given = {call.get("extra_content", {}).get("google", {}).get("thought_signature") for call in calls}
        if given - {"signed", "skip_thought_signature_validator"}:
            error = {
                "code": 400,
                "message": "Function call is missing a thought_signature.",
                "status": "INVALID_ARGUMENT",
            }
            return Fail(400, body=[{"error": error}])
        return None


class OpenRouter(Plain):
    """In front of Claude, whose signature holds for a whole block after an unchanged conversation."""

    fields = "reasoning reasoning_details"
    effort_field = "reasoning"
    block = (("type", "reasoning.text"), ("format", "anthropic-claude-v1"), ("index", 0))

    def thinking(self, body):
        words = [
            {"reasoning": p, "reasoning_details": [dict(self.block, text=p, signature="")]} for p in pieces(THOUGHT)
        ]
        return [*words, {"reasoning_details": [dict(self.block, signature=signature(body["messages"]))]}]

    def complaint(self, body):
        for place, reply in _replies(body):
            whole = [dict(self.block, text=THOUGHT, signature=signature(body["messages"][:place]))]
            if {"reasoning", "reasoning_details"} & set(reply) and reply.get("reasoning_details") != whole:
                raw = '{"type":"error","error":{"message":"Invalid `signature` in `thinking` block"}}'
                return Fail(400, body={"error": {"code": 400, "message": "Provider error", "metadata": {"raw": raw}}})
        return None


class Mistral(Plain):
    fields = ""

    def thinking(self, body):
        return [{"content": [{"type": "thinking", "thinking": [{"type": "text", "text": p}]}]} for p in pieces(THOUGHT)]
