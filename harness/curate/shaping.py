"""A person's own change to one entry: its wording, its pin or its scope. Each is one commit, or none if it is idle."""

from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from harness.base.errors import ConflictError, UsageError
from harness.base.project import Project
from harness.base.secrets import REDACTED, find_secrets, redact
from harness.base.text import has_conflict_markers
from harness.formats import frontmatter, plain, skill_keys
from harness.formats.entry import Entry, Scope
from harness.formats.interface import parse_entry
from harness.harvester.authorship import signed
from harness.harvester.reshaping import as_seen, following, reshaped, with_pin
from harness.search.shelf import text_hash
from harness.soul.message import CommitOutcome, Message
from harness.soul.soul import Soul
from harness.store.ledger import Ledger, open_ledger


class Shaped(NamedTuple):
    # As it is now.
    entry: Entry
    # None where it was so already.
    commit: str | None
    version: str
    warnings: Sequence[str] = ()

    @property
    def path(self) -> str:
        return self.entry.path

    @property
    def title(self) -> str:
        return redact(self.entry.title)


def opened(soul: Soul, path: str, version: str | None = None) -> tuple[str, str]:
    """The file's text and version. It refuses what `edit` would, before the person has typed anything."""
    with open_ledger(soul, dry_run=True) as ledger:
        soul.require_on_main()
        as_seen(ledger, path, version)
        text = ledger.tx.read(path) or ""
    return text, text_hash(text)


def edit(soul: Soul, path: str, text: str, version: str | None = None) -> Shaped:
    """`text` is the whole file if it has frontmatter or a closing list, and otherwise the claim."""
    typed = text.replace("\r\n", "\n").replace("\0", "")
    if has_conflict_markers(typed):
        raise UsageError("The text has the markers of a merge conflict.", "Resolve them, then try again.")
    with open_ledger(soul) as ledger:
        old, before = as_seen(ledger, path, version), ledger.tx.read(path) or ""
        clean = _screened(before, typed)
        whole = _as_file(ledger, old, before, clean)
        new = parse_entry(path, whole)
        _require_sound(old, new)
        if new != old and _has_fields(whole):
            mended = following(old, new)
            # A file that does not say who wrote it counts as a person's already, and gains no keys.
            mended = signed(mended, ledger.tx.person.actor) if new.generated and new.digest != old.digest else mended
            whole = whole if mended == new else ledger.render(mended, whole.encode(errors="replace")).decode()
        shaped = _commit(ledger, old, whole, CommitOutcome.EDIT, "Edit", "A person edited it.")
    return shaped._replace(warnings=[f"What looked like a secret was saved as {REDACTED}."] if clean != typed else [])


def pin(soul: Soul, path: str, version: str | None = None) -> Shaped:
    def pinned(entry: Entry) -> Entry:
        if entry.is_skill and skill_keys.is_manual(entry, (soul.path / path).parent):
            raise ConflictError(
                f"Only a person may invoke the skill {entry.name}, so it is in no prompt, pinned or not.",
                f"Let models invoke it first: `soul edit {path}`.",
            )
        return with_pin(entry, True)

    reason = "A person pinned it, so it is in every prompt within its scope."
    return _change(soul, path, version, pinned, CommitOutcome.PIN, lambda old, new: reason)


def unpin(soul: Soul, path: str, version: str | None = None) -> Shaped:
    reason = "A person unpinned it."
    return _change(soul, path, version, lambda old: with_pin(old, False), CommitOutcome.UNPIN, lambda old, new: reason)


def scope(soul: Soul, path: str, scope: Scope, project: Project | None, version: str | None = None) -> Shaped:
    if scope == Scope.PROJECT and project and project.path == str(soul.path.resolve()):
        raise ConflictError(
            "The scope `project` needs a project, and this is the soul's own folder.",
            "Run it in the project, or add --project DIR.",
        )

    def reason(old: Entry, new: Entry) -> str:
        return f"A person made it hold for {new.reach}. It had held for {old.reach}."

    return _change(
        soul, path, version, lambda old: reshaped(old, scope=scope, project=project), CommitOutcome.SCOPE, reason
    )


