"""What a project tells any agent: its AGENTS.md and CLAUDE.md files, and the skills that are installed.

They are neither the user's words nor the soul's, so they reach a transcript only where no harvest reads evidence.
"""

import os
import re
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from harness.agent.installed_skills import InstalledSkills, Skill, say_once
from harness.agent.page import Page
from harness.base import notices
from harness.base.errors import UnreadableError
from harness.base.files import read_text, real_path
from harness.base.text import count, estimate_tokens, one_line
from harness.formats import marked_block, skill, skill_keys
from harness.search import excerpts
from harness.soul.anchors import not_ignored
from harness.soul.soul import Soul

_INSTRUCTIONS = ("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md")
# What a link may lead to. Any other file, such as .env or .git/config, was not written for an agent.
_PROSE = (".md", ".mdc", ".txt", "rules")
_CODE = re.compile(r"(?ms)^ *```.*?^ *```|`[^`\n]*`")
_IMPORT = re.compile(r"(?<!\S)@(\S+\.md)\b")


class ProjectFiles:
    """Gives each text once. `budget` is in tokens, for each call; 0 leaves the project's files unread."""

    def __init__(self, soul: Soul, top: str | Path, budget: int, folder: str = "") -> None:
        self._soul, self._top, self._budget = soul, real_path(top), budget
        self._wording = partial(excerpts.wording, soul)
        self._given: set[tuple[Path, str]] = set()
        # From the top to the folder where the person started us.
        self._start = [self._top, *self._folders_down_to(folder or os.getcwd())]

    def for_prompt(self) -> str:
        return self._lay_out(self._start, self.skills())

    def for_paths(self, paths: Iterable[str]) -> str:
        """The instructions, not yet given, of the folders that hold these. What is no path in the project has none."""
        folders = {each: None for path in paths if path.isprintable() for each in self._folders_down_to(path)}
        guided = [self._name(each) for each in folders if each not in self._start and _instruction_files(each)]
        # A dependency's instructions are not the project's.
        return self._lay_out([self._top / name for name in not_ignored(self._top, guided)], {}) if guided else ""

    def forget(self) -> None:
        """After a summary has taken the place of what was given."""
        self._given.clear()

    def installed(self) -> InstalledSkills | None:
        return InstalledSkills.now(self._soul, self._top, self._start) if self._budget else None

    def skills(self) -> dict[str, Skill]:
        """Those that a model may load."""
        if not (installed := self.installed()):
            return {}
        say_once(self._soul, installed.problems)
        return {name: each for name, each in installed.by_name.items() if not each.is_manual}

    def open_skill(self, name: str) -> str:
        """For a model. Empty where none of that name or folder is installed."""
        if not (installed := self.installed()) or not (found := installed.find(name)):
            return ""
        if found.is_manual:
            raise excerpts.only_for_a_person(name)
        return found.text(self._soul)

    def bundled_file(self, path: str) -> Path | None:
        """The file, where it lies outside the project and belongs to a skill that the user has installed."""
        if "\0" in path or (real := real_path(self._top / os.path.expanduser(path))).is_relative_to(self._top):
            return None
        installed = self.installed()
        skills = installed.by_name.values() if installed else ()
        is_text = real.name.lower() == "skill.md"
        return real if any(each.holds(real) and not (each.is_manual and is_text) for each in skills) else None

    def _lay_out(self, folders: Iterable[Path], skills: dict[str, Skill]) -> str:
        opening = self._wording("project")
        page = Page(max(0, self._budget - estimate_tokens(opening) - 1))
        texts = {self._name(file): text for folder in folders if self._budget for file, text in self._texts(folder)}
        steps: dict[str, Iterator[object]] = {}
        for name, text in texts.items():
            ending = self._wording("project-cut", file=name)
            steps[name] = page.pour(name, f'<file path="{one_line(name)}">', text, ending, "\n</file>")
        page.open("skills", self._wording("project-skills"))
        steps["skills"] = (
            page.put("skills", name, f"- {one_line(name)}: {skill_keys.summary(each.entry, skill.MAX_DESCRIPTION)}")
            for name, each in skills.items()
        )
        page.take_turns(steps)
        cuts = [f"about {estimate_tokens(rest):,} tokens of {name}" for name, rest in page.left_out.items() if rest]
        cuts += [f"the skill {name}" for name in skills if name not in page.blocks("skills")]
        if cuts:
            notices.warn(
                f"The project's files do not fit {count(self._budget, 'token')}, which leaves out "
                f"{one_line(', '.join(cuts), 1000)}. Shorten them, or run `soul config instructions_budget TOKENS`."
            )
        text = page.render()
        is_the_projects = texts or any(each.folder.is_relative_to(self._top) for each in skills.values())
        return f"{opening}\n\n{text}" if text and is_the_projects else text

    def _texts(self, folder: Path) -> Iterator[tuple[Path, str]]:
        """Its files, then the markdown files that they name as `@path`. One that only names others is not shown."""
        files = _instruction_files(folder)
        for file in files:
            text = self._without_export(self._read(file), file).strip()
            # A link or a copy beside it says the same, and so does a file that another folder imported.
            keys = {(folder, text), (real_path(file), text)}
            if self._given.isdisjoint(keys):
                self._given |= keys
                imports = _IMPORT.findall(_CODE.sub("", text))
                files += [Path(os.path.normpath(file.parent / os.path.expanduser(path))) for path in imports]
                if _IMPORT.sub("", text).strip():
                    yield file, text

    def _without_export(self, text: str, file: Path) -> str:
        try:
            return marked_block.block_removed(text, str(file)) or ""
        except UnreadableError as error:
            notices.warn(error)
            return text

    def _read(self, file: Path) -> str:
        """Empty where it is missing; also, with a warning, where it cannot or may not be read."""
        if not os.path.lexists(file):
            return ""
        if not real_path(file).is_relative_to(self._top):
            notices.warn(f"The agent is not given {file}, which leads outside the project. Put a copy in the project.")
            return ""
        if not real_path(file).name.lower().endswith(_PROSE):
            notices.warn(f"The agent is not given {file}, which is a link to a file that is not markdown.")
            return ""
        try:
            return read_text(file)
        except FileNotFoundError:
            notices.warn(f"The agent is not given {file}, which is a link to nothing. Mend or remove the link.")
        except UnreadableError as error:
            notices.warn(f"{error.message} The agent is not given it. {error.hint}")
        return ""

    def _folders_down_to(self, path: str) -> list[Path]:
        place = real_path(self._top / path)
        folders = (each for each in (*reversed(place.parents), place) if self._top in each.parents)
        return [each for each in folders if os.path.isdir(each)]

    def _name(self, file: Path) -> str:
        return os.path.relpath(file, self._top)


def _instruction_files(folder: Path) -> list[Path]:
    return [folder / name for name in _INSTRUCTIONS if os.path.lexists(folder / name)]
