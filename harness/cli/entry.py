"""The program's start. `capture` and `hook` must cost next to nothing, so they are answered before click loads."""

import os
import sys


def main() -> None:
    arguments = sys.argv[1:]
    if arguments[:1] == ["hook"]:
        from harness.cli.hook import run_hook

        run_hook(arguments[1:])
        sys.exit(0)
    if "capture" in arguments and "_SOUL_COMPLETE" not in os.environ:
        from harness.cli.quick_capture import try_capture

        if (code := try_capture(arguments)) is not None:
            sys.exit(code)

    if "--lexical" in arguments and "_SOUL_COMPLETE" not in os.environ:
        from harness.cli.quick_recall import try_recall

        if (code := try_recall(arguments)) is not None:
            sys.exit(code)

    from harness.cli.app import run
    from harness.connect.hosts import NO_HOOKS

    # An agent that starts beneath us is a judge, or a command of a run. Only `run --runtime` lifts this.
    os.environ[NO_HOOKS] = "1"
    sys.exit(run(arguments))
