"""The system prompt, assembled from a soul.

What changes least comes first, so that providers' caches hit. The part that comes from knowledge and skills costs the
same in a soul of any size.
"""

from collections.abc import Iterator
from string import punctuation
from typing import Any, NamedTuple

from harness.agent.page import (
    LAST,
    Page,
    Standing,
    add_standing_rules,
    linked_memories,
    standing_text,
    without_unused_headings,
)
from harness.agent.project_files import ProjectFiles
from harness.agent.surroundings import surroundings
from harness.base import notices
from harness.base.bundled import load_prompt
from harness.base.config import Settings
from harness.base.project import Project
from harness.base.text import estimate_tokens, one_line
from harness.formats.entry import Entry, EntryKind
from harness.search import excerpts
from harness.search.coverage import Coverage
from harness.search.database import Progress
from harness.search.excerpts import Choice, Form
from harness.search.index import Hit, Index
from harness.search.words import terms
from harness.soul.identity import Identity, outline
from harness.soul.links import linked_name
from harness.soul.soul import Soul

MOST_RECALLED = 8

_CONSIDERED = 12
_MOST_LISTED = 40
_MOST_SECTIONS = 12
BUDGET_REMEDY = "Raise it with `soul config recall_budget TOKENS`, or shorten, unpin or `soul forget` some rules."

LARGE_MEMORY = 4000


class Knowledge(NamedTuple):
    text: str
    # The entries that were served, best first. A skill is among them only if it bears on the task.
    recalled: list[str]
    choices: list[Choice]
    budget: int
    standing: Standing
    # For a person, where the budget is too small for the standing rules.
    warning: str = ""
    # How many files the index did not hold yet.
    unread: int = 0


def recall_knowledge(
    soul: Soul,
    project: Project | None,
    task: str,
    budget: int,
    *,
    lexical: bool = False,
    progress: Progress | None = None,
) -> Knowledge:
    """At most `budget` tokens: standing rules, a map, skills, and what bears on the task, else the newest."""
    project = project.with_root() if project else None
    coverage = Coverage(progress)
    with Index(soul, coverage, linked=True) as index:
        counts = index.counts(project or Project(path=""))
        if task.strip():
            hits = index.search(task, project, _CONSIDERED, lexical=lexical)
        else:
            hits = [hit._replace(relevant=True) for hit in index.newest(project, MOST_RECALLED)]
        rules, skills = index.rules(project), index.of_kind(EntryKind.SKILL, project, _MOST_LISTED)
    caveat = coverage.caveat(soul.workspace)
    if not counts:
        return Knowledge(caveat, [], [], budget, Standing([]), unread=coverage.unread)
    relevant = {hit.path: hit for hit in hits if hit.relevant}
    # Should not all fit, those that bear on the task do.
    rules.sort(key=lambda hit: (not hit.is_pinned, hit.path not in relevant))
    page = Page(max(0, budget - estimate_tokens(caveat)))
    standing = add_standing_rules(page, soul, project, [relevant.get(hit.path, hit) for hit in rules], "#")
    is_crowded = 2 * page.room < budget
    rest = _Rest(page, soul, project, task, standing.choices)
    concepts = [hit for hit in relevant.values() if hit.kind != EntryKind.SKILL and hit.path not in rest.choices]
    rest.add(counts, concepts, [hit for hit in (*relevant.values(), *skills) if hit.kind == EntryKind.SKILL])
    for hit in hits:
        rest.leave_out(hit, rest.why(hit) if not hit.relevant else f"only the best {MOST_RECALLED} are given")
    where = f"the prompt's recall_budget of {budget:,} tokens"
    warning = standing.warning(where, BUDGET_REMEDY, "`soul prompt --explain`")
    if not warning and is_crowded and concepts and not rest.choices[concepts[0].path].is_given:
        warning = f"Standing rules fill {where}, and leave no room for {one_line(concepts[0].path)}. {BUDGET_REMEDY}"
    given = [path for path, choice in rest.choices.items() if choice.is_given]
    matched = [path for path in relevant if rest.choices[path].form != Form.LEFT_OUT]
    recalled = list(dict.fromkeys([*matched, *given]))
    text = "\n\n".join(filter(None, (page.render(), caveat)))
    return Knowledge(text, recalled, list(rest.choices.values()), budget, standing, warning, coverage.unread)


