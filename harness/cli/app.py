"""The list of commands. A command's module is imported only when it runs, so `--help` imports none."""

import importlib
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from harness import __version__
from harness.base import notices
from harness.base.errors import SoulError
from harness.cli import output
from harness.cli.aiming import aim
from harness.cli.failures import report_failure
from harness.cli.options import shared_options

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

DAILY = "Daily use"
# heading: {command: (its module in cli/commands, its line in --help or in a shell's completions)}
COMMANDS: dict[str, dict[str, tuple[str, str]]] = {
    DAILY: {
        "learn": ("intake", "Learn from notes files, or your agents' past sessions."),
        "connect": ("connect", "Give the soul to Claude Code, Codex, Gemini CLI or OpenCode."),
        "review": ("review", "Accept, edit or reject what the soul has learned."),
        "status": ("status", "Show what waits, and how the last harvest went."),
        "recall": ("knowledge", "Search the soul's knowledge and skills."),
        "teach": ("teach", "Commit a lesson of your own, with no judge."),
        "why": ("history", "Say why an entry is believed, or a note was not promoted."),
        "revert": ("decisions", "Take back something that the soul has learned."),
        "capture": ("instances", "Write down one observation, to be judged later."),
        "harvest": ("harvest", "Judge pending notes, and commit those that pass."),
        "run": ("run", "Have the built-in agent do a task, then harvest its notes."),
        "chat": ("run", "Talk with a soul that remembers and reflects."),
    },
    "Instances and notes": {
        "resume": ("run", "Go on with an instance."),
        "diff": ("changes", "Show what an instance changed in the project."),
        "undo": ("changes", "Put back the files that an instance changed."),
        "spawn": ("instances", "Make an instance, and start nothing."),
        "ls": ("instances", "List instances."),
        "retire": ("harvest", "Harvest an instance, then archive it."),
        "pack": ("pack", "Gzip old instances' transcripts, with nothing lost."),
        "unpack": ("pack", "Bring a packed instance's files back."),
        "notes": ("instances", "List notes, and what became of them."),
    },
    "What a soul knows": {
        "prompt": ("knowledge", "Print the system prompt that a run would get."),
        "feedback": ("knowledge", "Say that an entry helped, or was wrong."),
        "check": ("check", "Find malformed, stale and duplicate entries."),
        "entries": ("shaping", "List the entries in force, by kind, scope, section or use."),
        "edit": ("shaping", "Reword an entry, in one commit."),
        "pin": ("shaping", "Put an entry in every prompt within its scope."),
        "unpin": ("shaping", "Take a pin off."),
        "scope": ("shaping", "Make an entry global, or this project's or machine's."),
        "tend": ("tend", "Propose merges, settlings and retirements across the soul."),
        "reindex": ("knowledge", "Build the whole search index now."),
        "show": ("history", "Show the soul, a commit, an entry or an instance."),
        "log": ("history", "List the soul's commits."),
    },
    "Memory and character": {
        "remember": ("personal", "Add a line to memory.md, which is in every prompt."),
        "forget": ("personal", "Remove a line of memory.md, or a learned entry."),
        "memory": ("personal", "Show memory.md."),
        "history": ("personal", "Show or search what was said in this project."),
        "evolve": ("personal", "Rewrite the character from the global learnings."),
        "reset": ("personal", "Put the character, memory.md or everything back to the start."),
    },
    "Reviewing": {
        "accept": ("decisions", "Accept proposals, commits or held notes."),
        "reject": ("decisions", "Turn them down, with a reason that the soul remembers."),
        "purge": ("purge", "Take a secret out of the soul's history, for good."),
        "repeats": ("status", "Show which failures came back, and whether a lesson met them."),
        "trial": ("trial", "Run tasks with and without a lesson, to see if it helps."),
    },
    "Sharing": {
        "import": ("intake", "Bring in another tool's soul, knowledge, memory or skills."),
        "clone": ("sync", "Copy a team's soul from a git remote."),
        "sync": ("sync", "Merge with the soul's remote, and push."),
        "link": ("links", "Let the soul read another's knowledge and skills."),
        "unlink": ("links", "Stop the soul from reading another."),
        "mcp": ("connect", "Serve the soul to any MCP client, over stdio."),
        "export": ("connect", "Write the soul into AGENTS.md or CLAUDE.md, and a skills folder."),
    },
    "Set-up": {
        "init": ("setup", "Make a workspace."),
        "new": ("setup", "Make a soul."),
        "use": ("setup", "Choose the default soul."),
        "config": ("setup", "Show or change settings."),
        "trust": ("trust", "Let runs use the MCP servers in this project's .mcp.json."),
        "schedule": ("harvest", "Print a periodic harvest job for cron, systemd or launchd."),
        "eval": ("evaluate", "Measure a judge on labelled notes."),
        "completion": ("setup", "Print the completion script for your shell."),
        "doctor": ("setup", "Check the set-up, and say what to do next."),
    },
}
_BY_NAME = {name: place for group in COMMANDS.values() for name, place in group.items()}


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_BY_NAME)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _BY_NAME:
            return None
        module = importlib.import_module(f"harness.cli.commands.{_BY_NAME[cmd_name][0]}")
        return next(each for each in vars(module).values() if isinstance(each, click.Command) and each.name == cmd_name)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _BY_NAME and not args[0].startswith("-") and not ctx.resilient_parsing:
            import difflib

            close = difflib.get_close_matches(args[0], _BY_NAME, n=1)
            ctx.fail(f"There is no command {args[0]!r}." + (f" Did you mean `soul {close[0]}`?" if close else ""))
        return super().resolve_command(ctx, args)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list["CompletionItem"]:
        """From the list above: click's own way would import every command."""
        from click.shell_completion import CompletionItem

        fitting = [name for name in _BY_NAME if name.startswith(incomplete)]
        commands = [CompletionItem(name, help=_BY_NAME[name][1]) for name in fitting]
        return commands + click.Command.shell_complete(self, ctx, incomplete)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section(DAILY):
            formatter.write_dl([(name, line) for name, (_, line) in COMMANDS[DAILY].items()])
        with formatter.section("More commands"):
            formatter.write_dl([(heading, ", ".join(group)) for heading, group in COMMANDS.items() if heading != DAILY])
        click.Command.format_options(self, ctx, formatter)


@click.group("soul", cls=LazyGroup, params=shared_options(), context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="soul-harness %(version)s")
def soul(**shared: object) -> None:
    """Memory for AI agents that you can audit: runs take notes, a harvest judges them, git keeps what passes.

    To begin, run `soul learn CLAUDE.md` in a project, with any file of notes. `soul COMMAND --help` explains a command.
    """


def run(arguments: Sequence[str]) -> int:
    notices.listen(output.warn)
    aim(dict)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")
    try:
        return int(soul.main(list(arguments or ["--help"]), prog_name="soul", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
        if "--json" in arguments:
            output.print_json({"error": error.format_message(), "hint": "Add --help to see how it is used."})
        return error.exit_code
    except click.Abort:
        return report_failure(KeyboardInterrupt(), as_json=False)
    except (SoulError, OSError, KeyboardInterrupt) as error:
        return report_failure(error, "--json" in arguments)
