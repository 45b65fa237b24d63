"""How a soul stands: what it holds, what waits, and what gets used. The instances are listed once for all of it."""

from collections import Counter
from typing import Any

from harness.base.project import Project
from harness.connect.hook_log import recent_failure
from harness.harvester.report import last_harvest
from harness.instance.notes import instances_of
from harness.instance.receipts import tallies
from harness.instance.repeats import count_repeats
from harness.instance.usage import usage_report
from harness.judges.choice import judge_spec
from harness.operations.links import links
from harness.review.waiting import waiting
from harness.search.index import Index
from harness.soul.soul import Soul

_MOST_LISTED = 50


def status(soul: Soul, project: Project) -> dict[str, Any]:

    settings = soul.settings()
    instances = list(instances_of(soul.workspace, soul.name))
    with Index(soul) as index:
        sections = dict(sorted(index.counts().items()))
    waits, usage = waiting(soul, project, instances), usage_report(soul, instances)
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
        "pending": sum(len(each.pending) for each in tallies(instances)),
        "held": waits.held,
        "lapsed": waits.lapsed,
        "proposed": waits.proposed,
        "unreviewed": waits.unreviewed,
        "doubtful": waits.doubtful,
        "waiting": waits.total,
        "last_harvest": last_harvest(soul),
        "repeats": count_repeats(soul, instances),
        "hook_failure": recent_failure(soul.workspace) or None,
        "uncommitted": soul.uncommitted(),
        **{
            name: [each._asdict() | {"uses": each.uses} for each in found[:_MOST_LISTED]]
            for name, found in lists.items()
        },
        "never_used_count": len(lists["never_used"]),
    }
