"""Taking a secret out of a soul, its instances and the caches. Each step can be done again after a crash."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from subprocess import Popen
from typing import IO

from harness.base.errors import ConflictError
from harness.base.files import MIB, write_atomic
from harness.base.git import Git
from harness.base.locks import locked
from harness.formats.entry import SECTION_FOR_KIND, EntryKind, Scope
from harness.instance import snapshots_store
from harness.instance.instance import Instance
from harness.instance.notes import Note, instances_of, note_files, read_notes
from harness.search.database import database_path, delete_database
from harness.soul.message import CommitOutcome, Message
from harness.soul.purges import TRAILER, mark_of
from harness.soul.soul import BRANCH, Soul
from harness.store import journal
from harness.store.eraser import Eraser, too_common
from harness.store.rewriting import Rewriter, free_name, rewriter

_OWN_WORDS = "knowledge review/rejected refs/proposals decided remotes/origin transcript.jsonl instance.json verdicts"
# git's own notes of old commits and messages.
_LEFTOVERS = ("ORIG_HEAD", "FETCH_HEAD", "AUTO_MERGE", "COMMIT_EDITMSG", "MERGE_MSG", "SQUASH_MSG", "TAG_EDITMSG")


@dataclass
class Erased:
    commits: int = 0
    files: int = 0
    # Instances whose snapshots held it, and so were removed.
    snapshots: list[str] = field(default_factory=list)
    # By ref: its old target and its new one.
    refs: dict[str, tuple[str, str]] = field(default_factory=dict)


def purge(soul: Soul, eraser: Eraser, *, also_marking: str = "") -> Erased:
    """main gains a commit that records the purge, and so does the ref `also_marking`."""
    soul.head()
    instances = list(instances_of(soul.workspace, soul.name))
    with ExitStack() as held:
        git = Git(soul.path, keep_open=[held.enter_context(locked(journal.lock_path(soul), f"The soul {soul.name}"))])
        journal.recover(soul, git)
        _require_possible(soul, instances, eraser)
        with rewriter(git, eraser) as writer:
            writer.rewrite_history()
            moves = _moves(git, writer, (BRANCH, also_marking))
            erased = Erased(len(writer.commits), refs={ref: move for ref, move in moves.items() if move[0] != move[1]})
            # Receipts name commits, and only until the refs move can their new ids be worked out again.
            for instance in instances:
                if _snapshots_hold(instance, eraser):
                    snapshots_store.Store(instance).remove("`soul purge` found a secret in them")
                    erased.snapshots.append(instance.id)
                erased.files += _purge_instance(instance, eraser, writer)
            erased.files += _purge_working_files(soul, writer)
        _move_refs(soul, git, moves, eraser)
        _forget_old_objects(soul, git)
        _purge_caches(soul, eraser)
    return erased


def _require_possible(soul: Soul, instances: list[Instance], eraser: Eraser) -> None:
    soul.require_on_main()
    if soul.git.resolve("refs/stash") or any((soul.path / ".git").glob("worktrees/*")):
        raise ConflictError(
            f"{soul.path} has a stash or a second worktree, which a purge would lose.",
            "Apply the stash, or remove the worktree, and try again. Nothing was changed.",
        )
    if live := next((instance for instance in instances if instance.is_live), None):
        raise ConflictError(f"The instance {live.id} is at work.", "Let it end, and try again. Nothing was changed.")
    names = [_OWN_WORDS, str(soul.path), *CommitOutcome, *EntryKind, *Scope, *SECTION_FOR_KIND.values()]
    names += [instance.id for instance in instances]
    names += [file.name for instance in instances for file in note_files(instance) if file.name[:8].isdigit()]
    if eraser.finds(os.fsencode(" ".join(names))):
        raise too_common()
    for instance in instances:
        eraser.require_no_key((instance.path / "instance.json").read_bytes())


def _moves(git: Git, writer: Rewriter, marked: tuple[str, ...]) -> dict[str, tuple[str, str]]:
    rows = (row.split() for row in git.text("for-each-ref", "--format=%(refname) %(objectname) %(symref)").splitlines())
    moves = {ref: (old, writer.target(old.encode()).decode()) for ref, old, *symbolic in rows if not symbolic}
    if writer.first:
        marked = tuple(ref for ref in marked if ref in moves)
        records = {tip: _record(git, tip, writer.first) for tip in {moves[ref][1] for ref in marked}}
        moves |= {ref: (moves[ref][0], records[moves[ref][1]]) for ref in marked}
    return moves


def _record(git: Git, parent: str, first: list[str]) -> str:
    reason = "History was written again without it. A sync refuses the commits that held it."
    message = Message("Purge a secret", reason).adding(*((TRAILER, mark_of(commit)) for commit in first))
    person = git.person()
    who = ("-c", f"user.name={person.name}", "-c", f"user.email={person.email}")
    made = git.run(
        *who, "commit-tree", "--no-gpg-sign", "-p", parent, f"{parent}^{{tree}}", stdin=message.render().encode()
    )
    return made.stdout.decode().strip()


def _move_refs(soul: Soul, git: Git, moves: dict[str, tuple[str, str]], eraser: Eraser) -> None:
    updates: dict[str, tuple[str | None, str | None]] = {}
    for ref, (old, new) in moves.items():
        if (name := eraser.erase(ref.encode()).decode()) != ref:
            updates |= {ref: (old, None), name: (None, new)}
        elif old != new:
            updates[ref] = (old, new)
    journal.clear_dead_locks(soul)
    journal.move_refs(git, updates)


def _forget_old_objects(soul: Soul, git: Git) -> None:
    for name in (*_LEFTOVERS, "index"):
        (soul.path / ".git" / name).unlink(missing_ok=True)
    git.run("read-tree", BRANCH)
    git.run("update-index", "-q", "--refresh", check=False)
    git.run("reflog", "expire", "--expire=all", "--expire-unreachable=all", "--all")
    git.run("-c", "gc.cruftPacks=false", "-c", "gc.bigPackThreshold=0", "gc", "--quiet", "--prune=now")


def _purge_working_files(soul: Soul, writer: Rewriter) -> int:
    """A person's uncommitted edits stay, less the secret."""
    changed = 0
    for file in list(_files(soul.path, skipping=".git")):
        path, old = file.relative_to(soul.path), file.read_bytes()
        target = soul.path.joinpath(*(os.fsdecode(writer.name(os.fsencode(part))) for part in path.parts))
        changed += _replace(file, old, target, writer.content(str(path), old))
    return changed


