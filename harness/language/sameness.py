"""Whether two texts say the same. In doubt they do not.

There are four strengths. `verbatim` is letter for letter, and lets one entry give way to another. `base.text.fold` is
word for word, and is what the index stores. `restates` lets a note be merged unseen, so no model's guess may declare
it: each term of the note has to be found in the entry, with the same polarity and in the same role. `Gists` is looser,
and only counts how often something has come back.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from itertools import combinations, permutations, product
from typing import Generic, TypeVar

from harness.base.text import fold
from harness.language.remembering import remembered
from harness.language.sentences import words
from harness.language.terms import NEGATIONS, OPPOSITES, Term, name_of, plainly, terms_of, told_apart
from harness.search.similarity import content_words, overlap

LONGEST = 1200  # characters
_LIMITING = (
    "only except regardless sometimes often rarely usually some monday tuesday wednesday thursday friday up down"
)
_LIMITING += " saturday sunday weekday weekend out off"
_CANNOT_GO = {name_of(word) for word in _LIMITING.split()}
_ANY_VERB = {name_of(word) for word in ("have", "has", "use", "run", "make", "get", "go", "keep", "need", "require")}
_ORDERING = ("before", "after", "until", "then 1")
_TIMING = {"at", "by", "before", "after", "until", "from"}
_OPPOSITES = [{name_of(word) for word in pair} for pair in OPPOSITES]
_OPPOSED_MARKERS = [{"to", "from"}, {"before", "after"}, {"until", "after"}, {"until", "when"}, {"before", "when"}]
_OBLIGES = re.compile(r"\b(?:must|should|always|requires?|required|needs?)\b", re.I)
_PERMITS = re.compile(r"\b(?:can|may|might|could|allow\w*|able)\b(?! (?:not|only|be only)\b)", re.I)
_UNIVERSAL = re.compile(r"\b(?:all|any|always|both|even)\b", re.I)
_PARTIAL = re.compile(r"\b(?:some|one)\b", re.I)
_ENDED = re.compile(r"\b(?:was|were|used to)\b", re.I)
Item = TypeVar("Item")
_CLAUSE = re.compile(r"[,;:.!?]\s")
_NEGATION = re.compile(r"(?i)\b(?:not|never|no|\w+n['’]t|dont|without|instead of|rather than|avoid)\b")
_FILLER = content_words("always now instead remember make sure")
_CLOSE = 0.75
# In a shorter text, one word put for another changes what it says.
_LONG = 8
_CODE_OR_WRAP = re.compile(
    r"(?s)(```|~~~).*?(?:\1|\Z)|`(?P<word>\w+)`|`[^`\n]+`|(?P<wrap>\n(?<=[^\n]{50}\n)(?=[^\W\d]))"
)


def verbatim(text: str) -> str:
    """Less only its opening capital, its closing stop, the wrapping of long lines, and backticks around one word."""
    text = "\n".join(line.rstrip() for line in unicodedata.normalize("NFC", text).strip("\n").split("\n"))
    text = re.sub(r"^[^\W\d_]+(?=,? )", lambda word: word[0].lower() if word[0][1:].islower() else word[0], text)
    text = re.sub(r"(?<=[\w`)])[.。]\Z|(?<=\w)!\Z", "", text)
    return _CODE_OR_WRAP.sub(lambda found: " " if found["wrap"] else found["word"] or found[0], text)


def restates(existing: str, note: str) -> bool:
    if max(len(existing), len(note)) > LONGEST:
        return False
    # Their words settle nearly every pair, at little cost.
    if not set(_vocabulary(existing)[0]).issuperset(_vocabulary(note)[1]) or _has_new_code(existing, note):
        return False
    if _signs(existing) != _signs(note):
        return False
    says_first = bool(re.search(r"\bfirst\b", note, re.I))
    existing, note = plainly(existing), plainly(note)
    apart = told_apart(existing)
    old, new = terms_of(existing, apart), terms_of(note, apart)
    known = _names(old)
    added = [term for term in new if term.name not in known]
    new = [term for term in new if term not in added]
    if len({term.name for term in new if not term.vague}) < 2 or not all(term.vague for term in added):
        return False
    taken = _taken_up(old, new)
    gone = [term for term in taken if term.name not in _names(new)]
    return not (
        _substitutes(added, gone, new, taken)
        or _leaves_out_too_much(gone, taken, _bare_modifiers(existing, note))
        or _polarity_differs(taken, [*new, *added])
        or _has_stray_negation(existing, old)
        or _has_stray_negation(note, [*new, *added])
        or (says_first and taken[0].marker.startswith("then"))
        or _takes_the_wrong_side(old, new)
        or _roles_differ(old, new)
        or _strength_differs(existing, note, any(not term.vague for term in gone))
    )


@remembered
def _vocabulary(text: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The names of its terms, and of those that are not vague."""
    terms = terms_of(plainly(text), set())
    return tuple(_names(terms)), tuple({term.name for term in terms if not term.vague})


