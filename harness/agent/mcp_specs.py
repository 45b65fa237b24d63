"""An MCP tool's name and schema, in the form that every provider accepts.

One tool that a provider refuses would fail every request, so a schema is rebuilt from the few keywords that all take.
The rest goes into descriptions, and the server still checks its own.
"""

import hashlib
import json
import re
from collections.abc import Container
from typing import Any

from harness.providers.messages import Json

_LONGEST_NAME = 64
_TYPES = ("string", "integer", "number", "boolean", "array", "object", "null")
_TOLD = "default format pattern minimum maximum exclusiveMinimum exclusiveMaximum minLength maxLength minItems maxItems"
# References can unfold without end.
_DEEPEST, _MOST_REFERENCES = 12, 200


def valid_name(name: str, taken: Container[str], also: str = "") -> str:
    """`also` are further characters that it may keep."""
    plain = re.sub(rf"[^A-Za-z0-9_{also}-]", "_", name)
    if 0 < len(plain) <= _LONGEST_NAME and plain not in taken:
        return plain
    return f"{plain[: _LONGEST_NAME - 7]}_{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:6]}"


def portable_schema(schema: Json) -> tuple[Json, dict[str, str]]:
    """With the server's own name for each argument."""
    top = _Rebuilder(schema).node(schema, ())
    # No provider takes a choice at the top, so the arguments of every branch are offered.
    choices = [*top.get("anyOf", ()), top]
    properties = {name: each for choice in choices for name, each in choice.get("properties", {}).items()}
    names: dict[str, str] = {}
    for name in sorted(properties, key=lambda name: valid_name(name, (), ".") != name):
        names[valid_name(name, names, ".")] = name
    ours = {own: name for name, own in names.items()}
    return {
        "type": "object",
        "properties": {ours[name]: each for name, each in properties.items()},
        "required": [ours[name] for name in top.get("required", ())],
    }, names


class _Rebuilder:
    def __init__(self, root: Json) -> None:
        self._root, self._references = root, 0

    def node(self, given: object, within: tuple[object, ...]) -> Json:
        if not isinstance(given, dict) or len(within) > _DEEPEST:
            return {}
        inner = (*within, given.get("$ref"))
        built: Json = {}
        for part in (self._target(given.get("$ref"), within), *_listed(given.get("allOf"))):
            built = _merged(built, self.node(part, inner))
        built = _merged(built, self._own(given, inner))
        required = dict.fromkeys(name for name in built.pop("required", ()) if name in built.get("properties", ()))
        if "array" in _listed(built.get("type")):
            built.setdefault("items", {})
        return built | ({"required": list(required)} if required else {})

    def _own(self, given: Json, inner: tuple[object, ...]) -> Json:
        types = [kind for kind in _TYPES if kind in _listed(given.get("type"))]
        told = [f"{key}: {json.dumps(given[key])}" for key in _TOLD.split() if given.get(key) is not None]
        properties = given["properties"] if isinstance(given.get("properties"), dict) else {}
        built = {
            "type": types[0] if len(types) == 1 else types,
            "description": f"{given.get('description') or ''} {f'''({', '.join(told)})''' if told else ''}".strip(),
            "enum": [given["const"]] if "const" in given else _listed(given.get("enum")),
            "anyOf": [self.node(each, inner) for each in _listed(given.get("anyOf") or given.get("oneOf"))],
            "properties": {name: self.node(each, inner) for name, each in properties.items()},
            "required": [name for name in _listed(given.get("required")) if isinstance(name, str)],
            "items": self.node(given.get("items"), inner),
            "additionalProperties": self.node(given.get("additionalProperties"), inner),
        }
        return {key: value for key, value in built.items() if value}

    def _target(self, reference: object, within: tuple[object, ...]) -> object:
        if not isinstance(reference, str) or reference in within or self._references >= _MOST_REFERENCES:
            return None
        self._references += 1
        found: object = self._root if reference.startswith("#") else None
        for step in reference.split("/")[1:]:
            found = found.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(found, dict) else None
        return found


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _merged(first: Json, second: Json) -> Json:
    both = first | second
    if "properties" in both:
        both["properties"] = first.get("properties", {}) | second.get("properties", {})
    if "required" in both:
        both["required"] = first.get("required", []) + second.get("required", [])
    return both
