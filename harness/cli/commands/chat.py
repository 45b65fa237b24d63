"""chat."""

import sys
from contextlib import nullcontext, redirect_stdout

import click

from harness.base.config import SETTINGS
from harness.cli.chat.talk import Talk
from harness.cli.context import Context, command
from harness.cli.output import print_json


@command("chat")
@click.option("-c", "--continue", "continues", is_flag=True, help="Reopen this project's last chat.")
@click.option("-m", "--model", metavar="PROVIDER/ID", help="Such as anthropic/ID, openai/ID or ollama/ID.")
@click.option(
    "--mode",
    type=click.Choice(SETTINGS["mode"].choices),
    help="plan: only read. ask (the default): ask first. edit: ask only before commands. auto: never ask.",
)
@click.option("--no-harvest", is_flag=True, help="Reflect, but leave the notes pending.")
def chat(context: Context, continues: bool, no_harvest: bool, **flags: str | None) -> int:
    """Talk with the soul. It has a run's tools, reflects as you go, and keeps each project's history apart.

    /help lists the commands. Piped input is read a line at a time.
    """
    with redirect_stdout(sys.stderr) if context.as_json else nullcontext():
        talk = Talk(context.soul, context.project, flags, continues=continues, harvests=not no_harvest)
        code = talk.run()
    if context.as_json:
        print_json({"instances": list(dict.fromkeys(each.id for each in talk.chat.used)), "replies": talk.replies})
    return code
