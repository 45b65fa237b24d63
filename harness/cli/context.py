"""The options that every command shares, and what they select."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any

import click

from harness.cli.options import SHARED, shared_options
from harness.cli.output import print_json, say
from harness.operations.workspace import Selection


@dataclass
class Context(Selection):
    as_json: bool = False

    @property
    def selecting(self) -> list[str]:
        """The options that a command which we suggest needs, to mean the same soul and project."""
        given = {"-s": self.soul_name, "-i": self.instance_name, "--project": self.project_folder, "--home": self.home}
        return [word for option, value in given.items() if value for word in (option, value)]

    def answer(self, facts: dict[str, Any], *lines: str) -> None:
        """The facts with --json, else the lines."""
        print_json(facts) if self.as_json else say("\n".join(lines))


def command(name: str) -> Callable[[Callable[..., int | None]], click.Command]:
    """Makes a command whose function takes a Context first, and returns the exit code or None for 0."""

    def decorate(function: Callable[..., int | None]) -> click.Command:
        @wraps(function)
        def invoke(**values: Any) -> int | None:
            # A shared option may stand before the command's name or after it.
            before = click.get_current_context().find_root().params
            shared: dict[str, Any] = {key: values.pop(key) or before.get(key) for key in SHARED}
            return function(Context(**shared), **values)

        made = click.command(name)(invoke)
        made.params += shared_options()
        return made

    return decorate
