"""How a note bears on a claim that the soul already holds.

Closeness cannot decide: a contradiction often shares more words with a claim than a paraphrase does. A repeat or a
refinement takes effect unseen, so only code declares one. A model weighs the rest, which all goes to a person.
"""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Literal

from harness.base.text import fold
from harness.judges.embedded.comparison import CHANGE, pair_features, share, trades_places, values
from harness.judges.embedded.features import Features, Models
from harness.language.remembering import remembered
from harness.language.sameness import restates
from harness.language.sentences import NUMBERED, STOP_WORDS, content_stems, is_order, sentences, words
from harness.language.terms import name_of
from harness.language.titles import title_of
from harness.search.embedding import Embedder
from harness.search.similarity import overlap

Relation = Literal["duplicate", "refines", "contradicts", "unrelated", "unsure"]

UNRELATED_ABOVE = 0.7
SURELY_RELATED_BELOW = 0.08
# With no word in common, it takes this cosine to hold a note back.
ALIKE_IN_MEANING = 0.45
# The share of words that shows two texts to be about one thing, and the share that makes one a version of the other.
SAME_MATTER = 0.4
SAME_TEXT = 0.7
# The model knows claims of a sentence or two. Any two long texts about one project look related to it.
LONGEST_COMPARED = 300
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
_ALSO = re.compile(r"(?i)\b(?:also|as well|in addition|too(?=[.,;]|$))")
_TAKES_BACK = re.compile(
    r"(?i)\b(?:but|except|though|although|however|yet|until|unless|only|not|no|never|was|were|skip)\b|n['’]t\b"
)
_TOUCHING = 0.25
_SAME_SHAPE = 0.5
_MOST_TOKENS = 80
_TOKEN = re.compile(r"`[^`]+`|[\w/.%~-]*\w|[,;:]")
_VERB = re.compile(r"is|are|was|were|has|have|does|do|must|may|can|cannot|should|will|never|only|[a-z]{2,}[^su]s")
_IDENTIFIER = re.compile(r"[`/_]|[A-Za-z]-?\d|\w\.[a-z]")
_FORBIDS = re.compile(r"(?i)(?:never|do not|don['’]t) ")
_SCOPES = ("for", "in", "on", "of", "when")
_folded, _title = remembered(fold), remembered(title_of)


@dataclass(frozen=True)
class Bearing:
    relation: Relation
    relatedness: float
    # Says the same, or the same and more, with no sign of conflict.
    agrees: bool = False
    # Gives another value for the same thing, or says that something has changed.
    corrects: bool = False


def relate(existing: str, note: str, models: Models) -> Bearing:
    """`unsure` means related, or perhaps so, in a way that is not safe to act on."""
    if _repeats(existing, note):
        return Bearing("duplicate", 1.0, agrees=True)
    if about_different_things(existing, note):
        return Bearing("unrelated", 0.0)
    if max(len(existing), len(note)) > LONGEST_COMPARED:
        return _relate_long(existing, note, models)
    features = pair_features(existing, note, models.embedder)
    chances = models.pairs.probabilities(features)
    relation = _decide(chances, features)
    is_in_line = features["old_covered"] >= SAME_MATTER and not any(features[name] for name in _CONFLICTS)
    if relation == "unsure" and is_in_line and _only_adds(existing, note, features) and chances["contradicts"] < 0.5:
        relation = "refines"
    is_in_line = relation == "refines" or (is_in_line and chances["duplicate"] + chances["refines"] > 0.85)
    corrects = features["subject_kept"] > 0.5 and bool(features["announces_change"] or _only_value_changed(features))
    return Bearing(relation, max(1 - chances["unrelated"], 0.5 * _is_variant(features)), is_in_line, corrects)


def agrees(existing: str, note: str, models: Models) -> bool:
    """As `relate` has it, without asking the model about a pair whose words already rule that out."""
    old, new = (content_stems(NUMBERED.sub("", text)) for text in (existing, note))
    may_agree = max(len(existing), len(note)) <= LONGEST_COMPARED and share(old, new) >= SAME_MATTER
    return relate(existing, note, models).agrees if may_agree else _repeats(existing, note)


