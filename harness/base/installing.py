"""The command that adds libraries to this installation."""

import shlex
import sys
from importlib.util import find_spec

# The `local` extra, by its parts: our own name is not on PyPI, so no hint may ask an installer for it.
LOCAL_EXTRA = ("huggingface-hub", "numpy", "onnxruntime", "tokenizers")


def install_command(*packages: str) -> str:
    """It names this interpreter, as a plain `pip` would miss the environment that pipx or `uv tool` made."""
    if find_spec("pip"):
        return shlex.join([sys.executable, "-m", "pip", "install", *packages])
    return shlex.join(["uv", "pip", "install", "--python", sys.executable, *packages])
