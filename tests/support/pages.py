"""Following a page of the manual: its `console` blocks are typed in, and what it shows is held against what comes."""

import os
import re
import shlex
import subprocess
from pathlib import Path

from tests.support.cli import soul

CHECKOUT = Path(__file__).parents[2]
ID = r"\b(?:\d{8}-\d{6}-[0-9a-f]+|[0-9a-f]{12}|[0-9a-f]{8})\b"


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())


def assert_shows(shown, real):
    """Ids and the wrapping of lines may differ, and `...` is any text. Returns the real id for each one shown."""
    pieces = re.split(rf"(\s*\.\.\.\s*|{ID}|\s+)", shown.strip())
    pattern = "".join(_pattern(piece) for piece in pieces)
    found = re.fullmatch(pattern, real.strip(), re.DOTALL)
    assert found, f"The page shows:\n{shown}\nThere came:\n{real}"
    return dict(zip(re.findall(ID, shown), found.groups(), strict=True))


def _pattern(piece):
    if piece.strip() == "...":
        return ".*?"
    if re.fullmatch(ID, piece):
        return f"({ID})"
    return r"\s+" if piece.isspace() else re.escape(piece)


def follow(page, monkeypatch, claude=None):
    """Starts in the checkout. `claude` is called with the prompt where the page starts that agent."""
    monkeypatch.chdir(CHECKOUT)
    ids = {}
    for step in re.split(r"(?m)^\$ ", "".join(blocks(page, "console")))[1:]:
        line, _, shown = step.partition("\n")
        program, *words = (ids.get(word, word) for word in shlex.split(line.replace("~/", f"{Path.home()}/")))
        printed = ""
        if program == "soul":
            printed = soul(*words, merged=True).out
        elif program == "claude":
            claude(*words)
        elif program == "cd":
            monkeypatch.chdir(words[0] if words else Path.home())
        elif program == "export":
            for word in words:
                monkeypatch.setenv(*word.split("=", 1))
        elif program == "unset":
            for word in words:
                del os.environ[word]
        else:
            printed = subprocess.check_output([program, *words], text=True)
        ids |= assert_shows(shown, printed)
