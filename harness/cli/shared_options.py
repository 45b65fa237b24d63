"""The options that are accepted before and after any command."""

import click

SHARED = ("soul_name", "instance_name", "project_folder", "home", "as_json")


def shared_options() -> list[click.Parameter]:
    return [
        click.Option(["-s", "--soul", "soul_name"], metavar="NAME", help="The soul, if not the default one."),
        click.Option(["-i", "--instance", "instance_name"], metavar="ID", help="The instance, if not $SOUL_INSTANCE."),
        click.Option(["--project", "project_folder"], metavar="DIR", help="The project, if not the current folder."),
        click.Option(["--home", "home"], metavar="DIR", help="The workspace, if not $SOUL_HOME or ~/.soul."),
        click.Option(["--json", "as_json"], is_flag=True, help="Print one JSON object on stdout."),
    ]
