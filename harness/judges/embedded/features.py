"""The linear models, run in plain Python from the weights that training writes, and what they see of a text."""

import json
import math
import re
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import pairwise
from operator import mul
from pathlib import Path

from harness.language.deixis import find_deixis
from harness.language.remembering import WORDS_KEPT
from harness.language.sentences import NUMBERED, STOP_WORDS, is_order, is_past, sentences, stem
from harness.search.embedding import DIMENSIONS, Embedder

Features = dict[str, float]
RULE_AND_CAUSE = re.compile(
    r"(?:never|always|avoid|do not|don't) (?!mind|worry)(?:\S+ ){1,14}?\S+[.;,:] (?:it|that|they|otherwise|the \w+) \w"
    r"(?!.*\b(?:this|today|now|yet|I)\b)",
    re.I,
)
_TOKEN = re.compile(r"`[^`\n]+`|[\u3040-\u30ff\u4e00-\u9fff]|\w+(?:['./-]\w+)*|[,;:.?!()#→]")
_MORE_GRAMMAR = "not no never always only unless until before after without now today need needs don't doesn't"
_GRAMMAR = STOP_WORDS | set(_MORE_GRAMMAR.split()) | set(",;:.?!")
_DIMENSIONS = [f"v:{index}" for index in range(DIMENSIONS)]
WEIGHTS = Path(__file__).with_name("weights")
WEIGHT_UNIT = 100  # weights are stored as whole hundredths


# For lists of phrases, the pattern that is several times quicker on a text in lower case.
_LOWER_CASE: dict[re.Pattern[str], re.Pattern[str]] = {}


def _any_of(phrases: str) -> re.Pattern[str]:
    cue = re.compile(rf"\b(?:{' '.join(phrases.split()).replace('| ', '|')})(?!\w)", re.I)
    _LOWER_CASE[cue] = re.compile(cue.pattern)
    return cue


