"""The README's first screen and the tutorial show what really comes. tests/hosts adds the real Claude Code."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.support.pages import CHECKOUT, assert_shows, blocks, follow

TUTORIAL = CHECKOUT / "docs/tutorial.md"


@pytest.fixture(autouse=True, params=["words", pytest.param("vectors", marks=pytest.mark.slow)])
def either_installation(request):
    if request.param == "vectors":
        request.getfixturevalue("with_vectors")


def test_the_readme_shows_a_soul_learning(monkeypatch):
    follow(CHECKOUT / "README.md", monkeypatch)


def test_the_tutorial_leads_to_a_lesson_in_the_agents_context(monkeypatch):
    told = []

    def claude(prompt):
        """Runs the lines that `soul connect` wrote, as Claude Code does."""
        hooks = json.loads(Path(".claude/settings.json").read_text())["hooks"]
        for event, fields in ("SessionStart", {"source": "startup"}), ("UserPromptSubmit", {"prompt": prompt}):
            given = json.dumps({"session_id": "one", "cwd": os.getcwd(), "hook_event_name": event, **fields})
            answer = subprocess.check_output(hooks[event][0]["hooks"][0]["command"], shell=True, input=given, text=True)
            if answer.strip():
                told.append(json.loads(answer)["hookSpecificOutput"]["additionalContext"])

    follow(TUTORIAL, monkeypatch, claude)

    assert_shows(f"...{blocks(TUTORIAL, 'text')[0]}", "\n".join(told))
