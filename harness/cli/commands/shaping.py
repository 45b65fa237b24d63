"""entries, edit, pin, unpin and scope."""

import os
import shlex
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click

from harness.base.errors import NotFoundError, SoulError, UsageError
from harness.base.files import decode, read_text
from harness.base.secrets import redact
from harness.base.text import count, one_line
from harness.cli.aiming import aimed
from harness.cli.context import Context, command
from harness.cli.keyboard import run_editor
from harness.cli.options import number_option
from harness.cli.output import Styled, print_json, say, style, warn, width
from harness.formats.entry import KINDS, EntryKind, Scope
from harness.operations import shaping as operations
from harness.operations.shaping import Order, Row, Shaped, Wanted
from harness.soul.links import split_name

_SCOPES = click.Choice([scope.value for scope in Scope])
_LISTED = 100

path_argument = click.argument("name", metavar="PATH")
version_option = click.option(
    "--if-version", "version", metavar="V", help="Refuse if it has changed since `soul entries --json` gave this."
)


@command("entries")
@click.option("--kind", type=click.Choice(KINDS), help="Only entries of this kind.")
@click.option("--scope", type=_SCOPES, help="Only entries with this scope.")
@click.option("--section", default="", metavar="NAME", help="Only this folder of knowledge/, or skills.")
@click.option("--pinned", is_flag=True, help="Only pinned entries.")
@click.option("--unused", is_flag=True, help="Only those that no instance in this workspace has used.")
@click.option("--all", "everywhere", is_flag=True, help="Those of other projects and machines too.")
@click.option("--sort", type=click.Choice([each.value for each in Order]), default="section", help="The order.")
@number_option("-n", "limit", help=f"How many: {_LISTED} at a terminal, and otherwise, or with 0, all.")
def entries(
    context: Context,
    kind: str | None,
    scope: str | None,
    section: str,
    pinned: bool,
    unused: bool,
    everywhere: bool,
    sort: str,
    limit: int | None,
) -> None:
    """List the entries that are in force in this project, linked souls' too, with how often each was used."""
    soul = context.soul
    wanted = Wanted(
        EntryKind(kind) if kind else None, Scope(scope) if scope else None, section, pinned, unused, Order(sort)
    )
    listing = operations.entries(soul, None if everywhere else context.project, wanted, linked=True)
    if limit is None and sys.stdout.isatty() and not context.as_json:
        limit = _LISTED
    rows = listing.rows[: limit or None]
    titles = redact("\n".join(row.title for row in rows)).split("\n")
    # All at once is far quicker, unless a secret seems to run over two titles.
    titles = titles if len(titles) == len(rows) else [redact(row.title) for row in rows]
    rows = [row._replace(title=title) for row, title in zip(rows, titles, strict=True)]
    more = len(listing.rows) - len(rows)
    if context.as_json:
        left_out = {"more": more, "elsewhere": listing.elsewhere, "retired": listing.retired}
        print_json({"soul": soul.name, "entries": [row._asdict() for row in rows], "left_out": left_out})
        return
    _show_rows(rows)
    if not rows:
        is_filtered = kind or scope or section or pinned or unused
        say(
            "No entry fits."
            if is_filtered
            else aimed("No entries here yet. `soul run TASK` or `soul teach` makes one.")
        )
    omitted = {
        "more, which -n 0 lists": more,
        "of other projects or machines, which --all lists": listing.elsewhere,
        aimed("retired or superseded, which `soul log` shows"): listing.retired,
    }
    for what, number in omitted.items():
        if number:
            say(style(f"Left out: {number:,} {what}.", dim=True), err=True)


def _show_rows(rows: Sequence[Row]) -> None:
    """Two lines each, since a title and a name that is whole enough to copy do not fit one."""
    lines, room = [], width()
    for row in rows:
        facts = [row.kind, f"{row.scope} {one_line(row.owner, 20)}".strip(), count(row.uses, "use")]
        facts += ["pinned"] * row.pinned + [f"{row.wrong:,} wrong"] * bool(row.wrong)
        said = f"({', '.join(facts)})"
        name = row.path.removeprefix("knowledge/").removesuffix("/SKILL.md").removesuffix(".md")
        title = one_line(row.title, max(20, room - len(said) - 3))
        lines.append(f"{style(one_line(name), 'cyan')}\n  {style(title)} {style(said, dim=True)}")
    if lines:
        say(Styled("\n".join(lines)))


