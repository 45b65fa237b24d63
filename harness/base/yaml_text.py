"""The one YAML reader, and its writer.

Scalars stay strings, so `no`, `1.10` and `12:30` mean what a person typed. In an edit, every key that is left alone
keeps its bytes.
"""

import io
import json
import re
from collections.abc import Iterator, Mapping
from enum import StrEnum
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
_NO_COMMENT = re.compile(r"\s+#[\d<\[{!(]")
_TOP_LEVEL_KEY = re.compile(r"""(?:"([^"]+)"|'([^']+)'|([^\s#'"\[{-][^:]*?))[ \t]*:(?:\s|$)""")

_PLAIN = re.compile(r"[^\W\d_][^\x00-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff\ud800-\udfff]*")
_DATE = re.compile(r"\d{4}-\d\d-\d\d(T\d\d:\d\d:\d\d(Z|[+-]\d\d:\d\d))?")
_MISREAD = re.compile(r":\s|\s#|[:\s]$|---|^(y|n|yes|no|on|off|true|false|null)$", re.IGNORECASE)
_NEEDS_ESCAPE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_SURROGATE = re.compile("[\ud800-\udfff]")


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


def load_leniently(text: str, name: str) -> tuple[dict[str, Any], str]:
    """As much of a mapping as can be read, and what is wrong with it. Raises only LimitError."""
    mapping, problem = _try_mapping(text, name)
    return salvage(text, name) if problem else mapping, problem


def salvage(text: str, name: str) -> dict[str, Any]:
    """What can be read of a malformed mapping, key by key. A value that will not parse is taken as it was typed."""
    mapping: dict[str, Any] = {}
    parts = blocks(text)
    if len(parts) > MAX_NODES:
        raise LimitError(f"{name} is over the limit of {MAX_NODES:,} YAML nodes.", "Shorten it.")
    for key, block in parts:
        if key is not None:
            read, is_faulty = _try_mapping(block, name)
            typed = " ".join(block.partition(":")[2].split())
            is_quoted = len(typed) > 1 and typed[0] == typed[-1] and typed[0] in "'\""
            mapping |= {key: typed[1:-1] if is_quoted else typed} if is_faulty else read
    return mapping


def _try_mapping(text: str, name: str) -> tuple[dict[str, Any], str]:
    try:
        return load_mapping(text, name), ""
    except LimitError:
        raise
    except UnreadableError as error:
        return {}, error.message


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
            # To YAML `fix issue #12` or `a #<path> fragment` ends in a comment, but nobody means that.
            rest = self.lines[event.end_mark.line][event.end_mark.column :]
            if _NO_COMMENT.match(rest):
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


def inline(value: Any, *, nested: bool = False) -> str:
    """The value on one line, in a form that any YAML reader takes the same way."""
    if isinstance(value, Mapping):
        pairs = (f"{inline(key, nested=True)}: {inline(item, nested=True)}" for key, item in value.items())
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(inline(item, nested=True) for item in value) + "]"
    if not isinstance(value, str):
        return json.dumps(value)
    plain = _PLAIN.fullmatch(value) and not _MISREAD.search(value) and not (nested and re.search(r"[,\[\]{}?]", value))
    if plain or _DATE.fullmatch(value):
        return value
    quoted = json.dumps(_SURROGATE.sub("\ufffd", value), ensure_ascii=False)
    # Some frontmatter readers cut at the first `---`, even inside quotes.
    return _NEEDS_ESCAPE.sub(lambda match: f"\\u{ord(match[0]):04x}", quoted).replace("---", "-\\x2d-")


def dump(mapping: Mapping[str, Any], indent: str = "") -> str:
    lines = []
    for key, value in mapping.items():
        start = f"{indent}{inline(key)}:"
        if isinstance(value, Mapping) and value:
            lines.append(f"{start}\n{dump(value, indent + '  ')}")
        elif isinstance(value, list) and value and all(isinstance(item, Mapping) and item for item in value):
            items = (f"{indent}  - {dump(item, indent + '    ').lstrip(' ')}" for item in value)
            lines.append(f"{start}\n{''.join(items)}")
        else:
            lines.append(f"{start} {inline(value)}\n")
    return "".join(lines)


def edit(text: str, changes: Mapping[str, Any]) -> str:
    """Set top-level keys; None removes one. Comments, order and the other keys stay as they are."""
    remaining = dict(changes)
    edited = []
    for key, block in blocks(text if text.endswith("\n") or not text else text + "\n"):
        if key is None or key not in changes:
            edited.append(block)
        elif (value := remaining.pop(key, None)) is not None:
            edited.append(_edit_block(block, key, value))
    return "".join(edited) + dump({key: value for key, value in remaining.items() if value is not None})


def _edit_block(block: str, key: str, value: Any) -> str:
    try:
        old = load_mapping(block, key).get(key)
    except UnreadableError:
        return dump({key: value})
    if block == dump({key: old}):
        return dump({key: value})

    # A person styled this block, and only the slower round-trip library keeps that.
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    editor = YAML()
    editor.preserve_quotes = True
    editor.width = 4096
    editor.representer.add_multi_representer(StrEnum, lambda writer, member: writer.represent_str(str(member)))
    editor.indent(mapping=2, sequence=4, offset=2)
    output = io.StringIO()
    try:
        tree = editor.load(block)
        tree[key] = _update(tree[key], old, value)
        editor.dump(tree, output)
    except (YAMLError, ValueError, KeyError):
        return dump({key: value})
    return output.getvalue()


def _update(node: Any, old: Any, new: Any) -> Any:
    if old == new:
        return node
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old.keys() - new.keys():
            del node[key]
        for key, item in new.items():
            node[key] = _update(node.get(key), old.get(key), item)
        return node
    if isinstance(old, list) and isinstance(new, list):
        for index in reversed(range(len(old))):
            if old[index] not in new:
                del node[index]
        node.extend(item for item in new if item not in old)
        return node
    return new
