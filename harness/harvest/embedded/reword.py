"""Rewords a note by safe edits only, or says why it cannot."""

import re
from dataclasses import dataclass
from datetime import date

from harness.harvest.deixis import find_deixis, mask_literals
from harness.harvest.embedded import verbs
from harness.harvest.embedded.dates import absolute_dates
from harness.harvest.embedded.features import ONE_TASK
from harness.harvest.embedded.impersonal import impersonal, without_asides, without_day
from harness.harvest.embedded.linear import Models
from harness.harvest.embedded.sentences import LIST_MARKER, capitalised, closed, content_stems, sentences
from harness.harvest.embedded.story import after_discovery, cut_story, identifiers, only_recounts, recounts

MAX_STORY_DOUBT = 0.6
_FENCED = re.compile(r"^([ \t]*(?:```|~~~)[\s\S]*?(?:\n[ \t]*(?:```|~~~)[ \t]*$|\Z))", re.M)
POINTS_BACK = re.compile(
    r"(?:it|its|it's|they|their|they're|those|these|that|that's|this (?:is|was|means|happens)|both|he|she|the same"
    r"|the (?:fix|cause|reason|culprit|workaround))\b(?! (?:is|was) (?:necessary|agreed|settled|decided))",
    re.I,
)
_DOUBT = re.compile(
    r"\b(?:maybe|perhaps|possibly|probably|presumably|conceivably|might (?:be|have)|I (?:suspect|think|guess"
    r"|wonder|bet)|hunch|(?:my|a) (?:guess|theory|suspicion)|gut (?:says|feeling)|hypothesis:|seems? (?:to|like"
    r"|that)|not sure|unsure|no idea|unconfirmed|unverified|untested|could be (?:that|related|a coincidence)"
    r"|may be related|only (?:saw|seen) (?:it|this) once|(?:not|haven'?t|didn'?t|couldn'?t)(?: yet"
    r"| been)* (?:confirm|verif(?:y|ied)(?! \w)|reproduc|prove|tested(?! \w))\w*)(?!\w)",
    re.I,
)
_SETTLED = re.compile(r"\b(?:confirmed|verified|reproduced|proved|turn(?:s|ed) out)\b", re.I)


class CannotRewordError(Exception):
    """No safe edit frees the note from its author. The message is the reason to hold it."""


@dataclass(frozen=True)
class _Sentence:
    marker: str  # the line break and list marker before it
    text: str
    is_code: bool = False


def reword(text: str, captured: date, models: Models, dated: bool = False) -> str:
    """The claim alone. With `dated`, "today" is part of the claim and becomes a date instead of going."""
    pieces = pieces_of(text)
    prose = [piece.text for piece in pieces if not piece.is_code]
    cuts = [cut_story(prose, which, models) for which in range(len(prose))]
    if any(cut.doubt > MAX_STORY_DOUBT and not identifiers(cut.text) for cut in cuts):
        raise CannotRewordError("its story and its claim are too entwined to part safely")
    if any(cut.text for cut in cuts) and any(cut.loses_claim for cut in cuts):
        raise CannotRewordError("cutting its story would also cut part of its claim")
    kept = _with_referents([cut.text for cut in cuts], prose)
    if len(prose) == 1 and not kept[0]:
        kept = prose
    if kept and not kept[0] and _is_bare_remedy(" ".join(kept)):
        raise CannotRewordError("without its story, it would not say what problem it solves")
    remaining = iter(kept)
    claim = ""
    for piece in pieces:
        sentence = piece.text if piece.is_code else polish(next(remaining), captured, dated)
        if sentence:
            claim += ("\n" if claim.endswith("```") and piece.marker == " " else piece.marker) + sentence
    claim = claim.strip()
    claim = claim if "\n" in claim else LIST_MARKER.sub("", claim)
    check(claim, text)
    return claim