def _repeats(existing: str, note: str) -> bool:
    return _folded(existing) == _folded(note) or (restates(existing, note) and not trades_places(existing, note))


def relate_either(existing: str, note: str, claim: str, models: Models) -> Bearing:
    """By what is left of the note as its `claim`, if anything; unsure where the story shows a link or a change."""
    bearing = relate(existing, claim or note, models)
    if not claim or words(claim) == words(note):
        return bearing
    as_written = relate(existing, note, models)
    if as_written.relation == "duplicate":
        return as_written
    if bearing.relation in ("contradicts", "unsure") or _folded(claim) == _folded(existing):
        return bearing
    missed = as_written.relation != "unrelated" if bearing.relation == "unrelated" else as_written.corrects
    missed |= as_written.relation == "contradicts"
    return Bearing("unsure", as_written.relatedness, corrects=as_written.corrects) if missed else bearing


def touches(existing: str, note: str) -> bool:
    """Whether some sentence of each shares enough words that a cut of the note could be found to bear on it."""
    old, new = ([set(content_stems(part)) for part in sentences(text)[:40]] for text in (existing, note))
    return any(overlap(one, other) >= _TOUCHING for one in old for other in new)


def closest(text: str, others: list[str], count: int, embedder: Embedder | None) -> list[int]:
    """The positions in `others` of those most worth comparing with `text`."""
    stems = content_stems(text)
    scores = [share(stems, content_stems(other)) for other in others]
    if embedder and len(others) > count:
        cosines = embedder.embed(others) @ embedder.embed([text])[0]
        scores = [score + cosine for score, cosine in zip(scores, cosines.tolist(), strict=True)]
    return sorted(range(len(others)), key=lambda index: -scores[index])[:count]


def _relate_long(existing: str, note: str, models: Models) -> Bearing:
    """Another version of the same text replaces it. Otherwise their closest statements are compared."""
    if (whole := _overlap(existing, note)) >= SAME_TEXT and len(note) > 0.7 * len(existing):
        return Bearing("contradicts", whole)
    old, new = (sentences(text)[:40] if len(text) > LONGEST_COMPARED else [text] for text in (existing, note))
    # Details recur in any two notes on one system, so one of each pair has to be what its text is about.
    pairs = [
        *((part, _title(note) if len(new) > 1 else note) for part in old),
        *((_title(existing), n) for n in new),
    ]
    pair = max(pairs, key=lambda pair: _overlap(*pair))
    if _overlap(*pair) < SAME_MATTER:
        return Bearing("unrelated", 0.0)
    bearing = relate(pair[0][:LONGEST_COMPARED], pair[1][:LONGEST_COMPARED], models)
    relation: Relation = "unrelated" if bearing.relation == "unrelated" else "unsure"
    return Bearing(relation, bearing.relatedness, corrects=bearing.corrects)


def _overlap(one: str, other: str) -> float:
    return overlap(set(content_stems(one)), set(content_stems(other)))


def _only_adds(existing: str, note: str, features: Features) -> bool:
    """An addition can take the claim back, as "..., apart from Fridays" does. So it has to say that it only adds."""
    old, new = ([word.strip(".,;:") for word in text.lower().split()] for text in (existing, note))
    changes = [
        (old[i:j], new[k:m]) for tag, i, j, k, m in SequenceMatcher(None, old, new).get_opcodes() if tag != "equal"
    ]
    is_joined = all(
        not content_stems(" ".join(gone)) and (come[:1] in (["or"], ["and"]) or len(come) < 2) for gone, come in changes
    )
    is_new = features["adds_value"] or features["adds_name"] or features["words_come"] > 0.5
    takes_back = len(_TAKES_BACK.findall(note)) > len(_TAKES_BACK.findall(existing))
    says_so = _ALSO.search(note) or (is_joined and any(len(come) > 1 for _, come in changes))
    return bool(is_new and says_so) and not takes_back


def _is_variant(features: Features) -> bool:
    """The same sentence about the same subject, but for one word or value."""
    return bool(features["same_subject"] and features["word_replaced"])


