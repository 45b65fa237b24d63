"""An entry often makes its claim three times, as title, description and body. A reader is given it once."""

from harness.base.text import fold
from harness.search.words import terms

# Of a summary's words, the share that the text may lack.
_REWORDED = 0.5


def once(title: str, description: str, body: str = "", *, are_summaries: bool = False) -> list[str]:
    """The body, after those of the two labels that add to it.

    A label that only sums up what follows may do so in other words. Any other stays unless it is there word for word.
    """
    kept = [body] if body else []
    for label in filter(None, (description, title)):
        text = "\n".join(kept)
        if not (_quotes(text, label) or (are_summaries and _covers(text, label))):
            kept = [label, *(each for each in kept if not _quotes(label, each))]
    return kept


def _quotes(text: str, label: str) -> bool:
    words = fold(label.removesuffix("…"))
    return (f" {words} " if words.isascii() else words) in f" {fold(text)} "


def _covers(text: str, label: str) -> bool:
    own = {term for term in terms(label) if "_" not in term}
    missing = own.difference(terms(text))
    # A number or a piece of code has no synonym.
    is_exact = all(map(str.isalpha, missing)) and missing.isdisjoint(terms(" ".join(label.split("`")[1::2])))
    return is_exact and len(missing) < _REWORDED * len(own)
