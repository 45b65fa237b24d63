"""The souls that this one reads. A link makes no commit, so Undo does not reach it."""

from starlette.responses import Response

from harness.operations import links as operations
from harness.web.site import Visit
from harness.web.tab import Notice


def show_links(visit: Visit) -> Response:
    links = operations.links(visit.soul)
    taken = {visit.soul.name, *(each.name for each in links if not each.through)}
    others = [name for name in visit.soul.workspace.soul_names() if name not in taken]
    return visit.show("links.html", links=links, others=others)


def link(visit: Visit) -> Response:
    name = visit.required("soul")
    is_new = operations.link(visit.soul, name)
    visit.tab.notices.append(Notice(f"Linked {name}" if is_new else f"{name} was linked already."))
    return visit.go_to("/links")


def unlink(visit: Visit) -> Response:
    operations.unlink(visit.soul, name := visit.required("soul"))
    visit.tab.notices.append(Notice(f"Unlinked {name}"))
    return visit.go_to("/links")
