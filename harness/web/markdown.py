"""Stored markdown as HTML that runs nothing and fetches nothing."""

import posixpath
import re
from collections.abc import Callable, Sequence
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup, escape

from harness.base.text import printable
from harness.formats.entry import is_entry_path

_parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_OUTSIDE = re.compile(r"(?i)https?://|mailto:")
_CODE_SPAN = re.compile(r"`([^`\n]+)`")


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
    return Markup(_CODE_SPAN.sub(r"<code>\1</code>", str(escape(printable(text)))))


def _disarm(tokens: Sequence[Token], path: str, url: Callable[[str], str] | None) -> None:
    for token in tokens:
        if token.type == "image":
            described = " ".join(filter(None, (token.content, str(token.attrs["src"])[:200])))
            token.type, token.content = "text", f"[image: {described}]"
        elif token.type == "link_open":
            target = str(token.attrs["href"])
            if _OUTSIDE.match(target):
                token.attrs = {"href": target, "title": target, "rel": "noopener noreferrer"}
            elif url and is_entry_path(linked := _linked_path(path, target)):
                token.attrs = {"href": url(f"/entries/{linked}")}
            else:
                token.attrs = {"title": target}


def _linked_path(path: str, target: str) -> str:
    """In OKF, a link that starts with a slash starts at the top of the bundle."""
    target = unquote(target.partition("#")[0])
    start = "knowledge" if target.startswith("/") else posixpath.dirname(path)
    return posixpath.normpath(f"{start}/{target}")
