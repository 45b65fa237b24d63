import json
import os

import pytest

from harness.instance.instance import Instance
from harness.instance.transcript import Transcript
from tests.support.cli import git, soul
from tests.support.harvesting import assert_sound, every_git_object, promote, spawn
from tests.support.teams import Team

# Nothing marks it as a secret, so it gets everywhere.
WORD = "Quince4" + "Harbour"


def purge(*options, secret=WORD, code=0):
    return soul("purge", "--yes", "--json", *options, stdin=secret + "\n", code=code).json


def assert_gone(the_soul, *words):
    files = [path for path in the_soul.workspace.root.rglob("*") if path.is_file()]
    for word in words or [WORD]:
        assert word.lower() not in every_git_object(the_soul).lower()
        assert [
            file for file in files if word.lower().encode() in (os.fsencode(file) + file.read_bytes()).lower()
        ] == []


def statuses():
    return [(each["outcome"], each["status"]) for each in soul("log", "--json").json["commits"]]


def test_it_leaves_every_byte_and_review_stays_as_it_was(the_soul, project):
    clean = promote("The exporter drops rows over 4 MB.")
    instance = Instance(the_soul.workspace, spawn(f"Open the vault with {WORD}"))
    Transcript(instance.transcript_path).append({"role": "user", "text": f"The gate opens with {WORD}, always."})
    size = instance.transcript_path.stat().st_size
    kept = promote(f"The gate opens with {WORD}.", "-i", instance.id)
    accepted, rejected = promote(f"Backups unlock with {WORD}."), promote(f"Printers want {WORD} typed twice.")
    promote(f"Deploy by {WORD}", kind="skill", title=f"Deploy by {WORD}", description="When deploying.", body="1. Go.")
    promote(f"Maybe the lift takes {WORD}.", outcome="hold")
    soul("accept", accepted["commit"])
    soul("reject", rejected["commit"], "--reason", f"It gives away {WORD}")
    soul("remember", f"My door code is {WORD}")
    soul("config", "--workspace", "review", "gated")
    waiting, decided = promote(f"Scanners beep at {WORD}."), promote(f"Kiosks reset after {WORD} is entered.")
    soul("reject", decided["proposal"])
    git(the_soul.path, "tag", "-a", "v1", "-m", f"Before {WORD}")
    git(the_soul.path, "commit", "--allow-empty", "-m", f"Unreachable {WORD}")
    git(the_soul.path, "reset", "--hard", "HEAD~")
    soul("history"), soul("recall", "gate")
    before, inbox = statuses(), len(soul("review", "--json").json["items"])

    report = purge()

    assert report["remaining"] == [] and report["commits_rewritten"] > 5
    assert_gone(the_soul)
    assert_sound(the_soul)
    assert statuses()[1:] == before and len(soul("review", "--json").json["items"]) == inbox
    assert the_soul.git.is_ancestor(clean["commit"], "main")
    assert instance.transcript_path.stat().st_size == size
    assert soul("notes", "--json", "--status", "pending").json["notes"] == []
    fate = soul("why", kept["note"], "--json").json
    assert fate["status"] == "promoted" and fate["verdicts"][0]["commit"] == fate["changes"][0]["commit"]
    entry = the_soul.entry(fate["verdicts"][0]["path"])
    assert entry.body == "The gate opens with purged." and not entry.protected
    assert soul("check", "--json").json["problems"] == []
    assert "purged" in soul("recall", "gate").out
    soul("accept", waiting["proposal"], decided["proposal"])
    assert purge()["commits_rewritten"] == 0


@pytest.mark.parametrize("secret", ['it\'s "a" \\ tést', "Sunshine!", "p@ss/w0rd#1"])
def test_it_is_found_however_it_was_escaped(the_soul, secret):
    instance = Instance(the_soul.workspace, spawn())
    Transcript(instance.transcript_path).append({"role": "tool", "text": json.dumps({"x": secret})})
    promote(f"Doors: {secret} opens them.", "-i", instance.id)
    assert purge(secret=secret)["remaining"] == []
    assert [entry.body for entry in the_soul.entries()] == ["Doors: purged opens them."]
    assert [line.text for line in Transcript(instance.transcript_path).lines()] == ['{"x": "purged"}']
    assert_gone(the_soul, secret[:-1])
    assert_sound(the_soul)


