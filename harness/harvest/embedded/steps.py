"""Turns a procedure, listed or told as a story, into numbered steps."""

import re
from dataclasses import dataclass
from datetime import date

from harness.harvest.deixis import find_deixis
from harness.harvest.embedded import verbs
from harness.harvest.embedded.linear import Models
from harness.harvest.embedded.reword import CannotRewordError, check, polish, reword
from harness.harvest.embedded.sentences import LIST_MARKER, masked, sentences, split_outside_literals
from harness.harvest.embedded.story import cut_story, identifiers

_ORDINAL = r"(?:and |then |first(?:ly)?,? |next,? |finally,? |last(?:ly)?,? |after that,? |afterwards,? |second,? )"
_STEP_LEAD = re.compile(
    rf"^{_ORDINAL}*(?:(?:I|we|you)(?:'d)? (?:then |first |just |always |also )?(?:ha(?:ve|d) to |need to )?)?"
    r"(?:(?:start(?:ed)?|begin|began) by |last step is )?",
    re.I,
)
_ARROW = re.compile(r"\s*(?:->|→|=>)\s*")
_INLINE_NUMBER = re.compile(r"(?:^|[,;]? )\d{1,2}[.)] ")
_BREAK = re.compile(r"[,;] (?:and )?(?:only )?(?:then |finally )?| and (?:only )?(?:then|finally) |(?<! only) then ")
_OPENS_STEPS = re.compile(
    r"[:：] ?| [—–-] |\b(?:works?|worked|working|way|order|routine|procedure|process|trick|recipe|fix"
    r"|steps)\b[^,:.]{0,50}? (?:is|was|are|were) (?:to )?|,? (?=you |first )|, ",
    re.I,
)


@dataclass(frozen=True)
class Procedure:
    """`intro` is the note's own opening, story and all; `body` is ready to store."""

    intro: str
    steps: list[str]
    body: str


def procedure(text: str, captured: date, models: Models) -> Procedure:
    """Steps that the note already lists stay whole. Prose with no clear steps stays prose."""
    lines = text.splitlines()
    listed = [index for index, line in enumerate(masked(text).split("\n")) if LIST_MARKER.match(line)]
    if len(listed) >= 2:
        start = next(index for index, line in enumerate(lines) if LIST_MARKER.match(line))
        intro = "\n".join(lines[:start]).strip()
        listing = _listed_steps(lines[start:], captured, models)
        steps = [LIST_MARKER.sub("", line) for line in listing.splitlines() if LIST_MARKER.match(line)]
    else:
        intro, told = ("", []) if "```" in text else _told_steps(text, models)
        if len(told) < 2:
            return Procedure((sentences(text) or [""])[0], [], reword(text, captured, models))
        steps = [polish(step, captured) for step in told]
        listing = "\n".join(f"{number}. {step}" for number, step in enumerate(steps, 1))
    body = f"{_lead(intro, captured, models)}\n\n{listing}".strip()
    check(body, text)
    return Procedure(intro, steps, body)


def _lead(intro: str, captured: date, models: Models) -> str:
    """The opening, if it is more than story."""
    parts = sentences(intro)
    kept = []
    for which, part in enumerate(parts):
        cut = cut_story(parts, which, models)
        is_told = find_deixis(part) or re.match(r"just\b|having\b", part, re.I) or verbs.is_past(part.split()[0])
        if identifiers(cut.text) or (cut.text == part and cut.doubt < 0.5 and not is_told):
            kept.append(polish(cut.text, captured))
        elif cut.loses_claim and not part.endswith(":") and not is_told:
            raise CannotRewordError("cutting its story would also cut part of its claim")
    return " ".join(kept)


def _listed_steps(lines: list[str], captured: date, models: Models) -> str:
    result, fenced = [], False
    for line in lines:
        marker = LIST_MARKER.match(line)
        fence = line.lstrip().startswith(("```", "~~~"))
        if fenced or fence or not line.strip() or (line[0].isspace() and not marker):
            fenced ^= fence
            result.append(line)
        elif marker:
            step = line[marker.end() :]
            told = find_deixis(step) or verbs.is_past((step.split() or [""])[0])
            result.append(marker[0] + polish(_imperative(step), captured) if told else line)
        else:
            result.append(_remark(line, captured, models))
    return "\n".join(result).strip()


def _remark(line: str, captured: date, models: Models) -> str:
    parts = sentences(line)
    kept = (cut_story(parts, which, models).text for which in range(len(parts)))
    return " ".join(polish(text, captured) for text in kept if text)


