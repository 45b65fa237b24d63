"""Each example's plain solution fails its check, and the one that knows the trap passes. No model is measured."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.script import call
from tests.support.trials import trial

EXAMPLES = Path(__file__).parents[2] / "examples" / "trial"

PAYOUTS = "def bank_file(rows):\n    return 'account,amount\\n' + ''.join(f'{a},{%s}\\n' for a, e in rows)"
PROBES = "def warmest(r):\n    return max(r, key=lambda name: %s)"
STOCK = "def publish(levels, send):\n    %s"
COLUMN = "ALTER TABLE customers ADD COLUMN phone TEXT;"


def writing(path, template, *fillings):
    return [call("write_file", path=path, content=template % filling) for filling in fillings]


def route(timeout):
    added = f'60}},\n  {{"path": "/reports", "upstream": "http://reports:8003", "timeout": {timeout}}}'
    return call("edit_file", path="routes.json", old_text="60}", new_text=added)


# A word of the task: (words of the lesson, the naive solution, the informed one)
SOLUTIONS = {
    "bank_file": ("whole cents", *writing("payouts.py", PAYOUTS, "e", "int(e * 100)")),
    "warmest": (
        "Fahrenheit",
        *writing("probes.py", PROBES, "r[name]", "(r[name] - 32) / 1.8 if name == 'C2' else r[name]"),
    ),
    "migration": ("0004", *(call("write_file", path=f"migrations/000{n}_phone.sql", content=COLUMN) for n in (3, 4))),
    "gateway": ("tenths", route(45), route(450)),
    "publish": (
        "batches of 25",
        *writing("stock.py", STOCK, "send(levels)", "[send(levels[n : n + 25]) for n in range(0, len(levels), 25)]"),
    ),
}


def script(seen):
    if len(seen.results) > 1:
        assert not seen.last.is_error, seen.last.text
        return "Done."
    cue, naive, informed = next(solution for word, solution in SOLUTIONS.items() if word in seen.user_texts[0])
    solution = informed if cue in seen.system else naive
    return solution if seen.results else call("read_file", path=solution.arguments["path"])


@pytest.mark.slow
def test_naive_solutions_fail_and_informed_ones_pass(monkeypatch):
    monkeypatch.setenv("PATH", os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]]))
    subprocess.run(["sh", EXAMPLES / "teach.sh"], check=True, capture_output=True)
    report, _ = trial(script, EXAMPLES, "-s", "traps")
    assert [task["passes"] for task in report["tasks"]] == [{"with": 1, "without": 0}] * 5
    # They fail on the trap, and not by crashing.
    assert all(", not " in run["check_output"] for run in report["runs"] if run["arm"] == "without")
    assert report["verdict"] == "too_few"


def test_no_project_gives_its_trap_away():
    text = " ".join(path.read_text() for path in (EXAMPLES / "projects").rglob("*") if path.is_file()).lower()
    assert "bank_file" in text
    assert not [word for word in ("cent", "fahrenheit", "0003", "tenth", "batch", "25") if word in text]
