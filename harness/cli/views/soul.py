"""A soul at a glance: who it is, and how much it holds."""

from typing import Any

from harness.base.text import count
from harness.cli.output import say, style
from harness.search.index import Index
from harness.soul.identity import outline
from harness.soul.soul import Soul


def soul_summary(soul: Soul) -> dict[str, Any]:
    identity = soul.identity()
    with Index(soul) as index:
        sections = index.counts()
    return {
        "soul": soul.name,
        "name": identity.name,
        "role": identity.role,
        "version": identity.version,
        "evolution": identity.evolution_count,
        "character": identity.character,
        "values": identity.values,
        "sections": sections,
        "path": str(soul.path),
    }


def show_soul(soul: Soul) -> None:
    summary = soul_summary(soul)
    say(style(summary["name"], bold=True), style(f"(evolution #{summary['evolution']})", dim=True))
    if summary["role"]:
        say(summary["role"])
    sections = "\n".join(
        f"{name or 'knowledge'}: {count(number, 'entry', 'entries')}" for name, number in summary["sections"].items()
    )
    parts = {
        "Character": summary["character"],
        "Values": outline(summary["values"]),
        "Knowledge and skills": sections or "Nothing yet. `soul run TASK` or `soul teach` starts it.",
    }
    for heading, text in parts.items():
        if text:
            say()
            say(style(heading, bold=True))
            say("  " + text.replace("\n", "\n  "))
    say()
    say(style(summary["path"], dim=True))
