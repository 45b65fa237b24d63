"""What a link lets a soul read, by every route."""

import sys

import pytest

import harness
from harness.agent.memory import Memory
from harness.agent.sandbox import why_unavailable
from harness.agent.skill_copies import skills_of
from harness.agent.skill_menu import SkillMenu
from harness.base.errors import SoulError
from harness.base.project import Project, as_project
from harness.instance.instance import Instance
from harness.instance.usage import usage_report
from harness.operations.links import link, links, unlink
from harness.operations.tools import Tools
from harness.search.index import Index
from harness.search.quick import search_if_fresh
from harness.store.creation import create_soul
from harness.trial.arms import make_arms
from tests.connect.test_turns import hook  # noqa: F401
from tests.support.cli import git, make_project, soul, soul_process
from tests.support.entries import write_lesson, write_skill
from tests.support.hosts import wait_until
from tests.support.runs import scripted, working
from tests.support.script import call

PROXY = "The upload fails with E_PROXY_LOOP until the corporate proxy variable is unset."
NAME = "dev:knowledge/lessons/proxy.md"
SPELLING = "The user prefers British spelling."


def memory_of(the_soul, project):
    instance = Instance.create(the_soul.workspace, the_soul.name, Project.at(project))
    return Memory(the_soul, instance, the_soul.settings())


def found(query):
    return [each["path"] for each in soul("recall", query, "--json").json["results"]]


def test_the_commands_link_list_and_unlink_with_no_commit(the_soul, workspace, project):
    dev, head = create_soul(workspace, "dev"), the_soul.head()
    write_lesson(dev, "proxy", PROXY)
    assert "has no links" in soul("link").out
    assert "itself" in soul("link", "default", code=2).err and "no soul named dve" in soul("link", "dve", code=1).err
    assert "dev: 1 entry" in soul("link", "dev", "-s", "default").out and "already" in soul("link", "dev").out
    assert [each["name"] for each in soul("link", "--json").json["links"]] == ["dev"]
    assert soul("link", "-s", "dev", "--json").json["links"] == []
    assert soul("recall", "proxy", "--json").json["results"][0]["linked_soul"] == "dev"
    assert "dev: 1 entry" in soul("show").out and "dev: 1 entry" in soul("status").out
    assert PROXY in soul("show", NAME).out
    assert the_soul.head() == head and the_soul.uncommitted() == []
    soul("unlink", "dev")
    assert found("proxy") == [] and "no link to dev" in soul("unlink", "dev", code=1).err
    with pytest.raises(SoulError, match="not linked"):
        the_soul.read(NAME)


def test_the_prompt_takes_rules_skills_knowledge_and_memory_but_no_identity(the_soul, dev):
    write_lesson(dev, "proxy", PROXY), write_lesson(dev, "spelling", SPELLING, type="Preference")
    write_lesson(dev, "freeze", "Nothing ships on Fridays.", pinned=True)
    write_skill(dev, "deploy", "Use when deploying.")
    (dev.path / "SOUL.md").write_text("You are a pirate.")
    (dev.path / "memory.md").write_text("# Preferences\n\n- Short answers\n- No emoji\n\n# Notes\n")
    (the_soul.path / "memory.md").write_text("# Preferences\n\n- Short answers\n")
    text = soul("prompt", "Why does the upload fail behind the proxy?").out
    marked = (f"{NAME} (lesson)", f"{SPELLING} (dev:knowledge", "Fridays. (dev:knowledge", "- dev:deploy: Use when")
    assert all(each in text for each in marked) and "pirate" not in text
    assert text.count("Short answers") == 1 and "No emoji" in text.partition('<memory file="dev:memory.md">')[2]
    for number in range(12):
        write_lesson(dev, f"taste-{number}", f"The user prefers option {number} of the menu.", type="Preference")
    small = soul("prompt", "--budget", "200", "--json").json
    assert small["explanation"]["tokens"]["knowledge"] <= 200 and "(from dev)" in small["prompt"]


