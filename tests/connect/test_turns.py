import io
import json
import socket
import sqlite3
import subprocess
import sys
from contextlib import chdir, closing, redirect_stdout

import pytest

from harness.agent.lookout_server import keeping_lookout
from harness.base.errors import SoulError
from harness.base.project import Project
from harness.cli.quick import hook as quick
from harness.connect import opt_out
from harness.connect.firings import last_firings
from harness.connect.hook_log import recent_failure
from harness.formats import frontmatter
from harness.instance.capture import capture
from harness.instance.instance import Instance
from harness.mcp.server import Placement
from harness.search.database import database_path
from harness.search.embedding import load_embedder
from harness.search.lookout import socket_path
from tests.support.cli import SOUL, soul
from tests.support.hosts import claude_line, wait_until, write_lines

LESSON = "The invoice importer skips every row when the CSV starts with a byte order mark."
PROMPT = "Why does the invoice importer skip rows of this CSV?"
ERROR = "Error: the ledger is sealed by another writer"
REMEDY = {"change": "option", "program": "ledger", "job": "ledger post", "new": "--unseal", "errors": [ERROR]}
FAILURE = {"tool_name": "Bash", "tool_input": {"command": "ledger post"}, "error": f"Exit code 1\n{ERROR}"}
SUCCESS = {"tool_name": "Bash", "tool_input": {"command": "ledger post --unseal"}, "tool_response": {"stdout": "ok"}}
CORRECTION = "No, the fixtures belong in the spec folder."


@pytest.fixture
def hook(the_soul, project, monkeypatch):
    """Calls a hook in this process, and returns its answer. What it would detach runs once it has answered."""

    def run(arguments, payload):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(json.dumps(payload).encode())))
        with redirect_stdout(io.StringIO()) as out:
            quick.run_hook(arguments)
        return json.loads(out.getvalue() or "{}")

    def call(word, *options, host="claude", **fields):
        return run([host, word, *options], {"session_id": "one", "cwd": str(project)} | fields)

    monkeypatch.setattr("harness.base.notices._listener", lambda message: None)
    monkeypatch.setattr(quick, "_detach", lambda command, payload: run(command[command.index("hook") + 1 :], payload))
    return call


@pytest.fixture
def learn(the_soul, hook):
    """Adds an entry that the session's brief did not have."""

    def add(name, text, **fields):
        path = the_soul.path / f"knowledge/lessons/{name}.md"
        path.parent.mkdir(exist_ok=True)
        path.write_text(frontmatter.write({"type": "Lesson", "title": text[:80]} | fields, text))
        hook("prompt", prompt="hello")
        return path

    hook("start")
    return add


def context(answer):
    return answer.get("hookSpecificOutput", {}).get("additionalContext", "")


def test_a_prompt_gets_its_entry_once_and_it_is_recorded(hook, learn, workspace):
    learn("bom", LESSON)
    assert [hook("prompt", prompt=each) for each in ("", "go on", "check the CSV", "Center this div")] == [{}] * 4
    answer = hook("prompt", prompt=PROMPT)
    assert LESSON in context(answer) and answer["hookSpecificOutput"]["hookEventName"] == "UserPromptSubmit"
    assert hook("prompt", prompt=PROMPT) == {}
    assert Instance.all(workspace)[0].served() == {"knowledge/lessons/bom.md"}
    assert not recent_failure(workspace)


def test_the_brief_counts_and_a_compaction_starts_the_count_again(hook, learn, monkeypatch):
    learn("bom", LESSON)
    assert LESSON in context(hook("start", session_id="two"))
    assert hook("prompt", prompt=PROMPT, session_id="two") == {}
    monkeypatch.setattr("harness.connect.brief.SESSION_BUDGET", 0)
    for _ in range(2):
        assert LESSON not in context(hook("start", source="compact", session_id="two"))
        assert LESSON in context(hook("prompt", prompt=PROMPT, session_id="two"))


def test_resuming_adds_only_what_is_new(hook, learn):
    assert hook("start", source="resume") == {}
    learn("bom", LESSON)
    text = context(hook("start", source="resume"))
    assert LESSON in text and "# Your soul" not in text
    assert hook("start", source="resume") == hook("prompt", prompt=PROMPT) == {}
    assert "# Your soul" in context(hook("start", source="resume", session_id="from before it was connected"))


