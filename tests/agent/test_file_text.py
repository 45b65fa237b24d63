import random

import pytest

from harness.agent.file_text import as_shown, occurrences, replaced, rewritten

WORDS = [b"a", b"b", b"a b", b"", b"\tdeep", b"caf\xe9", "Grüße".encode(), b"\x0c", "\u2028".encode()]


def text(data):
    return data.decode(errors="surrogateescape")


def some_file(chance):
    """Its mark and its lines. A lone CR is never followed by an empty line, which would make the two a CRLF."""
    ends = chance.sample([b"\n", b"\r\n", b"\r"], chance.randint(1, 3))
    lines = []
    for _ in range(chance.randint(1, 9)):
        word = chance.choice(WORDS) or (b"c" if lines and lines[-1].endswith(b"\r") else b"")
        lines.append(word + chance.choice(ends))
    return chance.choice([b"", b"\xef\xbb\xbf"]), lines + chance.choice([[], [b"last"]])


def test_an_edit_of_any_stretch_leaves_the_other_lines_bytes_alone():
    chance, checked = random.Random(15), 0
    for _ in range(2000):
        mark, lines = some_file(chance)
        before = text(mark + b"".join(lines))
        shown = as_shown(before)
        start = chance.randrange(len(shown))
        end = chance.randint(start + 1, len(shown))
        old, new = shown[start:end], "".join(chance.choices(["x", "a", "\n", "b\n"], k=chance.randint(0, 4)))
        after = replaced(before, old, new)
        assert as_shown(after) == shown.replace(old, new), (before, old, new)
        if occurrences(before, old) == 1 and shown.index(old) == start:
            above, below = lines[: shown.count("\n", 0, start)], lines[shown.count("\n", 0, end - 1) + 1 :]
            assert after.startswith(text(mark + b"".join(above))), (before, old, new)
            assert after.endswith(text(b"".join(below))), (before, old, new)
            checked += 1
        assert replaced(before, old, old) == before == rewritten(before, shown)
    assert checked > 1000


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        ("a\r\nb\nc\r\nd", "a\nb\nc", "a\nB\nc", "a\r\nB\nc\r\nd"),
        ("a\r\nb\nc\r\n", "a\nb\nc", "a\nnew\nb\nc", "a\r\nnew\r\nb\nc\r\n"),
        ("a\r\nb\n", "a\nb", "a", "a\r\n"),
        ("a\r\nb", "b", "b\nc", "a\r\nb\r\nc"),
        ("caf\udce9\r\nb\n", "caf\ufffd\nb", "caf\ufffd\nB", "caf\udce9\r\nB\n"),
        ("a\r\nb\r\n", "a\r\n", "a\n", "a\nb\r\n"),
        ("a\r\nb\nc", "a\r\nb\r\nc", "a\r\nB\r\nc", "a\r\nB\nc"),
    ],
)
def test_lines_within_an_edit_keep_their_own_ends(before, old, new, after):
    assert replaced(before, old, new) == after
