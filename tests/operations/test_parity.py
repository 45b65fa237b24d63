"""The same act leaves the same state, through whichever front end offers it."""

import asyncio
import json
import shutil

import pytest
from mcp import Client

import harness
from harness.base.project import Project
from harness.base.workspace import Workspace
from harness.instance.instance import Instance
from harness.instance.notes import read_notes
from harness.instance.receipts import status_of
from harness.mcp.server import Placement, build_server
from harness.store.creation import open_soul
from tests.support.chatting import query
from tests.support.cli import soul, soul_process
from tests.support.harvesting import command_judge, promote, spawn, subjects
from tests.support.reviewing import inbox_items
from tests.support.web import RunningServer

KNOWN = "The exporter drops rows over 4 MB without a warning."
HELD = "The importer needs `LANG` to be set."
NEW = "The nightly build fails unless `CACHE_DIR` is writable."


class Scene:
    """A soul with one entry and one held note, an instance, and a memory.db."""

    def __init__(self):
        entry = promote(KNOWN)
        self.path, self.commit = entry["path"], entry["commit"]
        self.note = promote(HELD, outcome="hold")["note"]
        self.instance = spawn("A task")
        soul("history")

    @property
    def soul(self):
        return open_soul(Workspace.find())

    @property
    def api(self):
        return harness.Workspace().soul()

    @property
    def own(self):
        return harness.Workspace().instance(self.instance)

    def tool(self, name, **arguments):
        (tool,) = (each for each in self.own.tools() if each.name == name)
        assert not tool.call(arguments).startswith("Error")

    def mcp(self, name, **arguments):
        placement = Placement(self.soul, Project.at("."), Instance.open(self.soul.workspace, self.instance))

        async def ask():
            async with Client(build_server(self.soul, placement, "0")) as client:
                assert not (await client.call_tool(name, arguments)).is_error

        asyncio.run(ask())

    def page(self, path, **form):
        server = RunningServer(self.soul, Project.at(".").with_root())
        try:
            server.post(path, **form)
        finally:
            server.stop()

    def state(self):
        # Read first, so that nothing below can have brought it up to date.
        learnings = sorted(query("SELECT path, learning FROM learnings"))
        assert learnings == sorted((entry.path, entry.claim) for entry in self.soul.entries() if entry.active)
        instances = Instance.all(self.soul.workspace)
        return {
            "learnings": learnings,
            "commits": subjects(self.soul),
            "inbox": sorted((item["type"], item["title"]) for item in inbox_items()),
            "notes": sorted((each.id, note.text, status_of(note)) for each in instances for note in read_notes(each)),
            # A command lists what a tool gives whole.
            "uses": sorted(
                (each.id, use["path"], use["how"].replace("listed", "given"))
                for each in instances
                for use in each.uses()
            ),
        }


ACTS = {
    "teach": {
        "command": lambda scene: soul("teach", "It failed.", NEW),
        "chat": lambda scene: soul("chat", stdin=f"/teach\nIt failed.\n{NEW}"),
        "api": lambda scene: scene.api.teach("It failed.", NEW),
    },
    "accept": {
        "command": lambda scene: soul("accept", scene.note),
        "api": lambda scene: scene.api.accept(scene.note),
        "page": lambda scene: scene.page("/accept", id=scene.note),
    },
    "reject": {
        "command": lambda scene: soul("reject", scene.commit, "--reason", "Fixed."),
        "api": lambda scene: scene.api.reject(scene.commit, "Fixed."),
        "page": lambda scene: scene.page("/reject", id=scene.commit, reason="Fixed."),
    },
    "revert": {
        "command": lambda scene: soul("revert", scene.commit),
        "api": lambda scene: scene.api.revert(scene.commit),
        "page": lambda scene: scene.page("/revert", commit=scene.commit),
    },
    "capture": {
        "command": lambda scene: soul("capture", "-i", scene.instance, NEW),
        "api": lambda scene: scene.own.capture(NEW),
        "tool": lambda scene: scene.tool("capture", text=NEW),
        "mcp": lambda scene: scene.mcp("capture", text=NEW),
    },
    "recall": {
        "command": lambda scene: soul("recall", "-i", scene.instance, "exporter rows"),
        "quick": lambda scene: soul_process("recall", "-i", scene.instance, "exporter rows", "--lexical"),
        "api": lambda scene: scene.own.recall("exporter rows"),
        "tool": lambda scene: scene.tool("recall", query="exporter rows"),
        "mcp": lambda scene: scene.mcp("recall", query="exporter rows"),
    },
    "feedback of an instance": {
        "command": lambda scene: soul("feedback", "-i", scene.instance, scene.path, "--wrong", "It warns."),
        "tool": lambda scene: scene.tool("feedback", path=scene.path, helped=False, why="It warns."),
        "mcp": lambda scene: scene.mcp("feedback", path=scene.path, helped=False, why="It warns."),
    },
    "feedback of a person": {
        "command": lambda scene: soul("feedback", scene.path, "--wrong", "It warns."),
        "api": lambda scene: scene.api.feedback(scene.path, False, "It warns."),
    },
}


def assert_same_state(scene, ways, workspace, tmp_path, monkeypatch):
    before, after = scene.state(), {}
    for name, act in ways.items():
        monkeypatch.setenv("SOUL_HOME", str(shutil.copytree(workspace.root, tmp_path / name)))
        act(scene)
        after[name] = scene.state()
    assert after["command"] != before
    assert after == dict.fromkeys(ways, after["command"])


@pytest.mark.parametrize("act", ACTS)
def test_an_act_leaves_the_same_state_through_every_front_end(act, workspace, project, tmp_path, monkeypatch):
    assert_same_state(Scene(), ACTS[act], workspace, tmp_path, monkeypatch)


def test_a_harvest_leaves_the_same_state_whoever_starts_it(workspace, project, tmp_path, monkeypatch):
    scene = Scene()
    soul("capture", NEW)
    monkeypatch.setenv("SOUL_JUDGE", command_judge(tmp_path))
    ended = json.dumps({"session_id": "one", "cwd": str(project)})

    def judge(request):
        fields = {"outcome": "promote", "kind": "lesson", "reason": "It is useful."}
        return {"verdicts": [{"note": note["id"], "body": note["text"], **fields} for note in request["notes"]]}

    ways = {
        "command": lambda scene: soul("harvest"),
        "all": lambda scene: soul("harvest", "--all"),
        "api": lambda scene: harness.harvest(scene.api),
        "function": lambda scene: harness.harvest(scene.api, judge=judge),
        "hook": lambda scene: soul_process("hook", "claude", "finish", stdin=ended),
    }
    assert_same_state(scene, ways, workspace, tmp_path, monkeypatch)
