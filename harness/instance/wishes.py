"""Making notes of the user's orders in a transcript, and counting those that are given again.

Every order that may be a wish is listed in its instance's `orders.jsonl`. One that only says how to do the task at
hand becomes a note once it has been heard in several sessions, so that neither a judge nor a person sees the rest.
"""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

from harness.base import notices
from harness.base.files import append_line
from harness.base.project import Project, same_project
from harness.base.secrets import redact
from harness.base.text import fold
from harness.base.workspace import Workspace
from harness.instance.capture import Origin, capture
from harness.instance.instance import Instance, InstanceKind, read_json_lines
from harness.instance.notes import Note, instances_of, note_files, read_notes
from harness.instance.receipts import read_receipt, was_dropped
from harness.instance.transcript import Transcript, is_foreign
from harness.instance.witnesses import witness
from harness.language.orders import Order, orders_in
from harness.language.sameness import Gists
from harness.search.words import terms

MOST_ORDERS = 500

_LIST = "orders.jsonl"
# Other sessions in which an order of manner has to have been heard.
_HEARD_BEFORE = 2
_OPTION = re.compile(r"(?<!\S)--([a-z][a-z-]{2,30})\b")
_CALLS_THAT_ANSWER = 30
_REFUSED_IN_A_RUN = "The user refused this "
_BOILERPLATE_WORDS = 8


class Hearing(NamedTuple):
    """One order, given once."""

    instance: str
    witness: str
    text: str
    force: str
    option: str = ""
    # Digests of the message, and of the words that the order came with. Either is the same only in a copy.
    message: str = ""
    setting: str = ""
    note: str = ""

    def is_copy_of(self, other: "Hearing") -> bool:
        """A fork repeats its parent's messages, and a script its prompt."""
        marks = ((self.message, other.message), (self.setting, other.setting))
        says_more = self.force == "lasting" != other.force
        return not says_more and any(ours and ours == theirs for ours, theirs in marks)


class Heard:
    """The orders given to a soul's instances. The lists are read on first need."""

    def __init__(self, workspace: Workspace, soul: str) -> None:
        self._workspace, self._soul = workspace, soul
        # "Raise a draft PR" is "open a draft PR".
        self._by_option: dict[str, list[tuple[Hearing, Project | None]]] = defaultdict(list)

    @cached_property
    def _all(self) -> Gists[tuple[Hearing, Project | None]]:
        self._all = Gists()
        listing = (each for each in Instance.all(self._workspace) if (each.path / _LIST).exists())
        for instance in instances_of(self._workspace, self._soul, listing):
            for hearing in hearings(instance):
                self.add(hearing, instance.project)
        return self._all

    def add(self, hearing: Hearing, project: Project | None) -> None:
        self._all.add(hearing.text, (hearing, project))
        if hearing.option:
            self._by_option[hearing.option].append((hearing, project))

    def elsewhere(self, hearing: Hearing, project: Project | None) -> list[Hearing]:
        """The same order, as the project's other witnesses heard it."""
        found = [*self._all.like(hearing.text), *self._by_option.get(hearing.option, ())]
        return [other for other, theirs in found if other.witness != hearing.witness and same_project(project, theirs)]


def hearings(instance: Instance) -> list[Hearing]:
    lines, who = read_json_lines(instance.path / _LIST), (instance.id, witness(instance))
    return [Hearing(*who, *(str(line.get(key) or "") for key in Hearing._fields[2:])) for line in lines]


def note_wishes(
    instance: Instance, start: int, end: int | None = None, heard: Heard | None = None, secrets: Collection[str] = ()
) -> int:
    """Goes through the transcript's bytes from `start` to `end`, and returns how many notes it made."""
    heard = heard or Heard(instance.workspace, instance.soul)
    listed = {(fold(hearing.text), hearing.force) for hearing in hearings(instance)}
    made = 0
    notes: list[Note] | None = None
    for turn, order in _orders(instance, start):
        if end is not None and turn.offset >= end:
            break
        hearing = _hearing(instance, turn, order._replace(text=redact(order.text, secrets)))
        if (fold(hearing.text), hearing.force) in listed:
            continue
        if len(listed) >= MOST_ORDERS:
            notices.warn(f"The instance {instance.id} has over {MOST_ORDERS} orders. The rest make no notes.")
            break
        listed.add((fold(hearing.text), hearing.force))
        others = heard.elsewhere(hearing, instance.project)
        if any(map(hearing.is_copy_of, others)):
            continue
        notes = [note for note in read_notes(instance) if not note.stamp("author")] if notes is None else notes
        is_noted = any(_holds(note, fold(hearing.text)) for note in notes)
        if not is_noted and (order.force != "manner" or _is_due(instance.workspace, others)):
            hearing = hearing._replace(note=_note(instance, turn, hearing.text, order.force == "lasting"))
            made += 1
        heard.add(hearing, instance.project)
        fields = {key: value for key, value in hearing._asdict().items() if value and key not in Hearing._fields[:2]}
        append_line(instance.path / _LIST, json.dumps(fields))
    return made


