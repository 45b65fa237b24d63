import json
from datetime import timedelta

import pytest

from harness.base import clock
from harness.soul.proposals import proposals
from harness.store import journal
from tests.support.cli import make_project, soul
from tests.support.harvesting import assert_sound, capture, command_judge, every_git_object, promote
from tests.support.servers import APIS, Fail, ModelServer, Say
from tests.support.tending import accept_all, change, lessons, requests_in, tend, tender
from tests.support.terminal import Terminal

HANG = "The test suite hangs when `PROXY` is set."
CURE = "Unset `PROXY` before the test suite, since the mock server cannot be reached through it."
LIMIT, OTHER_LIMIT = (f"The upload limit of the archive service is {size} MB." for size in (10, 25))
TOPICS = [
    "The billing export rounds every invoice total downwards.",
    "Kernel modules need signing under secure boot.",
    "Translators overwrite locale files each night.",
]
slow = pytest.mark.slow


def source(name):
    return [{"resource": f"soul://note/{name}"}]


def fragments(the_soul, **more):
    return lessons(the_soul, hang=HANG, cure=CURE, **more)[:2]


def twins(the_soul):
    return lessons(the_soul, **{f"{side}{n}": text for n, text in enumerate(TOPICS) for side in "ab"})


@pytest.mark.parametrize("api", [APIS[0], *(pytest.param(api, marks=slow) for api in APIS[1:])])
def test_a_model_merges_fragments_after_one_repair(the_soul, monkeypatch, api):
    token = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
    hang, cure, guide, _ = lessons(
        the_soul,
        hang=(HANG, {"tags": ["tests"], "sources": source("a"), "owner": "ann"}),
        cure=(CURE, {"tags": ["proxy"], "sources": source("b"), "owner": "bo", "checked": False, "pinned": True}),
        guide=("Newcomers read [this](/lessons/cure.md#why) first.", {"signed": True}),
        secret=f"The test suite logs in to the mock server with {token} when `PROXY` is set.",
    )
    lossy = change("merge", hang, cure, keep=hang, addition="Unset `PROXY` before the test suite.")
    head = the_soul.head()
    with ModelServer(api, [{"changes": [lossy]}, {"changes": [lossy | {"addition": CURE}]}]) as server:
        report = tend(judge=server.export(monkeypatch).model)
        again = tend(judge=server.model)
    first, repair = server.requests
    assert "You tend a soul" in first.system and "changes" in first.schema["properties"]
    assert "logs in" in first.text and token not in first.text + repair.text
    assert "mock server cannot be reached" in json.loads(repair.last.text)["repair"][0]["problems"][0]
    assert the_soul.head() == head and report["usage"]["requests"] == 2
    assert (again["proposals"], again["waiting"], again["blocked"]) == ([], 1, 0)

    accept_all(report)
    merged = the_soul.entry(hang)
    assert merged.body == f"{HANG}\n\n{CURE}" and merged.pinned and not the_soul.entry(cure).active
    assert (merged.tags, merged.source_notes) == (["tests", "proxy"], ["a", "b"])
    assert (merged.fields["owner"], merged.fields["checked"]) == (["ann", "bo"], "false")
    assert "(/lessons/hang.md#why)" in the_soul.entry(guide).body and not the_soul.entry(guide).protected
    assert_sound(the_soul)


def test_what_still_loses_a_fact_is_refused_and_not_paid_for_again(the_soul, tmp_path):
    judge = tender(tmp_path, change("merge", *fragments(the_soul)))
    shown = soul("tend", "--judge", judge).out
    assert "refused" in shown and "Unset `PROXY`" in shown and not proposals(the_soul)
    assert "Nothing new" in soul("tend", "--judge", judge).out
    assert ["repair" in each for each in requests_in(tmp_path)] == [False, True]


