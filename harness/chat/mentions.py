"""The files that a message names with `@`."""

import difflib
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

# An `@` in these is code: a fence, a span, and the decorators above a definition.
_CODE = re.compile(r"(?ms)^[ \t]*```.*?(?:```|\Z)|`[^`\n]*`|(?:^[ \t]*@[^\n]*\n){1,20}+[ \t]*(?:async def|def|class) ")
# Inside a word it is an address.
_MENTION = re.compile(r"""(?<![^\s(\["'])@(?:"([^"\n]+)"|(\S+))""")
_AFTER_A_PATH = re.compile(r"""[:#,;!?)\]"'’]|(?<=[^./])\.+$""")
_LIKE_A_PATH = re.compile(r"[^(]*(?:/[^(]*|\.\w{1,4})")


class Mention(NamedTuple):
    path: str
    exists: bool
    # For one that does not.
    nearest: str = ""


def mentions(text: str, project: Path) -> list[Mention]:
    """Each once. A word such as `@alice` or `@property`, which is like no file, is none."""
    return list(dict.fromkeys(_mentions(text, project)))


def _mentions(text: str, project: Path) -> Iterator[Mention]:
    for quoted, word in _MENTION.findall(_CODE.sub(" ", text).replace("\0", " ")):
        # What follows a name is the sentence's, unless a file is really called that.
        names = [quoted] if quoted else [word, word.rstrip(".,;:!?"), _AFTER_A_PATH.split(word)[0]]
        if found := next((name for name in names if name and os.path.exists(project / os.path.expanduser(name))), ""):
            yield Mention(found, True)
        elif (nearest := _nearest(names[-1], project)) or quoted or _LIKE_A_PATH.fullmatch(names[-1]):
            yield Mention(names[-1], False, nearest)


def _nearest(path: str, project: Path) -> str:
    folder, name = os.path.split(path)
    with suppress(OSError):
        for close in difflib.get_close_matches(name, os.listdir(project / folder), n=1, cutoff=0.8):
            return os.path.join(folder, close)
    return ""