def _signs(text: str) -> set[str]:
    """Wildcards, lone dots and quoted variables, of which terms keep no trace."""
    return {word for word in fold(text).split() if re.search(r'[*"]|^\.+$', word)}


def _has_new_code(existing: str, note: str) -> bool:
    """Code has no synonyms and no word order to play with."""
    bare = existing.replace("`", "")
    spans = re.findall(r"`([^`]+)`", note)
    return any(not re.search(rf"(?<![\w-]){re.escape(span)}(?![\w/-])", bare) for span in spans)


def _substitutes(added: list[Term], gone: list[Term], new: list[Term], taken: list[Term]) -> bool:
    """Whether a vague word may stand for one that went: "keeps the cookie" against "drops the cookie"."""
    for come, went in product(added, gone):
        beside = {term.name for term in new if term.clause == come.clause}
        same_clause = any(term.clause == went.clause and term.name in beside for term in taken)
        if same_clause and not (come.name in _ANY_VERB and went.name in _ANY_VERB):
            return True
    return False


def _names(terms: list[Term]) -> set[str]:
    return {term.name for term in terms}


def _taken_up(old: list[Term], new: list[Term]) -> list[Term]:
    """The fewest statements of the entry that hold the note's terms."""
    statements = [[term for term in old if term.statement == number] for number in {term.statement for term in old}]
    wanted, taken = _names(new) & _names(old), []
    while wanted:
        best = max(statements, key=lambda terms: (len(_names(terms) & wanted), -len(terms)))
        taken += best
        wanted -= _names(best)
    return taken


def _bare_modifiers(existing: str, note: str) -> set[str]:
    """Such as "integration" in "the integration tests", where there are no others and the note says "the tests"."""
    existing, note = existing.lower(), note.lower()
    return {
        name_of(modifier)
        for modifier, head in re.findall(r"\b(?:the|an?) (\w+) (?=(\w+))", existing)
        if existing.count(head) == 1 and re.search(rf"(?:^|\b(?:the|an?) ){head}\b", note)
    }


def _leaves_out_too_much(gone: list[Term], taken: list[Term], modifiers: set[str]) -> bool:
    """A note may stop a statement early. It may not skip a word, as in "it is [unsafe] to restart", or a limit."""
    last_clause = {term.statement: term.clause for term in taken if term not in gone}
    for term in gone:
        if re.search(r"\d", term.name) or term.name in _CANNOT_GO:
            return True
        if term.clause > last_clause[term.statement]:
            if term.marker in ("when", "unless", "until") or (len(last_clause) > 1 and not term.vague):
                return True
        elif not term.vague and term.name not in modifiers:
            return True
    return False


def _takes_the_wrong_side(old: list[Term], new: list[Term]) -> bool:
    """An entry may name both sides: "hangs when it is set; unset it". The condition must not become the advice."""
    sides = {name for pair in _OPPOSITES if pair <= _names(old) for name in pair}
    said = {(term.name, term.marker in ("when", "with")) for term in old}
    return any(term.name in sides and (term.name, term.marker in ("when", "with")) not in said for term in new)


def _has_stray_negation(text: str, terms: list[Term]) -> bool:
    """A double negation, or one whose object lies elsewhere: "never do this: ..."."""
    return sum(word in NEGATIONS for word in words(text)) > len({term.clause for term in terms if term.denied})


def _polarity_differs(old: list[Term], new: list[Term]) -> bool:
    """The first shared term under each negation must be denied in the other text too."""
    for these, those in ((old, new), (new, old)):
        denied = {term.name for term in those if term.denied}
        for clause in {term.clause for term in these if term.denied}:
            in_both = [term for term in these if term.clause == clause and term.name in _names(those)]
            shared = [term.name for term in sorted(in_both, key=lambda term: term.vague) if term.denied]
            if shared and shared[0] not in denied:
                return True
            # "Exports are not supported" denies what comes before the negation.
            if in_both and not shared and not denied & _names(in_both):
                return True
    return False


