"""Every `soul` command that a message, a prompt or a page names is one that the command line takes."""

import ast
import re
import shlex
import subprocess
import sys
import tomllib

import click
import pytest

from harness.base import installing
from harness.base.config import SETTINGS
from harness.cli import app
from tests.support.pages import CHECKOUT

# A value that is filled in when the message is made.
FILLED = "FILLED"
# After a backquote or <code>, up to its end; or bare, after a colon or an indent, up to the end of the clause.
QUOTED = re.compile(r"(?:`|<code>)soul ([^`<]+)(?:`|</code>)")
BARE = re.compile(r"(?m)(?:^|: |  )soul ((?:[a-z]+\b|-s )[^`\n]*?)(?=$|[),;]|\.(?: |$)|  | \(| >)")


def strings(node):
    if isinstance(node, ast.JoinedStr):
        yield "".join(part.value if isinstance(part, ast.Constant) else FILLED for part in node.values)
        children = [part.value for part in node.values if isinstance(part, ast.FormattedValue)]
    else:
        children = ast.iter_child_nodes(node)
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    for child in children:
        yield from strings(child)


def hints():
    for path in (CHECKOUT / "harness").rglob("*.py"):
        if re.search(r'(?:[`"]|[: ] )soul [a-z-]', source := path.read_text()):
            for text in strings(ast.parse(source)):
                yield from ((path, line) for line in QUOTED.findall(text) + BARE.findall(text))
    for pattern in ("harness/**/*.html", "agents/**/*.md", "skills/**/*.md", "docs/*.md", "*.md"):
        for path in CHECKOUT.glob(pattern):
            text = re.sub(r"\{\{.*?\}\}", FILLED, re.sub(r"(?m)^### `soul .*", "", path.read_text()))
            yield from ((path, line) for line in QUOTED.findall(text))


def is_placeholder(word):
    return word == "..." or bool(re.search(r"[A-Z]{2}|^[A-Z]$|…", word))


def fault(line):
    """What the command line would refuse in it. Arguments may be missing, since prose names a command without them."""
    root = click.Context(app.soul, **app.soul.context_settings)
    words = shlex.split(re.sub(r"[][]", "", line))
    while words[0] in ("-s", "--home"):
        words = words[2:]
    name, *rest = words
    if name in ("hook", "--help", "--version") or is_placeholder(name):
        return ""
    if not (command := app.soul.get_command(root, name)):
        return "no such command"
    context = click.Context(command, root, name)
    takes_value = {flag for each in command.params if not getattr(each, "is_flag", True) for flag in each.opts}
    try:
        values, extra, _ = command.make_parser(context).parse_args(rest + [FILLED] * (words[-1] in takes_value))
    except click.BadArgumentUsage:
        return ""
    except click.UsageError as error:
        return error.format_message()
    for each in command.params:
        value = values.get(each.name)
        is_chosen = isinstance(each.type, click.Choice) and isinstance(value, str) and not is_placeholder(value)
        if is_chosen and value not in each.type.choices:
            return f"{value} is no choice"
    if name == "config" and rest and rest[0][0].islower() and rest[0] not in SETTINGS:
        return "no such setting"
    # A filled value may be an option.
    return "too many arguments" if any(FILLED not in word for word in extra) else ""


def test_every_command_that_is_named_can_be_typed():
    found = set(hints())
    assert len(found) > 300
    assert sorted(f"{path.name}: soul {line}: {fault(line)}" for path, line in found if fault(line)) == []


@pytest.mark.parametrize("line", ["lern X", "review --lapse", "connect cursor", "config modle X", "status now"])
def test_a_wrong_hint_is_noticed(line):
    assert fault(line)


def test_no_message_asks_an_index_for_our_own_name_or_uses_a_plain_pip():
    sources = {path.name: path.read_text() for path in (CHECKOUT / "harness").rglob("*.py")}
    assert [name for name, text in sources.items() if re.search(r"soul-harness\[|[`(]pip install ", text)] == []


def test_the_hint_for_the_local_extra_names_its_libraries():
    extra = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["optional-dependencies"]["local"]
    assert list(installing.LOCAL_EXTRA) == [re.match(r"[\w-]+", each)[0] for each in extra]


def test_under_pipx_the_install_hint_injects(monkeypatch, tmp_path):
    (tmp_path / "pipx_metadata.json").touch()
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    assert installing.install_command("numpy") == f"pipx inject {tmp_path.name} numpy"


def test_with_no_pip_the_install_hint_is_uvs_for_this_interpreter(monkeypatch):
    monkeypatch.setattr(installing, "find_spec", lambda name: None)
    assert installing.install_command("numpy") == f"uv pip install --python {shlex.quote(sys.executable)} numpy"


@pytest.mark.slow
def test_the_install_hint_runs_with_nothing_on_the_path():
    command = installing.install_command("--no-index", "click")
    assert "already satisfied" in subprocess.check_output(command, shell=True, text=True, env={"PATH": ""})
