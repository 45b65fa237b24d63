"""Where each host keeps a user's settings and sessions."""

import os
from pathlib import Path


def claude_home() -> Path:
    return _folder("CLAUDE_CONFIG_DIR", "~/.claude")


def claude_state_file() -> Path:
    return _folder("CLAUDE_CONFIG_DIR", "~") / ".claude.json"


def codex_home() -> Path:
    return _folder("CODEX_HOME", "~/.codex")


def gemini_home() -> Path:
    return _folder("GEMINI_CLI_HOME", "~") / ".gemini"


def opencode_home() -> Path:
    return _folder("XDG_CONFIG_HOME", "~/.config") / "opencode"


def opencode_data() -> Path:
    return _folder("XDG_DATA_HOME", "~/.local/share") / "opencode"


def _folder(variable: str, default: str) -> Path:
    return Path(os.path.expanduser(os.environ.get(variable) or default)).absolute()
