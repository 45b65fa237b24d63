"""The tools that an agent cannot make for itself, since they need a package above it."""

from harness.agent.session import Session
from harness.loop.agent import Tool


def upper_tools(session: Session) -> list[Tool]:
    return []
