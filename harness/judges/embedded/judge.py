"""The embedded judge: each claim of a note is weighed alone, then against what the soul already holds."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, cast, get_args

from harness.instance.capture import QUOTE_MARK
from harness.judges.actions import Action
from harness.judges.embedded.claims import refinement, separate_claims, step_correction, without_heading
from harness.judges.embedded.cuts import clauses_weighed
from harness.judges.embedded.draft import OWN_TASTE, Draft, Drafting, draft, is_users_wish
from harness.judges.embedded.features import Models, load_models
from harness.judges.embedded.hunches import proof_in, without_doubt
from harness.judges.embedded.relation import Bearing, about_different_things, agrees, closest, relate_either, touches
from harness.judges.protocol import Case, Judgement, Neighbour, NeighbourType, Request
from harness.judges.verdicts import Category, Verdict
from harness.language.sentences import content_stems, words
from harness.providers.messages import Usage
from harness.search.embedding import load_embedder

JUNK_BEYOND_CONFIRMING = 0.4
TWINS_COMPARED = 4
# "Ran `make lint`, all clean" says nothing for or against an entry about that command.
_BRIEF_REPORT = re.compile(r"(?:I )?(?:just )?(?:re-?)?(?:ran|started|finished|checked|read)(?: \S+){1,6}", re.I)
_FOOTER = re.compile(r"(?:\n\n(?:As of [\d-]+\.|(?:Steps|Why): \[[^\n]*\)))+\Z")
_EVERYWHERE = re.compile(
    r"\b(?:in|for|across|on) (?:all|every|any)(?: of)?(?: the| their| my| our)? (?:projects?|repos?|repositor(?:y"
    r"|ies)|codebases?)\b|\b(?:whatever|regardless of) the project\b",
    re.I,
)
_OF_A_PROJECT = re.compile(
    r"(?i)\b(?:here|we|our|this|these|the (?:repo\w*|project|codebase|team|app))\b|\w/\w|\w\.[a-z]{2,4}\b|\w_\w"
)
_STYLE = re.compile(
    r"\b(?:indent\w*|tabs|spelling|naming|tone|wording|emojis?|headings?|sentence case|title case|commas?|bullet\w*"
    r"|formatting|docstrings?|line length|style)\b",
    re.I,
)


class EmbeddedJudge:
    name = "embedded"
    is_outside = False

    def __init__(self) -> None:
        self.usage = Usage()
        # By wording, the notes from files that this harvest has made entries of.
        self._filed: dict[str, Case] = {}

    def judge(self, request: Request) -> Judgement:
        models = load_models(load_embedder())
        batch = _Batch()
        judgement = Judgement()
        for case, part, drafting in list(_weighed(request.cases, models)):
            neighbours = [*map(_bare, case.neighbours), *batch.twins(case, part, models)]
            own = drafting.worded() if _needs_wording(drafting, part, neighbours) else drafting.weighed
            verdict = _Claim(case, part, own, models, self._filed).verdict(neighbours)
            batch.remember(case, part, verdict)
            judgement.verdicts.append(verdict)
            if case.place and verdict.body:
                self._filed[verdict.body] = case
        return judgement


def _weighed(cases: Sequence[Case], models: Models) -> Iterator[tuple[Case, str, Drafting]]:
    """Each claim. The embedder is told what it will have to read, and does so on other cores meanwhile."""
    expect = models.embedder.expect if models.embedder else lambda texts, pieces=True: None
    claimed = (case.text.partition(QUOTE_MARK)[0] if case.origin == "reflector" else case.text for case in cases)
    notes = list(map(without_heading, claimed))
    expect(text for _, text in notes)
    for case, (heading, text) in zip(cases, notes, strict=True):
        # A file's notes were parted by its layout, which knows better.
        parts = [text] if case.about or case.place else separate_claims(text, models)
        for part in parts:
            drafting = Drafting(part, case, models, heading if len(parts) == 1 else "")
            if drafting.has_story and _needs_wording(drafting, part, case.neighbours):
                expect(clauses_weighed(part), pieces=False)
            yield case, part, drafting


def _needs_wording(drafting: Drafting, text: str, neighbours: Sequence[Neighbour]) -> bool:
    """The wording of a note that is not kept for its own sake matters only where it may bear on something known."""
    if drafting.weighed.fate == Action.PROMOTE or not drafting.has_story:
        return True
    known = (near for near in neighbours if near.type != NeighbourType.HELD)
    return any(near.type == NeighbourType.REJECTION or touches(near.text, text) for near in known)


class _Batch:
    """The claims judged so far in one request. The soul does not hold them yet, so no search finds them."""

    def __init__(self) -> None:
        self._earlier: list[tuple[Case, Neighbour]] = []
        self._named: set[str] = set()

    def remember(self, case: Case, text: str, verdict: Verdict) -> None:
        # `note:ID` names only the first entry that a note makes or changes; a later one cannot be a target.
        name = "" if case.id in self._named else f"note:{case.id}"
        if verdict.outcome not in (Action.HOLD, Action.DROP):
            self._named.add(case.id)
        if verdict.outcome in (Action.PROMOTE, Action.SUPERSEDE) and verdict.body:
            twin = Neighbour(name, NeighbourType.ENTRY, verdict.title, verdict.body, verdict.kind or "")
            self._earlier.append((case, twin))
        elif verdict.outcome == Action.HOLD:
            self._earlier.append((case, Neighbour(f"held:{case.id}", NeighbourType.HELD, "", text)))

    def twins(self, case: Case, text: str, models: Models) -> list[Neighbour]:
        others = [each for each in self._earlier if each[0].id != case.id and _same_project(each[0], case)]
        nearest = closest(text, [twin.text for _, twin in others], TWINS_COMPARED, models.embedder)
        chosen = (others[index] for index in nearest)
        return [replace(twin, independent=case.is_independent_of(earlier)) for earlier, twin in chosen]


def _bare(neighbour: Neighbour) -> Neighbour:
    return replace(neighbour, text=without_footer(neighbour.text))


def without_footer(claim: str) -> str:
    """Without the date and the links that a harvest puts under a claim."""
    return _FOOTER.sub("", claim.strip())


def _same_project(first: Case, second: Case) -> bool:
    if first.project is None or second.project is None:
        return first.project is None
    return first.project.matches(second.project)


@dataclass(frozen=True)
class _Claim:
    case: Case
    text: str
    draft: Draft
    models: Models
    filed: Mapping[str, Case]

    def verdict(self, neighbours: list[Neighbour]) -> Verdict:
        if correction := self._skill_correction(neighbours):
            return correction
        if self.case.about:
            return self._feedback(neighbours)
        related = self._related([neighbour for neighbour in neighbours if neighbour.type != NeighbourType.HELD])
        rejections = [(near, bearing) for near, bearing in related if near.type == NeighbourType.REJECTION]
        standing = [(near, bearing) for near, bearing in related if near.type != NeighbourType.REJECTION]
        beside = self._beside(*standing[0]) if standing else None
        if rejections and not (beside and standing[0][1].relation == "duplicate"):
            rejection, bearing = rejections[0]
            why = f" ({rejection.reason})" if rejection.reason else ""
            if bearing.relation == "duplicate":
                return self._plain(Action.DROP, f"It repeats {rejection.id}, which a person turned down{why}.")
            if self.draft.fate != Action.DROP and not (beside and beside.outcome == Action.SUPERSEDE):
                return self._plain(Action.HOLD, f"It is close to {rejection.id}, which a person turned down{why}.")
        return (
            beside
            or self._parallel(neighbours)
            or self._alone([near for near in neighbours if near.type == NeighbourType.HELD])
        )

    def _related(self, neighbours: list[Neighbour]) -> list[tuple[Neighbour, Bearing]]:
        """A sure repeat first, then the most related."""
        bearings = [(near, relate_either(near.text, self.text, self.draft.body, self.models)) for near in neighbours]
        related = [(near, bearing) for near, bearing in bearings if self._counts(near, bearing)]
        return sorted(related, key=lambda pair: (pair[1].relation != "duplicate", -pair[1].relatedness))

    def _counts(self, near: Neighbour, bearing: Bearing) -> bool:
        """What stands together in one file was kept together by its author. Only a correction disputes it."""
        other, case = self.filed.get(near.text), self.case
        if (
            other
            and other.place
            and case.place
            and (other.instance, other.place.file) == (case.instance, case.place.file)
        ):
            is_later = case.place.dated and case.observed.date() > other.observed.date()
            return bearing.relation == "duplicate" or (
                bearing.relation != "unrelated"
                and (bearing.corrects or (is_later and bearing.relation == "contradicts"))
            )
        return bearing.relation != "unrelated"

    def _beside(self, near: Neighbour, bearing: Bearing) -> Verdict | None:
        """The verdict that an entry or proposal calls for, or None if the note is junk that merely resembles it."""
        own, name = self.draft, f"“{near.title}”" if near.title else near.id
        if not near.id:
            return self._plain(Action.HOLD, f"It is close to {name}, from another note of this harvest.")
        if bearing.relation == "duplicate" and near.served:
            return self._plain(Action.DROP, f"It restates {name}, which this instance was given.")
        if bearing.relation == "duplicate" and not own.is_hunch:
            return self._plain(Action.MERGE, f"It repeats {name}.", target=near.id)
        is_progress = self.case.place or _BRIEF_REPORT.fullmatch(self.text)
        if own.fate == Action.DROP and bearing.relation == "unsure" and is_progress and not bearing.corrects:
            return None
        usable = own.is_usable
        alike = (near.kind == "skill") == (own.kind == "skill")
        # Superseding a proposal would overwrite it before anyone has seen it.
        if usable and alike and bearing.relation == "contradicts" and near.type != NeighbourType.PROPOSAL:
            successor = replace(own, kind=near.kind or own.kind)
            return self._entry(Action.SUPERSEDE, successor, f"It appears to contradict {name}.", target=near.id)
        if usable and own.kind != "skill" and bearing.relation == "refines":
            edits = refinement(near.text, own.body)
            return self._plain(
                Action.MERGE, f"It {'adds to' if edits else 'repeats'} {name}.", target=near.id, edits=edits
            )
        how = "may contradict" if bearing.relation == "contradicts" else "may repeat, refine or contradict"
        return self._plain(Action.HOLD, f"It {how} {name}; the embedded judge cannot safely tell.")

    def _parallel(self, neighbours: list[Neighbour]) -> Verdict | None:
        """An entry of the same shape about another thing has shown that such facts are worth keeping."""
        own = self.draft
        if own.fate != Action.PROMOTE and own.is_usable and not (self.case.place or is_users_wish(self.case)):
            for near in neighbours:
                if near.type == NeighbourType.ENTRY and about_different_things(near.text, own.body):
                    return self._entry(
                        Action.PROMOTE, own, f"It says of another thing what “{near.title}” says of one."
                    )
        return None

    def _alone(self, held: list[Neighbour]) -> Verdict:
        own = self.draft
        if own.fate == Action.DROP or (own.fate == Action.HOLD and not own.is_hunch):
            return self._plain(own.fate, own.reason)
        claim = without_doubt(self.text) if own.is_hunch else own.body
        agreeing = [near for near in held if agrees(without_doubt(near.text), claim, self.models)]
        if own.fate == Action.PROMOTE:
            return self._entry(Action.PROMOTE, own, own.reason, confirms=[near.id for near in agreeing])
        proof = proof_in(self.case.evidence, claim)
        if (proof or any(near.independent for near in agreeing)) and own.assessment.junk < JUNK_BEYOND_CONFIRMING:
            settled = draft(claim, self.case, self.models)
            if settled.body and settled.fate != Action.DROP and not settled.is_passing:
                reason = "The transcript shows this hunch tested." if proof else "An independent instance saw the same."
                confirms = [near.id for near in agreeing]
                return self._entry(Action.PROMOTE, settled, reason, confirms=confirms, quotes=[proof] if proof else [])
        return self._plain(Action.HOLD, own.reason)

    def _skill_correction(self, neighbours: list[Neighbour]) -> Verdict | None:
        if self.draft.is_hunch:
            return None
        for near in neighbours:
            if near.id and near.type == NeighbourType.ENTRY and near.kind == "skill":
                if edit := step_correction(near.text, self.text):
                    reason = f"It corrects one step of “{near.title}”."
                    return self._plain(Action.SUPERSEDE, reason, target=near.id, kind="skill", edits=[edit])
                if re.search(r"(?i)\bstep #?\d", self.text) and set(content_stems(near.title)) & set(
                    content_stems(self.text)
                ):
                    return self._plain(Action.HOLD, f"It may correct a step of “{near.title}”, which takes rewording.")
        return None

    def _feedback(self, neighbours: list[Neighbour]) -> Verdict:
        """An instance said that an entry was wrong. That alone retires nothing; a usable correction is proposed."""
        for near, bearing in self._related(neighbours[:1]):
            if bearing.relation == "contradicts" and (verdict := self._beside(near, bearing)):
                return verdict
        return self._plain(
            Action.HOLD, f"It says that {self.case.about} did not help, with no correction that is safe to apply."
        )

    def _plain(self, outcome: Action, reason: str, **fields: Any) -> Verdict:
        return Verdict(note=self.case.id, outcome=outcome, reason=reason, **fields)

    def _entry(self, outcome: Action, wording: Draft, reason: str, **fields: Any) -> Verdict:
        return self._plain(
            outcome,
            reason,
            kind=wording.kind,
            title=wording.title,
            description=wording.description,
            body=wording.body,
            scope=scope_of(self.case, self.text),
            category=category_of(self.case, wording.kind, wording.body),
            **fields,
        )


def scope_of(case: Case, claim: str) -> Literal["project", "global"]:
    """A claim stays in its project unless it says that it holds everywhere, or is the user's own taste."""
    if case.scope or case.project is None:
        return "global" if case.scope == "global" or case.project is None else "project"
    is_local = _OF_A_PROJECT.search(claim) or case.project.name.lower() in words(claim)
    is_taste = is_users_wish(case) and OWN_TASTE.match(claim) and not is_local
    return "global" if is_taste or _EVERYWHERE.search(claim) else "project"


def category_of(case: Case, kind: str, claim: str) -> Category:
    if case.category in get_args(Category):
        return cast(Category, case.category)
    if case.origin == "feedback":
        return "feedback"
    if kind == "preference":
        return "style" if _STYLE.search(claim) else "preference"
    return "project" if kind in ("decision", "state") else "technical"