def test_uncommitted_edits_stay_and_what_remains_is_named(the_soul):
    path = promote(f"The gate opens with {WORD}.", title="The gate")["path"]
    (the_soul.path / path).write_text(the_soul.read(path) + "\nMy own line.\n")
    soul("new", "other")
    promote(f"The shed opens with {WORD}.", "-s", "other")
    assert all("other" in place for place in purge("-s", "default", code=3)["remaining"])
    assert the_soul.uncommitted() == [path] and "My own line." in the_soul.read(path)
    purge("-s", "other")
    assert_gone(the_soul)


@pytest.mark.parametrize(
    ("arguments", "given", "says"),
    [
        (["--yes", WORD], "", "not taken as an argument"),
        (["--yes", f"--{WORD}"], "", "not taken as an argument"),
        ([], WORD, "--yes"),
        (["--yes"], "", "No secret"),
        (["--yes"], "gate", "under 6"),
        (["--yes"], "knowledge", "would break"),
        (["--yes"], "Outcome", "would break"),
        (["--yes", "--push"], WORD, "no remote"),
    ],
)
def test_a_refusal_changes_nothing_and_does_not_print_it(the_soul, arguments, given, says):
    promote(f"The gate opens with {WORD}.")
    head = the_soul.head()
    result = soul("purge", *arguments, stdin=given, code=None)
    assert result.code and says in result.err and WORD not in result.out + result.err
    assert the_soul.head() == head
    assert_sound(the_soul)


@pytest.fixture
def pair(tmp_path):
    team = Team(tmp_path)
    team.first.learn(f"The gate opens with {WORD}.")
    team.first.sync()
    return team, team.first, team.clone("second")


def test_a_stale_clone_is_stopped_until_it_purges_and_keeps_its_own_work(pair):
    team, first, second = pair
    second.learn("The exporter drops rows over 4 MB.")
    assert purge("--home", first.home, "--push")["pushed"] == ["main"]
    second.sync(code=1)
    assert "soul purge" in second.run("sync", "--remote", team.remote, code=1).err
    purge("--home", second.home)
    second.sync(), first.sync()
    assert first.claims() == second.claims() == ["The exporter drops rows over 4 MB.", "The gate opens with purged."]
    assert WORD not in git(team.remote, "log", "--all", "-p")
    assert_gone(first.soul), assert_gone(second.soul)


def test_the_old_commits_are_not_merged_back_from_the_remote(pair):
    team, first, second = pair
    purge("--home", first.home)
    head = first.head
    first.sync(code=1)
    assert f"soul purge --home {first.home} --push" in first.run("sync", "--remote", team.remote, code=1).err
    assert first.head == head
    purge("--home", first.home, "--push")
    first.sync()
    git(second.path, "pull", "--no-rebase", "--no-edit", "-s", "ours")
    git(second.path, "push")
    assert f"soul purge --home {first.home} --push" in first.run("sync", code=1).err


def test_a_pushed_tag_on_the_old_history_is_named(pair):
    team, first, _ = pair
    git(first.path, "tag", "-a", "v1", "-m", "First")
    git(first.path, "tag", "start", "main~")
    git(first.path, "push", "origin", "v1", "start")
    assert list(purge("--home", first.home, "--push", code=3)["refused"]) == ["refs/tags/v1"]
    git(first.path, "push", "origin", ":refs/tags/v1")
    assert purge("--home", first.home, "--push")["refused"] == {}
    assert WORD not in git(team.remote, "log", "--all", "-p")


def test_a_remote_that_refuses_is_named_and_can_be_tried_again(pair):
    team, first, _ = pair
    git(team.remote, "config", "receive.denyNonFastForwards", "true")
    assert list(purge("--home", first.home, "--push", code=3)["refused"]) == ["main"]
    git(team.remote, "config", "receive.denyNonFastForwards", "false")
    assert purge("--home", first.home, "--push")["pushed"] == ["main"]
    first.sync()
    assert_gone(first.soul)
