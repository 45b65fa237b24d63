"""Splitting a notes file that someone already has into single notes.

Where the structure is unclear, text is kept together and never dropped: a judge can split or drop, with a reason.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from harness.base.errors import LimitError
from harness.formats import note_cues as cues
from harness.formats.note_blocks import Block, read_blocks
from harness.formats.note_lines import is_filler, is_only_date, items_of, leading_date, plain, take_date, unwrap
from harness.formats.note_text import (
    LISTS,
    LONGEST_LABEL,
    is_empty,
    is_unanswered,
    lead_of,
    render,
    render_item,
    rows_of,
)

MOST_LINES = 1_000_000
# At four bytes a character, this still fits the limit for a note.
LONGEST_PIECE = 60_000
# More blocks than this under one heading are a collection, whatever the heading says.
_LONGEST_ENTRY = 12
_LONGEST_SECTION = 2000


@dataclass(frozen=True, slots=True)
class Piece:
    text: str
    heading: str = ""
    line: int = 1
    date: str = ""


@dataclass(frozen=True, slots=True)
class _Place:
    """What the headings and labels above a block say about it."""

    heading: str = ""
    marker: str = ""
    date: str = ""
    label: str = ""


@dataclass(slots=True)
class _Group:
    """Blocks that make one note."""

    blocks: list[Block]
    place: _Place
    fields: set[str] = field(default_factory=set)
    titled: bool = False


def split_notes(text: str) -> list[Piece]:
    """The notes in `text`, in order. `line` counts from 1. Raises LimitError beyond MOST_LINES."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if text.count("\n") > MOST_LINES:
        raise LimitError(f"The file is over the limit of {MOST_LINES:,} lines for notes.", "Split it.")
    return [piece for section in _sections(read_blocks(text)) for piece in _split_section(*section)]


def _sections(blocks: Iterable[Block]) -> Iterator[tuple[Block | None, _Place, list[Block]]]:
    above: list[tuple[int, _Place]] = [(0, _Place())]
    heading: Block | None = None
    body: list[Block] = []
    for block in blocks:
        level = len(block.marker)
        if block.kind == "heading" and 0 < above[-1][0] < level and cues.FIELD_NAME.fullmatch(plain(block.text)):
            block = Block("paragraph", block.line, f"**{plain(block.text)}:**")
        if block.kind != "heading":
            if len(body) >= _LONGEST_SECTION or (body and len(body[-1].children) > 100):
                yield heading, above[-1][1], body
                heading, body = None, []
            body.append(block)
            continue
        # Above a subheading, only a whole sentence is a note by itself.
        sentence = heading and (len(heading.text) > LONGEST_LABEL or heading.text.endswith((".", "!", "。")))
        if body or level <= above[-1][0] or sentence:
            yield heading, above[-1][1], body
        while above[-1][0] >= level:
            above.pop()
        date, title = take_date(plain(block.text))
        place = replace(above[-1][1], date=date or above[-1][1].date)
        if not is_filler(title) and not cues.EMPTY_HEADING.fullmatch(title[:LONGEST_LABEL]):
            place = replace(place, heading=title[:LONGEST_LABEL], marker=block.marker)
        above.append((level, place))
        heading, body = block, []
    yield heading, above[-1][1], body


def _split_section(heading: Block | None, place: _Place, body: list[Block]) -> Iterator[Piece]:
    title = take_date(plain(heading.text))[1] if heading else ""
    if heading and (len(title) > LONGEST_LABEL or (_is_claim(title) and all(b.kind == "rule" for b in body))):
        yield from _pieces(title, replace(place, heading=""), heading.line)
    if cues.TEMPLATE_HEADING.fullmatch(title) or cues.GUIDE_HEADING.fullmatch(title):
        end = next((n for n, block in enumerate(body) if n and block.kind == "rule"), len(body))
        body = [block for block in body[:end] if not _is_guidance(block, title)] + body[end:]
    body = _with_code_in_lists(body)
    groups = _groups(body, place)
    if heading and title and title == place.heading and _is_one_entry(heading, title, body, groups):
        groups = [
            _Group([block for block in _single_blocks(body) if block.kind != "rule"], groups[0].place, titled=True)
        ]
    for group in groups:
        texts = [text for block in group.blocks if not is_empty(block) and (text := render(block))]
        if all(is_empty(block) or is_unanswered(block.text) for block in group.blocks):
            continue
        here = group.place
        if len(texts) == 1 and group.blocks[0].kind == "item":
            texts = [render_item(group.blocks[0])]
        date = leading_date(texts[0].removeprefix("- ")) or here.date
        text = f"{here.label}: " * bool(here.label) + "\n".join(texts)
        if group.titled and here.heading:
            text = f"{here.marker} {here.heading}\n{text}"
        yield from _pieces(text, replace(here, date=date), group.blocks[0].line)


