"""The words by which headings, labels and lists show how a notes file is organised. They are English."""

import re

from harness.formats.note_lines import plain

_OPENING_FIELDS = "date|title|task|problem|issue|symptoms?|mistake|error|what happened|what went wrong|failure mode"
_FOLLOWING_FIELDS = (
    "(?:root )?cause|fix|solution|resolution|workaround|why|reason|rationale|how to apply|impact|consequences"
    "|prevention(?: rule)?|correction|detection(?: signal)?|example|evidence|result|outcome|applies to"
)
_OTHER_FIELDS = "context|situation|observation|(?:mistake )?pattern|lesson|rule|decision|insight|takeaway|status"
_FIELD = rf"(?P<opening>{_OPENING_FIELDS})|(?P<following>{_FOLLOWING_FIELDS})|{_OTHER_FIELDS}"
FIELD_NAME = re.compile(_FIELD, re.IGNORECASE)
FIELD = re.compile(rf"(?im)^[ *_]{{0,4}}(?P<name>{_FIELD})[*_]{{0,2}}[:：][*_]{{0,2}}")

# Says nothing of what stands under it.
EMPTY_HEADING = re.compile(
    r"(?i)\W*(?:\S+\.(?:md|txt)\W*)?(?:(?:my|your|the|agent|project|working|team|general|other|daily|long.term|session"
    r"|progress|notes?|memory|memories|log|journal|misc|miscellaneous|entries|entry|iteration|day|week|\d+)\b\W*)*"
)
# Names a collection of independent things.
COLLECTION = re.compile(
    r"(?i)\b(?:lessons|learnings|learned|gotchas|pitfalls|rules|tips|notes|principles|conventions|guidelines|patterns"
    r"|preferences|decisions|findings|observations|insights|takeaways|mistakes|issues|facts|things|practices|memory"
    r"|reminders|todos?|next steps|questions|log|caveats|quirks|commands)\b|教训|经验|注意"
)
# As a label it adds nothing to a lesson's wording.
BARE_COLLECTION = re.compile(
    r"(?i)(?:(?:key|important|other) )?(?:lessons|learnings|gotchas|notes|tips|findings|observations|takeaways)"
    r"(?: learned| encountered| for (?:future|next) \w+)?"
)
TEMPLATE_HEADING = re.compile(r"(?i)(?:(?:lesson |log )?entry (?:template|format|schema)|template)(?: \(.*\))?")
GUIDE_HEADING = re.compile(r"(?i)(?:table of )?contents|toc|how (?:to use this file|this file works)")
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


def is_procedure(items: list[str], lead: str, heading: str) -> bool:
    """Whether a numbered list is steps in order, rather than lessons that happen to be numbered."""
    if len(items) < 2:
        return False
    items = [plain(item[:200]) for item in items]
    if _PROCEDURE.search(lead) or any(map(_SEQUENCE.match, items[1:])):
        return True
    if COLLECTION.search(lead):
        return False
    activity = _ACTIVITY.search(heading) and any(map(_ACTION.match, items))
    if (activity or _PROCEDURE.search(heading)) and not COLLECTION.search(heading):
        return True
    claims = sum(bool(_CLAIM.search(item)) for item in items)
    actions = sum(bool(_ACTION.match(item)) and not _CLAIM.search(item) for item in items)
    if COLLECTION.search(heading):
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
