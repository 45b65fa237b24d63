"""init, new, use, config, doctor and completion."""

from pathlib import Path

import click
from click.shell_completion import get_completion_class

from harness.base.config import SETTINGS, require_setting
from harness.base.errors import UsageError
from harness.base.text import count, one_line
from harness.base.workspace import Workspace
from harness.cli.context import Context, command
from harness.cli.options import soul_names
from harness.cli.output import print_json, say, style, table, warn
from harness.formats.interface import FORMATS
from harness.operations.workspace import configure, create_soul, init_workspace
from harness.soul import identity
from harness.soul.soul import Soul

_COLOURS = {"ok": "green", "warn": "yellow", "fail": "red"}


@command("init")
@click.argument("folder", metavar="[DIR]", required=False)
def init(context: Context, folder: str | None) -> None:
    """Make a workspace in DIR, else at --home or $SOUL_HOME, else in the current folder.

    Where one is there already, as in a clone, this adopts it: commands find only those that you made or adopted.
    This is optional: any command makes ~/.soul when it needs a workspace.
    """
    workspace = Workspace(Path(folder)) if folder else Workspace.find(context.home, or_here=True)
    existed, adopted = workspace.exists, init_workspace(workspace)
    done = "Adopted the workspace in {}." if adopted else "{} is a workspace already."
    context.answer(
        {"path": str(workspace.root), "created": not existed, "adopted": adopted},
        (done if existed else "Made a workspace in {}.").format(workspace.root),
        "Commands use it from inside that folder, or with --home or $SOUL_HOME.",
    )


@command("new")
@click.argument("name")
@click.option(
    "--template",
    type=click.Choice(identity.template_names()),
    default=identity.DEFAULT_TEMPLATE,
    help="The role that it starts with.",
)
@click.option(
    "--format", "format_name", type=click.Choice(list(FORMATS)), default="okf", help="How concepts are stored."
)
@click.option("--review", type=click.Choice(SETTINGS["review"].choices), default="auto", help=SETTINGS["review"].help)
def new(context: Context, name: str, template: str, format_name: str, review: str) -> None:
    """Make a soul: a git repository with a prompt, an identity, knowledge and skills."""
    soul = create_soul(context.workspace, name, template, format_name, review)
    is_default = context.workspace.default_soul() == name
    to_pick = f"Pick it with -s {name}, or `soul use {name}`."
    context.answer(
        {"soul": name, "path": str(soul.path), "default": is_default},
        f"Made the soul {name} in {soul.path}.",
        'Next: soul run "TASK", or soul learn NOTES.md' if is_default else to_pick,
    )


@command("use")
@click.argument("name", shell_complete=soul_names)
def use(context: Context, name: str) -> None:
    """Make NAME the soul that commands use when -s is not given."""
    soul = Soul(context.workspace, name)
    context.workspace.use(name)
    context.answer({"soul": name, "path": str(soul.path)}, f"The default soul is {name}.")


@command("config")
@click.argument("words", metavar="[NAME [VALUE]]", nargs=-1)
@click.option("--unset", is_flag=True, help="Remove NAME from the file.")
@click.option(
    "--workspace", "in_workspace", is_flag=True, help="Change the workspace's harness.yaml, not your own config."
)
def config(context: Context, words: tuple[str, ...], unset: bool, in_workspace: bool) -> None:
    """Show each setting and where it comes from, or set NAME to VALUE in your own config.

    For a list, such as allow, VALUE is added to it, and `--unset NAME VALUE` takes it out again.
    """
    # `config set NAME VALUE` is what many people will type.
    if words[:1] in (("set",), ("get",), ("unset",), ("list",)):
        unset, words = unset or words[0] == "unset", words[1:]
    if len(words) == 1 and "=" in words[0]:
        words = tuple(words[0].split("=", 1))
    is_list = bool(words) and require_setting(words[0]).is_list
    if len(words) > 2 or (unset and len(words) != 1 and not is_list):
        raise UsageError("That is not a way to call config.", "Use: soul config [NAME [VALUE]], or --unset NAME.")
    if is_list and len(words) == 2:
        item, path = configure(context.workspace if in_workspace else None, *words, removes=unset)
        done = f"Removed `{item}` from" if unset else f"Added `{item}` to"
        context.answer({"name": words[0], "value": item, "path": str(path)}, f"{done} {words[0]} in {path}.")
        return
    if unset or len(words) == 2:
        _save(context, words[0], None if unset else words[1], in_workspace)
        return
    settings = context.settings_if_any()
    found = {name: settings.lookup(name) for name in words or SETTINGS}
    if context.as_json:
        described = {name: value._asdict() | {"help": SETTINGS[name].help} for name, value in found.items()}
        print_json({"settings": described})
        return
    rows = [(name, value if value != "" else "-", style(source, dim=True)) for name, (value, source) in found.items()]
    table(rows, ("SETTING", "VALUE", "FROM"))
    usage = "`soul config NAME` explains one; `soul config NAME VALUE` sets it."
    say(style(SETTINGS[words[0]].help if words else usage, dim=True))


def _save(context: Context, name: str, raw: str | None, in_workspace: bool) -> None:
    value, path = configure(context.workspace if in_workspace else None, name, raw)
    effective = context.settings_if_any().lookup(name)
    done = f"Removed {name} from {path}." if value is None else f"Set {name} to {value} in {path}."
    context.answer({"name": name, "value": value, "path": str(path)}, done)
    if value is not None and effective.value != value:
        warn(f"{effective.source} sets {name} to {effective.value}, and that wins.")


@command("doctor")
def doctor(context: Context) -> int:
    """Check git, the workspace, souls, the model, the judge, the sandbox and search, with the next step for each.

    It contacts nothing, so a key is found, not tried. It exits with 1 only for what stops the product working.
    """
    from harness.operations.doctor import Health, findings

    found = dict(findings(context))
    failures = sum(finding.status is Health.FAIL for finding in found.values())
    if context.as_json:
        print_json({"ok": not failures, "checks": [{"name": name} | item._asdict() for name, item in found.items()]})
        return int(bool(failures))
    width = max(map(len, found))
    for name, (status, detail, hint, items) in found.items():
        say(style(status.ljust(4), _COLOURS[status]), "", name.ljust(width), "", one_line(detail))
        for item in items:
            say(" " * (width + 9), one_line(item))
        if hint:
            say(" " * (width + 7), style(one_line(hint), dim=True))
    say(f"\n{count(failures, 'problem')} to mend." if failures else "\nReady to use.")
    return int(bool(failures))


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
