"""link and unlink."""

import click

from harness.cli.context import Context, command
from harness.operations import links


@command("link")
@click.argument("name", metavar="[SOUL]", required=False)
def link(context: Context, name: str | None) -> None:
    """Let the chosen soul read SOUL's knowledge, skills and memory.md. Alone, list its links.

    `soul link dev -s writer` lets writer read dev. SOUL is never written through the link: a correction becomes a note
    for it. The link holds on this machine only.
    """
    soul = context.soul
    if name is None:
        _answer(context, None)
    elif links.link(soul, name):
        _answer(context, True, f"Linked {soul.name} to {name}.")
    else:
        _answer(context, False, f"{soul.name} is linked to {name} already.")


@command("unlink")
@click.argument("name", metavar="SOUL")
def unlink(context: Context, name: str) -> None:
    """Stop the chosen soul from reading SOUL. Neither soul is changed."""
    links.unlink(context.soul, name)
    _answer(context, True, f"Unlinked {context.soul.name} from {name}.")


def _answer(context: Context, changed: bool | None, *done: str) -> None:
    reader, found = context.soul.name, links.links(context.soul)
    facts = {"soul": reader, "links": [each.as_dict() for each in found]}
    listing = [f"{reader} also reads:", *(f"  {each.line} {each.hint}".rstrip() for each in found)]
    if not found:
        listing = [] if done else [f"{reader} has no links. `soul link SOUL -s {reader}` lets it read another soul."]
    context.answer(facts if changed is None else facts | {"changed": changed}, *done, *listing)
