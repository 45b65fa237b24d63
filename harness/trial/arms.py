"""What a trial compares: two souls, each alone in a scratch workspace, and a fresh copy of the project for each run."""

import filecmp
import os
import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from harness.agent.system_prompt import memory_text
from harness.base import notices
from harness.base.errors import ConflictError, UsageError
from harness.base.files import real_path, write_atomic
from harness.base.git import REPOSITORY_VARIABLES, Git
from harness.base.project import Project
from harness.base.workspace import Workspace
from harness.formats.entry import is_entry_path
from harness.formats.interface import write_entry
from harness.formats.listings import is_generated
from harness.review.reversal import BuiltUponError, Reverter
from harness.search.index import Index
from harness.soul import history
from harness.soul.history import Commit
from harness.soul.soul import BRANCH, Soul
from harness.store.creation import first_commit
from harness.store.ledger import open_ledger
from harness.store.transaction import UncommittedEditsError

WITH, WITHOUT = "with", "without"

_LEARNED = ("knowledge", "skills", "memory.md")
_IN_EVERY_PROMPT = ("SOUL.md", "soul.yaml", "memory.md")


@dataclass(frozen=True)
class Arms:
    souls: dict[str, Soul]
    # Those taken out. With none, all that the soul has learned is.
    commits: list[Commit]
    # The entries, and the files of the standing prompt, in which the two differ.
    differences: frozenset[str]

    def served(self, arm: str, entries: Sequence[str]) -> list[str]:
        """Of the differences: those among these entries, and those that the arm has in every prompt."""
        soul = self.souls[arm]
        standing = [path for path in _IN_EVERY_PROMPT if path != "memory.md" or memory_text(soul)]
        return sorted(self.differences.intersection([*entries, *standing]))

    def recognise(self, original: Project, its_copy: Project) -> None:
        """Entries from before a project had a commit or a remote know it by its path, which no copy shares."""
        for soul in self.souls.values():
            with Index(soul) as index:
                known, carried = ({hit.path for hit in index.everything(each)} for each in (original, its_copy))
            for path in known - carried:
                entry = soul.entry(path).changed(project=original.as_dict())
                write_atomic(soul.path / path, write_entry(entry, soul.read(path), soul.format), durable=False)


def make_arms(soul: Soul, revisions: Sequence[str], scratch: Path) -> Arms:
    commits = _newest_first(soul, revisions)
    if linked := ", ".join(each.name for each in soul.linked()):
        notices.warn(f"A trial measures {soul.name} alone, so neither arm reads from {linked}.")
    # The folders' names tell an agent nothing of which arm it is in.
    full = _copy_of(soul, scratch / "a")
    reduced = _copy_of(full, scratch / "b")
    if commits:
        _take_out(reduced, commits, soul)
    else:
        for name in _LEARNED:
            remove(reduced.path / name, scratch)
    for each in (full, reduced):
        # These would tell an agent with a shell what was taken out.
        for trace in (each.path / ".git", each.path / "review", *each.path.glob("knowledge/**/log.md")):
            remove(trace, scratch)
    differences = _differences(full, reduced)
    if not differences and commits:
        raise UsageError(
            f"Taking out {', '.join(each.short for each in commits)} changes nothing that a run is given.",
            "Name a commit that added or changed an entry; `soul log` lists them.",
        )
    if not differences:
        raise UsageError(
            f"The soul {soul.name} has learned nothing yet, so there is nothing to compare.",
            "Teach it with `soul teach`, or pick another with -s.",
        )
    return Arms({WITH: full, WITHOUT: reduced}, commits, differences)


def _newest_first(soul: Soul, revisions: Sequence[str]) -> list[Commit]:
    named = {commit.sha: commit for commit in (history.commit(soul, revision) for revision in revisions)}
    order = soul.git.text("rev-list", "--topo-order", BRANCH, "--").split() if named else []
    found = [named.pop(sha) for sha in order if sha in named]
    if named:
        raise UsageError(f"{next(iter(named))[:8]} is not part of the soul.", "Name a commit from `soul log`.")
    return found


def _copy_of(soul: Soul, root: Path) -> Soul:
    """Its working files, so edits by hand count, with the workspace's own settings and prompts."""
    workspace = Workspace(root)
    workspace.create()
    for name in ("agents", "skills"):
        if (soul.workspace.root / name).is_dir():
            shutil.copytree(soul.workspace.root / name, root / name, ignore_dangling_symlinks=True)
    copy(real_path(soul.workspace.config_path), workspace.config_path)
    copy(real_path(soul.path), workspace.soul_path(soul.name))
    return Soul(workspace, soul.name)


def _take_out(reduced: Soul, commits: list[Commit], source: Soul) -> None:
    _borrow_history(source, reduced)
    try:
        with open_ledger(reduced) as ledger:
            reverter = Reverter(ledger)
            for commit in commits:
                reverter.revert(commit, "For a trial.", rejects=False)
    except BuiltUponError as error:
        more = " ".join(f"--commit {each.short}" for each in error.later[:20])
        raise ConflictError(error.message, f"Try them together, by adding: {more}") from None
    except UncommittedEditsError as error:
        raise ConflictError(error.message, error.hint.replace(str(reduced.path), str(source.path))) from None


