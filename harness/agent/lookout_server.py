"""A long-lived command answers others' searches by meaning. One for each soul does, and the next takes over from it."""

import json
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from harness.agent.system_prompt import build_prompt
from harness.base import notices
from harness.base.embedding_choice import chosen
from harness.base.locks import BusyError, locked
from harness.base.project import Project
from harness.base.workspace import Workspace
from harness.search import with_memory
from harness.search.embedding import can_search, unavailable_reason
from harness.search.index import SMALL_BACKLOG, Index, embed_in_background
from harness.search.lookout import LONGEST_QUESTION, Asked, address_of, ambience, connect, socket_path
from harness.search.unasked import CONSIDERED, bearing_on
from harness.soul.soul import Soul

# Loading the model must not hold up the command's own start.
_PAUSE_SECONDS = 0.5


@contextmanager
def keeping_lookout(workspace: Workspace, *soul_names: str) -> Iterator[None]:
    stopping = threading.Event()
    threads = [
        threading.Thread(target=_take_turns, args=(workspace, name, stopping), daemon=True) for name in soul_names
    ]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stopping.set()
        for name, thread in zip(soul_names, threads, strict=True):
            if line := connect(workspace, name):  # This wakes it.
                line.close()
            thread.join(timeout=5)  # A thread that is still inside the model's library at exit would abort the process.


def _take_turns(workspace: Workspace, soul_name: str, stopping: threading.Event) -> None:
    # Without it others search by themselves, so no failure here may trouble the command.
    notices.divert([])
    with suppress(Exception):
        while not stopping.wait(_PAUSE_SECONDS) and chosen().name:
            path = socket_path(workspace, soul_name)
            with suppress(BusyError), locked(path.with_suffix(".lock"), "The search socket", wait=0):
                path.unlink(missing_ok=True)
                if not can_search(download=False):
                    break
                _serve(Soul(workspace, soul_name), path, stopping)
    notices.divert(None)


def _serve(soul: Soul, path: Path, stopping: threading.Event) -> None:
    """Until it is stopped, or the user's settings change."""
    with Index(soul, linked=True) as index, socket.socket(socket.AF_UNIX) as listener:
        _warm_up(index)
        path.parent.chmod(0o700)
        with address_of(path) as address:
            listener.bind(address)
        listener.listen()
        listener.settimeout(_PAUSE_SECONDS)
        may_be_behind, was_partial = False, index.is_partial()
        try:
            while not stopping.is_set() and socket_path(soul.workspace, soul.name) == path:
                try:
                    line = listener.accept()[0]
                except TimeoutError:
                    # Only now that nobody is waiting.
                    if (not index.is_partial()) if was_partial else (may_be_behind and index.is_outdated()):
                        index.close()
                        _warm_up(index)
                        was_partial = index.is_partial()
                    may_be_behind = False
                else:
                    with suppress(Exception):  # The asker then meets the fault itself, and reports it.
                        may_be_behind |= _answer(index, line) is Asked.HOOK
        finally:
            path.unlink(missing_ok=True)


def _warm_up(index: Index) -> None:
    embed_in_background(index.soul)
    index.search("load the vectors", None)


def _answer(index: Index, line: socket.socket) -> Asked:
    soul, warnings = index.soul, list[str]()
    notices.divert(warnings)
    line.settimeout(1)
    with line, line.makefile("rb") as reading:
        line.sendall(b"\n")
        outlook, name, text, where, details = json.loads(reading.readline(LONGEST_QUESTION))
        asked, project = Asked(name), Project.from_dict(where)
        if asked is Asked.HOOK:  # It cannot wait for a look at the files, and checks those that it is given.
            answer: object = [hit._asdict() for hit in bearing_on(index.closest(text, project, CONSIDERED))]
            warnings.clear()
        else:
            answer = _afresh(Soul(soul.workspace, soul.name), asked, text, project, details)
        if outlook == socket_path(soul.workspace, soul.name).name and not unavailable_reason():
            line.sendall(json.dumps([answer, [] if answer is None else warnings], default=str).encode() + b"\n")
    return asked


def _afresh(soul: Soul, asked: Asked, text: str, project: Project | None, details: dict[str, Any]) -> object:
    """By the very calls that the asker would have made. None where it would have had more to do or to say."""
    with Index(soul, linked=True) as index:
        if index.is_partial() or index.backlog() > SMALL_BACKLOG:
            return None
        if asked is Asked.SEARCH:
            return [hit._asdict() for hit in index.search(text, project, details["k"])]
    if asked is Asked.RECALL:
        return [hit._asdict() for hit in with_memory.recall(soul, text, project, details["k"])]
    if details["ambience"] != ambience():
        return None
    settings = soul.settings({"recall_budget": details["budget"]})
    built = build_prompt(soul, project and project.with_root(), text, settings, folder=details["folder"])
    return [built.as_dict(), sorted(built.whole)]
