"""Sections of text within a budget. Prompts, briefs and exports are all laid out on a page.

Standing rules have the first claim on each: memory.md, pinned entries and preferences, in that order.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from harness.base import notices
from harness.base.project import Project
from harness.base.text import count, estimate_tokens, fold, has_conflict_markers, one_line, printable
from harness.formats.entry import EntryKind
from harness.search import excerpts
from harness.search.excerpts import Bullets, Choice, Form
from harness.search.reader import Hit
from harness.soul.soul import BRANCH, Soul

# The key of a block that closes a sorted section.
LAST = "~"

# A fenced block, or a line with those that are indented beneath it. Half of one could say the opposite of the whole.
_ITEM = re.compile(r"(?ms)^ {0,3}```.*?(?:^ {0,3}```[^\n]*|\Z)|^[^\n]*\S[^\n]*(?:\n[ \t]+(?![-*+] )\S[^\n]*)*")
_HEADING = re.compile(r"\A#{1,4} ")

_MOST_NAMED = 10
_UNUSED_HEADING = re.compile(r"(?m)^# (?:Preferences|Notes|Decisions)\n*(?=^# |\Z)")


@dataclass
class _Section:
    heading: str
    separator: str
    is_sorted: bool
    footer: str = ""
    blocks: dict[str, str] = field(default_factory=dict)
    size: int = 0

    def render(self) -> str:
        keys = sorted(self.blocks) if self.is_sorted else self.blocks
        return self.heading + self.separator.join(self.blocks[key] for key in keys).lstrip("\n") + self.footer


class Page:
    """Whatever is put first has the first claim on the budget. Sections are printed in the order of opening."""

    def __init__(self, budget: int) -> None:
        self._left = 4 * budget
        self._sections: dict[str, _Section] = {}
        # By section, the end of its document that is not on the page.
        self.left_out: dict[str, str] = {}

    @property
    def room(self) -> int:
        """In tokens."""
        return self._left // 4

    def open(self, name: str, heading: str = "", separator: str = "\n", *, is_sorted: bool = False) -> None:
        """Sorted by key, a section reads the same whichever task ranked its blocks."""
        self._sections[name] = _Section(heading and f"{heading}\n\n", separator, is_sorted)

    def blocks(self, name: str) -> Mapping[str, str]:
        return self._sections[name].blocks

    def put(self, name: str, key: str, text: str) -> bool:
        """Adds or replaces a block, if it fits. An empty text removes it."""
        section = self._sections[name]
        old = section.blocks.get(key, "")
        frame = _size(section.heading + section.footer) + 2 if len(section.blocks) == bool(old) else 0
        new_size, old_size = (_size(each + section.separator) + frame if each else 0 for each in (text, old))
        if new_size - old_size > self._left:
            return False
        self._left -= new_size - old_size
        section.size += new_size - old_size
        section.blocks[key] = text
        if not text:
            del section.blocks[key]
        return True

    def pour(self, name: str, heading: str, text: str, ending: str, footer: str = "") -> Iterator[str]:
        """Opens a section for a document. Each step adds an item of it.

        `ending` closes it where it is cut. With no `footer` to show its end, its headings go two ranks down.
        """
        self._sections[name] = _Section(f"{heading}\n\n", "", True, footer)
        self.left_out[name] = text
        return self._pour(name, text, ending, "" if footer else "##")

    def _pour(self, name: str, text: str, ending: str, ranks: str) -> Iterator[str]:
        items, placed = _items(text, ranks), 0
        if self.put(name, LAST, f"\n\n{ending}"):
            while placed < len(items) and self.put(name, f"{placed:09}", items[placed][0]):
                self.left_out[name] = text[items[placed][1] :]
                placed += 1
                yield name
        if self.put(name, LAST, "".join(item for item, _ in items[placed:])):
            self.left_out[name] = ""

    def take_turns(self, steps: Mapping[str, Iterator[object]]) -> None:
        """The section that has least takes the next step, so they share equally, and what one leaves goes to others."""
        waiting = dict(steps)
        while waiting:
            name = min(waiting, key=lambda each: self._sections[each].size)
            if next(waiting[name], None) is None:
                del waiting[name]

    def render(self) -> str:
        return "\n\n".join(section.render() for section in self._sections.values() if section.blocks)


def _size(text: str) -> int:
    """`estimate_tokens` in quarters, which add up with no rounding."""
    return 4 * len(text) - 3 * len(text.encode("ascii", "ignore"))


def _items(text: str, ranks: str) -> list[tuple[str, int]]:
    """Each with the blank lines and headings before it, and where it ends."""
    items, lead, start = [], "", 0
    for match in _ITEM.finditer(text):
        lead += text[start : match.start()] + printable(_HEADING.sub(rf"{ranks}\g<0>", match[0]))
        start = match.end()
        if not _HEADING.match(match[0]):
            items.append((lead, start))
            lead = ""
    return [*items, (lead, start)] if lead else items


class Standing(NamedTuple):
    choices: list[Choice]
    # The end of memory.md, where that did not fit.
    memory_left_out: str = ""

    @property
    def cuts(self) -> list[str]:
        """Each rule that is not there in full, for a person."""
        lines = [line for line in self.memory_left_out.split("\n") if line.strip()]
        forms = {Form.LEFT_OUT: "", Form.SHORTENED: " (shortened)"}
        cuts = [one_line(each.path) + forms[each.form] for each in self.choices if each.form in forms]
        if lines:
            cuts.insert(0, f'the last {count(len(lines), "line")} of memory.md, from "{one_line(lines[0], 60)}"')
        return cuts

    def warning(self, page: str, remedy: str, listing: str) -> str:
        """Empty where all fit. `listing` is the command that names every cut."""
        if not (cuts := self.cuts):
            return ""
        more = f", and {len(cuts) - _MOST_NAMED:,} more, which {listing} lists" if len(cuts) > _MOST_NAMED else ""
        return f"Standing rules do not fit {page}: {', '.join(cuts[:_MOST_NAMED])}{more}. {remedy}"


def standing_text(soul: Soul, path: str) -> str:
    """In the middle of a person's own git merge, the last committed version serves."""
    text = soul.read_optional(path)
    if has_conflict_markers(text):
        notices.warn(
            f"{soul.path / path} has conflict markers. Until they are resolved, the committed version is used."
        )
        text = soul.git.text("cat-file", "blob", f"{BRANCH}:{path}", check=False)
    return "" if has_conflict_markers(text) else text.strip()


