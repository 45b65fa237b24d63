"""The chat as a person meets it: a real pseudo-terminal, real background processes and a strict server."""

import signal
import threading

import pytest

from harness.base.locks import is_locked
from harness.instance.instance import Instance
from tests.support.chatting import EVOLVED, asked_of, cast, eventually, query, reflect, users_words
from tests.support.cli import make_project, soul
from tests.support.harvesting import assert_sound
from tests.support.runs import scripted, working
from tests.support.servers import ModelServer, Say, call
from tests.support.terminal import Terminal

# The line editor turns bracketed paste on when it is ready for keys.
READY = "\x1b[?2004h"
# This terminal does not answer questions about its cursor.
PLAIN = {"PROMPT_TOOLKIT_NO_CPR": "1"}

LIKES = (
    *("short answers", "metric units", "tabs for indenting", "British spelling", "plain commit subjects"),
    *("dates in ISO form", "small pull requests", "tables over charts", "examples before theory", "dark themes"),
)


def enter(terminal, line, then):
    shown = terminal.press(f"{line}\r", then)
    return shown + terminal.expect(READY)


def talk(terminal, lines):
    for line in lines:
        enter(terminal, line, f"Heard: {line}")


def leave(terminal):
    terminal.press("\x04")
    assert terminal.finish() == 0


def background_has_ended(workspace):
    return not any(is_locked(lock) for lock in workspace.instances_dir.glob("*/.reflect*.lock"))


@pytest.mark.slow
def test_thirty_exchanges_across_two_projects_and_a_restart(the_soul, workspace, project, tmp_path):
    blog = make_project(tmp_path / "blog")
    shop_lines = ["Here, invoices are kept in cents.", *(f"I prefer {like}." for like in LIKES[:6])]
    shop_lines += [f"Shop question {number}?" for number in range(5)]
    blog_lines = ["Here, posts go out on Fridays.", *(f"I prefer {like}." for like in LIKES[6:])]
    blog_lines += [f"Blog question {number}?" for number in range(3)]
    later_lines = ["Remember that I prefer short answers.", *(f"Later question {number}?" for number in range(9))]
    everything = [*shop_lines, *blog_lines, *later_lines]
    assert len(everything) == 30

    with ModelServer("chat", cast()) as server:
        with Terminal("chat", env=server.env | PLAIN) as terminal:
            terminal.expect(READY)
            talk(terminal, shop_lines)
            eventually(lambda: len(query("SELECT * FROM learnings")) == 7)
            assert "4 more global learnings" in enter(terminal, "/evolve", "gathered")
            enter(terminal, f"/project {blog}", "Project: ")
            talk(terminal, blog_lines)
            shown = enter(terminal, "/history 40", "Heard: Blog question 2?")
            assert "posts go out" in shown and "Shop question" not in shown
            leave(terminal)
        assert "Learned: " in terminal.output.decode()
        eventually(lambda: len(query("SELECT * FROM learnings")) == 12)

        with Terminal("chat", "--continue", env=server.env | PLAIN) as terminal:
            assert "Heard: Shop question 4?" in terminal.expect(READY)
            talk(terminal, later_lines)
            assert "+ I lead with the answer" in enter(terminal, "/evolve", "Evolution #1")
            assert EVOLVED in enter(terminal, "/soul", "Learnings: 12")
            leave(terminal)
        eventually(
            lambda: later_lines[-1] in asked_of(server, "reflector")[-1].text and background_has_ended(workspace)
        )

    # Each message is reflected on once: every three exchanges, and what is left when a chat ends.
    stretches = [
        lines[at : at + 3] for lines in (shop_lines, blog_lines, later_lines) for at in range(0, len(lines), 3)
    ]
    assert sorted(users_words(seen) for seen in asked_of(server, "reflector")) == sorted(stretches)

    # At twenty messages the oldest ten become the summary, also after the restart.
    requests, summaries = asked_of(server, "companion"), asked_of(server, "summariser")
    assert requests[9].user_texts == shop_lines[:10]
    assert shop_lines[4] in summaries[0].text and shop_lines[5] not in summaries[0].text
    assert "The story so far." in requests[10].turns[0].text and shop_lines[4] not in str(requests[10].turns)
    assert [turn.text for turn in requests[10].turns if turn.role == "assistant"] == [
        f"Heard: {line}" for line in shop_lines[5:10]
    ]
    assert len(summaries) == 3 and "The story so far." in summaries[1].last.text
    assert all("# Identity" in seen.system for seen in requests)

    # What is global follows the person. What is a project's stays there.
    assert all("cents" not in seen.text and "Shop" not in seen.text for seen in requests[12:20])
    assert all("Fridays" not in seen.text and "Blog" not in seen.text for seen in requests[20:])
    assert "prefers metric units" in requests[12].system
    (evolver,) = asked_of(server, "evolver")
    assert all(like in evolver.text for like in LIKES) and "cents" not in evolver.text and "Fridays" not in evolver.text
    assert the_soul.identity().evolution_count == 1

    def tables():
        messages = "SELECT session_id, project_path, role, content, timestamp FROM conversations"
        return sorted(query(messages)), sorted(query("SELECT category, learning, scope FROM learnings"))

    asked = "SELECT content FROM conversations WHERE role = 'user' AND project_path = ? ORDER BY timestamp, id"
    assert [text for (text,) in query(asked, str(project))] == shop_lines + later_lines
    assert [text for (text,) in query(asked, str(blog))] == blog_lines
    assert query("SELECT message_count FROM sessions ORDER BY started_at") == [(44,), (16,)]
    assert query("SELECT scope, count(*) FROM learnings GROUP BY scope") == [("global", 10), ("project", 2)]
    assert query("SELECT times_seen FROM learnings WHERE learning LIKE '%short answers%'") == [(2,)]
    before = tables()
    (workspace.root / "memory.db").unlink()
    soul("history")
    assert tables() == before
    assert_sound(the_soul)