HEDGE = _any_of(
    r"""maybe|perhaps|possibly|probably|might|suspect\w*|suspicion|hunch|guess\w*|i think|i wonder|wondering if|seems?|
    seemed|appears? to be|not sure|unsure|no idea|unconfirmed|unverified|untested|unproven|could be|may be|theory|
    hypothesis|coincidence|feels like|a feeling|my impression|looks like|only (?:saw|seen) (?:it|this) once|(?:not|
    haven't|hasn't|didn't|can't|couldn't|never)(?: yet|been)* (?:confirm|verif|test|reproduc|prove|isolat|check)\w*|
    too (?:few|early|small) to|one data point|no proof|quizás?|tal vez|sospecho|vielleicht|vermutlich|vermute|
    peut-être|talvez|возможно|кажется"""
)
CUES = {
    "hedge": HEDGE,
    "verified": _any_of(
        r"""confirmed|verified|reproduc\w+|tested|proved|every time|consistently|root cause|traced|bisected|measured|
        turns out|turned out|learned|learnt|til|discovered|realised|realized|found that|found out"""
    ),
    "one_task": _any_of(
        r"""(?:for|in|on|just|only) (?:this|today's) (?:\w+ )?(?:task|ticket|pr|run|one|time|session|job|draft|branch|
        change|request|round|pass|batch|review|case)|this time|this once|just this|for now|one-off|for today|only today|
        today only|this one|for the moment|until (?:lunch|tonight|tomorrow)"""
    ),
    "passing": _any_of(
        r"""right now|at the moment|currently|(?:is|are|was|went|still) (?:down|offline|unavailable|unreachable|slow|
        full|busy)|(?:not|isn't|aren't) (?:installed|running|available|responding)|outage|temporar\w+|should be back|
        status page|this (?:machine|sandbox|box|container|shell|environment)|waiting (?:for|on)|blocked on|eta|atm"""
    ),
    "condition": _any_of(
        "unless|otherwise|or else|only (?:if|when|after|works?)|whenever|without|even (?:if|when|though)"
    ),
    "when": _any_of("when|if|after|before|until|once"),
    "cause": _any_of("because|since|so|which means|due to|causes?|as|porque|weil|car"),
    "surprise": _any_of(
        r"""silently|quietly|actually|really|despite|no (?:error|warning)|undocumented|gotcha|beware|by default|though|
        although|misleading|hidden|secretly|still|anyway|regardless"""
    ),
    "contrast": re.compile(r", (?:not|never) |\b(?:instead|rather than|no longer|whereas)\b", re.I),
    "misbehaves": _any_of(
        r"""fails|hangs|breaks|crashes|rejects|ignores|drops|skips|truncates|strips|overwrites|resets|expires?|
        times out|refuses|swallows|deletes|loses|corrupts|locks|caches|lags|treats|counts|rounds|leaks|blocks|omits|
        excludes|wipes|reverts|bounces|freezes|stalls|deadlocks|discards|mangles|caps|throttles"""
    ),
    "needs": _any_of("must|needs?|requires?|ha(?:s|ve) to|cannot|can't|won't|doesn't|does not"),
    "absolute": _any_of("always|never|every|any|all"),
    "limit": re.compile(r"\b(?:over|above|under|below|up to|at most|at least|than|within|limit\w*|max\w*) \W?\d", re.I),
    "standing": _any_of(
        r"""going forward|from now on|from here on|for good|standing|policy|in future|permanently|all (?:new|future)|
        every (?:new|future)|any (?:new|future)|in general|as a rule|across (?:all|the board)|next time|henceforth"""
    ),
    "decided": _any_of("decided|decision|agreed|chose|settled|ruled|resolved|signed off|adopted|standardi[sz]\\w+"),
    "wish": _any_of("prefers?|preference|wants?|likes?|dislikes?|hates?|insists?|expects?|would rather|asked"),
    "person": _any_of("user|client|lead|team|owner|manager|director|partner|editor|customer"),
    "plan": _any_of(
        r"todo|to do|to-do|next up|next:|need to|i'll|will|going to|plan|remaining|left to|let me|tomorrow"
    ),
    "progress": _any_of(
        r"done|finished|so far|completed?|pushed|merged|committed|passing|passed|green|ready for|halfway|wip|started"
    ),
    "small_fix": _any_of(
        "typo|fixed|renamed|forgot|missing (?:comma|import|bracket|semicolon)|off-by-one|oops|line \\d+"
    ),
    "readable": _any_of(
        r"""readme|is written in|built (?:with|on)|lives? in|located|defined in|contains|consists|listed|according to|
        folder|directory|uses|lists|says|declares|defines|is set to|columns|sections|tabs"""
    ),
    "platitude": _any_of(
        r"""important|good|best practices?|essential|key|carefully|properly|clear|remember|matters?|helps?|quality|
        meaningful|crucial|easier|better|trust|thorough\w*|appropriate\w*"""
    ),
    "vague": _any_of("thing|things|stuff|something|somehow|whatever|that one|the other|the usual|weird|some"),
    "chatter": _any_of("lol|ugh|haha|coffee|lunch|honestly|hate|love|wow|sigh|proud|great|nice|thanks"),
    "slow_state": _any_of(
        r"""as of|roadmap|migrat\w+|under ?way|planned|q[1-4]|h[12]|open question|undecided|unresolved|phased?|pilot|
        being (?:moved|replaced|retired|phased)|next (?:year|spring|summer|autumn)|january|february|march|april|june|
        july|august|september|october|november|december|20\d\d"""
    ),
    "sequence": re.compile(r"\b(?:first|then|next|finally|afterwards|after that|lastly)\b|->|→", re.I),
    "routine": _any_of("procedure|routine|steps|recipe|how to|runbook|drill|sequence|checklist|order|the way|process"),
    "log": re.compile(r"\d\d:\d\d:\d\d|\b(?:INFO|WARN|ERROR|DEBUG|Traceback)\b|^\$ |\w=\S+ \w+=", re.M),
    "record_id": re.compile(r"#\d+|\b[A-Z]{2,}-\d{2,}\b|\b(?:order|ticket|invoice|case|run|job|build) \d{2,}", re.I),
    "code": re.compile(r"`[^`]+`|\s--\w|\b\w+_\w+"),
    "number": re.compile(r"\b\d[\d,.]*"),
    "comma": re.compile(r", "),
    "semicolon": re.compile(r"; "),
    "question": re.compile(r"\?(?:\s|$)"),
    "numbered": NUMBERED,
    "heading": re.compile(r"\A#+ [^\n]*\Z"),
    "only_code": re.compile(r"\A`[^\n]*`\Z|\A```[^`]*```\Z"),
    "effort": _any_of(
        r"""spent|wasted|burned|lost|took me|chas(?:ed|ing)|dug|digging|debugging|hunting|tracked down|figured out|
        finally|nearly|hours?|morning|afternoon|ages|again|solved|bit me|got bitten|tried|just|fun one|ticket"""
    ),
    "convention": re.compile(
        r"\A(?:(?:always|never|prefer|do not|don't) |use \S+(?: \S+){0,3} (?:for|instead of|rather than|not|never"
        r"|over) )(?!.*\b(?:this|today|now|yet|your)\b)",
        re.I,
    ),
    "bans": re.compile(r"\A\W*(?:\w+: )?(?:never|no|avoid|do not|don't) (?!mind|need|idea|luck)\S+ \S", re.I),
    "order": re.compile(
        r"\A(?:from (?:now|here) on|going forward|in future|as a rule|next time|(?:whenever|every time) you"
        r"|I (?:\w+ )?(?:told|telling) you (?:not|never|to)|our (?:convention|policy|rule)"
        r"|we (?:use|always|never|don't)|(?:in|for|on) (?:this|our) (?:repo|project|codebase|team))\b",
        re.I,
    ),
    "points": _any_of(
        r"""that (?:one|function|file|line|variable|reply|again)|the (?:first|second|third|last|other|old) \w+|yet|
        for later|option \w"""
    ),
    "this": _any_of("this|these|here"),
}


