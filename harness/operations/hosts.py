"""Writing a soul out for an agent that only reads files."""

import os
from pathlib import Path

from harness.agent.skill_copies import Effect, SkillCopy, copy_skills, skills_of
from harness.base import notices
from harness.base.errors import SoulError, UsageError
from harness.base.files import inside
from harness.base.project import Project
from harness.connect.brief import Brief, default_file, plan_export, plan_removal
from harness.connect.edits import Edit, remove_empty_folders
from harness.soul.soul import Soul


def export(
    soul: Soul,
    project: Project,
    file: Path | None,
    budget: int,
    skills_folder: Path | None,
    *,
    skills: bool,
    remove: bool,
    dry_run: bool,
) -> tuple[Edit, Brief | None, dict[Path, list[SkillCopy]]]:
    """Returns the file's edit, what its block holds, and what became of each skill in each folder."""
    folder = Path(project.path)
    file = file or default_file(folder)
    path = _destination(file, folder, soul)
    places = _skills_folders(skills_folder, file, folder, soul) if skills else []
    edit, brief = (plan_removal(path), None) if remove else plan_export(soul, project, path, budget)
    if not remove and (linked := ", ".join(each.name for each in soul.linked())):
        notices.warn(f"An export may be committed, so it leaves out what {soul.name} reads from {linked}.")
    if not dry_run:
        edit.apply()
    names = {} if remove else skills_of(soul, project, is_shared=True)
    copies = {place: copy_skills(soul, names, place, dry_run=dry_run) for place in places}
    for place, made in copies.items():
        if not dry_run and any(copy.action == Effect.DELETED for copy in made):
            remove_empty_folders(place, folder)
    return edit, brief, copies


def _skills_folders(given: Path | None, file: Path, folder: Path, soul: Soul) -> list[Path]:
    """Claude Code reads AGENTS.md as the others do, but takes skills only from a folder of its own."""
    claudes = folder / ".claude/skills"
    if given or file.name.upper().startswith("CLAUDE"):
        return [_destination(given or claudes, folder, soul)]
    shared = _destination(folder / ".agents/skills", folder, soul)
    try:
        return list(dict.fromkeys([shared, _destination(claudes, folder, soul)]))
    except UsageError as error:
        notices.warn(f"{error.message} Claude Code gets no skills; name its folder with --skills.")
        return [shared]


def _destination(given: Path, folder: Path, soul: Soul) -> Path:
    """A link in the project, as from CLAUDE.md to AGENTS.md, is followed only within it."""
    path = Path(os.path.abspath(given))
    try:
        path = inside(folder, str(path.relative_to(folder))) if path.is_relative_to(folder) else path.resolve()
    except SoulError as error:
        raise UsageError(error.message, "To write there, name the real path.") from None
    if path.is_relative_to(soul.workspace.souls_dir.resolve()):
        raise UsageError(f"{given} is inside a soul.", "Export into a project.")
    return path
