"""Weighs a note against the promotion bar."""

from dataclasses import dataclass
from typing import Literal

from harness.harvest.embedded.features import Features, text_features
from harness.harvest.embedded.linear import Models, vector_features
from harness.search.embedding import Embedder

KINDS = ("lesson", "skill", "decision", "preference", "state")
# Chosen with `python -m training.validate --by-file`, to leave a margin on both precision and recall.
PROMOTE_ABOVE = 0.8
DROP_ABOVE = 0.7


@dataclass(frozen=True)
class Assessment:
    """The chances that a note deserves promotion, is an unverified hunch, or is junk. They add up to one."""

    kind: str
    worth: float
    hunch: float
    junk: float

    @property
    def fate(self) -> Literal["promote", "hold", "drop"]:
        if self.worth > PROMOTE_ABOVE:
            return "promote"
        return "drop" if self.junk > DROP_ABOVE else "hold"


def note_features(text: str, embedder: Embedder | None) -> Features:
    return text_features(text) | vector_features(text, embedder)


def assess(text: str, models: Models) -> Assessment:
    chances = models.notes.probabilities(note_features(text, models.embedder))
    kind = max(KINDS, key=chances.__getitem__)
    return Assessment(kind, sum(chances[name] for name in KINDS), chances["hold"], chances["drop"])
