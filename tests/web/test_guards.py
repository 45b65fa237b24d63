import re
import signal
import subprocess
import sys
import time
from urllib.parse import urlencode

import pytest

from harness.base.errors import SoulError
from harness.web.app import ACTIONS, PAGES
from harness.web.server import ReviewServer
from tests.support.cli import SOUL
from tests.support.harvesting import promote
from tests.support.web import Client


def test_every_route_needs_the_token(site):
    paths = [re.sub(r"\{.*\}", "x", path) for path in (*PAGES, *ACTIONS, "/static/style.css", "/no-such-page")]
    for path in paths:
        for query in ("", "?token=", "?token=wrong", f"?token={site.token[:-1]}", "?token=%C3%A9%FF"):
            answer = site.send("POST" if path in ACTIONS else "GET", path + query)
            assert (answer.status, site.token in answer.html) == (403, False), path + query


def test_the_routes_keep_their_names():
    assert set(ACTIONS) >= {"/accept", "/accept-all", "/reject", "/revert", "/undo"}
    assert {path.partition("{")[0] for path in PAGES} >= {
        *("/", "/timeline", "/knowledge", "/skills", "/instances", "/growth"),
        *("/commits/", "/entries/", "/instances/", "/notes/"),
    }


def test_only_loopback_names_are_served(site):
    for host in ("other.example", f"other.example:{site.port}", f"localhost.example:{site.port}", "127.0.0.1:1", ""):
        assert site.send("GET", site.target("/"), Host=host).status == 403, host
    assert site.send("GET", site.target("/"), Host=f"localhost:{site.port}").status == 200


def test_another_origin_decides_nothing_even_with_the_token(site, the_soul):
    form = urlencode({"id": promote("The linter needs Node 20.")["commit"]})
    head = the_soul.head()
    for origin in ("http://other.example", "null", "http://127.0.0.1:1", f"https://127.0.0.1:{site.port}"):
        assert site.send("POST", site.target("/reject"), form, Origin=origin).status == 403, origin
    assert site.send("GET", site.target("/reject") + "&" + form).status == 405
    assert the_soul.head() == head
    assert site.send("POST", site.target("/reject"), form).status == 303
    assert the_soul.head() != head


def test_no_action_takes_another_origin_or_leads_off_the_server(site):
    for path in ACTIONS:
        assert site.send("POST", site.target(path), "", Origin="null").status == 403, path
    for back in ("//other.example/x", "/%2Fother.example", "/\\other.example", "https://other.example", "/?token=x\nA"):
        place = site.send("POST", site.target("/accept"), urlencode({"back": back})).headers["Location"]
        assert re.match(r"/(?![/\\])", place) and place.count("token=") == 1 and site.token in place, back


def test_every_answer_carries_the_policy_and_no_cookie(site):
    for answer in (site.get("/"), site.get("/static/keys.js"), site.get("/nothing", 404), site.send("GET", "/")):
        policy = answer.headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
        assert answer.headers["Referrer-Policy"] == "same-origin"
        assert answer.headers["Set-Cookie"] is None
    assert site.get("/").headers["Cache-Control"] == "no-store"


def test_paths_lead_nowhere_outside(site, the_soul, tmp_path):
    (tmp_path / "private.md").write_text("A private line.")
    (the_soul.path / "knowledge" / "link.md").symlink_to(tmp_path / "private.md")
    for path in (
        "/entries/knowledge/link.md",
        "/entries/knowledge/../../../../private.md",
        "/entries/.git/config",
        "/static/..%2Fapp.py",
        "/notes/../../../private",
        "/instances/..",
    ):
        answer = site.send("GET", site.target(path))
        assert answer.status in (404, 422) and "private line" not in answer.html, path


def test_bad_input_gets_a_message(site):
    assert "is not a date" in site.get("/timeline", 400, since="last week").text
    assert "out of the soul" in site.get("/timeline", 400, path="../x").text
    assert "no commit --all" in site.get("/commits/--all", 404).text
    assert "NUL" in site.get("/knowledge", 400, q="a\0b").text
    assert "has no id" in site.post("/accept", 400).text
    assert "is no proposal" in site.post("/reject", 404, id="nothing").text
    assert "1 MiB" in site.post("/accept", 413, claim="x" * (1 << 20)).text
    for page in ("-1", "x", "9" * 5000, "²"):
        assert "Timeline" in site.get("/timeline", page=page).text


def test_a_taken_port_is_named(site, the_soul):
    with pytest.raises(SoulError, match=f"Port {site.port} cannot be used"):
        ReviewServer(the_soul, None, site.port)


def test_the_command_serves_opens_a_browser_and_stops_on_ctrl_c(the_soul, project, tmp_path, monkeypatch):
    opened, program = tmp_path / "opened", tmp_path / "browser.py"
    program.write_text(f"import os, sys\nopen('draft', 'w').write(sys.argv[1])\nos.rename('draft', {str(opened)!r})")
    monkeypatch.setenv("BROWSER", f"{sys.executable} {program} %s")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    # A test run in the background would pass on its own deafness to Ctrl-C.
    with subprocess.Popen(
        [SOUL, "review", "--web"], preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL), **pipes
    ) as process:
        try:
            client = Client(re.search(r"http://127\.0\.0\.1:\S+", process.stdout.readline())[0])
            assert "Nothing waits" in client.get("/").text
            deadline = time.monotonic() + 60
            while not opened.exists() and time.monotonic() < deadline:
                time.sleep(0.02)
            # What stands on the browser's command line is not the token, and works once.
            launch = Client(opened.read_text())
            assert launch.token != client.token
            assert launch.get("/", 303).headers["Location"] == client.target("/")
            launch.get("/", 403)
            process.send_signal(signal.SIGINT)
            _, errors = process.communicate(timeout=60)
        finally:
            process.kill()
    assert process.returncode == 0
    assert "Traceback" not in errors and client.token not in errors
