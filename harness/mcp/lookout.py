"""The server answers the hooks' searches by meaning. Of a soul's servers one does, and the next takes over from it."""

import json
import os
import socket
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from harness.base.errors import SoulError
from harness.base.locks import BusyError, locked
from harness.base.project import Project
from harness.search.embedding import load_embedder
from harness.search.index import Index, embed_in_background
from harness.search.lookout import LONGEST_LINE, socket_path
from harness.search.unasked import CONSIDERED, bearing_on
from harness.soul.soul import Soul

# Loading the model must not hold up the host's first request for the tools.
_PAUSE_SECONDS = 0.5


@contextmanager
def keeping_lookout(soul: Soul) -> Iterator[None]:
    stopping = threading.Event()
    thread = threading.Thread(target=_take_turn, args=(soul, stopping), daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join(timeout=5)  # A thread that is still inside the model's library at exit would abort the process.


def _take_turn(soul: Soul, stopping: threading.Event) -> None:
    path = socket_path(soul.workspace, soul.name)
    # Without it the hooks go by words, so no failure here may trouble the tools.
    with suppress(SoulError, OSError):
        while not stopping.wait(_PAUSE_SECONDS):
            with suppress(BusyError), locked(path.with_suffix(".lock"), "The hooks' socket", wait=0):
                path.unlink(missing_ok=True)
                if load_embedder(download=False):
                    _serve(soul, path, stopping)
                return


def _serve(soul: Soul, path: Path, stopping: threading.Event) -> None:
    with Index(soul, linked=True) as index, socket.socket(socket.AF_UNIX) as listener:
        _warm_up(index)
        path.parent.chmod(0o700)
        # A socket's address has room for only about 100 bytes, and a thread may not change the folder.
        with tempfile.TemporaryDirectory() as short:
            os.symlink(path.parent, f"{short}/s")
            listener.bind(f"{short}/s/{path.name}")
        listener.listen()
        listener.settimeout(_PAUSE_SECONDS)
        was_asked = False
        try:
            while not stopping.is_set():
                try:
                    line = listener.accept()[0]
                except TimeoutError:
                    if was_asked and index.is_outdated():  # Only now that no hook is waiting.
                        index.close()
                        _warm_up(index)
                    was_asked = False
                else:
                    with suppress(OSError, ValueError, KeyError, TypeError):
                        _answer(index, line)
                    was_asked = True
        finally:
            path.unlink(missing_ok=True)


def _warm_up(index: Index) -> None:
    embed_in_background(index.soul)
    index.search("load the vectors", None)


def _answer(index: Index, line: socket.socket) -> None:
    line.settimeout(1)
    with line, line.makefile("rb") as reading:
        question = json.loads(reading.readline(LONGEST_LINE))
        prompt = str(question["prompt"])
        hits = index.closest(prompt, Project.from_dict(question["project"]), CONSIDERED)
        line.sendall(json.dumps([hit.path for hit in bearing_on(hits)]).encode() + b"\n")
