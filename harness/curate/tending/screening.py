"""Keeping the secrets that people have left in entries from a judge, and out of what tending writes."""

from collections.abc import Callable, Iterable
from functools import partial

from harness.base.secret_rules import secrets_by_rules
from harness.base.secrets import find_secrets, redact
from harness.formats.entry import Entry

Clean = Callable[[str], str]


def screen_for(entries: Iterable[Entry]) -> Clean:
    """A secret that is named as such in one entry may stand bare in another."""
    texts = {f"{entry.title}\n{entry.description}\n{entry.body}" for entry in entries}
    return partial(redact, known={each for text in texts for each in (*find_secrets(text), *secrets_by_rules(text))})