@slow
def test_a_vouched_sentence_goes_unless_it_has_a_detail_of_its_own(the_soul, tmp_path):
    plain, detailed = "Having `PROXY` around makes checks go on forever.", "The test suite hangs on Debian with it."
    paths = lessons(the_soul, a=HANG, b=f"{plain} {detailed}")
    same = [{"old": each, "new": HANG} for each in (plain, detailed)]
    (made,) = tend(judge=tender(tmp_path, change("merge", *paths, same=same)))["proposals"]
    assert made["claim"] == f"{HANG}\n\n{detailed}" and "vouches" in made["reason"]


def test_twins_are_proposed_up_to_the_limit_and_never_again_once_turned_down(the_soul):
    twins(the_soul)
    dry = tend("--dry-run")
    assert [each["id"] for each in dry["proposals"]] == [None] * 3 and not proposals(the_soul)
    first = tend("--limit", 2)
    assert first["left"] == {"merge": 1}
    assert "Left for later: 1 change (1 merge)" in soul("tend", "--limit", 2).out
    rejected, accepted = (each["id"] for each in first["proposals"])
    soul("reject", rejected)
    soul("accept", accepted)
    soul("revert", the_soul.head())
    lessons(the_soul, third=first["proposals"][0]["claim"])
    (last,) = tend()["proposals"]
    assert last["claim"] not in [each["claim"] for each in first["proposals"]]


def test_a_settling_keeps_the_loser_as_history_and_lets_the_person_choose(the_soul, tmp_path):
    old, new = lessons(the_soul, a=(LIMIT, {"timestamp": "2026-01-01"}), b=(OTHER_LIMIT, {"timestamp": "2026-02-01"}))
    report = tend(judge=tender(tmp_path, change("settle", old, new)))
    (proposal,) = proposals(the_soul).values()
    assert proposal.path == new and "cannot tell" in proposal.waits_because
    accept_all(report, "--keep", old)
    assert the_soul.entry(old).items("supersedes") == [new]
    assert not the_soul.entry(new).active and the_soul.entry(new).body == OTHER_LIMIT


@slow
def test_a_settling_of_one_passage_leaves_the_rest_and_is_put_both_ways(the_soul, tmp_path):
    rest = "Archive uploads resume after a dropped connection."
    long, short = lessons(the_soul, long=(f"{rest} {LIMIT}", {"timestamp": "2026-02-01"}), short=OTHER_LIMIT)
    judge = tender(tmp_path, change("settle", long, short, disputed=[{"entry": long, "text": LIMIT}]))
    (first,) = tend(judge=judge)["proposals"]
    assert first["path"] == long and tend(judge=judge)["proposals"] == []
    soul("reject", first["id"])
    accept_all(tend(judge=judge))
    assert len(requests_in(tmp_path)) == 1 and the_soul.entry(short).active
    assert the_soul.entry(long).body == f"{rest} See [{OTHER_LIMIT[:-1]}](short.md)."


@slow
def test_lessons_become_a_skill_of_their_project(the_soul, tmp_path, project):
    own = {"project": project, "sources": source("a"), "owner": "ann"}
    cure = f"{CURE} See [the notes](guide.md)."
    *paths, guide = lessons(the_soul, hang=(HANG, own), cure=(cure, own), guide="Newcomers read [this](hang.md).")
    words = {"title": "Run the suite", "description": "Use before the test suite.", "body": f"1. {HANG}\n2. {cure}"}
    accept_all(tend(judge=tender(tmp_path, change("skill", *paths, **words))))
    skill = the_soul.entry("skills/run-the-suite/SKILL.md")
    assert (skill.scope, skill.source_notes, skill.fields["metadata"]) == ("project", ["a"], {"owner": "ann"})
    assert "(../../knowledge/lessons/guide.md)" in skill.body
    assert "(../../skills/run-the-suite/SKILL.md)" in the_soul.entry(guide).body
    assert soul("check", "--json").json["problems"] == []
    soul("revert", the_soul.head())
    assert all(the_soul.entry(path).active for path in paths) and not (the_soul.path / skill.path).exists()


