"""Snapshots, `soul diff` and `soul undo`, with real commands in real folders."""

import os
import shutil
import stat
import subprocess
import time

import pytest

from harness.base import notices
from harness.base.config import Settings
from harness.base.project import Project
from harness.cli.views import changes as views
from harness.instance import snapshots_scan, snapshots_undo
from harness.instance.instance import Instance
from harness.instance.snapshots import Snapshots
from harness.instance.snapshots_store import DAY, Store
from tests.support.cli import git, make_project, soul

GIT = "git -c user.name=T -c user.email=t@example.org -c protocol.file.allow=always"
slow = pytest.mark.slow


def sh(folder, line):
    clean = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    subprocess.run(["bash", "-ec", line], cwd=folder, check=True, env=clean, capture_output=True)


def contents(folder, with_git=False):
    found = {}
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if with_git or name != ".git"]
        for path in (os.path.join(parent, name) for name in folders + files):
            mode = os.lstat(path).st_mode
            with open(path if stat.S_ISREG(mode) else os.devnull, "rb") as file:
                found[os.path.relpath(path, folder)] = (mode, os.readlink(path) if stat.S_ISLNK(mode) else file.read())
    return found


class Run:
    def __init__(self, workspace, folder, instance=None):
        self.folder, self.settings = folder, Settings(workspace)
        self.instance = instance or Instance.create(workspace, "default", Project.at(folder), "Work", kind="run")
        self.store, self.snapshots = Store(self.instance), Snapshots(self.instance, folder, self.settings)
        self.snapshots.begin_turn()

    def command(self, line):
        with self.snapshots.watching():
            sh(self.folder, line)
        return self

    def write(self, path, text):
        with self.snapshots.watching(self.folder / path):
            (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / path).write_text(text)
        return self

    def changed(self):
        return {change.name: change.kind for change in self.snapshots.end_turn()}

    def diff(self, *options, code=0):
        return soul("diff", self.instance.id, *options, code=code)

    def undo(self, *options, code=0):
        return soul("undo", self.instance.id, "--yes", *options, code=code)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """It has no git."""
    (tmp_path / "plain").mkdir()
    sh(tmp_path / "plain", "echo one > a; echo two > b; mkdir src; echo code > src/c")
    monkeypatch.chdir(tmp_path / "plain")
    return tmp_path / "plain"


@pytest.fixture
def run(workspace, folder):
    return Run(workspace, folder)


@pytest.fixture
def warnings():
    said = []
    notices.listen(said.append)
    yield said
    notices.listen(None)


def test_edits_and_commands_are_listed_shown_undone_and_redone_with_no_git(run, folder):
    before = contents(folder)
    run.write("a", "ONE\n").write("new/deep/d", "d\n").command("rm b; mv src/c src/e; echo x > passing")
    run.command("rm passing")
    after = contents(folder)
    expected = {"a": "modified", "b": "deleted", "new/deep/d": "added", "src/c": "deleted", "src/e": "added"}
    assert run.changed() == expected
    shown = soul("diff")
    assert "-one\n+ONE\n" in shown.out and "rename to src/e" in shown.out
    assert "cannot tell who made a change while a command ran" in shown.err
    assert {each["path"]: each["change"] for each in soul("diff", "--json").json["files"]} == expected

    unasked = soul("undo", code=2).out
    assert "restore  b" in unasked and "remove   new/deep/d" in unasked and "add --yes" in unasked
    assert contents(folder) == after
    assert soul("undo", "--yes", "--json").json["done"] and contents(folder) == before
    assert "--redo" in run.undo().out and contents(folder) == before
    assert run.diff("--json").json["files"] == []
    run.undo("--redo")
    assert contents(folder) == after
    assert "no undo to take back" in run.undo("--redo").out


