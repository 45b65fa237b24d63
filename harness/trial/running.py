"""The order of a trial's runs, and when to stop."""

from collections.abc import Callable, Iterator, Sequence

from harness.base.errors import SoulError
from harness.providers.model import AuthError, Model, ModelError
from harness.trial.arms import WITH, WITHOUT
from harness.trial.bench import Bench, SetupError
from harness.trial.results import Results, Run
from harness.trial.suite import Task

_MOST_LOST_IN_A_ROW = 3


def schedule(tasks: Sequence[Task], repeats: int) -> Iterator[tuple[Task, Run]]:
    """A pair's runs are adjacent and take turns to go first, so drift in the provider favours neither arm."""
    for repeat in range(1, repeats + 1):
        for position, task in enumerate(tasks):
            for arm in (WITH, WITHOUT) if (repeat + position) % 2 else (WITHOUT, WITH):
                yield task, Run(task.name, repeat, arm)


def run_trial(bench: Bench, model: Model, repeats: int, token_cap: int, on_run: Callable[[Run], None]) -> Results:
    """`token_cap` counts output and uncached input; 0 is no cap. Whatever stops the trial, its runs are returned."""
    results = Results()
    try:
        for task, run in schedule(bench.suite.tasks, repeats):
            left, own_limit = token_cap - results.usage.fresh_tokens, bench.settings.number("max_tokens")
            if token_cap and left <= 0:
                results.stopped = "token_cap"
                break
            is_cap = bool(token_cap) and not 0 < own_limit <= left
            results.runs.append(run)
            try:
                bench.attempt(task, run, model, left if is_cap else own_limit, is_cap=is_cap)
            except (ModelError, SetupError) as error:
                run.outcome, run.error = "lost", error.message
                recent = [each.outcome for each in results.runs[-_MOST_LOST_IN_A_ROW:]]
                if isinstance(error, AuthError) or recent.count("lost") == _MOST_LOST_IN_A_ROW:
                    results.stopped, results.error = "errors", str(error)
            if run.outcome == "unfinished":
                results.stopped = "token_cap"
            on_run(run)
            if results.stopped:
                break
    except KeyboardInterrupt:
        results.stopped = "interrupted"
    except (SoulError, OSError) as error:
        results.stopped, results.error = "errors", str(error)
    return results
