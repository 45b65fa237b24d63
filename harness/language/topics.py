"""What titles are about: the names and phrases that several of them have. One ordinary word is not enough."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise, takewhile
from typing import NamedTuple

from harness.language.sentences import is_order, is_past
from harness.search.words import STOP_WORDS, stem

_WORD = re.compile(r"[^\W_](?:[\w./+#'’-]*[\w+#])?")
# Written as only code is: a joint, a hump, or letters with a digit.
_CODE = re.compile(r"\w\w[./_]\w\w|[a-z][A-Z]|^[A-Za-z]+\d")
# What a sentence is about, where one word says it: "The mailer retries twice", "Backups are kept".
_SUBJECT = re.compile(r"(?:The )?(\w+) (?:is|are|has|have|must|can|cannot|should|never|\w{2,}[^\Wsu]s)\b")
# An acronym shorter than this, such as API or CLI, is in titles about anything.
_SHORTEST_ACRONYM = 4


class Topic(NamedTuple):
    # As the first title spells it.
    words: str
    # The positions of the titles that have it.
    holders: list[int]


class _Reading(NamedTuple):
    # By their stems: its words, and its pairs of adjacent words, each as spelled.
    spelled: dict[str, str]
    names: frozenset[str]
    # These are names too, unless some title has them in lower case, among its `plain` words.
    capitalised: frozenset[str]
    plain: frozenset[str]


def shared_topics(titles: Sequence[str]) -> list[Topic]:
    """Phrases come before single names."""
    readings = list(map(_read, titles))
    names = set().union(*(each.capitalised for each in readings)).difference(*(each.plain for each in readings))
    names.update(*(each.names for each in readings))
    holders = defaultdict(list)
    for number, reading in enumerate(readings):
        for key in reading.spelled:
            if " " in key or key in names:
                holders[key].append(number)
    shared = sorted((key for key, numbers in holders.items() if len(numbers) > 1), key=lambda key: " " not in key)
    return [Topic(readings[holders[key][0]].spelled[key], holders[key]) for key in shared]


def lead_in(titles: Sequence[str]) -> str:
    """What all of them open with, up to a colon: the heading that they were written under."""
    parts = zip(*(title.split(": ")[:-1] for title in titles), strict=False)
    return ": ".join(each[0] for each in takewhile(lambda each: len(set(each)) == 1, parts))


@lru_cache(maxsize=1 << 12)
def _read(title: str) -> _Reading:
    words = [word for word in _WORD.finditer(title) if _has_content(word, title)]
    keys = {word: stem(word[0].casefold()) for word in words}
    spelled = {key: word[0] for word, key in keys.items()}
    for one, other in pairwise(words):
        # A word of two letters is a particle, in the languages whose stop words are not known.
        is_particle = any(len(word[0]) < 3 and word[0].isalpha() and word[0].islower() for word in (one, other))
        if title[one.end() : other.start()].strip("`") == " " and not is_particle:
            spelled[f"{keys[one]} {keys[other]}"] = f"{one[0]} {other[0]}"
    subject = _SUBJECT.match(title)
    names, capitalised, plain = set(), set(), set()
    for word, key in keys.items():
        text, before = word[0], title[: word.start()]
        is_quoted = before.endswith("`") and title[word.end() :].startswith("`")
        is_command = not before and text.islower() and text.isascii()
        is_subject = subject and subject.span(1) == word.span() and not text.isupper()
        if is_quoted or is_command or is_subject or _CODE.search(text):
            names.add(key)
        elif text.isupper():
            capitalised |= {key} if len(text) >= _SHORTEST_ACRONYM else set()
        elif text[0].isupper() and re.search(r"[\w,(] ?$", before[-2:]):
            capitalised.add(key)
        elif text.islower():
            plain.add(key)
    return _Reading(spelled, frozenset(names), frozenset(capitalised), frozenset(plain))


def _has_content(word: re.Match[str], title: str) -> bool:
    """The verb of an order says what to do, and not what about."""
    text = word[0].casefold()
    is_verb = is_order(f"{text} it") or (not word.start() and is_past(text))
    is_stop = re.split("['’]", text)[0] in STOP_WORDS or text in ("not", "no", "never", "always")
    return len(text) > 1 and not (is_verb or is_stop or text.isdigit())
