import re

import pytest

from tests.support.chatting import cast
from tests.support.runs import only_instance, scripted, working
from tests.support.servers import call

RUN = ("--mode", "auto", "--no-harvest")


def read(path, **options):
    return call("read_file", path=path, **options)


def write(path, content="mine\n"):
    return call("write_file", path=path, content=content)


def edit(path, old, new):
    return call("edit_file", path=path, old_text=old, new_text=new)


def last_results(*steps, command=("run", "Go."), api="chat"):
    _, server = scripted(working(*steps, "Done."), *command, *RUN, api=api)
    return [turn.text for turn in server.requests[-1].results[-len(steps[-1]) :]]


@pytest.mark.parametrize(
    "api", ["chat", *(pytest.param(api, marks=pytest.mark.slow) for api in ("anthropic", "openai"))]
)
def test_only_what_was_seen_as_it_is_now_can_be_replaced(project, api):
    refused = {
        "unread": "have not read",
        "searched": "have not read",
        "at_once": "have not read",
        "made": "have not read",
        "part": "only part of part.*\n.*offset 3",
        "changed": "changed since you read it, first at line 3",
        "laundered": "changed since",
        "grown": "changed since",
        "commanded": "changed since",
    }
    allowed = ["pieces", "edited", "own", "linked", "touched", "reread", "empty", "removed"]
    for name in {*refused, *allowed} - {"own", "made"}:
        (project / name).write_text("one\ntwo\nthree\n" * (name != "empty"))
    (project / "link").symlink_to("linked")
    whole = ["changed", "laundered", "grown", "commanded", "edited", "./x/../link", "touched", "reread", "removed"]
    first = [*map(read, whole), read("part", limit=2), read("pieces", offset=3), write("own", "first")]

    def meanwhile(seen):
        for name in ("changed", "laundered", "reread"):
            (project / name).write_text("one\ntwo\nTHREE\n")
        (project / "grown").write_text("one\ntwo\nthree\n\nfour\n")
        (project / "touched").touch()
        (project / "removed").unlink()
        return [
            *(edit(name, "one\n", "1\n1\n") for name in ("laundered", "edited")),
            edit("own", "first", "second\n"),
            read("pieces", limit=2),
            read("reread", offset=3),
            call("search_files", path="searched", pattern="."),
            call("run_command", command="echo more | tee made >> commanded"),
        ]

    _, *said = last_results(first, meanwhile, [read("at_once"), *map(write, [*refused, *allowed])], api=api)
    for (name, why), answer in zip(refused.items(), said, strict=False):
        assert re.search(why, answer) and "mine" not in (project / name).read_text(), (name, answer)
    assert [name for name in allowed if (project / name).read_text() != "mine\n"] == []
    assert (project / "laundered").read_text() == "1\n1\ntwo\nTHREE\n"


def test_a_read_outlasts_the_process_but_not_a_summary(project, monkeypatch):
    for name in "abc":
        (project / name).write_text("old\n")
    last_results([read("a"), read("b"), read("c")])
    (project / "b").write_text("theirs\n")
    resume = ("resume", only_instance().id)
    kept, changed = last_results([write("a"), write("b")], command=resume)
    assert kept.startswith("Wrote") and "changed since" in changed
    monkeypatch.setenv("SOUL_CONTEXT_TOKENS", "1000")
    scripted(working([write("c")], "Done."), *resume, *RUN)
    assert (project / "c").read_text() == "old\n" and "before a summary" in only_instance().transcript_path.read_text()


def test_what_a_read_cannot_show_is_not_lost(project, monkeypatch):
    monkeypatch.setenv("SOUL_TOOL_OUTPUT_CHARS", "1000")
    files = {"dos": b"\xef\xbb\xbfa\r\ncaf\xe9\r\n", "latin": b"caf\xe9\n", "image": b"\x89PNG\0"}
    files |= dict.fromkeys(["long", "half"], b"x" * 1500 + b"\nend\n")
    for name, content in files.items():
        (project / name).write_bytes(content)

    def read_on(seen):
        offset, column = re.search(r"offset (\d+) and column (\d+)", seen.last.text).groups()
        return [read("long", offset=offset, column=column), read("half", offset=2)]

    writes = [write("dos", "b\ncaf\ufffd\nc\n"), write("latin", "le caf\ufffd\n"), *map(write, [*files][2:])]
    _, latin, image, long, half = last_results([*map(read, files)], read_on, writes)
    assert (project / "dos").read_bytes() == b"\xef\xbb\xbfb\r\ncaf\xe9\r\nc\r\n"
    assert "would be lost" in latin and "not UTF-8" in image and long.startswith("Wrote") and "only part" in half


def test_a_file_attached_in_an_earlier_turn_of_a_chat_has_been_read(project):
    script = cast(companion=lambda seen: [write("app.py"), write("README.md")] if seen.last.text == "Go." else "Yes.")
    scripted(script, "chat", *RUN, stdin="Look at @app.py please.\nGo.\n")
    assert (project / "app.py").read_text() == "mine\n" != (project / "README.md").read_text()
