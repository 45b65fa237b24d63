"""Finds the *I, here, now* in a text: words that mean something only to the run that wrote them."""

import re
from collections.abc import Iterator

from harness.language.remembering import remembered

Span = tuple[int, int]

MASK = "\ue000"  # private use: neither a word character nor punctuation
_FENCE = r"(?P<fence>```|~~~)[\s\S]*?(?:(?P=fence)|\Z)"
_CODE = re.compile(rf"{_FENCE}|``[^\n]{{1,500}}?``|`[^`\n]+`")
_QUOTED = re.compile(
    r"https?://[^\s)>\]]*[^\s)>\].,;:]|\"[^\"\n]{1,300}\"|“[^”\n]{1,300}”|„[^“\n]{1,300}“|«[^»\n]{1,300}»"
    r"|「[^」\n]{1,300}」|(?<!\w)['‘](?=\S)(?:[^'’\n]|(?<=\w)['’](?=\w)){1,200}['’](?!\w)"
)
# A word that is part of a path, flag, host or identifier is not prose.
_OPEN, _CLOSE = r"(?<![\w/\\.$@=:-])", r"(?![\w/\\(=]|[-.:]\w)"
WEEKDAYS = "monday|tuesday|wednesday|thursday|friday|saturday|sunday"

# "We" is the team, which the next run belongs to as well.
_FIRST_PERSON = re.compile(
    rf"{_OPEN}(?:(?:I|i)['’](?:m|ve|d|ll)|I|i(?= [a-z]{{2}})|[Mm]y|me|myself|(?<=of )mine|[Ii]ch|[Mm]ein(?:e[mnr]?)?"
    rf"|[Jj]['’]ai|[Jj]e|[Mm]eu|[Mm]inha|[Яя]|меня){_CLOSE}"
    r"|私[はがの]|我(?=[发在的把今刚])"
)
_NUMERAL_OR_NAME_BEFORE = re.compile(
    r"(?:\b(?:type|phase|part|class|tier|level|stage|schedule|annex|appendix|title|chapter|section|grade|category"
    r"|column|row|war|basel|series|letter|variable|index|counter|loop|for|each|press|remember|near|about|contact"
    r"|pronouns?|word)|\d|\+) ?$",
    re.I,
)
_RELATIVE_TIME = re.compile(
    rf"{_OPEN}(?:(?:today|yesterday|tomorrow|tonight)(?!['’]s)"
    r"|(?:today|yesterday|tomorrow|tonight)['’]s (?:\w+ )?(?:session|task|meeting|call|incident|outage|work|fix"
    r"|standup|review"
    r"|deploy|release|debugging|failure)"
    r"|this (?:morning|afternoon|evening|week|weekend|month|quarter|year|sprint)(?!['’]s)"
    rf"|(?<!the )(?<!its )(?<!every )(?<!each )(?:last|next) (?:night|week|month|quarter|year|sprint|{WEEKDAYS})"
    r"(?!['’]s| of\b)"
    r"|(?:\d+|an?|one|two|three|four|five|six|ten|a few|a couple of) (?:minute|hour|day|week|month)s? ago"
    r"|just now|right now|for now|at the moment(?! (?:of|when|that|the|an?|it)\b)|a (?:moment|while) ago|the other day"
    rf"|hoy|ayer|ce matin|esta mañana|heute|gestern|aujourd['’]hui|hoje|ontem|сегодня|вчера)"
    rf"{_CLOSE}|今日|昨日|今天|昨天|今朝|刚才",
    re.I,
)
# "Defaults to today" and "older than 30 days ago" count from whenever they are read.
_MOVING_DATE_BEFORE = re.compile(
    r"\b(?:defaults? to|set to|up to|relative to|than|(?:in|ex)clud\w+|means?|returns?|dated|data for|not)\s$",
    re.I,
)
_THIS_RUN = re.compile(
    r"\b(?:this|the current) (?:pull request|merge request|PR|MR)\b"
    r"|\bthis (?:branch|commit|ticket|session|task|run|conversation|worktree|time around)\b(?!-)",
    re.I,
)
_PULL_REQUEST = re.compile(r"\b(?:PR|MR|pull request|merge request)[ -]?[#!]?\d+\b(?![.-]\d)", re.I)
_BRANCH = re.compile(
    r"(?<![\w/.-])(?:origin/)?(?:feat|feature|fix|bugfix|hotfix|chore|wip|spike|refactor|exp|experiment)/[\w./-]*\w"
    r"(?![\w/-]*[*<{])|(?<=\bbranch )`?[a-z]\w*[-/][\w./-]*\w(?![\w/-]*[*<{])"
)
_NAMING_RULE = re.compile(
    r"\b(?:nam(?:e|es|ed|ing)|prefix\w*|pattern|convention|format|e\.g|for example|such as|like|long-lived|protected"
    r"|deploys? from|published from|default branch)\b",
    re.I,
)
_STANDING_BRANCH = re.compile(r"gh-pages|^`?(?:release|stable|origin|upstream)[-/](?!fix|feat)|\.[a-z]{1,4}$")
_HASH = re.compile(r"(?<![\w#:/.@=-])(?=[a-f]*\d)(?=\d*[a-f])(?:[0-9a-f]{7,12}|[0-9a-f]{40})(?![\w-]|\.\w)")
_NOT_A_HASH = re.compile(r"ed25519|\d+e\d+$|.*0000")
_DURABLE_REFERENCE = re.compile(r"\b(?:upstream|pin(?:s|ned)?|vendored|error code|checksum|digest|colou?r)\b", re.I)
_TEMPORARY_PATH = re.compile(r"(?<![\w.~}-])(?:/private)?/(?:tmp|var/tmp|var/folders)/[^\s`'\"),;]*[^\s`'\"),;.:]")
_STANDING_PATH = re.compile(r"[*<{$]|XXX|/tmp/\.|\.(?:lock|sock|pid)$")
_GENERATED_NAME = re.compile(r"\d{3}|\d[a-z]+\d|/tmp\w{4}|scratch|pytest-of-", re.I)
_RUN_ID = re.compile(r"(?:\b[A-Za-z][\w-]{0,60}-)?(?<!\d)\d{8}-\d{6}-[0-9a-f]{6,16}\b")


