"""A person's own changes: editing, pinning and scoping an entry, and teaching a lesson."""

from collections.abc import Mapping

from starlette.responses import Response

from harness.base.project import Project
from harness.formats.entry import Scope
from harness.operations import shaping as operations
from harness.operations.reports import fingerprint
from harness.operations.shaping import Rival, Shaped
from harness.web.site import Visit, place_of
from harness.web.tab import Draft, Notice, Step

_TEACH = "teach"


def edit(visit: Visit) -> Response:
    path, claim = visit.required("path"), visit.fields.get("claim", "")
    return _after(visit, "Edited", operations.edit(visit.soul, path, claim, _version(visit), visit.site.project))


def pin(visit: Visit) -> Response:
    path = visit.required("path")
    return _after(visit, "Pinned", operations.pin(visit.soul, path, _version(visit), visit.site.project))


def unpin(visit: Visit) -> Response:
    return _after(visit, "Unpinned", operations.unpin(visit.soul, visit.required("path"), _version(visit)))


def scope(visit: Visit) -> Response:
    path, wanted = visit.required("path"), visit.choice("scope", Scope) or Scope(visit.required("scope"))
    shaped = operations.scope(visit.soul, path, wanted, visit.site.project, _version(visit))
    return _after(visit, "Set the scope of", shaped)


def _version(visit: Visit) -> str | None:
    return visit.get("version") or None


def _after(visit: Visit, done: str, shaped: Shaped) -> Response:
    tab, place = visit.tab, place_of(f"/entries/{shaped.path}", {})
    if shaped.commit:
        tab.remember(Step(f"{done} “{shaped.title}”", [shaped.commit], place))
    else:
        tab.draft = Draft()
        tab.notices.append(Notice("It was so already, and nothing changed."))
    tab.notices += [Notice(warning, True, shaped.path) for warning in shaped.warnings]
    return visit.go_back(visit.place or place)


def show_teach(visit: Visit) -> Response:
    draft = visit.tab.draft.fields if visit.tab.draft.item == _TEACH else {}
    rivals = _rivals(visit, draft) if visit.get("check") and draft else []
    return visit.show("teach.html", rivals=rivals, seen=_version_of(draft, rivals))


def teach(visit: Visit) -> Response:
    """Nothing is taught until the person has seen what the lesson contradicts."""
    soul, rivals = visit.soul, _rivals(visit, visit.fields)
    is_seen = visit.get("seen") == _version_of(visit.fields, rivals)
    if rivals and not is_seen:
        visit.refuse("Not taught yet: it seems to contradict what the soul holds.", _TEACH)
        return visit.go_to("/teach", check="yes")
    before, replaces = soul.head(), visit.versions("replace") if is_seen else {}
    taught = operations.teach(
        soul, visit.get("observation"), visit.get("lesson"), _owner(visit, visit.fields), replaces
    )
    if soul.head() == before:
        visit.tab.draft = Draft()
        visit.tab.notices.append(Notice("The soul knows this already."))
    else:
        instead = f", in place of {', '.join(taught.replaced)}" if taught.replaced else ""
        visit.tab.remember(Step(f"Taught a lesson{instead}", [taught.commit], place_of("/knowledge", {})))
        visit.tab.notices += map(Notice, taught.copy_notices)
    return visit.go_to(f"/entries/{taught.path}")


def _owner(visit: Visit, form: Mapping[str, str]) -> Project | None:
    return None if form.get("global") else visit.site.project


def _rivals(visit: Visit, form: Mapping[str, str]) -> list[Rival]:
    return operations.contradicted(visit.soul, form.get("lesson", ""), _owner(visit, form))


def _version_of(form: Mapping[str, str], rivals: list[Rival]) -> str:
    return fingerprint(form.get("lesson", "").strip(), *(rival.version for rival in rivals))
