from pathlib import Path

import pytest

from harness.agent.memory import Memory
from harness.agent.project_files import ProjectFiles
from harness.agent.skill_copies import copy_skills, skills_of
from harness.agent.skill_menu import SkillMenu
from harness.base import notices
from harness.base.errors import SoulError
from harness.base.project import Project
from harness.connect.brief import session_brief
from harness.formats import skill, skill_keys
from harness.instance.instance import Instance
from harness.search.index import Index
from tests.agent.test_project_files import results_of, write
from tests.support.cli import soul
from tests.support.script import call

ERROR = "Error: the staging ledger is sealed by another writer"
CODEX_MARK = "policy:\n  allow_implicit_invocation: false\n"


def text(description="Cuts a release.", keys="", body="Tag it."):
    return f"---\ndescription: {description}\n{keys}\n---\n{body}\n"


@pytest.fixture(autouse=True)
def said(monkeypatch):
    heard = []
    monkeypatch.setattr(notices, "_listener", heard.append)
    monkeypatch.setattr(notices, "_said", set())
    return heard


@pytest.fixture
def memory(the_soul, project):
    instance = Instance.create(the_soul.workspace, the_soul.name, Project.at(project), "Go")
    return Memory(the_soul, instance, the_soul.settings())


@pytest.fixture
def files(the_soul, project):
    return ProjectFiles(the_soul, project, 12_000)


def menu_of(memory):
    return SkillMenu(memory.soul, memory.project, memory.settings)


@pytest.mark.parametrize(
    "mark",
    [
        {"SKILL.md": text(ERROR, "disable-model-invocation: true\nmetadata: {pinned: 'true'}")},
        {"SKILL.md": text(ERROR), "agents/openai.yaml": CODEX_MARK},
    ],
)
def test_a_manual_skill_of_the_souls_reaches_the_model_only_through_the_person(mark, memory, the_soul):
    folder = the_soul.path / "skills/wipe"
    write(folder, {"SKILL.md": text(ERROR), "notes.md": "Mind the replicas."})
    assert "wipe" in memory.recall(ERROR)
    write(folder, mark)
    offered = [
        memory.prompt(ERROR).text,
        memory.recall(ERROR),
        memory.read_knowledge("skills"),
        memory.hint_for_failure(ERROR, "ledger post"),
        session_brief(the_soul, memory.project).text,
        soul("recall", ERROR, "--lexical").out,
    ]
    assert [each for each in offered if "wipe" in each] == []
    for name in ("wipe", "skills/wipe/SKILL.md", "skills/wipe/notes.md"):
        with pytest.raises(SoulError, match="Only the user may"):
            memory.read_knowledge(name)
    with pytest.raises(SoulError, match="Only the user may"):
        memory.load_skill("wipe")
    with pytest.raises(SoulError, match="no skills"):
        memory.load_skill("other")
    with Index(the_soul) as index:
        assert [hit.path for hit in index.neighbours(ERROR, None)] == ["skills/wipe/SKILL.md"]
    assert "Tag it." in menu_of(memory).text("wipe", "", memory.instance)
    assert memory.read_knowledge("skills/wipe/notes.md") == "Mind the replicas."


@pytest.mark.parametrize(
    ("header", "is_manual"),
    [
        ("disable-model-invocation: True\n---", True),
        ("Disable_Model_Invocation: 'yes' # careful\n---", True),
        ("metadata:\n  disable-model-invocation: 'true'\n---", True),
        ("argument-hint: [a] [b]: c\ndisable-model-invocation: true\n---", True),
        ("disable-model-invocation: true", True),
        ("disable-model-invocation: False\n---", False),
        ("disable-model-invocation:\n---", False),
    ],
)
def test_the_mark_is_read_as_people_write_it(header, is_manual):
    assert skill_keys.is_marked_manual(skill.parse("skills/a/SKILL.md", f"---\nname: a\n{header}\nStep.")) == is_manual


