"""Plain markdown: a heading, the claim, and after a rule the metadata as a closing list."""

import re
from dataclasses import replace
from typing import Any

from harness.base import yaml_text
from harness.base.text import one_line
from harness.base.yaml_text import inline
from harness.formats import listings as generated
from harness.formats.entry import Entry
from harness.formats.frontmatter import differences
from harness.formats.keys import KNOWN, as_spelled, read_entry

_RULE = "\n---\n"
_OURS = "|".join(sorted(key.replace("_", "[ _-]") for key in KNOWN))
# Only our own keys may be bold or hold a space: any other such list is part of the claim.
_ITEM = re.compile(rf"[-*] +(?:([\w.-]+):|(?i:\**({_OURS})\**:\**))(?: |$)")

scaffold, listings = generated.scaffold, generated.after


def has_closing_list(text: str) -> bool:
    return bool(_split(text)[1])


def parse(path: str, text: str) -> Entry:
    prose, lines = _split(text)
    heading, _, rest = prose.strip("\n").partition("\n")
    fields: dict[str, Any] = {"title": heading[2:].strip()} if heading.startswith("# ") else {}
    body = (rest if fields else prose).strip("\n").rstrip()
    metadata, problem = _listed(lines, path)
    entry = read_entry(path, metadata, body, problem)
    return replace(entry, fields=fields | entry.fields)


def write(entry: Entry, previous: str | None = None) -> str:
    old_lines = _split(previous)[1] if previous else []
    old = _listed(old_lines, entry.path)[0]
    changes = differences(old, as_spelled(entry.fields, old))
    changes.pop("title", None)
    lines = []
    for line in old_lines:
        match = _ITEM.match(line)
        if not match or (key := match[1] or match[2]) not in changes:
            lines.append(line)
        elif (value := changes.pop(key)) is not None:
            lines.append(f"- {key}: {inline(value)}")
    lines += [f"- {key}: {inline(value)}" for key, value in changes.items() if value is not None]
    prose = f"# {one_line(entry.title)}\n\n{entry.body}\n"
    gap = "\n"
    if previous and old_lines:
        was, _, ending = previous.rpartition(_RULE)
        gap = ending[: len(ending) - len(ending.lstrip("\n"))]
        before = parse(entry.path, previous)
        prose = was if (before.title, before.body) == (entry.title, entry.body) else prose
    if not any(map(_ITEM.match, lines)):
        # A rule with no list under it would be read as a part of the claim.
        return "\n".join([prose.rstrip("\n"), *filter(None, lines)]) + "\n"
    return prose + _RULE + gap + "\n".join(lines) + "\n"


def _listed(lines: list[str], path: str) -> tuple[dict[str, Any], str]:
    items = (f"{match[1] or match[2]}: {line[match.end() :]}" for line in lines if (match := _ITEM.match(line)))
    return yaml_text.load_leniently("\n".join(items), path)


def _split(text: str) -> tuple[str, list[str]]:
    prose, rule, ending = text.rpartition(_RULE)
    lines = ending.strip().split("\n")
    is_list = all(_ITEM.match(line) or not line.strip() or line.startswith("<!--") for line in lines)
    return (prose, lines) if rule and is_list and any(map(_ITEM.match, lines)) else (text, [])
