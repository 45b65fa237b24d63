"""How long a person waits for one decision, in a soul whose every entry is an unreviewed commit."""

import html
import re
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from urllib.parse import urlencode, urlsplit
from urllib.request import ProxyHandler, Request, build_opener

from benchmarks.measuring import Row, against_floor
from benchmarks.workloads import Workload
from harness.base.project import Project
from harness.soul.history import Timeline
from harness.web.server import ReviewServer

TARGET = 0.5


def unreviewed(folder: Path, size: int) -> Workload:
    load = Workload(folder / f"decisions-{size}")
    load.time("harvest", "--verdicts", load.add_notes(size // 50, 50))
    return load


def decision_times(folder: Path, size: int, runs: int) -> Iterator[Row]:
    return measure(unreviewed(folder, size), size, runs)


def measure(load: Workload, size: int, runs: int) -> Iterator[Row]:
    oldest = [commit.sha for commit in reversed(Timeline(load.soul).unseen())]
    took, floor = against_floor(lambda run: load.time("accept", oldest[run]), runs)
    yield Row(f"`soul accept`, with {size:,} unreviewed commits", _both(took, floor))
    for action in ("accept", "reject"):
        took = _in_browser(load, action, runs)
        what = f"In the browser, {action} and the next page, with {size:,}"
        yield Row(what, _both(took, floor), f"under {TARGET} s", took < TARGET)


def _both(took: float, floor: float) -> str:
    return f"{took:.2f} s, {took / floor:.0f} × `python -c pass`"


def _in_browser(load: Workload, action: str, runs: int) -> float:
    """From the POST until the page that it leads to has arrived."""
    server = ReviewServer(load.soul, Project.at(load.project))
    thread = threading.Thread(target=server.run)
    thread.start()
    address, opener, times = urlsplit(server.url), build_opener(ProxyHandler({})), []
    origin = f"http://{address.netloc}"
    try:
        page = opener.open(server.url).read().decode()
        for _ in range(runs):
            form = {
                name: html.unescape(re.findall(f'name="{name}" value="([^"]*)"', page)[0]) for name in ("id", "version")
            }
            head, start = load.soul.head(), time.perf_counter()
            request = Request(f"{origin}/{action}?{address.query}", urlencode(form).encode(), {"Origin": origin})
            page = opener.open(request).read().decode()
            times.append(time.perf_counter() - start)
            if load.soul.head() == head:
                raise SystemExit(f"The server did not {action} {form['id']}.")
    finally:
        server.stop()
        thread.join()
    return median(times)