def _change(
    soul: Soul,
    path: str,
    version: str | None,
    change: Callable[[Entry], Entry],
    outcome: CommitOutcome,
    reason: Callable[[Entry, Entry], str],
) -> Shaped:
    with open_ledger(soul) as ledger:
        old = as_seen(ledger, path, version)
        wanted = change(old)
        text = (ledger.tx.read(path) or "") if wanted == old else ledger.render(wanted).decode()
        new = parse_entry(path, text)
        if (new.pinned, new.scope, new.body) != (wanted.pinned, wanted.scope, old.body) or (
            old.problem and not old.fields
        ):
            raise ConflictError(old.problem or f"{path} cannot be changed safely.", f"Mend it: `soul edit {path}`.")
        return _commit(ledger, old, text, outcome, outcome.capitalize(), reason(old, new))


def _commit(ledger: Ledger, old: Entry, text: str, outcome: CommitOutcome, label: str, reason: str) -> Shaped:
    path, before = old.path, ledger.tx.read(old.path) or ""
    if text.rstrip() == before.rstrip():
        return Shaped(old, None, text_hash(before))
    new = parse_entry(path, text)
    message = Message(f"{label}: {new.title}", reason)
    sha = ledger.commit_as_person({path: ledger.tx.as_saved(path, text)}, message, outcome, Kind=new.kind, Entry=path)
    return Shaped(new, sha, text_hash(text))


def _has_fields(text: str) -> bool:
    return (
        frontmatter.split(text)[0] is not None
        or bool(frontmatter.parse(text, "").problem)
        or plain.has_closing_list(text)
    )


def _as_file(ledger: Ledger, old: Entry, before: str, typed: str) -> str:
    is_plain = not old.is_skill and frontmatter.split(before)[0] is None
    body = typed.strip("\n").rstrip()
    if _has_fields(typed) and (is_plain or not plain.has_closing_list(typed) or typed.lstrip().startswith("---")):
        return typed.rstrip("\n") + "\n"
    if not body.strip():
        raise _empty(old)
    if not _has_fields(before):
        heading = f"# {old.title}\n\n" if old.text("title") and not body.startswith("# ") else ""
        return f"{heading}{body}\n"
    if is_plain and body.startswith("# "):
        headed = parse_entry(old.path, body)
        return ledger.render(old.changed(headed.body, title=headed.title)).decode()
    return before if body == old.body else ledger.render(old.changed(body)).decode()


def _require_sound(old: Entry, new: Entry) -> None:
    if new.problem and not old.problem:
        raise UsageError(new.problem, "Correct it, then try again.")
    if old.body and not new.body:
        raise _empty(old)
    for key in ("name", "description") if new.is_skill else ():
        if old.text(key) and not new.text(key):
            raise UsageError(f"A skill needs its `{key}`.", "Put it back, then try again.")
    if new.is_skill and new.text("name") not in (old.text("name"), old.name):
        raise UsageError("A skill's `name` has to be its folder's.", f"Keep it as {old.name}.")
    if new.scope == Scope.PROJECT and not new.project and (old.scope, old.project) != (new.scope, None):
        raise UsageError(
            "That scope names no project or machine, so the entry would be served nowhere.",
            f"Leave the scope as it was, and use `soul scope {old.path} project` or `machine`.",
        )


def _empty(entry: Entry) -> UsageError:
    return UsageError("The claim is empty, so nothing was changed.", f"To retire it: `soul reject {entry.path}`.")


def _screened(before: str, typed: str) -> str:
    """Only new lines: an example that was there already is not the edit's to change."""
    secrets = [secret for secret in find_secrets(typed) if secret not in before]
    lines = typed.splitlines(keepends=True)
    steps = SequenceMatcher(None, before.splitlines(), typed.splitlines()).get_opcodes()
    pieces = ((tag, "".join(lines[start:end])) for tag, _, _, start, end in steps)
    clean = "".join(piece if tag == "equal" else redact(piece, secrets) for tag, piece in pieces)
    # One of several lines may lie partly in old ones.
    return redact(clean, secrets) if any(secret in clean for secret in secrets) else clean
