"""An instance's bulky files at rest: each is NAME.gz in its own place, with the time and the mode that it had.

A file is removed only once its other form is whole and on disk. Where a kill leaves both, the plain one counts.
"""

import errno
import io
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import IO, Any, BinaryIO

from harness.base.files import MIB
from harness.base.locks import locked
from harness.instance.instance import PACKED, TRANSCRIPT

# An empty file, whose time says when the instance was last unpacked.
UNPACKED = ".unpacked"

_LOCK = ".packing.lock"
_DRAFT = ".packing.tmp"
# A smaller file takes one block of the disk either way. Of a larger one, gzip does not record the size.
_SIZES = range(4097, 2**32)


def packed_form(path: Path) -> Path:
    return Path(f"{path}{PACKED}")


def packable(folder: Path) -> list[Path]:
    """The transcript, and the long outputs that it names."""
    return [file for file in _bulky(folder, "") if file.stat().st_size in _SIZES]


def packed_files(folder: Path) -> list[Path]:
    return _bulky(folder, PACKED)


def pack(folder: Path) -> int:
    """Returns the bytes saved. The caller keeps writers away."""
    saved = 0
    with _alone(folder):
        for file in packable(folder):
            if packed_form(file).exists():
                _unpack_file(folder, file)
            saved += _pack_file(folder, file)
    return saved


def unpack(folder: Path) -> bool:
    """Whether anything was packed."""
    if not packed_files(folder):
        return False
    with _alone(folder):
        for file in packed_files(folder):
            _unpack_file(folder, file.with_suffix(""))
        (folder / UNPACKED).touch()
    return True


def discard_draft(folder: Path) -> None:
    """What a kill left half written."""
    if (folder / _DRAFT).exists():
        with _alone(folder):
            (folder / _DRAFT).unlink(missing_ok=True)


def size_and_time(path: str | Path) -> tuple[int, int]:
    """As the plain file has or had them. Zeros where there is none."""
    with suppress(FileNotFoundError, NotADirectoryError):
        facts = os.stat(path)
        return facts.st_size, facts.st_mtime_ns
    with suppress(FileNotFoundError, NotADirectoryError), open(f"{path}{PACKED}", "rb", buffering=0) as file:
        facts = os.fstat(file.fileno())
        return int.from_bytes(os.pread(file.fileno(), 4, max(0, facts.st_size - 4)), "little"), facts.st_mtime_ns
    return 0, 0


def open_plain(path: Path) -> BinaryIO:
    """To read, seek and map. A packed file stays packed."""
    with suppress(FileNotFoundError):
        return open(path, "rb")
    with suppress(FileNotFoundError):
        return io.BufferedReader(_View(_expanded(packed_form(path), packed_form(path).stat().st_ctime_ns)))
    return open(path, "rb")  # It may have been unpacked between the two.


@lru_cache(maxsize=4)
def _expanded(path: Path, _changed: int) -> "_Copy":
    return _Copy(path)


class _Copy:
    """In a file with no name, which goes with its last reader or with the process."""

    def __init__(self, path: Path) -> None:
        import tempfile
        import weakref

        with tempfile.TemporaryFile() as file:
            file.writelines(plain_blocks(path))
            self.descriptor = os.dup(file.fileno())
        weakref.finalize(self, os.close, self.descriptor)


class _View(io.RawIOBase):
    """Each reader of a copy has a position of its own."""

    def __init__(self, copy: _Copy) -> None:
        self._copy, self._position = copy, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._copy.descriptor

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, os.fstat(self.fileno()).st_size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        data = os.pread(self.fileno(), len(buffer), self._position)
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


def _alone(folder: Path) -> AbstractContextManager[int]:
    return locked(folder / _LOCK, f"The instance {folder.name}")


def _bulky(folder: Path, ending: str) -> list[Path]:
    files = [folder / f"{TRANSCRIPT}{ending}"]
    if os.path.isdir(outputs := folder / "outputs") and not outputs.is_symlink():
        files += sorted(outputs.glob(f"*.txt{ending}"))
    return [file for file in files if os.path.isfile(file) and not file.is_symlink()]


def _pack_file(folder: Path, file: Path) -> int:
    import gzip

    before, target = file.stat(), packed_form(file)
    with _replacing(folder, target, before) as draft, gzip.GzipFile(file.name, "wb", 6, draft, mtime=0) as zipped:
        zipped.writelines(plain_blocks(file))
    if not _starts_with(file, target) or size_and_time(file) != (before.st_size, before.st_mtime_ns):
        target.unlink()
        return 0
    file.unlink()
    return before.st_size - target.stat().st_size


def _unpack_file(folder: Path, file: Path) -> None:
    """A plain file that is no copy was begun by a program that knows nothing of packing, and is the continuation."""
    source = packed_form(file)
    if not (file.exists() and _starts_with(file, source)):
        parts = [source, file] if file.exists() else [source]
        with _replacing(folder, file, parts[-1].stat()) as draft:
            draft.writelines(block for part in parts for block in plain_blocks(part))
    source.unlink()


def _starts_with(file: Path, packed: Path) -> bool:
    with open(file, "rb") as plain:
        return all(plain.read(len(block)) == block for block in plain_blocks(packed))


def plain_blocks(path: Path) -> Iterator[bytes]:
    import gzip
    import zlib

    opener: Callable[[Path, str], Any] = gzip.open if path.suffix == PACKED else open
    try:
        with opener(path, "rb") as file:
            while block := file.read(MIB):
                yield block
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise OSError(errno.EIO, f"it is damaged ({error}); restore it, or move it away", str(path)) from None


@contextmanager
def _replacing(folder: Path, target: Path, like: os.stat_result) -> Iterator[IO[bytes]]:
    draft = folder / _DRAFT
    draft.unlink(missing_ok=True)
    try:
        with open(draft, "xb") as file:
            os.fchmod(file.fileno(), like.st_mode & 0o777)
            yield file
            file.flush()
            os.utime(file.fileno(), ns=(like.st_atime_ns, like.st_mtime_ns))
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    descriptor = os.open(target.parent, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
