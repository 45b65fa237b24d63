"""The interface that every storage format meets, and the choice of one for a file."""

from collections.abc import Callable
from typing import Protocol

from harness.base.errors import ConfigError
from harness.formats import okf, plain, skill
from harness.formats.entry import Entry, is_skill_path
from harness.formats.listings import Event


class EntryFormat(Protocol):
    def parse(self, path: str, text: str) -> Entry:
        """Raises only LimitError; other faults go in `Entry.problem`."""

    def write(self, entry: Entry, previous: str | None = None) -> str:
        """The file's text. Given `previous`, unknown keys, comments and order survive."""


class KnowledgeFormat(EntryFormat, Protocol):
    def scaffold(self) -> dict[str, str]:
        """The files of an empty knowledge folder."""

    def listings(self, event: Event, read: Callable[[str], str | None]) -> dict[str, str | None]:
        """The generated files as they should be after this event; None deletes one."""


FORMATS: dict[str, KnowledgeFormat] = {"okf": okf, "plain": plain}


def knowledge_format(name: str) -> KnowledgeFormat:
    if name.lower() not in FORMATS:
        raise ConfigError(f"{name!r} is not a knowledge format.", f"Choose from: {', '.join(FORMATS)}.")
    return FORMATS[name.lower()]


def parse_entry(path: str, text: str) -> Entry:
    return _format_of(path, text).parse(path, text)


def write_entry(entry: Entry, previous: str | None, default: KnowledgeFormat) -> str:
    """A file stays in the format that it has; `default` is for new ones and bare markdown."""
    if entry.is_skill:
        return skill.write(entry, previous)
    if previous and (_format_of(entry.path, previous) is okf or plain.has_closing_list(previous)):
        return _format_of(entry.path, previous).write(entry, previous)
    return default.write(entry.changed(type=entry.text("type") or "Lesson", title=entry.title), None)


def _format_of(path: str, text: str) -> EntryFormat:
    if is_skill_path(path):
        return skill
    return okf if text.lstrip().startswith("---") else plain
