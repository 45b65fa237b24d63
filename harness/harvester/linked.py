"""What linked souls mean for a harvest, whoever the judge is: a claim that one holds is not learned again, a correction
is passed on to it, and its words stay out of this soul. The gate never meets a verdict on a linked entry.
"""

from dataclasses import replace
from functools import cached_property

from harness.base.errors import SoulError
from harness.base.project import Project
from harness.base.secrets import redact
from harness.base.text import fold
from harness.formats.entry import Entry
from harness.harvester.privacy import Borrowed, quoted, words_of
from harness.harvester.relay import PASSED_FROM, relay, relayed_id
from harness.harvester.report import Result
from harness.harvester.stage_types import SCREEN, Judged, Screened
from harness.instance.notes import Note
from harness.judges.actions import CHANGES_A_TARGET, Action
from harness.judges.choice import EMBEDDED
from harness.judges.verdicts import Verdict
from harness.judges.wire import instructions
from harness.language.sameness import restates
from harness.search.excerpts import still_servable
from harness.search.index import Index
from harness.search.similarity import content_words
from harness.soul.links import linked_name, split_name
from harness.soul.soul import Soul

# The outcome of a note that another harvest is to judge.
SENT = "sent"

_NEIGHBOURS = 3


class Links:
    """Lasts for one harvest."""

    def __init__(self, soul: Soul, borrowed: Borrowed) -> None:
        self._soul, self._borrowed = soul, borrowed
        self._indexes = {each.name: Index(each) for each in soul.linked()}
        # By note, the verdict on a linked entry that it came to, since a later note may name it as a target.
        self._became: dict[str, Verdict] = {}

    def __bool__(self) -> bool:
        return bool(self._indexes)

    def close(self) -> None:
        for index in self._indexes.values():
            index.close()

    def entry(self, name: str) -> Entry | None:
        try:
            return self._soul.entry(name) if split_name(name)[0] in self._indexes else None
        except SoulError:
            return None

    def near(self, text: str, project: Project | None) -> list[Entry]:
        indexes = self._indexes.items()
        hits = [(name, hit) for name, index in indexes for hit in index.neighbours(text, project, _NEIGHBOURS)]
        best = sorted(hits, key=lambda each: -each[1].score)[:_NEIGHBOURS]
        names = (linked_name(name, hit.path) for name, hit in best)
        return [entry for name in names if (entry := still_servable(self._soul, name, project, with_manual=True))]

    def without_judge(self, item: Screened) -> Verdict | None:
        """For feedback on a linked entry, and for one's very words or remedy."""
        case, remedy = item.case, item.remedy and item.remedy.cleaned(item.clean)
        if split_name(case.about)[0]:
            return Verdict(note=case.id, outcome=Action.MERGE, target=case.about, body=case.text, reason="")
        if remedy:
            known = ((name, each) for name, index in self._indexes.items() for each in index.remedies().items())
            names = [linked_name(name, path) for name, (path, other) in known if other.key == remedy.key]
            names = [name for name in names if still_servable(self._soul, name, case.project)]
        else:
            names = [] if case.about else self._same_wording(case.text, case.project)
        return Verdict(note=case.id, outcome=Action.MERGE, target=names[0], reason="") if names else None

    def sift(self, judged: Judged, *, dry_run: bool) -> tuple[Judged | None, list[Result]]:
        """What is left for the gate, and what became of the verdicts that concern a linked soul."""
        item = judged.item
        given = self._borrowed.among(item.served, self._soul.workspace)
        if not (self or given or split_name(item.case.about)[0]) or not judged.verdicts:
            return judged, []
        shown = [self.entry(each.id) for each in item.case.neighbours if split_name(each.id)[0]]
        near = list(filter(None, shown)) or self.near(item.case.text, item.case.project)
        left, results = [], []
        for verdict in (self._aimed(item, each, near) for each in judged.verdicts):
            if verdict.outcome in CHANGES_A_TARGET and self._is_linked(verdict.target, item):
                self._became.setdefault(item.case.id, verdict)
                results.append(self._settle(judged, verdict, dry_run))
            elif sources := self._quoted(item, verdict, near):
                results.append(_held_for_quoting(judged, sources[0]))
            else:
                left.append(self._discreet(judged, verdict, [*near, *given]))
        return replace(judged, verdicts=left) if left else None, results

    def concern(self, note: Note) -> bool:
        """Cheaper than screening it. A link may have gone since the note was written."""
        return bool(self) or any(split_name(name)[0] for name in note.instance.served())

    def by_code(self, item: Screened) -> list[Result]:
        """What would become of the note under a judge that promotes everything. Empty where it would pass."""
        whole = Verdict(note=item.case.id, outcome=Action.PROMOTE, body=item.case.text, reason="")
        return self.sift(Judged(item, [self.without_judge(item) or whole], SCREEN), dry_run=False)[1]

    def _same_wording(self, text: str, project: Project | None) -> list[str]:
        indexes = self._indexes.items()
        return [linked_name(name, path) for name, index in indexes for path in index.same_wording(text, project)]

    def _is_linked(self, name: str, item: Screened) -> bool:
        """Else it is the gate's to say what is wrong with the target."""
        if not split_name(name)[0]:
            return False
        return name == item.case.about or bool(still_servable(self._soul, name, item.case.project, with_manual=True))

    def _aimed(self, item: Screened, verdict: Verdict, near: list[Entry]) -> Verdict:
        """With a linked entry as its target, where it means one or only repeats one."""
        target, case = verdict.target.strip(), item.case
        if verdict.outcome in CHANGES_A_TARGET:
            if earlier := self._became.get(target.removeprefix("note:")):
                return earlier if _is_bare(verdict) else verdict.model_copy(update={"target": earlier.target})
            return verdict.model_copy(update={"target": target})
        if case.about:
            return verdict
        claim = verdict.body if verdict.outcome == Action.PROMOTE else case.text
        names = self._same_wording(claim, case.project) or [each.path for each in near if restates(each.claim, claim)]
        return Verdict(note=case.id, outcome=Action.MERGE, target=names[0], reason="") if names else verdict

    def _settle(self, judged: Judged, verdict: Verdict, dry_run: bool) -> Result:
        item, name = judged.item, verdict.target
        holder, entry = split_name(name)[0], self.entry(name)
        is_same = entry and verdict.outcome == Action.MERGE and fold(verdict.body) == fold(entry.claim)
        if holder not in self._indexes:
            outcome, reason = Action.HOLD.value, f"It disputes {name}, but {holder} is not linked, or cannot be read."
        elif name != item.case.about and (is_same or _is_bare(verdict)):
            echo = " The instance had been given it, so repeating it is no evidence." if name in item.served else ""
            outcome, reason = Action.DROP.value, f"The linked soul {holder} holds it already, as {name}.{echo}"
        elif item.note.stamp(PASSED_FROM):
            outcome, reason = Action.HOLD.value, f"It would change {name}, but it has been passed on once already."
        elif others := [each for each in self._borrowed.quoted_in(item) if split_name(each.path)[0] != holder]:
            return _held_for_quoting(judged, others[0])
        else:
            if not dry_run:
                relay(item, name)
            outcome = SENT
            reason = (
                f"It would change {name}, so it is now the note {relayed_id(item, name)} of the soul {holder}. "
                f"`soul harvest -s {holder}` judges it."
            )
        return replace(judged.result(outcome, reason), path=name)

    def _quoted(self, item: Screened, verdict: Verdict, near: list[Entry]) -> list[Entry]:
        """A commit has both the note and the verdict's words."""
        if verdict.outcome in (Action.HOLD, Action.DROP):
            return []
        return self._borrowed.quoted_in(item) or quoted(near, verdict.wording, _own_words(item))

    def _discreet(self, judged: Judged, verdict: Verdict, seen: list[Entry]) -> Verdict:
        """No gate holds a reason, a tag or a cue to the note's words, and a single word may give a secret away."""
        reason = verdict.reason
        for entry in seen:
            reason = reason.replace(f"“{redact(entry.title)}”", entry.path)
        if judged.judge in (EMBEDDED, SCREEN):
            return verdict.model_copy(update={"reason": reason})
        known = content_words("\n".join([*_own_words(judged.item), verdict.wording, *(each.path for each in seen)]))
        private = {word: each.path for each in reversed(seen) for word in content_words(words_of(each)) - known}

        def source_of(text: str) -> str:
            return min((private[word] for word in (content_words(text) - self._usual) & private.keys()), default="")

        def told(text: str) -> str:
            source = source_of(text)
            return f"The judge's reason is left out, since it uses words of {source}." if source else text

        section = verdict.section and verdict.section.model_copy(update={"reason": told(verdict.section.reason)})
        lists = {key: [text for text in getattr(verdict, key) if not source_of(text)] for key in ("tags", "cues")}
        return verdict.model_copy(update={"reason": told(reason), "section": section, **lists})

    @cached_property
    def _usual(self) -> set[str]:
        """The words in which judges are taught to reason."""
        return content_words(instructions(self._soul))


def _is_bare(verdict: Verdict) -> bool:
    return verdict.outcome == Action.MERGE and not (verdict.body.strip() or verdict.edits or verdict.description)


def _own_words(item: Screened) -> list[str]:
    case = item.case
    own = (f"{each.title}\n{each.text}" for each in case.neighbours if not split_name(each.id)[0])
    return [case.text, case.heading, *own, *(line.text for line in case.evidence if line.role != "assistant")]


def _held_for_quoting(judged: Judged, source: Entry) -> Result:
    reason = f"It quotes {source.path}, whose words only a person may put in another soul."
    return judged.result(Action.HOLD, reason)
