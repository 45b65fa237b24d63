"""The tutorial, with the real Claude Code at its sixth step."""

from pathlib import Path

import pytest

from harness.base.workspace import Workspace
from tests.hosts.lessons import wait_for_harvests
from tests.support.pages import CHECKOUT, assert_shows, blocks, follow

TUTORIAL = CHECKOUT / "docs/tutorial.md"


@pytest.mark.core
@pytest.mark.hosts("claude")
def test_the_model_is_told_what_the_tutorial_shows(host, monkeypatch):
    def claude(prompt):
        (request,) = host.session(prompt)
        assert_shows(f"...{blocks(TUTORIAL, 'text')[0]}", request.text)
        wait_for_harvests(Workspace(Path.home() / "soul-tutorial-home"), 1)

    follow(TUTORIAL, monkeypatch, claude)
