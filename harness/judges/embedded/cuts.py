"""Frees a note from its author by cuts alone, or says why it cannot. No word is added, save a date for "yesterday"."""

import re
from dataclasses import dataclass
from datetime import date, timedelta

from harness.formats import note_cues as cues
from harness.formats.note_lines import unbolded
from harness.formats.places import topic_of
from harness.judges.embedded.features import Models
from harness.judges.embedded.hunches import open_doubt
from harness.judges.embedded.story import (
    after_discovery,
    clauses,
    cut_story,
    identifiers,
    impersonal,
    only_recounts,
    recounts,
)
from harness.language.deixis import WEEKDAYS, deixis_spans, find_deixis, mask_literals, relative_time_spans
from harness.language.remembering import remembered
from harness.language.sentences import (
    FENCED,
    LIST_MARKER,
    POINTS_BACK,
    capitalised,
    closed,
    content_stems,
    is_order,
    is_past,
    sentences,
)

MAX_STORY_DOUBT = 0.6
_WHEN = r"(?:(?:earlier |again )?(?:today|yesterday|tonight|this (?:morning|afternoon|evening)|last night)|just now)"
_TOLD_WHEN = re.compile(
    rf"(?i)^{_WHEN},? (?!is\b)|(?<!\bof)(?<!since)(?<!until)(?<!from)(?<!\bto)(?<!\bby) {_WHEN}\b(?!')"
)
_ASIDE = re.compile(
    r"(?i)^(?:(?:ok(?:ay)?|so|well|oh|ugh|oops|huh|wow|fyi|btw|psa|til|heads[- ]up|note to self)(?:[,:!]? |[.!]+$))+"
    r"(?!that|far)|,? \b(?:lol|ugh|haha|btw|fyi)\b(?=[.!,;]|$)|,? (?:as )?(?:it )?turns out,(?= )"
    r"|^(?:from (?:now|here) on|going forward|in (?:the )?future|for future reference|please|remember(?: that|:)),? "
    r"|^(?:\w+ ){0,3}again: "
)
_STAMP = re.compile(r"(?<=^)(\*\*)?[\[(]?\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d\S*?)?[\])]?(?::| -| —)? (?!is\b|was\b|→|to\b)")
_BRACKETS = re.compile(r" ?\([^()\n]*\)")
# "on my branch", "in PR #482", "In this session,": where or when something was seen, and no part of what.
_OCCASION = re.compile(r"(?i)(?:^|,? )(?:on|in|during|see|while on) (?:(?:the )?(?:branch|commit) )?`?$")
_OCCASION_END = re.compile(r"`?(?:(?<=my) (?:[\w-]+ )?(?:branch|PR|worktree|machine|laptop)\b|(?<!my)(?: branch)?),?")
_SAYS_WHY = re.compile(r"(?i)\b(?:because|since|or|otherwise|so|as|when|whenever|if|unless|never|always)\b|[:;]")
_LINK = re.compile(r"!?\[([^\[\]\n]*)\]\((?![a-z]+:)[^()\s]*\)(?P<dash> [—–-] |: )?")
_DAY_OFFSETS = {"today": 0, "tonight": 0, "yesterday": -1, "last night": -1, "tomorrow": 1, "just now": 0}
_DAY_OFFSETS |= {f"this {part}": 0 for part in ("morning", "afternoon", "evening")}
_DIRECTIONS = {"last": -1, "this": 0, "next": 1}
_COUNTS = {"a": 1, "an": 1, "one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6, "ten": 10}
_PREPOSITION_BEFORE = re.compile(r"\b(?:of|since|until|till|by|from|before|after|for|through|to|starting|in) $", re.I)


class CannotCutError(Exception):
    """No safe cut frees the note from its author. The message is the reason to hold it."""


@dataclass(frozen=True)
class _Sentence:
    marker: str  # the line break and list marker before it
    text: str
    is_code: bool = False


def claim_in(text: str, day: date | None, models: Models, *, is_worded: bool, dated: bool = False) -> str:
    """The claim alone. `day` is when it was written, if that is known.

    Where its author has worded it to last, only what ties it to one run goes. Otherwise its story goes too. With
    `dated`, "today" is part of the claim and becomes a date.
    """
    text = _without_label(_without_links(text))
    if is_worded and (rest := _cut(_ASIDE, text)) != text:
        text = capitalised(rest)
    claim = _without_ties(text, day) if is_worded else _without_story(text, day, models, dated)
    claim = claim if "\n" in claim else LIST_MARKER.sub("", claim)
    if left := find_deixis(claim):
        raise CannotCutError(f"no safe cut removes “{left[0]}”")
    if len(content_stems(claim)) < 2:
        raise CannotCutError("no claim is left once the story is cut")
    if (doubt := open_doubt(mask_literals(text))) and not open_doubt(claim) and not is_worded:
        raise CannotCutError(f"cutting “{doubt}” would make the claim sound surer than it is")
    return claim


def pieces_of(text: str) -> list[_Sentence]:
    """The note as sentences and whole code blocks, with asides and lead-ins such as "I found that" already gone."""
    pieces = []
    for index, block in enumerate(FENCED.split(text)):
        if index % 2:
            pieces.append(_Sentence("\n\n", block, is_code=True))
            continue
        # A line break in the middle of a sentence is only wrapping.
        for line in re.sub(r"(?<=[^\n]{50}[^\n.:!?])\n[ \t]*(?=[^\W\d]|`)", " ", block).splitlines():
            marker = LIST_MARKER.match(line)
            lead = "\n" + marker[0] if marker else "\n\n"
            for sentence in sentences(line[marker.end() if marker else 0 :]):
                if sentence := _without_occasion(_cut(_ASIDE, after_discovery(_STAMP.sub("", sentence)))):
                    pieces.append(_Sentence(lead, sentence))
                    lead = " "
    return pieces


def clauses_weighed(text: str) -> list[str]:
    """What the model of story will read, if the text has its story cut."""
    prose = (piece.text for piece in _pieces(_without_label(_without_links(text))) if not piece.is_code)
    return [impersonal(clause.text) for sentence in prose for clause in clauses(sentence)]


@remembered
def _pieces(text: str) -> tuple[_Sentence, ...]:
    return tuple(pieces_of(text))


def _without_story(text: str, day: date | None, models: Models, dated: bool) -> str:
    pieces = _pieces(text)
    prose = [piece.text for piece in pieces if not piece.is_code]
    cuts = [cut_story(prose, which, models) for which in range(len(prose))]
    if any(cut.doubt > MAX_STORY_DOUBT and not identifiers(cut.text) for cut in cuts):
        raise CannotCutError("its story and its claim are too entwined to part safely")
    if any(cut.text for cut in cuts) and any(cut.loses_claim for cut in cuts):
        raise CannotCutError("cutting its story would also cut part of its claim")
    if len(cuts) == 2 and not cuts[0].text and is_order(cuts[1].text) and not _SAYS_WHY.search(cuts[1].text):
        raise CannotCutError("without its story, it would not say what problem it solves")
    kept = iter(prose if len(prose) == 1 and not cuts[0].text else _with_referents([cut.text for cut in cuts], prose))
    claim = ""
    for piece in pieces:
        if sentence := piece.text if piece.is_code else _polished(next(kept), day, dated):
            claim += ("\n" if claim.endswith("```") and piece.marker == " " else piece.marker) + sentence
    if left := next(filter(None, map(recounts, sentences(claim))), ""):
        raise CannotCutError(f"no safe cut removes “{left}”")
    # A command that its author merely ran may go, if the claim has one of its own.
    told = prose[0] if len(prose) > 1 and only_recounts(prose[0]) and "`" in claim else ""
    if lost := [name for name in identifiers(text) if name not in claim + told and name.startswith("`")]:
        raise CannotCutError(f"cutting the story would also lose {lost[0]}")
    return claim.strip()


def _polished(sentence: str, day: date | None, dated: bool) -> str:
    changed = re.search(
        r"\b(?:changed|moved|switched|expire[sd]|start(?:s|ed)|end(?:s|ed)|released|retired)\b", sentence
    )
    if not (dated or changed) and any(map(is_past, sentence.split())):
        sentence = _cut(_TOLD_WHEN, sentence)  # Its "today" only says when something was noticed.
    return closed(capitalised(absolute_dates(sentence, day) if day else sentence)) if sentence else ""


def _with_referents(kept: list[str], prose: list[str]) -> list[str]:
    """A claim that opens with "it" or "those" needs what came before it, story or not."""
    first = next((index for index, text in enumerate(kept) if text), None)
    if first is None or not POINTS_BACK.match(kept[first]):
        return kept
    if start := prose[first].index(kept[first]):
        return [*kept[:first], prose[first][:start] + kept[first], *kept[first + 1 :]]
    return [*kept[: first - 1], prose[first - 1], *kept[first:]] if first else kept


def _without_ties(text: str, day: date | None) -> str:
    """Keeps the layout. A sentence that is tied to one run goes whole, unless it is the one that concludes."""
    paragraphs: list[str] = []
    for index, block in enumerate(FENCED.split(text)):
        for line in [block] if index % 2 else filter(str.strip, block.split("\n")):
            if line := line if index % 2 else _line_without_ties(line, day):
                is_item = line[0].isspace() or (LIST_MARKER.match(line) and not index % 2)
                follows_label = paragraphs and re.fullmatch(r"\n*\*\*[^*]+\*\*", paragraphs[-1]) and not index % 2
                paragraphs.append(("\n" if is_item else " " if follows_label else "\n\n") + line)
    claim = "".join(paragraphs).strip("\n")
    if 2 * len(claim) < len(text) and not cues.CONCLUDES.search(
        " ".join(f["name"] for f in cues.FIELD.finditer(claim))
    ):
        raise CannotCutError("too little of a claim is left once its story is cut")
    return claim


def _line_without_ties(line: str, day: date | None) -> str:
    marker = found[0] if (found := LIST_MARKER.match(line)) else ""
    field = cues.FIELD.match(line := _STAMP.sub(r"\1", line[len(marker) :]))
    if not find_deixis(line):
        return marker + line
    label, kept, has_cut = field[0] + " " if field else "", [], False
    for number, sentence in enumerate(sentences(line[len(label) - 1 :] if field else line)):
        freed = _without_occasion(absolute_dates(sentence, day) if day else sentence)
        concludes = field and not number and cues.CONCLUDES.search(field["name"])
        is_story = find_deixis(freed) or (freed != sentence and recounts(freed))
        has_cut = not concludes and bool(is_story or (has_cut and POINTS_BACK.match(freed)))
        kept += [] if has_cut else [freed if freed == sentence else capitalised(freed)]
    text = " ".join(kept)
    return marker + label + (unbolded(text) if text.count("**") % 2 else text) if kept else ""


def _without_occasion(sentence: str) -> str:
    sentence = _cut(_BRACKETS, sentence, only_if_tied=True)
    for start, end in reversed(deixis_spans(sentence)):
        before, after = _OCCASION.search(sentence[:start]), _OCCASION_END.match(sentence, end)
        if (
            before
            and after
            and not re.match(r"(?i)me\b|myself|.*(?:day|week|month|year|now|task)$|/", sentence[start:end])
        ):
            sentence = (sentence[: before.start()] + sentence[after.end() :]).lstrip(", ")
    return sentence


def _without_label(text: str) -> str:
    """ "Notes:" and "Learnings for next time:" say where a claim was filed."""
    label = cues.LABEL.match(text)
    name = label["name"] if label else ""
    is_filing = re.fullmatch(r"(?i)notes?|update|finding|observation|critical|important|source", name)
    if label and name.lower() == "source":
        return text.partition("\n")[2] or text
    is_alone = len(cues.FIELD.findall(text)) < 2 and (is_filing or topic_of(name) == "lessons")
    return capitalised(text[label.end() :]) if label and is_alone and not cues.GOVERNS.fullmatch(name) else text


def _without_links(text: str) -> str:
    """A link to a file beside the notes would be a broken one in the soul. Its words stay, unless they are its name."""

    def words(link: re.Match[str]) -> str:
        if mask_literals(text)[link.start()] not in "[!":
            return link[0]
        return "" if link["dash"] and re.fullmatch(r"\S+\.md", link[1]) else link[1] + (": " if link["dash"] else "")

    return _LINK.sub(words, text)


def _cut(pattern: re.Pattern[str], text: str, only_if_tied: bool = False) -> str:
    """Never inside code or a quotation."""
    for found in reversed(list(pattern.finditer(mask_literals(text)))):
        if not only_if_tied or find_deixis(text[found.start() : found.end()]):
            text = text[: found.start()] + text[found.end() :]
    return text


def absolute_dates(text: str, captured: date) -> str:
    """Phrases with no exact meaning, such as "next sprint", are left for the caller to notice."""
    for start, end in reversed(relative_time_spans(text)):
        if resolved := _resolve(text[start:end].lower(), captured):
            preposition, when = resolved
            before = re.sub(r"\b(?:earlier|later) $", "", text[:start], flags=re.I)
            phrase = when if _PREPOSITION_BEFORE.search(before) else f"{preposition} {when}"
            text = before + (phrase[0].upper() + phrase[1:] if text[start].isupper() else phrase) + text[end:]
    return text


def _resolve(phrase: str, day: date) -> tuple[str, str] | None:
    if phrase in _DAY_OFFSETS:
        return "on", str(day + timedelta(_DAY_OFFSETS[phrase]))
    if phrase in ("right now", "at the moment", "for now"):
        return "as of", str(day)
    if match := re.fullmatch(rf"(last|next) ({WEEKDAYS})", phrase):
        step = _DIRECTIONS[match[1]]
        distance = (step * (WEEKDAYS.split("|").index(match[2]) - day.weekday())) % 7 or 7
        return "on", str(day + timedelta(step * distance))
    if match := re.fullmatch(r"(last|this|next) (week|month|quarter|year)", phrase):
        return _period(match[2], _DIRECTIONS[match[1]], day)
    if match := re.fullmatch(rf"(\d{{1,3}}|{'|'.join(_COUNTS)}) (day|week|month)s? ago", phrase):
        return _period(match[2], -(_COUNTS.get(match[1]) or int(match[1])), day)
    return None


def _period(unit: str, offset: int, day: date) -> tuple[str, str]:
    if unit == "day":
        return "on", str(day + timedelta(offset))
    if unit == "week":
        return "in", f"the week of {day + timedelta(7 * offset - day.weekday())}"
    if unit == "year":
        return "in", str(day.year + offset)
    year, month = divmod(day.year * 12 + day.month - 1 + offset * (3 if unit == "quarter" else 1), 12)
    if unit == "month":
        return "in", f"{year}-{month + 1:02}"
    return "in", f"the quarter from {year}-{month // 3 * 3 + 1:02}"
