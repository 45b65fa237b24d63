from datetime import UTC, date, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.formats.places import Place
from harness.judges.embedded.cuts import CannotCutError, absolute_dates, claim_in
from harness.judges.embedded.draft import draft
from harness.judges.embedded.features import load_models
from harness.judges.protocol import Case
from harness.language.deixis import find_deixis
from harness.language.sentences import words
from harness.language.titles import LONGEST_TITLE
from training.corpus import read_notes

WEDNESDAY = date(2026, 12, 30)
MODELS = load_models(None)


def drafted(text, **fields):
    return draft(text, Case("n", "i", text, datetime(2026, 12, 30, tzinfo=UTC), **fields), MODELS)


@pytest.mark.parametrize(
    ("line", "fate"),
    [
        ("The cache is not cleared when the import fails — FIXED: moved it to `finally`", "drop"),
        ("The importer does not know about archived accounts (to be decided)", "drop"),
        ("The cache was not cleared — FIXED: it must always be cleared in `finally`", "promote"),
    ],
)
def test_a_line_that_tracks_work_is_no_lesson_unless_it_draws_a_rule(line, fate):
    assert drafted(line, place=Place("lessons.md", "lessons", ("Lessons",))).fate == fate


@pytest.mark.parametrize(
    ("note", "claim"),
    [
        ("The tests hang on my branch when PROXY is set", "The tests hang when PROXY is set."),
        ("In PR #482 I found that the linter skips files over 1 MB.", "The linter skips files over 1 MB."),
        (
            "Wasted my whole morning on this. The uploader drops files over 2 GB unless `--chunked` is passed.",
            "The uploader drops files over 2 GB unless `--chunked` is passed.",
        ),
        ("We rarely rebuild the image, because our linker needs it.",) * 2,
        ('turns out git prints "I can\'t lock my index" on NFS', 'git prints "I can\'t lock my index" on NFS.'),
        ("The vendor retired the v1 feed yesterday.", "The vendor retired the v1 feed on 2026-12-29."),
    ],
)
def test_the_story_goes_and_the_claim_stays(note, claim):
    assert claim_in(note, WEDNESDAY, MODELS, is_worded=False) == claim


@pytest.mark.parametrize(
    "note",
    [
        "The importer drops rows that contain emoji. I'm not sure about that, I only skimmed my logs.",
        "I always end up editing `routes.rb` myself because I distrust the generator.",
        "The cache is flushed next sprint.",
        "Tests hung on my branch until I unset PROXY",
    ],
)
def test_what_needs_rewording_is_refused(note):
    with pytest.raises(CannotCutError):
        claim_in(note, WEDNESDAY, MODELS, is_worded=False)


@pytest.mark.parametrize(
    ("text", "absolute"),
    [
        ("It ends tomorrow.", "It ends on 2026-12-31."),
        ("Frozen since last Friday.", "Frozen since 2026-12-25."),
        ("Refunds move next month.", "Refunds move in 2027-01."),
        ("It broke two weeks ago.", "It broke in the week of 2026-12-14."),
        ("Pass `today` as the date.", "Pass `today` as the date."),
    ],
)
def test_dates_count_from_the_capture(text, absolute):
    assert absolute_dates(text, WEDNESDAY) == absolute


@pytest.mark.parametrize(
    ("note", "claim"),
    [
        (
            "**Rule:** Pin the image.\n**Why:** I lost a day. Tags move.",
            "**Rule:** Pin the image.\n\n**Why:** Tags move.",
        ),
        ("Fix the image (see PR #12); tags move.", "Fix the image; tags move."),
        ("Notes: the cache needs a warm start", "The cache needs a warm start"),
        ("[pin.md](pin.md) — Pin the image, as [the guide](docs/a.md) says", "Pin the image, as the guide says"),
        ("Read [the spec](https://example.org/a) and `[a](b)`", "Read [the spec](https://example.org/a) and `[a](b)`"),
    ],
)
def test_what_its_author_worded_to_last_loses_only_its_ties(note, claim):
    assert claim_in(note, None, MODELS, is_worded=True) == claim


def test_the_sentence_that_concludes_is_never_cut():
    with pytest.raises(CannotCutError):
        claim_in("**Problem:** Builds hang.\n**Fix:** I delete my lock file.", None, MODELS, is_worded=True)


def test_no_date_is_made_up_for_a_file_that_gives_none():
    text = "The vendor retired the v1 feed yesterday, so imports must use v2."
    assert "2026-12-29" in drafted(text, place=Place("lessons.md", "lessons", dated=True)).body
    assert "2026" not in drafted(text, place=Place("lessons.md", "lessons")).body


def test_no_word_is_added_but_a_date():
    of_dates = {"on", "in", "as", "of", "the", "week", "quarter", "from"}
    drafts = [(note["text"], drafted(note["text"])) for note in read_notes()[::8]]
    added = {word for text, own in drafts for word in words(f"{own.title} {own.body}") if word not in words(text)}
    assert sum(bool(own.body) for _, own in drafts) > 250
    assert {word for word in added - of_dates if not word.isdigit()} == set()


def test_listed_steps_and_code_blocks_stay_whole():
    steps = "1. Stop the writer\n2. Run:\n   ```\n   # my copy, from today\n   snap restore\n   ```\n3. Start it"
    assert drafted(f"To restore a snapshot:\n{steps}").body.replace("\n\n", "\n").endswith(steps)


def test_a_heading_names_the_subject_unless_it_is_generic():
    assert drafted("The limit is 60 a minute.", heading="Geocoder").title == "Geocoder: The limit is 60 a minute"
    assert drafted("The limit is 60 a minute.", heading="Key gotchas").title == "The limit is 60 a minute"
    assert drafted("The limit is 60.", heading="Notes on the geocoder").title == "Geocoder: The limit is 60"


PIECES = [
    "I ",
    "today",
    ", ",
    ". ",
    ": ",
    "then ",
    "run ",
    "`x`",
    "```",
    "\n",
    "\n1. ",
    "\n- ",
    "the cache ",
    "→",
    "(",
    '"',
    "今",
    "**",
    "Fix: ",
    "[a](b)",
]


@given(
    st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=25).map("".join),
    st.sampled_from([None, Place("lessons.md", "lessons", ("Lessons",))]),
)
def test_any_text_gets_a_fate_and_no_promotion_is_personal(text, place):
    result = drafted(text, place=place)
    assert result.reason and len(result.title) <= LONGEST_TITLE
    assert result.fate != "promote" or (result.body and not find_deixis(result.body))
