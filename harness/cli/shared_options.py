"""The options that are accepted before and after any command."""

import os

import click

from harness.base.errors import SoulError
from harness.base.workspace import Workspace

SHARED = ("soul_name", "instance_name", "project_folder", "home", "as_json")


def soul_names(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    return _folders(context, "souls", typed)


def instance_ids(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    return _folders(context, "instances", typed)


def _folders(context: click.Context, within: str, typed: str) -> list[str]:
    try:
        workspace = Workspace.find(context.params.get("home") or context.find_root().params.get("home"))
        folders = [item.name for item in os.scandir(workspace.root / within) if item.is_dir()]
    except (SoulError, OSError):
        return []
    return sorted(name for name in folders if name.startswith(typed) and name[0].isalnum())


def shared_options() -> list[click.Parameter]:
    return [
        click.Option(
            ["-s", "--soul", "soul_name"],
            metavar="NAME",
            shell_complete=soul_names,
            help="The soul, if not the default one.",
        ),
        click.Option(
            ["-i", "--instance", "instance_name"],
            metavar="ID",
            shell_complete=instance_ids,
            help="The instance, if not $SOUL_INSTANCE.",
        ),
        click.Option(["--project", "project_folder"], metavar="DIR", help="The project, if not the current folder."),
        click.Option(["--home", "home"], metavar="DIR", help="The workspace, if not $SOUL_HOME or ~/.soul."),
        click.Option(["--json", "as_json"], is_flag=True, help="Print one JSON object on stdout."),
    ]
