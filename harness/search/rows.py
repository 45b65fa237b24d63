"""Turning the files of entries into the rows of the index."""

import json
import os
import re
import sqlite3

from harness.base.errors import UnreadableError
from harness.base.files import read_text
from harness.base.text import fold, has_conflict_markers, one_line, printable, shorten
from harness.formats import skill_keys
from harness.formats.entry import Entry, Scope, Withdrawal, is_skill_path
from harness.formats.interface import parse_entry
from harness.search.database import (
    MANUAL,
)
from harness.search.repeats import once
from harness.search.shelf import text_hash
from harness.search.words import terms
from harness.soul.soul import Soul

# The hash of what was embedded, and the vectors of its passages and word pieces.
_Vector = tuple[str, bytes, bytes]

_DOCUMENT = 600
_LONGEST_BODY = 200_000
_EMBEDDED_BODY = 4000
# What is longer is never given whole unasked.
_LONGEST_TEXT = 20_000
_LINK_TARGET = re.compile(r"\]\([^()\s]*\.md(?:#[^()\s]*)?\)")
_WITHHELD = {"status": Withdrawal.RETIRED}


def description_of(entry: Entry) -> str:
    return skill_keys.summary(entry, 1100) if entry.is_skill else shorten(entry.description, 1100)


def full_text(entry: Entry) -> str:
    """A judge's body is the whole claim, and so is a document. A person's short one may go on from its title."""
    heading, _, rest = entry.body.partition("\n")
    body = (rest if heading.rstrip() == f"# {entry.title}" else entry.body).strip("\n")
    is_whole = len(body) > _DOCUMENT or entry.generated.get("digest") == entry.digest
    return "\n\n".join(once(entry.title, entry.description, body, are_summaries=is_whole)).strip()


def update_rows(sql: sqlite3.Connection, soul: Soul, paths: list[str], stamps: dict[str, str]) -> None:
    """Each step is taken for all of the files before the next, which is markedly faster than a file at a time."""
    # A path with no stamp is gone, or has become a symlink.
    texts = [_read(soul, path) if path in stamps else None for path in paths]
    edited = []
    for path, text in zip(paths, texts, strict=True):
        content_hash = text_hash(text) if isinstance(text, str) else ""
        old = sql.execute("SELECT id, content_hash FROM entries WHERE path = ?", (os.fsencode(path),)).fetchone()
        # A file beside a skill's own can change who may invoke it.
        if old and content_hash and old[1] == content_hash and not is_skill_path(path):
            sql.execute("UPDATE entries SET stamp = ? WHERE id = ?", (stamps[path], old[0]))
            continue
        vector = _remove(sql, old[0]) if old else None
        if text is not None:
            edited.append((_parse(path, text), stamps[path], content_hash, vector))
    for each in edited:
        _insert(sql, soul, *each)


def replace_rows(sql: sqlite3.Connection, soul: Soul, entries: list[Entry]) -> None:
    """For entries that have no file. Those that stay keep their vectors."""
    old = {os.fsdecode(path): number for path, number in sql.execute("SELECT path, id FROM entries")}
    vectors = {path: _remove(sql, number) for path, number in old.items()}
    for path, entry in {entry.path: entry for entry in entries}.items():
        _insert(sql, soul, entry, "", "", vectors.get(path))


def _read(soul: Soul, path: str) -> str | UnreadableError | None:
    try:
        return read_text(soul.path / path)
    except FileNotFoundError:
        return None
    except UnreadableError as error:
        return error


def _parse(path: str, text: str | UnreadableError) -> Entry:
    if isinstance(text, UnreadableError):
        return Entry(path, _WITHHELD, problem=text.message)
    if has_conflict_markers(text):
        return Entry(path, _WITHHELD, problem=f"{path} holds the markers of a merge conflict.")
    try:
        return parse_entry(path, text)
    except UnreadableError as error:
        return _parse(path, error)


def _remove(sql: sqlite3.Connection, number: int) -> _Vector | None:
    """Returns the entry's vectors, which its next version may keep."""
    vector: _Vector | None = sql.execute(
        "SELECT text_hash, passages, pieces FROM vectors WHERE id = ?", (number,)
    ).fetchone()
    for table in ("entries", "words", "texts", "backlog", "vectors"):
        sql.execute(f"DELETE FROM {table} WHERE rowid = ?", (number,))
    return vector


def _insert(
    sql: sqlite3.Connection, soul: Soul, entry: Entry, stamp: str, content_hash: str, vector: _Vector | None
) -> None:
    title, description = shorten(entry.title, 300), description_of(entry)
    cues = " ".join(entry.cues)
    body = _LINK_TARGET.sub("]", entry.body[:_LONGEST_BODY])
    cited = " ".join(str(anchor.get("path")) for anchor in entry.anchors)
    fields = (title, " ".join([description, *entry.tags, entry.name]), f"{body} {cited}", cues)
    columns = [terms(field, characters=True) for field in fields]
    perishable = {key: entry.fields[key] for key in ("stale_after", "anchors") if entry.fields.get(key)}
    perishable |= {"pinned": True} if entry.pinned else {}
    project = entry.project
    scope = "" if entry.scope == Scope.GLOBAL else json.dumps(project.as_dict() if project else {})
    is_manual = entry.is_skill and skill_keys.is_manual(entry, (soul.path / entry.path).parent)
    row = (
        os.fsencode(entry.path),
        stamp,
        content_hash,
        entry.active,
        MANUAL + scope if is_manual else scope,
        one_line(entry.section),
        entry.kind,
        len(columns[2]),
        text_hash(fold(entry.claim)),
        one_line(str(entry.generated.get("at") or entry.text("timestamp"))),
        title,
        description,
        json.dumps(perishable) if perishable else "",
        one_line(entry.problem) if entry.fields is _WITHHELD else "",
        json.dumps(entry.remedy.as_dict()) if entry.remedy else "",
    )
    number = sql.execute(f"INSERT INTO entries VALUES (NULL{', ?' * len(row)})", row).lastrowid
    if not entry.active:
        return
    sql.execute(
        "INSERT INTO words (rowid, title, summary, body, cues) VALUES (?, ?, ?, ?, ?)",
        (number, *map(" ".join, columns)),
    )
    sql.execute("INSERT INTO texts VALUES (?, ?, ?)", (number, printable(full_text(entry)[:_LONGEST_TEXT]), cues))
    embedded = json.dumps([title, description, body[:_EMBEDDED_BODY], cues])
    embedded_hash = text_hash(embedded)
    # A new source or status changes the file and not its meaning, so the vectors are kept.
    if vector and vector[0] == embedded_hash:
        sql.execute("INSERT INTO vectors VALUES (?, ?, ?, ?)", (number, *vector))
    else:
        sql.execute("INSERT INTO backlog VALUES (?, ?, ?)", (number, embedded_hash, embedded))