@slow
def test_a_widening_and_a_move(the_soul, tmp_path):
    shop, blog = ({"project": make_project(tmp_path / name), "anchors": ["README.md"]} for name in ("shop", "blog"))
    one, other, limit, guide = lessons(
        the_soul,
        a=(HANG, shop),
        b=(HANG, blog),
        limit=f"{LIMIT} [More](guide.md).",
        guide=f"[{LIMIT}](limit.md) Mind it.",
    )
    accept_all(tend(judge=tender(tmp_path, change("widen", one, other), change("move", limit, section="decisions"))))
    wide = the_soul.entry(one)
    assert (wide.scope, len({each["project"] for each in wide.anchors})) == ("global", 2)
    assert "(../lessons/guide.md)" in the_soul.entry("knowledge/decisions/limit.md").body
    assert "(../decisions/limit.md)" in the_soul.entry(guide).body
    assert_sound(the_soul)


@slow
@pytest.mark.parametrize("order", [1, -1, 0])
def test_proposals_that_mend_links_in_each_other_can_all_be_accepted(the_soul, tmp_path, order):
    cure = f"{CURE} See [uploads](b.md)."
    hang, *_, a, b, guide = paths = lessons(
        the_soul,
        hang=HANG,
        cure=cure,
        a=f"{LIMIT} See [tests](cure.md).",
        b=LIMIT,
        guide="Read [x](cure.md), [y](b.md).",
    )
    report = tend(judge=tender(tmp_path, change("merge", *paths[:2], addition=cure), change("merge", a, b)))
    for each in report["proposals"][::order] if order else ():
        soul("accept", each["id"])
    if not order:
        accept_all(report)
    assert the_soul.entry(guide).body == "Read [x](hang.md), [y](a.md)."
    assert "(a.md)" in the_soul.entry(hang).body and "(hang.md)" in the_soul.entry(a).body


def test_a_capped_tend_goes_on_and_then_reads_only_what_changed(the_soul, tmp_path, monkeypatch):
    monkeypatch.setenv("SOUL_HARVEST_BATCH", "1")
    paths = lessons(the_soul, hang=HANG, cure=CURE, a=LIMIT, b=OTHER_LIMIT)
    judge = tender(tmp_path)
    capped = tend("--max-tokens", 10, judge=judge, code=3)
    assert (capped["judged"], capped["pending"]) == (1, 1) and "token cap" in capped["errors"][0]
    assert [tend(judge=judge)["judged"] for _ in range(2)] == [1, 0]
    lessons(the_soul, b=OTHER_LIMIT.replace("25", "30"))
    tend(judge=judge)
    first, second, third = (each["neighbourhoods"] for each in requests_in(tmp_path))
    assert first != second and third == [paths[2:]]


@slow
def test_the_date_is_noticed_in_a_soul_that_has_not_changed(the_soul, tmp_path, monkeypatch):
    later = clock.now() + timedelta(days=3)
    fragments(the_soul, due=(LIMIT, {"stale_after": later.date().isoformat()}))
    judge = tender(tmp_path)
    assert tend(judge=judge)["proposals"] == []
    monkeypatch.setattr(clock, "now", lambda: later + timedelta(days=1))
    assert [each["action"] for each in tend(judge=judge)["proposals"]] == ["retire"]
    assert len(requests_in(tmp_path)) == 1


def test_an_entry_that_changes_while_the_judge_works_is_left_alone(the_soul, tmp_path):
    hang, cure = fragments(the_soul)
    edit = f"open({str(the_soul.path / cure)!r}, 'a').write('It is needed on macOS only.')"
    lock = f"import fcntl; fcntl.flock(open({str(journal.lock_path(the_soul))!r}, 'a'), fcntl.LOCK_EX | fcntl.LOCK_NB)"
    report = tend(judge=tender(tmp_path, change("merge", hang, cure, addition=CURE), code=f"{edit}\n{lock}"), code=3)
    assert report["proposals"] == [] and "changed while" in report["errors"][0]


@slow
def test_uncommitted_edits_are_named_and_stop_nothing_else(the_soul):
    path = twins(the_soul)[0]
    (the_soul.path / path).write_text(the_soul.read(path) + "\n")
    report = tend(code=3)
    assert len(report["proposals"]) == 2 and "not committed" in report["errors"][0]


