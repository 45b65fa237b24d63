"""trial."""

import signal
from itertools import count as numbers
from pathlib import Path
from typing import Any

import click

from harness.agent.session import configured_model
from harness.base.config import SETTINGS, Mode
from harness.base.errors import UsageError
from harness.base.text import count, one_line
from harness.cli.aiming import aimed
from harness.cli.context import Context, command
from harness.cli.failures import INTERRUPTED
from harness.cli.options import model_option, number_option
from harness.cli.output import print_json, progress, say, style, table, warn
from harness.cli.views.indexing import show_indexing
from harness.cli.views.live import handling_stops
from harness.loop.agent import RunStatus
from harness.trial.arms import WITH, WITHOUT
from harness.trial.bench import Bench, open_bench, run_trial
from harness.trial.results import (
    FEWEST_PAIRS,
    Comparison,
    Cost,
    Direction,
    Interval,
    Results,
    Run,
    TrialStop,
    TrialVerdict,
)
from harness.trial.suite import read_suite

_ARMS = (WITH, WITHOUT)
_STOPS = {
    TrialStop.TOKEN_CAP: "Stopped at the cap on tokens (--max-total-tokens)",
    TrialStop.INTERRUPTED: "Interrupted",
    TrialStop.ERRORS: "Stopped by errors",
}


@command("trial")
@click.argument("file", metavar="SUITE", type=Path)
@click.option("--commit", "commits", metavar="COMMIT", multiple=True, help="Try this commit. May be repeated.")
@click.option("--task", "names", metavar="NAME", multiple=True, help="Run only this task. May be repeated.")
@click.option("--repeats", type=click.IntRange(min=1), default=5, metavar="N", help="Runs of a task in each arm (5).")
@model_option
@click.option(
    "--mode", type=click.Choice(SETTINGS["mode"].choices), help="plan: only read. edit: edit too. auto: commands too."
)
@number_option("--max-turns", help="Replies in one run; 0 is no cap.")
@number_option("--max-tokens", help="Tokens for one run; 0 is no cap.")
@number_option(
    "--max-total-tokens",
    "token_cap",
    default=2_000_000,
    help="Output and uncached input tokens for the whole trial (2,000,000); 0 is no cap.",
)
@click.option("--keep", type=Path, metavar="DIR", help="Save each run's transcript and check output in a new folder.")
@click.option("--dry-run", is_flag=True, help="Try the set-up and the checks and show the plan, with no model.")
def trial(
    context: Context,
    file: Path,
    commits: tuple[str, ...],
    names: tuple[str, ...],
    repeats: int,
    token_cap: int,
    keep: Path | None,
    dry_run: bool,
    **flags: Any,
) -> int:
    """Find out whether a lesson helps: run SUITE's tasks with and without it, and compare.

    SUITE is a YAML file with a list of `tasks`, each with a `task` and a `check` command. With no --commit, the soul
    is compared with itself knowing nothing. Runs happen in copies, and teach the soul nothing.
    """
    suite = read_suite(file, Path(context.project.path)).only(names)
    settings = context.settings(**flags)
    mode = settings.text("mode")
    if mode == Mode.ASK and not dry_run:
        raise UsageError(
            "A trial runs unattended, so in ask mode every edit and command would be refused.",
            "Give --mode edit, or --mode auto to let the agent run commands as well.",
        )
    if keep and keep.exists() and (not keep.is_dir() or any(keep.iterdir())):
        raise UsageError(f"{keep} is in use already.", "Give --keep a new or empty folder.")
    model = None if dry_run else configured_model(settings)
    if keep and model:
        keep.mkdir(parents=True, exist_ok=True)
    planned, done = 2 * repeats * len(suite.tasks), numbers(1)
    with handling_stops(signal.default_int_handler), open_bench(context.soul, suite, commits, flags, keep) as bench:
        subject = _announce(bench, repeats, token_cap, f" with {model.name}, in {mode} mode" if model else "")
        prompted = bench.rehearse(show_indexing)
        if not any(prompted.values()):
            warn(f"No task's prompt holds {subject}. A run can get it only from a search, or beside a failure.")
        facts = {
            "soul": context.soul.name,
            "commits": [commit.sha for commit in bench.arms.commits],
            "planned": planned,
            "prompted": prompted,
            "sandboxed": not bench.unsandboxed_because,
        }
        if model is None:
            _show_plan(context, facts)
            return 0
        results = run_trial(
            bench, model, repeats, token_cap, lambda run: progress(f"[{next(done)}/{planned}] {_run_line(run)}")
        )
        if results.error:
            say(f"error: {results.error}", err=True)
        if context.as_json:
            print_json(facts | {"model": model.name, "mode": mode} | results.as_dict())
        else:
            _show_results(results, planned, subject)
    return _exit_code(results)


