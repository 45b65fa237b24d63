"""pack and unpack."""

import click

from harness.base.errors import UsageError
from harness.base.files import size_in_words
from harness.base.text import count
from harness.cli.context import Context, command
from harness.cli.options import instance_ids
from harness.operations import packing

_MOST_LISTED = 10


@command("pack")
@click.argument("names", metavar="[ID]...", nargs=-1, shell_complete=instance_ids)
@click.option("--days", type=click.IntRange(0), metavar="N", help="How long one must have rested. Default: pack_days.")
@click.option("--dry-run", is_flag=True, help="Say what would be packed, but change nothing.")
def pack(context: Context, names: tuple[str, ...], days: int | None, dry_run: bool) -> int:
    """Gzip the transcripts and long outputs of retired and old instances, or of those named. Nothing is lost.

    Every command reads them as before. Exit 3: one that you named was left, or one could not be written.
    """
    names = (*names, *filter(None, [context.instance_name]))
    if names and days is not None:
        raise UsageError("--days chooses instances, and you have named some.", "Give one or the other.")
    results = packing.pack(context, names, days, dry_run=dry_run)
    done = [each.instance for each in results if not each.obstacle]
    left = sorted((each for each in results if each.obstacle), key=lambda each: not each.failed)
    saved = sum(each.saved for each in results)
    lines = [f"Left {each.instance}: {each.obstacle}." for each in left[:_MOST_LISTED]]
    if len(left) > _MOST_LISTED:
        lines.append(f"And {len(left) - _MOST_LISTED:,} more were left. --json lists them.")
    if not done:
        lines.append("Nothing was packed." if left else "No retired or old instance has anything to pack.")
    elif dry_run:
        lines.append(f"Would pack {count(len(done), 'instance')}.")
    else:
        lines.append(f"Packed {count(len(done), 'instance')}, which saved {size_in_words(max(saved, 0))}.")
    reasons = {each.instance: each.obstacle for each in left}
    context.answer({"packed": done, "left": reasons, "saved_bytes": saved, "dry_run": dry_run}, "\n".join(lines))
    return 3 if any(each.failed or names for each in left) else 0


@command("unpack")
@click.argument("names", metavar="[ID]...", nargs=-1, shell_complete=instance_ids)
@click.option("--all", "everything", is_flag=True, help="Every packed instance.")
def unpack(context: Context, names: tuple[str, ...], everything: bool) -> None:
    """Bring packed instances' files back, byte for byte. `resume` does so by itself."""
    names = (*names, *filter(None, [context.instance_name]))
    if bool(names) == everything:
        raise UsageError("Give either ids or --all.", "`soul ls --all` lists the instances.")
    done = packing.unpack(context, names)
    context.answer({"unpacked": done}, f"Unpacked {count(len(done), 'instance')}." if done else "Nothing was packed.")
