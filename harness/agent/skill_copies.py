"""Copying a soul's skills into a folder where another agent looks for them, beside the user's own."""

import hashlib
import os
import shutil
from collections.abc import Iterator, Mapping
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from harness.base import notices, yaml_text
from harness.base.files import read_json_or_nothing, read_text, read_text_or, real_path, write_atomic, write_json
from harness.base.project import Project, machine_of
from harness.base.spelling import plain_key
from harness.base.text import one_line
from harness.formats import frontmatter, skill_keys
from harness.formats.entry import Entry, EntryKind
from harness.search.index import Index
from harness.soul.soul import Soul

# In each copy: the soul that it came from, the digest by which a person's later edit shows, and that of the
# original where the copy differs from it.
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


def skills_of(soul: Soul, project: Project | None, *, is_shared: bool = False) -> dict[str, Path]:
    """By name, the folder of the nearest. A shared list has none of this machine's or a linked soul's."""
    with Index(soul, linked=not is_shared) as index:
        skills = index.of_kind(EntryKind.SKILL, project, with_manual=True)
    wanted = (hit.path for hit in reversed(skills) if not (is_shared and machine_of(hit.owner)))
    return {path.split("/")[1]: soul.place(path).parent for path in wanted}


def copy_skills(
    soul: Soul, names: Mapping[str, Path], folder: Path, *, dry_run: bool = False, with_powers: bool = True
) -> list[SkillCopy]:
    """Afterwards `folder` holds these of the soul's skills and no others of them, bar those that a person edited.

    `with_powers` keeps the keys by which a host would grant a permission or run a command.
    """
    earlier = [path.parent.name for path in folder.glob(f"*/{RECEIPT}") if not path.parent.name.startswith(".")]
    copies = []
    for name in sorted({*names, *earlier}):
        source, target = names.get(name, soul.path / "skills" / name), folder / name
        receipt = _receipt(target)
        if os.path.lexists(target) and receipt.get("soul") != soul.name:
            copies += [SkillCopy(name, Effect.KEPT, "a skill of that name is there already")] if name in names else []
            continue
        if receipt and receipt.get("digest") != _digest(target):
            copies.append(SkillCopy(name, Effect.KEPT, "it has been edited since it was exported"))
            continue
        changes = _changes(source, with_powers) if name in names else {}
        if name not in names:
            action = Effect.DELETED
        elif not receipt:
            action = Effect.CREATED
        else:
            is_current = receipt.get("original" if changes else "digest") == _digest(source)
            action = Effect.UNCHANGED if is_current else Effect.CHANGED
        copies.append(SkillCopy(name, action))
        if not dry_run and action != Effect.UNCHANGED:
            _replace(target, source if name in names else None, soul.name, changes)
        if name in names and action != Effect.UNCHANGED:
            _warn_of(source, with_powers)
    return copies


def is_exported(folder: Path, soul: Soul) -> bool:
    """Whether this is a copy of one of the soul's skills, and nobody has made it their own by editing it."""
    receipt = _receipt(real_path(folder))
    return receipt.get("soul") == soul.name and receipt.get("digest") == _digest(folder)


def _changes(source: Path, with_powers: bool) -> dict[str, str]:
    """The files that a copy has in other words. Each host knows only its own mark for a manual skill."""
    text, entry = _read(source)
    withheld = ("cues", *(() if with_powers else map(plain_key, skill_keys.POWERS)))
    fields = {key: value for key, value in entry.fields.items() if plain_key(str(key)) not in withheld}
    if isinstance(inner := fields.get("metadata"), dict):
        fields["metadata"] = {key: value for key, value in inner.items() if plain_key(str(key)) != "cues"}
    changes = {}
    if skill_keys.is_manual(entry, source):
        if str(fields.get(skill_keys.MANUAL)).lower() != "true":
            fields[skill_keys.MANUAL] = True
        policy = source / skill_keys.CODEX_FILE
        if skill_keys.CODEX_FILE not in _files(source):
            changes[skill_keys.CODEX_FILE] = yaml_text.dump({"policy": {skill_keys.CODEX_KEY: False}})
        elif not skill_keys.codex_forbids(source):
            settings = yaml_text.load_leniently(read_text_or(policy), str(policy))[0]
            changes[skill_keys.CODEX_FILE] = yaml_text.dump(settings | {"policy": {skill_keys.CODEX_KEY: False}})
    # Written afresh where it was malformed, since a host might read a key there that we could not.
    if fields != entry.fields or (entry.problem and not with_powers):
        changes["SKILL.md"] = frontmatter.write(fields, entry.body, None if entry.problem else text)
    return changes


def _warn_of(source: Path, with_powers: bool) -> None:
    entry, name = _read(source)[1], one_line(source.name)
    if powers := " and ".join(key for key in skill_keys.POWERS if skill_keys.stated(entry, key)):
        fate = "which an agent may honour without asking. Read the copy" if with_powers else "which its copy lacks"
        notices.warn(f"The skill {name} sets {powers}, {fate}.")
    if with_powers and skill_keys.is_manual(entry, source):
        notices.warn(
            f"Only you may invoke the skill {name}. Its copy says so to Claude Code and Codex; "
            "an agent that knows neither mark, such as OpenCode, will offer it to its model."
        )


def _read(source: Path) -> tuple[str, Entry]:
    text = read_text(source / "SKILL.md")
    return text, Entry(f"skills/{source.name}/SKILL.md", *frontmatter.parse(text, str(source / "SKILL.md")))


def _replace(target: Path, source: Path | None, soul_name: str, changes: dict[str, str]) -> None:
    """The copy is built beside its place, so that half of one is never taken for a person's own."""
    draft = target.with_name(f".{os.urandom(6).hex()}")
    try:
        if source:
            for relative in _files(source):
                (draft / relative).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(source / relative, draft / relative)
            for relative, text in changes.items():
                write_atomic(draft / relative, text, durable=False)
            original = {"original": _digest(source)} if changes else {}
            write_json(draft / RECEIPT, {"soul": soul_name, "digest": _digest(draft), **original}, durable=False)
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
