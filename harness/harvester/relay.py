"""Passing a note on to a linked soul, where it is worth no more than it was here."""

import hashlib
from datetime import UTC
from typing import Any

from harness.harvester.stage_types import Screened
from harness.harvester.trust import PLANTED, follows_tool_output
from harness.instance.capture import capture
from harness.instance.instance import LINK, Instance, InstanceKind, InstanceStatus, Use, record_served, uses_of
from harness.instance.quotations import quotation
from harness.instance.transcript import Transcript
from harness.instance.witnesses import ancestors
from harness.soul.links import split_name

# The stamp that names the note which this one was, in another soul.
PASSED_FROM = "passed_from"

# Not `author`, `quote` or `lasting`, which earn trust from a transcript that stays behind.
_STAMPS = ("scope", "category", "heading", "headings", "date", "file", "file_kind")


def relayed_id(item: Screened, name: str) -> str:
    """The same each time, so that a harvest that is cut short and repeated passes on nothing twice."""
    note = item.note
    return f"{note.captured.astimezone(UTC):%Y%m%d-%H%M%S}-{_digest(note.id, note.digest, name)[:10]}"


def relay(item: Screened, name: str) -> None:
    """Makes it a pending note about the linked entry `name`, in an instance of that entry's soul."""
    note, (holder, path), note_id = item.note, split_name(name), relayed_id(item, name)
    origin = note.instance
    instance = Instance.create(
        origin.workspace,
        holder,
        None,
        f"Notes that the soul {origin.soul} passed on from {origin.id}.",
        kind=InstanceKind.REMOTE,
        instance_id=f"{LINK}{origin.id}-{_digest(holder)[:4]}",
        status=InstanceStatus.DONE,
        # One witness with its origin, whose tools' output can still raise doubt.
        ancestors=[*ancestors(origin), origin.id],
    )
    if (instance.notes_dir / f"{note_id}.md").exists():
        return
    seen = (use["path"] for use in uses_of(origin, holder))
    record_served(instance, dict.fromkeys(each for each in seen if not split_name(each)[0]), Use.LISTED)
    for line in _evidence(item):
        Transcript(instance.transcript_path).append(line)
    stamps: dict[str, Any] = {key: item.clean(note.stamp(key)) for key in _STAMPS}
    is_planted = note.stamp(PLANTED) or follows_tool_output(item, f"{item.case.heading}\n{item.case.text}")
    stamps |= {PLANTED: "yes" if is_planted else "", PASSED_FROM: note.id, "about": path}
    stamps |= {"captured": note.captured.isoformat()}
    text = item.clean(item.case.text)
    capture(instance, text, origin=note.origin, project=item.case.project, note_id=note_id, **stamps)


def _evidence(item: Screened) -> list[dict[str, object]]:
    said: list[dict[str, object]] = [
        {"role": line.role, "text": text, "failed": line.failed}
        for line in item.evidence.chosen
        if (text := quotation(line, item.case.text, item.clean, size=700, shared=1))
    ]
    # With no transcript at all, that soul's gate would take the note's word for what the user said.
    return said or [{"role": "assistant", "text": "…"}] * bool(item.evidence.window)


def _digest(*parts: str) -> str:
    return hashlib.sha256(" ".join(parts).encode(errors="replace")).hexdigest()
