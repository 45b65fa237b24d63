"""Copying a soul's skills into a folder where another agent looks for them, beside the user's own."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from harness.base.files import read_json_or_nothing, real_path, write_json
from harness.base.project import Project, machine_of
from harness.formats.entry import EntryKind
from harness.search.index import Index
from harness.soul.soul import Soul

# In each copy: the soul that it came from, and the digest by which a person's later edit shows.
RECEIPT = ".soul-export.json"


class Effect(StrEnum):
    """What an export or a connection does to one of the user's files."""

    CREATED = "created"
    CHANGED = "changed"
    UNCHANGED = "unchanged"
    DELETED = "deleted"
    KEPT = "kept"


class SkillCopy(NamedTuple):
    name: str
    action: Effect
    reason: str = ""


def skills_of(soul: Soul, project: Project | None, *, is_shared: bool = False) -> list[str]:
    with Index(soul) as index:
        skills = index.of_kind(EntryKind.SKILL, project, with_manual=True)
    return sorted(hit.path.split("/")[1] for hit in skills if not (is_shared and machine_of(hit.owner)))


def copy_skills(soul: Soul, names: list[str], folder: Path, *, dry_run: bool = False) -> list[SkillCopy]:
    """Afterwards `folder` holds these of the soul's skills and no others of them, bar those that a person edited."""
    earlier = [path.parent.name for path in folder.glob(f"*/{RECEIPT}") if not path.parent.name.startswith(".")]
    copies = []
    for name in sorted({*names, *earlier}):
        source, target = soul.path / "skills" / name, folder / name
        receipt = _receipt(target)
        if os.path.lexists(target) and receipt.get("soul") != soul.name:
            copies += [SkillCopy(name, Effect.KEPT, "a skill of that name is there already")] if name in names else []
            continue
        if receipt and receipt.get("digest") != _digest(target):
            copies.append(SkillCopy(name, Effect.KEPT, "it has been edited since it was exported"))
            continue
        if name not in names:
            action = Effect.DELETED
        elif not receipt:
            action = Effect.CREATED
        else:
            action = Effect.UNCHANGED if receipt["digest"] == _digest(source) else Effect.CHANGED
        copies.append(SkillCopy(name, action))
        if not dry_run and action != Effect.UNCHANGED:
            _replace(target, source if name in names else None, soul.name)
    return copies


def is_exported(folder: Path, soul: Soul) -> bool:
    """Whether this is a copy of one of the soul's skills, and nobody has made it their own by editing it."""
    receipt = _receipt(real_path(folder))
    return receipt.get("soul") == soul.name and receipt.get("digest") == _digest(folder)


def _replace(target: Path, source: Path | None, soul_name: str) -> None:
    """The copy is built beside its place, so that half of one is never taken for a person's own."""
    draft = target.with_name(f".{os.urandom(6).hex()}")
    try:
        if source:
            for relative in _files(source):
                (draft / relative).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(source / relative, draft / relative)
            write_json(draft / RECEIPT, {"soul": soul_name, "digest": _digest(draft)}, durable=False)
        if target.exists():
            shutil.rmtree(target)
        if source:
            draft.rename(target)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _receipt(folder: Path) -> dict[str, object]:
    return {} if folder.is_symlink() else read_json_or_nothing(folder / RECEIPT)


def _files(folder: Path) -> Iterator[str]:
    """Symlinks lead nowhere, and what running a skill's scripts leaves behind is no edit."""
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if name not in ("__pycache__", ".git"))
        for path in (Path(parent, name) for name in sorted(files) if name not in (RECEIPT, ".DS_Store")):
            if path.is_file() and not path.is_symlink():
                yield path.relative_to(folder).as_posix()


def _digest(folder: Path) -> str:
    digest = hashlib.sha256()
    for relative in _files(folder):
        with open(folder / relative, "rb") as file:
            digest.update(os.fsencode(relative) + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]
