"""A planned change to one of the user's files: shown first, and made only once every file has been read."""

import difflib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from harness.base.errors import UnreadableError
from harness.base.files import read_bytes, write_atomic
from harness.base.secrets import redact


class Edit(NamedTuple):
    path: Path
    # None where there is no file.
    before: str | None
    after: str | None

    @property
    def action(self) -> str:
        if self.before == self.after:
            return "unchanged"
        return "created" if self.before is None else "deleted" if self.after is None else "changed"

    def diff(self, name: str) -> str:
        """Settings files hold keys, and a neighbouring line is no reason to print one."""
        texts = (self.before, self.after)
        before, after = (_encode(text or "").decode(errors="replace").splitlines() for text in texts)
        return redact("\n".join(difflib.unified_diff(before, after, name, name, n=2, lineterm="")))

    def apply(self) -> None:
        if self.before == self.after:
            return
        if self.after is None:
            self.path.unlink()
        else:
            write_atomic(self.path, _encode(self.after))


def read_exactly(path: Path) -> str | None:
    """Line ends, a byte order mark and bytes that are not UTF-8 all survive being written back."""
    try:
        data = read_bytes(path)
    except FileNotFoundError:
        return None
    if b"\0" in data:
        raise UnreadableError(f"{path} is not UTF-8 text, so it is left as it is.", "Save it as UTF-8.")
    return data.decode(errors="surrogateescape")


def remove_empty_folders(folder: Path, top: Path) -> None:
    """`folder` and its parents below `top`, as far as they hold nothing."""
    with suppress(OSError):
        while folder != top and folder.is_relative_to(top):
            folder.rmdir()
            folder = folder.parent


def _encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
