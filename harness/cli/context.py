"""The options that every command shares, and what they select."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import wraps
from typing import Any, Self

import click

from harness.base.errors import SoulError
from harness.cli.aiming import aim
from harness.cli.options import SHARED, shared_options
from harness.cli.output import print_json, say
from harness.instance.instance import Instance
from harness.operations.workspace import Selection


@dataclass
class Context(Selection):
    as_json: bool = False

    @property
    def selecting(self) -> list[str]:
        """The options that a command which we suggest needs, to mean the same soul and project."""
        given = {"-s": self.soul_name, "-i": self.instance_name, "--project": self.project_folder, "--home": self.home}
        return [word for option, value in given.items() if value for word in (option, value)]

    def named(self) -> dict[str, str | None]:
        """For `aim`. An instance stands for its soul, and a soul that is not there is left out."""
        soul = None
        with suppress(SoulError, OSError):
            if self.soul_name:
                soul = self.soul_name if self.workspace.has_soul(self.soul_name) else None
            elif self.instance_name and self.instance and self.workspace.soul_names() != [self.instance.soul]:
                soul = self.instance.soul
        return {"-s": soul, "--project": self.project_folder, "--home": self.home}

    def within(self, instance: Instance) -> Self:
        context = super().within(instance)
        aim(context.named)
        return context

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
            context = Context(**shared)
            aim(context.named)
            return function(context, **values)

        made = click.command(name)(invoke)
        made.params += shared_options()
        return made

    return decorate
