"""A chat: one instance at a time, for the project that it is in. It needs no model until there is a message."""

import threading
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

from harness.agent.permissions import Ask
from harness.agent.session import Session, configured_model
from harness.base import clock
from harness.base.errors import SoulError
from harness.base.project import Project
from harness.chat.background import Background, untold
from harness.chat.memory_db import MemoryDb
from harness.chat.reflection import read_so_far
from harness.curate.character import restore_identity
from harness.instance.instance import Instance, InstanceKind, InstanceStatus
from harness.instance.notes import instances_of
from harness.instance.receipts import pending_files
from harness.instance.transcript import Transcript
from harness.loop.agent import Listener, Outcome
from harness.providers.model import Model, ignore
from harness.soul.soul import Soul


class Sitting:
    """One stretch of conversation in one instance, from opening it to leaving it."""

    def __init__(self, soul: Soul, instance: Instance, model: Model, **options: Any) -> None:
        """`options` are those of its Session."""
        self.instance, self.model = instance, model
        # Since the last reflection was started.
        self.exchanges = 0
        # Not Thread.join: after a Ctrl-C in that, Python takes the thread for finished.
        self._summarised = threading.Event()
        self._summarised.set()
        self._failures: list[str] = []
        with ExitStack() as opening:
            opening.enter_context(instance.running())
            self.session = Session(soul, instance, model, **options)
            instance.update(status=InstanceStatus.RUNNING, model=model.name)
            instance.log(f"{'Continued' if self.session.conversation.messages else 'Started'} with {model.name}.")
            self._held = opening.pop_all()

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
            self.instance.update(status=InstanceStatus.DONE, ended=clock.stamp())
            self.instance.log(f"Ended. {self.session.usage}.")

    def _summarise(self, keep: int) -> None:
        try:
            self.session.fold(keep)
        except (SoulError, OSError) as error:
            self._failures.append(f"The summary failed, so the messages stay as they are: {str(error).splitlines()[0]}")
        finally:
            self._summarised.set()


class Chat:
    def __init__(
        self,
        soul: Soul,
        project: Project,
        *,
        flags: Mapping[str, Any] | None = None,
        listener: Listener = ignore,
        ask: Ask | None = None,
        harvests: bool = True,
    ) -> None:
        """`flags` are settings from the command line."""
        self.soul, self.project, self.flags = soul, project, flags or {}
        self.database = MemoryDb(soul.workspace)
        self.background = Background(harvests=harvests)
        # None until the first message, so that a chat in which nothing was said leaves nothing behind.
        self.instance: Instance | None = None
        self.sitting: Sitting | None = None
        self.used: list[Instance] = []
        self._listener, self._ask, self._harvests = listener, ask, harvests

    def model(self) -> Model:
        return self.sitting.model if self.sitting else configured_model(self.soul.settings(self.flags), self.instance)

    def earlier(self) -> list[Instance]:
        """This project's chats, the most recently active last."""
        chats = [
            each
            for each in instances_of(self.soul.workspace, self.soul.name)
            if each.kind == InstanceKind.CHAT
            and each.record.get("status") != InstanceStatus.RETIRED
            and each.transcript_path.exists()
        ]
        own = [each for each in chats if each.project and each.project.matches(self.project)]
        return sorted(own, key=lambda each: each.transcript_path.stat().st_mtime_ns)

    def enter(self, project: Project, *, continues: bool = False, returns: bool = False) -> None:
        """Leaves the conversation for a new one in `project`.

        With `continues` it reopens the project's last chat instead, and with `returns` the last that this chat had.
        """
        self.leave()
        self.project = project
        earlier, used = self.earlier(), {each.id for each in self.used}
        wanted = [each for each in earlier if continues or (returns and each.id in used)]
        self.instance = wanted[-1] if wanted else None
        restore_identity(self.soul)
        self.database.refresh()
        self._catch_up([each for each in earlier if not each.is_live], used)

    def send(self, text: str) -> Outcome:
        """One exchange. After any exception, Ctrl-C too, the chat can go on."""
        restore_identity(self.soul)
        settings = self.soul.settings(self.flags)
        every, at, keep = map(settings.number, ("reflect_every", "summarise_at", "summarise_keep"))
        sitting = self.sitting or self._sit()
        try:
            outcome = sitting.send(text)
        finally:
            if sitting.exchanges >= every:
                sitting.exchanges = 0
                self.background.start([sitting.instance], sitting.model.name)
            self.database.refresh()
        sitting.summarise_if_due(at, keep)
        return outcome

    def news(self) -> list[str]:
        """What the background has to tell."""
        return [*(self.sitting.take_failures() if self.sitting else ()), *self.background.news()]

    def leave(self, *, at_once: bool = False) -> None:
        """Starts the last reflection. `at_once` gives up a summary in progress, for a process that is ending."""
        sitting = self.sitting
        if sitting is None:
            return
        if not at_once:
            sitting.finish_summary()
        self.sitting = self.instance = None
        try:
            if self._is_behind(Instance(self.soul.workspace, sitting.instance.id)):
                self.background.start([sitting.instance], sitting.model.name)
        finally:
            sitting.leave()

    def _sit(self) -> Sitting:
        model, soul = self.model(), self.soul
        instance = self.instance or Instance.create(
            soul.workspace, soul.name, self.project, kind=InstanceKind.CHAT, soul_commit=soul.head()
        )
        self.instance = instance
        if instance.project != self.project and not instance.is_live:
            instance.update(project=self.project.as_dict())  # The folder has moved, or has had its first commit.
        self.sitting = Sitting(soul, instance, model, flags=self.flags, listener=self._listener, ask=self._ask)
        self.used.append(instance)
        return self.sitting

    def _catch_up(self, chats: list[Instance], in_hand: set[str]) -> None:
        """Takes up what a failure or a kill left undone, and what was learned after the last chat had ended."""
        for instance in filter(untold, chats):
            self.background.watch(instance)
        if behind := [each for each in chats if each.id not in in_hand and self._is_behind(each)]:
            try:
                model = self.model().name
            except SoulError:
                return  # It waits for a chat that has a model.
            self.background.start(behind, model)

    def _is_behind(self, instance: Instance) -> bool:
        unread = Transcript(instance.transcript_path).lines(read_so_far(instance))
        return any(line.role != "harness" for line in unread) or bool(self._harvests and pending_files(instance))
