"""Putting neighbourhoods to a judge, outside the lock, with one chance to repair what the gate refuses."""

import json
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from pydantic import ValidationError

from harness.base.bundled import load_prompt
from harness.base.config import Settings
from harness.base.threads import in_background
from harness.curate.tending import gate
from harness.curate.tending.findings import MOST_SHOWN, Answer, Finding, changes_of, shown
from harness.curate.tending.memo import Memo, name_of
from harness.curate.tending.proposing import Inbox
from harness.curate.tending.report import Refused, Tending
from harness.curate.tending.screening import screen_for
from harness.formats.entry import Entry
from harness.harvester.pacing import Pacing
from harness.judges import wire
from harness.judges.command_judge import CommandJudge, FunctionJudge
from harness.judges.protocol import STAYS_PENDING, JudgeError, TooLargeError, UnavailableError
from harness.judges.verdicts import MalformedAnswerError, json_values, strict_schema
from harness.search.database import Progress
from harness.soul.soul import Soul

if TYPE_CHECKING:
    from harness.judges.model_judge import ModelJudge

AGENT = "agents/tender/AGENT.md"

_MOST_CHARACTERS = 48_000
_STAYS_UNREAD = "Its entries are left for the next tend."

Neighbourhood = Sequence[Entry]


class _NoTenderError(JudgeError):
    """A program that only knows verdicts."""


class _Objection(NamedTuple):
    refused: Any
    entries: list[str]
    problems: list[str]


@dataclass
class _Consultation:
    read: list[Neighbourhood] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    objections: list[_Objection] = field(default_factory=list)
    errors: list[JudgeError] = field(default_factory=list)


