"""Ollama's own chat API. Its OpenAI-compatible one cannot ask for a context, and cuts what does not fit unannounced."""

import json
import re
import threading
from collections.abc import Iterator, Set
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from harness.base import notices
from harness.base.text import estimate_tokens
from harness.providers.adapter import Adapter, Items, PartialReply, result_text
from harness.providers.chat_completions import ChatCompletions
from harness.providers.endpoint import Effort, Endpoint
from harness.providers.failures import failure
from harness.providers.messages import Json, Message, Reply, Request, Stop, Usage
from harness.providers.model import ContextOverflowError, ModelError, Progress, Retrying, TextDelta, ignore
from harness.providers.structured import strict_schema

_SMALLEST_CONTEXT = 8192
_ROOM_FOR_A_REPLY = 8192
_UNKNOWN_CONTEXT = 131_072
_FIRST_TO_REFUSE = (0, 12, 6)
_THINK = {Effort.NONE: False, Effort.MINIMAL: Effort.LOW, Effort.XHIGH: Effort.HIGH, Effort.MAX: Effort.HIGH}
_NO_MEMORY = re.compile(r"more system memory|out of memory|unable to allocate", re.IGNORECASE)


class NotOllamaError(Exception):
    """The address is that of a gateway, which passes on only the OpenAI-compatible API."""


@dataclass
class Window:
    """Each change of size reloads the model, so sizes double, and `least` keeps the one that last worked."""

    least: int
    most: int

    def size_for(self, tokens: int) -> int:
        return min(self.most, self.least if tokens <= self.least else 1 << (tokens - 1).bit_length())