def _roles_differ(old: list[Term], new: list[Term]) -> bool:
    was, now = ({term.name: term for term in reversed(terms)} for terms in (old, new))
    pairs = [(term, now[term.name]) for term in old if term is was[term.name] and term.name in now]
    moves = {(before.marker, after.marker) for before, after in pairs if before.marker != after.marker}
    counts = Counter(term.name for term in (*old, *new))
    single = [(before, after) for before, after in pairs if counts[before.name] == 2]
    if _crossed(single):
        return True
    # "A before B" is "B after A".
    if any(moves == {("", one), (other, "")} for one, other in permutations(("before", "after"))):
        return False
    if any(move[::-1] in moves or set(move) in _OPPOSED_MARKERS or "unless" in move for move in moves):
        return True
    deadlines = [{a.marker, b.marker} for a, b in pairs if a.name[0].isdigit() or a.name in _CANNOT_GO]
    if any(len(markers & _TIMING) == 2 for markers in deadlines):
        return True
    orders = [{term.marker for term in terms if term.marker in _ORDERING} for terms in (old, new)]
    if any(a.marker in _ORDERING for a, _ in pairs) and not any(term.marker for term in new):
        return True
    return bool(orders[1] - orders[0] and orders[0] - orders[1]) or _turned_around(pairs, [term.name for term in new])


def _crossed(pairs: list[tuple[Term, Term]]) -> bool:
    """Whether two clauses traded terms: "A is x, B is y" against "A is y, B is x"."""
    links = Counter((before.clause, after.clause) for before, after in pairs)
    return any(a != c and b != d and (a, d) in links and (c, b) in links for (a, b), (c, d) in combinations(links, 2))


def _turned_around(pairs: list[tuple[Term, Term]], order: list[str]) -> bool:
    """Whether two terms of one role traded places about a third, as a subject and an object do."""
    place = {name: order.index(name) for name in order}
    for (a, new_a), (pivot, _), (b, new_b) in combinations(pairs, 3):
        alike = a.marker == b.marker and new_a.marker == new_b.marker
        in_one_clause = a.clause == b.clause or new_a.clause == new_b.clause
        if alike and in_one_clause and place[a.name] > place[pivot.name] > place[b.name]:
            return True
    return False


def _strength_differs(existing: str, note: str, omits: bool) -> bool:
    """Must against may, all against some, "and" against "or", is against was."""

    def has(pattern: re.Pattern[str]) -> tuple[bool, bool]:
        return bool(pattern.search(existing)), bool(pattern.search(note))

    obliges, permits, universal, partial = map(has, (_OBLIGES, _PERMITS, _UNIVERSAL, _PARTIAL))
    for strong, weak in ((obliges, permits), (universal, partial)):
        if strong[0] != strong[1] and weak == strong[::-1]:
            return True
    if (omits and universal == (False, True)) or has(_ENDED) == (False, True):
        return True
    joins = [set(re.findall(r"(?<!,) (and|or) ", text)) for text in (existing, note)]
    return bool(joins[0] - joins[1] and joins[1] - joins[0])


def gist(text: str) -> set[str]:
    """Its words, with those that are denied marked: "tabs, not spaces" is not "spaces, not tabs"."""
    found: set[str] = set()
    for clause in _CLAUSE.split(text):
        affirmed, *denied = _NEGATION.split(clause)
        found |= content_words(affirmed) - _FILLER
        found |= {f"¬{word}" for word in content_words(" ".join(denied)) - _FILLER}
    return found


class Gists(Generic[Item]):
    """Items, to be found again by a text that says what theirs did."""

    def __init__(self) -> None:
        self._items: list[tuple[set[str], Item]] = []
        self._holders: dict[str, list[int]] = defaultdict(list)

    def add(self, text: str, item: Item) -> None:
        words = gist(text)
        for word in words:
            self._holders[word].append(len(self._items))
        self._items.append((words, item))

    def like(self, text: str) -> list[Item]:
        words = gist(text)
        # A match shares over half of the words, so it holds one of the rarer half.
        lists = sorted((self._holders.get(word, []) for word in words), key=len)[: len(words) // 2 + 1]
        candidates = (self._items[row] for row in sorted({row for rows in lists for row in rows}))
        return [item for theirs, item in candidates if _same(words, theirs)]


def _same(one: set[str], other: set[str]) -> bool:
    if overlap(one, other) < _CLOSE or any(re.search(r"\d", word) for word in one ^ other):
        return False
    is_reversed = any(f"¬{word}" in one ^ other for word in one ^ other)
    return one <= other or other <= one or (min(len(one), len(other)) >= _LONG and not is_reversed)


def disagrees(existing: str, note: str) -> bool:
    """Whether the terms that the two share have another polarity, role or strength. Other terms are not looked at."""
    existing, note = plainly(existing), plainly(note)
    old, new = terms_of(existing, set()), terms_of(note, set())
    return (
        _polarity_differs(_taken_up(old, new), new)
        or _takes_the_wrong_side(old, new)
        or _roles_differ(old, new)
        or _strength_differs(existing, note, omits=False)
    )
