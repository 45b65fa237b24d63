import random
import shutil
import subprocess

import pytest

from harness.agent.command_line import plain_steps
from harness.agent.permissions import Answer, Keep, Permissions, RefusedError
from harness.agent.rules import Rules
from harness.base.config import Mode, user_config_path
from harness.base.errors import UsageError
from tests.support.cli import soul
from tests.support.runs import scripted, working
from tests.support.servers import ModelServer, call
from tests.support.terminal import Terminal

ALLOW = ["pytest *", "git status", "git -C * log *", "cat docs/*", "test *", "find . -name '*.py'"]
ALLOWED = [
    *("pytest", "pytest -k 'a or b; c' tests/*.py", "pytest 2>&1 | pytest >/dev/null", "pytest &>/dev/null\n"),
    *("git status && pytest;", "pytest # > x", "'pytest' \\\n -q", 'pytest "a\\"; b"', "git -C lib log", "cat docs/a"),
    *("pytest '$(touch x)'", "pytest a.py::test[one]", 'find . -name "*.py"', "pytest ||\n git status"),
]
ASKED = [
    *("pytest-evil", "./pytest", "git status -s", "pytest; touch x", "pytest | sh", "pytest\ntouch x", "pytest & a"),
    *("pytest $(touch x)", 'pytest "`touch x`"', "pytest $A", "pytest <(a)", "pytest > x", "pytest >&x", "pytest <x"),
    *("pytest 2>&1x", "pytest >/dev/null/../x", "pytest >/dev/null x >y", "A=1 pytest", "A=1; pytest", "(pytest)"),
    *("pytest 'a", "pytest &&", "pytest;; pytest", "pytest <<E\nE", "pytest a#b; c", "pytest #\\\ntouch x", "# a"),
    *("pytest\\\n-evil", "pytest\rx", "pytest\xa0x", "pytest {a,b}", "time pytest", ">/dev/null; pytest", "cat docs"),
    *("cat docs/../x", "cat docs/a b", "git -C a -c b log", "test -v 'a[$(touch x)]'", "find . -name *.py"),
]
DENIED = [
    *("git push", "git push -f origin", "/usr/bin/git -C a push", "a && git push", "a|git push", "(git push)"),
    *("echo $(git push)", 'echo "`git push`"', 'echo "$(a "b c"; git push)"', "cat <(git push)", "A='b c' git push"),
    *("env -i A=1 git push", "sudo -u a timeout 5 git push", "bash -lc 'cd a; git push'", 'eval "git push"'),
    *("if a; then git push; fi", "{ git push; }", "g'i't \"push\"", "\\git pu\\\nsh", ">x git push", "git push>x"),
    *("cat <<E\nit's\nE\ngit push 'a'", "xargs git push", "find -exec rm {} +", "uv run git push", "! git push &"),
    *("sh -c \"sh -c 'git push'\"", "f() { rm a; }", "case a in a) rm b;; esac", "sh <<<'rm a'", "$'rm' a"),
]
NOT_DENIED = ["git status", "git commit -m 'rm a; git push'", "echo git push", "grep rm a", "rmdir a", "a # ; rm b"]


def test_an_allow_rule_covers_only_what_it_fully_understands():
    rules = Rules(ALLOW)
    assert [line for line in ALLOWED + ASKED if rules.allows_command(line)] == ALLOWED


def test_a_deny_rule_looks_everywhere():
    rules = Rules(deny=["git push *", "rm"])
    assert [line for line in DENIED + NOT_DENIED if rules.against_command(line)] == DENIED


@pytest.mark.parametrize("lines", [150, pytest.param(3000, marks=pytest.mark.slow)])
def test_bash_runs_just_the_words_that_were_read(lines, tmp_path):
    """No program can be found, so bash hands each command to a function that logs its words."""
    folder, log, chance = tmp_path / "empty", tmp_path / "log", random.Random(lines)
    folder.mkdir()
    pieces = [*"ab12  \t\n'\"\\#;|&<>$`(){}=!-", " a", " b ", "&&", "2>&1", ">/dev/null", "\\\n", "'a b'", '"\\""']
    logger = f'command_not_found_handle() {{ printf -v w "%s\\37" "$@"; printf "%s\\36" "${{w//$N/N}}" >>{log}; }}\n'
    while lines:
        line = "a" + "".join(chance.choices(pieces, k=chance.randint(1, 9)))
        if not (steps := plain_steps(line)) or "||" in line or any(not step[0].text.isalnum() for step in steps):
            continue
        log.write_text("")
        environment = {"PATH": str(folder), "N": "\n"}
        bash = [shutil.which("bash"), "--norc", "-c", f"{logger}{line}"]
        subprocess.run(bash, cwd=folder, env=environment, stdin=subprocess.DEVNULL, check=True)
        ran = sorted(each.split("\37")[:-1] for each in log.read_text().split("\36")[:-1])
        assert ran == sorted([word.text.replace("\n", "N") for word in step] for step in steps), repr(line)
        assert not list(folder.iterdir())
        lines -= 1


