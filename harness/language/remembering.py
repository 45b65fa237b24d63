"""A text is compared with many others, and what it is taken apart into is worked out only once."""

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import TypeVar

Value = TypeVar("Value")

WORDS_KEPT = 1 << 14
_TEXTS_KEPT = 768
_LONGEST_KEPT = 6000


def remembered(function: Callable[[str], Value]) -> Callable[[str], Value]:
    """For a pure function whose result is never changed. A transcript's long lines would fill the memory."""
    recall = lru_cache(maxsize=_TEXTS_KEPT)(function)
    return wraps(function)(lambda text: recall(text) if len(text) <= _LONGEST_KEPT else function(text))
