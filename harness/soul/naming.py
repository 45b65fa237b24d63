"""What a person types for a file of the soul."""

import os
from pathlib import Path

from harness.base.errors import UsageError
from harness.soul.soul import Soul


def path_in(soul: Soul, name: str) -> str:
    """Relative to the soul. A whole path will do, and so will `lessons/NAME`, `skills/NAME` or an entry's bare name.

    What fits no file is returned as it is, since history may still know it.
    """
    root, given = Path(os.path.realpath(soul.path)), Path(os.path.realpath(name.replace("\0", "")))
    if given != root and given.is_relative_to(root) and os.path.exists(given):
        name = str(given.relative_to(root))
    name = os.path.normpath(name)
    if os.path.isabs(name) or name.split("/")[0] == ".." or "\0" in name:
        raise UsageError(f"{name} is not in the soul {soul.name}.", "Give a path as `soul recall` shows it.")
    stem = name.removesuffix(".md")
    guesses = [name, f"{name}/SKILL.md", f"{stem}.md", f"knowledge/{stem}.md", f"skills/{name}/SKILL.md"]
    guesses += [f"knowledge/{section}/{stem}.md" for section in soul.sections()]
    return next((guess for guess in guesses if os.path.isfile(root / guess)), name)
