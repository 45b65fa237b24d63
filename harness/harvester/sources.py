"""Which notes count as an entry's sources: one for each witness, and one more each time that the user says it again."""

from collections.abc import Sequence

from harness.base import clock
from harness.instance.capture import Origin
from harness.instance.instance import INBOX, Instance, InstanceKind
from harness.instance.notes import Note, read_notes
from harness.instance.transcript import Transcript
from harness.instance.witnesses import family, informants


def new_sources(notes: Sequence[Note], known: Sequence[str]) -> list[str]:
    """The ids of those that add a witness to the `known` sources, and to each other."""
    added: list[str] = []
    for note in notes:
        if _is_fresh(note, [*known, *added]):
            added.append(note.id)
    return added


def _is_fresh(note: Note, sources: Sequence[str]) -> bool:
    if not sources or note.origin == Origin.FILE or _is_a_letterbox(note.instance):
        return True
    if note.stamp("author") == "user" or (note.origin == Origin.REFLECTOR and note.stamp("quote")):
        # Whatever was noted after the user had said this may be a note of the same remark.
        return all(_came_before(each, note) for kin in family(note.instance) for each in _notes_among(sources, kin))
    return not any(_notes_among(sources, each) for each in informants(note.instance))


def _is_a_letterbox(instance: Instance) -> bool:
    """An inbox, here or collected from another machine, takes the notes of many occasions."""
    return instance.kind in (InstanceKind.INBOX, InstanceKind.REMOTE) and INBOX in instance.id


def _notes_among(ids: Sequence[str], instance: Instance) -> list[Note]:
    return [note for note in read_notes(instance, [f"{each.rpartition('/')[2]}.md" for each in ids]) if note.id in ids]


def _came_before(source: Note, remark: Note) -> bool:
    """A remark's note points just past the start of the user's message."""
    if source.instance.id == remark.instance.id:
        return _place(source) < _place(remark)
    records = Transcript(remark.instance.transcript_path).records(max(0, _place(remark) - 1))
    said = next((clock.parse_time(str(record.get("at"))) for _, record in records), None)
    return said is not None and source.captured < said


def _place(note: Note) -> int:
    offset = note.stamps.get("transcript_offset")
    return offset if isinstance(offset, int) else 0