def test_a_reopened_session_gets_its_brief_again_and_nothing_else(hook, learn, monkeypatch):
    learn("bom", LESSON)
    assert LESSON in context(hook("prompt", prompt=PROMPT))
    monkeypatch.setattr("harness.connect.brief.SESSION_BUDGET", 0)
    assert "# Your soul" in context(hook("start", source="reopen"))
    assert hook("prompt", prompt=PROMPT) == {}


def test_gemini_gets_its_brief_with_the_first_prompt(hook):
    assert hook("start", host="gemini") == {}
    answer = hook("prompt", host="gemini", prompt="hi", hook_event_name="BeforeAgent")
    assert "# Your soul" in context(answer) and answer["hookSpecificOutput"]["hookEventName"] == "BeforeAgent"
    assert hook("prompt", host="gemini", prompt="hi") == {}


@pytest.mark.parametrize("fields", [{"status": "retired"}, {"project": {"remote": "example.org/other"}}])
def test_what_a_prompt_would_withhold_is_withheld(hook, learn, fields):
    learn("bom", LESSON, **fields)
    learn("seal", "Add --unseal.", remedy=REMEDY, **fields)
    assert hook("prompt", prompt=PROMPT) == hook("tool", **FAILURE) == {}


def test_an_entry_comes_with_its_doubts(hook, learn, project):
    learn("bom", LESSON, stale_after="2020-01-01", anchors=[{"path": "gone.py"}])
    assert "due to be checked on 2020-01-01; gone.py is gone" in context(hook("prompt", prompt=PROMPT))


def test_an_entry_that_was_edited_is_never_given_in_its_old_words(hook, learn):
    path = learn("bom", LESSON)
    path.write_text(path.read_text().replace("byte order mark", "blank line"))
    assert hook("prompt", prompt=PROMPT) == {}
    assert "blank line" in context(hook("prompt", prompt=PROMPT))


@pytest.mark.parametrize("damage", [None, b"", b"not a database" * 500, "middle"])
def test_a_missing_or_damaged_index_costs_one_prompt(hook, learn, workspace, damage):
    learn("bom", LESSON)
    path = database_path(workspace, "default")
    whole = path.read_bytes()
    path.unlink()
    if damage is not None:
        path.write_bytes(whole[:8192] + b"\xff" * (len(whole) - 8192) if damage == "middle" else damage)
    assert hook("prompt", prompt=PROMPT) == {}
    assert LESSON in context(hook("prompt", prompt=PROMPT)) and not recent_failure(workspace)


def test_a_writer_holds_up_no_hook(hook, learn, workspace):
    learn("bom", LESSON)
    with closing(sqlite3.connect(database_path(workspace, "default"))) as writer:
        writer.execute("BEGIN EXCLUSIVE")
        assert LESSON in context(hook("prompt", prompt=PROMPT))


@pytest.mark.parametrize(
    ("host", "fields"),
    [
        ("claude", {"error": f"Exit code 1\n{ERROR}"}),
        ("claude", {"tool_input": {"command": "ledger post 2>&1 | tail"}, "tool_response": {"stdout": ERROR}}),
        ("codex", {"tool_response": ERROR}),
        ("gemini", {"tool_response": {"llmContent": f"Output: {ERROR}\nExit Code: 1\nProcess Group PGID: 7"}}),
    ],
)
def test_a_failure_gets_its_remedy_once_in_each_context(hook, learn, host, fields):
    hook("start", host=host)
    learn("seal", "Add --unseal.", remedy=REMEDY)
    failure = {"host": host, "tool_input": {"command": "ledger post"}} | fields
    assert "Add --unseal." in context(hook("tool", **failure, agent_id="helper"))
    assert "Add --unseal." in context(hook("tool", **failure))
    assert hook("tool", **failure) == {}


