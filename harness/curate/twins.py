"""Entries that are the very same claim, which `check`, `tend` and a sync may join with nobody reading them."""

import re
from collections import defaultdict
from collections.abc import Iterable

from harness.base.project import same_project
from harness.curate.links import resolve, targets
from harness.formats.entry import Entry
from harness.formats.keys import KNOWN
from harness.language.sameness import verbatim
from harness.language.titles import title_of

_END_OF_WORD = re.compile(r"[,;:.!]?(?:\s|$)|[，。]")


def same_claims(entries: Iterable[Entry]) -> list[list[Entry]]:
    """Sets of two or more, whatever their scopes. The first of each is the one to keep: a person's, else the oldest."""
    found: dict[tuple[object, ...], list[Entry]] = defaultdict(list)
    for entry in sorted(entries, key=seniority):
        # A skill is also the files beside it, and a malformed entry may hold more than could be read.
        if not (entry.is_skill or entry.problem):
            found[_all_it_says(entry)].append(entry)
    return [same for same in found.values() if len(same) > 1]


def by_scope(entries: Iterable[Entry]) -> list[list[Entry]]:
    """In the order given. Each is of the same project, machine or neither as the first of its list."""
    scopes: list[list[Entry]] = []
    for entry in entries:
        own = next((each for each in scopes if _same_scope(each[0], entry)), None)
        if own is None:
            scopes.append(own := [])
        own.append(entry)
    return scopes


def _same_scope(one: Entry, other: Entry) -> bool:
    return one.scope == other.scope and one.machine == other.machine and same_project(one.project, other.project)


def seniority(entry: Entry) -> tuple[bool, bool, str, str]:
    return not entry.pinned, not entry.protected, str(entry.generated.get("at") or entry.text("timestamp")), entry.path


def _all_it_says(entry: Entry) -> tuple[object, ...]:
    """Under the titles "Staging" and "Production", one body is two claims. So it is with a key that is not ours."""
    claim = verbatim(entry.claim)
    title, description = (_beyond(claim, heading) for heading in (entry.title, entry.description))
    return (
        claim,
        "" if title and entry.title == title_of(entry.claim) else title,
        description,
        entry.kind,
        entry.text("as_of"),
        entry.text("stale_after"),
        entry.remedy and entry.remedy.key,
        frozenset(str(anchor.get("path")) for anchor in entry.anchors),
        frozenset(str(field) for field in entry.fields.items() if field[0] not in KNOWN or field[0] == "metadata"),
        tuple(resolve(entry.path, target) for target in targets(entry.body) if ":" not in target),
    )


def _beyond(claim: str, heading: str) -> str:
    """Empty where the heading only quotes the claim."""
    heading = verbatim(heading)
    before, quoted, after = claim.partition(heading.removesuffix("…") or claim)
    ends_well = heading.endswith("…") or _END_OF_WORD.match(after)
    return "" if quoted and not before[-1:].strip() and ends_well else heading