def test_every_kind_of_file_comes_back_exactly(run, folder):
    sh(
        folder,
        r"""printf '\0\1\377' > binary; printf 'a\r\nb\nc' > mixed; echo key > private; chmod 600 private; ln -s a link
        ln -s nowhere dangling; mkdir -m 750 empty; mkdir lib; echo l > lib/l; mkfifo pipe; : > nothing
        for name in $'new\nline' $'\e[2Jx' $'\xff\xfe' '-rf' ':(top)*' '"q" \' 'GIT~1' 'é'
        do echo 1 > "./$name"; done""",
    )
    before = contents(folder)
    run.command(
        """chmod +x b; rm a; mkdir a; echo in > a/in; rm -r src; echo file > src; mv lib real; ln -s real lib
        rm binary private dangling nothing; rmdir empty; ln -sf b link; echo > mixed; mkdir made
        for name in *line *Jx $'\\xff\\xfe' -rf :* '"'* GIT* é; do echo 2 > "./$name"; done"""
    )
    after = contents(folder)
    shown = run.diff().out + run.undo().out
    assert "\x1b" not in shown and "new\\nline" in shown and "Binary files" in shown and "made/" in shown
    assert "modified b (-rw-" in shown
    assert contents(folder) == before
    run.undo("--redo")
    assert contents(folder) == after


def test_the_projects_git_is_neither_changed_nor_obeyed(workspace, project, tmp_path, monkeypatch):
    sh(
        project,
        rf"""printf '* text=auto\n*.bin filter=big diff=big\n' > .gitattributes
        printf 'a\r\nb\r\n' > dos; echo 1 > x.bin
        echo '*.lock' > .gitignore; echo 1 > kept.lock; git add -A; git add -f kept.lock; {GIT} commit -qm more
        echo staged > README.md; git add README.md; echo unstaged > README.md; echo mine > untracked
        printf '#!/bin/sh\ntouch {tmp_path}/ran\n' > .git/spy; chmod +x .git/spy; git config core.autocrlf true
        for key in filter.big.clean filter.big.smudge diff.big.textconv diff.external core.fsmonitor; do
            git config $key $PWD/.git/spy; git config --global $key $PWD/.git/spy; done""",
    )
    before = contents(project, with_git=True)
    inherited = {"GIT_DIR": "/nowhere", "GIT_INDEX_FILE": f"{project}/.git/index", "GIT_WORK_TREE": str(tmp_path)}
    inherited |= {"GIT_OBJECT_DIRECTORY": f"{project}/.git/objects", "GIT_GLOB_PATHSPECS": "1"}
    for name, value in (inherited | {"GIT_DEFAULT_HASH": "sha256", "GIT_EXTERNAL_DIFF": f"{project}/.git/spy"}).items():
        monkeypatch.setenv(name, value)
    run = Run(workspace, project).command("rm dos untracked; for f in x.bin kept.lock README.md; do echo 2 > $f; done")
    assert "-unstaged" in run.diff().out and "kept.lock" in run.changed()
    run.undo()
    assert contents(project, with_git=True) == before and not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("setup", "place"),
    [
        pytest.param("mkdir sub", "sub", id="subfolder"),
        pytest.param(
            "mkdir sub; echo sub > .gitignore; echo '*.log' > sub/.gitignore", "sub", id="ignored", marks=slow
        ),
        pytest.param("git worktree add ../linked", "../linked", id="worktree", marks=slow),
        pytest.param("echo junk > .git/index; echo '*.log' > .gitignore", ".", id="broken", marks=slow),
    ],
)
def test_other_layouts_and_their_ignore_rules(workspace, project, setup, place):
    sh(project, f"mkdir -p .git/info; echo '*.log' > .git/info/exclude; {setup}; echo 1 > {place}/f")
    run = Run(workspace, (project / place).resolve()).command("echo 2 > f; echo > out.log; echo > ../outside")
    assert run.changed() == {"f": "modified"}
    run.undo()
    assert (run.folder / "f").read_text() == "1\n" and (run.folder / "out.log").exists()


@slow
def test_submodules_and_nested_repositories_are_covered_by_their_own_rules(workspace, project, tmp_path):
    make_project(tmp_path / "library", files={".gitignore": "*.o\n"})
    sh(project, f"{GIT} submodule add ../library module; git clone ../library nested")
    run = Run(workspace, project).command("for d in module nested; do rm $d/README.md; touch $d/x.o; done")
    assert run.changed() == {"module/README.md": "deleted", "nested/README.md": "deleted"}
    run.undo()
    assert git(project / "module", "status", "-s") == git(project / "nested", "status", "-s") == ""