class OllamaChat(Adapter):
    sdk_name = "openai"
    path = "/api/chat"
    optional_fields = ()
    native_holds_calls = False
    schema_blocks_tools = True

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self._window: Window | None = None
        self._measuring = threading.Lock()
        self._gateway: ChatCompletions | None = None

    def client(self, sdk: Any, **options: Any) -> Any:
        client = sdk.OpenAI(**options | {"base_url": self.endpoint.url.rstrip("/").removesuffix("/v1")})
        client.organization = client.project = None
        return client

    def complete(self, request: Request, progress: Progress = ignore) -> Reply:
        if self._gateway is None:
            with suppress(NotOllamaError):
                return super().complete(request, progress)
            self._gateway = ChatCompletions(self.endpoint)
        reply = self._gateway.complete(request, progress)
        notices.warn(
            f"{self.endpoint.address} does not offer Ollama's own API, so the context cannot be set from here, and "
            "a long request may be cut. Set OLLAMA_CONTEXT_LENGTH=32768 or more where the server runs."
        )
        return reply

    def attempt(self, request: Request, refused: Set[str], draft: PartialReply, progress: Progress) -> Message:
        window = self._measure()
        needed = estimate_tokens(self.encoded(request, refused)[0].decode())
        room = request.max_output_tokens or _ROOM_FOR_A_REPLY
        size = window.size_for(needed + room)
        while True:
            try:
                message = super().attempt(replace(request, context_tokens=size), refused, draft, progress)
            except ContextOverflowError:
                pass
            except ModelError as error:
                if not _NO_MEMORY.search(error.message):
                    raise
                if size // 2 < needed:
                    hint = "Free some memory, or choose a smaller model."
                    raise ContextOverflowError(f"{error.message} (with a context of {size:,} tokens)", hint) from error
                window.most = size = size // 2
                draft.start_again()
                continue
            else:
                used = draft.usage.input_tokens + draft.usage.output_tokens
                if draft.stop != Stop.LENGTH or used < size or draft.usage.output_tokens >= room:
                    window.least = max(window.least, size)
                    return message
            if size >= window.most:
                raise ContextOverflowError(
                    f"The request and its reply do not fit the {size:,} tokens that {self.name} can hold here.",
                    "Shorten the input, or choose a model with a larger context (`ollama show MODEL` gives it).",
                )
            size = min(size * 2, window.most)
            progress(Retrying(f"{self.name} needs a context of {size:,} tokens.", 0))
            draft.start_again()

    def body(self, request: Request, refused: Set[str]) -> Json:
        limit = {"num_predict": request.max_output_tokens} if request.max_output_tokens else {}
        body: Json = {"model": self.endpoint.model_id, "stream": True, "truncate": False, "shift": False}
        body["options"] = {"num_ctx": request.context_tokens, **limit}
        if effort := self.effort(refused):
            body["think"] = _THINK.get(effort, effort)
        if request.system:
            body["messages"] = [{"role": "system", "content": "\n\n".join(request.system)}]
        if request.tools and request.may_call_tools:
            body["tools"] = [{"type": "function", "function": vars(tool)} for tool in request.tools]
        if request.schema:
            body["format"] = strict_schema(request.schema, all_required=False)
        return body

    def items(self, message: Message, native: list[Json] | None) -> list[Json]:
        if message.role == "tool":
            return [
                {"role": "tool", "tool_call_id": result.call_id, "content": result_text(result.text, result.is_error)}
                for result in message.results
            ]
        calls = [{"id": c.id, "function": {"name": c.name, "arguments": c.arguments}} for c in message.calls]
        item = {"role": message.role, "content": message.text} | ({"tool_calls": calls} if calls else {})
        return [item | (native[0] if native else {})] if calls or message.text.strip() else []

    def items_for(self, request: Request, refused: Set[str]) -> Items:
        """Templates label a result with its tool's name."""
        names = {call.id: call.name for message in request.messages for call in message.calls}
        return lambda message, native: [
            item | {"tool_name": names.get(item["tool_call_id"], "")} if message.role == "tool" else item
            for item in self.items(message, native)
        ]

    def unbound(self, native: list[Json]) -> list[Json] | None:
        return native

    def events(self, stream: Any) -> Iterator[Json]:
        return (json.loads(line) for line in _lines(stream.response.iter_bytes()) if line.strip())

    def read(self, events: Iterator[Json], draft: PartialReply) -> Iterator[TextDelta]:
        thought = ""
        for event in events:
            if event.get("error"):
                raise failure(self.endpoint, None, event, {})
            message = event.get("message") or {}
            if piece := message.get("thinking"):
                thought += piece
                yield TextDelta(piece, thinking=True)
            if piece := message.get("content"):
                draft.text += piece
                yield TextDelta(piece)
            for call in message.get("tool_calls") or ():
                function = call["function"]
                draft.calls.append((call.get("id"), function.get("name"), json.dumps(function.get("arguments") or {})))
            if event.get("done"):
                draft.usage = Usage(event.get("prompt_eval_count", 0), event.get("eval_count", 0), requests=1)
                draft.stop = Stop.END if event.get("done_reason", "stop") == "stop" else Stop.LENGTH
        draft.native = [{"thinking": thought}] if thought else []

    def _measure(self) -> Window:
        with self._measuring:
            if self._window is None:
                self._check_version()
                name = self.endpoint.model_id
                with self.calling() as (sdk, client):
                    try:
                        shown = client.post("/api/show", cast_to=object, body={"model": name})
                    except sdk.NotFoundError:
                        problem = f"Ollama at {self.endpoint.address} has no model {name}."
                        raise ModelError(problem, f"Check `ollama list`, or run: ollama pull {name}") from None
                    facts = shown.get("model_info") or {}
                    most = facts.get(f"{facts.get('general.architecture')}.context_length") or _UNKNOWN_CONTEXT
                    chosen = [int(size) for size in re.findall(r"(?m)^num_ctx\s+(\d+)", shown.get("parameters") or "")]
                    running = self._get("/api/ps").get("models") or ()
                    loaded = [m.get("context_length", 0) for m in running if m.get("name") in (name, f"{name}:latest")]
                self._window = Window(max([_SMALLEST_CONTEXT, *chosen, *loaded]), most)
            return self._window

    def _check_version(self) -> None:
        version = self._get("/api/version").get("version")
        if not version:
            raise NotOllamaError
        # A build from source calls itself 0.0.0.
        if (0, 0, 0) < tuple(map(int, re.findall(r"\d+", str(version))[:3])) < _FIRST_TO_REFUSE:
            notices.warn(f"Ollama {version} cuts a request that outgrows the model, and does not say so. Upgrade it.")

    def _get(self, path: str) -> Json:
        """Empty where the server has no such page."""
        with self.calling() as (sdk, client):
            try:
                page = client.get(path, cast_to=object)
            except sdk.APIStatusError as error:
                if error.status_code in (429, 502, 503, 504):
                    raise
                return {}
        return page if isinstance(page, dict) else {}


def _lines(chunks: Iterator[bytes]) -> Iterator[bytes]:
    # The HTTP client's own reader also breaks lines at characters that JSON leaves unescaped.
    rest = b""
    for chunk in chunks:
        *whole, rest = (rest + chunk).split(b"\n")
        yield from whole
    yield rest
