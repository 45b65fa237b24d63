from datetime import UTC, datetime

import pytest

from harness.base.project import Project
from harness.instance.transcript import Line
from harness.judges.embedded.judge import EmbeddedJudge
from harness.judges.protocol import Case, Neighbour, Request
from harness.search.embedding import load_embedder, unavailable_reason
from tests.support.cli import soul

PROXY = "The test suite hangs when `PROXY` is set; unset it first."
PORT = "The dev server listens on port 8000."
HUNCH = "I suspect the exporter stalls when `GZIP_LEVEL` is set. Not confirmed."
RELEASE = "1. Update the changelog.\n2. Run `make dist`.\n3. Push the tag."


@pytest.fixture(autouse=True, params=["words", "vectors"])
def variant(request):
    if request.param == "vectors":
        request.getfixturevalue("with_vectors")
        if load_embedder() is None:
            pytest.skip(unavailable_reason())


def case(text, *neighbours, name="n1", instance="i1", **fields):
    return Case(name, instance, text, datetime(2026, 12, 25, tzinfo=UTC), neighbours=neighbours, **fields)


def entry(text, **fields):
    return Neighbour(
        **{"id": "knowledge/lessons/a.md", "type": "entry", "title": "A", "text": text, "kind": "lesson"} | fields
    )


def judged(*cases):
    return EmbeddedJudge().judge(Request("developer", cases)).verdicts


def only(*arguments, **fields):
    (verdict,) = judged(case(*arguments, **fields))
    return verdict


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        (PROXY, "lesson"),
        ("The dev server listens on port 8080, not 8000.", "lesson"),
        ("The user prefers concise answers.", "preference"),
    ],
)
def test_a_plain_claim_is_promoted_as_it_is(text, kind):
    verdict = only(f"## Notes\n\n{text}")
    assert (verdict.outcome, verdict.kind, verdict.body) == ("promote", kind, text)


@pytest.mark.parametrize("text", ["`make build`", "## Build", "Finished the refactor, all tests pass.", ""])
def test_residue_is_dropped_with_a_reason(text):
    verdict = only(text)
    assert verdict.outcome == "drop" and verdict.reason


@pytest.mark.parametrize(
    "text",
    [
        "The PDF renderer is not installed, so exports fail unless `--html` is passed.",
        HUNCH,
        "cleared `.gen/` just now and it built",
    ],
)
def test_a_passing_condition_or_a_guess_is_held(text):
    assert only(text).outcome == "hold"


def test_a_repeat_is_one_more_source_unless_it_was_served():
    verdict = only("Tests hang when PROXY is set", entry(PROXY))
    assert (verdict.outcome, verdict.target, verdict.body, verdict.edits) == ("merge", entry("").id, "", [])
    assert only("Tests hang when PROXY is set", entry(PROXY, served=True)).outcome == "drop"


def test_a_refinement_loses_nothing_of_the_entry():
    note = "The test suite hangs when `PROXY` or `HTTPS_PROXY` is set; unset both first."
    verdict = only(note, entry(f"{PROXY}\n\nSteps: [Run tests](../../skills/run/SKILL.md)"))
    assert (verdict.outcome, [(edit.old, edit.new) for edit in verdict.edits]) == ("merge", [(PROXY, note)])


@pytest.mark.parametrize(
    "text", ["The dev server listens on port 8080, not 8000.", "The dev server now listens on port 9000."]
)
def test_a_changed_value_supersedes(text):
    verdict = only(text, entry(PORT, served=True))
    assert (verdict.outcome, verdict.body) == ("supersede", text)


@pytest.mark.parametrize(
    ("existing", "text"),
    [
        (PROXY, "The test suite hangs when `PROXY` is unset; set it first."),
        (PROXY, "The test suite does not hang when `PROXY` is set."),
        ("Run the seeder before the indexer.", "Run the indexer before the seeder."),
        ("The archive job runs every Monday night.", "The archive job runs every night."),
        ("The sensor reports Celsius.", "The sensor reports Fahrenheit."),
        ("The freezer alarm trips at -5 degrees.", "The freezer alarm trips at 5 degrees."),
    ],
)
def test_a_contradiction_is_never_merged_dropped_or_filed_beside(existing, text):
    assert only(text, entry(existing)).outcome in ("supersede", "hold")


