"""Cutting text into the terms that are indexed, searched for and compared."""

import re
import unicodedata
from functools import cache, lru_cache
from itertools import chain

_STOP_WORDS = """
a about after again all also am an and any are aren as at be because been before being both but by can cannot could
couldn d did didn do does doesn doing don e each either etc even ever for from g had has hasn have haven having he her
here him his how i if in into is isn it its itself just let ll m may me might more most much must my no nor not of on
onto or other our please re s shall she should shouldn so some such t than that the their them then there these they
this those though to too us ve very via was wasn we were what when where whether which while who whom whose why will
with won would wouldn yet you your
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())

_IRREGULAR_FORMS = """
ran:run built:build wrote:write written:write broke:break broken:break hung:hang kept:keep lost:lose made:make
sent:send found:find shown:show hidden:hide chose:choose chosen:choose took:take taken:take gave:give given:give
got:get threw:throw thrown:throw froze:freeze frozen:freeze children:child indices:index held:hold said:say seen:see
overwrote:overwrite overwritten:overwrite rewrote:rewrite rewritten:rewrite rebuilt:rebuild failure:fail using:use
used:use uses:use added:add adding:add goes:go went:go gone:go
"""
_IRREGULAR = dict(pair.split(":") for pair in _IRREGULAR_FORMS.split())
# Each with what replaces it, longest first.
_ENDINGS = (
    ("ization", "iz"), ("ification", "ifi"), ("ability", ""), ("ation", ""), ("ment", ""), ("ness", ""), ("able", ""),
    ("ency", "ent"), ("ence", "ent"), ("ator", ""), ("tion", "t"), ("sion", "s"), ("ate", ""), ("at", ""), ("ly", ""),
    ("er", ""),
)  # fmt: skip
_LONGEST_TERM = 80
_ASCII_CHUNK = re.compile(r"\w+(?:[-./\\:@]{1,2}\w+)*(?:\+\+|#(?!\w))?", re.ASCII)
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z][a-z])|(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_JOINT = re.compile(r"[-./\\:@_]+")
_PATH_JOINT = re.compile(r"[/\\:@]+")
# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: no spaces between words, or none before their endings.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0002ffff"


def terms(text: str, *, characters: bool = False) -> list[str]:
    """Stemmed words in order, without stop words. An identifier comes whole, joined by `_`, and in parts.

    Scripts without spaces come as pairs of characters; `characters` adds each alone, for one-character queries.
    """
    if text.isascii():
        return list(chain.from_iterable(map(_ascii_terms, text.split())))
    accents, unspaced, chunks = _unicode_patterns()
    text = unicodedata.normalize("NFC", accents.sub("", unicodedata.normalize("NFKD", text)))
    found: list[str] = []
    for position, piece in enumerate(unspaced.split(text)):
        if position % 2 == 0:
            found += (term for chunk in chunks.findall(piece) for term in _chunk_terms(chunk))
        else:
            found += (piece[start : start + 2] for start in range(max(1, len(piece) - 1)))
            found += piece if characters and len(piece) > 1 else ()
    return found


def is_latin(text: str) -> bool:
    """Mostly so. The embedding model knows no other script, and finds any two texts in one of them alike."""
    letters = [letter for letter in text[:2000] if letter.isalpha()]
    return 2 * sum(letter < "\u0250" for letter in letters) >= len(letters)


def stem(word: str) -> str:
    """Light, and for English. The result need not be a word, only the same for a word's forms."""
    word = _IRREGULAR.get(word, word)
    if not word.isascii():
        return word[: max(4, min(6, len(word) - 1))] if "а" <= word[0] <= "я" else word
    if len(word) <= 3 or not word.isalpha():
        return word
    if word.endswith("s") and not word.endswith(("ss", "us", "is")):
        word = _IRREGULAR.get(word[:-1], word[:-1])
    for ending in ("ing", "ed"):
        base = word.removesuffix(ending)
        if base != word and len(base) >= 3 and not word.endswith("eed") and not set(base).isdisjoint("aeiouy"):
            word = base
            break
    for ending, replacement in _ENDINGS:
        if word.endswith(ending) and len(word) - len(ending) + len(replacement) >= 5:
            word = word[: -len(ending)] + replacement
            break
    if len(word) > 3 and (word[-1] == "e" or (word[-1] == word[-2] and word[-1] != "s")):
        word = word[:-1]
    return word[:-1] + "i" if word.endswith("y") else word


@lru_cache(maxsize=1 << 16)
def _ascii_terms(word: str) -> tuple[str, ...]:
    """Most words have been seen before, and looking one up costs less than the pattern does."""
    return tuple(term for chunk in _ASCII_CHUNK.findall(word) for term in _chunk_terms(chunk))


@lru_cache(maxsize=1 << 16)
def _chunk_terms(chunk: str) -> tuple[str, ...]:
    if chunk.isalpha() and chunk.islower() and chunk.isascii():
        return () if chunk in STOP_WORDS else (stem(chunk)[:_LONGEST_TERM],)
    chunk = chunk.replace("++", "pp").replace("#", "sharp")
    parts = [part.casefold() for piece in _JOINT.split(chunk) for part in _HUMP.split(piece) if part]
    found = [stem(part) for part in parts if part not in STOP_WORDS]
    if found and len(parts) > 1:
        # A file's name has to match whatever folders stand before it.
        wholes = (_JOINT.sub("_", whole).strip("_").casefold() for whole in (chunk, *_PATH_JOINT.split(chunk)))
        found += (whole for whole in dict.fromkeys(wholes) if whole and whole not in parts)
    return tuple(term[:_LONGEST_TERM] for term in found)


@cache
def _unicode_patterns() -> tuple[re.Pattern[str], re.Pattern[str], re.Pattern[str]]:
    """Compiled on need: these ranges cost milliseconds, and most queries are ASCII."""
    letter = r"[\w\u0900-\u0963\u0966-\u0dff]"  # `\w` leaves out the vowel signs of Indic scripts.
    return (
        re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u0652]"),
        re.compile(f"([{_UNSPACED}]+)"),
        re.compile(_ASCII_CHUNK.pattern.replace(r"\w", letter)),
    )