def test_a_commit_stays_and_undo_says_so(workspace, project):
    run = Run(workspace, project).command(f"git checkout -qb work; echo new > README.md; {GIT} commit -qam work")
    history = contents(project / ".git")
    said = run.undo().out
    assert "(main) to" in said and "(work)" in said and "commits, branches and the index stay" in said
    assert contents(project / ".git") == history and (project / "README.md").read_text() == "# project\n"


def test_undo_outlives_the_projects_git(workspace, project):
    before = contents(project)
    Run(workspace, project).command("rm -rf .git README.md").undo()
    assert contents(project) == before


def test_ignored_files_are_left_alone_whatever_the_run_does_to_gitignore(run, folder):
    sh(
        folder,
        r"printf '.env\nbuild/\n*.log\n' > .gitignore; echo 1 > .env; mkdir build logs; touch build/x logs/a.log",
    )
    run.command("echo b > .gitignore; echo 2 >> .env; echo > logs/new.txt")
    assert run.changed() == {".gitignore": "modified", "logs/new.txt": "added"}
    run.undo()
    assert (folder / ".env").read_text() == "1\n2\n" and (folder / "build/x").exists() and (folder / "b").exists()


@pytest.mark.parametrize("by_tool", [True, pytest.param(False, marks=slow)])
def test_a_file_that_the_run_had_ignored_can_still_be_put_back(run, folder, by_tool):
    before = contents(folder)
    run.write(".gitignore", "src\n") if by_tool else run.command("echo src > .gitignore")
    run.command("touch passing").command("rm -r src passing").undo()
    assert contents(folder) == before


@pytest.mark.parametrize("version", [(2, 30), (2, 32)])
def test_what_is_ignored_deep_in_untracked_folders_is_not_seen(run, monkeypatch, version):
    version = min(version, snapshots_scan._git_version())
    monkeypatch.setattr(snapshots_scan, "_git_version", lambda: version)
    run.write(".gitignore", "cache/\n*.o\n").command("mkdir -p src/cache/x src/:y; touch src/{cache/x/f,:y/f.o,f.o}")
    assert run.changed() == {".gitignore": "added"}


@slow
def test_folders_that_the_run_made_read_only_do_not_stop_an_undo(run, folder):
    before = contents(folder)
    run.command("mkdir made; touch made/f; chmod -R a-w src made").undo()
    assert contents(folder) == before


def test_a_project_that_starts_empty_and_an_undo_that_is_asked_twice(workspace, tmp_path):
    (tmp_path / "empty").mkdir()
    run = Run(workspace, tmp_path / "empty").command("true")
    run.command("mkdir pkg .cache; touch pkg/f pkg/f.o; echo '*' > .cache/.gitignore; echo '*.o' > .gitignore")
    assert run.changed() == {".gitignore": "added", "pkg/f": "added"}
    after = contents(run.folder)
    assert "pkg/ (it still holds f.o)" in run.undo().out and "Put back 0" in run.undo().out
    run.undo("--redo")
    assert contents(run.folder) == after


def test_an_ignored_file_that_a_tool_edited_is_covered_from_then_on(run, folder):
    sh(folder, "echo build > .gitignore; mkdir build; echo 1 > build/x; echo 1 > build/y")
    run.command("true").write("build/x", "2\n").command("echo 3 | tee build/x build/y").undo()
    assert [(folder / "build" / name).read_text() for name in "xy"] == ["1\n", "3\n"]


def test_undo_stops_at_the_only_copy_of_an_ignored_file(run, folder):
    sh(folder, "echo .env > .gitignore; echo key > .env; touch -t 202001010000 .env")
    assert "ignored file that a command moved" in run.command("mv .env settings").undo(code=1).out


@pytest.mark.parametrize("inside", [".", "soul"])
def test_a_workspace_in_the_project_is_not_part_of_it(folder, monkeypatch, workspace, inside):
    monkeypatch.setenv("SOUL_HOME", str(folder / inside))
    run = Run(type(workspace)(folder / inside), folder)
    run.command(f"echo > a; cd {inside}; mkdir -p souls; touch souls/x memory.db instances/y")
    assert run.changed() == {"a": "modified"}


