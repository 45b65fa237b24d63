"""mcp."""

import os
import sys

from harness import __version__
from harness.cli.context import Context, command
from harness.cli.output import progress
from harness.instance.instance import Instance


@command("mcp")
def mcp(context: Context) -> None:
    """Serve the soul over stdio to any MCP client: recall, read, capture, state and feedback.

    No tool writes the soul. Notes go to -i or $SOUL_INSTANCE, else to the instance of the host's session, else to
    a new instance, and wait there for a harvest.
    """
    if named := Instance.current(context.workspace, context.instance_name):
        # A project's settings name its usual soul, which the instance that the host was started in outranks.
        context = context.within(named)
    elif not context.project_folder and os.path.isdir(os.environ.get("CLAUDE_PROJECT_DIR", "")):
        context.project_folder = os.environ["CLAUDE_PROJECT_DIR"]
    soul, project = context.soul, context.project

    from harness.mcp.placement import Placement
    from harness.mcp.server import build_server

    if sys.stdin.isatty():
        progress(f"Serving {soul.name} on stdio, for an MCP client. `soul connect` sets one up; Ctrl-D stops.")
    placement = Placement(soul, project, named)
    try:
        build_server(soul, placement, __version__).run()
    finally:
        placement.close()
