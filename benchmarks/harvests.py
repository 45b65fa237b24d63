"""Committing, judging and agent turns. Models are scripted servers on loopback, so only our own time shows."""

import json
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from types import SimpleNamespace
from typing import Any

from benchmarks.measuring import Row, peak_megabytes
from benchmarks.workloads import Workload
from harness.base.project import Project
from harness.instance.capture import capture
from harness.instance.instance import Instance
from tests.support.hosts import claude_tool
from tests.support.runs import working
from tests.support.servers import APIS, Call, ModelServer, Say, Seen

_GIT_COMMITS = 200
_TURNS = 510


def commit_rate(folder: Path, concepts: int) -> Iterator[Row]:
    load = Workload(folder / "commit-rate", concepts)
    load.time("recall", "first", "--lexical")
    ours = 1000 / load.time("harvest", "--verdicts", load.add_notes(100, 10))
    start = time.perf_counter()
    for number in range(_GIT_COMMITS):
        path = f"knowledge/lessons/by-git-{number}.md"
        (load.soul.path / path).write_text(load.words(40))
        load.git("add", path)
        load.git("commit", "-qm", "Add a lesson")
    plain = _GIT_COMMITS / (time.perf_counter() - start)
    measured = f"{ours / plain:.1f} × ({ours:.0f} against {plain:.0f} a second)"
    yield Row("1,000 ready verdicts, against a `git add` and `git commit` loop", measured, "2 ×", ours >= 2 * plain)

    load.add_notes(20, 10)
    with ModelServer("anthropic", lambda seen: Say(json.dumps(_promote_all(seen)), delay=1.0)) as server:
        elapsed = load.time("harvest", env=server.env)
    measured = f"{elapsed:.1f} s ({len(server.requests)} requests)"
    yield Row("200 notes, with a judge that takes a second a reply", measured, "10 s", elapsed <= 10)


def turns(folder: Path, concepts: int) -> Iterator[Row]:
    load = Workload(folder / "turns", concepts)
    (load.project / "file.txt").write_text(load.words(60))
    for api in APIS:
        with _TimedServer(api) as server:
            load.time(
                "run",
                "Read",
                "--no-harvest",
                "--max-turns",
                "0",
                "--max-tokens",
                "0",
                env=server.env | {"SOUL_CONTEXT_TOKENS": "9000000"},
            )
        early, late = (median(server.gaps[turn - 5 : turn + 6]) * 1000 for turn in (10, 500))
        measured = f"{late:.1f} ms at turn 500, {early:.1f} at turn 10"
        yield Row(f"Our time per turn, `{api}`", measured, "10 ms, and 2 × turn 10", late <= min(10, 2 * early))


def large_transcript(folder: Path) -> Iterator[Row]:
    load = Workload(folder / "transcript")
    instance = Instance.create(load.workspace, load.soul.name, Project.at(load.project), "A task", kind="run")
    exchange = [{"role": "user", "text": load.words(100)}, {"role": "assistant", "text": load.words(2000)}]
    _repeat(instance.transcript_path, exchange)
    with ModelServer(
        "chat", lambda seen: _promote_all(seen) if '"notes"' in seen.last.text else {"observations": []}
    ) as server:
        peaks = [peak_megabytes(*load.command("harvest"), env=server.env)]
        capture(instance, "The exporter drops large rows.")
        peaks.append(peak_megabytes(*load.command("harvest"), env=server.env))
    with ModelServer("chat", working("Done.")) as server:
        peaks.append(peak_megabytes(*load.command("resume", instance.id, "Go on", "--no-harvest"), env=server.env))
    instance.transcript_path.unlink()
    foreign = load.folder / "session.jsonl"
    lines = [
        {"type": each["role"], "sessionId": "s", "message": {"role": each["role"], "content": each["text"]}}
        for each in exchange
    ]
    for number in range(1000):
        tool = f"tool{number}"
        for command, output in ((tool, f"bash: {tool}: command not found"), (f"uv run {tool}", load.words(150))):
            pair = claude_tool("Bash", {"command": command}, output, command == tool, f"call_{number}")
            lines += [*lines[:2], *(line | {"sessionId": "s"} for line in pair)]
    _repeat(foreign, lines)
    peaks.append(peak_megabytes(*load.command("learn", foreign)))
    yield Row(
        "Peak memory with a 500 MB transcript: `harvest`, `resume`, `learn`",
        f"{max(peaks):.0f} MB",
        "200 MB",
        max(peaks) <= 200,
    )


class _TimedServer(ModelServer):
    """Records the time from each reply to the next request's arrival. It checks nothing, which would take minutes."""

    def __init__(self, api: str) -> None:
        super().__init__(api)
        self.gaps: list[float] = []
        self._replied = time.perf_counter()
        dialect = self.dialect

        def stream(*arguments: Any) -> Any:
            events = dialect.stream(*arguments)
            self._replied = time.perf_counter()
            return events

        self.dialect = SimpleNamespace(**vars(dialect) | {"stream": stream})

    def step_for(self, path: str, headers: dict[str, str], data: bytes) -> tuple[Seen, Say]:
        self.gaps.append(time.perf_counter() - self._replied)
        reading = Say(calls=[Call("read_file", '{"path": "file.txt"}', f"call_{len(self.gaps)}")])
        return Seen(self.api, json.loads(data), headers), reading if len(self.gaps) <= _TURNS else Say("Done.")


def _promote_all(seen: Seen) -> dict[str, Any]:
    notes = json.loads(seen.user_texts[0])["notes"]
    fields = {"outcome": "promote", "kind": "lesson", "reason": "It is useful."}
    return {"verdicts": [{"note": note["id"], "body": note["text"], **fields} for note in notes]}


def _repeat(file: Path, records: list[dict[str, Any]]) -> None:
    block = "".join(json.dumps(record) + "\n" for record in records)
    with open(file, "w") as output:
        for _ in range(500_000_000 // len(block) + 1):
            output.write(block)