def _differences(full: Soul, reduced: Soul) -> frozenset[str]:
    paths = {
        file.relative_to(soul.path).as_posix()
        for soul in (full, reduced)
        for file in soul.path.rglob("*")
        if file.is_file()
    }
    _, changed, one_sided = filecmp.cmpfiles(full.path, reduced.path, list(paths), shallow=False)
    # A skill's scripts and references are served as part of it.
    owners = {
        "/".join([*path.split("/")[:2], "SKILL.md"]) if path.startswith("skills/") else path
        for path in (*changed, *one_sided)
    }
    if memory_text(full) == memory_text(reduced):
        owners.discard("memory.md")
    served = (path for path in owners & paths if not is_generated(path))
    return frozenset(path for path in served if is_entry_path(path) or path in _IN_EVERY_PROMPT)


def copy(source: Path, target: Path, without: Collection[Path] = ()) -> None:
    """A file or a folder, with symlinks as they are. Repositories' histories, pipes and sockets are left behind."""
    if source.name == ".git" or source in without:
        return
    if source.is_symlink() or source.is_file():
        target.parent.mkdir(parents=True, exist_ok=True)
        target.unlink(missing_ok=True)
        shutil.copy2(source, target, follow_symlinks=False)
    elif source.is_dir():
        target.mkdir(parents=True, exist_ok=True)
        for child in source.iterdir():
            copy(child, target / child.name, without)


def remove(path: Path, scratch: Path) -> None:
    """By way of a temporary folder, whose clean-up copes with whatever an agent has made read-only."""
    if os.path.lexists(path):
        with TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as bin_folder:
            if not path.is_symlink():
                path.chmod(0o700)
            path.rename(Path(bin_folder) / "removed")


@contextmanager
def _outside_any_hook() -> Iterator[None]:
    """GitPython takes its repository from the variables that git sets for hooks, and cannot be told not to."""
    hidden = {name: os.environ.pop(name) for name in REPOSITORY_VARIABLES if name in os.environ}
    try:
        yield
    finally:
        os.environ.update(hidden)


def _borrow_history(source: Soul, target: Soul) -> None:
    """A repository of its own that borrows the objects, since a copied `.git` may be a pointer to the real one."""
    from git import CommandError, Repo

    # GitPython counts `template` and `config` as unsafe. Here they keep a person's hooks out.
    options: dict[str, Any] = {"bare": True, "shared": True, "template": "", "config": "core.hooksPath=/dev/null"}
    try:
        with _outside_any_hook():
            repo = Repo.clone_from(source.path, target.path / ".git", allow_unsafe_options=True, b="main", **options)
    except CommandError as error:
        raise target.git.failure("clone", error.stderr.encode(errors="replace")) from None
    with repo, repo.config_writer() as config:
        config.set_value("core", "bare", "false").set_value("core", "autocrlf", "false")
    target.git.run("read-tree", BRANCH)


def history_of(folder: Path) -> list[Path]:
    """Where the repository that holds `folder` keeps its objects, if there is one."""
    from git import InvalidGitRepositoryError, NoSuchPathError, Repo

    try:
        with _outside_any_hook(), Repo(Project.at(folder).path, expand_vars=False) as repo:
            return [real_path(Path(repo.common_dir))]
    except (InvalidGitRepositoryError, NoSuchPathError):
        return []


class Original:
    """A project as it stood when the trial began, so that later edits to it favour neither arm."""

    def __init__(self, folder: Path, store: Path, *, needed: Collection[Path], without: Collection[Path]) -> None:
        """What git ignores is left out, unless it is `needed`."""
        self.folder, self._store = folder, store
        self.project = Project.at(folder).with_root()
        top = Path(self.project.path)
        options = ("ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", str(folder.relative_to(top)))
        listed = os.fsdecode(Git(top).run(*options).stdout).split("\0") if (top / ".git").exists() else []
        store.mkdir(parents=True)
        for path in [*([top / name for name in listed if name] or [folder]), *needed]:
            if path.is_relative_to(folder) and not any(map(path.is_relative_to, without)):
                copy(path, self._stored(path), without)

    def lay_out(self, target: Path, hidden: Collection[Path]) -> Project:
        """A repository with one commit and no remote: the real history holds the checks, and often the answer.

        The project that is returned is the original to a soul, so its lessons are served.
        """
        copy(self._store, target, {self._stored(path) for path in hidden if self.folder in path.parents})
        if any(target.iterdir()):
            first_commit(target, {}, "Start")
        return self.identity_at(target)

    def identity_at(self, folder: Path) -> Project:
        # A project with no remote is known by its path, which is what a clone of it would have as its remote.
        return Project(str(folder), self.project.remote or self.project.path, self.project.root)

    def put_back(self, target: Path, paths: Collection[Path]) -> None:
        """Whatever the agent left in the place of these paths, or on the way to them, goes."""
        for path in (path for path in paths if self.folder in path.parents):
            relative = path.relative_to(self.folder)
            for parent in (target / each for each in reversed(relative.parents)):
                if parent.is_symlink() or parent.is_file():
                    parent.unlink()
                parent.mkdir(exist_ok=True)
                parent.chmod(parent.stat().st_mode | 0o700)
            remove(target / relative, self._store.parent)
            copy(self._stored(path), target / relative)

    def _stored(self, path: Path) -> Path:
        return self._store / path.relative_to(self.folder)
