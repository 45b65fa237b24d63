import pytest

from harness.agent.memory import Memory
from harness.base.project import Project
from harness.connect.hooks import start_session
from harness.connect.turns import Turn
from harness.instance.instance import Instance
from harness.instance.usage import usage_report
from tests.support.cli import soul
from tests.support.entries import write_lesson, write_skill

TASK = "Why does the invoice importer skip rows of this CSV?"
CLAIM = "The invoice importer skips every row when the CSV starts with a byte order mark."


@pytest.fixture
def paths(the_soul):
    """A short lesson, a long one and a skill."""
    long = write_lesson(the_soul, "long", f"{CLAIM} " + "More follows on that. " * 600)
    return write_lesson(the_soul, "short", CLAIM), long, write_skill(the_soul, "mend", CLAIM, "1. Do it.\n" * 30)


def used(the_soul):
    return {each.path for each in usage_report(the_soul).most_used}


def test_what_was_only_listed_is_served_but_not_used(the_soul, project, paths):
    instance = Instance.create(the_soul.workspace, the_soul.name, Project.at(project), TASK)
    soul("recall", TASK, "--instance", instance.id)
    assert instance.served() == set(paths) and used(the_soul) == set()
    memory = Memory(the_soul, instance, the_soul.settings())
    memory.prompt(TASK)
    memory.recall(TASK.replace("rows", "row"))
    assert paths[1] not in used(the_soul) and paths[0] in used(the_soul)
    memory.read_knowledge(paths[1])
    assert paths[1] in used(the_soul)


def test_a_prompt_that_lists_a_skill_has_not_used_it(the_soul, project, paths):
    instance = Instance.create(the_soul.workspace, the_soul.name, Project.at(project), TASK)
    soul("prompt", TASK, "--instance", instance.id)
    assert instance.served() == set(paths) and used(the_soul) == {paths[0]}


def test_a_hosts_brief_and_hook_use_only_what_they_give_whole(the_soul, project, paths):
    payload = {"session_id": "one", "cwd": str(project), "prompt": TASK}
    start_session(the_soul.workspace, the_soul.name, "claude", payload)
    (instance,) = Instance.all(the_soul.workspace)
    assert paths[2] in Turn(instance, "claude", payload).prompt()
    assert Turn(instance, "claude", payload).prompt() == ""
    assert instance.served() == set(paths) and used(the_soul) == {paths[0]}
