"""Turns a standing instruction, as a user says it, into the rule that it gives."""

import re

from harness.harvest.embedded.sentences import capitalised

_TOLD = r"I(?:['’]ve| have)? (?:already )?(?:told|keep telling|asked) you(?: before| already)?"
_LEAD_INS = (
    (rf"{_TOLD},? (?:not to|to not) ", "do not "),
    (rf"{_TOLD},? never to ", "never "),
    (rf"{_TOLD}(?: to| that|[:,])? (?=\S+ \S+ \S)", ""),
    (r"(?:from now on|from here on|going forward|for future reference|in (?:the )?future),? (?:please )?", ""),
    (r"(?:please )?(?:remember|keep in mind)(?: that| this:| to|[:,]|(?= we | the )) ", ""),
    (r"(?:I want you to|make sure (?:to|you)|you (?:should|must)) (?=always |never )", ""),
    (r"(?:do not|don['’]?t) ever ", "never "),
    (r"please,? ", ""),
)
# Only where the user is known to be the speaker.
_USERS_VOICE = (
    (r"^I ((?:always |never |generally |much |really )?)(prefer|want|like)\b", r"the user \1\2s"),
    (r"\b(ask|asking|tell|telling|show|showing|give|send|let|with|to) me\b", r"\1 the user"),
    (r"\bmy\b", "the user's"),
    (r"\b(unless|until|when|if) I (ask|say|approve|confirm|agree)\b", r"\1 the user \2s"),
)


def as_rule(text: str, by_user: bool) -> str:
    """ "I told you not to edit it" gives "Do not edit it". Any other note comes back as it is."""
    rule = text
    for pattern, wording in _LEAD_INS:
        rule = re.sub(f"^{pattern}", wording, rule, flags=re.I)
    for pattern, wording in _USERS_VOICE if by_user else ():
        rule = re.sub(rf'{pattern}(?=[^`"]*(?:(?:`[^`]*`|"[^"]*")[^`"]*)*$)', wording, rule)
    return text if rule == text else capitalised(rule)
