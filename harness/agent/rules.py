"""Patterns that allow or deny commands and MCP tools. An allow rule is read narrowly, and a deny rule broadly."""

import glob
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from harness.agent.command_line import Suspect, Word, plain_steps, suspects
from harness.base.config import Settings
from harness.base.errors import UsageError

MCP_PREFIX = "mcp__"
_OWN_TOOLS = ("read_file", "write_file", "edit_file", "search_files", "run_command")
# A rule that we offer leaves the arguments open only after one of these. Any other command is offered word for word.
_ROUTINE = re.compile(
    r"(?:(?:uv|poetry|pdm) run |bundle exec |npx )?(?:python[\d.]* -m )?"
    r"(?:pytest|unittest|mypy|pyright|ruff (?:check|format)|jest|vitest|eslint|tsc|rspec|ls|cat|head|tail|wc|grep|echo"
    r"|git (?:status|diff|log|show|blame|add|commit)|(?:npm|pnpm|yarn|bun) (?:test|run \w[\w:-]*)"
    r"|(?:cargo|go|dotnet) (?:test|build|check|clippy|vet|fmt))(?= |$)"
)
# A longer command holds a script or a file's contents, and will not come again.
_LONGEST_OFFER = 200


class Rule:
    def __init__(self, text: str) -> None:
        self.text = text.strip()
        steps = plain_steps(self.text)
        if not steps or len(steps) > 1 or steps[0][0].text in _OWN_TOOLS:
            raise UsageError(
                f"{text!r} cannot be an allow or deny rule.",
                'Give one command, such as "pytest *", with no variable, brackets, redirection, && or |. '
                'Or name MCP tools, as in "mcp__tracker__*".',
            )
        self._words = steps[0]
        self._patterns = [
            "".join(text if is_bare and text == "*" else glob.escape(text) for text, is_bare in word.pieces)
            for word in self._words
        ]

    @property
    def is_for_tools(self) -> bool:
        return self.text.startswith(MCP_PREFIX)

    def names(self, tool: str) -> bool:
        """A server's name alone stands for all its tools."""
        pattern = re.sub(r"[^A-Za-z0-9_*-]", "_", self.text)
        is_server = pattern.count("__") == 1
        return self.is_for_tools and (fnmatchcase(tool, pattern) or (is_server and fnmatchcase(tool, pattern + "__*")))

    def allows(self, step: list[Word]) -> bool:
        is_open = self._patterns[-1] == "*"
        fixed = len(self._patterns) - is_open
        if self.is_for_tools or len(step) < fixed or (len(step) > fixed and not is_open):
            return False
        return all(map(_covers, self._words[:fixed], self._patterns, step))

    def denies(self, suspect: Suspect) -> bool:
        """The program under any path, with the rule's other words anywhere among its arguments."""
        program, *wanted = self._patterns
        for place, word in enumerate(suspect.words if suspect.is_wrapped else suspect.words[:1]):
            if fnmatchcase(word.rpartition("/")[2], re.sub(r".*/(?!\*$)", "", program)) or fnmatchcase(word, program):
                given = suspect.words[place + 1 :]
                return all(each == "*" or any(fnmatchcase(word, each) for word in given) for each in wanted)
        return False


def _covers(own: Word, pattern: str, word: Word) -> bool:
    if own.typed == word.typed:
        return True
    if ("*", True) not in own.pieces:
        return own.text == word.text and not (own.expands or word.expands)
    # `docs/*` is not meant to lead out of docs.
    return fnmatchcase(word.text, pattern) and ".." not in word.text.split("/")


class Rules:
    def __init__(self, allow: Iterable[str] = (), deny: Iterable[str] = ()) -> None:
        self.allow, self.deny = list(map(Rule, allow)), list(map(Rule, deny))

    @classmethod
    def of(cls, settings: Settings) -> "Rules":
        return cls(settings.items("allow"), settings.items("deny"))

    def against_command(self, command: str) -> str:
        """The deny rule that it breaks, if any."""
        found = suspects(command) if self.deny else ()
        return next((rule.text for each in found for rule in self.deny if rule.denies(each)), "")

    def against_tool(self, name: str) -> str:
        return next((rule.text for rule in self.deny if rule.names(name)), "")

    def allows_command(self, command: str) -> bool:
        steps = plain_steps(command) if self.allow else None
        return steps is not None and all(map(self._allows, steps))

    def allows_tool(self, name: str) -> bool:
        return any(rule.names(name) for rule in self.allow)

    def offer(self, command: str) -> tuple[str, ...]:
        """The narrow rules that would let it run. Empty where there are none."""
        offers = [_narrow_rule(step) for step in plain_steps(command) or () if not self._allows(step)]
        return tuple(dict.fromkeys(offers)) if all(offers) else ()

    def _allows(self, step: list[Word]) -> bool:
        return any(rule.allows(step) for rule in self.allow)


def _narrow_rule(step: list[Word]) -> str:
    typed = " ".join(word.typed for word in step)
    folder = step[0].typed[: step[0].typed.rfind("/") + 1]
    routine = _ROUTINE.match(typed, len(folder))
    fixed = typed[: routine.end()] if routine else typed
    # As a rule, the star of `rm *` would mean any arguments.
    has_star = any(("*", True) in word.pieces for word in step[: len(fixed.split())])
    if has_star or len(fixed) > _LONGEST_OFFER or "\n" in fixed or step[0].text.startswith((MCP_PREFIX, *_OWN_TOOLS)):
        return ""
    return f"{fixed} *" if routine else fixed
