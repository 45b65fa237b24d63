"""The inbox. A page also carries the items around the one that it shows, so moving to them needs no server."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from starlette.responses import Response

from harness.base.errors import NotFoundError, UsageError
from harness.instance.cleaning import Cleaner
from harness.instance.receipts import LAPSE_DAYS
from harness.operations.reports import Versions, fingerprint
from harness.review.inbox import Item, ItemType, count_lapsed, find_item, inbox, is_alarming, set_apart, subjects_of
from harness.soul import history
from harness.soul.soul import Soul
from harness.web.pages import instances, knowledge
from harness.web.site import Visit, page_of

_PAGE_SIZE = 20
_BEHIND, _AHEAD = 1, 3


def show_inbox(visit: Visit) -> Response:
    """`item` asks for that very item. `at` is a place to go on from, and to show `item` in if that has left."""
    soul = visit.soul
    waiting = items = inbox(soul, visit.site.project)
    ids = [item.id for item in items]
    wanted, at, left = visit.get("item") or visit.get("at"), visit.get("at"), ""
    if visit.get("item") and wanted not in ids:
        found = _found(soul, wanted)
        if found and found.id in ids:
            wanted = found.id
        elif not at:
            return _show_other(visit, found) if found else visit.show("item.html", item=None)
        elif found:
            position, wanted, left = ids.index(at) if at in ids else 0, found.id, found.id
            items = [*items[:position], found, *items[position:]]
            ids.insert(position, left)
        else:
            wanted = at
    page = page_of(items, ids.index(wanted) // _PAGE_SIZE + 1 if wanted in ids else visit.page_number, _PAGE_SIZE)
    start = (page.number - 1) * _PAGE_SIZE
    current = ids.index(wanted) if wanted in ids else start
    first = max(start, current - _BEHIND)
    shown = Versions(soul).shown(items[first : min(current + _AHEAD + 1, start + _PAGE_SIZE)])
    decided_in = next((item.decided_in for item in shown if item.id == left), "")
    return visit.show(
        "inbox.html",
        page=page,
        cards=list(enumerate(shown, first)),
        ids=ids,
        start=start,
        current=current,
        left=left,
        decision=decided_in and Cleaner(soul.workspace).clean(history.commit(soul, decided_in)),
        totals=Counter(item.type for item in waiting),
        groups=subjects_of(waiting),
        alarming=sum(map(is_alarming, waiting)),
        to_choose=sum(bool(item.default_choice) for item in waiting),
        lapsed=count_lapsed(soul),
        lapse_days=LAPSE_DAYS,
        seen=version_of_all(soul, waiting),
    )


def show_group(visit: Visit) -> Response:
    """A label can change as its members are decided, so `at` names one of them too."""
    items, at = inbox(visit.soul, visit.site.project), visit.get("at")
    groups = subjects_of(items)
    group = groups.get(visit.get("subject")) or next(
        (groups.get(item.subject) for item in items if item.id == at), None
    )
    if not group:
        return visit.go_to("/", at=at)
    members = Versions(visit.soul).shown(group)
    later = (item.id for item in items[items.index(group[-1]) :] if item.subject != group[0].subject)
    apart = set_apart(members)
    forms = {
        name: {f"item:{item.id}": item.version for item in members if item.id not in left_out}
        for name, left_out in (("all", {}), ("together", apart))
    }
    return visit.show("group.html", members=members, apart=apart, forms=forms, next=next(later, ""))


def _found(soul: Soul, name: str) -> Item | None:
    try:
        return find_item(soul, name)
    except (NotFoundError, UsageError):
        return None


def _show_other(visit: Visit, found: Item) -> Response:
    """An item that does not wait, and what became of it."""
    if found.type == ItemType.HELD:
        return instances.show_note(replace(visit, fields={"tab": visit.tab_id, "note": found.id}))
    if found.type == ItemType.DOUBTFUL:
        return knowledge.show_entry(replace(visit, fields={"tab": visit.tab_id, "path": found.path}))
    if found.type == ItemType.COMMIT:
        return knowledge.show_commit(replace(visit, fields={"tab": visit.tab_id, "commit": found.commit}))
    (item,) = Versions(visit.soul).shown([found])
    decision = history.commit(visit.soul, item.decided_in) if item.decided_in else None
    return visit.show("item.html", item=item, decision=decision)


def version_of_all(soul: Soul, items: Sequence[Item]) -> str:
    """Of all that accept-all covers. Every decision moves main, so no item's own version has to be worked out."""
    return fingerprint(soul.head(), *sorted(item.commit for item in items if item.commit))
