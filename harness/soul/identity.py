"""soul.yaml: who the soul is, and its settings."""

from dataclasses import dataclass
from typing import Any

from harness.base import yaml_reader
from harness.base.errors import UnreadableError, require_format

FORMAT = 1


@dataclass(frozen=True)
class Identity:
    name: str
    role: str
    version: str
    character: str
    # People write these three as lists, as groups of lists or as mappings, so their shape is kept.
    values: Any
    principles: Any
    code_preferences: Any
    evolution_count: int
    settings: dict[str, Any]


def parse_identity(text: str, file_name: str, soul_name: str) -> Identity:
    fields = yaml_reader.load_mapping(text, file_name)
    require_format(fields.get("format"), FORMAT, file_name)

    def group(key: str) -> dict[str, Any]:
        value = fields.get(key) or {}
        if not isinstance(value, dict):
            raise UnreadableError(f"In {file_name}, `{key}` is not a mapping.", "Indent `key: value` lines under it.")
        return value

    identity = group("identity")
    evolutions = str(group("metadata").get("evolution_count") or "0")
    return Identity(
        name=str(identity.get("name") or soul_name),
        role=outline(identity.get("role")),
        version=str(identity.get("version") or ""),
        character=outline(fields.get("character")),
        values=fields.get("values") or [],
        principles=fields.get("principles") or {},
        code_preferences=fields.get("code_preferences") or {},
        evolution_count=int(evolutions) if evolutions.isdecimal() else 0,
        settings=group("settings"),
    )


def outline(value: Any, indent: str = "") -> str:
    """Any YAML value as markdown: text as it is, lists and mappings as nested bullets."""
    if isinstance(value, list):
        items = [item for item in value if item]
        return "\n".join(
            f"{indent}- {item.strip()}" if isinstance(item, str) else outline(item, indent) for item in items
        )
    if isinstance(value, dict):
        return "\n".join(
            f"{indent}- {key}: {item.strip()}"
            if isinstance(item, str)
            else f"{indent}- {key}:\n{outline(item, indent + '  ')}".rstrip()
            for key, item in value.items()
        )
    return str(value or "").strip()
