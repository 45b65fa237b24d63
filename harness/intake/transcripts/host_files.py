"""The hosts' own transcript files: which are a project's, whose each one is, and its lines as a stream."""

import hashlib
import json
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO, NamedTuple

from harness.base import clock
from harness.base import host_homes as homes
from harness.base.errors import UnreadableError
from harness.base.files import KIB, MIB
from harness.base.project import Project, normalise_remote
from harness.intake.sessions import HostSession
from harness.intake.transcripts import claude, codex, gemini, opencode
from harness.intake.transcripts.records import Record

# Each takes a line, and a memory that is kept from one line and one reading to the next.
CONVERTERS = {"claude": claude.convert, "codex": codex.convert, "gemini": gemini.convert, "opencode": opencode.convert}
_DESCRIBERS = {"codex": codex.describe, "gemini": gemini.describe, "claude": claude.describe}

# A longer line is an image or a dumped file. It is passed over, and never held in memory.
_LONGEST_LINE = 8 * MIB
_LINES_TO_RECOGNISE = 2000
# `opencode export` may say what it is doing first.
_DOCUMENT_START = re.compile(rb'(?:Exporting session[^{]*)?(?=\{\s*"(?:info|sessionId)"\s*:)')
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Source(NamedTuple):
    path: Path
    session: HostSession
    # Of the first line, so that a file is known again after it has grown, or been moved or copied.
    fingerprint: str
    cwd: str = ""
    remote: str = ""
    # Another agent gave this one its orders, so nothing in it is the user's.
    delegated: bool = False
    # Codex says these once for the whole file: that a program gave the orders, and which session it starts as.
    headless: bool = False
    forked_from: str = ""
    began: str = ""
    # For a session that is not stored as a file of lines.
    lines: Callable[[], Iterator[Record]] | None = None

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        with tempfile.TemporaryFile() if self.lines else open(self.path, "rb") as file:
            if self.lines:
                file.writelines(json.dumps(line).encode() + b"\n" for line in self.lines())
                file.flush()
            yield file


def recognise(path: Path) -> Source | None:
    if not path.is_file():
        return None
    with open(path, "rb") as file:
        first = file.readline(64 * KIB)
        if b"\0" in first:
            return None  # Not text, and it may have no line end for gigabytes.
        fingerprint = hashlib.sha256(first.strip()).hexdigest()[:16]
        host, facts = _describe(file)
    if not host or facts.get("is_document"):
        return _document(path)
    # A fork starts with its parent's lines, so where the file has the session's name, that is the better guide.
    facts |= {"id": path.stem} if host == "claude" and _UUID.fullmatch(path.stem) else {}
    return _source(path, host, facts, fingerprint)


def stored_sessions(database: Path, only: str | None = None) -> list[Source]:
    """OpenCode's."""
    return [
        _source(database, "opencode", facts, lines=partial(opencode.lines_in, database, facts["id"]))
        for facts in opencode.sessions_in(database, only)
    ]


def _document(path: Path) -> Source | None:
    """A session that is one JSON value. It is read again when it is needed, so that a search holds none of them."""
    document = _load(path)
    if isinstance(document.get("messages"), list):
        if facts := gemini.describe(document):
            return _source(path, "gemini", facts, lines=lambda: gemini.lines_of(_load(path)))
        if facts := opencode.describe_export(document):
            return _source(path, "opencode", facts, lines=lambda: opencode.lines_of(_load(path)))
    return None


def _load(path: Path) -> Record:
    with open(path, "rb") as file:
        if not (start := _DOCUMENT_START.match(file.read(KIB))):
            return {}
        file.seek(start.end())
        return _parse(file.read()) or {}


def _source(
    path: Path, host: str, facts: Record, fingerprint: str = "", lines: Callable[[], Iterator[Record]] | None = None
) -> Source:
    name = str(facts.get("id") or fingerprint)[:200]
    if host in ("gemini", "opencode"):
        # These can hold one session in two forms.
        fingerprint = hashlib.sha256(f"{host}:{name!a}".encode()).hexdigest()[:16]
    facts = {"cwd": gemini.folder_of(path)} | facts if host == "gemini" else facts
    session = HostSession(host, name, "" if path.suffix == ".db" else str(path.absolute()))
    cwd, remote, parent, began = (str(facts.get(key) or "") for key in ("cwd", "remote", "forked_from", "began"))
    delegated, headless = bool(facts.get("delegated")), bool(facts.get("headless"))
    return Source(path, session, fingerprint, cwd, remote, delegated, headless, parent, began, lines)


def read_lines(file: BinaryIO, start: int = 0) -> Iterator[tuple[Record | None, int]]:
    """Each line, None where it is unreadable, and the offset after it. One that is still being written is left."""
    offset = file.seek(start)
    while data := file.readline(_LONGEST_LINE):
        offset += len(data)
        is_too_long = len(data) == _LONGEST_LINE and not data.endswith(b"\n")
        while len(data) == _LONGEST_LINE and not data.endswith(b"\n"):
            data = file.readline(_LONGEST_LINE)
            offset += len(data)
        line = None if is_too_long else _parse(data)
        if line is None and not data.endswith(b"\n"):
            return
        if is_too_long or data.strip():
            yield line, offset


def line_number(file: BinaryIO, end: int) -> int:
    """Of the line that ends at `end`."""
    starts = range(0, end - 1, MIB)
    return 1 + sum(os.pread(file.fileno(), min(MIB, end - 1 - start), start).count(b"\n") for start in starts)


