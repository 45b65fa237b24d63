"""The files that a new soul starts with."""

from harness.base import bundled, yaml_writer
from harness.base.config import parse_setting
from harness.base.errors import UsageError
from harness.base.files import read_text
from harness.formats.interface import knowledge_format

DEFAULT_TEMPLATE = "developer"
EMPTY_MEMORY = "# Preferences\n\n# Notes\n\n# Decisions\n"

_FOLDER = bundled.ROOT / "souls" / "_templates"


def template_names() -> list[str]:
    return sorted(folder.name for folder in _FOLDER.iterdir() if folder.is_dir())


def identity_text(name: str, template: str = DEFAULT_TEMPLATE, format_name: str = "okf", review: str = "auto") -> str:
    if template not in template_names():
        raise UsageError(f"There is no template named {template!r}.", f"Choose from: {', '.join(template_names())}.")
    values = {"name": yaml_writer.inline(name), "knowledge_format": format_name, "review": review}
    return bundled.load_prompt(f"souls/_templates/{template}/soul.yaml", **values) + "\n"


def starting_files(name: str, template: str, format_name: str, review: str) -> dict[str, str]:
    parse_setting("review", review, "flag")
    return {
        "soul.yaml": identity_text(name, template, format_name, review),
        "SOUL.md": read_text(_FOLDER / template / "SOUL.md"),
        "memory.md": EMPTY_MEMORY,
        "skills/.gitkeep": "",
        **knowledge_format(format_name).scaffold(),
    }
