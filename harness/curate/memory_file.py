"""memory.md as lines under headings, and remembering and forgetting. Whatever is left alone keeps its bytes."""

import re
import shlex
from collections.abc import Collection, Sequence
from typing import NamedTuple

from harness.base.errors import ConflictError, LimitError, NotFoundError, UsageError
from harness.base.project import Project
from harness.base.secrets import REDACTED, redact
from harness.base.text import count, fold, one_line, printable
from harness.formats.memory_lines import BULLET, MemoryLine, pieces_of
from harness.formats.memory_lines import PATH as PATH
from harness.formats.memory_lines import items as items
from harness.soul.identity import EMPTY_MEMORY
from harness.soul.links import linked_name
from harness.soul.message import CommitOutcome, Message
from harness.soul.rejections import entry_rejection
from harness.soul.soul import Soul
from harness.store.ledger import Contents, Ledger, open_ledger

_TAG = re.compile(r"\[\s*(preference|note|decision)s?\s*\]:?", re.IGNORECASE)
_DECISION = re.compile(
    r"\b(?:decid(?:ed|ing)|decision|chose|chosen|agreed|settled on|opted|picked|(?:going|went|go) with"
    r"|we(?:'ll| will| are going to|'re going to) (?:use|keep|move|switch|stay|drop|adopt)"
    r"|(?:we|team)(?: have|'ve| are|'re)? (?:switch|mov|migrat|standardi[sz])(?:ed|ing) (?:to|on|from))\b",
    re.IGNORECASE,
)
_PREFERENCE = re.compile(
    r"\b(?:prefer\w*|favou?rite|i (?:always|never|usually)"
    r"|(?:i|user)(?:'d| would| really| do not| don't)? (?:like|love|hate|dislike|want|rather)s?)\b"
    r"|^(?:please|always|never|do not|don't|avoid|use|keep|call me|answer|reply|write|be|no|likes|dislikes|hates)\b",
    re.IGNORECASE,
)

LONGEST = 4000

_REASON = "A person asked for it to be forgotten."


def filed(text: str) -> MemoryLine:
    """Under the section that a leading tag names, else the one that the wording suggests."""
    text = text.strip()
    if tag := _TAG.match(text):
        section, text = f"{tag[1].capitalize()}s", text[tag.end() :]
    else:
        plain = text.replace("’", "'")
        section = "Decisions" if _DECISION.search(plain) else "Preferences" if _PREFERENCE.search(plain) else "Notes"
    return MemoryLine(section, f"- {' '.join(BULLET.sub('', text).split())}\n")


def with_item(memory: str, item: MemoryLine) -> str:
    pieces = pieces_of(memory if memory.strip() else EMPTY_MEMORY)
    wanted = item.section.lower().removesuffix("s")
    own = [
        at for at, each in enumerate(pieces) if each.section.lower().removesuffix("s") == wanted and each.raw.strip()
    ]
    lines = [piece.raw for piece in pieces]
    if not own:
        return "".join([*lines, "\n" if lines[-1].strip() else "", f"# {item.section}\n\n", item.raw])
    last = own[-1]
    return "".join([*lines[: last + 1], "" if BULLET.match(lines[last]) else "\n", item.raw, *lines[last + 1 :]])


def without_items(memory: str, gone: list[MemoryLine]) -> str:
    kept: list[str] = []
    after_gap = False
    for piece in pieces_of(memory):
        if piece in gone:
            after_gap = True
            continue
        if not (after_gap and not piece.raw.strip() and kept and not kept[-1].strip()):
            kept.append(piece.raw)
        after_gap = False
    return "".join(kept[:-1] if after_gap and kept and not kept[-1].strip() else kept)


class Remembered(NamedTuple):
    section: str
    text: str
    # None where the line was there already.
    commit: str | None


def remember(soul: Soul, text: str) -> Remembered:
    if len(text) > LONGEST:
        raise LimitError(
            f"That is over the limit of {LONGEST:,} characters for a line of memory.md, which is in every prompt.",
            "Shorten it, or put it in a file for `soul learn FILE`.",
        )
    item = filed(printable(redact(text)))
    if not re.search(r"[^\s-]", item.text.replace(REDACTED, "")):
        why = "That is only a secret, and secrets are never stored." if REDACTED in item.text else "There is no text."
        raise UsageError(why, "Say what to remember, such as: [Preference] Short answers")
    with open_ledger(soul) as ledger:
        known = items(soul.read_optional(PATH))
        same = [each for each in known if fold(each.text) == fold(item.text)]
        if same and (same[0].section == item.section or not text.lstrip().startswith("[")):
            return Remembered(same[0].section, same[0].text, None)
        ledger.tx.adopt_edits(PATH)
        # Said again with another tag, a line moves.
        memory = with_item(without_items(ledger.tx.read(PATH) or "", same), item)
        message = Message(f"Remember: {item.text}", f"A person filed it under {item.section}.")
        commit = ledger.commit_as_person({PATH: ledger.tx.as_saved(PATH, memory)}, message, CommitOutcome.REMEMBER)
    return Remembered(item.section, item.text, commit)