def _with_code_in_lists(blocks: list[Block]) -> list[Block]:
    """People rarely indent the code under a step, which in markdown ends the list."""
    joined: list[Block] = []
    for block in blocks:
        items = joined[-1].children if joined else []
        if items and block.kind == "code" and (joined[-1].kind == "numbers" or lead_of(items[-1]).endswith(":")):
            items[-1].children.append(block)
        elif items and block.kind == joined[-1].kind == "numbers" and block.children[0].marker != "1.":
            items += block.children
        else:
            joined.append(block)
    return joined


def _is_claim(title: str) -> bool:
    """Whether a heading with nothing under it says something by itself."""
    words = [word for word in title.split() if word[0].isalpha()]
    if is_filler(title) or cues.EMPTY_HEADING.fullmatch(title):
        return False
    if re.match(r"(?i)(?:always|never|don't|do not|avoid|prefer|use) ", title):
        return True
    if title.isascii():
        return len(words) >= 4 and not re.match(r"(?i)(?:what|how|things|notes|lessons)\b", title) and (
            sum(word[0].islower() for word in words) * 2 >= len(words)
        )  # fmt: skip
    return len(words) >= 4 or (len(title) >= 12 and len(words) <= 1)


def _is_guidance(block: Block, title: str) -> bool:
    """Under "Template", a form goes. Under "Contents", links and bare titles go."""
    text = render(block)
    if cues.TEMPLATE_HEADING.fullmatch(title):
        return "entry" in title.lower() or bool(cues.FIELD.search(text.replace("- ", ""))) or "YYYY" in text
    return "file" in title.lower() or (block.kind in LISTS and all(cues.is_label(lead_of(i)) for i in block.children))


def _is_one_entry(heading: Block, title: str, body: list[Block], groups: list[_Group]) -> bool:
    collects = cues.COLLECTION.match(title) or (cues.COLLECTION.search(title) and len(title.split()) <= 4)
    if not groups or len(body) > _LONGEST_ENTRY or collects:
        return False
    with_fields = [group for group in groups if len(group.fields) >= 2]
    if with_fields:
        return len(with_fields) == 1 and (len(groups) == 1 or all(block.kind != "bullets" for block in body))
    content = [block for block in body if block.kind not in ("code", "rule")]
    prose = all(block.kind == "paragraph" and len(items_of(block.text)) == 1 for block in content)
    return prose and len(title.split()) >= 3 and len(groups) <= (4 if heading.marker != "#" else 1)


def _groups(blocks: list[Block], place: _Place) -> list[_Group]:
    groups: list[_Group] = []
    last: _Group | None = None
    for block in _single_blocks(blocks):
        if block.kind == "rule":
            last = None
        elif block.kind == "paragraph" and is_only_date(block.text):
            place, last = replace(place, date=leading_date(block.text.strip("=- "))), None
        elif block.kind in LISTS:
            last = _add_list(groups, last, block, place)
        elif block.kind == "table":
            groups += [_Group([row], place) for row in rows_of(block)]
            last = None
        else:
            last = _add_block(groups, last, block, place)
    return groups


def _single_blocks(blocks: list[Block]) -> Iterator[Block]:
    for block in blocks:
        if block.kind != "paragraph":
            yield block
        elif len({found["name"].lower() for found in cues.FIELD.finditer(block.text)}) < 2:
            yield from (Block("paragraph", block.line + offset, text) for offset, text in items_of(block.text))
        else:
            line = block.line
            starts = [0, *(found.start() for found in cues.FIELD.finditer(block.text) if found.start())]
            for start, end in zip(starts, [*starts[1:], len(block.text)], strict=True):
                yield Block("paragraph", line, unwrap(block.text[start:end]))
                line += block.text.count("\n", start, end)


