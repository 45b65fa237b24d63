"""Reduces a claim to terms, so that two wordings of it can be laid side by side.

The lists hold the words and phrases that two wordings may trade. Any other change of word may change the claim.
"""

import re
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache

from harness.language.remembering import WORDS_KEPT
from harness.language.sentences import NUMBERED, stem, words

_SYNONYMS = """
drop discard skip omit, hang hung stall freeze froze stuck, delete remove erase wipe strip, unset clear, fail failure,
reject refuse, change edit modify, generate regenerate, check inspect verify examine, send deliver,
return answer reply respond response, request call, large big huge, small tiny, short brief concise terse,
long lengthy, fast quick, start startup begin launch, end closing, finish complete, break broke broken,
config configuration, environment env, variable var, directory folder dir, database db, production prod,
dev development, doc document documentation, dependency dep, app application, spec specification, repo repository,
minute min, second sec, hour hr, deduplicate dedupe, indent indentation, inactive inactivity idle,
overwrite overwritten clobber, override overridden, ignore disregard, store save, show shown display, pick choose,
truncate cut, wrong incorrect, correct proper, each every per, deploy deployment, write written, give given,
limit cap, expire expiry expiration, duplicate dupe, parameter param, argument arg, message msg,
authentication auth, buy purchase, approve approval, fetch retrieve, maximum max, index indices, real physical,
usual normal typical, colour color, behaviour behavior, cancel cancellation, reboot restart, pass supply, crash die,
flaky intermittent, stale outdated, empty blank, throttle ratelimit, raise throw thrown, hide hidden,
add put insert, contain hold, separate apart, mention cite, old older, new newer, whole entire
"""
SYNONYMS = [group.split() for group in _SYNONYMS.split(",")]

_OPPOSITES = """
before:after first:last set:unset enable:disable on:off always:never accept:reject allow:forbid allow:block
include:exclude above:below over:under more:less minimum:maximum least:most required:optional pass:fail safe:unsafe
add:remove keep:delete keep:drop manual:automatic manually:automatically sync:async public:private upper:lower
short:long small:large start:end open:closed true:false fast:slow high:low increase:decrease local:utc left:right
early:late tabs:spaces prefers:dislikes use:avoid likes:dislikes works:fails works:breaks ascending:descending
same:different with:without oldest:newest
"""
OPPOSITES = [pair.split(":") for pair in _OPPOSITES.split()]

# Words that add nothing to a claim. The strength of a rule and its quantifiers are compared separately.
_GRAMMAR = """
a an the is are be been being was were it its this that these those there their they them which who what will would
can could may might should must do does did i we my our me us you your itself here one ones of also just still any
all some both always ever even again simply actually really quite very please remember beware careful sure therefore
thus hence already entirely completely indefinitely forever else able anything something
"""
GRAMMAR = frozenset(_GRAMMAR.split())
# Words that add nothing either, unless they stand in the place of another word.
_VAGUE_WORDS = """
have has use run make get go keep kept cause happen ensure need require necessary prefer like want wish expect say said
tell told allow work exist find value variable file code command option flag field data thing way
user team project tool step case body decision rule lesson gotcha important plain
"""

NEGATIONS = frozenset(("not", "no", "never", "none", "nothing", "without", "neither", "avoid"))
MARKERS = {word: word for word in ("to", "from", "for", "with", "by", "before", "after", "until", "unless", "than")}
MARKERS |= {"in": "at", "on": "at", "at": "at", "inside": "at", "during": "at", "upon": "at", "into": "to"}
MARKERS |= {"onto": "to", "via": "with", "through": "with", "as": "as"}
MARKERS |= {"when": "when", "if": "when", "whenever": "when"}

_NUMBERS = "zero _ two three four five six seven eight nine ten eleven twelve"
NUMBER_WORDS = {word: str(value) for value, word in enumerate(_NUMBERS.split()) if word != "_"}
NUMBER_WORDS |= {"fifteen": "15", "twenty": "20", "thirty": "30", "forty": "40", "fifty": "50", "sixty": "60"}
NUMBER_WORDS |= {"ninety": "90", "percent": "%"}

