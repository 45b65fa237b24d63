"""The tools that a session gets from MCP servers. A server's failure is named, and never ends the session."""

import json
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any

from harness.agent.mcp_config import ProjectServers, Server, is_disabled, own_entries, prefix_of, read_server
from harness.agent.mcp_specs import portable_schema, valid_name
from harness.agent.permissions import Permissions, Question
from harness.agent.sandbox import Boundary, Sandbox
from harness.agent.toolbox import cut_and_keep
from harness.base import notices
from harness.base.config import Settings
from harness.base.errors import SoulError
from harness.loop.agent import Listener, Notice, Tool, ToolError
from harness.providers.messages import ToolSpec
from harness.providers.model import ignore

if TYPE_CHECKING:
    from harness.agent.mcp_connection import Connection

# Unless mcp_timeout is set: a server that hangs at the start delays every run.
_SECONDS_TO_START = 30
# OpenAI refuses a request with more than 128, and the agent has its own.
_MANY_TOOLS = 110


class McpServers:
    def __init__(
        self,
        settings: Settings,
        boundary: Boundary,
        permissions: Permissions,
        sandbox: Sandbox,
        *,
        watching: Callable[[], AbstractContextManager[object]] = nullcontext,
        listener: Listener = ignore,
    ) -> None:
        """Nothing is read or started before the first call of `tools`. Each call runs inside `watching`."""
        self._settings, self._boundary, self._permissions, self._sandbox = settings, boundary, permissions, sandbox
        self._watching, self._listener = watching, listener
        self._running = ExitStack()
        self._starting: list[Connection] | None = None
        self._tools: dict[str, Tool] = {}

    def tools(self) -> list[Tool]:
        """The same at every turn, so that the provider's cache holds. After Ctrl-C it goes on waiting."""
        if self._starting is None:
            self._starting = self._start(self._servers())
        while self._starting:
            try:
                self._take_tools(self._starting[0])
            except ToolError as error:
                notices.warn(f"{error} Its tools are left out.")
            del self._starting[0]
        offered = [tool for name, tool in self._tools.items() if not self._permissions.rules.against_tool(name)]
        if len(offered) > _MANY_TOOLS:
            notices.warn(f"MCP servers give {len(offered)} tools, which some models refuse. --deny leaves some out.")
        return offered

    def close(self) -> None:
        self._running.close()

    def _servers(self) -> list[Server]:
        entries: dict[str, Any] = {}
        try:
            entries = own_entries(self._settings)
            entries |= self._projects(entries)
        except (SoulError, OSError) as error:
            notices.warn(f"{error} Until then, the MCP servers named there are left out.")
        servers: dict[str, Server] = {}
        for name in (name for name, entry in entries.items() if not is_disabled(entry) and not self._is_denied(name)):
            try:
                server = read_server(name, entries[name], self._boundary.project)
            except SoulError as error:
                notices.warn(f"{error} It is left out.")
            else:
                if (first := servers.setdefault(prefix_of(name), server)) is not server:
                    notices.warn(f"The MCP server {name} is left out: its name is too like {first.name}. Rename it.")
        return list(servers.values())

    def _projects(self, own: dict[str, Any]) -> dict[str, Any]:
        project, ask = ProjectServers(self._boundary.project, own), self._permissions.ask
        if all(map(self._is_denied, project.entries)):
            return {}
        is_trusted = project.is_trusted
        if is_trusted is None and ask:
            answer = ask(Question("trust", str(project.path), project.shown))
            is_trusted = answer.allowed
            if answer.keep:
                project.decide(trusted=is_trusted)
        elif is_trusted is None:
            notices.warn(
                f"{project.path} is not trusted as it stands, so these MCP servers are left out: "
                f"{', '.join(project.entries)}. To see and trust it, run in that folder: soul trust"
            )
        return project.entries if is_trusted else {}

    def _is_denied(self, server: str) -> bool:
        """Only a rule for all of a server's tools covers one that cannot exist."""
        return bool(self._permissions.rules.against_tool(prefix_of(server) + "?"))

    def _start(self, servers: list[Server]) -> "list[Connection]":
        if not servers:
            return []
        self._listener(Notice(f"Starting MCP servers: {', '.join(server.name for server in servers)}."))
        from anyio.from_thread import start_blocking_portal

        from harness.agent.mcp_connection import Connection

        given = self._settings.lookup("mcp_timeout")
        seconds = _SECONDS_TO_START if given.source == "default" else int(given.value)
        afterwards = self._running.enter_context(ExitStack())
        portal = self._running.enter_context(start_blocking_portal())
        # Leaving the portal waits for its tasks, each of which stops its server once it is cancelled.
        self._running.callback(portal.call, portal.stop, True)
        connections = [Connection(server, portal, self._sandbox.prepare, seconds) for server in servers]
        for connection in connections:
            afterwards.callback(connection.close)
        return connections

    def _take_tools(self, connection: "Connection") -> None:
        prefix, found = prefix_of(connection.server.name), dict[str, Tool]()
        # Of two that would share a name, the one that really has it keeps it, so that a rule means that one.
        for tool in sorted(connection.tools(), key=lambda tool: valid_name(tool.name, ()) != tool.name):
            name = valid_name(prefix + tool.name, found)
            schema, own_names = portable_schema(tool.input_schema)
            only_reads = bool(tool.annotations and tool.annotations.read_only_hint)
            run = partial(self._call, connection, name, tool.name, own_names, only_reads)
            spec = ToolSpec(name, (tool.description or "").strip() or tool.name, schema)
            found[name] = Tool(spec, run, checks_itself=True)
        self._tools |= found
        for rule in self._permissions.rules.deny:
            if rule.text.startswith(prefix) and not any(map(rule.names, found)):
                notices.warn(f"The deny rule `{rule.text}` fits none of that server's tools: {', '.join(found)}.")

    def _call(
        self,
        connection: "Connection",
        name: str,
        own_name: str,
        own_names: dict[str, str],
        only_reads: bool,
        /,
        **given: Any,
    ) -> str:
        arguments = {own_names.get(key, key): value for key, value in given.items()}
        shown = json.dumps(arguments, indent=2, ensure_ascii=False)
        # Half of a surrogate pair would break the connection.
        arguments = json.loads(shown.encode(errors="replace"))
        self._permissions.require_call(name, shown, only_reads=only_reads)
        try:
            with self._watching():
                text, is_error = connection.call(own_name, arguments, self._settings.number("mcp_timeout"))
        except ToolError as error:
            notices.warn(error)
            advice = "The call may have run. Another call starts the server afresh, with none of its earlier state."
            raise ToolError(error.message, advice) from None
        text = cut_and_keep(text, self._settings.number("tool_output_chars"), self._boundary.outputs)
        if is_error:
            raise ToolError(text)
        return text
