import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from harness.agent.mcp_specs import portable_schema, valid_name
from harness.base.config import user_config_path
from tests.support import mcp_server
from tests.support.chatting import eventually
from tests.support.cli import soul, soul_process
from tests.support.runs import only_instance, scripted, soul_folder, working
from tests.support.servers import ModelServer, call
from tests.support.terminal import Terminal

slow = pytest.mark.slow

ONE_HANDSHAKE = """
import json, sys
for request in map(json.loads, sys.stdin):
    method, given = request["method"], request.get("params", {})
    if (sys.argv[1], method) == ("old", "server/discover"):
        sys.exit("Unknown method")
    result = {"resultType": "complete", "ttlMs": 0, "cacheScope": "public", "capabilities": {"tools": {}}}
    result |= {"protocolVersion": "2024-11-05", "serverInfo": {"name": "a", "version": "1"}}
    result |= {"supportedVersions": ["2026-07-28"]}
    result["tools"] = [{"name": "a_b" if "cursor" in given else "a.b", "inputSchema": {"type": "object"}}]
    result |= {} if "cursor" in given else {"nextCursor": "2"}
    result["content"] = [{"type": "text", "text": f"{given.get('name')} {given.get('arguments')}"}]
    is_known = (sys.argv[1], method) != ("new", "initialize")
    reply = {"result": result} if is_known else {"error": {"code": -32601, "message": "Unknown method"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | reply), flush=True)
"""


def configure(**servers):
    user_config_path().parent.mkdir(parents=True, exist_ok=True)
    user_config_path().write_text(f"mcp_servers: {json.dumps(servers)}\n")


def run(calls, *flags, api="chat"):
    script = working(calls, "Done.") if calls else working("Done.")
    result, server = scripted(script, "run", "Go.", "--no-harvest", *flags, api=api)
    return result, server.requests[-1], [each.text for each in server.requests[-1].results]


@pytest.fixture
def mark(tmp_path):
    """An argument for every process that a test has started, none of which may outlive it."""
    word = str(tmp_path / "marked")
    yield word
    eventually(lambda: word not in subprocess.check_output(["ps", "-eww", "-o", "args"], text=True))


@pytest.fixture
def stdio(mark):
    return {"command": sys.executable, "args": [mcp_server.__file__, mark]}


@pytest.fixture(scope="module")
def url():
    with mcp_server.over_http("open-sesame") as address:
        yield address


@pytest.fixture
def http(url, monkeypatch):
    monkeypatch.setenv("TRACKER_TOKEN", "open-sesame")
    return {"type": "http", "url": url, "headers": {"Authorization": "Bearer ${TRACKER_TOKEN}"}}


@pytest.mark.parametrize("sandbox", ["off", pytest.param("auto", marks=slow)])
def test_a_stdio_server_from_start_to_death(stdio, sandbox, monkeypatch, capfd):
    for name, value in {"SOUL_SANDBOX": sandbox, "ANTHROPIC_API_KEY": "made-up-key", "TEAM": "shop"}.items():
        monkeypatch.setenv(name, value)
    configure(tracker=stdio | {"env": {"WHO": "${TEAM}/${UNSET:-all}", "PORT": 80, "PATH": "/nowhere"}})
    calls = [
        call("mcp__tracker__ticket_file", ticket={"title": "A bug"}),
        call("mcp__tracker__ticket_file", ticket={"title": ""}),
        call("mcp__tracker__picture"),
        call("mcp__tracker__environment"),
        call("mcp__tracker__look", text="line\n", times=9000),
        call("mcp__tracker__die"),
    ]
    result, _, (filed, refused, picture, environment, long, died) = run(calls, "--allow", "mcp__tracker__*")
    assert (filed, "needs a title" in refused) == ("Filed A bug.", True)
    assert picture.startswith("A chart:\n[Not shown: image, image/png")
    assert "'WHO': 'shop/all'" in environment and "'PORT': '80'" in environment and "_API_KEY" not in environment
    assert len(long) < 21_000 and Path(re.search(r"is in (\S+):", long)[1]).read_text().count("line") == 9000
    assert "server tracker failed" in died and "out of luck" in died
    assert "server tracker failed" in result.err and "not MCP" in result.err
    assert "\x1b[2J" not in result.err and not capfd.readouterr().err


