"""Cleaning text to show or store it. A secret that is named as such in one place may stand bare in another."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import fields, is_dataclass, replace
from enum import Enum
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar, cast

from harness.base.errors import UnreadableError
from harness.base.secrets import environment_secrets, find_secrets, redact
from harness.base.workspace import Workspace
from harness.instance.instance import RECORD, TRANSCRIPT, Instance
from harness.instance.notes import note_files, secrets_of
from harness.instance.roster import remembered
from harness.instance.transcript import Transcript

_Value = TypeVar("_Value")

# Programs look things up by these.
_NAMES = {"id", "path", "sha", "commit", "parents", "trailers", "chain", "instance", "instances", "note_ids", "project"}
_NAMES |= {"note", "proposal", "version", "time", "created", "captured", "soul", "next_step"}
# Letters beside a digit or a sign: what is worth looking up in a transcript.
_UNUSUAL = re.compile(r"(?<![\w!@#$%^&*+-])(?=[\w!@#$%^&*+-]{0,99}?[\d!@#$%^&*+])[\w!@#$%^&*+-]{6,100}+", re.ASCII)
_MOST_WORDS, _MOST_MENTIONS, _AROUND = 40, 8, 300

_by_instance: dict[Path, tuple[object, set[str]]] = {}


class Cleaner:
    """Keep one for a whole listing: it reads each instance's notes once."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._in_notes: dict[str, set[str]] = {}

    def clean(self, value: _Value, *instance_ids: str) -> _Value:
        """A text, or a record or list with texts in it, less the secrets that it or these instances give away."""
        texts: dict[str, str] = {}
        _mapped(value, lambda text: texts.setdefault(text, text))
        ambient = environment_secrets()
        secrets = {secret for text in texts for secret in _found(text, ambient)}
        words = list(dict.fromkeys(word for text in texts for word in _UNUSUAL.findall(text) if not word.isdigit()))
        for name in set(instance_ids):
            # An id may come from another clone's commit.
            if re.fullmatch(r"\w[\w.-]*", name):
                secrets |= self._known_to(Instance(self._workspace, name), words[:_MOST_WORDS])
        return cast(_Value, _mapped(value, lambda text: _redacted(text, frozenset(secrets), ambient)))

    def clean_rows(self, rows: dict[Instance, _Value]) -> list[_Value]:
        """Each row holds its instance's task and record. Few rows have a secret, and it is remembered which."""

        def matters(instance: Instance) -> tuple[bool, list[str]]:
            notes = (f"notes/{file.name}" for file in note_files(instance))
            sources = [RECORD, "TASK.md", "STATE.md", TRANSCRIPT, "notes", *notes]
            return self.clean(rows[instance], instance.id) != rows[instance], sources

        # Another release may know other secrets.
        patterns = Path(__file__).parents[1] / "base/secret_patterns.py"
        found = remembered(f"telltales-{patterns.stat().st_size}", list(rows), matters)
        return [self.clean(row, *[each.id] * tells) for (each, row), tells in zip(rows.items(), found, strict=True)]

    def _known_to(self, instance: Instance, words: list[str]) -> set[str]:
        if instance.id not in self._in_notes:
            self._in_notes[instance.id] = _given_away(instance)
        found = set(self._in_notes[instance.id])
        with suppress(OSError, UnreadableError):
            transcript = Transcript(instance.transcript_path)
            passages = {each for word in words for each in islice(_around(word, transcript), _MOST_MENTIONS)}
            found.update(secret for passage in passages for secret in find_secrets(passage) if secret in words)
        return found


# A server shows nearly the same texts on each page. The environment's secrets are in each key, since they count too.
@lru_cache(maxsize=1024)
def _found(text: str, _ambient: tuple[str, ...]) -> list[str]:
    return find_secrets(text)


@lru_cache(maxsize=1024)
def _redacted(text: str, secrets: frozenset[str], _ambient: tuple[str, ...]) -> str:
    return redact(text, secrets)


def _given_away(instance: Instance) -> set[str]:
    """Its notes are read again only where a file has changed."""
    stamps = []
    for file in (*map(os.fspath, note_files(instance)), str(instance.task_path), str(instance.state_path)):
        with suppress(OSError):
            facts = os.stat(file)
            stamps.append((file, facts.st_ctime_ns, facts.st_size))
    key, known = (stamps, environment_secrets()), _by_instance.get(instance.path)
    if known is None or known[0] != key:
        known = _by_instance[instance.path] = key, secrets_of(instance)
    return known[1]


def _around(word: str, transcript: Transcript) -> Iterator[str]:
    for line in transcript.lines_with(word):
        if (start := line.text.find(word)) >= 0:
            yield line.text[max(0, start - _AROUND) : start + len(word) + _AROUND]


def _mapped(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return value if isinstance(value, Enum) else change(value)
    if isinstance(value, dict):
        return {
            key: each if key in _NAMES and not is_dataclass(each) else _mapped(each, change)
            for key, each in value.items()
        }
    if is_dataclass(value) and not isinstance(value, type):
        parts = {each.name: getattr(value, each.name) for each in fields(value) if each.init}
        return replace(value, **_mapped(parts, change))
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return type(value)(**_mapped(value._asdict(), change))
    if isinstance(value, list | tuple):
        return type(value)(_mapped(each, change) for each in value)
    return value
