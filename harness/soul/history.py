"""Reading a soul's commits, and the proposals that wait beside them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from harness.base.errors import NotFoundError
from harness.base.git import Git
from harness.soul.message import Message
from harness.soul.soul import BRANCH, Soul

PROPOSALS = "refs/proposals/"
# A rejected proposal is kept here, so that the rejection can be undone.
DECLINED = "refs/declined/"
HARVEST_OUTCOMES = ("promote", "merge", "supersede", "retire")

_FORMAT = "--format=%H%n%P%n%aI%n%an%n%B"


@dataclass(frozen=True)
class Commit:
    sha: str
    parents: tuple[str, ...]
    time: str
    author: str
    message: Message

    @property
    def short(self) -> str:
        return self.sha[:8]

    @property
    def subject(self) -> str:
        return self.message.subject

    @property
    def outcome(self) -> str:
        return self.message.get("Outcome")

    @property
    def path(self) -> str:
        """The entry that the commit is about."""
        return self.message.get("Entry")

    def as_dict(self) -> dict[str, Any]:
        message = self.message
        return {
            "commit": self.sha,
            "time": self.time,
            "author": self.author,
            "subject": self.subject,
            "reason": message.reason,
            "outcome": self.outcome or None,
            "kind": message.get("Kind") or None,
            "path": self.path or None,
            "judge": message.get("Judge") or None,
            "notes": message.all("Note"),
            "instances": message.all("Instance"),
            "note_texts": list(message.notes),
            "evidence": list(message.evidence),
        }


@dataclass(frozen=True)
class FileChange:
    path: str
    before: bytes | None
    after: bytes | None


def commits(soul: Soul, *options: str, revision: str = BRANCH, paths: tuple[str, ...] = ()) -> Iterator[Commit]:
    """Newest first, streamed. `options` go to `git log`."""
    for record in soul.git.records("log", "-z", _FORMAT, *options, "--end-of-options", revision, "--", *paths):
        yield _parse(record)


def commit(soul: Soul, revision: str) -> Commit:
    sha = soul.git.resolve(revision)
    if sha is None:
        raise NotFoundError(f"The soul {soul.name} has no commit {revision}.", "`soul log` lists its commits.")
    return next(commits(soul, "-1", revision=sha))


def proposals(soul: Soul, namespace: str = PROPOSALS) -> dict[str, Commit]:
    """By id, oldest first. Each is one commit on top of main as it stood when the change was proposed."""
    fields = "%(refname)%0a%(objectname)%0a%(parent)%0a%(authordate:iso-strict)%0a%(authorname)%0a%(contents)%00"
    records = soul.git.records("for-each-ref", "--sort=authordate", f"--format={fields}", namespace)
    parts = (record.lstrip("\n").partition("\n") for record in records if record.strip())
    return {name.removeprefix(namespace): _parse(rest) for name, _, rest in parts}


def file_changes(git: Git, shas: list[str]) -> dict[str, list[FileChange]]:
    """What each commit did to each file, against its first parent."""
    changes: dict[str, list[FileChange]] = {sha: [] for sha in shas}
    if not shas:
        return changes
    options = ("diff-tree", "--stdin", "-r", "-z", "--root", "--no-renames", "--diff-merges=first-parent")
    output = git.run(*options, stdin="".join(f"{sha}\n" for sha in shas).encode()).stdout
    records = iter(output.decode(errors="surrogateescape").split("\0"))
    sha = ""
    with git.objects() as objects:
        for record in records:
            if not record.startswith(":"):
                sha = record
                continue
            before, after = (objects.blob(blob) if blob.strip("0") else None for blob in record.split()[2:4])
            changes[sha].append(FileChange(next(records), before, after))
    return changes


def diff(soul: Soul, sha: str, paths: list[str]) -> str:
    options = ("--format=", "--patch", "--no-ext-diff", "--no-textconv", "--diff-merges=first-parent")
    return soul.git.text("show", *options, sha, "--", *paths) if paths else ""


def _parse(record: str) -> Commit:
    sha, parents, time, author, text = record.split("\n", 4)
    return Commit(sha, tuple(parents.split()), time, author, Message.parse(text))
