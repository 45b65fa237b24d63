"""Small edits that take the author out of a sentence and leave its meaning as strong as it was."""

import re
from collections.abc import Callable

from harness.harvest.deixis import MASK, deixis_spans, mask_literals
from harness.harvest.embedded import verbs

Replacement = str | Callable[[re.Match[str]], str]

_WHEN = r"(?:(?:earlier |again )?(?:today|yesterday|tonight|this (?:morning|afternoon|evening)|last night)|just now)"
_ADVERB = r"(?:(?:just|finally|also|then|eventually|actually|simply|now|always|never|only|still|usually|all|both) )?"
_MODALS = "can|can't|cannot|could|couldn't|will|won't|would|should|shouldn't|must|may|didn't|hit"
_GIT_PLACE = re.compile(
    r",? ?\(?\b(?:on|in|from|with|during|see|while on) (?:the |my |our )?(?:branch |commit )?`?$|,? ?\($", re.I
)
_GIT_NAME = re.compile(r"(?:PR|MR|pull request|merge request)\W*\d+|`?[a-z]+[/-][\w./-]+|[0-9a-f]{7,40}", re.I)


def _fixed_by(match: re.Match[str]) -> str:
    base = verbs.base_form(match["verb"])
    if not base or re.search(r"\b(?:and|then)\b|,", match["rest"]):
        return f" until the agent {match['verb']}{match['rest']}" if base else match[0]
    return f"; {verbs.gerund(base)}{match['rest']} fixed it"


def _without_subject(match: re.Match[str]) -> str:
    base = verbs.base_form(match[2])
    return f"{match[1]} {verbs.gerund(base)}" if base else match[0]


def _the_team(match: re.Match[str]) -> str:
    adverb, verb = match[1], match[2]
    if verb in ("don't", "were", "aren't", "haven't"):
        verb = {"don't": "doesn't", "were": "was", "aren't": "isn't", "haven't": "hasn't"}[verb]
    elif not (verbs.is_past(verb) or re.fullmatch(_MODALS, verb)):
        verb = verbs.third_person(verb)
    return f"the team {adverb.replace('all ', '').replace('both ', '')}{verb}"


def _rules(*rules: tuple[str, Replacement]) -> list[tuple[re.Pattern[str], Replacement]]:
    return [(re.compile(pattern, re.I), replacement) for pattern, replacement in rules]


_ASIDES = _rules(
    (
        r"^(?:(?:ok(?:ay)?|so|well|oh|ugh|oops|huh|wow|fyi|btw|psa|til|heads[- ]up|note to self"
        r"|fun fact|fun one)(?:[,:!]? |[.!]+$))+(?!that|far)",
        "",
    ),
    (r"^\[?\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d\S*?)?\]?(?::| -| —)? (?!is\b|was\b)", ""),
    (r"^\**(?:lesson(?: learned)?|takeaway|gotcha|note|important|finding|learning|tip|update|observation)\**:\** ", ""),
    (r"^(?:note |reminder )?for (?:next time|the future|future (?:runs|reference))[:,] ", ""),
    (r",? \b(?:lol|ugh|haha|btw|fyi|sigh|argh)\b(?=[.!,;]|$)", ""),
    (r",? (?:as )?(?:it )?turns out,(?= )|, (?:as )?it turns out", ""),
    (r",? \b(?:on|in) (?:my|this|our) (?:[\w-]+ )?(?:branch|PR|MR|pull request|worktree)\b(?! \w+s\b)", ""),
    (r"^(?:on|in) (?:my|this) (?:[\w-]+ )?(?:branch|PR|MR|pull request|worktree),? ", ""),
    (
        r" (?:in|during|on|at) (?:today|yesterday|this morning)'s (?:[\w-]+ )?(?:call|meeting|review|session"
        r"|standup|sync)",
        "",
    ),
    (r" (?:for|on) me\b", ""),
    (r" on my (?:machine|laptop|box)\b", " locally"),
)
_PERSONS = _rules(
    (r"\b(?:told|reminded) (?:me|us)(?: again)?(?= that| to| not| never| they| he| she| it| the|:)", "said"),
    (r"\b(wants?|asked|asks|expects?|likes?|prefers?|needs?) (?:me|us)\b", r"\1 the agent"),
    (rf",? until (?:I|we) {_ADVERB}(?P<verb>[\w-]+)(?P<rest> [^;:]+?)(?=[;:]|[.!]?$)", _fixed_by),
    (rf"\b(after|before|when|by) I {_ADVERB}([\w-]+)", _without_subject),
    (rf"\b(?:I|we) {_ADVERB}had to\b", "it was necessary to"),
    (rf"\b(?:I|we) {_ADVERB}(fixed|solved|resolved|worked around) (?:it|this|that) (by|with)\b", r"it was \1 \2"),
    (r"\b(?:I|we) traced (it|this|that) to\b", r"\1 was traced to"),
    (r"\b(if|unless|whenever|when|that) I (?=[a-z]+(?<!ed)\b)(?!am\b|was\b|had\b|think|[a-z]+ought)", r"\1 you "),
    (r"\bwe're\b", "the team is"),
    (r"\bwe've\b", "the team has"),
    (r"\bwe'll\b", "the team will"),
    (rf"(?<![\w/-])we ({_ADVERB}(?:no longer )?)([a-z']+)", _the_team),
    (r"(?<![\w/-])(?:my|our) (?!own\b|(?-i:[A-Z][a-z]+ [A-Z]))", "the "),
    (r"(?<![\w/-])our own\b", "the team's own"),
    (r"(?<!\d )(?<![\w/-])(?-i:us)(?![\w/-])", "the team"),
)
_TOLD_WHEN = _rules(
    (rf"^{_WHEN},? (?!is\b)", ""), (rf"(?<!\bof)(?<!since)(?<!until)(?<!from)(?<!\bto)(?<!\bby) {_WHEN}\b(?!')", "")
)


def without_asides(sentence: str) -> str:
    """Without interjections, labels and the branch or pull request where something was seen."""
    sentence = _apply(_ASIDES, sentence)
    for start, end in reversed(deixis_spans(sentence)):
        place = _GIT_PLACE.search(sentence[:start])
        if place and _GIT_NAME.fullmatch(sentence[start:end]):
            tail = re.sub(r"^`?(?: branch)?" + (r"\)" if "(" in place[0] else ""), "", sentence[end:])
            sentence = (sentence[: place.start()] + tail).lstrip(", ")
    return sentence


def without_day(sentence: str) -> str:
    """Without "today" and the like, for a sentence where they only say when something was noticed."""
    return _apply(_TOLD_WHEN, sentence)


def impersonal(sentence: str) -> str:
    """In the third person, where a known pattern fits. The caller checks what is left."""
    return _apply(_PERSONS, sentence)


def _apply(rules: list[tuple[re.Pattern[str], Replacement]], text: str) -> str:
    """Literals stand aside as one character each while the rules run, so that no rule can touch them."""
    spans = [match.span() for match in re.finditer(f"{MASK}+", mask_literals(text))]
    literals = {0xF0000 + index: text[start:end] for index, (start, end) in enumerate(spans)}
    for code, (start, end) in reversed(list(zip(literals, spans, strict=True))):
        text = text[:start] + chr(code) + text[end:]
    for pattern, replacement in rules:
        text = pattern.sub(replacement, re.sub(r"(?<=\w)’(?=\w)", "'", text))
    return text.translate(literals)
