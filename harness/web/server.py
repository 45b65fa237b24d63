"""The server on loopback, and what every request must pass before it reaches a route."""

import gc
import os
import secrets
import socket
import sys
import threading
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from secrets import compare_digest

import uvicorn
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from harness.agent.lookout_server import keeping_lookout
from harness.base.errors import SoulError, UsageError
from harness.base.project import Project
from harness.soul.soul import Soul
from harness.web.app import build_app
from harness.web.site import Site

LOOPBACK = "127.0.0.1"

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    # Keeps the token from other sites. With no-referrer, our own forms would send `Origin: null`.
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


class Guard:
    """The token travels in each URL, never in a cookie, which a browser also sends to every other port of a host."""

    def __init__(self, app: ASGIApp, port: int, token: str, ticket: str) -> None:
        """`ticket` can be exchanged for the token, once."""
        self._app = app
        self._token = token
        self._ticket: str | None = ticket
        suffixes = (f":{port}", "") if port == 80 else (f":{port}",)
        self._hosts = {name + suffix for name in (LOOPBACK, "localhost") for suffix in suffixes}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers.setdefault("Cache-Control", "no-store")
            await send(message)

        answer = self._intercept(Request(scope)) or self._app
        await answer(scope, receive, send_with_headers)

    def _intercept(self, request: Request) -> Response | None:
        host = request.headers.get("host", "").lower()
        if host not in self._hosts:
            return _refusal("This server answers only to 127.0.0.1 and localhost, on its own port.")
        if request.headers.get("origin") not in (None, f"http://{host}"):
            return _refusal("This request came from another site.")
        given = request.query_params.get("token", "").encode(errors="replace")
        if compare_digest(given, self._token.encode()):
            return None
        if self._ticket and compare_digest(given, self._ticket.encode()):
            self._ticket = None
            return RedirectResponse(f"/?token={self._token}", 303)
        return _refusal("The token is missing or out of date. Open the URL that `soul review --web` printed.")


def _refusal(text: str) -> Response:
    return PlainTextResponse(text + "\n", 403)


def serve(soul: Soul, project: Project, *, port: int, open_browser: bool, announce: Callable[[str], object]) -> None:
    """Runs until Ctrl-C. `announce` is given the URL, token included, once the port accepts connections."""
    server = ReviewServer(soul, project, port)
    with suppress(KeyboardInterrupt), keeping_lookout(soul.workspace, soul.name):
        announce(server.url)
        if open_browser and _has_browser():
            # In a thread, because some browsers do not return until they are closed.
            threading.Thread(target=webbrowser.open, args=(server.launch_url,), daemon=True).start()
        server.run()


class ReviewServer:
    def __init__(self, soul: Soul, project: Project | None, port: int = 0) -> None:
        soul.head()  # A broken repository is reported in the terminal, and not on every page.
        self._socket = _listen(port)
        port = self._socket.getsockname()[1]
        token, ticket = secrets.token_urlsafe(24), secrets.token_urlsafe(24)
        self.url = f"http://{LOOPBACK}:{port}/?token={token}"
        # Other users can read a browser's command line, so what goes there works only once.
        self.launch_url = f"http://{LOOPBACK}:{port}/?token={ticket}"
        app = Guard(build_app(Site(soul, project, token)), port, token, ticket)
        # No access log: every line of it would hold the token.
        config = uvicorn.Config(
            app, log_config=None, access_log=False, lifespan="off", ws="none", proxy_headers=False, server_header=False
        )
        self._server = uvicorn.Server(config)

    def run(self) -> None:
        usual = gc.get_threshold()
        # A page makes several objects for each commit, and the collector would go through the whole history each time.
        gc.set_threshold(200_000)
        try:
            with self._socket:
                self._server.run([self._socket])
        finally:
            gc.set_threshold(*usual)

    def stop(self) -> None:
        self._server.should_exit = True


def _listen(port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise UsageError(f"{port} is not a port.", "Give a number up to 65535, or leave --port out for a free one.")
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        raise SoulError(f"Port {port} cannot be used: {cause}.", "Leave --port out to get a free one.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _has_browser() -> bool:
    """Without a screen, `webbrowser` would start a text browser in our own terminal."""
    return sys.platform == "darwin" or any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")))