def test_the_persons_own_edits_are_left_and_a_later_one_stops_the_undo(run, folder):
    run.command("echo run > a; echo run > src/c; mkdir made; touch made/f")
    sh(folder, "echo mine > b; echo mine > notes")
    run.command("true")
    sh(folder, "echo later >> a; touch made/mine")
    edited = contents(folder)
    said = run.undo(code=1).out
    assert "conflict a (it has changed since)" in said and "--keep" in said and contents(folder) == edited
    run.undo("--force")
    assert [(folder / name).read_text() for name in ("a", "b", "notes")] == ["one\n", "mine\n", "mine\n"]
    assert os.listdir(folder / "made") == ["mine"]
    run.undo("--redo")
    assert contents(folder) == edited
    run.undo("--keep")
    assert [(folder / name).read_text() for name in ("a", "src/c")] == ["run\nlater\n", "code\n"]
    sh(folder, "echo again > src/c")
    assert "move them away" in run.undo("--redo", code=1).out


def test_an_edit_of_the_persons_between_two_calls_is_in_no_diff_and_is_not_lost(run, folder):
    run.command("echo first >> a")
    sh(folder, "echo mine >> a")
    diff = run.write("a", "one\nfirst\nmine\nsecond\n").diff().out
    assert "+first" in diff and "+second" in diff and "+mine" not in diff
    assert "between the run's calls" in run.undo(code=1).out


def test_undo_never_writes_through_a_link_that_took_a_folders_place(run, folder, tmp_path):
    run.command("rm src/c")
    sh(folder, "rmdir src; mkdir ../elsewhere; ln -s ../elsewhere src")
    assert "src is no longer a folder" in run.undo("--force", code=3).out and not os.listdir(tmp_path / "elsewhere")


def test_only_a_yes_goes_ahead(run, folder):
    run.write("a", "x\n")
    for said, text in ((None, "x\n"), ("", "x\n"), ("Y", "one\n")):
        views.undo(run.instance, run.settings, ask=lambda question, said=said: said)
        assert (folder / "a").read_text() == text


def test_an_edit_made_while_the_question_waits_is_not_lost(run, folder):
    def answer(question):
        sh(folder, "echo mine > a")
        return "y"

    with pytest.raises(Exception, match="changed while you were asked"):
        views.undo(run.write("a", "x\n").instance, run.settings, ask=answer)
    assert (folder / "a").read_text() == "mine\n"


def test_a_chat_takes_back_one_turn_at_a_time_while_others_must_wait(run, folder):
    with run.instance.running():
        run.write("a", "turn 1\n").snapshots.begin_turn()
        assert run.write("a", "turn 2\n").write("b", "turn 2\n").changed().keys() == {"a", "b"}
        run.snapshots.begin_turn()
        assert run.changed() == {}
        assert "still at work" in run.undo(code=1).err and "+turn 2" in run.diff().out
        sh(folder, "echo mine > b")
        views.undo(run.instance, run.settings, in_chat=True, ask=lambda question: "keep")
        assert (folder / "a").read_text() == "turn 1\n"
        views.undo(run.instance, run.settings, in_chat=True, yes=True)
    assert (folder / "a").read_text() + (folder / "b").read_text() == "one\nmine\n"


def test_a_resumed_run_lists_its_own_turn_and_is_undone_whole(workspace, run, folder):
    before = contents(folder)
    run.command("echo 1 > a; rm b")
    assert Run(workspace, folder, run.instance).command("echo 2 > a").changed() == {"a": "modified"}
    run.undo()
    assert contents(folder) == before


def test_a_run_killed_in_a_command_can_be_undone_once_the_person_chooses(run, folder):
    before = contents(folder)
    run.command("echo 1 > a")
    if not (child := os.fork()):
        with run.snapshots.watching():
            sh(folder, "rm -r src")
            os.kill(os.getpid(), 9)
    os.waitpid(child, 0)
    assert "killed during a command" in run.undo(code=1).out
    run.undo("--force")
    assert contents(folder) == before


