"""Putting notes to a judge, and all that a judge can do wrong."""

import json

import pytest

from harness.harvester.dispatch import _so_far
from tests.support.cli import soul, soul_process
from tests.support.harvesting import apply, assert_sound, capture, command_judge, subjects, verdict
from tests.support.servers import APIS, Fail, ModelServer, Say, call

NOTES = [
    "The exporter drops rows over 4 MB.",
    "Backups skip symlinks.",
    "Invoices round half up.",
    "Search ignores accents.",
    "Webhooks arrive twice.",
]


def notes_in(seen):
    return json.loads(seen.user_texts[0])["notes"]


def promote_all(seen):
    return {"verdicts": [verdict(note["id"], body=note["text"]) for note in notes_in(seen)]}


def statuses():
    return [note["status"] for note in soul("notes", "--json").json["notes"]]


@pytest.fixture(autouse=True)
def one_request_at_a_time(monkeypatch, project):
    monkeypatch.setenv("SOUL_HARVEST_PARALLEL", "1")
    monkeypatch.setenv("SOUL_MODEL_RETRIES", "0")


@pytest.mark.parametrize("api", APIS)
def test_failed_notes_stay_pending_and_the_others_go_through(api, the_soul, monkeypatch):
    monkeypatch.setenv("SOUL_HARVEST_BATCH", "1")
    for text in NOTES:
        capture(text)
    malformed = [lambda seen: json.dumps(promote_all(seen))[:-3], Say("")]
    # On Chat Completions a malformed answer is asked for again, with the schema enforced.
    script = [*malformed * (2 if api == "chat" else 1), Fail(429), {"verdicts": []}, promote_all]
    with ModelServer(api, [*script, *[promote_all] * 4]) as server:
        server.export(monkeypatch)
        first = soul("harvest", "--json", code=3).json
        assert statuses() == ["pending"] * 4 + ["done"]
        assert (first["pending"], first["judge"], len(subjects(the_soul))) == (4, server.model, 2)
        assert "429" in " ".join(soul("status", "--json").json["last_harvest"]["errors"])
        soul("harvest")
    assert statuses() == ["done"] * 5
    assert_sound(the_soul)


def test_a_wrong_key_stops_at_once_and_nothing_stands_in(the_soul, monkeypatch):
    monkeypatch.setenv("SOUL_HARVEST_BATCH", "1")
    for text in NOTES:
        capture(text)
    with ModelServer("chat", [Fail(401, "Bad key.", None)]) as server:
        server.export(monkeypatch)
        assert "OPENAI_API_KEY" in soul("harvest", code=1).err
    assert statuses() == ["pending"] * 5


@pytest.mark.parametrize(
    ("judge", "said"),
    [("anthropic/some-model", "ANTHROPIC_API_KEY"), ("command:no-such-program", "missing")],
)
def test_a_named_judge_that_cannot_work_is_an_error(judge, said):
    capture(NOTES[0])
    result = soul("harvest", "--all", "--judge", judge, "--json", code=1)
    assert said in result.err and result.json["pending"] == 1


def test_an_idle_harvest_calls_no_model_and_an_endless_one_is_capped(the_soul, monkeypatch):
    with ModelServer("anthropic", lambda seen: call("search_soul", query="more")) as server:
        server.export(monkeypatch)
        assert soul("harvest", "--json").json["usage"]["requests"] == 0
        assert (soul("harvest", "--all").out, server.requests) == ("", [])
        capture(NOTES[0])
        result = soul("harvest", "--json", code=1)
    assert result.json["usage"]["requests"] == len(server.requests) == 8
    assert result.json["usage"]["input_tokens"] > 0
    assert statuses() == ["pending"]


@pytest.mark.parametrize(
    "options", [[], ["--json"], ["--all"], ["--all", "--json"], ["-q"], ["--judge", "anthropic/no-key"]]
)
def test_the_quick_idle_harvest_answers_as_the_full_command_does(options, the_soul):
    assert soul_process("harvest", *options, code=None) == soul("harvest", *options, code=None)


def test_the_token_cap_leaves_the_rest_for_next_time(monkeypatch):
    monkeypatch.setenv("SOUL_HARVEST_BATCH", "2")
    for text in NOTES:
        capture(text)
    with ModelServer("chat", promote_all) as server:
        server.export(monkeypatch)
        result = soul("harvest", "--all", "--max-tokens", "100", "--json", code=3)
    assert (len(server.requests), result.json["pending"]) == (1, 3)
    assert "token cap" in result.err


def test_a_request_that_is_too_large_is_halved(monkeypatch):
    for text in NOTES[:4]:
        capture(text)
    with ModelServer("chat", [Say('{"verdicts": [', stop="length"), promote_all, promote_all]) as server:
        server.export(monkeypatch)
        soul("harvest")
    assert [len(notes_in(seen)) for seen in server.requests] == [4, 2, 2]
    assert len({seen.system for seen in server.requests}) == 1


@pytest.mark.parametrize(
    ("second", "outcome"), [("Backups skip symlinks.", "promote"), ("My backups skip them.", "hold")]
)
def test_a_model_gets_one_chance_to_repair(second, outcome, monkeypatch):
    note = capture("Today I saw that backups skip symlinks.")
    answers = [{"verdicts": [verdict(note, body=body)]} for body in ("Today backups skip symlinks.", second)]
    with ModelServer("openai", answers) as server:
        server.export(monkeypatch)
        (done,) = soul("harvest", "--json").json["verdicts"]
    assert done["outcome"] == outcome
    assert "Today" in json.loads(server.requests[1].user_texts[0])["repair"][0]["problems"][0]


