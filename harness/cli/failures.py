"""How every failure is shown: the cause, the next step, and no traceback."""

import json
import os
import sys

from harness.base.errors import SoulError

INTERRUPTED = 130


def report_failure(error: SoulError | OSError | KeyboardInterrupt, as_json: bool) -> int:
    """Prints it and returns the exit code."""
    from harness.base.text import printable  # Only now, since `capture` loads this module.
    from harness.cli.aiming import aimed

    if isinstance(error, BrokenPipeError):
        # The reader has gone, as `| head` does. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    if isinstance(error, KeyboardInterrupt):
        print("Interrupted. Nothing was lost.", file=sys.stderr)
        return INTERRUPTED
    if isinstance(error, OSError):
        where = f"{error.filename}: " if error.filename else ""
        error = SoulError(f"{where}{error.strerror or error}.", "Check the path, its permissions and the free space.")
    error.hint = aimed(error.hint)
    print(printable(f"error: {error}"), file=sys.stderr)
    if as_json:
        print(json.dumps({"error": error.message, "hint": error.hint}))
    return error.exit_code
