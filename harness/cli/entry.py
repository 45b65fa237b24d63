"""The program's start. A few commands must cost next to nothing, so they are answered before click loads."""

import gc
import os
import sys


def main() -> None:
    # Importing makes many objects and no garbage, and nothing needs collecting on the way out.
    gc.set_threshold(50_000)
    # A thread that runs the embedding model needs the interpreter for a moment after each text, and would wait 5 ms.
    sys.setswitchinterval(0.0005)
    arguments = sys.argv[1:]
    code = None if "_SOUL_COMPLETE" in os.environ else _answer_quickly(arguments)
    if code is None:
        from harness.cli.app import run
        from harness.intake.hosts import NO_HOOKS

        # An agent that starts beneath us is a judge, or a command of a run. Only `run --runtime` lifts this.
        os.environ[NO_HOOKS] = "1"
        code = run(arguments)
    gc.freeze()
    sys.exit(code)


def _warn(text: str) -> None:
    """Until a command brings its own way."""
    from harness.base.text import printable
    from harness.cli.aiming import aimed

    print(printable(f"warning: {aimed(text)}"), file=sys.stderr)


def _leaving(code: int | None) -> int | None:
    """After a search all is printed and closed, and taking the model apart would only add to its time."""
    if code == 0 and "onnxruntime" in sys.modules:
        os._exit(0)
    return code


def _answer_quickly(arguments: list[str]) -> int | None:
    if arguments[:1] == ["hook"]:
        from harness.cli.quick.hook import run_hook

        run_hook(arguments[1:])
        return 0
    from harness.base import notices

    notices.listen(_warn)
    # The first, since the others may be words of a query.
    command = next((each for each in arguments if each in ("capture", "recall", "prompt", "harvest", "notes")), None)
    if command == "capture":
        from harness.cli.quick.capture import try_capture

        return try_capture(arguments)
    if command == "prompt":
        from harness.cli.quick.prompt import try_prompt

        return _leaving(try_prompt(arguments))
    if command == "recall":
        from harness.cli.quick.recall import try_recall

        return _leaving(try_recall(arguments))
    if command == "notes":
        from harness.cli.quick.notes import try_pending_notes

        return try_pending_notes(arguments)
    if command == "harvest":
        from harness.cli.quick.harvest import try_idle_harvest

        return try_idle_harvest(arguments)
    return None
