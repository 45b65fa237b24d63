"""The remote's commits, brought into main inside a transaction. git's own merge is never used.

A real conflict becomes a proposal that holds the other side: accepting takes it, rejecting keeps this one.
The side that stands is ours, unless a person has turned it down.
"""

import hashlib
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count
from typing import NamedTuple

from harness.base import clock, text
from harness.base.errors import ConfigError, ConflictError, UnreadableError
from harness.base.files import decode
from harness.formats import listings
from harness.formats.entry import Entry, is_concept_path, is_entry_path
from harness.formats.three_way import merge_lines, merge_memory, with_gains
from harness.harvester.authorship import retired
from harness.soul import history
from harness.soul.history import FileChange, changes_between
from harness.soul.identity import check_identity
from harness.soul.message import CommitOutcome, Message
from harness.soul.proposals import Proposal, entry_in
from harness.soul.rejections import FOLDER as REJECTED
from harness.store.ledger import Contents, Ledger
from harness.sync import twins
from harness.sync.objections import Side, objections, orphans

_MARKED = re.compile(
    rb"(?ms)^<{7} [^\n]*\n(?P<first>.*?)(?:^\|{7}[^\n]*\n.*?)?^={7}\r?\n(?P<second>.*?)^>{7} [^\n]*\n?"
)


def merge(ledger: Ledger, theirs: str) -> list[Proposal]:
    """Returns the conflicts. Raises, with nothing changed, where a person's uncommitted edit is in the way."""
    tx = ledger.tx
    base = tx.git.text("merge-base", tx.base, theirs, check=False) or None
    if base == theirs:
        return []
    incoming = changes_between(tx.git, base, theirs)
    found = []
    if base == tx.base:
        tx.fast_forward(theirs, {path: change.after for path, change in incoming.items()})
    else:
        own = Side(ledger.soul, tx.base, theirs, changes_between(tx.git, base, tx.base))
        found = _Merge(ledger, own, Side(ledger.soul, theirs, tx.base, incoming)).commit()
    arrived = {path: tx.read_bytes(path) for path, change in incoming.items() if b"<<<<<<< " in (change.after or b"")}
    return [*found, *lift_markers(ledger, arrived)]


class _Dispute(NamedTuple):
    # The side that does not stand. The first of its files is the one in dispute.
    files: Contents
    why: str
    withheld: Sequence[str] = ()


