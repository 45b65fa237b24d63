"""The words by which headings, labels and lists show how a notes file is organised. They are English."""

import re

from harness.formats.note_lines import is_filler, plain
from harness.formats.places import topic_of

# Only as the whole label: "Option A:" is no answer.
_ALONE = r"(?<!\w )(?:{})(?=[*_]*(?::|$))"
# A field is a labelled part of one thought. Some open it, and some mean nothing without what came before.
_OPENING_FIELDS = (
    "date|title|task|todo|summary|problem|issue|symptoms?|mistake|error|vulnerability|what (?:happened|went wrong)"
    f"|failure mode|问题|现象|{_ALONE.format('q|question')}"
)
_REMEDY_FIELDS = (
    "fix(?:es)?|solution|resolution|workaround|prevention|correction|action|how to apply|(?:what to )?do instead"
    f"|解决方案|解决|修复|正确做法|{_ALONE.format('a|answer')}"
)
_FOLLOWING_FIELDS = (
    f"{_REMEDY_FIELDS}|cause|why|reason|rationale|details|impact|consequences|detection|example|evidence|result|outcome"
    f"|applies to|corollary|alternatives?|done|原因|{_ALONE.format('exceptions?|bad|good|wrong|right|ref|verified')}"
)
_RULE_FIELDS = "lesson|learning|rule|pattern|decision|insight|takeaway|教训|规则"
_FIELD = (
    rf"(?:(?P<opening>{_OPENING_FIELDS})|(?P<following>{_FOLLOWING_FIELDS})|{_RULE_FIELDS}"
    "|context|situation|observation|status)"
)
FIELD_NAME = re.compile(rf"(?i)(?:(?:suggested|proposed|root|the|implementation) )?{_FIELD}(?: rule| signal)?")
# In bold a label may say more, as "Why it was missed" does.
FIELD = re.compile(
    rf"(?im)^ {{0,3}}(?P<bold>[*_]{{1,2}})?(?P<name>(?:\w+ )??{_FIELD}(?(bold)(?: [\w'/-]+){{0,3}}|(?: rule)?))"
    r"(?: \([^()\n]{0,60}\))?[*_]{0,2}[:：][*_]{0,2}"
)
# The field that says what to do, or what was learned.
CONCLUDES = re.compile(rf"(?i)(?<![a-z])(?:{_REMEDY_FIELDS}|{_RULE_FIELDS})(?![a-z])")
GIVES_A_REMEDY = re.compile(rf"(?i)(?<![a-z])(?:{_REMEDY_FIELDS})(?![a-z])")
STATES_A_RULE = re.compile(rf"(?i)(?<![a-z])(?:summary|{_RULE_FIELDS})(?![a-z])")
LABEL = re.compile(r" {0,3}(?P<bold>\*\*)?(?P<name>[^\W\d][\w /&'()+-]{0,45}?)\*{0,2}(?::\*{0,2}(?:\s+|$)|：\*{0,2})")
METADATA = re.compile(r"(?i)meta-?data|元数据")

# Says nothing of what stands under it.
EMPTY_HEADING = re.compile(
    r"(?i)\W*(?:\S+\.(?:md|txt)\W*)?(?:(?:my|your|the|agent|project|working|team|general|other|daily|long.term|session"
    r"|progress|notes?|memory|memories|log|journal|misc|miscellaneous|entries|entry|iteration|day|week|\d+)\b\W*)*"
)
_COLLECTION = re.compile(
    r"(?i)\b(?:lessons|learnings|learned|gotchas|pitfalls|rules|tips|notes|principles|conventions|guidelines|patterns"
    r"|preferences|decisions|findings|observations|insights|takeaways|mistakes|issues|facts|things|practices|memory"
    r"|reminders|todos?|next steps|questions|log|caveats|quirks|commands)\b"
)
# "Notes on the billing service" says of each note only what it is about.
COLLECTION_ON = re.compile(rf"{_COLLECTION.pattern} (?:on|about|from) (?:the )?(.+)")
_ONE_THING = re.compile(r"(?i)\b(?:lesson|gotcha|rule|decision|insight|pattern)\b(?! l)|：\S")
# As a label it adds nothing to a lesson's wording.
BARE_COLLECTION = re.compile(
    r"(?i)(?:(?:key|important|other) )?(?:lessons|learnings|gotchas|notes|tips|findings|observations|takeaways)"
    r"(?: learned| encountered| for (?:future|next) \w+)?"
)
TEMPLATE_HEADING = re.compile(r"(?i)(?:(?:lesson |log )?entry (?:template|format|schema)|template)(?: \(.*\))?")
GUIDE_HEADING = re.compile(r"(?i)(?:table of )?contents|toc|how (?:to use this file|this file works)")
# What stands under it means something else without it: "Run it on production" under "Never".
GOVERNS = re.compile(
    r"(?i)\W*(?:(?P<forbids>(?:never|avoid|do not|don['’]?ts?)(?: (?:ever|do|use|these|this|the following|things))*"
    r"|(?:\w+ ){1,2}(?:to avoid|not to do|(?:that )?(?:do|does|did) ?n[o'’]t work)|(?:\w+ )?anti-? ?patterns?|forbidden"
    r"|禁止(?:事项|事項)?)|deprecated|obsolete|outdated|no longer \w+|only (?:on|in|for|when|if) [^:()]+)"
    r"(?: \([^()]*\))?[^\w)]*"
)
# An item that says for itself whether to do it.
TAKES_A_SIDE = re.compile(r"(?i)\W*(?:never|always|avoid|prefer|do not|don['’]t|no|instead)\b|不要|禁止")
LEANS_BACK = re.compile(
    r"(?:It(?!(?: is| was|'s) \w+ (?:to|that)\b)|Its|They|That|So|But|Otherwise|Instead|Because|However"
    r"|This (?!project|repo|codebase|workspace|app|machine|file)\w+|(?:The (?:root )?|Root )(?:cause|fix) (?:is|was)"
    r"|Same (?:goes|for))\b|Use [^,;:]+ instead\b(?! of)"
)
CONTINUES = re.compile(r"[a-z]|(?:Then|Otherwise|This|That|It|After that|Afterwards|If (?:that|this|it))\b")

