"""What the keys and placeholders that hosts have added to Agent Skills mean here."""

import os
import re
import shlex
from pathlib import Path
from typing import Any

from harness.base import yaml_text
from harness.base.errors import UnreadableError
from harness.base.files import MIB, read_text
from harness.base.spelling import plain_key
from harness.base.text import one_line
from harness.formats.entry import Entry, as_list, first_word

MANUAL = "disable-model-invocation"
# Where Codex keeps the same wish, in the skill's folder.
CODEX_FILE = "agents/openai.yaml"
CODEX_KEY = "allow_implicit_invocation"
# By these, loading a skill would grant a permission or run a command.
POWERS = ("allowed-tools", "hooks")

_UNHONOURED = (*POWERS, "disallowed-tools", "model", "effort", "context", "agent")
_NO = ("false", "no", "n", "off", "0")
_OWN_FOLDER = "${CLAUDE_SKILL_DIR}"
_PLACEHOLDER = re.compile(r"\$(?:(\{CLAUDE_SKILL_DIR\})|ARGUMENTS\[(\d{1,3})\]|(\d{1,2})(?!\w|[.,]\d)|(\w+))")
_INLINE_COMMAND = re.compile(r"(?m)(?<!\S)!`[^`\n]+`|^ *```!")


def stated(entry: Entry, key: str) -> Any:
    """However its words are joined, and also under `metadata`, where the format's validator wants such a key."""
    places = (place for place in (entry.fields, entry.fields.get("metadata")) if isinstance(place, dict))
    return next((place[name] for place in places for name in place if plain_key(str(name)) == plain_key(key)), None)


def says_no(value: object) -> bool:
    return first_word(str(value)) in _NO


def is_marked_manual(entry: Entry) -> bool:
    """A value that is no clear "no" counts as "yes": the key guards deploys and deletions."""
    if entry.problem and not entry.fields:
        return MANUAL in entry.body  # Its frontmatter was never closed.
    value = stated(entry, MANUAL)
    return value not in (None, "") and not says_no(value)


def is_manual(entry: Entry, folder: Path) -> bool:
    """Whether only a person may invoke the skill that lies in `folder`."""
    return is_marked_manual(entry) or codex_forbids(folder)


def codex_forbids(folder: Path) -> bool:
    """A file that cannot be read may have said so."""
    if not os.path.isfile(folder / CODEX_FILE):
        return False
    try:
        text = read_text(folder / CODEX_FILE, MIB)
        policy = yaml_text.load_leniently(text, CODEX_FILE)[0].get("policy")
    except (OSError, UnreadableError):
        return True
    return says_no(policy.get(CODEX_KEY)) if isinstance(policy, dict) else CODEX_KEY in str(policy)


def is_user_invocable(entry: Entry) -> bool:
    return not any(says_no(stated(entry, key)) for key in ("user-invocable", "user-invokable"))


def summary(entry: Entry, limit: int) -> str:
    """What a model chooses a skill by. A long description does not crowd out the conditions."""
    when, paths = (", ".join(map(str, as_list(stated(entry, key)))) for key in ("when_to_use", "paths"))
    parts = (entry.description, when, paths and f"Only for files that match {paths}")
    return " ".join(one_line(part, limit) for part in parts if part)


def argument_hint(entry: Entry) -> str:
    """Unquoted, `[file]` is a list to YAML."""
    hint = stated(entry, "argument-hint") or ""
    return one_line(f"[{', '.join(map(str, hint))}]" if isinstance(hint, list) else str(hint), 100)


def unhonoured(entry: Entry) -> list[str]:
    return [key for key in _UNHONOURED if stated(entry, key)]


def has_inline_commands(entry: Entry) -> bool:
    return bool(_INLINE_COMMAND.search(entry.body))


def filled(entry: Entry, folder: Path, arguments: str | None = None) -> str:
    """The body. Arguments are never read again for placeholders, and a `$1` with none to match is a script's own.

    A model passes no arguments, and makes more of a placeholder than of a gap.
    """
    if arguments is None:
        return entry.body.replace(_OWN_FOLDER, str(folder))
    try:
        words = shlex.split(arguments.replace("\\", "\\\\"))
    except ValueError:  # An apostrophe in plain speech.
        words = arguments.split()
    names = re.findall(r"\w+", " ".join(map(str, as_list(stated(entry, "arguments")))))
    named = dict(zip(names, [*words, *[""] * len(names)], strict=False)) | {"ARGUMENTS": arguments}
    placed: set[str] = set()

    def fill(match: re.Match[str]) -> str:
        own_folder, indexed, digits, name = match.groups()
        if own_folder:
            return str(folder)
        if name in named:
            placed.update(words if name == "ARGUMENTS" else [named[name]])
            return named[name]
        if not name and (position := int(indexed or digits)) < len(words):
            placed.add(words[position])
            return words[position]
        return "" if indexed else match[0]

    body = _PLACEHOLDER.sub(fill, entry.body)
    return body if placed.issuperset(words) else f"{body}\n\nARGUMENTS: {arguments}"
