"""What an instance changed, and the questions of an undo. Commands and chats share these."""

import shlex
import stat
import sys
from collections.abc import Callable, Sequence

from harness.base.config import Settings
from harness.base.text import count, printable
from harness.cli import output
from harness.cli.output import print_json, say, style
from harness.cli.views.question import can_ask
from harness.instance.instance import Instance
from harness.instance.snapshots_log import Change, Kind
from harness.instance.snapshots_undo import Action, Choice
from harness.operations import changes
from harness.operations.changes import Changes, Undoing

_COLOURS = {Kind.ADDED: "green", Kind.MODIFIED: "yellow", Kind.DELETED: "red"}
_ACTION_COLOURS = {Action.RESTORE: "green", Action.REMOVE: "red"}
_MOST_LISTED = 20


def command_for(verb: str, instance: Instance, home: str | None) -> str:
    """With its id, since the latest instance in the person's folder may be another. `home` is their --home."""
    return shlex.join(["soul", verb, instance.id, *(["--home", home] if home else [])])


def show_changed(files: Sequence[Change], instance: Instance | None = None, home: str | None = None) -> None:
    """The list that ends a run, or with no instance a chat's turn, on stderr. Nothing where nothing changed."""
    if not files:
        return
    say(style(f"Changed {count(len(files), 'file')}:", bold=True), err=True)
    # What cannot be put back must not be among those that are only counted.
    _list(sorted(files, key=lambda change: not change.before.lacks_copy)[:_MOST_LISTED], err=True)
    if len(files) > _MOST_LISTED:
        say(f"  and {len(files) - _MOST_LISTED:,} more", err=True)
    diff, undo = (f"`{command_for(verb, instance, home)}`" if instance else f"/{verb}" for verb in ("diff", "undo"))
    lost = sum(change.before.lacks_copy for change in files)
    if lost == len(files):
        output.progress(f"{undo} cannot put {'it' if lost == 1 else 'them'} back.")
    else:
        output.progress(f"{diff} shows how, and {undo} puts {'back those with a copy' if lost else 'them back'}.")


def show_diff(
    instance: Instance, settings: Settings, *, last_turn: bool = False, as_json: bool = False, home: str | None = None
) -> Changes:
    found = changes.changes(instance, settings, last_turn=last_turn)
    if as_json:
        print_json(found.as_dict())
        return found
    if found.files:
        say(style(f"{instance.id} changed {count(len(found.files), 'file')}:", bold=True))
        _list(found.files, err=False)
        say()
    else:
        say(_nothing(instance, found.can_redo, f"{command_for('undo', instance, home)} --redo"))
    is_header = False
    for line in found.diff.split("\n")[:-1]:
        is_header = line.startswith("diff --git") or (is_header and not line.startswith("@@"))
        is_dim = is_header or line.startswith("@@")
        say(style(line, None if is_dim else output.DIFF_COLOURS.get(line[:1]), dim=is_dim))
    for remark in found.remarks:
        output.progress(remark)
    return found


def undo(
    instance: Instance,
    settings: Settings,
    *,
    yes: bool = False,
    choice: Choice = Choice.STOP,
    redo: bool = False,
    in_chat: bool = False,
    as_json: bool = False,
    ask: Callable[[str], str | None] | None = None,
    home: str | None = None,
) -> Undoing:
    """Shows the plan, asks, and says what came of it. A chat's undo is of its last turn that changed something."""
    read = ask or (_read_answer if can_ask() else None)
    command = "/undo redo" if in_chat else f"{command_for('undo', instance, home)} --redo"

    def answer(question: str) -> str:
        return ((read and read(question)) or "").strip().lower()

    def approve(plan: Undoing) -> bool:
        if not (as_json and (yes or not read)):
            _show_plan(plan, redo, err=as_json)
        if plan.having(Action.CONFLICT) or yes or not read:
            return yes
        return not plan.having(Action.RESTORE, Action.REMOVE) or answer("Go ahead? [y/N]") in ("y", "yes")

    def attempt(choice: Choice) -> Undoing:
        return changes.undo(instance, settings, approve, choice=choice, redo=redo, last_turn=in_chat, is_held=in_chat)

    result = attempt(choice)
    if result.having(Action.CONFLICT) and read and not yes:
        force = "" if redo else "[f]orce them back too, "
        said = answer(f"For the files in conflict: [k]eep them as they are, {force}or [S]top?")
        if said in ("k", "keep") or (force and said in ("f", "force")):
            yes = True
            result = attempt(Choice.KEEP if said[0] == "k" else Choice.FORCE)
    if conflicts := result.having(Action.CONFLICT):
        other = "move them away first" if redo else "--force to put them back too"
        hint = "" if read and not yes else f" Add --keep to leave them as they are, or {other}."
        message = f"Stopped at {count(len(conflicts), 'file')} in conflict. Nothing was changed.{hint}"
    elif not result.moves:
        message = f"{instance.id} has no undo to take back." if redo else _nothing(instance, result.can_redo, command)
    elif not result.is_done:
        hint = "" if read else " There is no terminal to ask at: add --yes to go ahead."
        message = f"Nothing was changed.{hint}"
    elif result.failed:
        causes = "".join(f"\n  {_name(path)}: {cause}" for path, cause in result.failed.items())
        message = f"These could not be put back. Mend that, and try again:{causes}"
    else:
        done, left = len(result.having(Action.RESTORE, Action.REMOVE)), len(result.having(Action.LEAVE))
        message = f"Put back {count(done, 'file')}" + (f", and left {left:,}." if left else ".")
        message += f" `{command}` takes this back." if done and not redo else ""
    if as_json:
        print_json(result.as_dict() | {"message": message})
    else:
        say(message)
        for remark in () if result.moves else result.remarks:
            output.progress(remark)
    return result


def _show_plan(plan: Undoing, redo: bool, *, err: bool) -> None:
    say(style(f"{'Redo' if redo else 'Undo'} of {plan.instance}, in {plan.folder}:", bold=True), err=err)
    for move in plan.listed:
        action = style(move.action.ljust(8), _ACTION_COLOURS.get(move.action, "yellow"))
        say(" ", action, _name(move.as_dict()["path"] + (f" ({move.why})" if move.why else "")), err=err)
    for remark in plan.remarks:
        say(style(remark, dim=True), err=err)


def _list(files: Sequence[Change], *, err: bool) -> None:
    for change in files:
        before, after, detail = change.before, change.after, ""
        if before.is_ignored:
            detail = " (ignored: there is no copy)"
        elif before.lacks_copy:
            detail = " (too large or unreadable: there is no copy)"
        elif change.doubt:
            detail = f" ({change.doubt})"
        elif before.mode != after.mode and before.mode and after.mode:
            detail = f" ({stat.filemode(before.mode)} to {stat.filemode(after.mode)})"
        say(" ", style(change.kind.ljust(8), _COLOURS[change.kind]), _name(change.name) + detail, err=err)


def _name(path: str) -> str:
    """On one line, so that no name can pass for another row."""
    return printable(path.replace("\n", "\\n"))


def _nothing(instance: Instance, can_redo: bool, command: str) -> str:
    if not can_redo:
        return f"No changes are recorded for {instance.id}."
    return f"The changes of {instance.id} are undone. `{command}` brings them back."


def _read_answer(question: str) -> str:
    say(style(question, "yellow"), err=True, end=" ")
    return sys.stdin.readline().strip()
