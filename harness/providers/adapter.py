"""What the APIs share: sending, retrying, and doing without what a server refuses.

The SDKs carry the requests. Their stream helpers are not used: those accept a stream that ended early, complete a
half-received call by guessing, and crash on servers that leave out a field. Their retries are off, since they obey any
Retry-After however long, and never retry a stream that broke.
"""

import hashlib
import json
import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Sequence, Set
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from importlib import import_module
from time import sleep
from typing import Any

from harness.base import notices
from harness.providers.endpoint import Effort, Endpoint
from harness.providers.failures import LONGEST_WAIT, failure, wait_after
from harness.providers.messages import Json, Message, Native, Reply, Request, Stop, ToolCall, Usage, new_call_id
from harness.providers.model import ModelError, Progress, RejectedError, Retrying, TextDelta, TransientError, ignore
from harness.providers.reasoning import DEMANDS
from harness.providers.think_tags import ThinkTags, answer_in

# A server that sends only keep-alives is never silent, so a whole reply has a deadline too: this many timeouts.
TIMEOUTS_PER_REPLY = 6
_IMPORTING = threading.Lock()
# "Thinking" and "reasoning" alone more often blame what an earlier reply brought back.
_BLAMES_EFFORT = re.compile(r"effort|adaptive|disabled|\bthink\b|(support|parameter\W*) '?(thinking|reasoning)\b", re.I)

CUT_OFF = "The reply reached its length limit inside this call, so it did not run. Send it again in smaller pieces."
SCHEMA_IN_WORDS = "Your final answer, once you need no more tools, is only JSON that fits this schema:\n"

Items = Callable[[Message, list[Json] | None], list[Json]]


@dataclass
class PartialReply:
    """A reply as it arrives. Until `stop` is set, none of it can be trusted."""

    text: str = ""
    calls: list[tuple[object, object, str]] = field(default_factory=list)
    native: list[Json] = field(default_factory=list)
    stop: Stop | None = None
    usage: Usage = field(default_factory=lambda: Usage(requests=1))
    # What earlier tries within the same attempt cost.
    wasted: Usage = field(default_factory=Usage)
    from_ollama: bool = False

    def start_again(self) -> None:
        vars(self).update(vars(PartialReply(wasted=self.wasted + self.usage)))


