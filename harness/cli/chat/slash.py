"""The slash commands. Only /evolve and a skill need a model."""

import difflib
import os
import re
from collections.abc import Callable
from typing import NamedTuple

from rich.console import Console
from rich.panel import Panel
from rich.text import Text

from harness.agent.skill_menu import SkillMenu
from harness.base.config import Mode
from harness.base.errors import UsageError
from harness.base.project import Project
from harness.base.text import count, keep_ends, printable
from harness.chat.chat import Chat
from harness.cli.aiming import aimed
from harness.cli.commands.review import go_through
from harness.cli.commands.teach import ask_to_replace, show_taught
from harness.cli.output import progress, say, style, table
from harness.cli.views import changes, personal
from harness.cli.views.question import can_ask
from harness.instance.snapshots_undo import Action
from harness.operations import curation, reports, shaping
from harness.providers.messages import Usage
from harness.search.index import Index
from harness.soul.identity import outline


class Command(NamedTuple):
    arguments: str
    help: str


# Each is a method of Slash.
COMMANDS = {
    "model": Command("[NAME]", "Show the model, or go on with another, named as PROVIDER/ID"),
    "mode": Command("[MODE]", f"Show the mode, or change it: {', '.join(Mode)}"),
    "cost": Command("", "Show the tokens that this chat has used"),
    "diff": Command("[last]", "Show what this conversation, or its last turn, changed in the project"),
    "undo": Command("[redo]", "Put back the files that the last turn changed, or take that back"),
    "skills": Command("", "List the skills; /NAME [ARGUMENTS] uses one"),
    "review": Command("", "Go through what the soul has learned and nobody has seen"),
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
_LINE = re.compile(r"/(\S*)\s*(.*)", re.DOTALL)
COMMAND_NAME = re.compile(r"[\w?-]*|[\w.-]+:[\w-]*")
_NO_CHANGES = "This conversation has changed nothing yet."
_TOLD_OF_AN_UNDO = 4000


class Slash:
    def __init__(
        self,
        chat: Chat,
        console: Console,
        ask: personal.Question,
        switch_to: Callable[[Project], None],
        send: Callable[[str], bool],
    ) -> None:
        self._chat, self._soul, self._console, self._ask, self._switch_to = chat, chat.soul, console, ask, switch_to
        self._send = send
        # Whether /exit has been typed.
        self.is_over = False

    def run(self, line: str) -> bool:
        """Whether it went through. A line that is no command is sent as a message."""
        if not (match := _LINE.fullmatch(line.strip())):
            return self._send(line)
        name, argument = _ALIASES.get(match[1].lower(), match[1].lower()), match[2]
        if name not in COMMANDS:
            return self._use_skill(line, match[1], argument)
        if argument and not COMMANDS[name].arguments:
            raise UsageError(f"/{name} takes nothing after it.", "To send that as a message, start it with //.")
        getattr(self, name)(*([argument] if COMMANDS[name].arguments else []))
        self._chat.database.refresh()
        return True

    def offered(self) -> dict[str, str]:
        """Each name that may follow the slash, with what it does."""
        skills = {_typed_as(item.name): item.description for item in self._menu().items}
        return {name: command.help for name, command in COMMANDS.items()} | skills

    def _menu(self) -> SkillMenu:
        return SkillMenu(self._soul, self._chat.project, self._soul.settings(self._chat.flags))

    def _use_skill(self, line: str, typed: str, arguments: str) -> bool:
        menu = self._menu()
        names = {key.lower(): item.name for item in menu.items for key in (item.name, f"skills/{item.name}")}
        # A linked skill answers to its bare name too.
        names = {item.name.partition(":")[2].lower(): item.name for item in menu.items if ":" in item.name} | names
        if name := names.get(typed.lower()):
            sitting = self._chat.ready()
            sitting.add("skill", menu.text(name, arguments, sitting.instance))
        elif typed.isalpha() or (COMMAND_NAME.fullmatch(typed) and difflib.get_close_matches(typed.lower(), names)):
            nearest = difflib.get_close_matches(typed.lower(), [*COMMANDS, *names], n=1)
            close = "".join(f"Did you mean /{each}? " for each in nearest)
            hint = f"{close}/help and /skills list them, and // starts a message with /."
            raise UsageError(f"There is no command /{typed}.", hint)
        return self._send(line)

    def model(self, name: str) -> None:
        if name:
            self._chat.choose_model(name)
        effort = self._soul.settings(self._chat.flags).text("reasoning_effort")
        say(f"The model is {self._chat.model().name}{effort and f', with reasoning_effort {effort}'}.")

    def mode(self, name: str) -> None:
        if name:
            self._chat.choose_mode(name)
        settings, sitting = self._soul.settings(self._chat.flags), self._chat.sitting
        say(f"The mode is {sitting.session.permissions.mode if sitting else settings.text('mode')}.")
        for kind, label in (("allow", "Allowed:"), ("deny", "Denied:")):
            held = sitting and [rule.text for rule in getattr(sitting.session.permissions.rules, kind)]
            if rules := held or settings.items(kind):
                say(label, ", ".join(f"`{rule}`" for rule in rules))

    def cost(self) -> None:
        spent = self._chat.usage()
        table([*spent.items(), ("In all", sum(spent.values(), Usage()))])
        if self._chat.background.is_busy:
            progress("A reflection is still at work, and counts when it has ended.")

    def diff(self, which: str) -> None:
        last_turn = _is_given(which, "last", "diff")
        if instance := self._chat.instance:
            changes.show_diff(instance, self._soul.settings(self._chat.flags), last_turn=last_turn)
        else:
            say(_NO_CHANGES)

    def undo(self, which: str) -> None:
        redo = _is_given(which, "redo", "undo")
        if not self._chat.instance:
            say(_NO_CHANGES)
            return
        sitting, settings = self._chat.sit(), self._soul.settings(self._chat.flags)
        with sitting.session.snapshots.undoing() as written:
            done = changes.undo(sitting.instance, settings, redo=redo, in_chat=True, ask=self._answer_to)
            written += done.written
        paths = [move.path for move in done.having(Action.RESTORE, Action.REMOVE) if move.path not in done.failed]
        if done.is_done and paths:
            sitting.tell("redo" if redo else "undo", keep_ends("\n".join(paths), _TOLD_OF_AN_UNDO))

    def _answer_to(self, question: str) -> str:
        return (self._ask(f"{question} ") or "").strip()

    def skills(self) -> None:
        menu = self._menu()
        rows = [(f"/{_typed_as(item.name)} {item.argument_hint}", item.source, item.description) for item in menu.items]
        table([(style(usage, "cyan"), *rest) for usage, *rest in rows])
        if not rows:
            say("There are no skills. The soul learns them, and a project keeps its own in .agents/skills/.")
        for problem in menu.problems:
            progress(problem)

    def review(self) -> None:
        go_through(self._soul, self._chat.project, reports.review(self._soul, self._chat.project))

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
        rivals = shaping.contradicted(self._soul, lesson, self._chat.project) if lesson and lesson.strip() else []
        # A piped script expects no third question.
        chosen = ask_to_replace(rivals, lambda question: ask(f"{question} ")) if can_ask() else {}
        if observation is None or not lesson or not lesson.strip() or chosen is None:
            say("Nothing was taught.")
            return
        taught = shaping.teach(self._soul, observation, lesson, project, chosen)
        show_taught(taught)
        for rival in (each for each in rivals if each.path not in (taught.path, *taught.replaced)):
            say(aimed(f"It seems to contradict {rival.path}, which stays in force. `soul edit` corrects that."))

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
        say("!COMMAND runs a command of your own, and @PATH attaches a file. // and !! start a message with / and !.")
        say(style("Tab completes, Alt-Enter starts a new line, and Ctrl-C stops a reply.", dim=True))

    def exit(self) -> None:
        self.is_over = True


def _is_given(argument: str, word: str, command: str) -> bool:
    if argument and argument.lower().lstrip("-") != word:
        raise UsageError(f"/{command} does not take {argument!r}.", f"Type /{command}, or /{command} {word}.")
    return bool(argument)


def _typed_as(skill: str) -> str:
    """A command keeps its name."""
    return f"skills/{skill}" if skill.lower() in {*COMMANDS, *_ALIASES} else skill
