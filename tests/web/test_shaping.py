"""Groups, tendings, shaping, teaching and links, through the pages' own forms."""

import html
import re

import pytest

from harness.review.inbox import inbox
from harness.soul.soul import Soul
from tests.review.test_inbox import MAILER, PLANTED, learn
from tests.support.cli import git, soul
from tests.support.harvesting import assert_sound, promote
from tests.support.reviewing import entry_bytes, served_claims
from tests.support.tendings import propose_merge
from tests.web.test_pages import CACHE, PROXY

LIMIT = "The export times out above {} rows."


def send(site, page, action, number=0, **typed):
    """Sends a form with the hidden fields and ticked boxes that the page gave it."""
    form = re.findall(rf'(?s)<form[^>]* action="{action}\?.*?</form>', page.html)[number]
    fields = re.findall(r'type="hidden" name="([^"]*)" value="([^"]*)"', form)
    fields += re.findall(r'name="([^"]*)" value="([^"]*)" checked', form)
    return site.post(action, **{html.unescape(name): html.unescape(value) for name, value in fields} | typed)


def test_a_group_is_decided_together_and_undone_whole(site, the_soul):
    *made, planted = learn(*MAILER[:2], PLANTED)
    assert "Why it comes first: It may be an order" in site.get("/").text
    group = site.get("/group", at=planted["proposal"])
    after = send(site, group, "/accept-group")
    assert [item.id for item in inbox(the_soul, None)] == [planted["proposal"]] and "Accepted 2 changes" in after.text
    gone = send(site, group, "/accept-group")  # The group is no more, so its page leads on to the inbox.
    assert "has been accepted since you saw it" in site.send("GET", gone.headers["Location"]).text
    assert "3 items on one subject" in send(site, after, "/undo").text
    assert not any(the_soul.entry(each["path"]).accepted_by for each in made)
    rest = send(site, site.get("/group", at=planted["proposal"]), "/reject")
    assert "2 items on one subject" in rest.text and "Accept all 2" in rest.text


@pytest.mark.slow
def test_a_group_is_rejected_whole_and_accept_all_leaves_what_may_be_dangerous(site, the_soul):
    *_, planted = learn(*MAILER, PLANTED)
    after = send(site, site.get("/group", at=planted["proposal"]), "/reject-group", reason="It is gone.")
    assert "Nothing waits" in after.text and served_claims(the_soul) == []
    send(site, after, "/undo")
    send(site, site.get("/"), "/accept-all")
    assert [item.id for item in inbox(the_soul, None)] == [planted["proposal"]]
    assert_sound(the_soul)


def test_an_entry_is_shaped_only_as_it_was_seen(site, the_soul):
    path = promote(PROXY)["path"]
    before, first = entry_bytes(the_soul), site.get(f"/entries/{path}")
    pinned = send(site, first, "/pin")
    refused = send(site, first, "/edit", claim="Unset the <b>proxy</b>.")
    assert "has changed since you saw it" in refused.text and "&lt;b&gt;proxy&lt;/b&gt;.</textarea>" in refused.html
    assert (the_soul.entry(path).pinned, the_soul.entry(path).body) == (True, PROXY)
    edited = send(site, refused, "/edit", claim="Unset the proxy.")
    assert the_soul.entry(path).body == "Unset the proxy."
    send(site, edited, "/undo")
    send(site, pinned, "/undo")
    assert entry_bytes(the_soul) == before


@pytest.mark.slow
def test_an_entry_whose_words_are_masked_is_not_edited_here(site, the_soul):
    (the_soul.path / "knowledge/bell.md").write_text("Ring with \x07 when it is done.\n")
    git(the_soul.path, "add", "-A")
    git(the_soul.path, "commit", "-m", "Note the bell")
    page = site.get("/entries/knowledge/bell.md")
    assert "<textarea" not in page.html and "soul edit knowledge/bell.md" in page.text


