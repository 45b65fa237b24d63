"""A secret that one note names as such may stand bare in another, so a note is never redacted by itself."""

from collections.abc import Iterable

from harness.base.secrets import find_secrets
from harness.instance.instance import Instance
from harness.instance.notes import Note, note_files, read_notes

# A standing inbox grows without end, so only the newest are searched.
_NOTES_SEARCHED = 300


def secrets_of(instance: Instance, also: Iterable[Note] = ()) -> set[str]:
    """Those that its task, its state or its notes give away."""
    newest = read_notes(instance, [file.name for file in note_files(instance)[-_NOTES_SEARCHED:]])
    texts = {instance.task, instance.state, *(note.text for note in (*also, *newest))}
    return {secret for text in texts for secret in find_secrets(text)}
