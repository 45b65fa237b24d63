"""What a run may do without asking."""

import copy
import shlex
from collections import Counter
from collections.abc import Callable, Iterable
from enum import StrEnum
from pathlib import Path
from typing import Literal, NamedTuple

from harness.agent.rules import Rule, Rules
from harness.agent.tool_specs import sections
from harness.base import notices
from harness.base.bundled import load_prompt
from harness.base.config import Mode, add_to_user_list
from harness.base.errors import SoulError
from harness.loop.agent import ToolError

# A `call` is one of an MCP server's tools. `trust` is only ever asked: may a project's MCP servers start?
Action = Literal["edit", "command", "call", "trust"]
Standing = Literal["allowed", "asks", "unattended", "forbidden"]


class Question(NamedTuple):
    """`subject` is the path, the whole command or the tool. `diff` is what an edit would change, or a call's arguments.

    `why` is set for an edit that counts as a command. `rules` would allow this and its like.
    """

    action: Action
    subject: str
    diff: str = ""
    why: str = ""
    rules: tuple[str, ...] = ()


class Keep(StrEnum):
    SESSION = "session"
    SAVED = "saved"


class Answer(NamedTuple):
    """`always` allows this kind of action for the rest of the session, and `keep` only the question's rules.

    `reason` goes to the model with a refusal.
    """

    allowed: bool
    always: bool = False
    reason: str = ""
    keep: Keep | None = None


Ask = Callable[[Question], Answer]


