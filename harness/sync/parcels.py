"""Notes on the remote. Each hand-over is a branch of one parentless commit, so machines never race over one, and
deleting the branch leaves nothing in any history. What the central harvest has not finished with is kept on one more.
"""

import hashlib
import json
import os
import re
from collections.abc import Sequence
from datetime import UTC, timedelta
from typing import Any

from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from harness.base import clock, notices
from harness.base.errors import UnreadableError
from harness.base.files import write_atomic
from harness.base.git import Git
from harness.base.project import Project
from harness.base.secrets import redact
from harness.harvester.backlog import find_backlog, restore_receipts
from harness.harvester.cases import Screen
from harness.harvester.report import Result, receipt_for
from harness.harvester.run import settle_linked
from harness.harvester.stage_types import Screened
from harness.harvester.trust import PLANTED, follows_tool_output
from harness.instance.capture import MAX_NOTE_BYTES
from harness.instance.instance import Instance, InstanceKind, InstanceStatus, Use
from harness.instance.notes import Note, read_note
from harness.instance.quotations import quotation
from harness.instance.receipts import NoteStatus, read_receipt, write_receipt
from harness.instance.remedies import remedy_in
from harness.instance.transcript import Transcript
from harness.instance.witnesses import family, heard_by
from harness.judges.actions import Action
from harness.soul.soul import Soul
from harness.store.ledger import open_ledger
from harness.store.transaction import HARVESTER
from harness.sync.remote import COLLECTED, NOTES, Refusal, Remote

_NOTE_ID = r"^[0-9]{8}-[0-9]{6}-[0-9a-f]{10}$"
_STAMPS = ("scope", "category", "about", "heading", "headings", "date", "file", "file_kind", PLANTED)

KEPT = "kept"
# A held note waits this long for another machine to confirm it.
HELD_FOR = timedelta(days=30)
MOST_HELD = 500

_FILE = "notes.jsonl"


class Utterance(BaseModel):
    role: str = Field(pattern="^(user|assistant|tool)$")
    text: str
    failed: bool = False


class Hold(BaseModel):
    judge: str
    reason: str


class Parcel(BaseModel):
    format: int = Field(default=1, le=1)
    note: str = Field(pattern=_NOTE_ID)
    instance: str = Field(pattern=r"^[A-Za-z0-9._-]{1,120}$")
    text: str = Field(min_length=1, max_length=MAX_NOTE_BYTES)
    captured: AwareDatetime
    origin: str
    project: dict[str, str] = {}
    stamps: dict[str, str] = {}
    served: list[str] = []
    heard: list[str] = []
    evidence: list[Utterance] = []
    # Set once the central harvest has held it.
    held: Hold | None = None

    @classmethod
    def parse(cls, line: str) -> "Parcel | None":
        try:
            return cls.model_validate_json(line)
        except ValidationError:
            return None

    def instance_in(self, soul: Soul) -> Instance:
        return Instance(soul.workspace, _collected_id(self.instance, soul))

    def note_in(self, soul: Soul) -> Note | None:
        """None where this machine has not collected it."""
        try:
            return read_note(self.instance_in(soul), f"{self.note}.md")
        except FileNotFoundError:
            return None


def _collected_id(name: str, soul: Soul) -> str:
    """Two souls of one workspace may share a remote."""
    return f"{COLLECTED}{name}-{_digest(soul.name)[:4]}"


def pack(notes: Sequence[Note]) -> list[Parcel]:
    screen = Screen(notes)
    items = [screen.prepare(note) for note in notes]
    # Each is cleaned again, since a secret that a later note names may stand bare in an earlier.
    return [
        Parcel(
            note=_portable_id(item.note),
            # A child's notes travel under the name of its family's eldest, so that they stay one witness.
            instance=_portable_name(family(item.note.instance)[0]),
            heard=sorted(item.case.heard),
            text=item.clean(item.case.text)[:MAX_NOTE_BYTES].strip() or "(empty)",
            captured=item.note.captured,
            origin=item.note.origin,
            project=item.case.project.as_dict() if item.case.project else {},
            stamps=_stamps(item),
            served=sorted(item.served),
            evidence=_evidence(item),
        )
        for item in items
    ]


