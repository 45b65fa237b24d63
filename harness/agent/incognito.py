"""A session that is not learned from. What is said stays in memory, so that a kill leaves none of it either."""

import shutil
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from harness.base.bundled import load_prompt
from harness.instance.instance import Instance
from harness.instance.transcript import Transcript
from harness.loop.agent import Tool

_KEEPING_TOOLS = ("capture", "feedback", "update_state")


def continued(instance: Instance) -> Instance:
    """The one that it goes on from, without changing it; else itself."""
    earlier = instance.record.get("continues")
    return Instance(instance.workspace, str(earlier)) if earlier else instance


class UnkeptTranscript(Transcript):
    def __init__(self, instance: Instance) -> None:
        super().__init__(continued(instance).transcript_path)

    def append(self, record: dict[str, Any]) -> None:
        pass


def without_keeping(tools: Iterable[Tool]) -> list[Tool]:
    return [tool for tool in tools if tool.spec.name not in _KEEPING_TOOLS]


def without_capturing(system: Iterable[str], instance: Instance) -> list[str]:
    names = ("skills/capture-protocol/SKILL.md", "agents/instance/incognito.md")
    protocol, instead = (load_prompt(name, instance.workspace.root) for name in names)
    return [part.replace(protocol, instead) for part in system]


def wipe(instance: Instance) -> None:
    """All that a tool may have left. The record, with its usage, and the snapshots for `soul undo` stay."""
    for folder in (instance.path / "outputs", instance.notes_dir):
        shutil.rmtree(folder, ignore_errors=True)
    instance.notes_dir.mkdir(exist_ok=True)
    for file in (instance.path / "uses.jsonl", instance.state_path, instance.task_path):
        with suppress(FileNotFoundError):
            file.unlink()
