"""Which entries a model may be shown, and how each is spelled for it."""

import os
import posixpath
from enum import StrEnum
from typing import NamedTuple

from harness.base import clock
from harness.base.bundled import load_prompt
from harness.base.errors import NotFoundError, SoulError, UnreadableError
from harness.base.files import inside, real_path
from harness.base.project import Project, machine_of
from harness.base.text import estimate_tokens, has_conflict_markers, one_line, printable
from harness.formats import skill_keys
from harness.formats.entry import Entry, is_entry_path
from harness.formats.interface import parse_entry
from harness.formats.listings import is_generated
from harness.search.index import Hit, Index
from harness.search.rows import description_of, full_text
from harness.search.shelf import SHORT_ENTRY as SHORT_ENTRY
from harness.search.shelf import doubt_line, spell
from harness.soul.anchors import doubts
from harness.soul.links import linked_name, split_name
from harness.soul.soul import Soul, as_named


class Form(StrEnum):
    WHOLE = "whole"
    SHORTENED = "shortened"
    # A skill, by its description.
    LISTED = "listed"
    LEFT_OUT = "left out"


class Choice(NamedTuple):
    """What became of one entry, and why."""

    path: str
    title: str
    form: Form
    reason: str
    tokens: int = 0
    score: float | None = None
    doubts: tuple[str, ...] = ()

    @classmethod
    def of(cls, hit: Hit, project: Project | None, form: Form, reason: str, text: str = "") -> "Choice":
        score = round(hit.score, 3) if hit.score else None
        return cls(hit.path, hit.title, form, reason, estimate_tokens(text), score, tuple(hit.doubts(project)))

    @property
    def is_given(self) -> bool:
        return self.form in (Form.WHOLE, Form.SHORTENED)


def wording(soul: Soul, name: str, **values: object) -> str:
    return load_prompt(f"agents/recall/{name}.md", soul.workspace.root, **values)


def about_links(soul: Soul) -> str:
    """Empty for a soul with none."""
    prefixes = " or ".join(f"`{linked_name(each.name, '')}`" for each in soul.linked())
    return prefixes and wording(soul, "linked", prefixes=prefixes)


def locate(soul: Soul, given: str) -> str:
    """What is meant by a path, a link from another entry, or a skill's name. The nearest soul that has it gets it."""
    wanted = given.strip().partition("#")[0] if "\0" not in given else ""
    other, path = split_name(wanted)
    souls = {"": soul} | {each.name: each for each in soul.linked()}
    tries = [(name, wanted) for name in souls]
    for name, each in [(other, path), *tries] if other and other in souls else tries:
        if found := _locate(souls[name], each):
            return linked_name(name, found)
    raise NotFoundError(f"The soul {soul.name} has no entry {one_line(given, 200)!r}.", "Search with `recall`.")


def _locate(soul: Soul, given: str) -> str:
    root, given = real_path(soul.path), given.removeprefix(f"{soul.path}/")
    name = posixpath.normpath(given.lstrip("/") or ".")
    in_sections = (f"knowledge/{section}/{name}.md" for section in soul.sections())
    for guess in (name, f"knowledge/{name}", f"{name}.md", f"knowledge/{name}.md", f"skills/{name}", *in_sections):
        # Resolved first, so that no symlink or `..` gives a withheld file another name.
        file = inside(root, guess)
        path = file.relative_to(root).as_posix()
        if path.partition("/")[0] in ("knowledge", "skills") and os.path.exists(file):
            return f"{path}/SKILL.md" if is_entry_path(f"{path}/SKILL.md") and path.startswith("skills/") else path
    return ""


def servable(soul: Soul, path: str, project: Project | None, *, with_manual: bool = False) -> Entry:
    """The entry, unless it is superseded, retired, another project's, half merged, or a skill for a person only."""
    own_path = split_name(path)[1]
    if not is_entry_path(own_path) or is_generated(own_path.lower()):
        raise NotFoundError(f"{path} is not a concept or a skill.", "Search with `recall`.")
    text = soul.read(path)
    if has_conflict_markers(text):
        raise UnreadableError(f"{path} holds an unresolved merge conflict.", "A person has to resolve it.")
    entry = as_named(path, parse_entry(own_path, text))
    if not entry.applies_to(project):
        raise NotFoundError(f"{path} belongs to another project.", "Search with `recall` for what applies here.")
    if not entry.active:
        raise NotFoundError(f"{path} has been superseded or retired.", "Find the current entry with `recall`.")
    if entry.is_skill and not with_manual and skill_keys.is_manual(entry, soul.place(path).parent):
        raise only_for_a_person(entry.name)
    return entry


def only_for_a_person(name: str) -> SoulError:
    return SoulError(
        f"Only the user may invoke the skill {one_line(name, 80)}.", "Go on without it, or ask them to invoke it."
    )


def still_servable(soul: Soul, path: str, project: Project | None, *, with_manual: bool = False) -> Entry | None:
    """For a path from the index: the file may have changed since."""
    try:
        return servable(soul, path, project, with_manual=with_manual)
    except SoulError:
        return None


def only_on_this_machine(index: Index, project: Project | None) -> set[str]:
    return {hit.path for hit in index.everything(project) if machine_of(hit.owner)}


def whole(soul: Soul, entry: Entry, project: Project | None) -> str:
    return _spell(soul, entry, project, full_text(entry), is_shortened=False)


def brief(soul: Soul, entry: Entry, project: Project | None) -> str:
    return _spell(soul, entry, project, description_of(entry), is_shortened=True)


class Bullets(NamedTuple):
    """An entry as an item of a list. A skill is only ever its description."""

    with_path: str
    bare: str
    shortened: str


def bullets(soul: Soul, entry: Entry, project: Project | None) -> Bullets:
    summary = one_line(entry.description, 500)
    if entry.is_skill:
        texts = [f"{entry.name}: {skill_keys.summary(entry, 500)}"] * 3
    else:
        claim = entry.claim.removeprefix("# ").strip().replace("\n", "\n  ").replace("\n  \n", "\n")
        # After a closing fence, nothing else may stand on the line.
        claim += "\n " if claim.endswith("```") else ""
        holder = split_name(entry.path)[0]
        texts = [
            f"{claim} ({entry.path})",
            f"{claim} (from {holder})" if holder else claim,
            f"{summary} ({entry.path}, shortened)",
        ]
    doubt = doubt_line(soul.workspace, doubts(entry, project, clock.today()))
    return Bullets(*(printable(f"- {text} {doubt}".rstrip()) for text in texts))


def _spell(soul: Soul, entry: Entry, project: Project | None, text: str, *, is_shortened: bool) -> str:
    written, reasons = str(entry.generated.get("at") or ""), doubts(entry, project, clock.today())
    return spell(soul.workspace, entry.title, entry.kind, written, entry.path, reasons, text, is_shortened=is_shortened)