_PHRASES = (
    (r"\b(?:can't|cannot)\b", "can not"),
    (r"\bwon't\b", "will not"),
    (r"n't\b", " not"),
    (r"'(?:s|re|ve|ll)\b", ""),
    (r"\b(?:watch out|heads[- ]up|keep in mind|be aware|it turns out|turns out|ends? up)\b", ""),
    (
        r"\b(?:with no|without(?: an?| any)?|(?:gives?|prints?|shows?) no) (?:warning|notice|error)s?\b|\bquietly\b",
        "silently",
    ),
    (r"\b(?:(?:larger|bigger|greater|more|longer|higher) than|above|exceed(?:s|ing)?|in excess of|beyond)\b", "over"),
    (r"\b(?:(?:smaller|less|fewer|shorter|lower) than|below)\b", "under"),
    (r"\b(?:instead of|rather than|in place of|as opposed to)\b", ", not"),
    (r"\b(prefers? [^,;.]+?) (?:to|over) (?!be\b|\d)", r"\1, not "),
    (r"\b(?:prior to|ahead of)\b", "before"),
    (r"\b(?:in order to)\b", "to"),
    (r"\b(?:due to|owing to)\b", "because"),
    (r"\b(?:every|each|any) time\b", "when"),
    (r"\b(before|after|on|for) (?:every|each)\b(?! (?:\d|other))", r"\1"),
    (r"\b(?:an?|each) (?=(?:second|minute|hour|day|week|month|year)\b)", "per "),
    (r"\b(?:ha(?:s|ve)|needs?) to\b", "must"),
    (r"\bto be\b", "be"),
    (r"\b(?:takes? (?:precedence|priority)|wins?) over\b", "overrides"),
    (r"\b(?:in|for|on) (?:this|our) (?:repo|repository|project|codebase)\b|^note that\b", ""),
    (r"\b(?:test )?suites?\b", "tests"),
    (r"\b(?:environment|env) var(?:iable)? (?=[A-Z_]{3})|(?<=[A-Z_]{3}) (?:environment|env) var(?:iable)?\b", " "),
    (r"(?<=; )(\w+ing [^;]+) fixed it\b", r"\1"),
    (r"\b(?:results? in|leads? to)\b", "causes"),
    (r"\b(?:having|as long as)\b", "when"),
    (r"\bup to\b|\bat most\b|\bno over\b", "maximum"),
    (r"\bas (?:much|many) as\b", "maximum"),
    (r"\bHTTP (?:status )?(?=\d)", ""),
    (r"\bonce (?=(?:the|it|they|you|an?|\S+ is)\b)", "when "),
    (r"\btim(?:es?|ed|ing) out\b", "timeout"),
    (r"^write (?!to\b)", "use "),
    (r"^([^,;.]+) (?:is|are) (?:not allowed|not permitted|forbidden|banned|prohibited)\b", r"not \1"),
    (r"^(?:do not|never) ([^,;.]+) without (\w+ing\b[^,;.]*)", r"\2 before \1"),
    (r"\blook at\b", "check"),
    (r"\bby hand\b", "manually"),
    (r"\b(?:PRs?|pull requests?|merge requests?)\b", "pullrequest"),
    (r"\b(?:turn|switch)(?:s|ed)? ((?:\w+ ){0,3}?)off\b", r"disable \1"),
    (r"\b(?:turn|switch)(?:s|ed)? ((?:\w+ ){0,3}?)on\b", r"enable \1"),
    (r"\bnever (?:finish|complete)e?s?\b", "hang"),
    (
        r"\bthe user (?:\w+ )??(?:prefers|likes|wants|asked|asks|expects|said)\b(?: me)?(?: again)?(?: to)?"
        r"|^user (?:prefers|wants|asked)\b",
        "",
    ),
    (r"\bthe user (?:dislikes|hates)\b", "not"),
    (r"\bone (?=(?:second|minute|hour|day|week|month|year)\b)", "1 "),
    (r"\b(first|instead)(?=[.;]|$)", ""),
)
PHRASES = [(re.compile(pattern, re.I), wording) for pattern, wording in _PHRASES]