class _Turn(NamedTuple):
    offset: int
    record: dict[str, Any]
    corrects: bool
    opens: bool


def _orders(instance: Instance, start: int) -> Iterator[tuple[_Turn, Order]]:
    for turn, calls in _turns(Transcript(instance.transcript_path), start):
        for order in orders_in(turn.record["text"], corrects=turn.corrects, options=_options(calls)):
            yield turn, order


def _turns(transcript: Transcript, start: int) -> Iterator[tuple[_Turn, list[Any]]]:
    """Each of the user's messages, with the calls that answered it."""
    first = next((offset for offset, record in islice(transcript.records(), 5) if record.get("role") == "user"), None)
    turn, refused = None, False
    calls: list[Any] = []
    for offset, record in transcript.records(start):
        role, text = record.get("role"), record.get("text")
        if role == "user" and isinstance(text, str):
            if turn:
                yield turn, calls
            turn, refused, calls = _Turn(offset, record, refused, offset == first), False, []
        elif role == "tool":
            says_so = str(text).startswith(_REFUSED_IN_A_RUN) and not is_foreign(record)
            refused = refused or bool(record.get("refused") or says_so)
        elif role == "assistant":
            refused = False
            if len(calls) < _CALLS_THAT_ANSWER and isinstance(record.get("calls"), list):
                calls += record["calls"]
    if turn:
        yield turn, calls


def _options(calls: list[Any]) -> set[str]:
    given = (call.get("arguments") for call in calls if isinstance(call, dict))
    commands = (each.get("command") or each.get("cmd") for each in given if isinstance(each, dict))
    return set(_OPTION.findall(" ".join(map(str, commands))))


def _hearing(instance: Instance, turn: _Turn, order: Order) -> Hearing:
    beside = order.beside if turn.opens or len(order.beside.split()) >= _BOILERPLATE_WORDS else ""
    if turn.record.get("headless") or instance.kind == InstanceKind.RUN:
        beside = " ".join(terms(re.sub(r"\S*[\d/]\S*", "", beside))[:2])  # A script fills in the rest.
    message = str(turn.record.get("id") or "")
    digests = (
        text and hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12] for text in (message, fold(beside))
    )
    words = order.text[0].upper() + order.text[1:]
    return Hearing(instance.id, witness(instance), words, order.force, order.option, *digests)


def _holds(note: Note, words: str) -> bool:
    """The agent may have captured these very words, or a chat's reflector have quoted them."""
    quote = fold(note.stamp("quote"))
    return fold(note.text) == words or bool(quote and (quote in words or words in quote))


def _is_due(workspace: Workspace, others: list[Hearing]) -> bool:
    """Heard often enough, and no earlier note of it is still to be judged, or was kept."""
    if len({other.witness for other in others}) < _HEARD_BEFORE:
        return False
    noted = (other for other in others if other.note)
    notes = (note for each in noted for note in read_notes(Instance(workspace, each.instance), [f"{each.note}.md"]))
    return all(was_dropped(read_receipt(note)) for note in notes)


def _note(instance: Instance, turn: _Turn, text: str, lasting: bool) -> str:
    if not note_files(instance):
        instance.update(always_read=True)  # The agent still captured nothing, so a model is to read the transcript.
    place: dict[str, Any] = {"transcript_offset": turn.offset + 1, "date": str(turn.record.get("at"))[:10]}
    return capture(
        instance, text, origin=Origin.TRANSCRIPT, durable=False, author="user", lasting=int(lasting), **place
    )