@pytest.mark.slow
def test_accepting_sets_kind_and_scope_and_leaves_the_words_the_judges(site, the_soul):
    path = promote(PROXY)["path"]
    assert "Give one of: global" in send(site, site.get("/"), "/accept", 1, claim=PROXY, scope="galaxy").text
    send(site, site.get("/"), "/accept", 1, claim=PROXY, kind="decision", scope="global")
    assert (the_soul.entry(path).kind, the_soul.entry(path).scope) == ("decision", "global")
    assert "Edited-By" not in git(the_soul.path, "log", "-1")


@pytest.mark.slow
def test_a_tending_shows_what_goes_beside_what_stands_and_can_go_the_other_way(site, the_soul):
    paths = [each["path"] for each in learn(CACHE, PROXY)]
    page = site.get("/", item=propose_merge(the_soul, *paths, action="settle", Choose=paths))
    assert f"What goes {PROXY} {paths[1]} What stands {CACHE}" in page.text
    send(site, page, "/accept", 1)
    assert served_claims(the_soul) == [PROXY]


@pytest.mark.slow
def test_a_tend_from_the_page_asks_no_judge(site, the_soul, monkeypatch):
    monkeypatch.setenv("SOUL_JUDGE", "command:false")
    for name in ("one", "two"):
        (the_soul.path / f"knowledge/{name}.md").write_text(f"---\ntype: Lesson\ntitle: The proxy\n---\n\n{PROXY}\n")
    git(the_soul.path, "add", "-A")
    git(the_soul.path, "commit", "-m", "Say it twice")
    page = site.post("/tend")
    while "It is running" in page.text:
        page = site.get("/tend")
    (item,) = inbox(the_soul, None)
    assert (item.tend, item.id in page.html, 'role="alert"' in page.html) == ("merge", True, False)


@pytest.mark.slow
def test_teaching_offers_to_replace_what_it_contradicts(site, the_soul):
    send(site, site.get("/teach"), "/teach", lesson=LIMIT.format(5000))
    asked = send(site, site.get("/teach"), "/teach", lesson=LIMIT.format(9000))
    assert "It contradicts" in asked.text and served_claims(the_soul) == [LIMIT.format(5000)]
    again = send(site, asked, "/teach", lesson=LIMIT.format(7000))
    assert "Not taught yet" in again.text
    done = send(site, again, "/teach", lesson=LIMIT.format(7000))
    assert served_claims(the_soul) == [LIMIT.format(7000)]
    assert "knows this already" in site.post("/teach", lesson=LIMIT.format(7000)).text
    send(site, done, "/undo")
    assert served_claims(the_soul) == [LIMIT.format(5000)]


@pytest.mark.slow
def test_a_linked_souls_entries_are_marked_and_only_read(site, workspace):
    soul("new", "dev")
    name = "dev:" + promote(PROXY, "-s", "dev")["path"]
    head = Soul(workspace, "dev").head()
    site.get(f"/entries/{name}", 404)
    linked = send(site, site.get("/links"), "/link", soul="dev")
    assert "1 entry" in linked.text and "from dev" in site.get("/knowledge", q="proxy").text
    assert PROXY in site.get(f"/entries/{name}").text and 'method="post"' not in site.get(f"/entries/{name}").html
    assert "-s dev" in site.post("/pin", 409, path=name).text and Soul(workspace, "dev").head() == head
    assert "No links" in send(site, linked, "/unlink").text and "from dev" not in site.get("/knowledge").text


@pytest.mark.slow
def test_accept_all_leaves_a_settling_that_needs_a_choice(site, the_soul):
    paths = [promote(text)["path"] for text in (PROXY, CACHE)]
    name = propose_merge(the_soul, *paths, action="settle", Choose=paths)
    page = site.get("/")
    assert "Accept 2 changes" in page.text
    after = send(site, page, "/accept-all")
    assert "Left waiting for your choice: 1 settling" in after.text
    assert [item.id for item in inbox(the_soul, None)] == [name]
    assert f"It kept {paths[0]} by default" in send(site, after, "/accept").text
