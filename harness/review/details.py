"""What a commit or a proposal changes, in the form that a reviewer reads."""

import difflib
from dataclasses import replace

from harness.formats.entry import is_entry_path
from harness.formats.interface import parse_entry
from harness.formats.listings import is_generated
from harness.review.item import Former, Item
from harness.soul.history import FileChange
from harness.soul.message import CommitOutcome, Message
from harness.soul.proposals import changed_entry


def with_change(item: Item, message: Message, changes: list[FileChange]) -> Item:
    changes = [change for change in changes if not is_generated(change.path)]
    retires = CommitOutcome.RETIRE in (item.outcome, item.tend)
    going = [item.path] if retires else item.replaces
    formerly = {
        change.path: parse_entry(change.path, _text(change.before)).claim
        for change in changes
        if change.before and change.path in (item.path, *going)
    }
    is_worded = not retires and any(each.path == item.path and each.after for each in changes)
    # A tending's entries are shown whole, so a diff of those that go would only say it again.
    worded = (change for change in changes if not (item.tend and change.path in going))
    return replace(
        item,
        reason=message.reason,
        notes=list(message.notes),
        evidence=list(message.evidence),
        before=formerly.get(item.path if item.tend or not going else going[0], ""),
        goes=[Former(path, formerly[path]) for path in going if path in formerly],
        claim=changed_entry(item.path, changes).claim if is_worded else "",
        diff="\n".join(map(unified_diff, changes)),
        wording_diff="\n".join(filter(None, map(wording_diff, worded))),
    )


def unified_diff(change: FileChange) -> str:
    return _diff(change, _text(change.before), _text(change.after))


def wording_diff(change: FileChange) -> str:
    """Only what an instance would be told, where and when. Empty where nothing but bookkeeping changes."""
    if not is_entry_path(change.path):
        return unified_diff(change)
    return _diff(change, _wording(change.path, change.before), _wording(change.path, change.after))


def _wording(path: str, content: bytes | None) -> str:
    if not content:
        return ""
    entry = parse_entry(path, _text(content))
    fields = {key: entry.text(key) for key in ("title", "description") if entry.text(key) not in entry.body}
    fields |= {"scope": entry.scope, "status": entry.text("status"), "stale_after": entry.text("stale_after")}
    stated = (f"{key}: {value}" for key, value in fields.items() if value)
    return "\n".join([*stated, *(f"cue: {cue}" for cue in entry.cues), entry.body])


def _text(content: bytes | None) -> str:
    return (content or b"").decode(errors="replace")


def _diff(change: FileChange, before: str, after: str) -> str:
    old_name = "/dev/null" if change.before is None else f"a/{change.path}"
    new_name = "/dev/null" if change.after is None else f"b/{change.path}"
    return "\n".join(difflib.unified_diff(before.splitlines(), after.splitlines(), old_name, new_name, lineterm=""))
