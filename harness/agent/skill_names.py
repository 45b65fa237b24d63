"""What a soul's skills are called: `deploy`, and a linked soul's `dev:deploy`."""

from collections.abc import Iterable

from harness.soul.links import linked_name, split_name


def skill_name(path: str) -> str:
    holder, own = split_name(path)
    return linked_name(holder, own.split("/")[1])


def find_skill(name: str, paths: Iterable[str]) -> str:
    """The first of the paths that is meant, or empty. A linked skill answers to its bare name too."""
    wanted = name.strip().removeprefix("skills/").removesuffix("/SKILL.md").strip("/")
    for path in paths:
        if wanted in (skill_name(path), path.split("/")[1], path.removesuffix("/SKILL.md")):
            return path
    return ""
