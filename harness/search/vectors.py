"""The index's vectors: filling them in, and comparing a query with them.

Each passage of an entry has one vector, which finds candidates. Each word piece of its opening passages has one too,
cut down to its signs, which orders them: every piece of the query looks for its own closest piece in the entry.
"""

import json
import os
import re
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate
from typing import TYPE_CHECKING

import numpy as np

from harness.base.text import fold
from harness.search.database import Database, Progress
from harness.search.embedding import DIMENSIONS, Embedder
from harness.search.ranking import CLAUSE_WEIGHT, Likeness, Query

if TYPE_CHECKING:
    from harness.search.embedding import Vectors

_BATCH = 16
_PASSAGE = 600
_MOST_PASSAGES = 5
_PASSAGES_WITH_PIECES = 3
# A unit vector's product with its own signs, on average.
_SIGN_SCALE = (2 * DIMENSIONS / np.pi) ** 0.5
_MOST_COMPARED = 200
_BLOCK = 128
# With more entries than this, only a shortlist's vectors are in memory whole.
_MOST_WHOLE, _SHORTLIST = 5000, 1500
_ROWS_AT_ONCE = 1024


def embed_backlog(database: Database, embedder: Embedder, seconds: float | None, progress: Progress | None) -> int:
    """Newest first, a batch at a time, until none is left or the time is up. Returns how many entries were done."""
    deadline = None if seconds is None else time.monotonic() + seconds
    total = database.value("SELECT count(*) FROM backlog")
    done = 0
    # Each thread keeps the memory of its longest text. A harvest comes here again and again, with few entries.
    with ThreadPoolExecutor(min(8, os.cpu_count() or 1, 1 + total // (4 * _BATCH))) as pool:
        while batch := database.sql.execute("SELECT * FROM backlog ORDER BY id DESC LIMIT ?", (_BATCH,)).fetchall():
            packed = list(pool.map(lambda row: _packed(embedder, *json.loads(row[2])), batch))
            with database.writing() as sql:
                for (number, text_hash, _), blobs in zip(batch, packed, strict=True):
                    if sql.execute("DELETE FROM backlog WHERE id = ?", (number,)).rowcount:
                        sql.execute("INSERT INTO vectors VALUES (?, ?, ?, ?)", (number, text_hash, *blobs))
            done += len(batch)
            if progress and total > 4 * _BATCH:
                progress("Embedding", min(done, total), total)
            if deadline is not None and time.monotonic() >= deadline:
                break
    return done


class Matrix:
    """Every passage's vector, in memory."""

    def __init__(self, database: Database, only: list[int] | None = None) -> None:
        self._database = database
        some = "" if only is None else f" WHERE id IN ({', '.join(map(str, only))})"
        stored = database.sql.execute(f"SELECT id, passages FROM vectors{some}").fetchall()
        self._ids = [number for number, _ in stored]
        self._positions = {number: position for position, number in enumerate(self._ids)}
        self._starts = _starts([len(blob) // (2 * DIMENSIONS) for _, blob in stored])
        packed = np.frombuffer(b"".join(blob for _, blob in stored), dtype=np.float16)
        self._rows = packed.reshape(-1, DIMENSIONS).astype(np.float32)

    def compare(
        self, embedder: Embedder, query: Query, among: list[int], hidden: set[int], nearest: int
    ) -> dict[int, Likeness]:
        """By entry id: for those `among`, and for the `nearest` that are not hidden."""
        if not self._ids:
            return {}
        readings = [embedder.token_vectors(text) for text in (query.text, *query.clauses)]
        discounts = np.array([1.0, *[CLAUSE_WEIGHT] * len(query.clauses)])
        by_passage = np.einsum("pd,rd->pr", self._rows, _pooled(readings))
        cosines = (np.maximum.reduceat(by_passage, self._starts) * discounts).max(axis=1)
        cosines[[self._positions[number] for number in hidden if number in self._positions]] = -np.inf
        found = [self._positions[number] for number in among[:_MOST_COMPARED] if number in self._positions]
        rows = {*np.argsort(-cosines)[: min(nearest, _MOST_COMPARED)].tolist(), *found}
        cosine_of = {self._ids[row]: float(cosines[row]) for row in rows if np.isfinite(cosines[row])}
        query_text = "SELECT id, pieces FROM vectors WHERE id IN (SELECT value FROM json_each(?)) AND length(pieces)"
        stored = dict(self._database.sql.execute(query_text, (json.dumps(list(cosine_of)),)))
        covers = (_covers(list(stored.values()), readings) * discounts).max(axis=1) if stored else []
        return {number: Likeness(cosine_of[number], float(cover)) for number, cover in zip(stored, covers, strict=True)}


class Sieve:
    """In place of a large soul's `Matrix`, at a 32nd of its size: the vectors' signs choose which to compare whole."""

    def __init__(self, database: Database) -> None:
        self._database = database
        ids, sizes, signs = [], [], bytearray()
        stored = database.sql.execute("SELECT id, passages FROM vectors")
        while batch := stored.fetchmany(_ROWS_AT_ONCE):
            ids += [number for number, _ in batch]
            sizes += [len(blob) // (2 * DIMENSIONS) for _, blob in batch]
            # A half-precision number has its sign where an integer has.
            signs += np.packbits(np.frombuffer(b"".join(blob for _, blob in batch), dtype=np.int16) > 0).tobytes()
        self._ids, self._starts = np.array(ids), np.array(_starts(sizes))
        self._signs = np.frombuffer(signs, dtype=np.uint8).reshape(-1, DIMENSIONS // 8)

    def compare(
        self, embedder: Embedder, query: Query, among: list[int], hidden: set[int], nearest: int
    ) -> dict[int, Likeness]:
        if not len(self._ids):
            return {}
        asked = _pooled([embedder.token_vectors(text) for text in (query.text, *query.clauses)])
        asked[1:] *= CLAUSE_WEIGHT
        blocks = (self._signs[first : first + _ROWS_AT_ONCE] for first in range(0, len(self._signs), _ROWS_AT_ONCE))
        halves = asked.sum(axis=1) / 2  # From bits to signs.
        rough = [(np.unpackbits(each, axis=1).astype(np.float32) @ asked.T - halves).max(axis=1) for each in blocks]
        scores = np.maximum.reduceat(np.concatenate(rough), self._starts)
        scores[np.isin(self._ids, list(hidden))] = -np.inf
        shortlist = self._ids[np.argsort(-scores)[:_SHORTLIST]].tolist()
        matrix = Matrix(self._database, [*shortlist, *among[:_MOST_COMPARED]])
        return matrix.compare(embedder, query, among, hidden, nearest)


def load_vectors(database: Database) -> Matrix | Sieve:
    is_large = database.value("SELECT count(*) FROM entries WHERE active") > _MOST_WHOLE
    return Sieve(database) if is_large else Matrix(database)


class Meanings:
    """One vector for each of some entries, to compare them with each other. Ask for the rows in order."""

    def __init__(self, database: Database, ids: list[int | None]) -> None:
        self._rows = np.zeros((len(ids), DIMENSIONS), dtype=np.float32)
        for row, number in enumerate(ids):
            if blob := database.value("SELECT passages FROM vectors WHERE id = ?", number):
                passages = np.frombuffer(blob, dtype=np.float16).reshape(-1, DIMENSIONS).astype(np.float32)
                # Twins are told by what they claim, and one of them may have no cues.
                passages = passages[:-1] if database.value("SELECT cues FROM texts WHERE id = ?", number) else passages
                # The first passage of a long entry is its description, which is nearest to what a short twin says.
                self._rows[row] = passages[0] + passages.mean(axis=0)
        self._rows = _units(self._rows)
        self._known = [bool(row.any()) for row in self._rows]
        self._first, self._block = 0, self._rows[:0]

    def around(self, row: int, among: list[int], nearest: int) -> dict[int, float]:
        """The cosines of those `among` and of the `nearest`, by row, where both have a vector."""
        if not self._known[row]:
            return {}
        if not self._first <= row < self._first + len(self._block):
            self._first, self._block = row, self._rows[row : row + _BLOCK] @ self._rows.T
        cosines = self._block[row - self._first]
        best = (-cosines).argpartition(min(nearest, len(cosines) - 1))[: nearest + 1].tolist()
        return {other: float(cosines[other]) for other in (*among, *best) if other != row and self._known[other]}


def _covers(entries: list[bytes], readings: "list[Vectors]") -> "Vectors":
    """For each entry and reading, the mean of the reading's pieces' best cosines."""
    asked = [pieces[1:-1] if len(pieces) > 2 else pieces for pieces in readings]
    pieces = _units(np.concatenate(asked))
    # Entry by entry: unpacked, all of them together can take a hundred megabytes.
    unpacked = (np.unpackbits(np.frombuffer(each, dtype=np.uint8)).reshape(-1, DIMENSIONS) for each in entries)
    best = np.array([(bits.astype(np.float32) @ pieces.T).max(axis=0) for bits in unpacked])
    sizes = [len(each) for each in asked]
    sums = np.add.reduceat(2 * best - pieces.sum(axis=1), _starts(sizes), axis=1)  # From bits to signs.
    covers: Vectors = sums / sizes / _SIGN_SCALE
    return covers


def _starts(sizes: list[int]) -> list[int]:
    return [0, *accumulate(sizes)][:-1]


def passages_of(title: str, description: str, body: str, *, size: int = _PASSAGE) -> list[str]:
    """What gets a vector each. The model blurs a long text, so a long entry is embedded in pieces."""
    body = " ".join(body.split())
    if len(body) <= size:
        parts = [part for part in (title, description) if fold(part.rstrip("…")) not in fold(body)]
        return [". ".join([*dict.fromkeys(parts), body])]
    pieces = re.findall(rf"\S.{{0,{size}}}(?:[.!?。](?= )|$)|\S.{{0,{size}}}", body)
    return [description or title, *(f"{title}. {piece}" for piece in pieces[: _MOST_PASSAGES - 1])]


def _packed(embedder: Embedder, title: str, description: str, body: str, cues: str) -> tuple[bytes, bytes]:
    """An entry's cues are its last passage, all as one, which finds it as well as a passage for each."""
    states = [embedder.token_vectors(passage) for passage in passages_of(title, description, body)]
    cued = [embedder.token_vectors(cues)] if cues else []
    pieces = np.concatenate([each[1:-1] for each in (*states[:_PASSAGES_WITH_PIECES], *cued)])
    return _pooled([*states, *cued]).astype(np.float16).tobytes(), np.packbits(pieces > 0).tobytes()


def _pooled(states: "list[Vectors]") -> "Vectors":
    return _units(np.array([each.mean(axis=0) for each in states]))


def _units(rows: "Vectors") -> "Vectors":
    units: Vectors = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-9)
    return units