class _Merge:
    def __init__(self, ledger: Ledger, ours: Side, theirs: Side) -> None:
        self.ledger = ledger
        self.tx = ledger.tx
        self.ours, self.theirs = ours, theirs
        self.own, self.incoming = ours.changes, theirs.changes
        self.files: Contents = {}
        self.disputed: list[_Dispute] = []
        # Where our entries have moved, and the entries that both sides have.
        self._moves: dict[str, str] = {}
        self._joined: set[str] = set()
        self._orphans: list[str] = []

    def commit(self) -> list[Proposal]:
        theirs = self.theirs.tip
        self._reconcile_additions()
        self._follow_moves()
        for path, change in self.incoming.items():
            mode = self.own[path].mode if path in self.own and self.own[path].after is not None else change.mode
            if change.after is not None:
                self.tx.modes[path] = mode
            if path not in self.files:
                self.files[path] = self._merged(path, change)
        self._pass_on_gains()
        self._uphold_objections()
        self._relist()
        arrived = int(self.tx.git.text("rev-list", "--count", "--no-merges", f"{self.tx.base}..{theirs}"))
        message = Message(f"Sync: merge {text.count(arrived, 'commit')} from the remote")
        message = message.adding(
            Outcome=CommitOutcome.SYNC,
            Conflict=[next(iter(each.files)) for each in self.disputed],
            Reverts=list(dict.fromkeys([*(sha for each in self.disputed for sha in each.withheld), *self._orphans])),
        )
        # A file that only we changed in substance is left out, so that an uncommitted edit to it stops nothing.
        files = {
            path: content
            for path, content in self.files.items()
            if content != self.tx.read_bytes(path) or path not in self.own
        }
        self.tx.commit(files, message, merging=theirs)
        return [propose_other_side(self.ledger, *each) for each in self.disputed]

    def _inherited(self) -> Iterator[tuple[FileChange, FileChange, str]]:
        """Where one side merged away or moved an entry that the other changed: those two changes, and its heir."""
        for tending, other in ((self.ours, self.theirs), (self.theirs, self.ours)):
            for old, heir in tending.heirs.items():
                if old in other.changes and other.changes[old].after and old not in other.heirs:
                    heir = self._moves.get(heir, heir) if tending is self.ours else heir
                    yield tending.changes[old], other.changes[old], heir

    def _current(self, path: str) -> bytes | None:
        return self.files[path] if path in self.files else self.tx.read_bytes(path)

    def _follow_moves(self) -> None:
        """What one clone did to an entry goes to where the other has moved it."""
        for ended, changed, heir in self._inherited():
            moved = self._arriving(heir) or self.tx.read_bytes(heir)
            if ended.after is None and moved and is_concept_path(ended.path) and is_concept_path(heir):
                with suppress(ConflictError, UnreadableError):  # It is then a conflict like any other.
                    self._require_same_standing(heir, changed.before, moved, changed.after)
                    self.files |= {ended.path: None, heir: self.ledger.merge_file(replace(changed, path=heir), moved)}
                    self._joined.add(ended.path)

    def _pass_on_gains(self) -> None:
        """A source that one clone added to an entry goes to the entry that the other has merged it into."""
        for _, changed, heir in self._inherited():
            entry = twins.read_entry(heir, self._current(heir))
            seen, now = (twins.read_entry(changed.path, side) for side in (changed.before, changed.after))
            if (
                entry
                and seen
                and now
                and seen.digest == now.digest
                and (richer := with_gains(entry, seen, now)) != entry
            ):
                self.files[heir] = self.ledger.render(richer, self._current(heir))

    def _uphold_objections(self) -> None:
        """The files become as the objecting side has them, and the using side's are proposed."""
        for using, objecting in ((self.ours, self.theirs), (self.theirs, self.ours)):
            self._orphans += orphans(using, objecting)
            for objection in objections(using, objecting):
                path = self._moves.get(objection.path, objection.path) if using is self.ours else objection.path
                entry = twins.read_entry(path, self._version(using, path))
                if entry is None or path in self._joined:
                    continue
                # What it replaced is in use again, unless the other side has replaced that too.
                replaced = (str(old) for old in entry.items("supersedes") if str(old) in using.changes)
                paths = [path, *(old for old in replaced if old not in objecting.changes)]
                self.disputed = [each for each in self.disputed if next(iter(each.files)) != path]
                self.files |= {each: self._version(objecting, each) for each in paths}
                proposed = {each: self._version(using, each) for each in paths}
                self.disputed.append(_Dispute(proposed, objection.why, objection.withheld))
        for side in (self.ours, self.theirs):
            # A rejection that one side made again outlasts the other's undoing of it.
            self.files |= {path: content for path, content in side.records.items() if self.files.get(path, b"") is None}

    def _version(self, side: Side, path: str) -> bytes | None:
        if side is self.ours:
            return self.tx.read_bytes(path)
        if path in self.incoming or path in self._moves.values():
            return self._arriving(path)
        return self.own[path].before if path in self.own else self.tx.read_bytes(path)

    def _reconcile_additions(self) -> None:
        """What the remote has published keeps its path. Ours joins it, or moves aside, in a commit of its own."""
        added = (twins.read_entry(path, change.after) for path, change in self.own.items() if change.before is None)
        entries = [entry for entry in added if entry and self._arriving(entry.path) != self.own[entry.path].after]
        if not entries:
            return
        # An entry that we moved or merged is no twin of what it became.
        arrivals = twins.Arrivals({path: each for path, each in self.incoming.items() if path not in self.ours.heirs})
        moves = self._moves
        pairs, rivals = [], []
        for entry in entries:
            if twin := arrivals.twin_of(entry):
                moves[entry.path] = twin.path
                pairs.append((entry, twin))
                self._joined.add(twin.path)
                continue
            if self._arriving(entry.path) is not None:
                moves[entry.path] = self._free_path(entry, set(moves.values()))
            if rival := arrivals.rival_of(entry):
                rivals.append((moves.get(entry.path, entry.path), rival.path))
        self._move({old: new for old, new in moves.items() if old != new}, {entry.path for entry, _ in pairs})
        for entry, twin in pairs:
            content = self.files.get(twin.path) or self.incoming[twin.path].after
            if twin.path not in self.files and self.incoming[twin.path].before is not None:
                content = self._merged(twin.path, self.incoming[twin.path])
            kept = twins.read_entry(twin.path, content) or twin
            self.files[twin.path] = self.ledger.render(twins.joined(kept, entry), content)
        for path, rival_path in rivals:
            standing = self.ledger.entry(path)
            gone = standing and retired(standing)
            self.files[rival_path] = None
            other = {rival_path: self.incoming[rival_path].after, path: self.ledger.render(gone) if gone else None}
            self.disputed.append(_Dispute(other, f"this and {path} both replace one entry"))

    def _arriving(self, path: str) -> bytes | None:
        return self.incoming[path].after if path in self.incoming else None

    def _free_path(self, entry: Entry, reserved: set[str]) -> str:
        stem, ending = (posixpath.dirname(entry.path), "/SKILL.md") if entry.is_skill else (entry.path[:-3], ".md")
        taken = {*reserved, *self.incoming, *(proposal.path for proposal in self.ledger.proposals.values())}
        paths = (f"{stem}-{number}{ending}" for number in count(2))
        return next(path for path in paths if path not in taken and not self.tx.is_taken(path))

    def _move(self, moves: dict[str, str], joining: set[str]) -> None:
        for old, new in moves.items():
            files: Contents = {old: None}
            if old.startswith("skills/"):
                for path in set(self.tx.paths(old.removesuffix("SKILL.md"))) - {old}:
                    target = new.removesuffix("SKILL.md") + path.split("/", 2)[2]
                    files |= {path: None, target: self.tx.read_bytes(path)}
                    self.tx.modes[target] = self.tx.tree[path][0]
            entry = self.ledger.entry(old)
            assert entry
            if old not in joining:
                files[new] = self.ledger.render(twins.after_moves(entry, moves), self.tx.read_bytes(old))
            self.ledger.commit(files, self._move_message(entry, new, old in joining))
        own = (path for path, change in self.own.items() if moves and twins.read_entry(path, change.after))
        followed = {
            entry.path: self.ledger.render(mended)
            for entry in map(self.ledger.entry, own)
            if entry and (mended := twins.after_moves(entry, moves)) != entry
        }
        if followed:
            self.ledger.commit(followed, Message("Sync: follow moved entries").adding(Outcome=CommitOutcome.SYNC))

    def _move_message(self, entry: Entry, new: str, is_joining: bool) -> Message:
        made = next(history.commits(self.ledger.soul, "-1", "--diff-filter=A", paths=(entry.path,)), None)
        why = f"Another clone learned the same, as {new}." if is_joining else "Another clone's entry has its path."
        reason, notes = (f"{why} It was added in {made.short}.", made.message.notes) if made else (why, ())
        message = Message(f"{'Join' if is_joining else 'Move'}: {entry.title}", reason, notes)
        return message.adding(Outcome=CommitOutcome.SYNC, Kind=entry.kind, Entry=new, Moved_From=entry.path)

    def _merged(self, path: str, change: FileChange) -> bytes | None:
        base, ours, theirs = change.before, self.tx.read_bytes(path), change.after
        if ours in (base, theirs) or path.startswith(f"{REJECTED}/"):
            return theirs
        if theirs == base:
            return ours
        try:
            if listings.is_generated(path):
                return self._merged_listing(path, *(decode(side or b"", path) for side in (base, ours, theirs)))
            if path == "memory.md":
                kept, other = merge_memory(*(decode(side or b"", path) for side in (base, ours, theirs)))
                if other != kept:
                    self.disputed.append(_Dispute({path: other.encode()}, "two clones reworded one line of memory.md"))
                return kept.encode()
            # A removal is always given as the change, whichever side made it.
            changed, current = (ours, theirs) if ours is None else (theirs, ours)
            content = self.ledger.merge_file(FileChange(path, base, changed), current)
            if path == "soul.yaml" and content:
                check_identity(content, path)
            if content and is_entry_path(path):
                self._require_same_standing(path, base, ours, theirs)
            return content
        except (ConflictError, UnreadableError, ConfigError):
            self.disputed.append(_Dispute({path: theirs}, f"two clones changed {path} in different ways"))
            return ours

    def _require_same_standing(self, path: str, *sides: bytes | None) -> None:
        """One clone's correction must not vanish into an entry that the other has retired.

        Nor may a person's acceptance pass to words that they never saw.
        """
        base, ours, theirs = (twins.read_entry(path, side) for side in sides)
        if base and ours and theirs and ours.active != theirs.active and base.active:
            living = ours if ours.active else theirs
            if living.digest != base.digest:
                raise ConflictError(f"{path} was both reworded and retired.")
        for one, other in ((ours, theirs), (theirs, ours)):
            if not (base and one and other) or one.digest == other.digest or other.protected:
                continue
            if any(each not in base.items("verified") for each in one.items("verified")):
                raise ConflictError(f"{path} was both accepted and reworded by a harvest.")

    def _merged_listing(self, path: str, base: str, ours: str, theirs: str) -> bytes:
        old, own, other = map(listings.hand_written, (base, ours, theirs))
        try:
            around = merge_lines(old, own, other, path) if own and other else own or other
        except ConflictError:
            # A proposal holds no generated file, so both people's words stay.
            known = own.split("\n")
            around = own.rstrip("\n") + "".join(f"\n{line}" for line in other.split("\n") if line not in known) + "\n"
        return listings.merged(path, around, base, ours, theirs).encode()

    def _relist(self) -> None:
        """Where the merge kept neither side's file as it was, the indexes follow what it did keep."""
        concepts = [
            (path, twins.read_entry(path, content))
            for path, content in sorted(self.files.items())
            if is_concept_path(path) and (path in self.own or content != self._arriving(path))
        ]

        def read(path: str) -> str | None:
            content = self._current(path)
            return None if content is None else content.decode(errors="replace")

        event = listings.Event(clock.today().isoformat(), "", "", concepts)
        for path, listing in self.ledger.soul.format.listings(event, read).items():
            if path != listings.LOG and listing != read(path):
                self.files[path] = None if listing is None else listing.encode()