def _purge_instance(instance: Instance, eraser: Eraser, writer: Rewriter) -> int:
    before = {note.path: note for note in read_notes(instance) if eraser.finds(note.path.read_bytes())}
    digests = {note.digest.encode(): _erased(note, eraser).digest.encode() for note in before.values()}
    changed = 0
    # Notes last: a receipt holds its note's digest, which only the old note can give.
    for file in sorted(_files(instance.path, skipping=snapshots_store.FOLDER), key=lambda file: file in before):
        old = file.read_bytes()
        new = _erased_file(file, old, eraser)
        if file.suffix == ".json":
            new = writer.with_new_ids(new)
            for digest, now in digests.items():
                new = new.replace(digest, now)
        changed += _replace(file, old, file.with_name(os.fsdecode(eraser.erase(os.fsencode(file.name)))), new)
    return changed


def _snapshots_hold(instance: Instance, eraser: Eraser) -> bool:
    """They go whole or stay whole: with a secret erased, an undo would put back a file that never was."""
    store = snapshots_store.Store(instance)
    if any(_holds(file, store.path, eraser) for file in _files(store.path)):
        return True
    return store.exists and _objects_hold(store.start, eraser)


def _objects_hold(start: "Callable[..., Popen[bytes]]", eraser: Eraser) -> bool:
    with start("cat-file", "--batch-all-objects", "--batch", "--unordered") as process:
        assert process.stdout
        try:
            return _streams(process.stdout, eraser)
        finally:
            process.kill()


def _erased(note: Note, eraser: Eraser) -> Note:
    return replace(note, text=eraser.erase(note.text.encode(errors="replace")).decode(errors="replace"))


def _erased_file(file: Path, content: bytes, eraser: Eraser) -> bytes:
    return eraser.erase_from_lines(content) if file.suffix == ".jsonl" else eraser.erase(content)


def _purge_caches(soul: Soul, eraser: Eraser) -> None:
    index = database_path(soul.workspace, soul.name)
    for version in index.parent.glob(f"{soul.name}.v[0-9]*.db"):
        delete_database(version)
    for file in _files(soul.workspace.cache_dir, skipping=index.parent.name):
        old = file.read_bytes()
        _replace(file, old, file, _erased_file(file, old, eraser))


def _replace(file: Path, old: bytes, target: Path, new: bytes) -> bool:
    if new != old:
        write_atomic(file, new)
    if target != file:
        target.parent.mkdir(parents=True, exist_ok=True)
        name = free_name(os.fsencode(target.name), os.listdir(os.fsencode(target.parent)))
        os.renames(file, target.with_name(os.fsdecode(name)))
    return new != old or target != file


def _files(folder: Path, skipping: str = "") -> Iterator[Path]:
    """No symlink is followed."""
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name != skipping]
        yield from (file for name in sorted(names) if (file := Path(parent, name)).is_file() and not file.is_symlink())


def places_holding(soul: Soul, eraser: Eraser) -> list[str]:
    """Wherever in the workspace it can be found: in any file or its name, and in any object of a soul or snapshot."""
    workspace = soul.workspace
    found = [file for file in _files(workspace.root) if _holds(file, workspace.root, eraser)]
    for folder in map(workspace.soul_path, workspace.soul_names()):
        if _objects_hold(Git(folder).start, eraser):
            found.append(folder / ".git")
    stores = map(snapshots_store.Store, Instance.all(workspace))
    found += [store.path for store in stores if store.exists and _objects_hold(store.start, eraser)]
    return [os.fsdecode(eraser.erase(os.fsencode(place))) for place in found]


def _holds(file: Path, root: Path, eraser: Eraser) -> bool:
    with suppress(FileNotFoundError), open(file, "rb") as stream:
        return eraser.finds(os.fsencode(file.relative_to(root))) or _streams(stream, eraser)
    return False


def _streams(stream: IO[bytes], eraser: Eraser) -> bool:
    tail = b""
    while block := stream.read(4 * MIB):
        if eraser.finds(tail + block):
            return True
        tail = block[-MIB // 16 :]
    return False
