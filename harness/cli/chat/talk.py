"""The chat's loop: read a line, answer it, and tell what was learned meanwhile."""

import shlex
import signal
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rich.console import Console

from harness.agent.permissions import allow_flags
from harness.agent.session import Session
from harness.base.config import Mode
from harness.base.errors import SoulError, UsageError
from harness.base.project import Project
from harness.base.text import count
from harness.chat.chat import Chat
from harness.chat.mentions import mentions
from harness.cli import output
from harness.cli.chat.inputs import PipedInput, TerminalInput, is_shell_line
from harness.cli.chat.markdown_view import MarkdownView
from harness.cli.chat.slash import COMMANDS, Slash
from harness.cli.failures import report_failure
from harness.cli.output import say, style
from harness.cli.views import personal
from harness.cli.views.changes import show_changed
from harness.cli.views.live import LiveView, handling_stops
from harness.cli.views.question import ask_at_terminal, can_ask
from harness.instance.transcript import HINT_MARK
from harness.loop.agent import RunStatus
from harness.operations.equipment import upper_tools
from harness.soul.soul import Soul

_RECALLED_MESSAGES = 400
_CUT_SHORT = {
    RunStatus.TURN_LIMIT: "That reached the setting max_turns. Say “go on” for more.",
    RunStatus.TOKEN_LIMIT: "That reached the setting max_tokens. Say “go on” for more.",
    RunStatus.STUCK: "Stopped, because the model kept repeating a call that fails.",
    RunStatus.TRUNCATED: "The reply was cut off at the limit on its length.",
    RunStatus.REFUSED: "The model declined to answer.",
}


