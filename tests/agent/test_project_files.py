import os

import pytest

from harness.instance.transcript import Transcript
from tests.support.cli import soul
from tests.support.entries import write_lesson, write_skill
from tests.support.runs import only_instance, scripted, working
from tests.support.script import Say, call

RULE = "Run `make vet` before every commit."
NESTED = "Money in this package is whole cents."
SKILL = "---\nname: release\ndescription: Use when cutting a release.\n---\n1. Tag the commit.\n"


def write(folder, files):
    """A value of `-> PATH` makes a link."""
    for name, content in files.items():
        (file := folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str) and content.startswith("-> "):
            file.symlink_to(content[3:])
        else:
            file.write_bytes(content if isinstance(content, bytes) else content.encode())


def results_of(*calls):
    result, server = scripted(
        working(*(Say(calls=[each]) for each in calls), "Done."), "run", "Go", "--mode", "auto", "--no-harvest"
    )
    assert len({request.system for request in server.requests if request.tools}) == 1
    assert "The soul has a lesson" not in result.err
    return [turn.text for turn in server.requests[-1].turns if turn.call_id], server.requests[0].system


@pytest.mark.parametrize(
    "files",
    [
        {"AGENTS.md": RULE},
        {"CLAUDE.md": RULE},
        {".claude/CLAUDE.md": RULE},
        {"AGENTS.md": RULE.encode("utf-16")},
        {"AGENTS.md": RULE, "CLAUDE.md": "@AGENTS.md\n"},
        {"AGENTS.md": RULE, "CLAUDE.md": "-> AGENTS.md"},
        {"AGENTS.md": RULE, "CLAUDE.md": f"{RULE}\r\n"},
        {"AGENTS.md": "Be brief.", "CLAUDE.md": f"@AGENTS.md\n\n{RULE}"},
        {
            "CLAUDE.md": "See @docs/a.md, not `@docs/b.md`.",
            "docs/a.md": f"@../CLAUDE.md\n{RULE}",
            "docs/b.md": f"{RULE}!",
        },
    ],
)
def test_the_projects_instructions_are_in_the_prompt_once(files, project):
    write(project, files)
    result = soul("prompt", "write a haiku")
    assert result.out.count(RULE) == 1 and "not from the user" in result.out and "warning" not in result.err


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"AGENTS.md": "-> ../secret.md"}, "outside the project"),
        ({"AGENTS.md": "@../secret.md"}, "outside the project"),
        ({".agents/skills/a/SKILL.md": "-> ../../../../secret.md"}, "outside the project"),
        ({".agents/skills/a/SKILL.md": "---\nname: a\n---\nStep."}, "no `description`"),
        ({"AGENTS.md": "-> gone.md"}, "a link to nothing"),
        ({"AGENTS.md": "-> AGENTS.md"}, "cannot be read"),
        ({"AGENTS.md": b"caf\xe9"}, "not UTF-8"),
        ({"AGENTS.md/inner": ""}, "not a regular file"),
        ({"AGENTS.md": "<!-- soul:begin -->\ntext"}, "do not pair up"),
    ],
)
def test_a_file_that_cannot_be_given_is_named_and_stops_nothing(files, said, project):
    write(project, files | {"CLAUDE.md": RULE, "../secret.md": "Private words."})
    result = soul("prompt")
    assert RULE in result.out and "Private words" not in result.out and said in result.err


def test_a_huge_file_is_cut_aloud_and_leaves_room_for_the_others(project, monkeypatch):
    huge = "".join(f"- Rule {number} holds in every case.\n" for number in range(20_000))
    write(project, {"AGENTS.md": huge, "CLAUDE.md": RULE, ".claude/skills/release/SKILL.md": SKILL})
    result = soul("prompt", "--json")
    assert all(
        each in result.json["prompt"] for each in ("Rule 1000 ", "Read it in AGENTS.md", RULE, "cutting a release")
    )
    assert result.json["explanation"]["tokens"]["project files"] <= 12_000
    assert "tokens of AGENTS.md" in result.err and "instructions_budget" in result.err
    monkeypatch.setenv("SOUL_INSTRUCTIONS_BUDGET", "0")
    result = soul("prompt")
    assert "own instructions" not in result.out and "warning" not in result.err