def _add_block(groups: list[_Group], last: _Group | None, block: Block, place: _Place) -> _Group:
    named = cues.FIELD.match(lead_of(block))
    if last is None or not _belongs(block, named, last):
        last = _Group([], place)
        groups.append(last)
    last.blocks.append(block)
    last.titled |= block.kind == "code"
    if named:
        last.fields.add(named["name"].lower())
    return last


def _belongs(block: Block, named: re.Match[str] | None, group: _Group) -> bool:
    before = group.blocks[-1]
    if len(group.blocks) > 4 * _LONGEST_ENTRY:
        return False
    if named and group.fields:
        # A second problem starts the next entry, as does a rule after a lone decision.
        name = named["name"].lower()
        opened = any((kind := cues.FIELD_NAME.fullmatch(seen)) and kind["opening"] for seen in group.fields)
        return name not in group.fields and (opened or bool(named["following"]) or "context" in group.fields)
    if block.kind == "item":
        return False
    if block.kind == "code" or (named and named["following"]):
        return not is_empty(before)
    if before.kind == "paragraph":
        return before.text.rstrip("*_").endswith((":", "：")) and not named
    return before.kind in ("code", "numbers") and bool(cues.CONTINUES.match(block.text))


def _add_list(groups: list[_Group], last: _Group | None, block: Block, place: _Place) -> _Group | None:
    before = last.blocks[-1] if last and last.blocks[-1].kind == "paragraph" else None
    introduces = before and (before.text.rstrip("*_").endswith((":", "：")) or cues.is_label(before.text))
    lead = before.text if before and introduces else ""
    if _is_steps(block, lead, place):
        resumes = last and block.children[0].marker != "1." and any(part.kind == "numbers" for part in last.blocks)
        if not (last and (lead or resumes or (before and last is groups[0]))):
            groups.append(last := _Group([], place))
        last.blocks.append(block)
        last.titled = True
        return last
    if last and lead:
        if last.fields or len(last.blocks) > 1 or _elaborates(lead, block):
            last.blocks.append(block)
            return last
        groups.pop()
        place = _labelled(place, lead)
    last = None
    for item in block.children:
        lead, rest = lead_of(item), item.children[1:]
        only_list = rest[0] if len(rest) == 1 and rest[0].kind in LISTS else None
        if not lead and item.children and item.children[0].kind in LISTS:
            groups += _groups(item.children, place)
            last = None
        elif only_list and not _is_steps(only_list, lead, place) and not _elaborates(lead, only_list):
            groups += _groups(rest, _labelled(place, lead))
            last = None
        else:
            last = _add_block(groups, last, item, place)
    return last if last and last.fields else None


def _is_steps(block: Block, lead: str, place: _Place) -> bool:
    if block.kind != "numbers":
        return False
    items = [lead_of(item) for item in block.children]
    return not leading_date(items[0]) and cues.is_procedure(items, plain(lead[-LONGEST_LABEL:]), place.heading)


def _elaborates(lead: str, items: Block) -> bool:
    """Whether a list needs the line above it, as opposed to being filed under it."""
    texts = [lead_of(item) for item in items.children]
    if is_only_date(lead) or cues.BARE_COLLECTION.fullmatch(plain(lead)):
        return False
    if cues.FIELD.match(lead) or sum(bool(cues.FIELD.match(text)) for text in texts) >= 2:
        return True
    if all(len(item.children) == 1 for item in items.children) and all(map(cues.is_fragment, texts)):
        return True
    collects = lead.endswith(":") and len(lead) <= LONGEST_LABEL and (len(texts) > 6 or cues.COLLECTION.search(lead))
    return not (cues.is_label(lead) or collects)


def _labelled(place: _Place, lead: str) -> _Place:
    date, label = take_date(plain(lead)) if leading_date(lead) else ("", plain(lead))
    place = replace(place, date=date or place.date)
    if cues.BARE_COLLECTION.fullmatch(label):
        return replace(place, heading=place.heading or label, marker=place.marker or "##")
    return replace(place, label=": ".join(filter(None, (place.label, label))))


def _pieces(text: str, place: _Place, line: int) -> Iterator[Piece]:
    start = 0
    while start < len(text):
        end = start + LONGEST_PIECE
        if end < len(text):
            middle = start + LONGEST_PIECE // 2
            end = text.rfind("\n", middle, end) + 1 or text.rfind(" ", middle, end) + 1 or end
        if part := text[start:end].strip():
            yield Piece(part, place.heading, line, place.date)
        start = end
