"""A soul in few words: for a session that has no task yet, or exported to a file that every session reads."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from harness.agent.page import (
    Page,
    Standing,
    add_standing_rules,
    linked_memories,
    standing_text,
    without_unused_headings,
)
from harness.agent.system_prompt import identity_text
from harness.base.bundled import load_prompt
from harness.base.errors import UsageError
from harness.base.files import inside
from harness.base.project import Project
from harness.base.secrets import redact
from harness.base.text import estimate_tokens
from harness.connect.edits import Edit, read_exactly
from harness.formats import marked_block
from harness.formats.entry import Entry, EntryKind
from harness.search import excerpts
from harness.search.coverage import Coverage
from harness.search.excerpts import Form
from harness.search.index import Hit, Index
from harness.soul.soul import Soul

# In estimated tokens, which keeps under both caps: Claude Code's 10,000 characters and Codex's 2,500 tokens.
SESSION_BUDGET = 2450

# As long as a session's id, so that a preview has the same room.
_ANY_INSTANCE = "claude-000000000000"
_SHORTEST_LINE = 12
_LONGEST_LESSON = 500
_STATE = "Your state when this session was last active"
_WHO = "Who you are"
SMALLEST_BUDGET = 200
_NAMES = ("AGENTS.md", "CLAUDE.md")
_RESERVE = estimate_tokens(marked_block.START + marked_block.END) + 2


class Brief(NamedTuple):
    text: str
    given: list[str]
    left_out: int
    standing: Standing
    is_identity_cut: bool
    # Those of `given` that are there only by their descriptions.
    shortened: set[str]


def wording(soul: Soul, name: str, **values: object) -> str:
    return load_prompt(f"agents/hosted/{name}.md", soul.workspace.root, soul=soul.name, **values)


def session_brief(soul: Soul, project: Project | None, instance: str = _ANY_INSTANCE, state: str = "") -> Brief:
    opening = f"{wording(soul, 'session', instance=instance)}\n\n{excerpts.about_links(soul)}".strip()
    return build_brief(soul, project, opening, SESSION_BUDGET, state)


def brief_on_resuming(soul: Soul, project: Project | None, brief: Brief, shown: set[str], state: str) -> Brief:
    """Only the state, and those of the brief's entries that the session has not seen."""
    page = Page(SESSION_BUDGET)
    title = "Learned since this session began"
    page.open(title, f"## {title}")
    unseen = (excerpts.still_servable(soul, path, project) for path in brief.given if path not in shown)
    given = [each.path for each in unseen if each and page.put(title, each.path, _bullet(soul, each, project))]
    page.take_turns({_STATE: page.pour(_STATE, f"## {_STATE}", state.strip(), "…")})
    return brief._replace(text=page.render(), given=given)


def session_remedy(soul: Soul) -> str:
    return (
        f"The agent caps its size, so shorten {soul.path / 'memory.md'}, or shorten, unpin or `soul forget` "
        "some rules. `soul run --runtime` has no such cap."
    )


def session_warning(soul: Soul, brief: Brief) -> str:
    return brief.standing.warning("a connected session's brief", session_remedy(soul), "`soul doctor`")