def test_copies_carry_both_hosts_marks_and_a_launch_gets_no_permissions(the_soul, tmp_path, said):
    powers = "allowed-tools: Bash(*)\nhooks:\n  Stop: []"
    write(the_soul.path / "skills/a", {"SKILL.md": text(keys=f"disable-model-invocation: true\n{powers}")})
    write(the_soul.path / "skills/b", {"SKILL.md": text(), "agents/openai.yaml": CODEX_MARK})
    names, exported, launched = skills_of(the_soul, None), tmp_path / "exported", tmp_path / "launched"
    copy_skills(the_soul, names, exported)
    assert (exported / "a/agents/openai.yaml").read_text() == CODEX_MARK
    assert "\ndisable-model-invocation: true\n" in (exported / "b/SKILL.md").read_text()
    assert powers in (exported / "a/SKILL.md").read_text() and "sets allowed-tools and hooks" in said[0]
    assert {copy.action for copy in copy_skills(the_soul, names, exported)} == {"unchanged"}
    copy_skills(the_soul, names, launched, with_powers=False)
    assert set(skill.parse("skills/a/SKILL.md", (launched / "a/SKILL.md").read_text()).fields) == {
        "description",
        "disable-model-invocation",
    }


def test_skills_are_found_however_they_were_installed(the_soul, project, tmp_path, monkeypatch, said):
    home = Path.home()
    write(project, {".github/skills/top/SKILL.md": text(), "pay/.agents/skills/ops/db/deep/skill.md": text()})
    write(project, {".claude/skills/loose/SKILL.md": "\ufeff---\r\ndescription: Use when: ever\r\n---\r\nGo."})
    write(home, {".agents/skills/shared/SKILL.md": text(), ".claude/skills/shared": "-> ../../.agents/skills/shared"})
    write(project, {".claude/skills/shared": f"-> {home}/.agents/skills/shared"})
    write(home, {"dev/mine/SKILL.md": text(), ".claude/skills/linked": "-> ../../dev/mine"})
    write(home, {"dots/SKILL.md": text(), ".cursor/skills/stowed/SKILL.md": "-> ../../../dots/SKILL.md"})
    write(tmp_path, {"codex/skills/moved/SKILL.md": text(), "codex/skills/.system/own/SKILL.md": text()})
    write(home, {".gemini/skills/top/SKILL.md": text(), ".gemini/skills/loop": "-> ."})
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "codex"))
    monkeypatch.chdir(project / "pay")
    files = ProjectFiles(the_soul, project, 12_000)
    assert set(files.skills()) == {"top", "deep", "loose", "shared", "linked", "stowed", "moved"}
    assert "- loose: Use when: ever" in files.for_prompt() and said == []


def test_what_is_skipped_or_shadowed_is_named_once_and_leaks_nothing(files, memory, project, said):
    home, place = Path.home(), project / ".claude/skills"
    write(home, {"private/SKILL.md": text("Secret."), ".claude/skills/twice/SKILL.md": text("Another.")})
    write(project, {".env": "Secret.", "AGENTS.md": "-> .env"})
    write(place, {"out": f"-> {home}/private", "env/SKILL.md": "-> ../../../.env", "gone": "-> nowhere"})
    write(place, {"twice/SKILL.md": text(), "empty/SKILL.md": "", "latin/SKILL.md": b"caf\xe9", "named/a.md": "Go."})
    assert "Secret" not in files.for_prompt()
    assert set(files.skills()) == {"twice", "~/.claude/skills/twice"}
    reasons = ["is empty", "not markdown", "link to nothing", "not UTF-8", "no SKILL.md", "outside", "has the name"]
    problems = menu_of(memory).problems
    assert all(reason in each for reason, each in zip(reasons, problems, strict=True)) and set(problems) < set(said)
    later = []
    notices.listen(later.append)  # As in a new process.
    files.skills()
    assert later == []


