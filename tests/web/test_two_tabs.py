"""Two tabs of one real browser, of which one is out of date."""

import pytest

from harness.soul.rejections import rejections
from tests.review.test_versions import CLAIM, PATH, make
from tests.support.cli import git
from tests.support.harvesting import assert_sound, promote, spawn
from tests.support.reviewing import entry_bytes, served_claims
from tests.web.test_browser import CACHE, PROXY, decide


def opened(tabs, url):
    page = tabs.new_page()
    page.goto(url)
    return page


def type_in(page, key, words):
    page.keyboard.press(key)
    page.keyboard.type(words)
    decide(page, "Control+Enter")


def can_undo(page):
    return page.get_by_role("button", name="Undo").count() == 1


@pytest.mark.parametrize(
    "kind", ["promote", "hold", *(pytest.param(each, marks=pytest.mark.slow) for each in ("proposal", "doubtful"))]
)
def test_a_stale_edit_leaves_the_rejection_and_keeps_the_words(tabs, site, the_soul, kind):
    make(the_soul, kind)
    before = entry_bytes(the_soul)
    one, other = opened(tabs, site.url()), opened(tabs, site.url())
    type_in(one, "r", "A fluke.")
    type_in(other, "e", " My careful words.")
    assert "has been rejected since you saw it" in other.get_by_role("alert").inner_text()
    assert all(words in other.inner_text("main") for words in (CLAIM, "My careful words.", "A fluke."))
    assert [each.reason for each in rejections(the_soul)] == ["A fluke."] and not can_undo(other)
    decide(one, "u")
    assert entry_bytes(the_soul) == before and not rejections(the_soul)
    assert_sound(the_soul)


def test_an_entry_edited_after_the_page_loaded_is_shown_before_it_is_decided(page, site, the_soul):
    make(the_soul, "doubtful")
    page.goto(site.url())
    file = the_soul.path / PATH
    file.write_text(file.read_text().replace("15", "16"))
    git(the_soul.path, "commit", "-am", "Upgrade")
    type_in(page, "e", " It is shared.")
    assert "Postgres 16" in page.inner_text("main") and not the_soul.entry(PATH).accepted_by
    decide(page, "Control+Enter")
    assert served_claims(the_soul) == [f"{CLAIM} It is shared."]


@pytest.mark.parametrize("has_javascript", [True, False])
def test_each_tab_undoes_its_own_decision(browser, site, the_soul, has_javascript):
    made = promote(CACHE), promote(PROXY)
    with browser.new_context(java_script_enabled=has_javascript) as tabs:
        pages = [opened(tabs, site.url(item=each["commit"])) for each in made]
        for page, button in ((pages[0], "Accept"), (pages[1], "Accept"), (pages[0], "Undo")):
            with page.expect_navigation():
                page.get_by_role("button", name=button, exact=True).click()
        assert [can_undo(page) for page in pages] == [False, True]
    assert [bool(the_soul.entry(each["path"]).accepted_by) for each in made] == [False, True]


def test_a_link_opened_in_a_new_tab_does_not_take_the_undo_along(tabs, page, site, the_soul):
    second, first = promote(CACHE), promote(PROXY)
    page.goto(site.url())
    decide(page, "a")
    other = opened(tabs, page.url)
    assert not can_undo(other)
    decide(other, "a")
    decide(page, "u")
    assert can_undo(other)
    assert [bool(the_soul.entry(each["path"]).accepted_by) for each in (first, second)] == [False, True]


def test_a_stale_revert_and_a_stale_promotion_are_refused_where_they_were_asked_for(tabs, site, the_soul):
    made, instance = promote(PROXY), spawn()
    dropped = promote(CACHE, "-i", instance, outcome="drop")
    commit, notes = (
        opened(tabs, site.url(f"/commits/{made['commit']}")),
        opened(tabs, site.url(f"/instances/{instance}")),
    )
    site.post("/accept", id=made["commit"])
    site.post("/reject", id=dropped["note"])
    type_in(commit, "r", "Never so.")
    assert "has been accepted" in commit.inner_text("main") and commit.get_by_label("Why?").input_value() == "Never so."
    with notes.expect_navigation():
        notes.get_by_role("button", name="Promote", exact=True).click()
    assert "has been rejected" in notes.inner_text("main") and instance in notes.url
    assert served_claims(the_soul) == [PROXY]


def test_a_revert_takes_no_later_change_that_was_not_listed(site, the_soul):
    old = promote("The limit is 5000 rows.")
    promote("The limit is 7000 rows.", outcome="merge", target=old["path"], body="The limit is 7000 rows.")
    form = {"commit": old["commit"], "with_later": "yes"}
    seen = site.post("/revert", 409, commit=old["commit"]).field("later")
    new = promote("The limit is 9000 rows.", outcome="merge", target=old["path"], body="The limit is 9000 rows.")
    again = site.post("/revert", 409, **form, later=seen)
    assert new["commit"][:8] in again.text and served_claims(the_soul) == ["The limit is 9000 rows."]
    site.post("/revert", **form, later=again.field("later"))
    assert served_claims(the_soul) == []