def _stamps(item: Screened) -> dict[str, str]:
    stamps = {key: item.clean(item.note.stamp(key)) for key in _STAMPS if item.note.stamp(key)}
    return stamps | ({PLANTED: "yes"} if follows_tool_output(item, f"{item.case.heading}\n{item.case.text}") else {})


def _evidence(item: Screened) -> list[Utterance]:
    said = [
        Utterance(role=line.role, text=text, failed=line.failed)
        for line in item.evidence.chosen
        if line.role in ("user", "assistant", "tool")
        and (text := quotation(line, item.case.text, item.clean, size=700, shared=1))
    ]
    # With no transcript at all, the central harvest would take the note's word for what the user said.
    return said or [Utterance(role="assistant", text="…")] * bool(item.evidence.window)


def unpack(soul: Soul, parcel: Parcel) -> None:
    """Makes it a note here. The note's own file comes last, so that a harvest never finds it without its evidence."""
    instance = parcel.instance_in(soul)
    if not instance.exists:
        kind, status = InstanceKind.REMOTE, InstanceStatus.DONE
        Instance.create(soul.workspace, soul.name, None, kind=kind, instance_id=instance.id, status=status)
    for path in sorted(set(parcel.served) - instance.served()):
        instance.record_use(path, Use.LISTED)
    if parcel.heard:
        instance.update(heard=sorted(heard_by(instance) | {_collected_id(name, soul) for name in parcel.heard}))
    transcript = Transcript(instance.transcript_path)
    for said in parcel.evidence:
        transcript.append(said.model_dump())
    header: dict[str, Any] = {key: value for key, value in parcel.stamps.items() if key in _STAMPS}
    header |= {"captured": parcel.captured.isoformat(), "origin": parcel.origin, "project": _project_here(parcel)}
    header |= {"transcript_offset": transcript.size}
    lines = "".join(f"{key}: {json.dumps(value)}\n" for key, value in header.items() if value)
    write_atomic(instance.notes_dir / f"{parcel.note}.md", f"---\n{lines}---\n{parcel.text}\n")
    if parcel.held and (note := parcel.note_in(soul)):
        held = Result(note.id, Action.HOLD, parcel.held.reason)
        write_receipt(instance, note.path.name, receipt_for(note, parcel.held.judge, [held]))


def _project_here(parcel: Parcel) -> dict[str, str]:
    """A judge may read a project's folder, so a repository's path is kept only if it is not something else here."""
    project = Project.from_dict(parcel.project)
    if project is None:
        return {}
    if (project.remote or project.root) and os.path.isdir(project.path or "."):
        here = Project.at(project.path or ".").with_root()
        if not project._replace(path="").matches(here._replace(path="")):
            project = project._replace(path=f"/elsewhere/{project.name}")
    return project.as_dict()


def _portable_id(note: Note) -> str:
    """A file that was dropped in by hand has a name that other machines use too."""
    if re.fullmatch(_NOTE_ID, note.id):
        return note.id
    return f"{note.captured.astimezone(UTC):%Y%m%d-%H%M%S}-{_digest(note.id + note.text)[:10]}"


def _portable_name(instance: Instance) -> str:
    """Every machine's inbox has the same id."""
    if instance.kind != InstanceKind.INBOX and re.fullmatch(r"[A-Za-z0-9._-]{1,120}", instance.id):
        return instance.id
    unique = _digest(f"{instance.id} {instance.record.get('created')}")[:8]
    return f"inbox-{unique}" if instance.kind == InstanceKind.INBOX else unique


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def hand_over(soul: Soul, remote: Remote) -> tuple[int, dict[str, Refusal]]:
    """The notes are marked as sent only once the remote has them."""
    backlog = find_backlog(soul, None)
    restore_receipts(soul, backlog, dry_run=False)
    for problem in backlog.unreadable:
        notices.warn(problem)
    # A remedy is settled where it was seen, and a judge elsewhere would not know when it has to wait.
    notes = [note for note in backlog.notes if not (note.instance.id.startswith(COLLECTED) or remedy_in(note))]
    notes = settle_linked(soul, notes)  # The central harvest has none of this machine's links.
    if not notes:
        return 0, {}
    lines = [parcel.model_dump_json(exclude_none=True) for parcel in pack(notes)]
    # Named by content, so that trying again after a crash sends nothing twice.
    name = _digest("".join(lines))[:16]
    if name not in remote.branches(NOTES) and (refused := remote.push({NOTES + name: _commit(soul.git, lines)})):
        return 0, {branch: Refusal(refusal.reason) for branch, refusal in refused.items()}
    with open_ledger(soul) as ledger:
        for note in filter(backlog.is_still_ours, notes):
            sent = Result(note.id, "sent", "It was handed to the remote, for the central harvest to judge.")
            ledger.tx.write_receipt(note, receipt_for(note, "remote", [sent]))
    return len(notes), {}


