"""Where the user's own settings are. Apart from `config`, so that a quick command can look without a YAML parser."""

import os
from pathlib import Path


def user_config_path() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "soul" / "config.yaml"
