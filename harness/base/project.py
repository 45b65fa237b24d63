"""Recognising a project by its remote, its root commit or its path."""

from __future__ import annotations

import os
import re
from collections import namedtuple
from collections.abc import Mapping
from pathlib import Path

from harness.base.errors import SoulError, UsageError

_REMOTE = re.compile(r'^\s*\[remote "([^"]+)"\][^\[]*?^\s*url\s*=\s*(.+?)\s*$', re.MULTILINE | re.DOTALL)
_URL = re.compile(r"(?:[\w+]+://(?:[^/]*@)?([^/:]+)(?::\d*)?/|(?:[^/]*@)?([^/:]+):(?!//)/?)(.*)")


# Not typing.NamedTuple: importing `typing` would cost `soul capture` a tenth of its time.
class Project(namedtuple("Project", ("path", "remote", "root"), defaults=("", ""))):
    __slots__ = ()
    path: str
    remote: str
    root: str

    @classmethod
    def at(cls, folder: str | os.PathLike[str] = ".") -> Project:
        """The repository that holds `folder`, else the folder itself. Starts no process, so `root` is empty."""
        start = Path(os.path.realpath(os.path.expanduser(folder)))
        if not start.is_dir():
            raise UsageError(f"The project folder {folder} does not exist.", "Give an existing folder to --project.")
        top = next((parent for parent in (start, *start.parents) if (parent / ".git").exists()), None)
        return cls(str(top), _read_remote(top)) if top else cls(str(start))

    @classmethod
    def from_dict(cls, stored: object) -> Project | None:
        if not isinstance(stored, Mapping):
            return None
        project = cls(*(str(stored.get(field) or "") for field in cls._fields))
        return project if any(project) else None

    def as_dict(self) -> dict[str, str]:
        return {field: value for field, value in self._asdict().items() if value}

    @property
    def name(self) -> str:
        return (self.remote or self.path).rpartition("/")[2] or self.root[:12] or self.path

    def with_root(self) -> Project:
        """Adds the root commit, which takes a git process. A shallow clone does not know its own."""
        from harness.base.git import Git

        top = Path(self.path)
        if self.root or not self.path or not (top / ".git").exists() or (_common_dir(top) / "shallow").exists():
            return self
        if self.remote and self.remote != _read_remote(top):
            return self  # Another project has taken the folder since.
        try:
            roots = Git(top).text("rev-list", "--first-parent", "--max-parents=0", "HEAD", "--", check=False)
        except SoulError:
            return self
        return self._replace(root=roots.partition("\n")[0])

    def matches(self, other: Project) -> bool:
        if (self.remote and self.remote == other.remote) or (self.root and self.root == other.root):
            return True
        # A folder that is used again for another repository is another project.
        if self.root and other.root:
            return False
        cloned = (self.remote and self.remote == other.path) or (other.remote and other.remote == self.path)
        return bool(cloned or (self.path and self.path == other.path and not (self.remote and other.remote)))


def normalise_remote(url: str) -> str:
    """One spelling for the SSH and HTTPS addresses of a repository, with no user name or password."""
    url = url.strip().strip('"')
    if match := _URL.fullmatch(url):
        return f"{match[1] or match[2]}/{match[3].partition('?')[0]}".lower().rstrip("/").removesuffix(".git")
    return os.path.normpath(url.removeprefix("file://")).removesuffix("/.git")


def _common_dir(top: Path) -> Path:
    git_dir = top / ".git"
    try:
        if git_dir.is_file():
            git_dir = top / git_dir.read_text().removeprefix("gitdir:").strip()
        return git_dir / (git_dir / "commondir").read_text().strip()
    except (OSError, UnicodeError):
        return git_dir


def _read_remote(top: Path) -> str:
    try:
        remotes = dict(_REMOTE.findall((_common_dir(top) / "config").read_text(errors="replace")))
    except OSError:
        return ""
    url = remotes.get("origin") or next(iter(remotes.values()), "")
    return normalise_remote(str(top / url) if url.startswith(".") else url) if url else ""
