"""Keeping a linked soul's words out of the reader's commits and parcels, which other people may get."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cache, lru_cache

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

    def among(self, served: Iterable[str], workspace: Workspace) -> list[Entry]:
        return [entry for name in sorted(served) if split_name(name)[0] and (entry := self._read(workspace, name))]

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


def without(entries: list[Entry], evidence: Evidence) -> Evidence:
    """A tool that printed a linked entry has shown nothing. Those rows become hearsay, which is never quoted."""
    if not entries:
        return evidence
    runs = frozenset[tuple[str, ...]]().union(*(_runs(words_of(entry)) for entry in entries))
    short = {_words(row) for entry in entries for row in words_of(entry).split("\n")} - {()}
    taken: list[str] = []

    def is_borrowed(row: str) -> bool:
        words = _words(re.sub(r" \([^()]*\)$", "", row))  # `soul recall` puts a score after a title.
        return words in short or not runs.isdisjoint(_in_runs(words))

    @cache
    def kept(line: Line) -> Line:
        rows = line.text.split("\n") if line.role == "tool" else []
        if not (borrowed := set(filter(is_borrowed, rows))):
            return line
        taken.append(line.text)
        return line._replace(text="\n".join(row for row in rows if row not in borrowed))

    chosen, closest, window = (tuple(map(kept, each)) for each in (evidence.chosen, evidence.closest, evidence.window))
    return replace(evidence, chosen=chosen, closest=closest, window=window, hearsay=(*evidence.hearsay, *taken))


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
