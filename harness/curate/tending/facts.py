"""Whether one text keeps the facts of another, and adds none: a check of each sentence.

In doubt a fact counts as lost. A false alarm costs a repair, in which the judge keeps the sentence as it is, or vouches
that another says it in other words. Code cannot tell that, but still holds such a pair to its names, numbers and sense.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from difflib import SequenceMatcher
from functools import cached_property
from heapq import nlargest
from typing import NamedTuple

from harness.base.text import fold
from harness.formats.links import without_targets
from harness.harvester.trust import ungrounded
from harness.language.sameness import disagrees, restates
from harness.language.sentences import FENCED, LIST_MARKER, masked, sentences, words
from harness.language.terms import OPPOSITES, Term, name_of, plainly, terms_of

# The share of a sentence's words that its rewording has to keep, and the share of each clause's.
_KEPT, _KEPT_OF_CLAUSE = 0.7, 0.5
# The share of a new sentence's words that has to come from the old text.
_GROUNDED = 0.5
# A sentence may be split into this many, or joined with this many.
_SPREAD = 3
_WRAPPED = re.compile(r"(?m)^(?![ \t]*(?:#|\||$))(.*)\n(?![ \t]*(?:[-*+•] |\d{1,2}[.)] |#|\||$))")
_CODE = re.compile(r"`+([^`\n]+)`+")
_NAME = re.compile(r"(?<=[a-z,] )[A-Z]\w+")
_MISSING, _TURNED = "it is missing", "its negation, order or strength has changed"
_CONDITIONS = ("when", "unless", "until", "before", "after")
_LIMITS = {name_of(word) for word in ("only", "except", "sometimes", "usually", "rarely", "often")}
_OPPOSITES = {(name_of(one), name_of(other)) for pair in OPPOSITES for one, other in (pair, pair[::-1])}


# Pairs of an old sentence and the new one that, on a judge's word, says the same.
Vouched = Sequence[tuple[str, str]]


@dataclass(frozen=True)
class _Sentence:
    text: str
    is_heading: bool = False

    @cached_property
    def folded(self) -> str:
        return fold(self.text)

    @cached_property
    def terms(self) -> list[Term]:
        return terms_of(plainly(self.text), set())

    @cached_property
    def names(self) -> set[str]:
        return {term.name for term in self.terms}

    @cached_property
    def telling(self) -> set[str]:
        """Less the words that any sentence may have, unless it has no others."""
        return {term.name for term in self.terms if not term.vague} or self.names


class _Text:
    def __init__(self, text: str) -> None:
        self.whole = re.sub(r"(?m)^[ \t]*> ?", "", without_targets(text))
        self.sentences: list[_Sentence] = []
        self.code: list[str] = []
        for number, part in enumerate(FENCED.split(self.whole)):
            if number % 2:
                self.code += [
                    line.strip() for line in part.split("\n") if line.strip() and not re.match(r"\s*(```|~~~)", line)
                ]
                continue
            for line in _WRAPPED.sub(r"\1 ", part).split("\n"):
                bare = LIST_MARKER.sub("", " ".join(line.lstrip("# ").split()))
                self.sentences += (_Sentence(each, line.startswith("#")) for each in sentences(bare) if words(each))

    @cached_property
    def names(self) -> set[str]:
        return {name for sentence in self.sentences for name in sentence.names}

    def quotes(self, sentence: _Sentence) -> bool:
        return sentence.folded in self._wordings

    @cached_property
    def _wordings(self) -> set[str]:
        return {sentence.folded for sentence in self.sentences}

    def lacks(self, code: Iterable[str]) -> list[str]:
        """A command is one fact, which its words in another order, or the start of a longer one, are not."""
        spaced = (" ".join(each.replace("`", " ").split()) for each in dict.fromkeys(code))
        return [each for each in spaced if not re.search(rf"(?<![\w-]){re.escape(each)}(?![\w-])", self._bare)]

    @cached_property
    def _bare(self) -> str:
        return " ".join(self.whole.replace("`", " ").split())

    def places(self, sentence: _Sentence) -> list[_Sentence]:
        """Where it may be said: each of the closest sentences alone, and with those around it that add to it."""
        wanted, found = sentence.names, []
        closest = nlargest(
            _SPREAD, enumerate(self.sentences), key=lambda each: (len(wanted & each[1].names), -len(each[1].names))
        )
        for row, best in closest:
            around = self.sentences[max(0, row - _SPREAD + 1) : row + _SPREAD]
            adding = [each for each in around if each is best or sentence.telling & each.names - best.names]
            found += [best, *([_Sentence(" ".join(each.text for each in adding))] if len(adding) > 1 else [])]
        return found


class Loss(NamedTuple):
    text: str
    why: str
    # The judge vouched for it, and nothing says otherwise, but code cannot find all of it.
    is_doubt: bool = False


def lost(old: str, new: str, others: Sequence[str] = (), vouched: Vouched = ()) -> list[Loss]:
    """What `old` says and `new` does not. `others` are the other texts that `new` was made from."""
    before, after, rest = _Text(old), _Text(new), _Text("\n\n".join(others))
    changed = [each for each in before.sentences if each.names and not after.quotes(each)]
    found: list[Loss] = []
    # A sentence that was copied speaks for itself, and not for its neighbour too.
    after.sentences = [each for each in after.sentences if not before.quotes(each)]
    pairs = _pairs(vouched, after)
    for sentence in changed:
        if sentence.is_heading:
            found += (Loss(name, _MISSING) for name in ungrounded(sentence.text, [after.whole], date.min))
            continue
        doubts = [_altered(sentence, place) for said, place in pairs if sentence.folded in said]
        faults = [*doubts, *(_unsaid(sentence, place, rest) for place in after.places(sentence))]
        if code := after.lacks(_CODE.findall(sentence.text)):
            found.append(Loss(sentence.text, f"its `{code[0]}` is missing", bool(doubts) and _TURNED not in doubts))
        elif all(faults):
            found.append(Loss(sentence.text, next(iter(faults), _MISSING), bool(doubts) and _TURNED not in doubts))
    return found + [Loss(line, "this line of code is missing") for line in after.lacks(before.code)]


def invented(new: str, old: Sequence[str], vouched: Vouched = ()) -> list[str]:
    """What `new` says and none of `old` does."""
    before, after = _Text("\n\n".join(old)), _Text(new)
    code = [*after.code, *(span for sentence in after.sentences for span in _CODE.findall(sentence.text))]
    found = list(dict.fromkeys([*before.lacks(code), *ungrounded(after.whole, [before.whole], date.min)]))
    pairs = _pairs([pair[::-1] for pair in vouched], before)
    for sentence in after.sentences:
        if sentence.is_heading or len(sentence.telling) < 2 or before.quotes(sentence):
            continue
        if any(sentence.folded in said for said, _ in pairs):
            continue
        places = [each for each in before.places(sentence) if _share(sentence.telling, each.names) >= _GROUNDED]
        is_grounded = all(_share(clause, before.names) >= _GROUNDED for clause in _clauses(sentence, least=2))
        is_summary = not places and _share(sentence.telling, before.names) >= _KEPT
        if not is_grounded or not (is_summary or any(not _denies(sentence, place) for place in places)):
            found.append(sentence.text)
    return found


def sums_up(summary: str, text: str, *, wholly: bool) -> bool:
    """For a title or a description, which mostly has no fact of its own."""
    is_close = _share(_Sentence(summary).telling, _Text(text).names) >= (1 if wholly else _GROUNDED)
    return is_close and not ungrounded(summary, [text], date.min)


def _pairs(vouched: Vouched, text: _Text) -> list[tuple[str, _Sentence]]:
    """Those whose second is in the text. One sentence cannot be made to stand for a whole entry."""
    present = " ".join(sentence.folded for sentence in text.sentences)
    stands_for: dict[str, list[_Sentence]] = defaultdict(list)
    pairs = []
    for one, other in vouched:
        said, place = _Text(one).sentences, _Sentence(" ".join(each.text for each in _Text(other).sentences))
        stands_for[place.folded] += said
        if place.folded and place.folded in present:
            pairs.append((" ".join(each.folded for each in said), place))
    return [pair for pair in pairs if len(stands_for[pair[1].folded]) <= _SPREAD * len(sentences(pair[1].text))]


def _share(wanted: set[str], present: set[str]) -> float:
    return len(wanted & present) / len(wanted) if wanted else 1


def _clauses(sentence: _Sentence, least: int) -> Iterator[set[str]]:
    for number in {term.clause for term in sentence.terms}:
        if len(names := {term.name for term in sentence.terms if term.clause == number and not term.vague}) >= least:
            yield names


def _unsaid(sentence: _Sentence, place: _Sentence, others: _Text) -> str:
    """Why `place` does not say what the sentence does. Empty where it does."""
    if _share(sentence.telling, place.names) < _KEPT:
        # A judge has one repair, and has to know beforehand where its word will not do.
        return _TURNED if _altered(sentence, place) == _TURNED else _MISSING
    if restates(place.text, sentence.text):
        return ""
    if any(_share(clause, place.names) < _KEPT_OF_CLAUSE for clause in _clauses(sentence, least=1)):
        return "a part of it is missing"
    if _denies(place, sentence):
        return _TURNED
    conditions = [any(term.marker in _CONDITIONS for term in each.terms) for each in (sentence, place)]
    if conditions == [True, False] or sentence.names & _LIMITS - place.names:
        return "its condition is missing"
    if word := _lone_difference(sentence, place):
        return f'its "{word}" is missing'
    # Another entry's own sentence was not written to hold this one, however close it comes.
    is_borrowed = all(others.quotes(_Sentence(each)) for each in sentences(place.text))
    return _altered(sentence, place) or (_MISSING if is_borrowed else "")


def _altered(sentence: _Sentence, place: _Sentence) -> str:
    """What no choice of words can explain."""
    said = {*map(name_of, words(place.text)), *place.names}
    names = [name for name in _NAME.findall(masked(sentence.text)) if not {*map(name_of, words(name))} <= said]
    numbers = sorted(name for name in sentence.names - place.names if name.isdigit() and name not in place.text)
    if missing := [*ungrounded(sentence.text, [place.text], date.min), *names, *numbers]:
        return f'its "{missing[0]}" is missing'
    # In quite other words, a negation or a role cannot be followed.
    is_comparable = _share(sentence.telling, place.names) >= _GROUNDED
    is_turned = is_comparable and (disagrees(place.text, sentence.text) or _denies(sentence, place))
    return _TURNED if is_turned and not restates(place.text, sentence.text) else ""


def _denies(one: _Sentence, other: _Sentence) -> bool:
    """Whether `one` has the opposite of a word of `other`, or a negation of something that it affirms."""
    if any((gone, come) in _OPPOSITES for gone in one.names - other.names for come in other.names - one.names):
        return True
    denied = {term.name for term in other.terms if term.denied}
    for clause in {term.clause for term in one.terms if term.denied}:
        names = {term.name for term in one.terms if term.clause == clause and not term.vague}
        if _share(names, other.names) >= _GROUNDED and not denied & names:
            return True
    return False


def _lone_difference(sentence: _Sentence, place: _Sentence) -> str:
    """Where all else is word for word, the word that differs is the fact: "in staging" against "in production"."""
    old = words(sentence.text)
    blocks = SequenceMatcher(None, old, words(place.text), autojunk=False).get_opcodes()
    gone = [word for kind, start, end, *_ in blocks if kind != "equal" for word in old[start:end]]
    telling = (word for word in gone if name_of(word) in sentence.telling - place.names)
    return next(telling, "") if len(gone) <= max(1, len(old) // 4) else ""
