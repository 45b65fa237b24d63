"""The soul's tools for somebody else's agent. None of them writes a soul: notes and feedback wait for a harvest."""

from pathlib import Path

from harness.agent.memory import Memory
from harness.base import notices
from harness.base.errors import LimitError, SoulError, UsageError
from harness.base.files import write_atomic
from harness.base.project import Project
from harness.connect.brief import wording
from harness.connect.opt_out import left_out_by
from harness.connect.pins import pins
from harness.connect.wiring import is_connected
from harness.instance.capture import MAX_NOTE_BYTES, capture, check_text
from harness.instance.instance import Instance, read_uses
from harness.instance.usage import record_shown
from harness.intake.transcripts.own_copy import catch_up
from harness.search.excerpts import Form
from harness.soul.soul import Soul

NAMES = ("recall", "read", "capture", "state", "feedback")

_MOST_RESULTS = 20


def descriptions(soul: Soul) -> dict[str, str]:
    """By name, what a model is told of each tool."""
    sections = (part.partition("\n") for part in f"\n{wording(soul, 'tools')}".split("\n## ")[1:])
    return {name.strip(): " ".join(text.split()) for name, _, text in sections}


def instructions(soul: Soul, project: Project, instance: Instance | None) -> str:
    """For an MCP client's prompt. With the pins, unless hooks give them or memory is off here."""
    is_off = instance.is_switched_off or instance.is_live if instance else left_out_by(Path(project.path))
    where = (instance.project if instance else None) or project
    pinned = "" if is_off or is_connected(project) else pins(soul, where)[0]
    return f"{wording(soul, 'server')}\n\n{pinned}".strip()


class Tools:
    """Each answer is text for a model. `project` serves where the instance has none."""

    def __init__(self, soul: Soul, instance: Instance, project: Project) -> None:
        self._instance = instance
        self._memory = Memory(soul, instance, soul.settings(), project=instance.project or project)

    def recall(self, query: str, k: int = 5) -> str:
        if not query.strip():
            raise UsageError("The query is empty.", "Give a question, some keywords or an error message.")
        found = self._memory.recall(query, max(1, min(k, _MOST_RESULTS)))
        # Not every client shows its model a server's instructions, and a pin may be newer than those.
        known = {str(use.get("path")) for use in read_uses(self._instance)}
        pinned, shown = pins(self._memory.soul, self._memory.project, known)
        record_shown(
            self._instance, [each.path for each in shown], [each.path for each in shown if each.form == Form.WHOLE]
        )
        return f"{found}\n\n{pinned}" if pinned else found

    def read(self, path: str) -> str:
        return self._memory.read_knowledge(path)

    def capture(self, text: str) -> str:
        check_text(text)
        self._gather_evidence()
        return f"Captured {capture(self._instance, text, project=self._memory.project)} in {self._instance.id}."

    def state(self, text: str = "") -> str:
        if not text.strip():
            return self._instance.state
        if len(text.encode(errors="replace")) > MAX_NOTE_BYTES:
            raise LimitError("The state is over the 256 KiB limit.", "Keep to what the next step needs.")
        write_atomic(self._instance.state_path, text.replace("\0", "").strip() + "\n", durable=False)
        return "STATE.md is saved."

    def feedback(self, path: str, helped: bool, why: str = "") -> str:
        self._gather_evidence()
        return self._memory.feedback(path, helped, why)

    def _gather_evidence(self) -> None:
        """A note is judged beside the transcript up to its capture, so the host's is read that far first."""
        try:
            catch_up(self._instance)
        except (SoulError, OSError) as error:
            notices.warn(f"The session's transcript could not be read: {error}")
