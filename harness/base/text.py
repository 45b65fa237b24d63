"""Small operations on stored text."""

import re
import unicodedata

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)(?<!\d\.)\s+(?=[^a-z])|(?<=[。！？])|\n\s*\n")
_SPAN_OR_OPENING = re.compile(r"(`++)(.+?(?<!`)\1(?!`))?")


def printable(text: str) -> str:
    """Control characters spelled out, so that stored text cannot drive a terminal."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str, limit: int | None = None) -> str:
    line = " ".join(printable(text).split())
    return without_open_span(shorten(line, limit)) if limit and len(line) > limit else line


def without_open_span(cut: str) -> str:
    """Less the backticks that open a code span whose end was cut off."""
    parts = _SPAN_OR_OPENING.finditer(cut)
    opening = next((part for part in parts if not part[2]), None)
    return cut[: opening.start()] + cut[opening.end() :].replace("`", "") if opening else cut


def shorten(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    cut = text[: limit - 1]
    boundary = cut.rfind(" ")
    return (cut[:boundary] if boundary > limit // 2 else cut).rstrip(" ,;:") + "…"


def first_sentence(text: str, limit: int = 240) -> str:
    prose = re.sub(r"(?m)^#{1,6} .*$", "", text[:4000]).strip() or text[:4000].strip("# \n")
    first, *rest = _SENTENCE_END.split(prose, maxsplit=1)
    line = one_line(first, limit)
    return without_open_span(line) if rest else line


# Any other star is a wildcard or a product. Bold needs no partner, since a text may have been cut short.
_CODE_OR_EMPHASIS = (
    r"(?P<code>`[^`\n]+`)|(?m:^[ \t]*\* )|(?<![/*])\*{2,3}(?![/*])"
    r"|(?<![\w*/.])\*(?P<stressed>[\w`\"“(][^*]{0,300}?)(?<![\s/])\*(?![\w*/]|\.\w)"
)


def fold(text: str) -> str:
    """The form in which two texts are the same word for word. Signs that carry meaning stay."""
    text = unicodedata.normalize("NFKC", text)
    if "*" in text:
        text = re.sub(_CODE_OR_EMPHASIS, lambda found: found["code"] or found["stressed"] or "", text)
    words = re.sub(r'[“”]|"(?![$*])', "", text).split()
    return " ".join(filter(None, (word.casefold() if word.isalnum() else _folded(word) for word in words)))


def _folded(word: str) -> str:
    """`git add .` is not `git add`, `-d` is not `-D`, and `Docs/` is not `docs/`."""
    bare = (word.rstrip(".,;:!。") if word.strip(".") else word).replace("`", "")
    return bare if bare.startswith("-") or "/" in bare or "=" in bare or "$" in bare else bare.casefold()


def slug(text: str, limit: int = 60) -> str:
    """Lower-case ASCII words joined by hyphens; empty where the text has none."""
    plain = unicodedata.normalize("NFKD", text.replace("'", "")).encode("ascii", "ignore").decode()
    joined = "-".join(re.findall(r"[a-z0-9]+", plain.lower()))
    return joined if len(joined) <= limit else joined[: limit + 1].rpartition("-")[0] or joined[:limit]


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def estimate_tokens(text: str) -> int:
    """About four ASCII characters to a token, and one token for each other character."""
    ascii_length = len(text.encode("ascii", "ignore"))
    return (ascii_length + 3) // 4 + len(text) - ascii_length


def has_conflict_markers(text: str) -> bool:
    """Markers inside a code block are an example, as in a lesson about merging."""
    return "<<<<<<< " in text and bool(re.search(r"(?m)^(?:<{7}|>{7}) ", re.sub(r"(?ms)^```.*?^```", "", text)))


def keep_ends(text: str, limit: int, pointer: str = "") -> str:
    """Cut in the middle, since errors come first or last."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[{len(text) - 2 * half:,} characters left out.{pointer}]\n{text[-half:]}"
