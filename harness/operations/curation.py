"""A person shapes the soul by hand: memory.md and the character."""

from collections.abc import Callable
from typing import Any

from harness.base.project import Project
from harness.curate import character, memory_file
from harness.curate.memory_file import Match as Match
from harness.curate.reset import PARTS, named_part
from harness.curate.reset import reset as put_back
from harness.formats.entry import Entry
from harness.operations.workspace import writer
from harness.soul.soul import Soul

MEMORY_PATH = memory_file.PATH
# What each kind of reset does, in words that follow "This will".
RESETS = PARTS

remember = writer(memory_file.remember)
evolve = writer(character.evolve)
held_by_links = memory_file.held_by_links


def memory(soul: Soul) -> dict[str, Any]:
    text = soul.read_optional(MEMORY_PATH)
    items = [{"section": each.section, "text": each.text} for each in memory_file.items(text)]
    return {"path": str(soul.path / MEMORY_PATH), "text": text, "items": items}


def linked_memories(soul: Soul) -> dict[str, int]:
    """By each linked soul that remembers something, how many lines."""
    sizes = {each.name: len(memory_file.items(each.read_optional(MEMORY_PATH))) for each in soul.linked()}
    return {name: size for name, size in sizes.items() if size}


@writer
def forget(
    soul: Soul, project: Project, text: str, choose: Callable[[list[Match]], list[Match]]
) -> tuple[list[Match], str | None]:
    """`choose` is asked where several things match. Returns what was forgotten, and the commit."""
    matches = memory_file.find_matches(soul, text, project)
    chosen = matches if len(matches) == 1 else choose(matches)
    return chosen, memory_file.forget(soul, chosen) if chosen else None


def readiness(soul: Soul) -> tuple[list[Entry], int]:
    """The global learnings that have gathered for the next evolution, and how many it needs."""
    character.restore_identity(soul)
    return character.gathered(soul), soul.settings().number("evolve_after")


@writer
def reset(soul: Soul, name: str, confirm: Callable[[str], bool]) -> tuple[str, bool, str | None]:
    """Returns the part, whether that was confirmed, and the commit if there was anything to reset."""
    part = named_part(name)
    is_confirmed = confirm(f"This will {RESETS[part]}.")
    return part, is_confirmed, put_back(soul, part) if is_confirmed else None
