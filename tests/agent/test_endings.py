"""How a run ends, what it leaves, and how it is taken up again."""

import os
from pathlib import Path

import pytest

from harness.base.workspace import Workspace
from harness.instance.instance import Instance
from tests.support.cli import make_project, soul
from tests.support.runs import is_closing, only_instance, scripted, working
from tests.support.servers import APIS, call


def said_anywhere(word):
    files = (path for path in Path(os.environ["SOUL_HOME"]).rglob("*") if path.is_file())
    return [path for path in files if word.encode() in path.read_bytes()]


@pytest.mark.parametrize("api", APIS)
def test_a_model_in_a_rut_is_told_and_then_stopped(api):
    script = working(*[call("read_file", path="gone.py")] * 8)
    result, server = scripted(script, "run", "Go.", "--json", "--no-harvest", api=api, code=3)
    assert result.json["status"] == only_instance().status == "stuck"
    assert ["has failed 3 times" in seen.text for seen in server.requests[:4]] == [False, False, False, True]
    assert "kept repeating a call that fails" in result.err


def test_resume_with_no_id_takes_the_instance_that_last_worked_in_this_project(tmp_path):
    first, _ = (scripted(working("One."), "run", task, "--json", "--no-harvest")[0].json for task in ("A.", "B."))
    scripted(working("Two."), "resume", first["instance"], "More.", "--no-harvest")
    scripted(working("Far."), "run", "C.", "--no-harvest", "--project", make_project(tmp_path / "other"))
    soul("spawn", "Not started.")
    for words in ((), ("And the tax?",)):
        result, server = scripted(working("Three."), "resume", *words, "--json", "--no-harvest")
        assert result.json["instance"] == first["instance"]
    assert server.requests[0].last.text.endswith("And the tax?")


def test_resume_names_the_way_out_where_it_has_nothing_to_go_on_with():
    assert "No run or chat has worked in" in soul("resume", code=1).err
    scripted(working("One."), "run", "Go.", "--no-harvest")
    assert 'soul resume "go on"' in soul("resume", "onward", code=1).err


def test_an_incognito_run_uses_the_soul_and_keeps_nothing():
    soul("remember", "Prices are in cents")
    soul("history")

    steps = [
        call("capture", text="okapi"),
        call("run_command", command="yes okapi | head -9000; soul capture okapi"),
        "The okapi is shy.",
    ]
    result, server = scripted(working(*steps), "run", "Study the okapi.", "--incognito", "--mode", "auto")
    first = server.requests[0]
    assert "Prices are in cents" in first.system and "is incognito" in first.system and "capture" not in first.tools
    assert result.out == "The okapi is shy.\n" and not any(map(is_closing, server.requests))
    assert said_anywhere("okapi") == []
    assert "was incognito" in soul("resume", only_instance().id, code=2).err


def test_going_on_incognito_leaves_the_first_instance_as_it_was():
    scripted(working("It is a giraffe."), "run", "Name the animal.", "--no-harvest")
    first = only_instance()
    before = first.transcript_path.read_bytes()
    _, server = scripted(working("An okapi."), "resume", "And its okapi cousin?", "--incognito")
    assert "It is a giraffe." in server.requests[0].text
    assert first.transcript_path.read_bytes() == before and said_anywhere("okapi") == []
    assert len(Instance.all(Workspace.find())) == 2


def test_one_line_gives_the_usage_of_the_run_and_its_judge():
    steps = working(call("capture", text="Prices are stored in cents, because floats drift."), "Done.")
    result, server = scripted(
        lambda seen: {"verdicts": []} if "search_soul" in seen.tools else steps(seen), "run", "Go.", "--json", code=3
    )
    run, judge, whole = result.json["usage"], result.json["harvest"]["usage"], result.json["total_usage"]
    assert whole["requests"] == len(server.requests) == run["requests"] + judge["requests"] > run["requests"]
    assert f"Run usage: {whole['requests']} requests, {whole['input_tokens']:,} tokens in" in result.err


def test_the_model_gets_no_colours_and_show_puts_each_result_under_its_call():
    calls = [call("run_command", command=rf"printf '\033[31m%s\033[0m' {word}; : first") for word in ("red", "rose")]
    _, server = scripted(working(calls, "Done."), "run", "Go.", "--mode", "auto", "--no-harvest")
    assert [turn.text for turn in server.requests[1].results] == ["red", "rose"]
    assert "red; : first\n    red\n  > run_command" in soul("show", only_instance().id).out
