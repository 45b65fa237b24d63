"""A loopback embeddings server, and ONNX models small enough to write by hand."""

import json
import re
import threading
import zlib
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

from harness.search.yardstick import PAIRS

_TRANSLATED = {"пятницу": "friday", "выкатить": "deploy", "freitag": "friday", "ausrollen": "deploy"}
_TOPICS = {text: f"topic{number}" for number, pair in enumerate(PAIRS.items()) for text in pair}


class Embeddings:
    """A bag of words that knows a little Russian and German. As with e5, all its cosines are high."""

    def __init__(self):
        self.dimensions, self.seed, self.requests = 256, 0, []
        # Given the rows, it may answer otherwise: with other rows, or with a status and a body.
        self.spoil = lambda rows: rows

    def vector(self, text):
        words = [_TRANSLATED.get(word, word) for word in re.findall(r"\w+", text.lower())]
        words += [_TOPICS[text]] * 2 if text in _TOPICS else []
        seeds = ([self.seed, zlib.crc32(word.encode())] for word in words or [""])
        row = sum(np.random.default_rng(seed).normal(size=self.dimensions) for seed in seeds)
        return (row / np.linalg.norm(row) + 2 / self.dimensions**0.5).tolist()

    def texts(self):
        return [text for _, request in self.requests for text in request["input"]]


@contextmanager
def embeddings_server():
    model = Embeddings()

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *arguments):
            pass

        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            model.requests.append((self.headers, request))
            answer = model.spoil([model.vector(text) for text in request["input"]])
            if isinstance(answer, list):
                items = [{"index": number, "embedding": row} for number, row in enumerate(answer)]
                answer = 200, json.dumps({"data": items[::-1]})
            with suppress(ConnectionError):
                self.send_response(answer[0])
                self.send_header("Location", "/elsewhere")
                self.end_headers()
                self.wfile.write(answer[1].encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        model.choice = f"toy@http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield model
        finally:
            server.shutdown()


def write_model(folder, words, files=()):
    """Each of the words gets an axis of its own. `files` are further JSON files, by name."""
    table = np.eye(len(words), dtype=np.float32)
    weights = _message((1, len(words)), (1, len(words)), (2, 1), (8, "table"), (9, table.tobytes()))
    lookup = _message((1, "table"), (1, "input_ids"), (2, "states"), (4, "Gather"))
    ports = [*((11, _port(name, 7)) for name in ("input_ids", "attention_mask")), (12, _port("states", 1))]
    graph = _message((1, lookup), (2, "toy"), (5, weights), *ports)
    (folder / "1_Pooling").mkdir(parents=True)
    (folder / "model.onnx").write_bytes(_message((1, 8), (7, graph), (8, _message((2, 13)))))
    vocabulary = {word: number for number, word in enumerate(words)}
    pieces = {"unk_token": words[0], "continuing_subword_prefix": "##", "max_input_chars_per_word": 100}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": [words[1], 1], "sep": [words[2], 2]},
        "model": {"type": "WordPiece", "vocab": vocabulary, **pieces},
    }
    for name, content in {"tokenizer.json": tokenizer, **dict(files)}.items():
        (folder / name).write_text(json.dumps(content))
    return folder


def _port(name, element_type):
    return _message((1, name), (2, _message((1, _message((1, element_type))))))


def _message(*fields):
    """In protobuf's wire format, since the `onnx` package is not ours to depend on."""
    packed = b""
    for number, value in fields:
        data = value.encode() if isinstance(value, str) else value
        if isinstance(data, int):
            packed += _varint(number << 3) + _varint(data)
        else:
            packed += _varint(number << 3 | 2) + _varint(len(data)) + data
    return packed


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)
