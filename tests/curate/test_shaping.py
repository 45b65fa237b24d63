import shlex
import sys
from pathlib import Path

import pytest

from harness.base import clock
from harness.base.project import Project
from harness.formats.entry import Scope
from harness.operations import shaping
from harness.soul.anchors import doubts
from tests.support.cli import git, make_project, soul
from tests.support.entries import write_lesson, write_skill
from tests.support.harvesting import every_git_object, promote, subjects
from tests.support.terminal import Terminal

PORT = "The staging API listens on port 8000."
TOKEN = "ghp_" + "a1B2c3D4e5" * 3 + "F6g7H8"
OWN = {
    "okf": (
        "knowledge/lessons/own.md",
        "---\n# Ours.\nType: Lesson\ntitle: 'Ports'   # short\nowner:  [ann,  bo]\n---\nUse port 8000.\n\n\nAsk.\n",
    ),
    "plain": (
        "knowledge/lessons/own.md",
        "# Ports\nUse port 8000.\n\n---\n* Tags: [net]\n<!-- Ours. -->\n- owner:  ann\n",
    ),
    "skill": (
        "skills/own/SKILL.md",
        "---\nname: own\ndescription: >\n  Serve it.\ntags: [a,  b] # Ours.\n---\n1. Use port 8000.\n",
    ),
    "crlf": ("knowledge/lessons/own.md", "---\r\ntype: Lesson\r\n---\r\nUse port 8000.\r\n"),
}


def by_hand(the_soul, path=None, text=""):
    if path:
        (the_soul.path / path).parent.mkdir(exist_ok=True)
        (the_soul.path / path).write_bytes(text.encode())
    git(the_soul.path, "add", "-A")
    git(the_soul.path, "commit", "-qm", "Write it by hand")
    return path


def editor(monkeypatch, code):
    """`code` changes `text`, and may do more."""
    program = f"import sys; file = sys.argv[1]; text = open(file).read(); {code}; open(file, 'w').write(text)"
    monkeypatch.setenv("EDITOR", shlex.join([sys.executable, "-S", "-c", program]))


def listed(*options):
    return [row["path"].rpartition("/")[2] for row in soul("entries", "--json", *options).json["entries"]]


