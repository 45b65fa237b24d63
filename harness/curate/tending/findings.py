"""What a judge is asked about some neighbourhoods, what it may answer, and the changes that this stands for."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from harness.base.text import fold, keep_ends
from harness.curate.tending import gate
from harness.curate.tending.change import Change, TendAction
from harness.curate.tending.screening import Clean
from harness.formats.entry import Entry

MOST_SHOWN = 12_000


class Same(BaseModel):
    old: str = Field(description="A whole sentence of an entry, copied exactly.")
    new: str = Field(description="The sentence of the result that says all of it, copied exactly.")


class Passage(BaseModel):
    entry: str
    text: str = Field(description="Whole sentences, copied exactly.")


class Finding(BaseModel):
    model_config = ConfigDict(extra="ignore")

    entries: list[str] = Field(description="Their ids.")
    reason: str
    action: Literal["merge", "settle", "skill", "widen", "move"]
    keep: str = Field(default="", description="The id of the entry that stands.")
    title: str = ""
    description: str = ""
    body: str = Field(default="", description="In markdown. It replaces the body of `keep`.")
    addition: str = Field(default="", description="In markdown. It is put after the body of `keep`.")
    same: list[Same] = []
    disputed: list[Passage] = []
    section: str = ""

    @model_validator(mode="before")
    @classmethod
    def _null_means_absent(cls, value: Any) -> Any:
        return {key: item for key, item in value.items() if item is not None} if isinstance(value, dict) else value

    def cleaned(self, clean: Clean) -> "Finding":
        texts = ("reason", "title", "description", "body", "addition")
        return self.model_copy(update={key: clean(getattr(self, key).replace("\0", "")).strip() for key in texts})


class Answer(BaseModel):
    changes: list[Finding]


def shown(entry: Entry, clean: Clean) -> dict[str, Any]:
    body = clean(entry.body)
    fields = {
        "id": entry.path,
        "kind": entry.kind,
        "scope": entry.scope,
        "project": entry.project.name if entry.project and not entry.machine else "",
        "title": clean(entry.title),
        "description": "" if fold(entry.description.rstrip("…")) in fold(entry.body) else clean(entry.description),
        "body": keep_ends(body, MOST_SHOWN),
        "cut": len(body) > MOST_SHOWN,
        "date": _date(entry),
        "sources": len(entry.items("sources")),
        "protected": entry.protected,
        "pinned": entry.pinned,
        "remedy": bool(entry.remedy),
    }
    return {key: value for key, value in fields.items() if value}


def _date(entry: Entry) -> str:
    return str(entry.text("as_of") or entry.generated.get("at") or entry.text("timestamp"))[:10]


def changes_of(finding: Finding, known: Mapping[str, Entry], judge: str) -> list[Change]:
    """One, unless a settling has to be put to the person one way and then the other."""
    entries = tuple(known[path] for path in dict.fromkeys(finding.entries))
    change = Change(TendAction(finding.action), entries, finding.reason, finding.keep, judge=judge)
    if change.action == TendAction.MOVE:
        return [replace(change, section=finding.section.strip("/ "))]
    if change.action == TendAction.SETTLE:
        return _settlings(change, finding.disputed)
    start = finding.body or ("" if change.action == TendAction.SKILL else change.kept.body)
    body = f"{start}\n\n{finding.addition}".strip() if finding.addition else finding.body
    vouched = tuple((each.old, each.new) for each in finding.same)
    change = replace(change, title=finding.title, description=finding.description, body=body, vouched=vouched)
    # Where the judge's word is not enough, a sentence said twice costs less than a change that is lost.
    doubts = dict.fromkeys(loss.text for _, loss in gate.losses(change) if loss.is_doubt) if vouched else {}
    return [replace(change, body="\n\n".join([body or start, *doubts])) if doubts else change]


def _settlings(change: Change, disputed: Sequence[Passage]) -> list[Change]:
    def won_by(winner: str) -> Change:
        way = replace(change, keep=winner, is_unsure=not change.keep)
        parts = (each.text.strip() for loser in way.others for each in disputed if each.entry == loser.path)
        passage = next(parts, "")
        is_whole = any(fold(passage) == fold(loser.body) for loser in way.others)
        return replace(way, passage="" if is_whole else passage)

    if change.keep:
        return [won_by(change.keep)]
    ways = [won_by(entry.path) for entry in sorted(change.entries, key=_date, reverse=True)]
    # A person can turn a whole settling around as they accept it.
    return ways if any(way.passage for way in ways) else ways[:1]
