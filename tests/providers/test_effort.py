from unittest import mock

import pytest

from harness.base import notices
from harness.base.errors import ConfigError
from harness.providers.messages import Request
from harness.providers.model import RejectedError
from harness.providers.registry import open_model
from tests.providers.test_adapters import HELLO, SCHEMA, TOOLS, after_one_call
from tests.support.servers import KEY, Fail, ModelServer, call
from tests.support.wire import vendors

FIELDS = ("thinking", "output_config", "reasoning", "reasoning_effort", "think")


@pytest.fixture
def warned():
    with mock.patch.object(notices, "warn") as warn:
        yield warn


def sent(seen):
    return {name: seen.body[name] for name in FIELDS if name in seen.body}


@pytest.mark.parametrize(
    ("api", "level", "fields"),
    [
        ("anthropic", "max", {"thinking": {"type": "adaptive"}, "output_config": {"effort": "max"}}),
        ("anthropic", "minimal", {"thinking": {"type": "adaptive"}, "output_config": {"effort": "low"}}),
        ("anthropic", "none", {"thinking": {"type": "disabled"}}),
        ("openai", "xhigh", {"reasoning": {"effort": "xhigh"}}),
        ("chat", "low", {"reasoning_effort": "low"}),
        ("ollama", "max", {"think": "high"}),
        ("ollama", "none", {"think": False}),
        *((api, None, {}) for api in ("anthropic", "openai", "chat", "ollama")),
    ],
)
def test_each_api_gets_the_effort_in_its_own_words(api, level, fields):
    with ModelServer(api, ["Fine."]) as server:
        server.open(effort=level).complete(HELLO)
    assert sent(server.requests[0]) == fields


def test_openrouter_has_a_field_of_its_own(monkeypatch):
    with ModelServer("chat", ["Fine."], vendor=vendors.OpenRouter()) as server:
        server.export(monkeypatch)
        monkeypatch.setenv("OPENROUTER_BASE_URL", f"{server.url}/v1"), monkeypatch.setenv("OPENROUTER_API_KEY", KEY)
        open_model("openrouter/any", effort="high").complete(HELLO)
    assert sent(server.requests[0]) == {"reasoning": {"effort": "high"}}


@pytest.mark.parametrize(
    ("api", "complaint"),
    [
        ("anthropic", "adaptive thinking is not supported on this model"),
        ("openai", "Unsupported parameter: 'reasoning.effort'"),
        ("chat", "reasoning_effort is not known here"),
        ("ollama", "tiny does not support thinking"),
    ],
)
def test_a_model_that_refuses_it_goes_on_without_and_loses_nothing_else(api, complaint, warned):
    request = Request(["A"], HELLO.messages, schema=SCHEMA)
    with ModelServer(api, [Fail(400, complaint), "{}", "{}"]) as server:
        model = server.open(effort="high")
        model.complete(request), model.complete(request)
    assert ["high" in str(sent(seen)) for seen in server.requests] == [True, False, False]
    assert all(seen.schema for seen in server.requests)
    assert warned.call_count == 1 and all(part in warned.call_args[0][0] for part in ("effort high", complaint))


def test_openai_takes_tools_on_chat_completions_only_with_no_reasoning(warned):
    with ModelServer("chat", ["Fine."], vendor=vendors.OpenAI()) as server:
        server.open(effort="high").complete(Request(["A"], HELLO.messages, TOOLS))
    assert sent(server.requests[0]) == {"reasoning_effort": "none"} and warned.called


def test_another_refusal_is_not_laid_on_the_effort(warned):
    script = [call("look"), Fail(400, "Invalid signature in thinking block"), "Fine.", Fail(400), Fail(400), "Fine."]
    with ModelServer("anthropic", script) as server:
        model = server.open(effort="high")
        model.complete(Request(["A"], after_one_call(model), TOOLS))
        with pytest.raises(RejectedError):
            model.complete(HELLO)
        model.complete(HELLO)
    assert "high" in str(sent(server.requests[-1])) and not warned.called


def test_an_unknown_level_is_named():
    with pytest.raises(ConfigError, match="'huge' is no reasoning_effort"):
        open_model("ollama/any", effort="huge")
