"""A request as a model reads it, with nothing said twice. A program gets every note whole, as it was promised."""

import json
import re
from collections import Counter
from typing import Any

from harness.base.text import fold

_ABOUT_FILES = re.compile(r"(?ms)^## Where a note stood\n.*?(?=^#|\Z)")
# Pointing to a shorter line would save nothing.
_WORTH_A_POINTER = 80


def abridged(instructions: str, request: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The instructions have two forms, with the part on files and without, so a provider's cache still serves."""
    notes = request.get("notes") or []
    if not any(note.get("file") or note.get("heading") or note.get("headings") for note in notes):
        instructions = _ABOUT_FILES.sub("", instructions)
    said = _Said(Counter(json.dumps(line) for note in notes for line in note.get("evidence", ())))
    return instructions, request | {"notes": [said.note(note) for note in notes]}


class _Said:
    def __init__(self, uses: Counter[str]) -> None:
        self._uses = uses
        self._numbers: dict[str, int] = {}
        self._neighbours: set[str] = set()

    def note(self, note: dict[str, Any]) -> dict[str, Any]:
        shorten = {"evidence": self._line, "neighbours": self._neighbour}
        return {key: list(map(shorten[key], value)) if key in shorten else value for key, value in note.items()}

    def _line(self, line: dict[str, Any]) -> dict[str, Any]:
        key = json.dumps(line)
        if key in self._numbers:
            return {"from": line["from"], "same_as_line": self._numbers[key]}
        if self._uses[key] > 1 and len(line["text"]) > _WORTH_A_POINTER:
            return {"line": self._numbers.setdefault(key, len(self._numbers) + 1)} | line
        return line

    def _neighbour(self, neighbour: dict[str, Any]) -> dict[str, Any]:
        """Its marks stay, since `served` and `independent` differ from note to note."""
        if neighbour["id"] in self._neighbours:
            marks = {key: value for key, value in neighbour.items() if value is True}
            return {"id": neighbour["id"], "text": "(as above)"} | marks
        self._neighbours.add(neighbour["id"])
        says_more = fold(neighbour.get("title", "")) not in fold(neighbour.get("text", ""))
        return {key: value for key, value in neighbour.items() if key != "title" or says_more}