class Match(NamedTuple):
    path: str
    section: str
    text: str


def find_matches(soul: Soul, text: str, project: Project | None) -> list[Match]:
    """In any letter case. Another project's entries are left alone. Raises where there is none."""
    if not _plain(text):
        raise UsageError("There is no text to look for.", "Give a few words of what should be forgotten.")
    matches, others = _matching(soul, text, project)
    if matches:
        return matches
    shown = repr(one_line(text, 80))
    if linked := held_by_links(soul, text, project):
        raise NotFoundError(f"Nothing of {soul.name}'s own holds {shown}.", " ".join(linked.values()))
    elsewhere = f"Other projects have {count(others, 'match', 'matches')}: forget it from there."
    raise NotFoundError(
        f"Nothing that is remembered or learned here holds {shown}.",
        elsewhere if others else "`soul memory` shows memory.md, and `soul recall WORDS` searches the entries.",
    )


def held_by_links(soul: Soul, text: str, project: Project | None) -> dict[str, str]:
    """By each linked soul that has a match, how to forget it there."""
    found = {}
    for each in soul.linked():
        words = text.strip().removeprefix(linked_name(each.name, ""))
        if _plain(words) and _matching(each, words, project)[0]:
            line = shlex.join(["soul", "forget", words, "-s", each.name])
            found[each.name] = f"The linked soul {each.name} holds it: `{line}` forgets it there."
    return found


def _matching(soul: Soul, text: str, project: Project | None) -> tuple[list[Match], int]:
    """And how many entries match in any project."""
    wanted = _plain(text)
    lines = items(soul.read_optional(PATH))
    entries = [
        entry
        for entry in soul.entries()
        if entry.active
        and (text.strip() == entry.path or any(wanted in _plain(part) for part in (entry.title, entry.claim)))
    ]
    matches = [
        *(Match(PATH, line.section, line.text) for line in lines if wanted in _plain(line.text)),
        *(Match(entry.path, entry.section, one_line(entry.claim)) for entry in entries if entry.applies_to(project)),
    ]
    return list(dict.fromkeys(matches)), len(entries)


def forget(soul: Soul, matches: Sequence[Match]) -> str:
    """One commit. An entry leaves a rejection behind, so that no harvest brings it back unreviewed."""
    paths = list(dict.fromkeys(match.path for match in matches))
    changed = ConflictError("What was to be forgotten has changed meanwhile.", "Nothing was removed. Try again.")
    with open_ledger(soul) as ledger:
        for path in paths:
            ledger.tx.adopt_edits(path)
        files: Contents = {}
        for path in paths:
            if path == PATH:
                memory = ledger.tx.read(PATH) or ""
                gone = [each for each in items(memory) if Match(PATH, each.section, each.text) in matches]
                if not gone:
                    raise changed
                files[PATH] = ledger.tx.as_saved(PATH, without_items(memory, gone))
                continue
            entry = ledger.entry(path)
            if entry is None or Match(path, entry.section, one_line(entry.claim)) not in matches:
                raise changed
            files |= entry_rejection(entry, _REASON, ledger.tx.person)
            files[path] = None
        entries = [path for path in paths if path != PATH]
        more = f" (and {len(matches) - 1} more)" if len(matches) > 1 else ""
        message = Message(f"Forget: {one_line(matches[0].text, 72)}{more}", _REASON)
        reverts = taken_back(ledger, entries)
        return ledger.commit_as_person(files, message, CommitOutcome.FORGET, Entry=entries, Reverts=reverts)


def taken_back(ledger: Ledger, paths: Collection[str]) -> list[str]:
    """The promotions of removed entries, which `Reverts` trailers take out of the review."""
    return [each.sha for each in ledger.timeline.promotions() if each.path in paths] if paths else []


def _plain(text: str) -> str:
    return " ".join(text.replace("`", "").casefold().split())
