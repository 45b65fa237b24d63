import pytest

from harness.base.text import first_sentence, one_line


@pytest.mark.parametrize(
    ("text", "shortened"),
    [
        ("Always run `make check --all --strict` first", "Always run make check --all…"),
        ("Run `a` and then `make check --all --strict`", "Run `a` and then make check…"),
        ("Run `make check` before you push anything", "Run `make check` before you…"),
        ("Write ``a `b` c and a lot more`` like so", "Write a b c and a lot…"),
        ("A lone ` stays if uncut", "A lone ` stays if uncut"),
    ],
)
def test_a_shortened_line_has_no_stray_backtick(text, shortened):
    assert one_line(text, 30) == shortened


def test_nor_has_a_first_sentence_that_ends_inside_code():
    assert first_sentence("Set `GREETING=Hi. There` first.") == "Set GREETING=Hi."
