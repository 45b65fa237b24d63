"""Single commands against the floor, and how they grow."""

import json
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from statistics import median

from benchmarks.measuring import SOUL, Row, against_floor, peak_megabytes, seconds
from benchmarks.workloads import Workload

JUDGED_SIZE = 10_000
MOST_GROWTH = 12


def by_size(folder: Path, sizes: Sequence[int], runs: int) -> Iterator[Row]:
    """Each workspace also has 100 instances with 1,000 judged notes."""
    times: dict[tuple[str, int], list[tuple[float, float]]] = {}
    memory, tokens, indexing = [], [], []
    for size in sizes:
        load = Workload(folder / f"concepts-{size}", size)
        indexing.append(load.time("reindex"))
        load.time("harvest", "--verdicts", load.add_notes(100, 10, "drop"))
        for name, target, action in _commands(load):
            times.setdefault((name, target), []).append(against_floor(action, runs))
        # A task that thirty entries bear on, which is more than the budget holds.
        task = "\n".join(load.soul.entry(f"knowledge/lessons/lesson-{number}.md").title for number in range(30))
        prompt = subprocess.check_output([str(part) for part in load.command("prompt", task, "--json")])
        tokens.append(json.loads(prompt)["explanation"]["tokens"]["knowledge"])
        memory.append(max(peak_megabytes(*load.command(*each)) for each in (["reindex"], ["status"], ["harvest"])))
    judged = sizes.index(JUDGED_SIZE) if JUDGED_SIZE in sizes else -1
    for (name, target), pairs in times.items():
        ratios = [own / floor for own, floor in pairs]
        shown = " / ".join(f"{ratio:.1f}" for ratio in ratios)
        yield Row(
            name, f"{shown} × floor ({pairs[judged][0] * 1000:.0f} ms)", f"{target} × floor", ratios[judged] <= target
        )
    yield Row(
        "`python -c pass`, the floor",
        f"{median(floor for pairs in times.values() for _, floor in pairs) * 1000:.0f} ms",
    )
    yield Row("Building the index from nothing", " / ".join(f"{each:.1f}" for each in indexing) + " s")
    yield Row(
        "Knowledge in the prompt", " / ".join(f"{each:,}" for each in tokens) + " tokens", "2,000", max(tokens) <= 2000
    )
    shown = " / ".join(f"{each:.0f}" for each in memory)
    yield Row("Peak memory of `reindex`, `status` and `harvest`", f"{shown} MB", "200 MB", memory[judged] <= 200)
    if len(sizes) > 1:
        growth = max(after[0] / before[0] for pairs in times.values() for before, after in pairwise(pairs))
        yield _growth("concepts, slowest-growing command above", growth)


def by_history(folder: Path) -> Iterator[Row]:
    def commits(load: Workload, size: int) -> list[float]:
        load.add_commits(size)
        return [_steady(load, "log"), _steady(load, "status"), _steady(load, "review", "--json")]

    def instances(load: Workload, size: int) -> list[float]:
        load.time("harvest", "--verdicts", load.add_notes(size // 10, 3, "drop"))
        return [_steady(load, "harvest"), _steady(load, "ls"), _steady(load, "status")]

    def notes(load: Workload, size: int) -> list[float]:
        return [load.time("harvest", "--verdicts", load.add_notes(1, size // 5)), _steady(load, "notes")]

    for what, measure in (
        ("commits (to 10,000): `log`, `status`, `review`", commits),
        ("instances (to 1,000): idle `harvest`, `ls`, `status`", instances),
        ("notes (to 2,000): `harvest`, `notes`", notes),
    ):
        small, large = (measure(Workload(folder / f"{measure.__name__}-{size}"), size) for size in (1000, 10_000))
        yield _growth(what, max(after / before for before, after in zip(small, large, strict=True)))


def _commands(load: Workload) -> list[tuple[str, int, Callable[[int], float]]]:
    def hook(run: int) -> float:
        payload = json.dumps({"session_id": f"session-{run}", "cwd": str(load.project), "transcript_path": None})
        elapsed = seconds(SOUL, "hook", "claude", "end", "--home", load.workspace.root, stdin=payload)
        time.sleep(0.6)  # Its detached harvest must not slow the next measurement.
        return elapsed

    def turn(word: str, fields: Callable[[int], dict[str, object]], *, speaks: bool) -> Callable[[int], float]:
        wrong: list[bool] = []

        def timed(run: int) -> float:
            payload = json.dumps({"session_id": f"turns-{word}", "cwd": str(load.project)} | fields(run))
            command = [SOUL, "hook", "claude", word, "--home", str(load.workspace.root)]
            start = time.perf_counter()
            done = subprocess.run(command, input=payload, capture_output=True, text=True, check=True)
            elapsed = time.perf_counter() - start
            # Among very many made-up entries, a prompt now and then singles none out. The median must be of answers.
            wrong.append(bool(done.stdout) != speaks)
            if sum(wrong) > 1 + len(wrong) // 3 or done.stderr:
                raise SystemExit(f"The {word} hook answered {done.stdout!r} {done.stderr}")
            return elapsed

        payload = json.dumps({"session_id": f"turns-{word}", "cwd": str(load.project)})
        seconds(SOUL, "hook", "claude", "start", "--home", load.workspace.root, stdin=payload)
        return timed

    def about(run: int) -> str:
        return load.soul.entry(f"knowledge/lessons/lesson-{run}.md").description

    def failure(run: int) -> dict[str, object]:
        lines = [*(load.words(10) for _ in range(30)), f"Error: {about(run)}"]
        return {"tool_input": {"command": "make build"}, "error": "\n".join(lines)}

    success = {"tool_input": {"command": "make build | tail"}, "tool_response": {"stdout": load.words(300)}}
    prompting = turn("prompt", lambda run: {"prompt": f"{about(run)}. {load.words(20)}"}, speaks=True)
    return [
        ("The prompt hook, giving an entry", 6, prompting),
        ("The tool hook, giving an entry at a failure", 6, turn("tool", failure, speaks=True)),
        ("The tool hook, at a success", 6, turn("tool", lambda run: success, speaks=False)),
        ("The stop hook", 6, turn("stop", lambda run: {}, speaks=False)),
        ("`soul --help`", 6, lambda run: seconds(SOUL, "--help")),
        ("`soul recall --lexical`", 10, lambda run: load.time("recall", load.words(8), "--lexical")),
        ("An idle `soul harvest`", 10, lambda run: load.time("harvest")),
        ("`soul spawn`", 10, lambda run: load.time("spawn", "A task")),
        ("The end-of-session hook", 3, hook),
        ("`soul capture`", 3, lambda run: load.time("capture", load.words(20))),
    ]


def _steady(load: Workload, *arguments: str) -> float:
    return median(load.time(*arguments) for _ in range(3))


def _growth(what: str, factor: float) -> Row:
    return Row(f"Ten times the {what}", f"{factor:.1f} × the time", f"{MOST_GROWTH} ×", factor <= MOST_GROWTH)