_PROCEDURE = re.compile(
    r"(?i)^to \w|\b(?:(?<!next )steps|how to|procedure|process|workflow|runbook|checklist|recipe|order|sequence)\b"
    r"|步骤|流程|手順"
)
_ACTIVITY = re.compile(
    r"(?i)\b(?:deploy|releas|install|set(?:ting)? ?up|restor|publish|upgrad|rotat|roll(?:ing)? ?back)"
)
_SEQUENCE = re.compile(r"(?i)(?:first|then|next|finally|lastly|afterwards|after that|once (?:it|that)|step \d)\b")
_ACTION = re.compile(
    r"(?i)`|(?:add|apply|build|bump|cd|check|click|clone|commit|confirm|copy|create|delete|deploy|download|drain|drop"
    r"|edit|export|fetch|find|generate|go|import|install|load|log|make|merge|move|open|publish|pull|push|read|rebuild"
    r"|remove|restart|restore|run|save|select|set|start|stop|switch|tag|test|update|upload|verify|wait|watch|write)\b"
)
_CLAIM = re.compile(
    r"(?i)^(?:always|never|don't|do not|avoid|prefer|use|the|a|an|i|we|when) "
    r"|\b(?:is|are|was|must|needs|requires|fails|breaks|because|silently|not|only|cannot)\b"
)


def collects(title: str) -> bool:
    """Whether a heading or label names a collection of independent things."""
    named = _COLLECTION.search(title) or GOVERNS.fullmatch(title)
    is_one = FIELD_NAME.fullmatch(title) or _ONE_THING.search(title)
    return bool((named and (not named.start() or len(title.split()) <= 4)) or (topic_of(title) and not is_one))


def is_procedure(items: list[str], lead: str, heading: str) -> bool:
    """Whether a numbered list is steps in order, rather than lessons that happen to be numbered."""
    if len(items) < 2:
        return False
    items = [plain(item[:200]) for item in items]
    if _PROCEDURE.search(lead) or any(map(_SEQUENCE.match, items[1:])):
        return True
    if collects(lead):
        return False
    activity = _ACTIVITY.search(heading) and any(map(_ACTION.match, items))
    if (activity or _PROCEDURE.search(heading)) and not collects(heading):
        return True
    claims = sum(bool(_CLAIM.search(item)) for item in items)
    actions = sum(bool(_ACTION.match(item)) and not _CLAIM.search(item) for item in items)
    if collects(heading):
        return bool(lead) and actions > claims
    return actions >= claims if actions or claims else bool(lead or heading)


def is_fragment(text: str) -> bool:
    """Whether a list's item is too slight to stand alone, as a file's name is."""
    return is_label(text) and not _CLAIM.search(text)


def is_label(text: str) -> bool:
    """Whether a line only names what follows it."""
    words = len(plain(text[:200]).split())
    if len(text) > 80 or re.search(r"[.!?。][*_]*$", text):
        return False
    if text.rstrip("*_").endswith((":", "：")):
        return words <= 6
    return (words <= 3 and (text.isascii() or len(text) <= 16)) or bool(re.fullmatch(r"\*\*[^*]+\*\*", text))


def is_claim(title: str) -> bool:
    """Whether a heading says something by itself, and does not only name a subject."""
    words = [word for word in title.split() if word[0].isalpha()]
    if is_filler(title) or EMPTY_HEADING.fullmatch(title) or GOVERNS.fullmatch(title):
        return False
    if re.match(r"(?i)(?:always|never|don't|do not|avoid|prefer|use) ", title):
        return True
    if title.isascii():
        return len(words) >= 4 and not re.match(r"(?i)(?:what|how|things|notes|lessons)\b", title) and (
            sum(word[0].islower() for word in words) * 2 >= len(words)
        )  # fmt: skip
    return len(words) >= 4 or (len(title) >= 12 and len(words) <= 1)