def _describe(file: BinaryIO) -> tuple[str, Record]:
    host, strays = "", 0
    facts: Record = {}
    for number, (line, _) in enumerate(islice(read_lines(file), _LINES_TO_RECOGNISE)):
        strays += line is None
        if strays > 3 + (number - strays):
            return "", {}  # Prose, though it may quote a line of a transcript.
        for name, describe in _DESCRIBERS.items():
            if line and host in ("", name) and (found := describe(line)):
                host, facts = name, {key: value for key, value in found.items() if value} | facts
        if facts.get("complete") and number + 1 > 2 * strays:
            return host, facts
    return (host, facts) if not strays else ("", {})


def _parse(data: bytes) -> Record | None:
    try:
        line = json.loads(data.decode("utf-8-sig", errors="replace"))
    except (ValueError, RecursionError):
        return None
    return line if isinstance(line, dict) else None


@dataclass
class Search:
    looked_in: list[Path]
    # Oldest first.
    sources: list[Source] = field(default_factory=list)
    # Sessions of other projects, and those of which it cannot be told: their folder is gone.
    others: int = 0
    homeless: int = 0
    problems: list[str] = field(default_factory=list)


class _Shelf(NamedTuple):
    folder: Path
    names: str
    # Further down, a host keeps the work of subagents, which reported to their session.
    depth: int | None = None


def find_sessions(project: Project) -> Search:
    claude = homes.claude_home() / "projects"
    shelves = [
        _Shelf(claude, r"(?:.*/)?(?!agent-)[^/]*\.jsonl", 1),
        _Shelf(homes.codex_home() / "sessions", r".*\.jsonl"),
        _Shelf(homes.codex_home() / "archived_sessions", r".*\.jsonl"),
        _Shelf(homes.gemini_home() / "tmp", r"[^/]+/chats/session-[^/]*\.jsonl?", 2),
    ]
    search = Search([*(shelf.folder for shelf in shelves), homes.opencode_data()])
    project, project_at = project.with_root(), cache(_project_at)
    files = (path for shelf in shelves for path in _files(shelf, search.problems))
    for source in chain(_recognised(files, project, claude, search.problems), _stored(search.problems)):
        is_here = os.path.isdir(source.cwd)
        # The folder's name is all there is to go by where a project was moved together with its sessions.
        was_moved = not is_here and _spelled(source.cwd) != source.path.parent.name == _spelled(project.path)
        if was_moved or project.matches(project_at(source.cwd, source.remote)):
            search.sources.append(source)
        elif is_here or source.remote:
            search.others += 1
        else:
            search.homeless += 1
    search.sources.sort(key=_beginning)
    return search


def _recognised(paths: Iterator[Path], project: Project, claude: Path, problems: list[str]) -> Iterator[Source]:
    for path in paths:
        try:
            if source := recognise(path):
                yield source
            # Hosts also keep files that hold only bookkeeping.
            elif _may_be_of(path, project, claude) and not _starts_as_json(path):
                problems.append(f"{path} cannot be read as a transcript. Mend it or move it away.")
        except OSError as error:
            if _may_be_of(path, project, claude):
                problems.append(f"{path} cannot be read: {error.strerror}. Check its permissions.")


def _stored(problems: list[str]) -> Iterator[Source]:
    for database in opencode.databases():
        try:
            yield from (source for source in stored_sessions(database) if not source.delegated)
        except UnreadableError as error:
            problems.append(str(error))


def _files(shelf: _Shelf, problems: list[str]) -> Iterator[Path]:
    def complain(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            problems.append(f"{error.filename} cannot be read: {error.strerror}. Check its permissions.")

    # A depth keeps links from leading in circles.
    for folder, below, names in os.walk(shelf.folder, onerror=complain, followlinks=shelf.depth is not None):
        place = Path(folder).relative_to(shelf.folder)
        below[:] = [] if len(place.parts) == shelf.depth else sorted(below)
        yield from (Path(folder, name) for name in sorted(names) if re.fullmatch(shelf.names, str(place / name)))


def _project_at(cwd: str, remote: str) -> Project:
    """A subfolder or a worktree that has been removed still belongs to the repository that it lay in."""
    recorded = Project(cwd, remote and normalise_remote(remote))
    if not os.path.isabs(cwd):
        return recorded
    nearest = next(folder for folder in (Path(cwd), *Path(cwd).parents) if os.path.isdir(folder))
    found = Project.at(nearest)
    if nearest != Path(cwd) and not os.path.exists(Path(found.path, ".git")):
        return recorded
    # Another repository may have taken the folder since.
    return recorded if recorded.remote and not found.matches(recorded) else found.with_root()


def _spelled(folder: str) -> str:
    """As Claude Code names the folder for the sessions begun there."""
    return re.sub(r"[^A-Za-z0-9]", "-", folder)


def _may_be_of(path: Path, project: Project, claude: Path) -> bool:
    return not path.is_relative_to(claude) or path.parent.name.startswith(_spelled(project.path))


def _starts_as_json(path: Path) -> bool:
    if not path.is_file():
        return False
    with open(path, "rb") as file:
        line = file.readline(64 * KIB).strip()
    return not line or (line.startswith(b"{") and line.endswith(b"}"))


def _beginning(source: Source) -> float:
    began = clock.parse_time(source.began)
    return began.timestamp() if began else source.path.stat().st_mtime
