"""Bringing the index up to date with a soul's working files."""

import hashlib
import json
import os
import re
import sqlite3
from collections.abc import Callable

from harness.base.errors import UnreadableError
from harness.base.files import read_text
from harness.base.text import fold, one_line
from harness.formats.entry import Entry
from harness.formats.interface import parse_entry
from harness.search.database import Database
from harness.search.freshness import UNSETTLED, file_stamps, overall_stamp
from harness.search.words import terms
from harness.soul.soul import Soul

# Called with what is being done, how many entries are done, and how many there are.
Progress = Callable[[str, int, int], None]

_BATCH = 1000
_LONGEST_BODY = 200_000
_PASSAGE = 600
_MOST_PASSAGES = 5
_LINK_TARGET = re.compile(r"\]\([^()\s]*\.md(?:#[^()\s]*)?\)")
_WITHHELD = {"status": "retired"}
_CONFLICT_MARKER = re.compile(r"^(?:<{7}|>{7}) ", re.MULTILINE)


def synchronise(database: Database, soul: Soul, progress: Progress | None) -> None:
    """Reads only the files that changed."""
    state = overall_stamp(soul.path)
    if database.reflects(state):
        return
    stamps, known = file_stamps(soul), _stored(database.sql)
    changed = [path for path, stamp in stamps.items() if stamp != known.get(path) or stamp == UNSETTLED]
    paths = [*(known.keys() - stamps.keys()), *changed]
    for start in range(0, max(len(paths), 1), _BATCH):
        with database.writing() as sql:
            for path in paths[start : start + _BATCH]:
                _update(sql, soul, path, stamps.get(path, UNSETTLED))
            # The rows are compared again, because another process may have written between the batches.
            settled = (
                start + _BATCH >= len(paths) and UNSETTLED not in (state, *stamps.values()) and _stored(sql) == stamps
            )
            sql.execute("INSERT OR REPLACE INTO facts VALUES ('state', ?)", (state if settled else "",))
        if progress and len(changed) > _BATCH:
            progress("Indexing words", min(start + _BATCH, len(paths)), len(paths))


def text_hash(text: str) -> str:
    return hashlib.sha1(text.encode(errors="replace"), usedforsecurity=False).hexdigest()[:20]


def has_conflict_markers(text: str) -> bool:
    """Markers inside a code block are an example, as in a lesson about merging."""
    return "<<<<<<< " in text and bool(_CONFLICT_MARKER.search(re.sub(r"(?ms)^```.*?^```", "", text)))


def _stored(sql: sqlite3.Connection) -> dict[str, str]:
    return {os.fsdecode(path): stamp for path, stamp in sql.execute("SELECT path, stamp FROM entries")}


def _update(sql: sqlite3.Connection, soul: Soul, path: str, stamp: str) -> None:
    key = os.fsencode(path)
    old = sql.execute("SELECT id, content_hash FROM entries WHERE path = ?", (key,)).fetchone()
    text, entry = "", None
    try:
        if not (soul.path / path).is_symlink():
            text = read_text(soul.path / path)
            if old and old[1] == text_hash(text):
                sql.execute("UPDATE entries SET stamp = ? WHERE id = ?", (stamp, old[0]))
                return
            entry = parse_entry(path, text)
    except FileNotFoundError:
        pass
    except UnreadableError as error:
        text, entry = "", Entry(path, _WITHHELD, problem=error.message)
    if has_conflict_markers(text):
        entry = Entry(path, _WITHHELD, problem=f"{path} holds the markers of a merge conflict.")
    vector = old and sql.execute("SELECT text_hash, passages, pieces FROM vectors WHERE id = ?", old[:1]).fetchone()
    if old:
        for table in ("entries", "words", "backlog", "vectors"):
            sql.execute(f"DELETE FROM {table} WHERE rowid = ?", old[:1])
    if entry:
        _insert(sql, entry, stamp, text_hash(text) if text else "", vector)


def _insert(
    sql: sqlite3.Connection, entry: Entry, stamp: str, content_hash: str, vector: tuple[str, bytes, bytes] | None
) -> None:
    title, description = one_line(entry.title, 300), one_line(entry.description, 1100)
    body = _LINK_TARGET.sub("]", entry.body[:_LONGEST_BODY])
    cited = " ".join(str(anchor.get("path")) for anchor in entry.anchors)
    fields = (title, f"{description} {' '.join(entry.tags)} {entry.name}", f"{body} {cited}")
    columns = [terms(field, characters=True) for field in fields]
    perishable = {key: entry.fields[key] for key in ("stale_after", "anchors") if entry.fields.get(key)}
    project = entry.project
    row = (
        os.fsencode(entry.path),
        stamp,
        content_hash,
        entry.active,
        "" if entry.scope == "global" else json.dumps(project.as_dict() if project else {}),
        one_line(entry.section),
        entry.kind,
        len(columns[2]),
        text_hash(fold(entry.claim)),
        one_line(str(entry.generated.get("at") or entry.text("timestamp"))),
        title,
        description,
        json.dumps(perishable) if perishable else "",
        one_line(entry.problem) if entry.fields is _WITHHELD else "",
    )
    number = sql.execute(f"INSERT INTO entries VALUES (NULL{', ?' * len(row)})", row).lastrowid
    if not entry.active:
        return
    sql.execute(
        "INSERT INTO words (rowid, title, summary, body) VALUES (?, ?, ?, ?)", (number, *map(" ".join, columns))
    )
    passages = json.dumps(_passages(title, description, body))
    # A new source or status changes the file and not its meaning, so the vectors are kept.
    if vector and vector[0] == text_hash(passages):
        sql.execute("INSERT INTO vectors VALUES (?, ?, ?, ?)", (number, *vector))
    else:
        sql.execute("INSERT INTO backlog VALUES (?, ?, ?)", (number, text_hash(passages), passages))


def _passages(title: str, description: str, body: str) -> list[str]:
    """What gets a vector each. The model blurs a long text, so a long entry is embedded in pieces."""
    body = " ".join(body[: 2 * _PASSAGE * _MOST_PASSAGES].split())
    if len(body) <= _PASSAGE:
        parts = [part for part in (title, description) if fold(part.rstrip("…")) not in fold(body)]
        return [". ".join([*dict.fromkeys(parts), body])]
    pieces = re.findall(rf"\S.{{0,{_PASSAGE}}}(?:[.!?。](?= )|$)|\S.{{0,{_PASSAGE}}}", body)
    return [f"{title}. {description}", *(f"{title}. {piece}" for piece in pieces[: _MOST_PASSAGES - 1])]