def test_what_is_no_failure_gets_nothing(hook, learn, tmp_path):
    hook("start", host="codex")
    learn("seal", "Add --unseal.", remedy=REMEDY)
    call = {"tool_input": {"command": "ledger post"}}
    assert hook("tool", **call, tool_response={"stdout": ERROR}) == hook("tool", **FAILURE, is_interrupt=True) == {}
    rollout = write_lines(tmp_path / "rollout", [{"payload": {"item": {"id": "c1", "exit_code": 0}}}])
    assert hook("tool", host="codex", **call, tool_response=ERROR, tool_use_id="c1", transcript_path=str(rollout)) == {}


@pytest.mark.parametrize("review", ["auto", "gated"])
def test_a_remedy_seen_once_is_shown_unless_the_soul_is_gated(hook, tmp_path, monkeypatch, review):
    monkeypatch.setenv("SOUL_JUDGE", "embedded")
    lines = []
    for number, (command, output) in enumerate(
        [("ledger post", f"{ERROR}; pass --unseal"), ("ledger post --unseal", "")]
    ):
        use = {"type": "tool_use", "id": f"c{number}", "name": "Bash", "input": {"command": command}}
        result = {"type": "tool_result", "tool_use_id": f"c{number}", "content": output, "is_error": bool(output)}
        lines += [claude_line("assistant", [use]), claude_line("user", [result])]
    hook("end", session_id="earlier", transcript_path=str(write_lines(tmp_path / "earlier.jsonl", lines)))
    monkeypatch.setenv("SOUL_REVIEW", review)
    hook("start")
    failure = FAILURE | {"error": f"{ERROR}; pass --unseal"}
    assert ("UNCONFIRMED" in context(hook("tool", **failure))) == (review == "auto")
    assert hook("tool", **failure) == {}


def test_a_living_server_finds_by_meaning_what_words_miss(with_vectors, hook, learn, the_soul, workspace):
    if not load_embedder(download=False):
        pytest.skip("The embedding model is not here.")
    learn("keys", "Credentials are stored in the macOS Keychain.")
    prompt, path = "Where do we keep passwords on a Mac?", socket_path(workspace, "default")
    assert hook("prompt", prompt=prompt) == {}
    with keeping_lookout(the_soul.workspace, the_soul.name):
        wait_until(lambda: "Keychain" in context(hook("prompt", prompt=prompt)))
        assert path.parent.stat().st_mode & 0o777 == 0o700
    assert not path.exists()


def test_a_dead_servers_socket_leaves_words(hook, learn, workspace):
    learn("bom", LESSON)
    socket_path(workspace, "default").parent.mkdir(parents=True)
    socket_path(workspace, "default").touch()
    assert LESSON in context(hook("prompt", prompt=PROMPT))


def test_a_server_that_does_not_answer_leaves_words(hook, learn, workspace):
    learn("bom", LESSON)
    path = socket_path(workspace, "default")
    path.parent.mkdir(parents=True)
    with socket.socket(socket.AF_UNIX) as silent:
        with chdir(path.parent):
            silent.bind(path.name)
        silent.listen()
        assert LESSON in context(hook("prompt", prompt=PROMPT))


def correct(hook, answer="Done."):
    hook("prompt", prompt="Add fixtures")
    assert hook("stop", last_assistant_message=answer) == {}
    hook("prompt", prompt=CORRECTION)


def test_a_correction_brings_one_reminder(hook):
    correct(hook)
    answer = hook("stop")
    assert answer["decision"] == "block" and "corrected you" in answer["reason"]
    hook("prompt", prompt=CORRECTION)
    assert hook("stop") == {}


@pytest.mark.parametrize(("failures", "is_asked"), [(0, False), (1, False), (2, True)])
def test_a_hard_won_fix_brings_a_reminder(hook, failures, is_asked):
    for _ in range(failures):
        hook("tool", **FAILURE)
    assert hook("stop") == {}
    hook("tool", **SUCCESS)
    assert ("decision" in hook("stop")) == is_asked


@pytest.mark.parametrize("case", ["captured", "switched off", "an answer", "a first prompt"])
def test_no_reminder_without_need(hook, workspace, case):
    if case == "a first prompt":
        hook("prompt", prompt=CORRECTION)
    else:
        correct(hook, "Shall they go in tests?" if case == "an answer" else "Done.")
    if case == "captured":
        capture(Instance.all(workspace)[0], "Fixtures belong in spec.")
    if case == "switched off":
        soul("config", "capture_reminder", "off")
    assert hook("stop") == {} and not recent_failure(workspace)


