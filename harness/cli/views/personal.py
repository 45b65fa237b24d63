"""What the slash commands and the plain commands of the same names both do. Each prints, and returns its JSON."""

import difflib
import re
import shutil
import sys
import textwrap
from collections.abc import Callable, Sequence
from typing import Any

from harness.base.errors import UsageError
from harness.base.project import Project
from harness.base.secrets import REDACTED
from harness.base.text import count, one_line
from harness.chat.memory_db import MemoryDb, Said
from harness.cli import output
from harness.cli.aiming import aimed
from harness.cli.output import say, style
from harness.cli.views.item import local_time
from harness.language.sentences import sentences
from harness.operations import curation
from harness.operations.curation import Match
from harness.providers.model import Model
from harness.soul.soul import Soul

Facts = dict[str, Any]
# Puts a question to the person. None is no answer.
Question = Callable[[str], str | None]

DEFAULT_HISTORY = 10

_YES = ("y", "yes")
_SHOWN_OF_A_MESSAGE = 600


def remember(soul: Soul, text: str) -> Facts:
    done = curation.remember(soul, text)
    say(f"{'Remembered' if done.commit else 'Already'} under {done.section}: {done.text}")
    if done.text.count(REDACTED) > text.count(REDACTED):
        output.progress("What looked like a secret was left out.")
    return done._asdict()


def forget(soul: Soul, project: Project, text: str, ask: Question | None, *, everything: bool = False) -> Facts:
    chosen, commit = curation.forget(soul, project, text, list if everything else lambda matches: _choose(matches, ask))
    for match in chosen:
        say("Forgot:", *_described(match))
    _undo_line(commit) if commit else say("Nothing was forgotten.")
    linked = curation.held_by_links(soul, text, project)
    for line in linked.values():
        say(line)
    facts: Facts = {"forgotten": [match._asdict() for match in chosen], "commit": commit}
    return facts | ({"linked": list(linked)} if linked else {})


def _choose(matches: list[Match], ask: Question | None) -> list[Match]:
    say(f"{len(matches)} things match:")
    for number, match in enumerate(matches, start=1):
        say(style(f"{number:>3}.", "cyan"), *_described(match))
    if ask is None:
        raise UsageError("Several things match, so none was forgotten.", "Give more of the text, or add --all.")
    answer = (ask("Forget which? Numbers, [a]ll, or Enter for none: ") or "").strip().lower()
    if answer in ("a", "all", *_YES):
        return matches
    by_number = {str(number): match for number, match in enumerate(matches, start=1)}
    numbers = [] if answer in ("n", "no", "none") else answer.replace(",", " ").split()
    if not all(number in by_number for number in numbers):
        raise UsageError(f"The choices were 1 to {len(matches)}, so nothing was forgotten.", "Try again.")
    return [by_number[number] for number in dict.fromkeys(numbers)]


def _described(match: Match) -> tuple[str, str]:
    place = f"{match.path}, {match.section}".rstrip(", ") if match.path == curation.MEMORY_PATH else match.path
    return one_line(match.text, 200), style(f"({place})", dim=True)


def memory(soul: Soul, remember_command: str) -> Facts:
    facts, linked = curation.memory(soul), curation.linked_memories(soul)
    if facts["items"]:
        for line in facts["text"].strip().split("\n"):
            say(style(line, bold=True) if line.startswith("#") else line)
    else:
        nothing = f"{soul.name} has no memory of its own yet" if linked else "Nothing is remembered yet"
        say(f"{nothing}. `{remember_command} TEXT` adds a line.")
    for name, size in linked.items():
        say(f"It also reads {count(size, 'line')} that the linked soul {name} remembers: `soul memory -s {name}`.")
    output.progress(f"\nYou can edit it: {facts['path']}")
    return facts | ({"linked": linked} if linked else {})