@command("edit")
@path_argument
@click.option("--text", metavar="TEXT", help="The new claim. `-` reads it from stdin, as a pipe does without this.")
@version_option
def edit(context: Context, name: str, text: str | None, version: str | None) -> None:
    """Edit an entry in $VISUAL or $EDITOR, and commit it as yours. No harvest changes it then without asking.

    Text with frontmatter replaces the whole file, and any other only the claim.
    """
    if text == "-" or (text is None and not sys.stdin.isatty()):
        piped = decode(sys.stdin.buffer.read(), "Standard input")
        text = piped if piped.strip() or text else None
        if text is None and not (os.environ.get("VISUAL") or os.environ.get("EDITOR")):
            raise UsageError("There is no terminal for an editor.", "Give the claim with --text, or on stdin.")
    soul, project, before = context.soul, context.project, ""
    if text is None:
        name, before, version = operations.opened(soul, name, version)
    descriptor, file = tempfile.mkstemp(prefix="soul-edit-", suffix=".md")
    with open(descriptor, "w", encoding="utf-8", errors="replace") as stream:
        stream.write(before if text is None else text)
    draft, is_kept = Path(file), False
    try:
        if text is None:
            run_editor(draft)
            text = read_text(draft)
        shaped = operations.edit(soul, name, text, version, project)
    except BaseException as error:
        is_kept = draft.is_file() and draft.read_bytes().strip() not in (b"", before.encode().strip())
        again = edit_command(context, "PATH" if isinstance(error, NotFoundError) else name)
        kept = f"Your text is kept in {draft}. To use it: {again} < {shlex.quote(file)}"
        if is_kept and isinstance(error, SoulError):
            error.hint = f"{error.hint}\n{kept}".strip()
        elif is_kept:
            warn(kept)
        raise
    finally:
        if not is_kept:
            draft.unlink(missing_ok=True)
    _show(context, shaped, f"Edited {shaped.path}.", f"Nothing changed in {shaped.path}.")


def edit_command(context: Context, name: str) -> str:
    holder, path = split_name(name)
    there = replace(context, soul_name=holder, instance_name=None) if holder else context
    return shlex.join(["soul", "edit", path, *there.selecting])


@command("pin")
@path_argument
@version_option
def pin(context: Context, name: str, version: str | None) -> None:
    """Put an entry in every prompt within its scope, whatever the task."""
    shaped = operations.pin(context.soul, name, version, context.project)
    _show(context, shaped, f"Pinned {shaped.path} for {shaped.entry.reach}.", f"{shaped.path} is pinned already.")


@command("unpin")
@path_argument
@version_option
def unpin(context: Context, name: str, version: str | None) -> None:
    """Let a pinned entry be recalled like any other."""
    shaped = operations.unpin(context.soul, name, version)
    still = " As a preference, it is still in every prompt." * (shaped.entry.kind == EntryKind.PREFERENCE)
    _show(context, shaped, f"Unpinned {shaped.path}.{still}", f"{shaped.path} is not pinned.{still}")


@command("scope")
@path_argument
@click.argument("scope", type=_SCOPES)
@version_option
def scope(context: Context, name: str, scope: str, version: str | None) -> None:
    """Make an entry hold everywhere, only in this project, or only on this machine."""
    shaped = operations.scope(context.soul, name, Scope(scope), context.project, version)
    path, reach = shaped.path, shaped.entry.reach
    _show(context, shaped, f"{path} now holds for {reach}.", f"{path} holds for {reach} already.")


def _show(context: Context, shaped: Shaped, done: str, idle: str) -> None:
    entry, commit = shaped.entry, shaped.commit
    if context.as_json:
        facts = {"path": entry.path, "title": shaped.title, "scope": entry.scope, "pinned": entry.pinned}
        made = {"changed": bool(commit), "commit": commit, "version": shaped.version}
        print_json({**facts, **made, "warnings": shaped.warnings})
    elif commit:
        say(done, style(f"(undo: {shlex.join(['soul', 'revert', commit[:8], *context.selecting])})", dim=True))
    else:
        say(idle)
    for warning in shaped.warnings:
        warn(warning)
