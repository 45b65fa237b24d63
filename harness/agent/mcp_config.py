"""Which MCP servers are configured: the user's own, and a project's once the person trusts its .mcp.json."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from harness.agent.rules import MCP_PREFIX
from harness.base.config import Settings, user_config_path
from harness.base.errors import ConfigError, UnreadableError
from harness.base.files import MIB, read_json_or_nothing, read_text, real_path, write_json
from harness.base.spelling import meant

PROJECT_FILE = ".mcp.json"
_KEYS = ("type", "command", "args", "env", "cwd", "url", "headers", "disabled")
_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")
_LONGEST_NAME = 32


class Server(NamedTuple):
    """Either a program, with its `environment` and `folder`, or a `url` with its `headers`."""

    name: str
    program: list[str]
    environment: dict[str, str]
    folder: Path
    url: str
    headers: dict[str, str]


def prefix_of(name: str) -> str:
    """What its tools' names start with. With no `__` inside, a rule for one server never covers another."""
    plain = re.sub(r"[^A-Za-z0-9-]+", "_", name)[:_LONGEST_NAME].strip("_")
    return f"{MCP_PREFIX}{plain or hashlib.sha256(name.encode(errors='replace')).hexdigest()[:6]}__"


def own_entries(settings: Settings) -> dict[str, Any]:
    if not isinstance(given := settings.mcp_servers() or {}, dict):
        problem = f"`mcp_servers` in {user_config_path()} is not a mapping."
        raise ConfigError(problem, "Under it, write each server's name with its `command` or `url`.")
    return {str(name): entry for name, entry in given.items()}


def is_disabled(entry: object) -> bool:
    return isinstance(entry, dict) and str(entry.get("disabled")).lower() == "true"


def read_server(name: str, entry: object, project: Path) -> Server:
    """An error never holds a variable's value."""
    try:
        return _read(name, entry, project)
    except ConfigError as error:
        raise ConfigError(f"The MCP server {name} {error.message}") from None


def _read(name: str, entry: object, project: Path) -> Server:
    if not isinstance(entry, dict) or bool(entry.get("command")) == bool(entry.get("url")):
        raise ConfigError("needs either `command` or `url`.")
    for key in entry:
        if key not in _KEYS and (near := meant(str(key), _KEYS)):
            raise ConfigError(f"has `{key}`. Write `{near}`.")
    kinds = ("stdio",) if entry.get("command") else ("http", "streamable-http", "streamable_http", "streamableHttp")
    if entry.get("type") not in (None, *kinds):
        raise ConfigError(f"has the type {entry['type']!r}. Give `stdio` with a command, or `http` with a url.")
    if not isinstance(arguments := entry.get("args") or [], list):
        raise ConfigError("needs a list as `args`.")
    folder = project / os.path.expanduser(_expanded(entry.get("cwd") or "", "cwd"))
    if entry.get("url"):
        if not re.match(r"https?://[^\s/]", url := _expanded(entry["url"], "url")):
            raise ConfigError("needs a `url` that starts with http:// or https://.")
        headers = {key: value.strip() for key, value in _pairs(entry, "headers").items()}
        if not all(text.isascii() and text.isprintable() for pair in headers.items() for text in pair):
            raise ConfigError("has a line break or a character outside ASCII in `headers`.")
        return Server(name, [], {}, folder, url, headers)
    command, environment = os.path.expanduser(_expanded(entry["command"], "command")), _pairs(entry, "env")
    if not folder.is_dir():
        raise ConfigError(f"has the `cwd` {entry['cwd']}, which is not a folder.")
    if not shutil.which(folder / command if "/" in command else command, path=environment.get("PATH")):
        advice = " Put its arguments in `args`." if " " in command else ""
        raise ConfigError(f"runs {entry['command']}, which cannot be found or is not executable.{advice}")
    return Server(name, [command, *(_expanded(each, "args") for each in arguments)], environment, folder, "", {})


def _pairs(entry: dict[str, Any], key: str) -> dict[str, str]:
    if not isinstance(given := entry.get(key) or {}, dict):
        raise ConfigError(f"needs names with values as `{key}`.")
    return {str(name): _expanded(value, key) for name, value in given.items()}


def _expanded(value: object, key: str) -> str:
    def fill(match: re.Match[str]) -> str:
        if match[2] is None and match[1] not in os.environ:
            raise ConfigError(f"uses ${{{match[1]}}}, which is not set.")
        return os.environ.get(match[1]) or match[2] or ""

    if not isinstance(value, str | int | float) or "\0" in str(value):
        raise ConfigError(f"needs text in `{key}`. Put the value in quotes.")
    return _VARIABLE.sub(fill, value) if isinstance(value, str) else json.dumps(value)


class ProjectServers:
    """A project's .mcp.json, read once, so that what is shown is what is trusted and what runs."""

    def __init__(self, project: Path, own: Mapping[str, Any]) -> None:
        """A server of the user's `own` hides the project's of that name."""
        self.path = real_path(project) / PROJECT_FILE
        text = read_text(self.path, MIB) if self.path.is_file() else ""
        self._digest = hashlib.sha256(text.encode()).hexdigest()
        taken = {prefix_of(name) for name in own}
        self.entries = {
            name: entry
            for name, entry in self._servers_in(text).items()
            if prefix_of(name) not in taken and not _is_ours(entry) and not is_disabled(entry)
        }

    @property
    def is_trusted(self) -> bool | None:
        """None until the person has decided about this content in this place."""
        decisions = {f"trusted {self._digest}": True, f"refused {self._digest}": False}
        return decisions.get(str(read_json_or_nothing(_decisions_path()).get(str(self.path))))

    def decide(self, *, trusted: bool) -> None:
        decision = f"{'trusted' if trusted else 'refused'} {self._digest}"
        write_json(_decisions_path(), read_json_or_nothing(_decisions_path()) | {str(self.path): decision})

    @property
    def shown(self) -> str:
        """As JSON spells it, in which nothing is invisible. Variables keep their names, since they may hold secrets."""
        lines = []
        for name, entry in self.entries.items():
            fields = entry.items() if isinstance(entry, dict) else ()
            lines += [json.dumps(name), *(f"  {json.dumps(key)[1:-1]}: {json.dumps(value)}" for key, value in fields)]
        return "\n".join(lines)

    def _servers_in(self, text: str) -> dict[str, Any]:
        try:
            whole = json.loads(text.strip() or "{}")
        except (ValueError, RecursionError) as error:
            raise UnreadableError(f"{self.path} is not valid JSON: {error}.", "Mend it.") from None
        servers = whole.get("mcpServers", None if whole else {}) if isinstance(whole, dict) else None
        if not isinstance(servers, dict):
            raise UnreadableError(f"{self.path} has no `mcpServers` object.", "Put the servers in one.")
        return servers


def _decisions_path() -> Path:
    """Beside the user's settings, which a run cannot write."""
    return user_config_path().with_name("trusted-mcp.json")


def _is_ours(entry: object) -> bool:
    """What `soul connect` wrote. The agent has those tools already."""
    if not isinstance(entry, dict) or not isinstance(arguments := entry.get("args"), list):
        return False
    is_soul = os.path.basename(str(entry.get("command"))) == "soul"
    return (is_soul and "mcp" in arguments) or "-m harness mcp" in " ".join(map(str, arguments))
