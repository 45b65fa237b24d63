"""Titles and descriptions, made only of a claim's own words."""

import re

from harness.harvest.deixis import find_deixis
from harness.harvest.embedded import verbs
from harness.harvest.embedded.impersonal import impersonal, without_asides, without_day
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
DESCRIPTION_LENGTH = 240
_GENERIC_HEADINGS = set(
    content_stems("notes gotchas lessons learned learnings findings misc miscellaneous general tips memory decisions")
    + content_stems("preferences observations log things other important project facts session scratch state")
)
_FIRM_BREAK = re.compile(r"[;:] | [—–-] |,? (?:so|because|since|which|otherwise)\b|, (?:and|but|or|as) |[。、，：]")
_SOFT_BREAK = re.compile(r", | (?:and|but|or|when|if|unless|until|after|before|without|with|while|for|that|rather) ")
_END = (
    r"(?= (?:is|was|are|that|which|goes|went|you|so|and (?:it|this|the|here)|again|should|works?)\b|[,:;.(]| [—–-] |$)"
)
_PURPOSE_VERB = re.compile(
    rf"(?:^|\b(?:how|way|steps|order|procedure|recipe|routine|process) )(?:to|I|we) (\w[\w-]+) (.+?){_END}", re.I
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
    hidden = masked(first)
    for pattern in (_FIRM_BREAK, _SOFT_BREAK):
        ends = [match.start() for match in pattern.finditer(hidden) if 24 <= match.start() <= TITLE_LENGTH]
        ends = [end for end in ends if "," in first[:end] or not re.match(r"(?:If|When|After|On|In|With|For)\b", first)]
        if ends:
            # A title that stops before a condition must show that there is more.
            return first[: ends[-1]].rstrip(",") + ("" if pattern is _FIRM_BREAK else "…")
    return _shortened(first, TITLE_LENGTH)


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
    candidates = [
        *(f"{match[1]} {match[2]}" for part in parts if (match := _PURPOSE_VERB.search(part))),
        *(match[1] for part in parts if (match := _PURPOSE_NOUN.search(part))),
        *(match[1] for part in parts[:1] if (match := _OPENING.match(part))),
    ]
    for candidate in map(impersonal, candidates):
        first, _, rest = candidate.partition(" ")
        subject = [word for word in rest.lower().split() if word not in STOP_WORDS]
        if (
            find_deixis(candidate)
            or candidate.count("`") % 2
            or re.match(r"(?:here|what|how|this|that)\b", candidate, re.I)
        ):
            continue
        base = verbs.base_form(first)
        is_noun = base == first.lower() and not re.search(rf"\b(?:to|I|we) {re.escape(first)} ", intro, re.I)
        if base and subject and not is_noun and base not in ("have", "get", "go"):
            return f"{base} {rest}", f"you need to {base} {rest}"
        if re.match(r"(?:when|whenever|if)\b", first, re.I) and subject:
            return candidate, rest
        if re.search(rf"\bto {re.escape(candidate)}", intro, re.I) and subject:
            return candidate, f"you need to {candidate}"
        if not any(map(verbs.is_past, candidate.split())) and (subject or is_noun) and len(candidate.split()) <= 10:
            topic = re.sub(r"^(?:any|every|each) ", "", candidate)
            return topic, f"the task is about {_lowered(candidate)}"
    return None


def _prose(claim: str) -> list[str]:
    lines = [LIST_MARKER.sub("", line) for line in re.sub(r"```[\s\S]*?(?:```|\Z)", "", claim).splitlines()]
    return [sentence.replace("**", "") for line in lines for sentence in sentences(line)] or [" ".join(claim.split())]


def _first_sentence(claim: str) -> str:
    return re.sub(r"^(?:Decision|Preference|State|Status|Policy|Rule): (.)", lambda m: m[1].upper(), _prose(claim)[0])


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
