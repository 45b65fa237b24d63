"""Keeping a linked soul's words out of the reader's commits and parcels, which other people may get."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cache, lru_cache
from itertools import filterfalse

from harness.base.errors import SoulError
from harness.base.workspace import Workspace
from harness.formats.entry import Entry
from harness.harvester.stage_types import Screened
from harness.instance.evidence import Evidence
from harness.instance.transcript import Line
from harness.soul.links import split_name
from harness.soul.soul import Soul, as_named

# So many words in a row are a quotation, and no coincidence.
_RUN = 6


class Borrowed:
    """The linked entries that instances were given, also where the link has gone since."""

    def __init__(self) -> None:
        self._read = cache(_read)
        self._strainers: dict[frozenset[str], Callable[[Line], Line]] = {}

    def among(self, served: Iterable[str], workspace: Workspace) -> list[Entry]:
        return [entry for name in sorted(served) if split_name(name)[0] and (entry := self._read(workspace, name))]

    def kept_from(self, evidence: Evidence, served: frozenset[str], workspace: Workspace) -> Evidence:
        """A tool that printed a linked entry has shown nothing. Those rows become hearsay, which is never quoted."""
        if not (evidence.window and (entries := self.among(served, workspace))):
            return evidence
        if served not in self._strainers:
            self._strainers[served] = _strainer(entries)
        strained = self._strainers[served]
        lines = (tuple(map(strained, each)) for each in (evidence.chosen, evidence.closest, evidence.window))
        chosen, closest, window = lines
        taken = (line.text for line in evidence.window if strained(line) != line)
        return replace(evidence, chosen=chosen, closest=closest, window=window, hearsay=(*evidence.hearsay, *taken))

    def quoted_in(self, item: Screened) -> list[Entry]:
        """Those whose words the note has. What the user said, or the soul holds itself, is not borrowed."""
        if not (entries := self.among(item.served, item.note.instance.workspace)):
            return []
        own = [each.text for each in item.case.neighbours if not split_name(each.id)[0]]
        said = (line.text for line in item.evidence.chosen if line.role == "user")
        return quoted(entries, item.case.text, [*own, *said])


def quoted(entries: Iterable[Entry], text: str, own: Iterable[str]) -> list[Entry]:
    runs = _runs(text).difference(*map(_runs, own))
    return [entry for entry in entries if not runs.isdisjoint(_runs(words_of(entry)))]


def words_of(entry: Entry) -> str:
    return f"{entry.title}\n{entry.description}\n{entry.body}"


def _strainer(entries: list[Entry]) -> Callable[[Line], Line]:
    runs = frozenset[tuple[str, ...]]().union(*(_runs(words_of(entry)) for entry in entries))
    short = {_words(row) for entry in entries for row in words_of(entry).split("\n")} - {()}

    def is_borrowed(row: str) -> bool:
        words = _words(re.sub(r" \([^()]*\)$", "", row))  # `soul recall` puts a score after a title.
        return words in short or not runs.isdisjoint(_in_runs(words))

    @cache
    def strained(line: Line) -> Line:
        rows = line.text.split("\n")
        return line._replace(text="\n".join(filterfalse(is_borrowed, rows))) if line.role == "tool" else line

    return strained


def _read(workspace: Workspace, name: str) -> Entry | None:
    holder, path = split_name(name)
    with suppress(SoulError, OSError):
        return as_named(name, Soul(workspace, holder).entry(path))
    return None


def _words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\w+", text.casefold()))


def _in_runs(words: tuple[str, ...]) -> Iterable[tuple[str, ...]]:
    return (words[start : start + _RUN] for start in range(len(words) - _RUN + 1))


@lru_cache(maxsize=512)
def _runs(text: str) -> frozenset[tuple[str, ...]]:
    return frozenset(_in_runs(_words(text)))
