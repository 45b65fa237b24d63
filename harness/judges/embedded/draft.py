"""One claim taken alone: its fate, and its wording if cuts alone can give it one."""

import re
from dataclasses import dataclass, replace

from harness.base.text import count
from harness.formats import note_cues
from harness.formats.note_lines import unbolded
from harness.formats.places import Place, topic_of, without_topic
from harness.judges.actions import Action
from harness.judges.embedded.assessment import Assessment, assess, assess_in_place
from harness.judges.embedded.cuts import CannotCutError, claim_in
from harness.judges.embedded.features import RULE_AND_CAUSE, Models
from harness.judges.embedded.hunches import open_doubt
from harness.judges.embedded.story import is_tied, stays_personal
from harness.judges.protocol import Case
from harness.language import titles
from harness.language.deixis import find_deixis, mask_literals
from harness.language.sentences import LIST_MARKER, NUMBERED, capitalised, content_stems, is_order, is_past, sentences

LONGEST_CLAIM = 6000
MOST_SENTENCES = 80
WORTH_OF_WHAT_IS_LEFT = 0.35
WORTH_BESIDE_AN_ENTRY = 0.25
# A "never" with its cause already says that it is meant to last.
WORTH_OF_A_RULE = 0.5
# Whatever its score, "the renderer is not installed" must not become a standing rule.
_ABSENT_OR_DOWN = re.compile(
    r"(?:\bnot|n't) (?:installed|running|responding)\b|\b(?:is|are) (?:currently |still )?(?:down|offline"
    r"|unreachable)\b|\b(?:right now|at the moment|for now)\b",
    re.I,
)
_CONDITIONAL = re.compile(r"\b(?:if|when|whenever|unless|while|means|even|every)\b", re.I)
_POINTER = re.compile(r"\W*?\[[^\]]+\]\(([^()\s]+)\)")
_STRUCK_OUT = re.compile(r"(`[^`\n]*`)|(?<!~)~~[^~\n]+~~(?!~) ?")
# "Cache not cleared — FIXED" tracks a piece of work, unless it also draws a rule from it.
_TRACKS_WORK = re.compile(
    r"(?!.*(?i:\b(?:never|always|must|do not|don't)\b)).+ (?:[—–-]+ |[(\[])\W*"
    r"(?:FIXED|DONE|RESOLVED|TBD|WIP|to be \w+ed\W*$).*"
)
_PURPOSE = re.compile(r"(?i)(?:how )?((?:to|when|before|after) [^:\n]{5,150}):")
_FILING = set(
    content_stems("notes things findings observations facts memory key important general common other known active")
    + content_stems(
        "project repo codebase user team specific made work future iterations scratch state misc domain faq"
    )
)
OWN_TASTE = re.compile(r"(?:Personally,? )?I(?:['’]d| would)? (?:\w+ )?(?:prefer|rather|like|dislike|hate)\b")
# Other instances in which the same order was given. A routine order never gets this far: see `language/orders.py`.
RECURS = 1


@dataclass(frozen=True)
class Draft:
    """`body` is empty where no safe wording exists. A held or dropped note may still have one."""

    fate: Action
    reason: str
    assessment: Assessment
    kind: str
    is_hunch: bool = False
    is_passing: bool = False
    title: str = ""
    description: str = ""
    body: str = ""

    @property
    def is_usable(self) -> bool:
        """Beside an entry, which has shown that the subject matters, a note needs less worth of its own."""
        return (
            bool(self.body) and not (self.is_hunch or self.is_passing) and self.assessment.worth > WORTH_BESIDE_AN_ENTRY
        )


def draft(text: str, case: Case, models: Models, own_heading: str = "") -> Draft:
    """`text` is one claim of the note `case`. `own_heading` is a heading that it has to itself."""
    return Drafting(text, case, models, own_heading).worded()


class Drafting:
    """A draft in two steps, since cutting a story takes longer than all the rest of a verdict."""

    def __init__(self, text: str, case: Case, models: Models, own_heading: str) -> None:
        self._text = text = _STRUCK_OUT.sub(r"\1", text)
        self._case, self._models, self._heading = case, models, own_heading
        start, place, is_titled = text[:LONGEST_CLAIM], case.place, bool(own_heading)
        assessment = assess_in_place(start, place, models, is_titled=is_titled) if place else assess(start, models)
        self._is_worded = len(note_cues.FIELD.findall(_unlisted(text))) + bool(own_heading and place) > 1
        self.weighed = _weighed(start, assessment, case, self._is_worded)
        self._is_too_long = len(text) > LONGEST_CLAIM or len(sentences(text)) > MOST_SENTENCES
        if self._is_too_long and not (place and self.weighed.fate == Action.DROP):
            self.weighed = replace(self.weighed, fate=Action.HOLD, reason="It is too long to take as one claim.")
        if not (self._is_too_long or self._is_worded) and (place or NUMBERED.search(text)):
            is_told = stays_personal(text) if len(sentences(text)) > 1 else is_tied(text)
            self._is_worded = bool(place and len(text.splitlines()) > 2) or not is_told

    @property
    def has_story(self) -> bool:
        """Whether wording it takes the model of story."""
        return not (self._is_too_long or self._is_worded or is_users_wish(self._case))

    def worded(self) -> Draft:
        weighed, case = self.weighed, self._case
        if self._is_too_long:
            return weighed
        try:
            return _named(weighed, _body(weighed, self._text, case, self._models, self._is_worded), case, self._heading)
        except CannotCutError as error:
            reason = f"It looks worth keeping, but {error}."
            return replace(weighed, fate=Action.HOLD, reason=reason) if weighed.fate == Action.PROMOTE else weighed


