"""Search, filters, and the links between entries and notes."""

import re
import shutil

import pytest

from tests.review.test_inbox import hold_since
from tests.support.cli import soul
from tests.support.harvesting import apply, capture, promote, spawn, verdict
from tests.web.test_pages import CACHE, PROXY

NOTES = {"promote": PROXY, "drop": "Pushed the proxy fix.", "hold": "The queue may stall."}


def test_notes_and_the_timeline_are_searched_and_filtered(site, workspace):
    made = apply([verdict(capture(text), outcome, body=text) for outcome, text in NOTES.items()])

    def shown(path, **query):
        text = site.get(path, **query).text
        return [outcome for outcome, words in NOTES.items() if words.rstrip(".") in text]

    assert shown("/notes") == list(NOTES) and shown("/notes", q="PROXY") == ["promote", "drop"]
    assert shown("/notes", q="proxy", outcome="dropped") == ["drop"] and shown("/notes", outcome="lapsed") == []
    assert shown("/timeline", q="says hang") == ["promote"] and shown("/timeline", q="hang --all (") == []
    assert shown("/timeline", outcome="reject") == []
    assert shown("/notes", outcome="promoted") == ["promote"] and shown("/notes", outcome="reverted") == []
    site.post("/reject", id=made[0]["commit"])
    assert shown("/notes", outcome="promoted") == [] and shown("/notes", outcome="reverted") == ["promote"]
    hold_since(workspace, made[2]["note"], 31)
    assert "1 held note has left" in site.get("/").text and shown("/notes", outcome="lapsed") == ["hold"]
    assert "Give one of: pending" in site.get("/notes", 400, outcome="lost").text


def test_an_entry_and_its_note_link_to_each_other_also_once_the_instance_is_gone(site, workspace):
    instance = spawn()
    made = promote(PROXY, "-i", instance)
    entry, note = f"/entries/{made['path']}", f"/notes/{made['note']}"
    assert f'href="{note}?' in site.get(entry).html and f'href="{entry}?' in site.get(note).html
    shutil.rmtree(workspace.instances_dir / instance)
    assert f'href="{entry}?' in site.get(note).html and PROXY in site.get(note).text


@pytest.mark.slow
def test_entries_are_filtered_by_kind_scope_and_use(site):
    lesson, decision = promote(PROXY)["path"], promote(CACHE, kind="decision")["path"]
    site.post("/scope", path=lesson, scope="global")
    site.post("/pin", path=decision)
    soul("feedback", lesson, "--helped")

    def shown(**query):
        return re.findall(r'href="/entries/([^?]*)', site.get("/knowledge", **query).html)

    assert shown(kind="decision") == shown(scope="project") == shown(use="pinned") == shown(use="never") == [decision]
    assert shown(scope="global") == shown(use="most") == shown(q="proxy", kind="lesson") == [lesson]
    assert shown(use="wrong") == shown(section="nowhere") == []
