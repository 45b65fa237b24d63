"""The chat in this process, with piped input. Its background work is done in this process too."""

import io
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest
from rich.console import Console

from harness.base.project import Project
from harness.chat import background, worker
from harness.chat.chat import Chat
from harness.cli.chat.markdown_view import MarkdownView
from harness.instance.instance import Instance
from harness.instance.notes import read_notes
from harness.providers.model import TextDelta
from tests.support.chatting import asked_of, cast, query, users_words
from tests.support.chatting import judge as promoting
from tests.support.cli import soul
from tests.support.harvesting import every_git_object
from tests.support.runs import only_instance, scripted, working
from tests.support.servers import APIS, Fail, ModelServer, call

PASSWORD = "Zq8" + "vLm2Rt9xKp"


@pytest.fixture(autouse=True)
def workers_in_this_process(monkeypatch):
    """A new process spends seconds importing an SDK. test_terminal.py starts real ones."""

    def start(command, **options):
        worker.main(command[command.index(worker.__name__) + 1 :])
        return SimpleNamespace(poll=lambda: 0, wait=lambda: 0, returncode=0)

    monkeypatch.setattr(background, "subprocess", SimpleNamespace(Popen=start, DEVNULL=None))


def chat(*lines, script=None, options=(), **more):
    return scripted(script or cast(), "chat", *options, stdin="\n".join(lines), **more)


def said(*arguments, **options):
    return [each["content"] for each in soul("history", "--json", *arguments, **options).json["messages"]]


def test_slash_commands_need_no_model_and_leave_no_instance(workspace):
    lines = ["/remember I prefer tea", "/memory", "/teach", "It hung.", "Unset PROXY first.", "/soul", "/history"]
    result = soul("chat", stdin="\n".join([*lines, "/project", "/help", "/evolve", "/exit", "Never read."]))
    assert all(part in result.out for part in ("- I prefer tea", "evolution #0", "Learnings: 1", "╭", "10 more"))
    assert query("SELECT category, learning, scope FROM learnings") == [("feedback", "Unset PROXY first.", "project")]
    assert Instance.all(workspace) == []
    assert "No model" in soul("chat", stdin="Hello.", code=1).err


def test_a_bad_line_is_named_and_the_chat_goes_on():
    def companion(seen):
        return Fail(401) if seen.last.text.endswith("Fail.") else "Yes."

    lines = ("/histroy", "/project /no/such", "/history -3", "Fail.", "/etc/hosts is wrong", "//soul")
    result, server = chat(*lines, script=cast(companion=companion), options=["--json"], code=3)
    assert all(part in result.err for part in ("Did you mean /history?", "no folder /no/such", "-3 is not", "401"))
    assert [reply["answer"] for reply in result.json["replies"]] == ["Yes.", "Yes."]
    assert asked_of(server, "companion")[-1].last.text == "/soul"


@pytest.mark.parametrize("api", APIS)
def test_a_summary_counts_only_talk_and_keeps_the_last_turn_identity_and_notes(api, the_soul, project, monkeypatch):
    def companion(seen):
        if seen.last.role == "tool":
            return "Seen."
        return [call("read_file", path="README.md"), call("capture", text="The README is short.")]

    soul("remember", "I prefer tea")
    flags = {"summarise_at": 6, "summarise_keep": 0, "reflect_every": 100}
    with ModelServer(api, cast(companion=companion)) as server:
        server.export(monkeypatch)
        talk = Chat(the_soul, Project.at(project), flags=flags)
        for _ in range(4):
            talk.send("Look.")
        talk.sitting.finish_summary(), talk.sitting.leave()
    # The server has refused any request in which a call and its result were parted.
    requests, summaries = asked_of(server, "companion"), asked_of(server, "summariser")
    assert len(summaries) == 1 and ["The story so far." in seen.text for seen in requests] == [False] * 6 + [True] * 2
    assert len(requests[6].results) == 2 and "(none)" not in requests[6].turns[0].text
    assert {seen.system for seen in requests} == {requests[0].system} and "I prefer tea" in requests[0].system
    assert not any("# Identity" in seen.text for seen in summaries)
    assert len(list(read_notes(talk.instance))) == 4


def test_size_also_brings_a_summary_and_a_failed_one_loses_nothing(monkeypatch):
    monkeypatch.setenv("SOUL_CONTEXT_TOKENS", "4000")
    assert asked_of(chat("word " * 2000, "And then?")[1], "summariser")
    monkeypatch.delenv("SOUL_CONTEXT_TOKENS"), monkeypatch.setenv("SOUL_SUMMARISE_AT", "2")
    result, server = chat("A.", "B.", "C.", script=cast(summariser=Fail(401)))
    assert "The summary failed" in result.err and asked_of(server, "companion")[-1].user_texts == ["A.", "B.", "C."]


def test_an_edit_to_the_soul_applies_at_the_next_turn(the_soul):
    def companion(seen):
        (the_soul.path / "SOUL.md").write_text("Speak like a sailor.\n")
        identity = the_soul.path / "soul.yaml"
        identity.write_text(identity.read_text().replace("I read", "I skim"))
        return "Aye."

    first, second = asked_of(chat("One.", "Two.", script=cast(companion=companion))[1], "companion")
    assert "sailor" not in first.system and "sailor" in second.system and "I skim" in second.system


@pytest.mark.parametrize("failure", [Fail(401), "Not JSON.", {"observations": [3]}])
def test_a_failed_reflection_is_tried_again_by_the_next_chat(failure):
    result, _ = chat("I prefer short answers.", script=cast(reflector=failure))
    assert "will be tried again" in result.err and query("SELECT * FROM learnings") == []
    result, server = chat("/exit")
    assert users_words(asked_of(server, "reflector")[0]) == ["I prefer short answers."]
    assert "Learned: The user prefers short answers." in result.err
    assert chat("/exit")[1].requests == []


