"""run, resume and chat."""

import shlex
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, redirect_stdout
from functools import reduce
from typing import Any

import click

from harness.agent.permissions import allow_flags
from harness.agent.run import RunReport
from harness.base.config import SETTINGS, Mode
from harness.base.errors import NotFoundError, SoulError
from harness.base.files import decode
from harness.base.project import Project
from harness.base.text import count
from harness.cli.context import Context, command
from harness.cli.failures import INTERRUPTED
from harness.cli.options import instance_ids, model_option, number_option
from harness.cli.output import print_json, progress, say, style, warn
from harness.cli.views.changes import command_for, show_changed
from harness.cli.views.harvest import show_report, show_waiting
from harness.cli.views.live import LiveView, handling_stops
from harness.cli.views.question import ask_at_terminal, can_ask
from harness.instance.instance import Instance
from harness.instance.notes import note_files
from harness.instance.witnesses import descendants
from harness.loop.agent import RunStatus
from harness.operations import runs
from harness.providers.messages import Usage
from harness.providers.model import Model

# status: (exit code, what to say)
_ENDINGS = {
    RunStatus.DONE: (0, ""),
    RunStatus.TURN_LIMIT: (3, "Stopped at the limit on turns (--max-turns)."),
    RunStatus.TOKEN_LIMIT: (3, "Stopped at the limit on tokens (--max-tokens)."),
    RunStatus.STUCK: (3, "Stopped, because the model kept repeating a call that fails."),
    RunStatus.TRUNCATED: (3, "The answer was cut off at the limit on the length of a reply."),
    RunStatus.REFUSED: (1, "The model declined to go on."),
    RunStatus.FAILED: (1, "The run failed, and its work so far is kept."),
    RunStatus.INTERRUPTED: (INTERRUPTED, "Interrupted. Nothing was lost."),
}
# The flags that a suggested command has to give again.
_REPEATED = {
    "allow": "--allow",
    "deny": "--deny",
    "model": "--model",
    "reasoning_effort": "--effort",
    "max_turns": "--max-turns",
    "max_tokens": "--max-tokens",
}
mode_option = click.option(
    "--mode",
    type=click.Choice(SETTINGS["mode"].choices),
    help="plan: only read. ask (the default): ask first. edit: ask only before commands. auto: never ask.",
)


_SESSION_OPTIONS = (
    model_option,
    mode_option,
    click.option("--allow", multiple=True, metavar="PATTERN", help='Needs no approval, as in --allow "pytest *".'),
    click.option("--deny", multiple=True, metavar="PATTERN", help="Is refused in every mode. Both may be repeated."),
    click.option(
        "--effort",
        "reasoning_effort",
        type=click.Choice(SETTINGS["reasoning_effort"].choices),
        help="How hard the model thinks.",
    ),
    click.option("--incognito", is_flag=True, help="Use the soul, and leave no note, history or lesson."),
)
_RUN_OPTIONS = (
    *_SESSION_OPTIONS,
    number_option("--max-turns", help=SETTINGS["max_turns"].help),
    number_option("--max-tokens", help=SETTINGS["max_tokens"].help),
    click.option("--no-harvest", is_flag=True, help="Leave the notes pending."),
)


def _with(options: Sequence[Callable[[Any], Any]]) -> Callable[[Callable[..., int]], Callable[..., int]]:
    return lambda function: reduce(lambda inner, option: option(inner), reversed(options), function)


@command("run")
@click.argument("task", nargs=-1, metavar="TASK")
@click.option(
    "--runtime", metavar="R", help="Have `claude`, `codex` or `command:PROGRAM` do it. Its exit code is passed on."
)
@_with(_RUN_OPTIONS)
def run(
    context: Context, task: tuple[str, ...], runtime: str | None, no_harvest: bool, incognito: bool, **flags: Any
) -> int:
    """Have a new instance do TASK in the project, then harvest its notes. A TASK of - is read from stdin."""
    text, flags = _text(task), {name: None if value == () else value for name, value in flags.items()}
    if runtime is not None:
        return _launch(context, runtime, text, flags | {"incognito": incognito or None}, not no_harvest)
    instance, model = runs.start(context, text, flags, incognito=incognito)
    return _work(context, instance, model, text if incognito else "", flags, not no_harvest)


