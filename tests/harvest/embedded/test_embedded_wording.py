from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.harvest.deixis import find_deixis
from harness.harvest.embedded.dates import absolute_dates
from harness.harvest.embedded.draft import draft
from harness.harvest.embedded.linear import load_models
from harness.harvest.embedded.naming import LONGEST_TITLE, title_of
from harness.harvest.embedded.reword import CannotRewordError, reword

WEDNESDAY = date(2026, 12, 30)
MODELS = load_models(None)


@pytest.mark.parametrize(
    ("note", "claim"),
    [
        ("Tests hung on my branch until I unset PROXY", "Tests hung; unsetting PROXY fixed it."),
        ("In PR #482 I found that the linter skips files over 1 MB.", "The linter skips files over 1 MB."),
        (
            "Wasted my whole morning on this. The uploader drops files over 2 GB unless `--chunked` is passed.",
            "The uploader drops files over 2 GB unless `--chunked` is passed.",
        ),
        ("We use pnpm because our linker needs it.", "The team uses pnpm because the linker needs it."),
        ('turns out git prints "I can\'t lock my index" on NFS', 'git prints "I can\'t lock my index" on NFS.'),
        ("The vendor retired the v1 feed yesterday.", "The vendor retired the v1 feed on 2026-12-29."),
    ],
)
def test_the_story_goes_and_the_claim_stays(note, claim):
    assert reword(note, WEDNESDAY, MODELS) == claim


@pytest.mark.parametrize(
    "note",
    [
        "The importer drops rows that contain emoji. I'm not sure about that, I only skimmed my logs.",
        "I always end up editing `routes.rb` myself because I distrust the generator.",
        "The cache is flushed next sprint.",
    ],
)
def test_what_cannot_be_reworded_safely_is_refused(note):
    with pytest.raises(CannotRewordError):
        reword(note, WEDNESDAY, MODELS)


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


def test_a_told_procedure_becomes_numbered_steps():
    note = (
        "Here's how I rotate the webhook secret: first I generated a second secret in the portal, "
        "then deployed it with `hookctl push`, then revoked the old one after an hour."
    )
    skill = draft(note, WEDNESDAY, MODELS)
    assert skill.body.splitlines() == [
        "1. Generate a second secret in the portal.",
        "2. Deploy it with `hookctl push`.",
        "3. Revoke the old one after an hour.",
    ]
    assert (skill.title, skill.description) == (
        "Rotate the webhook secret",
        "Use when you need to rotate the webhook secret.",
    )


def test_listed_steps_and_code_blocks_stay_whole():
    steps = "1. Stop the writer\n2. Run:\n   ```\n   # my copy, from today\n   snap restore\n   ```\n3. Start it"
    assert draft(f"To restore a snapshot:\n{steps}", WEDNESDAY, MODELS).body.endswith(steps)


def test_a_title_that_stops_before_a_condition_shows_it():
    claim = "The nightly reconciliation job overwrites manual ledger edits unless the period is locked first"
    assert title_of(f"{claim}.") == claim
    assert title_of(f"{claim} by the controller.") == "The nightly reconciliation job overwrites manual ledger edits…"


def test_a_title_is_the_claim_and_not_what_was_tried():
    assert title_of("Tried 2.9 but `shim` broke. The parser must stay below 2.9.") == "The parser must stay below 2.9"


def test_a_heading_names_the_subject_unless_it_is_generic():
    assert title_of("The limit is 60 a minute.", "Geocoder") == "Geocoder: The limit is 60 a minute"
    assert title_of("The limit is 60 a minute.", "Gotchas") == "The limit is 60 a minute"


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
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=25).map("".join))
def test_any_text_gets_a_fate_and_no_promotion_is_personal(text):
    result = draft(text, WEDNESDAY, MODELS)
    assert result.reason and len(result.title) <= LONGEST_TITLE
    assert result.fate != "promote" or (result.body and not find_deixis(result.body))
