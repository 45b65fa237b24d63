"""The tools over MCP, and which instance a call belongs to."""

import os
import threading
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from harness.agent.lookout_server import keeping_lookout
from harness.base import clock
from harness.base.errors import SoulError
from harness.base.project import Project
from harness.connect.opt_out import left_out_by
from harness.instance.capture import require_switched_on
from harness.instance.instance import Instance, InstanceKind, InstanceStatus
from harness.intake import sessions
from harness.intake.hosts import HOSTS, SERVER
from harness.intake.sessions import HostSession
from harness.operations.tools import Tools, descriptions, instructions
from harness.soul.soul import Soul

_READERS = ("recall", "read")

Call = Context[Any, Any]
_ACTIVE_SECONDS = 900


def build_server(soul: Soul, placement: "Placement", version: str) -> MCPServer[Any]:
    one_at_a_time = threading.Lock()

    def use(call: Call, action: Callable[[Tools], str]) -> str:
        """The SDK hides the message of any error but its own."""
        try:
            with one_at_a_time:
                client = call.session.client_params
                instance = placement.instance(
                    call.request_context.meta or {}, client.client_info.name if client else ""
                )
                return action(Tools(soul, instance, placement.project))
        except (SoulError, OSError) as error:
            raise ToolError(str(error)) from error

    def recall(query: str, call: Call, k: int = 5) -> str:
        return use(call, lambda tools: tools.recall(query, k))

    def read(path: str, call: Call) -> str:
        return use(call, lambda tools: tools.read(path))

    def capture(text: str, call: Call) -> str:
        return use(call, lambda tools: tools.capture(text))

    def state(call: Call, text: str = "") -> str:
        return use(call, lambda tools: tools.state(text))

    def feedback(path: str, helped: bool, call: Call, why: str = "") -> str:
        return use(call, lambda tools: tools.feedback(path, helped, why))

    @asynccontextmanager
    async def lifespan(server: MCPServer[Any]) -> AsyncIterator[None]:
        with keeping_lookout(soul.workspace, soul.name):
            yield

    told = instructions(soul, placement.project, placement.named)
    server: MCPServer[Any] = MCPServer(
        SERVER, instructions=told, version=version, log_level="WARNING", lifespan=lifespan
    )
    words = descriptions(soul)
    for tool in (recall, read, capture, state, feedback):
        name = tool.__name__
        hints = ToolAnnotations(read_only_hint=name in _READERS, destructive_hint=False, open_world_hint=False)
        server.add_tool(tool, description=words.get(name), annotations=hints, structured_output=False)
    return server


class Placement:
    """The instance that was named, else the host session's, else one of the server's own, made on first need."""

    def __init__(self, soul: Soul, project: Project, named: Instance | None) -> None:
        self._soul, self.project, self.named = soul, project, named
        self._own: Instance | None = None

    def instance(self, meta: Mapping[str, Any], client: str = "") -> Instance:
        """Asked for each call, because one server outlives a host's /clear."""
        if not self.named and (folder := left_out_by(Path(self.project.path))):
            raise SoulError(f"The user has left {folder} out of the soul's memory.", "Go on without it.")
        # These two name no session to a server.
        host = next((host for host in ("gemini", "opencode") if client.startswith(host)), "")
        found = self.named or (
            self._only_session(host) if host else self._codex_session(meta) or self._claude_session()
        )
        if found:
            require_switched_on(found)
            return found
        soul = self._soul
        if self._own is None:
            record: dict[str, Any] = {"soul_commit": soul.head(), "status": InstanceStatus.OPEN}
            self._own = Instance.create(
                soul.workspace, soul.name, self.project, "MCP session", kind=InstanceKind.MCP, **record
            )
        return self._own

    def close(self) -> None:
        if self._own:
            self._own.update(status=InstanceStatus.DONE, ended=clock.stamp())

    def _codex_session(self, meta: Mapping[str, Any]) -> Instance | None:
        names = (str(meta[key]) for key in ("threadId", "sessionId") if meta.get(key))
        found = (sessions.find_instance(self._soul, HostSession("codex", name)) for name in names)
        return next(filter(None, found), None)

    def _claude_session(self) -> Instance | None:
        if not (name := os.environ.get("CLAUDE_CODE_SESSION_ID")):
            return None
        found = sessions.find_instance(self._soul, HostSession("claude", name))
        # After /clear or --continue the variable is out of date.
        return found if found and found.status == InstanceStatus.OPEN else self._only_session("claude")

    def _only_session(self, host: str) -> Instance | None:
        """With one session of the host at work here, there is no doubt."""
        active = [
            each
            for each in sessions.open_sessions(self._soul)
            if each.id.startswith(f"{host}-")
            and each.project
            and each.project.path == self.project.path
            and sessions.idle_seconds(each) < _ACTIVE_SECONDS
        ]
        if len(active) > 1 and any(each.is_switched_off for each in active):
            raise SoulError(
                f"Memory is off for one of the {HOSTS[host]} sessions here, and this call may be from that one.",
                "Go on without it until that session has ended.",
            )
        return active[0] if len(active) == 1 else None
