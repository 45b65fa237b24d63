"""An entry: one concept or one skill, whatever format it is stored in."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import date
from enum import StrEnum
from typing import Any

from harness.base.clock import parse_time
from harness.base.project import Project, is_served, machine_of
from harness.base.text import first_sentence, one_line
from harness.formats.remedy import Remedy


class EntryKind(StrEnum):
    LESSON = "lesson"
    DECISION = "decision"
    PREFERENCE = "preference"
    STATE = "state"
    SKILL = "skill"


class Scope(StrEnum):
    GLOBAL = "global"
    PROJECT = "project"
    MACHINE = "machine"


class Withdrawal(StrEnum):
    """The values of `status` that take an entry out of use."""

    DEPRECATED = "deprecated"
    SUPERSEDED = "superseded"
    RETIRED = "retired"


KINDS = tuple(kind.value for kind in EntryKind)
CATEGORIES = ("preference", "project", "style", "technical", "feedback")
SECTION_FOR_KIND: dict[str, str] = {
    EntryKind.LESSON: "lessons",
    EntryKind.PREFERENCE: "lessons",
    EntryKind.DECISION: "decisions",
    EntryKind.STATE: "state",
}
RESERVED_NAMES = ("index.md", "log.md")
NOTE_RESOURCE = "soul://note/"
MOST_CUES, LONGEST_CUE = 8, 200

_WITHDRAWN = frozenset(Withdrawal)


def first_word(value: Any) -> str:
    """`Superseded by x` and `**Deprecated**.` say what their first word says."""
    found = re.search(r"\w+", str(value or ""))
    return found[0].lower() if found else ""


def withdraws(status: Any) -> bool:
    return first_word(status) in _WITHDRAWN


def is_skill_path(path: str) -> bool:
    parts = path.split("/")
    return len(parts) == 3 and parts[0] == "skills" and parts[2] == "SKILL.md" and not parts[1].startswith(".")


def is_concept_path(path: str) -> bool:
    return (
        path.startswith("knowledge/")
        and path.endswith(".md")
        and "/." not in path
        and path.rpartition("/")[2] not in RESERVED_NAMES
    )


def is_entry_path(path: str) -> bool:
    return is_concept_path(path) or is_skill_path(path)


def section_of(path: str) -> str:
    """The folder directly under knowledge/; `skills` for a skill; empty for a concept at the top."""
    parts = path.split("/")
    return "skills" if parts[0] == "skills" else parts[1] if len(parts) > 2 else ""


def reach_of(owner: Project | None) -> str:
    """Where what belongs to this project or machine holds, for a person."""
    if machine := machine_of(owner):
        return "this machine" if is_served(owner, None) else f"the machine {machine}"
    return f"the project {owner.name}" if owner else "every project"


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value in (None, "") else [value]


def bounded_cues(cues: Iterable[Any]) -> list[str]:
    # Unquoted, `Error: no space` is a mapping to YAML.
    texts = (" ".join(f"{k}: {v}" for k, v in cue.items()) if isinstance(cue, dict) else cue for cue in cues)
    return list(dict.fromkeys(filter(None, (one_line(str(text or ""), LONGEST_CUE) for text in texts))))[:MOST_CUES]


@dataclass(frozen=True)
class Entry:
    path: str
    fields: dict[str, Any] = field(default_factory=dict)
    body: str = ""
    # Set where the file is malformed. What could be read is still here.
    problem: str = ""

    def changed(self, body: str | None = None, **fields: Any) -> "Entry":
        """A copy with these fields set. An empty value removes its field."""
        kept = {key: value for key, value in (self.fields | fields).items() if key not in fields or value}
        return replace(self, fields=kept, body=self.body if body is None else body.strip("\n"))

    def text(self, key: str) -> str:
        value = self.fields.get(key)
        return value.strip() if isinstance(value, str) else ""

    def stated(self, key: str) -> list[Any]:
        """At the top, and under `metadata`, where a skill's own keys belong."""
        places = (self.fields, self.fields.get("metadata"))
        return [place[key] for place in places if isinstance(place, dict) and key in place]

    def items(self, key: str) -> list[Any]:
        return as_list(self.fields.get(key))

    @property
    def is_skill(self) -> bool:
        return is_skill_path(self.path)

    @property
    def name(self) -> str:
        return self.path.split("/")[1] if self.is_skill else self.path.rpartition("/")[2].removesuffix(".md")

    @property
    def section(self) -> str:
        return section_of(self.path)

    @property
    def kind(self) -> EntryKind:
        if self.is_skill:
            return EntryKind.SKILL
        named = self.text("type").lower()
        return EntryKind(named) if named in SECTION_FOR_KIND else EntryKind.LESSON

    @property
    def title(self) -> str:
        heading = self.body.partition("\n")[0] if self.body.startswith("# ") else ""
        return one_line(self.text("title") or heading[2:] or self.name.replace("-", " "))

    @property
    def description(self) -> str:
        return one_line(self.text("description")) or first_sentence(self.body)

    @property
    def claim(self) -> str:
        return self.body or self.text("description") or self.title

    @property
    def tags(self) -> list[str]:
        return [str(tag) for tag in self.items("tags") if tag]

    @property
    def cues(self) -> list[str]:
        """Symptoms and questions under which it is to be found. They are searched, and never served."""
        return bounded_cues(self.items("cues"))

    @property
    def category(self) -> str:
        return self.text("category").lower()

    @property
    def scope(self) -> Scope:
        if self.machine:
            return Scope.MACHINE
        # One that names no project or machine is served nowhere.
        is_narrow = first_word(self.fields.get("scope")) in (Scope.PROJECT, Scope.MACHINE)
        return Scope.PROJECT if self.project or is_narrow else Scope.GLOBAL

    @property
    def machine(self) -> str:
        return machine_of(self.project)

    @property
    def remedy(self) -> Remedy | None:
        return Remedy.from_dict(self.fields.get("remedy"))

    @property
    def project(self) -> Project | None:
        return (
            None
            if first_word(self.fields.get("scope")) == Scope.GLOBAL
            else Project.from_dict(self.fields.get("project"))
        )

    @property
    def reach(self) -> str:
        return reach_of(self.project) if self.project or self.scope == Scope.GLOBAL else "no project"

    def applies_to(self, project: Project | None) -> bool:
        return self.scope == Scope.GLOBAL or is_served(self.project, project)

    @property
    def active(self) -> bool:
        """False once superseded or retired: the file stays for links and history, and is never served."""
        return not any(map(withdraws, self.stated("status")))

    @property
    def pinned(self) -> bool:
        return any(first_word(value) in ("true", "yes", "y", "on", "1") for value in self.stated("pinned"))

    def is_past_due(self, today: date) -> bool:
        due = parse_time(self.text("stale_after"))
        return due is not None and today >= due.date()

    @property
    def source_notes(self) -> list[str]:
        resources = (str(source.get("resource")) for source in self.items("sources") if isinstance(source, dict))
        return [resource.removeprefix(NOTE_RESOURCE) for resource in resources if resource.startswith(NOTE_RESOURCE)]

    @property
    def anchors(self) -> list[dict[str, Any]]:
        """The project files that the claim depends on, each with at least a `path`."""
        return [item if isinstance(item, dict) else {"path": str(item)} for item in self.items("anchors")]

    @property
    def generated(self) -> dict[str, Any]:
        value = self.fields.get("generated")
        return value if isinstance(value, dict) else {}

    @property
    def accepted_by(self) -> list[str]:
        actors = (str(event.get("by")) for event in self.items("verified") if isinstance(event, dict))
        return [actor for actor in actors if actor.startswith("human:")]

    @property
    def digest(self) -> str:
        """Of the wording. A harvest stores it, so that a person's later edit shows without reading history."""
        wording = " ".join(f"{self.title} {self.description} {self.body}".split())
        return hashlib.sha256(wording.encode(errors="replace")).hexdigest()[:12]

    @property
    def protected(self) -> bool:
        """True where a person wrote, edited, accepted or pinned it. What no harvest wrote counts as theirs."""
        by_person = str(self.generated.get("by")).startswith("human:")
        return by_person or self.pinned or bool(self.accepted_by) or self.generated.get("digest") != self.digest
