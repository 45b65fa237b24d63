"""Taking secrets out of text, before it reaches a judge, a commit or a database."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

REDACTED = "[REDACTED]"

_SHORTEST_BARE = 6
# Removing one secret can change how its neighbour reads, so passes repeat until nothing changes.
_MOST_PASSES = 6
_MOST_SEARCHES = 200
# Stock passwords that are also everyday words: removed beside `password=`, never from prose.
_STOCK = r"(?i)postgres(ql)?|passwords?|secrets?|example|default|testing|develop(ment|er)|docker|ubuntu|vagrant|mariadb"


def redact(text: str, known: Iterable[str] = ()) -> str:
    """`text` with each secret replaced by [REDACTED]. `known` are secrets that `find_secrets` met elsewhere."""
    if not text:
        return text
    bare = {*known, *environment_secrets()}
    for _ in range(_MOST_PASSES):
        spans = _recognised(text)
        bare.update(_distinctive(text, spans))
        cleaned = _replace(text, [*spans, *_occurrences(text, bare)])
        if cleaned == text:
            break
        text = cleaned
    return text


def find_secrets(text: str) -> list[str]:
    """The secrets in `text`, once each, without those so short or common that removing them would damage prose."""
    spans = [*_recognised(text), *_occurrences(text, set(environment_secrets()))]
    return list(dict.fromkeys(_distinctive(text, _merged(spans))))


def password_like(text: str) -> set[str]:
    """Words that could be passwords, though nothing says so. Far too many to remove from a note."""
    from harness.base.secret_patterns import words_like_passwords

    return words_like_passwords(text)


def _recognised(text: str) -> list[tuple[int, int]]:
    # Imported here because compiling their patterns is most of the cost.
    from harness.base.secret_patterns import secrets_by_context, secrets_by_shape
    from harness.base.secret_places import secrets_by_place

    return [*secrets_by_shape(text), *secrets_by_context(text), *secrets_by_place(text)]


def environment_secrets() -> tuple[str, ...]:
    return _secrets_among(tuple(os.environb.items()))


@lru_cache(maxsize=1)
def _secrets_among(variables: tuple[tuple[bytes, bytes], ...]) -> tuple[str, ...]:
    from harness.base.secret_patterns import secrets_in_variable

    found = (
        secret for name, value in variables for secret in secrets_in_variable(os.fsdecode(name), os.fsdecode(value))
    )
    return tuple(filter(_is_distinctive, found))


def _is_distinctive(value: str) -> bool:
    return len(value) >= _SHORTEST_BARE and REDACTED not in value and not re.fullmatch(_STOCK, value)


def _distinctive(text: str, spans: list[tuple[int, int]]) -> Iterator[str]:
    return filter(_is_distinctive, (text[start:end] for start, end in spans))


def _occurrences(text: str, values: set[str]) -> Iterator[tuple[int, int]]:
    # Masked, so that no value can match a part of an earlier marker.
    text = text.replace(REDACTED, "\0" * len(REDACTED))
    if len(values) > _MOST_SEARCHES:
        # A search for each would be quadratic, so all but the longest are looked up as whole words.
        for word in (r"\S+", r"[^\s\"'`,;:=@()<>]*[^\s\"'`,;:=@()<>.]|[.]+", r"[\w-]+"):
            yield from (match.span() for match in re.finditer(word, text) if match[0] in values)
        values = set(sorted(values, key=lambda value: (-len(value), value))[:_MOST_SEARCHES])
    for value in filter(str.strip, values):
        # A short run of letters or of digits may be an innocent part of a longer one.
        whole_word = len(value) < 16 and (value.isalpha() or value.isdigit())
        start = text.find(value)
        while start >= 0:
            end = start + len(value)
            if not (whole_word and (_joins(text[start - 1 : start]) or _joins(text[end : end + 1]))):
                yield start, end
            start = text.find(value, end)


def _joins(character: str) -> bool:
    return character.isascii() and character.isalnum()


def _merged(spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    merged: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged


def _replace(text: str, spans: list[tuple[int, int]]) -> str:
    kept, done = [], 0
    for start, end in _merged(spans):
        kept.append(text[done:start])
        done = end
    return REDACTED.join([*kept, text[done:]])