def propose_other_side(
    ledger: Ledger, files: Mapping[str, bytes | None], why: str, withheld: Sequence[str] = ()
) -> Proposal:
    """The first of `files` is the one in dispute."""
    files = {path: _one_side(path, content, "second") for path, content in files.items()}
    path, content = next(iter(files.items()))
    kept = ledger.tx.read_bytes(path)
    trailers = {"Outcome": CommitOutcome.CONFLICT, "File": path, "Waits": f"a sync conflict: {why}"}
    title = path
    if is_entry_path(path) and _is_text(content or kept):
        entry = entry_in(path, content or kept)
        title, trailers = entry.title, trailers | {"Kind": entry.kind, "Entry": path}
    other = "removes it" if content is None else "is this proposal"
    reason = f"The soul goes on with one version, and the other {other}. Accept to take it; reject to keep what stands."
    if is_entry_path(path) and content and not ((standing := twins.read_entry(path, kept)) and standing.active):
        reason = "It is not in use while this waits. Accept to use it; reject to leave it out."
    # Two clones that meet the same conflict give it the same id.
    name = "c" + hashlib.sha256(repr((path, kept, content, why)).encode()).hexdigest()[:7]
    return ledger.propose(files, Message(f"Conflict: {title}", reason).adding(**trailers, Withholds=withheld), name)