@pytest.mark.parametrize("judge", ["chat/scripted", "embedded"])
def test_a_preference_said_again_strengthens_the_entry_that_the_chat_was_given(judge, monkeypatch):
    monkeypatch.setenv("SOUL_JUDGE", judge)
    chat("I prefer short answers with no recap.")
    result, server = chat("As ever, I prefer short answers with no recap.")
    assert "prefers short answers" in server.requests[0].system and "Strengthened" in result.err
    ((learning, scope, times),) = query("SELECT learning, scope, times_seen FROM learnings")
    assert (learning, scope, times) == ("The user prefers short answers with no recap.", "global", 2)


def test_a_held_observation_is_told_as_waiting():
    def hold(seen):
        return {"verdicts": [verdict | {"outcome": "hold"} for verdict in promoting(seen)["verdicts"]]}

    result, _ = chat("I prefer short answers.", script=cast(judge=hold))
    assert "1 observation waits in `soul review`." in result.err


def test_what_only_the_assistant_repeats_strengthens_nothing():
    chat("I prefer short answers.")
    echo = {"text": "The user prefers short answers.", "quote": "I prefer short answers.", "category": "preference"}
    chat("What do I like?", script=cast(companion="I prefer short answers.", reflector={"observations": [echo]}))
    assert query("SELECT times_seen FROM learnings") == [(1,)]


def test_secrets_reach_no_reflector_judge_commit_or_database(the_soul, workspace, project):
    (project / ".env").write_text(f"DB_PASSWORD={PASSWORD}\n")

    def companion(seen):
        return call("read_file", path=".env") if seen.last.text == "Look." else f"It is {PASSWORD}, yes."

    _, server = chat(f"I prefer logins with {PASSWORD} in them.", "Look.", script=cast(companion=companion))
    assert asked_of(server, "judge") and "[REDACTED]" in said()[0]
    unredacted = [seen.text for part in ("reflector", "judge") for seen in asked_of(server, part)]
    assert not any(PASSWORD in text for text in [*unredacted, every_git_object(the_soul)])
    holders = [file for file in workspace.root.rglob("*") if file.is_file() and PASSWORD.encode() in file.read_bytes()]
    assert holders == [only_instance().transcript_path]


def test_history_holds_runs_is_searched_as_text_and_follows_a_moved_project(project, tmp_path):
    scripted(working("It is 100% done."), "run", "Fix the Straße bug.", "--no-harvest")
    chat("What's left?")
    assert said() == ["Fix the Straße bug.", "It is 100% done.", "What's left?", "Heard: What's left?"]
    assert said("1") == ["Heard: What's left?"] and said("%") == ["It is 100% done."]
    assert said("bug", "STRASSE") == ["Fix the Straße bug."] and said("1", "--search", "'s") == ["Heard: What's left?"]
    assert said(cwd=tmp_path) == []
    moved = project.rename(tmp_path / "moved")
    assert len(said(cwd=moved)) == 4
    _, server = chat("Still here?", options=["--continue"], cwd=moved)
    assert server.requests[0].user_texts == ["What's left?", "Still here?"]


def test_memory_db_is_rebuilt_when_deleted_or_damaged_and_follows_the_soul(workspace):
    chat("I prefer short answers.")
    path = workspace.root / "memory.db"

    def everything():
        return [query(f"SELECT * FROM {table}") for table in ("conversations", "sessions", "learnings")]

    before = everything()
    damages = (path.unlink, lambda: path.write_bytes(b"junk" * 2000), lambda: query("DROP TABLE conversations"))
    for damage in damages:
        damage()
        assert len(said()) == 2 and everything() == before
    soul("forget", "short answers")
    assert query("SELECT * FROM learnings") == []


def test_two_chats_at_once_and_an_open_query_lose_no_message(the_soul, project, workspace, monkeypatch):
    with ModelServer("chat", cast()) as server:
        server.export(monkeypatch)
        one, two = (Chat(the_soul, Project.at(project)) for _ in range(2))
        one.send("A1")
        with closing(sqlite3.connect(workspace.root / "memory.db")) as reader:
            reader.execute("BEGIN").execute("SELECT * FROM conversations").fetchone()
            two.send("B1"), one.send("A2")
        assert "in use" in soul("chat", "--continue", stdin="Me too.", code=1).err
        one.leave(), two.leave()
    assert sorted(query("SELECT content FROM conversations WHERE role = 'user'")) == [("A1",), ("A2",), ("B1",)]


def test_streamed_markdown_loses_no_text_and_drives_no_terminal():
    reply = "# Plan\n\nUse List<int> **now**\x1b[2J\n\n1. one\n\n2. two\n\n```\na\n\n# b\n```\n\n[red]End"
    screen = io.StringIO()
    view = MarkdownView(Console(file=screen, width=40))
    for character in reply:
        view(TextDelta(character))
    view.end_line()
    lines = [line.strip() for line in screen.getvalue().split("\n") if line.strip()]
    assert lines == ["Plan", "Use List<int> now\\x1b[2J", "1 one", "2 two", "a", "# b", "[red]End"]


def test_a_wish_that_the_reflector_missed_is_noted_in_the_users_words(project):
    chat("From now on, answer in English.", script=cast(reflector={"observations": []}))
    (note,) = soul("notes", "--json").json["notes"]
    assert (note["text"], note["origin"]) == ("From now on, answer in English.", "transcript")
