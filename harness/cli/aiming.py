"""A command that we suggest has to mean the soul, project and workspace that the person named, not the default ones."""

import re
from collections.abc import Callable, Mapping

# Its name, and the rest of it.
_SUGGESTED = re.compile(r"(?m)(?:^ *|[`(]|: |&& |, or )soul [a-z]+(?![\w.])(?=([^`&\n]*))")

_selection: Callable[[], Mapping[str, str | None]] = dict


def aim(selection: Callable[[], Mapping[str, str | None]]) -> None:
    """`selection` gives the options' values by their names."""
    global _selection
    _selection = selection


def aimed(advice: str) -> str:
    """Only for our own words: a command in an entry or a note stays as it is."""
    from shlex import quote

    def with_options(command: re.Match[str]) -> str:
        missing = ((name, value) for name, value in _selection().items() if value and name not in command[1].split())
        return command[0] + "".join(f" {name} {quote(value)}" for name, value in missing)

    return _SUGGESTED.sub(with_options, advice)
