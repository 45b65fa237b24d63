import pytest

from harness.loop.agent import INTERRUPTED, Agent, Limits, Tool, ToolError, ToolFinished, repair
from harness.providers.messages import Message, ToolCall, ToolResult, ToolSpec
from harness.providers.model import AuthError, ContextOverflowError
from tests.support.servers import APIS, Call, Fail, ModelServer, Say, call

every_api = pytest.mark.parametrize("api", APIS)
PARAMETERS = {
    "type": "object",
    "properties": {"text": {"type": "string"}, "times": {"type": "integer"}},
    "required": ["text"],
}


def echo_agent(server, ran, **options):
    def echo(text, times=1):
        if text == "refuse":
            raise ToolError("Not that.")
        if text == "crash":
            raise KeyError("oops")
        if text == "ctrl-c":
            raise KeyboardInterrupt
        ran.append(text)
        return text * times

    return Agent(server.open(), ["Be brief."], [Tool(ToolSpec("echo", "Repeats.", PARAMETERS), echo)], **options)


@every_api
def test_calls_run_in_order_and_thinking_goes_back(api):
    ran, events = [], []
    script = [Say("Looking.", [call("echo", text="a"), call("echo", text="b", times="2")]), "Done."]
    with ModelServer(api, script) as server:
        agent = echo_agent(server, ran, listener=events.append)
        outcome = agent.run([Message("user", "Go.")])
    assert (outcome.status, outcome.text, outcome.turns) == ("done", "Done.", 2)
    assert [turn.text for turn in server.requests[1].results] == ["a", "bb"]
    assert server.requests[1].turns[1].thinking
    assert [event.result.text for event in events if isinstance(event, ToolFinished)] == ["a", "bb"]
    assert agent.usage.requests == 2 and agent.usage.input_tokens > agent.usage.cached_tokens > 0


@every_api
def test_mistakes_become_results_that_the_model_reads(api):
    mistakes = {
        "no tool named": call("other"),
        "Missing argument: text": call("echo"),
        "Unknown argument: txt": call("echo", txt="a"),
        "must be of type integer": call("echo", text="a", times="many"),
        "not valid JSON": Call("echo", '{"text": "a'),
        "must be a JSON object": Call("echo", "[1]"),
        "Not that.": call("echo", text="refuse"),
        "KeyError": call("echo", text="crash"),
    }
    ran = []
    with ModelServer(api, [list(mistakes.values()), "Sorry."]) as server:
        echo_agent(server, ran).run([Message("user", "Go.")])
    for expected, result in zip(mistakes, server.requests[1].results, strict=True):
        assert result.is_error and expected in result.text
    assert not ran


@every_api
@pytest.mark.parametrize("cut", ["clean", "drop", "error"])
def test_a_stream_cut_inside_a_call_runs_nothing(api, cut, monkeypatch):
    monkeypatch.setattr("harness.providers.adapter.sleep", lambda seconds: None)
    ran = []
    script = [Say(calls=[call("echo", text="whole"), call("echo", text="half", times=123456)], cut=cut), "Done."]
    with ModelServer(api, script) as server:
        agent = echo_agent(server, ran)
        assert agent.run([Message("user", "Go.")]).text == "Done."
    assert not ran and len(server.requests[1].turns) == 1 and agent.usage.requests == 2


@every_api
def test_a_call_in_a_reply_that_hit_its_length_limit_never_runs(api):
    ran = []
    with ModelServer(api, [Say(calls=[call("echo", text="looks whole")], stop="length"), "Done."]) as server:
        echo_agent(server, ran).run([Message("user", "Go.")])
    assert not ran and "length limit" in server.requests[1].last.text


