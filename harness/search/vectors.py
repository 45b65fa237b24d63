"""The index's vectors: filling them in, and comparing a text with all of them."""

import json
import time

import numpy as np

from harness.search.database import Database
from harness.search.embedding import DIMENSIONS, Embedder
from harness.search.indexing import Progress
from harness.search.query import Query
from harness.search.ranking import CLAUSE_WEIGHT

_BATCH = 16


def embed_backlog(database: Database, embedder: Embedder, seconds: float | None, progress: Progress | None) -> int:
    """Newest first, a batch at a time, until none is left or the time is up. Returns how many entries were done."""
    deadline = None if seconds is None else time.monotonic() + seconds
    total = database.sql.execute("SELECT count(*) FROM backlog").fetchone()[0]
    done = 0
    while batch := database.sql.execute("SELECT * FROM backlog ORDER BY id DESC LIMIT ?", (_BATCH,)).fetchall():
        passages = [json.loads(row[2]) for row in batch]
        rows = embedder.embed([passage for entry in passages for passage in entry]).astype(np.float16)
        blocks = np.split(rows, np.cumsum([len(entry) for entry in passages])[:-1])
        with database.writing() as sql:
            for (number, text_hash, _), block in zip(batch, blocks, strict=True):
                if sql.execute("DELETE FROM backlog WHERE id = ?", (number,)).rowcount:
                    sql.execute("INSERT INTO vectors VALUES (?, ?, ?)", (number, text_hash, block.tobytes()))
        done += len(batch)
        if progress and total > 4 * _BATCH:
            progress("Embedding", min(done, total), total)
        if deadline is not None and time.monotonic() >= deadline:
            break
    return done


class Matrix:
    """Every stored vector, in memory."""

    def __init__(self, database: Database) -> None:
        stored = database.sql.execute("SELECT id, rows FROM vectors").fetchall()
        sizes = np.array([len(rows) // (2 * DIMENSIONS) for _, rows in stored], dtype=np.int64)
        self._ids = [number for number, _ in stored]
        self._positions = {number: position for position, number in enumerate(self._ids)}
        self._starts = np.cumsum(sizes) - sizes
        packed = np.frombuffer(b"".join(rows for _, rows in stored), dtype=np.float16)
        self._rows = packed.reshape(-1, DIMENSIONS).astype(np.float32)

    def compare(
        self, embedder: Embedder, query: Query, among: list[int], hidden: set[int], nearest: int
    ) -> dict[int, float]:
        """The cosines of the entries `among`, and of the `nearest` that are not hidden, by entry id."""
        if not self._ids:
            return {}
        by_passage = self._rows @ embedder.embed([query.text, *query.clauses]).T
        # An entry's first passage says what it is about; its closest passage may hold the detail that is asked for.
        by_text = (by_passage[self._starts] + 2 * np.maximum.reduceat(by_passage, self._starts)) / 3
        by_text[:, 1:] *= CLAUSE_WEIGHT
        cosines = by_text.max(axis=1)
        cosines[[self._positions[number] for number in hidden if number in self._positions]] = -np.inf
        wanted = [*np.argsort(-cosines)[:nearest], *(self._positions[n] for n in among if n in self._positions)]
        return {self._ids[row]: float(cosines[row]) for row in wanted if np.isfinite(cosines[row])}
