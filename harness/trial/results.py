"""What each run came to, and what may be concluded from them all."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from statistics import fmean
from typing import Any, Literal

from harness.providers.messages import Usage
from harness.trial.arms import WITH, WITHOUT
from harness.trial.intervals import Interval, exact_p, newcombe, paired, wilson

# With fewer, a handful of equal values would give an interval of no width.
FEWEST_PAIRS = 5

Verdict = Literal["helped", "hurt", "inconclusive", "too_few", "not_served"]


@dataclass
class Run:
    task: str
    repeat: int
    arm: str
    # lost: the provider or the set-up failed. unfinished: the trial stopped. Neither counts against an arm.
    outcome: Literal["passed", "failed", "lost", "unfinished"] = "unfinished"
    # How the agent ended, as in `soul run`.
    status: str = ""
    turns: int = 0
    usage: Usage = field(default_factory=Usage)
    # Of what the two souls differ in.
    served: list[str] = field(default_factory=list)
    refused: int = 0
    check_output: str = ""
    error: str = ""

    @property
    def tokens(self) -> int:
        """Cached input counts too: whichever arm goes second finds more of it."""
        return self.usage.input_tokens + self.usage.output_tokens

    @property
    def is_judged(self) -> bool:
        return self.outcome in ("passed", "failed")


@dataclass(frozen=True)
class Cost:
    """Means for a run, each task weighing the same."""

    means: dict[str, float]
    difference: Interval | None
    direction: Literal["fewer", "more", "inconclusive"]

    def as_dict(self) -> dict[str, Any]:
        return {**self.means, "difference": _spelled(self.difference), "direction": self.direction}


class Comparison:
    """Over whole pairs only, so that a lost run cannot leave one arm with the easier tasks."""

    def __init__(self, runs: Sequence[Run]) -> None:
        slots: dict[tuple[str, int], dict[str, Run]] = defaultdict(dict)
        for run in runs:
            if run.is_judged:
                slots[run.task, run.repeat][run.arm] = run
        self.pairs = [pair for pair in slots.values() if len(pair) == 2]
        self.tasks: dict[str, list[dict[str, Run]]] = {}
        for pair in self.pairs:
            self.tasks.setdefault(pair[WITH].task, []).append(pair)

    def passes(self, arm: str, task: str | None = None) -> int:
        return sum(pair[arm].outcome == "passed" for pair in (self.tasks[task] if task else self.pairs))

    def served(self, arm: str, task: str | None = None) -> int:
        return sum(bool(pair[arm].served) for pair in (self.tasks[task] if task else self.pairs))

    def rate(self, arm: str) -> Interval:
        return wilson(self.passes(arm), len(self.pairs))

    @property
    def difference(self) -> Interval:
        return newcombe(self.rate(WITH), self.rate(WITHOUT))

    @property
    def p_value(self) -> float:
        return exact_p(
            [(len(pairs), self.passes(WITH, task), self.passes(WITHOUT, task)) for task, pairs in self.tasks.items()]
        )

    @property
    def verdict(self) -> Verdict:
        """On passes. Newcombe's interval is a little bold on a small sample, so the exact test has to agree."""
        if self.pairs and not (self.served(WITH) or self.served(WITHOUT)):
            return "not_served"
        if len(self.pairs) < FEWEST_PAIRS:
            return "too_few"
        if not self.difference.sign:
            return "inconclusive"
        return "too_few" if self.p_value >= 0.05 else "helped" if self.difference.sign > 0 else "hurt"

    def costs(self) -> dict[str, Cost]:
        return {"turns": self._cost(lambda run: run.turns), "tokens": self._cost(lambda run: run.tokens)}

    def as_dict(self) -> dict[str, Any]:
        facts: dict[str, Any] = {"verdict": self.verdict, "pairs": len(self.pairs), "served": _by_arm(self.served)}
        facts["tasks"] = [self._task_as_dict(task) for task in self.tasks]
        if not self.pairs:
            return facts | dict.fromkeys(("passes", "turns", "tokens"))
        passes = _by_arm(lambda arm: {"count": self.passes(arm), **self.rate(arm)._asdict()})
        facts["passes"] = passes | {"difference": _spelled(self.difference), "p_value": self.p_value}
        return facts | {name: cost.as_dict() for name, cost in self.costs().items()}

    def _task_as_dict(self, task: str) -> dict[str, Any]:
        passes, served = _by_arm(lambda arm: self.passes(arm, task)), _by_arm(lambda arm: self.served(arm, task))
        return {"name": task, "pairs": len(self.tasks[task]), "passes": passes, "served": served}

    def _cost(self, measure: Callable[[Run], int]) -> Cost:
        tasks = self.tasks.values()
        means = _by_arm(lambda arm: fmean(fmean(measure(pair[arm]) for pair in pairs) for pairs in tasks))
        difference = paired([[measure(pair[WITH]) - measure(pair[WITHOUT]) for pair in pairs] for pairs in tasks])
        sign = difference.sign if difference and len(self.pairs) >= FEWEST_PAIRS else 0
        return Cost(means, difference, "more" if sign > 0 else "fewer" if sign < 0 else "inconclusive")


@dataclass
class Results:
    runs: list[Run] = field(default_factory=list)
    # Why the trial ended before its last run.
    stopped: Literal["token_cap", "interrupted", "errors"] | None = None
    error: str = ""

    @property
    def usage(self) -> Usage:
        return sum((run.usage for run in self.runs), Usage())

    def lost(self, arm: str) -> int:
        return sum(run.outcome == "lost" for run in self.runs if run.arm == arm)

    def as_dict(self) -> dict[str, Any]:
        ending = {"lost": _by_arm(self.lost), "stopped": self.stopped, "error": self.error or None}
        runs = [asdict(run) for run in self.runs]
        return Comparison(self.runs).as_dict() | ending | {"usage": self.usage.as_dict(), "runs": runs}


def _by_arm(figure: Callable[[str], Any]) -> dict[str, Any]:
    return {arm: figure(arm) for arm in (WITH, WITHOUT)}


def _spelled(interval: Interval | None) -> dict[str, float] | None:
    return interval._asdict() if interval else None
