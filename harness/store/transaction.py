"""The one way that a soul changes: commits are built privately, then published in one step.

    with transaction(soul) as tx:
        tx.commit({path: text}, message)

Leaving the block publishes. An exception publishes nothing.
"""

import os
import re
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from itertools import count, filterfalse

from harness.base import clock
from harness.base.errors import ConflictError, SoulError
from harness.base.files import decode, read_bytes
from harness.base.git import Git, Identity, Listing
from harness.base.locks import locked
from harness.base.secrets import find_secrets
from harness.base.text import has_conflict_markers
from harness.formats.listings import is_generated
from harness.instance.notes import Note
from harness.instance.receipts import Receipt
from harness.soul.message import Message
from harness.soul.soul import BRANCH, Soul
from harness.store import journal
from harness.store.journal import EXECUTABLE, Journal

HARVESTER = Identity("memory-harvest", "memory-harvest@localhost")

Files = Mapping[str, str | bytes | None]

_SCRATCH_REF = b"refs/scratch"


class UncommittedEditsError(ConflictError):
    def __init__(self, soul: Soul, path: str) -> None:
        super().__init__(
            f"{path} has edits that are not committed, and they are never overwritten.",
            f"Commit or discard them in {soul.path}, then try again.",
        )


@contextmanager
def transaction(soul: Soul, *, dry_run: bool = False) -> Iterator["Transaction"]:
    """Holds the soul's lock, so never call a model inside it. A dry run writes nothing, not even git objects."""
    soul.head()
    if dry_run:
        with ExitStack() as building:
            yield Transaction(soul, soul.git, building, dry_run=True)
        return
    with locked(journal.lock_path(soul), f"The soul {soul.name}") as lock:
        git = Git(soul.path, keep_open=[lock])
        journal.recover(soul, git)
        soul.require_on_main()
        with ExitStack() as building:
            tx = Transaction(soul, git, building)
            yield tx
            tx.finish_building()
        journal.publish(soul, git, tx.plan)


def has_unfinished_write(soul: Soul) -> bool:
    return journal.journal_path(soul).exists()


def settle(soul: Soul) -> None:
    """Finishes what a crash left undone, if anything."""
    if has_unfinished_write(soul):
        with transaction(soul):
            pass


