"""The one YAML reader. Scalars stay strings, so `no`, `1.10` and `12:30` mean what a person typed."""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from harness.base.errors import LimitError, UnreadableError
from harness.base.files import MIB

MAX_BYTES = MIB
MAX_DEPTH = 64
MAX_NODES = 10_000

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_NULLS = ("", "~", "null", "Null", "NULL")
_DEEP_BRACKETS = re.compile(rf"[\[{{]{{{MAX_DEPTH + 1}}}")
_ISSUE_NUMBER = re.compile(r"\s+#\d")
_TOP_LEVEL_KEY = re.compile(r"""(?:"([^"]+)"|'([^']+)'|([^\s#'"\[{-][^:]*?))[ \t]*:(?:\s|$)""")


def load(text: str, name: str) -> Any:
    if len(text.encode(errors="replace")) > MAX_BYTES:
        raise LimitError(f"{name} is over the 1 MiB limit for YAML.", "Shorten it.")
    try:
        return _Builder(text, name).document()
    except (yaml.YAMLError, UnicodeError) as error:
        if _DEEP_BRACKETS.search(text):
            raise _too_deep(name) from None  # The scanner gives up on these before it yields one event.
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        raise UnreadableError(
            f"{name} is not valid YAML{where}: {problem}.",
            "Indent with spaces, and put quotes around a value that holds `: ` or starts with a symbol.",
        ) from None


def load_mapping(text: str, name: str) -> dict[str, Any]:
    value = load(text, name)
    if value is not None and not isinstance(value, dict):
        raise UnreadableError(f"{name} is not a set of `key: value` lines.", "Write it as one.")
    return value or {}


def blocks(text: str) -> list[tuple[str | None, str]]:
    """The text cut at each top-level key. Comments and blank lines between keys are blocks with no key."""
    found: list[tuple[str | None, list[str]]] = [(None, [])]
    between: list[str] = []
    for line in re.findall(r"[^\n]*\n|[^\n]+", text):
        if match := _TOP_LEVEL_KEY.match(line):
            found += [(None, between), (match[1] or match[2] or match[3], [line])]
            between = []
        elif not line.strip() or line.startswith("#") or line.rstrip() == "...":
            between.append(line)
        else:
            found[-1][1].extend([*between, line])
            between = []
    return [(key, "".join(lines)) for key, lines in [*found, (None, between)] if lines]


def salvage(text: str, name: str) -> dict[str, Any]:
    """What can be read of a malformed mapping, key by key. A value that will not parse is taken as it was typed."""
    mapping: dict[str, Any] = {}
    parts = blocks(text)
    if len(parts) > MAX_NODES:
        raise LimitError(f"{name} is over the limit of {MAX_NODES:,} YAML nodes.", "Shorten it.")
    for key, block in parts:
        if key is None:
            continue
        try:
            mapping.update(load_mapping(block, name))
        except LimitError:
            raise
        except UnreadableError:
            typed = " ".join(block.partition(":")[2].split())
            mapping[key] = typed[1:-1] if len(typed) > 1 and typed[0] == typed[-1] and typed[0] in "'\"" else typed
    return mapping


def _too_deep(name: str) -> LimitError:
    return LimitError(f"{name} is over the limit of {MAX_DEPTH} levels of YAML nesting.", "Flatten it.")


class _Builder:
    """Builds values from the parser's events, which is where size, depth and aliases can be bounded."""

    def __init__(self, text: str, name: str) -> None:
        self.events: Iterator[Any] = yaml.parse(text, Loader=_LOADER)
        self.lines = text.split("\n") if "#" in text else []
        self.name = name
        self.nodes = 0
        self.deepest = 0
        self.anchors: dict[str, tuple[Any, int, int]] = {}

    def document(self) -> Any:
        values = [self.value(event, 1) for event in self.events if isinstance(event, yaml.NodeEvent)]
        values = [value for value in values if value is not None]
        if len(values) > 1:
            raise UnreadableError(f"{self.name} holds several YAML documents.", "Remove the `---` between them.")
        return values[0] if values else None

    def value(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise yaml.MarkedYAMLError(problem=f"*{event.anchor} names no anchor", problem_mark=event.start_mark)  # type: ignore[arg-type]
            value, size, height = self.anchors[event.anchor]
            self.spend(size, depth + height)
            return value
        nodes_before, deepest_before, self.deepest = self.nodes, self.deepest, 0
        self.spend(1, depth)
        if isinstance(event, yaml.ScalarEvent):
            value = self.scalar(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self.value(item, depth + 1) for item in self.children()]
        else:
            value = self.mapping(depth)
        if event.anchor:
            self.anchors[event.anchor] = (value, self.nodes - nodes_before, self.deepest - depth)
        self.deepest = max(self.deepest, deepest_before)
        return value

    def scalar(self, event: Any) -> str | None:
        text: str = event.value
        if event.style:
            return text
        if event.end_mark.line < len(self.lines):
            # To YAML `fix issue #12` ends in a comment, but nobody means that.
            rest = self.lines[event.end_mark.line][event.end_mark.column :]
            if _ISSUE_NUMBER.match(rest):
                return f"{text}{rest}".strip()
        return None if text in _NULLS else text

    def mapping(self, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        inherited: dict[str, Any] = {}
        for event in self.children():
            key = str(self.value(event, depth + 1))
            value = self.value(next(self.events), depth + 1)
            if key in mapping:
                raise yaml.MarkedYAMLError(problem=f"the key {key!r} appears twice", problem_mark=event.start_mark)
            if key == "<<" and isinstance(value, dict):
                inherited |= value
            else:
                mapping[key] = value
        return inherited | mapping

    def children(self) -> Iterator[Any]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event

    def spend(self, nodes: int, depth: int) -> None:
        self.nodes += nodes
        self.deepest = max(self.deepest, depth)
        if depth > MAX_DEPTH:
            raise _too_deep(self.name)
        if self.nodes > MAX_NODES:
            raise LimitError(
                f"{self.name} is over the limit of {MAX_NODES:,} YAML nodes, aliases expanded.", "Shorten it."
            )
