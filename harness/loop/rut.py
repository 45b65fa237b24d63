"""Noticing that a model repeats one failing call."""

import json
from collections import Counter
from collections.abc import Sequence

from harness.providers.messages import ToolCall, ToolResult

TELL_AT, STOP_AT = 3, 8


class Rut:
    """Failures count since the last new success, so running the tests again after each edit is no rut."""

    def __init__(self) -> None:
        self._failures: Counter[str] = Counter()
        self._successes: set[str] = set()

    def follow(self, calls: Sequence[ToolCall], results: Sequence[ToolResult]) -> tuple[str, int]:
        """Of one reply's calls, the tool of the one that has failed most often, and how often."""
        failed = {}
        for call, result in zip(calls, results, strict=True):
            key = json.dumps([call.name, call.arguments], sort_keys=True)
            if result.is_error:
                self._failures[key] += 1
                failed[key] = call.name
            elif key not in self._successes:
                self._successes.add(key)
                self._failures.clear()
            else:
                del self._failures[key]
        worst = max(failed, key=self._failures.__getitem__, default="")
        return failed.get(worst, ""), self._failures[worst]
