import json
import shlex
from pathlib import Path

import pytest

from harness.judges.embedded.contradiction import disputed_statement
from harness.judges.embedded.features import load_models
from harness.operations import shaping
from tests.support.cli import make_project, soul
from tests.support.entries import write_lesson
from tests.support.harvesting import capture, promote, subjects
from tests.support.reviewing import served_claims
from tests.support.terminal import Terminal

OLD, NEW = (f"The staging API listens on port {port}." for port in (8000, 9000))


def test_it_names_the_entry_and_a_command_that_replaces_it(the_soul, project):
    old = promote(OLD, scope="global", kind="decision")["path"]
    shaping.pin(the_soul, old)
    taught = soul("teach", "It's moved.", NEW, "--json").json
    (rival,) = taught["contradicts"]
    assert (rival["path"], served_claims(the_soul)) == (old, [OLD, NEW])
    replaced = soul(*shlex.split(rival["command"])[1:], "--json").json
    assert (replaced["path"], replaced["replaced"], replaced["contradicts"]) == (taught["path"], [old], [])
    entry = the_soul.entry(taught["path"])
    assert (served_claims(the_soul), entry.pinned, entry.scope, entry.kind) == ([NEW], True, "global", "decision")
    soul("revert", replaced["commit"])
    assert served_claims(the_soul) == [OLD, NEW] and not list(the_soul.path.glob("review/rejected/*.md"))


@pytest.mark.slow
def test_replacing_at_once_is_one_commit(the_soul, project, tmp_path):
    old = soul("teach", "", OLD, "--json").json["path"]
    assert "another project" in soul("teach", "", NEW, "--replace", old, cwd=make_project(tmp_path / "b"), code=1).err
    commit = soul("teach", "", NEW, "--replace", old, "--json").json["commit"]
    assert (served_claims(the_soul), len(subjects(the_soul))) == ([NEW], 3)
    assert soul("why", old, "--json").json["status"] == "superseded"
    soul("revert", commit)
    assert served_claims(the_soul) == [OLD]


def test_one_sentence_of_a_long_entry_is_to_be_edited(the_soul, project):
    path = write_lesson(the_soul, "long", "Deploys go out from main. " * 14 + OLD)
    write_lesson(the_soul, "other", "The billing worker listens on port 7000.")
    (rival,) = soul("teach", "", NEW, "--json").json["contradicts"]
    assert (rival["claim"], rival["command"]) == (OLD, f"soul edit {path}")


def test_the_same_words_with_another_number_are_asked_about():
    assert disputed_statement("Builds take 10 minutes here.", "Builds take 4 minutes here.", load_models(None))


def test_what_is_only_close_is_named_as_such(the_soul, project):
    path = write_lesson(the_soul, "cache", "The build cache is cleared every night.")
    taught = soul("teach", "", "The build cache is cleared every night by a cron job on the runner.", "--json").json
    assert (taught["contradicts"], [each["path"] for each in taught["related"]]) == ([], [path])


@pytest.mark.slow
@pytest.mark.parametrize(("keys", "claims"), [("y\n", [NEW]), ("\n", [OLD, NEW]), ("\x04", [OLD])])
def test_at_a_terminal_it_asks(the_soul, project, keys, claims):
    promote(OLD)
    with Terminal("teach", "Seen.", NEW) as terminal:
        terminal.expect("[y/N] ")
        terminal.press(keys)
        terminal.finish()
    assert served_claims(the_soul) == claims


@pytest.mark.slow
def test_misses_and_false_alarms_on_the_labelled_pairs():
    files = (Path(__file__).parents[2] / "training").glob("pairs*.jsonl")
    pairs = [json.loads(line) for file in files for line in file.read_text().splitlines()]
    models, flagged = load_models(None), {True: [], False: []}
    for pair in pairs:
        flagged[pair["relation"] == "contradicts"].append(
            bool(disputed_statement(pair["existing"], pair["note"], models))
        )
    assert sum(flagged[True]) > 0.85 * len(flagged[True]) and sum(flagged[False]) < 0.07 * len(flagged[False])


def test_notes_by_outcome_and_words(the_soul, project):
    path = soul("teach", "", OLD, "--json").json["path"]
    notes = {
        "dropped": promote("Ran the linter.", outcome="drop"),
        "promoted": promote("The Linter needs node 20."),
        "merged": promote(f"{OLD} Again.", outcome="merge", target=path),
        "rejected": promote("The port is 1 now.", outcome="supersede", target=path),
        "proposed": promote(NEW, outcome="supersede", target=path),
    }
    soul("reject", notes["rejected"]["proposal"])
    names = {each["note"]: [outcome] for outcome, each in notes.items()} | {capture("Later."): ["pending"]}

    def found(*arguments):
        return soul("notes", "--json", *arguments).json["notes"]

    assert {row["note"]: row["outcomes"] for row in found()} == names
    assert {row["status"] for row in found()} == {"done", "pending"}
    assert [row["text"] for row in found("--outcome", "dropped")] == ["Ran the linter."]
    assert [row["text"] for row in found("NODE", "lint", "--status", "done")] == ["The Linter needs node 20."]