def test_a_model_judges_tools_only_read_and_stay_inside(project, monkeypatch):
    secret = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
    (project / "settings.py").write_text(f"TOKEN = '{secret}'\nLIMIT = 4\n")
    capture(NOTES[0])
    reads = [
        call("read_project_file", path="settings.py"),
        call("search_project", text="limit"),
        call("read_project_file", path="../user"),
    ]
    with ModelServer("anthropic", [reads, promote_all]) as server:
        server.export(monkeypatch)
        soul("harvest")
    whole, found, outside = server.requests[1].results
    assert "LIMIT = 4" in whole.text and secret not in whole.text
    assert found.text == "settings.py:2:LIMIT = 4"
    assert "leads outside" in outside.text


def test_a_run_that_captured_nothing_has_its_transcript_read_once(the_soul, monkeypatch):
    found = {"observations": [{"text": "`make check` fails with E_NOENV until `.env` exists.", "offset": 0}]}
    run = [call("run_command", command="echo make check: E_NOENV; exit 1"), "Made .env.", "Nothing."]
    with ModelServer("chat", [*run, found, promote_all]) as server:
        server.export(monkeypatch)
        soul("run", "Fix the check", "--mode", "auto")
        soul("harvest")
    assert "E_NOENV" in server.requests[3].text and len(server.requests) == 5
    assert [note["origin"] for note in soul("notes", "--json").json["notes"]] == ["transcript"]
    assert "E_NOENV" in subjects(the_soul)[0]


def test_a_model_at_work_also_takes_what_the_embedded_judge_held(monkeypatch):
    held = capture(NOTES[0])
    apply([verdict(held, "hold")], "--judge", "embedded")
    with ModelServer("chat", [promote_all]) as server:
        server.export(monkeypatch)
        soul("harvest")
        capture(NOTES[1])
        soul("harvest")
    assert statuses() == ["done", "done"]


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("sys.exit('out of credit')", "out of credit"),
        ("print('Sorry.'); sys.exit()", "no JSON"),
        ("time.sleep(60)", "over 1 seconds"),
    ],
)
def test_a_failing_command_changes_nothing(code, said, tmp_path, monkeypatch):
    monkeypatch.setenv("SOUL_JUDGE_TIMEOUT", "1" if "sleep" in code else "60")
    capture(NOTES[0])
    assert said in soul("harvest", "--judge", command_judge(tmp_path, code), code=1).err
    assert statuses() == ["pending"]


def test_a_dry_run_changes_nothing(the_soul, tmp_path):
    capture(NOTES[0])
    files = sorted(the_soul.path.rglob("*"))
    (would,) = soul("harvest", "--dry-run", "--json", "--judge", command_judge(tmp_path)).json["verdicts"]
    assert (would["outcome"], would["commit"]) == ("promote", None)
    assert sorted(the_soul.path.rglob("*")) == files
    assert statuses() == ["pending"]


def test_rejudge_takes_held_and_dropped_notes_but_not_promoted_ones(tmp_path):
    notes = [capture(text) for text in NOTES[:3]]
    apply([verdict(notes[0], "hold"), verdict(notes[1], "drop"), verdict(notes[2], body=NOTES[2])])
    again = soul("harvest", "--rejudge", "--json", "--judge", command_judge(tmp_path)).json["verdicts"]
    assert [each["note"] for each in again] == notes[:2]


def test_requests_in_flight_together_do_not_file_twins(the_soul, tmp_path, monkeypatch):
    monkeypatch.setenv("SOUL_HARVEST_BATCH", "1")
    monkeypatch.setenv("SOUL_HARVEST_PARALLEL", "4")
    for text in (
        "Backups skip symlinks.",
        "The exporter drops rows over 4 MB.",
        "Rows over 4 MB are dropped by the exporter.",
    ):
        capture(text)
    code = """
(note,) = request["notes"]
twins = [each["id"] for each in note.get("neighbours", []) if "exporter" in each["text"]]
new = {"outcome": "promote", "kind": "lesson", "body": note["text"]}
choice = {"outcome": "merge", "target": twins[0]} if twins else new
verdicts = [{"note": note["id"], "reason": "Why not.", **choice}]
"""
    done = soul("harvest", "--json", "--judge", command_judge(tmp_path, code)).json["verdicts"]
    assert [each["outcome"] for each in done] == ["promote", "promote", "merge"]


def test_a_request_prepared_early_is_not_sent_without_what_was_committed_since(tmp_path, monkeypatch):
    monkeypatch.setenv("SOUL_HARVEST_BATCH", "1")
    monkeypatch.setenv("SOUL_HARVEST_PARALLEL", "2")
    for text in (*NOTES[:3], "The exporter needs a region."):
        capture(text)
    code = """
(note,) = request["notes"]
seen = " ".join(each["text"] for each in note.get("neighbours", []))
verdicts = [{"note": note["id"], "reason": seen + ".", "outcome": "promote", "kind": "lesson", "body": note["text"]}]
"""
    done = soul("harvest", "--json", "--judge", command_judge(tmp_path, code)).json["verdicts"]
    assert NOTES[0] in done[-1]["reason"]


def test_a_long_harvest_says_how_much_is_left():
    assert _so_far(50, 2232, 1.5) == "  50 of 2,232"
    assert _so_far(200, 2232, 12) == "  200 of 2,232, about 2 minutes left"
