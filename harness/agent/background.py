"""A command that goes on between calls, such as a server."""

import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from harness.agent.processes import Output, ask_to_end, output_of, started
from harness.base.files import KIB

# Goes before a command. Whatever outlives the shell is killed, so the shell stays while its children tidy up.
PATIENT = "trap 'wait; exit 143' TERM; "

_KEPT_AT_EACH_END = 256 * KIB
_SECONDS_TO_TIDY_UP = 3


class BackgroundCommand:
    def __init__(self, command: str, arguments: Sequence[str], folder: Path, environment: Mapping[str, str]) -> None:
        self.command = command
        # None while it runs, and where it had to be killed.
        self.code: int | None = None
        self.has_ended = False
        self._unread = Output(_KEPT_AT_EACH_END)
        self._news = threading.Condition()
        self._kill_at: float | None = None
        self._was_asked = False
        # The thread starts it too, since the sandbox would end with a caller's thread.
        threading.Thread(target=self._run, args=(arguments, folder, environment), daemon=True).start()

    def wait(self, seconds: float, until: str = "") -> None:
        """For its end, or for that text among what is unread."""
        with self._news:
            self._news.wait_for(lambda: self.has_ended or (until and until in str(self._unread)), seconds)

    def take_output(self) -> str:
        with self._news:
            unread, self._unread = self._unread, Output(_KEPT_AT_EACH_END)
        return str(unread)

    def stop(self) -> None:
        """Begins to: SIGTERM now, and SIGKILL after a while."""
        self._kill_at = self._kill_at or time.monotonic() + _SECONDS_TO_TIDY_UP

    def join(self) -> None:
        self.wait(_SECONDS_TO_TIDY_UP + 5)

    def _run(self, arguments: Sequence[str], folder: Path, environment: Mapping[str, str]) -> None:
        def gives_up() -> bool:
            if self._kill_at and not self._was_asked:
                self._was_asked = True
                ask_to_end(process)
            return self._kill_at is not None and time.monotonic() > self._kill_at

        try:
            with started(arguments, folder, environment) as process:
                for text in output_of(process, gives_up):
                    self._add(text)
                    # One that prints without pause must not take the agent's processor.
                    time.sleep(0.04)
                self.code = process.poll()
        except OSError as error:
            self._add(f"It could not start: {error}\n")
        finally:
            with self._news:
                self.has_ended = True
                self._news.notify_all()

    def _add(self, text: str) -> None:
        with self._news:
            self._unread.add(text)
            self._news.notify_all()
