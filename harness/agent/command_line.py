"""A command line, read in two ways: exactly or not at all, to allow it, and suspiciously, to deny it.

`search.shell` will not do for either: it drops what does not help to compare two commands.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

_END = r"(?=[ \t\n;&|]|\Z)"
_PLAIN = re.compile(
    rf"""(?P<gap>[ \t]+|\\\n(?!\Z)|\#[^\n]*)
    |(?P<no_file>(?:[12]?>&[12]|(?:[12&]?>>?|<)[ \t]*/dev/null){_END})
    |(?P<joint>&&|\|\||\|&?|[;\n])
    |(?P<word>(?!\d+[<>])(?:[^\s;&|<>(){{}}$`\\'"]|'[^']*'|"(?:[^"\\$`]|\\[^\n])*+"|\\[^\n])++(?!\\\n))""",
    re.VERBOSE,
)
_LOOSE = re.compile(
    r"""(?P<gap>\#[^\n]*|[\d&]?(?:[<>]&|>\||>>?|<<?-?(?!<))[ \t]*(?:"[^"]*"|[^\s;&|<>()`])++|<<<)
    |(?P<joint>[;&|()`\n])
    |(?P<word>(?:'[^']*'|"(?:[^"\\]|\\.)*+"|\\.|[^\s;&|<>()`])++)""",
    re.VERBOSE | re.DOTALL,
)
_PIECE = re.compile(r"""'(?P<single>[^']*)'|"(?P<double>(?:[^"\\]|\\.)*+)"|\\(?P<escaped>.)|(?P<bare>.)""", re.DOTALL)
# Some builtins, such as `test -v`, run a substitution in a subscript even though it is quoted.
_SUBSCRIPT = re.compile(r"\[[^$`\[]*+[$`]")
_ASSIGNMENT = re.compile(r"\w+(?:\[.*\])?\+?=")
_KEYWORDS = "! [[ ]] { } case coproc do done elif else esac fi for function if in select then time until while"
# Each runs a command that is among its arguments, as does anything before `run`, `exec` or `-m`.
_WRAPPERS = """
    bash builtin busybox chroot command coproc dash doas env eval exec find fish flock function ionice ksh nice nohup
    npx parallel setsid sh ssh stdbuf strace su sudo time timeout trap uvx watch xargs zsh
"""
_DEEPEST = 5


class Word(NamedTuple):
    typed: str

    @property
    def pieces(self) -> list[tuple[str, bool]]:
        """Each with whether it is free of quotes."""
        return [(_unquoted(piece), piece["bare"] is not None) for piece in _PIECE.finditer(self.typed)]

    @property
    def text(self) -> str:
        return _PIECE.sub(_unquoted, self.typed)

    @property
    def expands(self) -> bool:
        """Whether the shell may put paths in its place."""
        return self.typed.startswith("~") or any(is_bare and text in "*?[" for text, is_bare in self.pieces)


def _unquoted(piece: re.Match[str]) -> str:
    text = piece[piece.lastgroup or 0]
    return re.sub(r'\\([$`"\\])', r"\1", text) if piece.lastgroup == "double" else text


def plain_steps(line: str) -> list[list[Word]] | None:
    """The words of each command, or None unless the line is nothing but such commands joined by `&&`, `;` or `|`."""
    steps: list[list[Word]] = [[]]
    at, awaits_step, is_redirected, line = 0, True, False, line + "\n"
    while at < len(line):
        if not (token := _PLAIN.match(line, at)):
            return None
        at = token.end()
        if token["word"]:
            steps[-1].append(Word(token[0]))
        elif token["no_file"]:
            is_redirected = True
        elif token["joint"] and steps[-1]:
            steps.append([])
            awaits_step, is_redirected = token[0] not in ";\n", False
        elif token["joint"] and (token[0] != "\n" or is_redirected):
            return None
    if steps.pop() or awaits_step or not all(map(_is_plain, steps)):
        return None
    return steps


def _is_plain(words: list[Word]) -> bool:
    first = words[0].typed
    is_syntax = first in _KEYWORDS.split() or "=" in first or ("[" in first and first != "[")
    return not is_syntax and not any(_SUBSCRIPT.search(word.text) for word in words)


class Suspect(NamedTuple):
    words: list[str]
    # The command that really runs may start at any of the words.
    is_wrapped: bool


def suspects(line: str, depth: int = 0) -> Iterator[Suspect]:
    """Whatever in the line may be run as a command, erring towards too much."""
    readings = [line.replace("\\\n", "")]
    # Quotes start afresh in a substitution, and mean nothing in a here-document.
    if re.search(r"\$[('\"]|`|<<", line) and plain_steps(line) is None:
        readings.append(re.sub(r"""\$?['"]|[\\#]""", "", readings[0]))
    for words in (words for reading in readings for words in _loose_steps(reading)):
        program = words[0].rpartition("/")[2]
        is_wrapped = program in _WRAPPERS.split() or words[1:2] in (["run"], ["exec"], ["-m"])
        yield Suspect(words, is_wrapped)
        for word in words[1:] if is_wrapped and depth < _DEEPEST else ():
            if re.search(r"[\s;&|(]", word):
                yield from suspects(word, depth + 1)


def _loose_steps(line: str) -> Iterator[list[str]]:
    passed = set(_KEYWORDS.split()) - set(_WRAPPERS.split())
    words: list[str] = []
    for token in _LOOSE.finditer(line + " \n"):
        if token["joint"] and words:
            yield words
            words = []
        elif token["word"] and (words or not (token[0] in passed or _ASSIGNMENT.match(token[0]))):
            words.append(Word(token[0]).text)
