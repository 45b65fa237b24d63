"""A program or a Python function as the judge: one request goes in as JSON, and its verdicts come out."""

import json
import os
import signal
import subprocess
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress

from harness.base.config import Settings
from harness.base.secrets import redact
from harness.base.text import estimate_tokens, one_line
from harness.judges import wire
from harness.judges.protocol import STAYS_PENDING, JudgeError, Judgement, Request, UnavailableError
from harness.providers.messages import Json, Usage
from harness.soul.soul import Soul


class _JsonJudge(ABC):
    is_outside = True

    def __init__(self, name: str, soul: Soul) -> None:
        self.name = name
        self.usage = Usage()
        self._soul = soul
        self._counting = threading.Lock()

    def judge(self, request: Request) -> Judgement:
        return wire.read_answer(self.ask(wire.whole_request(request, self._soul)), self.name)

    def ask(self, request: Json) -> str:
        question = json.dumps(request) + "\n"
        answer = ""
        try:
            answer = self._run(question)
        finally:
            # It reports no tokens, and an estimate lets the cap hold for it too.
            with self._counting:
                self.usage += Usage(estimate_tokens(question), estimate_tokens(answer), requests=1)
        return answer

    @abstractmethod
    def _run(self, question: str) -> str: ...


class CommandJudge(_JsonJudge):
    def __init__(self, name: str, command: Sequence[str], soul: Soul, settings: Settings) -> None:
        super().__init__(name, soul)
        self.command = command
        self.parallel = settings.number("harvest_parallel")
        self._timeout = settings.number("judge_timeout")

    def _run(self, question: str) -> str:
        pipe = subprocess.PIPE
        try:
            process = subprocess.Popen(self.command, stdin=pipe, stdout=pipe, stderr=pipe, process_group=0)
        except OSError as error:
            raise UnavailableError(
                f"The judge {self.name} cannot start: {error.strerror}.", "Check the program."
            ) from None
        with process:
            try:
                answer, complaint = process.communicate(question.encode(), self._timeout)
            except subprocess.TimeoutExpired:
                with suppress(OSError):
                    os.killpg(process.pid, signal.SIGKILL)
                raise JudgeError(
                    f"The judge {self.name} took over {self._timeout} seconds.", "Raise the setting judge_timeout."
                ) from None
        if process.returncode:
            said = one_line(redact(complaint.decode(errors="replace"))[-400:]) or "it said nothing"
            raise JudgeError(f"The judge {self.name} exited with {process.returncode}: {said}", STAYS_PENDING)
        return answer.decode(errors="replace")


class FunctionJudge(_JsonJudge):
    def __init__(self, name: str, function: Callable[[Json], object], soul: Soul) -> None:
        super().__init__(name, soul)
        self._function = function

    def _run(self, question: str) -> str:
        try:
            given = self._function(json.loads(question))
            return given if isinstance(given, str) else json.dumps(given)
        except Exception as error:
            said = one_line(redact(f"{type(error).__name__}: {error}"), 400)
            raise JudgeError(f"The judge {self.name} raised {said}", STAYS_PENDING) from error
