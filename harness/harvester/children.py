"""The harvest of the instances to which a run or a chat has handed tasks."""

from collections import defaultdict

from harness.base.errors import SoulError
from harness.harvester.report import Report
from harness.harvester.run import Progress, harvest
from harness.instance.instance import Instance
from harness.instance.witnesses import descendants
from harness.soul.soul import Soul


def harvest_children(instance: Instance, progress: Progress = lambda message: None) -> list[Report]:
    """Each into its own soul, under that soul's settings. A soul with nothing to do has no report."""
    by_soul: dict[str, list[Instance]] = defaultdict(list)
    for child in descendants(instance):
        if not (child.is_live or child.is_switched_off):
            by_soul[child.soul].append(child)
    reports = []
    for name, children in by_soul.items():
        try:
            soul = Soul(instance.workspace, name)
            settings = soul.settings({"model": children[-1].record.get("model")})
            reports.append(harvest(soul, settings, instances=children, progress=progress))
        except SoulError as error:
            reports.append(Report(name, "none", errors=[f"{name}: {error.message} {error.hint}"], failed=True))
    return [report for report in reports if not report.is_idle]
