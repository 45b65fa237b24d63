"""Tending in tests, through the real command, with the test as the judge."""

import json

from tests.support.cli import git, soul
from tests.support.entries import write_lesson
from tests.support.harvesting import command_judge


def commit(the_soul):
    git(the_soul.path, "add", "-A")
    git(the_soul.path, "commit", "-qm", "Write entries")


def lessons(the_soul, **bodies):
    """Commits them, and returns their paths. A value is a body, or a body and its fields."""
    given = {name: (body, {}) if isinstance(body, str) else body for name, body in bodies.items()}
    paths = [write_lesson(the_soul, name, body, **fields) for name, (body, fields) in given.items()]
    commit(the_soul)
    return paths


def change(action, *paths, **fields):
    return {"action": action, "entries": list(paths), "reason": "The test says so.", **fields}


def tender(folder, *changes, code=""):
    """A `command:` judge that gives those of the changes whose entries it is shown."""
    answer = f"""{code}
shown = {{entry["id"] for entry in request["entries"]}}
print(json.dumps({{"changes": [each for each in {list(changes)!r} if shown >= set(each["entries"])]}}))
sys.exit()"""
    return command_judge(folder, answer)


def requests_in(folder):
    file = folder / "requests.jsonl"
    return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []


def tend(*options, judge="embedded", code=0):
    return soul("tend", "--json", "--judge", judge, *options, code=code).json


def accept_all(report, *options):
    soul("accept", *(each["id"] for each in report["proposals"]), *options)