@pytest.fixture(autouse=True)
def drafts(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    return lambda: [file.read_text() for file in tmp_path.glob("soul-edit-*")]


def test_entries_filters_sorts_and_says_what_it_leaves_out(the_soul, project, tmp_path, monkeypatch):
    write_lesson(the_soul, "a", "A " + "very " * 12 + "long claim.", project=project)
    write_lesson(the_soul, "b", "Tabs.", type="Preference", pinned=True)
    write_lesson(the_soul, "c", "Theirs.", project=make_project(tmp_path / "other"))
    write_lesson(the_soul, "d", "Old.", status="deprecated")
    write_skill(the_soul, "release", "Cut a release.")
    soul("feedback", "skills/release", "--helped")
    assert listed() == ["a.md", "b.md", "SKILL.md"]
    assert listed("--sort", "use", "-n", 1) == listed("--section", "skills") == ["SKILL.md"]
    assert listed("--pinned") == listed("--kind", "preference") == listed("--unused", "--scope", "global") == ["b.md"]
    assert listed("--all", "--scope", "project") == ["a.md", "c.md"]
    assert "It has: decisions" in soul("entries", "--section", "nope", code=1).err
    monkeypatch.setenv("COLUMNS", "80")
    shown = soul("entries")
    assert max(map(len, shown.out.splitlines())) <= 80 and "(preference, global, 0 uses, pinned)" in shown.out
    assert "1 of other projects" in shown.err and "1 retired" in shown.err


@pytest.mark.parametrize(
    "form", [name if name in ("plain", "skill") else pytest.param(name, marks=pytest.mark.slow) for name in OWN]
)
def test_a_persons_own_layout_survives(the_soul, project, form):
    path, text = OWN[form]
    file = the_soul.path / by_hand(the_soul, path, text)
    assert shaping.pin(the_soul, "own").entry.pinned and shaping.pin(the_soul, "own").commit is None
    assert "pinned" not in file.read_text().partition("metadata:")[0] or form != "skill"
    shaping.unpin(the_soul, "own")
    assert file.read_bytes() == text.encode()
    assert shaping.edit(the_soul, "own", text).commit is None
    shaping.edit(the_soul, "own", text.replace("8000", "9000"))
    assert file.read_bytes() == text.replace("8000", "9000").encode()
    shaping.scope(the_soul, "own", Scope.PROJECT, Project.at(project))
    assert set(text.replace("8000", "9000").splitlines()) <= set(file.read_text().splitlines())
    assert len(subjects(the_soul)) == 6


@pytest.mark.parametrize(
    "command",
    [
        ("edit", "--text", "The staging API listens on port 9000."),
        pytest.param(("pin",), marks=pytest.mark.slow),
        pytest.param(("scope", "global"), marks=pytest.mark.slow),
    ],
)
def test_one_commit_as_the_person_which_why_tells_and_revert_undoes(the_soul, project, command):
    path = promote(PORT)["path"]
    before, commits = the_soul.read(path), len(subjects(the_soul))
    done = soul(command[0], path, *command[1:], "--json").json
    assert not soul(command[0], path, *command[1:], "--json").json["changed"]
    assert len(subjects(the_soul)) == commits + 1
    assert "8000" not in the_soul.read(path) or command[0] != "edit"
    told = soul("why", path, "--json").json["changes"][-1]
    assert (told["commit"], told["outcome"], told["judge"][:6]) == (done["commit"], command[0], "human:")
    soul("revert", done["commit"])
    assert the_soul.read(path) == before and not list(the_soul.path.glob("review/rejected/*.md"))


def test_refusals_keep_the_typed_text(the_soul, project, monkeypatch, drafts):
    path = write_lesson(the_soul, "port", PORT)
    assert "not committed" in soul("pin", path, code=1).err
    by_hand(the_soul)
    assert "changed since" in soul("scope", path, "global", "--if-version", "0", code=1).err
    assert "no entry" in soul("unpin", "memory.md", code=1).err
    assert "--text" in soul("edit", path, code=2).err
    assert "empty" in soul("edit", path, "--text", " ", code=2).err
    assert drafts() == []
    assert f"soul edit {path} < " in soul("edit", path, stdin="---\ntitle: [\n---\nMine.", code=2).err
    editor(monkeypatch, f"text += 'Typed.'; open({str(the_soul.path / path)!r}, 'a').write('By hand.')")
    assert "not committed" in soul("edit", path, code=1).err
    assert sorted(draft[-5:] for draft in drafts()) == ["Mine.", "yped."]
    assert len(subjects(the_soul)) == 2


def test_an_edit_is_screened_for_secrets(the_soul, project, monkeypatch, drafts):
    path = by_hand(the_soul, *OWN["okf"])
    editor(monkeypatch, f"text += 'Log in with {TOKEN}.'")
    assert "secret" in soul("edit", path).err
    assert "Log in with [REDACTED]" in the_soul.read(path) and TOKEN not in every_git_object(the_soul)
    assert drafts() == []


def test_anchors_follow_the_scope(the_soul, project, tmp_path, monkeypatch):
    here, other = Project.at(project), Project.at(make_project(tmp_path / "other", files={"b.py": "b\n"}))
    path = write_lesson(the_soul, "cited", "See a.py and b.py.", project=project, anchors=["a.py"])
    by_hand(the_soul)
    wide = shaping.scope(the_soul, path, Scope.GLOBAL, None).entry
    assert (doubts(wide, here, clock.today()), doubts(wide, other, clock.today())) == (["a.py is gone"], [])
    assert [each["path"] for each in shaping.scope(the_soul, path, Scope.PROJECT, other).entry.anchors] == ["b.py"]
    assert "needs a project" in soul("scope", path, "project", cwd=Path.home(), code=1).err
    assert "own folder" in soul("scope", path, "project", cwd=the_soul.path, code=1).err
    monkeypatch.setenv("CI", "1")
    assert "SOUL_MACHINE" in soul("scope", path, "machine", code=1).err
    monkeypatch.setenv("SOUL_MACHINE", "desk")
    assert "this machine" in soul("scope", path, "machine").out
    monkeypatch.setenv("SOUL_MACHINE", "lap")
    assert (listed(), listed("--all")) == ([], ["cited.md"])


@pytest.mark.slow
def test_a_linked_entry_is_listed_and_disputed_but_never_changed(the_soul, project):
    soul("new", "dev")
    path = soul("teach", "", PORT, "-s", "dev", "--json").json["path"]
    soul("link", "dev", "-s", "default")
    assert [row["path"] for row in soul("entries", "--json", "-s", "default").json["entries"]] == [f"dev:{path}"]
    for name in (f"dev:{path}", Path(path).stem):
        assert f"soul scope {path} global -s dev" in soul("scope", name, "global", "-s", "default", code=1).err
    (rival,) = soul("teach", "", PORT.replace("8", "9"), "--json", "-s", "default").json["contradicts"]
    assert rival["command"] == f"soul edit {path} -s dev"
    assert PORT in soul("why", f"dev:{path}", "-s", "default").out


@pytest.mark.slow
def test_edit_at_a_terminal(the_soul, project, monkeypatch):
    path = promote(PORT)["path"]
    editor(monkeypatch, "text = text[:-6] + '9000.'")
    with Terminal("edit", path) as terminal:
        terminal.expect("Edited")
        assert terminal.finish() == 0
    assert "8000" not in the_soul.read(path)
