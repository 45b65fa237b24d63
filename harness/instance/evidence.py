"""The part of a transcript that bears on a note. Only a window around the capture is read, whatever the size."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice, takewhile
from pathlib import Path

from harness.base.files import KIB, MIB
from harness.base.secrets import find_secrets
from harness.base.text import shorten
from harness.instance.notes import Note
from harness.instance.transcript import Line, Transcript
from harness.instance.witnesses import family
from harness.search.similarity import content_words

_STEP = 256 * KIB
# A harvest holds every note's window, and hundreds of orders may be lifted from one huge transcript.
_HUGE, _SHORT_STEP = 16 * MIB, 8 * KIB
_LONGEST_LINE = 24 * KIB
_EXCERPT = 700
_READ_OF_A_TOOL = 24 * KIB


@dataclass(frozen=True)
class Evidence:
    # What the judge is shown, in order.
    chosen: tuple[Line, ...] = ()
    # The lines that share most with the note, best first, apart from the agent's own words.
    closest: tuple[Line, ...] = ()
    window: tuple[Line, ...] = field(default=(), repr=False)
    # What the agent was told at second hand, and what tools showed the rest of its family. It can only raise doubt.
    hearsay: tuple[str, ...] = field(default=(), repr=False)

    def said_by(self, role: str) -> list[str]:
        return [line.text for line in self.window if line.role == role]

    def find(self, quote: str) -> Line | None:
        """The line that holds these words. The user's comes first; the agent quoting them proves nothing."""
        parts = [_loose(part) for part in re.split(r"\.\.\.|…|\[REDACTED\]", quote) if part.strip()]
        lines = sorted(self.window, key=lambda line: line.role != "user") if parts else []
        return next((line for line in lines if all(part in _loose(line.text) for part in parts)), None)


def evidence_for(note: Note) -> Evidence:
    transcript = Transcript(note.instance.transcript_path)
    size = transcript.size
    if not size:
        return Evidence()
    stamped = note.stamps.get("transcript_offset")
    offset = min(stamped, size) if isinstance(stamped, int) else size
    step = _SHORT_STEP if size > _HUGE and note.stamp("author") == "user" else _STEP
    window, hearsay = _window(transcript.path, size, max(0, offset // step - 2) * step, (offset // step + 2) * step)
    for relative in (Transcript(each.transcript_path) for each in family(note.instance) if each.id != note.instance.id):
        hearsay += _last_outputs(relative.path, relative.size)
    words = content_words(note.text)
    shared = {line: len(words & own) for line, own in window if line.role in ("user", "tool")}
    closest = [line for line in sorted(shared, key=lambda line: (-shared[line], -line.offset))[:3] if shared[line] > 1]
    before = [line for line, _ in window if line.offset < offset]
    from_user = [line for line in before if line.role == "user"]
    chosen = {*closest, *before[-5:], *from_user[:1], *from_user[-2:]}
    return Evidence(tuple(sorted(chosen)), tuple(closest), tuple(line for line, _ in window), hearsay)


def excerpt(text: str, note_text: str, size: int = _EXCERPT) -> str:
    """The stretch of `text` that shares most with the note."""
    if len(text) <= size:
        return text.strip()
    words = content_words(note_text)
    starts = range(0, len(text) - size // 2, size // 2)
    start = max(starts, key=lambda start: len(words & content_words(text[start : start + size])))
    return ("…" if start else "") + text[start : start + size].strip() + ("…" if start + size < len(text) else "")


def clip(text: str, size: int) -> str:
    """The start and the end. Cuts fall between words, so that half a secret is never left unrecognised."""
    if len(text) <= size:
        return text
    head = re.sub(r"(?<!\S)\S*\Z", "", text[: size // 2]) or shorten(text, 8)
    return f"{head.rstrip()}\n…\n{''.join(text[-size // 2 :].split(None, 1)[1:])}"


@lru_cache(maxsize=4)
def _window(path: Path, size: int, start: int, end: int) -> tuple[tuple[tuple[Line, set[str]], ...], tuple[str, ...]]:
    """The run's first lines, which hold its task, and those from `start` to `end`. Then the hearsay among them."""
    transcript = Transcript(path)
    opening = [line for line in islice(transcript.lines(), 3) if line.offset < start] if start else []
    lines = [*opening, *takewhile(lambda line: line.offset < end, transcript.lines(start))]
    clipped = (line._replace(text=clip(line.text, _LONGEST_LINE)) for line in lines if line.role != "harness")
    hearsay = tuple(clip(line.text, _LONGEST_LINE) for line in lines if line.is_hearsay)
    return tuple((line, content_words(line.text)) for line in clipped if line.text.strip()), hearsay


@lru_cache(maxsize=32)
def _last_outputs(path: Path, size: int) -> tuple[str, ...]:
    lines = Transcript(path).lines(max(0, size - 4 * _STEP))
    return tuple(clip(line.text, _LONGEST_LINE) for line in lines if line.role == "tool" or line.is_hearsay)


def _loose(text: str) -> str:
    return " ".join(re.sub(r"[`\"'“”‘’\\]", "", text).casefold().split()).strip(" .,")


class SecretsSeen:
    """Kept only in memory, and brought up to date by reading what is new."""

    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        self._last_read = -1
        self._found: dict[str, int] = {}

    def update(self) -> dict[str, int]:
        """Each secret, with the offset of the line that first showed it to be one."""
        for line in self._transcript.lines(max(self._last_read, 0)):
            if line.offset > self._last_read:
                is_output = line.role == "tool" or line.is_hearsay
                for secret in find_secrets(clip(line.text, _READ_OF_A_TOOL) if is_output else line.text):
                    self._found.setdefault(secret, line.offset)
                self._last_read = line.offset
        return self._found
