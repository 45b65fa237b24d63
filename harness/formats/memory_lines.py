"""memory.md as lines under headings."""

import re
from typing import NamedTuple

PATH = "memory.md"

# A comment, a fenced block, or a line with the indented lines under it.
_PIECE = re.compile(r"(?ms)^<!--.*?-->[^\n]*\n|^```.*?^```[^\n]*\n|^[-*+\d][^\n]*\n(?:[ \t]+\S[^\n]*\n)*|^[^\n]*\n")
_HEADING = re.compile(r"#{1,6}[ \t]+(.*?)[ \t#:]*\n")
BULLET = re.compile(r"^\s*(?:[-*+]|\d+[.)])\s+")


class MemoryLine(NamedTuple):
    section: str
    # As it stands in the file, bullet and line end included.
    raw: str

    @property
    def text(self) -> str:
        return " ".join(BULLET.sub("", self.raw).split())


def items(memory: str) -> list[MemoryLine]:
    return [piece for piece in pieces_of(memory) if _is_item(piece)]


def statements(memory: str) -> list[MemoryLine]:
    """The items, with the lines of a wrapped paragraph as one."""
    found: list[MemoryLine] = []
    is_open = False
    for piece in pieces_of(memory):
        is_prose = _is_item(piece) and not BULLET.match(piece.raw) and not piece.raw.startswith(("|", "```"))
        if is_open and is_prose:
            found[-1] = piece._replace(raw=found[-1].raw + piece.raw)
        elif _is_item(piece):
            found.append(piece)
        is_open = is_prose
    return found


def pieces_of(memory: str) -> list[MemoryLine]:
    pieces, section = [], ""
    for raw in _PIECE.findall(memory if memory.endswith("\n") or not memory else memory + "\n"):
        if heading := _HEADING.fullmatch(raw):
            section = heading[1]
        pieces.append(MemoryLine(section, raw))
    return pieces


def _is_item(piece: MemoryLine) -> bool:
    return bool(piece.raw.strip()) and not _HEADING.fullmatch(piece.raw) and not piece.raw.startswith("<!--")
