"""Which entries took the place of which."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from harness.base.errors import NotFoundError, UnreadableError
from harness.base.text import fold
from harness.formats.entry import Entry
from harness.soul.history import Timeline
from harness.soul.soul import Soul


def absorbed_wording(soul: Soul, timeline: Timeline | None = None) -> dict[str, list[tuple[Entry, str]]]:
    """By folded claim: the entries that were merged away, each with the path of the entry that now holds it."""
    found = defaultdict(list)
    for entry, heir in _absorbed(soul, (timeline or Timeline(soul)).heirs()):
        found[fold(entry.claim)].append((entry, heir))
    return dict(found)


def _absorbed(soul: Soul, heirs: dict[str, str]) -> Iterable[tuple[Entry, str]]:
    for path, heir in heirs.items():
        with suppress(NotFoundError, UnreadableError):
            if not (entry := soul.entry(path)).active and soul.entry(heir).active:
                yield entry, heir
