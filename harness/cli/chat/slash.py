"""The slash commands. Only /evolve needs a model."""

import difflib
import os
import re
from collections.abc import Callable
from typing import NamedTuple

from rich.console import Console
from rich.panel import Panel
from rich.text import Text

from harness.base.errors import UsageError
from harness.base.project import Project
from harness.base.text import count, printable
from harness.chat.chat import Chat
from harness.cli.output import say, style, table
from harness.cli.views import personal
from harness.cli.views.question import can_ask
from harness.operations import curation, decisions
from harness.search.index import Index
from harness.soul.identity import outline


class Command(NamedTuple):
    arguments: str
    help: str


# Each is a method of Slash.
COMMANDS = {
    "remember": Command("TEXT", "Add a line to memory.md; [Preference], [Note] or [Decision] says where"),
    "forget": Command("TEXT", "Remove a line of memory.md, or a learned entry"),
    "memory": Command("", "Show memory.md"),
    "history": Command("[N] [WORDS]", "Show or search this project's last messages"),
    "teach": Command("[global]", "Commit a lesson of your own, for this project or for all"),
    "soul": Command("", "Show the character, the values and how much is learned"),
    "evolve": Command("", "Rewrite the character from the global learnings"),
    "reset": Command("PART", "Put the character, memory or everything back to the start"),
    "project": Command("[PATH]", "Show the project, or switch to another"),
    "new": Command("", "Start a new conversation"),
    "help": Command("", "Show this list"),
    "exit": Command("", "Leave; so does Ctrl-D"),
}

_ALIASES = {"quit": "exit", "q": "exit", "?": "help", "": "help", "clear": "new"}
# `/etc/hosts is wrong` is a message.
_COMMAND = re.compile(r"/([A-Za-z?]*)(?:\s+(.*))?", re.DOTALL)


class Slash:
    def __init__(
        self, chat: Chat, console: Console, ask: personal.Question, switch_to: Callable[[Project], None]
    ) -> None:
        self._chat, self._soul, self._console, self._ask, self._switch_to = chat, chat.soul, console, ask, switch_to
        # Whether /exit has been typed.
        self.is_over = False

    def run(self, line: str) -> bool:
        """False where the line is no command, and so a message."""
        if not (match := _COMMAND.fullmatch(line)):
            return False
        name, argument = _ALIASES.get(match[1].lower(), match[1].lower()), match[2] or ""
        if name not in COMMANDS:
            close = "".join(f"Did you mean /{each}? " for each in difflib.get_close_matches(name, COMMANDS, n=1))
            hint = f"{close}/help lists them, and // starts a message with /."
            raise UsageError(f"There is no command /{name}.", hint)
        if argument and not COMMANDS[name].arguments:
            raise UsageError(f"/{name} takes nothing after it.", "To send that as a message, start it with //.")
        getattr(self, name)(*([argument] if COMMANDS[name].arguments else []))
        self._chat.database.refresh()
        return True

    def remember(self, text: str) -> None:
        personal.remember(self._soul, text)

    def forget(self, text: str) -> None:
        personal.forget(self._soul, self._chat.project, text, self._ask)

    def memory(self) -> None:
        personal.memory(self._soul, "/remember")

    def history(self, arguments: str) -> None:
        personal.history(self._chat.database, self._soul, self._chat.project, arguments.split())

    def teach(self, scope: str) -> None:
        if scope.lower().lstrip("-") not in ("", "global"):
            raise UsageError("/teach asks its own questions.", "Type /teach, or /teach global for every project.")
        ask, project = self._ask, None if scope else self._chat.project
        observation = ask("What did you observe? ")
        lesson = None if observation is None else ask("What should be learned? ")
        if observation is None or not lesson or not lesson.strip():
            say("Nothing was taught.")
            return
        taught = decisions.teach(self._soul, observation, lesson, project)
        where = f"the project {project.name}" if project else "every project"
        say(f"Learned for {where}: {taught.path}" if taught.is_new else f"That is known already: {taught.path}")

    def soul(self) -> None:
        learnings, needed = curation.readiness(self._soul)
        identity, console = self._soul.identity(), self._console
        with Index(self._soul) as index:
            total, here, everywhere = (
                sum(index.counts(each).values()) for each in (None, self._chat.project, Project(""))
            )
        say(style(identity.name, bold=True), style(f"(evolution #{identity.evolution_count})", dim=True))
        if identity.role:
            say(identity.role)
        # The file's line ends are only its own wrapping.
        character = re.sub(r"(?<=\S)\n(?![\s*-])", " ", printable(identity.character)) or "(none)"
        console.print(Panel(Text(character), title="Character", title_align="left", width=min(console.width, 100)))
        if values := outline(identity.values, "  "):
            say(style("Values", bold=True))
            say(values)
        shares = f"{everywhere:,} global, {here - everywhere:,} for this project"
        say(style("Learnings:", bold=True), f"{total:,} ({shares})")
        missing = f"The next evolution needs {count(needed - len(learnings), 'more global learning')}."
        say(style("Ready to /evolve." if len(learnings) >= needed else missing, dim=True))

    def evolve(self) -> None:
        personal.evolve(self._soul, self._chat.model)

    def reset(self, part: str) -> None:
        personal.reset(self._soul, part, self._ask if can_ask() else None)

    def project(self, path: str) -> None:
        folder = os.path.expanduser(path if os.path.isdir(path) else path.strip("'\""))
        if path and not os.path.isdir(folder):
            raise UsageError(f"There is no folder {os.path.abspath(folder)}.", "The project stays as it was.")
        project = Project.at(folder).with_root() if path else self._chat.project
        say(f"Project: {project.path}")
        if project.path != self._chat.project.path:
            self._switch_to(project)

    def new(self) -> None:
        self._chat.enter(self._chat.project)
        say("This is a new conversation. /history still has the last one.")

    def help(self) -> None:
        table([(style(f"/{name} {command.arguments}", "cyan"), command.help) for name, command in COMMANDS.items()])
        say(style("Tab completes, Alt-Enter starts a new line, and Ctrl-C stops a reply.", dim=True))

    def exit(self) -> None:
        self.is_over = True
