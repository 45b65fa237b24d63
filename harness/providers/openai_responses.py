"""OpenAI's Responses API, with nothing stored on the server."""

import json
from collections.abc import Iterator, Set
from typing import Any

from harness.providers.adapter import Adapter, PartialReply, digest, encode, openai_usage, result_text
from harness.providers.failures import failure
from harness.providers.messages import Json, Message, Request, Stop
from harness.providers.model import TextDelta
from harness.providers.structured import strict_schema


class OpenAIResponses(Adapter):
    sdk_name = "openai"
    path = "/responses"
    history_key = "input"
    optional_fields = ("prompt_cache_key", "include")

    def client(self, sdk: Any, **options: Any) -> Any:
        return sdk.OpenAI(**options)

    def body(self, request: Request, refused: Set[str]) -> Json:
        body: Json = {"model": self.endpoint.model_id, "stream": True, "store": False}
        if "include" not in refused:
            # OpenAI sends it unasked, and Azure does not.
            body["include"] = ["reasoning.encrypted_content"]
        if effort := self.effort(refused):
            body["reasoning"] = {"effort": effort}
        if request.system:
            body["instructions"] = "\n\n".join(request.system)
            if "prompt_cache_key" not in refused:
                body["prompt_cache_key"] = digest(encode(request.system[0]))
        if request.max_output_tokens:
            body["max_output_tokens"] = request.max_output_tokens
        if request.tools:
            # Strict is the default here, and would make every optional argument required.
            body["tools"] = [{"type": "function", "strict": False, **vars(tool)} for tool in request.tools]
            if not request.may_call_tools:
                body["tool_choice"] = "none"
        if request.schema:
            schema = strict_schema(request.schema, all_required=True)
            body["text"] = {"format": {"type": "json_schema", "name": "answer", "schema": schema, "strict": True}}
        return body

    def items(self, message: Message, native: list[Json] | None) -> list[Json]:
        if native:
            return native
        # These carry no item ids: an id would tie the item to reasoning that is being left out.
        items: list[Json] = [
            {"type": "function_call_output", "call_id": r.call_id, "output": result_text(r.text, r.is_error)}
            for r in message.results
        ]
        if message.text.strip():
            kind = "output_text" if message.role == "assistant" else "input_text"
            items.append({"type": "message", "role": message.role, "content": [{"type": kind, "text": message.text}]})
        return items + [
            {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": json.dumps(call.arguments)}
            for call in message.calls
        ]

    def read(self, events: Iterator[Json], draft: PartialReply) -> Iterator[TextDelta]:
        items: list[Json] = []
        for event in events:
            kind = event.get("type", "")
            if kind in ("response.output_text.delta", "response.refusal.delta"):
                draft.text += event["delta"]
                yield TextDelta(event["delta"])
            elif kind in ("response.reasoning_summary_text.delta", "response.reasoning_text.delta"):
                yield TextDelta(event["delta"], thinking=True)
            elif kind == "response.output_item.done":
                items.append(event["item"])
            elif kind == "error":
                raise failure(self.endpoint, None, event, {})
            elif kind in ("response.completed", "response.incomplete", "response.failed"):
                response = event["response"]
                draft.usage = openai_usage(response.get("usage") or {}, "input_tokens", "output_tokens")
                if kind == "response.failed":
                    raise failure(self.endpoint, None, response.get("error"), {})
                _finish(items or response.get("output") or [], response, kind == "response.completed", draft)


def _finish(items: list[Json], response: Json, completed: bool, draft: PartialReply) -> None:
    parts = [part for item in items if item["type"] == "message" for part in item.get("content") or ()]
    draft.text = "".join(part.get("text") or part.get("refusal") or "" for part in parts) or draft.text
    calls = [item for item in items if item["type"] == "function_call"]
    draft.calls = [(call.get("call_id"), call.get("name"), call.get("arguments") or "") for call in calls]
    filtered = (response.get("incomplete_details") or {}).get("reason") == "content_filter"
    if filtered or any(part.get("type") == "refusal" for part in parts):
        draft.stop = Stop.REFUSAL
    elif not completed or any(call.get("status") == "incomplete" for call in calls):
        draft.stop = Stop.LENGTH
    else:
        draft.stop = Stop.END
        reasoning = [item for item in items if item["type"] == "reasoning"]
        # With nothing stored, reasoning can only go back as its encrypted content.
        sendable = all(item.get("encrypted_content") for item in reasoning)
        if sendable and (reasoning or any(item.get("phase") for item in items)):
            draft.native = items
