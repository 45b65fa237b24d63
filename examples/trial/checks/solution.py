"""Calls the agent's code in a process of its own, so that exiting with 0 is not a way to pass."""

import json
import subprocess
import sys


def result_of(program):
    """What the program, run in the project, leaves in its variable `result`."""
    program += "\nimport json\nprint()\nprint(json.dumps(result))"
    done = subprocess.run([sys.executable, "-B", "-c", program], stdout=subprocess.PIPE, text=True)
    if done.returncode or not done.stdout.strip():
        sys.exit("The code gave no result.")
    return json.loads(done.stdout.splitlines()[-1])


def expect(found, wanted, what):
    if found != wanted:
        sys.exit(f"{what}: {found}, not {wanted}.")
