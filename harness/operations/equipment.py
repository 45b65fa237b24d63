"""The tools that an agent cannot make for itself, since they need a package above it."""

from harness.agent.session import Session
from harness.loop.agent import Tool
from harness.operations.delegation import delegate_tools
from harness.operations.history import search_history_tool


def upper_tools(session: Session) -> list[Tool]:
    return [search_history_tool(session), *delegate_tools(session, upper_tools)]
