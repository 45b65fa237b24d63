"""What the three APIs share: sending, retrying, and doing without what a server refuses.

The SDKs carry the requests. Their stream helpers are not used: those accept a stream that ended early, complete a
half-received call by guessing, and crash on servers that leave out a field. Their retries are off, since they obey any
Retry-After however long, and never retry a stream that broke.
"""

import random
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator, Set
from contextlib import closing
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

from harness.providers import wire
from harness.providers.endpoint import Endpoint
from harness.providers.failures import failure
from harness.providers.messages import Json, Message, Native, Reply, Request, Stop, Usage
from harness.providers.model import (
    ContextOverflowError,
    ModelError,
    Progress,
    RejectedError,
    Retrying,
    TextDelta,
    TransientError,
    ignore,
)

LONGEST_WAIT = 60.0
# A server that sends only keep-alives is never silent, so a whole reply has a deadline too: this many timeouts.
TIMEOUTS_PER_REPLY = 6
_IMPORTING = threading.Lock()


@dataclass
class Draft:
    """A reply as it arrives. Until `stop` is set, none of it can be trusted."""

    text: str = ""
    calls: list[tuple[object, object, str]] = field(default_factory=list)
    native: list[Json] = field(default_factory=list)
    stop: Stop | None = None
    usage: Usage = field(default_factory=lambda: Usage(requests=1))


