"""Running tasks against a scripted model."""

import os
from pathlib import Path
from unittest import mock

from harness.base.workspace import Workspace
from harness.instance.instance import Instance
from tests.support.cli import soul
from tests.support.servers import ModelServer

NOTHING_MORE = "Nothing more."


def is_closing(seen):
    return "anything still uncaptured" in seen.last.text


def is_summarising(seen):
    return "running summary" in seen.system and not seen.tools


def working(*steps, summary="The story so far."):
    """A script that plays `steps`, and by itself answers the closing question and requests for a summary."""
    remaining = list(steps)

    def step(seen):
        if is_summarising(seen):
            return summary
        return NOTHING_MORE if is_closing(seen) else remaining.pop(0)

    return step


def scripted(script, *arguments, api="chat", code=0, context=None, **options):
    """`soul ARGUMENTS` in this process against a server with that script. Returns the result and the server."""
    with ModelServer(api, script, context=context) as server, mock.patch.dict(os.environ, server.env):
        return soul(*arguments, code=code, **options), server


def only_instance():
    (instance,) = Instance.all(Workspace.find())
    return instance


def soul_folder(name="default"):
    return Path(os.environ["SOUL_HOME"]) / "souls" / name
