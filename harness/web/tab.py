"""What the server remembers of one tab: what it can undo, and what its next page has to say."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple


class Step(NamedTuple):
    """One press of a button, which Undo takes back whole."""

    summary: str
    # Oldest first.
    commits: Sequence[str]
    # The page to show again.
    place: str = ""


class Notice(NamedTuple):
    text: str
    is_problem: bool = False
    # What it is shown beside.
    item: str = ""


class Draft(NamedTuple):
    """A form that was refused, as it was filled in."""

    item: str = ""
    fields: Mapping[str, str] = {}


@dataclass
class News:
    """For one page. What no item on the page takes is left for its top, so that nothing is lost."""

    notices: list[Notice]
    draft: Draft
    is_draft_shown: bool = False

    def __post_init__(self) -> None:
        self.is_refusal = any(each.is_problem for each in self.notices)

    def take_problems(self, item: str) -> list[Notice]:
        taken = [each for each in self.notices if each.is_problem and each.item == item]
        self.notices = [each for each in self.notices if each not in taken]
        return taken

    def take_draft(self, item: str, form: str = "") -> Mapping[str, str]:
        """What was typed into that form of the item. With no form named, whatever no form has taken."""
        if self.draft.item != item or (form != self.draft.fields.get("form") if form else self.is_draft_shown):
            return {}
        self.is_draft_shown = True
        return self.draft.fields


@dataclass
class Tab:
    """Requests that name no tab, as a script's do, share one."""

    steps: list[Step] = field(default_factory=list)
    # Shown once, on the page that follows a decision.
    notices: list[Notice] = field(default_factory=list)
    # Shown with its item, until the tab's next decision.
    draft: Draft = field(default_factory=Draft)

    def remember(self, step: Step) -> None:
        self.steps.append(step)
        self.draft = Draft()
        self.notices.append(Notice(step.summary))

    def take_news(self) -> News:
        notices, self.notices = self.notices, []
        return News(notices, self.draft)