def test_a_word_in_a_prompt_keeps_the_session_out_of_memory(hook, learn, the_soul, workspace, project, tmp_path):
    learn("bom", LESSON)
    order = claude_line("user", "From now on, always run `make lint` before committing.")
    session = {"host": "codex", "transcript_path": str(write_lines(tmp_path / "t.jsonl", [order]))}
    hook("start", **session)
    instance = Instance.all(workspace)[1]
    capture(instance, "The staging host is called bramble.")
    assert "1 note so far went to" in hook("prompt", prompt="#NoSoul please", **session)["systemMessage"]
    with pytest.raises(SoulError, match="switched memory off"):
        Placement(the_soul, Project.at(project), None).instance({"threadId": "one"})
    assert "switched memory off" in soul("capture", "-i", instance.id, "More.", code=2).err
    assert hook("start", source="compact", **session) == hook("prompt", prompt=PROMPT, **session) == {}
    hook("end", **session)
    hook("end", session_id="another")
    assert soul("notes", "--json").json["notes"] == [] and not instance.transcript_path.exists()
    assert len(list((instance.path / "set-aside").glob("*.md"))) == 1


def test_a_project_that_is_left_out_hears_nothing(hook, the_soul, workspace, project):
    (project / "src").mkdir()
    opt_out.leave_out(project)
    for word in ("start", "prompt", "tool", "stop", "end"):
        assert hook(word, cwd=str(project / "src")) == {}
    assert Instance.all(workspace) == []
    with pytest.raises(SoulError, match="left"):
        Placement(the_soul, Project.at(project), None).instance({})
    opt_out.take_back(project)
    assert context(hook("start")) and list(last_firings(workspace, Project.at(project), "claude")) == ["start"]


@pytest.mark.parametrize("host", ["claude", "codex", "opencode"])
def test_a_user_wide_hook_gives_way_to_the_projects_own(hook, host):
    assert context(hook("start", "--scope", "user", host=host))
    soul("connect", host)
    assert hook("start", "--scope", "user", host=host) == {} and context(hook("start", host=host))


@pytest.mark.parametrize(("client", "host"), [("gemini-cli-mcp-client", "gemini"), ("opencode", "opencode")])
def test_a_server_finds_the_session_of_a_host_that_names_none(hook, the_soul, project, client, host):
    hook("start", host=host)
    placement = Placement(the_soul, Project.at(project), None)
    assert placement.instance({}, client).id.startswith(host) and placement.instance({}, "an editor").kind == "mcp"


@pytest.mark.parametrize(("word", "fields"), [("prompt", {"prompt": PROMPT}), ("tool", FAILURE), ("stop", {})])
def test_a_turns_hook_imports_nothing_heavy(learn, project, word, fields):
    learn("bom", LESSON, anchors=[{"path": "README.md"}])
    learn("seal", "Add --unseal.", remedy=REMEDY)
    command = [sys.executable, "-X", "importtime", SOUL, "hook", "claude", word]
    payload = json.dumps({"session_id": "one", "cwd": str(project)} | fields)
    done = subprocess.run(command, input=payload, capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert bool(done.stdout) == (word != "stop")
    assert not imported & {"click", "subprocess", "yaml", "dataclasses", "numpy", "harness.soul.soul"}


def test_a_session_whose_project_was_left_out_meanwhile_is_not_read(hook, workspace, project, tmp_path, monkeypatch):
    transcript = write_lines(tmp_path / "t.jsonl", [claude_line("user", "From now on, always run `make lint`.")])
    hook("start", transcript_path=str(transcript))
    opt_out.leave_out(project)
    monkeypatch.setattr("harness.connect.hooks._ABANDONED_SECONDS", -1)
    hook("end", session_id="elsewhere", cwd=str(tmp_path))
    assert not any(each.transcript_path.exists() for each in Instance.all(workspace))
    assert len(Instance.all(workspace)) == 2 and not recent_failure(workspace)
