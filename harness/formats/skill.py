"""Agent Skills. The format allows few keys, so ours go under `metadata`, whose values must be strings."""

from typing import Any

from harness.base import yaml_text
from harness.base.errors import LimitError, UnreadableError
from harness.base.yaml_text import inline
from harness.formats import frontmatter
from harness.formats.entry import Entry
from harness.formats.keys import read_entry

MAX_DESCRIPTION = 1024

_TEXT_FIELDS = ("title", "scope", "category", "stale_after", "pinned")
_STRUCTURED_FIELDS = ("tags", "cues", "project", "generated", "sources", "verified", "anchors", "related")
_OUR_FIELDS = _TEXT_FIELDS + _STRUCTURED_FIELDS


def parse(path: str, text: str) -> Entry:
    read = read_entry(path, *frontmatter.parse(text, path))
    fields = read.fields
    metadata = fields.get("metadata")
    if isinstance(metadata, dict):
        ours = {key: _unpack(key, value, path) for key, value in metadata.items() if key in _OUR_FIELDS}
        theirs = {key: value for key, value in metadata.items() if key not in _OUR_FIELDS}
        fields = {key: value for key, value in fields.items() if key != "metadata"} | ours
        if theirs:
            fields["metadata"] = theirs
    return Entry(path, fields, read.body, read.problem)


def write(entry: Entry, previous: str | None = None) -> str:
    """A key of ours that a person put at the top, or wrote as a list, stays so."""
    old = read_entry(entry.path, *frontmatter.parse(previous or "", entry.path)).fields
    inner = old["metadata"] if isinstance(old.get("metadata"), dict) else {}
    ours = {
        key: value for key, value in entry.fields.items() if key in _OUR_FIELDS and (key in inner or key not in old)
    }
    fields = {"name": entry.name} | {key: value for key, value in entry.fields.items() if key not in ours}
    theirs = fields.get("metadata")
    metadata = dict(theirs) if isinstance(theirs, dict) else {}
    for key, value in ours.items():
        is_same = key in inner and _unpack(key, inner[key], entry.path) == value
        metadata[key] = inner[key] if is_same else value if isinstance(value, str) else inline(value)
    return frontmatter.write(fields | {"metadata": metadata} if metadata else fields, entry.body, previous)


def _unpack(key: str, value: Any, path: str) -> Any:
    if key in _TEXT_FIELDS or not isinstance(value, str) or not value.startswith(("[", "{")):
        return value
    try:
        return yaml_text.load(value, path)
    except LimitError:
        raise
    except UnreadableError:
        return value
