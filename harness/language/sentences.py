"""Cuts prose into sentences and words, never inside code, a quotation or brackets. Its grammar is English."""

import re
from functools import lru_cache

from harness.language.deixis import MASK, mask_literals
from harness.language.remembering import WORDS_KEPT, remembered

LIST_MARKER = re.compile(r"^\s*(?:[-*•+]|\d{1,2}[.)]|[Ss]tep \d{1,2}[.:)])\s+")
NUMBERED = re.compile(r"^\s*(?:\d{1,2}[.)]|[Ss]tep \d{1,2}[.:)])\s+", re.M)
_SENTENCE_END = re.compile(
    r"(?<!\be\.g)(?<!\bi\.e)(?<!\bvs)(?<!\bapprox)(?<!\bNo)(?<!\bincl)(?<!\bcf)(?<!\bz\.B)(?<!^\d)(?<![:;,] \d)"
    r"(?<!\b[AaIi]m \d)(?<!\b(?:als|de[mnr]|vom|zum) \d)"  # German ordinals
    r"[.!?]+\**\s+|[。！？]\s*|\n+"
)
_BRACKETS = re.compile(r"\([^()\n]{0,300}\)")
_WORD = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]|[^\W_]+(?:['’][a-z]+)?")
_STOP_WORDS = """
a an the and or but so to of in on at by for from with as is are was were be been being it its it's this that these
those there their they them then than when if which who what will would can could should must do does did has have had
i we my our me us you your into out up also just still about any each every all some via per because since while
"""
_COMMANDS = """
git pip uv npm npx pnpm yarn node cargo docker kubectl helm terraform pytest mypy ruff tox poetry conda gradle curl
ssh rsync sed awk grep jq sudo apt brew psql pandas numpy eslint jest webpack vite nginx systemd cron ffmpeg
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())
_PAST = re.compile(
    r"(?:re-)?[a-z]{2,}[^e]ed|agreed|began|bit|broke|brought|(?:re)?built|came|caught|chose|did|dug|fell|felt|forgot|found|gave"
    r"|got|had|heard|hung|kept|knew|left|lost|made|met|(?:re)?ran|said|saw|sent|spent|thought|threw|told|took|was|went"
    r"|were|(?:re)?wrote"
)
_ORDER = re.compile(
    r"(?i)\W*(?:always|never|do|don['’]t|avoid|prefer|use|add|ask|call|check|commit|create|declare|define|delete"
    r"|ensure|follow|give|import|include|install|keep|look|make|pass|pin|put|read|remember|remove|replace|restart|run"
    r"|search|send|set|skip|start|stop|treat|try|update|validate|verify|wait|wrap|write)\s(?!(?:is|are|was|of)\b)"
)
POINTS_BACK = re.compile(
    r"(?:it|its|it's|they|their|they're|those|these|that|that's|this (?:is|was|means|happens)|both|he|she|the same"
    r"|the (?:fix|cause|reason|culprit|workaround))\b(?! (?:is|was) (?:necessary|agreed|settled|decided))",
    re.I,
)
FENCED = re.compile(r"^([ \t]*(?:```|~~~)[\s\S]*?(?:\n[ \t]*(?:```|~~~)[ \t]*$|\Z))", re.M)


def masked(text: str) -> str:
    """`text` at the same length, with everything that must stay in one piece blanked out."""
    return _BRACKETS.sub(lambda match: MASK * len(match[0]), mask_literals(text))


def split_outside_literals(text: str, separator: re.Pattern[str]) -> list[str]:
    """The non-empty pieces between separators."""
    cuts = [0, *(edge for match in separator.finditer(masked(text)) for edge in match.span()), len(text)]
    return [piece for start, end in zip(cuts[::2], cuts[1::2], strict=True) if (piece := text[start:end].strip())]


def sentences(text: str) -> list[str]:
    """Each with its closing punctuation. A line break also ends one."""
    return list(_sentences(text))


@remembered
def _sentences(text: str) -> tuple[str, ...]:
    ends = [match.end() for match in _SENTENCE_END.finditer(masked(text))]
    pieces = (text[start:end].strip() for start, end in zip([0, *ends], [*ends, None], strict=True))
    return tuple(filter(None, pieces))


def words(text: str) -> list[str]:
    """In lower case. Chinese and Japanese characters count singly."""
    return _WORD.findall(text.lower().replace("’", "'"))


@lru_cache(maxsize=WORDS_KEPT)
def stem(word: str, longest: int = 7) -> str:
    """Crude, and only for comparing two texts."""
    short = re.sub(r"(?:ings?|ed|(?<![su])s)$", "", word.removesuffix("'s")) if len(word) > 3 else word
    if len(short) <= 2:
        return word
    return re.sub(r"([b-df-hj-np-tv-z])\1$", r"\1", re.sub(r"(?:ie|e|y|i)$", "", short))[:longest]


def content_stems(text: str) -> list[str]:
    return list(_content_stems(text))


@remembered
def _content_stems(text: str) -> tuple[str, ...]:
    return tuple(stem(word) for word in words(text) if word not in STOP_WORDS)


def is_past(word: str) -> bool:
    """Forms such as "set" and "read", which are also the present, do not count."""
    return bool(_PAST.fullmatch(word.lower().strip("*_.,:;!"))) and word.lower() != "embed"


def is_order(sentence: str) -> bool:
    return bool(_ORDER.match(sentence))


def capitalised(text: str) -> str:
    """Only an ordinary word gets a capital: a command or an identifier changes meaning with one."""
    first = re.match(r"(?:re-)?[a-zà-ÿа-я]+(?:'[a-z]+)?(?=[ ,:]|\.?$)", text)
    if (
        not first
        or first[0] in _COMMANDS.split()
        or re.match(r"\S+ (?:\S+ )?--?[a-z]", text)
        or not re.search(r"[aeiouyà-ÿа-я]", first[0])
    ):
        return text
    return text[0].upper() + text[1:]


def closed(text: str) -> str:
    """With a full stop, unless it has an ending."""
    text = text.rstrip(" ,;—–-") if not text.endswith("--") else text
    return text if re.search(r"(?:[.!?:。！？][\"”*]*|```)$", text) else text + "."