@pytest.mark.parametrize("then", [(), pytest.param(("--redo",), marks=slow)])
def test_an_undo_cut_short_can_be_finished_or_taken_back(run, folder, monkeypatch, then):
    before = contents(folder)
    after = contents(run.command("echo 1 > a; rm -r src; echo > src; rm b").folder)
    write = snapshots_undo._write

    def dying(folder, move, reader):
        if move.path == "b":
            raise KeyboardInterrupt
        write(folder, move, reader)

    with monkeypatch.context() as patch:
        patch.setattr(snapshots_undo, "_write", dying)
        run.undo(code=130)
    assert contents(folder) not in (before, after) and "cut short" in run.diff().err
    run.undo(*then)
    assert contents(folder) == (after if then else before)


def test_snapshots_are_private_and_expire(workspace, run, folder):
    run.command("rm a")
    assert stat.S_IMODE(run.store.path.stat().st_mode) == 0o700
    os.utime(run.store.path / "steps.jsonl", (0, time.time() - 15 * DAY))
    Run(workspace, folder)
    assert not run.store.path.exists()
    assert "expired after undo_days, which was 14" in run.undo(code=1).err


def test_with_no_days_nothing_is_kept(workspace, folder, monkeypatch):
    monkeypatch.setenv("SOUL_UNDO_DAYS", "0")
    run = Run(workspace, folder).command("rm a").write("b", "")
    assert not run.store.path.exists() and "undo_days is 0" in run.diff(code=1).err


def test_purge_removes_only_the_snapshots_that_hold_the_secret_and_names_another_souls(the_soul, workspace, folder):
    secret, clean = "hunter2-0f9d8c7b6a", Run(workspace, folder).command("rm b")
    sh(folder, f"yes {secret} | head -50 > a")
    ours, theirs = Run(workspace, folder).command("true"), Run(workspace, folder).write("a", "")
    theirs.instance.update(soul="other")
    report = soul("purge", "--yes", "--json", stdin=secret, code=3).json
    assert report["snapshots_removed"] == [ours.instance.id] and str(theirs.store.path) in report["remaining"]
    assert "soul purge" in ours.diff(code=1).err
    clean.undo()
    assert (folder / "b").read_text() == "two\n"


def test_an_unchanged_project_is_read_once_for_all_instances(workspace, folder, monkeypatch):
    sh(folder, "touch {1..20}; sleep 0.05")
    first = Run(workspace, folder).command("true")
    monkeypatch.setattr(snapshots_scan, "_content", lambda *_: pytest.fail("a file was read"))
    second = Run(workspace, folder).command("true")
    with monkeypatch.context() as patch:
        patch.setattr("harness.base.git.Git.start", lambda *_, **__: pytest.fail("git was started"))
        second.command("true")
    shutil.rmtree(first.instance.path)
    second.command("rm a").undo()
    assert (folder / "a").read_text() == "one\n"


def test_too_many_files_get_a_warning_and_edits_are_still_covered(run, folder, monkeypatch, warnings):
    monkeypatch.setattr(snapshots_scan, "MOST_PATHS", 2)
    assert run.command("rm b").write("a", "").changed() == {"a": "modified"}
    assert len(warnings) == 1 and "edits but not commands" in warnings[0]
    assert "not watched" in run.undo().out and (folder / "a").read_text() == "one\n"


def test_a_command_that_adds_too_many_files_still_has_its_damage_undone(run, folder, monkeypatch, warnings):
    monkeypatch.setattr(snapshots_scan, "MOST_PATHS", 5)
    assert run.command("rm a; touch {1..9}").changed() == {"a": "deleted"} and "not listed" in warnings[0]


def test_a_file_too_large_to_copy_is_named_and_one_that_the_run_made_is_removed(run, folder, monkeypatch, warnings):
    monkeypatch.setattr(snapshots_scan, "LARGEST_FILE", 100)
    sh(folder, "seq 99 > big")
    run.command("seq 98 > big; seq 97 > made")
    assert "no copy of 1 file, such as big" in warnings[0]
    assert "leave    big" in run.undo(code=3).out and not (folder / "made").exists()


def test_a_snapshot_that_fails_stops_no_call(run, folder, warnings):
    run.store.path.write_text("in the way")
    run.command("rm a")
    assert not (folder / "a").exists() and "undo may miss" in warnings[0]
