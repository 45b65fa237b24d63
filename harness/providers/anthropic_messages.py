"""Anthropic's Messages API."""

import json
from collections.abc import Iterator, Set
from contextlib import suppress
from typing import Any

from harness.providers.adapter import Adapter, PartialReply
from harness.providers.endpoint import Effort
from harness.providers.messages import Json, Message, Request, Stop, Usage
from harness.providers.model import ContextOverflowError, TextDelta, TransientError
from harness.providers.structured import strict_schema

DEFAULT_OUTPUT_TOKENS = 32_000
_CACHE = {"cache_control": {"type": "ephemeral"}}
_STOPS = {
    "tool_use": Stop.TOOLS,
    "end_turn": Stop.END,
    "stop_sequence": Stop.END,
    "refusal": Stop.REFUSAL,
    "pause_turn": Stop.PAUSE,
}
_DELTA_FIELDS = ("text", "thinking", "signature", "partial_json")


class AnthropicMessages(Adapter):
    sdk_name = "anthropic"
    path = "/v1/messages"
    optional_fields = ("cache_control",)

    def client(self, sdk: Any, **options: Any) -> Any:
        traces = "open_telemetry" in sdk.Anthropic.__init__.__code__.co_varnames
        return sdk.Anthropic(**options, **({"open_telemetry": False} if traces else {}))

    def body(self, request: Request, refused: Set[str]) -> Json:
        cache = {} if "cache_control" in refused else _CACHE
        limit = request.max_output_tokens or DEFAULT_OUTPUT_TOKENS
        body: Json = {"model": self.endpoint.model_id, "max_tokens": limit, "stream": True, **cache}
        if parts := request.system:
            # Four marks are allowed, and the one above, which follows the history, is the fourth.
            marked = {0, len(parts) - 2, len(parts) - 1}
            body["system"] = [
                {"type": "text", "text": part, **(cache if place in marked else {})} for place, part in enumerate(parts)
            ]
        if request.tools:
            body["tools"] = [
                {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
                for tool in request.tools
            ]
            if not request.may_call_tools:
                body["tool_choice"] = {"type": "none"}
        if request.schema:
            schema = strict_schema(request.schema, all_required=False)
            body["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
        if (effort := self.effort(refused)) == Effort.NONE:
            body["thinking"] = {"type": "disabled"}
        elif effort:
            # Before Sonnet 5.5, a model thinks only when it is asked to.
            body["thinking"] = {"type": "adaptive"}
            body.setdefault("output_config", {})["effort"] = Effort.LOW if effort == Effort.MINIMAL else effort
        return body

    def items(self, message: Message, native: list[Json] | None) -> list[Json]:
        blocks = native or [
            *(
                {"type": "tool_result", "tool_use_id": r.call_id, "content": r.text or "(no output)"}
                | ({"is_error": True} if r.is_error else {})
                for r in message.results
            ),
            *([{"type": "text", "text": message.text}] if message.text.strip() else []),
            *({"type": "tool_use", "id": c.id, "name": c.name, "input": c.arguments} for c in message.calls),
        ]
        return [{"role": "assistant" if message.role == "assistant" else "user", "content": blocks}] if blocks else []

    def read(self, events: Iterator[Json], draft: PartialReply) -> Iterator[TextDelta]:
        blocks: dict[int, Json] = {}
        counts: Json = {}
        reason = explanation = None
        for event in events:
            kind = event.get("type")
            if kind == "content_block_start":
                blocks[event["index"]] = event["content_block"]
            elif kind == "content_block_delta":
                block, delta = blocks.setdefault(event["index"], {"type": "text"}), event["delta"]
                for name in _DELTA_FIELDS:
                    if piece := delta.get(name):
                        block[name] = (block.get(name) or "") + piece
                        if name in ("text", "thinking"):
                            yield TextDelta(piece, thinking=name == "thinking")
            elif kind in ("message_start", "message_delta"):
                reported = event.get("message", event).get("usage") or {}
                counts |= {name: count for name, count in reported.items() if isinstance(count, int)}
                draft.usage = _usage(counts)
                reason = event.get("delta", {}).get("stop_reason") or reason
                explanation = (event.get("delta", {}).get("stop_details") or {}).get("explanation") or explanation
        if reason == "model_context_window_exceeded":
            raise ContextOverflowError(
                f"The context of {self.name} filled up.", "Choose a model with a larger context."
            )
        if reason == "schema_enforcement_failed":
            raise TransientError(f"{self.name} could not keep to the answer's schema.", "Try again.")
        if reason:
            _finish(list(blocks.values()), reason, draft)
        if reason == "refusal" and explanation:
            said = f"\n\n{explanation}" if draft.text else explanation
            draft.text += said
            yield TextDelta(said)


def _finish(blocks: list[Json], reason: str, draft: PartialReply) -> None:
    for block in blocks:
        if block["type"] == "tool_use":
            arguments = block.pop("partial_json", "") or json.dumps(block.get("input") or {})
            draft.calls.append((block.get("id"), block.get("name"), arguments))
            with suppress(ValueError):  # Then the call is marked as broken, and this block is never sent back.
                block["input"] = json.loads(arguments)
    draft.text = "".join(block.get("text", "") for block in blocks if block["type"] == "text")
    # Only `tool_use` shows that the calls are whole.
    draft.stop = Stop.LENGTH if draft.calls and reason == "end_turn" else _STOPS.get(reason, Stop.LENGTH)
    if draft.stop != Stop.LENGTH and any(block["type"] not in ("text", "tool_use") for block in blocks):
        draft.native = [block for block in blocks if block["type"] != "text" or block.get("text", "").strip()]


def _usage(counts: Json) -> Usage:
    cached = counts.get("cache_read_input_tokens", 0)
    total = counts.get("input_tokens", 0) + counts.get("cache_creation_input_tokens", 0) + cached
    return Usage(total, counts.get("output_tokens", 0), cached, 1)