@command("resume")
@click.argument("name", default="", required=False, metavar="[ID]", shell_complete=instance_ids)
@click.argument("message", nargs=-1, metavar="[MESSAGE]")
@_with(_RUN_OPTIONS)
def resume(
    context: Context, name: str, message: tuple[str, ...], no_harvest: bool, incognito: bool, **flags: Any
) -> int:
    """Go on with an instance from where it stopped, or with MESSAGE. It gets the soul as it is now.

    ID may be the start or the end of an id. Without one it is this project's latest run or chat, and MESSAGE needs
    quotes. The permission mode and the rules are not remembered: give --mode and --allow again.
    """
    # A single word is always taken for an id, so that a mistyped one never starts work in another instance.
    has_id = name != "-" and len(name.split()) == 1
    if not has_id:
        name, message = context.instance_name or "", (name, *message)
    try:
        instance, model = runs.reopen(context, name, flags, incognito=incognito)
    except NotFoundError as error:
        if not has_id:
            raise
        how = f'{error.hint} A message for the latest one is two words or more, in quotes: soul resume "go on"'
        raise NotFoundError(error.message, how) from None
    return _work(context, instance, model, _text(message), flags, not no_harvest)


@command("chat")
@click.option("-c", "--continue", "continues", is_flag=True, help="Reopen this project's last chat.")
@_with(_SESSION_OPTIONS)
@click.option("--no-harvest", is_flag=True, help="Reflect, but leave the notes pending.")
def chat(context: Context, continues: bool, no_harvest: bool, incognito: bool, **flags: Any) -> int:
    """Talk with the soul. It has a run's tools, reflects as you go, and keeps each project's history apart.

    /help lists the commands. Piped input is read a line at a time.
    """
    from harness.agent.lookout_server import keeping_lookout
    from harness.cli.chat.talk import Talk

    with (
        redirect_stdout(sys.stderr) if context.as_json else nullcontext(),
        keeping_lookout(context.soul.workspace, context.soul.name),
    ):
        talk = Talk(
            context.soul,
            context.project,
            flags,
            continues=continues,
            harvests=not no_harvest,
            incognito=incognito,
            home=context.home,
        )
        code = talk.run()
    if context.as_json:
        print_json({"instances": list(dict.fromkeys(each.id for each in talk.chat.used)), "replies": talk.replies})
    return code


def _text(words: tuple[str, ...]) -> str:
    return (decode(sys.stdin.buffer.read(), "Standard input") if words == ("-",) else " ".join(words)).strip()


def _work(
    context: Context, instance: Instance, model: Model, message: str, flags: dict[str, Any], harvests: bool
) -> int:
    context = context.within(instance)
    mode = context.soul.settings(flags).text("mode")
    progress(f"Instance {instance.id} of {instance.soul}, with {model.name}, in {mode} mode.")
    view = LiveView(context.as_json)
    options: dict[str, Any] = {"flags": flags, "listener": view, "ask": ask_at_terminal if can_ask() else None}
    report, harvested = runs.run(
        context.soul, instance, model, message, watching=_watch(view), harvests=harvests, progress=progress, **options
    )
    harvest, harvest_code = _show_harvest(context, instance, harvested)
    _last_lines(context, report, mode, flags | {"no_harvest": not harvests}, harvested)
    if context.as_json:
        print_json(report.as_dict() | {"harvest": harvest, "total_usage": _whole_usage(report, harvested).as_dict()})
    return harvest_code or _ENDINGS[report.status][0]


@contextmanager
def _watch(view: LiveView) -> Iterator[None]:
    # So that `kill` and a closed terminal also end the running command and record the status.
    with handling_stops(signal.default_int_handler):
        yield
    view.end_line()


def _launch(context: Context, spec: str, task: str, flags: dict[str, Any], harvests: bool) -> int:
    """Returns the program's own exit code, whatever becomes of the harvest."""
    interactive = sys.stdin.isatty() and sys.stdout.isatty() and not context.as_json
    instance, runtime, code, answer, changes, harvested = runs.launch(
        context, spec, task, flags, progress, interactive=interactive, capture=context.as_json, harvests=harvests
    )
    harvest, _ = _show_harvest(context, instance, harvested)
    progress(f"{runtime} exited with {code}. {_captured(context, instance, harvested=harvests)}")
    if context.as_json:
        facts = {"instance": instance.id, "path": str(instance.path), "status": instance.status, "answer": answer}
        print_json(facts | {"runtime": runtime, "exit_code": code, "soul_changes": changes, "harvest": harvest})
    return code


