"""The routes. People bookmark and script them, so none is ever renamed."""

from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from urllib.parse import parse_qsl

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Route

from harness.base.errors import ConflictError, NotFoundError, SoulError, UnreadableError, UsageError
from harness.web.pages import decisions, growth, inbox, instances, knowledge, links, shaping, tending
from harness.web.site import Site, Visit, place_of
from harness.web.tab import Tab

Handler = Callable[[Visit], Response]

PAGES: dict[str, Handler] = {
    "/": inbox.show_inbox,
    "/group": inbox.show_group,
    "/timeline": knowledge.show_timeline,
    "/commits/{commit}": knowledge.show_commit,
    "/knowledge": partial(knowledge.show_entries, skills=False),
    "/skills": partial(knowledge.show_entries, skills=True),
    "/entries/{path:path}": knowledge.show_entry,
    "/instances": instances.show_instances,
    "/instances/{instance}": instances.show_instance,
    "/notes": instances.show_notes,
    "/notes/{note:path}": instances.show_note,
    "/growth": growth.show_growth,
    "/teach": shaping.show_teach,
    "/tend": tending.show_tend,
    "/links": links.show_links,
}
ACTIONS: dict[str, Handler] = {
    "/accept": decisions.accept,
    "/accept-all": decisions.accept_all,
    "/reject": decisions.reject,
    "/revert": decisions.revert,
    "/undo": decisions.undo,
    "/accept-group": decisions.accept_group,
    "/reject-group": decisions.reject_group,
    "/edit": shaping.edit,
    "/pin": shaping.pin,
    "/unpin": shaping.unpin,
    "/scope": shaping.scope,
    "/teach": shaping.teach,
    "/tend": tending.tend,
    "/link": links.link,
    "/unlink": links.unlink,
}

_STATIC = Path(__file__).parent / "static"
_MEDIA_TYPES = {"style.css": "text/css", "keys.js": "text/javascript", "icon.svg": "image/svg+xml"}
# The longest note, with every byte percent-encoded, fits.
_MOST_FORM_BYTES = 1 << 20
_NO_TAB = "script"
_HTTP_ERRORS = {
    404: "There is no such page.",
    405: "Pages take GET, and decisions take POST.",
    413: "The form is over the 1 MiB limit.",
}
_STATUS = {NotFoundError: 404, UsageError: 400, ConflictError: 409, UnreadableError: 422}


def build_app(site: Site) -> Starlette:
    def refuse(request: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            code, message, hint = error.status_code, _HTTP_ERRORS.get(error.status_code, error.detail), ""
        elif isinstance(error, SoulError):
            code = next((code for kind, code in _STATUS.items() if isinstance(error, kind)), 500)
            message, hint = error.message, error.hint
        else:
            code, message, hint = 500, str(error), "Check the file's permissions and the room on its disk."
        visit = getattr(request.state, "visit", None) or Visit(site, request.url.path, {})
        return visit.show("error.html", code=code, message=message, hint=hint)

    routes = [
        *(Route(path, _endpoint(site, handler), methods=["GET"]) for path, handler in PAGES.items()),
        *(Route(path, _endpoint(site, handler), methods=["POST"]) for path, handler in ACTIONS.items()),
        Route("/static/{name}", _static_file),
    ]
    return Starlette(routes=routes, exception_handlers=dict.fromkeys((HTTPException, SoulError, OSError), refuse))


def _endpoint(site: Site, handler: Handler) -> Callable[[Request], Awaitable[Response]]:
    def decide(visit: Visit) -> Response:
        with site.deciding:
            site.tabs.setdefault(visit.tab_id, Tab())
            try:
                return handler(visit)
            except SoulError as error:
                if not visit.place:
                    raise  # A script is given the status.
                visit.refuse(str(error))
                return visit.go_back()

    async def endpoint(request: Request) -> Response:
        is_action = request.method == "POST"
        fields = (await _form(request) if is_action else dict(request.query_params)) | request.path_params
        if is_action:
            fields["tab"] = request.query_params.get("tab", "").strip() or _NO_TAB
        if any("\0" in value for value in fields.values()):
            raise UsageError("The request holds a NUL character.", "Take it out and try again.")
        # Kept for the error page, which shows a person's wording back so that it is not lost.
        place = fields.get("back", "") if is_action else place_of(request.scope["path"], request.query_params)
        request.state.visit = visit = Visit(site, request.url.path, fields, place)
        return await run_in_threadpool(decide if is_action else handler, visit)

    return endpoint


async def _form(request: Request) -> dict[str, str]:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > _MOST_FORM_BYTES:
            raise HTTPException(413)
    pairs = parse_qsl(body.decode(errors="replace"), keep_blank_values=True)
    return {name: value.replace("\r\n", "\n") for name, value in pairs}


def _static_file(request: Request) -> Response:
    name = request.path_params["name"]
    if name not in _MEDIA_TYPES:
        raise HTTPException(404)
    # Safe to keep: the URL holds this server's token, so an upgrade never meets an old copy.
    headers = {"Cache-Control": "private, max-age=86400"}
    return FileResponse(_STATIC / name, headers=headers, media_type=_MEDIA_TYPES[name])
