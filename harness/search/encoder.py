"""A model of the user's choosing. It is no `Embedder`, so nothing that was fitted to the built-in model can take it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from harness.search.chosen import ModelError

if TYPE_CHECKING:
    from harness.search.embedding import Vectors

# A name can come to mean other weights, so a model is known by its vector for this text.
PROBE = "Seven geese crossed the bridge before the build was green."
_SAME = 0.99


class Encoder(ABC):
    """Gives one unit vector for each text, or raises `ModelError`."""

    @abstractmethod
    def queries(self, texts: Sequence[str]) -> "Vectors": ...

    @abstractmethod
    def passages(self, texts: Sequence[str]) -> "Vectors": ...

    @abstractmethod
    def fingerprint(self) -> "Vectors":
        """The vector of `PROBE`."""


def is_same_model(first: "Vectors", second: "Vectors") -> bool:
    return first.shape == second.shape and float(first @ second) >= _SAME


def checked_units(rows: object) -> "Vectors":
    try:
        numbers = np.array(rows, dtype=np.float64)
    except (ValueError, TypeError, OverflowError):
        numbers = np.empty(0)
    if numbers.ndim != 2 or not numbers.size:
        raise ModelError("gave something other than vectors of one length")
    with np.errstate(over="ignore"):
        lengths = np.linalg.norm(numbers, axis=1, keepdims=True)
    if not (np.isfinite(lengths).all() and lengths.all()):
        raise ModelError("gave a vector that is all zeros, or is not made of numbers")
    units: Vectors = (numbers / lengths).astype(np.float32)
    return units
