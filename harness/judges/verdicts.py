"""What a judge may answer. A model reads the field descriptions, which say only what its instructions do not."""

import json
import re
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from harness.formats.entry import EntryKind
from harness.judges.actions import Action

Category = Literal["preference", "project", "style", "technical", "feedback"]


class Edit(BaseModel):
    old: str = Field(description="Exact text that occurs once in the target's body.")
    new: str = Field(description="What replaces it.")


class Section(BaseModel):
    name: str = Field(description="A folder name under knowledge/, in lower case with hyphens.")
    reason: str = ""
    fits_role: bool = True


class Verdict(BaseModel):
    model_config = ConfigDict(extra="ignore", coerce_numbers_to_str=True)

    note: str
    reason: str
    outcome: Action
    kind: EntryKind | None = None
    target: str = Field(
        default="", description="For merge, supersede and retire: a neighbour's id, or note:ID of this request."
    )
    title: str = ""
    body: str = Field(default="", description="In markdown.")
    description: str = Field(default="", description="Optional, except for a new skill.")
    edits: list[Edit] = []
    scope: Literal["project", "global"] | None = None
    category: Category | None = None
    tags: list[str] = Field(default=[], description="Up to five.")
    cues: list[str] = Field(default=[], description="Symptoms and questions that should find the entry.")
    anchors: list[str] = Field(default=[], description="Paths relative to the project.")
    stale_after: str = Field(default="", description="YYYY-MM-DD")
    section: Section | None = None
    quotes: list[str] = Field(default=[], description="Exact words from the note's evidence that support the claim.")
    confirms: list[str] = []

    @property
    def wording(self) -> str:
        """All the text that this verdict would put in the soul."""
        return "\n".join(filter(None, [self.title, self.description, self.body, *(edit.new for edit in self.edits)]))

    @model_validator(mode="before")
    @classmethod
    def _null_means_absent(cls, value: Any) -> Any:
        return {key: item for key, item in value.items() if item is not None} if isinstance(value, dict) else value


class Answer(BaseModel):
    verdicts: list[Verdict]


class MalformedAnswerError(ValueError):
    pass


def strict_schema(model: type[BaseModel] = Answer) -> dict[str, Any]:
    """The model's JSON schema in the subset that every provider's strict mode accepts."""
    schema = model.model_json_schema()
    definitions = schema.pop("$defs", {})

    def tighten(node: Any) -> Any:
        if isinstance(node, list):
            return [tighten(item) for item in node]
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            return tighten(definitions[node["$ref"].rpartition("/")[2]])
        tight = {key: tighten(item) for key, item in node.items() if key not in ("title", "default", "properties")}
        if "properties" in node:
            properties = {name: tighten(item) for name, item in node["properties"].items()}
            tight |= {"properties": properties, "required": list(properties), "additionalProperties": False}
        return tight

    return dict(tighten(schema))


def json_values(text: str) -> list[Any]:
    """The JSON in a reply: one value, JSON Lines, or either inside a code fence or prose. Nothing cut off counts."""
    decoder = json.JSONDecoder()
    opening = re.compile(r'\{\s*"|\[\s*[{\]]')
    values, position = [], 0
    while match := opening.search(text, position):
        try:
            value, position = decoder.raw_decode(text, match.start())
        except (ValueError, RecursionError) as error:
            raise MalformedAnswerError(f"the answer is not whole JSON ({error})") from None
        values.append(value)
    if not values:
        raise MalformedAnswerError("the answer holds no JSON" if text.strip() else "the answer is empty")
    return values


def parse_verdicts(value: Any) -> tuple[list[Verdict], dict[str, str]]:
    """The valid verdicts, and by note id what is wrong with the others."""
    verdicts: list[Verdict] = []
    faults: dict[str, str] = {}
    for item in _flatten(value):
        try:
            verdicts.append(Verdict.model_validate(item))
        except ValidationError as error:
            first = error.errors()[0]
            note = str(item.get("note")) if isinstance(item, dict) else ""
            faults[note] = f"`{'.'.join(map(str, first['loc']))}` does not fit the schema: {first['msg']}"
    return verdicts, faults


def _flatten(value: Any) -> list[Any]:
    found, stack = [], [value]
    while stack:
        item = stack.pop()
        if isinstance(item, dict) and isinstance(item.get("verdicts"), list):
            item = item["verdicts"]
        if isinstance(item, list):
            stack.extend(reversed(item))
        else:
            found.append(item)
    return found