class Permissions:
    """A deny rule comes first, then plan mode, then whatever allows."""

    def __init__(self, mode: Mode, ask: Ask | None, rules: Rules | None = None) -> None:
        """With no way to `ask`, what would be asked is refused."""
        self.ask, self.rules = ask, rules or Rules()
        self.unasked: Counter[Action] = Counter()
        # The allow rules that what was refused unasked lacked, and how often each deny rule refused something.
        self.rules_needed: list[str] = []
        self.denied: Counter[str] = Counter()
        # What the person said with each refusal, until the conversation takes it.
        self.reasons: list[str] = []
        self._mode = mode
        self._granted: set[Action] = set()
        # The model is not told of later ones: to change a tool's words would spoil the provider's cache.
        self._first_allowed = list(self.rules.allow)

    @property
    def mode(self) -> Mode:
        return self._mode

    @mode.setter
    def mode(self, mode: Mode) -> None:
        """Whoever chooses a mode expects it to hold, so an earlier "all" ends."""
        self._mode = mode
        self._granted.clear()

    def for_child(self, deny: Iterable[str] = ()) -> "Permissions":
        """These, less what `deny` adds. The child asks the same person, and its refusals are counted here."""
        child = copy.copy(self)
        child.reasons, child._granted = [], set(self._granted)
        child.rules = copy.copy(self.rules)
        known = {rule.text for rule in self.rules.deny}
        child.rules.deny = [*self.rules.deny, *(Rule(text) for text in deny if text not in known)]
        return child

    def rule(self, action: Action, *, only_reads: bool = False) -> Standing:
        """What the mode alone says."""
        if self.mode == Mode.PLAN and not only_reads:
            return "forbidden"
        if self.mode == Mode.AUTO or (self.mode, action) == (Mode.EDIT, "edit"):
            return "allowed"
        return "asks" if self.ask else "unattended"

    def words(self, action: Action, root: Path) -> str:
        """What the model is told about edits or commands. `root` is the workspace's."""
        standing = self.rule(action)
        allow, deny = (
            ", ".join(f"`{rule.text}`" for rule in rules if action == "command" and not rule.is_for_tools)
            for rules in (self._first_allowed, self.rules.deny)
        )
        said = sections(load_prompt("agents/instance/modes.md", root))
        has_rules = allow and standing in ("asks", "unattended")
        parts = [said.get(f"{standing} but for rules", ""), f"{allow}."] if has_rules else [said.get(standing, "")]
        return " ".join(parts + ([said.get("denied", ""), f"{deny}."] if deny else [])).strip()

    def require_edit(self, path: str, diff: Callable[[], str], why_it_runs: Callable[[], str]) -> None:
        """A file that makes something run later needs what any command at all would need, so no rule allows it."""
        why = "" if self._is_free("command") else why_it_runs()
        self.require("command" if why else "edit", path, diff, why)

    def require(self, action: Action, subject: str, diff: Callable[[], str] = str, why: str = "") -> None:
        is_command = action == "command" and not why
        if is_command:
            self._refuse_if_denied(self.rules.against_command(subject))
        if self._is_free(action) or (is_command and self.mode != Mode.PLAN and self.rules.allows_command(subject)):
            return
        offer = self.rules.offer(subject) if is_command else ()
        self._settle(Question(action, subject, why=why, rules=offer), self.rule(action), diff)

    def require_call(self, tool: str, arguments: str, *, only_reads: bool) -> None:
        """`only_reads` is the server's own claim. It allows nothing, but lets plan mode ask as ask mode does."""
        self._refuse_if_denied(self.rules.against_tool(tool))
        standing = self.rule("call", only_reads=only_reads)
        is_allowed = standing == "allowed" or "call" in self._granted or self.rules.allows_tool(tool)
        if standing == "forbidden" or not is_allowed:
            self._settle(Question("call", tool, rules=(tool,)), standing, lambda: arguments)

    @property
    def mode_needed(self) -> Mode | None:
        """The mode that would have allowed everything that was refused unasked."""
        needs_auto = self.unasked["command"] or self.unasked["call"]
        return Mode.AUTO if needs_auto else Mode.EDIT if self.unasked["edit"] else None

    def _is_free(self, action: Action) -> bool:
        return self.rule(action) == "allowed" or (action in self._granted and self.mode != Mode.PLAN)

    def _refuse_if_denied(self, rule: str) -> None:
        if rule:
            self.denied[rule] += 1
            raise RefusedError(f"Refused: the rule `{rule}` denies it in every mode. Do not try another way to do it.")

    def _settle(self, question: Question, standing: Standing, diff: Callable[[], str]) -> None:
        if standing == "forbidden" or self.ask is None:
            self.unasked[question.action] += 1
            if standing != "forbidden":
                self.rules_needed += [rule for rule in question.rules if rule not in self.rules_needed]
            raise RefusedError(_refusal(question, standing))
        answer = self.ask(question._replace(diff=diff()))
        if not answer.allowed:
            if answer.reason:
                self.reasons.append(answer.reason)
            said = answer.reason and f" They said: {answer.reason}"
            raise RefusedError(f"The user refused this {question.action}.{said}")
        if answer.always:
            self._granted.add(question.action)
        for rule in question.rules if answer.keep else ():
            self.rules.allow.append(Rule(rule))
            if answer.keep == Keep.SAVED:
                _save(rule)


def allow_flags(rules: Iterable[str]) -> str:
    return " ".join(f"--allow {shlex.quote(rule)}" for rule in rules)


def _refusal(question: Question, standing: Standing) -> str:
    why = question.why and f" Changing {question.subject} counts as a command: {question.why}."
    if standing == "forbidden":
        return f"Refused: plan mode only reads.{why}"
    if question.rules:
        why = f" The user can allow it with: {allow_flags(question.rules)}"
    elif question.action == "command" and not why:
        why = (
            " Rules allow only plain commands: no $ or backquotes, redirection to a file, variable in front, "
            "brackets, loop or &."
        )
    return f"Refused: it needs approval, and nobody is there to ask.{why}"


def _save(rule: str) -> None:
    try:
        add_to_user_list("allow", rule)
    except (SoulError, OSError) as error:
        notices.warn(f"The rule `{rule}` could not be saved, so it holds only for this session: {error}")


class RefusedError(ToolError):
    """The call was not allowed, so nothing ran."""
