"""`recall` and `prompt` answer alike from cold and through a living process, whatever state that is in."""

import socket
import sys
import threading

import pytest

from harness.agent.lookout_server import keeping_lookout
from harness.base import notices
from harness.search import lookout
from harness.search.embedding import load_embedder
from harness.search.lookout import Asked, Question, address_of, socket_path
from tests.support.cli import soul, soul_process
from tests.support.entries import write_lesson
from tests.support.hosts import wait_until

QUERY = "Where do we keep passwords on a Mac?"


@pytest.fixture
def keys(with_vectors, the_soul, project):
    if not load_embedder(download=False):
        pytest.skip("The embedding model is not here.")
    (project / "web").mkdir()
    (project / "web/AGENTS.md").write_text("The pages are built with Lit.")
    (the_soul.path / "knowledge/lessons/torn.md").write_text("<<<<<<< a\nx\n=======\ny\n>>>>>>> b\n")
    return write_lesson(the_soul, "keys", "Credentials are stored in the macOS Keychain.")


@pytest.fixture
def serving(keys, workspace):
    with keeping_lookout(workspace, "default"):
        wait_until(lambda: ask(workspace) is not None)
        yield


def ask(workspace):
    return Question(workspace, "default", Asked.HOOK, QUERY, None).hits()


def warm(*arguments):
    """What a process of its own prints and warns of, and the modules that it needed."""
    done = soul_process("-X", "importtime", "-m", "harness", *arguments, program=sys.executable)
    lines = done.err.splitlines()
    return done.out, [line for line in lines if "|" not in line], {line.split()[-1] for line in lines}


@pytest.mark.parametrize("command", [pytest.param("recall", marks=pytest.mark.slow), "prompt"])
def test_warm_is_as_cold_with_its_warnings_and_a_hand_edit(command, serving, keys, the_soul, project, monkeypatch):
    monkeypatch.chdir(project / "web")
    file = the_soul.path / keys
    file.write_text(file.read_text().replace("Keychain", "Keyvault"))
    output, warnings, modules = warm(command, QUERY, "--json")
    cold = soul(command, QUERY, "--json")
    assert (output, warnings) == (cold.out, cold.err.splitlines())
    assert "Keyvault" in output
    assert "torn.md" in warnings[0]
    assert ("built with Lit" in output) == (command == "prompt")
    assert modules.isdisjoint({"numpy", "yaml", "click"})


@pytest.mark.slow
def test_with_settings_of_its_own_a_prompt_borrows_only_the_search(serving):
    own = ("SOUL_RECALL_BUDGET=777", sys.executable, "-X", "importtime", "-m", "harness", "prompt", QUERY, "--json")
    done = soul_process(*own, program="env")
    assert '"budget": 777' in done.out
    assert "Keychain" in done.out
    assert "numpy" not in done.err


def test_other_code_another_model_or_another_machine_is_never_asked(workspace, monkeypatch):
    names = [socket_path(workspace, "default")]
    for variable, value in (("SOUL_EMBEDDINGS", "some/model"), ("SOUL_MACHINE", "laptop")):
        monkeypatch.setenv(variable, value)
        names.append(socket_path(workspace, "default"))
    monkeypatch.setattr(lookout, "_code", lambda: 1)
    assert len({*names, socket_path(workspace, "default")}) == 4


@pytest.mark.parametrize("reply", [b"", b"\n", b"\n[[", b"\n7\n"])
def test_a_server_that_ends_halfway_gives_no_answer(reply, workspace):
    def answer():
        with listener.accept()[0] as line:
            line.recv(1000)
            line.sendall(reply)

    path = socket_path(workspace, "default")
    path.parent.mkdir(parents=True)
    with socket.socket(socket.AF_UNIX) as listener, address_of(path) as address:
        listener.bind(address)
        listener.listen()
        threading.Thread(target=answer).start()
        assert ask(workspace) is None


def test_a_diverted_notice_is_still_said_to_the_process_own_user():
    said, heard = [], []
    notices.listen(said.append)
    notices.divert(heard)
    notices.warn("Mind this.")
    notices.divert(None)
    notices.warn("Mind this.")
    notices.listen(None)
    assert said == heard == ["Mind this."]