def _only_value_changed(features: Features) -> bool:
    return bool(features["value_changed"] and features["same_subject"] and features["same_order"] > 0.8)


def _decide(chances: dict[str, float], features: Features) -> Relation:
    """The model proposes a relation, and the wording has to bear it out."""
    may_replace = (features["announces_change"] and features["shared"]) or _is_variant(features)
    if chances["unrelated"] > (0.9 if may_replace else UNRELATED_ABOVE):
        return "unrelated"
    if features["nothing_shared"] and features.get("cosine", 1.0) < ALIKE_IN_MEANING:
        return "unrelated"
    if _only_value_changed(features) and chances["contradicts"] > 0.6:
        return "contradicts"
    if chances["unrelated"] > SURELY_RELATED_BELOW or not any(features[name] for name in _CONFLICTS):
        return "unsure"
    is_reversal = any(features[name] for name in ("value_changed", "opposites", "announces_change"))
    is_likely = chances["contradicts"] > (0.6 if is_reversal else 0.9)
    return "contradicts" if is_likely and features["same_subject"] else "unsure"


def about_different_things(existing: str, note: str) -> bool:
    (old, old_names), (new, new_names) = _tokens(existing), _tokens(note)
    # No alignment can match more than this, and to find one is slow.
    if 2 * sum(map(set(new_names).__contains__, old_names)) < _SAME_SHAPE * (len(old) + len(new)):
        return False
    matcher = SequenceMatcher(None, old_names, new_names, False)
    if matcher.ratio() < _SAME_SHAPE or len(CHANGE.findall(note)) > len(CHANGE.findall(existing)):
        return False
    changes = [change for change in matcher.get_opcodes() if change[0] != "equal"]
    verb = _first_verb(old) if not is_order(existing) else 0
    first_end = next((place for place, token in enumerate(old) if token in ",;:"), len(old))
    scope_end = first_end if old[0].lower() in ("for", "in", "on") and first_end < len(old) else 0
    named = [{part for token in tokens for part in (token, *token.split("-"))} for tokens in (old, new)]
    for tag, i, j, k, m in changes:
        was, now = ({each for each in side if each.lower() not in STOP_WORDS} for side in (old[i:j], new[k:m]))
        # A note that still names the old thing is speaking of it.
        if tag != "replace" or not (0 < len(was) < 3 and 0 < len(now) < 3) or was & named[1] or now & named[0]:
            continue
        is_named = all(_IDENTIFIER.search(" ".join(side)) for side in (was, now))
        is_value = not is_named and bool(values(" ".join(was)))
        if is_value and (not i or old[i - 1].lower() in STOP_WORDS):
            continue  # "Shard 3" names a thing, and "about 40%" does not.
        is_object = i == changes[0][1] and old[i - 1 : i] == ("the",) and j < first_end
        if not is_value and (j <= scope_end or (is_object and _FORBIDS.match(existing))):
            return True  # A rule for another case, or the same ban on one more thing: both can hold.
        if j <= verb:
            # "Python 3.11 is required" and "Postgres is the queue" each have one answer; "Shard 3 is full" has not.
            is_one_of_several = verb - (j - i) > (old[0].lower() in STOP_WORDS) and not re.search(r"\d\.\d", old[i])
            if is_named or is_one_of_several or len(changes) > 1:
                return True
        elif i > changes[0][1] and not is_value and any(each.lower() in _SCOPES for each in old[max(0, i - 3) : i]):
            return True  # Another value, and then another place for it.
    return False


@remembered
def _tokens(text: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """As written, and by name."""
    tokens = tuple(_TOKEN.findall(text)[:_MOST_TOKENS])
    return tokens, tuple(name_of(each.lower()) for each in tokens)


def _first_verb(tokens: tuple[str, ...]) -> int:
    """Where the subject ends. A plural noun looks like a verb, and gives itself away by the verb that follows it."""
    verbs = [place for place, token in enumerate(tokens[:9]) if place and _VERB.fullmatch(token)]
    return next((place for place in verbs if place + 1 not in verbs), 0)