class _Rest:
    """What follows the standing rules. What depends least on the task is printed first."""

    def __init__(self, page: Page, soul: Soul, project: Project | None, task: str, rules: list[Choice]) -> None:
        self._page, self._soul, self._project = page, soul, project
        self._spellings = {term: word.strip(punctuation) for word in task.split()[:2000] for term in terms(word)}
        self.choices = {choice.path: choice for choice in rules}

    def add(self, counts: dict[str, int], concepts: list[Hit], skills: list[Hit]) -> None:
        page = self._page
        overview = excerpts.wording(self._soul, "knowledge", sections=_sections(counts))
        heading = excerpts.wording(self._soul, "entries")
        if 2 * estimate_tokens(overview + heading) > page.room:
            overview, heading = "", heading.partition("\n")[0]
        page.open("map")
        page.open("skill", excerpts.wording(self._soul, "skills"), is_sorted=True)
        page.open("entry", heading, "\n\n")
        page.put("map", "map", overview)
        page.take_turns({"entry": self._entries(concepts), "skill": self._skills(skills, counts.get("skills", 0))})

    def _skills(self, hits: list[Hit], total: int) -> Iterator[Hit]:
        page = self._page
        unlisted = total - sum(choice.form == Form.LISTED for choice in self.choices.values())
        has_room = unlisted > 0 and page.put("skill", LAST, _more_skills(unlisted))
        for hit in hits:
            if hit.path not in self.choices and (entry := self._read(hit)):
                text = excerpts.bullets(self._soul, entry, self._project).bare
                if has_room and page.put("skill", hit.path, text):
                    unlisted -= 1
                    reason = self.why(hit) if hit.score else "skills are listed by description"
                    self._chose(hit, Form.LISTED, reason, text)
                self.leave_out(hit, "the budget was full")
                yield hit
        page.put("skill", LAST, _more_skills(unlisted) if unlisted > 0 and len(page.blocks("skill")) > 1 else "")

    def _entries(self, hits: list[Hit]) -> Iterator[Hit]:
        """Every entry gets its summary. What is left then buys the best one whole, and short ones."""
        page = self._page
        wholes: list[tuple[Hit, str]] = []
        for hit in hits:
            if len(wholes) < MOST_RECALLED and (entry := self._read(hit)):
                brief = excerpts.brief(self._soul, entry, self._project)
                # Spelling a document takes a while, and only the best one could be given whole.
                is_too_long = wholes and len(entry.body) > 6 * excerpts.SHORT_ENTRY
                whole = "" if is_too_long else excerpts.whole(self._soul, entry, self._project)
                forms = [whole, brief] if 0 < len(whole) < len(brief) + 200 else [brief]
                if text := next((each for each in forms if page.put("entry", hit.path, each)), ""):
                    self._chose(hit, Form.WHOLE if text == whole else Form.SHORTENED, self.why(hit), text)
                    wholes.append((hit, whole))
                self.leave_out(hit, "the budget was full")
                yield hit
        for position, (hit, whole) in enumerate(wholes):
            if (position == 0 or 0 < estimate_tokens(whole) <= excerpts.SHORT_ENTRY) and page.put(
                "entry", hit.path, whole
            ):
                self._chose(hit, Form.WHOLE, self.why(hit), whole)
                yield hit

    def leave_out(self, hit: Hit, reason: str) -> None:
        if hit.path not in self.choices:
            self._chose(hit, Form.LEFT_OUT, reason, "")

    def why(self, hit: Hit) -> str:
        if not hit.score:
            return "among the newest, since no task was given"
        shared = list(dict.fromkeys(one_line(self._spellings.get(term, term), 40) for term in hit.matched))
        evidence = [f"shares {', '.join(shared[:6])}"] if shared else []
        evidence += [] if hit.meaning is None else [f"meaning {hit.meaning:.2f}"]
        evidence += [] if hit.standing is None else [f"meaning {hit.standing:.1f} times what is needed"]
        return ("" if hit.relevant else "too weak a match: ") + "; ".join(evidence)

    def _read(self, hit: Hit) -> Entry | None:
        if not (entry := excerpts.still_servable(self._soul, hit.path, self._project)):
            self.leave_out(hit, "its file changed while the prompt was built")
        return entry

    def _chose(self, hit: Hit, form: Form, reason: str, text: str) -> None:
        self.choices[hit.path] = Choice.of(hit, self._project, form, reason, text)


def _more_skills(number: int) -> str:
    return f"- … and {number:,} more, which `recall` finds"


