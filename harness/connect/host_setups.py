"""What differs between hosts when one is connected: its files, its events and what it will ask."""

from collections.abc import Callable
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from harness.base import host_homes as homes


class Part(Enum):
    """What of ours a file holds."""

    HOOKS = auto()
    JSON_SERVER = auto()
    TOML_SERVER = auto()
    # A file of our own, which has both the hooks and the server.
    PLUGIN = auto()


class HostFile(NamedTuple):
    parts: tuple[Part, ...]
    in_project: str
    for_user: Callable[[], Path]


class Event(NamedTuple):
    word: str
    # The tool that it is limited to.
    matcher: str = ""


class Setup(NamedTuple):
    # The first has the hooks.
    files: tuple[HostFile, ...]
    events: dict[str, Event]
    # What the host asks before a project's wiring works, and before a user-wide one does.
    asks_in_project: str
    asks_user: str
    # Of a hook's time limit, in a second.
    ticks: int = 1
    # Where a missing program's exit code would count as a refusal of the prompt.
    must_exit_well: bool = False


# Three is the most that Codex gives a session's end.
SECONDS = {"start": 30, "prompt": 10, "tool": 10, "stop": 10, "end": 3}

SETUPS = {
    "claude": Setup(
        (
            HostFile((Part.HOOKS,), ".claude/settings.json", lambda: homes.claude_home() / "settings.json"),
            HostFile((Part.JSON_SERVER,), ".mcp.json", homes.claude_state_file),
        ),
        {
            "SessionStart": Event("start"),
            "UserPromptSubmit": Event("prompt"),
            "PostToolUseFailure": Event("tool"),
            "PostToolUse": Event("tool", "Bash"),
            "Stop": Event("stop"),
            "SessionEnd": Event("end"),
        },
        "It will ask you to trust the folder, to approve the `soul` server, and to allow each tool's first use.",
        "It will ask you to allow each tool's first use.",
    ),
    "codex": Setup(
        (
            HostFile((Part.HOOKS,), ".codex/hooks.json", lambda: homes.codex_home() / "hooks.json"),
            HostFile((Part.TOML_SERVER,), ".codex/config.toml", lambda: homes.codex_home() / "config.toml"),
        ),
        {
            "SessionStart": Event("start"),
            "UserPromptSubmit": Event("prompt"),
            "PostToolUse": Event("tool", "Bash"),
            "Stop": Event("stop"),
            "SessionEnd": Event("end"),
        },
        "It will ask you to trust the project, and then to review the hooks (/hooks). It skips them until you do.",
        "It will ask you to review the hooks (/hooks). It skips them until you do.",
    ),
    "gemini": Setup(
        (
            HostFile(
                (Part.HOOKS, Part.JSON_SERVER), ".gemini/settings.json", lambda: homes.gemini_home() / "settings.json"
            ),
        ),
        {
            "SessionStart": Event("start"),
            "BeforeAgent": Event("prompt"),
            "AfterTool": Event("tool", "run_shell_command"),
            "AfterAgent": Event("stop"),
            "SessionEnd": Event("end"),
        },
        "It will ask you to trust the folder, warn once of the project's hooks, and ask to allow each tool's use.",
        "It will ask you to trust each folder, and to allow each tool's use.",
        ticks=1000,
        must_exit_well=True,
    ),
    "opencode": Setup(
        (HostFile((Part.PLUGIN,), ".opencode/plugin/soul.js", lambda: homes.opencode_home() / "plugin/soul.js"),),
        {},
        "It loads the plugin and the tools without asking.",
        "It loads the plugin and the tools without asking.",
    ),
}
