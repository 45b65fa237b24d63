"""The part of a prompt that comes from knowledge and skills. It costs the same in a soul of any size."""

from collections.abc import Callable
from string import punctuation
from typing import NamedTuple

from harness.base.project import Project
from harness.base.text import estimate_tokens, one_line
from harness.formats.entry import Entry
from harness.instance import serving
from harness.search.index import Hit, Index
from harness.search.indexing import Progress
from harness.search.words import terms
from harness.soul.soul import Soul

MOST_RECALLED = 8

# The most of the budget that each may take. What they leave goes to the recalled entries.
_PREFERENCE_SHARE = 0.25
_SKILL_SHARE = 0.3
_CONSIDERED = 12
_MOST_LISTED = 40
_MOST_SECTIONS = 12


class Choice(NamedTuple):
    """What became of one entry, and why."""

    path: str
    title: str
    # whole, shortened, listed (a skill by its description) or left out.
    form: str
    reason: str
    tokens: int = 0
    score: float | None = None
    doubts: tuple[str, ...] = ()


class Knowledge(NamedTuple):
    text: str
    # The entries that were given, best first. A skill that is merely listed is not among them.
    recalled: list[str]
    choices: list[Choice]
    budget: int


def recall_knowledge(
    soul: Soul,
    project: Project | None,
    task: str,
    budget: int,
    *,
    lexical: bool = False,
    progress: Progress | None = None,
) -> Knowledge:
    """At most `budget` tokens: a map, preferences, skills, and what bears on the task, or with no task the newest."""
    project = project.with_root() if project else None
    with Index(soul, progress) as index:
        counts = index.counts(project or Project(path=""))
        if task.strip():
            hits = index.search(task, project, _CONSIDERED, lexical=lexical)
        else:
            hits = [hit._replace(relevant=True) for hit in index.newest(project, MOST_RECALLED)]
        preferences, skills = (index.of_kind(kind, project, _MOST_LISTED) for kind in ("preference", "skill"))
    if not counts:
        return Knowledge("", [], [], budget)
    page = _Page(soul, project, task, budget, counts)
    relevant = [hit for hit in hits if hit.relevant]
    # The best entry goes in first, so that a small budget is not used up by lists.
    concepts = [hit for hit in relevant if hit.kind not in ("skill", "preference")]
    page.add_entries(concepts[:1])
    page.add_list("preference", [*relevant, *preferences], _PREFERENCE_SHARE, "preferences bear on every task")
    page.add_list("skill", [*relevant, *skills], _SKILL_SHARE, "skills are listed by description")
    page.add_entries([hit for hit in relevant if hit.kind != "skill"])
    page.lengthen_entries()
    for hit in hits:
        page.leave_out(hit, page.why(hit) if not hit.relevant else f"only the best {MOST_RECALLED} are given")
    given = [path for path, choice in page.choices.items() if choice.form in ("whole", "shortened")]
    matched = [hit.path for hit in relevant if page.choices[hit.path].form != "left out"]
    return Knowledge(page.render(), list(dict.fromkeys([*matched, *given])), list(page.choices.values()), budget)


