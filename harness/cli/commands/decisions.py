"""revert, accept and reject."""

from collections.abc import Sequence

import click

from harness.base.errors import SoulError, UsageError
from harness.cli.aiming import aimed
from harness.cli.context import Context, command
from harness.cli.output import complain, print_json, say, style
from harness.cli.views.inbox import show_left_to_choose
from harness.cli.views.item import show_later, show_overruled
from harness.formats.entry import KINDS, EntryKind, Scope
from harness.operations import decisions as operations
from harness.operations.decisions import Decision, DecisionAction
from harness.operations.reports import Versions, named
from harness.review.inbox import Item, inbox
from harness.soul.soul import Soul

# A longer line is of no use to anyone.
_MOST_TO_UNDO = 100

reason_option = click.option("--reason", default="", metavar="R", help="Why. Later judges are shown it.")
version_option = click.option(
    "--if-version",
    "versions",
    multiple=True,
    metavar="V",
    help="Refuse if the item has changed since `soul review --json` gave this version. One for each ID, in order.",
)


@command("revert")
@click.argument("revisions", metavar="[COMMIT]...", nargs=-1)
@reason_option
@click.option("--with-later", is_flag=True, help="Also take back the later changes that build on it.")
@click.option("--undo", is_flag=True, help="Only undo your decisions: their items wait for review again.")
def revert(context: Context, revisions: tuple[str, ...], reason: str, with_later: bool, undo: bool) -> int:
    """Take back commits, however old (all or none), or with -i ID everything that came from one instance.

    A reverted claim does not return unreviewed. To undo a revert, a rejection or an acceptance, revert its commit.
    """
    refusals: list[SoulError] = []
    if undo and not revisions:
        raise UsageError("--undo needs the commits of your decisions.", "`soul log` lists them.")
    if revisions:
        reversals = operations.revert_all(context.soul, revisions, reason, with_later=with_later, rejects=not undo)
    elif context.instance_name:
        soul, name = context.soul_and_instance_id()
        rejected, reversals, refusals = operations.revert_instance(soul, name, reason, with_later=with_later)
        for decision in rejected:
            say(f"Rejected {decision.id} {decision.title}", err=context.as_json)
    else:
        raise UsageError("Name what to take back.", "Give a COMMIT from `soul log`, or -i ID for a whole instance.")
    if context.as_json:
        last = reversals[-1].as_dict() if reversals else {"commit": None}
        print_json(last | {"reverts": [each.as_dict() for each in reversals], "errors": list(map(str, refusals))})
    for reversal in reversals if not context.as_json else ():
        hint = style(aimed(f"(undo: soul revert {reversal.commit[:8]})"), dim=True)
        say(f"Reverted {reversal.reverted.short} {reversal.reverted.subject}", hint)
        show_later([f"{each.short} {each.subject}" for each in reversal.later])
    return _finish(bool(reversals), refusals)


@command("accept")
@click.argument("names", metavar="ID...", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Every proposal and new commit that needs no choice.")
@click.option("--as", "edited", metavar="TEXT", help="Accept one item in your own words.")
@click.option("--kind", type=click.Choice(KINDS), help="Accept it as this kind of entry.")
@click.option("--scope", type=click.Choice([each.value for each in Scope]), help="Serve it there from now on.")
@click.option("--keep", default="", metavar="PATH", help="Of entries that contradict each other, the one that stands.")
@version_option
def accept(
    context: Context,
    names: tuple[str, ...],
    everything: bool,
    edited: str | None,
    kind: str | None,
    scope: str | None,
    keep: str,
    versions: tuple[str, ...],
) -> int:
    """Accept proposals or commits, promote held or dropped notes, or confirm doubtful entries.

    The entry is marked as verified by you, and no later harvest changes it without asking.
    """
    if bool(names) == everything or (edited is not None and len(names) != 1):
        raise UsageError("Name what to accept.", "Give ids from `soul review`, or --all. --as takes one id.")
    if everything and (kind or scope or keep):
        raise UsageError("--kind, --scope and --keep do not go with --all.", "Give the ids that they are for.")
    soul = context.soul
    waiting = inbox(soul, None) if everything else []
    items = _named(soul, names, versions) or Versions(soul).open_changes(waiting)
    new_kind, new_scope = EntryKind(kind) if kind else None, Scope(scope) if scope else None
    decided = operations.accept(soul, items, context.project, edited, kind=new_kind, scope=new_scope, keep=keep)
    return _show(context, *decided, [item for item in waiting if item.default_choice])


@command("reject")
@click.argument("names", metavar="ID...", nargs=-1, required=True)
@reason_option
@version_option
def reject(context: Context, names: tuple[str, ...], reason: str, versions: tuple[str, ...]) -> int:
    """Turn down proposals or held notes, revert commits, or retire entries. The soul remembers why."""
    soul = context.soul
    return _show(context, *operations.reject(soul, _named(soul, names, versions), reason))


def _named(soul: Soul, names: tuple[str, ...], versions: tuple[str, ...]) -> list[Item]:
    if versions and len(versions) != len(names):
        raise UsageError("Each ID needs its own --if-version.", "Give them in the same order, or give none.")
    return [named(soul, name, versions[at] if versions else None) for at, name in enumerate(names)]


def _show(context: Context, decisions: list[Decision], refusals: list[SoulError], left: Sequence[Item] = ()) -> int:
    if context.as_json:
        facts = {"decisions": [each.as_dict() for each in decisions], "errors": list(map(str, refusals))}
        print_json(facts | ({"left": [item.id for item in left]} if left else {}))
    elif not (decisions or refusals or left):
        say("Nothing waits.")
    for each in decisions if not context.as_json else ():
        if each.commit:
            verb = "undo" if each.action == DecisionAction.REJECTED else "take back"
            hint = f"({verb}: {' && '.join(f'soul revert {commit[:8]}' for commit in reversed(each.commits))})"
            say(f"{each.action.capitalize()} {each.id} {each.title}", style(aimed(hint), dim=True))
            if each.advice:
                say(style(f"  {aimed(each.advice)}", "yellow"))
            show_overruled(each.overrules)
            show_later(each.later)
        else:
            say(f"{each.id} no longer fits the soul. {aimed(each.advice or '')}")
    if not context.as_json and sum(bool(each.commit) for each in decisions) in range(2, _MOST_TO_UNDO + 1):
        commits = " ".join(commit[:8] for each in decisions for commit in each.commits)
        say(style(aimed(f"Undo all: soul revert --undo {commits}"), dim=True))
    show_left_to_choose(left, err=context.as_json)
    is_overtaken = any(each.action == DecisionAction.REJUDGE for each in decisions)
    return _finish(bool(decisions), refusals) or (3 if is_overtaken else 0)


def _finish(did_some: bool, refusals: list[SoulError]) -> int:
    for refusal in refusals:
        complain(refusal)
    return 0 if not refusals else 3 if did_some else 1
