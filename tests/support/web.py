"""A real review server on loopback, and a plain HTTP client for it."""

import html
import re
import threading
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPMessage
from urllib.parse import parse_qs, urlencode, urlsplit

from harness.web.server import ReviewServer


@dataclass
class Answer:
    status: int
    headers: HTTPMessage
    html: str

    @property
    def text(self):
        """What a person would read, on one line."""
        return " ".join(html.unescape(re.sub(r"<[^>]*>", "", self.html)).split())

    def field(self, name):
        return html.unescape(re.search(rf'name="{name}" value="([^"]*)"', self.html)[1])


class Client:
    def __init__(self, url):
        self.port = urlsplit(url).port
        self.origin = f"http://127.0.0.1:{self.port}"
        self.token = parse_qs(urlsplit(url).query)["token"][0]

    def target(self, path, /, **query):
        return f"{path}?{urlencode({'token': self.token} | query)}"

    def url(self, path="/", **query):
        return self.origin + self.target(path, **query)

    def send(self, method, target, body=None, **headers):
        connection = HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            connection.request(method, target, body, headers)
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read().decode())
        finally:
            connection.close()

    def get(self, path, /, status=200, **query):
        answer = self.send("GET", self.target(path, **query))
        assert answer.status == status, answer.text
        return answer

    def post(self, path, /, status=303, **form):
        """Follows the redirect, as a browser would."""
        answer = self.send("POST", self.target(path), urlencode(form), Origin=self.origin)
        assert answer.status == status, answer.text
        return self.send("GET", answer.headers["Location"].partition("#")[0]) if status == 303 else answer


class RunningServer(Client):
    def __init__(self, soul, project):
        self.server = ReviewServer(soul, project)
        super().__init__(self.server.url)
        self._thread = threading.Thread(target=self.server.run, daemon=True)
        self._thread.start()

    def stop(self):
        self.server.stop()
        self._thread.join(10)
