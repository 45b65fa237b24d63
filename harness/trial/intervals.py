"""Intervals at 95% confidence. They speak of the tasks that were run, not of tasks in general."""

from collections import defaultdict
from collections.abc import Sequence
from math import comb, hypot, sqrt
from statistics import NormalDist, fmean, variance
from typing import NamedTuple

_Z = NormalDist().inv_cdf(0.975)
# The series below is too low for these few degrees of freedom.
_FIRST_T = (12.7062, 4.3027, 3.1824, 2.7764)


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float

    @property
    def sign(self) -> int:
        """0 where it includes zero."""
        return (self.low > 0) - (self.high < 0)


def wilson(passes: int, runs: int) -> Interval:
    share, pull = passes / runs, _Z**2 / runs
    centre = (share + pull / 2) / (1 + pull)
    reach = _Z * sqrt((share * (1 - share) + pull / 4) / runs) / (1 + pull)
    return Interval(share, centre - reach if passes else 0.0, centre + reach if passes < runs else 1.0)


def newcombe(first: Interval, second: Interval) -> Interval:
    """For first minus second, from their Wilson intervals. Pooling tasks of unlike difficulty only widens it."""
    difference = first.estimate - second.estimate
    below = hypot(first.estimate - first.low, second.high - second.estimate)
    above = hypot(first.high - first.estimate, second.estimate - second.low)
    return Interval(difference, difference - below, difference + above)


def exact_p(tasks: Sequence[tuple[int, int, int]]) -> float:
    """Fisher's two-sided test within tasks. Each is (runs in each arm, passes in one arm, passes in the other)."""
    chances = {0: 1.0}
    for runs, first, second in tasks:
        passes, following = first + second, defaultdict[int, float](float)
        for share in range(passes + 1):
            chance = comb(runs, share) * comb(runs, passes - share) / comb(2 * runs, passes)
            for lead, so_far in chances.items():
                following[lead + 2 * share - passes] += so_far * chance
        chances = following
    seen = abs(sum(first - second for _, first, second in tasks))
    return min(1.0, sum(chance for lead, chance in chances.items() if abs(lead) >= seen))


def paired(tasks: Sequence[Sequence[float]]) -> Interval | None:
    """For the mean over tasks of each task's mean difference. None where there is no spread to go by."""
    means = [fmean(differences) for differences in tasks]
    # Without repeats of every task, the spread between tasks has to stand in for that within them.
    groups = tasks if all(len(differences) > 1 for differences in tasks) else [means]
    if not means or len(groups[0]) < 2:
        return None
    parts = [variance(group) / len(group) / len(groups) ** 2 for group in groups]
    # Welch and Satterthwaite's degrees of freedom.
    weight = sum(part**2 / (len(group) - 1) for part, group in zip(parts, groups, strict=True))
    reach = student(int(sum(parts) ** 2 / weight + 1e-9)) * sqrt(sum(parts)) if weight else 0.0
    return Interval(fmean(means), fmean(means) - reach, fmean(means) + reach)


def student(freedom: int) -> float:
    """The 97.5th percentile of Student's t."""
    if freedom <= len(_FIRST_T):
        return _FIRST_T[freedom - 1]
    terms = (
        (_Z**3 + _Z) / 4,
        (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / 96,
        (3 * _Z**7 + 19 * _Z**5 + 17 * _Z**3 - 15 * _Z) / 384,
        (79 * _Z**9 + 776 * _Z**7 + 1482 * _Z**5 - 1920 * _Z**3 - 945 * _Z) / 92160,
    )
    return _Z + sum(term / float(freedom) ** power for power, term in enumerate(terms, 1))
