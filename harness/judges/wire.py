"""A request as JSON, and an answer from it: the same for a model, a command and a file."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from harness.base.bundled import load_prompt
from harness.instance.transcript import Line
from harness.judges.protocol import STAYS_PENDING, Case, JudgeError, Judgement, Request
from harness.judges.verdicts import MalformedAnswerError, json_values, parse_verdicts, strict_schema
from harness.soul.soul import Soul

FORMAT = 1
AGENT = "agents/memory-harvest/AGENT.md"
SKILLS = ("harvest-protocol", "rewording", "routing")

# All that a transcript shows of calls such as `capture`.
_BARE_CALLS = re.compile(r"(?:\w+\(\)\s*)+")


def instructions(soul: Soul) -> str:
    """The same for every request, so that a provider can cache it."""
    files = [AGENT, *(f"skills/{name}/SKILL.md" for name in SKILLS)]
    return "\n\n".join(load_prompt(file, soul.workspace.root) for file in files)


def payload(request: Request) -> dict[str, Any]:
    body: dict[str, Any] = {"role": request.role, "sections": list(request.sections)}
    body["notes"] = [_case(case) for case in request.cases]
    if request.objections:
        body["repair"] = [
            {
                "note": objection.note,
                "refused": [verdict.model_dump(exclude_defaults=True) for verdict in objection.verdicts],
                "problems": list(objection.problems),
            }
            for objection in request.objections
        ]
    return body


def whole_request(request: Request, soul: Soul) -> dict[str, Any]:
    """For a judge outside this process: everything needed to answer, instructions and schema included."""
    request_id = hashlib.sha256(" ".join(case.id for case in request.cases).encode()).hexdigest()[:16]
    head = {"format": FORMAT, "id": request_id, "soul": soul.name, "instructions": instructions(soul)}
    return head | payload(request) | {"schema": strict_schema()}


def read_answer(text: str, judge: str) -> Judgement:
    try:
        return Judgement(*parse_verdicts(json_values(text)))
    except MalformedAnswerError as error:
        raise JudgeError(f"The judge {judge} gave no verdicts: {error}.", STAYS_PENDING) from None


def _case(case: Case) -> dict[str, Any]:
    place = case.place
    fields = {
        "id": case.id,
        "text": case.text,
        "heading": case.heading,
        "file": place.file if place else "",
        "file_kind": place.kind if place else "",
        "headings": list(place.headings) if place else [],
        "date": f"{case.observed:%Y-%m-%d %A}",
        "instance": case.instance,
        "origin": case.origin,
        "author": case.author,
        "came_back": case.came_back,
        "project": case.project.name if case.project else "",
        "suggested_scope": case.scope,
        "suggested_category": case.category,
        "disputes": case.about,
        "evidence": _evidence(case.evidence),
        "neighbours": [{key: value for key, value in vars(each).items() if value} for each in case.neighbours],
    }
    return {key: value for key, value in fields.items() if value or key == "text"}


def _evidence(lines: Sequence[Line]) -> list[dict[str, Any]]:
    """A line that recurs stands once, in its last place. Some evidence never becomes none, which would mean more."""
    telling = [line for line in lines if line.role != "assistant" or not _BARE_CALLS.fullmatch(line.text)]
    times = Counter((line.role, line.text, line.failed) for line in reversed(telling or lines))
    return [
        {"from": role, "text": text} | ({"failed": True} if failed else {}) | ({"times": seen} if seen > 1 else {})
        for (role, text, failed), seen in reversed(times.items())
    ]
