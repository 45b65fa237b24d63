"""Running git, and reading its trees. Plain subprocesses: importing GitPython costs more than most commands may."""

import os
import subprocess
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, NamedTuple

from harness.base.errors import GitError

# Set by git for its hooks. Left in place, they would send our commands to the hook's repository.
REPOSITORY_VARIABLES = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_NAMESPACE",
    "GIT_PREFIX",
)
_SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.quotePath=false",
    "color.ui=false",
    "log.showSignature=false",
    "i18n.logOutputEncoding=UTF-8",
)
_FEW_LOOKUPS = 50
_HASH_SETTING = "extensions.objectFormat"


class Identity(NamedTuple):
    name: str
    email: str

    @property
    def actor(self) -> str:
        """How OKF names a person."""
        return "human:" + "-".join((self.email.partition("@")[0] or self.name).split())


class TreeChange(NamedTuple):
    """A file's new mode, and its old and new blob. Each is all zeros where there is no such file."""

    mode: str
    before: str
    after: str


class Git:
    def __init__(self, folder: Path, keep_open: Sequence[int] = ()) -> None:
        """Each git process inherits `keep_open`, so a lock outlasts a child that survives us."""
        self.folder = folder
        self._keep_open = tuple(keep_open)

    def start(self, *args: str, env: Mapping[str, str] | None = None) -> "subprocess.Popen[bytes]":
        environment = {name: value for name, value in os.environ.items() if name not in REPOSITORY_VARIABLES}
        environment |= {
            "LC_ALL": "C",
            "GIT_OPTIONAL_LOCKS": "0",
            "GIT_LITERAL_PATHSPECS": "1",
            "GIT_CEILING_DIRECTORIES": os.path.dirname(os.path.realpath(self.folder)),
            **(env or {}),
        }
        settings = [part for setting in _SETTINGS for part in ("-c", setting)]
        try:
            return subprocess.Popen(
                ["git", "-C", str(self.folder), *settings, *args],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=environment,
                pass_fds=self._keep_open,
            )
        except FileNotFoundError:
            raise GitError(
                "git is not installed, or not on PATH, and a soul is a git repository.",
                "Install git (`apt install git`, or `xcode-select --install` on macOS) and try again.",
            ) from None

    def run(
        self, *args: str, stdin: bytes = b"", check: bool = True, env: Mapping[str, str] | None = None
    ) -> "subprocess.CompletedProcess[bytes]":
        with self.start(*args, env=env) as process:
            output, errors = process.communicate(stdin)
        if check and process.returncode:
            raise self.failure(args[0], errors)
        return subprocess.CompletedProcess(args, process.returncode, output, errors)

    def text(self, *args: str, check: bool = True) -> str:
        """What the command prints; empty where it fails and `check` is off."""
        result = self.run(*args, check=check)
        return "" if result.returncode else result.stdout.decode(errors="replace").rstrip("\n")

    def records(self, *args: str) -> Iterator[str]:
        """NUL-separated output, read as it comes, so that a caller can stop early."""
        with self.start(*args) as process:
            assert process.stdout and process.stderr
            try:
                rest = b""
                while chunk := process.stdout.read(1 << 16):
                    *whole, rest = (rest + chunk).split(b"\0")
                    yield from (record.decode(errors="replace") for record in whole)
                if rest:
                    yield rest.decode(errors="replace")
                errors = process.stderr.read()
                if process.wait():
                    raise self.failure(args[0], errors)
            finally:
                process.kill()

    def failure(self, command: str, errors: bytes) -> GitError:
        said = " ".join(errors.decode(errors="replace").split())[:600] or "it was stopped"
        return GitError(
            f"git {command} failed in {self.folder}: {said}",
            "Check that the folder is a writable repository on a disk with room, then try again.",
        )

    def resolve(self, revision: str) -> str | None:
        """The commit's full id, or None where there is no such commit."""
        if "\0" in revision:
            return None
        commit = self.text("rev-parse", "-q", "--verify", "--end-of-options", f"{revision}^{{commit}}", check=False)
        return commit or None

    def is_ancestor(self, earlier: str, later: str) -> bool:
        return self.run("merge-base", "--is-ancestor", earlier, later, check=False).returncode == 0

    def init(self) -> None:
        """An empty repository on main, with none of the person's template."""
        self.run("init", "--quiet", "--template=", env={"GIT_DEFAULT_REF_FORMAT": "files"})
        self.run("symbolic-ref", "HEAD", "refs/heads/main")

    @property
    def hash(self) -> str:
        """sha1 or sha256."""
        return self.text("rev-parse", "--show-object-format")

    def set_hash(self, name: str) -> None:
        """Only for a repository with no objects yet."""
        self.run("config", "core.repositoryFormatVersion", "1")
        # Older versions of git know the extension only for sha256.
        self.run("config", *(("--unset", _HASH_SETTING) if name == "sha1" else (_HASH_SETTING, name)))

    def tree(self, commit: str, *paths: str) -> dict[str, tuple[str, str]]:
        """The mode and blob of each file, or of those under `paths`."""
        return self.listing(commit, *paths).files

    def listing(self, commit: str, *paths: str) -> "Listing":
        return Listing(os.fsdecode(self.run("ls-tree", "-r", "-z", commit, "--", *paths).stdout))

    def diff(self, old: str | None, new: str) -> dict[str, TreeChange]:
        """By path. With no `old`, every file is new."""
        return self._diff_tree(old or self.text("hash-object", "-t", "tree", "--stdin"), new).get("", {})

    def commit_diffs(self, commits: Iterable[str], *, merges: bool) -> dict[str, dict[str, TreeChange]]:
        """By commit and path, against the first parent. A commit that changes nothing is left out."""
        lines = "".join(f"{sha}\n" for sha in commits).encode()
        if merges:
            # diff-tree leaves merges out unless it is told which parent to take, and git 2.30 has no option for that.
            parents = (
                self.run("rev-list", "--no-walk=unsorted", "--parents", "--stdin", stdin=lines).stdout if lines else b""
            )
            lines = b"".join(b" ".join(line.split()[:2]) + b"\n" for line in parents.splitlines())
        return self._diff_tree("--stdin", "--root", stdin=lines)

    def _diff_tree(self, *args: str, stdin: bytes = b"") -> dict[str, dict[str, TreeChange]]:
        output = self.run("diff-tree", "-r", "-z", "--no-renames", *args, stdin=stdin).stdout
        found: dict[str, dict[str, TreeChange]] = {}
        records, commit = iter(os.fsdecode(output).split("\0")), ""
        for record in records:
            if record.startswith(":"):
                found.setdefault(commit, {})[next(records)] = TreeChange(*record.split()[1:4])
            else:
                commit = record
        return found

    def person(self) -> Identity:
        """Whoever is at the keyboard: their git identity, else their login name."""
        name = os.environ.get("GIT_AUTHOR_NAME") or self.text("config", "user.name", check=False)
        email = os.environ.get("GIT_AUTHOR_EMAIL") or self.text("config", "user.email", check=False)
        name = name or os.environ.get("USER") or os.environ.get("LOGNAME") or "user"
        return Identity(name, email or f"{'-'.join(name.split())}@localhost")

    @contextmanager
    def objects(self) -> Iterator["ObjectReader"]:
        with self.start("cat-file", "--batch") as process:
            assert process.stdin and process.stdout
            yield ObjectReader(self, process.stdin, process.stdout)


