"""A trial's results, in words that go no further than its intervals."""

from harness.base.text import count, one_line
from harness.cli.output import say, style, table
from harness.trial.arms import WITH, WITHOUT
from harness.trial.intervals import Interval
from harness.trial.results import FEWEST_PAIRS, Comparison, Cost, Results, Run

_ARMS = (WITH, WITHOUT)
_STOPS = {
    "token_cap": "Stopped at the cap on tokens (--max-total-tokens)",
    "interrupted": "Interrupted",
    "errors": "Stopped by errors",
}


def run_line(run: Run) -> str:
    facts = f"{count(run.turns, 'turn')}, {count(run.tokens, 'token')}"
    ending = f", ended by {run.status}" if run.is_judged and run.status != "done" else ""
    return f"{run.task}, {run.arm}: {run.outcome} ({one_line(run.error, 200) or facts + ending})"


def show_results(results: Results, planned: int, subject: str) -> None:
    comparison = Comparison(results.runs)
    if comparison.pairs:
        _show_tables(comparison)
    judged = sum(run.is_judged for run in results.runs)
    if results.stopped:
        say(f"{_STOPS[results.stopped]}, with {judged} of {count(planned, 'run')} finished.")
    if lost := sum(map(results.lost, _ARMS)):
        split = ", ".join(f"{results.lost(arm)} {arm}" for arm in _ARMS)
        say(f"{count(lost, 'run')} lost to provider or set-up errors ({split}), and not counted as failed.")
    if alone := judged - 2 * len(comparison.pairs):
        say(f"Left out: {count(alone, 'run')} with no partner in the other arm.")
    if refused := sum(run.refused for run in results.runs):
        say(f"The mode refused {count(refused, 'call')}; --mode auto allows them.")
    say(style(_conclusion(comparison, subject), bold=True))
    say(f"Used {results.usage}.")


def _show_tables(comparison: Comparison) -> None:
    rows = [
        (
            task,
            *(f"{comparison.passes(arm, task)}/{len(pairs)}" for arm in _ARMS),
            f"{comparison.served(WITH, task)}/{len(pairs)}",
        )
        for task, pairs in comparison.tasks.items()
    ]
    table(rows, ("task", "passed with", "passed without", "served"))
    say()
    runs = len(comparison.pairs)
    rates = (f"{comparison.passes(arm)}/{runs} {_range(comparison.rate(arm), '.0%')}" for arm in _ARMS)
    difference = comparison.difference
    points = Interval(*(100 * value for value in difference))
    summary = [("passes", *rates, f"{points.estimate:+.0f} points {_range(points, '+.0f')}")]
    summary += [_cost_row(name, cost) for name, cost in comparison.costs().items()]
    summary.append(("served", *(f"{comparison.served(arm)}/{runs}" for arm in _ARMS), ""))
    table(summary, ("", *_ARMS, "difference (95% interval)"))
    say()


def _cost_row(name: str, cost: Cost) -> tuple[str, ...]:
    form = ",.1f" if name == "turns" else ",.0f"
    spread = _range(cost.difference, f"+{form}") if cost.difference else "(too few runs for an interval)"
    direction = "" if cost.direction == "inconclusive" else f", {cost.direction}"
    difference = f"{cost.means[WITH] - cost.means[WITHOUT]:+{form}} {spread}{direction}"
    return (f"{name} a run", *(f"{cost.means[arm]:{form}}" for arm in _ARMS), difference)


def _range(interval: Interval, form: str) -> str:
    return f"({interval.low:{form}} to {interval.high:{form}})"


def _conclusion(comparison: Comparison, subject: str) -> str:
    verdict, pairs = comparison.verdict, len(comparison.pairs)
    sample = count(pairs, "pair of runs", "pairs of runs")
    if verdict == "not_served":
        return (
            f"No conclusion: no run was served {subject}, so the figures say nothing about it. "
            '`soul prompt "TASK"` shows what a task recalls.'
        )
    if verdict == "too_few":
        why = f"it takes {FEWEST_PAIRS} at the very least" if pairs < FEWEST_PAIRS else "chance could explain the gap"
        return f"The sample is too small to conclude anything: {sample}, and {why}. Run more, with --repeats."
    if verdict == "inconclusive":
        _, low, high = comparison.difference
        return (
            f"No difference in passes is shown: a sample of {sample} is too small to rule out anything "
            f"from {100 * low:+.0f} to {100 * high:+.0f} points."
        )
    return f"On these tasks, with this model, {subject} {verdict}: runs passed " + (
        "more often." if verdict == "helped" else "less often."
    )
