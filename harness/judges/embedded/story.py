"""Tells the story in a note from its claim, clause by clause, and cuts the story."""

import math
import re
from dataclasses import dataclass
from itertools import combinations

from harness.judges.embedded.features import Features, Models, text_features, vector_features
from harness.language.deixis import deixis_spans, find_deixis, relative_time_spans
from harness.language.sentences import is_past, masked
from harness.search.embedding import Embedder

SURELY_STORY = 0.6
MOST_CLAUSES = 40
_PRESENT = re.compile(
    r"\b(?:is|are|has|does|doesn't|don't|must|can't|cannot|only|never|always|silently|needs|that|because|bc)\b"
    r"|\b(?!was|this|its|his|as|us)\w+[^s\W]s (?:the|an?|every|all|any|\w+s)\b"
)
_JOINT = re.compile(
    r"(?P<strong>[:;] |： ?| [—–-]{1,2} |—|, (?:but|so(?! that))(?: that)? )"
    r"|(?P<weak>,? (?:and|but|so|because|since|which|after|when|while|before) (?=(?:I|i|we)\b)"
    r"|, (?:and |then )?| and (?=it\b|the\b|this\b|that\b|they\b|here\b)|、|，)"
)
_FOUND_OUT = re.compile(
    r"(?:^|\b(?:I|we|and|but|then|so|it|just|finally|today)(?:'ve| have)? )(?:just |finally |also "
    r"|eventually )?(?:(?:turn(?:s|ed) out|learn(?:ed|t)|twigged|reali[sz]ed|found out|(?:figured"
    r"|worked) out(?= that)|(?:found|noticed|discovered|saw|confirmed|verified|heard|established)(?=(?: today"
    r"| at \w+)? that|(?: \S+){1,6} (?:is|are|has|have|does|do|doesn't|don't|only|never|needs?|must|can't|cannot"
    r"|will|won't|silently)\b))(?: the hard way| today| yesterday| this \w+| just now| (?:on|in|at|during|from"
    r"|while) [^,:;]{1,40}?(?= that))*(?: that|[,:])? (?!why|how|what|about|to |it on|this |the hard|on |in |at "
    r"|from |during |while |by |with |and ))|\b(?:descubrí|aprendí|resulta|descobri|percebi|appris"
    r"|découvert)(?: \w+){0,4}? que |(?:выяснил\w*|оказалось), что |今天[^，。]{0,12}发现，?",
    re.I,
)
_CANNOT_OPEN = re.compile(
    r"(?:which|because|since|or|nor|as|not|não|nicht|where|then|but|so|though|including|like|with no"
    r"|the \w+ of which)\b",
    re.I,
)
_QUALIFIES = re.compile(r"\b(?:unless|except|only (?:if|when|on|in|for|with))\b|^(?:if|not|never|but only)\b", re.I)
_STATES_A_FACT = re.compile(r"as of \w+,? \w|the (?:[\w-]+ ){1,3}(?:is|are|needs?|must) (?!clear|this|simple)\w", re.I)
_SUBJECTLESS = re.compile(
    r"(?:(?:just|nearly|finally|almost) )?(?!decided|agreed|settled|chose|picked|confirmed|verified|tested|reproduced)"
    r"(\w+) (?:the|an?|into|down|out|it|this|\w+ing)\b",
    re.I,
)
_SOME_DAYS = re.compile(
    r"\b(?:(?:this|last) (?:morning|afternoon|night|week|month|quarter|year)|today|yesterday)'s", re.I
)
_REPORTS = re.compile(r"\b(?:(?:asked|said|showed) that|told (?:me|us)|I saw|(?:recipe|way|trick) is)(?: \S+){6}", re.I)
_IDENTIFIER = re.compile(r"`[^`]+`|(?<!\w)--\w[\w-]+|\b[A-Z]+_[A-Z_]+\b")


@dataclass(frozen=True)
class Clause:
    """A stretch of a sentence. `firm` says that the joint before it is a colon, semicolon or the like."""

    start: int
    end: int
    text: str
    firm: bool


def clauses(sentence: str) -> list[Clause]:
    found, start, firm = [], 0, True
    for joint in _JOINT.finditer(masked(sentence)):
        if joint.start() > start:
            found.append(Clause(start, joint.start(), sentence[start : joint.start()], firm))
        start, firm = joint.end(), bool(joint["strong"])
    if sentence[start:].strip():
        found.append(Clause(start, len(sentence), sentence[start:], firm))
    return found


def after_discovery(sentence: str) -> str:
    """What was found, without the finding of it: "... until I realised that X" gives "X"."""
    for match in _FOUND_OUT.finditer(masked(sentence)):
        before, rest = sentence[: match.start()], sentence[match.end() :]
        if len(rest.split()) >= 4 and not any(name not in rest for name in identifiers(before)):
            opens_as_story = find_deixis(before) or any(map(is_past, before.split())) or len(before.split()) < 9
            if opens_as_story or before.lower().startswith(("while", "spent", "lost")):
                return rest
    return sentence


