"""An agent's questions to the person at a terminal."""

import os
import sys
from contextlib import redirect_stderr

from harness.agent.permissions import Answer, Question
from harness.cli import output
from harness.cli.output import say, style


def can_ask() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def ask_at_terminal(question: Question) -> Answer:
    if sys.stderr.isatty():
        return _ask(question)
    # A question that went into a log file would look like a hang.
    with open(os.ttyname(sys.stdin.fileno()), "w", errors="replace") as terminal, redirect_stderr(terminal):
        return _ask(question)


def _ask(question: Question) -> Answer:
    """Shows all of what would happen: nobody can approve what was cut off."""
    for line in question.diff.split("\n")[2:]:
        say(style(f"  {line}", output.DIFF_COLOURS.get(line[:1])), err=True)
    is_command = question.action == "command" and not question.why
    if question.why:
        say(style(f"  This counts as a command: {question.why}.", bold=True), err=True)
    if is_command:
        say(style("  $ " + question.subject.replace("\n", "\n    "), bold=True), err=True)
    what = "Run this command?" if is_command else f"Change {question.subject}?"
    choices = f"[y]es, [N]o, [a]ll {question.action}s, or say what to do instead:"
    say(style(what, "yellow"), choices, err=True, end=" ")
    said = sys.stdin.readline().strip()
    always = said.lower() in ("a", "all", "always")
    if always or said.lower() in ("y", "yes"):
        return Answer(True, always)
    return Answer(False, reason="" if said.lower() in ("n", "no") else said)
