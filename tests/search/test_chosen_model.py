import threading

import pytest

pytest.importorskip("numpy")

from harness.agent.lookout_server import keeping_lookout
from harness.base.embedding_choice import KEY_VARIABLE, VARIABLE, Source, chosen
from harness.search import chosen as loading
from harness.search import embedding, endpoint
from harness.search.index import SMALL_BACKLOG, Index, _threads, embed_in_background
from harness.search.lookout import Asked, Question
from harness.search.unasked import bearing_on
from tests.support.cli import soul
from tests.support.embeddings import embeddings_server
from tests.support.entries import write_lesson
from tests.support.hosts import wait_until

FRIDAY, PROXY = "knowledge/lessons/friday.md", "knowledge/lessons/proxy.md"
RUSSIAN = "выкатить в пятницу"
slow = pytest.mark.slow


@pytest.fixture(autouse=True)
def fresh_process(monkeypatch, isolated_environment):
    """And with no built-in model, which would cost a second."""
    monkeypatch.delenv(VARIABLE)
    monkeypatch.setattr(loading, "_loaded", {})
    monkeypatch.setattr(embedding._loader, "load", lambda download: None)


@pytest.fixture
def server(monkeypatch, the_soul, fresh_process):
    write_lesson(the_soul, "friday", "Never deploy on Friday.")
    write_lesson(the_soul, "proxy", "Der Proxy ist die Ursache, wenn der Test nicht endet.")
    with embeddings_server() as model:
        monkeypatch.setenv(VARIABLE, model.choice)
        yield model


def search(the_soul, query, project=None):
    with Index(the_soul) as index:
        return index.search(query, project)


def test_a_question_in_another_script_brings_the_entry_and_an_unrelated_task_nothing(server, the_soul):
    assert "Never deploy" in soul("prompt", RUSSIAN).out
    assert [hit.path for hit in bearing_on(search(the_soul, RUSSIAN))] == [FRIDAY]
    # It shares only words that German texts all have.
    assert not any(hit.relevant for hit in search(the_soul, "Welche Farbe hat eigentlich die neue Startseite heute"))


def test_what_was_fitted_to_the_built_in_model_gets_nothing_of_another(server, the_soul):
    best = search(the_soul, RUSSIAN)[0]
    assert (best.path, best.meaning) == (FRIDAY, None)
    server.requests.clear()
    with Index(the_soul) as index, pytest.warns(UserWarning, match="a note's neighbours goes by words"):
        assert index.neighbours("Freitag ausrollen", None) == []
        assert index.reading(lambda database: database.value("SELECT count(*) FROM vectors")) == 0
    assert server.requests == []


def test_a_server_gets_no_secret_and_only_its_own_key(server, the_soul, monkeypatch):
    token = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
    for name in ("OPENAI_API_KEY", "OLLAMA_API_KEY", "HF_TOKEN"):
        monkeypatch.setenv(name, "meant-for-another-7731")
    write_lesson(the_soul, "token", f"Log in with {token} first.")
    search(the_soul, f"Why is {token} refused, and meant-for-another-7731?")
    sent = "".join(f"{headers}{request}" for headers, request in server.requests)
    assert "Log in with" in sent and token not in sent and "7731" not in sent and "Authorization" not in sent
    loading._loaded.clear()
    monkeypatch.setenv(KEY_VARIABLE, "own")
    assert soul("recall", RUSSIAN).err == ""
    assert server.requests[-1][0]["Authorization"] == "Bearer own"


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda rows: [[float("nan")] * 4 for _ in rows], "not made of numbers"),
        (lambda rows: [*rows[:-1], rows[-1][:3]], "vectors of one length"),
        pytest.param(lambda rows: (200, "<html>"), "no vectors", marks=slow),
        pytest.param(lambda rows: (307, ""), "HTTP 307", marks=slow),
        pytest.param(lambda rows: (401, "\x1b[2Jno"), KEY_VARIABLE, marks=slow),
        pytest.param(lambda rows: rows[:1], "one vector for each", marks=slow),
        pytest.param(lambda rows: [[1.0, 2.0] for _ in rows], "do not tell related", marks=slow),
        pytest.param(lambda rows: [[1.0] * len(rows) for _ in rows], "another vector than before", marks=slow),
    ],
)
def test_a_wrong_server_is_named_and_words_serve(server, spoil, said):
    server.spoil = spoil
    result = soul("recall", "deploy")
    assert "Never deploy" in result.out and "\x1b" not in result.err
    assert said in result.err and server.choice in result.err


def test_a_silent_server_holds_up_only_one_search(server, monkeypatch):
    released = threading.Event()
    server.spoil = lambda rows: released.wait() and rows
    monkeypatch.setattr(endpoint, "FIRST_SECONDS", 0.05)
    first = soul("recall", "deploy")
    released.set()
    second = soul("recall", "deploy")
    assert "Never deploy" in first.out and "did not answer" in first.err and "did not answer" in second.err
    assert len(server.requests) <= 1


