"""Chat Completions, as spoken by llama.cpp, vLLM, OpenRouter and many more, each a little differently."""

import json
from collections.abc import Iterator, Set
from typing import Any

from harness.providers import reasoning
from harness.providers.adapter import Adapter, Items, PartialReply, openai_usage, result_text
from harness.providers.failures import failure
from harness.providers.messages import Json, Message, Request, Stop
from harness.providers.model import TextDelta
from harness.providers.structured import strict_schema

# Several servers say `stop` after whole tool calls.
_STOPS = {"tool_calls": Stop.TOOLS, "stop": Stop.END, "eos": Stop.END, "content_filter": Stop.REFUSAL}


class ChatCompletions(Adapter):
    sdk_name = "openai"
    path = "/chat/completions"
    optional_fields = ("stream_options", "max_completion_tokens", "reasoning_effort", "cache_control")
    native_holds_calls = False
    schema_blocks_tools = True

    def client(self, sdk: Any, **options: Any) -> Any:
        client = sdk.OpenAI(**options)
        if not self.name.startswith("chat/"):
            # The SDK took these from OpenAI's variables, and they are no other provider's business.
            client.organization = client.project = None
        return client

    def body(self, request: Request, refused: Set[str]) -> Json:
        body: Json = {"model": self.endpoint.model_id, "stream": True}
        if "stream_options" not in refused:
            body["stream_options"] = {"include_usage": True}
        if "reasoning_effort" in refused:
            # OpenAI's own models take tools through this API only with reasoning off.
            body["reasoning_effort"] = "none"
        elif effort := self.effort(refused):
            is_openrouter = self.name.startswith("openrouter/")
            body |= {"reasoning": {"effort": effort}} if is_openrouter else {"reasoning_effort": effort}
        if self.name.startswith("openrouter/anthropic/") and "cache_control" not in refused:
            body["cache_control"] = {"type": "ephemeral"}
        if request.system:
            body["messages"] = [{"role": "system", "content": "\n\n".join(request.system)}]
        if request.max_output_tokens:
            old_name = "max_completion_tokens" in refused or self.name.startswith("ollama/")
            body["max_tokens" if old_name else "max_completion_tokens"] = request.max_output_tokens
        if request.tools:
            body["tools"] = [{"type": "function", "function": vars(tool)} for tool in request.tools]
            if not request.may_call_tools:
                body["tool_choice"] = "none"
        if request.schema:
            answer = {"name": "answer", "schema": strict_schema(request.schema, all_required=True), "strict": True}
            body["response_format"] = {"type": "json_schema", "json_schema": answer}
        return body

    def items(self, message: Message, native: list[Json] | None) -> list[Json]:
        if message.role == "tool":
            return [
                {"role": "tool", "tool_call_id": result.call_id, "content": result_text(result.text, result.is_error)}
                for result in message.results
            ]
        if not (message.calls or message.text.strip()):
            return []
        fields, *signatures = native or [{}]
        calls = [
            {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": json.dumps(c.arguments)}}
            for c in message.calls
        ]
        for call, signature in zip(calls, signatures, strict=False):
            call |= signature
        item = {"role": message.role, "content": message.text or None} | ({"tool_calls": calls} if calls else {})
        return [item | fields]

    def items_for(self, request: Request, refused: Set[str]) -> Items:
        return lambda message, native: [reasoning.fill(item, refused) for item in self.items(message, native)]

    def unbound(self, native: list[Json]) -> list[Json] | None:
        return [reasoning.unbound(fields) for fields in native]

    def named_in(self, complaint: str) -> list[str]:
        return reasoning.demanded(complaint) + super().named_in(complaint)

    def read(self, events: Iterator[Json], draft: PartialReply) -> Iterator[TextDelta]:
        calls: list[Json] = []
        thoughts, reason, has_refused = reasoning.Reasoning(), None, False
        for event in events:
            draft.from_ollama |= event.get("system_fingerprint") == "fp_ollama"
            if event.get("usage"):
                draft.usage = openai_usage(event["usage"], "prompt_tokens", "completion_tokens")
            for choice in event.get("choices") or ():
                delta = choice.get("delta") or {}
                if delta.get("refusal"):
                    has_refused, delta = True, {"content": delta["refusal"]}
                for text in thoughts.read(delta):
                    draft.text += "" if text.thinking else text.text
                    yield text
                for piece in delta.get("tool_calls") or ():
                    _add_piece(calls, piece)
                reason = choice.get("finish_reason") or reason
                if reason == "error":
                    raise failure(self.endpoint, None, choice.get("error"), {})
        draft.calls = [(call["id"], call["name"], call["arguments"]) for call in calls]
        if reason:
            draft.stop = Stop.REFUSAL if has_refused else _STOPS.get(reason, Stop.LENGTH)
        native = [thoughts.fields(draft.text), *(call["signature"] for call in calls)]
        if draft.stop == Stop.LENGTH:  # A block that was cut off has no signature.
            native = [reasoning.unbound(fields) for fields in native]
        draft.native = native if any(native) else []


def _add_piece(calls: list[Json], piece: Json) -> None:
    """Some servers give every call the index 0, or none, so a new id also starts a new call."""
    index, call_id, function = piece.get("index"), piece.get("id"), piece.get("function") or {}
    call = next((call for call in reversed(calls) if call["index"] == index), None)
    if call is None or (call_id and call["id"] and call_id != call["id"] and function.get("name")):
        call = {"index": index, "id": call_id, "name": "", "arguments": "", "signature": {}}
        calls.append(call)
    call["name"] = call["name"] or function.get("name")
    arguments = function.get("arguments") or ""
    call["arguments"] += arguments if isinstance(arguments, str) else json.dumps(arguments)
    if piece.get("extra_content"):
        call["signature"] = {"extra_content": piece["extra_content"]}
