"""A program that we start: its output takes bounded memory, and nothing that it started outlives it, or us."""

import codecs
import os
import re
import selectors
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from harness.base.files import MIB

# Its input ends when this process does, even by SIGKILL.
_WATCHDOG = ("/bin/sh", "-c", 'read _; kill -s KILL -- "-$0"')
_TICK = 0.05
_DECORATION = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")


class Finished(NamedTuple):
    output: str
    # None where it ran out of time.
    code: int | None


class Output:
    """The start and the end of a stream, each of about `size` characters."""

    def __init__(self, size: int) -> None:
        self._size, self._head, self._tail, self._dropped = size, "", "", 0

    def add(self, text: str) -> None:
        room = self._size - len(self._head)
        self._head += text[:room]
        tail = self._tail + text[room:]
        self._tail = tail[-self._size :]
        self._dropped += len(tail) - len(self._tail)

    def __str__(self) -> str:
        gap = f"\n[{self._dropped:,} characters were not kept.]\n" if self._dropped else ""
        return self._head + gap + self._tail


def undecorated(output: str) -> str:
    """Colours and cursor movements are noise to a person when spelled out, and cost a model many tokens."""
    return _DECORATION.sub("", output)


def run_process(
    arguments: Sequence[str],
    folder: Path,
    environment: Mapping[str, str],
    timeout: float,
    show: Callable[[str], None] = lambda text: None,
) -> Finished:
    """`show` is given the output as it comes."""
    output, deadline = Output(4 * MIB), time.monotonic() + timeout
    with started(arguments, folder, environment) as process:
        for text in output_of(process, lambda: time.monotonic() > deadline):
            output.add(text)
            show(text)
        return Finished(str(output), process.poll())


@contextmanager
def started(
    arguments: Sequence[str], folder: Path, environment: Mapping[str, str]
) -> Iterator["subprocess.Popen[bytes]"]:
    """bubblewrap ends with the thread that enters this, not with the process."""
    nothing, pipe = subprocess.DEVNULL, subprocess.PIPE
    with ExitStack() as stack:
        # Its own session: it cannot reach the person's terminal, and it can be ended with all its children.
        process = subprocess.Popen(
            arguments,
            cwd=folder,
            env=environment,
            stdin=nothing,
            stdout=pipe,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        stack.enter_context(process)
        stack.callback(_signal, -process.pid, signal.SIGKILL)
        if not _is_bubblewrap(process):
            watch = [*_WATCHDOG, str(process.pid)]
            stack.enter_context(
                subprocess.Popen(watch, env={}, stdin=pipe, stdout=nothing, stderr=nothing, start_new_session=True)
            )
        yield process


def output_of(process: "subprocess.Popen[bytes]", gives_up: Callable[[], bool]) -> Iterator[str]:
    """Until it ends. Many small writes come as one piece."""
    assert process.stdout
    decoder, waiting = codecs.getincrementaldecoder("utf-8")("replace"), bytearray()
    given_at, last_moment = 0.0, float("inf")
    with selectors.DefaultSelector() as selector:
        selector.register(process.stdout, selectors.EVENT_READ)
        while (now := time.monotonic()) < last_moment and not gives_up():
            if process.poll() is not None:
                # A child left in the background holds the pipe open, so the end of it may never come.
                last_moment = min(last_moment, now + 0.2)
            if selector.select(_TICK):
                if not (chunk := os.read(process.stdout.fileno(), MIB)):
                    break
                waiting += chunk
            if len(waiting) > MIB or (waiting and time.monotonic() - given_at > _TICK):
                given_at = time.monotonic()
                yield decoder.decode(waiting)
                waiting.clear()
    if rest := decoder.decode(waiting, final=True):
        yield rest
    # It may have closed its output and gone on.
    while process.poll() is None and not gives_up():
        with suppress(subprocess.TimeoutExpired):
            process.wait(_TICK)


def ask_to_end(process: "subprocess.Popen[bytes]") -> None:
    if not _is_bubblewrap(process):
        _signal(-process.pid, signal.SIGTERM)
        return
    # bubblewrap itself would die of the signal, and take the rest with it before they could tidy up.
    for pid in map(int, filter(str.isdecimal, os.listdir("/proc"))):
        with suppress(OSError):
            if pid != process.pid and os.getsid(pid) == process.pid:
                _signal(pid, signal.SIGTERM)


def _is_bubblewrap(process: "subprocess.Popen[bytes]") -> bool:
    return isinstance(process.args, list) and process.args[0] == "bwrap"


def _signal(pid: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.kill(pid, number)