@every_api
def test_an_interrupt_leaves_a_history_that_can_be_sent(api):
    messages = [Message("user", "Go.")]
    calls = [call("echo", text="a"), call("echo", text="ctrl-c"), call("echo", text="c")]
    with ModelServer(api, [calls, "Done."]) as server:
        agent = echo_agent(server, [])
        with pytest.raises(KeyboardInterrupt):
            agent.run(messages)
        agent.run(messages)
    assert [turn.text for turn in server.requests[1].results] == ["a", INTERRUPTED, INTERRUPTED]


@pytest.mark.parametrize(
    ("limits", "status", "turns"), [(Limits(turns=3), "turn_limit", 3), (Limits(tokens=1), "token_limit", 1)]
)
def test_a_model_that_never_stops_meets_a_limit(limits, status, turns):
    with ModelServer("chat", lambda seen: call("echo", text="again")) as server:
        outcome = echo_agent(server, [], limits=limits).run([Message("user", "Go.")])
    assert (outcome.status, outcome.turns, len(server.requests)) == (status, turns, turns)


@every_api
def test_the_last_turn_can_be_kept_for_an_answer(api):
    with ModelServer(api, lambda seen: call("echo", text="a") if seen.may_call_tools else "Answer.") as server:
        agent = echo_agent(server, [], limits=Limits(turns=3), answer_on_last_turn=True)
        assert agent.run([Message("user", "Go.")]).text == "Answer."


@every_api
@pytest.mark.parametrize(("stop", "status"), [("length", "truncated"), ("refusal", "refused")])
def test_a_reply_that_is_no_answer_is_not_called_done(api, stop, status):
    with ModelServer(api, [Say("Half", stop=stop)]) as server:
        assert echo_agent(server, []).run([Message("user", "Go.")]).status == status


def test_usage_survives_a_failure():
    with ModelServer("chat", [call("echo", text="a"), Fail(401)]) as server:
        agent = echo_agent(server, [])
        with pytest.raises(AuthError):
            agent.run([Message("user", "Go.")])
    assert agent.usage.requests == 2 and agent.usage.output_tokens > 0


@every_api
def test_an_overflow_with_no_way_to_make_room_is_raised(api):
    with ModelServer(api, context=10) as server, pytest.raises(ContextOverflowError):
        echo_agent(server, []).run([Message("user", "long " * 50)])


def test_repair_pairs_every_call_with_one_result():
    def results(*ids):
        return Message("tool", results=tuple(ToolResult(name, f"of {name}") for name in ids))

    asks = Message("assistant", calls=(ToolCall("a", "echo"), ToolCall("b", "echo"), ToolCall("c", "echo")))
    broken = [results("x"), Message("user", "Go."), asks, results("b"), results("a", "a", "y"), Message("assistant")]
    messages = repair([*broken, asks, results("c"), Message("user", "On.")])
    assert [result.text for result in messages[2].results] == ["of a", "of b", INTERRUPTED]
    assert [result.text for result in messages[4].results] == [INTERRUPTED, INTERRUPTED, "of c"]
    with ModelServer("anthropic", ["Fine."]) as server:
        assert echo_agent(server, []).run(messages).text == "Fine."


@pytest.mark.parametrize(
    ("between", "status", "told"),
    [
        (lambda number: [], "stuck", [3, 4, 5, 6, 7]),
        (lambda number: [call("echo", text="crash")], "stuck", [3, 4, 5, 6, 7]),
        (lambda number: [call("echo", text="the same read")], "stuck", [3, 4, 5, 6, 7]),
        (lambda number: [call("echo", text=f"edit {number}")], "done", []),
    ],
)
def test_a_failing_call_is_a_rut_unless_something_new_succeeds_in_between(between, status, told):
    script, heard = [[*between(number), call("echo", text="refuse")] for number in range(12)], []
    with ModelServer("chat", [*script, "Done."]) as server:
        agent = echo_agent(server, [], point_out=lambda tool, times: heard.append(times))
        outcome = agent.run([Message("user", "Go.")])
    assert (outcome.status, heard) == (status, told)
    assert len(server.requests) == (8 if status == "stuck" else 13)
