"""Other people's text as safe HTML: markdown, and differences."""

import posixpath
import re
from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup, escape

from harness.base.text import printable, without_open_span
from harness.formats.entry import is_entry_path
from harness.soul.links import linked_name, split_name

_parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_OUTSIDE = re.compile(r"(?i)https?://|mailto:")
_CODE_SPAN = re.compile(r"(?<!`)(`{1,3})(?!`)(.+?)(?<!`)\1(?!`)")
# A word or a sign, with the space before it. Scripts without spaces go by character.
_PIECES = re.compile(r"\s*(?:[^\W\u3040-\u9fff]+|\S)")
_LINES = re.compile(r"\s*\S.*")
# Matching is quadratic. Longer texts are matched by lines, and past that not at all.
_MOST_PIECES = 1500
_MOST_PATCH_LINES = 600


def markdown(text: str, path: str = "", url: Callable[[str], str] | None = None) -> Markup:
    """With `path`, the entry that holds the text, and `url`, its links to other entries lead to their pages."""
    tokens = _parser.parse(printable(text))
    for token in tokens:
        token.attrs.pop("style", None)  # A table's alignment, which the content security policy would refuse.
        if token.type in ("heading_open", "heading_close"):
            token.tag = f"h{min(6, int(token.tag[1]) + 2)}"  # Below the page's own headings.
        _disarm(token.children or (), path, url)
    return Markup(_parser.renderer.render(tokens, _parser.options, {}))


def with_code(text: str) -> Markup:
    """A title or a reason: plain text, apart from its `code spans`."""
    if text.rstrip("”").endswith("…"):
        text = without_open_span(text)
    return Markup(_CODE_SPAN.sub(r"<code>\2</code>", str(escape(printable(text)))))


def _disarm(tokens: Sequence[Token], path: str, url: Callable[[str], str] | None) -> None:
    holder, path = split_name(path)
    for token in tokens:
        if token.type == "image":
            described = " ".join(filter(None, (token.content, str(token.attrs["src"])[:200])))
            token.type, token.content = "text", f"[image: {described}]"
        elif token.type == "link_open":
            target = str(token.attrs["href"])
            if _OUTSIDE.match(target):
                token.attrs = {"href": target, "title": target, "rel": "noopener noreferrer"}
            elif url and is_entry_path(linked := _linked_path(path, target)):
                token.attrs = {"href": url(f"/entries/{linked_name(holder, linked)}")}
            else:
                token.attrs = {"title": target}


def _linked_path(path: str, target: str) -> str:
    """In OKF, a link that starts with a slash starts at the top of the bundle."""
    target = unquote(target.partition("#")[0])
    start = "knowledge" if target.startswith("/") else posixpath.dirname(path)
    return posixpath.normpath(f"{start}/{target}")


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
