"""One MCP server, reached from synchronous code. Only this file imports the SDK's client, which takes a second."""

import json
import logging
import os
import shlex
import shutil
import tempfile
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, TypeVar

import anyio
import httpx2
from anyio.from_thread import BlockingPortal
from mcp import Client, StdioServerParameters, types
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

from harness.agent.mcp_config import Server
from harness.base import notices
from harness.base.files import size_in_words
from harness.base.secrets import redact
from harness.base.text import one_line
from harness.loop.agent import ToolError
from harness.providers.messages import Json

T = TypeVar("T")
Started = tuple[Client, list[types.Tool]]

# Beside the SDK's own few, such as HOME and PATH.
_INHERITED = ("LANG", "LC_ALL", "TMPDIR", "TZ")
_LAST_WORDS = 2000

# With no handler, the SDK's tracebacks would go to the terminal.
for _name in ("mcp", "client"):
    logging.getLogger(_name).addHandler(logging.NullHandler())


class Connection:
    """It starts at once, and ends with the portal. It raises ToolError where the server fails."""

    def __init__(
        self, server: Server, portal: BlockingPortal, shell: Callable[[str], list[str]], seconds_to_start: int
    ) -> None:
        """`shell` gives the program that runs a command line."""
        self.server, self._portal, self._shell, self._seconds_to_start = server, portal, shell, seconds_to_start
        self._errors = tempfile.TemporaryFile("a+")  # noqa: SIM115
        self._start()

    def tools(self) -> list[types.Tool]:
        return self._started()[1]

    def call(self, tool: str, arguments: Json, seconds: int) -> tuple[str, bool]:
        """The result's text, and whether it is an error. A server that failed earlier is started again first."""
        if self._has_failed:
            self._start()
        calling = self._portal.start_task_soon(_call, self._started()[0], tool, arguments)
        try:
            text, is_error = self._outcome(calling, time.monotonic() + seconds, f"did not answer in {seconds} s")
        finally:
            calling.cancel()
        return (f"{self._refusal}: {text}" if is_error and self._refusal else text), is_error

    def close(self) -> None:
        """After the portal has ended."""
        self._errors.close()

    def _start(self) -> None:
        self._ready: Future[Started] = Future()
        self._deadline = time.monotonic() + self._seconds_to_start
        self._has_failed = self._prints_junk = False
        self._refusal = ""
        # The SDK ends a server's children only where it had to kill the server, so the shell ends them otherwise.
        line = f"cd {shlex.quote(str(self.server.folder))} && {shlex.join(self.server.program)}"
        program = self._shell(f"{line}; kill -s KILL -- -$$ 2>/dev/null") if self.server.program else []
        self._errors.truncate(0)
        self._life = self._portal.start_task_soon(self._live, program, self._ready)

    def _started(self) -> Started:
        return self._outcome(self._ready, self._deadline, f"did not start in {self._seconds_to_start} s")

    async def _live(self, program: list[str], ready: Future[Started]) -> None:
        # The SDK's default asks for the newest protocol first, and that question ends servers built on older SDKs.
        try:
            await self._serve(program, ready, "legacy")
        except Exception as error:
            cause = _innermost(error)
            if ready.done() or not isinstance(cause, MCPError) or isinstance(cause, ConnectionClosedError):
                raise
            await self._serve(program, ready, "auto")

    async def _serve(self, program: list[str], ready: Future[Started], mode: str) -> None:
        async with self._client(program, mode) as client:
            page = await client.list_tools() if client.server_capabilities.tools else None
            tools = list(page.tools) if page else []
            while page and page.next_cursor:
                page = await client.list_tools(cursor=page.next_cursor)
                tools += page.tools
            ready.set_result((client, tools))
            await anyio.sleep_forever()

    @asynccontextmanager
    async def _client(self, program: list[str], mode: str) -> AsyncIterator[Client]:
        server = self.server
        async with AsyncExitStack() as stack:
            if program:
                inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
                command = shutil.which(program[0]) or program[0]  # The server may have a PATH of its own.
                how = StdioServerParameters(command=command, args=program[1:], env=inherited | server.environment)
                transport: Any = stdio_client(how, self._errors)
            else:
                http = httpx2.AsyncClient(headers=server.headers, timeout=None, event_hooks={"response": [self._see]})
                transport = streamable_http_client(server.url, http_client=await stack.enter_async_context(http))
            yield await stack.enter_async_context(
                Client(transport, mode=mode, message_handler=self._hear, validate_tool_results=False)
            )

    async def _hear(self, message: object) -> None:
        self._prints_junk |= isinstance(message, Exception)

    async def _see(self, response: httpx2.Response) -> None:
        """The SDK's errors leave the status out."""
        if response.request.method == "POST":
            self._refusal = f"HTTP {response.status_code} {response.reason_phrase}" if response.is_error else ""

    def _outcome(self, future: Future[T], deadline: float, late: str) -> T:
        both: list[Future[Any]] = [future, self._life]
        done, _ = wait(both, max(0.0, deadline - time.monotonic()), FIRST_COMPLETED)
        if self._prints_junk:
            notices.warn(f"The MCP server {self.server.name} sends text that is not MCP, which is ignored.")
        if future in done and not future.exception():
            return future.result()
        if done:
            error = (future if future in done else self._life).exception()
            problem = f"failed: {self._refusal or _cause(error)}"
        else:
            problem = f"{late} (the setting mcp_timeout)"
        self._has_failed = True
        self._life.cancel()
        raise ToolError(redact(f"The MCP server {self.server.name} {problem}.{self._stderr()}"))

    def _stderr(self) -> str:
        file = self._errors.fileno()
        end = os.pread(file, _LAST_WORDS, max(0, os.fstat(file).st_size - _LAST_WORDS)).decode(errors="replace")
        said = " ".join(end.strip().splitlines()[-3:])
        for name, value in self.server.environment.items():
            said = said.replace(value, f"${name}") if len(value) >= 8 else said
        return said and f" Its last words: “{one_line(redact(said), 400)}”"


async def _call(client: Client, tool: str, arguments: Json) -> tuple[str, bool]:
    try:
        result = await client.call_tool(tool, arguments)
    except (ConnectionClosedError, SessionNotFoundError):
        raise
    except MCPError as error:
        return str(error), True
    parts = list(map(_text_of, result.content))
    if result.structured_content is not None and not any(part.type == "text" for part in result.content):
        parts.append(json.dumps(result.structured_content, ensure_ascii=False))
    return "\n".join(parts).strip() or "(no output)", bool(result.is_error)


def _text_of(part: types.ContentBlock) -> str:
    if isinstance(part, types.TextContent):
        return part.text
    if isinstance(part, types.ResourceLink):
        return f"[A link to {part.name}: {part.uri}]"
    if not isinstance(part, types.EmbeddedResource):
        return f"[Not shown: {part.type}, {part.mime_type}, {size_in_words(len(part.data) * 3 // 4)}]"
    if isinstance(part.resource, types.TextResourceContents):
        return f"[{part.resource.uri}]\n{part.resource.text}"
    return f"[Not shown: {part.resource.uri}, {part.resource.mime_type or 'binary'}]"


def _innermost(error: BaseException | None) -> BaseException | None:
    return _innermost(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def _cause(error: BaseException | None) -> str:
    error = _innermost(error)
    return one_line(str(error) or type(error).__name__, 300).rstrip(".")