class Adapter(ABC):
    sdk_name: str
    path: str
    history_key = "messages"
    # Fields that a request can go without, where a server's complaint names them.
    optional_fields: tuple[str, ...]
    # Then a reply whose calls had to be mended cannot go back in its native form.
    native_holds_calls = True
    # Servers that enforce a schema by a grammar leave the model no way to write a call.
    schema_blocks_tools = False

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.name = endpoint.name
        self._connection: tuple[Any, Any] | None = None
        self._origin = digest(encode([endpoint.name, endpoint.url]))
        self._refused: frozenset[str] = frozenset()

    @abstractmethod
    def body(self, request: Request, refused: Set[str]) -> Json:
        """All of the request but its history, without the optional fields that the server has `refused`."""

    @abstractmethod
    def items(self, message: Message, native: list[Json] | None) -> list[Json]:
        """One message on the wire. `native` is given where the provider's own form is still valid."""

    @abstractmethod
    def read(self, events: Iterator[Json], draft: PartialReply) -> Iterator[TextDelta]:
        """Fills the draft from a stream."""

    @abstractmethod
    def client(self, sdk: Any, **options: Any) -> Any: ...

    def items_for(self, request: Request, refused: Set[str]) -> Items:
        return self.items

    def unbound(self, native: list[Json]) -> list[Json] | None:
        """The part of a reply's native form that its model still takes once the conversation before it has changed."""
        return None

    def events(self, stream: Any) -> Iterator[Json]:
        yield from stream

    def named_in(self, complaint: str) -> list[str]:
        return [name for name in self.optional_fields if re.search(rf"\b{name}\b", complaint)]

    def effort(self, refused: Set[str]) -> Effort | None:
        return None if "effort" in refused else self.endpoint.effort

    def complete(self, request: Request, progress: Progress = ignore) -> Reply:
        request = replace(request, max_output_tokens=request.max_output_tokens or self.endpoint.reply_tokens)
        withheld = bool(self.schema_blocks_tools and request.schema and request.tools and request.may_call_tools)
        if withheld:
            system = [*request.system, SCHEMA_IN_WORDS + encode(request.schema).decode()]
            request = replace(request, system=system, schema=None)
        spent, refused, failures, effort_refusal = Usage(), self._refused, 0, ""
        while True:
            draft = PartialReply()
            try:
                message = self.attempt(request, refused, draft, progress)
            except ModelError as error:
                error.usage = spent = spent + draft.wasted + draft.usage
                if isinstance(error, RejectedError):
                    untried = [name for name in self._dispensable(request, error.complaint) if name not in refused]
                    if not untried:
                        raise
                    refused |= {untried[0]}
                    effort_refusal = error.message if untried[0] == "effort" else effort_refusal
                else:
                    failures += 1
                    self._wait_or_raise(error, failures, progress)
                continue
            self._refused |= refused
            if effort_refusal:
                notices.warn(
                    f"{self.name} does not take reasoning_effort {self.endpoint.effort}, so it goes on without. "
                    f"Choose another level, or unset it. ({effort_refusal})"
                )
            assert draft.stop
            stop = Stop.TOOLS if message.calls else Stop.END if draft.stop == Stop.TOOLS else draft.stop
            size = draft.usage.input_tokens + draft.usage.output_tokens
            return Reply(message, stop, spent + draft.wasted + draft.usage, size, schema_withheld=withheld)

    def _dispensable(self, request: Request, complaint: str) -> list[str]:
        """Features that a rejected request could go without, the likeliest cause first."""
        features = ["schema"] if request.schema else []
        if any(message.native for message in request.messages):
            blamed = any(word in complaint for word in ("thinking", "reasoning", "signature", "encrypted"))
            features.insert(0 if blamed else len(features), "native")
        features = self.named_in(complaint) + features
        if self.endpoint.effort:
            features.insert(0 if _BLAMES_EFFORT.search(complaint) else len(features), "effort")
        return features

    def _wait_or_raise(self, error: ModelError, failures: int, progress: Progress) -> None:
        if not isinstance(error, TransientError) or failures > self.endpoint.retries:
            raise error
        seconds = wait_after(error, failures)
        if seconds > LONGEST_WAIT:
            error.hint = f"The server asks for a wait of {seconds:,.0f} seconds. Try again then."
            raise error
        progress(Retrying(error.message, seconds))
        sleep(seconds)

    def attempt(self, request: Request, refused: Set[str], draft: PartialReply, progress: Progress) -> Message:
        content, prefix = self.encoded(request, refused)
        tags = ThinkTags()
        with closing(self._stream(content, draft)) as deltas:
            for delta in deltas:
                for piece in [delta] if delta.thinking else tags.feed(delta.text):
                    progress(piece)
        if draft.stop is None:
            raise TransientError(
                f"The reply of {self.name} ended early.", f"Try again, and check the server at {self.endpoint.address}."
            )
        for piece in tags.finish():
            progress(piece)
        self._check_nothing_was_cut(request, draft, len(content))
        if draft.stop == Stop.END and draft.usage.output_tokens == request.max_output_tokens:
            draft.stop = Stop.LENGTH  # llama.cpp calls a truncated response complete.
        if not draft.usage.input_tokens:
            # Limits must hold on a server that reports nothing, so estimate.
            written = len(draft.text) + sum(len(arguments) for _, _, arguments in draft.calls)
            draft.usage = Usage(len(content) // 4, draft.usage.output_tokens or written // 4, requests=1)
        whole = draft.stop in (Stop.TOOLS, Stop.END)
        calls = read_calls(draft.calls, whole=whole) if whole or draft.stop == Stop.LENGTH else ()
        as_sent = [(call.id, call.name) for call in calls if not call.problem] == [raw[:2] for raw in draft.calls]
        text = answer_in(draft.text)
        has_content = calls or text.strip() or draft.stop == Stop.PAUSE
        echoable = draft.native and has_content and (as_sent or not self.native_holds_calls)
        native = Native(prefix, draft.native, self._origin) if echoable else None
        return Message("assistant", text, calls, native=native)

    def _check_nothing_was_cut(self, request: Request, draft: PartialReply, size: int) -> None:
        """Some servers drop what does not fit, and only their count of the input shows it."""
        sent, counted = size // 4, draft.usage.input_tokens
        if 2000 < counted < sent * 0.7:  # The request's size is only a bound, but a long history is slow to measure.
            texts = [*request.system, *(message.text for message in request.messages)]
            texts += [result.text for message in request.messages for result in message.results]
            sent = sum(map(len, texts)) // 4
        remedy = (
            f"Name it ollama/{self.endpoint.model_id}, with OLLAMA_HOST set, and it gets the context that it needs."
        )
        if 2000 < counted < sent * 0.7:
            if draft.from_ollama:
                raise ModelError(f"Ollama cut a request of about {sent:,} tokens to {counted:,}.", remedy)
            notices.warn(
                f"{self.name} counted far fewer tokens than it was sent, so its server may have cut the request. "
                "Give the model a larger context there. If the server is Ollama, name the model ollama/ID."
            )
        elif draft.from_ollama and not self.name.startswith("ollama/"):
            notices.warn(f"{self.name} is served by Ollama, which cuts long requests on this API. {remedy}")

    def encoded(self, request: Request, refused: Set[str]) -> tuple[bytes, str]:
        system = [part for part in request.system if part.strip()]
        schema = None if "schema" in refused else request.schema
        body = self.body(replace(request, system=system, schema=schema), refused)
        opening = [encode(item) for item in body.pop(self.history_key, ())]
        tools = [(tool.name, tool.description, tool.parameters) for tool in request.tools]
        bound_to = [self.name, self.endpoint.url, list(request.system), tools, "native" in refused]
        bound_to += sorted(refused & DEMANDS)
        items_of = self.items_for(request, refused)

        def items(message: Message, prefix: str) -> list[Json]:
            native = message.native
            if native is None or "native" in refused:
                return items_of(message, None)
            if native.prefix == prefix:
                return items_of(message, native.items)
            return items_of(message, self.unbound(native.items) if native.origin == self._origin else None)

        pieces, prefix = encode_history(request.messages, digest(encode(bound_to)), items)
        head = b'%s,"%s":[' % (encode(body)[:-1], self.history_key.encode())
        # A long history is most of a turn's cost here, so it is copied only once.
        pieces = opening + pieces or [b""]
        pieces[0] = head + pieces[0]
        pieces[-1] += b"]}"
        return b",".join(pieces), prefix

    def _stream(self, content: bytes, draft: PartialReply) -> Generator[TextDelta]:
        """A generator, so that a fault in the caller's listener is never taken for one of the server's."""
        with self.calling() as (sdk, client):
            stream = client.post(self.path, cast_to=object, content=content, stream=True, stream_cls=sdk.Stream[object])
            with stream:
                deadline = threading.Timer(self.endpoint.timeout * TIMEOUTS_PER_REPLY, stream.close)
                deadline.daemon = True
                deadline.start()
                try:
                    yield from self.read(self.events(stream), draft)
                finally:
                    deadline.cancel()

    @contextmanager
    def calling(self) -> Iterator[tuple[Any, Any]]:
        """The SDK and its client. Whatever goes wrong in the block becomes a ModelError."""
        sdk, client = self.connect()
        try:
            yield sdk, client
        except ModelError:
            raise
        except Exception as error:
            raise self._translate(sdk, error) from error

    def _translate(self, sdk: Any, error: Exception) -> ModelError:
        import httpx2

        where = f"{self.name} at {self.endpoint.address}"
        if isinstance(error, sdk.APIStatusError):
            return failure(self.endpoint, error.status_code, error.body, error.response.headers)
        if isinstance(error, sdk.APITimeoutError | httpx2.TimeoutException):
            return TransientError(f"{where} did not answer in time.", "Try again, or raise the model_timeout setting.")
        if isinstance(error, sdk.APIConnectionError | httpx2.HTTPError | httpx2.StreamError | OSError):
            cause = error.__cause__ or error
            return TransientError(f"The connection to {where} failed: {cause}", "Check the network and the server.")
        if isinstance(error, sdk.APIError):
            return failure(self.endpoint, None, error.body, {})
        return TransientError(f"{where} sent a reply that cannot be read: {error!r}", "Check the server's address.")

    def connect(self) -> tuple[Any, Any]:
        """The SDK and its client. Nothing is sent, but the first call takes seconds to import it."""
        with _IMPORTING:
            if self._connection is None:
                sdk = import_module(self.sdk_name)
                client = self.client(
                    sdk,
                    # With no key given, an SDK would look for one in other variables and on disk.
                    api_key=self.endpoint.key or "none",
                    base_url=self.endpoint.url,
                    max_retries=0,
                    timeout=sdk.Timeout(self.endpoint.timeout, connect=min(10.0, self.endpoint.timeout)),
                )
                self._connection = sdk, client
            return self._connection


def openai_usage(counts: Json, sent: str, received: str) -> Usage:
    """OpenAI's two APIs report the same counts under different names."""
    cached = (counts.get(f"{sent}_details") or {}).get("cached_tokens")
    return Usage(int(counts.get(sent) or 0), int(counts.get(received) or 0), int(cached or 0), 1)


def result_text(text: str, is_error: bool) -> str:
    """For the APIs that have no error flag on a result."""
    return f"Error: {text}" if is_error else text or "(no output)"


def encode(value: object) -> bytes:
    # A lone surrogate, as in a badly encoded file name, would have the whole request refused.
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


def digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=12).hexdigest()


