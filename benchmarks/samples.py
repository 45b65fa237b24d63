"""Other people's notes, from the archives in the folder that $SOUL_SAMPLES names."""

import os
import random
import tarfile
from pathlib import Path

from harness.formats.entry import RESERVED_NAMES
from harness.formats.thoughts import split_notes

NO_SAMPLES = "left out: SOUL_SAMPLES names no folder with real-memories.tar.gz and oas-souls.tar.gz"

# Read before `isolate` clears the environment.
_SOURCE = os.environ.get("SOUL_SAMPLES", "")
_ARCHIVES = ("real-memories.tar.gz", "oas-souls.tar.gz")


def sample_files(folder: Path) -> list[Path]:
    """The memory files, then the OAS souls' entries, unpacked in `folder`. Empty without the samples."""
    if not (_SOURCE and all(Path(_SOURCE, name).is_file() for name in _ARCHIVES)):
        return []
    for name in _ARCHIVES:
        with tarfile.open(Path(_SOURCE, name)) as archive:
            archive.extractall(folder, filter="data")
    entries = (file for file in sorted(folder.glob("agents/**/*.md")) if file.name not in RESERVED_NAMES)
    return [*sorted(folder.glob("real-memories/files/*")), *entries]


def notes_in(file: Path) -> list[str]:
    return [piece.text for piece in split_notes(file.read_text(encoding="utf-8"))]


def shuffled_notes(files: list[Path]) -> list[str]:
    """Each once, in an order that never changes, so that any part is like the whole."""
    notes = list(dict.fromkeys(note for file in files for note in notes_in(file)))
    random.Random(0).shuffle(notes)
    return notes
