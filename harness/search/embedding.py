"""The built-in model, all-MiniLM-L6-v2, for search and the embedded judge. Both also work without it.

Every weight and threshold that takes an `Embedder`'s vectors was fitted to this model. For another, see `encoder`.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from harness.base.embedding_choice import BUILT_IN_MODEL, Source, chosen

if TYPE_CHECKING:
    from concurrent.futures import Executor

    import numpy as np
    from numpy.typing import NDArray

    Vectors = NDArray[np.float32]

MODEL = BUILT_IN_MODEL
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
DIMENSIONS = 384
_FILES = ("tokenizer.json", "onnx/model_quantized.onnx")
_PACKAGES = ("numpy", "onnxruntime", "tokenizers", "huggingface_hub")
_MAX_TOKENS = 256
_MAX_CHARACTERS = 4000
_CACHED_TEXTS = 2048
_CACHED_PIECES = 12_000  # 18 MB
PROBE_SECONDS = 3
_MATRIX_THREADS = "OPENBLAS_NUM_THREADS"
_NOT_DOWNLOADED = f"the model {MODEL} has not been downloaded yet"


class Embedder:
    """Turns texts into unit vectors, so that a dot product is a cosine."""

    def __init__(self, tokenizer_file: str, model_file: str) -> None:
        tokenizer = _loading_tokenizer(tokenizer_file)
        self._session = open_session(model_file)
        self._token_ids = tokenizer()
        self._vector = lru_cache(maxsize=_CACHED_TEXTS)(self._compute_vector)
        # By word pieces, least recently used first. One text is a query, then a claim to judge, then an entry.
        self._readings: dict[tuple[int, ...], _Reading] = {}
        self._pieces = 0
        self._lock = threading.Lock()
        self._pool: Executor | None = None

    def embed(self, texts: Sequence[str]) -> Vectors:
        """One row a text. Texts run singly, because an int8 model scales its activations by the whole batch."""
        import numpy as np

        rows = [self._vector(text[:_MAX_CHARACTERS]) for text in texts]
        return np.array(rows, dtype=np.float32).reshape(len(rows), DIMENSIONS)

    def embed_new(self, texts: Sequence[str]) -> Vectors:
        """The same on several cores, for many texts that it has not seen."""
        import numpy as np

        texts = [text[:_MAX_CHARACTERS] for text in texts]
        work = [(text, self._workers().submit(self._vector, text)) for text in texts]
        # The workers may have a queue of expected texts, so this thread works towards them from the other end.
        rows = [self._vector(text) if job.cancel() else job.result() for text, job in reversed(work)]
        return np.array(rows[::-1], dtype=np.float32).reshape(len(rows), DIMENSIONS)

    def expect(self, texts: Iterable[str], *, pieces: bool = True) -> None:
        """Starts on texts that will soon be asked for, as many as can be kept. The model needs no interpreter lock.

        Without `pieces` only `embed` will ask, and next to nothing has to be kept.
        """
        room = _CACHED_PIECES // 3
        for text in texts:
            reading = self._reading(text, pieces)
            if reading.states is None:
                self._workers().submit(reading.get)
                if (room := room - reading.size) < 0:
                    return

    def token_vectors(self, text: str) -> Vectors:
        """One row a word piece, in context and not normalised, between the opening and closing markers."""
        return self._reading(text, pieces=True).get()

    def _reading(self, text: str, pieces: bool | None) -> _Reading:
        """With None, any that is there will do, and a new one keeps its pieces."""
        ids = tuple(self._token_ids(text[:_MAX_CHARACTERS].encode(errors="replace").decode()))
        if len(ids) > _MAX_TOKENS:
            ids = (*ids[: _MAX_TOKENS - 1], ids[-1])
        with self._lock:
            reading = self._readings.pop(ids, None)
            self._pieces -= reading.size if reading else 0
            if not reading or (pieces and not reading.keeps_pieces):
                reading = _Reading(self._session, ids, keeps_pieces=pieces is not False)
            self._readings[ids] = reading
            self._pieces += reading.size
            while self._pieces > _CACHED_PIECES:
                self._pieces -= self._readings.pop(next(iter(self._readings))).size
        return reading

    def _workers(self) -> Executor:
        from concurrent.futures import ThreadPoolExecutor

        with self._lock:
            # One core is the caller's.
            self._pool = self._pool or ThreadPoolExecutor(min(3, max(1, (os.cpu_count() or 1) - 1)))
            return self._pool

    def _compute_vector(self, text: str) -> Vectors:
        mean = self._reading(text, pieces=None).get().mean(axis=0)
        unit: Vectors = mean / max(float(mean @ mean) ** 0.5, 1e-9)
        return unit


class _Reading:
    """One run of the model, made by whichever thread asks first. Its pieces, or one row with their mean."""

    def __init__(self, session: Any, ids: tuple[int, ...], *, keeps_pieces: bool) -> None:
        import numpy as np

        self.keeps_pieces = keeps_pieces
        self.size = len(ids) if keeps_pieces else 2
        self.states: Vectors | None = None
        self._session = session
        self._lock = threading.Lock()
        row = np.array([ids], dtype=np.int64)
        self._inputs = {"input_ids": row, "attention_mask": np.ones_like(row), "token_type_ids": np.zeros_like(row)}

    def get(self) -> Vectors:
        with self._lock:
            if self.states is None:
                states = self._session.run(None, self._inputs)[0][0]
                self.states = states if self.keeps_pieces else states.mean(axis=0, keepdims=True)
                self.states.flags.writeable = False
            return self.states


class _Loader:
    """Remembers the embedder, or why there is none, so that a process tries the network at most once."""

    def __init__(self) -> None:
        self.embedder: Embedder | None = None
        self.failure = ""
        self._lock = threading.Lock()

    def load(self, download: bool) -> Embedder | None:
        with self._lock:
            if self.embedder is None and not self.failure:
                self._try(download)
            return self.embedder

    def _try(self, download: bool) -> None:
        if not has_extra():
            self.failure = no_extra()
            return
        switch_telemetry_off()
        # These libraries share no base error, and vectors are optional: any failure means words alone.
        try:
            files = _cached_files() or (_download_files() if download else None)
        except Exception as error:
            self.failure = f"the model {MODEL} could not be downloaded ({first_line(error)})"
            return
        try:
            self.embedder = Embedder(*files) if files else None
        except Exception as error:
            self.failure = f"the model {MODEL} in the Hugging Face cache could not be loaded ({first_line(error)})"


_loader = _Loader()


def load_embedder(download: bool = True) -> Embedder | None:
    """The built-in model, whatever is chosen for search; or None. Only a first download uses the network."""
    return None if _switched_off() else _loader.load(download)


def preload() -> None:
    """For a command that is about to search. The model is read on another core while the caller goes on importing."""
    if chosen().source is Source.BUILT_IN and os.path.isdir(hub_folder(MODEL)):
        threading.Thread(target=load_embedder, args=(False,)).start()
        # Imports take turns at the interpreter's lock, so the caller's own would only delay this one.
        with suppress(Exception):
            _runtime()


def unavailable_reason() -> str:
    """Why searches have no model, as a clause for a notice. Empty once one is loaded."""
    if (choice := chosen()).is_custom:
        from harness.search.chosen import model_for

        return model_for(choice).failure
    return built_in_failure()


def built_in_failure() -> str:
    """Why `load_embedder` gave None, as a clause for a notice. Empty once an embedder is loaded."""
    if _switched_off():
        return "the `embeddings` setting (SOUL_EMBEDDINGS) is off"
    if _loader.embedder is not None:
        return ""
    return _loader.failure or (_NOT_DOWNLOADED if has_extra() else no_extra())


def _switched_off() -> bool:
    return chosen().source is Source.OFF


def can_search(download: bool = True) -> bool:
    """Whether there is a model to search with. A server is not asked."""
    if (choice := chosen()).is_custom:
        from harness.search.chosen import model_for

        return bool(model_for(choice).encoder(download))
    return bool(load_embedder(download))


def has_extra() -> bool:
    return all(map(find_spec, _PACKAGES))


def no_extra() -> str:
    from harness.base.installing import LOCAL_EXTRA, install_command

    return f"the `local` extra is not installed ({install_command(*LOCAL_EXTRA)})"


def hub_folder(model: str) -> str:
    """Where huggingface_hub keeps a model. Importing the library to ask would cost more than a search."""
    home = os.environ.get("HF_HOME") or f"{os.environ.get('XDG_CACHE_HOME') or '~/.cache'}/huggingface"
    cache = os.environ.get("HF_HUB_CACHE") or os.environ.get("HUGGINGFACE_HUB_CACHE") or f"{home}/hub"
    return f"{os.path.expandvars(os.path.expanduser(cache))}/models--{model.replace('/', '--')}"


def switch_telemetry_off() -> None:
    """Each library reads its variable as it is imported."""
    os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")


def _cached_files() -> list[str] | None:
    if all(map(os.path.isfile, usual := [f"{hub_folder(MODEL)}/snapshots/{REVISION}/{name}" for name in _FILES])):
        return usual
    from huggingface_hub import try_to_load_from_cache

    cached = (try_to_load_from_cache(MODEL, name, revision=REVISION) for name in _FILES)
    found = [path for path in cached if isinstance(path, str)]
    return found if len(found) == len(_FILES) else None


def _download_files() -> list[str]:
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

    # A download retries for about a minute when offline; this single request fails at once.
    get_hf_file_metadata(hf_hub_url(MODEL, _FILES[0], revision=REVISION), timeout=PROBE_SECONDS)
    return [str(hf_hub_download(MODEL, name, revision=REVISION)) for name in _FILES]


def _runtime() -> Any:
    switch_telemetry_off()
    # Or numpy's matrix library starts threads of its own, which wait and spin on the cores that the model needs.
    is_users = _MATRIX_THREADS in os.environ
    os.environ.setdefault(_MATRIX_THREADS, "1")
    try:
        import onnxruntime
    finally:
        if not is_users:  # The commands that an agent runs must not inherit it.
            os.environ.pop(_MATRIX_THREADS, None)
    # For a program of which we are a part, and which imported it before us.
    onnxruntime.disable_telemetry_events()
    return onnxruntime


def open_session(model_file: str) -> Any:
    onnxruntime = _runtime()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    # One short text gains little from more threads; many texts are spread over the cores instead.
    options.intra_op_num_threads = 1
    # It would keep a plan for each length of text, and run no faster.
    options.enable_mem_pattern = False
    return onnxruntime.InferenceSession(model_file, options, providers=["CPUExecutionProvider"])


def _loading_tokenizer(path: str) -> Callable[[], Callable[[str], list[int]]]:
    """Starts on another core. What it returns waits for the tokenizer, or meets the same fault and raises it."""
    loaded = []

    def load() -> None:
        with suppress(Exception):
            loaded.append(load_tokenizer(path))

    def result() -> Callable[[str], list[int]]:
        thread.join()
        return loaded[0] if loaded else load_tokenizer(path)

    thread = threading.Thread(target=load)
    thread.start()
    return result


def load_tokenizer(path: str) -> Callable[[str], list[int]]:
    import tokenizers

    tokenizer: Any = tokenizers.Tokenizer.from_file(path)
    if hasattr(tokenizer, "compile"):  # tokenizers 1.0
        compiled = tokenizer.compile()
        return lambda text: list(compiled.encode(text, padding=None, truncation=None).ids)
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return lambda text: list(tokenizer.encode(text).ids)


def first_line(error: Exception) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[0][:160]
