"""Measures the installed command as whole processes, and prints a markdown table. `make bench` runs this."""

import argparse
import os
import platform
import sys
import tempfile
from pathlib import Path

from benchmarks import commands, decisions, harvests, peers, real_harvests, real_searches, snapshots, tending, year
from benchmarks.measuring import isolate

PARTS = (
    "harvests",
    "searches",
    "large",
    "year",
    "commands",
    "growth",
    "commits",
    "turns",
    "memory",
    "snapshots",
    "tending",
    "decisions",
)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1000, 10_000], help="numbers of concepts")
    parser.add_argument("--runs", type=int, default=15, help="repeats of each command")
    parser.add_argument("--only", choices=[*PARTS, "peers"], nargs="+", default=PARTS)
    parser.add_argument("--peers", action="store_true", help="also install and measure mem0 and basic-memory")
    parser.add_argument("--peer-python", default="python3.12", help="basic-memory needs Python 3.12 or later")
    options = parser.parse_args()
    size = min(max(options.sizes), commands.JUDGED_SIZE)
    print(f"Python {platform.python_version()}, {platform.system()} {platform.machine()}, {os.cpu_count()} cores.")
    print(f"Figures with slashes are for {' / '.join(f'{each:,}' for each in options.sizes)} concepts.\n")
    print("| What | Measured | Target | |\n|---|---|---|---|", flush=True)
    missed = False
    with tempfile.TemporaryDirectory(prefix="soul-bench-") as scratch:
        folder = Path(scratch)
        isolate(folder)
        parts = {
            "harvests": real_harvests.keyless(folder),
            "searches": real_searches.small_soul(folder, options.runs),
            "large": real_searches.large_soul(folder, options.runs),
            "year": year.costs(folder),
            "commands": commands.by_size(folder, options.sizes, options.runs),
            "growth": commands.by_history(folder),
            "commits": harvests.commit_rate(folder, size),
            "turns": harvests.turns(folder, size),
            "memory": harvests.large_transcript(folder),
            "snapshots": snapshots.unchanged_project(folder, options.runs),
            "tending": tending.costs(folder, size),
            "decisions": decisions.decision_times(folder, size, options.runs),
            "peers": peers.compare(folder, options.peer_python),
        }
        for name in dict.fromkeys([*options.only, *["peers"] * options.peers]):
            for row in parts[name]:
                print(row, flush=True)
                missed |= row.met is False
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