class Adapter(ABC):
    sdk_name: str
    path: str
    history_key = "messages"

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._connection: tuple[Any, Any] | None = None
        self._refused: frozenset[str] = frozenset()

    @property
    def name(self) -> str:
        return self.endpoint.name

    @abstractmethod
    def body(self, request: Request, refused: Set[str]) -> Json:
        """All of the request but its history, without the features that the server has `refused`."""

    @abstractmethod
    def items(self, message: Message, native: list[Json] | None) -> list[Json]:
        """One message on the wire. `native` is given where the provider's own form is still valid."""

    @abstractmethod
    def read(self, events: Iterator[Json], draft: Draft) -> Iterator[TextDelta]:
        """Fills the draft from a stream."""

    @abstractmethod
    def client(self, sdk: Any, **options: Any) -> Any: ...

    def dispensable(self, request: Request, complaint: str) -> list[str]:
        """Features that a rejected request could go without, the likeliest cause first."""
        features = ["schema"] if request.schema else []
        if any(message.native for message in request.messages):
            blamed = any(word in complaint for word in ("thinking", "reasoning", "signature", "encrypted"))
            features.insert(0 if blamed else len(features), "native")
        return features

    def complete(self, request: Request, progress: Progress = ignore) -> Reply:
        spent, refused, failures = Usage(), self._refused, 0
        while True:
            draft = Draft()
            try:
                message = self._attempt(request, refused, draft, progress)
            except ModelError as error:
                error.usage = spent = spent + draft.usage
                if isinstance(error, RejectedError):
                    untried = [name for name in self.dispensable(request, error.message) if name not in refused]
                    if not untried:
                        raise
                    refused |= {untried[0]}
                else:
                    failures += 1
                    self._wait_or_raise(error, failures, progress)
                continue
            self._refused |= refused
            assert draft.stop
            stop = "tools" if message.calls else "end" if draft.stop == "tools" else draft.stop
            return Reply(message, stop, spent + draft.usage, draft.usage.input_tokens + draft.usage.output_tokens)

    def _wait_or_raise(self, error: ModelError, failures: int, progress: Progress) -> None:
        if not isinstance(error, TransientError) or failures > self.endpoint.retries:
            raise error
        seconds = error.retry_after
        if seconds is None:
            seconds = min(0.25 * 4 ** min(failures - 1, 3), 15.0) * random.uniform(0.75, 1.0)
        if seconds > LONGEST_WAIT:
            error.hint = f"The server asks for a wait of {seconds:,.0f} seconds. Try again then."
            raise error
        progress(Retrying(error.message, seconds))
        time.sleep(seconds)

    def _attempt(self, request: Request, refused: Set[str], draft: Draft, progress: Progress) -> Message:
        content, prefix = self._encode(request, refused)
        with closing(self._stream(content, draft)) as deltas:
            for delta in deltas:
                progress(delta)
        if draft.stop is None:
            raise TransientError(
                f"The reply of {self.name} ended early.", f"Try again, and check the server at {self.endpoint.address}."
            )
        if draft.stop == "end" and draft.usage.output_tokens == request.max_output_tokens:
            draft.stop = "length"  # llama.cpp calls a truncated response complete.
        if not draft.usage.input_tokens:
            # Limits must hold on a server that reports nothing, so estimate.
            written = len(draft.text) + sum(len(arguments) for _, _, arguments in draft.calls)
            draft.usage = Usage(len(content) // 4, draft.usage.output_tokens or written // 4, requests=1)
        whole = draft.stop in ("tools", "end")
        calls = wire.read_calls(draft.calls, whole=whole) if whole or draft.stop == "length" else ()
        as_sent = [(call.id, call.name) for call in calls if not call.problem] == [raw[:2] for raw in draft.calls]
        echoable = draft.native and as_sent and (calls or draft.text.strip() or draft.stop == "pause")
        return Message("assistant", draft.text, calls, native=Native(prefix, draft.native) if echoable else None)

    def _encode(self, request: Request, refused: Set[str]) -> tuple[bytes, str]:
        body = self.body(request, refused)
        opening = [wire.encode(item) for item in body.pop(self.history_key, ())]
        tools = [(tool.name, tool.description, tool.parameters) for tool in request.tools]
        bound_to = [self.name, self.endpoint.url, list(request.system), tools, "native" in refused]
        items = (lambda message, _: self.items(message, None)) if "native" in refused else self.items
        pieces, prefix = wire.encode_history(request.messages, wire.digest(wire.encode(bound_to)), items)
        head = b'%s,"%s":[' % (wire.encode(body)[:-1], self.history_key.encode())
        # A long history is most of a turn's cost here, so it is copied only once.
        pieces = opening + pieces or [b""]
        pieces[0] = head + pieces[0]
        pieces[-1] += b"]}"
        return b",".join(pieces), prefix

    def _stream(self, content: bytes, draft: Draft) -> Generator[TextDelta]:
        """A generator, so that a fault in the caller's listener is never taken for one of the server's."""
        sdk, client = self._connect()
        try:
            stream = client.post(self.path, cast_to=object, content=content, stream=True, stream_cls=sdk.Stream[object])
            with stream:
                deadline = threading.Timer(self.endpoint.timeout * TIMEOUTS_PER_REPLY, stream.close)
                deadline.daemon = True
                deadline.start()
                try:
                    yield from self.read(iter(stream), draft)
                finally:
                    deadline.cancel()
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

    def _connect(self) -> tuple[Any, Any]:
        with _IMPORTING:
            if self._connection is None:
                sdk = import_module(self.sdk_name)
                endpoint = self.endpoint
                client = self.client(
                    sdk,
                    # With no key given, an SDK would look for one in other variables and on disk.
                    api_key=endpoint.key or "none",
                    base_url=endpoint.url,
                    max_retries=0,
                    timeout=sdk.Timeout(endpoint.timeout, connect=min(10.0, endpoint.timeout)),
                )
                self._connection = sdk, client
            return self._connection

    def overflow(self) -> ContextOverflowError:
        return ContextOverflowError(f"The context of {self.name} filled up.", "Choose a model with a larger context.")


def system_parts(request: Request) -> list[str]:
    return [part for part in request.system if part.strip()]


def result_text(text: str, is_error: bool) -> str:
    """For the APIs that have no error flag on a result."""
    return f"Error: {text}" if is_error else text or "(no output)"
