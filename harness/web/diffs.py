"""Two texts side by side, and a patch line by line."""

import re
from difflib import SequenceMatcher
from typing import NamedTuple

from harness.base.text import printable

_PIECES = re.compile(r"\w+|\s+|.", re.DOTALL)
# Matching is quadratic. Longer texts are matched by lines, and past that not at all.
_MOST_PIECES = 1500
_MOST_PATCH_LINES = 600


class Run(NamedTuple):
    text: str
    changed: bool


def word_diff(before: str, after: str) -> tuple[list[Run], list[Run]]:
    """Each side whole, in runs that the other side has or lacks."""
    before, after = printable(before), printable(after)
    for split in (_PIECES.findall, lambda text: text.splitlines(keepends=True)):
        old, new = split(before), split(after)
        if max(len(old), len(new)) <= _MOST_PIECES:
            blocks = SequenceMatcher(str.isspace, old, new, autojunk=False).get_opcodes()
            return (
                _joined([Run("".join(old[start:end]), tag != "equal") for tag, start, end, _, _ in blocks]),
                _joined([Run("".join(new[start:end]), tag != "equal") for tag, _, _, start, end in blocks]),
            )
    return [Run(before, False)], [Run(after, False)]


def _joined(runs: list[Run]) -> list[Run]:
    """A space between two changed words is marked with them, so that a changed phrase reads as one."""
    joined: list[Run] = []
    for run in filter(lambda run: run.text, runs):
        if run.changed and len(joined) > 1 and joined[-1].text == " " and not joined[-1].changed:
            run = Run(joined.pop().text + run.text, True)
        if joined and joined[-1].changed == run.changed:
            run = Run(joined.pop().text + run.text, run.changed)
        joined.append(run)
    return joined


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
