"""A real MCP server: on stdio when run as a script, or over HTTP on loopback."""

import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import uvicorn
from mcp.server import MCPServer
from mcp.server.mcpserver import Image
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import BaseModel


class Ticket(BaseModel):
    title: str
    parts: list["Ticket"] = []


def build():
    app = MCPServer("tracker", log_level="ERROR")

    @app.tool(annotations=ToolAnnotations(read_only_hint=True))
    def look(text: str = "seen", times: int = 1) -> str:
        return text * times

    @app.tool(name="ticket.file")
    def file(ticket: Ticket) -> str:
        """Files a ticket."""
        if not ticket.title:
            raise ToolError("A ticket needs a title.")
        return f"Filed {ticket.title}."

    @app.tool()
    def picture():
        return ["A chart:", Image(data=b"x" * 3000, format="png")]

    @app.tool()
    def environment() -> str:
        return str(dict(os.environ))

    @app.tool()
    def write(path: str) -> str:
        Path(path).write_text("written")
        return "Written."

    @app.tool()
    def hang() -> str:
        Path("hanging").touch()
        time.sleep(600)
        return "Late."

    @app.tool()
    def die() -> str:
        print("out of luck", file=sys.stderr, flush=True)
        os._exit(3)

    return app


@contextmanager
def over_http(token):
    inner = build().streamable_http_app()

    async def guarded(scope, receive, send):
        if scope["type"] != "http" or (b"authorization", f"Bearer {token}".encode()) in scope["headers"]:
            return await inner(scope, receive, send)
        await send({"type": "http.response.start", "status": 401})
        return await send({"type": "http.response.body"})

    server = uvicorn.Server(uvicorn.Config(guarded, log_config=None, timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listening:
        thread = threading.Thread(target=server.run, args=([listening],), daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{listening.getsockname()[1]}/mcp"
        finally:
            server.should_exit = True
            thread.join()


if __name__ == "__main__":
    print("A banner, which is not MCP", flush=True)
    print("\x1b[2Jnoise", file=sys.stderr)
    # The arguments mark this child, so that a test can see whether it was left behind.
    subprocess.Popen([sys.executable, "-Sc", "import time; time.sleep(600)", *sys.argv[1:]])
    build().run()
