"""The markdown links in an entry, and how they follow what moves."""

import posixpath
import re
from collections.abc import Mapping
from urllib.parse import quote, unquote

from harness.formats.entry import Entry

# Code comes first, so that a link inside it is passed over.
_CODE_OR_LINK = re.compile(r"(?ms)^ *```.*?(?:^ *```|\Z)|`[^`\n]+`|\]\((?P<target>[^()\s#<]+)(?=[#)]| \")")
ELSEWHERE = re.compile(r"[A-Za-z][\w+.-]*:|//")


def targets(text: str) -> list[str]:
    return list(dict.fromkeys(match["target"] for match in _CODE_OR_LINK.finditer(text) if match["target"]))


def resolve(path: str, target: str) -> str:
    """The path in the soul that a link in `path` leads to. In OKF, a leading slash stands for the knowledge folder."""
    folder = "knowledge" if target.startswith("/") else posixpath.dirname(path)
    return posixpath.normpath(posixpath.join(folder, unquote(target).lstrip("/")))


def retarget(text: str, old: str, new: str) -> str:
    return _CODE_OR_LINK.sub(lambda match: f"]({new}" if match["target"] == old else match[0], text)


def signed_like(new: Entry, old: Entry) -> Entry:
    """Mending its links must neither make a harvest's entry look edited by hand, nor hide that it was."""
    if old.generated.get("digest") != old.digest:
        return new
    return new.changed(generated=old.generated | {"digest": new.digest})


def link_to(place: str, path: str, like: str = "") -> str:
    """The target that leads from `path` to `place`, with a leading slash if the target `like` has one."""
    if like.startswith("/") and place.startswith("knowledge/") and path.startswith("knowledge/"):
        return quote(place.removeprefix("knowledge"))
    return quote(posixpath.relpath(place, posixpath.dirname(path)))


def relinked(entry: Entry, moves: Mapping[str, str]) -> Entry:
    """With its links following `moves`. One that would lead to nothing, or to the entry itself, becomes plain text."""
    body = entry.body
    for target in targets(body):
        place = moves.get(resolve(entry.path, target))
        if place in ("", entry.path):
            body = re.sub(rf"\[([^\]]*)\]\({re.escape(target)}(?:[# ][^)]*)?\)", r"\1", body)
        elif place:
            body = retarget(body, target, link_to(place, entry.path, target))
    return entry if body == entry.body else signed_like(entry.changed(body), entry)


def without_targets(text: str) -> str:
    """The same before and after its links are mended."""
    return re.sub(r"\[([^\]]*)\]\((?![A-Za-z][\w+.-]*:|//)[^()\s]*\)", r"\1", text)