def test_an_unrelated_note_leaves_its_neighbour_alone():
    verdict = only("The API returns 429 after 100 requests per minute; back off for 60 seconds.", entry(PROXY))
    assert (verdict.outcome, verdict.target) == ("promote", "")


def test_twins_in_one_batch_become_one_entry():
    first, second = judged(case(PROXY), case("Tests hang when PROXY is set", name="n2", instance="i2"))
    assert (first.outcome, second.outcome, second.target) == ("promote", "merge", "note:n1")


def test_twins_in_different_projects_stay_apart(tmp_path):
    here, there = (Project.from_dict({"path": str(tmp_path / name)}) for name in "ab")
    verdicts = judged(case(PROXY, project=here), case(PROXY, name="n2", project=there))
    assert [(verdict.outcome, verdict.scope) for verdict in verdicts] == [("promote", "project")] * 2


def test_a_rejected_claim_does_not_come_back():
    verdict = only(
        "With `PROXY` set, the tests hang. Unsetting it fixes that.", entry(PROXY, id="rejection:r1", type="rejection")
    )
    assert verdict.outcome in ("hold", "drop") and "rejection:r1" in verdict.reason


@pytest.mark.parametrize(("instance", "outcome"), [("i2", "promote"), ("i1", "hold")])
def test_only_an_independent_instance_confirms_a_hunch(instance, outcome):
    _, second = judged(
        case(HUNCH), case("Maybe the exporter stalls when `GZIP_LEVEL` is set.", name="n2", instance=instance)
    )
    assert (second.outcome, second.confirms) == (outcome, ["held:n1"] if outcome == "promote" else [])


def test_repetition_does_not_promote_residue():
    verdicts = judged(*(case("Ran the tests, all green.", name=f"n{i}", instance=f"i{i}") for i in range(3)))
    assert {verdict.outcome for verdict in verdicts} == {"drop"}


@pytest.mark.parametrize(("failed_again", "outcome"), [(False, "promote"), (True, "hold")])
def test_a_hunch_tested_in_the_transcript_is_promoted(failed_again, outcome):
    evidence = (
        Line(0, "assistant", "run_command(./export --all)"),
        Line(1, "tool", "timed out", failed=True),
        Line(2, "assistant", "run_command(env -u GZIP_LEVEL ./export --all)"),
        Line(3, "tool", "the last line", failed=failed_again),
    )
    verdict = only(HUNCH, evidence=evidence)
    assert verdict.outcome == outcome
    if outcome == "promote":
        assert (verdict.body, verdict.quotes) == ("The exporter stalls when `GZIP_LEVEL` is set.", ["the last line"])


def test_several_claims_are_split():
    limit = "The API returns 429 after 100 requests per minute; back off for 60 seconds."
    verdicts = judged(case(f"Two things:\n- {PROXY}\n- {limit}"))
    assert [verdict.body for verdict in verdicts] == [PROXY, limit]


def test_steps_that_their_author_numbered_and_named_are_a_skill_word_for_word():
    fact = "The build silently uses stale stubs after a schema change."
    steps = "1. Delete `.gen/`.\n2. Run `make gen`.\n3. Rebuild."
    skill = only(f"{fact} To refresh the stubs:\n{steps}")
    assert (skill.kind, skill.title, skill.description) == ("skill", "Refresh the stubs", "Use to refresh the stubs.")
    assert skill.body == f"{fact} To refresh the stubs:\n{steps}"


def test_a_procedure_told_in_prose_is_not_made_into_steps():
    text = "To rotate the key, generate a second one, then deploy it with `hookctl push`, then revoke the old one."
    verdict = only(text)
    assert (verdict.outcome, verdict.kind, verdict.body) == ("promote", "lesson", text)


def test_a_correction_touches_one_step():
    skill = entry(RELEASE, id="skills/release/SKILL.md", title="Release", kind="skill")
    verdict = only("Step 2 of the release is wrong: run `make wheel` instead of `make dist`.", skill)
    assert (verdict.outcome, verdict.target) == ("supersede", skill.id)
    assert [(edit.old, edit.new) for edit in verdict.edits] == [("2. Run `make dist`.", "2. Run `make wheel`.")]