@pytest.mark.parametrize(
    ("code", "exits", "says"),
    [
        ("verdicts = []", 3, "no list of `changes`"),
        pytest.param("sys.exit('No quota.')", 1, "left for the next tend", marks=slow),
        pytest.param("print('Sorry.'); sys.exit()", 1, "no usable answer", marks=slow),
    ],
)
def test_a_program_that_cannot_tend_is_named_and_asked_again(the_soul, tmp_path, code, exits, says):
    fragments(the_soul)
    report = tend(judge=command_judge(tmp_path, code), code=exits)
    assert says in report["errors"][0] and report["pending"] == 1
    assert tend(judge=tender(tmp_path))["judged"] == 1


@slow
def test_malformed_changes_go_back_for_repair_and_spoil_no_other(the_soul, monkeypatch):
    hang, cure = fragments(the_soul)
    bad = [7, change("delete", hang), change("merge", hang, "../soul.yaml"), change("merge")]
    good = change("merge", hang, cure, addition=CURE, title=None)
    with ModelServer("chat", [{"changes": [*bad, good]}, {"changes": bad}]) as server:
        report = tend(judge=server.export(monkeypatch).model)
    assert (len(report["proposals"]), len(report["refused"])) == (1, 4)


@slow
def test_a_cut_off_answer_is_halved_and_a_wrong_key_stops_it(the_soul, monkeypatch):
    lessons(the_soul, hang=HANG, cure=CURE, a=LIMIT, b=OTHER_LIMIT)
    with ModelServer("anthropic", [Fail(401), Say("{", stop="length"), {"changes": []}, {"changes": []}]) as server:
        assert tend(judge=server.export(monkeypatch).model, code=1)["pending"] == 2
        assert tend(judge=server.model)["judged"] == 2


@slow
def test_a_secret_in_the_judges_words_is_not_stored(the_soul, tmp_path):
    token = "ghp_" + "z1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
    found = change("merge", *fragments(the_soul), addition=CURE, reason=f"See {token}.")
    assert len(tend(judge=tender(tmp_path, found))["proposals"]) == 1
    cached = "".join(file.read_text() for file in the_soul.workspace.cache_dir.glob("tending/*/*"))
    assert "See " in cached and token not in every_git_object(the_soul) + cached


@slow
def test_a_note_about_an_entry_does_not_amend_its_tending(the_soul):
    (path,) = lessons(the_soul, due=(LIMIT, {"stale_after": "2020-01-01"}))
    tend()
    (before,) = proposals(the_soul).values()
    promote("The archive service is gone.", outcome="retire", target=path)
    assert proposals(the_soul)[before.id].sha == before.sha


def test_a_scheduled_harvest_can_tend(the_soul):
    lessons(the_soul, a=HANG, b=HANG)
    job = soul("schedule", "--kind", "cron", "--judge", "embedded", "--tend", "--json").json["command"]
    arguments = job[job.index("harvest") :]
    assert "1 proposal (1 merge)" in soul(*arguments).out
    idle = soul(*arguments)
    assert idle.out + idle.err == ""
    soul("harvest", "--tend", "--watch", code=2)


@slow
def test_a_harvest_and_its_tend_share_the_token_cap(the_soul, tmp_path):
    fragments(the_soul)
    capture(LIMIT)
    report = soul("harvest", "--tend", "--json", "--max-tokens", 10, "--judge", command_judge(tmp_path), code=3).json
    assert len(report["verdicts"]) == 1 and "token cap" in report["tending"][0]["errors"][0]
    assert len(requests_in(tmp_path)) == 1


@slow
def test_a_terminal_gets_a_progress_bar(the_soul, tmp_path):
    fragments(the_soul)
    with Terminal("tend", "--judge", tender(tmp_path)) as terminal:
        terminal.expect("1/1")
        terminal.expect("after reading 1 neighbourhood")
