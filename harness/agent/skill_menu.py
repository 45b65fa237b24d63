"""The skills that a person may invoke by name: the soul's, the project's and their own."""

from typing import NamedTuple

from harness.agent.installed_skills import Skill
from harness.agent.project_files import ProjectFiles
from harness.base.config import Settings
from harness.base.errors import NotFoundError
from harness.base.project import Project
from harness.base.text import one_line
from harness.formats import skill_keys
from harness.formats.entry import EntryKind
from harness.instance.instance import Instance, Use, record_served
from harness.search import excerpts
from harness.search.index import Index
from harness.soul.links import split_name
from harness.soul.soul import Soul


class Item(NamedTuple):
    name: str
    description: str
    argument_hint: str
    # "soul", a linked soul, or its folder.
    source: str


class SkillMenu:
    """As the disk is when it is made."""

    def __init__(self, soul: Soul, project: Project, settings: Settings) -> None:
        self._soul, project = soul, project.with_root()
        with Index(soul, linked=True) as index:
            hits = index.of_kind(EntryKind.SKILL, project, with_manual=True)
        entries = (excerpts.still_servable(soul, hit.path, project, with_manual=True) for hit in hits)
        self._souls = {entry.name: entry for entry in entries if entry}
        files = ProjectFiles(soul, project.path, settings.number("instructions_budget"))
        self._installed = files.installed()
        self.problems = self._installed.problems if self._installed else []
        every = {name: (entry, _source(entry.path)) for name, entry in self._souls.items()}
        for name, each in self._installed.by_name.items() if self._installed else ():
            every[name] = (each.entry, one_line(each.place))
        self.items = [
            Item(one_line(name), one_line(entry.description), skill_keys.argument_hint(entry), source)
            for name, (entry, source) in sorted(every.items())
            if skill_keys.is_user_invocable(entry)
        ]

    def text(self, name: str, arguments: str, instance: Instance) -> str:
        """For the model, as the harness's words: a skill's text is not the person's."""
        name = name.removeprefix("skills/")
        entry = self._souls.get(name)
        if entry:
            folder = self._soul.place(entry.path).parent
            found: Skill | None = Skill(entry.path.removesuffix("/SKILL.md"), folder, entry, False, (folder.resolve(),))
        else:
            found = self._installed.find(name) if self._installed else None
        if not found:
            raise NotFoundError(f"There is no skill named {one_line(name, 80)!r}.", "/skills lists them.")
        if not skill_keys.is_user_invocable(found.entry):
            raise NotFoundError(
                f"The skill {one_line(name, 80)} is marked `user-invocable: false`.", "The agent loads it on need."
            )
        if entry:
            record_served(instance, [entry.path], Use.OPENED)
        text = found.text(self._soul, arguments.strip())
        reader = "read_knowledge" if entry else "read_file"
        return excerpts.wording(self._soul, "skill-invoked", skill=one_line(name), reader=reader, text=text)


def _source(path: str) -> str:
    holder = split_name(path)[0]
    return f"linked soul {holder}" if holder else "soul"
