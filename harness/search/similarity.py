"""Finding the closest among loose texts that are not in the index: notes, proposals, rejections."""

import heapq
from collections import Counter, defaultdict
from itertools import chain
from math import sqrt
from typing import TYPE_CHECKING, NamedTuple

from harness.search.embedding import DIMENSIONS, Embedder, load_embedder
from harness.search.words import is_latin, terms

if TYPE_CHECKING:
    from harness.search.embedding import Vectors

# Candidates are found through a text's rarest words, until this many mentions have been counted.
_MENTIONS = 3000
_CANDIDATES = 30


class Match(NamedTuple):
    key: str
    # Shared content words over the geometric mean of the two counts, from 0 to 1.
    words: float
    # The cosine of the two vectors; None without vectors, and for a script that the model does not know.
    meaning: float | None

    @property
    def closeness(self) -> float:
        return self.words if self.meaning is None else (self.words + self.meaning) / 2


def content_words(text: str) -> set[str]:
    return set(terms(text))


def overlap(first: set[str], second: set[str]) -> float:
    return len(first & second) / sqrt(len(first) * len(second)) if first and second else 0.0


class Pool:
    """Texts are embedded at the first `closest` after they were added. `lexical` leaves vectors out."""

    def __init__(self, *, lexical: bool = False) -> None:
        self._lexical = lexical
        self._keys: list[str] = []
        self._words: list[set[str]] = []
        self._holders: dict[str, list[int]] = defaultdict(list)
        self._unembedded: list[str] = []
        self._vectors: Vectors | None = None

    def __len__(self) -> int:
        return len(self._keys)

    def add(self, key: str, text: str) -> None:
        words = content_words(text)
        for word in words:
            self._holders[word].append(len(self._keys))
        self._keys.append(key)
        self._words.append(words)
        self._unembedded.append(text)

    def closest(self, text: str, k: int = 5) -> list[Match]:
        """Closest first. Without vectors, a text that shares no word is left out."""
        if not self._keys:
            return []
        words = content_words(text)
        wanted = _CANDIDATES + k
        rows = self._sharing_words(words, wanted)
        cosines = None
        if embedder := None if self._lexical or not is_latin(text) else load_embedder():
            import numpy as np

            # Unlike `@`, this starts no threads, which a busy machine would make every query wait for.
            cosines = np.einsum("td,d->t", self._embedded(embedder), embedder.embed([text])[0])
            rows.update((-cosines).argpartition(min(wanted, len(cosines) - 1))[:wanted].tolist())
        matches = (
            Match(self._keys[row], overlap(words, self._words[row]), None if cosines is None else float(cosines[row]))
            for row in sorted(rows)
        )
        return heapq.nlargest(k, matches, key=lambda match: match.closeness)

    def _sharing_words(self, words: set[str], wanted: int) -> set[int]:
        lists: list[list[int]] = []
        mentions = 0
        for holders in sorted((self._holders[word] for word in sorted(words) if word in self._holders), key=len):
            if lists and mentions + len(holders) > _MENTIONS:
                break
            lists.append(holders)
            mentions += len(holders)
        shared = Counter(chain.from_iterable(lists))
        return set(heapq.nlargest(wanted, shared, key=lambda row: shared[row] ** 2 / len(self._words[row])))

    def _embedded(self, embedder: Embedder) -> "Vectors":
        import numpy as np

        total, done = len(self._keys), len(self._keys) - len(self._unembedded)
        if self._vectors is None or len(self._vectors) < total:
            # Doubling keeps a loop of `add` and `closest` from copying every vector each time.
            grown = np.empty((2 * total, DIMENSIONS), dtype=np.float32)
            if self._vectors is not None:
                grown[:done] = self._vectors[:done]
            self._vectors = grown
        if self._unembedded:
            embed = embedder.embed if len(self._unembedded) < 8 else embedder.embed_new
            self._vectors[done:total] = embed(self._unembedded)
            self._unembedded = []
        return self._vectors[:total]
