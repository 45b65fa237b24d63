"""How a note bears on a claim that the soul already holds.

Closeness cannot decide: a contradiction often shares more words with a claim than a paraphrase does. So only code
declares a repeat (see restating.py). For the rest a model weighs what differs, and code refuses a refinement whenever
a number, a negation or the order of two things has changed.
"""

from dataclasses import dataclass
from typing import Literal

from harness.harvest.embedded.comparison import pair_features, share
from harness.harvest.embedded.features import Features
from harness.harvest.embedded.linear import Models
from harness.harvest.embedded.orders import as_rule
from harness.harvest.embedded.restating import new_terms, restates
from harness.harvest.embedded.sentences import content_stems, words
from harness.search.embedding import Embedder

Relation = Literal["duplicate", "refines", "contradicts", "unrelated", "unsure"]

UNRELATED_ABOVE = 0.7
SURELY_RELATED_BELOW = 0.08
# With no word in common, it takes this cosine to hold a note back.
ALIKE_IN_MEANING = 0.45
# The share of one text's words that the other must have before it counts as saying the same.
RESTATES = 0.75
# The share that shows two texts to be about one thing. No model overrules it.
SAME_MATTER = 0.4
# Any of these forbids a merge.
_CONFLICTS = (
    "value_changed",
    "name_changed",
    "negation_flipped",
    "opposites",
    "swapped",
    "word_replaced",
    "announces_change",
)


@dataclass(frozen=True)
class Bearing:
    relation: Relation
    relatedness: float
    # Says the same, or the same and more, with no sign of conflict.
    agrees: bool = False


def relate(existing: str, note: str, models: Models) -> Bearing:
    """`unsure` means related, or perhaps so, in a way that is not safe to act on."""
    if existing.lower().replace("`", "").rstrip(". ").split() == note.lower().replace("`", "").rstrip(". ").split():
        return Bearing("duplicate", 1.0, agrees=True)
    if restates(existing, note):
        return Bearing("duplicate", 1.0, agrees=True)
    features = pair_features(existing, note, models.embedder)
    chances = models.pairs.probabilities(features)
    relation = decide(chances, features)
    if relation == "refines" and not (
        features["adds_value"] or features["adds_name"] or len(new_terms(existing, note)) > 1
    ):
        relation = "unsure"  # most likely a repeat, which would only make the entry say everything twice
    in_other_words = (
        chances["duplicate"] + chances["refines"] > 0.85
        and features["old_covered"] >= SAME_MATTER
        and not any(features[name] for name in _CONFLICTS)
    )
    relatedness = max(1 - chances["unrelated"], 0.5 * _is_variant(features))
    return Bearing(relation, relatedness, relation == "refines" or in_other_words)


def relate_either(existing: str, note: str, claim: str, models: Models) -> Bearing:
    """By the reworded `claim`, if any; unsure where the story that was cut shows a link or a change."""
    bearing = relate(existing, claim or note, models)
    if not claim or words(claim) == words(note):
        return bearing
    as_written = relate(existing, as_rule(note, by_user=False), models)
    if as_written.relation == "duplicate":
        return as_written
    if bearing.relation in ("contradicts", "unsure"):
        return bearing
    missed = (
        as_written.relation != "unrelated" if bearing.relation == "unrelated" else as_written.relation == "contradicts"
    )
    return Bearing("unsure", as_written.relatedness) if missed and words(claim) != words(existing) else bearing


def closest(text: str, others: list[str], count: int, embedder: Embedder | None) -> list[int]:
    """The positions in `others` of those most worth comparing with `text`."""
    stems = content_stems(text)
    scores = [share(stems, content_stems(other)) for other in others]
    if embedder and len(others) > count:
        cosines = embedder.embed(others) @ embedder.embed([text])[0]
        scores = [score + cosine for score, cosine in zip(scores, cosines.tolist(), strict=True)]
    return sorted(range(len(others)), key=lambda index: -scores[index])[:count]


def _is_variant(features: Features) -> bool:
    """The same sentence about the same subject, but for one word or value."""
    return bool(features["same_subject"] and features["word_replaced"])


def decide(chances: dict[str, float], features: Features) -> Relation:
    """The model proposes a relation, and the wording has to bear it out."""
    may_replace = (features["announces_change"] and features["shared"]) or _is_variant(features)
    if chances["unrelated"] > (0.9 if may_replace else UNRELATED_ABOVE):
        return "unrelated"
    if features["nothing_shared"] and features.get("cosine", 1.0) < ALIKE_IN_MEANING:
        return "unrelated"
    only_value_changed = features["value_changed"] and features["same_subject"] and features["same_order"] > 0.8
    if only_value_changed and chances["contradicts"] > 0.6:
        return "contradicts"
    if chances["unrelated"] > SURELY_RELATED_BELOW:
        return "unsure"
    if any(features[name] for name in _CONFLICTS):
        is_reversal = any(features[name] for name in ("value_changed", "opposites", "announces_change"))
        likely = chances["contradicts"] > (0.6 if is_reversal else 0.9)
        return "contradicts" if likely and features["same_subject"] else "unsure"
    only_adds_or_omits = not (features["reordered"] or (features["words_gone"] and features["words_come"]))
    if chances["contradicts"] > (0.5 if only_adds_or_omits else 0.05):
        return "unsure"
    adds = features["adds_value"] or features["adds_name"] or features["announces_addition"]
    sure_addition = (
        adds
        and chances["refines"] > 0.9
        and chances["contradicts"] < 0.02
        and features["subject_kept"] >= SAME_MATTER
        and not features["negation_differs"]
    )
    restated = features["old_covered"] >= RESTATES and (adds or chances["refines"] > chances["duplicate"])
    return "refines" if restated or sure_addition else "unsure"
