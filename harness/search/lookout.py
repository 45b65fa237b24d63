"""Asking a living process for a search by meaning, since loading the model takes far longer than the search.

The server greets, and one line of JSON goes each way, over a unix socket in a folder that only its owner can enter.
Whoever gets no answer in time does the search itself.
"""

import json
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING

from harness.base.project import Project, this_machine
from harness.base.workspace import Workspace

if TYPE_CHECKING:
    import socket

    from harness.search.reader import Hit

LONGEST_QUESTION = 1 << 18

# A process that is stopped, or busy with another's question, does not greet.
_GREETING_SECONDS = 0.25
_ROOMY_ADDRESS = 100
# Taken once, so that a process which outlives an upgrade does not pass for a new one.
_CODE = sorted((item.name, item.stat().st_mtime_ns) for item in os.scandir(Path(__file__).parent) if item.is_file())


class Asked(StrEnum):
    RECALL = "recall"
    PROMPT = "prompt"
    HOOK = "hook"


def socket_path(workspace: Workspace, soul_name: str) -> Path:
    """Named for all that an answer depends on besides the files, so a process that differs is never asked."""
    from harness.base.embedding_choice import chosen

    outlook = repr((_CODE, chosen().name, this_machine(), str(workspace.root)))
    return _folder(workspace, soul_name) / f"{zlib.crc32(outlook.encode()):08x}"


def _folder(workspace: Workspace, soul_name: str) -> Path:
    return workspace.cache_dir / "sockets" / soul_name


@contextmanager
def address_of(path: Path) -> Iterator[str]:
    """A socket's address has room for only about 100 bytes, and a thread may not change the folder."""
    if len(os.fsencode(path)) < _ROOMY_ADDRESS:
        yield str(path)
        return
    import tempfile

    with tempfile.TemporaryDirectory() as short:
        os.symlink(path.parent, f"{short}/s")
        yield f"{short}/s/{path.name}"


def connect(workspace: Workspace, soul_name: str) -> "socket.socket | None":
    if not (os.path.isdir(_folder(workspace, soul_name)) and os.path.exists(path := socket_path(workspace, soul_name))):
        return None
    import socket

    line = socket.socket(socket.AF_UNIX)
    line.settimeout(_GREETING_SECONDS)
    with suppress(OSError), address_of(path) as address:
        line.connect(address)
        return line
    line.close()
    return None


def is_answering(workspace: Workspace, soul_name: str) -> bool:
    if line := connect(workspace, soul_name):
        with line, suppress(OSError):
            return bool(line.recv(1))
    return False


class Question:
    """Sent at once, so that the server searches while the asker loads the rest of what it needs."""

    def __init__(
        self, workspace: Workspace, soul_name: str, asked: Asked, text: str, project: Project | None, k: int = 0
    ) -> None:
        self._line = connect(workspace, soul_name)
        self._patience = 0.25 if asked is Asked.HOOK else 2
        if self._line:
            question = [socket_path(workspace, soul_name).name, asked, text, project and project.as_dict(), k]
            try:
                self._line.sendall(f"{json.dumps(question)}\n".encode())
            except OSError:
                self.close()

    def answer(self) -> "list[Hit] | None":
        """None where none comes in time."""
        from harness.search.reader import Hit

        try:
            if not (self._line and self._line.recv(1)):
                return None
            self._line.settimeout(self._patience)
            with self._line.makefile("rb") as reply:
                hits = [Hit(**fields) for fields in json.loads(reply.readline())]
            return [hit._replace(matched=tuple(hit.matched)) for hit in hits]
        except (OSError, ValueError, TypeError):
            return None
        finally:
            self.close()

    def close(self) -> None:
        if self._line:
            self._line.close()
        self._line = None
