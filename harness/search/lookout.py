"""Asking a living process for a search by meaning, or a whole prompt, since loading the model takes far longer.

The server greets, and one line of JSON goes each way, over a unix socket in a folder that only its owner can enter.
Whoever gets no answer in time does the search itself.
"""

import json
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import StrEnum
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.base import notices
from harness.base.project import Project, this_machine
from harness.base.workspace import Workspace

if TYPE_CHECKING:
    import socket

    from harness.search.reader import Hit

LONGEST_QUESTION = 1 << 18

# A process that is stopped, or busy with another's question, does not greet.
_GREETING_SECONDS = 0.25
_ROOMY_ADDRESS = 100
_HOOK_SECONDS, _ANSWER_SECONDS = 0.25, 4
# The asker itself works out the workspace, soul and instance, and the socket's name stands for the model.
_AMBIENT = re.compile(
    r"(?i)SOUL_(?!(HOME|SOUL|INSTANCE|NO_HOOKS|RUNTIME|EMBEDDINGS\w*)$)"
    r"|(HOME|TZ|XDG_CONFIG_HOME|CLAUDE_CONFIG_DIR|CODEX_HOME|GEMINI_CLI_HOME)$"
)


class Asked(StrEnum):
    # Among the entries, and with the lines of memory.md.
    SEARCH = "search"
    RECALL = "recall"
    PROMPT = "prompt"
    HOOK = "hook"


def socket_path(workspace: Workspace, soul_name: str) -> Path:
    """Named for all that an answer depends on besides the files, so a process that differs is never asked."""
    from harness.base.embedding_choice import chosen

    outlook = repr((_code(), chosen().name, this_machine(), str(workspace.root)))
    return _folder(workspace, soul_name) / f"{zlib.crc32(outlook.encode()):08x}"


@cache
def _code() -> int:
    """Taken once, so that a process which outlives an upgrade does not pass for a new one."""
    packages = [each for each in os.scandir(Path(__file__).parent.parent) if each.is_dir()]
    files = (item for package in packages for item in os.scandir(package) if item.name.endswith(".py"))
    return sum(file.stat().st_mtime_ns for file in files)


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


def ambience() -> list[object]:
    """What a whole prompt takes from the environment: settings, the hosts' folders, the date and the shell."""
    named = [item for item in os.environ.items() if _AMBIENT.match(item[0])]
    shells = (f"{folder}/bash" for folder in os.get_exec_path())
    shell = next((each for each in shells if os.access(each, os.X_OK)), "")
    return [zlib.crc32(ascii(sorted(named)).encode()), shell]


class Question:
    """Sent at once, so that the server works while the asker loads the rest of what it needs."""

    def __init__(
        self, workspace: Workspace, soul_name: str, asked: Asked, text: str, project: Project | None, **details: object
    ) -> None:
        self._line = connect(workspace, soul_name)
        self._asked = asked
        # Whether a server was there, but left the work to the asker.
        self.was_declined = False
        if self._line:
            question = [socket_path(workspace, soul_name).name, asked, text, project and project.as_dict(), details]
            try:
                self._line.sendall(f"{json.dumps(question)}\n".encode())
            except OSError:
                self.close()

    def answer(self) -> Any:
        """None where none comes in time. What the server would have warned of is said here."""
        try:
            if not (self._line and self._line.recv(1)):
                return None
            self._line.settimeout(_HOOK_SECONDS if self._asked is Asked.HOOK else _ANSWER_SECONDS)
            with self._line.makefile("rb") as reply:
                answer, warnings = json.loads(reply.readline())
        except (OSError, ValueError, TypeError):
            return None
        finally:
            self.close()
        for warning in warnings:
            notices.warn(warning)
        self.was_declined = answer is None
        return answer

    def hits(self) -> "list[Hit] | None":
        from harness.search.reader import Hit

        if (answer := self.answer()) is None:
            return None
        return [Hit(**fields | {"matched": tuple(fields["matched"])}) for fields in answer]

    def close(self) -> None:
        if self._line:
            self._line.close()
        self._line = None
