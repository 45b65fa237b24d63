"""Loading the model that the user chose, and remembering why it failed."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING

from harness.base import notices
from harness.base.embedding_choice import Choice, Source
from harness.base.installing import install_command
from harness.base.text import one_line, printable
from harness.search import embedding

if TYPE_CHECKING:
    from harness.search.encoder import Encoder

# For so long after a failure the model is left alone, so that a dead server holds up only one search.
_REST_SECONDS = 60


class ModelError(Exception):
    """Its text follows the model's name in a sentence."""


class Chosen:
    def __init__(self, choice: Choice) -> None:
        self.choice = choice
        # A clause for a notice; empty while all is well.
        self.failure = ""
        self._encoder: Encoder | None = None
        self._retry_at = 0.0
        self._lock = threading.Lock()

    def encoder(self, download: bool = True) -> "Encoder | None":
        """A server is not asked anything yet."""
        with self._lock:
            if self._encoder is None and time.monotonic() >= self._retry_at:
                try:
                    self._encoder, self.failure = _load(self.choice, download), ""
                except ModelError as error:
                    self._fail(error, rest=download)
            return self._encoder

    @contextmanager
    def trying(self, *, quietly: bool = False) -> Iterator[None]:
        """A failure of the model ends the block, and is named."""
        try:
            yield
        except ModelError as error:
            self._fail(error, rest=True)
        if self.failure and not quietly:
            notices.warn(f"Search goes by words alone, because {self.failure}.")

    def check(self) -> bool:
        """Whether it works now. Nothing is downloaded."""
        with self.trying(quietly=True):
            if encoder := self.encoder(download=False):
                from harness.search.yardstick import Yardstick

                encoder.fingerprint()
                Yardstick.of(encoder)
        return not self.failure

    def _fail(self, error: ModelError, *, rest: bool) -> None:
        self._encoder, self._retry_at = None, time.monotonic() + _REST_SECONDS * rest
        self.failure = printable(one_line(f"the embedding model {self.choice.name} {error}", 900))


_loaded: dict[Choice, Chosen] = {}


def model_for(choice: Choice) -> Chosen:
    return _loaded.setdefault(choice, Chosen(choice))


def _load(choice: Choice, download: bool) -> "Encoder":
    if choice.source is Source.ENDPOINT:
        if not find_spec("numpy"):
            raise ModelError(f"needs numpy ({install_command('numpy')})")
        from harness.search.endpoint import Endpoint

        return Endpoint(choice.name)
    if not embedding.has_extra():
        raise ModelError(f"cannot run: {embedding.no_extra()}")
    embedding.switch_telemetry_off()
    from harness.search.model_files import folder_of
    from harness.search.onnx_model import OnnxModel

    return OnnxModel(folder_of(choice, download))
