"""The pinned entries alone, for an agent that has the soul's tools and was given no prompt or brief."""

from collections.abc import Collection

from harness.agent.page import Page, add_standing_rules
from harness.agent.system_prompt import BUDGET_REMEDY
from harness.base import notices
from harness.base.project import Project
from harness.search.excerpts import Choice, Form
from harness.search.index import Index
from harness.soul.soul import Soul


def pins(soul: Soul, project: Project | None, known: Collection[str] = ()) -> tuple[str, list[Choice]]:
    """The text of those that are not `known`, within the recall budget, and which are in it."""
    project = project.with_root() if project else None
    with Index(soul, linked=True) as index:
        hits = [hit for hit in index.rules(project) if hit.is_pinned and hit.path not in known]
    if not hits:
        return "", []
    budget = soul.settings().number("recall_budget")
    standing = add_standing_rules(page := Page(budget), soul, project, hits, "#")
    if warning := standing.warning(f"the recall_budget of {budget:,} tokens", BUDGET_REMEDY, "`soul doctor`"):
        notices.warn(warning)
    return page.render(), [choice for choice in standing.choices if choice.form != Form.LEFT_OUT]
