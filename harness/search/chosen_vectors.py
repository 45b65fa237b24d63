"""A chosen model's vectors in a soul's index. Each belongs to one row of `models`, and meets no other's."""

import time
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np

from harness.base import notices
from harness.search.database import UNENCODED, Database, Progress
from harness.search.encoder import Encoder, is_same_model
from harness.search.ranking import CLAUSE_WEIGHT
from harness.search.shelf import text_hash
from harness.search.vectors import passages_of
from harness.search.yardstick import Yardstick

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from harness.search.embedding import Vectors

    Halves = NDArray[np.float16]

# So that processes with different settings do not undo each other's work.
_MODELS_KEPT = 3
_BATCH = 16
_BLOCK = 4096
# In bytes, which go with tokens better than characters do. Many multilingual models read only 128 tokens.
_PASSAGE = 500
_STORED = "FROM model_vectors JOIN entries USING (id) WHERE model = ?"

# What they were read at, the entries' ids, where each one's passages start, and the passages.
_matrices: "WeakKeyDictionary[Database, tuple[object, list[int], list[int], Halves]]" = WeakKeyDictionary()


class ChosenVectors:
    def __init__(self, database: Database, name: str, encoder: Encoder) -> None:
        self._database, self._name, self._encoder = database, name, encoder
        self._fingerprint = encoder.fingerprint()
        self._model = self._known() or self._register()

    def backlog(self) -> int:
        return int(self._database.value(f"SELECT count(*) FROM entries WHERE {UNENCODED.format('?')}", self._model))

    def fill(self, seconds: float | None, progress: Progress | None) -> int:
        """Newest first, until none is left or the time is up. Returns how many entries were done."""
        deadline = None if seconds is None else time.monotonic() + seconds
        query = f"SELECT id FROM entries WHERE {UNENCODED.format('?')} ORDER BY id DESC"
        numbers = [number for (number,) in self._database.sql.execute(query, (self._model,))]
        done = 0
        while done < len(numbers):
            self._encode(batch := numbers[done : done + _BATCH])
            done += len(batch)
            if progress and len(numbers) > 4 * _BATCH:
                progress("Embedding", done, len(numbers))
            if deadline is not None and time.monotonic() >= deadline:
                break
        if numbers and done == len(numbers):
            with self._database.writing() as sql:
                gone = "id NOT IN (SELECT id FROM entries)"
                sql.execute(f"DELETE FROM model_vectors WHERE model = ? AND {gone}", (self._model,))
        return done

    def compare(self, readings: "Vectors", among: list[int], hidden: set[int], nearest: int) -> dict[int, float]:
        """The likeness, by id, of those `among` and of the `nearest` that are not hidden."""
        ids, starts, rows = self._matrix()
        stored = self._database.value("SELECT yardstick FROM models WHERE id = ?", self._model)
        if not ids or not stored:
            return {}
        yardstick = Yardstick.from_rows(self._unpacked(stored).astype(np.float32))
        blocks = (rows[start : start + _BLOCK].astype(np.float32) for start in range(0, len(rows), _BLOCK))
        by_passage = np.concatenate([yardstick.likeness(readings, block) for block in blocks])
        by_passage[:, 1:] *= CLAUSE_WEIGHT
        likeness = np.maximum.reduceat(by_passage.max(axis=1), starts)
        numbers = np.array(ids)
        shown = np.flatnonzero(~np.isin(numbers, list(hidden)))
        best = shown[np.argsort(-likeness[shown])[:nearest]]
        return {ids[row]: float(likeness[row]) for row in (*best, *np.flatnonzero(np.isin(numbers, among)))}

    def _matrix(self) -> "tuple[list[int], list[int], Halves]":
        sql = self._database.sql
        # An entry gets a new id with every edit, so these tell whether any process has changed anything.
        state = self._model, sql.execute(f"SELECT count(*), total(id) {_STORED}", (self._model,)).fetchone()
        if self._database not in _matrices or _matrices[self._database][0] != state:
            ids, starts, packed = [], [], bytearray()
            for number, blob in sql.execute(f"SELECT id, passages {_STORED}", (self._model,)):
                ids.append(number)
                starts.append(len(packed) // (2 * len(self._fingerprint)))
                packed += blob
            _matrices[self._database] = state, ids, starts, self._unpacked(packed)
        return _matrices[self._database][1:]

    def _encode(self, numbers: list[int]) -> None:
        among = f"id IN ({', '.join('?' * len(numbers))})"
        query = f"SELECT id, title, description, text, cues FROM entries JOIN texts USING (id) WHERE {among}"
        texts = {number: _passages(*rest) for number, *rest in self._database.sql.execute(query, numbers).fetchall()}
        hashes = {number: text_hash("\n".join(passages)) for number, passages in texts.items()}
        # A new source or status changes the file and not its meaning.
        earlier = "SELECT passages FROM model_vectors WHERE model = ? AND text_hash = ?"
        blobs = {number: self._database.value(earlier, self._model, hashes[number]) for number in texts}
        if new := [number for number in texts if not blobs[number]]:
            rows = self._encoder.passages([passage for number in new for passage in texts[number]])
            pieces = np.split(rows, np.cumsum([len(texts[number]) for number in new])[:-1])
            blobs |= zip(new, map(_packed, pieces), strict=True)
        with self._database.writing() as sql:
            for number, blob in blobs.items():
                row = (self._model, number, hashes[number], blob)
                sql.execute("INSERT OR IGNORE INTO model_vectors VALUES (?, ?, ?, ?)", row)

    def _known(self) -> int:
        query = "SELECT id, fingerprint FROM models WHERE name = ? ORDER BY used DESC"
        for position, (number, stored) in enumerate(self._database.sql.execute(query, (self._name,)).fetchall()):
            if is_same_model(np.frombuffer(stored, dtype=np.float32), self._fingerprint):
                if position:  # The name means these weights again.
                    self._database.sql.execute("UPDATE models SET used = ? WHERE id = ?", (time.time(), number))
                return int(number)
        return 0

    def _register(self) -> int:
        yardstick = _packed(np.concatenate(Yardstick.of(self._encoder)))
        with self._database.writing() as sql:
            if number := self._known():
                return number
            if self._database.value("SELECT 1 FROM models WHERE name = ?", self._name):
                notices.warn(f"The embedding model {self._name} has changed, so its vectors are made again.")
            row = (self._name, time.time(), self._fingerprint.tobytes(), yardstick)
            latest = "SELECT id FROM models ORDER BY used DESC LIMIT ?"
            sql.execute(f"DELETE FROM models WHERE id NOT IN ({latest})", (_MODELS_KEPT - 1,))
            sql.execute("DELETE FROM model_vectors WHERE model NOT IN (SELECT id FROM models)")
            return sql.execute("INSERT INTO models VALUES (NULL, ?, ?, ?, ?)", row).lastrowid or 0

    def _unpacked(self, blob: bytes | bytearray) -> "Halves":
        return np.frombuffer(blob, dtype=np.float16).reshape(-1, len(self._fingerprint))


def _packed(rows: "Vectors") -> bytes:
    return rows.astype(np.float16).tobytes()


def _passages(title: str, description: str, text: str, cues: str) -> list[str]:
    size = _PASSAGE * (len(text) + 1) // (len(text.encode(errors="replace")) + 1)
    return passages_of(title, description, text, size=size) + ([cues] if cues else [])
