import os
import re

import pytest

from harness.instance.transcript import Transcript
from tests.support.cli import soul
from tests.support.runs import only_instance, scripted, soul_folder, working
from tests.support.servers import call


def results(*steps, mode="auto"):
    _, server = scripted(working(*steps, "Done."), "run", "Go.", "--mode", mode, "--no-harvest")
    return server.requests[-1].results


def test_files_are_read_in_pieces(project):
    (project / "long.txt").write_text("".join(f"line {n}\n" for n in range(1, 10_001)))
    (project / "image.png").write_bytes(b"\x89PNG\0\0")
    os.mkfifo(project / "pipe")
    reads = [{"offset": 5, "limit": 2}, {}, {"offset": 20_000}, {"path": "."}, {"path": "image.png"}, {"path": "pipe"}]
    part, first, past, folder, image, pipe = results([call("read_file", **{"path": "long.txt"} | r) for r in reads])
    assert part.text == "5\tline 5\n6\tline 6\n\n[Lines 5 to 6. Read on with offset 7.]"
    assert len(first.text) <= 20_000 and re.search(r"line (\d+)\n\n\[Lines 1 to \1\.", first.text)
    assert "ends before" in past.text and ".git/\nREADME.md" in folder.text and image.is_error and pipe.is_error


def test_an_edit_changes_only_what_it_names(project):
    script = project / "old.sh"
    script.write_bytes(b"\xef\xbb\xbfa\r\nb\r\ncaf\xe9 b\r\n")
    script.chmod(0o755)
    twice, absent, empty, *fine = results(
        [
            call("edit_file", path="old.sh", old_text="b", new_text="c"),
            call("edit_file", path="old.sh", old_text="z", new_text="c"),
            call("edit_file", path="old.sh", old_text="", new_text="c"),
            call("edit_file", path="old.sh", old_text="a\nb", new_text="a\nx\nb"),
            call("edit_file", path="old.sh", old_text="b", new_text="B", replace_all=True),
            call("write_file", path="new/deep/file.txt", content="Grüße\n"),
        ]
    )
    assert "2 times" in twice.text and absent.is_error and empty.is_error and not any(r.is_error for r in fine)
    assert script.read_bytes() == b"\xef\xbb\xbfa\r\nx\r\nB\r\ncaf\xe9 B\r\n" and os.access(script, os.X_OK)
    assert (project / "new/deep/file.txt").read_text() == "Grüße\n"


def test_search_honours_ignores_globs_and_folders(project):
    for name, text in {
        ".gitignore": "built/\n",
        "built/a.py": "price = 7",
        "[id]/b.py": "PRICE = 8",
        "c.py": "",
    }.items():
        (project / name).parent.mkdir(exist_ok=True)
        (project / name).write_text(text)
    searches = [
        {"pattern": r"(?i)price = \d"},
        {"glob": "*.py"},
        {"glob": "*.py", "path": "[id]"},
        {"pattern": "price", "path": "built"},
        {"pattern": "--nothing"},
        {"pattern": "("},
    ]
    *found, broken = results([call("search_files", **search) for search in searches])
    assert broken.is_error and [turn.text for turn in found] == [
        "[id]/b.py:1:PRICE = 8\n--\napp.py:1:price = 1",
        "[id]/b.py\napp.py\nc.py",
        "[id]/b.py",
        "built/a.py:1:price = 7",
        "No line matches --nothing in 5 files in the project. Files that git ignores were left out.",
    ]


def test_file_tools_stay_in_the_project_and_out_of_the_workspace(project, tmp_path, monkeypatch):
    monkeypatch.setenv("SOUL_HOME", str(project / "inner"))
    (tmp_path / "outside.txt").write_text("You build secret things")
    (project / "link").symlink_to(tmp_path)
    barred = ["../outside.txt", str(tmp_path / "outside.txt"), "link/outside.txt", "inner/souls/default/SOUL.md", "a\0"]
    calls = [
        call("write_file", path=path, content="x") for path in [*barred, ".git/hooks/pre-commit", "inner/agents/a"]
    ]
    calls += [call(name, path=path) for name in ("read_file", "search_files") for path in barred]
    *refused, search = results([*calls, call("search_files", pattern="You build")])
    assert all(turn.is_error for turn in refused) and search.text.startswith("No line matches")
    assert "secret" in (tmp_path / "outside.txt").read_text() and "You build" in (soul_folder() / "SOUL.md").read_text()


