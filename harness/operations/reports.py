"""Who a soul is, and what waits for a person."""

from typing import Any

from harness.base.project import Project
from harness.operations.links import links
from harness.review.inbox import Item, dropped_notes, inbox
from harness.review.versions import ItemState, ReviewItem, StaleError, Versions, fingerprint, named
from harness.search.index import Index
from harness.soul.soul import Soul

# What front ends need to show an item in a version, and to name that version again.
__all__ = ["ItemState", "ReviewItem", "StaleError", "Versions", "fingerprint", "named"]


def soul_summary(soul: Soul) -> dict[str, Any]:
    identity = soul.identity()
    with Index(soul) as index:
        sections = index.counts()
    return {
        "soul": soul.name,
        "name": identity.name,
        "role": identity.role,
        "version": identity.version,
        "evolution": identity.evolution_count,
        "character": identity.character,
        "values": identity.values,
        "sections": sections,
        "links": [each.as_dict() for each in links(soul)],
        "path": str(soul.path),
    }


def review(soul: Soul, project: Project, *, dropped: bool = False, instance_id: str = "") -> list[Item]:
    """Riskiest first, then with `dropped` the notes that the judge dropped."""
    items = inbox(soul, project) + (dropped_notes(soul) if dropped else [])
    return [item for item in items if not instance_id or instance_id in item.instances]
