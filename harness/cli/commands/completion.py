"""completion."""

import click
from click.shell_completion import get_completion_class

from harness.cli.context import Context, command
from harness.cli.output import print_json


@command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(context: Context, shell: str) -> None:
    """Print the script that completes commands, options and soul names in your shell.

    \b
    bash, in ~/.bashrc:  eval "$(soul completion bash)"
    zsh, in ~/.zshrc:    eval "$(soul completion zsh)"
    fish, once:          soul completion fish > ~/.config/fish/completions/soul.fish
    """
    completer = get_completion_class(shell)
    assert completer
    script = completer(click.get_current_context().find_root().command, {}, "soul", "_SOUL_COMPLETE").source()
    if context.as_json:
        print_json({"shell": shell, "script": script})
    else:
        click.echo(script)