def after_story(text: str) -> str:
    """The rest of a note whose first sentence only tells what its author did, if the rest can stand alone."""
    first, *others = sentences(text) or [""]
    rest = text.partition(first)[2].strip() if others else ""
    if len(content_stems(rest)) < 5 or POINTS_BACK.match(rest) or LIST_MARKER.match(rest) or _is_bare_remedy(rest):
        return ""
    leans_on_it = re.search(r"\b(?:this|these|those|there|instead|too|such)\b", " ".join(others[0].split()[:8]), re.I)
    is_told = re.match(r"(?:I|My) ", first) and only_recounts(first) and not ONE_TASK.search(first)
    return rest if is_told and not leans_on_it and not re.match(r"(?:So|But|And|Then|Now)\b", rest) else ""


def polish(sentence: str, captured: date, dated: bool = False) -> str:
    """One kept sentence, impersonal, with absolute dates, a capital and a full stop."""
    sentence = without_asides(sentence)
    if not dated and _is_told(sentence):
        sentence = without_day(sentence)
    sentence = impersonal(absolute_dates(sentence, captured)).strip()
    return closed(capitalised(sentence)) if sentence else ""


def check(claim: str, note: str) -> None:
    """Refuses a rewrite that is still personal, says too little, or sounds surer than the note."""
    if left := find_deixis(claim) or [told for part in sentences(claim) if (told := recounts(part))]:
        raise CannotRewordError(f"no safe edit removes “{left[0]}”")
    if len(content_stems(claim)) < 2:
        raise CannotRewordError("no claim is left once the story is cut")
    if (doubt := open_doubt(mask_literals(note))) and not open_doubt(claim):
        raise CannotRewordError(f"cutting “{doubt}” would make the claim sound surer than it is")
    if lost := [name for name in identifiers(note) if name not in claim and name.startswith("`")]:
        raise CannotRewordError(f"cutting the story would also lose {lost[0]}")


def pieces_of(text: str) -> list[_Sentence]:
    """The note as sentences and whole code blocks, with lead-ins such as "I found that" already gone."""
    pieces = []
    for index, block in enumerate(_FENCED.split(text)):
        if index % 2:
            pieces.append(_Sentence("\n\n", block, is_code=True))
            continue
        for line in _unwrapped(block).splitlines():
            marker = LIST_MARKER.match(line)
            lead = "\n" + marker[0] if marker else "\n\n"
            for sentence in sentences(line[marker.end() if marker else 0 :]):
                pieces.append(_Sentence(lead, after_discovery(sentence)))
                lead = " "
    return pieces


def _unwrapped(prose: str) -> str:
    """A line break in the middle of a sentence is only wrapping."""
    return re.sub(r"(?<=[^\n]{50}[^\n.:!?])\n[ \t]*(?=[^\W\d]|`)", " ", prose)


def _with_referents(kept: list[str], prose: list[str]) -> list[str]:
    """A claim that opens with "it" or "those" needs what came before it, story or not."""
    first = next((index for index, text in enumerate(kept) if text), None)
    if first is None or not POINTS_BACK.match(kept[first]):
        return kept
    start = prose[first].index(kept[first])
    if start:
        return [*kept[:first], prose[first][:start] + kept[first], *kept[first + 1 :]]
    return [*kept[: first - 1], prose[first - 1], *kept[first:]] if first else kept


def _is_told(sentence: str) -> bool:
    """Whether its "today" says when something was seen or said, and not when a fact changed."""
    if re.search(r"\b(?:changed|moved|switched|expire[sd]|start(?:s|ed)|end(?:s|ed)|released|retired)\b", sentence):
        return False
    return any(verbs.is_past(word) for word in sentence.split())


def open_doubt(prose: str) -> str:
    """The words by which a note doubts itself, unless it goes on to say that the matter was settled."""
    doubts = list(_DOUBT.finditer(prose))
    return doubts[-1][0] if doubts and not _SETTLED.search(prose, doubts[-1].end()) else ""


def _is_bare_remedy(claim: str) -> bool:
    """An instruction with no word about when or why."""
    gives_reason = re.search(
        r"\b(?:because|since|or|otherwise|so|as|when|whenever|if|unless|never|always)\b|[:;]", claim
    )
    return bool(verbs.base_form((claim.split() or [""])[0])) and not gives_reason and len(sentences(claim)) == 1
