import pytest

from tests.support.cli import soul, soul_process

NOTE = "`make import` skips every row when the CSV starts with a byte order mark."


@pytest.fixture(autouse=True)
def pending(project):
    soul("capture", NOTE)


@pytest.mark.parametrize("program", ["claude", "codex", "llm"])
def test_an_adapter_judges_away_from_the_project_and_without_tools(stand_ins, project, program):
    (verdict,) = soul("harvest", "--json", "--judge", f"command:soul-judge-{program} --model small").json["verdicts"]
    assert verdict["outcome"] == "promote" and verdict["commit"]
    (call,) = stand_ins()
    assert call["model"] == "small" and call["env"]["SOUL_NO_HOOKS"] and not call["cwd"].startswith(str(project))
    if program == "claude":
        assert call["safe_mode"] and call["tools"] == [""] and "memory-harvest" in call["instructions"]
    elif program == "codex":
        assert call["sandbox"] == "read-only" and "verdicts" in call["schema"]["properties"]
        assert not call["config"]["features"]["hooks"] and not call["config"]["features"]["shell_tool"]
    else:
        assert call["no_log"] and "memory-harvest" in call["system"]


def test_an_llm_model_without_schemas_is_given_the_schema_as_text(stand_ins):
    assert "1 promoted" in soul("harvest", "--judge", "command:soul-judge-llm --model plain").out
    assert "schema" in stand_ins()[1]["request"]


@pytest.mark.parametrize("program", ["claude", "codex", "llm"])
def test_a_failure_is_passed_on_and_the_note_waits(monkeypatch, program):
    monkeypatch.setenv("STAND_IN_EXIT", "1")
    result = soul("harvest", "--json", "--judge", f"command:soul-judge-{program}", code=1)
    assert "Not logged in" in result.err and result.json["pending"] == 1


def test_a_missing_program_and_a_stray_call_are_explained(tmp_path):
    (tmp_path / "bin/codex").unlink()
    assert "`codex` cannot be started" in soul("harvest", "--judge", "command:soul-judge-codex", code=1).err
    assert "not a harvest's request" in soul_process(program="soul-judge-llm", stdin="hello", code=2).err
