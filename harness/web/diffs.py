"""Two texts side by side, and a patch line by line."""

import re
from difflib import SequenceMatcher
from typing import NamedTuple

from harness.base.text import printable

# A word or a sign, with the space before it. Scripts without spaces go by character.
_PIECES = re.compile(r"\s*(?:[^\W\u3040-\u9fff]+|\S)")
_LINES = re.compile(r"\s*\S.*")
# Matching is quadratic. Longer texts are matched by lines, and past that not at all.
_MOST_PIECES = 1500
_MOST_PATCH_LINES = 600


class Run(NamedTuple):
    text: str
    changed: bool


def word_diff(before: str, after: str) -> tuple[list[Run], list[Run]]:
    """Each side whole, in runs that the other side has or lacks."""
    before, after = printable(before).rstrip(), printable(after).rstrip()
    for split in (_PIECES.findall, _LINES.findall):
        old, new = split(before), split(after)
        if max(len(old), len(new)) <= _MOST_PIECES:
            words = ([piece.strip() for piece in side] for side in (old, new))
            blocks = SequenceMatcher(None, next(words), next(words), autojunk=False).get_opcodes()
            return (
                [run for tag, start, end, _, _ in blocks for run in _runs(old[start:end], tag != "equal")],
                [run for tag, _, _, start, end in blocks for run in _runs(new[start:end], tag != "equal")],
            )
    return [Run(before, False)], [Run(after, False)]


def _runs(pieces: list[str], changed: bool) -> list[Run]:
    """The space before a change is not marked."""
    text = "".join(pieces)
    words = text.lstrip()
    return [run for run in (Run(text.removesuffix(words), False), Run(words, changed)) if run.text]


def patch_lines(patch: str) -> list[tuple[str, str]]:
    """Each line with its style: file, hunk, added, removed or same."""
    lines = patch.split("\n")
    styled = [(_style(line), line) for line in lines[:_MOST_PATCH_LINES]]
    if len(lines) > _MOST_PATCH_LINES:
        styled.append(("hunk", f"… and {len(lines) - _MOST_PATCH_LINES:,} more lines, which `soul show` prints"))
    return styled


def _style(line: str) -> str:
    if line.startswith(("--- a/", "+++ b/", "--- /dev/null", "+++ /dev/null")):
        return "file"
    return {"+": "added", "-": "removed", "@": "hunk"}.get(line[:1], "same")
