"""The skills that lie in the hosts' folders, in a project and in the user's home."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from harness.agent.skill_copies import RECEIPT, is_exported
from harness.base import host_homes, notices
from harness.base.errors import SoulError, UnreadableError
from harness.base.files import MIB, read_json_or_nothing, read_text, real_path, write_json
from harness.base.text import one_line, printable
from harness.formats import skill, skill_keys
from harness.formats.entry import Entry
from harness.search import excerpts
from harness.search.database import is_recent
from harness.search.shelf import text_hash
from harness.soul.soul import Soul

_HOSTS = (".agents", ".claude", ".codex", ".gemini", ".opencode", ".cursor", ".github", ".pi")
_DEEPEST = 5
_MOST_FOLDERS = 2000
_MOST_FILES_NAMED = 50
_MOST_SAID = 10
_NO_SKILLS_THERE = ("node_modules", "__pycache__")

# Every turn asks again, and a look at the files' times costs far less than reading them.
_latest: dict[tuple[Path, ...], "InstalledSkills"] = {}


class Skill(NamedTuple):
    # As people and models are shown it: from the project's top, or from the home folder.
    place: str
    folder: Path
    entry: Entry
    is_manual: bool
    # Where its files really are: two places, if a dotfile manager has linked them one by one.
    roots: tuple[Path, ...]

    def holds(self, real: Path) -> bool:
        """Hidden files are left out, since people keep a skill's keys in its .env."""
        within = (real.relative_to(root).parts for root in self.roots if real.is_relative_to(root))
        return any(not any(part.startswith(".") for part in parts) for parts in within) and os.path.isfile(real)

    def text(self, soul: Soul, arguments: str | None = None) -> str:
        """For a model."""
        if keys := skill_keys.unhonoured(self.entry):
            ignored = f"The skill {self.place} sets {', '.join(keys)}, which a skill cannot do here."
            say_once(soul, [f"{ignored} It runs with this session's model, mode and --allow rules."])
        others = [os.path.relpath(file, self.folder) for file in islice(self._files(), _MOST_FILES_NAMED + 1)]
        files = ", ".join([f"{self.place}/{name}" for name in others[:_MOST_FILES_NAMED]]) or "none"
        files += ", …" * (len(others) > _MOST_FILES_NAMED)
        body = skill_keys.filled(self.entry, self.folder, arguments)
        if skill_keys.has_inline_commands(self.entry):
            body = f"{excerpts.wording(soul, 'skill-commands')}\n\n{body}"
        return printable(excerpts.wording(soul, "project-skill", folder=self.place, files=files, text=body))

    def _files(self) -> Iterator[Path]:
        for parent, folders, names in os.walk(self.folder):
            folders[:] = sorted(filter(_is_searched, folders))
            files = (Path(parent, name) for name in sorted(names) if name.lower() != "skill.md")
            yield from (file for file in files if self.holds(real_path(file)))