def test_what_an_export_wrote_is_not_loaded_again_until_a_person_edits_it(project, the_soul):
    write(project, {"AGENTS.md": RULE})
    write_lesson(the_soul, "short", "The user likes short answers.", type="Preference")
    write_skill(the_soul, "deploy", "Use when deploying.")
    before = soul("prompt").out
    soul("export")
    soul("export", "CLAUDE.md")
    assert soul("prompt").out == before
    write(project, {".agents/skills/deploy/SKILL.md": SKILL})
    assert "- .agents/skills/deploy: Use when cutting a release." in soul("prompt").out


@pytest.mark.parametrize(
    "work",
    [
        call("read_file", path="pay ments/core/a.py"),
        call("write_file", path="pay ments/new/b.py", content="b = 1\n"),
        call("search_files", pattern="a =", path="pay ments"),
        call("run_command", command="cd 'pay ments' && false"),
    ],
    ids=["read", "write", "search", "failed command"],
)
def test_a_folders_instructions_come_once_when_the_agent_works_there_and_are_no_evidence(work, project):
    write(project, {"AGENTS.md": RULE, "pay ments/CLAUDE.md": NESTED, "pay ments/core/a.py": "a = 1\n"})
    write(project, {".gitignore": "deps/\n", "deps/x/AGENTS.md": NESTED, "deps/x/x.py": ""})
    elsewhere = [call("read_file", path="app.py"), call("read_file", path="deps/x/x.py")]
    results, system = results_of(*elsewhere, work, call("read_file", path="pay ments/core"))
    assert RULE in system and NESTED not in system and not any(RULE in each for each in results)
    assert [NESTED in each for each in results[:3]] == [False, False, True] and NESTED not in results[3]
    assert not any(NESTED in line.text for line in Transcript(only_instance().transcript_path).lines())


def test_a_folders_instructions_come_again_after_a_summary(project, monkeypatch):
    write(project, {"pay/AGENTS.md": NESTED, "pay/a.py": "a = 1\n" * 3000})
    monkeypatch.setenv("SOUL_CONTEXT_TOKENS", "4000")
    results_of(call("read_file", path="pay/a.py"), call("read_file", path="pay/a.py"))
    records = [record for _, record in Transcript(only_instance().transcript_path).records()]
    assert [NESTED in record["text"] for record in records if record["role"] == "tool"] == [True, True]


def test_started_in_a_subfolder_the_prompt_has_its_instructions(project):
    write(project, {"AGENTS.md": RULE, "pay/AGENTS.md": NESTED, "pay/core/a.py": "", "web/AGENTS.md": "Use flexbox."})
    text = soul("prompt", cwd=project / "pay/core").out
    assert text.index(RULE) < text.index(NESTED) and "flexbox" not in text


def test_the_projects_skills_are_listed_and_loaded_beside_the_souls(project, the_soul):
    write_skill(the_soul, "deploy", "Use when deploying.", "The soul's steps.")
    manual = "---\ndescription: Wipes the data.\ndisable-model-invocation: true\n---\nWipe it."
    write(project, {".agents/skills/release/SKILL.md": SKILL, ".agents/skills/release/tag.sh": ""})
    write(
        project, {".claude/skills/release": "-> ../../.agents/skills/release", ".claude/skills/wipe/SKILL.md": manual}
    )
    write(project, {".claude/skills/deploy/SKILL.md": "---\ndescription: Use it: always.\n---\nThe project's steps."})
    names = ("release", "deploy", ".claude/skills/deploy", "wipe", "../nothing")
    results, system = results_of(*(call("load_skill", name=name) for name in names))
    assert system.count("Use when cutting a release.") == 1 and "Tag the commit" not in system and "Wipes" not in system
    assert "- .claude/skills/deploy: Use it: always." in system
    wanted = ("1. Tag the commit.", "The soul's steps.", "The project's steps.", "Only the user may", "are: release")
    assert all(each in result for each, result in zip(wanted, results, strict=True))
    assert ".agents/skills/release/tag.sh" in results[0]
    lines = Transcript(only_instance().transcript_path).lines()
    assert {line.role for line in lines if "Tag the commit" in line.text} == {"harness"}


def test_another_agent_is_left_to_load_them_itself(project):
    write(project, {"AGENTS.md": RULE})
    launched = soul("run", "--runtime", "command:cat {prompt_file}", "Go", "--json", "--no-harvest").json
    assert os.fspath(project) in launched["answer"] and RULE not in launched["answer"]
