import json
import os
import pty
import select
import subprocess

import pytest

from harness.instance.notes import read_notes
from harness.instance.transcript import Transcript
from tests.support.cli import SOUL, soul
from tests.support.runs import is_closing, only_instance, scripted, working
from tests.support.servers import APIS, Fail, ModelServer, Say, call

RUN = ("run", "Raise the price.", "--no-harvest")
EDIT = call("edit_file", path="app.py", old_text="1", new_text="2")
COMMAND = call("run_command", command="touch made")
TOOLS = "read_file write_file edit_file search_files run_command read_output stop_command"
TOOLS += " update_state capture recall read_knowledge"


@pytest.mark.parametrize("api", APIS)
def test_a_run_does_the_task_and_is_asked_once_for_last_notes(api, project):
    script = [
        Say("Editing.", [EDIT, call("update_state", text="Edited."), call("capture", text="Prices are in cents.")]),
        "The price is 2.",
        [call("capture", text="A late note."), COMMAND],
        "Nothing more.",
    ]
    result, server = scripted(script, *RUN, "--mode", "auto", "--json", api=api)
    instance = only_instance()
    assert (result.json["status"], result.json["answer"]) == ("done", "The price is 2.")
    assert (result.json["instance"], result.json["path"]) == (instance.id, str(instance.path))
    assert (project / "app.py").read_text() == "price = 2\n" and not (project / "made").exists()
    assert [note.text for note in read_notes(instance)] == ["Prices are in cents.", "A late note."]
    assert (instance.status, instance.state, instance.record["usage"]["requests"]) == ("done", "Edited.\n", 4)
    assert server.requests[0].tools == [*TOOLS.split(), "load_skill", "feedback", "search_history", "delegate"]
    assert [is_closing(seen) for seen in server.requests] == [False, False, True, False]
    assert "Do not judge" in server.requests[0].system
    assert "Do not judge" not in instance.transcript_path.read_text()
    lines = list(Transcript(instance.transcript_path).lines())
    assert [line.text for line in lines if line.role == "user"] == ["Raise the price."]
    assert [line.role for line in lines if "still uncaptured" in line.text] == ["harness"]
    assert not [line for line in lines if "cents" in line.text]


def test_people_get_the_words_on_stdout_and_the_rest_on_stderr():
    result, _ = scripted(working(call("read_file", path="gone"), "Red \x1b[31m alert."), *RUN)
    assert result.out == "Red \\x1b[31m alert.\n"
    assert "> read_file gone\n  gone does not exist." in result.err and "3 requests" in result.err


def test_every_tool_and_argument_is_described():
    _, server = scripted(working("Done."), "run", "-", "--no-harvest", stdin="From stdin.")
    assert server.requests[0].user_texts == ["From stdin."]
    for tool in (each["function"] for each in server.requests[0].body["tools"]):
        assert tool["description"] and all(each["description"] for each in tool["parameters"]["properties"].values())


def test_with_no_model_it_says_in_three_lines_how_to_get_one():
    lines = [line for line in soul(*RUN, code=1).err.splitlines() if "default" not in line]
    assert len(lines) == 3 and "ANTHROPIC_API_KEY" in lines[1] and "ollama/" in lines[2]
    assert soul("ls", "--json").json["instances"] == []


@pytest.mark.parametrize(
    ("mode", "edited", "ran"), [("plan", False, False), ("ask", False, False), ("edit", True, False), ("auto", 1, 1)]
)
def test_without_a_terminal_what_would_be_asked_is_refused(project, mode, edited, ran):
    result, server = scripted(working([EDIT, COMMAND, call("read_file", path="app.py")], "Done."), *RUN, "--mode", mode)
    assert ("2" in (project / "app.py").read_text(), (project / "made").exists()) == (edited, ran)
    assert [turn.is_error for turn in server.requests[1].results] == [not edited, not ran, False]
    assert result.err.rstrip().endswith("--mode auto") != ran


