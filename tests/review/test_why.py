import shutil

from harness.instance.instance import Instance
from tests.support.cli import git, soul
from tests.support.harvesting import capture, promote, spawn
from tests.support.reviewing import decide

NOTE = "Tests hung on my branch until I unset PROXY"
CLAIM = "The test suite hangs when `PROXY` is set; unset it first."


def why(*arguments):
    return soul("why", *arguments, "--json").json


def test_an_entrys_story_outlives_its_instance_and_travels(the_soul, workspace, tmp_path):
    instance = spawn()
    made = promote(NOTE, "-i", instance, body=CLAIM, reason="A durable trap.")
    promote("PROXY hung the suite again.", outcome="merge", target=made["path"])
    decide("accept", made["commit"])
    here = why(made["path"])
    assert [change["outcome"] for change in here["changes"]] == ["promote", "merge", "accept"]
    shutil.rmtree(workspace.instances_dir / instance)
    assert why(made["path"]) == here

    elsewhere = tmp_path / "elsewhere"
    soul("init", elsewhere)
    git(tmp_path, "clone", "-q", str(the_soul.path), str(elsewhere / "souls" / "copy"))
    assert why(made["path"], "--home", elsewhere, "-s", "copy") == here
    shown = soul("why", made["path"], "--home", elsewhere, "-s", "copy").out
    for fact in (NOTE, CLAIM, instance, made["note"], "A durable trap.", "outside", "accepted by human:tester"):
        assert fact in shown
    fate = why(made["note"], "--home", elsewhere, "-s", "copy")
    assert (fate["status"], fate["text"], fate["instance"]) == ("promoted", NOTE, instance)


def test_uses_are_counted(the_soul, workspace):
    path = promote(NOTE, body=CLAIM)["path"]
    readers = [spawn(), spawn()]
    for reader in readers:
        Instance.open(workspace, reader).record_use(path, "given")
    assert why(path)["usage"]["given"] == 2
    assert "given to 2 instances" in soul("why", path).out


def test_the_chain_is_the_same_from_any_link(the_soul):
    paths = [promote("The port is 8000.")["path"]]
    for port in (8080, 9000):
        paths.append(promote(f"The port is {port}.", outcome="supersede", target=paths[-1])["path"])
    answers = [why(path) for path in paths]
    assert [answer["chain"] for answer in answers] == [paths] * 3
    assert [answer["status"] for answer in answers] == ["superseded", "superseded", "active"]
    assert why("the-port-is-9000") == why("HEAD") == why(the_soul.path / paths[2]) == answers[2]
    assert "It replaces this claim:\n> The port is 8080." in git(the_soul.path, "log", "-1", "--format=%B")


def test_entries_that_are_gone_or_written_by_hand(the_soul):
    made = promote(NOTE, body=CLAIM)
    soul("revert", made["commit"], "--reason", "Fixed upstream.")
    answer = why(made["path"])
    assert (answer["status"], answer["claim"]) == ("removed", CLAIM)
    assert answer["changes"][-1]["reason"] == "Fixed upstream."
    (the_soul.path / "knowledge/lessons/mine.md").write_text("Deploy on weekdays.\n")
    assert "not committed" in soul("why", "lessons/mine").out
    git(the_soul.path, "add", "-A")
    git(the_soul.path, "commit", "-qm", "Write down the deploy rule")
    assert [change["claim"] for change in why("mine")["changes"]] == ["Deploy on weekdays."]


def test_why_a_note_was_not_promoted(gated):
    dropped = promote("I am on step 3.", outcome="drop", reason="Task progress.")
    assert "Task progress." in soul("why", dropped["note"][-10:]).out
    assert why(dropped["note"])["status"] == "dropped"
    gate = promote(NOTE)
    assert why(gate["note"])["status"] == "held"
    assert "Held by the gate" in soul("why", gate["note"]).out

    made = promote("The mailer retries twice.")
    assert why(made["note"])["status"] == why(made["path"])["status"] == "proposed"
    rejection = decide("reject", made["proposal"], "--reason", "It retries for ever.")
    assert why(made["note"])["status"] == "rejected"
    assert "It retries for ever." in soul("why", made["note"]).out
    soul("revert", rejection["commit"])
    accepted = decide("accept", made["proposal"])
    assert why(made["note"])["status"] == "promoted"
    soul("revert", accepted["commit"])
    assert why(made["note"])["status"] == "reverted"
    assert why(capture("Not judged yet."))["status"] == "pending"


def test_names_that_fit_nothing(the_soul):
    assert "soul recall" in soul("why", "nonsense", code=1).err
    assert "never had" in soul("why", "knowledge/lessons/none.md", code=1).err
    assert "not in the soul" in soul("why", "/etc/hostname", code=2).err
