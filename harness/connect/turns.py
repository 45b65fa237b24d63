"""What the hooks say within a session: with a prompt, at a failure, and at the end of a turn.

They sit in every turn, so each imports only what its own case needs, and none opens the soul in the usual course.
"""

import os
from collections.abc import Callable, Collection, Mapping
from contextlib import closing
from typing import TYPE_CHECKING, Any

from harness.base.bundled import load_prompt
from harness.base.errors import NotFoundError
from harness.base.files import read_text_or
from harness.base.locks import locked
from harness.base.workspace import Workspace
from harness.connect.struggles import Mark, Struggles
from harness.instance.instance import Instance, InstanceKind, InstanceStatus, Use, in_context, record_in_context
from harness.intake.hosts import instance_id_of

if TYPE_CHECKING:
    from harness.formats.remedy import Remedy
    from harness.search.outcomes import Outcome
    from harness.search.shelf import Shelf

# Hosts store the reminder as a message from the user, and this tells it from one.
REMINDER_MARK = "[soul]"
# In an instance: a brief that goes with the next prompt.
WAITING_BRIEF = ".brief.md"
# People put the request before a long paste or after it.
_PROMPT_EDGE = 1000


def named_instance(workspace: Workspace) -> Instance | None:
    """$SOUL_INSTANCE, where it was made for another agent to work in. A run of our own keeps its transcript."""
    try:
        instance = Instance.open(workspace, name) if (name := os.environ.get("SOUL_INSTANCE")) else None
    except NotFoundError:
        return None
    return instance if instance and (instance.kind == InstanceKind.SPAWN or instance.record.get("runtime")) else None


def session_instance(workspace: Workspace, soul_name: str | None, host: str, payload: Mapping[str, Any]) -> Instance:
    if named := named_instance(workspace):
        return named
    session = str(payload.get("session_id"))[:200]
    own = Instance(workspace, instance_id_of(host, session, workspace.pick_soul(soul_name)))
    if own.exists and own.status == InstanceStatus.OPEN:
        return own
    from harness.connect.hooks import join_session

    return join_session(workspace, soul_name, host, payload)


class Turn:
    def __init__(self, instance: Instance, host: str, payload: Mapping[str, Any]) -> None:
        self._instance, self._host, self._payload = instance, host, payload
        self._struggles = Struggles(instance)
        # The index needs mending or bringing up to date, which is no job for a hook.
        self.wants_refresh = False

    def prompt(self) -> str:
        entries, waiting = self._entries_for_prompt(), self._instance.path / WAITING_BRIEF
        brief = read_text_or(waiting).strip()
        waiting.unlink(missing_ok=True)
        return "\n\n".join(filter(None, (brief, entries)))

    def _entries_for_prompt(self) -> str:
        from harness.search.lookout import Asked, Question

        instance, project, text = self._instance, self._instance.project, str(self._payload.get("prompt") or "").strip()
        if not text or text.startswith(REMINDER_MARK):
            return ""
        self._struggles.hear(text)
        if len(text) > 2 * _PROMPT_EDGE:
            text = f"{text[:_PROMPT_EDGE]}\n{text[-_PROMPT_EDGE:]}"
        question = Question(instance.workspace, instance.soul, Asked.HOOK, text, project)

        def choose(shelf: "Shelf", shown: Collection[str]) -> tuple[str, list[str]]:
            from harness.search.unasked import CONSIDERED, bearing_on

            if (found := question.hits()) is None:
                hits = bearing_on(shelf.search(text, project, CONSIDERED))
            else:
                hits = shelf.at((hit.path for hit in found), project)
            texts = {hit.path: each for hit in hits if hit.path not in shown and (each := shelf.spelled(hit, project))}
            return shelf.wording("prompt", entries="\n\n".join(texts.values())) if texts else "", list(texts)

        with closing(question):
            return self._serve(choose, Use.GIVEN)

    def tool(self) -> str:
        from harness.connect.tool_results import outcome_of

        if not (outcome := outcome_of(self._host, self._payload)):
            return ""
        mark = Mark.WORKED if not outcome.failed else Mark.FAULTED if outcome.is_of_the_code else Mark.BLOCKED
        culprit = outcome.culprit if mark == Mark.BLOCKED else None
        self._struggles.see(mark, [step.job for step in outcome.working if culprit in (None, step)])
        if not outcome.failed:
            return ""
        from harness.instance.hints import hints_for

        project = self._instance.project
        return self._serve(
            lambda shelf, shown: hints_for(shelf, outcome, project, shown, lambda: self._unconfirmed(outcome)),
            Use.HINTED,
        )

    def stop(self) -> str:
        """Why the agent should go on. Empty nearly always."""
        answer = str(self._payload.get("last_assistant_message") or self._payload.get("prompt_response") or "")
        self._struggles.mark(Mark.ASKED if answer.rstrip().endswith("?") else Mark.ANSWERED)
        if self._payload.get("stop_hook_active") or not (what := self._struggles.unsettled):
            return ""
        self._struggles.mark(Mark.SETTLED)
        from harness.instance.capture import Origin
        from harness.instance.notes import read_notes
        from harness.soul.soul import Soul

        instance = self._instance
        if any(note.origin not in (Origin.TRANSCRIPT, Origin.REMEDY) for note in read_notes(instance)):
            return ""
        if Soul(instance.workspace, instance.soul).settings().text("capture_reminder") == "off":
            return ""
        instance.log(f"Asked the agent to capture, because {what}.")
        return f"{REMINDER_MARK} {load_prompt('agents/hosted/stop.md', instance.workspace.root, what=what)}"

    def _serve(self, choose: "Callable[[Shelf, Collection[str]], tuple[str, list[str]]]", how: Use) -> str:
        import sqlite3

        from harness.search.shelf import has_changed, shelf_as_it_stands

        instance, helper = self._instance, str(self._payload.get("agent_id") or "")
        self.wants_refresh = has_changed(instance.workspace, instance.soul)
        try:
            with shelf_as_it_stands(instance.workspace, instance.soul) as shelf:
                text, uses = choose(shelf, in_context(instance, helper))
                self.wants_refresh |= shelf.is_behind
        except (sqlite3.DatabaseError, ValueError):
            self.wants_refresh = True
            return ""
        if not uses:
            return ""
        # Calls that fail side by side have their hooks run side by side.
        with locked(instance.path / ".serving.lock", f"The instance {instance.id}", wait=0.2):
            if in_context(instance, helper).issuperset(uses):
                return ""
            for path in uses:
                is_listed = how == Use.GIVEN and path in shelf.shortened
                record_in_context(instance, [path], Use.LISTED if is_listed else how, helper)
        return text

    def _unconfirmed(self, outcome: "Outcome") -> "Remedy | None":
        from harness.instance.remedies import unconfirmed_for
        from harness.soul.soul import Soul

        soul = Soul(self._instance.workspace, self._instance.soul)
        return unconfirmed_for(soul, soul.settings(), outcome, self._instance.project)