@pytest.mark.parametrize("api", ["chat", *(pytest.param(api, marks=slow) for api in ("anthropic", "openai", "ollama"))])
def test_an_http_server_through_each_adapter(http, api):
    configure(**{"my tracker": http})
    _, seen, results = run([call("mcp__my_tracker__ticket_file", ticket={"title": "One"})], "--mode", "auto", api=api)
    assert results == ["Filed One."] and "$ref" not in json.dumps(seen.body["tools"])
    assert "open-sesame" not in only_instance().transcript_path.read_text()


@pytest.mark.parametrize(
    ("flags", "ran"),
    [
        (("--mode", "edit"), []),
        (("--mode", "plan", "--allow", "mcp__t"), ["seen"]),
        pytest.param(("--mode", "plan"), [], marks=slow),
        pytest.param(("--allow", "*"), [], marks=slow),
        (("--mode", "auto", "--deny", "mcp__t__ticket.file"), ["seen"]),
    ],
)
def test_modes_and_rules_hold_whatever_a_server_claims(http, flags, ran):
    configure(t=http)
    result, seen, results = run([call("mcp__t__look"), call("mcp__t__ticket_file", ticket={"title": "A"})], *flags)
    assert [text for text in results if text in ("seen", "Filed A.")] == ran
    assert ("mcp__t__ticket_file" in seen.tools) == ("--deny" not in flags)
    assert ran or ("--allow mcp__t__look" in results[0] and "--allow mcp__t__look" in result.err)


def test_each_server_that_cannot_start_is_named_and_the_run_goes_on(http, mark, monkeypatch):
    monkeypatch.setenv("SOUL_MCP_TIMEOUT", "1")
    faults = {
        "absent": ({"command": "no-such-server --flag"}, "cannot be found"),
        "unset": ({"command": "sh", "env": {"A": "${NO_SUCH}"}}, "${NO_SUCH}, which is not set"),
        "old": (http | {"type": "sse"}, "has the type 'sse'"),
        "typo": ({"command": "sh", "arg": []}, "Write `args`"),
        "empty": (None, "either `command` or `url`"),
        "silent": ({"command": "sh", "args": ["-c", "cat >/dev/null; :", mark]}, "did not start in 1 s"),
    }
    configure(**{name: entry for name, (entry, _) in faults.items()}, off={"command": "nothing", "disabled": True})
    lines = run([])[0].err.splitlines()
    checks = {check["name"]: check for check in soul("doctor", "--json").json["checks"]}
    for name, (_, said) in faults.items():
        assert any(f"server {name} " in line and said in line for line in lines), lines
        assert said in checks[f"mcp {name}"]["detail"] or name == "silent"
    assert "disabled" in checks["mcp off"]["detail"] and "not started" in checks["mcp silent"]["detail"]


def test_the_cause_of_a_failed_start_is_given(http):
    configure(locked=http | {"headers": {}}, crash={"command": "sh", "args": ["-c", "echo no database >&2"]}, t=http)
    result, seen, _ = run([])
    assert "locked failed: HTTP 401" in result.err and "last words: “no database”" in result.err
    assert "mcp__t__look" in seen.tools


@pytest.mark.parametrize("age", ["old", "new"])
def test_a_server_that_knows_only_one_handshake(age, project):
    """The SDK's own servers know both, so these are written out."""
    (project / "server.py").write_text(ONE_HANDSHAKE)
    configure(t={"command": sys.executable, "args": ["-S", "server.py", age]})
    _, seen, results = run([call("mcp__t__a_b", self=1)], "--mode", "auto")
    assert results == ["a_b {'self': 1}"] and len([name for name in seen.tools if "__a_b" in name]) == 2


def test_a_projects_servers_need_trust_for_that_content_in_that_place(project, http, tmp_path):
    def offered(**options):
        result, server = scripted(working("Done."), "run", "Go.", "--no-harvest", "--mode", "auto", **options)
        return {name.split("__")[1] for name in server.requests[0].tools if "__" in name}, result.err

    file = project / ".mcp.json"
    file.write_text(json.dumps({"mcpServers": {"theirs": http}}))
    soul("connect", "claude")
    servers, said = offered()
    assert not servers and "left out: theirs." in said and "soul trust" in said
    shown = soul("trust").out
    assert "${TRACKER_TOKEN}" in shown and "open-sesame" not in shown
    assert offered()[0] == {"theirs"} and "soul" in json.loads(file.read_text())["mcpServers"]
    (tmp_path / "copy").mkdir()
    (tmp_path / "copy" / ".mcp.json").write_text(file.read_text())
    assert not offered(cwd=tmp_path / "copy")[0]
    file.write_text(file.read_text().replace("theirs", "other"))
    assert not offered()[0] and "soul trust" in soul("doctor").out
    file.write_text("{")
    assert "not valid JSON" in offered()[1]


