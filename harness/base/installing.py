"""The command that adds libraries to this installation."""

import os
import shlex
import sys
from importlib.util import find_spec

# The `local` extra, by its parts: our own name is not on PyPI, so no hint may ask an installer for it.
LOCAL_EXTRA = ("huggingface-hub", "numpy", "onnxruntime", "tokenizers")


def install_command(*packages: str) -> str:
    """A plain `pip` would miss the environment that pipx or `uv tool` made."""
    if os.path.exists(os.path.join(sys.prefix, "pipx_metadata.json")):
        return shlex.join(["pipx", "inject", os.path.basename(sys.prefix), *packages])
    if find_spec("pip"):
        return shlex.join([sys.executable, "-m", "pip", "install", *packages])
    return shlex.join(["uv", "pip", "install", "--python", sys.executable, *packages])
