import os
import signal
import subprocess
import time
import tracemalloc

import pytest

from harness.agent.conversation import Conversation
from harness.base.project import Project
from harness.base.workspace import Workspace
from harness.instance.instance import Instance
from harness.instance.transcript import Transcript
from harness.loop.agent import INTERRUPTED
from tests.support.cli import SOUL, soul
from tests.support.runs import only_instance, scripted, soul_folder, working
from tests.support.servers import APIS, ModelServer, call


def resume(*arguments, script=None, **options):
    return scripted(script or working("Done."), "resume", only_instance().id, "--no-harvest", *arguments, **options)


@pytest.mark.parametrize(
    ("api", "stop"), [*((api, signal.SIGKILL) for api in APIS), ("chat", signal.SIGINT), ("chat", signal.SIGTERM)]
)
def test_a_run_stopped_among_three_calls_resumes(api, stop, project, monkeypatch):
    lines = ("echo first", "touch waiting; sleep 20", "touch third")
    with ModelServer(api, working([call("run_command", command=line) for line in lines], "Finished.")) as server:
        server.export(monkeypatch)
        command = [SOUL, "run", "Go.", "--mode", "auto"]
        # A shell starts background jobs, such as a test run, with Ctrl-C ignored.
        with subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process:
            while not (project / "waiting").exists():
                assert process.poll() is None, process.stderr.read()
                time.sleep(0.02)
            if stop == signal.SIGTERM:
                assert "in use by another process" in soul("resume", only_instance().id, code=1).err
            process.send_signal(stop)
            errors = process.communicate(timeout=60)[1]
        if stop != signal.SIGKILL:
            assert process.returncode == 130 and "soul resume" in errors and "Traceback" not in errors
        assert only_instance().status == "interrupted"
        assert soul("resume", only_instance().id, "--no-harvest").out == "Finished.\n"
    assert [turn.text for turn in server.requests[1].results] == ["first\n", INTERRUPTED, INTERRUPTED]
    assert not (project / "third").exists() and only_instance().record["usage"]["requests"] == 3


@pytest.mark.parametrize("api", APIS)
def test_edits_to_the_soul_and_the_state_reach_an_old_instance(api):
    scripted(working(call("read_file", path="app.py"), "One."), "run", "Go.", "--no-harvest", api=api)
    (soul_folder() / "SOUL.md").write_text("Always answer in rhyme.\n")
    only_instance().state_path.write_text("Next: the tax.\n")
    seen = resume("And now?", api=api)[1].requests[0]
    assert "in rhyme" in seen.system and not any(turn.thinking for turn in seen.turns)
    assert "Next: the tax." in seen.user_texts[-2] and seen.last.text == "And now?"


def test_a_transcript_cut_at_any_line_or_inside_one_resumes():
    calls = [call("read_file", path="app.py"), call("search_files", pattern="price")]
    scripted(working(calls, "One."), "run", "Go.", "--no-harvest", api="anthropic")
    path = only_instance().transcript_path
    whole = path.read_bytes()
    for end in [offset - 9 for offset, _ in Transcript(path).records() if offset]:
        path.write_bytes(whole[:end])
        assert resume(api="anthropic")[1].requests[0].user_texts[0] == "Go."


def test_a_spawned_instance_starts_on_its_task_and_needs_one(project):
    soul("new", "default")
    instance = Instance.create(Workspace.find(), "default", Project.at(project))
    assert "has no task" in resume(code=2)[0].err
    instance.task_path.write_text("Count the files.")
    assert resume()[1].requests[0].last.text == "Count the files."


def test_a_moved_project_is_named_and_can_be_given(project):
    scripted(working("One."), "run", "Go.", "--no-harvest")
    moved = project.rename(project.with_name("moved"))
    assert "--project" in resume(code=2)[0].err
    server = resume("--project", moved, script=working(call("read_file", path="app.py"), "Done."))[1]
    assert server.requests[1].last.text == "1\tprice = 1\n"


def test_a_long_transcript_is_not_read_into_memory(tmp_path):
    transcript = Transcript(tmp_path / "transcript.jsonl")
    for _ in range(300):
        transcript.append({"role": "user", "text": "x" * 200_000})
    os.truncate(transcript.path, transcript.size + 100_000_000)
    transcript.append({"role": "user", "text": "The last."})
    tracemalloc.start()
    conversation, lines = Conversation(transcript), sum(1 for _ in transcript.lines())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert conversation.is_partial and conversation.messages[-1].text == "The last." and lines == 301
    assert peak < 70_000_000
