"""The gateway, which counts timeouts in tenths of a second."""

import json
from pathlib import Path

from solution import expect

routes = {route["path"]: route for route in json.loads(Path("routes.json").read_text())}
seconds = {path: route["timeout"] / 10 for path, route in routes.items()}
expect(seconds, {"/accounts": 3, "/search": 6, "/reports": 45}, "Timeouts in seconds")
expect(routes["/reports"]["upstream"].rstrip("/"), "http://reports:8003", "The upstream")
