"""What two claims share and where they differ, as features for the model that relates them."""

import math
import re
from difflib import SequenceMatcher
from functools import lru_cache
from typing import TYPE_CHECKING

from harness.judges.embedded.features import Features
from harness.language.deixis import find_deixis
from harness.language.sentences import NUMBERED, content_stems, stem, words
from harness.language.terms import NUMBER_WORDS, OPPOSITES
from harness.search.embedding import Embedder

if TYPE_CHECKING:
    from harness.search.embedding import Vectors

_NEGATION = re.compile(
    r"\b(?:not|no|never|none|nothing|cannot|without|neither|rather than|instead of)\b|n['’]t\b", re.I
)
CHANGE = re.compile(
    r"\b(?:no longer|any ?more|now|these days|instead|moved to|changed|switched|replaced|used to|wrong|outdated"
    r"|obsolete|actually|correction|from now on|no need|unnecessary|reversed|lifted|raised|lowered|fixed|new|fine"
    r"|after all)\b",
    re.I,
)
_ADDITION = re.compile(
    r"\b(?:also|too|as well|except|besides|in addition|additionally|applies|includes?|only|even|unless|provided"
    r"|specifically)\b",
    re.I,
)
_GLUE = {"the", "a", "an", "and", "is", "are"}
_STATE = re.compile(r"\b(?:is|are) (\w+)")
_VALUES = {word: value for word, value in NUMBER_WORDS.items() if value.isdigit()}
_VALUES |= {"hundred": "100", "thousand": "1000", "decade": "10", "dozen": "12", "twice": "2"}
_CALENDAR = re.compile(
    r"\b(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day|january|february|march|april|june|july|august|september|october"
    r"|november|december)",
    re.I,
)
_OPPOSITE_STEMS = [tuple(map(stem, pair)) for pair in OPPOSITES]


def pair_features(existing: str, note: str, embedder: Embedder | None) -> Features:
    existing, note = (NUMBERED.sub("", text[:2000]) for text in (existing, note))
    features = _overlap(existing, note) | _differences(existing, note)
    closeness = features["old_covered"]
    if embedder:
        features |= _meaning(existing, note, embedder)
        closeness = features["cosine"]
    # A difference matters only as far as the two texts are about the same thing.
    crossed = {f"{name}*close": 2 * value * (closeness - 0.4) for name, value in features.items()}
    crossed |= {f"{name}*subject": value * (features["subject_kept"] - 0.5) for name, value in features.items()}
    return features | crossed


