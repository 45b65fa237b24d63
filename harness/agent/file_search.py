"""Finding lines and files in the project, through `git grep`."""

import os
import re
from itertools import islice, product
from pathlib import Path

from harness.agent.processes import run_process
from harness.agent.sandbox import Boundary
from harness.base.text import count
from harness.loop.agent import ToolError

_SECONDS = 30
_LONGEST_LINE = 400
_BRACES = re.compile(r"(?<!\\)\{([^{}]*,[^{}]*)\}")
_MOST_GLOBS = 256


def search(boundary: Boundary, place: Path, pattern: str, glob: str, context: int, room: int) -> str:
    folder = place.parent if place.is_relative_to(boundary.outputs.parent) else boundary.project
    relative, glob = place.relative_to(folder), glob if place.is_dir() else ""
    escaped = re.sub(r"[*?[\\]", r"\\\g<0>", f"{relative}/")
    paths = [f":(glob){escaped}**/{each}" for each in _globs(glob)] if glob else [f":(literal){relative}"]
    paths += [f":(exclude,literal){each.relative_to(folder)}" for each in boundary.protected if folder in each.parents]
    # A list of files is the list of those without a text that none has.
    listing = ["-LF", "-e", os.urandom(16).hex(), "--", *paths]
    query = ["-nIP", "-e", pattern, "--", *paths] if pattern else listing
    around = [f"-C{min(context, 100)}"] if pattern and context > 0 else []
    # The path itself may be one that git ignores.
    for ignores in (["--exclude-standard"], [])[: 1 if place == folder else 2]:
        if found := _grep(folder, [*ignores, *around, *query]):
            if around and len(found) > room:
                return _grep(folder, [*ignores, *query]) + "\n[With context this was too long, so it has none.]"
            return found
        if pattern and (files := _grep(folder, [*ignores, *listing])):
            break
    else:
        files = ""
    where = "the project" if place == folder else str(relative)
    left_out = "" if not ignores else " Files that git ignores were left out."
    if not files:
        return (f"No file in {where} fits the glob {glob}." if glob else f"There is no file in {where}.") + left_out
    searched = count(files.count("\n") + 1, "file") + f" in {where}" + (glob and f" with the glob {glob}")
    return f"No line matches {pattern} in {searched if place.is_dir() else where}.{left_out * place.is_dir()}"


def _globs(glob: str) -> list[str]:
    """git knows no braces."""
    globs, done = [glob], list[str]()
    while globs:
        if braces := _BRACES.search(each := globs.pop()):
            globs += [each[: braces.start()] + choice.strip() + each[braces.end() :] for choice in braces[1].split(",")]
        elif ".." in Path(each).parts or each.startswith("/"):
            raise ToolError("glob is a pattern for names, such as *.py. Give the folder as path.")
        else:
            done += islice(map("/".join, product(*map(_readings, each.split("/")))), _MOST_GLOBS)
        if len(done) > _MOST_GLOBS:
            raise ToolError(f"The braces in glob make more than {_MOST_GLOBS} patterns.", "Use * for some of them.")
    return done


def _readings(name: str) -> list[str]:
    """Brackets are a set of characters, and also part of many a name, such as [id].ts."""
    return list(dict.fromkeys([name, re.sub(r"(?<!\\)\[", r"\\[", name)]))


def _grep(folder: Path, arguments: list[str]) -> str:
    """git knows what to ignore, follows no symlink, and can be stopped when a pattern takes for ever."""
    git = ["git", "-c", "core.fsmonitor=false", "-c", "core.quotePath=false", "grep", "--no-index", "--no-color"]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment["LANGUAGE"] = "en"  # Its errors are read below.
    output, code = run_process([*git, *arguments], folder, environment, _SECONDS)
    if "USE_LIBPCRE" in output and code == 128:
        arguments = ["-nIE" if argument == "-nIP" else argument for argument in arguments]
        output, code = run_process([*git, *arguments], folder, environment, _SECONDS)
    if code == 128 and output.startswith("fatal: -e option"):
        cause = output.strip().rpartition("': ")[2]
        raise ToolError(
            f"pattern is not a valid regular expression: {cause}.",
            "To find a character such as ( [ * + or ? itself, put a backslash before it.",
        )
    if code not in (0, 1):
        raise ToolError(output.strip() if code else "The search took too long. Narrow it with path or glob.")
    lines = (line.removesuffix("\r") for line in output.removesuffix("\n").split("\n"))
    return "\n".join(line[:_LONGEST_LINE] + "…" * (len(line) > _LONGEST_LINE) for line in lines)
