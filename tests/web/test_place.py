"""Keeping a person's place, and fitting a phone, in real Chromium."""

import pytest

from tests.review.test_inbox import MAILER, PLANTED, learn
from tests.support.cli import soul
from tests.support.harvesting import apply, capture, promote, verdict
from tests.support.reviewing import served_claims
from tests.support.tendings import propose_merge
from tests.web.test_browser import NASTY, decide, item

PHONE = {"width": 360, "height": 740}
SMALL_TARGETS = """[...document.querySelectorAll('button, .button, select, .top nav a, .chips a, label.check')]
    .filter((each) => each.checkVisibility() && each.getBoundingClientRect().height < 36)
    .map((each) => each.outerHTML)
"""


@pytest.mark.parametrize("has_javascript", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_a_refusal_keeps_the_list_the_scroll_the_focus_and_the_words(browser, site, the_soul, has_javascript):
    apply([verdict(capture(f"Pushed fix {number}."), "drop") for number in range(8)])
    with browser.new_context(java_script_enabled=has_javascript, viewport=PHONE) as tabs:
        page = tabs.new_page()
        page.goto(site.url("/notes", q="fix", outcome="dropped"))
        row = page.locator("#row-5")
        row.locator("summary").click()
        row.get_by_label("Kind").select_option("decision")
        row.get_by_label("in your words").fill("  ")
        row.get_by_role("button", name="with edits").scroll_into_view_if_needed()
        top = row.bounding_box()["y"]
        with page.expect_navigation():
            row.get_by_role("button", name="with edits").click()
        assert "is empty" in row.get_by_role("alert").inner_text() and "q=fix&outcome=dropped" in page.url
        assert (
            row.locator("textarea:focus").input_value() == "  " and row.get_by_label("Kind").input_value() == "decision"
        )
        assert 0 < row.locator("textarea").bounding_box()["y"] < PHONE["height"]
        assert not has_javascript or abs(row.bounding_box()["y"] - top) < 2
        row.get_by_label("in your words").fill("Fixes are pushed daily.")
        with page.expect_navigation():
            row.get_by_role("button", name="with edits").click()
        assert page.locator(".notes > li").count() == 7 and page.locator("#row-5:focus").is_visible()
    assert served_claims(the_soul) == ["Fixes are pushed daily."]


@pytest.mark.slow
def test_an_item_that_was_decided_elsewhere_is_refused_in_its_place(page, site):
    learn("Invoices are rounded per line.", "Backups run at midnight.", "The mailer retries twice.")
    page.goto(site.url())
    page.keyboard.press("s")
    site.post("/reject", id=item(page).locator("[name=id]").first.input_value(), reason="Not any more.")
    decide(page, "a")
    assert all(words in item(page).inner_text() for words in ("2 of 3", "since you saw it", "Not any more."))
    page.keyboard.press("s")
    assert "3 of 3" in item(page).inner_text()


@pytest.mark.slow
def test_groups_shaping_teaching_and_links_work_by_keyboard_and_fit_a_phone(page, site, the_soul):
    soul("new", "dev")
    linked = "dev:" + promote("The tests need <b>Redis</b>.", "-s", "dev")["path"]
    soul("link", "dev")
    first, second, *_ = learn(*MAILER, PLANTED)
    promote(NASTY, outcome="drop")
    merge = propose_merge(the_soul, first["path"], second["path"], body=NASTY)
    page.set_viewport_size(PHONE)
    paths = ("/notes", "/knowledge", "/timeline", "/teach", "/tend", "/links", f"/entries/{linked}")
    for url in (*map(site.url, paths), site.url(item=merge), site.url("/group", at=merge)):
        page.goto(url)
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], url
        assert page.evaluate(SMALL_TARGETS) == [] and page.locator("main :is(script, img, b)").count() == 0, url
    decide(page, "g")
    decide(page, "g")
    decide(page, "a")
    assert "Accepted 3 changes" in page.get_by_role("status").inner_text()
    page.goto(site.url(f"/entries/{first['path']}"))
    decide(page, "p")
    page.keyboard.press("e")
    page.keyboard.type(" Then it stops.")
    decide(page, "Control+Enter")
    assert the_soul.entry(first["path"]).pinned and the_soul.entry(first["path"]).body.endswith("Then it stops.")
    page.goto(site.url("/teach"))
    page.locator("textarea:focus").fill("Answer in English.")
    decide(page, "Control+Enter")
    assert "Answer in English." in served_claims(the_soul)
