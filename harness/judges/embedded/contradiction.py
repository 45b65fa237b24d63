"""Whether a person's own lesson goes against an entry. They are there to say no, so a likely one is enough."""

from harness.judges.embedded.comparison import pair_features, values
from harness.judges.embedded.features import Models
from harness.judges.embedded.relation import LONGEST_COMPARED, SAME_MATTER, relate
from harness.language.sentences import content_stems, sentences, words
from harness.search.similarity import overlap

LIKELY = 0.3

_MOST_SENTENCES = 200
_PAIRS_COMPARED = 3


def disputed_statement(claim: str, lesson: str, models: Models, title: str = "") -> str:
    """What the lesson goes against: the claim, or of a long one its title or a sentence. Empty where nothing."""
    if max(len(claim), len(lesson)) <= LONGEST_COMPARED:
        return claim if _goes_against(claim, lesson, models) else ""
    old, new = ({each: set(content_stems(each)) for each in _statements(text)} for text in (claim, lesson))
    old |= {title: set(content_stems(title))} if title else {}
    pairs = sorted(((overlap(old[said], new[now]), said, now) for said in old for now in new), reverse=True)
    # A sentence that the other text has too disputes nothing, however like it a neighbouring one is.
    close = [(said, now) for share, said, now in pairs if share >= SAME_MATTER and said not in new and now not in old]
    return next((said for said, now in close[:_PAIRS_COMPARED] if _goes_against(said, now, models)), "")


def may_bear_on(claim: str, lesson: str, models: Models) -> bool:
    """About the same matter, in a way that only a reader can tell. A reworded contradiction often looks so."""
    return max(len(claim), len(lesson)) <= LONGEST_COMPARED and relate(claim, lesson, models).relation == "unsure"


def _statements(text: str) -> list[str]:
    parts = sentences(text)[:_MOST_SENTENCES] if len(text) > LONGEST_COMPARED else [text]
    return [" ".join(part.split())[:LONGEST_COMPARED] for part in parts]


def _goes_against(existing: str, lesson: str, models: Models) -> bool:
    relation = relate(existing, lesson, models).relation
    if relation == "unrelated":
        # A harvest takes "Builds take 10 minutes" and "4 minutes" for two things, as it must "Shard 3" and "Shard 4".
        old, new = ([word for word in words(text) if not word.isdigit()] for text in (existing, lesson))
        return old == new and values(existing) != values(lesson)
    if relation != "unsure":
        return relation == "contradicts"
    return models.pairs.probabilities(pair_features(existing, lesson, models.embedder))["contradicts"] > LIKELY
