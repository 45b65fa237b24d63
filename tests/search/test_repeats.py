import pytest

from harness.formats.entry import Entry
from harness.harvester.authorship import signed
from harness.search.repeats import once
from harness.search.rows import full_text

BODY = "The nightly sync overwrites every locale file. Edit translations in Lexiharbor."


@pytest.mark.parametrize(
    ("title", "body", "is_judged", "is_kept"),
    [
        ("The nightly sync overwrites every locale file", BODY, False, False),
        ("Change translations in Lexiharbor, not in locale files", BODY, True, False),
        ("Edit translations in Lexiharbor 2", BODY, True, True),
        ("Edit `de` translations in Lexiharbor", BODY, True, True),
        ("Never deploy on Friday", "A deploy on Friday broke the shop twice.", False, True),
        ("Use port 80", "Use port 8080 only at home.", False, True),
        ("先にレコードを作る", "起動の前に先にレコードを作ること。", False, False),
    ],
)
def test_a_title_is_served_only_where_it_adds_to_the_body(title, body, is_judged, is_kept):
    entry = Entry("knowledge/a.md", {"title": title}, body)
    assert full_text(signed(entry, "judge") if is_judged else entry) == (f"{title}\n\n{body}" if is_kept else body)


def test_of_two_labels_the_one_that_holds_the_other_stands():
    assert once("Caches: warm it first", "Warm it first.") == ["Caches: warm it first"]
    assert once("Warm it first", "Warm it first, or it stalls.") == ["Warm it first, or it stalls."]
    assert once("Warm the cache", "It stalls otherwise.") == ["Warm the cache", "It stalls otherwise."]
