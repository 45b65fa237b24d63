"""A person's decision about a project's .mcp.json, made ahead of a run."""

from pathlib import Path

from harness.agent.mcp_config import ProjectServers, own_entries
from harness.base.config import Settings
from harness.base.errors import NotFoundError
from harness.operations.workspace import Selection


def project_servers(selected: Selection) -> ProjectServers:
    found = ProjectServers(Path(selected.project.path), own_entries(Settings(selected.workspace)))
    if not found.entries:
        problem = "names no server that a run would take from it" if found.path.exists() else "does not exist"
        raise NotFoundError(f"{found.path} {problem}.", "`soul doctor` lists the MCP servers that a run gets.")
    return found