class Listing:
    """A tree's files. To find a few is far quicker than to index thousands, so that waits until many are asked for."""

    def __init__(self, text: str) -> None:
        self._text, self._asked = text, 0

    @cached_property
    def files(self) -> dict[str, tuple[str, str]]:
        return dict(map(_row, filter(None, self._text.split("\0"))))

    def get(self, path: str) -> tuple[str, str] | None:
        """Its mode and blob."""
        self._asked += 1
        if self._asked <= _FEW_LOOKUPS:
            if (at := self._text.find(f"\t{path}\0")) < 0:
                return None
            # A name may have a tab in it.
            name, facts = _row(self._text[self._text.rfind("\0", 0, at) + 1 : at + len(path) + 1])
            if name == path:
                return facts
        return self.files.get(path)


def _row(row: str) -> tuple[str, tuple[str, str]]:
    facts, _, path = row.partition("\t")
    return path, (facts[:6], facts.rpartition(" ")[2])


class ObjectReader:
    """Many reads through one process."""

    def __init__(self, git: Git, requests: IO[bytes], answers: IO[bytes]) -> None:
        self._git, self._requests, self._answers = git, requests, answers

    def blob(self, name: str) -> bytes | None:
        """The content of an object id or `COMMIT:PATH`; None where that is no file."""
        if "\n" in name or not name.strip("0"):
            return None
        self._requests.write(os.fsencode(name) + b"\n")
        self._requests.flush()
        header = self._answers.readline().split()
        if not header:
            raise self._git.failure("cat-file", b"")
        if not header[-1].isdigit():
            return None
        content = self._answers.read(int(header[-1]) + 1)[:-1]
        return content if header[1] == b"blob" else None
