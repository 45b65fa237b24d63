"""What every request must pass before it reaches a route.

The token travels in each URL and never in a cookie, which a browser would also send to every other port of this host.
"""

from secrets import compare_digest

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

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
