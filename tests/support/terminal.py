"""The command in a real pseudo-terminal."""

import os
import pty
import select
import subprocess
import sys
import termios
import time

from tests.support.cli import SOUL

# Makes the terminal the program's own, so that Ctrl-C reaches it.
_ATTACH = "import fcntl, os, sys, termios; fcntl.ioctl(0, termios.TIOCSCTTY, 0); os.execv(sys.argv[1], sys.argv[1:])"


class Terminal:
    def __init__(self, *arguments, env=None):
        self._master, self._slave = pty.openpty()
        self.process = subprocess.Popen(
            [sys.executable, "-S", "-c", _ATTACH, SOUL, *arguments],
            stdin=self._slave,
            stdout=self._slave,
            stderr=self._slave,
            env=os.environ | {"TERM": "xterm", "NO_COLOR": "1"} | (env or {}),
            start_new_session=True,
        )
        self.output = b""
        self._seen = 0

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()
        os.close(self._master)
        os.close(self._slave)

    def expect(self, text):
        """Waits for the text, and returns all that was printed since the last wait."""
        deadline = time.monotonic() + 60
        while (at := self.output.find(text.encode(), self._seen)) < 0:
            is_alive = self.process.poll() is None
            assert self._read() or (is_alive and time.monotonic() < deadline), f"no {text!r} in {self.output.decode()}"
        start, self._seen = self._seen, at + len(text.encode())
        return self.output[start : self._seen].decode()

    def press(self, keys, then=""):
        os.write(self._master, keys.encode())
        return self.expect(then)

    def finish(self):
        """The exit code."""
        deadline = time.monotonic() + 60
        while self._read() or self.process.poll() is None:
            assert time.monotonic() < deadline, self.output.decode()
        assert b"Traceback" not in self.output, self.output.decode()
        return self.process.returncode

    @property
    def echoes(self):
        return bool(termios.tcgetattr(self._master)[3] & termios.ECHO)

    def _read(self):
        if not select.select([self._master], [], [], 0.05)[0]:
            return False
        self.output += os.read(self._master, 1 << 16)
        return True
