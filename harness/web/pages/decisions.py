"""The forms that decide. Each leads back to the page that it was on, or in the inbox on to the next item."""

from starlette.responses import Response

from harness.base.errors import ConflictError, SoulError, UsageError
from harness.base.text import count
from harness.formats.entry import EntryKind, Scope
from harness.operations import decisions as operations
from harness.operations.decisions import BuiltUponError, Decision, later_version
from harness.operations.reports import StaleError, Versions, named
from harness.review.inbox import Item, inbox, is_alarming, with_details
from harness.soul import history
from harness.web.pages.inbox import version_of_all
from harness.web.site import Visit, place_of
from harness.web.tab import Notice, Step

_MOST_NOTICES = 5


def accept(visit: Visit) -> Response:
    item = _item(visit)
    claim, kind, scope = visit.fields.get("claim"), visit.choice("kind", EntryKind), visit.choice("scope", Scope)
    if claim and (kind or scope):
        (shown,) = with_details(visit.soul, [item])
        # Words that were left alone do not become the person's own.
        claim = None if claim.strip() == (shown.claim or "".join(shown.notes[:1])).strip() else claim
    project, keep = visit.site.project, visit.get("keep")
    return _after(
        visit, item, *operations.accept(visit.soul, [item], project, claim, kind=kind, scope=scope, keep=keep)
    )


def reject(visit: Visit) -> Response:
    item = _item(visit)
    return _after(visit, item, *operations.reject(visit.soul, [item], visit.get("reason")))


def accept_group(visit: Visit) -> Response:
    return _go_on(visit, _record(visit, *operations.accept(visit.soul, _members(visit), visit.site.project)))


def reject_group(visit: Visit) -> Response:
    return _go_on(visit, _record(visit, *operations.reject(visit.soul, _members(visit), visit.get("reason"))))


def _members(visit: Visit) -> list[Item]:
    if not (versions := visit.versions("item")):
        raise UsageError("The form names no item.", "Give each as `item:ID=VERSION`.")
    return [named(visit.soul, name, version or None) for name, version in versions.items()]


def _go_on(visit: Visit, is_done: bool) -> Response:
    return visit.go_to("/", at=visit.get("next")) if is_done else visit.go_back()


def accept_all(visit: Visit) -> Response:
    items = inbox(visit.soul, visit.site.project)
    changes = Versions(visit.soul).open_changes(
        each for each in items if not (visit.get("careful") and is_alarming(each))
    )
    if visit.get("seen") == version_of_all(visit.soul, items):
        _record(visit, *operations.accept(visit.soul, changes, visit.site.project))
        if left := sum(bool(each.default_choice) for each in items):
            visit.tab.notices.append(Notice(f"Left waiting for your choice: {count(left, 'settling')}."))
    else:
        visit.refuse("The inbox changed since that page was loaded. Nothing was accepted.")
    return visit.go_back()


def revert(visit: Visit) -> Response:
    commit = history.commit(visit.soul, visit.required("commit"))
    item = named(visit.soul, commit.sha, visit.get("version") or None)
    later = visit.get("later") if visit.get("with_later") else None
    place = place_of(f"/commits/{commit.sha}", {})
    try:
        done = operations.revert_as_seen(visit.soul, item, visit.get("reason"), later)
    except BuiltUponError as error:
        seen = later_version(error.later)
        return visit.show("built_upon.html", code=409, commit=commit, later=error.later, later_version=seen)
    except StaleError as error:
        visit.refuse(error.message, item.id)
    else:
        also = f", with {count(len(done) - 1, 'later change')}" if len(done) > 1 else ""
        lines = [f"{each.short} {each.subject}" for each in done[-1].later]
        _remember(visit, Step(f"Reverted “{commit.subject}”{also}", [each.commit for each in done], place), lines)
    return visit.go_back(place)


def undo(visit: Visit) -> Response:
    tab = visit.tab
    if not tab.steps or visit.get("commit") != tab.steps[-1].commits[-1]:
        tab.notices.append(Notice("That is no longer the latest decision here. Revert it from the timeline.", True))
        return visit.go_back()
    step = tab.steps[-1]
    try:
        operations.undo(visit.soul, step.commits)
        tab.notices.append(Notice(f"Undone: {step.summary}"))
    except ConflictError as error:
        tab.notices.append(Notice(f"Not undone: {step.summary}. {error}", True))
    tab.steps.pop()  # Also where it cannot be undone, or it would bar the way to every earlier one.
    return visit.go_back(step.place)


def _item(visit: Visit) -> Item:
    item = named(visit.soul, visit.required("id"), visit.get("version") or None)
    # How a script written for release 0.1.0 names a proposal's version.
    if visit.get("commit") not in ("", item.commit):
        raise ConflictError(f"{item.id} changed since that page was loaded.", "Look at it again in the inbox.")
    return item


def _after(visit: Visit, item: Item, decisions: list[Decision], refusals: list[SoulError]) -> Response:
    if refusals and "claim" in visit.fields and not visit.get("version"):
        raise refusals[0]  # A script is given the status, and the error page keeps the wording.
    if not _record(visit, decisions, refusals, item.id):
        return visit.go_back(visit.place or place_of("/", {"item": item.id}))
    if visit.get("next") or not visit.place:
        return visit.go_to("/", at=visit.get("next"))
    return visit.go_back(row=visit.get("row"))


def _record(visit: Visit, decisions: list[Decision], refusals: list[SoulError], item: str = "") -> bool:
    """Returns whether all was done."""
    if made := [each for each in decisions if each.commit]:
        what = f"“{made[0].title}”" if len(made) == 1 else count(len(made), "change")
        what += ", which overrules its rejection" if made[0].overrules else ""
        commits = [commit for each in made for commit in each.commits]
        place = visit.place or place_of("/", {"item": made[0].id})
        _remember(visit, Step(f"{made[0].action.capitalize()} {what}", commits, place), made[0].later)
        visit.tab.notices += [Notice(each.advice) for each in made if each.advice]
    # A stale item is shown again, so the hint to go and look at it is left out.
    reasons = [error.message if isinstance(error, StaleError) else str(error) for error in refusals]
    reasons += [f"Overtaken by other changes: “{each.title}”. {each.advice}" for each in decisions if not each.commit]
    if rest := reasons[_MOST_NOTICES:]:
        reasons[_MOST_NOTICES:] = [f"{count(len(rest), 'other')} could not be done either."]
    for reason in reasons:
        visit.refuse(reason, item)
    return not reasons


def _remember(visit: Visit, step: Step, later: list[str]) -> None:
    visit.tab.remember(step)
    visit.tab.notices += [Notice(f"A later change to the same entry: {line}") for line in later[:_MOST_NOTICES]]
