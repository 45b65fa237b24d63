"""Titles and descriptions, made only of a claim's own words."""

import re

from harness.harvest.deixis import find_deixis
from harness.harvest.embedded import verbs
from harness.harvest.embedded.impersonal import impersonal, without_asides, without_day
from harness.harvest.embedded.reword import POINTS_BACK
from harness.harvest.embedded.sentences import (
    LIST_MARKER,
    STOP_WORDS,
    capitalised,
    closed,
    content_stems,
    masked,
    sentences,
)
from harness.harvest.embedded.steps import Procedure

TITLE_LENGTH = 72
# A whole statement that runs a little long reads better than a cut one.
LONGEST_TITLE = 100
DESCRIPTION_LENGTH = 240
_GENERIC_HEADINGS = set(
    content_stems("notes gotchas lessons learned learnings findings misc miscellaneous general tips memory decisions")
    + content_stems("preferences observations log things other important project facts session scratch state")
)
_EMPTY_WORDS = set(content_stems("next time future steps procedure routine method way order recipe process same drill"))
_FILLER = re.compile(
    r" (?:the same way|this way|by doing this|like this|as follows|thus|now|again|at last)\b|\byet (?=another)"
)
_FIRM_BREAK = re.compile(
    r"[;:] | [—–-] |,? (?:so|because|since|which|otherwise)\b|, (?:and|but|or|as) |[。、，：]"
    r"|, (?:with(?! the exception)|including|whereas) "
)
_SOFT_BREAK = re.compile(r", | (?:and|but|or|when|if|unless|until|after|before|without|with|while|for|that|rather) ")
_END = (
    r"(?= (?:is|was|are|that|which|goes|went|you|so|and (?:it|this|the|here)|again|should|works?)\b|[,:;.(]| [—–-] |$)"
)
_PURPOSE_VERB = re.compile(
    rf"(?:^to|\bhow (?:to|I|we)|\b(?:way|steps|order|procedure|recipe|routine|process) to) (\w.+?){_END}", re.I
)
_PURPOSE_NOUN = re.compile(
    r"(?:^|\b(?:works?|worked|steps|order|procedure|recipe|routine|process|checklist|it|use|way) )(?:for"
    rf"|of) (?!me\b)(.+?){_END}",
    re.I,
)
_OPENING = re.compile(rf"^(?:(?:just|finally|I|we|today|ok|so) )*(.+?){_END}", re.I)


def title_of(claim: str, heading: str = "") -> str:
    """The opening statement, cut at a clause if it is too long, after the heading if that names its subject."""
    first = _first_sentence(claim).rstrip(".:。")
    subject = set(content_stems(heading)) - _GENERIC_HEADINGS
    if subject and not subject & set(content_stems(first)) and len(heading) <= 30 and not find_deixis(heading):
        titled = f"{heading.strip('#*: ')}: {first}"
        first = titled if len(titled) <= TITLE_LENGTH and not re.search(r"\d{4}", heading) else first
    if len(first) <= TITLE_LENGTH:
        return first
    firm = _breaks(first, _FIRM_BREAK, 20, LONGEST_TITLE)
    if fitting := [end for end in firm if 30 <= end <= TITLE_LENGTH]:
        return first[: fitting[-1]].rstrip(",")
    if len(first) <= LONGEST_TITLE:
        return first
    if whole := [end for end in firm if len(first[:end].split()) > 3]:
        return first[: whole[-1]].rstrip(",")
    # A title that stops before a condition must show that there is more.
    soft = _breaks(first, _SOFT_BREAK, 30, TITLE_LENGTH)
    return first[: soft[-1]].rstrip(",") + "…" if soft else _shortened(first, TITLE_LENGTH)


def _breaks(sentence: str, pattern: re.Pattern[str], least: int, most: int) -> list[int]:
    """Where a title could end. An opening condition alone is no title."""
    ends = [match.start() for match in pattern.finditer(masked(sentence)) if least <= match.start() <= most]
    return [
        end for end in ends if "," in sentence[:end] or not re.match(r"(?:If|When|After|On|In|With|For)\b", sentence)
    ]


def description_of(claim: str) -> str:
    """As many whole sentences as fit on one line."""
    description = ""
    for sentence in _prose(claim):
        if description and len(description) + len(sentence) >= DESCRIPTION_LENGTH:
            break
        description = f"{description} {sentence}".strip()
    return _shortened(description, DESCRIPTION_LENGTH)


