import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.base.text import printable
from harness.web.markup import markdown, with_code, word_diff


@pytest.mark.parametrize(
    "text",
    [
        "<script>alert(1)</script>",
        "<img src=x onerror=alert(1)>",
        "[a](javascript:alert(1)) [b](JaVaScRiPt&colon;alert(1)) <javascript:alert(1)>",
        "[a](data:image/png;base64,AAAA) [b](//other.example) [c](/undo) [d](vscode://x) [e](../../../soul.yaml)",
        "![a](https://other.example/a.png) ![b][ref] ![![c](c.png)](d.png)\n\n[ref]: b.png",
        "| a |\n|--:|\n| b |",
    ],
)
def test_markdown_runs_and_fetches_nothing(text):
    tags = " ".join(re.findall(r"<[^>]*>", markdown(text, "knowledge/lessons/a.md", str)))
    assert not re.search(r"<script|<img|href=|src=|style=|onerror", tags)


def test_markdown_keeps_its_shape_and_its_honest_links():
    text = "# Top\n\n1. `make` [b](b.md) [c](/state/c.md#x) [web](https://example.org) ![plan](p.png)"
    shown = markdown(text, "knowledge/lessons/a.md", lambda path: path + "?token=t")
    assert "<h3>Top</h3>" in shown and "<code>make</code>" in shown and "[image: plan p.png]" in shown
    assert re.findall(r'href="([^"]*)"', shown) == [
        "/entries/knowledge/lessons/b.md?token=t",
        "/entries/knowledge/state/c.md?token=t",
        "https://example.org",
    ]


def test_a_title_has_code_spans_and_no_other_markup():
    assert with_code("`<b>` *a* \x1b") == r"<code>&lt;b&gt;</code> *a* \x1b"


def test_a_shortened_title_has_no_stray_backtick():
    assert with_code("Run `make` and `git…") == "Run <code>make</code> and git…"
    assert with_code("Reverted “Use ``a`b`` or `c…”") == "Reverted “Use <code>a`b</code> or c…”"


def test_a_word_diff_marks_only_what_changed():
    sides = word_diff("It fails above 5000 rows; use 1000 rows.", "It now fails above 20000 rows; use 5000 rows.")
    assert [[run.text for run in side if run.changed] for side in sides] == [["5000", "1000"], ["now", "20000", "5000"]]


def test_long_texts_are_compared_by_line():
    same = "one two three four\n" * 500
    _, after = word_diff(same + "an old end", same + "a new end")
    assert [run.text for run in after if run.changed] == ["a new end"]


@given(st.text(), st.text())
def test_a_word_diff_loses_nothing(before, after):
    for text, side in zip((before, after), word_diff(before, after), strict=True):
        assert "".join(run.text for run in side) == printable(text).rstrip()
