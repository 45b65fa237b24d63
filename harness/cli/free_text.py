"""Commands whose argument is prose, which may start with a dash."""

import click


def takes_free_text(command: click.Command) -> click.Command:
    """`"--force fails in CI"` is text: no option has a space in its name."""
    parse = command.parse_args

    def parse_args(ctx: click.Context, args: list[str]) -> list[str]:
        return parse(ctx, [f" {arg}" if _is_prose(arg, command) else arg for arg in args])

    command.parse_args = parse_args  # type: ignore[method-assign]
    return command


def _is_prose(argument: str, command: click.Command) -> bool:
    is_option = any(argument.partition("=")[0] in parameter.opts for parameter in command.params)
    return argument.startswith("-") and len(argument.split()) > 1 and not is_option
