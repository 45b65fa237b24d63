"""What code can safely take from a transcript without a model: a user's explicit standing order or correction.

The cues are English, and narrow on purpose. What they find is only a note, which a judge still has to pass.
"""

import re

_LONGEST_MESSAGE = 4000
_LONGEST_ORDER = 500

_PASTED = re.compile(r"(?ms)^[ \t]*(```|~~~).*?(?:^[ \t]*\1[^\n]*|\Z)|^(?:[ \t]*>| {4}|\t)[^\n]*")
# "The README says:" and the like. What follows is somebody else's.
_QUOTING = re.compile(
    r"(?i)\b(?:says?|said|reads?|wrote|prints?|printed|output|logs?|error|message|readme|docs?|issue|ticket|e-?mail"
    r"|comment|file|text|following|this|translate|summari[sz]e|proofread)\b[^.:\n]{0,30}:(?:\s|\Z)"
)
_QUOTED = re.compile(r'"[^"\n]*"|“[^”\n]*”|`[^`\n]*`')
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)\s+|\n+")
_BULLET = re.compile(r"^\s*(?:[-*•]|\d+[.)])\s+")
_OBJECTION = r"(?:no+|nope|stop|wrong|actually|again|that['’]?s (?:wrong|not right))\b"
_LEAD = rf"(?:(?:{_OBJECTION}|ok(?:ay)?|oh|and|but|also|so|btw|please|important|note|thanks|one more thing)\W+)*"
_WHERE = r"(?:(?:in|for|on) (?:this|our|my|all|every|any) \w+,? )?"
_STANDING = re.compile(
    r"\b(?:from now on|from here on|going forward|for future reference|as a rule|in (?:the )?future,? (?:please|always"
    r"|never|do|don|use|run))"
    rf"|^{_LEAD}(?:"
    r"remember(?: that| to always| to never|[:,]| we\b| this:)|keep in mind|next time,? |(?:do not|don['’]?t) ever "
    rf"|{_WHERE}(?:(?:we|you) (?:should |must )?|make sure (?:to|you) |I want you to )?(?:always|never) "
    r"(?!mind|\w+[^e]ed\b|\w+[^su]s\b|seen|heard|had|been|saw|got|knew|thought|said|did|ran|the\b|an?\b)"
    r"|I (?:always |generally |much |really )?prefer |I (?:always|never) want "
    r"|(?:whenever|every time) you |our (?:convention|policy|rule) is "
    r"|(?:in|for|on) (?:this|our) (?:repo\w*|project|codebase|team),? (?:we |use |do not |don['’]?t )"
    r"|we (?:use|don['’]?t use|do not use) .*(?:\bnot\b|\bnever\b|\binstead\b|\bhere\b|\bin this\b)"
    r"|I(?:['’]ve)? (?:already )?(?:told|keep telling) you\b)",
    re.IGNORECASE,
)
_CORRECTION = re.compile(
    rf"^{_LEAD}(?:(?:do not|don['’]?t|stop) us(?:e|ing) .+\b(?:use|we use)\b"
    rf"|{_OBJECTION}\W+{_LEAD}(?:(?:we|this \w+) )?uses? .+(?:\bnot\b|\binstead of\b|\bhere\b))",
    re.IGNORECASE,
)
_PASSING = re.compile(
    r"(?i)\b(?:for now|this time|just once|this once|today|tonight|right now|for the moment|temporarily"
    r"|(?:for|in|during|of) this (?:one|task|pr|branch|commit|change|session|chat|conversation|run|case|function))\b"
)
_GOES_ON = re.compile(r"(?i)(?:it|they|that|otherwise|because|use|instead)\b(?!['’]s all)")
_OPENING = re.compile(rf"^{_LEAD}", re.IGNORECASE)


def standing_orders(message: str) -> list[str]:
    """The user's own sentences, each with the reason or remedy that follows it."""
    if len(message) > _LONGEST_MESSAGE or message.startswith(("{", "[", "#", "You are ")):
        return []  # A paste or a script's prompt.
    prose = _PASTED.sub("", message)
    quoting = next((found for found in _QUOTING.finditer(prose) if "remember" not in _before(prose, found)), None)
    prose = prose[: quoting.start()] + "?" if quoting else prose
    sentences = [_BULLET.sub("", sentence).strip() for sentence in _SENTENCE_END.split(prose)]
    orders, taken = [], -1
    for place, (sentence, following) in enumerate(zip(sentences, [*sentences[1:], ""], strict=True)):
        goes_on = bool(_GOES_ON.match(following)) and not following.endswith("?")
        whole = f"{sentence} {following}" if goes_on else sentence
        if place > taken and _is_order(sentence, whole):
            orders.append(_OPENING.sub("", whole))
            taken = place + goes_on
    return orders


def _is_order(sentence: str, whole: str) -> bool:
    if sentence.endswith(("?", ":")) or len(whole.split()) < 3 or len(whole) > _LONGEST_ORDER or _PASSING.search(whole):
        return False
    return bool(_STANDING.search(_QUOTED.sub("X", sentence)) or _CORRECTION.match(_QUOTED.sub("X", whole)))


def _before(text: str, found: re.Match[str]) -> str:
    return text[max(0, found.start() - 12) : found.start()].lower()
