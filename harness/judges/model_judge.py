"""The memory-harvest agent on a model: a fresh context for each request, and tools that only read."""

import json
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from harness.base.config import Settings
from harness.base.files import inside, read_text
from harness.base.git import Git
from harness.base.project import Project
from harness.base.secrets import redact
from harness.base.text import one_line
from harness.instance.evidence import clip
from harness.judges import wire
from harness.judges.abridging import abridged
from harness.judges.protocol import STAYS_PENDING, JudgeError, Judgement, Request, TooLargeError, UnavailableError
from harness.judges.verdicts import MalformedAnswerError, json_values, parse_verdicts, strict_schema
from harness.loop.agent import Agent, Limits, RunStatus, Tool, ToolError
from harness.providers.messages import Json, Message, ToolSpec, Usage
from harness.providers.model import AuthError, ContextOverflowError, DeclinedError, Model, ModelError
from harness.search.index import Index
from harness.soul.soul import Soul

_LONGEST_RESULT = 12_000


class ModelJudge:
    is_outside = True

    def __init__(self, model: Model, soul: Soul, settings: Settings) -> None:
        self.name = model.name
        self.usage = Usage()
        self.parallel = settings.number("harvest_parallel")
        self._model = model
        self._soul = soul
        tokens, reply_tokens = (settings.number(name) or None for name in ("harvest_max_tokens", "max_reply_tokens"))
        self._limits = Limits(settings.number("harvest_max_turns"), tokens, reply_tokens)
        self._instructions = wire.instructions(soul)
        self._counting = threading.Lock()

    def judge(self, request: Request) -> Judgement:
        instructions, payload = abridged(self._instructions, wire.payload(request))
        question = json.dumps(payload, ensure_ascii=False, separators=(",", ":"))
        tools = _reading_tools(self._soul, request.cases[0].project)
        return wire.read_answer(self.ask(instructions, question, strict_schema(), tools), self.name)

    def ask(self, instructions: str, question: str, schema: Json, tools: Sequence[Tool] = ()) -> str:
        agent = Agent(self._model, [instructions], tools, self._limits, schema, answer_on_last_turn=True)
        try:
            messages = [Message("user", question)]
            outcome = agent.run(messages)
            if outcome.status == RunStatus.DONE and outcome.schema_withheld and not _is_well_formed(outcome.text):
                # It has read what it wanted to. On a last turn tools are forbidden, so the schema can be enforced.
                agent.limits = replace(self._limits, turns=1)
                outcome = agent.run(messages[:-1])
        except AuthError as error:
            raise UnavailableError(error.message, error.hint) from error
        except (ContextOverflowError, DeclinedError) as error:  # Smaller requests find the note that causes it.
            raise TooLargeError(error.message, error.hint) from error
        except ModelError as error:
            raise JudgeError(error.message, error.hint) from error
        finally:
            with self._counting:
                self.usage += agent.usage
        if outcome.status == RunStatus.REFUSED:
            why = f": {one_line(redact(outcome.text), 300)}" if outcome.text.strip() else "."
            raise TooLargeError(f"The judge {self.name} refused{why}", STAYS_PENDING)
        if outcome.status == RunStatus.TRUNCATED:
            remedy = " Raise the setting max_reply_tokens." if self._limits.output_tokens else ""
            raise TooLargeError(f"The answer of {self.name} was truncated.", STAYS_PENDING + remedy)
        if outcome.status != RunStatus.DONE:
            limit = "harvest_max_turns" if outcome.status == RunStatus.TURN_LIMIT else "harvest_max_tokens"
            raise JudgeError(f"The judge {self.name} reached the cap {limit} without giving verdicts.", STAYS_PENDING)
        return outcome.text


def _is_well_formed(answer: str) -> bool:
    try:
        return not parse_verdicts(json_values(answer))[1]
    except MalformedAnswerError:
        return False


def _reading_tools(soul: Soul, project: Project | None) -> list[Tool]:
    def search_soul(query: str) -> str:
        with Index(soul) as index:
            hits = index.search(query, project, 8)
        return "\n".join(f"{hit.path}: {hit.title}" for hit in hits) or "Nothing matches."

    def read_entry(path: str) -> str:
        entry = soul.entry(path)
        if not entry.applies_to(project):
            raise ToolError(f"{path} belongs to another project.")
        return f"# {entry.title}\n\n{entry.claim}"

    def root() -> Path:
        if project is None or not Path(project.path).is_dir():
            raise ToolError("The project's files are not on this machine. Judge from the note.")
        return Path(project.path)

    def read_project_file(path: str) -> str:
        file = inside(root(), path)
        if file.is_dir():
            return "\n".join(sorted(item.name + "/" * item.is_dir() for item in file.iterdir()))
        if ".git" in file.parts or file.name.startswith(".env"):
            raise ToolError(f"{path} may hold secrets, and is not shown.")
        return read_text(file)

    def search_project(text: str) -> str:
        options = ("--no-index", "--exclude-standard", "-I", "-n", "-i", "-F", "--max-count=3")
        found = Git(root()).text("grep", *options, "-e", text, check=False).split("\n")
        return "\n".join(clip(line, 300) for line in found[:40] if "/.env" not in f"/{line}") or "Nothing matches."

    return [
        _tool(search_soul, "query", "Search the soul for entries beyond a note's neighbours."),
        _tool(read_entry, "path", "Read one entry of the soul, whole."),
        _tool(read_project_file, "path", "Read a file of the project, or list a folder."),
        _tool(search_project, "text", "Find exact text in the project's files, to see whether they already say it."),
    ]


def _tool(function: Callable[[str], str], argument: str, description: str) -> Tool:
    schema = {"type": "object", "properties": {argument: {"type": "string"}}, "required": [argument]}
    return Tool(
        ToolSpec(function.__name__, description, schema | {"additionalProperties": False}),
        lambda **given: redact(clip(function(given[argument]), _LONGEST_RESULT)),
    )