def find_deixis(text: str) -> list[str]:
    """The phrases that tie `text` to one author, place or moment, in order and each once."""
    return list(dict.fromkeys(text[start:end].strip("`") for start, end in deixis_spans(text)))


def deixis_spans(text: str) -> list[Span]:
    """Where those phrases are."""
    return sorted(_spans(text))


@remembered
def _spans(text: str) -> tuple[Span, ...]:
    prose = mask_literals(text)
    return tuple({*_first_person(prose), *_moments(prose), *_git_references(text), *_scratch_names(text)})


@remembered
def mask_literals(text: str) -> str:
    """`text` at the same length, with code, quotations and URLs blanked out: those are not the author speaking."""
    return _QUOTED.sub(_blank, _CODE.sub(_blank, text))


def relative_time_spans(text: str) -> list[Span]:
    """Where `text` counts from the moment of writing."""
    return list(_relative_times(mask_literals(text)))


def _blank(match: re.Match[str]) -> str:
    return MASK * len(match[0])


def _mask_commands(text: str) -> str:
    """A name alone in backticks still points at one branch, commit or file; inside a command it is an example."""
    return _CODE.sub(lambda code: _blank(code) if re.search(r"\s", code[0]) else code[0], text)


def _first_person(prose: str) -> Iterator[Span]:
    for match in _FIRST_PERSON.finditer(prose):
        word, before = match[0], prose[max(0, match.start() - 20) : match.start()]
        if word in ("I", "i", "me") and _NUMERAL_OR_NAME_BEFORE.search(before):
            is_object = word == "me" and before.endswith("for ")
            is_subject = word == "I" and re.search(r"\d $", before)
            if not (is_object or is_subject):
                continue
        is_label = word == "My" and re.match(r" [A-Z][a-z]", prose[match.end() : match.end() + 3])
        if not (is_label and re.search(r"[\w>*→] ?$", before)):
            yield match.span()


def _relative_times(prose: str) -> Iterator[Span]:
    for match in _RELATIVE_TIME.finditer(prose):
        before = prose[max(0, match.start() - 20) : match.start()]
        is_label = match[0][0].isupper() and re.search(r"[a-z>] $", before)
        if not is_label and not _MOVING_DATE_BEFORE.search(before):
            yield match.span()


def _moments(prose: str) -> Iterator[Span]:
    yield from _relative_times(prose)
    yield from (match.span() for match in _THIS_RUN.finditer(prose))


def _git_references(text: str) -> Iterator[Span]:
    visible = _QUOTED.sub(_blank, _mask_commands(text))
    for match in _PULL_REQUEST.finditer(visible):
        if not _DURABLE_REFERENCE.search(_around(visible, match)):
            yield match.span()
    for match in _BRANCH.finditer(visible):
        is_word_pair = re.fullmatch(r"\w+/[a-z]+", match[0]) and not re.search(
            r"\b(?:branch|on) `?\w+/", _around(visible, match, 12)
        )
        if not (is_word_pair or _STANDING_BRANCH.search(match[0]) or _NAMING_RULE.search(_around(visible, match))):
            yield match.span()
    for match in _HASH.finditer(visible):
        if not (_NOT_A_HASH.match(match[0]) or _DURABLE_REFERENCE.search(_around(visible, match))):
            yield match.span()


def _scratch_names(text: str) -> Iterator[Span]:
    yield from (match.span() for match in _RUN_ID.finditer(text))
    outside_commands = _mask_commands(text)
    for match in _TEMPORARY_PATH.finditer(text):
        in_command = outside_commands[match.start()] == MASK
        if not _STANDING_PATH.search(match[0]) and (not in_command or _GENERATED_NAME.search(match[0])):
            yield match.span()


def _around(text: str, match: re.Match[str], reach: int = 50) -> str:
    return text[max(0, match.start() - reach) : match.end() + reach]
