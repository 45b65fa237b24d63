"""How a soul stands: who it is, what it holds, and what waits for a person."""

from collections import Counter
from typing import Any

from harness.base.project import Project
from harness.instance.notes import instances_of
from harness.instance.receipts import pending_files
from harness.operations.links import links
from harness.review.inbox import Item, dropped_notes, inbox, waiting
from harness.review.versions import ItemState, ReviewItem, StaleError, Versions, fingerprint, named
from harness.search.index import Index
from harness.soul.soul import Soul

# What front ends need to show an item in a version, and to name that version again.
__all__ = ["ItemState", "ReviewItem", "StaleError", "Versions", "fingerprint", "named"]

_MOST_LISTED = 50


def status(soul: Soul, project: Project) -> dict[str, Any]:
    from harness.connect.hook_log import recent_failure
    from harness.harvester.report import last_harvest
    from harness.instance.repeats import find_repeats
    from harness.instance.usage import usage_report
    from harness.judges.choice import judge_spec

    settings = soul.settings()
    instances = list(instances_of(soul.workspace, soul.name))
    with Index(soul) as index:
        sections = dict(sorted(index.counts().items()))
    waits, usage = waiting(soul, project), usage_report(soul)
    lists = {"most_used": usage.most_used, "never_used": usage.never_used, "disputed": usage.disputed}
    return {
        "soul": soul.name,
        "path": str(soul.path),
        "commit": soul.head(),
        "review": settings.text("review"),
        "judge": judge_spec(settings),
        "entries": sum(sections.values()),
        "sections": sections,
        "links": [each.as_dict() for each in links(soul)],
        "instances": dict(Counter(instance.status for instance in instances)),
        "pending": sum(len(pending_files(instance)) for instance in instances),
        "held": waits.held,
        "lapsed": waits.lapsed,
        "proposed": waits.proposed,
        "unreviewed": waits.unreviewed,
        "doubtful": waits.doubtful,
        "waiting": waits.total,
        "last_harvest": last_harvest(soul),
        "repeats": {key: value for key, value in find_repeats(soul).as_dict().items() if key != "failures"},
        "hook_failure": recent_failure(soul.workspace) or None,
        "uncommitted": soul.uncommitted(),
        **{
            name: [each._asdict() | {"uses": each.uses} for each in found[:_MOST_LISTED]]
            for name, found in lists.items()
        },
        "never_used_count": len(lists["never_used"]),
    }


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