class _Page:
    """The text as it grows. Each addition is measured with all of the rest, so the budget holds exactly."""

    def __init__(self, soul: Soul, project: Project | None, task: str, budget: int, counts: dict[str, int]) -> None:
        self._soul, self._project, self._budget = soul, project, budget
        self._spellings = {term: word.strip(punctuation) for word in task.split()[:2000] for term in terms(word)}
        self._skills = counts.get("skills", 0)
        self._blocks: dict[str, dict[str, str]] = {"preference": {}, "skill": {}, "entry": {}}
        self._headings = {
            "preference": "## Preferences",
            "skill": serving.wording(soul, "skills"),
            "entry": serving.wording(soul, "entries"),
        }
        self._map = serving.wording(soul, "knowledge", sections=_sections(counts))
        if 2 * estimate_tokens(self._map + self._headings["entry"]) > budget:
            self._map, self._headings["entry"] = "", self._headings["entry"].partition("\n")[0]
        self._entries: dict[str, Entry] = {}
        self.choices: dict[str, Choice] = {}

    def render(self) -> str:
        """What depends least on the task comes first."""
        sections = [self._map]
        for name, blocks in self._blocks.items():
            texts = list(blocks.values()) if name == "entry" else sorted(blocks.values())
            if name == "skill" and 0 < len(texts) < self._skills:
                texts.append(f"- … and {self._skills - len(texts):,} more, which `recall` finds")
            if texts:
                sections += [self._headings[name], ("\n\n" if name == "entry" else "\n").join(texts)]
        return "\n\n".join(filter(None, sections))

    def add_list(self, kind: str, hits: list[Hit], share: float, reason: str) -> None:
        room = int(self._budget * share)
        for hit in hits:
            if hit.kind == kind and hit.path not in self.choices and (entry := self._read(hit)):
                text = serving.line(self._soul, entry, self._project)
                if estimate_tokens(text) <= room and self._put(kind, hit.path, text):
                    room -= estimate_tokens(text)
                    form = "listed" if entry.is_skill else "whole" if one_line(entry.claim) in text else "shortened"
                    self._chose(hit, form, self.why(hit) if hit.score else reason, text)
                else:
                    self.leave_out(hit, f"the {kind}s' share of the budget was full")

    def add_entries(self, hits: list[Hit]) -> None:
        for hit in hits:
            is_in = any(hit.path in blocks for blocks in self._blocks.values())
            if is_in or len(self._blocks["entry"]) >= MOST_RECALLED or not (entry := self._read(hit)):
                continue
            forms = {"whole": self._spell(serving.whole, entry), "shortened": self._spell(serving.brief, entry)}
            form = "whole" if len(forms["whole"]) < len(forms["shortened"]) + 200 else "shortened"
            form = next((each for each in (form, "shortened") if self._put("entry", hit.path, forms[each])), "")
            if form:
                self._chose(hit, form, self.why(hit), forms[form])
            else:
                self.leave_out(hit, "the budget was full")

    def lengthen_entries(self) -> None:
        """Every entry has its summary by now. What is left of the budget buys the best one whole, and short ones."""
        for position, path in enumerate(self._blocks["entry"]):
            text = self._spell(serving.whole, self._entries[path])
            if (position == 0 or estimate_tokens(text) <= serving.SHORT_ENTRY) and self._put("entry", path, text):
                self.choices[path] = self.choices[path]._replace(form="whole", tokens=estimate_tokens(text))

    def leave_out(self, hit: Hit, reason: str) -> None:
        if hit.path not in self.choices:
            self._chose(hit, "left out", reason, "")

    def why(self, hit: Hit) -> str:
        if not hit.score:
            return "among the newest, since no task was given"
        shared = list(dict.fromkeys(one_line(self._spellings.get(term, term), 40) for term in hit.matched))
        evidence = [f"shares {', '.join(shared[:6])}"] if shared else []
        evidence += [] if hit.meaning is None else [f"meaning {hit.meaning:.2f}"]
        return ("" if hit.relevant else "too weak a match: ") + "; ".join(evidence)

    def _spell(self, form: Callable[[Soul, Entry, Project | None], str], entry: Entry) -> str:
        return form(self._soul, entry, self._project)

    def _read(self, hit: Hit) -> Entry | None:
        if entry := serving.still_servable(self._soul, hit.path, self._project):
            self._entries[hit.path] = entry
        else:
            self.leave_out(hit, "its file changed while the prompt was built")
        return entry

    def _put(self, name: str, path: str, text: str) -> bool:
        before = self._blocks[name]
        self._blocks[name] = before | {path: text}
        if estimate_tokens(self.render()) > self._budget:
            self._blocks[name] = before
            return False
        return True

    def _chose(self, hit: Hit, form: str, reason: str, text: str) -> None:
        reasons = tuple(hit.doubts(self._project))
        score = round(hit.score, 3) if hit.score else None
        self.choices[hit.path] = Choice(hit.path, hit.title, form, reason, estimate_tokens(text), score, reasons)


def _sections(counts: dict[str, int]) -> str:
    largest = sorted(counts, key=lambda name: -counts[name])[:_MOST_SECTIONS]
    named = [f"{one_line(name, 40) or 'unfiled'} ({number:,})" for name, number in counts.items() if name in largest]
    return ", ".join(named) + (f" and {len(counts) - len(named)} more sections" if len(counts) > len(named) else "")
