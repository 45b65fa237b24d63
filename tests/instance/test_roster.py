"""What is remembered of many instances never outlives the files that it came from."""

import json
import shutil

import pytest

from harness.base.project import Project
from harness.harvester.report import Result, receipt_for
from harness.instance import notes, roster
from harness.instance.capture import capture
from harness.instance.failure_log import Failure, FailureLog, write_failures
from harness.instance.instance import Instance, Use
from harness.instance.notes import read_notes
from harness.instance.receipts import write_receipt
from harness.instance.transcript import Transcript
from tests.support.cli import soul, soul_process
from tests.support.entries import write_lesson


def judge(instance, outcome):
    for note in read_notes(instance):
        write_receipt(instance, note.path.name, receipt_for(note, "embedded", [Result(note.id, outcome, "So.")]))


@pytest.fixture
def old(the_soul, project, monkeypatch):
    """Three judged instances, of which everything is remembered."""
    monkeypatch.setattr(roster, "_WORTH_SAVING", 1)
    monkeypatch.setattr(roster, "_SETTLED_NS", 0)
    path = write_lesson(the_soul, "proxy", "The tests hang when PROXY is set.")
    made = [
        Instance.create(the_soul.workspace, the_soul.name, Project.at(project), "Log in as plum-tree") for _ in "abc"
    ]
    for instance, outcome in zip(made, ("drop", "drop", "hold"), strict=True):
        capture(instance, "The build was slow today.", durable=False)
        instance.record_use(path, Use.GIVEN)
        judge(instance, outcome)
    answers()
    return made


def answers():
    commands = (["status"], ["notes", "--status", "pending"], ["notes", "--status", "held"], ["ls"])
    return [soul(*command, "--json").json for command in commands]


def note_of(instance):
    return next(instance.notes_dir.iterdir())


def add(file, text):
    with open(file, "a") as stream:
        stream.write(text)


CHANGES = {
    "a note is dropped in": lambda old: (old[0].notes_dir / "mine.md").write_text("Deploys need the VPN."),
    "a note is edited in place": lambda old: add(note_of(old[0]), "It needs the cache."),
    "a held note is edited in place": lambda old: add(note_of(old[2]), "It needs the cache."),
    "a note is deleted": lambda old: note_of(old[2]).unlink(),
    "the receipts are deleted": lambda old: shutil.rmtree(old[0].path / "verdicts"),
    "a done note is held": lambda old: judge(old[0], "hold"),
    "an entry is used": lambda old: old[0].record_use("knowledge/lessons/proxy.md", Use.HELPED),
    "a transcript begins": lambda old: Transcript(old[0].transcript_path).append({"role": "user", "text": "Go."}),
    "the state names a secret": lambda old: add(old[0].state_path, "password=plum-tree\n"),
    "an instance is deleted": lambda old: shutil.rmtree(old[1].path),
    "a record is edited in place": lambda old: (old[0].path / "instance.json").write_text(
        json.dumps(old[0].record | {"soul": "other"})
    ),
}
QUICK = ("a note is dropped in", "a note is edited in place")


@pytest.mark.parametrize(
    "name", [name if name in QUICK else pytest.param(name, marks=pytest.mark.slow) for name in CHANGES]
)
def test_a_change_to_an_old_instance_shows_as_it_would_with_no_cache(old, workspace, name):
    before = answers()
    CHANGES[name](old)
    after = answers()
    roster.forget(workspace)
    assert before != after == answers()


@pytest.mark.slow
def test_the_quick_list_of_pending_notes_is_the_full_commands(old):
    commands = [("notes", "--status", "pending"), ("notes", "--json", "--status=pending")]
    imported = soul_process(*commands[0], env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert imported.out == soul(*commands[0]).out and not {"click", "yaml"} & set(imported.err.split())
    assert soul_process(*commands[1]).out == soul(*commands[1]).out
    capture(old[0], "Log in with password=plum-tree here.")
    assert soul_process(*commands[0]).out == soul(*commands[0]).out != imported.out


def test_a_new_lesson_covers_a_failure_whose_search_was_remembered(old, the_soul, monkeypatch):
    monkeypatch.setattr("harness.instance.repeats._WORTH_SAVING", 1)
    monkeypatch.setattr("harness.instance.repeats.overall_stamp", lambda path: str(len(list(path.rglob("*.md")))))
    error = "error: connect ECONNREFUSED on the staging socket"
    for each in old:
        write_failures(each, FailureLog(0, [Failure("", each.id, "make", "make test", error, error)]), 0)
    first = soul("repeats", "--json").json
    with monkeypatch.context() as patch:
        patch.setattr("harness.instance.repeats.covering", None)
        assert soul("repeats", "--json").json == first and first["came_back"] == 2
    path = write_lesson(the_soul, "socket", "ECONNREFUSED on the staging socket means that the tunnel is down.")
    assert soul("repeats", "--json").json["failures"][0]["lesson"] == path


def test_no_judged_note_is_opened_or_listed_and_a_damaged_cache_counts_as_none(old, workspace, monkeypatch):
    before = answers()
    for damage in ("{", "[1]", json.dumps({each.id: [1, 2] for each in old})):
        for file in (workspace.cache_dir / "instances").iterdir():
            file.write_text(damage)
        assert answers() == before
    monkeypatch.setattr(notes, "read_text", None)
    monkeypatch.setattr("harness.instance.receipts.note_files", None)
    assert soul("status", "--json").json == before[0]
    assert soul("notes", "--status", "pending").out == "No pending notes.\n"
