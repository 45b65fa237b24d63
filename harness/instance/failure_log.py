"""failures.json: the failures in an instance's transcript, and how far it has been searched for them."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from harness.base.files import read_json_or_nothing, write_json
from harness.instance.instance import PACKED, TRANSCRIPT, Instance
from harness.instance.packed import packed_form, size_and_time
from harness.instance.roster import remembered

FAILURES = "failures.json"


@dataclass
class Failure:
    """The first of its kind in the instance."""

    at: str
    # Of the call. A session that was forked from this one has a failure with the same mark.
    mark: str
    program: str
    command: str
    error: str
    # The error with * for what varies, or else the lint rule that was broken.
    pattern: str = ""
    rule: str = ""
    # The same job was done within the next few commands.
    succeeded: bool = False

    @property
    def key(self) -> str:
        from harness.search.shell import words_of

        return self.rule or " ".join([self.program, *sorted(words_of(self.pattern))])


@dataclass
class FailureLog:
    resume_at: int = 0
    failures: list[Failure] = field(default_factory=list)


def is_searched(instance: Instance) -> bool:
    """The file is dated as the transcript was, so an idle harvest opens neither."""
    try:
        written = size_and_time(instance.transcript_path)[1]
    except OSError:
        return True
    try:
        return not written or os.stat(_path(instance)).st_mtime_ns == written
    except OSError:
        return False


def transcript_sizes(instances: Sequence[Instance]) -> list[tuple[int, bool]]:
    """For each: the size of its transcript, and whether that has grown since it was searched."""
    return remembered("transcripts", instances, _size)


def search_sources(instance: Instance) -> list[str]:
    """What `is_searched` goes by."""
    return [FAILURES, TRANSCRIPT, *([TRANSCRIPT + PACKED] if packed_form(instance.transcript_path).exists() else [])]


def _size(instance: Instance) -> tuple[tuple[int, bool], list[str] | None]:
    try:
        return (size_and_time(instance.transcript_path)[0], not is_searched(instance)), search_sources(instance)
    except OSError:
        return (0, False), None


def may_be_a_fork(instance: Instance) -> bool:
    """Only a host's session begins with a copy of another's lines."""
    return bool(instance.record.get("converted"))


def read_failures(instance: Instance) -> FailureLog:
    """All of it comes from the transcript, so a damaged file counts as none."""
    stored = read_json_or_nothing(_path(instance))
    try:
        return FailureLog(int(stored["resume_at"]), [Failure(**each) for each in stored["failures"]])
    except (KeyError, TypeError, ValueError):
        return FailureLog()


def write_failures(instance: Instance, log: FailureLog, transcript_written: int) -> None:
    write_json(_path(instance), asdict(log), durable=False)
    os.utime(_path(instance), ns=(transcript_written, transcript_written))


def _path(instance: Instance) -> Path:
    return instance.path / FAILURES