class Consultant:
    def __init__(
        self, soul: Soul, judge: "ModelJudge | CommandJudge | FunctionJudge", unread: Sequence[Neighbourhood]
    ) -> None:
        self._soul, self._judge, self._unread = soul, judge, unread
        self._known = {entry.path: entry for entries in unread for entry in entries}
        self._clean = screen_for(self._known.values())
        self._instructions = load_prompt(AGENT, soul.workspace.root)
        self._head = {"role": soul.identity().role or soul.name, "sections": soul.sections()}

    def consult(
        self, settings: Settings, memo: Memo, inbox: Inbox, report: Tending, token_room: int | None, progress: Progress
    ) -> None:
        """Until all are read, the cap is reached, or enough is found to fill the inbox. Each answer is kept at once."""
        pacing = Pacing(self._judge, settings, report, token_room)
        waiting = deque(_batches(self._unread, settings.number("harvest_batch")))
        flying: deque[Future[_Consultation]] = deque()
        progress(doing := f"Tending with {self._judge.name}", 0, len(self._unread))
        while True:
            while waiting and not inbox.is_full and pacing.may_start(len(flying)):
                flying.append(in_background(partial(self._consult, waiting.popleft())))
            if not flying:
                break
            done = flying.popleft().result()
            self._keep(done, memo, inbox, report)
            if declined := [error for error in done.errors if isinstance(error, _NoTenderError)]:
                report.fail(declined[0], fault=False)
                pacing.stopped = True
            pacing.landed([_reworded(each) for each in done.errors if each not in declined], was_of_use=bool(done.read))
            progress(doing, report.judged, len(self._unread))
        if waiting and not pacing.stopped and not inbox.is_full:
            report.fail("The token cap was reached. Tend again to go on, or raise --max-tokens.", fault=False)

    def _keep(self, done: _Consultation, memo: Memo, inbox: Inbox, report: Tending) -> None:
        def home(finding: Finding) -> Neighbourhood:
            return max(done.read, key=lambda entries: sum(entry.path in finding.entries for entry in entries))

        for entries in done.read:
            memo.record(entries, [each for each in done.findings if home(each) is entries], self._known)
        if done.read:
            memo.save()
        for finding in done.findings:
            inbox.offer(changes_of(finding, self._known, self._judge.name)[0])
        for refused, paths, problems in done.objections:
            action = refused.get("action") if isinstance(refused, dict) else ""
            report.refused.append(Refused(self._clean(str(action or "change")), paths, problems))
        report.judged += len(done.read)
        report.pending -= len(done.read)

    def _consult(self, batch: list[Neighbourhood]) -> _Consultation:
        """This runs in a thread."""
        entries = {entry.path: entry for entries in batch for entry in entries}
        try:
            findings, objections = self._sift(self._ask(batch, entries, []), entries)
        except TooLargeError as error:
            if len(batch) == 1:
                return _Consultation(errors=[error])
            one, other = self._consult(batch[: len(batch) // 2]), self._consult(batch[len(batch) // 2 :])
            objected, errors = one.objections + other.objections, one.errors + other.errors
            return _Consultation(one.read + other.read, one.findings + other.findings, objected, errors)
        except JudgeError as error:
            return _Consultation(errors=[error])
        if not objections:
            return _Consultation(batch, findings)
        named = {path for each in objections for path in each.entries}
        disputed = [each for each in batch if any(entry.path in named for entry in each)] or batch
        try:
            repaired, still = self._sift(self._ask(disputed, entries, objections), entries)
        except JudgeError as error:
            # It never had its chance, so those neighbourhoods count as unread.
            read = [each for each in batch if each not in disputed]
            return _Consultation(read, findings if read else [], errors=[error])
        answered = {path for each in repaired for path in each.entries}
        answered.update(path for each in still for path in each.entries)
        given_up = [each for each in objections if answered.isdisjoint(each.entries) and (each.entries or not answered)]
        return _Consultation(batch, [*findings, *(each for each in repaired if each not in findings)], still + given_up)

    def _ask(self, batch: list[Neighbourhood], known: dict[str, Entry], objections: list[_Objection]) -> list[Any]:
        judge, neighbourhoods = self._judge, [[entry.path for entry in entries] for entries in batch]
        paths = dict.fromkeys(path for each in neighbourhoods for path in each)
        entries = [shown(known[path], self._clean) for path in paths]
        question = self._head | {"entries": entries, "neighbourhoods": neighbourhoods}
        if objections:
            question["repair"] = [{"refused": each.refused, "problems": each.problems} for each in objections]
        if isinstance(judge, CommandJudge | FunctionJudge):
            # A program that only knows verdicts finds every field that it expects, and no note to judge.
            name = name_of(known[path] for path in paths)
            head = {"format": wire.FORMAT, "id": name, "soul": self._soul.name, "notes": []}
            text = judge.ask(head | {"instructions": self._instructions, "schema": strict_schema(Answer)} | question)
        else:
            text = judge.ask(self._instructions, json.dumps(question, ensure_ascii=False), strict_schema(Answer))
        try:
            answer = json_values(text)[0]
        except MalformedAnswerError as error:
            raise JudgeError(f"The judge {judge.name} gave no usable answer: {error}.", _STAYS_UNREAD) from None
        if isinstance(answer, dict) and isinstance(answer.get("changes"), list):
            return list(answer["changes"])
        if isinstance(judge, CommandJudge | FunctionJudge):
            raise _NoTenderError(
                f"The judge {judge.name} answered with no list of `changes`, so only code has tended.",
                "Teach it to answer `neighbourhoods`, or tend with another --judge.",
            )
        raise JudgeError(f"The judge {judge.name} answered with no list of changes.", _STAYS_UNREAD)

    def _sift(self, answers: list[Any], known: dict[str, Entry]) -> tuple[list[Finding], list[_Objection]]:
        findings, objections = [], []
        for answer in answers:
            try:
                finding = Finding.model_validate(answer).cleaned(self._clean)
            except ValidationError as error:
                first = error.errors()[0]
                named = [path for path in known if json.dumps(path) in json.dumps(answer)]
                problem = f"`{'.'.join(map(str, first['loc']))}` does not fit the schema: {first['msg']}"
                objections.append(_Objection(answer, named, [problem]))
                continue
            problems = [f"{path[:120]!r} is no entry of this request" for path in finding.entries if path not in known]
            problems += [] if finding.entries else ["it names no entry"]
            changes = [] if problems else changes_of(finding, known, self._judge.name)
            problems += dict.fromkeys(each for change in changes for each in gate.problems(self._soul, change))
            if problems:
                named = [path for path in finding.entries if path in known]
                refused = finding.model_dump(exclude_defaults=True)
                objections.append(_Objection(refused, named, list(map(self._clean, problems))))
            else:
                findings.append(finding)
        return findings, objections


def _reworded(error: JudgeError) -> JudgeError:
    kind = UnavailableError if isinstance(error, UnavailableError) else JudgeError
    return kind(error.message, error.hint.replace(STAYS_PENDING, _STAYS_UNREAD))


def _batches(neighbourhoods: Sequence[Neighbourhood], size: int) -> Iterator[list[Neighbourhood]]:
    batch: list[Neighbourhood] = []
    filled = 0
    for entries in neighbourhoods:
        length = sum(min(len(entry.body), MOST_SHOWN) + len(entry.description) for entry in entries)
        if batch and (len(batch) >= size or filled + length > _MOST_CHARACTERS):
            yield batch
            batch, filled = [], 0
        batch.append(entries)
        filled += length
    yield batch
