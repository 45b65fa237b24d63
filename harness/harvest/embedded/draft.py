"""One claim taken alone: its fate, and its wording if it can be given one."""

import re
from dataclasses import dataclass, replace
from datetime import date
from typing import Literal

from harness.harvest.deixis import mask_literals
from harness.harvest.embedded import verbs
from harness.harvest.embedded.classify import Assessment, assess
from harness.harvest.embedded.features import ONE_TASK, PASSING, RULE_AND_CAUSE
from harness.harvest.embedded.linear import Models
from harness.harvest.embedded.naming import description_of, skill_naming, title_of
from harness.harvest.embedded.orders import as_rule
from harness.harvest.embedded.reword import CannotRewordError, after_story, open_doubt, reword
from harness.harvest.embedded.sentences import NUMBERED, content_stems, sentences
from harness.harvest.embedded.steps import procedure

LONGEST_CLAIM = 6000
MOST_SENTENCES = 80
WORTH_OF_WHAT_IS_LEFT = 0.35
WORTH_WITHOUT_ITS_STORY = 0.85
# A user's "from now on", or a "never" with its cause, already says that it is meant to last.
WORTH_OF_AN_ORDER = 0.5
# Whatever its score, "the renderer is not installed" must not become a standing rule.
_ABSENT_OR_DOWN = re.compile(
    r"(?:\bnot|n't) (?:installed|running|responding)\b|\b(?:is|are) (?:currently |still )?(?:down|offline"
    r"|unreachable)\b|\b(?:right now|at the moment|for now)\b",
    re.I,
)
_WORKED_ONCE = re.compile(
    r"\S.{0,100} and (?:then |now )?(?:it|that|the \w+) (?:built|worked|compiled|went away|went through"
    r"|came back)\b.{0,20}"
)
_CONDITIONAL = re.compile(r"\b(?:if|when|whenever|unless|while|means|even|every)\b", re.I)


@dataclass(frozen=True)
class Draft:
    """`body` is empty where no safe wording exists. A held or dropped note may still have one."""

    fate: Literal["promote", "hold", "drop"]
    reason: str
    assessment: Assessment
    kind: str
    is_hunch: bool = False
    is_passing: bool = False
    title: str = ""
    description: str = ""
    body: str = ""


def draft(text: str, captured: date, models: Models, heading: str = "", by_user: bool = False) -> Draft:
    """`by_user` says that the text is a standing instruction in the user's own words."""
    weighed = _weighed(text, assess(text[:LONGEST_CLAIM], models), by_user)
    if len(text) > LONGEST_CLAIM or len(sentences(text)) > MOST_SENTENCES:
        return replace(weighed, fate="hold", reason="It is too long for the embedded judge to take as one claim.")
    whole = _drafted(weighed, text, captured, models, heading, by_user)
    if whole.fate != "promote" and not (whole.is_hunch or whole.is_passing) and (rest := after_story(text)):
        alone = _drafted(_weighed(rest, assess(rest, models), False), rest, captured, models, heading, False)
        if alone.fate == "promote" and alone.assessment.worth > WORTH_WITHOUT_ITS_STORY:
            return alone
    return whole


def _drafted(weighed: Draft, text: str, captured: date, models: Models, heading: str, by_user: bool) -> Draft:
    try:
        return _worded(weighed, as_rule(text, by_user), captured, models, heading)
    except CannotRewordError as error:
        if weighed.fate == "promote":
            return replace(weighed, fate="hold", reason=f"It looks worth keeping, but {error}.")
        return weighed


def lesson_in_skill(text: str, captured: date, models: Models) -> Draft | None:
    """The statement before a note's numbered steps, if it would be promoted without them."""
    first_step = NUMBERED.search(text)
    opening = [part for part in sentences(text[: first_step.start()] if first_step else "") if not part.endswith(":")]
    lesson = draft(" ".join(opening), captured, models) if opening else None
    return lesson if lesson and lesson.fate == "promote" and lesson.kind == "lesson" else None


def _weighed(text: str, assessment: Assessment, by_user: bool) -> Draft:
    prose = mask_literals(text[:LONGEST_CLAIM])
    is_hunch = bool(open_doubt(prose)) or assessment.hunch > max(assessment.worth, assessment.junk)
    is_passing = assessment.kind != "state" and any(
        (absent := _ABSENT_OR_DOWN.search(part)) and not _CONDITIONAL.search(part, 0, absent.start())
        for part in sentences(prose)
    )
    fate, score = assessment.fate, f"(score {assessment.worth:.2f})"
    if (by_user or RULE_AND_CAUSE.match(text)) and assessment.worth > WORTH_OF_AN_ORDER:
        fate = "promote"
    if _WORKED_ONCE.fullmatch(prose) and verbs.is_past(prose.removeprefix("I ").split()[0]) and fate != "promote":
        fate, is_hunch = "hold", True
    if len(content_stems(prose)) < 2 or re.fullmatch(r"#+ [^\n]*", text):
        fate, reason = "drop", "It is a bare command, heading or fragment, with no claim."
    elif fate == "drop":
        reason = (
            _why_junk(prose) or f"It reads as working state, or as something a later run can see for itself {score}."
        )
    elif is_hunch:
        fate, reason = "hold", "It reads as an unverified hunch, so it waits for evidence."
    elif is_passing:
        fate, reason = "hold", "It may report only a passing condition."
    elif fate == "hold":
        reason = f"The embedded judge cannot tell whether it will last {score}."
    else:
        reason = f"It reads as a durable {'procedure' if assessment.kind == 'skill' else assessment.kind} {score}."
    return Draft(fate, reason, assessment, assessment.kind, is_hunch, is_passing)


def _why_junk(prose: str) -> str:
    if match := ONE_TASK.search(prose):
        return f"It binds only one task (“{match[0]}”)."
    if match := PASSING.search(prose):
        return f"It reports a passing condition (“{match[0]}”)."
    return ""


def _worded(weighed: Draft, text: str, captured: date, models: Models, heading: str) -> Draft:
    is_listed = len(NUMBERED.findall(text)) > 1 and weighed.kind == "lesson"
    if weighed.kind == "skill" or is_listed:
        found = procedure(text, captured, models)
        if found.steps or "```" in found.body:
            title, description = skill_naming(found, heading)
            return replace(weighed, kind="skill", title=title, description=description, body=found.body)
        weighed = replace(weighed, kind="lesson")
    body = reword(text, captured, models, dated=weighed.kind == "state")
    if len(body) < 0.7 * len(text) and weighed.fate == "promote" and assess(body, models).worth < WORTH_OF_WHAT_IS_LEFT:
        raise CannotRewordError("too little of a claim is left once its story is cut")
    return replace(weighed, title=title_of(body, heading), description=description_of(body), body=body)