def _sections(counts: dict[str, int]) -> str:
    largest = sorted(counts, key=lambda name: -counts[name])[:_MOST_SECTIONS]
    named = [f"{one_line(name, 40) or 'unfiled'} ({number:,})" for name, number in counts.items() if name in largest]
    return ", ".join(named) + (f" and {len(counts) - len(named)} more sections" if len(counts) > len(named) else "")


class Prompt(NamedTuple):
    # Who the agent is; its project and memory; what was recalled, and the surroundings. An empty part is left out.
    parts: list[str]
    knowledge: Knowledge
    # Estimated tokens by source.
    sizes: dict[str, int]

    @property
    def text(self) -> str:
        return "\n\n".join(self.parts)

    @property
    def recalled(self) -> list[str]:
        return self.knowledge.recalled

    @property
    def whole(self) -> set[str]:
        return {choice.path for choice in self.knowledge.choices if choice.form == Form.WHOLE}

    @property
    def explanation(self) -> dict[str, object]:
        entries = [choice._asdict() for choice in self.knowledge.choices]
        return {"tokens": self.sizes, "budget": self.knowledge.budget, "entries": entries}

    def as_dict(self) -> dict[str, Any]:
        unread = {"unindexed": self.knowledge.unread} if self.knowledge.unread else {}
        return {"prompt": self.text, "recalled": self.recalled, "explanation": self.explanation, **unread}


def build_prompt(
    soul: Soul,
    project: Project | None,
    task: str,
    settings: Settings,
    *,
    lexical: bool = False,
    progress: Progress | None = None,
    with_surroundings: bool = True,
    folder: str = "",
) -> Prompt:
    """Another agent is told its surroundings by its host. `folder` is where the person stands, if not here."""
    budget = settings.number("recall_budget")
    knowledge = recall_knowledge(soul, project, task, budget, lexical=lexical, progress=progress)
    if knowledge.warning:
        notices.warn(knowledge.warning)
    standing = {
        "SOUL.md": standing_text(soul, "SOUL.md"),
        "soul.yaml": identity_text(soul.identity()),
        "capture protocol": load_prompt("skills/capture-protocol/SKILL.md", soul.workspace.root),
    }
    files_budget = settings.number("instructions_budget")
    slow = {
        "project": f"# Project\n\n{project.path}" if project else "",
        "project files": ProjectFiles(soul, project.path, files_budget, folder).for_prompt() if project else "",
        "memory.md": memory_text(soul),
        **_from_links(soul),
    }
    # No part of their own: that would take one of the three cache marks from what is stable.
    fast = {"knowledge": knowledge.text, "surroundings": surroundings(soul, project) if with_surroundings else ""}
    groups = (standing, slow, fast)
    parts = ["\n\n".join(filter(None, group.values())) for group in groups]
    sizes = {source: estimate_tokens(text) for group in groups for source, text in group.items()}
    return Prompt([part for part in parts if part], knowledge, sizes)


def _from_links(soul: Soul) -> dict[str, str]:
    if not (explanation := excerpts.about_links(soul)):
        return {}
    files = {linked_name(name, "memory.md"): text for name, text in linked_memories(soul).items()}
    return {name: _as_memory(name, text) for name, text in files.items()} | {"links": explanation}


def _as_memory(name: str, text: str) -> str:
    if (tokens := estimate_tokens(text)) > LARGE_MEMORY:
        notices.warn(f"{name} is about {tokens:,} tokens, and all of it goes into every request. Shorten it.")
    return f'<memory file="{name}">\n{text}\n</memory>'


def identity_text(identity: Identity) -> str:
    facts = {"Name": identity.name, "Role": identity.role, "Version": identity.version}
    sections = {
        "Character": identity.character,
        "Values": outline(identity.values),
        "Principles": outline(identity.principles),
        "Code preferences": outline(identity.code_preferences),
    }
    head = "\n".join(f"{label}: {value}" for label, value in facts.items() if value)
    return "\n\n".join(["# Identity", head, *(f"## {title}\n\n{text}" for title, text in sections.items() if text)])


def memory_text(soul: Soul) -> str:
    """memory.md is never cut. A large one costs every request, so a person hears of it."""
    text = standing_text(soul, "memory.md")
    if not without_unused_headings(text):
        return ""
    if (tokens := estimate_tokens(text)) > LARGE_MEMORY:
        notices.warn(
            f"memory.md is about {tokens:,} tokens, and all of it goes into every request. "
            f"`soul learn {soul.path / 'memory.md'}` turns it into lessons that are recalled on need; then shorten it."
        )
    return f'<memory file="memory.md">\n{text}\n</memory>'