class Talk:
    def __init__(
        self,
        soul: Soul,
        project: Project,
        flags: Mapping[str, Any],
        *,
        continues: bool,
        harvests: bool,
        incognito: bool = False,
        home: str | None = None,
    ) -> None:
        if continues and incognito:
            raise UsageError("An incognito chat cannot continue one that is kept.", "Leave out one of the two flags.")
        self.is_interactive = can_ask()
        self._console = Console(highlight=False)
        self.replies: list[dict[str, str]] = []
        is_drawn = sys.stdout.isatty() and not self._console.is_dumb_terminal
        self._view = MarkdownView(self._console) if is_drawn else LiveView(as_json=False)
        ask = ask_at_terminal if self.is_interactive else None
        self.chat = Chat(
            soul,
            project,
            flags=flags,
            listener=self._view,
            ask=ask,
            equip=upper_tools,
            harvests=harvests,
            incognito=incognito,
        )
        self._input = TerminalInput(self._offered, self._news) if self.is_interactive else PipedInput()
        self._slash = Slash(self.chat, self._console, self._input.ask, self._switch_to, self._send)
        self._continues, self._home = continues, home

    def run(self) -> int:
        """Returns the exit code. For piped input it says whether every line went through."""
        went_through: set[bool] = set()
        with handling_stops(_leave):
            try:
                self.chat.enter(self.chat.project, continues=self._continues)
                self._greet()
                self._arrive()
                while not self._slash.is_over and (line := self._input.read(self.chat.project)) is not None:
                    if line.strip():
                        went_through.add(self._answer(line.strip("\n").rstrip()))
                        self._tell_news()
            finally:
                self._leave()
        if not self.is_interactive:
            self.chat.background.wait()  # Nobody is kept waiting, and a script may count on the result.
        self._tell_news()
        if self.chat.background.is_busy:
            output.progress(f"The last reflection goes on in the background. `{self._again()}` reopens this chat.")
        return 0 if self.is_interactive or False not in went_through else 3 if True in went_through else 1

    def _leave(self) -> None:
        sitting = self.chat.sitting
        if sitting:
            sitting.session.snapshots.begin_turn()
        self.chat.leave(at_once=self.is_interactive)
        if sitting:  # What its commands in the background have changed, up to their end.
            show_changed(sitting.session.snapshots.end_turn(), sitting.instance, self._home)

    def _again(self) -> str:
        soul, folder = self.chat.soul, self.chat.project.path
        words = ["-s", soul.name] if len(soul.workspace.soul_names()) > 1 else []
        words += ["--project", folder] if folder != Project.at(".").path else []
        return shlex.join(["soul", "chat", "--continue", *words, *(["--home", self._home] if self._home else [])])

    def _switch_to(self, project: Project) -> None:
        self.chat.enter(project, continues=self._continues, returns=True)
        self._arrive()

    def _arrive(self) -> None:
        chat, project = self.chat, self.chat.project
        messages = []
        if self.is_interactive:
            messages = chat.database.history(chat.soul.name, project, _RECALLED_MESSAGES, hurried=True)
        self._input.recall(_as_typed(message.content) for message in messages if message.role == "user")
        if chat.instance and chat.instance.is_live:
            output.warn("The last chat here is still open elsewhere. Leave it there, or type /new.")
        elif chat.instance:
            output.progress(f"Continuing the chat {chat.instance.id}.")
            personal.show_messages([each for each in messages if each.session_id == chat.instance.id][-2:], chat.soul)
        elif self._continues:
            output.progress(f"{project.name} has no earlier chat, so this is a new one.")
        self._tell_news()

    def _greet(self) -> None:
        if self.chat.is_incognito:
            output.progress("This chat is incognito: it leaves no note, history or lesson, and cannot be continued.")
        if not self.is_interactive:
            return
        soul, project = self.chat.soul, self.chat.project
        mode = soul.settings(self.chat.flags).text("mode")
        say(style(soul.identity().name, "cyan", bold=True), f"in {project.path}, in {mode} mode.")
        try:
            output.progress(f"The model is {self.chat.model().name}. /help lists the commands.")
        except SoulError as error:
            output.progress(f"{error}\nThe commands that /help lists work without one.")

    def _answer(self, line: str) -> bool:
        """Whatever goes wrong, the chat goes on."""
        try:
            if self.chat.sitting:
                show_changed(self.chat.sitting.session.snapshots.between_turns())
            if line.startswith(("//", "!!")):
                return self._send(line[1:])
            return self._run(line[1:].strip()) if is_shell_line(line) else self._slash.run(line)
        except BrokenPipeError:
            raise
        except (SoulError, OSError) as error:
            report_failure(error, as_json=False)
        except KeyboardInterrupt:
            if not self.is_interactive:
                raise
            output.progress("Stopped.")
        return False

    def _run(self, command: str) -> bool:
        if not command:
            raise UsageError("! needs a command after it, as in !git status.", "!! starts a message with !.")
        sitting = self.chat.sit()
        self._view.shows_all = True
        try:
            return sitting.run(command)
        finally:
            self._view.end_line()
            self._view.shows_all = False
            _after_tools(sitting.session)

    def _attach(self, text: str) -> None:
        sitting, project = self.chat.ready(), Path(self.chat.project.path)
        for path, exists, nearest in mentions(text, project):
            if not exists:
                output.warn(f"There is no {path}, so it is not attached.{nearest and f' Did you mean @{nearest}?'}")
            elif (result := sitting.attach(path)).is_error:
                output.warn(f"Not attached: {result.text.splitlines()[0]}")
            else:
                lines = result.text.partition(HINT_MARK)[0].splitlines() or [""]
                is_cut = lines[-1].startswith("[Line")
                size = "its beginning, and the agent can read on" if is_cut else count(len(lines), "line")
                output.progress(f"Attached {path}: {'its listing' if (project / path).is_dir() else size}.")

    def _send(self, text: str) -> bool:
        self._attach(text)
        try:
            if isinstance(self._view, MarkdownView):
                self._view.expect_reply()
            outcome = self.chat.send(text)
        finally:
            self._view.end_line()
            if self.chat.sitting:
                show_changed(self.chat.sitting.session.snapshots.end_turn())
                _after_tools(self.chat.sitting.session)
        self.replies.append({"status": outcome.status, "answer": outcome.text})
        if outcome.status in _CUT_SHORT:
            output.warn(_CUT_SHORT[outcome.status])
        return outcome.status == RunStatus.DONE

    def _offered(self) -> dict[str, str]:
        try:
            return self._slash.offered()
        except (SoulError, OSError):
            return dict.fromkeys(COMMANDS, "")  # /skills meets the same fault, and names it.

    def _news(self) -> list[str]:
        try:
            return self.chat.news()
        except (SoulError, OSError):
            return []  # The next message meets the same fault, and names it.

    def _tell_news(self) -> None:
        for line in self._news():
            output.progress(line)


def _as_typed(message: str) -> str:
    """So that the up arrow never turns a message into a command."""
    is_command = is_shell_line(message) or any(message.split()[:1] == [f"/{name}"] for name in COMMANDS)
    return message[0] + message if is_command or message.startswith(("//", "!!")) else message


def _after_tools(session: Session) -> None:
    if mode := session.permissions.mode_needed:
        why = "plan mode only reads" if session.permissions.mode == Mode.PLAN else "there is no terminal to ask in"
        flags = allow_flags(session.permissions.rules_needed)
        how = f"start with {flags}, or type /mode {mode}" if flags else f"/mode {mode}"
        say(style(f"A call was refused: {why}.", "yellow"), f"To allow: {how}", err=True)
        session.permissions.rules_needed.clear()
        session.permissions.unasked.clear()
    if changes := session.sandbox.take_changes():
        names = ", ".join(changes[:5]) + (f" and {len(changes) - 5} more" if len(changes) > 5 else "")
        advice = "If that was not you or a harvest, check `soul status` and `soul log`."
        output.warn(f"While commands ran with no sandbox, these changed: {names}. {advice}")


def _leave(number: int, frame: object) -> None:
    """So that `kill` and a closed terminal also start the last reflection."""
    signal.signal(number, signal.SIG_IGN)
    raise SystemExit(128 + number)
