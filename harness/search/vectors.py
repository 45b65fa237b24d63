"""The index's vectors: filling them in, and comparing a query with them.

Each passage of an entry has one vector, which finds candidates. Each word piece of its opening passages has one too,
cut down to its signs, which orders them: every piece of the query looks for its own closest piece in the entry.
"""

import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

import numpy as np

from harness.search.database import Database
from harness.search.embedding import DIMENSIONS, Embedder
from harness.search.indexing import Progress
from harness.search.query import Query
from harness.search.ranking import CLAUSE_WEIGHT, Likeness

if TYPE_CHECKING:
    from harness.search.embedding import Vectors

_BATCH = 16
_PASSAGES_WITH_PIECES = 3
# A unit vector's product with its own signs, on average.
_SIGN_SCALE = (2 * DIMENSIONS / np.pi) ** 0.5
_MOST_COMPARED = 200


def embed_backlog(database: Database, embedder: Embedder, seconds: float | None, progress: Progress | None) -> int:
    """Newest first, a batch at a time, until none is left or the time is up. Returns how many entries were done."""
    deadline = None if seconds is None else time.monotonic() + seconds
    total = database.sql.execute("SELECT count(*) FROM backlog").fetchone()[0]
    done = 0
    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        while batch := database.sql.execute("SELECT * FROM backlog ORDER BY id DESC LIMIT ?", (_BATCH,)).fetchall():
            packed = list(pool.map(lambda row: _packed(embedder, json.loads(row[2])), batch))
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

    def __init__(self, database: Database) -> None:
        self._database = database
        stored = database.sql.execute("SELECT id, passages FROM vectors").fetchall()
        sizes = np.array([len(blob) // (2 * DIMENSIONS) for _, blob in stored], dtype=np.int64)
        self._ids = [number for number, _ in stored]
        self._positions = {number: position for position, number in enumerate(self._ids)}
        self._starts = np.cumsum(sizes) - sizes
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
        by_passage = self._rows @ _pooled(readings).T
        # An entry's first passage says what it is about; its closest passage may hold the detail that is asked for.
        by_reading = (by_passage[self._starts] + 2 * np.maximum.reduceat(by_passage, self._starts)) / 3
        cosines = (by_reading * discounts).max(axis=1)
        cosines[[self._positions[number] for number in hidden if number in self._positions]] = -np.inf
        found = [self._positions[number] for number in among[:_MOST_COMPARED] if number in self._positions]
        asked = [pieces[1:-1] if len(pieces) > 2 else pieces for pieces in readings]
        return {
            self._ids[row]: Likeness(float(cosines[row]), float((self._cover(row, asked) * discounts).max()))
            for row in {*np.argsort(-cosines)[: min(nearest, _MOST_COMPARED)].tolist(), *found}
            if np.isfinite(cosines[row])
        }

    def _cover(self, row: int, readings: "list[Vectors]") -> "Vectors":
        """For each reading, the mean of its pieces' best cosines. A longer vector is a weightier piece."""
        blob = self._database.value("SELECT pieces FROM vectors WHERE id = ?", self._ids[row])
        if not isinstance(blob, bytes) or not blob:
            return np.zeros(len(readings), dtype=np.float32)
        signs = np.unpackbits(np.frombuffer(blob, dtype=np.uint8)).reshape(-1, DIMENSIONS).astype(np.float32) * 2 - 1
        sums = [(signs @ pieces.T).max(axis=0).sum() / np.linalg.norm(pieces, axis=1).sum() for pieces in readings]
        return np.array([value / _SIGN_SCALE for value in sums], dtype=np.float32)


def _packed(embedder: Embedder, passages: list[str]) -> tuple[bytes, bytes]:
    states = [embedder.token_vectors(passage) for passage in passages]
    pieces = np.concatenate([each[1:-1] for each in states[:_PASSAGES_WITH_PIECES]])
    return _pooled(states).astype(np.float16).tobytes(), np.packbits(pieces > 0).tobytes()


def _pooled(states: "list[Vectors]") -> "Vectors":
    means = np.array([each.mean(axis=0) for each in states])
    units: Vectors = means / np.maximum(np.linalg.norm(means, axis=1, keepdims=True), 1e-9)
    return units
