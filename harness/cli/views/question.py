"""Asking the person at a terminal whether an agent may do something."""

import os
import sys
from contextlib import redirect_stderr

from harness.agent.permissions import Answer, Keep, Question
from harness.base.config import user_config_path
from harness.cli import output
from harness.cli.output import say, style


def can_ask() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def ask_at_terminal(question: Question) -> Answer:
    ask = _ask_for_trust if question.action == "trust" else _ask
    if sys.stderr.isatty():
        return ask(question)
    # A question that went into a log file would look like a hang.
    with open(os.ttyname(sys.stdin.fileno()), "w", errors="replace") as terminal, redirect_stderr(terminal):
        return ask(question)


def _ask(question: Question) -> Answer:
    what = _show(question)
    rules = " and ".join(f"`{rule}`" for rule in question.rules)
    everything = f"all {'MCP call' if question.action == 'call' else question.action}s"
    if rules:
        stars = " (* is any arguments)" if any(rule.endswith(" *") for rule in question.rules) else ""
        output.progress(f"  always: allow {rules} for this session{stars}")
        output.progress(f"  save:   the same from now on, in every project, by a rule in {user_config_path()}")
    if question.action != "edit":
        output.progress(f"  all:    allow {everything} for this session")
    more = "[a]ll edits" if question.action == "edit" else "[a]lways, [s]ave, all" if rules else "all"
    said = _read(what, f"[y]es, [N]o, {more}, or say what to do instead:")
    word = said.lower()
    if word == "all" or (word in ("a", "always") and question.action == "edit"):
        return Answer(True, always=True)
    if word in ("a", "always", "s", "save"):
        if not rules:
            output.progress("  No rule can cover this, so it is allowed once.")
        return Answer(True, keep=Keep.SAVED if word.startswith("s") else Keep.SESSION)
    return Answer(True) if word in ("y", "yes") else Answer(False, reason="" if word in ("n", "no") else said)


def _show(question: Question) -> str:
    """All of what would happen: nobody can approve what was cut off. Returns the question's words."""
    if question.action == "call":
        _indented(f"{question.subject} {question.diff}")
        return "Call this tool?"
    if question.action == "command" and not question.why:
        _indented("$ " + question.subject.replace("\n", "\n  "))
        return "Run this command?"
    for line in question.diff.split("\n")[2:]:
        say(style(f"  {line}", output.DIFF_COLOURS.get(line[:1])), err=True)
    if question.why:
        _indented(f"This counts as a command: {question.why}.")
    return f"Change {question.subject}?"


def _ask_for_trust(question: Question) -> Answer:
    say(f"{question.subject} names these MCP servers:", err=True)
    _indented(question.diff)
    say("Each runs as you, or is sent what the agent gives it, and gets any ${VARIABLE} named above.", err=True)
    word = _read("Trust this file until it changes?", "[y]es, [N]ot now, never:").lower()
    return Answer(word in ("y", "yes"), keep=Keep.SAVED if word in ("y", "yes", "never") else None)


def _indented(text: str) -> None:
    say(style("  " + text.replace("\n", "\n  "), bold=True), err=True)


def _read(what: str, choices: str) -> str:
    say(style(what, "yellow"), choices, err=True, end=" ")
    return sys.stdin.readline().strip()