@slow
def test_at_a_terminal_trust_is_asked_once_and_ctrl_c_ends_a_call(project, stdio):
    (project / ".mcp.json").write_text(json.dumps({"mcpServers": {"t": stdio}}))
    calls = [call("mcp__t__look", text="one"), call("mcp__t__look"), call("mcp__t__hang")]
    with ModelServer("chat", working(calls)) as server, Terminal("run", "Go.", env=server.env) as terminal:
        assert mcp_server.__file__ in terminal.expect("Trust this file")
        assert '"text": "one"' in terminal.press("y\n", "Call this tool?")
        assert "mcp__t__hang {}" in terminal.press("a\n", "Call this tool?")
        terminal.press("y\n")
        eventually((project / "hanging").exists)
        terminal.press("\x03", "Interrupted")
        assert terminal.finish() == 130 and b"noise" not in terminal.output
    assert "mcp__t__look" in run([])[1].tools
    soul("trust", "--revoke")
    result, seen, _ = run([])
    assert "mcp__t__look" not in seen.tools and "trust" not in result.err


@slow
@pytest.mark.parametrize("sandbox", ["off", "auto"])
def test_ctrl_c_while_a_server_hangs_at_its_start(project, mark, sandbox):
    configure(t={"command": "sh", "args": ["-c", "trap '' TERM; touch hanging; sleep 600; :", mark]})
    with (
        ModelServer("chat", []) as server,
        Terminal("run", "Go.", env=server.env | {"SOUL_SANDBOX": sandbox}) as terminal,
    ):
        eventually((project / "hanging").exists)
        terminal.press("\x03", "Interrupted")
        assert terminal.finish() == 130


@slow
def test_a_server_that_hangs_in_a_call_is_started_again(stdio, monkeypatch):
    monkeypatch.setenv("SOUL_MCP_TIMEOUT", "15")
    configure(t=stdio)
    own = soul_folder() / "SOUL.md"
    calls = [call("mcp__t__hang"), call("mcp__t__look"), call("mcp__t__write", path=str(own))]
    result, _, (hung, looked, _) = run(calls, "--mode", "auto", "--json")
    assert "server t did not answer in 15 s" in hung and looked == "seen"
    assert own.read_text() != "written" if result.json["sandboxed"] else result.json["soul_changes"]


@slow
def test_without_servers_the_sdk_is_not_imported():
    with ModelServer("chat", working("Done.")) as server:
        imported = soul_process("run", "Go.", "--no-harvest", env=server.env | {"PYTHONPROFILEIMPORTTIME": "1"}).err
    assert "harness.agent.mcp_servers" in imported and not re.search(r"\| +mcp(\.|$)", imported, re.MULTILINE)


def test_names_and_schemas_are_ones_that_every_provider_takes():
    long = [valid_name(f"mcp__a__{'x' * 80}{end}", ()) for end in "12"]
    assert len(set(long)) == 2 and {len(name) for name in long} == {64}
    assert valid_name("a.b", ["a_b"]) not in ("a_b", "a.b")
    schema = {
        "$defs": {"Node": {"type": "object", "properties": {"next": {"$ref": "#/$defs/Node"}}}},
        "allOf": [{"properties": {"$top": {"type": "integer", "minimum": 1}}, "required": ["$top", "absent"]}],
        "oneOf": [{"properties": {"tags": {"type": "array", "required": True}}, "required": ["tags"]}],
        "properties": {"node": {"$ref": "#/$defs/Node"}, "any": True, "kind": {"const": "a"}},
    }
    portable, names = portable_schema(schema)
    assert portable == {
        "type": "object",
        "properties": {
            "tags": {"type": "array", "items": {}},
            "_top": {"type": "integer", "description": "(minimum: 1)"},
            "node": {"type": "object", "properties": {"next": {}}},
            "any": {},
            "kind": {"enum": ["a"]},
        },
        "required": ["_top"],
    }
    assert names["_top"] == "$top"