def test_feedback_supersedes_only_with_a_correction():
    about = {"origin": "feedback", "about": entry("").id}
    assert only("This did not work.", entry(PORT), **about).outcome == "hold"
    verdict = only("The dev server listens on port 8080.", entry(PORT), **about)
    assert (verdict.outcome, verdict.category) == ("supersede", "feedback")


@pytest.mark.parametrize(
    "text",
    [
        "Use `just` for all tasks in the monorepo.",
        "The user wants release notes written in the past tense.",
    ],
)
def test_a_note_about_something_else_is_neither_merged_nor_held_back(text):
    verdict = only(text, entry("From now on, always run `make lint` before committing."))
    assert (verdict.outcome, verdict.target) == ("promote", "")


def test_paraphrases_from_five_runs_make_one_entry():
    texts = [
        "The exporter drops rows over 4 MB without a warning.",
        "Rows over 4 MB are dropped by the exporter, with no warning.",
        "Any row larger than 4MB gets silently discarded by the exporter.",
        "Spent an hour on missing data today. Turns out the exporter silently drops rows above 4 MB.",
        "Watch out: rows bigger than four MB are quietly skipped by the exporter.",
    ]
    first, *others = judged(*(case(text, name=f"n{i}", instance=f"i{i}") for i, text in enumerate(texts)))
    assert first.outcome == "promote"
    assert [(verdict.outcome, verdict.target, verdict.edits) for verdict in others] == [("merge", "note:n0", [])] * 4
    assert only(texts[1], entry(texts[0], served=True)).outcome == "drop"


def test_a_repeat_that_says_one_thing_more_is_not_lost():
    existing = "The nightly exporter drops customer rows over 4 MB from the archive bucket without a warning."
    verdict = only(f"{existing[:-1]}, and mangles emoji.", entry(existing))
    assert verdict.outcome == "hold" or "mangles emoji" in verdict.wording


@pytest.mark.parametrize(
    ("text", "body"),
    [
        ("Use tabs for indentation.", "Use tabs for indentation."),
        ("Never force-push to main. It breaks the mirror.", "Never force-push to main. It breaks the mirror."),
        ("From now on, use pnpm for installs.", "Use pnpm for installs."),
        (
            "I told you not to add comments to generated files",
            "The user said: “I told you not to add comments to generated files”",
        ),
        ("I prefer rebasing to merge commits.", "The user said: “I prefer rebasing to merge commits.”"),
        ("Always ask me before dropping a table.", "The user said: “Always ask me before dropping a table.”"),
    ],
)
def test_a_users_standing_order_becomes_a_rule(text, body):
    verdict = only(text, origin="transcript", author="user", lasting=True)
    assert (verdict.outcome, verdict.kind, verdict.body) == ("promote", "preference", body)


@pytest.mark.parametrize(("came_back", "outcome"), [(0, "drop"), (2, "promote")])
def test_an_order_that_does_not_say_it_lasts_has_to_come_back(came_back, outcome):
    assert only("Never modify any files.", origin="transcript", author="user", came_back=came_back).outcome == outcome


@pytest.mark.parametrize(
    ("text", "scope"),
    [
        ("I prefer short commit messages.", "global"),
        ("I prefer `pnpm` to `npm`.", "global"),
        ("I prefer tabs in this repo.", "project"),
        ("I prefer new routes in api/v2.", "project"),
        ("I prefer the larder tests to run first.", "project"),
        ("From now on, use pnpm for installs.", "project"),
    ],
)
def test_only_the_users_own_taste_with_nothing_of_a_project_is_global(text, scope):
    assert only(text, origin="transcript", author="user", lasting=True, project=Project("/work/larder")).scope == scope


def test_an_agents_own_taste_is_not_put_down_to_the_user():
    assert "user" not in only("I prefer rebasing to merge commits.").wording


def test_a_claim_that_stands_alone_outlives_its_story():
    claim = "`alembic merge heads` has to be run whenever two branches both add a migration."
    verdict = only(f"I ran `alembic upgrade head` and it failed. {claim}")
    assert (verdict.outcome, verdict.body) == ("promote", claim)