def text_features(text: str) -> Features:
    """Sparse features by name. Word features share one unit of length, so that long notes do not shout."""
    # Unlike "this ticket", "this repo" is as true for the next run.
    text = re.sub(r"\bin this (?:repo|repository|project|codebase)\b", "project-wide", text[:4000].replace("’", "'"))
    raw = _TOKEN.findall(text.rstrip(". \n"))  # a missing full stop says nothing
    tokens = ["^", *(_token(token) for token in raw), "$"]
    shapes = ["^", *(_shape(token) for token in raw), "$"]
    grams = {f"w:{stem(token)}" for token in tokens} | {f"t:{token}" for token in tokens}
    grams |= {f"b:{a} {b}" for a, b in pairwise(tokens)} | {f"s:{a} {b}" for a, b in pairwise(shapes)}
    grams |= {f"s:{' '.join(shapes[i : i + 3])}" for i in range(len(shapes) - 2)}
    features = dict.fromkeys(grams, 3 / math.sqrt(len(grams)))
    lowered = text.lower()
    for name, cue in CUES.items():
        if count := len(_LOWER_CASE[cue].findall(lowered) if cue in _LOWER_CASE else cue.findall(text)):
            features[f"c:{name}"] = 0.5 * math.log1p(min(count, 5))
    return features | _form_features(text, shapes)


def _form_features(text: str, shapes: list[str]) -> Features:
    parts = sentences(text) or [""]
    timeless = [part for part in parts if _is_timeless(part)]
    return {
        f"f:length{min(int(math.log2(len(shapes))), 6)}": 0.3,
        "f:past": min(1.0, 4 * shapes.count("PAST") / len(shapes)),
        "f:present": min(1.0, 3 * shapes.count("S") / len(shapes)),
        "f:numbers": min(1.0, 4 * shapes.count("0") / len(shapes)),
        "f:deixis": 0.3 * math.log1p(len(find_deixis(text))),
        "f:timeless_share": 0.5 * len(timeless) / len(parts),
        "f:rule_and_cause": float(bool(RULE_AND_CAUSE.match(text))),
        "f:has_timeless": 0.3 * bool(timeless),
        "f:ends_timeless": 0.3 * _is_timeless(parts[-1]),
    }


def _is_timeless(sentence: str) -> bool:
    told = re.search(r"\b(?:was|were|had|did|this|will)\b", sentence, re.I)
    return len(sentence.split()) > 4 and not (told or is_past(sentence.split()[0]) or find_deixis(sentence))


@lru_cache(maxsize=WORDS_KEPT)
def _token(token: str) -> str:
    if token[0] == "`" or re.search(r"\w[_./]\D|^[A-Z]{4,}$", token):
        return "CODE"
    return "0" if token[0].isdigit() else token.lower()


@lru_cache(maxsize=WORDS_KEPT)
def _shape(token: str) -> str:
    """A rough part of speech. Shapes carry over between trades where words do not."""
    word = _token(token)
    if word in _GRAMMAR or word in ("CODE", "0"):
        return word
    if is_order(f"{word} "):
        return "VERB"
    if is_past(word):
        return "PAST"
    if word.endswith(("ing", "ly")):
        return word[-2:].upper()
    return "S" if re.search(r"[^su]s$", word) else "NAME" if token[0].isupper() else "X"


@dataclass(frozen=True)
class Linear:
    classes: list[str]
    bias: list[int]
    weights: dict[str, list[int]]

    def probabilities(self, features: Features) -> dict[str, float]:
        known = list(filter(self.weights.__contains__, features))
        values = [1.0, *map(features.__getitem__, known)]
        by_class = zip(self.bias, *map(self.weights.__getitem__, known), strict=True)
        scores = [sum(map(mul, values, weights)) for weights in by_class]
        top = max(scores)
        odds = [math.exp((score - top) / WEIGHT_UNIT) for score in scores]
        return {name: share / sum(odds) for name, share in zip(self.classes, odds, strict=True)}

    def pull(self, feature: str, towards: str, away_from: str) -> int:
        weights = self.weights.get(feature)
        return weights[self.classes.index(towards)] - weights[self.classes.index(away_from)] if weights else 0


@dataclass(frozen=True)
class Models:
    """What a note is, which clauses are story, how a note bears on a claim, and what its place in a file says."""

    notes: Linear
    story: Linear
    pairs: Linear
    placed: Linear
    embedder: Embedder | None


def load_models(embedder: Embedder | None) -> Models:
    """The shipped weights: those trained with sentence vectors if there is an embedder, else on words alone."""
    variant = "vectors" if embedder else "words"
    notes, story, pairs = (_load(f"{name}-{variant}") for name in ("notes", "story", "pairs"))
    return Models(notes, story, pairs, _load("placed"), embedder)


def vector_features(text: str, embedder: Embedder | None) -> Features:
    if embedder is None:
        return {}
    return dict(zip(_DIMENSIONS, embedder.embed([text])[0].tolist(), strict=True))


@cache
def _load(name: str) -> Linear:
    return Linear(**json.loads((WEIGHTS / f"{name}.json").read_text(encoding="utf-8")))