def is_users_wish(case: Case) -> bool:
    """Whether the user typed it: in a session, at the command line outside any run, or in a file of their own."""
    if case.origin == "transcript":
        return case.author == "user"
    is_theirs = case.author == "user" or (case.origin == "cli" and case.instance.startswith("inbox-"))
    return is_theirs and bool(OWN_TASTE.match(case.text))


def _weighed(text: str, assessment: Assessment, case: Case, is_worded: bool) -> Draft:
    prose, kind, fate = mask_literals(text), _kind(text, assessment, case.place), assessment.fate
    # In a record, a doubt or an outage is part of what happened, and the record goes on to its conclusion.
    opening = [] if is_worded else sentences(prose)[: 2 if case.place else None]
    is_hunch = bool(open_doubt(" ".join(opening))) or assessment.hunch > max(assessment.worth, assessment.junk)
    absent = ((part, _ABSENT_OR_DOWN.search(part)) for part in opening if kind != "state")
    is_passing = any(found and not _CONDITIONAL.search(part, 0, found.start()) for part, found in absent)
    if is_users_wish(case):
        why = stands(case) if case.origin == "transcript" else "The user says what they prefer."
        is_fact = kind in ("lesson", "decision") and not (is_order(text) or find_deixis(text) or case.came_back)
        reason = why or "The user gave it with a task, and has not said that it lasts. If it comes back, it is kept."
        return Draft(Action.PROMOTE if why else Action.DROP, reason, assessment, kind if is_fact else "preference")
    if (RULE_AND_CAUSE.match(text) and assessment.worth > WORTH_OF_A_RULE) or _is_listed_as_forbidden(text, case.place):
        fate = Action.PROMOTE
    if len(content_stems(prose)) < 2 or re.fullmatch(r"#+ [^\n]*", text):
        fate, reason = Action.DROP, "It is a bare command, heading or fragment, with no claim."
    elif case.place and (pointer := _POINTER.match(text)) and topic_of("".join(case.place.headings[-1:])) == "index":
        fate, reason = Action.DROP, f"It is a line of an index. To keep what it points to, learn {pointer[1]}."
    elif case.place and _TRACKS_WORK.fullmatch(text):
        fate, reason = Action.DROP, "It gives the status of a piece of work, and draws no rule from it."
    elif fate == Action.DROP:
        reason = f"It reads as working state, or as what a later run can see for itself. {_grounds(assessment)}"
    elif is_hunch:
        fate, reason = Action.HOLD, "It reads as an unverified hunch, so it waits for evidence."
    elif is_passing:
        fate, reason = Action.HOLD, "It may report only a passing condition."
    elif fate == Action.HOLD:
        reason = f"The embedded judge cannot tell whether it will last. {_grounds(assessment)}"
    else:
        reason = f"It reads as meant to last. {_grounds(assessment)}"
    return Draft(fate, reason, assessment, kind, is_hunch, is_passing)


def _is_listed_as_forbidden(text: str, place: Place | None) -> bool:
    label, _, item = text.partition(": ")
    governs = note_cues.GOVERNS.fullmatch(label)
    return bool(item and governs and governs["forbids"] and place and place.kind not in ("log", "status"))


def _grounds(assessment: Assessment) -> str:
    sides = [("For", assessment.pros), ("Against", assessment.cons)][:: -1 if assessment.fate == Action.DROP else 1]
    named = "".join(f"{side}: {'; '.join(cues)}. " for side, cues in sides if cues)
    return f"{named or 'No cue speaks for it. '}Score {assessment.worth:.2f}."


def _kind(text: str, assessment: Assessment, place: Place | None) -> str:
    """Every prompt carries every preference, so a rule in a file is one only where the file says that it is a wish."""
    if place is None:
        return assessment.kind
    topic = next(filter(None, map(topic_of, reversed(place.headings))), "")
    is_wish = re.search(r"(?i)\b(?:prefers|likes|dislikes)\b", text[:120]) or (
        assessment.kind == "preference" and re.search(r"(?i)\buser\b", text[:120])
    )
    if topic == "preferences" or (is_wish and len(text) < 400):
        return "preference"
    if topic == "decisions" or re.match(r"\W*(?:Decision|Decided)\b", text):
        return "decision"
    is_dated_state = assessment.kind == "state" and re.search(r"(?i)\bas of\b", text)
    return assessment.kind if assessment.kind == "skill" or is_dated_state else "lesson"


