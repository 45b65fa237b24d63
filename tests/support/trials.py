"""A one-task trial, and a scripted agent that gets it right only where the lesson is in its prompt."""

from tests.support.runs import scripted
from tests.support.script import call

LESSON = "The greeting file must hold the word ahoy."
SUITE = """
tasks:
  - name: greet
    task: Write the greeting file.
    check: sh "$SUITE/check.sh"
"""


def write_suite(folder, text=SUITE):
    folder.mkdir(exist_ok=True)
    (folder / "check.sh").write_text("grep -q ahoy greeting\n")
    (folder / "suite.yaml").write_text(text)
    return folder / "suite.yaml"


def reader(seen):
    if seen.results:
        return "Done."
    return call("write_file", path="greeting", content="ahoy" if "ahoy" in seen.system else "hello")


def doing(*calls):
    return lambda seen: "Done." if seen.results else list(calls)


def trial(script, suite, *options, repeats=1, mode="edit", code=0):
    """The report as JSON, and the server."""
    result, server = scripted(
        script, "trial", suite, "--repeats", repeats, "--mode", mode, "--json", *options, code=code
    )
    return result.json, server


def outcomes(report):
    return [(run["arm"], run["outcome"]) for run in report["runs"]]