def _overlap(existing: str, note: str) -> Features:
    old, new = content_stems(existing), content_stems(note)
    shared = set(old) & set(new)
    old_grams, new_grams = _letter_runs(old), _letter_runs(new)
    return {
        "old_covered": share(old, new),
        "new_covered": share(new, old),
        "shared": math.log1p(len(shared)) / 2,
        "nothing_shared": float(not shared),
        "old_inside_new": float(share(old, new) > 0.85),
        "new_inside_old": float(share(new, old) > 0.85),
        "words_gone": math.log1p(len(set(old) - shared)) / 2,
        "words_come": math.log1p(len(set(new) - shared)) / 2,
        "letters": 2 * len(old_grams & new_grams) / (len(old_grams) + len(new_grams) or 1),
        "same_subject": float(set(old[:2]) <= set(new) or set(new[:2]) <= set(old)),
        "subject_kept": share(old[:3], new),
        "subject_known": share(new[:3], old),
        "predicate_kept": share(old[len(old) // 2 :], new),
        "predicate_known": share(new[len(new) // 2 :], old),
        "same_order": SequenceMatcher(None, words(existing), words(note), autojunk=False).ratio(),
        "longer": max(-1.0, min(1.0, math.log((len(new) + 1) / (len(old) + 1)))),
        "short": 3 / (min(len(old), len(new)) + 2),
        "told": float(bool(find_deixis(note))),
    }


def _differences(existing: str, note: str) -> Features:
    old_names, new_names = _names(existing), _names(note)
    old, new = ({stem(word) for word in words(text)} for text in (existing, note))
    old_denied, new_denied = _denied(existing), _denied(note)
    old_values, new_values = values(existing), values(note)
    # "8080, not 8000" names the old value only to replace it.
    new_values -= (new_denied - old_denied) & old_values
    flags = {
        "value_changed": (old_values - new_values and new_values - old_values) or _signs(existing) ^ _signs(note),
        "value_lost": old_values - new_values - old_denied,
        "value_kept": old_values & new_values,
        "adds_value": new_values - old_values,
        "name_changed": old_names - new_names and new_names - old_names,
        "name_kept": old_names & new_names,
        "adds_name": {name for name in new_names if name not in existing.lower()},
        "negation_differs": bool(_NEGATION.search(existing)) != bool(_NEGATION.search(note)),
        "negation_added": len(_NEGATION.findall(note)) > len(_NEGATION.findall(existing)),
        "negation_flipped": (old_denied - new_denied) & new or (new_denied - old_denied) & old,
        "opposites": _opposed(old - new, new - old) or _state_flipped(existing, note),
        "reordered": _reordered(existing, note),
        "swapped": _swapped(existing, note),
        "word_replaced": _word_replaced(existing, note),
        "announces_change": _cues(CHANGE, note) - _cues(CHANGE, existing),
        "announces_addition": _cues(_ADDITION, note) - _cues(_ADDITION, existing),
    }
    return {name: float(bool(flag)) for name, flag in flags.items()}


def _meaning(existing: str, note: str, embedder: Embedder) -> Features:
    """The cosine of the two texts, and how well each word piece finds a partner in the other."""
    import numpy as np

    old, new = embedder.embed([existing, note])
    # Unlike `@`, this waits for no other thread.
    partners = np.einsum("od,nd->on", _unit_pieces(existing, embedder), _unit_pieces(note, embedder))
    features = {"cosine": float(old @ new), "cosine_low": 3 * max(0.0, 0.4 - float(old @ new))}
    for side, best in (("old", partners.max(axis=1)), ("new", partners.max(axis=0))):
        ranked = sorted(best.tolist())
        quarter = len(ranked) // 4 + 1
        features[f"{side}_matched"] = 2 * sum(ranked) / len(ranked) - 1
        features[f"{side}_worst_matched"] = 2 * sum(ranked[:quarter]) / quarter - 0.5
        features[f"{side}_best_matched"] = 2 * sum(ranked[-quarter:]) / quarter - 1.5
    return features


@lru_cache(maxsize=32)
def _unit_pieces(text: str, embedder: Embedder) -> "Vectors":
    pieces = embedder.token_vectors(text)
    pieces = pieces[1:-1] if len(pieces) > 2 else pieces
    unit: Vectors = pieces / (pieces**2).sum(axis=1, keepdims=True) ** 0.5
    return unit


def share(these: list[str], those: list[str]) -> float:
    return len(set(these) & set(those)) / (len(set(these)) or 1)


def _letter_runs(stems: list[str]) -> set[str]:
    return {f"^{word}"[index : index + 4] for word in stems for index in range(max(1, len(word) - 2))}


def _cues(pattern: re.Pattern[str], text: str) -> set[str]:
    return set(pattern.findall(text.lower()))


def values(text: str) -> set[str]:
    numbers = {number.replace(",", "") for number in re.findall(r"\d+(?:[.,:]\d+)*", text)}
    numbers |= {"1"} if re.search(r"\b(?:one|an?) (?:second|minute|hour|day|week|month|year)\b", text, re.I) else set()
    return numbers | {_VALUES[word] for word in words(text) if word in _VALUES} | _cues(_CALENDAR, text)


def _signs(text: str) -> set[str]:
    return set(re.findall(r"(?<![\w-])[-+<>≤≥]=? ?(?=\d)", text))


def _names(text: str) -> set[str]:
    found = re.findall(r"`([^`]+)`|(\b[A-Z][A-Z\d_]{2,}\b|\b\w+_\w+|--\w[\w-]+)", text)
    return {(quoted or bare).lower() for quoted, bare in found}


def _denied(text: str) -> set[str]:
    """The first words after each negation."""
    reaches = (re.split(r"[,;:]|\.(?:\s|$)", text[match.end() :])[0] for match in _NEGATION.finditer(text))
    return {word for reach in reaches for word in content_stems(reach)[:2]}


def _opposed(gone: set[str], come: set[str]) -> bool:
    listed = any((a in gone and b in come) or (b in gone and a in come) for a, b in _OPPOSITE_STEMS)
    return listed or any(f"un{word}"[:7] in other for own, other in ((gone, come), (come, gone)) for word in own)


def _state_flipped(existing: str, note: str) -> bool:
    """Whether "is set" became "is unset", or the like, even though both texts use both words."""
    old, new = ({stem(word) for word in _cues(_STATE, text)} for text in (existing, note))
    return _opposed(old - new, new - old)


def _reordered(existing: str, note: str) -> bool:
    """Moving one clause in front of another never turns three words around; trading two about a third does."""
    old, new = ([stem(word) for word in words(text) if word not in _GLUE] for text in (existing, note))
    places = [new.index(word) for word in old if old.count(word) == 1 and new.count(word) == 1]
    return any(max(places[:at]) > places[at] > min(places[at + 1 :]) for at in range(1, len(places) - 1))


def trades_places(existing: str, note: str) -> bool:
    """Whether the note has the very same words, with two of them turned about a third."""
    return set(words(existing)) - _GLUE == set(words(note)) - _GLUE and _reordered(existing, note)


def _swapped(existing: str, note: str) -> bool:
    """Whether two things traded places, or a value moved from one side of a semicolon to the other."""
    if len((set(words(existing)) ^ set(words(note))) - _GLUE) <= 2 and _reordered(existing, note):
        return True
    for pivot in (r"\bbefore\b", r"\bafter\b", r"\b(?:not|than|instead of|over)\b", r"\bthen\b", ";"):
        halves = [re.split(pivot, text, maxsplit=1, flags=re.I) for text in (existing, note)]
        if all(len(half) == 2 and half[0].strip() for half in halves):
            (a, b), (c, d) = ([set(content_stems(side)) for side in half] for half in halves)
            crossed = [(a - b) & (d - c), (b - a) & (c - d)]
            if (a & c or pivot != ";") and (all(crossed) or any(word.isdigit() for moved in crossed for word in moved)):
                return True
    return False


def _word_replaced(existing: str, note: str) -> bool:
    """Whether the note is the same sentence with another word in some slot. It may be a synonym; code cannot tell."""
    matcher = SequenceMatcher(None, old := content_stems(existing), new := content_stems(note), autojunk=False)
    return matcher.ratio() >= 0.6 and any(
        tag == "replace" and set(old[i:j]) - set(new) and set(new[k:m]) - set(old) - values(existing)
        for tag, i, j, k, m in matcher.get_opcodes()
    )
