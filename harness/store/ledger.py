"""A transaction seen as entries and proposals. It keeps the generated files in step with every commit."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import count

from harness.base import clock
from harness.base.errors import ConflictError, UnreadableError
from harness.base.files import decode
from harness.base.git import Identity
from harness.formats.entry import RESERVED_NAMES, Entry, is_concept_path, is_entry_path
from harness.formats.interface import parse_entry, write_entry
from harness.formats.listings import Event, is_generated
from harness.formats.three_way import merge_entries, merge_lines, merge_memory
from harness.language.titles import file_name_of
from harness.soul import history
from harness.soul.history import FileChange, Timeline
from harness.soul.message import CommitOutcome, Message
from harness.soul.proposals import Proposal, entry_in, proposals
from harness.soul.soul import Soul
from harness.store.transaction import HARVESTER, Transaction, transaction

Contents = dict[str, bytes | None]


@contextmanager
def open_ledger(soul: Soul, *, dry_run: bool = False) -> Iterator["Ledger"]:
    with transaction(soul, dry_run=dry_run) as tx:
        yield Ledger(tx)


class Ledger:
    def __init__(self, tx: Transaction) -> None:
        self.tx = tx
        self.soul = tx.soul
        self._format = tx.soul.format

    @cached_property
    def proposals(self) -> dict[str, Proposal]:
        return proposals(self.soul)

    @cached_property
    def timeline(self) -> Timeline:
        return Timeline(self.soul)

    def entry(self, path: str) -> Entry | None:
        text = self.tx.read(path) if is_entry_path(path) else None
        return None if text is None else parse_entry(path, text)

    def render(self, entry: Entry, previous: bytes | None = None) -> bytes:
        """The entry's file, as an edit of `previous` or else of the committed one."""
        previous = previous or self.tx.read_bytes(entry.path)
        text = write_entry(entry, decode(previous, entry.path) if previous else None, self._format)
        return text.encode(errors="replace")

    def free_path(self, section: str, title: str, reserved: Iterable[str] = ()) -> str:
        """A path for a new entry that no file or proposal has. The section `skills` gives a skill's."""
        taken = {*reserved, *(proposal.path for proposal in self.proposals.values())}
        if section == "state":
            # State is updated in place, and a number in its name would go on saying the old value.
            title = re.sub(r"(?<!\w)v?\d[\w.:-]*", " ", title)
        # A title with no Latin letters still needs a name that two clones will not both choose.
        name = file_name_of(title, 56 if section == "skills" else 84) or f"entry-{os.urandom(3).hex()}"
        names = (name if number == 1 else f"{name}-{number}" for number in count(1))
        paths = (
            f"skills/{each}/SKILL.md" if section == "skills" else f"knowledge/{section}/{each}.md" for each in names
        )
        return next(
            path
            for path in paths
            if path not in taken and path.rpartition("/")[2] not in RESERVED_NAMES and not self.tx.is_taken(path)
        )

    def commit(self, files: Mapping[str, bytes | None], message: Message, author: Identity = HARVESTER) -> str:
        """A subject of the form `Label: summary` becomes the line in log.md."""
        concepts = [
            (path, None if content is None else entry_in(path, content))
            for path, content in files.items()
            if is_concept_path(path)
        ]
        label, _, summary = Message.parse(message.render()).subject.partition(": ")
        event = Event(clock.today().isoformat(), label, summary, concepts, message.get("Section"))
        listings = self._format.listings(event, self.tx.read) if any(map(is_entry_path, files)) else {}
        return self.tx.commit({**files, **listings}, message, author)

    def commit_as_person(
        self, files: Contents, message: Message, outcome: CommitOutcome, **trailers: str | Iterable[str]
    ) -> str:
        """For what a person decided: they are its author and its judge."""
        person = self.tx.person
        return self.commit(files, message.adding(Judge=person.actor, Outcome=outcome, **trailers), person)

    def propose(self, files: Mapping[str, bytes | None], message: Message, proposal_id: str = "") -> Proposal:
        """A new proposal, or a new version of one. It holds no generated files, so two never conflict over them."""
        proposal_id = proposal_id or f"p{os.urandom(4).hex()[:7]}"
        old = self.proposals.get(proposal_id)
        sha = self.tx.commit_aside(files, message)
        self.tx.move_ref(history.PROPOSALS + proposal_id, old.sha if old else None, sha)
        changes = tuple(FileChange(path, self.tx.read_bytes(path), content) for path, content in files.items())
        self.proposals[proposal_id] = Proposal(proposal_id, sha, clock.stamp(), message, changes, clock.now())
        return self.proposals[proposal_id]

    def decide(self, proposal: Proposal) -> None:
        """It waits no longer."""
        self.tx.move_ref(history.PROPOSALS + proposal.id, proposal.sha, None)
        kept = history.DECIDED + proposal.id
        self.tx.move_ref(kept, self.soul.git.resolve(kept), proposal.sha)
        del self.proposals[proposal.id]

    def replay(self, changes: Iterable[FileChange]) -> Contents:
        """The files as they would be with these changes made on today's soul. Raises ConflictError."""
        files: Contents = {}
        for change in changes:
            current = self.tx.read_bytes(change.path)
            if not is_generated(change.path) and current != change.after:
                files[change.path] = self.merge_file(change, current)
        return files

    def replay_move(self, changes: Sequence[FileChange], old: str, new: str) -> Contents:
        """For changes that move an entry. What has been done to it since moves with it."""
        sides = {change.path: change for change in changes}
        if old not in sides or new not in sides:
            return self.replay(changes)
        if self.tx.is_taken(new):
            raise ConflictError(f"{new} exists already.", f"`soul log {new}` shows what happened to it.")
        moved = self.merge_file(FileChange(old, sides[old].before, sides[new].after), self.tx.read_bytes(old))
        # A link needs no mending in a file that has gone.
        mends = (each for each in changes if each.path not in (old, new) and self.tx.read_bytes(each.path))
        return {old: None, new: moved} | self.replay(mends)

    def merge_file(self, change: FileChange, current: bytes | None) -> bytes | None:
        path, before, after = change.path, change.before, change.after
        if current in (before, after):
            return after
        if current is None or before is None:
            what = "is gone" if current is None else "exists already, with other content"
            raise ConflictError(f"{path} {what}.", f"`soul log {path}` shows what happened to it.")
        try:
            texts = [decode(side or b"", path) for side in (before, current, after)]
        except UnreadableError as error:
            raise ConflictError(error.message, "Choose one version by hand.") from None
        if not is_entry_path(path):
            merged = _merge_text(texts[0], texts[1], texts[2], path)
            return None if after is None and not merged.strip() else merged.encode()
        base, ours, theirs = (parse_entry(path, text) for text in texts)
        if after is not None:
            return self.render(merge_entries(base, ours, theirs), current)
        # More sources, or a person's acceptance, do not keep an entry that is being removed. New wording does.
        if (ours.digest, ours.active) != (base.digest, base.active):
            raise ConflictError(f"{path} has been changed since.", f"`soul log {path}` shows how.")
        return None


def _merge_text(base: str, ours: str, theirs: str, path: str) -> str:
    try:
        return merge_lines(base, ours, theirs, path)
    except ConflictError:
        # Two lines that were added to memory.md at the same place do not conflict.
        if path == "memory.md" and len(merged := set(merge_memory(base, ours, theirs))) == 1:
            return merged.pop()
        raise