@pytest.mark.parametrize("vectors", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_entries_score_as_if_one_soul_held_them_all(the_soul, dev, workspace, vectors, request):
    if vectors:
        request.getfixturevalue("with_vectors")
    whole = create_soul(workspace, "whole")
    texts = [PROXY, "The proxy logs rotate daily.", "An upload needs a token.", "The upload proxy is slow at noon."]
    for number, text in enumerate(texts):
        write_lesson((the_soul, dev)[number % 2], f"n{number}", text), write_lesson(whole, f"n{number}", text)
    with Index(the_soul, linked=True) as joint, Index(whole) as single:
        ours, theirs = (index.search("upload proxy", None) for index in (joint, single))
    assert [(hit.title, round(hit.score, 4)) for hit in ours] == [(hit.title, round(hit.score, 4)) for hit in theirs]
    assert {hit.soul for hit in ours} == {"", "dev"}


def test_the_same_claim_is_served_once_and_the_nearest_that_applies_wins(the_soul, dev, tmp_path):
    write_lesson(dev, "proxy", PROXY), write_lesson(dev, "spelling", SPELLING, type="Preference")
    own = write_lesson(the_soul, "mine", PROXY.lower())
    write_lesson(the_soul, "elsewhere", SPELLING, type="Preference", project=make_project(tmp_path / "other"))
    assert found("proxy") == [own] and found("spelling") == ["dev:knowledge/lessons/spelling.md"]
    assert "lessons (2)" in soul("prompt", "proxy").out


def test_only_what_is_in_force_and_in_scope_there_can_be_read(the_soul, dev, project, tmp_path):
    write_lesson(dev, "here", "Zebra here.", project=project)
    write_lesson(dev, "there", "Zebra there.", project=make_project(tmp_path / "other"))
    write_lesson(dev, "retired", "Zebra retired.", status="deprecated")
    machine = dev.path / write_lesson(dev, "machine", "Zebra machine.", scope="machine")
    owner = f"project: {as_project('another').as_dict()}"
    machine.write_text(machine.read_text().replace("scope: machine", f"scope: machine\n{owner}"))
    assert found("zebra") == ["dev:knowledge/lessons/here.md"]
    memory = memory_of(the_soul, project)
    assert memory.read_knowledge("knowledge/lessons") == "- dev:knowledge/lessons/here.md: Zebra here"
    for name in ("there", "retired", "machine", "SOUL.md", "knowledge/../soul.yaml", ".git/config", "../default"):
        with pytest.raises(SoulError):
            memory.read_knowledge(f"dev:{name}")
    with pytest.raises(SoulError):
        the_soul.read("dev:knowledge/../SOUL.md")


def test_the_tools_and_the_api_reach_entries_and_skills(the_soul, dev, project):
    write_lesson(dev, "proxy", PROXY), write_skill(the_soul, "deploy", "Use when deploying.", "1. Own step.")
    write_skill(dev, "deploy", "Use when deploying.", "1. Their step."), write_skill(dev, "lint", "Use to lint.")
    write_skill(dev, "wipe", "Use to wipe.", "1. Wipe.", **{"disable-model-invocation": True})
    (dev.path / "skills/lint/rules.txt").write_text("No tabs.")
    memory = memory_of(the_soul, project)
    tools = Tools(the_soul, memory.instance, Project.at(project))
    assert NAME in tools.recall("proxy") and PROXY in tools.read(NAME) and NAME in tools.read("lessons/proxy")
    assert NAME in memory.hint_for_failure("Error: E_PROXY_LOOP", "upload")
    assert "Own step" in memory.load_skill("deploy") and "Their step" in memory.load_skill("dev:deploy")
    assert "dev:skills/lint/rules.txt" in memory.load_skill("lint")
    assert tools.read("dev:skills/lint/rules.txt") == "No tabs."
    with pytest.raises(SoulError, match="Only the user"):
        memory.load_skill("dev:wipe")
    menu = SkillMenu(the_soul, Project.at(project), the_soul.settings())
    assert [item.name for item in menu.items] == ["deploy", "dev:deploy", "dev:lint", "dev:wipe"]
    assert "1. Wipe." in menu.text("dev:wipe", "", memory.instance)
    launched = skills_of(the_soul, None)
    assert (launched["deploy"], launched["lint"]) == (the_soul.path / "skills/deploy", dev.path / "skills/lint")
    api = harness.Workspace().soul()
    assert PROXY in api.read(api.recall("proxy")[0].path) and NAME in api.prompt("The upload proxy")


def test_a_use_is_credited_to_the_soul_that_holds_the_entry(the_soul, dev, project):
    path = write_lesson(dev, "proxy", PROXY)
    write_lesson(the_soul, "proxy", "The proxy logs rotate daily.")
    memory = memory_of(the_soul, project)
    memory.read_knowledge(NAME), memory.feedback(NAME, True)
    assert usage_report(dev).entries[path].uses == 2 and usage_report(the_soul).entries[path].uses == 0


def test_the_hooks_serve_linked_entries_and_follow_changes(the_soul, dev, hook):  # noqa: F811
    write_lesson(dev, "spelling", SPELLING, type="Preference")
    (dev.path / "memory.md").write_text("- No emoji\n")
    brief = str(hook("start"))
    assert f"{SPELLING} (dev:" in brief and "From the linked soul dev" in brief and "No emoji" in brief
    write_lesson(dev, "proxy", PROXY)
    hook("prompt", prompt="hello")
    assert NAME in str(hook("prompt", prompt="Why does the upload fail with E_PROXY_LOOP behind the corporate proxy?"))
    failure = {"tool_name": "Bash", "tool_input": {"command": "upload"}, "error": "Exit code 1\nError: E_PROXY_LOOP"}
    assert NAME in str(hook("tool", agent_id="a", hook_event_name="PostToolUseFailure", **failure))
    unlink(the_soul, "dev")
    assert NAME not in str(hook("tool", agent_id="b", hook_event_name="PostToolUseFailure", **failure))


def test_the_quick_recall_answers_only_while_every_index_is_fresh(the_soul, dev, workspace, project):
    def quick():
        return search_if_fresh(workspace, "default", "proxy", Project.at(project), 5)

    write_lesson(dev, "proxy", PROXY)
    wait_until(lambda: found("proxy") and quick())
    assert [hit.path for hit in quick()] == [NAME]
    write_lesson(dev, "later", "The proxy logs rotate daily.")
    assert quick() is None


def test_links_of_links_are_followed_and_faults_are_named_and_stop_nothing(the_soul, dev, workspace):
    team, gone, newer = (create_soul(workspace, name) for name in ("team", "gone", "newer"))
    write_lesson(team, "proxy", PROXY), write_lesson(newer, "proxy", "A proxy of the future.")
    link(dev, "team"), link(team, "default"), link(the_soul, "gone"), link(the_soul, "newer")
    gone.path.rename(gone.path.with_name("renamed"))
    (newer.path / "soul.yaml").write_text("format: 99\n")
    result = soul("recall", "proxy", "--json")
    assert [each["path"] for each in result.json["results"]] == ["team:knowledge/lessons/proxy.md"]
    assert "soul unlink gone -s default" in result.err and "linked soul newer is left out" in result.err
    lines = [each.line for each in links(the_soul)]
    assert "team (through dev): 1 entry" in lines and "circle (default → dev → team → default)" in lines[-1]
    told = " ".join(soul("doctor", "-s", "default", code=None).out.split())
    assert all(each in told for each in ("circle", "linked to gone", "newer is left out"))
    with pytest.raises(SoulError, match="through dev"):
        unlink(the_soul, "team")
    unlink(the_soul, "gone")
    assert "gone" not in soul("recall", "proxy").err


def test_an_export_and_a_trial_leave_linked_souls_out_and_say_so(the_soul, dev, project, tmp_path):
    write_lesson(dev, "spelling", SPELLING, type="Preference"), write_skill(dev, "deploy", "Use when deploying.")
    (dev.path / "memory.md").write_text("- No emoji\n")
    write_lesson(the_soul, "proxy", PROXY)
    assert "reads from dev" in soul("export").err
    text = (project / "AGENTS.md").read_text()
    assert PROXY in text and not any(each in text for each in ("British", "deploy", "emoji"))
    assert not list(project.glob(".*/skills/deploy"))
    with pytest.warns(UserWarning, match="neither arm reads from dev"):
        arms = make_arms(the_soul, [], tmp_path / "scratch")
    assert [each.routes() for each in arms.souls.values()] == [[], []]


def test_no_clone_import_or_namesake_gets_a_link(the_soul, dev, workspace, tmp_path):
    (the_soul.path / "soul-links").write_text("dev\n")
    with open(the_soul.path / "soul.yaml", "a") as file:
        file.write("links: [dev]\n")
    git(the_soul.path, "add", "-A"), git(the_soul.path, "commit", "-qm", "Name a link")
    away = the_soul.path.rename(tmp_path / "default")
    soul("clone", away), soul("import", away, "--name", "imported")
    assert [soul("link", "-s", name, "--json").json["links"] for name in ("default", "imported")] == [[], []]


@pytest.mark.slow
@pytest.mark.skipif(bool(why_unavailable()), reason="bubblewrap does not work here")
def test_a_runs_commands_can_dispute_a_linked_entry_but_change_no_link(the_soul, dev, workspace):
    create_soul(workspace, "private"), write_lesson(dev, "proxy", PROXY)
    lines = ["soul link private", 'echo private >> "$SOUL_HOME/souls/default/.git/soul-links"']
    lines += [f"soul feedback {NAME} --wrong 'The upload ignores the proxy since version 3.'"]
    script = working([call("run_command", command=line) for line in lines], "Done.")
    server = scripted(script, "run", "Go.", "--mode", "auto")[1]
    assert [turn.is_error for turn in server.requests[1].results] == [True, True, False]
    assert [each.name for each in links(the_soul)] == ["dev"]
    assert len(soul("notes", "-s", "dev", "--json").json["notes"]) == 1


@pytest.mark.slow
@pytest.mark.parametrize("typed", ["/dev:deploy", "/deploy"])
def test_a_chat_invokes_a_linked_skill(dev, typed):
    write_skill(dev, "deploy", "Use when deploying.", "1. Their step.")
    server = scripted(lambda seen: {"observations": []} if seen.schema else "Done.", "chat", stdin=typed)[1]
    assert "Their step" in server.requests[0].user_texts[0]


@pytest.mark.slow
def test_a_quick_recall_through_a_link_imports_no_parser(dev, workspace, project):
    write_lesson(dev, "proxy", PROXY)
    wait_until(lambda: found("proxy") and search_if_fresh(workspace, "default", "proxy", Project.at(project), 5))
    result = soul_process("-X", "importtime", "-m", "harness", "recall", "proxy", "--lexical", program=sys.executable)
    assert NAME in result.out and "yaml" not in result.err and "click" not in result.err
