import pytest

from harness.base.errors import SoulError
from harness.trial.suite import read_suite
from tests.support.trials import SUITE, write_suite

ONE = "tasks:\n- task: Do it.\n  "


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "not a set of"),
        ("tasks: []", "no list of tasks"),
        ("tasks: [Do it]", "task 1 is not a set of"),
        (ONE + "name: a", "no `check`"),
        (ONE + "chek: x", "Did you mean `check`"),
        (ONE + "check: [ -f x ]", "`check` is not text"),
        (ONE + "check: ! grep x y", "line 3: YAML would drop the `!`"),
        (ONE + "check: sh check.sh", "the check uses check.sh"),
        (ONE + "check: sh $SUITE/chek.sh", "there is no"),
        (SUITE + "mode: auto", "cannot set `mode`"),
        (SUITE + "    sandbox: off", "cannot set `sandbox`"),
        (SUITE + "timeout: 5m", "whole number of seconds"),
        (SUITE + "project: gone", "`project` names gone"),
        (SUITE + "restore: ..", "not inside the project"),
        (SUITE + "hidden: .", "and with it the project"),
        (SUITE + SUITE.partition("tasks:")[2], "two tasks named"),
        (SUITE + "format: 2", "newer"),
    ],
)
def test_a_faulty_suite_is_refused_with_its_cause(tmp_path, text, said):
    with pytest.raises(SoulError) as raised:
        read_suite(write_suite(tmp_path, text), tmp_path)
    assert said in str(raised.value)


def test_shared_keys_are_defaults_and_what_a_check_takes_from_the_suite_is_hidden(tmp_path):
    file = write_suite(tmp_path, "")
    text = SUITE + "  - {task: Other work, check: 'true', timeout: 3}\ntimeout: 9\neditable: check.sh\n"
    file.write_bytes(text.replace("\n", "\r\n").encode("utf-16"))
    suite = read_suite(tmp_path, tmp_path)
    assert [(task.name, task.timeout) for task in suite.tasks] == [("greet", 9), ("other-work", 3)]
    assert [path.name for path in suite.only(("other-work",)).hidden] == ["check.sh", "suite.yaml"]
