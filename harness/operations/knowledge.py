"""Asking a soul what it knows. Whatever an instance is given is recorded, so that its echo is no new evidence."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

from harness.base.config import Settings
from harness.base.errors import SoulError
from harness.base.project import Project
from harness.instance.instance import Instance, Use, record_served
from harness.search import with_memory
from harness.search.database import Progress
from harness.search.index import Hit, Index
from harness.search.memory_cache import KIND
from harness.soul.links import split_name
from harness.soul.soul import Soul

if TYPE_CHECKING:
    from harness.agent.system_prompt import Prompt


def recall(
    soul: Soul,
    project: Project,
    query: str,
    k: int,
    *,
    lexical: bool,
    instance: Instance | None = None,
    progress: Progress | None = None,
) -> list[Hit]:
    hits = with_memory.recall(soul, query, project, k, lexical=lexical, progress=progress)
    if instance:
        record_served(instance, [hit.path for hit in hits if hit.kind != KIND], Use.LISTED)
    return hits


def prompt(
    soul: Soul, project: Project, task: str, settings: Settings, instance: Instance | None = None, **options: Any
) -> "Prompt":
    """`options` are those of `build_prompt`."""
    from harness.agent.system_prompt import build_prompt

    built = build_prompt(soul, project, task, settings, **options)
    if instance:
        from harness.instance.usage import record_shown

        record_shown(instance, built.recalled, built.whole)
    return built


def feedback(
    soul: Soul, project: Project, path: str, helped: bool, why: str, instance: Instance | None = None
) -> tuple[Instance, str, str | None]:
    """Returns who recorded it, the entry's path, and where that was wrong the note that says so."""
    from harness.agent.memory import give_feedback

    instance = instance or Instance.inbox(soul.workspace, soul.name)
    entry, note = give_feedback(soul, instance, project, path, helped, why)
    if note and split_name(entry.path)[0]:
        from harness.harvester.run import settle_linked
        from harness.instance.notes import read_note

        with suppress(OSError):  # In a run's sandbox, the next harvest passes it on.
            settle_linked(soul, [read_note(instance, f"{note}.md")])
    return instance, entry.path, note or None


def reindex(soul: Soul, progress: Progress) -> dict[str, Any]:
    with Index(soul, progress) as index:
        index.rebuild()
        if index.in_memory:
            raise SoulError(f"The index cannot be saved in {index.path.parent}.", "Check its permissions and space.")
        index.embed()
        entries = sum(index.counts().values())
        facts = {"entries": entries, "vectors": entries - index.backlog(), "path": str(index.path)}
    # A search goes by words for as long as any linked soul lacks its vectors.
    with Index(soul, progress, linked=True, whole=True) as index:
        index.embed()
    return facts
