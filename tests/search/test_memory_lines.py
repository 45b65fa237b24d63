"""`recall` finds the lines of memory.md, and nothing else takes them for entries."""

import pytest

from harness.agent.memory import Memory
from harness.base.project import Project
from harness.instance.instance import Instance
from harness.search.index import Index
from harness.search.quick import search_if_fresh
from tests.support.cli import soul
from tests.support.entries import write_lesson

STAGING = "The staging database is called heron."
MEMORY = f"# Notes\n\n- {STAGING}\n- {STAGING}\n<!-- an aside -->\n\n# Billing\n\nInvoices go out\non Mondays.\n"


def found(query, *options):
    return [(hit["path"], hit["title"]) for hit in soul("recall", query, "--json", *options).json["results"]]


def test_a_line_is_found_by_every_route_under_a_path_that_opens(the_soul, project):
    (the_soul.path / "memory.md").write_text(MEMORY)
    assert found("what is the staging database called?") == [("memory.md", STAGING)]
    assert found("billing") == [("memory.md", "Invoices go out on Mondays.")] and not found("aside")
    instance = Instance.create(the_soul.workspace, the_soul.name, Project.at(project))
    memory = Memory(the_soul, instance, the_soul.settings())
    assert memory.recall("staging") == f"### memory.md\n- {STAGING}"
    assert STAGING in memory.read_knowledge("memory.md") and STAGING in soul("show", "memory.md").out
    assert soul("feedback", "memory.md", "--helped", "--json").json["path"] == "memory.md"
    assert "soul forget" in soul("feedback", "memory.md", "--wrong", "It is egret.", code=2).err


def test_a_line_is_no_entry_and_is_served_once(the_soul, project):
    (the_soul.path / "memory.md").write_text(MEMORY)
    path = write_lesson(the_soul, "staging", STAGING)
    assert [hit[0] for hit in found("staging database")] == [path]
    assert soul("prompt", "When do invoices go out?").out.count("Invoices go out") == 1
    with Index(the_soul) as index:
        assert list(index.titles()) == [path] and not index.neighbours("Invoices go out on Mondays.", None)


def test_the_quick_search_sees_an_edit(the_soul, project, monkeypatch):
    monkeypatch.setattr("harness.search.database.is_recent", lambda changed, now: False)

    def quickly():
        return search_if_fresh(the_soul.workspace, the_soul.name, "staging", Project.at(project), 5)

    for line in (STAGING, "Staging is called egret."):
        (the_soul.path / "memory.md").write_text(f"- {line}\n")
        assert quickly() is None
        assert found("staging") == [(hit.path, hit.title) for hit in quickly()] == [("memory.md", line)]


def test_a_linked_souls_line_is_found(the_soul, project):
    soul("new", "dev"), soul("link", "dev", "-s", the_soul.name)
    (the_soul.workspace.soul_path("dev") / "memory.md").write_text(MEMORY)
    assert found("staging", "-s", the_soul.name) == [("dev:memory.md", STAGING)]
    assert the_soul.read("dev:memory.md") == MEMORY


@pytest.mark.slow
def test_a_line_of_a_long_memory_is_found_by_meaning(with_vectors, the_soul, project):
    others = "".join(f"- Service s{number} listens on port {number}.\n" for number in range(70))
    (the_soul.path / "memory.md").write_text(f"{others}- The user is a vegetarian.\n")
    assert found("does he eat meat?")[0] == ("memory.md", "The user is a vegetarian.")