@pytest.mark.parametrize("change", [{"seed": 1}, pytest.param({"dimensions": 300}, marks=slow)])
def test_other_weights_under_one_name_get_new_vectors(server, change):
    soul("recall", RUSSIAN)
    vars(server).update(change)
    assert "another vector than before" in soul("recall", RUSSIAN).err
    loading._loaded.clear()
    result = soul("recall", RUSSIAN)
    assert "Never deploy" in result.out and "made again" in result.err


def test_two_settings_side_by_side_keep_their_own_vectors(server, the_soul, monkeypatch):
    with embeddings_server() as other, Index(the_soul) as index:
        other.seed = 1
        for model in (server, other, server, other):
            monkeypatch.setenv(VARIABLE, model.choice)
            assert [hit.path for hit in index.search(RUSSIAN, None) if hit.relevant] == [FRIDAY]
        assert [model.texts().count("Never deploy on Friday.") for model in (server, other)] == [1, 1]


@slow
def test_only_new_wording_is_sent_again_and_another_projects_entries_stay_hidden(server, the_soul, project):
    search(the_soul, RUSSIAN)
    write_lesson(the_soul, "friday", "Never deploy on Friday.", project=project)
    assert FRIDAY not in [hit.path for hit in search(the_soul, RUSSIAN)]
    assert "Never deploy" in soul("recall", RUSSIAN).out
    assert server.texts().count("Never deploy on Friday.") == 1


@slow
def test_a_large_soul_and_the_lines_of_memory_get_their_vectors_by_themselves(server, the_soul):
    for number in range(SMALL_BACKLOG + 1):
        write_lesson(the_soul, f"filler-{number}", f"Filler {number}.")
    (the_soul.path / "memory.md").write_text("# Memory\n\n- We deploy each Friday.\n- Cats purr.\n")
    found = soul("recall", RUSSIAN).out
    assert "Never deploy" in found and "We deploy each Friday" in found


@slow
@pytest.mark.filterwarnings("ignore")
def test_a_living_process_makes_the_vectors_once_its_server_is_back(server, the_soul):
    for number in range(SMALL_BACKLOG + 1):
        write_lesson(the_soul, f"filler-{number}", f"Filler {number}.")
    server.spoil = lambda rows: (503, "")
    embed_in_background(the_soul)
    _threads[the_soul.path].join()
    server.spoil = lambda rows: rows
    loading._loaded.clear()
    assert search(the_soul, RUSSIAN) == []
    _threads[the_soul.path].join()
    assert search(the_soul, RUSSIAN)[0].path == FRIDAY


@slow
def test_a_hook_is_answered_by_a_living_process_and_not_held_by_its_server(server, workspace):
    def ask():
        return Question(workspace, "default", Asked.HOOK, RUSSIAN, None).answer()

    with keeping_lookout(workspace, "default"):
        wait_until(lambda: [hit["path"] for hit in ask() or ()] == [FRIDAY])
        released = threading.Event()
        server.spoil = lambda rows: released.wait() and rows
        assert ask() is None
        released.set()


@slow
def test_doctor_names_the_model_or_its_fault(server):
    assert f"{server.choice} for search" in " ".join(soul("doctor", code=None).out.split())
    server.spoil = lambda rows: (500, "")
    assert "HTTP 500" in " ".join(soul("doctor", code=None).out.split())


def test_neither_a_soul_nor_a_workspace_can_choose(server, the_soul, workspace, monkeypatch):
    monkeypatch.delenv(VARIABLE)
    soul("config", "embeddings", server.choice, "--workspace", code=2)
    with workspace.config_path.open("a") as file:
        file.write(f"embeddings: {server.choice}\n")
    own = the_soul.path / "soul.yaml"
    own.write_text(own.read_text().replace("settings:\n", f"settings:\n  embeddings: {server.choice}\n"))
    assert soul("prompt", "deploy").err.count("may not set embeddings") == 2
    assert server.requests == []
    soul("config", "embeddings", server.choice)
    assert chosen().name == server.choice


@pytest.mark.parametrize("value", ["./model", "http://127.0.0.1:1/v1", "m@http://me:hunter2@127.0.0.1:1/v1"])
def test_a_choice_that_is_unclear_or_holds_a_password_is_refused(value):
    assert "hunter2" not in soul("config", "embeddings", value, code=2).err


def test_the_old_spellings_keep_their_meaning(monkeypatch):
    for source, values in {Source.OFF: ["off", " OFF", "0", "false", "No"], Source.BUILT_IN: ["", "1", "on"]}.items():
        for value in values:
            monkeypatch.setenv(VARIABLE, value)
            assert chosen().source is source
            assert soul("config", "embeddings").err == ""