def identifiers(text: str) -> list[str]:
    """Commands, flags and variables: a cut should not lose them."""
    return [name for name in _IDENTIFIER.findall(text) if not find_deixis(f"on {name}")]


def impersonal(text: str) -> str:
    """A claim says "our resolver" as often as "the resolver"."""
    return re.sub(r"\b[Oo]ur\b", "the", text)


def clause_features(parts: list[str], which: int, clause: Clause, embedder: Embedder | None) -> Features:
    """The clause's own features, and its place among the note's sentences `parts`."""
    sentence = parts[which]
    before, text, after = map(impersonal, (sentence[: clause.start], clause.text, sentence[clause.end :]))
    place = {
        "opens_note": which == 0 and not before,
        "first_of_several": which == 0 and len(parts) > 1,
        "last_of_several": 0 < which == len(parts) - 1,
        "only_sentence": len(parts) == 1,
        "whole_note": len(parts) == 1 and not before and not after,
        "before_colon": after.startswith(":"),
        "after_firm_joint": clause.firm and bool(before),
        "after_weak_joint": not clause.firm,
        "personal": bool(find_deixis(text)),
        "personal_before": bool(find_deixis(before)) and not clause.firm,
        "personal_after": bool(find_deixis(after)),
        "personal_note": bool(find_deixis(" ".join(parts))),
        "opens_in_past": is_past(clause.text.split()[0]),
        "sentence_opens_in_past": is_past(sentence.split()[0]),
    }
    features = {f"p:{name}": 0.6 for name, holds in place.items() if holds}
    return features | text_features(text) | vector_features(text, embedder)


@dataclass(frozen=True)
class Cut:
    """What is left of a sentence, the chance that some of it is still story, and whether more than story went."""

    text: str
    doubt: float
    loses_claim: bool = False


def cut_story(parts: list[str], which: int, models: Models) -> Cut:
    """Keeps the run of clauses most like a claim. Only a sentence's ends are cut, so no two facts are joined."""
    sentence = parts[which]
    found = clauses(sentence)
    if len(found) > MOST_CLAUSES:
        return Cut(sentence, 0.0)
    chances = [
        models.story.probabilities(clause_features(parts, which, clause, models.embedder))["story"] for clause in found
    ]
    chances = [
        min(chance, 0.3) if _states_a_fact(clause.text) else chance
        for clause, chance in zip(found, chances, strict=True)
    ]
    elsewhere = " ".join(parts[:which] + parts[which + 1 :])
    worth = [_worth(clause, chance, elsewhere) for clause, chance in zip(found, chances, strict=True)]
    best, best_worth = (0, 0), 0.0
    for first, stop in combinations(range(len(found) + 1), 2):
        total = sum(worth[first:stop]) - _cost_of_cutting(found, first) - _cost_of_cutting(found, stop)
        if total <= best_worth or (first and _CANNOT_OPEN.match(found[first].text)):
            continue
        if not stays_personal(sentence[found[first].start : found[stop - 1].end]):
            best, best_worth = (first, stop), total
    first, stop = best
    lost = [index for index in range(len(found)) if not first <= index < stop and len(found[index].text.split()) > 3]
    return Cut(
        sentence[found[first].start : found[stop - 1].end] if stop else "",
        max(chances[first:stop], default=0.0),
        any(_holds_a_claim(found[index].text, chances[index]) for index in lost),
    )


def only_recounts(text: str) -> bool:
    return any(map(is_past, text.split())) and not _PRESENT.search(masked(text))


def _holds_a_claim(text: str, story_chance: float) -> bool:
    return bool(_REPORTS.search(text)) or (story_chance < SURELY_STORY and not only_recounts(text))


def _states_a_fact(text: str) -> bool:
    if re.match(r"we (?:decided|agreed|chose) (?:not )?to(?: \S+){3}", text, re.I):
        return True
    return bool(_STATES_A_FACT.match(text)) and not find_deixis(re.sub(r"(?i)as of \w+", "", text))


def _worth(clause: Clause, story_chance: float, elsewhere: str) -> float:
    """Log odds that the clause belongs in the claim."""
    odds = math.log((1.001 - story_chance) / (story_chance + 0.001))
    if any(name not in elsewhere for name in identifiers(clause.text)):
        return max(odds, 0.0) + 3
    return max(odds, 3.0) if _QUALIFIES.search(clause.text) and not find_deixis(clause.text) else odds


def _cost_of_cutting(found: list[Clause], at: int) -> float:
    return 0.7 if 0 < at < len(found) and not found[at].firm else 0.0


def recounts(text: str) -> str:
    """Words that tell of the author's day without naming the author: "Dug into the logs", "last week's outage"."""
    prose = masked(text)
    if (opening := _SUBJECTLESS.match(prose)) and is_past(opening[1]) and not identifiers(text):
        return opening[0]
    dated = _SOME_DAYS.search(prose)
    return dated[0] if dated and any(map(is_past, prose.split())) else ""


def stays_personal(text: str) -> bool:
    return bool(recounts(text)) or is_tied(text)


def is_tied(text: str) -> bool:
    """A relative date does not count, since a date can be put for it."""
    return len(deixis_spans(text)) > len(relative_time_spans(text))
