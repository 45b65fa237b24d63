"""OpenCode's sessions, from its database or from `opencode export`. Either is turned into a line for each part."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path

from harness.base.errors import UnreadableError
from harness.base.files import json_object
from harness.base.host_homes import opencode_data
from harness.intake.transcripts import records
from harness.intake.transcripts.records import Record

_SESSIONS = "SELECT id, directory, parent_id, time_created FROM session"
_PARTS = """SELECT message.id, CAST(message.data AS BLOB), part.id, CAST(part.data AS BLOB)
FROM message JOIN part ON part.message_id = message.id
WHERE message.session_id = ? ORDER BY message.time_created, message.id, part.id"""
_REFUSED = ("The user rejected permission", "The user has specified a rule", "Tool execution aborted")
_FEEDBACK = "with the following feedback:"


def databases() -> list[Path]:
    """Each release channel has its own."""
    return sorted(opencode_data().glob("opencode*.db"))


def sessions_in(database: Path, only: str | None = None) -> list[Record]:
    rows = _query(database, f"{_SESSIONS} WHERE id = ?", only) if only else _query(database, _SESSIONS)
    return [_facts(*row) for row in rows]


def lines_in(database: Path, session: str) -> Iterator[Record]:
    def messages() -> Iterator[Record]:
        for (_, info), rows in groupby(_query(database, _PARTS, session), lambda row: row[:2]):
            parts = [(json_object(data or b"") or {}) | {"id": name} for _, _, name, data in rows]
            yield {"info": json_object(info or b""), "parts": parts}

    return _lines(messages())


def describe_export(document: Record) -> Record | None:
    info = records.nested(document, "info")
    if not str(info.get("id")).startswith("ses"):
        return None
    return _facts(info["id"], info.get("directory"), info.get("parentID"), records.nested(info, "time").get("created"))


def lines_of(export: Record) -> Iterator[Record]:
    return _lines(records.objects(export.get("messages")))


def convert(line: Record, memory: Record) -> list[Record]:
    """An undo takes messages out of the middle, and then all is offered again."""
    if line["place"] <= memory.get("place", ""):
        return []
    memory["place"] = line["place"]
    return list(line["records"])


def _lines(messages: Iterable[Record]) -> Iterator[Record]:
    # What comes after a part that is still at work waits for it, unless a later answer shows that it was abandoned.
    waiting: list[Record] | None = None
    for message in messages:
        info = records.nested(message, "info")
        is_users, times = info.get("role") == "user", records.nested(info, "time")
        if not is_users:
            yield from waiting or ()
            waiting = None
        for part in records.objects(message.get("parts")):
            if not is_users and not times.get("completed") and _is_at_work(part):
                waiting = waiting or []
            elif (
                found := _typed(part, times.get("created")) if is_users else [] if info.get("summary") else _done(part)
            ):
                time = _time(times.get("created"))
                line = {"timestamp": time, "place": f"{time} {part.get('id')}", "records": found}
                if waiting is None:
                    yield line
                else:
                    waiting.append(line)


def _is_at_work(part: Record) -> bool:
    if part.get("type") == "text":
        return not records.nested(part, "time").get("end")
    return records.nested(part, "state").get("status") in ("pending", "running")


def _typed(part: Record, time: object) -> list[Record]:
    if part.get("type") != "text" or part.get("synthetic") or part.get("ignored"):
        return []
    text = "".join(records.texts([part]))
    # `opencode run` puts an argument in quotes.
    is_quoted = len(text) > 1 and text[0] == text[-1] == '"' and '"' not in text[1:-1].replace('\\"', "")
    # A fork gives its copies new ids, and keeps their times.
    return records.user([text[1:-1].replace('\\"', '"') if is_quoted else text], id=str(time)[:40], headless=is_quoted)


def _done(part: Record) -> list[Record]:
    if part.get("type") == "text":
        return [] if part.get("synthetic") else records.assistant("".join(records.texts([part])), [])
    state, call_id, said = records.nested(part, "state"), part.get("callID"), ""
    output, facts = records.without_hook_context(str(state.get("output") or "")), records.nested(state, "metadata")
    if state.get("status") == "error":
        error = str(state.get("error"))
        is_refused = error.startswith(_REFUSED)
        result = records.refusal(call_id) if is_refused else records.result(call_id, error, True)
        said = error.partition(_FEEDBACK)[2] if is_refused else ""
    elif state.get("status") != "completed":
        return []
    elif part.get("tool") != "bash":
        result = records.result(call_id, output, False)
    elif facts.get("exit", 0) is None:
        result = records.unfinished(call_id, output)
    else:
        result = records.command_result(call_id, output, facts.get("exit"))
    exchange = records.exchange(str(part.get("tool")), state.get("input"), result)
    return [*exchange, *records.user([said], id=str(call_id)[:100])]


def _facts(name: object, folder: object, parent: object, created: object) -> Record:
    return {"id": name, "cwd": folder, "delegated": bool(parent), "began": _time(created)}


def _time(milliseconds: object) -> str:
    with suppress(ValueError, OverflowError, OSError):
        return datetime.fromtimestamp(float(str(milliseconds)) / 1000, UTC).isoformat(timespec="milliseconds")
    return ""


def _query(database: Path, query: str, *values: str) -> Iterator[sqlite3.Row]:
    try:
        with closing(sqlite3.connect(f"{database.absolute().as_uri()}?mode=ro", uri=True)) as connection:
            yield from connection.execute(query, values)
    except sqlite3.Error as error:
        hint = "Give the session as a file: opencode export ID > FILE; soul learn FILE"
        raise UnreadableError(f"{database} cannot be read as OpenCode's sessions: {error}.", hint) from None