def history(database: MemoryDb, soul: Soul, project: Project, arguments: Sequence[str], search: str = "") -> Facts:
    """`arguments` are a number, words to look for, or both."""
    has_number = bool(arguments and re.fullmatch(r"-?[0-9]{1,30}", arguments[0]))
    limit = int(arguments[0]) if has_number else DEFAULT_HISTORY
    if limit < 0:
        raise UsageError(f"{limit} is not a number of messages.", "Give 1 or more, or 0 for all.")
    words = list(arguments[has_number:])
    if words[1:] and words[0] in ("search", "--search"):
        words.pop(0)
    words += search.split()
    messages = database.history(soul.name, project, limit, words)
    show_messages(messages, soul, words)
    if not messages:
        what = f"No message in {project.name} holds {' '.join(words)!r}." if words else ""
        say(what or f"Nothing has been said in {project.name} yet.")
    return {"project": project.path, "messages": [message._asdict() for message in messages]}


def show_messages(messages: Sequence[Said], soul: Soul, words: Sequence[str] = ()) -> None:
    names = {"user": style("you", "green", bold=True), "assistant": style(soul.identity().name, "cyan", bold=True)}
    for message in messages:
        say(names[message.role], style(local_time(message.timestamp) if message.timestamp else "", dim=True))
        say(textwrap.indent(_fitted(message.content.strip(), words), "  "))


def _fitted(text: str, words: Sequence[str]) -> str:
    """In a terminal, a long message is cut to the part around what was searched for."""
    if not sys.stdout.isatty():
        return text
    start = max(0, text.lower().find(words[0].lower()) - _SHOWN_OF_A_MESSAGE // 3) if words else 0
    start = min(start, max(0, len(text) - _SHOWN_OF_A_MESSAGE))
    end = start + _SHOWN_OF_A_MESSAGE
    lines = f"{'…' if start else ''}{text[start:end]}{' …' if end < len(text) else ''}".split("\n")
    room = max(20, shutil.get_terminal_size().columns - 3)
    return "\n".join(textwrap.fill(line, room, break_on_hyphens=False) for line in lines)


def evolve(soul: Soul, open_model: Callable[[], Model]) -> Facts:
    learnings, needed = curation.readiness(soul)
    facts = {"learnings": len(learnings), "missing": max(0, needed - len(learnings))}
    if missing := facts["missing"]:
        say(f"Not yet: {count(missing, 'more global learning')} needed. {len(learnings)} of {needed} have gathered.")
        return {"evolved": False, "evolution": soul.identity().evolution_count, "commit": None, **facts}
    model = open_model()
    output.progress(f"Evolving from {count(len(learnings), 'global learning')} with {model.name}...")
    done = curation.evolve(soul, model, learnings)
    _show_difference(done.before, done.after)
    say()
    say(style(f"Evolution #{done.number}.", bold=True), one_line(done.summary, 400))
    _undo_line(done.commit)
    changes = {"previous": done.before, "character": done.after, "summary": done.summary, "commit": done.commit}
    return {"evolved": True, "evolution": done.number, **changes, **facts}


def _show_difference(before: str, after: str) -> None:
    """By sentence: a diff by line would mostly show where the lines were wrapped."""
    old, new = (sentences(" ".join(text.split())) for text in (before, after))
    room = min(shutil.get_terminal_size().columns, 100) - 1
    for tag, start, end, low, high in difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        marked = [(" " if tag == "equal" else "-", each) for each in old[start:end]]
        for mark, sentence in marked + [("+", each) for each in new[low:high] if tag != "equal"]:
            text = textwrap.fill(sentence, room, initial_indent=f"{mark} ", subsequent_indent=f"{mark} ")
            say(style(text, output.DIFF_COLOURS.get(mark), dim=mark == " "))


def reset(soul: Soul, name: str, ask: Question | None) -> Facts:
    """With nobody to ask it goes ahead, since it can be reverted."""
    part, is_confirmed, commit = curation.reset(
        soul, name, lambda what: not ask or (ask(f"{what} Go on? [y/N] ") or "").strip().lower() in _YES
    )
    if not is_confirmed:
        say("Nothing was reset.")
    elif commit:
        say(f"{part.capitalize()} is back at its start, for the soul {soul.name}.")
        _undo_line(commit)
    else:
        say("Nothing to reset: that is as it started.")
    return {"reset": part, "commit": commit}


def _undo_line(commit: str) -> None:
    say(style(aimed(f"`soul revert {commit[:8]}` undoes it."), dim=True))
