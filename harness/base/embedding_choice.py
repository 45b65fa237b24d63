"""Which model a search by meaning uses. It is read from the environment and the user's own config, and nowhere else."""

import os
import re
from contextlib import suppress
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from harness.base import notices
from harness.base.errors import SoulError
from harness.base.files import read_text_or
from harness.base.user_config import user_config_path

SETTING = "embeddings"
VARIABLE = "SOUL_EMBEDDINGS"
KEY_VARIABLE = "SOUL_EMBEDDINGS_API_KEY"
BUILT_IN_MODEL = "Xenova/all-MiniLM-L6-v2"

_FORMS = "Give `on`, `off`, a model on the hub as OWNER/NAME, a folder's full path, or MODEL@URL for a server."


class Source(Enum):
    OFF = auto()
    BUILT_IN = auto()
    HUB = auto()
    FOLDER = auto()
    ENDPOINT = auto()


class Choice(NamedTuple):
    source: Source
    # Empty where vectors are off.
    name: str

    @property
    def is_custom(self) -> bool:
        return self.source not in (Source.OFF, Source.BUILT_IN)


def parse_choice(text: str) -> Choice:
    """The ValueError's text is a hint."""
    text = text.strip()
    if text.lower() in ("off", "0", "false", "no"):
        return Choice(Source.OFF, "")
    if text.lower() in ("", "on", "1", "true", "yes") or text == BUILT_IN_MODEL:
        return Choice(Source.BUILT_IN, BUILT_IN_MODEL)
    if not text.isprintable():
        raise ValueError(_FORMS)
    # Never a relative path, which would be a folder of whatever project the command is run in.
    if os.path.isabs(folder := os.path.expanduser(text)):
        return Choice(Source.FOLDER, os.path.normpath(folder))
    if re.search(r"://\S*[@?]", text):
        raise ValueError(f"Leave any key, password or query out of the URL. A key goes in ${KEY_VARIABLE}.")
    if re.fullmatch(r"\S+@https?://[^\s/#][^\s#]*", text):
        return Choice(Source.ENDPOINT, text.rstrip("/").removesuffix("/embeddings"))
    if re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", text, re.ASCII):
        return Choice(Source.HUB, text)
    raise ValueError(_FORMS)


def chosen() -> Choice:
    """A value that cannot be read is named, and the built-in model serves."""
    given, source = os.environ.get(VARIABLE, "").strip(), f"${VARIABLE}"
    if not given:
        path = user_config_path()
        with suppress(SoulError, OSError):  # Whatever reads the other settings says what is wrong with the file.
            text = read_text_or(path)
            given, source = _set_in(text) if SETTING in text.lower() else "", str(path)
    return _understood(given, source)


@lru_cache(maxsize=1)
def _understood(given: str, source: str) -> Choice:
    try:
        return parse_choice(given)
    except ValueError as error:
        notices.warn(f"{source} names no embedding model, so the built-in one is used. {error}")
        return parse_choice("")


@lru_cache(maxsize=1)
def _set_in(text: str) -> str:
    from harness.base.spelling import plain_key
    from harness.base.yaml_text import load_mapping

    values = (value for key, value in load_mapping(text, "config.yaml").items() if plain_key(key) == SETTING)
    return str(next(filter(None, values), ""))
