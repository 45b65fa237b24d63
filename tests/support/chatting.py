"""One scripted model that plays every part in a chat: the companion, summariser, reflector, judge and evolver."""

import json
import re
import sqlite3
import time
from contextlib import closing

from harness.base.workspace import Workspace
from tests.support.runs import is_summarising

EVOLVED = "I lead with the answer and stop when it is given. I say so when I am unsure."


def part_of(seen):
    openings = {"reflector": "# You are the reflector", "evolver": "# You are the evolver"}
    if is_summarising(seen):
        return "summariser"
    named = next((part for part, opening in openings.items() if seen.system.startswith(opening)), None)
    return named or ("judge" if seen.schema else "companion")


def asked_of(server, part):
    return [seen for seen in server.requests if part_of(seen) == part]


def users_words(seen):
    """What a request to the reflector shows the user to have said."""
    return [message["text"] for message in json.loads(seen.last.text)["messages"] if message["from"] == "user"]


def reflect(seen):
    """`I prefer X.` is a global preference, and `Here, X.` a fact of the project."""
    observations = []
    for said in users_words(seen):
        if match := re.search(r"I prefer (.+?)\.", said):
            found = {"text": f"The user prefers {match[1]}.", "category": "preference", "scope": "global"}
            observations.append(found | {"quote": match[0]})
        elif match := re.search(r"Here, (.+?)\.", said):
            found = {"text": f"{match[1].capitalize()}.", "category": "project", "scope": "project"}
            observations.append(found | {"quote": match[0]})
    return {"observations": observations}


def judge(seen):
    """Promotes each note's claim, and follows the protocol for repeats and echoes."""
    verdicts, first_seen = [], {}
    for note in json.loads(seen.last.text)["notes"]:
        near = [
            each | first_seen.setdefault(each["id"], each) | {"served": each.get("served")}
            for each in note.get("neighbours", ())
        ]
        claim = note["text"].partition(" The user said: ")[0]
        same = next((each for each in near if each.get("text") == claim), None)
        if same and same["type"] == "entry":
            verdict = {"outcome": "drop"} if same.get("served") else {"outcome": "merge", "target": same["id"]}
        else:
            kind = "preference" if note.get("suggested_category") == "preference" else "lesson"
            verdict = {"outcome": "promote", "kind": kind, "body": claim}
        verdicts.append(verdict | {"note": note["id"], "reason": "The script says so."})
    return {"verdicts": verdicts}


def cast(**parts):
    """A script for ModelServer. Each keyword replaces one part with a step, or a function that gives one."""
    usual = {
        "companion": lambda seen: f"Heard: {seen.last.text}",
        "summariser": "The story so far.",
        "reflector": reflect,
        "judge": judge,
        "evolver": {"character": EVOLVED, "summary": "It has become briefer."},
    }
    return lambda seen: (usual | parts)[part_of(seen)]


def query(sql, *parameters):
    with closing(sqlite3.connect(Workspace.find().root / "memory.db", timeout=30)) as database:
        return database.execute(sql, parameters).fetchall()


def eventually(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.05)