def test_the_keys_and_a_reflection_that_outlives_the_chat(workspace, project):
    has_ended = threading.Event()

    def companion(seen):
        steps = {
            "Stall.": Say("Half of a reply that never ends", cut="stall"),
            "Run.": call("run_command", command="touch x"),
        }
        return next((step for start, step in steps.items() if seen.last.text.endswith(start)), "Fine.")

    def reflector(seen):
        assert has_ended.wait(90)
        return reflect(seen)

    with ModelServer("anthropic", cast(companion=companion, reflector=reflector)) as server:
        with Terminal("chat", env=server.env | PLAIN | {"SOUL_REFLECT_EVERY": "4"}) as terminal:
            terminal.expect(READY)
            terminal.press("Stall.\r", "Half of a reply")
            terminal.press("\x03", "Stopped."), terminal.expect(READY)
            enter(terminal, "\x1b[200~I prefer tea.\r/exit\x1b[201~", "Fine.")
            terminal.press("Run.\r", "Run this command?")
            enter(terminal, "y", "Fine.")
            terminal.press("half a line\x03", READY)
            enter(terminal, "/mem\t", "Nothing is remembered yet")
            terminal.press("/me", "/memory")
            terminal.process.send_signal(signal.SIGHUP)
            assert terminal.finish() == 128 + signal.SIGHUP
        has_ended.set()
        eventually(lambda: query("SELECT learning FROM learnings") == [("The user prefers tea.",)])
        eventually(lambda: background_has_ended(workspace))
    pasted = asked_of(server, "companion")[1]
    assert pasted.last.text.endswith("I prefer tea.\n/exit") and "Half of a reply" in pasted.turns[1].text
    assert (project / "x").exists() and Instance.all(workspace)[0].status == "done"
    assert "Learned: The user prefers tea." in soul("chat").err


@pytest.mark.slow
def test_a_command_shows_as_it_runs_and_tab_attaches_a_file(project):
    (project / "app.py").write_text("print(1)\n")
    scripted(working("Noted."), "run", "!important", "--no-harvest")
    server = ModelServer("chat", cast(companion="Fine."))
    with server, Terminal("chat", "--incognito", env=server.env | PLAIN) as terminal:
        assert "incognito" in terminal.expect(READY)
        terminal.press("\x1b[A", "!!important"), terminal.press("\x03", READY)
        terminal.press("!echo up$((1+1)); sleep 600\r", "up2")
        terminal.press("\x03", "Stopped."), terminal.expect(READY)
        assert "Attached app.py" in enter(terminal, "See @ap\t", "Fine.")
        leave(terminal)
    command, file, message = server.requests[0].user_texts
    assert "up2" in command and "stopped it" in command and "app.py" in file and message == "See @app.py"
