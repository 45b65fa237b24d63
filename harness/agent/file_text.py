"""A file's text as the model sees it, and changes to it that leave every other byte alone.

The model sees no byte order mark, LF for every line end, and U+FFFD for each byte that is not UTF-8. The `exact` text
has all of these as they are, the last as surrogates.
"""

import re
from bisect import bisect_right
from difflib import SequenceMatcher
from itertools import accumulate
from pathlib import Path

from harness.base.files import read_bytes

UNREADABLE = "\ufffd"
_BOM = "\ufeff"
_SURROGATE = re.compile("[\udc80-\udcff]")
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


def exact_text(file: Path) -> str:
    return read_bytes(file).decode(errors="surrogateescape") if file.exists() else ""


def as_shown(exact: str) -> str:
    return legible(_with_lf(exact.removeprefix(_BOM)))


def legible(text: str) -> str:
    return text if text.isascii() else _SURROGATE.sub(UNREADABLE, text)


def has_unreadable_bytes(exact: str) -> bool:
    return bool(_SURROGATE.search(exact))


def occurrences(exact: str, old: str) -> int:
    return as_shown(exact).count(as_shown(old)) if as_shown(old) else 0


def replaced(exact: str, old: str, new: str) -> str:
    """Every occurrence. One who spells out a CR that is really there means the line ends as given."""
    if "\r" in old + new and exact.count(old) == occurrences(exact, old):
        return exact.replace(old, new)
    body, old, new = exact.removeprefix(_BOM), as_shown(old), as_shown(new)
    if "\r" not in body and not has_unreadable_bytes(body):
        return _bom(exact) + body.replace(old, new)
    lines, plain = _LINE.findall(body), _with_lf(body)
    starts = [0, *accumulate(len(line) - line.endswith("\r\n") for line in lines)]
    # Occurrences that share a line are one change: its first line, the line after it, and where each occurrence is.
    changes: list[tuple[int, int, list[int]]] = []
    for match in re.finditer(re.escape(old), as_shown(exact)):
        first, places = bisect_right(starts, match.start()) - 1, list[int]()
        if changes and first < changes[-1][1]:
            first, _, places = changes.pop()
        places.append(match.start())
        changes.append((first, bisect_right(starts, match.end() - 1), places))
    for first, after, places in reversed(changes):
        kept = zip([starts[first], *(place + len(old) for place in places)], [*places, starts[after]], strict=True)
        text = new.join(plain[start:end] for start, end in kept)
        lines[first:after] = _in_place_of(lines[first:after], text, _end(lines[max(first - 1, 0)]))
    return _bom(exact) + _joined(lines)


def rewritten(exact: str, content: str) -> str:
    """The content with the file's own mark and line ends, which the model cannot see and so cannot give."""
    body, content = exact.removeprefix(_BOM), content.removeprefix(_bom(exact))
    if "\r" not in content and ("\r" in body or has_unreadable_bytes(body)):
        content = _joined(_in_place_of(_LINE.findall(body), content, ""))
    return _bom(exact) + content


def _in_place_of(old: list[str], text: str, end_above: str) -> list[str]:
    """A line that stays keeps its bytes, and another ends as the one does that it replaces or stands beside."""
    new, lines = _LINE.findall(text), []
    ends = [*accumulate(map(_end, old), lambda above, own: own or above, initial=end_above or "\n")][1:]
    bare_old, bare_new = ([as_shown(line).removesuffix("\n") for line in each] for each in (old, new))
    # Matching every blank line with every other would take minutes in a long file.
    matcher = SequenceMatcher(None, bare_old, bare_new, autojunk=len(new) > 1000)
    for change, old_start, old_end, start, end in matcher.get_opcodes():
        for step, line in enumerate(new[start:end]):
            place = max(0, min(old_start + step, old_end - 1))
            words = old[place] if change == "equal" else line
            lines.append(words.rstrip("\r\n") + (ends[place] if _end(line) else ""))
    return lines


def _joined(lines: list[str]) -> str:
    """An empty line's LF would join a CR before it, and the line would be lost."""
    lines = [line for line in lines if line]
    above = ["", *lines]
    return "".join("\r\n" if line == "\n" and above[at][-1:] == "\r" else line for at, line in enumerate(lines))


def _with_lf(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _end(line: str) -> str:
    return line[len(line.rstrip("\r\n")) :]


def _bom(exact: str) -> str:
    return _BOM * exact.startswith(_BOM)