def lift_markers(ledger: Ledger, files: Mapping[str, bytes | None]) -> list[Proposal]:
    """Where someone committed a half-finished `git merge`, its first side stands and its second is proposed."""
    firsts = {path: first for path, content in files.items() if (first := _one_side(path, content, "first")) != content}
    if firsts:
        ledger.commit(firsts, Message("Sync: take out conflict markers").adding(Outcome=CommitOutcome.SYNC))
    return [
        propose_other_side(ledger, {path: files[path]}, "it was committed with conflict markers") for path in firsts
    ]


def refit(ledger: Ledger, proposals: Iterable[Proposal]) -> None:
    """Sets conflicts against the file as it is now, so that each can still be accepted after a third change."""
    for proposal in proposals:
        ledger.propose({change.path: change.after for change in proposal.changes}, proposal.message, proposal.id)


def _one_side(path: str, content: bytes | None, side: str) -> bytes | None:
    is_served = is_entry_path(path) or path in ("SOUL.md", "memory.md")
    if not content or not is_served or not text.has_conflict_markers(content.decode(errors="replace")):
        return content
    return re.sub(rb"(?m)^(?:<{7}|>{7}) [^\n]*\n?", b"", _MARKED.sub(lambda match: match[side], content))


def _is_text(content: bytes | None) -> bool:
    return content is not None and b"\0" not in content and content.decode(errors="ignore").encode() == content
