"""A soul in few words, for a session that has no task yet, or a file that every session reads."""

import re
from typing import NamedTuple

from harness.base.bundled import load_prompt
from harness.base.project import Project
from harness.base.text import estimate_tokens, printable, shorten
from harness.instance import serving
from harness.instance.prompt import identity_text, standing_text
from harness.search.index import Index
from harness.search.reader import Hit
from harness.soul.soul import Soul

# The most of the room that each may take. Lessons get what they leave.
_STATE_SHARE = 0.2
_MEMORY_SHARE = 0.3
_IDENTITY_SHARE = 0.25
_PREFERENCE_SHARE = 0.5
_SKILL_SHARE = 0.3
_SHORTEST_LINE = 12


class Brief(NamedTuple):
    text: str
    given: list[str]
    left_out: int


def wording(soul: Soul, name: str, **values: object) -> str:
    return load_prompt(f"agents/hosted/{name}.md", soul.workspace.root, soul=soul.name, **values)


def build_brief(soul: Soul, project: Project | None, opening: str, budget: int, state: str = "") -> Brief:
    """At most `budget` tokens, which must leave room for `opening`."""
    with Index(soul) as index:
        most = budget // _SHORTEST_LINE
        total = sum(index.counts(project or Project(path="")).values())
        preferences, skills = (index.of_kind(kind, project, most) for kind in ("preference", "skill"))
        others = [hit for hit in index.newest(project, most) if hit.kind not in ("preference", "skill")]
    page = _Page(soul, project, budget - estimate_tokens(opening + wording(soul, "more", number=f"{total:,}")) - 2)
    room = page.room
    who = f"{standing_text(soul, 'SOUL.md')}\n\n{identity_text(soul.identity())}"
    page.add_text("Who you are", who, int(room * _IDENTITY_SHARE))
    page.add_text("Always keep in mind", standing_text(soul, "memory.md"), int(room * _MEMORY_SHARE))
    page.add_text("Your state when this session was last active", state, int(room * _STATE_SHARE))
    page.add_list("Preferences", preferences, int(page.room * _PREFERENCE_SHARE) if others or skills else page.room)
    page.add_list("Skills", skills, int(page.room * _SKILL_SHARE) if others else page.room)
    # What was learned in this project is likelier to matter here than what holds anywhere.
    page.add_list(
        "What earlier sessions learned", sorted(others, key=lambda hit: not hit.fields.get("project")), page.room
    )
    left_out = max(0, total - page.listed)
    closing = [wording(soul, "more", number=f"{left_out:,}")] if left_out else []
    return Brief("\n\n".join([opening, *page.sections, *closing]), page.given, left_out)


class _Page:
    def __init__(self, soul: Soul, project: Project | None, room: int) -> None:
        self._soul, self._project, self.room = soul, project, room
        self.sections: list[str] = []
        self.given: list[str] = []
        self.listed = 0

    def add_text(self, title: str, text: str, room: int) -> None:
        if not re.search(r"(?m)^[^#\s]", text):
            return
        # Its headings go beneath ours, and those with nothing under them go.
        text = re.sub(r"(?m)^(#{1,6}) .*\n*(?=^\1 |\Z)", "", printable(text))
        text = re.sub(r"(?m)^(#{1,4}) ", r"##\1 ", text).strip()
        if text := _fitted(text, room - estimate_tokens(title) - 6):
            self._add(f"## {title}\n\n{text}")

    def add_list(self, title: str, hits: list[Hit], room: int) -> None:
        lines = []
        room -= estimate_tokens(title) + 3
        for hit in hits:
            if room >= _SHORTEST_LINE and (entry := serving.still_servable(self._soul, hit.path, self._project)):
                line = serving.line(self._soul, entry, self._project)
                if (cost := estimate_tokens(line + "\n")) <= room:
                    room -= cost
                    lines.append(line)
                    self.given += [] if entry.is_skill else [entry.path]
        if lines:
            self.listed += len(lines)
            self._add("\n".join([f"## {title}", "", *lines]))

    def _add(self, section: str) -> None:
        self.sections.append(section)
        self.room -= estimate_tokens(section + "\n\n")


def _fitted(text: str, room: int) -> str:
    if room < _SHORTEST_LINE:
        return ""
    if estimate_tokens(text) <= room:
        return text
    text = shorten(text, 4 * room)
    while estimate_tokens(text) > room:
        text = shorten(text, len(text) * 9 // 10)
    # Half a line could say the opposite of the whole, and an open fence would swallow all that follows.
    text = f"{text.rpartition(chr(10))[0].rstrip()}\n…" if "\n" in text else text
    return text + "\n```" * (len(re.findall(r"(?m)^\s*```", text)) % 2)