def _show_harvest(context: Context, instance: Instance, harvested: runs.Harvested) -> tuple[dict[str, Any] | None, int]:
    """Returns its JSON and what it makes of the exit code. It is shown on stderr, so that stdout stays the answer."""
    if isinstance(harvested, SoulError):
        return {"error": harvested.message, "hint": harvested.hint}, 3
    if not isinstance(harvested, runs.Harvests):
        return None, INTERRUPTED if harvested else 0
    for part in harvested.reports:
        show_report(part, quiet=context.as_json or part.is_idle, err=True)
    show_waiting(context.soul, context.project, err=True)
    for name in sorted({child.soul for child in descendants(instance)} - {instance.soul}):
        progress(f"A child worked for {name}. `{_of_soul(context, 'review', name)}` shows what it has learned.")
    return harvested.total.as_dict(), 3 if harvested.total.exit_code else 0


def _of_soul(context: Context, verb: str, name: str) -> str:
    words = ["-s", name] if len(context.workspace.soul_names()) > 1 else []
    return shlex.join(["soul", verb, *words, *(["--home", context.home] if context.home else [])])


def _again(context: Context, instance: Instance, flags: dict[str, Any]) -> str:
    """The command that goes on as this run began, but for its mode."""
    words = [command_for("resume", instance, context.home)]
    if instance.is_incognito:
        words = [_of_soul(context, "run", instance.soul), "--incognito TASK"]
        words += ["--project", shlex.quote(context.project.path)] * (context.project.path != Project.at(".").path)
    for name, option in _REPEATED.items():
        values = flags[name] if isinstance(flags[name], tuple) else [flags[name]]
        words += [f"{option} {shlex.quote(str(value))}" for value in values if value is not None]
    return " ".join(words + ["--no-harvest"] * flags["no_harvest"])


def _captured(context: Context, instance: Instance, *, harvested: bool) -> str:
    notes = sum(len(note_files(each)) for each in (instance, *descendants(instance)))
    hint = f" `{_of_soul(context, 'harvest', instance.soul)}` judges them." if notes and not harvested else ""
    return f"{count(notes, 'note')} captured.{hint}"


def _whole_usage(report: RunReport, harvested: runs.Harvested) -> Usage:
    return report.usage + harvested.total.usage if isinstance(harvested, runs.Harvests) else report.usage


def _last_lines(
    context: Context, report: RunReport, mode: str, flags: dict[str, Any], harvested: runs.Harvested
) -> None:
    instance, whole = report.instance, _whole_usage(report, harvested)
    judged = harvested.total.tokens if isinstance(harvested, runs.Harvests) else 0
    share = f", of which the harvest took {judged:,} tokens" if judged else ""
    kept = (
        "Incognito, so nothing was kept."
        if instance.is_incognito
        else _captured(context, instance, harvested=bool(harvested))
    )
    progress(f"Run usage: {whole}{share}. {kept}")
    show_changed(report.changed, instance, context.home)
    if report.soul_changes:
        shown = [f"  {path}" for path in report.soul_changes[:20]]
        more = [f"  and {len(report.soul_changes) - 20} more"] if len(report.soul_changes) > 20 else []
        heading = "The soul or its settings changed while this run's commands had no sandbox to stop them:"
        advice = "If that was not you or a harvest, check `soul status` and `soul log`, and undo it with git."
        warn("\n".join([heading, *shown, *more, advice]))
    if report.error:
        say(f"error: {report.error}", err=True)
    again = _again(context, instance, flags)
    same_mode = f" --mode {mode}" if flags["mode"] or mode != Mode.ASK else ""
    if ending := _ENDINGS[report.status][1]:
        say(ending, "To go on:", again + same_mode, err=True)
    for rule, times in report.denied.items():
        say(style(f"The deny rule `{rule}` refused {count(times, 'call')}.", "yellow"), err=True)
    if report.mode_needed:
        what = " and ".join(count(number, action) for action, number in sorted(report.refused.items()))
        why = "plan mode only reads" if mode == Mode.PLAN else "there is no terminal to ask in"
        flag = f"--mode {report.mode_needed}"
        if report.rules_needed:
            edits = f"--mode {Mode.EDIT} " if mode == Mode.EDIT or "edit" in report.refused else ""
            edits = edits or (f"--mode {mode} " if flags["mode"] == Mode.ASK else "")
            flag = f"{edits}{allow_flags(report.rules_needed)}  # or, for everything, {flag}"
        say(style(f"Refused {what}: {why}.", "yellow"), f"To allow: {again} {flag}", err=True)
