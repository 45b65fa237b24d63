"""Vectors from a server that speaks OpenAI's embeddings API.

Not through OpenAI's SDK, which would add that account's key, organisation and headers from the environment.
"""

import json
import os
import re
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from typing import TYPE_CHECKING

import httpx2

from harness.base.embedding_choice import KEY_VARIABLE
from harness.base.files import MIB
from harness.base.secrets import redact
from harness.base.text import one_line
from harness.search.chosen import ModelError
from harness.search.encoder import PROBE, Encoder, checked_units, is_same_model

if TYPE_CHECKING:
    from harness.search.embedding import Vectors

# Someone waits on a query. For the first a server may load its model, and Ollama gives that up if the asker leaves.
FIRST_SECONDS, _QUERY_SECONDS, _PASSAGE_SECONDS = 20.0, 5.0, 60.0
# Some servers refuse a text of over 512 tokens. A longer query is also sent sentence by sentence.
_MOST_BYTES = 1000
_TEXTS_AT_ONCE = 31
_LONGEST_REPLY = 16 * MIB
_LOOPBACK = re.compile(r"https?://(localhost|127\.[\d.]+|\[::1\])([:/]|$)", re.IGNORECASE)


class Endpoint(Encoder):
    def __init__(self, name: str) -> None:
        self._model, base = re.split("@(?=https?://)", name, maxsplit=1)
        self._url = f"{base}/embeddings"
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise ModelError(f"cannot be asked, since ${KEY_VARIABLE} holds characters that no key has")
        self._client: httpx2.Client | None = None
        self._fingerprint: Vectors | None = None

    def queries(self, texts: Sequence[str]) -> "Vectors":
        return self._vectors(texts, FIRST_SECONDS if self._fingerprint is None else _QUERY_SECONDS)

    def passages(self, texts: Sequence[str]) -> "Vectors":
        starts = range(0, len(texts), _TEXTS_AT_ONCE)
        batches = (self._vectors(texts[start : start + _TEXTS_AT_ONCE], _PASSAGE_SECONDS) for start in starts)
        return checked_units([row for batch in batches for row in batch])

    def fingerprint(self) -> "Vectors":
        if self._fingerprint is None:
            self.queries([])
        assert self._fingerprint is not None
        return self._fingerprint

    def _vectors(self, texts: Sequence[str], seconds: float) -> "Vectors":
        """Every request carries the probe, since a server may be given another model at any time."""
        # Cut only after cleaning, or half a secret would go unrecognised.
        sent = [PROBE, *(redact(text).encode(errors="replace")[:_MOST_BYTES].decode(errors="ignore") for text in texts)]
        reply = self._in_time([text.strip() or "." for text in sent], seconds)
        try:
            items = sorted(json.loads(reply)["data"], key=lambda item: item.get("index", 0))
            rows = [item["embedding"] for item in items]
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
            raise ModelError("answered with no vectors (the URL usually ends in /v1)") from None
        if len(rows) != len(sent):
            raise ModelError(f"did not give one vector for each text ({len(rows)} for {len(sent)})")
        vectors = checked_units(rows)
        if self._fingerprint is None:
            self._fingerprint = vectors[0]
        elif not is_same_model(self._fingerprint, vectors[0]):
            raise ModelError("gave the same text another vector than before")
        return vectors[1:]

    def _in_time(self, texts: list[str], seconds: float) -> bytes:
        """The client's own timeouts leave out looking up the host, and start again with each byte."""
        reply: Future[bytes] = Future()

        def ask() -> None:
            try:
                reply.set_result(self._post(texts))
            except Exception as error:
                reply.set_exception(error)

        threading.Thread(target=ask, daemon=True).start()
        try:
            return reply.result(seconds)
        except TimeoutError:
            raise ModelError(f"did not answer within {seconds:g} seconds") from None
        except ModelError:
            raise
        except Exception as error:
            raise ModelError(f"could not be reached ({self._quoted(str(error) or type(error).__name__)})") from None

    def _post(self, texts: list[str]) -> bytes:
        # It follows no redirect, and what is meant for this machine goes through no proxy.
        is_remote = not _LOOPBACK.match(self._url)
        self._client = self._client or httpx2.Client(timeout=_PASSAGE_SECONDS + 1, trust_env=is_remote)
        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        request, body = {"model": self._model, "input": texts}, bytearray()
        with self._client.stream("POST", self._url, json=request, headers=headers) as response:
            for chunk in response.iter_bytes():
                body += chunk
                if len(body) > _LONGEST_REPLY:
                    raise ModelError("answered with far more than was asked for")
        if not response.is_success:
            advice = f"; its key goes in ${KEY_VARIABLE}" if response.status_code in (401, 403) else ""
            said = self._quoted(body[:4000].decode(errors="replace")) or response.reason_phrase
            raise ModelError(f"answered with HTTP {response.status_code} ({said}){advice}")
        return bytes(body)

    def _quoted(self, text: str) -> str:
        return one_line(redact(text.replace(self._key, "[REDACTED]") if self._key else text), 200)