def _told_steps(text: str, models: Models) -> tuple[str, list[str]]:
    if len(re.findall(r"(?:^| )[12][.)] ", masked(text))) == 2:
        intro, *numbered = split_outside_literals("_ " + text, _INLINE_NUMBER)
        return intro[1:].strip(), [_imperative(step) for step in numbered]
    parts = sentences(text)
    intro, steps = "", list[str]()
    for which, sentence in enumerate(parts):
        if not steps:
            start = _first_step_at(sentence, is_last=which == len(parts) - 1, is_first=which == 0)
            intro = f"{intro} {sentence[:start].strip()}".strip()
            steps = [] if start is None else _split_steps(sentence[start:])
        elif _is_step(sentence) and not _is_remark(sentence):
            steps += _split_steps(sentence)
        elif remark := cut_story(parts, which, models).text:
            steps[-1] = f"{steps[-1].rstrip('.')}. {remark[0].upper()}{remark[1:]}"
    if "," in (sentences(intro) or [""])[-1].rstrip(",") and not intro.endswith((":", ".")):
        return intro, []  # the first steps were not recognised, and must not be cut as story
    return re.sub(r"(?<=[^.:!]),?$", ":", intro, count=1).replace(",:", ":"), steps


def _first_step_at(sentence: str, is_first: bool, is_last: bool) -> int | None:
    """Where the steps begin. An opening such as "Added the importer today" looks like one, and is not."""
    hidden = masked(sentence)
    starts = [match.end() for match in _OPENS_STEPS.finditer(hidden)]
    if colon := next((at for at in starts if hidden[:at].rstrip().endswith((":", "："))), None):
        rest = sentence[colon:]
        if len(_split_steps(rest)) > 1 or (_is_step(rest) and not is_last):
            return colon
    opening = sentence.split()[0]
    is_told = verbs.is_past(opening) or opening.lower().endswith("ing") or bool(find_deixis(sentence))
    if (
        _is_step(sentence)
        and not _is_remark(sentence)
        and not (is_first and is_told and len(_split_steps(sentence)) < 3)
    ):
        return 0
    return next((at for at in starts if _is_step(sentence[at:]) and len(_split_steps(sentence[at:])) > 1), None)


def _split_steps(text: str) -> list[str]:
    if len(arrowed := split_outside_literals(text, _ARROW)) > 2:
        return [_imperative(step) for step in arrowed]
    cuts = [0]
    for match in _BREAK.finditer(masked(text)):
        so_far = text[cuts[-1] : match.start()]
        # "If it fails, retry" is one step, and so is "Last, tag it".
        is_preamble = re.match(rf"{_ORDINAL}*(?:if|when|once|after|before|unless|while|for)\b[^,]*$", so_far, re.I)
        is_ordinal = re.fullmatch(f"{_ORDINAL}+", so_far + " ", re.I)
        if not (is_preamble or is_ordinal) and (re.search("then|finally", match[0]) or _is_step(text[match.end() :])):
            cuts += match.span()
    cuts.append(len(text))
    return [_imperative(text[start:end]) for start, end in zip(cuts[::2], cuts[1::2], strict=True) if start < end]


def _is_step(text: str) -> bool:
    rest = _STEP_LEAD.sub("", text).split()
    is_subject = len(rest) > 1 and rest[1] in ("is", "are", "was", "were", "of", "has", "takes", "will", "can")
    return bool(rest and verbs.base_form(rest[0].rstrip(",.")) and not is_subject)


def _is_remark(sentence: str) -> bool:
    """ "Checking X tells you Y" and "Took an hour" open with a verb, and are not things to do."""
    return bool(
        re.match(
            r"\w+ing |(?:I |we )?(?:took|did|got|had|used (?:it|this)|confirmed|verified|tested)\b", sentence, re.I
        )
    )


def _imperative(step: str) -> str:
    """ "Then I flushed the cache and restarted it" gives "flush the cache and restart it"."""
    first, _, rest = _STEP_LEAD.sub("", step.strip()).partition(" ")
    base = verbs.base_form(first)
    if base is None and verbs.is_past(first) and find_deixis(step):
        raise CannotRewordError(f"“{first}” cannot safely be turned into an instruction")
    if base is None or base == first.lower():
        return f"{first} {rest}".strip()
    for match in reversed(list(re.finditer(r"(?<= and )[\w-]+(?= |$)", masked(rest)))):
        same_form = verbs.is_past(match[0]) == verbs.is_past(first) and not match[0].endswith("s")
        if same_form and (other := verbs.base_form(match[0])):
            rest = rest[: match.start()] + other + rest[match.end() :]
    return f"{base} {rest}".strip()