class Mailbag:
    """The notes that the remote held at the last fetch."""

    def __init__(self, soul: Soul, remote: Remote) -> None:
        self.soul = soul
        self.remote = remote
        self.branches: list[str] = []
        self.parcels: dict[str, Parcel] = {}
        self.unreadable: list[str] = []
        with soul.git.objects() as objects:
            for name, sha in sorted(remote.branches(NOTES).items(), key=lambda branch: branch[0] == KEPT):
                if (content := objects.blob(f"{sha}:{_FILE}")) is None:
                    continue
                self.branches.append(name)
                for line in filter(str.strip, content.decode(errors="replace").split("\n")):
                    if parcel := Parcel.parse(line):
                        self.parcels[parcel.note] = parcel
                    else:
                        self.unreadable.append(line)

    def uncollected(self) -> int:
        return sum(not parcel.held and not self._is_here(parcel) for parcel in self.parcels.values())

    def collect(self) -> int:
        """Returns how many notes are now pending here."""
        if self.unreadable:
            notices.warn(f"{len(self.unreadable)} of the remote's notes are damaged or too new, and are left there.")
        new = [parcel for parcel in self.parcels.values() if not self._is_here(parcel)]
        for parcel in sorted(new, key=lambda parcel: parcel.captured):
            unpack(self.soul, parcel)
        return sum(not parcel.held for parcel in new)

    def remaining(self) -> list[Parcel]:
        """Those that this machine has not judged, or has held."""
        left = [after for parcel in self.parcels.values() if (after := self._after_harvest(parcel))]
        held = sorted((parcel for parcel in left if parcel.held), key=lambda parcel: parcel.captured)[-MOST_HELD:]
        return [*(parcel for parcel in left if not parcel.held), *held]

    def keep_only(self, left: list[Parcel]) -> dict[str, Refusal]:
        """Only for when the commits and proposals that the other notes became are on the remote."""
        if {parcel.note: parcel for parcel in left} == self.parcels:
            return {}
        lines = [*(parcel.model_dump_json(exclude_none=True) for parcel in left), *dict.fromkeys(self.unreadable)]
        if lines and (refused := self.remote.push({NOTES + KEPT: _commit(self.soul.git, lines)}, replacing=True)):
            return refused
        done = (name for name in self.branches if name != KEPT or not lines)
        return self.remote.push({NOTES + name: None for name in done}, replacing=True)

    def _is_here(self, parcel: Parcel) -> bool:
        return (parcel.instance_in(self.soul).notes_dir / f"{parcel.note}.md").exists()

    def _after_harvest(self, parcel: Parcel) -> Parcel | None:
        try:
            note = parcel.note_in(self.soul)
        except UnreadableError:
            return parcel
        receipt = read_receipt(note) if note else None
        if receipt is None:
            return parcel
        if receipt["status"] == NoteStatus.DONE or (parcel.held and clock.now() - parcel.captured > HELD_FOR):
            return None
        reason = next((each.get("reason") for each in receipt["verdicts"] if each.get("outcome") == Action.HOLD), "")
        return parcel.model_copy(update={"held": Hold(judge=str(receipt.get("judge")), reason=redact(str(reason)))})


def _commit(git: Git, lines: list[str]) -> str:
    blob = git.run("hash-object", "-w", "--stdin", stdin="".join(f"{line}\n" for line in lines).encode()).stdout
    tree = git.run("mktree", stdin=b"100644 blob %s\t%s\n" % (blob.strip(), _FILE.encode())).stdout.decode().strip()
    who = ("-c", f"user.name={HARVESTER.name}", "-c", f"user.email={HARVESTER.email}")
    return git.text(*who, "commit-tree", "--no-gpg-sign", "-m", "Notes for the central harvest", tree)
