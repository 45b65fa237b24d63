"""What a search makes of its text: the terms, the separate things that it asks, and the names in it."""

import re
from typing import NamedTuple

from harness.search.words import terms

_LONGEST = 20_000
_MOST_CLAUSES = 24
_CLAUSE_END = re.compile(r"[.!?;:]\s|[\n。！？；]| (?:and then|then|and) ")
_NAME = re.compile(r"[A-Za-z]\w*(?:[./]\w{2,}|_\w|[a-z][A-Z]\w|-?\d{3})[\w./]*|\bE[A-Z]{5,}\b", re.ASCII)


class Query(NamedTuple):
    text: str
    terms: list[str]
    # The sentences of a text that has several, with their terms. A lesson may bear on only one of them.
    clauses: dict[str, list[str]]
    # The terms that stand for whole identifiers, error codes and file names.
    names: frozenset[str]


def parse_query(text: str) -> Query:
    text = _ends(text.strip(), _LONGEST)
    clauses = {clause.strip(): terms(clause) for clause in _CLAUSE_END.split(text)}
    telling = [clause for clause, found in clauses.items() if len(found) >= 2]
    if len(telling) > _MOST_CLAUSES:
        telling = telling[: _MOST_CLAUSES // 2] + telling[-_MOST_CLAUSES // 2 :]
    words = (word for word in text.split() if len(word) < 200)
    names = frozenset(term for word in words for name in _NAME.findall(word) for term in terms(name)[-1:])
    return Query(text, terms(text), {clause: clauses[clause] for clause in telling if len(telling) > 1}, names)


def _ends(text: str, limit: int) -> str:
    """People put the request before a long paste or after it."""
    return text if len(text) <= limit else f"{text[: limit // 2]}\n{text[-limit // 2 :]}"
