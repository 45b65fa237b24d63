"""The program's start. `capture` is answered before click is imported: it has to cost next to nothing."""

import os
import sys


def main() -> None:
    arguments = sys.argv[1:]
    if "capture" in arguments and "_SOUL_COMPLETE" not in os.environ:
        from harness.cli.quick_capture import try_capture

        if (code := try_capture(arguments)) is not None:
            sys.exit(code)

    from harness.cli.app import run

    sys.exit(run(arguments))
