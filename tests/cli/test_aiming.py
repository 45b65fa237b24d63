"""A suggested command means the soul and workspace that were named."""

import re
import shlex

import pytest

from harness.cli.aiming import aim, aimed
from tests.support.cli import soul

LESSON = "Create indexes with CONCURRENTLY, and then run `soul review` to see it."


def suggested(result):
    return re.findall(r"(?:`|: )(soul [^`)\n]*)", result.out + result.err)


@pytest.fixture
def path(the_soul):
    soul("new", "writer")
    return {soul("teach", "Seen.", LESSON, "-s", name, "--json").json["path"] for name in ("default", "writer")}.pop()


def test_a_hint_run_as_printed_changes_the_named_soul_alone(path, the_soul):
    (reject,) = suggested(soul("edit", path, "--text", "", "-s", "writer", code=2))
    (undo,) = (each for each in suggested(soul(*shlex.split(reject)[1:])) if "revert" in each)
    assert the_soul.entry(path).active and soul("entries", "-s", "writer", "--json").json["entries"] == []
    soul(*shlex.split(undo)[1:])
    assert len(soul("entries", "-s", "writer", "--json").json["entries"]) == 1


def test_every_step_from_a_note_to_its_review_names_the_soul_and_home(the_soul, workspace, tmp_path, monkeypatch):
    soul("new", "writer")
    monkeypatch.setenv("SOUL_HOME", str(tmp_path / "elsewhere"))
    place = ("-s", "writer", "--home", str(workspace.root))
    text = "Never run the exporter twice a day; it drops the rows of the first run."
    note = soul("capture", text, *place, "--json").json["note"]
    for command in (["status"], ["why", note], ["harvest"], ["status"], ["review", "--list"], ["why", note]):
        hints = suggested(soul(*command, *place))
        assert hints and all(shlex.join(place) in each for each in hints), command


def test_a_command_in_an_entry_stays_as_it_is(path):
    for command in (["show", path], ["recall", "indexes"], ["prompt", "indexes"]):
        assert "run `soul review` to" in soul(*command, "-s", "writer").out


def test_prose_and_a_command_for_another_soul_stay():
    aim(lambda: {"-s": "my soul", "--home": None})
    try:
        for text in ("The soul default has no links.", "Edit `soul.yaml`.", "`soul harvest -s dev` judges it."):
            assert aimed(text) == text
        both = "(undo: soul revert -s 'my soul' a1 && soul revert -s 'my soul' b2)"
        assert aimed("(undo: soul revert a1 && soul revert b2)") == both
    finally:
        aim(dict)


def test_text_for_an_entry_that_is_not_there_is_kept_for_another_path(the_soul, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert "soul edit PATH < " in soul("edit", "knowledge/lessons/none.md", "--text", "Words.", code=1).err
