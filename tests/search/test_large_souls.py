"""What only a large soul meets, with the limits brought down to a few files: the seal, and a first index."""

import os
import time

import pytest

from harness.base.locks import is_locked, locked
from harness.base.project import Project
from harness.connect.brief import session_brief
from harness.search import indexing, seal
from harness.search.database import UNSETTLED, database_path, overall_stamp
from harness.search.embedding import load_embedder
from harness.search.index import Index
from tests.support.cli import soul
from tests.support.entries import write_lesson
from tests.support.hosts import wait_until


@pytest.fixture
def sealed(the_soul, workspace, monkeypatch):
    monkeypatch.setattr(seal, "_FEWEST", 5)
    monkeypatch.setattr(seal, "_SETTLED", 0)
    paths = [the_soul.path / write_lesson(the_soul, f"é {number}", f"Lesson {number}.") for number in range(6)]
    for path in the_soul.path.glob("[ks]*/**/*"):
        os.utime(path, (1000, 1000))
    (the_soul.path / ".gitignore").write_text("knowledge/\n")
    time.sleep(0.03)  # A file is unsettled for one tick of the clock.
    stamp = seal.stamp_and_seal(workspace, "default")
    assert seal.sealed_stamp(workspace, "default") == stamp == overall_stamp(the_soul.path) != UNSETTLED
    return paths[3]


def disguised(file):
    """The same size and modification time, and a later second than the seal's."""
    time.sleep(1.02 - time.time() % 1)
    file.write_text(file.read_text().upper())
    os.utime(file, (1000, 1000))


@pytest.mark.parametrize(
    "edit",
    [
        disguised,
        lambda file: file.write_text("In place."),
        lambda file: file.unlink(),
        lambda file: file.with_name("new.md").write_text("New."),
        lambda file: (file.parents[2] / "soul.yaml").write_text("name: other"),
        lambda file: (file.parents[4] / ".cache/seals/default/index").unlink(),
    ],
)
def test_any_edit_by_hand_breaks_the_seal(edit, sealed, workspace):
    edit(sealed)
    assert not seal.sealed_stamp(workspace, "default")


@pytest.fixture
def cloned(the_soul, project, monkeypatch):
    monkeypatch.setattr(indexing, "_BATCH", 4)
    monkeypatch.setattr(indexing, "_PATIENCE_SECONDS", 0)
    for number in range(30):
        write_lesson(the_soul, f"lesson-{number}", f"The proxy has rule {number}.")
    write_lesson(the_soul, "pin", "Never push on Fridays.", pinned=True)
    write_lesson(the_soul, "taste", "Write short commits.", type="Preference")
    return database_path(the_soul.workspace, "default").with_suffix(".building")


def test_a_first_prompt_has_the_rules_says_what_it_lacks_and_a_harvest_waits_for_the_child(cloned, the_soul):
    first = soul("prompt", "proxy", "--json", "--lexical")
    assert first.json["unindexed"] == 28
    assert all(each in first.json["prompt"] for each in ("Fridays", "short commits", "28 entries were not looked at"))
    assert "in the background: 4 of 32" in first.err
    with Index(the_soul) as index:
        assert len(index.titles()) == 32
    wait_until(lambda: not is_locked(cloned))
    assert "unindexed" not in soul("recall", "proxy", "--json").json


@pytest.mark.filterwarnings("ignore:The search index")
def test_nobody_who_serves_an_agent_waits_for_a_builder_and_a_dead_ones_work_is_taken_up(
    cloned, the_soul, project, monkeypatch
):
    with locked(cloned, "A builder") as tally:
        indexing._count(tally, 4, 32)
        assert soul("recall", "proxy", "--json").json["unindexed"] == 28
        assert "28 entries are not indexed yet" in soul("recall", "proxy").out
        assert "28 entries were not looked at" in session_brief(the_soul, Project.at(project)).text
        monkeypatch.setattr(indexing, "_STALLED_SECONDS", 0)
        assert "has stalled" in soul("status", code=1).err
    monkeypatch.setattr(indexing, "_hand_over", lambda *_: False)
    assert len(soul("recall", "proxy", "-k", "50", "--json").json["results"]) == 30


def test_a_shortlist_by_signs_finds_what_all_the_vectors_would(with_vectors, the_soul, project, monkeypatch):
    if not load_embedder(download=False):
        pytest.skip("The embedding model is not here.")
    wanted = write_lesson(the_soul, "keys", "Credentials are stored in the macOS Keychain.")
    write_lesson(the_soul, "theirs", "Passwords on a Mac are kept in a vault.", project=project)
    for number, text in enumerate(("Tabs break YAML.", "The proxy drops uploads.", "Builds need Java 17.")):
        write_lesson(the_soul, f"other-{number}", text)

    def found():
        with Index(the_soul) as index:
            return [(hit.path, round(hit.score, 4)) for hit in index.search("Where are our passwords?", None, 1)]

    whole = found()
    monkeypatch.setattr("harness.search.vectors._MOST_WHOLE", 0)
    monkeypatch.setattr("harness.search.vectors._SHORTLIST", 1)
    assert found() == whole
    assert whole[0][0] == wanted
