"""The system prompt, assembled from a soul. What changes least comes first, so that providers' caches hit."""

from typing import NamedTuple

from harness.base import notices
from harness.base.bundled import load_prompt
from harness.base.config import Settings
from harness.base.project import Project
from harness.base.text import estimate_tokens, has_conflict_markers
from harness.instance.knowledge import Knowledge, recall_knowledge
from harness.search.indexing import Progress
from harness.soul.identity import Identity, outline
from harness.soul.soul import BRANCH, Soul

LARGE_MEMORY = 4000


class Prompt(NamedTuple):
    # Who the agent is; its memory and project; what was recalled for the task. An empty part is left out.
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
    def explanation(self) -> dict[str, object]:
        entries = [choice._asdict() for choice in self.knowledge.choices]
        return {"tokens": self.sizes, "budget": self.knowledge.budget, "entries": entries}


def build_prompt(
    soul: Soul,
    project: Project | None,
    task: str,
    settings: Settings,
    *,
    lexical: bool = False,
    progress: Progress | None = None,
) -> Prompt:
    budget = settings.number("recall_budget")
    knowledge = recall_knowledge(soul, project, task, budget, lexical=lexical, progress=progress)
    standing = {
        "SOUL.md": standing_text(soul, "SOUL.md"),
        "soul.yaml": identity_text(soul.identity()),
        "capture protocol": load_prompt("skills/capture-protocol/SKILL.md", soul.workspace.root),
    }
    slow = {"memory.md": memory_text(soul), "project": f"# Project\n\n{project.path}" if project else ""}
    groups = (standing, slow, {"knowledge": knowledge.text})
    parts = ["\n\n".join(filter(None, group.values())) for group in groups]
    sizes = {source: estimate_tokens(text) for group in groups for source, text in group.items()}
    return Prompt([part for part in parts if part], knowledge, sizes)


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


def standing_text(soul: Soul, path: str) -> str:
    """In the middle of a person's own git merge, the last committed version serves."""
    text = soul.read_optional(path)
    if has_conflict_markers(text):
        notices.warn(
            f"{soul.path / path} has conflict markers. Until they are resolved, the committed version is used."
        )
        text = soul.git.text("cat-file", "blob", f"{BRANCH}:{path}", check=False)
    return "" if has_conflict_markers(text) else text.strip()


def memory_text(soul: Soul) -> str:
    """memory.md is never cut. A large one costs every request, so a person hears of it."""
    text = standing_text(soul, "memory.md")
    if all(line in ("", "# Preferences", "# Notes", "# Decisions") for line in text.split("\n")):
        return ""
    if (tokens := estimate_tokens(text)) > LARGE_MEMORY:
        notices.warn(
            f"memory.md is about {tokens:,} tokens, and all of it goes into every request. "
            f"`soul learn {soul.path / 'memory.md'}` turns it into lessons that are recalled on need; then shorten it."
        )
    return f'<memory file="memory.md">\n{text}\n</memory>'
