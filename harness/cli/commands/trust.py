"""trust."""

import click

from harness.agent.permissions import Question
from harness.cli.context import Context, command
from harness.cli.views.question import ask_at_terminal, can_ask
from harness.operations.mcp_trust import project_servers


@command("trust")
@click.option("--revoke", is_flag=True, help="Leave its servers out, without asking.")
def trust(context: Context, revoke: bool) -> int:
    """Let runs and chats use the MCP servers in this project's .mcp.json, until that file changes.

    At a terminal it shows them and asks first. Elsewhere it trusts them, and prints what it trusted.
    """
    project, asks = project_servers(context), can_ask() and not revoke
    answer = ask_at_terminal(Question("trust", str(project.path), project.shown)) if asks else None
    if answer is None or answer.keep:
        project.decide(trusted=answer.allowed if answer else not revoke)
    is_trusted = bool(project.is_trusted)
    said = f"{project.path} is {'trusted until it changes' if is_trusted else 'not trusted'}."
    facts = {"path": str(project.path), "trusted": is_trusted, "servers": list(project.entries)}
    context.answer(facts, *([] if asks or revoke else [project.shown]), said)
    return int(not (is_trusted or revoke))
