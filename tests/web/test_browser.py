"""The flows in real headless Chromium. The `page` fixture also fails a test on any error or outside request."""

from harness.instance.instance import Instance
from harness.review.inbox import inbox
from harness.soul.rejections import rejections
from tests.support.cli import git, soul
from tests.support.harvesting import assert_sound, promote, spawn

PROXY = "The integration tests hang when HTTP_PROXY is set."
CACHE = "The asset cache is cleared by restarting the bundler."
NASTY = (
    '</textarea><script>alert(1)</script> <img src="/x" onerror="alert(2)"> \x1b[2J\x1b]0;title\x07 \u202eback '
    "{{ 7 * 7 }} [click](javascript:alert(3)) ![pixel](/pixel.png) " + "w" * 300
)


def decide(page, key):
    """Presses a key that sends a form, and waits for the page that follows."""
    with page.expect_navigation():
        page.keyboard.press(key)


def item(page):
    return page.locator(".item:visible")


def test_accept_then_undo(page, site, the_soul):
    made = promote(f"I found that {PROXY}", body=PROXY)
    page.goto(site.url())
    assert item(page).locator("del").all_inner_texts() == ["I found that"]
    decide(page, "a")
    assert "Nothing waits" in page.inner_text("main") and "Accepted" in page.get_by_role("status").inner_text()
    assert the_soul.entry(made["path"]).accepted_by
    decide(page, "u")
    assert PROXY in item(page).inner_text() and not the_soul.entry(made["path"]).accepted_by
    assert page.get_by_role("button", name="Undo").count() == 0
    assert_sound(the_soul)


def test_skip_then_edit(page, site, the_soul):
    second, first = promote(CACHE), promote(PROXY)
    page.goto(site.url())
    for key, words in (("s", CACHE), ("k", PROXY), ("j", CACHE)):
        page.keyboard.press(key)
        assert words in item(page).inner_text()
    page.keyboard.press("e")
    # Its letters are shortcuts too, and must only be typed.
    page.keyboard.type("\nAlso, use a rake task.")
    decide(page, "Control+Enter")
    assert the_soul.entry(second["path"]).body == f"{CACHE}\nAlso, use a rake task."
    assert [each.commit for each in inbox(the_soul, None)] == [first["commit"]]


def test_reject_with_a_reason_then_undo(page, site, the_soul):
    made = promote(PROXY)
    page.goto(site.url())
    page.keyboard.press("r")
    page.keyboard.press("Escape")
    assert not page.get_by_label("Why?").is_visible()
    page.keyboard.press("r")
    page.keyboard.type("It was a fluke.")
    decide(page, "Enter")
    assert [each.reason for each in rejections(the_soul)] == ["It was a fluke."] and not list(the_soul.entries())
    decide(page, "u")
    assert the_soul.entry(made["path"]).body == PROXY and not rejections(the_soul)
    assert PROXY in item(page).inner_text()


def test_accept_all_leaves_held_notes_and_is_undone_whole(page, site, the_soul):
    taught = soul("teach", "--json", "It timed out.", "The export times out above 5000 rows.").json
    promote("The export times out above 9000 rows.", outcome="supersede", target=taught["path"])
    promote(PROXY)
    promote(CACHE, outcome="hold")
    page.goto(site.url())
    assert item(page).locator("del, ins").all_inner_texts() == ["5000", "9000"]
    page.keyboard.press("A")
    decide(page, "Enter")
    assert [each.type for each in inbox(the_soul, None)] == ["held"]
    decide(page, "u")
    assert [each.type for each in inbox(the_soul, None)] == ["proposal", "commit", "held"]


def test_promote_a_dropped_note_then_find_and_revert_it(page, site, the_soul):
    promote(CACHE, "-i", spawn("Speed up the build"), outcome="drop")
    page.goto(site.url("/instances"))
    page.get_by_role("link", name="Speed up the build").click()
    page.get_by_role("button", name="Promote", exact=True).click()
    page.get_by_role("status").wait_for()
    assert [entry.body for entry in the_soul.entries()] == [CACHE]
    page.get_by_role("link", name="Knowledge", exact=True).click()
    page.get_by_role("searchbox").fill("bundler")
    decide(page, "Enter")
    page.get_by_role("link", name="The asset cache").click()
    page.get_by_role("link", name="Learn: The asset cache").click()
    page.locator("summary", has_text="Revert").click()
    page.get_by_role("button", name="Revert it").click()
    page.get_by_text("This was taken back").wait_for()
    assert not list(the_soul.entries())


def test_shortcuts_can_be_switched_off(page, site):
    promote(PROXY)
    page.goto(site.url())
    page.keyboard.press("?")
    page.get_by_label("Use single-key shortcuts").uncheck()
    page.reload()
    page.keyboard.press("r")
    assert not page.get_by_label("Why?").is_visible()


def test_it_works_without_javascript(browser, site, the_soul):
    made = promote(CACHE)
    promote(PROXY)
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(site.url())
        page.get_by_role("link", name="Skip", exact=True).click()
        page.get_by_role("button", name="Accept", exact=True).click()
        page.get_by_role("status").wait_for()
    assert the_soul.entry(made["path"]).accepted_by


def test_a_note_full_of_html_and_escape_codes_stays_text_and_fits_a_phone(page, site, the_soul, workspace):
    instance = Instance(workspace, spawn(NASTY))
    instance.state_path.write_text(NASTY)
    held = promote(NASTY, "-i", instance.id, outcome="hold", reason=NASTY)
    page.set_viewport_size({"width": 360, "height": 740})

    def check(path):
        page.goto(site.url(path))
        text = page.inner_text("main")
        assert path == "/growth" or "<script>alert(1)</script>" in text, path
        assert not set("\x1b\x07\u202e") & set(page.content()), path
        assert page.locator("main :is(script, img, [href^=javascript])").count() == 0, path
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
        return text

    assert r"\x1b[2J" in check("/") and "{{ 7 * 7 }}" in page.inner_text("main")
    decide(page, "a")
    (entry,), commit = the_soul.entries(), git(the_soul.path, "rev-parse", "HEAD")
    for path in ("/timeline", f"/commits/{commit}", "/knowledge", f"/entries/{entry.path}", "/growth"):
        check(path)
    for path in ("/instances", f"/instances/{instance.id}", f"/notes/{held['note']}"):
        check(path)


def test_colours_follow_the_system(page, site):
    page.goto(site.url())
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        red = int(page.evaluate("getComputedStyle(document.body).backgroundColor")[4:].split(",")[0])
        assert (red < 128) == (scheme == "dark")