def test_a_flag_in_another_case_is_no_repeat():
    rule = "Always pass `{}` to `mysql` for the port, because it silently ignores the default one."
    assert only(rule.format("-P"), entry(rule.format("-p"))).outcome in ("hold", "supersede")


def test_no_cue_speaks_both_for_and_against():
    reason = only("For customers in Germany, invoices must carry VAT, because the tax office rejects them.").reason
    assert reason.lower().count("“must”") == 1


def test_a_progress_report_is_dropped_beside_an_entry_that_it_resembles():
    assert only("Ran `make lint`, all clean.", entry("Always run `make lint` before committing.")).outcome == "drop"


@pytest.mark.parametrize(
    ("existing", "text"),
    [
        ("Service svc-11 listens on port 8011, not 80.", "Service svc-12 listens on port 8012, not 80."),
        ("The billing worker hangs when `PROXY` is set.", "The mailing worker hangs when `PROXY` is set."),
        ("Shard 3 silently drops writes over 4 MB.", "Shard 8 silently drops writes over 4 MB."),
        ("The API rejects over 60 calls a minute for guests.", "The API rejects over 900 calls a minute for partners."),
        ("For shops in Austria, invoices must show 20% VAT.", "For shops in Malta, invoices must show 18% VAT."),
        (
            "Never run the billing job at noon, because it locks the table.",
            "Never run the export job at noon, because it locks the table.",
        ),
    ],
)
def test_a_lesson_of_the_same_shape_about_another_thing_is_its_own_entry(existing, text):
    verdict = only(text, entry(existing))
    assert (verdict.outcome, verdict.body) == ("promote", text)


@pytest.mark.parametrize(
    ("existing", "text"),
    [
        ("Each release needs two approvals.", "Each release needs two approvals, except hotfixes, which need one."),
        ("The agent reads `/etc/relay/app.yml`.", "The agent reads `/etc/relay/conf.d/app.yml`."),
        ("In Relay, flags override values in the profile.", "In Relay, values in the profile override flags."),
        ("Relay retries a failed delivery five times.", "relay's down to three retries fyi"),
        ("Pass `--soft` to `relay stop`.", "Pass `--gentle` to `relay stop`; `--soft` is rejected."),
        ("Python 3.11 is required for the build.", "Python 3.12 is required for the build."),
        ("About 40% of invited users never log in.", "About 10% of invited users never log in."),
    ],
)
def test_a_correction_that_looks_like_a_repeat_or_an_addition_reaches_a_person(existing, text):
    assert only(text, entry(existing)).outcome in ("supersede", "hold")


def test_a_proposal_is_not_overwritten_before_anyone_has_seen_it():
    assert (
        only("The dev server listens on port 8080.", entry(PORT, id="proposal:p1", type="proposal")).outcome == "hold"
    )


def test_a_reason_names_the_cues_that_decided():
    assert "“silently”" in only("The exporter silently drops rows over 4 MB.").reason
    assert "Against: " in only("Finished the refactor, all tests pass.").reason


@pytest.mark.parametrize("variant", ["words", pytest.param("vectors", marks=pytest.mark.slow)], indirect=True)
def test_the_made_up_set_keeps_its_figures():
    figures = soul("eval", "--judge", "embedded", "--json").json
    assert figures["precision"] >= 0.90 and figures["recall"] >= 0.60
    assert figures["contradictions_lost"] == figures["unrelated_replaced"] == 0


def test_a_wildcard_is_not_merged_away():
    verdict = only("Run `rm *.log` before packing a release.", entry("Run `rm .log` before packing a release."))
    assert verdict.outcome != "merge"


def test_a_story_is_cut_only_where_its_wording_can_matter(monkeypatch):
    cut = []
    monkeypatch.setattr("harness.judges.embedded.draft.claim_in", lambda text, *_, **__: cut.append(text) or text)
    assert only(HUNCH, entry(PORT)).outcome == "hold" and not cut
    only(HUNCH, entry("The exporter stalls when `GZIP_LEVEL` is set."))
    assert cut == [HUNCH]