def without_unused_headings(memory: str) -> str:
    """Those that memory.md was made with."""
    return _UNUSED_HEADING.sub("", memory).strip()


def linked_memories(soul: Soul) -> dict[str, str]:
    """By linked soul, its memory.md, less the bullets that a nearer one has."""
    if not (linked := soul.linked()):
        return {}
    said = {fold(item) for item in _ITEM.findall(standing_text(soul, "memory.md"))}
    memories = {}

    def is_repeat(item: str) -> bool:
        return item.startswith(("- ", "* ")) and fold(item) in said

    for each in linked:
        text = _ITEM.sub(lambda item: "" if is_repeat(item[0]) else item[0], standing_text(each, "memory.md"))
        items = [item for item in _ITEM.findall(text) if not _HEADING.match(item)]
        said.update(map(fold, items))
        if items:
            memories[each.name] = without_unused_headings(text)
    return memories


def add_standing_rules(
    page: Page, soul: Soul, project: Project | None, rules: Sequence[Hit], level: str, memory: str = ""
) -> Standing:
    """Every rule gets its shortest form before any gets a longer one. `level` is the headings' mark."""
    ending = excerpts.wording(soul, "memory-cut")
    page.take_turns({"memory": page.pour("memory", f"{level} Always keep in mind", memory, ending)})
    page.open("pinned", f"{level} Pinned", is_sorted=True)
    page.open("preference", f"{level} Preferences", is_sorted=True)
    page.open("cut")
    spelled = _spell(soul, project, rules, page.room)
    # A path lets a model give feedback, which is not worth the room of a rule or a lesson.
    has_paths = 2 * estimate_tokens("\n".join(each.with_path for each in spelled.values())) <= page.room
    wholes = {path: each.with_path if has_paths else each.bare for path, each in spelled.items()}
    shortest = {path: min(wholes[path], each.shortened, key=len) for path, each in spelled.items()}
    sections = {hit.path: "pinned" if hit.is_pinned else "preference" for hit in rules}

    def put_all(texts: dict[str, str]) -> dict[str, str]:
        return {path: text for path, text in texts.items() if page.put(sections[path], path, text)}

    placed = put_all(shortest)
    if len(placed) < len(rules):
        # The model is told too, in the room of the last one or two.
        notice = excerpts.wording(soul, "rules-cut")
        while not page.put("cut", "cut", notice) and len(placed) > 1:
            put_all({placed.popitem()[0]: ""})
    placed |= put_all({path: wholes[path] for path in placed})

    def choice(hit: Hit) -> Choice:
        if hit.path not in placed:
            return Choice.of(hit, project, Form.LEFT_OUT, "standing rules alone fill the budget")
        if placed[hit.path] != wholes[hit.path]:
            return Choice.of(hit, project, Form.SHORTENED, "too long for the budget", placed[hit.path])
        reason = "it is pinned" if hit.is_pinned else "preferences bear on every task"
        form = Form.LISTED if hit.kind == EntryKind.SKILL else Form.WHOLE
        return Choice.of(hit, project, form, reason, placed[hit.path])

    return Standing([choice(hit) for hit in rules], page.left_out["memory"])


def _spell(soul: Soul, project: Project | None, rules: Sequence[Hit], room: int) -> dict[str, Bullets]:
    """Only enough to fill the room twice, so that a soul's size does not decide how many files are read."""
    spelled, tokens = {}, 0
    for hit in rules:
        if tokens < 2 * room and (entry := excerpts.still_servable(soul, hit.path, project)):
            spelled[hit.path] = forms = excerpts.bullets(soul, entry, project)
            tokens += min(map(estimate_tokens, forms))
    return spelled