@pytest.mark.parametrize(
    ("command", "offer"),
    [
        (".venv/bin/pytest -q 2>&1 | tail -5", (".venv/bin/pytest *", "tail *")),
        ("python3 -m pytest a && git status", ("python3 -m pytest *",)),
        ("npm run lint -- --fix", ("npm run lint *",)),
        *((each, (each,)) for each in ("rm -rf build", "bash a.sh", "python -c 'print(2*3)'", "git push", "lsof")),
        *((each, ()) for each in ("rm *", "*/pytest a", "pytest > x", "pytest; rm a*", "mcp__a__b")),
    ],
)
def test_an_offer_is_narrow_and_enough(command, offer):
    assert Rules(["git status"]).offer(command) == offer
    assert Rules(["git status", *offer]).allows_command(command) == bool(offer)


@pytest.mark.parametrize("rule", ["Bash(pytest:*)", "a && b", "A=1 a *", "a 'b", "write_file", "a >/dev/null > b"])
def test_a_rule_that_could_never_fit_is_an_error(rule):
    with pytest.raises(UsageError, match="cannot be an allow or deny rule"):
        Rules(deny=[rule])


def passes(permissions, command):
    try:
        permissions.require("command", command)
    except RefusedError:
        return False
    return True


@pytest.mark.parametrize(("mode", "ran"), [("plan", []), ("ask", ["a 1"]), ("edit", ["a 1"]), ("auto", ["a 1", "b"])])
def test_deny_beats_everything_and_plan_only_reads(mode, ran):
    permissions = Permissions(Mode(mode), None, Rules(["a *"], ["a 2"]))
    assert [command for command in ("a 1", "a 2", "b") if passes(permissions, command)] == ran
    assert permissions.denied == {"a 2": 1}


def test_no_rule_allows_an_edit_that_counts_as_a_command():
    with pytest.raises(RefusedError, match="counts as a command"):
        Permissions(Mode.EDIT, None, Rules(["*", ".envrc"])).require_edit(".envrc", str, lambda: "it runs")


def test_a_child_has_no_more_and_a_new_mode_ends_all():
    answers = [Answer(True, keep=Keep.SESSION), Answer(True, always=True), Answer(False)]
    parent = Permissions(Mode.ASK, lambda question: answers.pop(0), Rules(deny=["x"]))
    assert all(passes(parent, command) for command in ("ls a", "ls b", "y", "z"))
    child = parent.for_child(["y"])
    assert [passes(child, command) for command in "xyz"] == [False, False, True] and passes(parent, "y")
    parent.mode = Mode.ASK
    assert passes(parent, "ls c") and not passes(parent, "z")


def test_an_unattended_run_follows_flags_and_config_but_not_the_project(project, workspace):
    soul("config", "allow", "touch a")
    workspace.create()
    workspace.config_path.write_text("allow: [touch *]\ndeny: [touch d]\n")
    calls = [call("run_command", command=f"touch {name}") for name in "abcd"]
    flags = ("--allow", "touch b", "--allow", "touch d", "--no-harvest")
    result, server = scripted(working(calls, "Done."), "run", "Go.", *flags)
    assert [name for name in "abcd" if (project / name).exists()] == ["a", "b"]
    told = [each.text for each in server.requests[-1].results]
    assert "--allow 'touch c'" in told[2] and "`touch d` denies" in told[3]
    assert "--allow 'touch c'" in result.err.splitlines()[-1]
    assert "`touch b`" in str(server.requests[0].body["tools"])


def test_always_at_a_terminal_makes_a_rule(project):
    commands = ["echo one", "echo two", "touch a", "touch b > c", "touch d", "touch e"]
    script = working([call("run_command", command=command) for command in commands], "Done.")
    with ModelServer("chat", script) as server, Terminal("run", "Go.", "--no-harvest", env=server.env) as terminal:
        assert "allow `echo *` for this session" in terminal.expect("Run this command?")
        assert "$ touch a" in terminal.press("a\n", "Run this command?")
        assert "always" not in terminal.press("s\n", "> c") + terminal.expect("instead:")
        assert "allowed once" in terminal.press("a\n", "Run this command?")
        terminal.press("all\n")
        assert terminal.finish() == 0
    assert all((project / name).exists() for name in "abcde")
    assert "touch a" in user_config_path().read_text() and "echo" not in user_config_path().read_text()