def build_brief(
    soul: Soul, project: Project | None, opening: str, budget: int, state: str = "", *, is_shared: bool = False
) -> Brief:
    """At most `budget` tokens, which must leave room for `opening`. A shared one has nothing local or linked."""
    project = project.with_root() if project else None
    coverage = Coverage()
    with Index(soul, coverage, linked=not is_shared) as index:
        most = budget // _SHORTEST_LINE
        local = excerpts.only_on_this_machine(index, project) if is_shared else set()
        total = sum(index.counts(project or Project(path="")).values()) - len(local)
        rules, skills, others = (
            [hit for hit in hits if hit.path not in local]
            for hits in (
                index.rules(project),
                index.of_kind(EntryKind.SKILL, project, most),
                index.newest(project, most),
            )
        )
    opening = "\n\n".join(filter(None, (opening, coverage.caveat(soul.workspace))))
    page = Page(max(0, budget - estimate_tokens(opening + wording(soul, "more", number=f"{total:,}")) - 1))
    memory = without_unused_headings(standing_text(soul, "memory.md"))
    for name, text in ({} if is_shared else linked_memories(soul)).items():
        memory += f"\n\n# From the linked soul {name}\n\n{text}"
    standing = add_standing_rules(page, soul, project, rules, "##", memory.strip())
    given = [choice.path for choice in standing.choices if choice.is_given]
    shown = {choice.path for choice in standing.choices if choice.form != Form.LEFT_OUT}
    shortened = {choice.path for choice in standing.choices if choice.form == Form.SHORTENED}
    ruled = {hit.path for hit in rules}

    def listing(title: str, hits: list[Hit]) -> Iterator[Hit]:
        for hit in hits:
            is_wanted = page.room >= estimate_tokens(hit.path) and hit.path not in ruled
            entry = excerpts.still_servable(soul, hit.path, project) if is_wanted else None
            if entry and page.put(title, hit.path, _bullet(soul, entry, project)):
                shown.add(hit.path)
                given.extend([] if entry.is_skill else [hit.path])
                shortened.update([hit.path] if _is_long(entry) else [])
                yield hit

    documents = {
        _STATE: state.strip(),
        _WHO: f"{standing_text(soul, 'SOUL.md')}\n\n{identity_text(soul.identity())}".strip(),
    }
    steps: dict[str, Iterator[object]]
    steps = {title: page.pour(title, f"## {title}", text, "…") for title, text in documents.items()}
    # What was learned in this project is likelier to matter here than what holds anywhere.
    others.sort(key=lambda hit: not hit.fields.get("project"))
    for title, hits in {"Skills": skills, "What earlier sessions learned": others}.items():
        page.open(title, f"## {title}")
        steps[title] = listing(title, hits)
    page.take_turns(steps)
    left_out = max(0, total - len(shown))
    more = wording(soul, "more", number=f"{left_out:,}") if left_out else ""
    is_identity_cut = bool(page.left_out[_WHO])
    text = "\n\n".join(filter(None, [opening, page.render(), more]))
    return Brief(text, given, left_out, standing, is_identity_cut, shortened)


def _bullet(soul: Soul, entry: Entry, project: Project | None) -> str:
    forms = excerpts.bullets(soul, entry, project)
    return forms.shortened if _is_long(entry) else forms.with_path


def _is_long(entry: Entry) -> bool:
    return len(entry.claim) > _LONGEST_LESSON


def default_file(folder: Path) -> Path:
    """The one that has our block, else the one that exists, else AGENTS.md."""
    texts = {name: read_exactly(inside(folder, name)) for name in _NAMES if (folder / name).exists()}
    marked = (name for name, text in texts.items() if marked_block.find_blocks(text or "", name))
    return folder / next(marked, next(iter(texts), _NAMES[0]))


def plan_export(soul: Soul, project: Project, path: Path, budget: int) -> tuple[Edit, Brief]:
    """The block, markers included, is at most `budget` tokens."""
    before, opening, room = read_exactly(path), wording(soul, "export"), budget - _RESERVE
    while True:
        brief = build_brief(soul, project, opening, room, is_shared=True)
        # The file is likely to be committed, and memory.md is as a person wrote it.
        brief = brief._replace(text=redact(brief.text))
        excess = estimate_tokens(marked_block.with_block(None, brief.text, "")) - budget
        if excess <= 0:
            return Edit(path, before, marked_block.with_block(before, brief.text, str(path))), brief
        if room <= 0:
            raise UsageError(f"A budget of {budget} tokens has no room for the block's opening.", "Raise --budget.")
        room -= max(excess, 10)  # Redaction and escaping can lengthen a line.


def plan_removal(path: Path) -> Edit:
    before = read_exactly(path)
    return Edit(path, before, before and marked_block.block_removed(before, str(path)))
