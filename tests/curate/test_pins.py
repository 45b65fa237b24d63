import asyncio

import pytest
from mcp import Client

from harness.base.project import Project
from harness.connect.hooks import start_session
from harness.connect.opt_out import leave_out
from harness.mcp.server import Placement, build_server
from harness.operations import shaping
from tests.support.chatting import part_of
from tests.support.cli import git, make_project, soul
from tests.support.entries import write_lesson, write_skill
from tests.support.harvesting import promote
from tests.support.runs import scripted

KINDS = ("Lesson", "Decision", "State", "Preference")
TASK = "Bake some bread"


@pytest.fixture
def pinned(the_soul, project, tmp_path):
    """Checks a text for one pin of each kind, and against another project's."""
    for kind in KINDS:
        write_lesson(the_soul, kind.lower(), f"Mind the {kind}.", type=kind, pinned=True, project=project)
    write_skill(the_soul, "release", "Mind the Skill.", metadata={"pinned": "true"})
    write_lesson(the_soul, "theirs", "Mind the Other.", pinned=True, project=make_project(tmp_path / "other"))

    def check(text):
        section = text.partition("# Pinned\n\n")[2].partition("\n\n")[0]
        assert [kind for kind in (*KINDS, "Skill") if f"Mind the {kind}." not in section] == []
        assert "Mind the Other" not in text

    return check


def test_pins_are_in_a_prompt_a_hooks_brief_and_an_export(pinned, the_soul, project):
    pinned(soul("prompt", TASK).out)
    pinned(start_session(the_soul.workspace, None, "claude", {"session_id": "s", "cwd": str(project)}))
    soul("export")
    pinned((project / "AGENTS.md").read_text())


@pytest.mark.slow
@pytest.mark.parametrize("arguments", [("run", TASK, "--no-harvest"), ("chat",)])
def test_pins_reach_the_model(pinned, arguments):
    _, server = scripted(
        lambda seen: {"observations": []} if part_of(seen) == "reflector" else "Done.", *arguments, stdin=f"{TASK}\n"
    )
    pinned(server.requests[0].system)


def test_pins_reach_an_mcp_client(pinned, the_soul, project):
    def server():
        return build_server(the_soul, Placement(the_soul, Project.at(project), None), "0")

    async def session():
        async with Client(server()) as client:
            pinned(client.instructions)
            return [(await client.call_tool("recall", {"query": TASK})).content[0].text for _ in range(2)]

    first, second = asyncio.run(session())
    assert first.count("Mind the") >= 5 and "# Pinned" not in second
    leave_out(project)
    assert "Mind the" not in server().instructions


def test_pin_and_a_prompt_name_what_does_not_fit(the_soul, project):
    paths = [write_lesson(the_soul, name, f"Rule {name} " + "goes on and " * 30 + "ends.") for name in "abc"]
    manual = write_skill(the_soul, "deploy", "Deploy it.", **{"disable-model-invocation": True})
    git(the_soul.path, "add", "-A")
    git(the_soul.path, "commit", "-qm", "Add rules")
    soul("config", "recall_budget", "250")
    assert [bool(shaping.pin(the_soul, path).warnings) for path in paths[:2]] == [False, False]
    assert paths[2] in soul("pin", paths[2]).err and paths[2] in soul("prompt", TASK).err
    assert "in no prompt" in soul("pin", manual, code=1).err


@pytest.mark.parametrize(
    ("outcome", "pins_first"),
    [
        pytest.param("merge", True, marks=pytest.mark.slow),
        pytest.param("supersede", True, marks=pytest.mark.slow),
        pytest.param("supersede", False, marks=pytest.mark.slow),
    ],
)
def test_a_harvest_keeps_the_pin(the_soul, project, outcome, pins_first):
    path = soul("teach", "", "The API listens on port 8000.", "--json").json["path"]
    if pins_first:
        shaping.pin(the_soul, path)
    new = "The API listens on port 9000 since the move."
    proposal = promote(new, outcome=outcome, target=path, body=new)["proposal"]
    shaping.pin(the_soul, path)
    soul("accept", proposal)
    assert [(entry.body, entry.pinned) for entry in the_soul.entries() if entry.active] == [(new, True)]