def _announce(bench: Bench, repeats: int, token_cap: int, how: str) -> str:
    """Returns the name for what is being tried."""
    commits, tasks = bench.arms.commits, len(bench.suite.tasks)
    subject = " and ".join(f"commit {each.short}" for each in commits) or "what the soul has learned"
    cap = f"The trial stops at {count(token_cap, 'token')}." if token_cap else "There is no cap on tokens."
    progress(
        f"{count(2 * repeats * tasks, 'run')}{how}: {count(tasks, 'task')}, {count(repeats, 'time')} each "
        f"with and without {subject}. {cap}"
    )
    for commit in commits:
        progress(f"  {commit.short} {commit.subject}")
    if repeats * tasks < FEWEST_PAIRS:
        warn(f"This is too few to conclude anything, which takes at least {FEWEST_PAIRS} runs in each arm.")
    if bench.unsandboxed_because and bench.settings.text("mode") == Mode.AUTO:
        warn(
            f"There is no sandbox, because {bench.unsandboxed_because}. A command could read the checks or the real "
            "soul, or change the real project. --mode edit runs none of the agent's commands."
        )
    return subject


def _show_plan(context: Context, facts: dict[str, Any]) -> None:
    if context.as_json:
        print_json(facts)
    else:
        rows = [(name, ", ".join(paths) or "nothing") for name, paths in facts["prompted"].items()]
        table(rows, ("task", "in its prompt, of what is tried"))


def _exit_code(results: Results) -> int:
    """Says whether the trial was carried out, not what it found."""
    if results.stopped == TrialStop.INTERRUPTED:
        return INTERRUPTED
    judged = sum(run.is_judged for run in results.runs)
    if not judged and results.stopped != TrialStop.TOKEN_CAP:
        return 1
    return 3 if results.stopped or judged < len(results.runs) else 0


def _run_line(run: Run) -> str:
    facts = f"{count(run.turns, 'turn')}, {count(run.tokens, 'token')}"
    ending = f", ended by {run.status}" if run.is_judged and run.status != RunStatus.DONE else ""
    return f"{run.task}, {run.arm}: {run.outcome} ({one_line(run.error, 200) or facts + ending})"


def _show_results(results: Results, planned: int, subject: str) -> None:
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
    direction = "" if cost.direction == Direction.INCONCLUSIVE else f", {cost.direction}"
    difference = f"{cost.means[WITH] - cost.means[WITHOUT]:+{form}} {spread}{direction}"
    return (f"{name} a run", *(f"{cost.means[arm]:{form}}" for arm in _ARMS), difference)


def _range(interval: Interval, form: str) -> str:
    return f"({interval.low:{form}} to {interval.high:{form}})"


def _conclusion(comparison: Comparison, subject: str) -> str:
    verdict, pairs = comparison.verdict, len(comparison.pairs)
    sample = count(pairs, "pair of runs", "pairs of runs")
    if verdict == TrialVerdict.NOT_SERVED:
        return aimed(
            f"No conclusion: no run was served {subject}, so the figures say nothing about it. "
            '`soul prompt "TASK"` shows what a task recalls.'
        )
    if verdict == TrialVerdict.TOO_FEW:
        why = f"it takes {FEWEST_PAIRS} at the very least" if pairs < FEWEST_PAIRS else "chance could explain the gap"
        return f"The sample is too small to conclude anything: {sample}, and {why}. Run more, with --repeats."
    if verdict == TrialVerdict.INCONCLUSIVE:
        _, low, high = comparison.difference
        return (
            f"No difference in passes is shown: a sample of {sample} is too small to rule out anything "
            f"from {100 * low:+.0f} to {100 * high:+.0f} points."
        )
    how_often = "more" if verdict == TrialVerdict.HELPED else "less"
    return f"On these tasks, with this model, {subject} {verdict}: runs passed {how_often} often."
