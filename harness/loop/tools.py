"""Tools, and running one call. Whatever goes wrong becomes a result that the model can read and correct."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from harness.base.errors import SoulError
from harness.providers.messages import Json, ToolCall, ToolResult, ToolSpec

_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
}


class ToolError(SoulError):
    """A tool could not do what was asked. The model reads the message."""


@dataclass(frozen=True)
class Tool:
    """`run` takes the checked arguments by keyword. It fails by raising any SoulError."""

    spec: ToolSpec
    run: Callable[..., str]


def run_call(tools: Mapping[str, Tool], call: ToolCall) -> ToolResult:
    try:
        if call.problem:
            raise ToolError(call.problem)
        if call.name not in tools:
            raise ToolError(f"There is no tool named {call.name}. The tools are: {', '.join(tools) or 'none'}.")
        tool = tools[call.name]
        return ToolResult(call.id, tool.run(**_checked(call.arguments, tool.spec.parameters)))
    except SoulError as error:
        return ToolResult(call.id, str(error), is_error=True)
    except Exception as error:  # One tool's fault must not cost the whole run.
        return ToolResult(call.id, f"{call.name} failed: {type(error).__name__}: {error}", is_error=True)


def _checked(arguments: Json, schema: Json) -> Json:
    properties = schema.get("properties", {})
    given = {name: value for name, value in arguments.items() if value is not None}
    if unknown := [name for name in given if name not in properties]:
        raise ToolError(f"Unknown argument: {', '.join(unknown)}. The arguments are: {', '.join(properties)}.")
    if missing := [name for name in schema.get("required", ()) if name not in given]:
        raise ToolError(f"Missing argument: {', '.join(missing)}.")
    return {name: _typed(name, value, properties[name].get("type")) for name, value in given.items()}


def _typed(name: str, value: Any, kind: object) -> Any:
    if not isinstance(kind, str) or kind not in _TYPES or type(value) in _TYPES[kind]:
        return value
    # Small models often quote numbers and booleans, and there is no doubt about what they mean.
    if kind == "integer" and str(value).removesuffix(".0").isdecimal():
        return int(str(value).removesuffix(".0"))
    if kind == "boolean" and str(value).lower() in ("true", "false"):
        return str(value).lower() == "true"
    raise ToolError(f"The argument {name} must be of type {kind}.")