_TOKEN = re.compile(
    r"(?<![\w-])--?[A-Za-z][\w-]*|(?:(?<![\w-])[-+]|[<>≤≥]=? ?)?\d+(?:[.,:]\d+)*|[.~/$]*\w+(?:[_./]\w+)+/?"
    r"|(?<!\w)[.~/$]+\w+|[\u3040-\u30ff\u4e00-\u9fff]|[^\W\d]\w*[+#]*|[,;:.!?()—%$€£*]|[=!]=+|[<>|&]+"
)
_CLAUSE_ENDS = {",", "(", ")", "and", "or", "but", "while", "whereas", ":", "otherwise"}
_STATEMENT_ENDS = {";", ".", "!", "?", "—", "so", "because", "since"}
_PHRASE = r"(?:(?!\b(?:and|but|so|because|since|when|if|that|which)\b)(?:[^,;:.]|\.(?=\w)))+?"
_PASSIVE = re.compile(
    rf"(?<!\S)(?!(?:and|but|so|because|since|when|if)\b)(?P<object>{_PHRASE}) "
    r"(?P<mood>(?:can|may|must|should|will) (?:\w+ )?be|is|are|gets?) "
    rf"(?P<verb>(?:\w+ )??(?:\w+ed|\w+[dkt]en|built|sent|read|run|set|kept|made|held))\b(?P<rest>(?: {_PHRASE})?) "
    rf"by (?!default|hand|\d)(?P<subject>{_PHRASE})"
    r"(?=[,;:]|\.?$|\. | (?:and|but|so|because|when|if|unless|with|without|on|in|at|after|before|for)\b)"
)


@dataclass(frozen=True)
class Term:
    """`marker` is the preposition or conjunction that governs it."""

    name: str
    marker: str
    denied: bool
    vague: bool
    clause: int
    statement: int


@lru_cache(maxsize=WORDS_KEPT)
def root(word: str) -> str:
    """One form for a word's inflections. Unlike `stem`, it never takes two long words for one."""
    return stem(re.sub(r"(?<=\w{5})(?:ly|(?<=t)ions?)$", "", word), longest=40)


_SYNONYM_OF = {root(word): root(group[0]) for group in SYNONYMS for word in group}
_VAGUE = {root(word) for word in _VAGUE_WORDS.split()}


@lru_cache(maxsize=WORDS_KEPT)
def name_of(word: str) -> str:
    return _SYNONYM_OF.get(root(word), root(word))


def told_apart(text: str) -> set[str]:
    """The synonyms that `text` may be contrasting, as in "restart it, do not reboot it"."""
    names = Counter(_SYNONYM_OF.get(form) for form in {root(word) for word in words(text)})
    return {name for name, count in names.items() if name and count > 1}


def plainly(text: str) -> str:
    """In the active voice, and with one wording for each common phrase."""
    text = NUMBERED.sub("; then ", text.replace("’", "'").replace("`", "").replace("**", "")).removeprefix("; then ")
    text = _PASSIVE.sub(r" \g<subject> \g<mood> \g<verb> \g<object> \g<rest>", text)
    text = " ".join(text.split())
    for pattern, wording in PHRASES:
        text = pattern.sub(wording, text)
    return text


def terms_of(text: str, apart: set[str]) -> list[Term]:
    """The words that carry the claim in `text`, which is worded `plainly`. Synonyms in `apart` stay distinct."""
    found: list[Term] = []
    marker, denied, clause, statement, step = "", False, 0, 0, 0
    for token in _TOKEN.findall(text):
        word = token if token.startswith("-") else NUMBER_WORDS.get(token.lower(), token.lower())
        if word in _STATEMENT_ENDS or word in _CLAUSE_ENDS:
            clause, statement = clause + 1, statement + (word in _STATEMENT_ENDS)
            if word not in ("and", "or"):
                marker, denied = "because" if word in ("because", "since") else "", False
        elif word in NEGATIONS:
            denied = not denied
        elif word == "then":
            step += 1
            marker, denied = f"then {step}", False
        elif word in MARKERS:
            marker = MARKERS[word]
            denied = denied and marker not in ("when", "unless")
        elif not word.isalpha():
            found.append(Term(word.replace(",", ""), marker, denied, False, clause, statement))
        elif word not in GRAMMAR:
            name = root(word) if name_of(word) in apart else name_of(word)
            found.append(Term(name, marker, denied, root(word) in _VAGUE and not token.isupper(), clause, statement))
    return found
