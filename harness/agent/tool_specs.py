"""What a model is told of a tool: its arguments come from its function, and its words from markdown."""

import inspect
import re
from collections.abc import Callable

from harness.providers.messages import ToolSpec

_JSON_TYPES = {str: "string", int: "integer", bool: "boolean"}
_ARGUMENT = re.compile(r"^- (\w+): (.*)$", re.MULTILINE)


def sections(text: str) -> dict[str, str]:
    parts = (part.partition("\n") for part in re.split(r"(?m)^## ", text)[1:])
    return {heading.strip(): body.strip() for heading, _, body in parts}


def spec_of(run: Callable[..., str], words: dict[str, str]) -> ToolSpec:
    text = words.get(run.__name__, "")
    described = dict(_ARGUMENT.findall(text))
    arguments = inspect.signature(run).parameters.values()
    parameters = {
        "type": "object",
        "properties": {
            each.name: {"type": _JSON_TYPES[each.annotation], "description": described.get(each.name, "")}
            for each in arguments
        },
        "required": [each.name for each in arguments if each.default is each.empty],
        "additionalProperties": False,
    }
    return ToolSpec(run.__name__, " ".join(_ARGUMENT.sub("", text).split()), parameters)