class Transaction:
    def __init__(self, soul: Soul, git: Git, resources: ExitStack, *, dry_run: bool = False) -> None:
        self.dry_run = dry_run
        self.soul = soul
        self.git = git
        self.base = soul.head()
        self.tip = self.base
        self.plan = Journal()
        # Set this, and `commit` returns a stand-in for `id_of`, so that git builds one commit while we draft the next.
        self.ids_later = False
        # The git mode for paths that should not keep the one they have, such as 100755 for a new script.
        self.modes: dict[str, str] = {}
        self._resources = resources
        self._objects = resources.enter_context(git.objects())
        self._written: dict[str, bytes | None] = {}
        self._importer: subprocess.Popen[bytes] | None = None
        # fast-import knows its own commits by marks, such as `:3`.
        self._numbers = count(1)
        self._marks: dict[str, str] = {}
        self._ids: dict[str, str] = {}

    @cached_property
    def _listing(self) -> Listing:
        return self.git.listing(self.base)

    @property
    def tree(self) -> dict[str, tuple[str, str]]:
        """The mode and blob of each path in main as the transaction found it."""
        return self._listing.files

    @cached_property
    def person(self) -> Identity:
        return self.soul.git.person()

    @cached_property
    def _staged(self) -> set[str]:
        return set(self.git.records("diff-index", "--cached", "--name-only", "-z", self.base))

    def paths(self, prefix: str = "") -> list[str]:
        paths = (path for path in {*self.tree, *self._written} if path.startswith(prefix))
        return sorted(path for path in paths if self._written.get(path, b"") is not None)

    def read_bytes(self, path: str) -> bytes | None:
        """The file as committed, this transaction's commits included."""
        return self._written[path] if path in self._written else self._committed(path)

    def read(self, path: str) -> str | None:
        content = self.read_bytes(path)
        return None if content is None else decode(content, path)

    def is_taken(self, path: str) -> bool:
        return self.read_bytes(path) is not None or os.path.lexists(self.soul.path / path)

    def require_clean(self, path: str) -> None:
        """Raises where a person has uncommitted edits to the file."""
        if path in self.plan.adopted:
            return
        if path in self._staged or not journal.working_file_is(self.soul, path, self._committed(path)):
            raise UncommittedEditsError(self.soul, path)

    def adopt_edits(self, path: str) -> None:
        """Commits a person's own edits to one file, as theirs, so that reverting the next change keeps them.

        Only for a command with which they ask to change that file.
        """
        file, committed = journal.working_path(self.soul, path), self.read_bytes(path)
        content = read_bytes(file) if file.exists() else None
        text = (content or b"").decode(errors="replace")
        if content != committed and any(secret.encode() not in (committed or b"") for secret in find_secrets(text)):
            raise ConflictError(
                f"Your edits to {file} hold what looks like a secret, and this change would commit them.",
                "Take the secret out, or commit the file yourself. Nothing was changed.",
            )
        try:
            self.require_clean(path)
        except UncommittedEditsError:
            if has_conflict_markers(text):
                raise ConflictError(f"{file} has conflict markers.", "Resolve them, then try again.") from None
            self.plan.adopted[path] = journal.fingerprint(content)
            if content != committed:
                self.commit({path: content}, Message(f"Edit {path} by hand"), self.person)

    def as_saved(self, path: str, text: str) -> bytes:
        """With the line ends that a person's editor gave the file."""
        return (text.replace("\n", "\r\n") if b"\r\n" in (self.read_bytes(path) or b"") else text).encode()

    def commit(self, files: Files, message: Message, author: Identity = HARVESTER, *, merging: str = "") -> str:
        """Adds a commit to main and returns its id. None deletes a file; `merging` is a second parent."""
        contents = {path: _encode(content) for path, content in files.items()}
        self._require_writable(contents)
        mark = self._import(_SCRATCH_REF, contents, message, author, merging)
        self._advance(mark if self.ids_later else self.id_of(mark), contents)
        return self.tip

    def fast_forward(self, commit: str, files: Mapping[str, bytes | None]) -> None:
        """Moves main on to a commit that descends from it. `files` are those that differ there."""
        self._require_writable(files)
        self._advance(commit, files)

    def commit_aside(self, files: Mapping[str, bytes | None], message: Message) -> str:
        """A commit on top of main that main does not get. Keep it with `move_ref`."""
        return self.id_of(self._import(_SCRATCH_REF + b"-aside", files, message, HARVESTER, ""))

    def id_of(self, commit: str) -> str:
        """The id for a stand-in that `commit` returned. An id is returned as it is."""
        if commit.startswith(":") and commit not in self._ids:
            process = self._send(f"get-mark {commit}\n".encode())
            assert process.stdout and process.stderr
            self._ids[commit] = process.stdout.readline().decode().strip()
            if not self._ids[commit]:
                raise self.git.failure("fast-import", process.stderr.read())
            self._marks[self._ids[commit]] = commit
        return self._ids.get(commit, commit)

    def move_ref(self, ref: str, old: str | None, new: str | None) -> None:
        """Published with the commits, if the ref still holds `old`. None stands for no ref."""
        self.plan.refs[ref] = (self.plan.refs.get(ref, (old,))[0], new)

    def write_receipt(self, note: Note, receipt: Receipt | None) -> None:
        """Written once the commits are published, by this process or by the next after a crash."""
        self.plan.receipts.append((note.instance.id, note.path.name, receipt))

    def finish_building(self) -> None:
        if self.ids_later and self.tip != self.base:
            self.plan.refs[BRANCH] = (self.base, self.id_of(self.tip))
            for verdict in (each for *_, receipt in self.plan.receipts if receipt for each in receipt["verdicts"]):
                verdict["commit"] = verdict["commit"] and self.id_of(verdict["commit"])
        if self._importer:
            # Reset to nothing, the scratch branches are never written.
            _, errors = self._importer.communicate(b"reset %s\n\nreset %s-aside\n\ndone\n" % ((_SCRATCH_REF,) * 2))
            if self._importer.returncode:
                raise self.git.failure("fast-import", errors)

    def _advance(self, commit: str, files: Mapping[str, bytes | None]) -> None:
        self.tip = commit
        self._written |= files
        self.plan.refs[BRANCH] = (self.base, self.tip)

    def _require_writable(self, files: Mapping[str, bytes | None]) -> None:
        gone = [path for path, content in files.items() if content is None]
        # Hand edits to a generated file stop nothing: they stay in the working folder, and out of the commit.
        for path in filterfalse(is_generated, files):
            try:
                self.require_clean(path)
            except UncommittedEditsError:
                # A file that turns into a folder, or the reverse, is in its own way only until it has gone.
                if not any(path.startswith(f"{old}/") or old.startswith(f"{path}/") for old in gone):
                    raise

    def _committed(self, path: str) -> bytes | None:
        return self._objects.blob(found[1]) if (found := self._listing.get(path)) else None

    def _import(
        self, branch: bytes, files: Mapping[str, bytes | None], message: Message, author: Identity, merging: str
    ) -> str:
        if self.dry_run:
            return ""
        mark = f":{next(self._numbers)}"
        now = clock.now()
        name, email = (re.sub(r"[<>\n\0]", "", part) for part in author)
        parts = [
            b"commit %s\nmark %s\n" % (branch, mark.encode()),
            f"committer {name} <{email}> {int(now.timestamp())} {now:%z}\n".encode(errors="replace"),
            _data(message.render().encode(errors="replace")),
            f"from {self._marks.get(self.tip, self.tip)}\n".encode(),
            f"merge {merging}\n".encode() if merging else b"",
        ]
        for path, content in files.items():
            journal.working_path(self.soul, path)
            was_executable = (self._listing.get(path) or ("",))[0] == EXECUTABLE
            mode = self.modes.get(path, EXECUTABLE if was_executable else "100644").encode()
            quoted = b'"%s"' % re.sub(rb'["\\\n]', lambda match: b"\\%03o" % match[0][0], os.fsencode(path))
            parts.append(
                b"D %s\n" % quoted if content is None else b"M %s inline %s\n%s" % (mode, quoted, _data(content))
            )
        self._send(b"".join(parts) + b"\n")
        return mark

    def _send(self, commands: bytes) -> "subprocess.Popen[bytes]":
        if self._importer is None:
            # A large section's tree is a megabyte of ids, which no effort makes smaller.
            settings = ("-c", "core.fsync=objects,pack-metadata", "-c", "pack.compression=1")
            self._importer = self.git.start(*settings, "fast-import", "--quiet", "--done")
            self._resources.callback(_stop, self._importer)
        process = self._importer
        assert process.stdin
        with suppress(BrokenPipeError):  # Why it ended is reported when an id is asked for.
            process.stdin.write(commands)
            process.stdin.flush()
        return process


def _stop(process: "subprocess.Popen[bytes]") -> None:
    if process.returncode is None:
        process.kill()
        with suppress(OSError, ValueError, SoulError):
            process.communicate()


def _encode(content: str | bytes | None) -> bytes | None:
    return content.encode(errors="replace") if isinstance(content, str) else content


def _data(content: bytes) -> bytes:
    return b"data %d\n%s\n" % (len(content), content)
