"""Writing YAML, and editing it so that every key left alone keeps its bytes."""

import io
import json
import re
from collections.abc import Mapping
from typing import Any

from harness.base import yaml_reader
from harness.base.errors import UnreadableError

_PLAIN = re.compile(r"[^\W\d_][^\x00-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff\ud800-\udfff]*")
_DATE = re.compile(r"\d{4}-\d\d-\d\d(T\d\d:\d\d:\d\d(Z|[+-]\d\d:\d\d))?")
_MISREAD = re.compile(r":\s|\s#|[:\s]$|---|^(y|n|yes|no|on|off|true|false|null)$", re.IGNORECASE)
_NEEDS_ESCAPE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_SURROGATE = re.compile("[\ud800-\udfff]")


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
    for key, block in yaml_reader.blocks(text if text.endswith("\n") or not text else text + "\n"):
        if key is None or key not in changes:
            edited.append(block)
        elif (value := remaining.pop(key, None)) is not None:
            edited.append(_edit_block(block, key, value))
    return "".join(edited) + dump({key: value for key, value in remaining.items() if value is not None})


def _edit_block(block: str, key: str, value: Any) -> str:
    try:
        old = yaml_reader.load_mapping(block, key).get(key)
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
