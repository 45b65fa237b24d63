"""Putting entries into a soul as a person's editor or an import would."""

from harness.base.project import Project
from harness.base.text import first_sentence
from harness.formats import frontmatter
from harness.formats.entry import Entry


def write_lesson(soul, name, body, *, project=None, signed=False, **fields):
    """Returns its path. `signed` makes it look as a harvest leaves it."""
    path = f"knowledge/lessons/{name}.md"
    fields = {"type": "Lesson", "title": first_sentence(body, 70).rstrip("."), **fields}
    if project:
        fields |= {"scope": "project", "project": Project.at(project).with_root().as_dict()}
    if signed:
        digest = Entry(path, fields, body).digest
        fields["generated"] = {"by": "memory-harvest/test", "at": "2026-01-01T00:00:00+00:00", "digest": digest}
    (soul.path / path).write_text(frontmatter.write(fields, body))
    return path


def write_skill(soul, name, description, body="1. Do it.", **fields):
    path = f"skills/{name}/SKILL.md"
    (soul.path / path).parent.mkdir()
    (soul.path / path).write_text(frontmatter.write({"name": name, "description": description, **fields}, body))
    return path