def encode_history(
    messages: Sequence[Message], prefix: str, items_of: Callable[[Message, str], list[Json]]
) -> tuple[list[bytes], str]:
    """The encoded messages, and the digest that the next reply is bound to.

    A provider binds thinking to everything before it: the model, the prompt, the tools and each earlier message. So a
    reply goes back in its native form only while its digest of that prefix still matches. An edited prompt, a summary
    or another model then drops exactly the thinking that would be refused, and no caller has to know.
    """
    pieces = []
    for message in messages:
        known = message.encoded.get(prefix)
        if known is None:
            piece = encode(items_of(message, prefix))[1:-1]
            known = piece, digest(prefix.encode() + piece)
            message.encoded.clear()
            message.encoded[prefix] = known
        piece, prefix = known
        if piece:
            pieces.append(piece)
    return pieces, prefix


def read_calls(raw: Sequence[tuple[object, object, str]], *, whole: bool) -> tuple[ToolCall, ...]:
    """Calls from (id, name, arguments as JSON), with ids and names that every provider takes back."""
    calls: dict[str, ToolCall] = {}
    for given_id, given_name, text in raw:
        usable = isinstance(given_id, str) and re.fullmatch(r"[\w-]{1,40}", given_id, re.ASCII)
        call_id = str(given_id) if usable and given_id not in calls else new_call_id()
        name = re.sub(r"[^\w-]", "_", str(given_name or "unnamed"), flags=re.ASCII)[:64]
        calls[call_id] = ToolCall(call_id, name, *(_arguments(text) if whole else ({}, CUT_OFF)))
    return tuple(calls.values())


def _arguments(text: str) -> tuple[Json, str]:
    try:
        value = json.loads(text.strip() or "{}", parse_constant=str)
    except (ValueError, RecursionError) as error:
        return {}, f"The arguments are not valid JSON ({error}), so the call did not run."
    return (value, "") if isinstance(value, dict) else ({}, "The arguments must be a JSON object.")