def skill_naming(found: Procedure, heading: str = "") -> tuple[str, str]:
    """A skill's title, and its description, which says when to use it."""
    for source in (found.intro, heading):
        if purpose := _purpose(source):
            title, occasion = purpose
            return title_of(capitalised(title)), _shortened(closed(f"Use when {occasion}"), DESCRIPTION_LENGTH)
    steps = [_lowered(step.rstrip(".")) for step in found.steps or _prose(found.body)]
    occasion = f"Use when a task calls for these steps: {'; '.join(steps)}."
    return title_of(capitalised(", then ".join(steps[:2]))), _shortened(occasion, DESCRIPTION_LENGTH)


def _purpose(intro: str) -> tuple[str, str] | None:
    """What the steps are for, as a title and as the end of "Use when ..."."""
    parts = [without_day(without_asides(part.replace("**", "").lstrip("# "))) for part in sentences(intro)]
    for pattern, reading in ((_PURPOSE_VERB, _as_job), (_PURPOSE_NOUN, _as_topic), (_OPENING, _as_opening)):
        for part in parts[:1] if pattern is _OPENING else parts:
            phrase = _FILLER.sub("", impersonal(match[1])).strip() if (match := pattern.search(part)) else ""
            if phrase and not find_deixis(phrase) and not phrase.count("`") % 2 and (purpose := reading(phrase)):
                return purpose
    return None


def _as_job(phrase: str) -> tuple[str, str] | None:
    first, _, rest = phrase.partition(" ")
    job = f"{verbs.base_form(first) or _lowered(first)} {rest}".strip()
    is_vague = (rest and not content_stems(rest)) or job in ("recover", "fix")
    return None if is_vague or verbs.is_past(job.split()[0]) else (job, f"you need to {job}")


def _as_topic(phrase: str) -> tuple[str, str] | None:
    topic = re.sub(r"^(?:any|every|each|the) ", "", phrase, flags=re.I)
    if not set(content_stems(topic)) - _EMPTY_WORDS or len(topic.split()) > 12:
        return None
    if re.match(r"(?!\w*thing|string|ring)\w{3,}ing (?:an?|the|up|out|\w+s)\b", topic):
        return topic, _lowered(topic)
    return f"{topic} procedure" if len(topic.split()) < 3 else topic, f"the task involves {_lowered(phrase)}"


def _as_opening(phrase: str) -> tuple[str, str] | None:
    first, _, rest = phrase.partition(" ")
    if first.lower() in ("when", "whenever", "if"):
        return phrase, rest
    if first.lower() in ("before", "after"):
        return phrase, f"working {_lowered(phrase)}"
    if verbs.is_past(first):
        return _as_job(phrase) if verbs.base_form(first) not in (None, "have", "get", "go", "find", "take") else None
    if re.match(r"(?:here|what|how|this|that|it|having)\b", first, re.I) or any(map(verbs.is_past, rest.split())):
        return None
    if re.search(r" (?:breaks|fails|hangs|crashes|stalls|stops|gets|goes|won't|can't) ", f"{phrase} "):
        return f"what to do when {_lowered(phrase)}", _lowered(phrase)
    return _as_topic(phrase)


def _prose(claim: str) -> list[str]:
    lines = [LIST_MARKER.sub("", line) for line in re.sub(r"```[\s\S]*?(?:```|\Z)", "", claim).splitlines()]
    return [sentence.replace("**", "") for line in lines for sentence in sentences(line)] or [" ".join(claim.split())]


def _first_sentence(claim: str) -> str:
    """The first that states something, rather than telling what was tried."""
    prose = _prose(claim)
    stating = (part for part in prose if not verbs.is_past(part.split()[0]) and not POINTS_BACK.match(part))
    first = next(stating, prose[0]) if re.match(r"Tried|Ran|Hit|Got|Saw|Spent|Lost", claim) else prose[0]
    return re.sub(r"^(?:Decision|Preference|State|Status|Policy|Rule): (.)", lambda m: m[1].upper(), first)


def _lowered(text: str) -> str:
    return text[0].lower() + text[1:] if re.match(r"[A-Z][a-z]*\b", text) else text


def _shortened(text: str, limit: int) -> str:
    """Cut between words, and never inside code or a quotation if that can be helped."""
    if len(text) <= limit:
        return text
    end = masked(text).rfind(" ", 0, limit)
    kept = text[: end if end > limit // 4 else limit - 1].split(" ")
    while len(kept) > 3 and kept[-1].lower() in STOP_WORDS:
        kept.pop()
    return " ".join(kept).rstrip(",;:") + "…"