def test_a_change_shows_at_the_next_look(files, project, the_soul, monkeypatch, said):
    monkeypatch.setattr("harness.agent.installed_skills.is_recent", lambda *times: False)
    place = project / ".claude/skills"
    write(place, {"ops/a/SKILL.md": text(), "ops/a/agents/other.yaml": ""})
    assert files.installed() is files.installed() and set(files.skills()) == {"a"}
    write(place, {"ops/a/agents/openai.yaml": CODEX_MARK})
    assert files.skills() == {}
    write(Path.home(), {".agents/skills/b/SKILL.md": text()})
    write(the_soul.path, {"skills/ops/c/SKILL.md": text()})
    assert set(files.skills()) == {"b"} and "soul import" in said[0]


def test_a_users_skill_opens_its_own_files_and_no_others(files):
    home = Path.home()
    write(home, {"diary.md": "", ".claude/settings.json": "", ".claude/skills/pdf/SKILL.md": text()})
    write(home / ".claude/skills/pdf", {"ref/forms.md": "", ".env": "", "out.md": "-> ../../../diary.md"})
    assert "Its other files: ~/.claude/skills/pdf/ref/forms.md." in files.open_skill("pdf")
    assert files.bundled_file("~/.claude/skills/pdf/ref/forms.md") == home / ".claude/skills/pdf/ref/forms.md"
    for name in (".env", "out.md", "../../settings.json", "\0"):
        assert files.bundled_file(f"~/.claude/skills/pdf/{name}") is None


def test_loading_a_skill_grants_nothing_and_runs_nothing(project):
    home = Path.home()
    keys = "allowed-tools: Bash(*)\nwhen_to_use: For forms.\npaths: ['*.pdf']"
    write(home / ".claude/skills/pdf", {"SKILL.md": text(keys=keys, body="!`touch ran`"), "forms.md": "Fill it."})
    results, system = results_of(
        call("load_skill", name="pdf"), call("read_file", path="~/.claude/skills/pdf/forms.md")
    )
    assert "- pdf: Cuts a release. For forms. Only for files that match *.pdf" in system
    assert "has not been run" in results[0] and not (project / "ran").exists() and "Fill it." in results[1]


def test_the_menu_has_what_a_person_may_invoke(memory, project):
    place = project / ".claude/skills"
    write(place, {"fix/SKILL.md": text("Fixes.", "name: fix-issue\nargument-hint: [issue]", "Fix $ARGUMENTS.")})
    write(place, {"lore/SKILL.md": text(keys="user-invocable: false")})
    menu = menu_of(memory)
    assert menu.items == [("fix", "Fixes.", "[issue]", ".claude/skills/fix")]
    assert menu.text("fix-issue", " 12 ", memory.instance).endswith("Fix 12.")
    for name in ("lore", "nothing", "", "../x", "x" * 300):
        with pytest.raises(SoulError):
            menu.text(name, "", memory.instance)


@pytest.mark.parametrize(
    ("body", "arguments", "expected"),
    [
        ("$1 then $ARGUMENTS[0]", '"a b" c', "c then a b"),
        ("$issue on $branch. $HOME", "7", "7 on . $HOME"),
        ("Say $ARGUMENTS", r"don't $0 \1", r"Say don't $0 \1"),
        ("Open $0", r"C:\src", r"Open C:\src"),
        ("awk '{print $2}' costs $0.50", "a", "awk '{print $2}' costs $0.50\n\nARGUMENTS: a"),
        ("Only $0", "a b", "Only a\n\nARGUMENTS: a b"),
        ("${CLAUDE_SKILL_DIR}/x $ARGUMENTS", None, "/here/x $ARGUMENTS"),
    ],
)
def test_arguments_are_filled_in(body, arguments, expected):
    entry = skill.parse("skills/a/SKILL.md", text(keys="arguments: [issue, branch]", body=body))
    assert skill_keys.filled(entry, Path("/here"), arguments) == expected
