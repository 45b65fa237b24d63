"""Where a new entry belongs: its scope and category."""

import re
from typing import Literal, cast, get_args

from harness.harvest.judges.base import Case
from harness.harvest.verdicts import Category

_EVERYWHERE = re.compile(
    r"\b(?:in|for|across|on) (?:all|every|any)(?: of)?(?: the| their| my| our)? (?:projects?|repos?|repositor(?:y"
    r"|ies)|codebases?)\b|\b(?:whatever|regardless of) the project\b",
    re.I,
)
_STYLE = re.compile(
    r"\b(?:indent\w*|tabs|spelling|naming|tone|wording|emojis?|headings?|sentence case|title case|commas?|bullet\w*"
    r"|formatting|docstrings?|line length|style)\b",
    re.I,
)


def scope_of(case: Case, claim: str) -> Literal["project", "global"]:
    """A claim stays in its project unless the note, or whoever captured it, says that it holds everywhere."""
    if case.scope == "global" or case.project is None or (not case.scope and _EVERYWHERE.search(claim)):
        return "global"
    return "project"


def category_of(case: Case, kind: str, claim: str) -> Category:
    if case.category in get_args(Category):
        return cast(Category, case.category)
    if case.origin == "feedback":
        return "feedback"
    if kind == "preference":
        return "style" if _STYLE.search(claim) else "preference"
    return "project" if kind in ("decision", "state") else "technical"
