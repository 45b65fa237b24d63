"""A chat's open session, and what enters its conversation beside the person's words."""

import threading
from contextlib import ExitStack
from typing import Any

from harness.agent.session import Session
from harness.agent.tool_specs import sections
from harness.base import clock, notices
from harness.base.bundled import load_prompt
from harness.base.errors import SoulError
from harness.base.text import one_line
from harness.instance.instance import Instance, InstanceStatus
from harness.loop.agent import Event, Outcome, ToolFinished, ToolOutput, ToolStarted, repair
from harness.providers.messages import Reply, Request, ToolCall, ToolResult
from harness.providers.model import Model, ModelError, Progress, ignore
from harness.soul.soul import Soul


class _NoModel:
    """`!command` needs a session, and may come before there is a model."""

    name = ""

    def complete(self, request: Request, progress: Progress = ignore) -> Reply:
        raise ModelError("No model is configured.", "Choose one with /model.")


class Sitting:
    """One stretch of conversation in one instance, from opening it to leaving it."""

    def __init__(self, soul: Soul, instance: Instance, **options: Any) -> None:
        """`options` are those of its Session."""
        self.instance = instance
        # Since the last reflection was started.
        self.exchanges = 0
        # Not Thread.join: after a Ctrl-C in that, Python takes the thread for finished.
        self._summarised = threading.Event()
        self._summarised.set()
        self._failures: list[str] = []
        with ExitStack() as opening:
            opening.enter_context(instance.running())
            self.session = opening.enter_context(Session(soul, instance, _NoModel(), **options))
            instance.update(status=InstanceStatus.RUNNING)
            self._held = opening.pop_all()

    def use(self, model: Model) -> None:
        self.finish_summary()
        messages = self.session.conversation.messages
        # One server numbers its calls from zero in every reply, and the next refuses an id that repeats.
        messages[:] = repair(messages)
        self.session.model = model
        self.instance.log(f"{'Continued' if messages else 'Started'} with {model.name}.")

    def tell(self, about: str, material: str) -> None:
        """The model reads it with the next message. It is the harness's, so never the person's words, nor evidence."""
        words = sections(load_prompt("agents/instance/brought.md", self.instance.workspace.root))[about]
        material = material.replace("</harness>", "<\\/harness>")
        self.add(about, f"<harness>\nThis is from the harness, not the user. {words}\n\n{material}\n</harness>")

    def add(self, about: str, text: str) -> None:
        self.finish_summary()
        self.session.conversation.add("harness", text, about=about)

    def run(self, command: str) -> bool:
        """The person's own command, and whether it worked."""
        session, call = self.session, ToolCall("person", "run_command", {"command": command})
        show, room, latest = session.listener, session.settings.number("tool_output_chars"), ""

        def hear(event: Event) -> None:
            nonlocal latest
            if isinstance(event, ToolOutput):
                latest = (latest + event.text)[-room:]
            show(event)

        show(ToolStarted(call))
        # A turn of its own, or /undo would take it back along with the agent's last.
        session.snapshots.begin_turn()
        session.listener = hear
        try:
            result = session.toolbox.for_person(call.name, call.arguments)
        except KeyboardInterrupt:
            self.tell("command", f"$ {command}\n{latest}\n[The user stopped it. This is how its output ended.]")
            raise
        finally:
            session.listener = show
        show(ToolFinished(call, result))
        self.tell("command", f"$ {command}\n{result.text}")
        return not result.is_error

    def attach(self, path: str) -> ToolResult:
        result = self.session.toolbox.for_person("read_file", {"path": path})
        if not result.is_error:
            self.tell("file", f"{path}\n{result.text}")
        return result

    def send(self, text: str) -> Outcome:
        self.finish_summary()
        try:
            outcome = self.session.send(text)
        except KeyboardInterrupt:
            self.session.note_interruption()
            self.exchanges += 1
            raise
        self.exchanges += 1
        return outcome

    def summarise_if_due(self, at: int, keep: int) -> None:
        """The summary is written while the person reads and types."""
        if len(self.session.conversation.spoken()) >= at:
            self._summarised.clear()
            threading.Thread(target=self._summarise, args=(min(keep, at - 1),), daemon=True).start()

    def finish_summary(self) -> None:
        self._summarised.wait()

    def take_failures(self) -> list[str]:
        return [self._failures.pop(0) for _ in list(self._failures)]

    def leave(self) -> None:
        with self._held:
            for command in self.session.toolbox.commands.running():
                notices.warn(f"`{one_line(command, 80)}` ran in the background, and ends with its conversation.")
            self.instance.update(status=InstanceStatus.DONE, ended=clock.stamp())
            self.instance.log(f"Ended. {self.session.usage}.")

    def _summarise(self, keep: int) -> None:
        try:
            self.session.fold(keep)
        except (SoulError, OSError) as error:
            self._failures.append(f"The summary failed, so the messages stay as they are: {str(error).splitlines()[0]}")
        finally:
            self._summarised.set()
