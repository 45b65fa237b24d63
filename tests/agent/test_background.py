import fcntl
import re
import signal
import sys
import threading

import pytest

from harness.agent.background import BackgroundCommand
from harness.agent.sandbox import _ISOLATION, why_unavailable
from harness.instance.transcript import Transcript, calls_in
from tests.support.chatting import cast, eventually
from tests.support.runs import only_instance, scripted, soul_folder, working
from tests.support.servers import ModelServer, call
from tests.support.terminal import Terminal

# It holds a lock for as long as it lives, which can be seen from outside a sandbox.
SERVER = """
import fcntl, pathlib, signal, socket, sys, time
lock = open("lock", "w")
fcntl.flock(lock, fcntl.LOCK_SH)
signal.signal(signal.SIGTERM, lambda *_: time.sleep(0.3) or sys.exit("tidied up"))
server = socket.create_server(("127.0.0.1", 0))
pathlib.Path("port").write_text(str(server.getsockname()[1]))
print("listening", flush=True)
while True:
    print("served", server.accept()[0].recv(99).decode(), flush=True)
"""
START = call("run_command", command=f"{sys.executable} -S server.py; true", background=True)
needs_sandbox = pytest.mark.skipif(bool(why_unavailable()), reason="bubblewrap does not work here")


@pytest.fixture(autouse=True)
def server_file(project):
    (project / "server.py").write_text(SERVER)


def is_serving():
    with open("lock") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def once_serving(project, step):
    def wait(seen):
        eventually((project / "port").exists)
        return step

    return wait


@pytest.mark.parametrize("sandbox", ["auto", pytest.param("off", marks=pytest.mark.slow)])
def test_a_server_is_reached_read_and_stopped_and_ends_with_the_run(project, monkeypatch, sandbox):
    monkeypatch.setenv("SOUL_SANDBOX", sandbox)
    visit = call("run_command", command="printf hello > /dev/tcp/127.0.0.1/$(cat port)")
    using = [visit, call("read_output", id=1, until="hello"), call("read_output", id=1), call("stop_command", id=1)]
    failing = call("run_command", command="no-such-program", background=True)
    script = working(START, once_serving(project, [*using, call("read_output", id=1), failing, START]), "Done.")
    _, server = scripted(script, "run", "Go.", "--mode", "auto", "--no-harvest")
    started, _, served, quiet, stopped, gone, failed, again = (turn.text for turn in server.requests[-1].results)
    assert "with id 1" in started and served.endswith("served hello\n[It is still running.]") and "no new" in quiet
    assert "tidied up" in stopped and "none now" in gone and "Exit code 127" in failed and "with id 3" in again
    eventually(lambda: not is_serving())
    mined = [each.command for each in calls_in(Transcript(only_instance().transcript_path))]
    assert mined == [visit.arguments["command"], "no-such-program"]


@needs_sandbox
def test_the_background_has_the_same_permissions_and_sandbox(project):
    writing = call("run_command", command='echo x >> "$SOUL_HOME/souls/default/SOUL.md"; touch ran', background=True)
    _, server = scripted(working(writing, "Done."), "run", "Go.", "--mode", "edit", "--no-harvest")
    assert server.requests[1].last.text.startswith("Refused") and not (project / "ran").exists()
    before = (soul_folder() / "SOUL.md").read_text()
    scripted(
        working([writing, call("read_output", id=1, wait=60)], "Done."), "run", "Go.", "--mode", "auto", "--no-harvest"
    )
    assert (project / "ran").exists() and (soul_folder() / "SOUL.md").read_text() == before


@needs_sandbox
def test_it_outlives_the_thread_that_started_it_and_its_output_is_bounded(project):
    line = "until [ -e go ]; do sleep 0.02; done; seq 300000"
    jobs = []

    def start():
        jobs.append(BackgroundCommand(line, ["bwrap", *_ISOLATION, "sh", "-c", f"echo up; {line}"], project, {}))
        jobs[0].wait(60, "up")

    starter = threading.Thread(target=start)
    starter.start()
    starter.join()
    (project / "go").touch()
    jobs[0].wait(60)
    output = jobs[0].take_output()
    assert jobs[0].code == 0 and len(output) < 600_000 and re.search(r"(?s)\Aup\n1\n.*not kept.*\n300000\n\Z", output)


@pytest.mark.slow
def test_one_that_ignores_the_request_is_killed(project):
    job = BackgroundCommand("", ["sh", "-c", "trap '' TERM; echo up; sleep 600"], project, {})
    job.wait(60, "up")
    job.stop()
    job.join()
    assert job.has_ended


@pytest.mark.slow
@pytest.mark.parametrize("sandbox", ["auto", "off"])
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_output_shows_while_a_command_runs_and_a_signal_ends_everything(project, sandbox, ending):
    waiting = call("run_command", command="exec 3<lock; flock -s 3; printf 'half%s' way; sleep 600")
    with (
        ModelServer("chat", working(START, once_serving(project, waiting))) as model,
        Terminal("run", "Go.", "--mode", "auto", env=model.env | {"SOUL_SANDBOX": sandbox}) as terminal,
    ):
        terminal.expect("halfway")
        assert is_serving()
        terminal.process.send_signal(ending)
        terminal.finish()
        eventually(lambda: not is_serving())


@pytest.mark.slow
def test_in_a_chat_it_outlasts_a_turn_and_ends_with_new(project):
    script = cast(companion=lambda seen: "Started." if seen.results else START)
    with ModelServer("chat", script) as model, Terminal("chat", "--mode", "auto", env=model.env) as terminal:
        terminal.expect("/help")
        terminal.press("Serve.\r", then="Started.")
        eventually((project / "port").exists)
        assert is_serving()
        terminal.press("/new\r")
        eventually(lambda: not is_serving())
        assert terminal.process.poll() is None