def _body(weighed: Draft, text: str, case: Case, models: Models, is_worded: bool) -> str:
    day = None if case.place and not case.place.dated else case.observed.date()
    if is_users_wish(case):
        # Putting "the user" for "I" would take new verbs, so such words are quoted.
        is_personal = find_deixis(text) and not re.search("[“”\n]", text)
        return f"The user said: “{text}”" if is_personal else claim_in(text, day, models, is_worded=True)
    body = claim_in(text, day, models, is_worded=is_worded, dated=weighed.kind == "state")
    is_much_cut = not is_worded and len(body) < 0.7 * len(text) and weighed.fate == Action.PROMOTE
    if is_much_cut and assess(body, models).worth < WORTH_OF_WHAT_IS_LEFT:
        raise CannotCutError("too little of a claim is left once its story is cut")
    return body


def _named(weighed: Draft, body: str, case: Case, own_heading: str) -> Draft:
    own, subject = _subject(own_heading), _subject(own_heading or case.heading)
    if len(NUMBERED.findall(body)) > 1 and (job := _job(body, own, weighed.kind)):
        return replace(weighed, kind="skill", title=job[0], description=job[1], body=body)
    is_collection = note_cues.collects(subject)
    if not own and (about := note_cues.COLLECTION_ON.fullmatch(subject)):
        subject = capitalised(about[1])
    title = titles.title_of(body, own)
    if len(title) > titles.LONGEST_TITLE:
        raise CannotCutError("it has no statement that is short enough for a title")
    # Without its heading, "The limit is 60" could be about anything, and would pass for another section's claim.
    missing = set(content_stems(subject)) - set(content_stems(body))
    is_unnamed = missing == set(content_stems(subject)) != set()
    if (
        case.place
        and missing
        and (title != own or weighed.kind == "preference")
        and (own or not is_collection or is_unnamed)
    ):
        body = f"**{subject}**\n\n{body}" if own or "\n" in body else f"{subject}: {body}"
    # A heading that it has to itself is the author's name for it.
    is_unnamed |= bool(own) and set(content_stems(own)).isdisjoint(content_stems(title)) and not is_past(own.split()[0])
    if title != own and is_unnamed and not titles.states(subject) and len(subject + title) < 1.5 * titles.TITLE_LENGTH:
        title = f"{subject}: {title}"
    kind = "lesson" if weighed.kind == "skill" else weighed.kind
    return replace(weighed, kind=kind, title=title, description=titles.description_of(body), body=body)


def _subject(heading: str) -> str:
    """What a heading says of the matter, without its numbering. Empty where it only says how notes are filed."""
    heading = re.sub(
        r"^\W*(?:(?:\w+ )?#?\d+[.:)] +|(?i:gotcha|lesson|rule|learning): )|\s+(?:\([^()]*|[^\s(]*)\)$", "", heading
    )
    heading = unbolded(heading).strip(" :[]")
    is_filing = note_cues.EMPTY_HEADING.fullmatch(heading) or not set(content_stems(without_topic(heading))) - _FILING
    is_id = re.search(r"\b[A-Z]{2,}-\d|\b(?:Phase|Sprint) \d|\d\d:\d\d|\b20\d\d\b", heading)
    return "" if is_filing or is_id or find_deixis(heading) else heading


def _job(body: str, heading: str, kind: str) -> tuple[str, str] | None:
    """A skill's title and description, where its author numbered the steps and said what they are for."""
    steps = [line[found.end() :] for line in body.splitlines() if (found := NUMBERED.match(line))]
    if note_cues.FIELD.search(_unlisted(body)) or (kind != "skill" and 2 * sum(map(is_order, steps)) <= len(steps)):
        return None
    lead = sentences(body[: next(NUMBERED.finditer(body)).start()])
    if purpose := _PURPOSE.fullmatch("".join(lead[-1:])) or _PURPOSE.fullmatch(f"{heading}:"):
        title = heading or capitalised(re.sub(r"(?i)^to ", "", purpose[1]))
        return title, f"Use {purpose[1][0].lower()}{purpose[1][1:]}."
    return (heading, f"Use for: {heading}.") if heading and kind == "skill" else None


def _unlisted(text: str) -> str:
    return "\n".join(LIST_MARKER.sub("", line) for line in text.splitlines())


def stands(case: Case) -> str:
    """Why the order takes effect. Empty where it is for its task only."""
    if case.lasting:
        return "The user's own words say that it is meant to last."
    if case.came_back >= RECURS:
        return f"The user gave this order in {count(case.came_back + 1, 'session')}."
    return ""