class InstalledSkills:
    """`folders` are the project's, from its top down. The nearest skill gets a name, and the user's come last."""

    def __init__(self, soul: Soul, top: Path, folders: Sequence[Path]) -> None:
        self._soul, self._top = soul, top
        # By name; by place where the soul or another skill has that name.
        self.by_name: dict[str, Skill] = {}
        # What was skipped or shadowed, and why.
        self.problems: list[str] = []
        self._seen: set[Path] = set()
        self._souls_own = real_path(soul.path / "skills")
        self._stamps: dict[Path, tuple[int, int] | None] = {}
        self._began = time.time_ns()
        self._check_the_souls()
        users = [each for place in user_places() for each in self._search(place, None)]
        # The project may link to what the user has installed, and is then served by that.
        self._seen |= {root for each in users for root in each.roots}
        places = (folder / host / "skills" for folder in reversed(folders) for host in _HOSTS)
        for each in [*(each for place in places for each in self._search(place, top)), *users]:
            self._add(each)

    @classmethod
    def now(cls, soul: Soul, top: Path, folders: Sequence[Path]) -> "InstalledSkills":
        key = (soul.path, *folders, *user_places())
        if not (found := _latest.get(key)) or found._is_outdated():
            found = cls(soul, top, folders)
            _latest.clear()
            _latest[key] = found
        return found

    def find(self, name: str) -> Skill | None:
        """By its name, its place, or last the name in its frontmatter."""
        wanted = name.strip().removesuffix("/SKILL.md").rstrip("/")
        found = [each for key, each in self.by_name.items() if wanted in (key, each.place, str(each.folder))]
        if not found and not self._is_the_souls(wanted):
            found = [each for each in self.by_name.values() if wanted and each.entry.text("name") == wanted]
        return found[0] if found else None

    def _watch(self, *paths: Path) -> None:
        self._stamps |= {path: _stamp(path) for path in paths}

    def _is_outdated(self) -> bool:
        stamps = self._stamps.items()
        return any(_stamp(path) != stamp or (stamp and is_recent(stamp[0], self._began)) for path, stamp in stamps)

    def _check_the_souls(self) -> None:
        """A soul travels by git, and keeps to the format's own layout."""
        self._watch(self._souls_own)
        for folder in sorted(self._souls_own.glob("[!.]*")):
            self._watch(folder)
            if folder.is_symlink() or (folder.is_dir() and not self._is_the_souls(folder.name)):
                fault = "it is a link" if folder.is_symlink() else "it has no SKILL.md"
                self._skip(folder, f"{fault}. `soul import FOLDER` brings skills of any layout into a soul.")

    def _add(self, new: Skill) -> None:
        name = new.entry.name
        for key, old in self.by_name.items():
            if old.entry == new.entry:  # Installers make a copy for each host.
                self.by_name[key] = old._replace(is_manual=old.is_manual or new.is_manual)
                return
        holder = "the soul" if self._is_the_souls(name) else name in self.by_name and self.by_name[name].place
        if holder:
            self._note(f"The skill {new.place} goes by that path, because {holder} has the name {name}. Rename one.")
        self.by_name[new.place if holder else name] = new

    def _is_the_souls(self, name: str) -> bool:
        return os.path.isfile(self._soul.path / "skills" / name / "SKILL.md")

    def _search(self, place: Path, bound: Path | None) -> Iterator[Skill]:
        """Nothing outside `bound` is read."""
        self._watch(place)
        waiting = [place] if os.path.lexists(place) else []
        for number, folder in enumerate(waiting):
            if number == _MOST_FOLDERS:
                self._skip(folder, f"{self._shown(place)} has over {_MOST_FOLDERS:,} folders. So are those after it.")
                return
            self._watch(folder)
            if (real := real_path(folder)) in self._seen or real.is_relative_to(self._souls_own):
                continue
            if bound and not real.is_relative_to(bound):
                self._skip(folder, "it leads outside the project. Copy it in, or link it from ~/.agents/skills.")
                continue
            self._seen.add(real)
            try:
                items = sorted(os.scandir(folder), key=lambda item: item.name)
                if main := next((item for item in items if item.name.lower() == "skill.md"), None):
                    yield from self._read(Path(main), real, bound)
                    continue
                inner = [Path(item) for item in items if _is_searched(item.name) and _may_be_a_folder(item)]
                if len(folder.parts) - len(place.parts) < _DEEPEST:
                    waiting += inner
                elif inner:
                    self._skip(folder, f"what it holds is over {_DEEPEST} folders deep. Move it up.")
                if folder.parent == place and not inner and any(item.name.endswith(".md") for item in items):
                    self._skip(folder, "it has no SKILL.md.")
            except FileNotFoundError:
                self._skip(folder, "it is or holds a link to nothing. Mend or remove the link.")
            except OSError as error:
                self._skip(folder, f"it cannot be read: {error.strerror}.")
            except UnreadableError as error:
                self._skip(folder, str(error))

    def _read(self, file: Path, real_folder: Path, bound: Path | None) -> Iterator[Skill]:
        folder, real = file.parent, real_path(file) if file.is_symlink() else real_folder / file.name
        self._watch(file, folder / skill_keys.CODEX_FILE)
        if bound and not real.is_relative_to(bound):
            raise UnreadableError(f"its {file.name} leads outside the project.", "Put a copy in the project.")
        if real.suffix.lower() != ".md":
            raise UnreadableError(f"its {file.name} is a link to a file that is not markdown.")
        if os.path.exists(folder / RECEIPT) and is_exported(folder, self._soul):
            return
        entry = skill.parse(f"skills/{folder.name}/SKILL.md", read_text(file, MIB, "a skill"))
        if not entry.body and not entry.text("description"):
            raise UnreadableError(f"its {file.name} is empty.")
        if entry.problem and not entry.fields:
            # Among what cannot be read may be that no model is to invoke it.
            raise UnreadableError("its frontmatter cannot be read.", entry.problem)
        if not entry.text("description"):
            self._note(f"{self._shown(file)} has no `description`, so its first sentence stands in. Add one.")
        roots = {real_folder, real.parent if real.name.lower() == "skill.md" else real_folder}
        own = tuple(root for root in roots if not real_path(Path.home()).is_relative_to(root))
        yield Skill(self._shown(folder), folder, entry, skill_keys.is_manual(entry, folder), own)

    def _shown(self, path: Path) -> str:
        if path.is_relative_to(self._top):
            return str(path.relative_to(self._top))
        return f"~/{path.relative_to(Path.home())}" if path.is_relative_to(Path.home()) else str(path)

    def _skip(self, folder: Path, reason: str) -> None:
        self._note(f"The skill folder {self._shown(folder)} is skipped: {reason}")

    def _note(self, problem: str) -> None:
        self.problems.append(one_line(problem))


def user_places() -> list[Path]:
    home, opencode = Path.home(), host_homes.opencode_home()
    hosts = [home / ".agents", host_homes.claude_home(), host_homes.codex_home(), host_homes.gemini_home(), opencode]
    hosts += [opencode.parent / "agents", home / ".cursor", home / ".copilot", home / ".pi/agent"]
    return [host / "skills" for host in hosts]


def say_once(soul: Soul, problems: Sequence[str]) -> None:
    """Once in a workspace, since a fault in someone else's skill may stay for good."""
    file = soul.workspace.cache_dir / "skills-told.json"
    told = read_json_or_nothing(file) if problems else {}
    if new := {key: each for each in problems if (key := text_hash(each)) not in told}:
        for problem in list(new.values())[:_MOST_SAID]:
            notices.warn(problem)
        if len(new) > _MOST_SAID:
            notices.warn(f"/skills in a chat lists these problems with skills, and {len(new) - _MOST_SAID:,} more.")
        with suppress(OSError, SoulError):
            write_json(file, told | dict.fromkeys(new, True), durable=False)


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        facts = os.stat(path)
    except OSError:
        return None
    return facts.st_ctime_ns, facts.st_ino


def _is_searched(name: str) -> bool:
    return not name.startswith(".") and name not in _NO_SKILLS_THERE


def _may_be_a_folder(item: os.DirEntry[str]) -> bool:
    """A broken link may have been one."""
    return not os.path.isfile(item) if item.is_symlink() else item.is_dir()
