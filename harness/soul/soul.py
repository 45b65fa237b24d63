"""A soul as its working files stand now, so a person's edits count at once, committed or not."""

import os
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from harness.base import notices
from harness.base.config import Settings
from harness.base.errors import ConflictError, NotFoundError, SoulError, UnreadableError, UsageError
from harness.base.files import inside, read_text
from harness.base.git import Git
from harness.base.workspace import Workspace
from harness.formats.entry import Entry, is_entry_path, is_skill_path, section_of
from harness.formats.interface import KnowledgeFormat, knowledge_format, parse_entry
from harness.soul import links
from harness.soul.identity import DEFAULT_TEMPLATE, Identity, identity_text, parse_identity, template_names

BRANCH = "refs/heads/main"
# The folder of what people turned down.
REJECTED = "review/rejected"

# By what git keeps in its folder meanwhile.
_UNFINISHED = {
    "rebase-merge": "rebase",
    "rebase-apply/applying": "am",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


class LinkedEntry(Entry):
    """A linked soul's entry as its reader knows it: that soul's name stands before its path and its name."""

    @property
    def is_skill(self) -> bool:
        return is_skill_path(links.split_name(self.path)[1])

    @property
    def section(self) -> str:
        return section_of(links.split_name(self.path)[1])

    @property
    def name(self) -> str:
        holder, path = links.split_name(self.path)
        return links.linked_name(holder, Entry(path).name)


def as_named(name: str, entry: Entry) -> Entry:
    return entry if name == entry.path else LinkedEntry(name, entry.fields, entry.body, entry.problem)


class Soul:
    def __init__(self, workspace: Workspace, name: str) -> None:
        self.workspace = workspace
        self.name = name
        self.path = workspace.soul_path(name)
        self.git = Git(self.path)
        self._head: str | None = None
        self._identity: tuple[str, Identity] | None = None
        self._opened: dict[str, Soul] = {}
        if not self.path.is_dir():
            raise workspace.no_such_soul(name)
        self.identity()  # Refuses a newer format before anything else is read.

    def identity(self) -> Identity:
        """Where soul.yaml is broken, the last commit's stands in. Where it is gone, the default does."""
        file_name = str(self.path / "soul.yaml")
        try:
            text = self.read("soul.yaml")
            if self._identity is None or self._identity[0] != text:
                self._identity = (text, parse_identity(text, file_name, self.name))
            return self._identity[1]
        except NotFoundError:
            return parse_identity(self.default_identity_text(), file_name, self.name)
        except UnreadableError as error:
            committed = self._committed_identity()
            if committed is None:
                raise
            notices.warn(f"{error} Until it is mended, the last sound one in git is used.")
            return committed

    def default_identity_text(self) -> str:
        """The template's soul.yaml. It keeps the committed review mode, so losing the file never opens the gate."""
        committed = self._committed_identity()
        settings = committed.settings if committed else {}
        template = str(settings.get("template"))
        return identity_text(
            self.name,
            template if template in template_names() else DEFAULT_TEMPLATE,
            str(settings.get("knowledge_format") or "okf"),
            str(settings.get("review") or "auto"),
        )

    def _committed_identity(self) -> Identity | None:
        """The newest that can be read."""
        for sha in self.git.text("rev-list", "-20", BRANCH, "--", "soul.yaml", check=False).split():
            with suppress(UnreadableError):
                if text := self.git.text("cat-file", "blob", f"{sha}:soul.yaml", check=False):
                    return parse_identity(text, "soul.yaml", self.name)
        return None

    def settings(self, flags: Mapping[str, Any] | None = None) -> Settings:
        return Settings(self.workspace, self.identity().settings, flags, self.path / "soul.yaml")

    @property
    def format(self) -> KnowledgeFormat:
        return knowledge_format(str(self.identity().settings.get("knowledge_format") or "okf"))

    def routes(self) -> list[links.Route]:
        """Its links and theirs, as they are now, with what is wrong with each."""
        return [self._tried(route) for route in links.routes(self.workspace, self.name)]

    def linked(self) -> "list[Soul]":
        """The souls that it reads, nearest first. One that cannot be read is named in a warning."""
        routes = self.routes()
        for problem in (route.problem for route in routes if route.problem):
            notices.warn(problem)
        return [self._opened[route.name] for route in routes if not (route.problem or route.is_circle)]

    def _tried(self, route: links.Route) -> links.Route:
        if route.problem or route.is_circle:
            return route
        try:
            os.listdir(self.workspace.soul_path(route.name))
            if route.name in self._opened:
                self._opened[route.name].identity()
            else:
                self._opened[route.name] = Soul(self.workspace, route.name)
        except (SoulError, OSError) as error:
            cause = error.message if isinstance(error, SoulError) else f"{error.filename}: {error.strerror}."
            hint = f"Mend it, or run `soul unlink {route.name} -s {route.souls[-2]}`."
            return route._replace(problem=UnreadableError(f"The linked soul {route.name} is left out. {cause}", hint))
        return route

    def holder(self, name: str) -> "tuple[Soul, str]":
        """The soul that has the file, and its path there. Only `dev:PATH` is another's, and only by a link."""
        other, path = links.split_name(name)
        if not other or other == self.name:
            return self, path
        if soul := next((each for each in self.linked() if each.name == other), None):
            return soul, path
        raise NotFoundError(f"The soul {self.name} is not linked to {other}.", "`soul link` lists its links.")

    def place(self, name: str) -> Path:
        """Where a file is, be it its own or a linked soul's."""
        holder, path = self.holder(name)
        return holder.path / path

    def read(self, path: str) -> str:
        """A file of the soul by its relative path, or by its name a linked soul's entry, skill file or memory.md."""
        holder, path = self.holder(path)
        return holder._read(path, is_linked=holder is not self)

    def _read(self, path: str, *, is_linked: bool) -> str:
        try:
            resolved = inside(self.path, path)
        except SoulError as error:
            raise UnreadableError(error.message, error.hint) from None
        parts = resolved.relative_to(os.path.realpath(self.path)).parts
        if ".git" not in parts and (not is_linked or parts[:1] in (("knowledge",), ("skills",), ("memory.md",))):
            try:
                return read_text(resolved)
            except FileNotFoundError:
                pass
        raise NotFoundError(f"The soul {self.name} has no file {path}.", "Search it with `soul recall QUERY`.")

    def read_optional(self, path: str) -> str:
        """Empty where the file is missing; also, with a warning, where it is unreadable."""
        try:
            return self.read(path)
        except NotFoundError:
            return ""
        except UnreadableError as error:
            notices.warn(error)
            return ""

    def entry(self, path: str) -> Entry:
        return as_named(path, parse_entry(links.split_name(path)[1], self.read(path)))

    def entry_files(self) -> Iterator[tuple[str, os.DirEntry[str]]]:
        """Every concept and skill file, with its path relative to the soul. Symlinks are not followed."""
        folders = [name for name in ("knowledge", "skills") if not (self.path / name).is_symlink()]
        while folders:
            folder = folders.pop()
            for item in _list(self.path / folder):
                path = f"{folder}/{item.name}"
                if item.is_dir(follow_symlinks=False):
                    folders.append(path)
                elif is_entry_path(path) and item.is_file(follow_symlinks=False):
                    yield path, item

    def entries(self) -> Iterator[Entry]:
        """All of them, inactive ones too. This parses every file: for a large soul use the search index."""
        for path in sorted(path for path, _ in self.entry_files()):
            try:
                yield self.entry(path)
            except (UnreadableError, NotFoundError) as error:
                notices.warn(error)

    def sections(self) -> list[str]:
        folders = (item for item in _list(self.path / "knowledge") if item.is_dir(follow_symlinks=False))
        return sorted(item.name for item in folders if not item.name.startswith("."))

    def head(self) -> str:
        # One decision asks a dozen times. git is asked again only once the ref's own file says something else.
        with suppress(OSError):
            if self._head and (self.path / ".git" / BRANCH).read_bytes() == f"{self._head}\n".encode():
                return self._head
        head = self._head = self.git.resolve(BRANCH)
        if head is None:
            raise self._without_main()
        return head

    def _without_main(self) -> SoulError:
        branches = self.git.text("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads", check=False).split()
        current = self.git.text("symbolic-ref", "-q", "--short", "HEAD", check=False)
        if branches and current != "main":
            return SoulError(
                f"The soul {self.name} has no branch named main, only {', '.join(branches[:5])}.",
                f"A soul lives on main. Run `{self._git_line} {'branch -m' if current else 'switch -c'} main`.",
            )
        if self.git.resolve("HEAD") or branches:
            start = f" {shlex.quote(branches[0])}" if branches else ""
            return SoulError(
                f"The branch main of the soul {self.name} has been deleted.",
                f"Run `{self._git_line} switch -c main{start}`.",
            )
        return SoulError(
            f"{self.path} is not a git repository with a branch named main.",
            "Restore its .git folder, or bring the files in with `soul import`.",
        )

    def off_main(self) -> SoulError | None:
        """Why the working files are not main's, if they are not."""
        git, git_dir = self._git_line, self.path / ".git"
        if work := next((work for name, work in _UNFINISHED.items() if (git_dir / name).exists()), None):
            return ConflictError(
                f"The soul {self.name} is in the middle of a git {work}.",
                f"Finish it with `{git} {work} --continue`, or give it up with `{git} {work} --abort`.",
            )
        try:
            head = (git_dir / "HEAD").read_text(errors="replace").strip()
        except OSError:
            return None
        if head == f"ref: {BRANCH}":
            return None
        branch = head.removeprefix("ref: refs/heads/")
        where = f"has a detached HEAD, at {head[:8]}" if branch == head else f"is on the branch {branch}"
        return ConflictError(
            f"The soul {self.name} {where}, and its history is kept on main.", f"Go back with `{git} switch main`."
        )

    def require_on_main(self) -> None:
        self.head()
        if problem := self.off_main():
            raise problem

    @property
    def _git_line(self) -> str:
        return f"git -C {shlex.quote(str(self.path))}"

    def uncommitted(self) -> list[str]:
        """The paths that a person has changed and not committed."""
        records = self.git.records("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
        return [record[3:] for record in records]


def _list(folder: Path) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        notices.warn(f"{folder} cannot be read: {error.strerror}.")
        return []


def path_in(soul: Soul, name: str) -> str:
    """Relative to the soul. A whole path will do, and so will `lessons/NAME`, `skills/NAME` or an entry's bare name.

    What fits no file is returned as it is, since history may still know it.
    """
    other, path = links.split_name(name)
    if other in links.reached(soul.workspace, soul.name):
        raise UsageError(
            f"{name} belongs to the linked soul {other}, which is only read through the link.",
            f"Name it as {path}, with `-s {other}`.",
        )
    root, given = Path(os.path.realpath(soul.path)), Path(os.path.realpath(name.replace("\0", "")))
    if given != root and given.is_relative_to(root) and os.path.exists(given):
        name = str(given.relative_to(root))
    name = os.path.normpath(name)
    if os.path.isabs(name) or name.split("/")[0] == ".." or "\0" in name:
        raise UsageError(f"{name} is not in the soul {soul.name}.", "Give a path as `soul recall` shows it.")
    stem = name.removesuffix(".md")
    guesses = [name, f"{name}/SKILL.md", f"{stem}.md", f"knowledge/{stem}.md", f"skills/{name}/SKILL.md"]
    guesses += [f"knowledge/{section}/{stem}.md" for section in soul.sections()]
    return next((guess for guess in guesses if os.path.isfile(root / guess)), name)
