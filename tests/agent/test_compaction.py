import pytest

from harness.agent.session import Session
from harness.base.project import Project
from harness.base.workspace import Workspace
from harness.instance.instance import Instance
from harness.providers.model import AuthError, ContextOverflowError
from harness.store.creation import open_soul
from tests.support.runs import is_summarising, only_instance, scripted, working
from tests.support.servers import APIS, Fail, ModelServer, call

RUN = ("run", "Read the ledger.", "--no-harvest", "--json")
READ = call("read_file", path="ledger.txt")


@pytest.fixture(autouse=True)
def ledger(project):
    (project / "ledger.txt").write_text("a line of the ledger\n" * 200)


def new_instance(project):
    soul = open_soul(Workspace.find(), None)
    return soul, Instance.create(soul.workspace, soul.name, Project.at(project), kind="chat")


@pytest.mark.parametrize("api", APIS)
def test_a_run_that_overflows_goes_on_from_a_summary_and_its_state(api):
    script = working(call("update_state", text="Halfway."), *[READ] * 10, "All read.")
    result, server = scripted(script, *RUN, api=api, context=7000)
    assert result.json["answer"] == "All read." and server.overflows
    assert result.json["usage"]["requests"] == len(server.requests) + server.overflows
    handover = server.requests[-1].turns[0].text
    assert all(part in handover for part in ("Read the ledger.", "The story so far.", "Halfway."))
    assert only_instance().transcript_path.read_text().count('"name": "read_file", "failed"') == 10


def test_the_context_setting_makes_room_before_the_server_complains(monkeypatch):
    monkeypatch.setenv("SOUL_CONTEXT_TOKENS", "5000")
    _, server = scripted(working(*[READ] * 10, "All read."), *RUN, context=7000)
    assert not server.overflows and any(map(is_summarising, server.requests))


def test_a_task_that_can_never_fit_fails_and_says_why():
    result, _ = scripted([], "run", "word " * 9000, "--json", context=4000, code=1)
    assert "larger context" in result.json["hint"]


@pytest.mark.parametrize("api", APIS)
def test_no_boundary_parts_a_call_from_its_result(api, project):
    def model(seen):
        if is_summarising(seen):
            return "The story so far."
        return [call("read_file", path="app.py"), call("read_file", path=".")] if seen.last.text == "Look." else "Seen."

    with ModelServer(api, model) as server:
        soul, first = new_instance(project)
        opened = server.open()
        session = Session(soul, first, opened)
        session.send("Look."), session.send("Look.")
        for keep in (0, 1, 2, 3):
            _, instance = new_instance(project)
            instance.transcript_path.write_bytes(first.transcript_path.read_bytes())
            session = Session(soul, instance, opened)
            assert session.fold(keep) == (4 if keep <= 2 else 0)
            assert session.send("Hello.").text == "Seen."
            assert server.requests[-1].system == server.requests[0].system
            assert Session(soul, instance, opened).conversation.messages == session.conversation.messages


def test_the_summary_runs_on_and_a_failed_one_loses_nothing(project):
    script = ["One.", "Two.", Fail(401), "First summary.", "Three.", "Second summary."]
    with ModelServer("chat", script) as server:
        soul, instance = new_instance(project)
        session = Session(soul, instance, server.open())
        session.send("A?"), session.send("B?")
        with pytest.raises(AuthError):
            session.fold(2)
        assert session.fold(2) == 2
        session.send("C?")
        assert session.fold(2) == 2
        reopened = Session(soul, instance, server.open()).conversation
    assert "First summary." in server.requests[-1].last.text and "[assistant] Two." in server.requests[-1].last.text
    assert reopened.summary == "Second summary."
    assert [message.text for message in reopened.messages[1:]] == ["C?", "Three."]


def test_a_turn_that_fills_the_context_keeps_the_request_word_for_word_through_every_summary(project):
    request = "Read the ledger, and mind the cents." + " Be exact." * 1300
    with ModelServer("chat", working("Hello.", *[READ] * 12, "All read.")) as server:
        soul, instance = new_instance(project)
        options = {"flags": {"context_tokens": 8000, "max_turns": 6}}
        session = Session(soul, instance, server.open(), **options)
        session.send("Good morning."), session.send(request)
        assert session.conversation.summary
        working_requests = [seen for seen in server.requests if not is_summarising(seen)]
        assert all(request in seen.text for seen in working_requests[1:])
        reopened = Session(soul, instance, server.open(), flags={"context_tokens": 8000})
        assert reopened.send("Go on.").text == "All read."
    handover = server.requests[-1].turns[0].text
    assert "mind the cents" in handover and "(none)" not in handover and "Good morning." not in handover


def test_earlier_turns_make_room_before_the_one_in_progress(project):
    with ModelServer("chat", working("word " * 2400, READ, READ, "All read.")) as server:
        soul, instance = new_instance(project)
        session = Session(soul, instance, server.open())
        session.send("Talk.")
        server.context = len(server.requests[0].text) // 4 + 4800
        session.send("Read it twice.")
    last = server.requests[-1]
    assert server.overflows == 1 and last.user_texts[1:] == ["Read it twice."] and len(last.results) == 2


def test_a_paste_that_never_fitted_does_not_block_the_next_message(project):
    with ModelServer("chat", working("Fine."), context=9000) as server:
        session = Session(*new_instance(project), server.open())
        with pytest.raises(ContextOverflowError):
            session.send("word " * 9000)
        assert session.send("Never mind.").text == "Fine."
