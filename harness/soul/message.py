"""The commit message of a soul: a subject, the reason, quoted provenance, and trailers."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum, auto
from itertools import groupby

from harness.base.secrets import password_like, redact
from harness.base.text import one_line, printable, shorten

MAX_QUOTED = 4000
# Room for the longest title, since one that is cut before its condition can say the opposite.
MAX_SUBJECT = 280

# Marks a message whose evidence holds nothing that a tool read. Release 0.1.0 quoted files.
SCREENED = ("Evidence", "screened")

_NOTE_LABEL = "The note said:"
_EVIDENCE_LABEL = "Evidence from the transcript:"
_REPLACED_LABEL = "It replaces this claim:"
_REASON_LABEL = "Why: "
_TRAILER = re.compile(r"([A-Za-z][\w-]*): (.*)")

# How the `Waits` of a settling begins, where it may go either way.
CANNOT_TELL = "the judge cannot tell which is right"


class CommitOutcome(StrEnum):
    """What the `Outcome` trailer says. A commit from elsewhere may say anything, so it is read as text."""

    PROMOTE = auto()
    MERGE = auto()
    SUPERSEDE = auto()
    RETIRE = auto()
    ACCEPT = auto()
    REJECT = auto()
    REVERT = auto()
    TEACH = auto()
    REMEMBER = auto()
    FORGET = auto()
    EVOLVE = auto()
    RESET = auto()
    RESTORE = auto()
    FIX = auto()
    SYNC = auto()
    CONFLICT = auto()
    TEND = auto()
    EDIT = auto()
    PIN = auto()
    UNPIN = auto()
    SCOPE = auto()


@dataclass(frozen=True)
class Message:
    subject: str
    reason: str = ""
    notes: tuple[str, ...] = ()
    evidence: tuple[str, ...] = ()
    trailers: tuple[tuple[str, str], ...] = ()
    # The claim of a superseded entry. Its file only gains a status, so the diff may not show it.
    replaced: str = ""

    def all(self, key: str) -> list[str]:
        return [value for name, value in self.trailers if name == key]

    def get(self, key: str) -> str:
        for name, value in self.trailers:
            if name == key:
                return value
        return ""

    @property
    def outcome(self) -> str:
        return self.get("Outcome")

    @property
    def passes_on(self) -> bool:
        """Whether the claims of the entries that it `Replaces` live on in its `Entry`."""
        return self.get("Tend") not in ("", "settle") and bool(self.get("Replaces"))

    @property
    def is_refiling(self) -> bool:
        return self.get("Tend") == "move"

    @property
    def default_choice(self) -> str:
        """Of a waiting settling that the judge left open: the entry that stands unless a person chooses the other."""
        if self.get("Choose"):
            return self.get("Entry")
        return self.get("Concerns") if self.get("Waits").startswith(CANNOT_TELL) else ""

    def adding(self, *trailers: tuple[str, str], **named: str | Iterable[str]) -> "Message":
        """In a name, `_` stands for `-`. Several values make a trailer each."""
        for key, values in named.items():
            listed = [values] if isinstance(values, str) else values
            trailers += tuple((key.replace("_", "-"), value) for value in listed)
        return replace(self, trailers=(*self.trailers, *trailers))

    def without(self, *keys: str) -> "Message":
        return replace(self, trailers=tuple(trailer for trailer in self.trailers if trailer[0] not in keys))

    def render(self) -> str:
        """Stored text is quoted or kept to one line, so it can never pass for a trailer."""
        paragraphs = [one_line(redact(self.subject), MAX_SUBJECT)]
        if self.reason:
            paragraphs.append(_REASON_LABEL + one_line(redact(self.reason), 1500))
        if self.replaced:
            paragraphs.append(_quote(_REPLACED_LABEL, shorten(self.replaced, 600)))
        paragraphs += [_quote(_NOTE_LABEL, note) for note in self.notes]
        paragraphs += [_quote(_EVIDENCE_LABEL, piece) for piece in self.evidence]
        trailers = [f"{key}: {one_line(value, 500)}" for key, value in dict.fromkeys(self.trailers) if value]
        return "\n\n".join([*paragraphs, "\n".join(trailers)]).rstrip() + "\n"

    @classmethod
    def parse(cls, text: str) -> "Message":
        """Also reads a commit that a person wrote: its prose becomes the reason."""
        subject, *paragraphs = text.strip().split("\n\n")
        last = [_TRAILER.fullmatch(line) for line in paragraphs[-1].split("\n")] if paragraphs else []
        trailers: tuple[tuple[str, str], ...] = ()
        if last and all(last) and not paragraphs[-1].startswith(_REASON_LABEL):
            trailers = tuple((match[1], match[2]) for match in last if match)
            paragraphs.pop()
        quoted: dict[str, list[str]] = {_NOTE_LABEL: [], _EVIDENCE_LABEL: [], _REPLACED_LABEL: []}
        prose = []
        for paragraph in paragraphs:
            label, *lines = paragraph.split("\n")
            if label in quoted:
                quoted[label].append("\n".join(line[2:] for line in lines))
            else:
                prose.append(paragraph.removeprefix(_REASON_LABEL))
        notes, evidence = tuple(quoted[_NOTE_LABEL]), tuple(quoted[_EVIDENCE_LABEL])
        if SCREENED not in trailers:
            evidence = tuple(filter(None, (_what_bears_on(" ".join([subject, *notes]), each) for each in evidence)))
        replaced = "\n".join(quoted[_REPLACED_LABEL])
        return cls(" ".join(subject.split()), "\n\n".join(prose), notes, evidence, trailers, replaced)


def _what_bears_on(note: str, evidence: str) -> str:
    """Of evidence that may be a file's content: the lines that share a word with the note, less possible passwords."""

    def stems(text: str) -> set[str]:
        return {word[:5] for word in re.findall(r"[^\W_]{4,}|[^\x00-\u2e7f]", text.casefold())}

    own = stems(note)
    lines = redact(evidence, password_like(evidence) - password_like(note)).split("\n")
    kept = [line if own & stems(line) else "…" for line in lines]
    return "\n".join(line for line, _ in groupby(kept)) if set(kept) != {"…"} else ""


def _quote(label: str, text: str) -> str:
    lines = shorten(printable(redact(text)).strip(), MAX_QUOTED).splitlines()
    return "\n".join([label, *(f"> {line}".rstrip() for line in lines)])