def test_at_a_terminal_the_person_is_asked(project):
    ours, theirs = pty.openpty()
    os.write(ours, b"y\nuse make instead\n\nall\n")
    commands = [call("run_command", command=f"touch {name}") for name in ("one", "two", "three", "four")]
    with ModelServer("chat", working([EDIT, *commands], "Done.")) as server:
        done = subprocess.run(
            [SOUL, *RUN], stdin=theirs, capture_output=True, text=True, env=os.environ | server.env, timeout=120
        )
    shown = b""
    while select.select([ours], [], [], 0)[0]:
        shown += os.read(ours, 65536)
    os.close(ours), os.close(theirs)
    assert done.returncode == 0 and b"+price = 2" in shown and b"$ touch one" in shown
    assert [(project / name).exists() for name in ("one", "two", "three", "four")] == [False, False, True, True]
    assert server.requests[1].user_texts == ["Raise the price.", "use make instead"]


@pytest.mark.parametrize(
    ("flag", "status", "requests"), [("--max-turns=3", "turn_limit", 4), ("--max-tokens=10", "token_limit", 1)]
)
def test_a_limit_stops_the_run_and_it_resumes(flag, status, requests):
    result, server = scripted(lambda seen: call("read_file", path="app.py"), *RUN, flag, "--json", code=3)
    assert (result.json["status"], len(server.requests)) == (status, requests)
    assert f"soul resume {only_instance().id}" in result.err
    assert scripted(working("Done."), "resume", only_instance().id, "--no-harvest")[0].out == "Done.\n"


def test_a_failed_run_reports_its_usage_and_keeps_its_notes():
    result, _ = scripted([call("capture", text="Kept."), Fail(401)], "run", "Go.", "--json", code=1)
    assert (result.json["status"], result.json["usage"]["requests"]) == ("failed", 2) and "401" in result.json["error"]
    assert "1 note captured. `soul harvest`" in result.err and only_instance().status == "failed"


def test_a_failed_closing_question_leaves_the_answer():
    result, _ = scripted(["The answer.", Fail(401)], *RUN, "--json")
    assert (result.json["status"], result.json["answer"]) == ("done", "The answer.") and "last notes" in result.err


@pytest.mark.parametrize("api", APIS)
def test_a_write_cut_short_never_happens(api, project):
    half = Say(calls=[call("write_file", path="app.py", content="price = 1000000\n" * 9)], cut="clean")
    scripted(working(half, "Gave up."), *RUN, "--mode", "auto", api=api)
    assert (project / "app.py").read_text() == "price = 1\n"
    records = map(json.loads, only_instance().transcript_path.read_text().splitlines())
    assert not any("calls" in record for record in records)


LESSON = "The test suite hangs when `PROXY` is set; unset it first."


def test_a_run_is_harvested_and_the_next_one_knows(monkeypatch):
    monkeypatch.setenv("SOUL_JUDGE", "embedded")
    first, _ = scripted(working(call("capture", text=LESSON), "Done."), "run", "Run the test suite.", "--json")
    assert [verdict["outcome"] for verdict in first.json["harvest"]["verdicts"]] == ["promote"]
    second, server = scripted(working("Done."), "run", "Why does the test suite hang with PROXY set?")
    assert LESSON in server.requests[0].system and second.out == "Done.\n"


def test_a_harvest_that_fails_leaves_the_answer_and_the_notes(monkeypatch):
    monkeypatch.setenv("SOUL_JUDGE", "anthropic/without-a-key")
    result, _ = scripted(working(call("capture", text=LESSON), "Done."), "run", "Go.", "--json", code=3)
    assert (result.json["status"], result.json["answer"]) == ("done", "Done.") and "ANTHROPIC_API_KEY" in result.err
    assert [note["status"] for note in soul("notes", "--json").json["notes"]] == ["pending"]