def test_long_output_is_cut_with_a_pointer_that_works():
    def follow(seen):
        path, line = re.search(r"is in (\S+): use read_file from line (\d+)", seen.last.text).groups()
        return [call("read_file", path=path, offset=line, limit=1), call("search_files", path=path, pattern="^25000$")]

    cut, read, found = results(call("run_command", command="seq 50000; exit 4"), follow)
    assert cut.is_error and len(cut.text) < 20_400 and cut.text.endswith("50000\n[Exit code 4.]")
    assert read.text.startswith("2222\t2222\n") and ":25000:25000\n" in found.text


@pytest.mark.parametrize("sandbox", ["auto", "off"])
def test_commands_are_bounded_and_get_no_key(monkeypatch, sandbox, project):
    monkeypatch.setenv("SOUL_SANDBOX", sandbox)
    monkeypatch.setenv("SOUL_COMMAND_TIMEOUT", "1")
    monkeypatch.setenv("COPY_OF_IT", "loopback-key")
    lines = ["(sleep 0.7; touch late) & echo left", "echo begun; sleep 60", "cat; printf '\\xff'", "env"]
    left, slow, odd, env = results([call("run_command", command=line, timeout=999) for line in lines])
    assert left.text == "left\n" and not (project / "late").exists()
    assert slow.text == "begun\n[Timed out after 1 s, and was stopped.]" and odd.text == "\ufffd"
    assert "loopback-key" not in env.text and f"SOUL_INSTANCE={only_instance().id}" in env.text


def test_the_soul_is_reached_through_its_tools_and_beside_a_failure():
    soul("new", "default")
    path = "knowledge/lessons/lock.md"
    lesson = "When the build prints `E_STALE_LOCK`, delete `.build/lock` and run it again."
    (soul_folder() / path).parent.mkdir(exist_ok=True)
    (soul_folder() / path).write_text(f"---\ntype: Lesson\ntitle: A stale build lock\n---\n{lesson}\n")
    failing = call("run_command", command="echo error E_STALE_LOCK; exit 1")
    first, second, recalled, read, skill, feedback = results(
        [failing, failing, call("recall", query="stale lock"), call("read_knowledge", path=path)],
        [call("load_skill", name="none"), call("feedback", path=path, helped=True)],
    )
    assert [".build/lock" in turn.text for turn in (first, second, recalled, read)] == [True, False, True, True]
    assert skill.is_error and "helped" in feedback.text


def test_a_search_has_context_and_braces_and_says_why_it_found_nothing(project):
    (project / "src").mkdir()
    for name in ("a.ts", "b.tsx", "c.js"):
        (project / "src" / name).write_text("one\r\ntwo\r\nthree\r\nfour\r\n")
    searches = [
        {"glob": "*.{ts,tsx}"},
        {"glob": "{src/*.{js,go},app.py}"},
        {"pattern": "one", "glob": "a.*"},
        {"pattern": "one", "glob": "a.*", "context": 0},
        {"pattern": "one", "glob": "*.{go,rs}"},
        {"pattern": "five", "glob": "*.{ts,tsx}", "path": "src"},
        {"pattern": "five", "path": "app.py"},
        {"glob": "{a,..}/*"},
        {"glob": "{a,b}" * 30},
    ]
    *found, above, endless = results([call("search_files", **search) for search in searches])
    assert above.is_error and endless.is_error
    assert [turn.text.removesuffix(" Files that git ignores were left out.") for turn in found] == [
        "src/a.ts\nsrc/b.tsx",
        "app.py\nsrc/c.js",
        "src/a.ts:1:one\nsrc/a.ts-2-two\nsrc/a.ts-3-three",
        "src/a.ts:1:one",
        "No file in the project fits the glob *.{go,rs}.",
        "No line matches five in 2 files in src with the glob *.{ts,tsx}.",
        "No line matches five in app.py.",
    ]


def test_line_numbers_are_no_part_of_an_edit_or_of_evidence(project):
    (project / "app.py").write_text("price = 1\ntax = 2\n")
    pasted = call("edit_file", path="app.py", old_text="1\tprice = 1\n2\ttax", new_text="1\tprice = 3\n2\ttax")
    _, refused = results([call("read_file", path="app.py"), pasted])
    assert "line numbers" in refused.text and (project / "app.py").read_text() == "price = 1\ntax = 2\n"
    assert "price = 1\ntax = 2\n" in [line.text for line in Transcript(only_instance().transcript_path).lines()]


def test_a_commands_output_is_shown_and_never_among_the_json():
    script = working(call("run_command", command="printf 'bui%s' lt"), "Done.")
    result, _ = scripted(script, "run", "Go.", "--mode", "auto", "--no-harvest", "--json")
    assert "  built\n" in result.err and "built" not in result.out and result.json["status"] == "done"
