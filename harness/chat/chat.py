"""A chat: one instance at a time, for the project that it is in. It needs no model until there is a message."""

from collections.abc import Mapping
from typing import Any

from harness.agent.permissions import Ask
from harness.agent.session import Equip, configured_model
from harness.base.config import Mode
from harness.base.errors import SoulError
from harness.base.project import Project
from harness.chat.background import REPORTS, Background, untold
from harness.chat.memory_db import MemoryDb
from harness.chat.reflection import read_so_far
from harness.chat.sitting import Sitting
from harness.curate.character import restore_identity
from harness.instance.instance import Instance, InstanceKind, InstanceStatus, read_json_lines
from harness.instance.notes import instances_of
from harness.instance.packed import size_and_time
from harness.instance.receipts import pending_files
from harness.instance.transcript import Transcript
from harness.instance.witnesses import descendants
from harness.loop.agent import Listener, Outcome
from harness.providers.messages import Usage
from harness.providers.model import Model, ignore
from harness.soul.soul import Soul


class Chat:
    def __init__(
        self,
        soul: Soul,
        project: Project,
        *,
        flags: Mapping[str, Any] | None = None,
        listener: Listener = ignore,
        ask: Ask | None = None,
        equip: Equip = lambda session: (),
        harvests: bool = True,
        incognito: bool = False,
    ) -> None:
        """`flags` are settings from the command line."""
        self.soul, self.project, self.flags = soul, project, dict(flags or {})
        self.is_incognito = incognito
        self.database = MemoryDb(soul.workspace)
        self.background = Background(harvests=harvests)
        # None until the first message, so that a chat in which nothing was said leaves nothing behind.
        self.instance: Instance | None = None
        self.sitting: Sitting | None = None
        self.used: list[Instance] = []
        self._options = {"flags": self.flags, "listener": listener, "ask": ask, "equip": equip}
        self._harvests = harvests

    def model(self) -> Model:
        if self.sitting and self.sitting.session.model.name:
            return self.sitting.session.model
        return configured_model(self.soul.settings(self.flags), self.instance)

    def choose_model(self, name: str) -> None:
        """For the rest of the chat. One that cannot be opened changes nothing."""
        model = configured_model(self.soul.settings(self.flags | {"model": name}))
        if self.sitting:
            self.sitting.use(model)
        self.flags["model"] = name

    def choose_mode(self, name: str) -> None:
        mode = Mode(self.soul.settings(self.flags | {"mode": name}).text("mode"))
        if self.sitting:
            self.sitting.tell("mode", mode)
            self.sitting.session.permissions.mode = mode
        self.flags["mode"] = mode.value

    def usage(self) -> dict[str, Usage]:
        """By who spent it, over the whole of each conversation that this chat has had open."""
        if self.sitting:
            self.sitting.finish_summary()
        ids = {each.id for each in (*self.used, self.instance) if each}
        instances = [Instance(self.soul.workspace, each) for each in ids]
        reports = [report for each in instances for report in read_json_lines(each.path / REPORTS)]
        counts = {
            "Replies and summaries": [each.record.get("usage") for each in instances if each.exists],
            "Reflector": [report.get("usage") for report in reports],
            "Judge": [report.get("harvest_usage") for report in reports],
        }
        return {
            who: sum((Usage.from_dict(each) for each in spent if isinstance(each, dict)), Usage())
            for who, spent in counts.items()
        }

    def earlier(self) -> list[Instance]:
        """This project's chats, the most recently active last."""
        chats = [
            each
            for each in instances_of(self.soul.workspace, self.soul.name)
            if each.kind == InstanceKind.CHAT
            and each.record.get("status") != InstanceStatus.RETIRED
            and not each.is_incognito
        ]
        own = [each for each in chats if each.project and each.project.matches(self.project)]
        written = {each: size_and_time(each.transcript_path)[1] for each in own}
        return sorted(filter(written.get, own), key=written.__getitem__)

    def enter(self, project: Project, *, continues: bool = False, returns: bool = False) -> None:
        """Leaves the conversation for a new one in `project`.

        With `continues` it reopens the project's last chat instead, and with `returns` the last that this chat had.
        """
        self.leave()
        self.project = project
        earlier, used = [] if self.is_incognito else self.earlier(), {each.id for each in self.used}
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
        sitting = self.ready()
        try:
            outcome = sitting.send(text)
        finally:
            if sitting.exchanges >= every and not self.is_incognito:
                sitting.exchanges = 0
                self.background.start([sitting.instance], sitting.session.model.name)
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
            model = sitting.session.model.name
            if model and not self.is_incognito and self._is_behind(Instance(self.soul.workspace, sitting.instance.id)):
                self.background.start([sitting.instance], model)
        finally:
            sitting.leave()

    def ready(self) -> Sitting:
        """The sitting, with its model. Where there is no model, no instance is made."""
        model, sitting = self.model(), self.sit()
        if sitting.session.model is not model:
            sitting.use(model)
        return sitting

    def sit(self) -> Sitting:
        if self.sitting:
            return self.sitting
        soul = self.soul
        marks: dict[str, Any] = {"incognito": True} if self.is_incognito else {}
        instance = self.instance or Instance.create(
            soul.workspace, soul.name, self.project, kind=InstanceKind.CHAT, soul_commit=soul.head(), **marks
        )
        self.instance = instance
        if instance.project != self.project and not instance.is_live:
            instance.update(project=self.project.as_dict())  # The folder has moved, or has had its first commit.
        self.sitting = Sitting(soul, instance, **self._options)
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
        if any(line.role != "harness" for line in unread):
            return True
        return self._harvests and any(map(pending_files, (instance, *descendants(instance))))
